/* Restates nodes that no tuned kernel takes in terms of nodes that one does. */
#include "engine/graph/intern.h"
#include "engine/graph/view.h"
#include "engine/passes/rewrite.h"

/* ---- Reductions that pick an element, such as argmax ----------------------------------------- */

static bool only_picks(const td_graph *combiner) {
  td_arena arena = {0};
  td_nodes nodes;
  bool picks =
      td_is_scalar_body(combiner) && td_graph_list(&arena, combiner, &nodes, &(td_error){0});
  for (size_t i = 0; picks && i < nodes.count; i++) {
    const td_node *node = nodes.items[i];
    picks = node->kind != TD_NODE_ELEMENTWISE || node->type.dtype == TD_BOOL ||
            node->op == TD_OP_SELECT || node->op == TD_OP_MAX || node->op == TD_OP_MIN;
  }
  td_arena_free(&arena);
  return picks;
}

/* x as a matrix with the reduced axes along each row. */
static td_node *as_rows(td_graph *graph, td_node *x, const td_axes *reduced, int64_t rows) {
  int64_t order[TD_MAX_RANK];
  int kept = 0;
  int moved = 0;
  for (int axis = 0; axis < x->type.rank; axis++)
    if (moved < reduced->count && reduced->at[moved] == axis)
      order[x->type.rank - reduced->count + moved++] = axis;
    else
      order[kept++] = axis;
  td_type shape = {.rank = 2, .dims = {rows, (int64_t)td_type_elements(&x->type) / rows}};
  return td_build_reshape(graph, td_build_transpose(graph, x, order), &shape);
}

static td_node *every_other(td_graph *graph, td_node *x, int64_t start, int64_t limit) {
  return td_build_slice(graph, x, (int64_t[]){0, start}, (int64_t[]){x->type.dims[0], limit},
                        (int64_t[]){1, 2});
}

/* Combines neighbouring columns until one is left. That keeps the elements' order, which matters
 * to a combiner that breaks ties by it. An odd column waits in `tail`, to be combined last. */
static td_node **combine_by_halving(td_graph *graph, const td_graph *combiner, td_node **values,
                                    size_t count) {
  td_node **pair = td_build_alloc(graph, 2 * count, sizeof(td_node *));
  td_node **tail = NULL;
  while (pair && values) {
    int64_t columns = values[0]->type.dims[1];
    if (columns % 2) {
      for (size_t i = 0; i < count; i++) {
        pair[i] = every_other(graph, values[i], columns - 1, columns);
        pair[count + i] = tail ? tail[i] : NULL;
      }
      tail =
          tail ? td_apply_body(graph, combiner, pair) : td_join_nodes(graph, pair, count, NULL, 0);
    }
    if (columns == 1)
      return tail;
    for (size_t i = 0; i < count; i++) {
      pair[i] = every_other(graph, values[i], 0, columns - 1);
      pair[count + i] = every_other(graph, values[i], 1, columns);
    }
    values = td_apply_body(graph, combiner, pair);
  }
  return NULL;
}

/* This runs once for each result of the reduction. Equal expressions are the same node, so the
 * results share the work. */
static td_node *pick_by_halving(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *reduce = node->operands[0];
  size_t count = reduce->result_count;
  if (reduce->kind != TD_NODE_REDUCE || count < 2 || count > 4 ||
      td_type_elements(&reduce->operands[0]->type) == 0 || !only_picks(reduce->bodies[0]))
    return NULL;
  td_node *values[8];
  int64_t rows = (int64_t)td_type_elements(&node->type);
  for (size_t i = 0; i < count; i++) {
    values[i] = as_rows(graph, reduce->operands[i], reduce->axes, rows);
    if (!values[i])
      return NULL;
  }
  td_node **picked = combine_by_halving(graph, reduce->bodies[0], values, count);
  for (size_t i = 0; picked && i < count; i++) {
    values[i] = td_build_broadcast(graph, reduce->operands[count + i], &picked[i]->type, NULL);
    values[count + i] = picked[i];
  }
  td_node **results = picked ? td_apply_body(graph, reduce->bodies[0], values) : NULL;
  return results ? td_build_reshape(graph, results[*node->index], &node->type) : NULL;
}

/* ---- Sorting --------------------------------------------------------------------------------- */

/* A comparator that is key(left) < key(right), or >, needs each key only once. The keys become a
 * first source, which the new comparator compares as they are. */
static td_node *sort_by_key(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  td_node *sort = node->operands[0];
  if (sort->kind != TD_NODE_SORT || !td_is_scalar_body(sort->bodies[0]))
    return NULL;
  td_graph *comparator = sort->bodies[0];
  const td_node *test = comparator->results.items[0];
  if (test->kind != TD_NODE_ELEMENTWISE || (test->op != TD_OP_LT && test->op != TD_OP_GT) ||
      test->operands[0]->kind != TD_NODE_ELEMENTWISE)
    return NULL;

  size_t count = sort->result_count;
  td_graph left_key = *comparator;
  left_key.results = (td_nodes){.items = test->operands, .count = 1};
  td_node **arguments = td_build_alloc(graph, 2 * count, sizeof(td_node *));
  for (size_t side = 0; arguments && side < 2; side++) {
    for (size_t i = 0; i < 2 * count; i++)
      arguments[i] = comparator->parameters.items[i / 2 * 2 + side];
    td_node **key = td_apply_body(comparator, &left_key, arguments);
    if (!key || key[0] != test->operands[side])
      return NULL;
  }
  for (size_t i = 0; arguments && i < 2 * count; i++)
    arguments[i] = sort->operands[i / 2];
  td_node **keys = arguments ? td_apply_body(graph, &left_key, arguments) : NULL;
  td_node **sources = keys ? td_join_nodes(graph, keys, 1, sort->operands, count) : NULL;
  td_graph *plain = sources ? td_build_body(graph) : NULL;
  for (size_t i = 0; plain && i < 2 * (count + 1); i++)
    if (!td_build_parameter(plain, &(td_type){.dtype = sources[i / 2]->type.dtype}))
      return NULL;
  if (!plain)
    return NULL;
  td_node *const *sides = plain->parameters.items;
  td_graph_add_result(plain, td_build_binary(plain, test->op, sides[0], sides[1]));
  return td_build_result(graph, td_build_sort(graph, sources, count + 1, *sort->axis, plain),
                         (size_t)*node->index + 1);
}

const td_rule td_expand_rules[] = {
    {TD_NODE_CONTRACT, td_widen_product},
    {TD_NODE_CONVOLVE, td_widen_product},
    {TD_NODE_ELEMENTWISE, td_widen_elementwise},
    {TD_NODE_RESULT, td_widen_reduction},
    {TD_NODE_RESULT, td_widen_scatter},
    {TD_NODE_RESULT, pick_by_halving},
    {TD_NODE_RESULT, sort_by_key},
    {0},
};
