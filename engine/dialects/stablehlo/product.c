/* StableHLO's sums of products: dots and convolutions. */
#include <stdio.h>
#include <string.h>

#include "engine/base/suggest.h"
#include "engine/dialects/stablehlo/stablehlo.h"

/* The type to multiply and sum in: one that loses nothing of the operands or of the result. */
static td_dtype working_dtype(const td_site *site) {
  td_dtype result = td_result_type(site, 0).dtype;
  td_dtype all[] = {site->operands[0]->type.dtype, site->operands[1]->type.dtype, result};
  bool is_uniform = true, is_inexact = false, is_complex = false, is_double = false;
  for (size_t i = 0; i < TD_COUNT_OF(all); i++) {
    is_uniform &= all[i] == result;
    is_inexact |= td_dtype_is(all[i], TD_INEXACT);
    is_complex |= td_dtype_is(all[i], TD_COMPLEX);
    is_double |= td_dtype_part(all[i]) == TD_F64;
  }
  if (is_uniform || !is_inexact)
    return result;
  if (is_complex)
    return is_double ? TD_C128 : TD_C64;
  return is_double ? TD_F64 : TD_F32;
}

static td_node *working_operand(td_site *site, size_t index) {
  return td_build_convert(site->graph, site->operands[index], working_dtype(site));
}

/* ---- Dots. They are always computed at the highest precision, unless an algorithm is given. -- */

static bool give_dot(td_site *site, const td_dot_axes *axes) {
  if (td_op_attr(site->op, "algorithm"))
    return td_give_converted(site, td_build_dot_by_algorithm(site, axes));
  td_node *lhs = working_operand(site, 0), *rhs = working_operand(site, 1);
  return td_give_converted(site, td_build_dot(site->graph, lhs, rhs, axes));
}

static td_dot_axes get_dot_axes(td_site *site) {
  td_get_attr(site, "dot_dimension_numbers", TD_ATTR_DICTIONARY);
  return (td_dot_axes){
      .lhs_batch = td_get_axes(site, "dot_dimension_numbers/lhs_batching_dimensions"),
      .rhs_batch = td_get_axes(site, "dot_dimension_numbers/rhs_batching_dimensions"),
      .lhs_summed = td_get_axes(site, "dot_dimension_numbers/lhs_contracting_dimensions"),
      .rhs_summed = td_get_axes(site, "dot_dimension_numbers/rhs_contracting_dimensions"),
  };
}

static bool lower_dot_general(td_site *site) {
  td_dot_axes axes = get_dot_axes(site);
  return give_dot(site, &axes);
}

static bool lower_dot(td_site *site) {
  int lhs_rank = site->operands[0]->type.rank, rhs_rank = site->operands[1]->type.rank;
  if (lhs_rank < 1 || lhs_rank > 2 || rhs_rank < 1 || rhs_rank > 2)
    return td_invalid(site, "multiplies vectors and matrices only");
  return give_dot(site, &(td_dot_axes){.lhs_summed = {1, {lhs_rank - 1}}, .rhs_summed = {1, {0}}});
}

/* ---- Convolution: syntax --------------------------------------------------------------------- */

/* The three layouts, each with the letters and the field names of its two other axes. */
static const struct {
  const char *letters[2], *fields[2], *spatial_field;
} layouts[] = {
    {{"b", "f"}, {"input_batch_dimension", "input_feature_dimension"}, "input_spatial_dimensions"},
    {{"i", "o"},
     {"kernel_input_feature_dimension", "kernel_output_feature_dimension"},
     "kernel_spatial_dimensions"},
    {{"b", "f"},
     {"output_batch_dimension", "output_feature_dimension"},
     "output_spatial_dimensions"},
};

enum { INPUT, KERNEL, OUTPUT };

static bool add_field(td_parser *parser, td_attr *numbers, const char *name, const td_attr *value) {
  return td_add_field(parser->module, &numbers->fields, name, strlen(name), value, parser->err);
}

/* Which of a layout's two letters, or 2 + which spatial axis, comes next. */
static bool parse_role(td_parser *parser, int layout, int64_t *role) {
  for (*role = 0; *role < 2; ++*role)
    if (td_accept(parser, layouts[layout].letters[*role]))
      return true;
  if (!td_parse_integer(parser, role))
    return false;
  if (*role < 0 || *role >= TD_MAX_RANK - 2)
    return td_parse_fail(parser, "this spatial dimension is out of range");
  *role += 2;
  return true;
}

