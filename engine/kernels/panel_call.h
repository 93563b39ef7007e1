/* What the kernel of a product method is asked to do in one call. */
#ifndef TD_KERNELS_PANEL_CALL_H
#define TD_KERNELS_PANEL_CALL_H

#include "engine/base/dtype.h"
#include "engine/kernels/matrix.h"

/* Turns finished sums in i32 into f32, ahead of the epilogue: (float)(sum - excess) * scale + bias.
 * Each has a value for each column. excess and bias may be NULL, and without a scale nothing is
 * done. */
typedef struct {
  const int32_t *excess;
  const float *scale, *bias;
  const float *row_scale; /* if not NULL, multiplies all that by a value for each row */
} td_dequantiser;

/* How a kernel stores results that are narrower than f32. Sums in f32 can be rounded to bf16.
 * Dequantised sums can be too, or else become the bytes
 *
 *   round_even(clamp(x + residual * residual_scale, low, high)) + zero
 *
 * where the clamp is the epilogue's, but makes a NaN low. It keeps them in range. */
typedef struct {
  td_dtype results;  /* bf16, u8 or i8 */
  td_dtype residual; /* f32, or for bytes also u8 or i8 */
  float residual_scale;
  int32_t zero;
  bool has_floor; /* low is above the lowest byte, so saturating will not do */
} td_narrowing;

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
  const void *packed_inputs; /* the same inputs, if the method has a pack_inputs */
  const void *weights;
  void *out;
  size_t out_stride;
  bool resume; /* add the sums to those that out holds */

  td_dequantiser dequantiser;
  td_epilogue epilogue;

  /* Where each row of results belongs. The tiles fetch that into the cache. */
  void *destination;
  size_t destination_stride; /* in bytes */

  /* With a narrowing the kernel stores its results at the destination, and only reads out. It takes
   * this residual, if there is one, in place of the epilogue's. Only kernels whose inputs are
   * narrower than their sums take one. */
  const td_narrowing *narrowing;
  const void *residual;
  size_t residual_stride; /* in bytes */

  /* Weights for a later call, which this one fetches into the cache as it goes. */
  const void *upcoming;
  size_t upcoming_size; /* in bytes */
} td_panel_call;

#endif
