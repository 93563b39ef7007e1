/* Gather and scatter: one strided copy of a window for each index. */
#include <string.h>

#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/steps.h"

enum { BYTES_PER_TASK = 16 << 10, TASKS_PER_CLOCK_CHECK = 64 };

/* One component of an index. */
typedef struct {
  int64_t highest, stride; /* in the operand */
} index_component;

typedef struct {
  td_step step;
  const td_buffer *operand, *indices, *windows;
  int64_t operand_offset, indices_offset, windows_offset;
  td_dtype index_dtype;
  int64_t index_size;

  /* The axes that count the indices, and how far each moves the three tensors. */
  int rank;
  td_strides dims, operand_strides, indices_strides, windows_strides;
  size_t count, per_task;

  index_component components[TD_MAX_RANK];
  int64_t component_count, component_stride;

  td_copy copy;
  size_t dense_bytes;    /* of a window that is one run of memory on both sides; else 0 */
  td_operation combiner; /* of a scatter, unless it replaces */
  bool replaces;
} indexing_step;

/* Walks over the indices of all requests. A line is the indices along the last axis. Finding the
 * start of one takes divisions, but within it the cursor only adds strides. */
typedef struct {
  const indexing_step *step;
  const td_frame *frame;
  size_t next, left_in_line;
  char *operand, *indices, *windows;
} index_cursor;

static void start_line(index_cursor *at) {
  const indexing_step *step = at->step;
  size_t request = at->next / step->count, position = at->next % step->count;
  size_t line = (size_t)step->dims[step->rank - 1];
  int64_t size = (int64_t)step->copy.matrix.element_size;
  at->left_in_line = line - position % line;
  at->operand = td_address(at->frame, step->operand, request) +
                size * (step->operand_offset +
                        td_offset_of(position, step->rank, step->dims, step->operand_strides));
  at->windows = td_address(at->frame, step->windows, request) +
                size * (step->windows_offset +
                        td_offset_of(position, step->rank, step->dims, step->windows_strides));
  at->indices =
      td_address(at->frame, step->indices, request) +
      step->index_size * (step->indices_offset +
                          td_offset_of(position, step->rank, step->dims, step->indices_strides));
}

typedef struct {
  char *in_operand, *in_windows;
  bool clamped;
} window_addresses;

static inline window_addresses next_window(index_cursor *at) {
  const indexing_step *step = at->step;
  int64_t size = (int64_t)step->copy.matrix.element_size;
  if (at->left_in_line) {
    at->operand += size * step->operand_strides[step->rank - 1];
    at->windows += size * step->windows_strides[step->rank - 1];
    at->indices += step->index_size * step->indices_strides[step->rank - 1];
  } else {
    start_line(at);
  }
  at->next++;
  at->left_in_line--;
  window_addresses window = {at->operand, at->windows, false};
  for (int64_t i = 0; i < step->component_count; i++) {
    const index_component *part = &step->components[i];
    int64_t start = td_load_index(step->index_dtype,
                                  at->indices + i * step->component_stride * step->index_size);
    window.clamped |= start != td_clamp(start, part->highest);
    window.in_operand += td_clamp(start, part->highest) * part->stride * size;
  }
  return window;
}

static inline void copy_window(const indexing_step *step, char *to, const char *from) {
  if (step->dense_bytes == sizeof(float)) /* one move, where a call would take most of the time */
    memcpy(to, from, sizeof(float));
  else if (step->dense_bytes)
    memcpy(to, from, step->dense_bytes);
  else
    td_run_copy(&step->copy, NULL, to, from);
}

static void gather_some(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  index_cursor at = *(const index_cursor *)context;
  const indexing_step *step = at.step;
  at.next = task * step->per_task;
  size_t end = td_min(at.next + step->per_task, at.frame->requests * step->count);
  while (at.next < end) {
    window_addresses window = next_window(&at);
    copy_window(step, window.in_windows, window.in_operand);
  }
}

static bool run_gather(const td_step *base, const td_frame *frame, td_error *err) {
  const indexing_step *step = (const indexing_step *)base;
  return td_run_tasks(base, frame, td_divide_up(frame->requests * step->count, step->per_task),
                      gather_some, &(index_cursor){.step = step, .frame = frame}, err);
}

/* On one thread, because windows may overlap and are to be applied in order. */
static bool run_scatter(const td_step *base, const td_frame *frame, td_error *err) {
  const indexing_step *step = (const indexing_step *)base;
  size_t until_check = TASKS_PER_CLOCK_CHECK * step->per_task;
  for (index_cursor at = {.step = step, .frame = frame}; at.next < frame->requests * step->count;) {
    window_addresses window = next_window(&at);
    if (--until_check == 0) {
      until_check = TASKS_PER_CLOCK_CHECK * step->per_task;
      if (!td_check_deadline(frame, err))
        return false;
    }
    if (window.clamped) /* a scatter skips a window that is out of bounds */
      continue;
    if (step->replaces)
      copy_window(step, window.in_operand, window.in_windows);
    else
      td_run_combine(&step->copy, &step->combiner, window.in_operand, window.in_windows);
  }
  return true;
}

/* ---- Planning -------------------------------------------------------------------------------- */

typedef struct {
  const td_type *type;
  td_place place;
} placed_value;

static int64_t position_of(const td_axes *axes, int64_t axis) {
  for (int64_t i = 0; i < axes->count; i++)
    if (axes->at[i] == axis)
      return i;
  return -1;
}