/* layout ::= `[` role (`,` role)* `]` */
static bool parse_layout(td_parser *parser, int layout, td_attr *numbers) {
  const td_attr *axis_of[TD_MAX_RANK] = {0};
  int rank = 0;
  for (bool more = td_expect(parser, "["); more; more = td_accept(parser, ",")) {
    int64_t role;
    if (!parse_role(parser, layout, &role))
      return false;
    if (axis_of[role])
      return td_parse_fail(parser, "this layout names a dimension twice");
    axis_of[role] = td_make_integer(parser->module, rank++, parser->err);
    if (!axis_of[role])
      return false;
  }
  td_attr *spatial = rank ? td_make_attr(parser->module, TD_ATTR_LIST, parser->err) : NULL;
  if (!spatial)
    return false;
  for (int role = 0; role < rank || role < 2; role++) {
    if (!axis_of[role])
      return td_parse_fail(parser, "this layout leaves a dimension out");
    if (role < 2 ? !add_field(parser, numbers, layouts[layout].fields[role], axis_of[role])
                 : !TD_PUSH(&parser->module->arena, &spatial->list, axis_of[role], parser->err))
      return false;
  }
  return add_field(parser, numbers, layouts[layout].spatial_field, spatial) &&
         td_expect(parser, "]");
}

/* layouts ::= layout `x` layout `->` layout, which stands for nine fields. */
static const td_attr *parse_layouts(td_parser *parser) {
  td_attr *numbers = td_make_attr(parser->module, TD_ATTR_DICTIONARY, parser->err);
  if (!numbers || !parse_layout(parser, INPUT, numbers) || !td_expect(parser, "x") ||
      !parse_layout(parser, KERNEL, numbers) || !td_expect(parser, "->") ||
      !parse_layout(parser, OUTPUT, numbers))
    return NULL;
  numbers->name = "stablehlo.conv";
  return numbers;
}

const td_attr *td_parse_convolution_axes(td_parser *parser) {
  if (!td_expect(parser, "<"))
    return NULL;
  if (td_accept(parser, "raw")) {
    td_attr *numbers = td_make_attr(parser->module, TD_ATTR_DICTIONARY, parser->err);
    return numbers && td_parse_fields(parser, &numbers->fields, ">") ? numbers : NULL;
  }
  const td_attr *numbers = parse_layouts(parser);
  return numbers && td_expect(parser, ">") ? numbers : NULL;
}

/* field ::= word `=` attribute. The custom form has words of its own for these attributes. */
static bool parse_window_field(td_parser *parser, td_op *op) {
  static const struct {
    const char *word, *attribute;
  } fields[] = {{"stride", "window_strides"},
                {"pad", "padding"},
                {"lhs_dilate", "lhs_dilation"},
                {"rhs_dilate", "rhs_dilation"},
                {"reverse", "window_reversal"}};
  td_source_span word = td_peek_word(parser);
  if (!word.length)
    return td_expected(parser, "a field of the window");
  char typed[64];
  snprintf(typed, sizeof typed, "%.*s", (int)td_min(word.length, sizeof typed - 1), word.start);
  td_suggestion suggestion = {.typed = typed};
  for (size_t i = 0; i < TD_COUNT_OF(fields); i++) {
    if (td_accept(parser, fields[i].word))
      return td_expect(parser, "=") &&
             td_add_attribute(parser, op, fields[i].attribute, td_parse_bare_attribute(parser));
    td_suggestion_offer(&suggestion, fields[i].word);
  }
  if (suggestion.best)
    return td_parse_fail(parser, "unknown field %s of a window (did you mean %s?)", typed,
                         suggestion.best);
  return td_parse_fail(
      parser, "unknown field %s; a window has: stride pad lhs_dilate rhs_dilate reverse", typed);
}

static bool parse_convolution(td_parser *parser, td_op *op) {
  if (!td_parse_format(parser, op, "( %* ) dim_numbers =") ||
      !td_add_attribute(parser, op, "dimension_numbers", parse_layouts(parser)) ||
      !td_parse_format(parser, op, ", window = {"))
    return false;
  for (; !td_accept(parser, "}"); td_accept(parser, ","))
    if (!parse_window_field(parser, op))
      return false;
  return td_parse_format(parser, op, "{} : @function");
}

/* ---- Convolution: lowering ------------------------------------------------------------------- */

