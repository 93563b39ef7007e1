/* Inside a loop, a choice between tiny branches costs more than computing all of them, above all
 * when the CPU cannot predict it. Such a case becomes selects. */
#include "engine/kernels/instruction.h"
#include "engine/passes/loops.h"

enum { MOST_INSTRUCTIONS = 10 }; /* for the branches and the selects together */

/* Whether a node's value takes one quick instruction. */
static bool is_quick(const td_rewriter *rewriter, const td_node *node) {
  if (node->kind != TD_NODE_ELEMENTWISE || td_type_elements(&node->type) > TD_WIDEST_PIECE)
    return false;
  td_dtype from = node->operands[node->op == TD_OP_SELECT]->type.dtype;
  const td_fixed_op *kernels =
      td_find_fixed_op(rewriter->kernels->instructions, node->op, from, node->type.dtype);
  return kernels && kernels->run[1];
}

/* Adds a branch's instructions to *count. Returns false if it has any slow ones. */
static bool count_instructions(const td_rewriter *rewriter, const td_graph *branch, size_t *count) {
  td_arena arena = {0};
  td_nodes nodes;
  bool ok = !branch->effects.count && td_graph_list(&arena, branch, &nodes, &(td_error){0});
  for (size_t i = 0; ok && i < nodes.count; i++) {
    const td_node *node = nodes.items[i];
    if (td_is_constant(node) || node->kind == TD_NODE_PARAMETER || node->kind == TD_NODE_VIEW)
      continue;
    ok = is_quick(rewriter, node);
    ++*count;
  }
  td_arena_free(&arena);
  return ok;
}

static bool is_worth_flattening(const td_rewriter *rewriter, const td_node *choice) {
  size_t count = (choice->body_count - 1) * choice->result_count;
  for (size_t i = 0; i < choice->result_count; i++)
    if (td_type_elements(&choice->result_types[i]) > TD_WIDEST_PIECE)
      return false;
  for (size_t i = 0; i < choice->body_count; i++)
    if (!count_instructions(rewriter, choice->bodies[i], &count))
      return false;
  return count <= MOST_INSTRUCTIONS;
}

static td_node **inline_branch(td_rewriter *rewriter, const td_node *choice, size_t branch) {
  return td_inline_body(rewriter, choice->bodies[branch],
                        choice->operands + td_first_capture(choice, branch));
}

/* index == branch ? taken : otherwise. JAX's cond makes its index from a boolean. */
static td_node *select_branch(td_graph *graph, td_node *index, size_t branch, td_node *taken,
                              td_node *otherwise) {
  if (branch == 0 && td_is_op(index, TD_OP_CONVERT) && index->operands[0]->type.dtype == TD_BOOL)
    return td_build_select(graph, index->operands[0], otherwise, taken);
  td_node *is_taken = td_build_with_number(graph, TD_OP_EQ, index, (double)branch);
  return td_build_select(graph, is_taken, taken, otherwise);
}

td_node **td_flatten_branches(td_rewriter *rewriter, const td_node *choice) {
  if (!rewriter->in_loop || !is_worth_flattening(rewriter, choice))
    return NULL;
  td_node **results = inline_branch(rewriter, choice, choice->body_count - 1);
  for (size_t branch = choice->body_count - 1; results && branch-- > 0;) {
    td_node **taken = inline_branch(rewriter, choice, branch);
    if (!taken)
      return NULL;
    for (size_t i = 0; i < choice->result_count; i++)
      results[i] =
          select_branch(rewriter->graph, choice->operands[0], branch, taken[i], results[i]);
  }
  return results;
}
