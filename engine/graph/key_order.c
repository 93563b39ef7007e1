#include "engine/graph/key_order.h"

#include "engine/graph/intern.h"

/* The comparator is: left == right ? the same for the next key : left < right. */
td_node *td_build_sort_by_keys(td_graph *graph, td_node *const *sources, size_t count,
                               size_t key_count, int64_t axis) {
  td_graph *body = td_check_values(graph, sources, count) ? td_build_body(graph) : NULL;
  if (!body)
    return NULL;
  for (size_t i = 0; i < 2 * count; i++)
    if (!td_build_parameter(body, &(td_type){.dtype = sources[i / 2]->type.dtype}))
      return NULL;
  td_node *goes_first = NULL;
  for (size_t key = key_count; key-- > 0;) {
    td_node *left = body->parameters.items[2 * key], *right = body->parameters.items[2 * key + 1];
    td_node *is_less = td_build_binary(body, TD_OP_LT, left, right);
    td_node *is_equal = td_build_binary(body, TD_OP_EQ, left, right);
    goes_first = goes_first ? td_build_select(body, is_equal, goes_first, is_less) : is_less;
  }
  td_graph_add_result(body, goes_first);
  return td_build_sort(graph, sources, count, axis, body);
}

static bool compares_key(const td_node *sort, const td_node *test, td_scalar_op op, size_t key) {
  td_node *const *parameters = sort->bodies[0]->parameters.items;
  return key < sort->result_count && sort->result_types[key].dtype == TD_I32 &&
         td_is_op(test, op) && test->operands[0] == parameters[2 * key] &&
         test->operands[1] == parameters[2 * key + 1];
}

size_t td_count_sort_keys(const td_node *sort) {
  const td_node *test = sort->bodies[0]->results.items[0];
  size_t key = 0;
  for (; td_is_op(test, TD_OP_SELECT); test = test->operands[1], key++)
    if (!compares_key(sort, test->operands[0], TD_OP_EQ, key) ||
        !compares_key(sort, test->operands[2], TD_OP_LT, key))
      return 0;
  return compares_key(sort, test, TD_OP_LT, key) ? key + 1 : 0;
}
