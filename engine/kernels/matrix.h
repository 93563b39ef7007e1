/* What all kernels of products and convolutions share. */
#ifndef TD_KERNELS_MATRIX_H
#define TD_KERNELS_MATRIX_H

#include <stdbool.h>
#include <stddef.h>

/* A matrix with any strides, in elements. */
typedef struct {
  const void *data;
  ptrdiff_t row_stride, column_stride;
  size_t rows, columns;
} td_matrix;

typedef struct {
  void *data;
  ptrdiff_t row_stride, column_stride;
  size_t rows, columns;
} td_writable_matrix;

/* What is done to finished sums in f32 before they are stored, in this order. scale and bias have
 * a value for each column. residual is laid out like the result, and may be the result. Any of the
 * three can be NULL. */
typedef struct {
  const float *scale, *bias, *residual;
  bool clamp;
  float low, high;
} td_epilogue;

#endif
