/* Moves work into products: padding into their indexing, and batch norm into their weights or
 * epilogues. */
#include <math.h>

#include "engine/graph/evaluate.h"
#include "engine/graph/product_form.h"
#include "engine/graph/view.h"
#include "engine/passes/keep_narrow.h"
#include "engine/passes/products.h"
#include "engine/passes/rewrite.h"

/* The kernel follows a pointer for each tap of a window. With fewer channels than this, as in an
 * image, that costs more than the tap's sum, so a whole row of taps is read through one pointer. */
enum { FEW_CHANNELS = 16 };

/* A bias is evaluated again for each op that is folded into it, so its expression is bounded. */
enum { LONGEST_VECTOR_EXPRESSION = 128 };

/* ---- Padding --------------------------------------------------------------------------------- */

static bool is_plain_zero_border(const td_node *pad, const td_convolution *convolution) {
  double filler;
  if (pad->kind != TD_NODE_PAD || !td_splat_value(pad->operands[1], &filler) || filler != 0)
    return false;
  const td_padding *padding = pad->padding;
  for (int axis = 0; axis < pad->type.rank; axis++) {
    bool spatial = axis > 0 && axis < pad->type.rank - 1;
    if (padding->interior[axis] || padding->low[axis] < 0 || padding->high[axis] < 0 ||
        (spatial ? convolution->window[axis - 1].input_dilation != 1
                 : padding->low[axis] || padding->high[axis]))
      return false;
  }
  return true;
}

/* A channels-first input is padded before it is transposed. This gives the other order. */
static td_node *pad_after_transposing(td_graph *graph, td_node *x) {
  const td_node *pad = td_as_view(x).source;
  int64_t order[TD_MAX_RANK];
  if (pad == x || pad->kind != TD_NODE_PAD || pad->type.rank != x->type.rank ||
      !td_view_is_permutation(&x->type, x->view, td_type_elements(&pad->type), order))
    return x;
  int64_t inverse[TD_MAX_RANK];
  td_padding padding = {0};
  for (int place = 0; place < x->type.rank; place++) {
    int64_t axis = order[place];
    if (x->type.dims[axis] != pad->type.dims[place])
      return x;
    inverse[axis] = place;
    padding.low[axis] = pad->padding->low[place];
    padding.high[axis] = pad->padding->high[place];
    padding.interior[axis] = pad->padding->interior[place];
  }
  td_node *source = td_build_transpose(graph, pad->operands[0], inverse);
  td_node *padded = td_build_pad(graph, source, pad->operands[1], &padding);
  return padded ? padded : x;
}

static td_node *absorb_padding(td_node *x, td_convolution *convolution) {
  if (!is_plain_zero_border(x, convolution))
    return x;
  for (int axis = 1; axis < x->type.rank - 1; axis++) {
    convolution->window[axis - 1].pad_low += x->padding->low[axis];
    convolution->window[axis - 1].pad_high += x->padding->high[axis];
  }
  return x->operands[0];
}

/* With real zeros along the last spatial axis, each row of the window is one run of memory. */
static td_node *pad_rows_in_memory(td_graph *graph, td_node *x, td_convolution *convolution) {
  int axis = x->type.rank - 2;
  td_window_axis *row = &convolution->window[axis > 0 ? axis - 1 : 0];
  if (axis < 1 || x->type.dims[axis + 1] >= FEW_CHANNELS || convolution->groups > 1 ||
      row->size == 1 || row->dilation > 1 || row->input_dilation > 1 || row->pad_low >= row->size ||
      row->pad_high >= row->size || row->pad_low < 0 || row->pad_high < 0)
    return x;
  td_padding padding = {0};
  padding.low[axis] = row->pad_low;
  padding.high[axis] = row->pad_high;
  row->pad_low = row->pad_high = 0;
  return td_build_pad(graph, x, td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, 0),
                      &padding);
}

