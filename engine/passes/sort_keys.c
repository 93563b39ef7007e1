/* Restates sorts and top-k in terms of integer keys.
 *
 * Nearly every comparator works out a key from each side and compares those, going on to another
 * key if they are equal. Each key is then needed only once for each element, and a vector program
 * can make it. graph/key_order.h has the sort that is left.
 */
#include "engine/graph/intern.h"
#include "engine/graph/key_order.h"
#include "engine/graph/pick.h"
#include "engine/graph/routines/routines.h"
#include "engine/graph/routines/top_k.h"
#include "engine/passes/combiner.h"
#include "engine/passes/reductions.h"

enum {
  MOST_KEYS = 64,
  MOST_KEYS_PER_VALUE = 4,  /* for a complex number in f64 */
  LARGEST_SELECTION = 4096, /* k, above which a whole sort is as quick, and has threads */
};

/* ---- Values as i32 keys ---------------------------------------------------------------------- */

typedef struct {
  td_graph *graph;
  td_node *at[MOST_KEYS];
  size_t count;
} key_list;

static td_node *with_integer(td_graph *graph, td_scalar_op op, td_node *x, int64_t number) {
  if (!x)
    return NULL;
  return td_build_binary(graph, op, x,
                         td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, number));
}

static td_dtype signed_like(td_dtype dtype) {
  td_dtype_find(TD_SIGNED, td_dtypes[dtype].bits, &dtype);
  return dtype;
}

static td_node *bitcast(td_graph *graph, td_node *x, td_dtype dtype) {
  return td_build_elementwise(graph, TD_OP_BITCAST, &x, dtype);
}

/* Integers that order as the floats do, with the zeros equal. A NaN, which has no place, is last.
 */
static td_node *order_by_value(td_graph *graph, td_node *x) {
  td_dtype wide = x->type.dtype == TD_F64 ? TD_F64 : TD_F32;
  td_type scalar = {.dtype = signed_like(wide)};
  td_node *largest = td_build_integer(graph, &scalar, (int64_t)td_dtype_highest(scalar.dtype));
  x = td_build_convert(graph, x, wide);
  td_node *bits = bitcast(graph, x, scalar.dtype);
  td_node *sign_bit = td_build_integer(graph, &scalar, td_dtype_lowest(scalar.dtype));
  td_node *minus_magnitude = td_build_binary(graph, TD_OP_SUBTRACT, sign_bit, bits);
  td_node *key =
      td_build_select(graph, with_integer(graph, TD_OP_LT, bits, 0), minus_magnitude, bits);
  return td_build_select(graph, td_build_binary(graph, TD_OP_EQ, x, x), key, largest);
}

static void push_key(key_list *keys, td_node *x, bool is_unsigned, bool descends) {
  int32_t inverted = (is_unsigned ? INT32_MIN : 0) ^ (descends ? -1 : 0);
  x = td_build_convert(keys->graph, x, TD_I32);
  keys->at[keys->count++] = inverted ? with_integer(keys->graph, TD_OP_XOR, x, inverted) : x;
}

static void push_value(key_list *keys, td_node *x, bool descends) {
  td_graph *graph = keys->graph;
  td_dtype dtype = x ? x->type.dtype : TD_I32;
  if (td_dtype_is(dtype, TD_COMPLEX)) {
    push_value(keys, td_build_unary(graph, TD_OP_REAL, x), descends);
    push_value(keys, td_build_unary(graph, TD_OP_IMAG, x), descends);
  } else if (x && td_dtype_is(dtype, TD_FLOAT)) {
    push_value(keys, order_by_value(graph, x), descends);
  } else if (td_dtypes[dtype].bits == 64) {
    push_key(keys, with_integer(graph, TD_OP_SHIFT_RIGHT_LOGICAL, x, 32), dtype == TD_U64,
             descends);
    push_key(keys, x, true, descends);
  } else {
    push_key(keys, x, dtype == TD_U32, descends);
  }
}

