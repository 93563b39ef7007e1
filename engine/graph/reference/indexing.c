/* Gather and scatter. Both visit the index vectors in row-major order, and pair the elements of a
 * window in the operand with those of a window in the "slices": gather's result or scatter's
 * updates. */
#include "engine/graph/reference/nodes.h"

typedef struct {
  const td_indexing *indexing;
  const td_type *operand;
  const td_tensor *indices;
  int64_t operand_strides[TD_MAX_RANK];
  int64_t component_stride; /* between the parts of one index vector */

  /* For each axis of indices. The vector's own axis counts as having one position. */
  int64_t position_counts[TD_MAX_RANK], index_strides[TD_MAX_RANK], position_strides[TD_MAX_RANK];
  /* For each axis of the operand, its stride in the slices. */
  int64_t window_strides[TD_MAX_RANK];
} window_walk;

static window_walk plan_walk(const td_indexing *indexing, const td_type *operand,
                             const td_tensor *indices, const td_type *slices) {
  window_walk plan = {.indexing = indexing, .operand = operand, .indices = indices};
  int64_t slice_strides[TD_MAX_RANK];
  td_row_major_strides(slices, slice_strides);
  td_row_major_strides(operand, plan.operand_strides);
  td_row_major_strides(&indices->type, plan.index_strides);

  for (int axis = 0, slice_axis = 0; axis < indices->type.rank; axis++) {
    if (axis == indexing->index_vector_axis) {
      plan.component_stride = plan.index_strides[axis];
      plan.position_counts[axis] = 1;
      continue;
    }
    while (td_has_axis(&indexing->window_axes, slice_axis))
      slice_axis++;
    plan.position_counts[axis] = indices->type.dims[axis];
    plan.position_strides[axis] = slice_strides[slice_axis++];
  }
  for (int axis = 0, next = 0; axis < operand->rank; axis++)
    if (!td_has_axis(&indexing->collapsed_axes, axis) &&
        !td_has_axis(&indexing->operand_batch_axes, axis))
      plan.window_strides[axis] = slice_strides[indexing->window_axes.at[next++]];
  return plan;
}

/* The offset in the operand of the window for one index vector, clamped. Sets *was_clamped. */
static int64_t window_start(const window_walk *plan, const int64_t *position, bool *was_clamped) {
  const td_indexing *indexing = plan->indexing;
  int64_t vector = td_strided_offset(plan->indices->type.rank, position, plan->index_strides);
  int64_t offset = 0;
  *was_clamped = false;
  for (int64_t i = 0; i < indexing->index_to_operand.count; i++) {
    int64_t axis = indexing->index_to_operand.at[i];
    int64_t wanted = td_index_at(plan->indices, vector + i * plan->component_stride);
    int64_t start = td_clamp(wanted, plan->operand->dims[axis] - indexing->slice_sizes[axis]);
    *was_clamped |= start != wanted;
    offset += start * plan->operand_strides[axis];
  }
  for (int64_t i = 0; i < indexing->operand_batch_axes.count; i++)
    offset += position[indexing->index_batch_axes.at[i]] *
              plan->operand_strides[indexing->operand_batch_axes.at[i]];
  return offset;
}

/* Gathers a window if combiner is NULL. Otherwise scatters one, unless any of it lies outside. */
static bool move_window(td_evaluation *run, const window_walk *plan, const int64_t *position,
                        td_closure *combiner) {
  bool was_clamped;
  int64_t operand_start = window_start(plan, position, &was_clamped);
  if (combiner && was_clamped)
    return td_count_work(run, 1);
  int64_t slice_start =
      td_strided_offset(plan->indices->type.rank, position, plan->position_strides);
  int rank = plan->operand->rank;
  int64_t index[TD_MAX_RANK] = {0};
  do {
    int64_t in_operand = operand_start + td_strided_offset(rank, index, plan->operand_strides);
    int64_t in_slices = slice_start + td_strided_offset(rank, index, plan->window_strides);
    if (!combiner)
      td_copy_element(run->results, in_slices, run->operands, in_operand);
    else if (!td_combine_into(run, combiner, in_operand,
                              run->operands + run->node->result_count + 1, in_slices))
      return false;
    if (!td_count_work(run, 1))
      return false;
  } while (td_next_index(rank, plan->indexing->slice_sizes, index));
  return true;
}

static bool move_windows(td_evaluation *run, const td_tensor *indices, const td_type *slices,
                         td_closure *combiner) {
  window_walk plan = plan_walk(run->node->indexing, &run->operands->type, indices, slices);
  int64_t position[TD_MAX_RANK] = {0};
  do {
    if (!move_window(run, &plan, position, combiner))
      return false;
  } while (td_next_index(indices->type.rank, plan.position_counts, position));
  return true;
}

bool td_reference_gather(td_evaluation *run) {
  return move_windows(run, &run->operands[1], &run->node->type, NULL);
}

bool td_reference_scatter(td_evaluation *run) {
  size_t count = run->node->result_count;
  for (size_t i = 0; i < count; i++)
    td_copy_tensor(&run->results[i], &run->operands[i]);
  const td_type *updates = &run->operands[count + 1].type;
  if (td_type_elements(updates) == 0)
    return true;
  td_closure *combiner = td_open_body(run, 0);
  return combiner && move_windows(run, &run->operands[count], updates, combiner);
}
