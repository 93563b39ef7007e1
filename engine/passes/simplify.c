/* Removes the needless work that exporters write. */
#include <math.h>

#include "engine/graph/evaluate.h"
#include "engine/graph/view.h"
#include "engine/passes/raise_integers.h"
#include "engine/passes/rewrite.h"
#include "engine/passes/streamed.h"

/* Folds an op on splats at once, so that later rules see numbers rather than expressions. */
static td_node *fold_splat(td_rewriter *rewriter, td_node *node) {
  const void *operands[3];
  for (size_t i = 0; i < node->operand_count; i++) {
    operands[i] = td_splat_element(node->operands[i]);
    if (!operands[i])
      return NULL;
  }
  _Alignas(16) char element[16];
  td_dtype from = node->operands[node->op == TD_OP_SELECT]->type.dtype;
  td_evaluate_scalar(node->op, from, node->type.dtype, operands, element);
  td_node *scalar =
      td_build_constant(rewriter->graph, &(td_type){.dtype = node->type.dtype}, element);
  return td_build_broadcast(rewriter->graph, scalar, &node->type, NULL);
}

/* x op neutral is x, bit for bit. That is why a float's neutral sum is -0, and not 0. */
static const struct {
  td_scalar_op op;
  td_dtype_class classes;
  double neutral;
  bool commutes;
} neutral_operands[] = {
    {TD_OP_ADD, TD_INTEGER, 0, true},
    {TD_OP_ADD, TD_FLOAT, -0.0, true},
    {TD_OP_SUBTRACT, TD_INTEGER | TD_FLOAT, 0, false},
    {TD_OP_MULTIPLY, TD_INTEGER | TD_FLOAT, 1, true},
    {TD_OP_DIVIDE, TD_INTEGER | TD_FLOAT, 1, false},
    {TD_OP_POWER, TD_FLOAT, 1, false},
    {TD_OP_MAX, TD_FLOAT, -INFINITY, true},
    {TD_OP_MIN, TD_FLOAT, INFINITY, true},
    {TD_OP_AND, TD_BOOLEAN, 1, true},
    {TD_OP_OR, TD_BITS, 0, true},
};

static bool is_splat_of(const td_node *node, double wanted) {
  const void *element = td_splat_element(node);
  double value;
  if (td_splat_value(node, &value))
    return value == wanted && !signbit(value) == !signbit(wanted);
  return element && (double)td_load_integer(node->type.dtype, element) == wanted;
}

static td_node *drop_neutral(td_rewriter *rewriter, td_node *node) {
  (void)rewriter;
  for (size_t i = 0; i < TD_COUNT_OF(neutral_operands); i++) {
    if (neutral_operands[i].op != node->op ||
        !td_dtype_is(node->type.dtype, neutral_operands[i].classes))
      continue;
    if (is_splat_of(node->operands[1], neutral_operands[i].neutral))
      return node->operands[0];
    if (neutral_operands[i].commutes && is_splat_of(node->operands[0], neutral_operands[i].neutral))
      return node->operands[1];
  }
  return NULL;
}

static td_node *fold_select(td_rewriter *rewriter, td_node *node) {
  (void)rewriter;
  const uint8_t *condition = node->op == TD_OP_SELECT ? td_splat_element(node->operands[0]) : NULL;
  if (!condition)
    return NULL;
  return node->operands[*condition ? 1 : 2];
}

/* No unsigned number is negative, and nothing makes false true. JAX's % asks both. */
static td_node *fold_to_false(td_rewriter *rewriter, td_node *node) {
  if (node->type.dtype != TD_BOOL)
    return NULL;
  td_node *const *sides = node->operands;
  bool is_false = node->op == TD_OP_AND
                      ? is_splat_of(sides[0], 0) || is_splat_of(sides[1], 0)
                      : node->op == TD_OP_LT && td_dtype_is(sides[0]->type.dtype, TD_UNSIGNED) &&
                            is_splat_of(sides[1], 0);
  return is_false ? td_build_like(rewriter->graph, node, 0) : NULL;
}

static td_node *take_part(td_rewriter *rewriter, td_node *node) {
  (void)rewriter;
  if ((node->op != TD_OP_REAL && node->op != TD_OP_IMAG) ||
      !td_is_op(node->operands[0], TD_OP_COMPLEX))
    return NULL;
  return node->operands[0]->operands[node->op == TD_OP_IMAG];
}