static td_node *sort_by(const key_list *keys, td_node *const *sources, size_t count, int64_t axis,
                        size_t result) {
  td_node **all = td_join_nodes(keys->graph, keys->at, keys->count, sources, count);
  td_node *sort =
      all ? td_build_sort_by_keys(keys->graph, all, keys->count + count, keys->count, axis) : NULL;
  return td_build_result(keys->graph, sort, keys->count + result);
}

/* ---- Finding a comparator's keys ------------------------------------------------------------- */

/* An expression of the comparator with other values for its parameters, built in graph. Both of a
 * source's parameters take its value from `values`, which are `step` apart. */
static td_node *substitute(td_graph *graph, const td_node *sort, td_node *expression,
                           td_node *const *values, size_t step, td_node *const *captures) {
  td_graph part = *sort->bodies[0];
  part.results = (td_nodes){.items = &expression, .count = 1};
  size_t own = 2 * sort->result_count;
  td_node **arguments = td_build_alloc(graph, part.parameters.count, sizeof(td_node *));
  for (size_t i = 0; arguments && i < part.parameters.count; i++)
    arguments[i] = i < own ? values[i / 2 * step] : captures[i - own];
  td_node **results = arguments ? td_apply_body(graph, &part, arguments) : NULL;
  return results ? results[0] : NULL;
}

/* The expression, worked out from the left (0) or the right (1) element alone. */
static td_node *on_side(const td_node *sort, td_node *expression, size_t side) {
  td_node *const *parameters = sort->bodies[0]->parameters.items;
  return substitute(sort->bodies[0], sort, expression, parameters + side, 2,
                    parameters + 2 * sort->result_count);
}

/* Whether test is key(left) < key(right), or >, or either with the sides exchanged. */
static bool take_key(key_list *keys, const td_node *sort, const td_node *test) {
  if ((!td_is_op(test, TD_OP_LT) && !td_is_op(test, TD_OP_GT)) ||
      keys->count + MOST_KEYS_PER_VALUE > MOST_KEYS)
    return false;
  td_node *key = test->operands[0];
  size_t side = on_side(sort, key, 0) != key;
  if (on_side(sort, key, side) != key || on_side(sort, key, !side) != test->operands[1])
    return false;
  td_node *const *captures = sort->operands + sort->result_count;
  push_value(keys, substitute(keys->graph, sort, key, sort->operands, 1, captures),
             (test->op == TD_OP_GT) != side);
  return true;
}

/* Whether `tie` applies op to the two values that `test` compares. */
static bool compares_same(const td_node *tie, td_scalar_op op, const td_node *test) {
  if (!td_is_op(tie, op) || test->kind != TD_NODE_ELEMENTWISE || test->operand_count != 2)
    return false;
  bool is_swapped = tie->operands[0] != test->operands[0];
  return tie->operands[is_swapped] == test->operands[0] &&
         tie->operands[!is_swapped] == test->operands[1];
}

/* A test by one key, and what decides if the keys are equal, which may be NULL. */
typedef struct {
  const td_node *first, *tie_break;
} ordering;

static ordering split_test(const td_node *test) {
  td_node *const *x = test->operands;
  if (td_is_op(test, TD_OP_SELECT) && compares_same(x[0], TD_OP_EQ, x[2]))
    return (ordering){x[2], x[1]};
  if (td_is_op(test, TD_OP_SELECT) && compares_same(x[0], TD_OP_NE, x[1]))
    return (ordering){x[1], x[2]};
  for (size_t i = 0; td_is_op(test, TD_OP_OR) && i < 2; i++)
    for (size_t j = 0; td_is_op(x[!i], TD_OP_AND) && j < 2; j++)
      if (compares_same(x[!i]->operands[j], TD_OP_EQ, x[i]))
        return (ordering){x[i], x[!i]->operands[!j]};
  return (ordering){test, NULL};
}

