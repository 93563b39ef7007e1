#include "engine/runtime/steps/block.h"

#include <string.h>

#include "engine/base/common.h"
#include "engine/graph/evaluate.h"

enum { BYTES_PER_TASK = 32 << 10, TRANSPOSED_ROWS = 16 };

/* ---- Scalar ops ------------------------------------------------------------------------------ */

td_operation td_operation_for(const td_kernels *kernels, td_scalar_op op, td_dtype from,
                              td_dtype to) {
  size_t size = td_dtype_size(from);
  size_t later = op == TD_OP_REDUCE_PRECISION ? sizeof(int32_t) : size;
  return (td_operation){.kernel = td_find_elementwise(kernels, op, from, to),
                        .op = op,
                        .from = from,
                        .to = to,
                        .arity = td_scalar_ops[op].arity,
                        .input_sizes = {op == TD_OP_SELECT ? 1 : size, later, later},
                        .output_size = td_dtype_size(to)};
}

static void operate_by_reference(const td_operation *operation, const td_block_call *block) {
  for (size_t row = 0; row < block->rows; row++)
    for (size_t column = 0; column < block->columns; column++) {
      const void *operands[3];
      for (size_t i = 0; i < operation->arity; i++)
        operands[i] = (const char *)block->in[i].data + (ptrdiff_t)row * block->in[i].row_stride +
                      (block->in[i].splat ? 0 : column * operation->input_sizes[i]);
      td_evaluate_scalar(operation->op, operation->from, operation->to, operands,
                         (char *)block->out + (ptrdiff_t)row * block->out_stride +
                             column * operation->output_size);
    }
}

/* Rows that follow one another in every operand are one long row, with only one partial vector. */
static void join_rows(const td_operation *operation, td_block_call *block) {
  size_t arity = operation->arity;
  if (block->out_stride != (ptrdiff_t)(block->columns * operation->output_size))
    return;
  for (size_t i = 0; i < arity; i++) {
    bool repeats = block->in[i].splat && (block->columns > 1 || !block->in[i].row_stride);
    if (block->in[i].row_stride !=
        (ptrdiff_t)(repeats ? 0 : block->columns * operation->input_sizes[i]))
      return;
  }
  for (size_t i = 0; i < arity; i++)
    block->in[i].splat = !block->in[i].row_stride;
  block->columns *= block->rows;
  block->rows = 1;
}

void td_operate(const td_operation *operation, td_block_call *block) {
  if (block->rows > 1)
    join_rows(operation, block);
  if (operation->kernel)
    operation->kernel(block);
  else
    operate_by_reference(operation, block);
}

/* ---- Axes ------------------------------------------------------------------------------------ */

/* Whether two axes are one run of memory in every tensor. */
static bool continues(int outer, int inner, const int64_t *dims, int64_t *const *strides,
                      size_t count) {
  for (size_t i = 0; i < count; i++)
    if (strides[i][outer] != strides[i][inner] * dims[inner])
      return false;
  return true;
}

static void insert_first_axis(int rank, int64_t *values, int64_t value) {
  memmove(values + 1, values, (size_t)rank * sizeof *values);
  values[0] = value;
}

int td_merge_axes(int rank, td_strides dims, int64_t *const *strides, size_t count,
                  bool keep_last) {
  int kept = 0;
  for (int axis = 0; axis < rank; axis++) {
    bool is_kept_last = keep_last && axis == rank - 1;
    if (dims[axis] == 1 && !is_kept_last)
      continue;
    bool merges = kept && !is_kept_last && continues(kept - 1, axis, dims, strides, count);
    if (merges)
      dims[kept - 1] *= dims[axis];
    else
      dims[kept++] = dims[axis];
    for (size_t i = 0; i < count; i++)
      strides[i][kept - 1] = strides[i][axis];
  }
  for (; kept < 2; kept++) {
    insert_first_axis(kept, dims, 1);
    for (size_t i = 0; i < count; i++)
      insert_first_axis(kept, strides[i], 0);
  }
  return kept;
}

