/* Exporters move elements apart by padding between them with zeros, and then add. These rules move
 * the elements without the zeros. They still add one zero, which turns -0 into 0. */
#include "engine/graph/intern.h"
#include "engine/passes/reductions.h"

enum { MOST_REPEATS = 16 };

td_node *td_build_interleaved(td_graph *graph, td_node *const *parts, size_t count, int axis) {
  td_node **rows = td_build_alloc(graph, count, sizeof(td_node *));
  if (!rows || !td_check_values(graph, parts, count))
    return NULL;
  td_type joined = parts[0]->type;
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(&joined, strides);
  int64_t inner = strides[axis];
  td_type apart = {.rank = 3, .dims = {(int64_t)td_type_elements(&joined) / inner, 1, inner}};
  joined.dims[axis] *= (int64_t)count;
  for (size_t i = 0; i < count; i++)
    rows[i] = td_build_reshape(graph, parts[i], &apart);
  return td_build_reshape(graph, td_build_concatenate(graph, rows, count, 1), &joined);
}

static bool is_zero(td_graph *graph, const td_node *scalar) {
  return scalar == td_build_like(graph, scalar, 0);
}

static bool is_padded_with_zeros(td_graph *graph, const td_node *x) {
  return x->kind == TD_NODE_PAD && is_zero(graph, x->operands[1]);
}

/* ---- The gradient of an average pool --------------------------------------------------------- */

/* Whether the window holds exactly one element wherever it lies among them. */
static bool steps_over_gaps(const td_node *pad, const td_window_axis *window, int axis) {
  td_window_axis plain = *window;
  plain.size = 1;
  const td_padding *padding = pad->padding;
  return td_window_is_trivial(&plain) && padding->low[axis] >= 0 && padding->high[axis] >= 0 &&
         (window->size == padding->interior[axis] + 1 || pad->operands[0]->type.dims[axis] == 1);
}

static td_node *repeat(td_graph *graph, td_node *x, int64_t times, int axis) {
  td_node *copies[MOST_REPEATS];
  for (int64_t i = 0; i < times; i++)
    copies[i] = x;
  return times > 1 ? td_build_interleaved(graph, copies, (size_t)times, axis) : x;
}

td_node *td_sum_to_repeats(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *sum = node->operands[0], *pad = sum->operands[0];
  td_scalar_op op;
  if (!td_combiner_op(sum->bodies[0], &op) || op != TD_OP_ADD ||
      !is_zero(graph, sum->operands[1]) || !is_padded_with_zeros(graph, pad) ||
      td_type_elements(&node->type) == 0)
    return NULL;
  td_padding edges = {0};
  for (int axis = 0; axis < node->type.rank; axis++) {
    int64_t reach = sum->window[axis].size - 1;
    if (!steps_over_gaps(pad, &sum->window[axis], axis) || reach >= MOST_REPEATS)
      return NULL;
    edges.low[axis] = pad->padding->low[axis] - reach;
    edges.high[axis] = pad->padding->high[axis] - reach;
  }
  td_node *x = td_build_binary(graph, TD_OP_ADD, pad->operands[0], pad->operands[1]);
  for (int axis = node->type.rank - 1; axis >= 0; axis--)
    x = repeat(graph, x, sum->window[axis].size, axis);
  return td_build_pad(graph, x, pad->operands[1], &edges);
}

/* ---- Interleaving, as in lax.associative_scan ------------------------------------------------ */

/* The axis along which a padding puts elements at every other position from `first`, or -1. */
static int find_alternating_axis(const td_node *pad, int64_t first) {
  const td_padding *padding = pad->padding;
  int found = -1;
  for (int axis = 0; axis < pad->type.rank; axis++) {
    int64_t high = padding->high[axis];
    if (!padding->low[axis] && !high && !padding->interior[axis])
      continue;
    if (found >= 0 || padding->low[axis] != first || padding->interior[axis] != 1 || high < 0 ||
        high > 1)
      return -1;
    found = axis;
  }
  return found;
}

td_node *td_sum_to_interleaving(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  if ((node->op != TD_OP_ADD && node->op != TD_OP_OR) || td_type_elements(&node->type) == 0 ||
      !is_padded_with_zeros(graph, node->operands[0]) ||
      !is_padded_with_zeros(graph, node->operands[1]))
    return NULL;
  int axis = find_alternating_axis(node->operands[0], 0);
  if (axis < 0 || axis != find_alternating_axis(node->operands[1], 1))
    return NULL;
  td_node *zero = node->operands[0]->operands[1];
  td_node *even = td_build_binary(graph, node->op, node->operands[0]->operands[0], zero);
  td_node *odd = td_build_binary(graph, node->op, node->operands[1]->operands[0], zero);
  td_padding to_even = {0};
  to_even.high[axis] = node->type.dims[axis] % 2;
  td_node *parts[] = {even, td_build_pad(graph, odd, zero, &to_even)};
  td_node *both = td_build_interleaved(graph, parts, 2, axis);
  return td_build_slice_axis(graph, both, axis, 0, node->type.dims[axis]);
}
