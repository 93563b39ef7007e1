/* Hoists a product out of a loop. A recurrent layer multiplies one step of its input in each
 * iteration. One product ahead of the loop does the same for all steps, with the same bits, and
 * streams the weights only once. */
#include "engine/graph/view.h"
#include "engine/passes/loops.h"

enum { LARGEST_HOISTED = 64 << 20 }; /* in bytes */

/* The slice, if rows is all of one step along the first axis of its source. */
static const td_node *as_one_step(td_node *rows) {
  td_viewed viewed = td_as_view(rows);
  const td_node *slice = viewed.source;
  if (slice->kind != TD_NODE_DYNAMIC_SLICE || slice->type.rank == 0 || slice->type.dims[0] != 1)
    return NULL;
  size_t elements = td_type_elements(&slice->type);
  const td_type *whole = &slice->operands[0]->type;
  bool fits = td_type_elements(&rows->type) == elements &&
              td_view_is_dense(&rows->type, &viewed.view) &&
              td_type_elements(whole) == elements * (size_t)whole->dims[0];
  return fits ? slice : NULL;
}

td_node *td_multiply_before_loop(td_rewriter *rewriter, td_node *node) {
  td_graph *body = rewriter->graph;
  td_node *weights = node->operands[1];
  const td_node *slice = as_one_step(node->operands[0]);
  if (!rewriter->in_loop || !slice || node->type.rank != 2 || !td_is_constant(weights))
    return NULL;
  int64_t steps = slice->operands[0]->type.dims[0];
  td_node *sequence = td_seen_from_outside(body, slice->operands[0]);
  if (!sequence || (size_t)steps > LARGEST_HOISTED / td_type_bytes(&node->type))
    return NULL;
  td_type all_rows = {.rank = 2, .dims = {steps * node->type.dims[0], weights->type.dims[0]}};
  td_type by_step = {.rank = 2, .dims = {steps, (int64_t)td_type_elements(&node->type)}};
  td_node *all =
      td_build_contract(body->parent, td_build_reshape(body->parent, sequence, &all_rows), weights);
  td_node *starts[] = {slice->operands[1], td_build_like(body, slice->operands[1], 0)};
  td_node *step = td_build_dynamic_slice(body, td_build_reshape(body->parent, all, &by_step),
                                         starts, (int64_t[]){1, by_step.dims[1]});
  return td_build_reshape(body, step, &node->type);
}
