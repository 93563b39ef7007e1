/* Activations and normalisations, written as the formulas that the passes know how to fuse. */
#include <math.h>

#include "engine/dialects/hbir/hbir.h"

static td_node *float_input(td_site *site) {
  return td_build_convert(site->graph, site->operands[0],
                          td_hbir_float_type(site, site->operands, 1));
}

/* ---- Activations ----------------------------------------------------------------------------- */

static bool give_times(td_site *site, td_node *x, td_node *factor) {
  return td_hbir_give_elements(site, td_build_binary(site->graph, TD_OP_MULTIPLY, x, factor));
}

static bool give_if_positive(td_site *site, td_node *x, td_node *otherwise) {
  td_node *is_positive = td_build_with_number(site->graph, TD_OP_GT, x, 0);
  return td_hbir_give_elements(site, td_build_select(site->graph, is_positive, x, otherwise));
}

static bool lower_relu(td_site *site) {
  td_node *x = td_build_convert(site->graph, site->operands[0],
                                td_hbir_working_type(site, site->operands, 1));
  return td_hbir_give_elements(site, td_build_with_number(site->graph, TD_OP_MAX, x, 0));
}

static bool lower_leaky_relu(td_site *site) {
  td_node *x = float_input(site);
  double slope = td_get_float_or(site, "slop", 0.01);
  return give_if_positive(site, x, td_build_with_number(site->graph, TD_OP_MULTIPLY, x, slope));
}

static bool lower_prelu(td_site *site) {
  td_node *x = td_build_convert(site->graph, site->operands[0],
                                td_hbir_working_type(site, site->operands, 2));
  return give_if_positive(site, x,
                          td_hbir_apply(site->graph, x, TD_OP_MULTIPLY, site->operands[1]));
}

static bool lower_elu(td_site *site) {
  td_node *x = float_input(site);
  return give_if_positive(site, x,
                          td_build_with_number(site->graph, TD_OP_MULTIPLY,
                                               td_build_unary(site->graph, TD_OP_EXPM1, x),
                                               td_get_float_or(site, "alpha", 1)));
}

static bool lower_reciprocal(td_site *site) {
  td_node *x = float_input(site);
  return td_hbir_give_elements(
      site, td_build_binary(site->graph, TD_OP_DIVIDE, td_build_like(site->graph, x, 1), x));
}

static bool lower_swish(td_site *site) {
  td_node *x = float_input(site);
  return give_times(site, x, td_build_unary(site->graph, TD_OP_LOGISTIC, x));
}

static bool lower_gelu(td_site *site) {
  static const char *const approximations[] = {"none", "tanh", NULL};
  td_graph *graph = site->graph;
  td_node *x = float_input(site);
  if (td_get_choice(site, "approximate", approximations, 0) == 0)
    return give_times(site, td_build_with_number(graph, TD_OP_MULTIPLY, x, 0.5),
                      td_build_unary(graph, TD_OP_ERFC,
                                     td_build_with_number(graph, TD_OP_MULTIPLY, x, -M_SQRT1_2)));
  /* (1 + tanh(u)) / 2 is logistic(2u), where u = sqrt(2 / pi) * (x + 0.044715 x^3). */
  const double linear = 2 * M_2_SQRTPI * M_SQRT1_2, cubic = 0.044715 * linear;
  td_node *u = td_build_binary(graph, TD_OP_MULTIPLY, x, x);
  u = td_build_with_number(graph, TD_OP_ADD, td_build_with_number(graph, TD_OP_MULTIPLY, u, cubic),
                           linear);
  u = td_build_binary(graph, TD_OP_MULTIPLY, u, x);
  return give_times(site, x, td_build_unary(graph, TD_OP_LOGISTIC, u));
}

static td_node *log_of_one_plus_exp(td_graph *graph, td_node *x) {
  return td_build_unary(graph, TD_OP_LOG1P, td_build_unary(graph, TD_OP_EXP, x));
}