/* Rounding down, a division by a power of two is a shift, and its remainder is a mask. */
static td_node *divide_by_shifting(td_rewriter *rewriter, td_node *node) {
  td_dtype dtype = node->type.dtype;
  bool is_unsigned = td_dtype_is(dtype, TD_UNSIGNED);
  bool divides = node->op == (is_unsigned ? TD_OP_DIVIDE : TD_OP_FLOOR_DIVIDE);
  bool leaves = node->op == (is_unsigned ? TD_OP_REMAINDER : TD_OP_FLOOR_REMAINDER);
  const void *element = divides || leaves ? td_splat_element(node->operands[1]) : NULL;
  int64_t divisor = element ? td_load_integer(dtype, element) : 0;
  if (divisor <= 0 || (divisor & (divisor - 1)))
    return NULL;
  td_graph *graph = rewriter->graph;
  if (leaves)
    return td_build_binary(graph, TD_OP_AND, node->operands[0],
                           td_build_integer(graph, &node->type, divisor - 1));
  return td_build_with_number(graph,
                              is_unsigned ? TD_OP_SHIFT_RIGHT_LOGICAL : TD_OP_SHIFT_RIGHT_SIGNED,
                              node->operands[0], __builtin_ctzll((uint64_t)divisor));
}

/* torch-mlir writes ReLU as x <= 0 ? 0 : x. Such a choice is a maximum or a minimum, unless the
 * two could differ in the sign of a zero. */
static td_node *select_to_min_max(td_rewriter *rewriter, td_node *node) {
  if (node->op != TD_OP_SELECT)
    return NULL;
  const td_node *test = node->operands[0];
  bool is_negated = td_is_op(test, TD_OP_NOT);
  test = is_negated ? test->operands[0] : test;
  td_node *bound = node->operands[1 + is_negated], *x = node->operands[2 - is_negated];
  double value;
  if (test->kind != TD_NODE_ELEMENTWISE || test->operand_count != 2 || test->operands[0] != x ||
      test->operands[1] != bound || !td_splat_value(bound, &value) || isnan(value))
    return NULL;
  bool is_floor =
      test->op == TD_OP_LE ? value != 0 || !signbit(value) : test->op == TD_OP_LT && value != 0;
  bool is_ceiling = (test->op == TD_OP_GE || test->op == TD_OP_GT) && value != 0;
  if (!is_floor && !is_ceiling)
    return NULL;
  return td_build_binary(rewriter->graph, is_floor ? TD_OP_MAX : TD_OP_MIN, x, bound);
}

/* -x * c is x * -c, and x ^ 2 is x * x. */
static td_node *use_cheaper_form(td_rewriter *rewriter, td_node *node) {
  td_node *x = node->operands[0];
  double constant;
  if (node->operand_count != 2 || td_is_narrow_float(node->type.dtype) ||
      !td_splat_value(node->operands[1], &constant))
    return NULL;
  if (node->op == TD_OP_POWER && constant == 2)
    return td_build_binary(rewriter->graph, TD_OP_MULTIPLY, x, x);
  if (node->op == TD_OP_MULTIPLY && td_is_op(x, TD_OP_NEGATE))
    return td_build_binary(rewriter->graph, TD_OP_MULTIPLY, x->operands[0],
                           td_build_like(rewriter->graph, x, -constant));
  return NULL;
}

/* x, less the steps that make no difference once it is converted to an integer type. */
static td_node *as_saturated(td_graph *graph, td_node *x, td_dtype to) {
  if (td_is_op(x, TD_OP_ROUND_EVEN) && !td_is_op(x->operands[0], TD_OP_ROUND_EVEN))
    return td_build_unary(graph, x->op, as_saturated(graph, x->operands[0], to));
  double divisor;
  if (to == TD_U8 && td_is_op(x, TD_OP_DIVIDE) && td_splat_value(x->operands[1], &divisor) &&
      divisor > 0 && isfinite(divisor) && td_is_op(x->operands[0], TD_OP_MAX)) /* a ReLU */
    return td_build_binary(graph, x->op, as_saturated(graph, x->operands[0], to), x->operands[1]);
  for (size_t side = 0; x->kind == TD_NODE_ELEMENTWISE && x->operand_count == 2 && side < 2;
       side++) {
    double value;
    if (td_splat_value(x->operands[side], &value) &&
        ((x->op == TD_OP_MAX && value <= (double)td_dtype_lowest(to)) ||
         (x->op == TD_OP_MIN && value >= (double)td_dtype_highest(to)) ||
         (x->op == TD_OP_ADD && value == 0)))
      return x->operands[1 - side];
  }
  return x;
}

/* Quantised programs clamp before a conversion that saturates anyway, and convert in two steps. */
static td_node *convert_directly(td_rewriter *rewriter, td_node *node) {
  enum { LONGEST_CLAMP = 4 };
  td_node *x = node->operands[0];
  td_dtype to = node->type.dtype;
  if (node->op != TD_OP_CONVERT)
    return NULL;
  bool widens_byte = td_is_op(x, TD_OP_CONVERT) && x->type.dtype == TD_I32 &&
                     (x->operands[0]->type.dtype == TD_U8 || x->operands[0]->type.dtype == TD_I8);
  if (widens_byte && to == TD_F32)
    x = x->operands[0];
  for (int i = 0; x && x->type.dtype == TD_F32 && (to == TD_U8 || to == TD_I8) && i < LONGEST_CLAMP;
       i++)
    x = as_saturated(rewriter->graph, x, to);
  return x == node->operands[0] ? NULL : td_build_convert(rewriter->graph, x, to);
}

