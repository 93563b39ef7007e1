/* The quantise pass, for a model whose precision is int8. It restates a product of f32 inputs and
 * constant weights as one of small integers, whose sums are then scaled.
 *
 * Each column of weights has a range of its own. So has each row of inputs, which is found at run
 * time. Where a convolution's window mixes several pixels into one sum, an image shares one range.
 * Ranges are symmetric, or start at zero, so what a zero point adds to a sum is a constant.
 */
#include "engine/passes/quantise.h"

#include <math.h>

#include "engine/graph/routines/quantise_rows.h"
#include "engine/graph/view.h"
#include "engine/passes/narrow.h"

/* ---- Signs ----------------------------------------------------------------------------------- */

/* What x is a sum or a maximum of, as in a pool; else NULL. Where a maximum sees only padding it is
 * minus infinity, which quantising notices as it does any infinity. */
static const td_node *pooled_from(const td_node *x) {
  const td_node *pool = x->kind == TD_NODE_RESULT ? x->operands[0] : NULL;
  td_scalar_op op;
  double initial;
  if (!pool || (pool->kind != TD_NODE_WINDOW && pool->kind != TD_NODE_REDUCE) ||
      !td_combiner_op(pool->bodies[0], &op) || !td_splat_value(pool->operands[1], &initial))
    return NULL;
  bool keeps_sign = (op == TD_OP_ADD && initial == 0) || (op == TD_OP_MAX && initial == -INFINITY);
  return keeps_sign ? pool->operands[0] : NULL;
}

/* Whether no finite element is below zero, as after a ReLU. It looks at no more than *allowance
 * nodes. */
static bool is_non_negative(const td_node *x, int *allowance) {
  double value;
  if (td_splat_value(x, &value))
    return value >= 0;
  if (--*allowance < 0 || !td_dtype_is(x->type.dtype, TD_FLOAT))
    return false;
  if (pooled_from(x))
    return is_non_negative(pooled_from(x), allowance);
  if (td_is_op(x, TD_OP_MAX))
    return is_non_negative(x->operands[1], allowance) || is_non_negative(x->operands[0], allowance);
  bool keeps_sign = x->kind == TD_NODE_VIEW || x->kind == TD_NODE_PAD ||
                    x->kind == TD_NODE_CONCATENATE || td_is_op(x, TD_OP_CONVERT) ||
                    td_is_op(x, TD_OP_MIN) || td_is_op(x, TD_OP_ADD) || td_is_op(x, TD_OP_MULTIPLY);
  for (size_t i = 0; keeps_sign && i < x->operand_count; i++)
    keeps_sign = is_non_negative(x->operands[i], allowance);
  return keeps_sign;
}

/* ---- Operands -------------------------------------------------------------------------------- */

/* An operand is about integers * ranges / levels. The integers are i32, widened from bytes. The
 * ranges broadcast to the product's shape. One is NaN if it covers anything that is not finite: an
 * infinite one would give sums a sign by chance, which a ReLU could make a finite, wrong answer. */
typedef struct {
  td_node *integers, *ranges;
  int levels;
} quantised;

/* Equal expressions are one node, so products of the same inputs share all of this. */
static quantised quantise_inputs(td_graph *graph, const td_node *product) {
  enum { LONGEST_SEARCH = 32 };
  static const td_byte_encoding from_zero = {0, UINT8_MAX}, around_zero = {128, INT8_MAX};
  td_node *x = product->operands[0];
  td_byte_encoding encoding = is_non_negative(x, &(int){LONGEST_SEARCH}) ? from_zero : around_zero;
  int leading_axes = td_sums_within_rows(product) ? x->type.rank - 1 : 1;
  td_quantised_rows rows = td_build_quantise_rows(graph, x, leading_axes, encoding, TD_U8);
  td_node *integers = td_build_convert(graph, rows.bytes, TD_I32);
  if (encoding.zero)
    integers = td_build_with_number(graph, TD_OP_SUBTRACT, integers, encoding.zero);
  return (quantised){integers, rows.ranges, encoding.levels};
}

static quantised quantise_weights(td_graph *graph, const td_node *product) {
  static const td_byte_encoding encoding = {0, INT8_MAX};
  static const int64_t transposed[] = {0, 2, 1};
  td_node *weights = product->operands[1];
  int last = weights->type.rank - 1;
  td_type one_for_each_column = weights->type;
  for (int axis = product->kind == TD_NODE_CONTRACT ? last - 1 : 0; axis < last; axis++)
    one_for_each_column.dims[axis] = 1;
  int64_t terms = (int64_t)td_terms_in(product), columns = weights->type.dims[last];
  int64_t items = (int64_t)td_type_elements(&weights->type) / terms / columns;
  td_node *matrices =
      td_build_reshape(graph, weights, &(td_type){.rank = 3, .dims = {items, terms, columns}});
  td_quantised_rows rows = td_build_quantise_rows(
      graph, td_build_transpose(graph, matrices, transposed), 2, encoding, TD_I8);
  td_node *bytes =
      td_build_reshape(graph, td_build_transpose(graph, rows.bytes, transposed), &weights->type);
  return (quantised){td_build_convert(graph, bytes, TD_I32),
                     td_build_reshape(graph, rows.ranges, &one_for_each_column), encoding.levels};
}

/* ---- Products -------------------------------------------------------------------------------- */

/* The constant scale comes first, since the kernel applies that one in registers. */
static td_node *scale_sums(td_graph *graph, td_node *sums, quantised inputs, quantised weights) {
  td_node *scales =
      td_build_with_number(graph, TD_OP_DIVIDE, weights.ranges, inputs.levels * weights.levels);
  td_node *scaled = td_build_binary(graph, TD_OP_MULTIPLY, td_build_convert(graph, sums, TD_F32),
                                    td_build_broadcast(graph, scales, &sums->type, NULL));
  return td_build_binary(graph, TD_OP_MULTIPLY, scaled,
                         td_build_broadcast(graph, inputs.ranges, &sums->type, NULL));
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