static bool lower_softplus(td_site *site) {
  td_graph *graph = site->graph;
  double beta = td_get_float_or(site, "beta", 1);
  td_node *x = float_input(site), *scaled = td_build_with_number(graph, TD_OP_MULTIPLY, x, beta);
  td_node *is_large =
      td_build_with_number(graph, TD_OP_GT, scaled, td_get_float_or(site, "threshold", 20));
  td_node *curve =
      td_build_with_number(graph, TD_OP_DIVIDE, log_of_one_plus_exp(graph, scaled), beta);
  return td_hbir_give_elements(site, td_build_select(graph, is_large, x, curve));
}

static bool lower_mish(td_site *site) {
  td_node *x = float_input(site);
  return give_times(site, x,
                    td_build_unary(site->graph, TD_OP_TANH, log_of_one_plus_exp(site->graph, x)));
}

/* ---- Normalisations -------------------------------------------------------------------------- */

/* Repeats what has been reduced from x along a set of axes. */
static td_node *broadcast_back(td_graph *graph, td_node *reduced, const td_node *x, uint32_t set) {
  int64_t kept[TD_MAX_RANK];
  for (int axis = 0, count = 0; x && axis < x->type.rank; axis++)
    if (!(set >> axis & 1))
      kept[count++] = axis;
  return x ? td_build_broadcast(graph, reduced, &x->type, kept) : NULL;
}

/* With variant set, log_softmax. */
static bool lower_softmax(td_site *site) {
  td_graph *graph = site->graph;
  int axis =
      td_hbir_axis(site, "dim", td_get_integer_or(site, "dim", -1), site->operands[0]->type.rank);
  td_axes axes = {1, {axis}};
  uint32_t set = 1U << axis;
  td_node *x = float_input(site);
  td_node *shifted = td_build_binary(
      graph, TD_OP_SUBTRACT, x,
      broadcast_back(graph, td_build_reduce_with(graph, TD_OP_MAX, x, &axes), x, set));
  td_node *powers = td_build_unary(graph, TD_OP_EXP, shifted);
  td_node *total = td_build_reduce_with(graph, TD_OP_ADD, powers, &axes);
  td_hbir_keep_length(site, set);
  if (!site->def->variant)
    return td_give_converted(
        site, td_build_binary(graph, TD_OP_DIVIDE, powers, broadcast_back(graph, total, x, set)));
  total = td_build_unary(graph, TD_OP_LOG, total);
  return td_give_converted(
      site, td_build_binary(graph, TD_OP_SUBTRACT, shifted, broadcast_back(graph, total, x, set)));
}

static td_node *inverse_deviation(td_site *site, td_node *variance) {
  return td_build_unary(
      site->graph, TD_OP_RSQRT,
      td_build_with_number(site->graph, TD_OP_ADD, variance, td_get_float_or(site, "eps", 1e-5)));
}

/* Applies the optional weight and bias, which follow the required operands. A lone one is the
 * weight, unless the op's segment sizes say otherwise. */
static bool give_affine(td_site *site, td_node *y, size_t required) {
  int64_t present[5] = {0};
  present[required] = site->operand_count > required;
  present[required + 1] = site->operand_count > required + 1;
  const char *name =
      td_op_attr(site->op, "operandSegmentSizes") ? "operandSegmentSizes" : "operand_segment_sizes";
  if (td_op_attr(site->op, name) && !td_get_integers(site, name, present, required + 2))
    return false;
  bool has_weight = present[required], has_bias = present[required + 1];
  if (required + has_weight + has_bias != site->operand_count)
    return td_invalid(site, "%s does not describe its %zu operands", name, site->operand_count);
  if (has_weight)
    y = td_hbir_apply(site->graph, y, TD_OP_MULTIPLY, site->operands[required]);
  if (has_bias)
    y = td_hbir_apply(site->graph, y, TD_OP_ADD, site->operands[required + has_weight]);
  return td_give_converted(site, y);
}

