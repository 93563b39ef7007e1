#include "engine/graph/window.h"

#include "engine/graph/view.h"

bool td_is_cumulative(const td_type *source, const td_window_axis *window, td_scan *scan) {
  int scanned = 0;
  for (int axis = 0; axis < source->rank; axis++) {
    const td_window_axis *along = &window[axis];
    int64_t reach = source->dims[axis] - 1;
    if (along->stride != 1 || along->dilation != 1 || along->input_dilation != 1)
      return false;
    if (td_window_is_trivial(along))
      continue;
    bool is_forward = along->pad_low == reach && !along->pad_high;
    bool is_backward = along->pad_high == reach && !along->pad_low;
    if (reach < 1 || along->size != reach + 1 || !(is_forward || is_backward))
      return false;
    *scan = (td_scan){axis, is_backward};
    scanned++;
  }
  return scanned == 1;
}

double td_count_terms(const td_node *reduction) {
  const td_type *source = &reduction->operands[0]->type;
  if (reduction->kind == TD_NODE_SCAN)
    return (double)source->dims[reduction->scan->axis];
  double terms = 1;
  for (int axis = 0; axis < source->rank; axis++)
    if (reduction->kind == TD_NODE_WINDOW)
      terms *= (double)reduction->window[axis].size;
    else if (td_has_axis(reduction->axes, axis))
      terms *= (double)source->dims[axis];
  return terms;
}

td_node *td_build_neutral(td_graph *graph, td_scalar_op op, td_node *initial) {
  if (td_is_idempotent(op))
    return initial;
  return td_build_like(graph, initial, op == TD_OP_MULTIPLY ? 1 : -0.0);
}

bool td_can_skip_padding(const td_node *node, td_scalar_op op) {
  const char *initial = td_splat_element(node->operands[1]);
  bool is_zero = initial != NULL;
  for (size_t i = 0; is_zero && i < td_dtype_size(node->result_types->dtype); i++)
    is_zero = initial[i] == 0;
  return td_is_idempotent(op) || (op == TD_OP_ADD && is_zero);
}

bool td_is_pool(const td_node *node, td_scalar_op op) {
  const td_type *source = &node->operands[0]->type;
  for (int axis = 0; axis < source->rank; axis++) {
    const td_window_axis *window = &node->window[axis];
    bool is_padded = window->pad_low > 0 || window->pad_high > 0;
    if (window->input_dilation > 1 || window->size > source->dims[axis] * 4 + 64 ||
        (is_padded && !td_can_skip_padding(node, op)))
      return false;
  }
  return source->rank > 0 && td_type_elements(source) > 0 &&
         td_type_elements(node->result_types) > 0;
}