/* PyTorch's softmax tests whether any element is not -inf. That is the same as testing the maximum,
 * which it computes anyway, so one reduction is saved. */
static td_node *test_maximum_instead(td_rewriter *rewriter, td_node *node) {
  const td_node *reduce = node->operands[0];
  td_scalar_op op;
  double value;
  if (reduce->kind != TD_NODE_REDUCE || !td_combiner_op(reduce->bodies[0], &op) || op != TD_OP_OR ||
      !is_splat_of(reduce->operands[1], 0) || !td_is_op(reduce->operands[0], TD_OP_NOT))
    return NULL;
  const td_node *test = reduce->operands[0]->operands[0];
  if (!td_is_op(test, TD_OP_EQ) || !td_splat_value(test->operands[1], &value) ||
      value != -INFINITY || test->operands[0]->type.dtype != TD_F32)
    return NULL;
  td_node *largest =
      td_build_reduce_with(rewriter->graph, TD_OP_MAX, test->operands[0], reduce->axes);
  return td_build_binary(rewriter->graph, TD_OP_NE, largest,
                         td_build_like(rewriter->graph, largest, value));
}

/* Along an axis that every operand repeats, computes once and repeats the result. */
static td_node *broadcast_last(td_rewriter *rewriter, td_node *node) {
  td_type small = node->type;
  for (int axis = 0; axis < small.rank; axis++) {
    bool repeats = true;
    for (size_t i = 0; i < node->operand_count; i++)
      repeats &= node->operands[i]->kind == TD_NODE_VIEW && !node->operands[i]->view->strides[axis];
    if (repeats)
      small.dims[axis] = 1;
  }
  if (td_same_shape(&small, &node->type))
    return NULL;
  td_node *operands[3];
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = td_build_slice(rewriter->graph, node->operands[i], (int64_t[TD_MAX_RANK]){0},
                                 small.dims, NULL);
  td_node *once = td_build_elementwise(rewriter->graph, node->op, operands, node->type.dtype);
  return td_build_broadcast(rewriter->graph, once, &node->type, NULL);
}

static td_node *slice_at_known_start(td_rewriter *rewriter, td_node *node) {
  td_node *source = node->operands[0];
  int64_t starts[TD_MAX_RANK];
  int64_t limits[TD_MAX_RANK];
  for (int axis = 0; axis < node->type.rank; axis++) {
    const td_node *start = node->operands[1 + axis];
    const void *element = td_splat_element(start);
    if (!element)
      return NULL;
    int64_t wanted = td_load_integer(start->type.dtype, element);
    size_t room = (size_t)(source->type.dims[axis] - node->type.dims[axis]);
    bool negative = wanted < 0 && td_dtype_is(start->type.dtype, TD_SIGNED);
    starts[axis] = negative ? 0 : (int64_t)td_min((size_t)wanted, room);
    limits[axis] = starts[axis] + node->type.dims[axis];
  }
  return td_build_slice(rewriter->graph, source, starts, limits, NULL);
}

const td_rule td_simplify_rules[] = {
    {TD_NODE_ELEMENTWISE, fold_splat},
    {TD_NODE_ELEMENTWISE, drop_neutral},
    {TD_NODE_ELEMENTWISE, fold_select},
    {TD_NODE_ELEMENTWISE, fold_to_false},
    {TD_NODE_ELEMENTWISE, take_part},
    {TD_NODE_ELEMENTWISE, td_raise_floor_division},
    {TD_NODE_ELEMENTWISE, td_raise_power},
    {TD_NODE_ELEMENTWISE, td_raise_function},
    {TD_NODE_ELEMENTWISE, td_raise_activation},
    {TD_NODE_ELEMENTWISE, use_cheaper_form},
    {TD_NODE_ELEMENTWISE, broadcast_last},
    {TD_NODE_ELEMENTWISE, divide_by_shifting},
    {TD_NODE_ELEMENTWISE, select_to_min_max},
    {TD_NODE_ELEMENTWISE, convert_directly},
    {TD_NODE_CONTRACT, td_multiply_uncopied},
    {TD_NODE_RESULT, test_maximum_instead},
    {TD_NODE_RESULT, td_raise_threefry},
    {TD_NODE_DYNAMIC_SLICE, slice_at_known_start},
    {0},
};