static bool lower_batchnorm(td_site *site) {
  td_graph *graph = site->graph;
  const td_type *input = &site->operands[0]->type;
  int last = td_hbir_axis(site, "the channel axis", -1, input->rank);
  td_type channels = {.rank = 1, .dims = {input->dims[last]}};
  for (size_t i = 1; i < site->operand_count; i++)
    if (!td_same_shape(&site->operands[i]->type, &channels))
      return td_invalid(site, "operand %zu is %s, but the input's channels are %s", i,
                        td_shape_text(&site->operands[i]->type).text,
                        td_shape_text(&channels).text);
  td_node *variance =
      td_build_convert(graph, site->operands[2], td_hbir_float_type(site, site->operands, 1));
  td_node *y = td_hbir_apply(graph, float_input(site), TD_OP_SUBTRACT, site->operands[1]);
  td_hbir_keep_length(site, 1U << last);
  return give_affine(site,
                     td_hbir_apply(graph, y, TD_OP_MULTIPLY, inverse_deviation(site, variance)), 3);
}

static td_node *mean_of(td_graph *graph, td_node *x, const td_axes *axes) {
  double count = 1;
  for (int64_t i = 0; x && i < axes->count; i++)
    count *= (double)x->type.dims[axes->at[i]];
  return td_build_with_number(graph, TD_OP_DIVIDE, td_build_reduce_with(graph, TD_OP_ADD, x, axes),
                              count);
}

static bool lower_layernorm(td_site *site) {
  td_graph *graph = site->graph;
  uint32_t set;
  td_axes axes = td_hbir_get_axes(site, "dims", site->operands[0]->type.rank, &set);
  td_node *x = float_input(site);
  x = td_build_binary(graph, TD_OP_SUBTRACT, x,
                      broadcast_back(graph, mean_of(graph, x, &axes), x, set));
  td_node *variance = mean_of(graph, td_build_binary(graph, TD_OP_MULTIPLY, x, x), &axes);
  td_node *scale = broadcast_back(graph, inverse_deviation(site, variance), x, set);
  td_hbir_keep_length(site, set);
  return give_affine(site, td_build_binary(graph, TD_OP_MULTIPLY, x, scale), 1);
}

static const td_op_def rows[] = {
    {TD_HBIR("hbir.relu", 1, 1, lower_relu, "x -> x")},
    {TD_HBIR("hbir.leaky_relu", 1, 1, lower_leaky_relu, "x -> x"), .attributes = "slop"},
    {TD_HBIR("hbir.prelu", 2, 1, lower_prelu, "xx -> x")},
    {TD_HBIR("hbir.elu", 1, 1, lower_elu, "x -> x"), .attributes = "alpha"},
    {TD_HBIR("hbir.reciprocal", 1, 1, lower_reciprocal, "x -> x")},
    {TD_HBIR("hbir.swish", 1, 1, lower_swish, "x -> x")},
    {TD_HBIR("hbir.gelu", 1, 1, lower_gelu, "x -> x"), .attributes = "approximate"},
    {TD_HBIR("hbir.softplus", 1, 1, lower_softplus, "x -> x"), .attributes = "beta threshold"},
    {TD_HBIR("hbir.mish", 1, 1, lower_mish, "x -> x")},
    {TD_HBIR("hbir.softmax", 1, 1, lower_softmax, "x -> x"), .attributes = "dim"},
    {TD_HBIR("hbir.log_softmax", 1, 1, lower_softmax, "x -> x"), .attributes = "dim",
     .variant = true},
    {TD_HBIR("hbir.batchnorm", TD_ANY, 1, lower_batchnorm, "xxxx?x? -> x"), .attributes = "eps"},
    {TD_HBIR("hbir.layernorm", TD_ANY, 1, lower_layernorm, "xx?x? -> x"), .attributes = "dims eps"},
};

const td_op_table td_hbir_activation_ops = TD_OP_TABLE(rows);
