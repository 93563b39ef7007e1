/* Kernels for products that are too thin or too sparse to pack.
 * kernels.h has the rules that all kernels keep. */
#ifndef TD_KERNELS_PRODUCT_KERNELS_H
#define TD_KERNELS_PRODUCT_KERNELS_H

#include "engine/kernels/kernels.h"
#include "engine/kernels/product_method.h"

/* Both operands are read where they lie, so the forms differ in which axis must be dense. The
 * right one may be narrower than the sums. */
typedef enum {
  /* out[row][column] = sum over term of left[row][term] * right[term][column].
   * Columns are dense in right and in out. */
  TD_THIN_SCALED_ROWS,
  /* out[row][column] = sum over term of left[row][term][column] * right[term][column].
   * Columns are dense in all three. */
  TD_THIN_COLUMNWISE,
  /* out[row][column] = sum over term of left[row][term] * right[column][term].
   * Terms are dense in both operands. */
  TD_THIN_DOTS,
  /* The same sums, with several items in a vector. An item's results fit one vector, and lie in
   * order in out. Its operands each lie within two, at strides that are not negative. There are at
   * most TD_MOST_TINY_TERMS terms, and no sums to resume. */
  TD_THIN_TINY_ITEMS,
  TD_THIN_FORM_COUNT,
} td_thin_form;

enum { TD_MOST_TINY_TERMS = 8 };

/* Each term of a wide matrix is a stream of its own, and the CPU fetches ahead in only so many. */
enum { TD_WIDE_MATRIX = 256, TD_FEW_STREAMS = 8 };

/* Strides and offsets are in elements. */
typedef struct {
  char *data;
  ptrdiff_t item_stride, row_stride, column_stride;
  const ptrdiff_t *term_offsets; /* one for each term, unless the form has them dense */
} td_thin_tensor;

/* A product for each of several items. */
typedef struct {
  size_t items, rows, columns, terms;
  td_thin_tensor left, right, out;
  bool resume;           /* add the sums to those that out holds */
  ptrdiff_t fetch_ahead; /* unless 0: the bytes from each part of right to one to prefetch */
} td_thin_call;

typedef struct {
  void (*multiply)(const td_thin_call *call);
  /* So that a long sum does not drift, a call takes at most so many terms, and the sums are carried
   * after so many calls. */
  size_t terms_per_call, calls_per_carry;
} td_thin_kernel;

typedef struct {
  size_t lanes;
  td_thin_kernel forms[TD_THIN_FORM_COUNT];
  void (*add)(void *sums, const void *addends, size_t count);
  void (*carry)(void *totals, void *sums, size_t count, bool is_last); /* as in td_summation */
} td_thin_kernels;

typedef struct {
  td_dtype right, sums; /* where they differ, there is no kernel for tiny items */
  const td_thin_kernels *kernels;
} td_thin_types;

typedef struct {
  uint32_t term;
  float value;
} td_nonzero;

/* A matrix of terms by columns, as its nonzeros, column by column. */
typedef struct {
  size_t terms, columns;
  const td_nonzero *nonzeros;
  const uint32_t *ends; /* of each column's */
} td_sparse_matrix;

enum { TD_SPARSE_BAND = 64 }; /* rows */

typedef struct td_product_kernels {
  const td_thin_types *thin; /* ends in NULL kernels */
  /* out[column][row] = sum over the column's nonzeros of inputs[term][row] * value, for one band.
   * by_zeros[row] is what a column of zeros would give: a NaN if any input is not finite. */
  void (*multiply_sparse)(const td_sparse_matrix *matrix, const float *inputs, float *out,
                          float *by_zeros);
} td_product_kernels;

#endif