static void describe_indices(indexing_step *step, const td_indexing *indexing, placed_value operand,
                             placed_value indices, placed_value windows) {
  int windows_axis = 0;
  step->count = 1;
  for (int axis = 0; axis < indices.type->rank; axis++) {
    if (axis == indexing->index_vector_axis) {
      step->component_stride = indices.place.view.strides[axis];
      continue;
    }
    while (td_has_axis(&indexing->window_axes, windows_axis))
      windows_axis++;
    int64_t batch = position_of(&indexing->index_batch_axes, axis);
    if (batch >= 0)
      step->operand_strides[step->rank] =
          operand.place.view.strides[indexing->operand_batch_axes.at[batch]];
    step->indices_strides[step->rank] = indices.place.view.strides[axis];
    step->windows_strides[step->rank] = windows.place.view.strides[windows_axis++];
    step->dims[step->rank++] = indices.type->dims[axis];
    step->count *= (size_t)indices.type->dims[axis];
  }
  int64_t *strides[] = {step->operand_strides, step->indices_strides, step->windows_strides};
  step->rank = td_merge_axes(step->rank, step->dims, strides, TD_COUNT_OF(strides), false);
  step->component_count = indexing->index_to_operand.count;
  for (int64_t i = 0; i < step->component_count; i++) {
    int64_t axis = indexing->index_to_operand.at[i];
    step->components[i] = (index_component){operand.type->dims[axis] - indexing->slice_sizes[axis],
                                            operand.place.view.strides[axis]};
  }
}

static void describe_window(indexing_step *step, const td_kernels *kernels, const td_node *node,
                            placed_value operand, placed_value windows) {
  const td_indexing *indexing = node->indexing;
  td_type window = {.dtype = operand.type->dtype};
  int64_t in_operand[TD_MAX_RANK];
  int64_t in_windows[TD_MAX_RANK];
  for (int axis = 0; axis < operand.type->rank; axis++)
    if (!td_has_axis(&indexing->collapsed_axes, axis) &&
        !td_has_axis(&indexing->operand_batch_axes, axis)) {
      in_operand[window.rank] = operand.place.view.strides[axis];
      in_windows[window.rank] = windows.place.view.strides[indexing->window_axes.at[window.rank]];
      window.dims[window.rank++] = indexing->slice_sizes[axis];
    }
  step->copy = node->kind == TD_NODE_GATHER
                   ? td_prepare_copy(kernels, &window, in_windows, in_operand)
                   : td_prepare_copy(kernels, &window, in_operand, in_windows);
  const td_matrix_copy *matrix = &step->copy.matrix;
  bool is_run =
      step->copy.matrices * matrix->rows == 1 && matrix->to_column == 1 && matrix->from_column == 1;
  step->dense_bytes = is_run || td_type_elements(&window) == 1 ? td_type_bytes(&window) : 0;
  step->per_task = td_divide_up(BYTES_PER_TASK, td_type_bytes(&window) + TD_ALIGNMENT);
}

static placed_value read_placed(td_planner *planner, td_node *value) {
  return (placed_value){&value->type, td_plan_read(planner, value)};
}

static indexing_step *new_step(td_planner *planner, const td_node *node, placed_value operand,
                               placed_value windows) {
  indexing_step *step = TD_NEW(planner->arena, indexing_step, 1, planner->err);
  placed_value indices = read_placed(planner, node->operands[1]);
  if (!step || !operand.place.buffer || !indices.place.buffer || !windows.place.buffer)
    return NULL;
  *step = (indexing_step){.operand = operand.place.buffer,
                          .indices = indices.place.buffer,
                          .windows = windows.place.buffer,
                          .operand_offset = operand.place.view.offset,
                          .indices_offset = indices.place.view.offset,
                          .windows_offset = windows.place.view.offset,
                          .index_dtype = indices.type->dtype,
                          .index_size = (int64_t)td_dtype_size(indices.type->dtype)};
  describe_indices(step, node->indexing, operand, indices, windows);
  describe_window(step, planner->target->kernels, node, operand, windows);
  step->step = (td_step){.run = node->kind == TD_NODE_GATHER ? run_gather : run_scatter,
                         .kernel = td_node_kind_names[node->kind],
                         .origin = node->origin,
                         .bytes = 2.0 * (double)td_type_bytes(windows.type)};
  return step;
}

bool td_plan_gather(td_planner *planner, td_node *node) {
  placed_value operand = read_placed(planner, node->operands[0]);
  placed_value windows = {&node->type,
                          {td_plan_write(planner, node, 0), td_view_in_order(&node->type)}};
  indexing_step *step = new_step(planner, node, operand, windows);
  return step && td_plan_add(planner, &step->step);
}

bool td_plan_scatter(td_planner *planner, td_node *node) {
  const td_graph *combiner = node->bodies[0];
  const td_type *type = node->result_types;
  td_scalar_op op = TD_OP_ADD;
  bool replaces =
      node->result_count == 1 && combiner->results.items[0] == combiner->parameters.items[1];
  if ((!replaces && !td_combiner_op(combiner, &op)) || td_type_elements(type) == 0 ||
      td_type_elements(&node->operands[2]->type) == 0)
    return td_plan_reference(planner, node);
  placed_value target = {
      type, {td_plan_take_over(planner, node, 0, node->operands[0]), td_view_in_order(type)}};
  if (!td_plan_touch(planner, target.place.buffer))
    return false;
  indexing_step *step = new_step(planner, node, target, read_placed(planner, node->operands[2]));
  if (!step)
    return false;
  step->replaces = replaces;
  step->combiner = td_operation_for(planner->target->kernels, op, type->dtype, type->dtype);
  step->step.is_reference = !replaces && !step->combiner.kernel;
  return td_plan_add(planner, &step->step);
}