/* A convolution of one tap is a contraction, which has better ways with few features. */
static td_node *as_thin_contraction(td_graph *graph, const td_node *node) {
  td_product_form form = td_form_of_product(node);
  bool is_pointwise = node->convolution->groups == 1;
  for (int axis = 0; axis < node->type.rank - 2; axis++)
    is_pointwise &= td_window_is_trivial(&node->convolution->window[axis]);
  if (!is_pointwise || form.columns >= FEW_CHANNELS)
    return NULL;
  td_type pixels = {.rank = 2, .dims = {(int64_t)form.rows, (int64_t)form.depth}};
  td_type matrix = {.rank = 2, .dims = {(int64_t)form.depth, (int64_t)form.columns}};
  td_node *product = td_build_contract(graph, td_build_reshape(graph, node->operands[0], &pixels),
                                       td_build_reshape(graph, node->operands[1], &matrix));
  return product && td_is_thin(product) ? td_build_reshape(graph, product, &node->type) : NULL;
}

static td_node *rewrite_padding(td_rewriter *rewriter, td_node *node) {
  td_convolution convolution = *node->convolution;
  td_node *x =
      absorb_padding(pad_after_transposing(rewriter->graph, node->operands[0]), &convolution);
  td_node *absorbed = td_build_convolve(rewriter->graph, x, node->operands[1], &convolution);
  /* A thin convolution's step does its own padding. */
  if (!absorbed || absorbed->kind != TD_NODE_CONVOLVE || td_is_thin(absorbed))
    return absorbed;
  td_node *contraction = as_thin_contraction(rewriter->graph, absorbed);
  if (contraction)
    return contraction;
  x = pad_rows_in_memory(rewriter->graph, x, &convolution);
  return td_build_convolve(rewriter->graph, x, node->operands[1], &convolution);
}

/* ---- Scales and shifts ----------------------------------------------------------------------- */

/* Counts x's expression, written out as a tree, against *allowance. */
static bool is_short(const td_node *x, int *allowance) {
  bool fits = --*allowance >= 0;
  for (size_t i = 0; fits && i < x->operand_count; i++)
    fits = is_short(x->operands[i], allowance);
  return fits;
}

bool td_are_modest_factors(const float *factors, size_t count) {
  bool modest = true;
  for (size_t i = 0; i < count; i++)
    modest &= factors[i] == 0 || (fabsf(factors[i]) >= 0x1p-40F && fabsf(factors[i]) <= 0x1p40F);
  return modest;
}

/* A large shift is not folded: programs add one and subtract it again in order to round, and
 * folding would cancel the two. */
static bool are_modest_shifts(const float *shifts, size_t count) {
  bool modest = true;
  for (size_t i = 0; i < count; i++)
    modest &= fabsf(shifts[i]) <= 0x1p12F;
  return modest;
}

/* The vector, if x is a constant that varies only along its last axis, and is modest for op. */
static td_node *as_channel_vector(td_graph *graph, td_scalar_op op, td_node *x) {
  if (!is_short(x, &(int){LONGEST_VECTOR_EXPRESSION}))
    return NULL;
  int last = x->type.rank - 1;
  if (!td_is_uniform(x, last))
    return NULL;
  td_type shape = {.rank = 1, .dims = {x->type.dims[last]}};
  td_node *vector = td_is_constant(x) ? td_build_view(graph, x, &shape, &(td_view){0, {1}}) : NULL;
  td_tensor value;
  if (!vector || !td_evaluate_constant(vector, &value, graph->store->deadline, &(td_error){0}))
    return NULL;
  bool modest = op == TD_OP_MULTIPLY ? td_are_modest_factors(value.data, (size_t)shape.dims[0])
                                     : are_modest_shifts(value.data, (size_t)shape.dims[0]);
  td_tensor_free(&value);
  return modest ? vector : NULL;
}

static bool is_weighted_product(const td_rewriter *rewriter, const td_node *x) {
  return (x->kind == TD_NODE_CONTRACT || x->kind == TD_NODE_CONVOLVE) && !td_is_constant(x) &&
         td_is_constant(x->operands[1]) && td_has_one_user(rewriter, x);
}

/* product * scale + bias, where the scale and the bias may be absent. */
typedef struct {
  td_node *product, *scale, *bias;
} affine_product;

/* If *x applies op to a value and a channel vector, returns the vector and moves *x to the value.
 */
