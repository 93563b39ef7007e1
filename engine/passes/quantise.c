/* The quantise pass, for a model whose precision is int8. It restates a product of f32 inputs and
 * constant weights as one of small integers, whose sums are then scaled.
 *
 * Each column of weights has a range of its own. So has each row of inputs, which is found at run
 * time. Where a convolution's window mixes several pixels into one sum, an image shares one range.
 * Ranges are symmetric, or start at zero, so what a zero point adds to a sum is a constant.
 */
#include <float.h>

#include "engine/graph/view.h"
#include "engine/passes/narrow.h"
#include "engine/passes/quantise.h"

/* A byte b stands for (b - zero) / levels of its range. */
typedef struct {
  int zero, levels;
} encoding;

static const encoding of_any_sign = {128, 127}, of_non_negative = {0, 255};

/* ---- Signs ----------------------------------------------------------------------------------- */

/* Whether no element is below zero, as after a ReLU. It looks at no more than *allowance nodes. */
static bool is_non_negative(const td_node *x, int *allowance) {
  double value;
  if (td_splat_value(x, &value))
    return value >= 0;
  if (--*allowance < 0 || !td_dtype_is(x->type.dtype, TD_FLOAT))
    return false;
  if (td_is_op(x, TD_OP_MAX))
    return is_non_negative(x->operands[1], allowance) || is_non_negative(x->operands[0], allowance);
  bool keeps_sign = x->kind == TD_NODE_VIEW || x->kind == TD_NODE_PAD ||
                    x->kind == TD_NODE_CONCATENATE || td_is_op(x, TD_OP_CONVERT) ||
                    td_is_op(x, TD_OP_MIN) || td_is_op(x, TD_OP_ADD) || td_is_op(x, TD_OP_MULTIPLY);
  for (size_t i = 0; keeps_sign && i < x->operand_count; i++)
    keeps_sign = is_non_negative(x->operands[i], allowance);
  return keeps_sign;
}

/* ---- Ranges ---------------------------------------------------------------------------------- */

/* The largest of each row. It is never so small that dividing by it could overflow, which also
 * covers a row of zeros. A NaN in the row makes it NaN. */
static td_node *largest_in_rows(td_graph *graph, td_node *magnitudes) {
  if (!magnitudes)
    return NULL;
  td_node *least = td_build_float(graph, &(td_type){.dtype = TD_F32}, 256.0 * FLT_MIN);
  td_node *reduce =
      td_build_reduce(graph, &magnitudes, &least, 1, &(td_axes){1, {magnitudes->type.rank - 1}},
                      td_build_combiner(graph, TD_OP_MAX, TD_F32));
  return td_build_result(graph, reduce, 0);
}

/* It goes a line of pixels at a time, so that blocks stay in the cache and threads can share. */
static td_node *largest_in_images(td_graph *graph, td_node *magnitudes) {
  if (!magnitudes)
    return NULL;
  const td_type *images = &magnitudes->type;
  int64_t size = (int64_t)td_type_elements(images) / images->dims[0];
  int64_t line = images->dims[images->rank - 1];
  if (images->rank > 3)
    line *= images->dims[images->rank - 2];
  td_type lines = {.rank = 3, .dims = {images->dims[0], size / line, line}};
  return largest_in_rows(graph,
                         largest_in_rows(graph, td_build_reshape(graph, magnitudes, &lines)));
}

/* Repeats each range over the further axes of shape. */
static td_node *spread(td_graph *graph, td_node *ranges, const td_type *shape) {
  int64_t leading_axes[TD_MAX_RANK];
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    leading_axes[axis] = axis;
  return td_build_broadcast(graph, ranges, shape, leading_axes);
}

/* The bytes under an infinite range mean nothing. Sums times infinity could have the wrong sign,
 * which a ReLU would turn into a finite, wrong answer. */
static td_node *infinite_as_nan(td_graph *graph, td_node *ranges) {
  td_node *zero_or_nan = td_build_binary(graph, TD_OP_SUBTRACT, ranges, ranges);
  return td_build_binary(graph, TD_OP_ADD, ranges, zero_or_nan);
}

/* ---- Operands -------------------------------------------------------------------------------- */

/* An operand is about integers * ranges / levels. The integers are i32, widened from bytes. */
typedef struct {
  td_node *integers, *ranges;
  int levels;
} quantised;