/* A layout's axes in the core graph's order: [batch, space..., feature] or [space..., in, out]. */
static bool get_layout(td_site *site, int layout, int rank, td_axes *order) {
  char path[64];
  *order = (td_axes){.count = rank};
  snprintf(path, sizeof path, "dimension_numbers/%s", layouts[layout].spatial_field);
  if (rank > 2 || td_op_attr(site->op, path))
    td_get_integers(site, path, order->at + (layout != KERNEL), (size_t)rank - 2);
  int places[] = {layout == KERNEL ? rank - 2 : 0, rank - 1};
  for (size_t i = 0; i < TD_COUNT_OF(places); i++) {
    snprintf(path, sizeof path, "dimension_numbers/%s", layouts[layout].fields[i]);
    order->at[places[i]] = td_get_integer_or(site, path, 0);
  }
  return td_site_ok(site) &&
         td_take_axes(site->graph, "dimension_numbers", order, rank, &(uint32_t){0});
}

td_window_axis td_window_along(const td_window_lists *lists, int axis) {
  return (td_window_axis){.size = lists->sizes[axis],
                          .stride = lists->strides[axis],
                          .dilation = lists->dilations[axis],
                          .input_dilation = lists->input_dilations[axis],
                          .pad_low = lists->padding[2 * axis],
                          .pad_high = lists->padding[2 * axis + 1]};
}

/* dynamic_conv has the padding as its third operand. */
static bool get_window(td_site *site, size_t rank, td_convolution *convolution, td_axes *reversed) {
  td_window_lists lists = {0};
  int64_t is_reversed[TD_MAX_RANK];
  if (!td_get_integers_or(site, "window_strides", lists.strides, rank, 1) ||
      !td_get_integers_or(site, "lhs_dilation", lists.input_dilations, rank, 1) ||
      !td_get_integers_or(site, "rhs_dilation", lists.dilations, rank, 1) ||
      !td_get_integers_or(site, "window_reversal", is_reversed, rank, 0) ||
      !(site->operand_count == 3
            ? td_known_integers(site, site->operands[2], lists.padding, 2 * rank)
            : td_get_integers_or(site, "padding", lists.padding, 2 * rank, 0)))
    return false;
  for (int axis = 0; axis < (int)rank; axis++) {
    convolution->window[axis] = td_window_along(&lists, axis);
    if (is_reversed[axis])
      reversed->at[reversed->count++] = axis;
  }
  return true;
}

/* Each part of the batch meets its own part of the kernel: those are feature groups, once the
 * parts stand side by side along the features. */
static td_node *batch_groups_to_features(td_site *site, td_node *x, int64_t groups) {
  if (!x || groups == 1)
    return x;
  if (groups < 1 || x->type.dims[0] % groups)
    return td_build_fail(site->graph, TD_INVALID, "a batch of %lld does not split into %lld groups",
                         (long long)x->type.dims[0], (long long)groups);
  td_type result = x->type;
  result.dims[0] /= groups;
  int64_t features = result.dims[result.rank - 1], positions = result.dims[0];
  for (int axis = 1; axis < result.rank - 1; axis++)
    positions *= result.dims[axis];
  td_type grouped = {.rank = 3, .dims = {groups, positions, features}};
  if (!td_check_type(site->graph, &grouped))
    return NULL;
  result.dims[result.rank - 1] *= groups;
  x = td_build_transpose(site->graph, td_build_reshape(site->graph, x, &grouped),
                         (int64_t[]){1, 0, 2});
  return td_build_reshape(site->graph, x, &result);
}

static bool lower_convolution(td_site *site) {
  td_graph *graph = site->graph;
  int rank = site->operands[0]->type.rank;
  if (rank < 2 || site->operands[1]->type.rank != rank)
    return td_invalid(site, "input and kernel must have the same rank, of at least 2");
  int64_t feature_groups = td_get_integer_or(site, "feature_group_count", 1);
  int64_t batch_groups = td_get_integer_or(site, "batch_group_count", 1);
  if (feature_groups != 1 && batch_groups != 1)
    return td_invalid(site, "cannot have both feature groups and batch groups");
  td_convolution convolution = {.groups = batch_groups == 1 ? feature_groups : batch_groups,
                                .is_highest_precision = td_asks_for_highest_precision(site)};
  td_axes input, kernel, output, reversed = {0};
  if (!td_get_attr(site, "dimension_numbers", TD_ATTR_DICTIONARY) ||
      !get_layout(site, INPUT, rank, &input) || !get_layout(site, KERNEL, rank, &kernel) ||
      !get_layout(site, OUTPUT, rank, &output) ||
      !get_window(site, (size_t)rank - 2, &convolution, &reversed))
    return false;

  td_node *x = td_build_transpose(graph, working_operand(site, 0), input.at);
  td_node *weights = td_build_transpose(graph, working_operand(site, 1), kernel.at);
  x = batch_groups_to_features(site, x, batch_groups);
  x = td_build_convolve(graph, x, td_build_reverse(graph, weights, &reversed), &convolution);
  int64_t back[TD_MAX_RANK];
  for (int axis = 0; axis < rank; axis++)
    back[output.at[axis]] = axis;
  return td_give_converted(site, td_build_transpose(graph, x, back));
}

