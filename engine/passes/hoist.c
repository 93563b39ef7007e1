/* Hoists a product out of a loop. A recurrent layer multiplies one step of its input in each
 * iteration. One product ahead of the loop does the same for all steps, with the same bits, and
 * streams the weights only once. Failing that, an operand that is the same in every iteration is
 * computed ahead of the loop. */
#include "engine/graph/view.h"
#include "engine/passes/rewrite.h"

enum {
  LARGEST_HOISTED = 64 << 20, /* in bytes */
  SMALLEST_OPERAND = 4 << 10, /* in bytes; a smaller one takes next to no time */
  LONGEST_OPERAND = 32,       /* nodes */
};

/* The value outside the loop that x is, if it is a capture or a view of one; else NULL. */
static td_node *seen_from_outside(td_graph *body, td_node *x) {
  td_viewed viewed = td_as_view(x);
  size_t own = body->parameters.count - body->captures.count;
  if (viewed.source->kind != TD_NODE_PARAMETER || viewed.source->graph != body ||
      (size_t)*viewed.source->index < own)
    return NULL;
  td_node *outer = body->captures.items[(size_t)*viewed.source->index - own];
  return td_build_view(body->parent, outer, &x->type, &viewed.view);
}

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

static td_node *multiply_all_steps(td_graph *body, td_node *node) {
  td_node *weights = node->operands[1];
  const td_node *slice = as_one_step(node->operands[0]);
  if (!slice || node->type.rank != 2 || !td_is_constant(weights))
    return NULL;
  int64_t steps = slice->operands[0]->type.dims[0];
  td_node *sequence = seen_from_outside(body, slice->operands[0]);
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

/* The same expression outside the loop, if x is elementwise arithmetic on values from there. */
static td_node *compute_outside(td_graph *body, td_node *x, int *allowance) {
  if (td_is_constant(x))
    return x;
  if (--*allowance < 0 || (x->kind != TD_NODE_ELEMENTWISE && x->kind != TD_NODE_VIEW))
    return seen_from_outside(body, x);
  td_node *operands[3];
  for (size_t i = 0; i < x->operand_count; i++) {
    operands[i] = compute_outside(body, x->operands[i], allowance);
    if (!operands[i])
      return NULL;
  }
  return td_build_copy(body->parent, x, operands, NULL);
}

/* A product's operand is stored whole anyway, so hoisting it takes nothing out of a fused group. */
static td_node *hoist_operand(td_graph *body, td_node *x) {
  td_viewed viewed = td_as_view(x);
  if (viewed.source->kind != TD_NODE_ELEMENTWISE || td_is_constant(x) ||
      td_type_bytes(&viewed.source->type) < SMALLEST_OPERAND)
    return x;
  td_node *outer = compute_outside(body, viewed.source, &(int){LONGEST_OPERAND});
  return outer ? td_build_view(body, td_build_capture(body, outer), &x->type, &viewed.view) : x;
}

td_node *td_multiply_before_loop(td_rewriter *rewriter, td_node *node) {
  td_graph *body = rewriter->graph;
  if (!rewriter->in_loop)
    return NULL;
  td_node *step = multiply_all_steps(body, node);
  if (step)
    return step;
  td_node *lhs = hoist_operand(body, node->operands[0]);
  return td_build_contract(body, lhs, hoist_operand(body, node->operands[1]));
}
