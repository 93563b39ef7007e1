/* The ways to multiply matrices. Each is a row of the table in isa/product_methods.c.
 *
 * The left side of a product is its inputs, which are read where they lie. The right side is its
 * weights, which are first packed into panels of neighbouring columns. A kernel multiplies some
 * rows by one panel, a tile of a few rows at a time.
 *
 * Methods are immutable, and their functions may run on any thread.
 */
#ifndef TD_KERNELS_PRODUCT_METHOD_H
#define TD_KERNELS_PRODUCT_METHOD_H

#include "engine/base/scalar_op.h"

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

/* Turns finished sums in i32 into f32, ahead of the epilogue: (float)(sum - excess) * scale. Each
 * has a value for each column. excess may be NULL, and without a scale nothing is done. */
typedef struct {
  const int32_t *excess;
  const float *scale;
} td_dequantiser;

/* Some rows of a product, for one panel of packed weights:
 *
 *   out[row][column] = sum over tap, k of input(row, tap)[k] * weights[tap * depth + k][column]
 *
 * summed in that order, in subtotals. Inputs are reached through pointers, so that a convolution
 * needs no copy of its patches and its padding can point at zeros. The method gives the types of
 * inputs, weights and out. Counts and offsets are in elements of those types. */
typedef struct {
  size_t rows, columns;  /* columns is at most the method's panel_width */
  size_t taps, depth;    /* depth is a multiple of the method's depth_step */
  size_t subtotal_terms; /* so is this, which is not 0 */
  /* input(row, tap) starts input_offset elements after inputs[tap * tap_stride + row]. */
  const void *const *inputs;
  size_t tap_stride, input_offset;
  const void *weights;
  void *out;
  size_t out_stride;
  bool resume; /* add the sums to those that out holds */

  td_dequantiser dequantiser;
  td_epilogue epilogue;

  /* Where the caller will put each row of results, for the tiles to fetch into the cache. */
  const void *destination;
  size_t destination_stride; /* in bytes */

  /* Weights for a later call, which this one fetches into the cache as it goes. */
  const void *upcoming;
  size_t upcoming_size; /* in bytes */
} td_panel_call;

/* A long sum is made in three levels, so that its rounding error does not grow with its length. The
 * kernel adds up one block of the summed axis from subtotals. Each block is added to the stored
 * sums, and every few blocks those are carried into totals without loss.
 *
 * The three lengths are the most terms that a part may have, and are multiples of depth_step. */
typedef struct {
  size_t subtotal_terms;
  size_t thin_subtotal_terms; /* for few rows or columns, where waiting for memory hides the cost */
  size_t block_terms;
  size_t blocks_per_carry;
  /* Moves each sum into its total, but for what rounding would lose. With is_last, it then adds the
   * total back into the sum. NULL if sums are exact. */
  void (*carry)(void *totals, void *sums, size_t count, bool is_last);
} td_summation;

typedef struct {
  const char *name; /* NULL ends a table */
  td_dtype inputs, weights, sums;
  bool widens_weights; /* the caller converts packed weights to the inputs' type for multiply */

  size_t tile_rows;   /* the kernel takes any number of rows, but is fastest on multiples of this */
  size_t panel_width; /* in columns */
  size_t column_step; /* a narrower panel is padded with zeros to a multiple of this */
  size_t depth_step;  /* the terms of one sum that the kernel takes at once */
  td_summation summation;

  bool (*is_usable)(void); /* on this CPU; NULL if it needs no more than its instruction set */
  double cost;             /* the time of a multiplication, where f32's is 1 */

  /* Fills a panel, whose padded width is given. The rows from any multiple of depth_step on start
   * that many times width elements into it; the order within those steps is the method's own. */
  void (*pack)(void *panel, size_t width, const td_matrix *weights);
  /* Gives back the very bits that were packed, and writes nothing else. */
  void (*unpack)(const void *panel, size_t width, const td_writable_matrix *weights);
  void (*multiply)(const td_panel_call *panel);
} td_product_method;

/* What a method is chosen by. The shape is that of one matrix of one request, so that neither the
 * size of a batch nor the number of threads can change the choice. */
typedef struct {
  td_dtype inputs, weights, sums;
  size_t rows, taps, depth, columns;
  bool can_pad_depth; /* the caller will add zeros up to a multiple of the method's depth_step */
} td_product_form;

static inline bool td_method_is_usable(const td_product_method *method) {
  return !method->is_usable || method->is_usable();
}

/* A rough time, only for comparing methods on the same product. */
double td_method_cost(const td_product_method *method, const td_product_form *form);

/* The cheapest method of a table that takes the product and that this CPU runs, or NULL. */
const td_product_method *td_choose_method(const td_product_method *methods,
                                          const td_product_form *form);

#endif