/* Equal expressions are one node, so products of the same inputs share all of this. */
static quantised quantise_inputs(td_graph *graph, const td_node *product) {
  enum { LONGEST_SEARCH = 32 };
  td_node *x = product->operands[0];
  bool has_no_sign = is_non_negative(x, &(int){LONGEST_SEARCH});
  encoding as = has_no_sign ? of_non_negative : of_any_sign;
  td_node *magnitudes = has_no_sign ? x : td_build_unary(graph, TD_OP_ABS, x);
  td_node *ranges = td_sums_within_rows(product) ? largest_in_rows(graph, magnitudes)
                                                 : largest_in_images(graph, magnitudes);
  if (!ranges)
    return (quantised){0};
  td_node *factors =
      td_build_binary(graph, TD_OP_DIVIDE, td_build_like(graph, ranges, as.levels), ranges);
  td_node *scaled = td_build_binary(graph, TD_OP_MULTIPLY, x, spread(graph, factors, &x->type));
  /* Converting truncates, so the added half makes it round. */
  td_node *shifted = td_build_with_number(graph, TD_OP_ADD, scaled, as.zero + 0.5);
  td_node *integers = td_build_convert(graph, td_build_convert(graph, shifted, TD_U8), TD_I32);
  if (as.zero)
    integers = td_build_with_number(graph, TD_OP_SUBTRACT, integers, as.zero);
  return (quantised){integers, infinite_as_nan(graph, ranges), as.levels};
}

/* The ranges have the weights' rank, with a size of 1 on each axis that is summed. */
static quantised quantise_weights(td_graph *graph, const td_node *product) {
  td_node *weights = product->operands[1];
  int last = weights->type.rank - 1;
  td_type one_for_each_column = weights->type;
  for (int axis = product->kind == TD_NODE_CONTRACT ? last - 1 : 0; axis < last; axis++)
    one_for_each_column.dims[axis] = 1;
  int64_t terms = (int64_t)td_terms_in(product), columns = weights->type.dims[last];
  int64_t items = (int64_t)td_type_elements(&weights->type) / terms / columns;
  const int64_t transposed[] = {0, 2, 1};
  td_type matrices = {.rank = 3, .dims = {items, terms, columns}};
  td_node *rows =
      td_build_transpose(graph, td_build_reshape(graph, weights, &matrices), transposed);
  td_node *ranges = largest_in_rows(graph, td_build_unary(graph, TD_OP_ABS, rows));
  if (!ranges)
    return (quantised){0};
  td_node *steps = td_build_with_number(graph, TD_OP_DIVIDE, ranges, INT8_MAX);
  td_node *scaled = td_build_binary(graph, TD_OP_DIVIDE, rows, spread(graph, steps, &rows->type));
  td_node *bytes = td_build_convert(graph, td_build_unary(graph, TD_OP_ROUND_EVEN, scaled), TD_I8);
  bytes = td_build_reshape(graph, td_build_transpose(graph, bytes, transposed), &weights->type);
  return (quantised){td_build_convert(graph, bytes, TD_I32),
                     td_build_reshape(graph, infinite_as_nan(graph, ranges), &one_for_each_column),
                     INT8_MAX};
}

/* ---- Products -------------------------------------------------------------------------------- */

/* The constant scale comes first, since the kernel applies that one in registers. */
static td_node *scale_sums(td_graph *graph, td_node *sums, quantised inputs, quantised weights) {
  td_node *scales =
      td_build_with_number(graph, TD_OP_DIVIDE, weights.ranges, inputs.levels * weights.levels);
  td_node *scaled = td_build_binary(graph, TD_OP_MULTIPLY, td_build_convert(graph, sums, TD_F32),
                                    td_build_broadcast(graph, scales, &sums->type, NULL));
  return td_build_binary(graph, TD_OP_MULTIPLY, scaled, spread(graph, inputs.ranges, &sums->type));
}

static td_node *quantise_product(td_rewriter *rewriter, td_node *product) {
  enum { MOST_TERMS = INT32_MAX / (UINT8_MAX * INT8_MAX) }; /* so that no sum wraps */
  td_graph *graph = rewriter->graph;
  if (rewriter->on_reference || product->type.dtype != TD_F32 || td_is_constant(product) ||
      !td_is_constant(product->operands[1]) || td_terms_in(product) > MOST_TERMS ||
      (product->kind == TD_NODE_CONVOLVE && product->convolution->is_highest_precision))
    return NULL;
  td_node *as_the_program_has_it = td_multiply_before_scaling(rewriter, product);
  if (as_the_program_has_it || !td_gains_by_quantising(rewriter, product))
    return as_the_program_has_it;
  quantised weights = quantise_weights(graph, product);
  quantised inputs = quantise_inputs(graph, product);
  td_node model = *product;
  model.type.dtype = TD_I32;
  td_node *wide =
      td_build_copy(graph, &model, (td_node *[]){inputs.integers, weights.integers}, NULL);
  td_node *sums = wide ? td_narrow_integers(rewriter, wide) : NULL;
  return sums ? scale_sums(graph, sums, inputs, weights) : NULL;
}

const td_rule td_quantise_rules[] = {
    {TD_NODE_CONTRACT, quantise_product},
    {TD_NODE_CONVOLVE, quantise_product},
    {0},
};