static td_node *take_vector(const td_rewriter *rewriter, td_scalar_op op, td_node **x) {
  if (!td_is_op(*x, op) || !td_has_one_user(rewriter, *x))
    return NULL;
  td_node *vector = as_channel_vector(rewriter->graph, op, (*x)->operands[1]);
  if (vector)
    *x = (*x)->operands[0];
  return vector;
}

static td_node *operand_of(td_node *x, td_scalar_op op) {
  return td_is_op(x, op) ? x->operands[0] : x;
}

/* Scaled weights cannot give their originals back, so a program that needs those again would hold
 * both. Narrow weights would have to be kept as f32. In both cases the scale is left for the
 * kernel, which applies it to its sums in registers. */
static bool keeps_scale_apart(const td_graph *graph, const td_node *product) {
  bool is_product = product->kind == TD_NODE_CONTRACT || product->kind == TD_NODE_CONVOLVE;
  return is_product &&
         (graph->store->shares_weights || td_widened_from(product->operands[1]) != TD_F32);
}

static bool as_affine_product(const td_rewriter *rewriter, td_node *x, affine_product *parts) {
  td_node *scaled = operand_of(x, TD_OP_ADD);
  td_node *unscaled = operand_of(scaled, TD_OP_MULTIPLY);
  *parts =
      (affine_product){.product = keeps_scale_apart(rewriter->graph, unscaled) ? unscaled : scaled};
  if (!is_weighted_product(rewriter, parts->product))
    return false;
  parts->bias = take_vector(rewriter, TD_OP_ADD, &x);
  parts->scale = x == scaled ? take_vector(rewriter, TD_OP_MULTIPLY, &x) : NULL;
  return x == parts->product;
}

static td_node *along_channels(td_graph *graph, td_scalar_op op, td_node *x, td_node *vector) {
  if (!x || !vector)
    return x;
  return td_build_binary(graph, op, x, td_build_broadcast(graph, vector, &x->type, NULL));
}

static td_node *scale_weights(td_graph *graph, const td_node *product, td_node *factors) {
  td_node *operands[] = {product->operands[0],
                         along_channels(graph, TD_OP_MULTIPLY, product->operands[1], factors)};
  td_origin origin = graph->store->origin;
  td_graph_set_origin(graph, product->origin);
  td_node *scaled = td_build_copy(graph, product, operands, NULL);
  td_graph_set_origin(graph, origin);
  return scaled;
}

static affine_product scale(td_graph *graph, affine_product parts, td_node *factors) {
  if (keeps_scale_apart(graph, parts.product))
    parts.scale = along_channels(graph, TD_OP_MULTIPLY, factors, parts.scale);
  else
    parts.product = scale_weights(graph, parts.product, factors);
  parts.bias = along_channels(graph, TD_OP_MULTIPLY, parts.bias, factors);
  return parts;
}

static td_node *absorb_affine(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  bool commutes = node->op == TD_OP_ADD || node->op == TD_OP_MULTIPLY;
  if (node->type.dtype != TD_F32 || !(commutes || node->op == TD_OP_SUBTRACT))
    return NULL;
  bool swapped = commutes && td_is_constant(node->operands[0]);
  td_node *constant = node->operands[!swapped];
  affine_product parts;
  if (!td_is_constant(constant) || !as_affine_product(rewriter, node->operands[swapped], &parts))
    return NULL;
  td_node *vector = as_channel_vector(graph, node->op, constant);
  if (!vector)
    return NULL;
  if (node->op == TD_OP_MULTIPLY)
    parts = scale(graph, parts, vector);
  else if (parts.bias)
    parts.bias = td_build_binary(graph, node->op, parts.bias, vector);
  else
    parts.bias = node->op == TD_OP_ADD ? vector : td_build_unary(graph, TD_OP_NEGATE, vector);
  td_node *scaled = along_channels(graph, TD_OP_MULTIPLY, parts.product, parts.scale);
  return along_channels(graph, TD_OP_ADD, scaled, parts.bias);
}

const td_rule td_absorb_rules[] = {
    {TD_NODE_CONVOLVE, rewrite_padding},
    {TD_NODE_CONTRACT, td_keep_weights_narrow},
    {TD_NODE_CONTRACT, td_multiply_before_loop},
    {TD_NODE_ELEMENTWISE, absorb_affine},
    {0},
};
