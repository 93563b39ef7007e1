/* Recognises the ops of a softmax by searching a short way back through their operands. */
#include "engine/passes/softmax.h"

/* Frameworks put a few ops between the steps of the formula. None puts more than this. */
enum { MOST_BETWEEN = 8 };

typedef bool node_test(const td_node *node);

static bool is_scaling(const td_node *node) {
  return td_is_op(node, TD_OP_DIVIDE) || td_is_op(node, TD_OP_MULTIPLY);
}

/* Views, changes of precision, scales such as a temperature, and guards against a masked row. */
static bool passes_value_on(const td_node *node) {
  return node->kind == TD_NODE_VIEW || node->kind == TD_NODE_RESULT ||
         td_is_op(node, TD_OP_CONVERT) || is_scaling(node) || td_is_op(node, TD_OP_MAX) ||
         td_is_op(node, TD_OP_SELECT);
}

static bool comes_from(const td_node *node, node_test *test, int reach) {
  if (test(node))
    return true;
  for (size_t i = 0; reach > 0 && passes_value_on(node) && i < node->operand_count; i++)
    if (comes_from(node->operands[i], test, reach - (int)node->operand_count))
      return true;
  return false;
}

static bool reduces_with(const td_node *node, td_scalar_op wanted) {
  td_scalar_op op;
  return (node->kind == TD_NODE_REDUCE || node->kind == TD_NODE_WINDOW) &&
         td_combiner_op(node->bodies[0], &op) && op == wanted;
}

static bool is_maximum(const td_node *node) {
  return reduces_with(node, TD_OP_MAX);
}

static bool subtracts_maximum(const td_node *node) {
  return td_is_op(node, TD_OP_SUBTRACT) && comes_from(node->operands[1], is_maximum, MOST_BETWEEN);
}

static bool is_exp(const td_node *node) {
  return td_is_op(node, TD_OP_EXP);
}

static bool sums_exps(const td_node *node) {
  return reduces_with(node, TD_OP_ADD) && comes_from(node->operands[0], is_exp, MOST_BETWEEN);
}

/* The division may be a multiplication by the sum's reciprocal. */
bool td_is_part_of_softmax(const td_node *node) {
  if (is_exp(node))
    return comes_from(node->operands[0], subtracts_maximum, MOST_BETWEEN);
  return is_scaling(node) && comes_from(node, is_exp, MOST_BETWEEN) &&
         comes_from(node, sums_exps, MOST_BETWEEN);
}
