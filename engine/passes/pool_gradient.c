/* Restates a select_and_scatter as the offsets that its windows pick, and a scatter to those. */
#include "engine/graph/routines/window_picks.h"
#include "engine/passes/indexing_rules.h"

static const struct {
  td_scalar_op op;
  td_preference preference;
} comparisons[] = {
    {TD_OP_GE, {.if_equal = true}},
    {TD_OP_GT, {0}},
    {TD_OP_LE, {.if_less = true, .if_equal = true}},
    {TD_OP_LT, {.if_less = true}},
};

static bool find_preference(const td_graph *select, td_preference *preference) {
  const td_node *test = select->results.items[0];
  td_node *const *parameters = select->parameters.items;
  for (size_t i = 0; i < TD_COUNT_OF(comparisons) && !select->effects.count; i++) {
    if (!td_is_op(test, comparisons[i].op))
      continue;
    bool is_swapped = test->operands[0] == parameters[1];
    *preference = comparisons[i].preference;
    preference->if_less ^= is_swapped;
    return test->operands[is_swapped] == parameters[0] &&
           test->operands[!is_swapped] == parameters[1];
  }
  return false;
}

/* The float type that holds all of dtype's values. */
static bool find_exact_float(td_dtype dtype, td_dtype *exact) {
  int bits = td_dtypes[dtype].bits;
  *exact = bits < 32 || dtype == TD_F32 ? TD_F32 : TD_F64;
  return td_dtype_is(dtype, TD_FLOAT) || (td_dtype_is(dtype, TD_BITS) && bits <= 32);
}

static bool suits_picks(const td_node *routine) {
  td_node *x = routine->operands[0], *source = routine->operands[1];
  const td_window_axis *window = routine->attributes;
  for (int axis = 0; axis < x->type.rank; axis++)
    if (window[axis].dilation != 1 || window[axis].input_dilation != 1)
      return false;
  return x->type.rank > 0 && td_type_elements(&x->type) > 0 &&
         td_type_elements(&source->type) > 0 && td_has_short_offsets(x);
}

td_node *td_pick_then_scatter(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *routine = node->operands[0];
  td_preference preference;
  td_scalar_op op;
  td_dtype exact;
  if (!td_is_select_and_scatter(routine) || rewriter->on_reference || !suits_picks(routine) ||
      !find_preference(routine->bodies[0], &preference) ||
      !td_combiner_op(routine->bodies[1], &op) ||
      !find_exact_float(routine->operands[0]->type.dtype, &exact))
    return NULL;
  td_node *x = td_build_convert(graph, routine->operands[0], exact), *source = routine->operands[1];
  td_node *picks = td_build_window_picks(graph, x, routine->attributes, &source->type, preference);
  td_type flat = {.rank = 1, .dims = {(int64_t)td_type_elements(&node->type)}};
  td_node *target = td_build_broadcast(graph, routine->operands[2], &flat, NULL);
  td_indexing indexing = {.collapsed_axes = {1, {0}},
                          .index_to_operand = {1, {0}},
                          .index_vector_axis = source->type.rank};
  td_node *scatter = td_build_scatter(graph, &target, picks, &source, 1, &indexing,
                                      td_build_combiner(graph, op, node->type.dtype));
  return td_build_reshape(graph, td_build_result(graph, scatter, 0), &node->type);
}