/* ---- Fixed sizes ----------------------------------------------------------------------------- */

static void match_dot_general(td_site *site) {
  td_dot_axes axes = get_dot_axes(site);
  td_sizes_multiplied(site, &axes);
}

static void match_dot(td_site *site) {
  td_dot_axes axes = {.lhs_summed = {1, {td_operand_rank(site, 0) - 1}}, .rhs_summed = {1, {0}}};
  td_sizes_multiplied(site, &axes);
}

static void match_convolution(td_site *site) {
  int rank = td_operand_rank(site, 0), last = rank - 1;
  td_axes input, kernel, output, reversed = {0};
  if (rank < 2 || !get_layout(site, INPUT, rank, &input) ||
      !get_layout(site, KERNEL, rank, &kernel) || !get_layout(site, OUTPUT, rank, &output))
    return;
  td_expect_groups(site, td_operand_extent(site, 0, input.at[last]),
                   td_operand_extent(site, 1, kernel.at[last - 1]),
                   td_get_integer_or(site, "feature_group_count", 1));
  td_expect_groups(site, td_operand_extent(site, 0, input.at[0]),
                   td_result_extent(site, 0, output.at[0]),
                   td_get_integer_or(site, "batch_group_count", 1));
  td_match_extents(site, td_operand_extent(site, 1, kernel.at[last]),
                   td_result_extent(site, 0, output.at[last]));
  td_convolution how;
  bool has_fixed_padding = site->operand_count == 2;
  if (!has_fixed_padding || !get_window(site, (size_t)rank - 2, &how, &reversed))
    return;
  for (int axis = 0; axis < rank - 2; axis++) {
    how.window[axis].size = td_operand_extent(site, 1, kernel.at[axis]).size;
    td_expect_positions(site, td_operand_extent(site, 0, input.at[axis + 1]), &how.window[axis],
                        td_result_extent(site, 0, output.at[axis + 1]));
  }
}

#define NUMBERS "$dot_dimension_numbers/"
#define DOT_ATTRIBUTES                                                                          \
  "dot_dimension_numbers " TD_DOT_FIELDS                                                        \
  " algorithm /lhs_precision_type /rhs_precision_type /accumulation_type /lhs_component_count " \
  "/rhs_component_count /num_primitive_operations /allow_imprecise_accumulation"
#define CONVOLUTION_ATTRIBUTES                                                            \
  "window_strides padding lhs_dilation rhs_dilation window_reversal feature_group_count " \
  "batch_group_count precision_config dimension_numbers /input_batch_dimension "          \
  "/input_feature_dimension /input_spatial_dimensions /kernel_input_feature_dimension "   \
  "/kernel_output_feature_dimension /kernel_spatial_dimensions /output_batch_dimension "  \
  "/output_feature_dimension /output_spatial_dimensions"
#define PRECISION "(? , precision = $precision_config ?) "

static const td_op_def rows[] = {
    {"stablehlo.dot_general",
     "% , % , (? batching_dims = " NUMBERS "lhs_batching_dimensions x " NUMBERS
     "rhs_batching_dimensions , ?) contracting_dims = " NUMBERS
     "lhs_contracting_dimensions x " NUMBERS "rhs_contracting_dimensions " PRECISION
     "(? , algorithm = $algorithm ?) {} : @function",
     2, 1, 0, .lower = lower_dot_general, .attributes = DOT_ATTRIBUTES,
     .match_sizes = match_dot_general},
    {"stablehlo.dot", "% , % " PRECISION "{} : @function", 2, 1, 0, .lower = lower_dot,
     .match_sizes = match_dot},
    {"stablehlo.convolution", NULL, 2, 1, 0, lower_convolution, .parse = parse_convolution,
     .attributes = CONVOLUTION_ATTRIBUTES, .match_sizes = match_convolution},
    {"stablehlo.dynamic_conv", NULL, 3, 1, 0, lower_convolution, .parse = parse_convolution,
     .attributes = CONVOLUTION_ATTRIBUTES, .match_sizes = match_convolution},
};

const td_op_table td_stablehlo_product_ops = TD_OP_TABLE(rows);
