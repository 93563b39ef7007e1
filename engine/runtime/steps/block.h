/* What the steps share: applying a scalar op to a block, and walking strided memory. */
#ifndef TD_RUNTIME_STEPS_BLOCK_H
#define TD_RUNTIME_STEPS_BLOCK_H

#include "engine/graph/graph.h"
#include "engine/kernels/kernels.h"

/* A scalar op on given types. Where there is no kernel, the reference evaluator stands in. */
typedef struct {
  td_block_fn *kernel;
  td_scalar_op op;
  td_dtype from, to;
  size_t arity;
  size_t input_sizes[3], output_size; /* of an element */
} td_operation;

td_operation td_operation_for(const td_kernels *kernels, td_scalar_op op, td_dtype from,
                              td_dtype to);

/* May rearrange *block. */
void td_operate(const td_operation *operation, td_block_call *block);

/* Strides for each of several tensors that are walked together. */
typedef int64_t td_strides[TD_MAX_RANK + 2];

/* Drops axes of size 1, and merges neighbours that are one run of memory in every tensor. The last
 * axis is left alone if keep_last is set. Returns the new rank, which it pads in front to 2. */
int td_merge_axes(int rank, td_strides dims, int64_t *const *strides, size_t count, bool keep_last);

/* The offset of the position-th index, in row-major order, of the first rank axes. */
int64_t td_offset_of(size_t position, int rank, const int64_t *dims, const int64_t *strides);

/* Copies a matrix of elements of any type. Strides are in elements. */
typedef struct {
  size_t rows, columns, element_size;
  ptrdiff_t to_row, to_column, from_row, from_column;
} td_matrix_copy;

void td_copy_matrix(const td_kernels *kernels, const td_matrix_copy *given, void *to,
                    const void *from);

/* A copy between two strided tensors, arranged as a sequence of matrices. */
typedef struct {
  const td_kernels *kernels;
  int outer_rank;
  td_strides dims, to, from;
  size_t matrices;
  td_matrix_copy matrix;
} td_copy;

td_copy td_prepare_copy(const td_kernels *kernels, const td_type *type, const int64_t *to_strides,
                        const int64_t *from_strides);

/* pool may be NULL. */
void td_run_copy(const td_copy *copy, td_pool *pool, void *to, const void *from);

/* An index from a request. One too large for int64_t comes out as INT64_MAX. */
static inline int64_t td_load_index(td_dtype dtype, const void *element) {
  if (dtype == TD_I32)
    return *(const int32_t *)element;
  int64_t index = dtype == TD_I64 ? *(const int64_t *)element : td_load_integer(dtype, element);
  return dtype == TD_U64 && index < 0 ? INT64_MAX : index;
}

#endif
