/* What the depthwise kernel is asked to do in one call. */
#ifndef TD_KERNELS_STRIP_H
#define TD_KERNELS_STRIP_H

#include "engine/base/common.h"
#include "engine/kernels/matrix.h"

enum { TD_STRIP_LINES = 2, TD_WIDEST_TILE = 8, TD_WIDEST_SLIDE = 7 };

/* Some neighbouring pixels of a depthwise convolution in f32, on one line or two:
 *
 *   out[line][pixel][c] = sum over row, tap of
 *       inputs[line * shift + row][pixel * stride + tap][c] * weights[row][tap][c]
 *
 * summed in that order, in subtotals if the window is large. The kernel may read the inputs of up
 * to TD_WIDEST_TILE - 1 pixels more than it stores. */
typedef struct td_strip {
  size_t lines, pixels, channels;
  size_t height; /* the rows of the window */
  size_t width;  /* the taps in a row: odd, and at most TD_WIDEST_SLIDE */
  size_t stride; /* 1, or it may be 2 if width > 1 */
  size_t shift;  /* from 1 to height, which means that the lines share no inputs */
  const float *const *inputs;
  size_t input_stride; /* between the rows of that table */
  const float *weights;
  void *out;
  size_t line_stride; /* in elements, in out and in the residual */
  td_epilogue epilogue;
  bool stores_bf16; /* rather than f32, rounded as a conversion rounds */
} td_strip;

/* The kernel cuts a line into tiles of 7 pixels or of 8, whichever leaves fewer unused. The sides
 * of most images are a power of two, or seven times one. */
static inline size_t td_tile_pixels(size_t pixels) {
  size_t narrower = TD_WIDEST_TILE - 1;
  return td_round_up(pixels, narrower) < td_round_up(pixels, TD_WIDEST_TILE) ? narrower
                                                                             : TD_WIDEST_TILE;
}

/* The pointers that the kernel may follow in each row of inputs. */
static inline size_t td_inputs_in_row(const td_strip *strip) {
  size_t last_pixel = strip->pixels - 1 + (TD_WIDEST_TILE - 1);
  return last_pixel * strip->stride + strip->width;
}

#endif
