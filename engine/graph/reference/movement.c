/* Nodes that copy a box of elements from one place to another. */
#include "engine/graph/reference/nodes.h"

/* Element i of box lies where each view says, in its own tensor. */
static bool copy_box(td_evaluation *run, const td_type *box, const td_view *to,
                     const td_tensor *source, const td_view *from) {
  int64_t index[TD_MAX_RANK] = {0};
  for (size_t left = td_type_elements(box); left; left--) {
    td_copy_element(run->results, to->offset + td_strided_offset(box->rank, index, to->strides),
                    source, from->offset + td_strided_offset(box->rank, index, from->strides));
    td_next_index(box->rank, box->dims, index);
    if (!td_count_work(run, 1))
      return false;
  }
  return true;
}

static td_view whole(const td_tensor *tensor) {
  td_view view = {0};
  td_row_major_strides(&tensor->type, view.strides);
  return view;
}

/* Where a box lies in a tensor, given a scalar start for each axis. */
static td_view place_box(const td_tensor *tensor, const td_type *box, const td_tensor *starts) {
  td_view view = whole(tensor);
  for (int axis = 0; axis < box->rank; axis++) {
    int64_t highest = tensor->type.dims[axis] - box->dims[axis];
    view.offset += td_clamp(td_index_at(&starts[axis], 0), highest) * view.strides[axis];
  }
  return view;
}

bool td_reference_view(td_evaluation *run) {
  td_view to = whole(run->results);
  return copy_box(run, &run->node->type, &to, run->operands, run->node->view);
}

bool td_reference_concatenate(td_evaluation *run) {
  int64_t axis = *run->node->axis;
  td_view to = whole(run->results);
  for (size_t i = 0; i < run->node->operand_count; i++) {
    const td_tensor *part = &run->operands[i];
    td_view from = whole(part);
    if (!copy_box(run, &part->type, &to, part, &from))
      return false;
    to.offset += part->type.dims[axis] * to.strides[axis];
  }
  return true;
}

bool td_reference_dynamic_slice(td_evaluation *run) {
  td_view to = whole(run->results);
  td_view from = place_box(run->operands, &run->node->type, run->operands + 1);
  return copy_box(run, &run->node->type, &to, run->operands, &from);
}

bool td_reference_dynamic_update(td_evaluation *run) {
  const td_tensor *update = &run->operands[1];
  td_view to = place_box(run->results, &update->type, run->operands + 2);
  td_view from = whole(update);
  td_copy_tensor(run->results, run->operands);
  return copy_box(run, &update->type, &to, update, &from);
}

int64_t td_window_source(int rank, const td_window_axis *window, const int64_t *dims,
                         const int64_t *position, const int64_t *tap) {
  int64_t offset = 0;
  for (int axis = 0; axis < rank; axis++) {
    const td_window_axis *along = &window[axis];
    int64_t dilated = position[axis] * along->stride + tap[axis] * along->dilation - along->pad_low;
    if (dilated < 0 || dilated % along->input_dilation ||
        dilated / along->input_dilation >= dims[axis])
      return -1;
    offset = offset * dims[axis] + dilated / along->input_dilation;
  }
  return offset;
}

/* Padding is what a window of one element sees. */
bool td_reference_pad(td_evaluation *run) {
  const td_type *type = &run->node->type;
  td_window_axis window[TD_MAX_RANK];
  for (int axis = 0; axis < type->rank; axis++)
    window[axis] = (td_window_axis){.stride = 1,
                                    .input_dilation = run->node->padding->interior[axis] + 1,
                                    .pad_low = run->node->padding->low[axis]};
  int64_t index[TD_MAX_RANK] = {0}, offset = 0;
  do {
    int64_t from = td_window_source(type->rank, window, run->operands->type.dims, index, index);
    td_copy_element(run->results, offset++, &run->operands[from < 0], from < 0 ? 0 : from);
    if (!td_count_work(run, 1))
      return false;
  } while (td_next_index(type->rank, type->dims, index));
  return true;
}
