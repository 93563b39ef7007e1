#include "engine/passes/combiner.h"

#include "engine/graph/intern.h"
#include "engine/graph/window.h"

bool td_is_elementwise_body(const td_graph *body) {
  td_graph closed = *body;
  closed.captures = (td_nodes){0};
  return td_is_scalar_body(&closed);
}

bool td_read_combiner(td_graph *graph, const td_node *reduction, td_combiner *combiner) {
  size_t count = reduction->result_count;
  if (count > TD_MOST_COMBINED || td_type_elements(&reduction->operands[0]->type) == 0 ||
      td_type_elements(reduction->result_types) == 0 ||
      !td_is_elementwise_body(reduction->bodies[0]))
    return false;
  *combiner = (td_combiner){graph, reduction->bodies[0], count,
                            .captures = reduction->operands + 2 * count};
  for (size_t i = 0; i < count; i++) {
    combiner->sources.at[i] = reduction->operands[i];
    combiner->initial.at[i] = reduction->operands[count + i];
  }
  return td_graph_list(&graph->store->arena, combiner->body, &combiner->nodes, &(td_error){0});
}

static td_node *argument(const td_combiner *combiner, const td_tuple sides[2], size_t index) {
  size_t count = combiner->count;
  if (index >= 2 * count)
    return combiner->captures[index - 2 * count];
  return index < count ? sides[0].at[index] : sides[1].at[index - count];
}

/* Unlike td_apply_body, this simplifies as it goes. A source that is one number throughout, such as
 * the counts of a running mean, then costs nothing. */
static td_node *apply_node(const td_combiner *combiner, const td_tuple sides[2], td_node *node,
                           td_node *const *made) {
  if (node->kind != TD_NODE_ELEMENTWISE)
    return node->kind == TD_NODE_PARAMETER ? argument(combiner, sides, (size_t)*node->index) : node;
  td_node *operands[3] = {0};
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = made[td_position_in(&combiner->nodes, node->operands[i])];
  return td_simplify(&(td_rewriter){.graph = combiner->graph},
                     td_build_elementwise(combiner->graph, node->op, operands, node->type.dtype));
}

td_tuple td_combine(const td_combiner *combiner, td_tuple earlier, td_tuple later) {
  const td_nodes *nodes = &combiner->nodes;
  td_tuple combined = {0};
  td_node **made = td_build_alloc(combiner->graph, nodes->count, sizeof(td_node *));
  if (!made || !earlier.at[0])
    return combined;
  for (size_t i = 0; i < nodes->count; i++)
    made[i] = apply_node(combiner, (td_tuple[]){earlier, later}, nodes->items[i], made);
  for (size_t i = 0; i < combiner->count; i++) {
    td_node *result = made[td_position_in(nodes, combiner->body->results.items[i])];
    combined.at[i] = td_build_broadcast(combiner->graph, result, &earlier.at[0]->type, NULL);
  }
  return combined;
}

bool td_is_free_op(td_scalar_op op) {
  return op == TD_OP_ADD || op == TD_OP_MULTIPLY || op == TD_OP_XOR || td_is_idempotent(op);
}

bool td_combines_freely(const td_node *reduction, td_scalar_op *op) {
  return td_combiner_op(reduction->bodies[0], op) && td_is_free_op(*op);
}