int64_t td_offset_of(size_t position, int rank, const int64_t *dims, const int64_t *strides) {
  int64_t offset = 0;
  for (int axis = rank - 1; axis >= 0 && position; axis--) {
    offset += (int64_t)td_remainder(position, (size_t)dims[axis]) * strides[axis];
    position = td_quotient(position, (size_t)dims[axis]);
  }
  return offset;
}

/* ---- Copying --------------------------------------------------------------------------------- */

static void swap_axes(td_copy *copy, int a, int b) {
  int64_t *lists[] = {copy->dims, copy->to, copy->from};
  for (size_t i = 0; i < TD_COUNT_OF(lists); i++) {
    int64_t held = lists[i][a];
    lists[i][a] = lists[i][b];
    lists[i][b] = held;
  }
}

td_copy td_prepare_copy(const td_kernels *kernels, const td_type *type, const int64_t *to_strides,
                        const int64_t *from_strides) {
  td_copy copy = {.kernels = kernels, .matrices = 1};
  size_t size = (size_t)type->rank * sizeof(int64_t);
  memcpy(copy.dims, type->dims, size);
  memcpy(copy.to, to_strides, size);
  memcpy(copy.from, from_strides, size);
  int last = td_merge_axes(type->rank, copy.dims, (int64_t *[]){copy.to, copy.from}, 2, false) - 1;
  /* In a transpose, the matrix should hold the axes along which each side is dense. */
  for (int axis = 0; axis < last; axis++)
    if (copy.from[axis] == 1)
      swap_axes(&copy, axis, last - 1);
  copy.outer_rank = last - 1;
  for (int axis = 0; axis < copy.outer_rank; axis++)
    copy.matrices *= (size_t)copy.dims[axis];
  copy.matrix = (td_matrix_copy){.rows = (size_t)copy.dims[last - 1],
                                 .columns = (size_t)copy.dims[last],
                                 .element_size = td_dtype_size(type->dtype),
                                 .to_row = copy.to[last - 1],
                                 .to_column = copy.to[last],
                                 .from_row = copy.from[last - 1],
                                 .from_column = copy.from[last]};
  return copy;
}

typedef struct {
  const td_copy *copy;
  char *to;
  const char *from;
  size_t band_rows, bands; /* a matrix is cut into bands of rows */
  size_t bands_per_task;
} copy_job;

static void copy_bands(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  const copy_job *job = context;
  const td_copy *copy = job->copy;
  size_t end = td_min((task + 1) * job->bands_per_task, copy->matrices * job->bands);
  for (size_t band = task * job->bands_per_task; band < end; band++) {
    td_matrix_copy part = copy->matrix;
    size_t matrix = band / job->bands;
    ptrdiff_t row = (ptrdiff_t)(band % job->bands * job->band_rows);
    ptrdiff_t to = td_offset_of(matrix, copy->outer_rank, copy->dims, copy->to) + row * part.to_row;
    ptrdiff_t from =
        td_offset_of(matrix, copy->outer_rank, copy->dims, copy->from) + row * part.from_row;
    part.rows = td_min(part.rows - (size_t)row, job->band_rows);
    td_copy_matrix(copy->kernels, &part, job->to + to * (ptrdiff_t)part.element_size,
                   job->from + from * (ptrdiff_t)part.element_size);
  }
}

void td_run_copy(const td_copy *copy, td_pool *pool, void *to, const void *from) {
  const td_matrix_copy *matrix = &copy->matrix;
  if (copy->matrices == 1 && (!pool || matrix->rows == 1)) {
    td_copy_matrix(copy->kernels, matrix, to, from);
    return;
  }
  size_t row_bytes = matrix->columns * matrix->element_size;
  copy_job job = {.copy = copy, .to = to, .from = from};
  job.band_rows = td_round_up(td_divide_up(BYTES_PER_TASK, row_bytes), TRANSPOSED_ROWS);
  job.bands = td_divide_up(matrix->rows, job.band_rows);
  job.bands_per_task =
      td_divide_up(BYTES_PER_TASK, td_min(job.band_rows, matrix->rows) * row_bytes);
  td_pool_for(pool, td_divide_up(copy->matrices * job.bands, job.bands_per_task), copy_bands, &job);
}
