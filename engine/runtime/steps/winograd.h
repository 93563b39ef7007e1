/* 3x3 convolutions in f32 by Winograd's method, with a quarter of the multiplications, or for small
 * images with four ninths.
 *
 * The image is cut into squares. Each is transformed into points, and at each point the channels
 * are multiplied by a matrix of transformed weights. Those sums are then transformed back into
 * pixels.
 */
#ifndef TD_RUNTIME_STEPS_WINOGRAD_H
#define TD_RUNTIME_STEPS_WINOGRAD_H

#include "engine/runtime/steps/patches.h"
#include "engine/runtime/steps/product.h"
#include "engine/runtime/steps/product_weights.h"

enum { TD_WINOGRAD_TAPS = 9, TD_LARGEST_SQUARE = 4, TD_MOST_POINTS = 36 };

typedef struct {
  td_product product;
  const td_kernels *kernels;
  const td_patches *patches;
  size_t size;   /* the side of a square of results: 2 or 4 */
  size_t points; /* as many as the square has input pixels */
  size_t channels, features;
  td_packed_weights weights; /* a matrix of channels by features for each point */
  size_t subtotal_terms;

  /* For finding the squares that must be convolved directly, and for doing that. */
  const float *channel_scales;      /* each input channel's largest weight */
  float tap_mask[TD_WINOGRAD_TAPS]; /* 0 for a tap whose weights are all zero, and else 1 */
  const float *direct_weights;      /* packed for the same method */

  /* Scratch holds a band's points, and then their sums for one panel. */
  size_t tallest_band;               /* in squares */
  size_t points_stride, sums_stride; /* the floats from one square to the next */
} td_winograd;

/* Which results of a square Winograd's method would get wrong. */
typedef struct {
  bool is_direct;     /* any might be, so each is to be summed over its own window */
  unsigned zero_sums; /* as in td_square */
} td_square_check;

/* pixels are the square's inputs, line by line. */
td_square_check td_check_square(const td_winograd *winograd, const float *const *pixels);

size_t td_lay_out_winograd_scratch(td_product *product);
bool td_run_winograd(const td_step *step, const td_frame *frame, td_error *err);

#endif