td_node *td_sort_by_keys(td_rewriter *rewriter, td_node *node) {
  const td_node *sort = node->operands[0];
  if (td_count_sort_keys(sort) || !td_is_elementwise_body(sort->bodies[0]))
    return NULL;
  key_list keys = {.graph = rewriter->graph};
  for (const td_node *test = sort->bodies[0]->results.items[0]; test;) {
    ordering order = split_test(test);
    if (!take_key(&keys, sort, order.first))
      return NULL;
    test = order.tie_break;
  }
  return sort_by(&keys, sort->operands, sort->result_count, *sort->axis, (size_t)*node->index);
}

/* ---- Top-k ----------------------------------------------------------------------------------- */

/* Turns a float's bits into an integer that is in IEEE 754's total order, and back. */
static td_node *invert_negatives(td_graph *graph, td_node *bits, td_dtype dtype) {
  td_node *inverted = with_integer(graph, TD_OP_XOR, bits, (int64_t)td_dtype_highest(dtype));
  return td_build_select(graph, with_integer(graph, TD_OP_LT, bits, 0), inverted, bits);
}

/* Integers of at least 32 bits that are in x's total order. */
static td_node *to_total_order(td_graph *graph, td_node *x) {
  td_dtype dtype = x->type.dtype;
  if (td_dtype_is(dtype, TD_FLOAT))
    x = invert_negatives(graph, bitcast(graph, x, signed_like(dtype)), signed_like(dtype));
  return td_dtypes[dtype].bits < 32 ? td_build_convert(graph, x, TD_I32) : x;
}

static td_node *from_total_order(td_graph *graph, td_node *keys, td_dtype dtype) {
  if (!td_dtype_is(dtype, TD_FLOAT))
    return td_build_convert(graph, keys, dtype);
  td_dtype integer = signed_like(dtype);
  return bitcast(graph, invert_negatives(graph, td_build_convert(graph, keys, integer), integer),
                 dtype);
}

static td_node *head_of_sort(td_graph *graph, const td_node *node, bool largest) {
  td_node *x = node->operands[0]->operands[0];
  int last = x->type.rank - 1;
  td_type positions = x->type;
  positions.dtype = TD_I32;
  key_list keys = {.graph = graph};
  push_value(&keys, to_total_order(graph, x), largest);
  td_node *sources[] = {x, td_build_iota(graph, &positions, last)};
  td_node *sorted = sort_by(&keys, sources, 2, last, (size_t)*node->index);
  return td_build_slice_axis(graph, sorted, last, 0, node->type.dims[last]);
}

/* The best one is a pick, and very many are the head of a sort. The routine itself is quickest on
 * elements of four bytes. */
td_node *td_top_k_by_keys(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *old = node->operands[0];
  if (old->routine != &td_top_k_routine || td_type_elements(&node->type) == 0)
    return NULL;
  td_node *x = old->operands[0];
  const td_dtype_info *info = &td_dtypes[x->type.dtype];
  int last = x->type.rank - 1;
  int64_t k = node->type.dims[last];
  bool largest = td_takes_largest(old);
  if (info->class == TD_FLOAT && info->bits < 16)
    return NULL;
  if (k > LARGEST_SELECTION)
    return head_of_sort(graph, node, largest);
  if (k > 1 && info->bits >= 32)
    return NULL;
  unsigned wins = largest ? TD_NEXT_IS_GREATER : TD_NEXT_IS_LESS;
  td_node *keys = to_total_order(graph, x);
  td_node *best = k == 1 ? td_build_pick(graph, keys, last, (td_pick_rule){wins, wins})
                         : td_build_top_k(graph, keys, k, largest);
  best = td_build_reshape(graph, td_build_result(graph, best, (size_t)*node->index), &node->type);
  return *node->index == 0 ? from_total_order(graph, best, x->type.dtype) : best;
}
