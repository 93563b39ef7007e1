/* Reduce, window and scan. Each result starts as the initial value, and takes its elements in
 * row-major order. A plain sum of inexact numbers is made as sums.h describes. */
#include "engine/graph/reference/sums.h"

bool td_combine_into(td_evaluation *run, td_closure *combiner, int64_t result_offset,
                     const td_tensor *sources, int64_t source_offset) {
  size_t count = run->node->result_count;
  for (size_t i = 0; i < count; i++) {
    combiner->arguments[i] = combiner->results[i] = td_element_at(&run->results[i], result_offset);
    combiner->arguments[count + i] = td_element_at(&sources[i], source_offset);
  }
  return td_closure_call(combiner, run->err);
}

static const td_tensor *initial_values(const td_evaluation *run) {
  return run->operands + run->node->result_count;
}

static void start_from(td_evaluation *run, int64_t result_offset, const td_tensor *values,
                       int64_t offset) {
  for (size_t i = 0; i < run->node->result_count; i++)
    td_copy_element(&run->results[i], result_offset, &values[i], offset);
}

/* What is combined so far. It lies in the results, unless it is an inexact sum. */
typedef struct {
  td_evaluation *run;
  td_closure *combiner; /* NULL for such a sum */
  td_sums sum;
  int64_t result; /* the offset of the one being made */
} accumulator;

static bool open_accumulator(td_evaluation *run, accumulator *acc) {
  *acc = (accumulator){.run = run};
  if (td_sums_in_subtotals(run->node))
    return td_open_sums(run, run->results->type.dtype, 1, &acc->sum);
  acc->combiner = td_open_body(run, 0);
  return acc->combiner != NULL;
}

static void start_result(accumulator *acc, int64_t result) {
  acc->result = result;
  if (acc->combiner)
    start_from(acc->run, result, initial_values(acc->run), 0);
  else
    td_start_sums(&acc->sum, initial_values(acc->run)->data);
}

/* Goes on from what is combined so far, in another result. */
static void move_to_result(accumulator *acc, int64_t result) {
  if (acc->combiner)
    start_from(acc->run, result, acc->run->results, acc->result);
  acc->result = result;
}

static bool accumulate(accumulator *acc, const td_tensor *sources, int64_t offset) {
  if (acc->combiner)
    return td_combine_into(acc->run, acc->combiner, acc->result, sources, offset);
  td_add_to_sum(&acc->sum, td_element_at(sources, offset));
  return td_count_work(acc->run, 1);
}

static void finish_result(const accumulator *acc) {
  if (!acc->combiner)
    td_store_sums(&acc->sum, td_element_at(acc->run->results, acc->result));
}

/* Some of a tensor's axes, with their strides in it. */
typedef struct {
  td_type shape;
  int64_t strides[TD_MAX_RANK];
} subspace;

static void split_axes(const td_type *type, const td_axes *axes, subspace *kept,
                       subspace *reduced) {
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(type, strides);
  for (int axis = 0; axis < type->rank; axis++) {
    int found = reduced->shape.rank;
    subspace *part = found < axes->count && axes->at[found] == axis ? reduced : kept;
    part->strides[part->shape.rank] = strides[axis];
    part->shape.dims[part->shape.rank++] = type->dims[axis];
  }
}

/* The offset of index, which then moves on. */
static int64_t next_offset(const subspace *space, int64_t *index) {
  int64_t offset = td_strided_offset(space->shape.rank, index, space->strides);
  td_next_index(space->shape.rank, space->shape.dims, index);
  return offset;
}

bool td_reference_reduce(td_evaluation *run) {
  subspace kept = {0}, reduced = {0};
  split_axes(&run->operands->type, run->node->axes, &kept, &reduced);
  accumulator acc;
  if (!open_accumulator(run, &acc))
    return false;
  int64_t position[TD_MAX_RANK] = {0}, index[TD_MAX_RANK] = {0};
  for (int64_t i = 0, count = (int64_t)td_type_elements(&kept.shape); i < count; i++) {
    int64_t first = next_offset(&kept, position);
    start_result(&acc, i);
    for (size_t left = td_type_elements(&reduced.shape); left; left--)
      if (!accumulate(&acc, run->operands, first + next_offset(&reduced, index)))
        return false;
    finish_result(&acc);
  }
  return true;
}

bool td_reference_window(td_evaluation *run) {
  const td_type *type = &run->results->type;
  const td_window_axis *window = run->node->window;
  accumulator acc;
  if (!open_accumulator(run, &acc))
    return false;
  int64_t sizes[TD_MAX_RANK], position[TD_MAX_RANK] = {0}, tap[TD_MAX_RANK] = {0}, result = 0;
  for (int axis = 0; axis < type->rank; axis++)
    sizes[axis] = window[axis].size;
  do {
    start_result(&acc, result++);
    do {
      int64_t from = td_window_source(type->rank, window, run->operands->type.dims, position, tap);
      if (!accumulate(&acc, from < 0 ? initial_values(run) : run->operands, from < 0 ? 0 : from))
        return false;
    } while (td_next_index(type->rank, sizes, tap));
    finish_result(&acc);
  } while (td_next_index(type->rank, type->dims, position));
  return true;
}

static bool scan_line(accumulator *acc, int64_t first, int64_t step, int64_t length) {
  start_result(acc, first);
  for (int64_t i = 0; i < length; i++) {
    int64_t offset = first + i * step;
    if (i > 0)
      move_to_result(acc, offset);
    if (!accumulate(acc, acc->run->operands, offset))
      return false;
    finish_result(acc);
  }
  return true;
}

bool td_reference_scan(td_evaluation *run) {
  td_scan scan = *run->node->scan;
  subspace lines = {0}, along = {0};
  split_axes(&run->results->type, &(td_axes){1, {scan.axis}}, &lines, &along);
  accumulator acc;
  if (!open_accumulator(run, &acc))
    return false;
  int64_t length = along.shape.dims[0];
  int64_t start = scan.reverse ? (length - 1) * along.strides[0] : 0;
  int64_t step = scan.reverse ? -along.strides[0] : along.strides[0];
  int64_t position[TD_MAX_RANK] = {0};
  for (size_t left = td_type_elements(&lines.shape); left; left--)
    if (!scan_line(&acc, next_offset(&lines, position) + start, step, length))
      return false;
  return true;
}
