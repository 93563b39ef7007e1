/* Where the inputs of each pixel of a convolution lie. A pixel's patch is the part of the input
 * that its window covers, and a tap is one place in that window, with all of its channels. */
#ifndef TD_RUNTIME_STEPS_PATCHES_H
#define TD_RUNTIME_STEPS_PATCHES_H

#include "engine/runtime/planner.h"

/* The window along one axis. */
typedef struct {
  td_window_axis window;
  int64_t input_size, output_size, input_stride;
  int64_t first_inside, end_inside; /* the output positions whose taps all fall on the input */
} td_patch_axis;

/* All offsets and strides here are in bytes. */
typedef struct {
  const td_buffer *input;
  int64_t input_offset;
  td_patch_axis axes[TD_MAX_SPATIAL_RANK]; /* those that the input lacks come first, of size 1 */
  int64_t images, image_stride;
  size_t taps, depth;         /* depth is the elements of one group at one tap */
  const int64_t *tap_offsets; /* from the first tap, in a patch that is all inside */
  const void *zeros;          /* what a tap in the padding reads */
} td_patches;

/* input is the convolution's first operand, whose channels must lie side by side. Its buffer may be
 * NULL after a failure. */
const td_patches *td_plan_patches(td_planner *planner, const td_node *convolution, td_place input);

/* Where along the padded and dilated input a tap of the window at a position falls. */
static inline int64_t td_tap_place(const td_patch_axis *axis, int64_t position, int64_t tap) {
  return position * axis->window.stride + tap * axis->window.dilation - axis->window.pad_low;
}

/* The offset of such a place, unless it lies in the padding or between dilated elements. */
static inline bool td_find_input(const td_patch_axis *axis, int64_t at, int64_t *offset) {
  int64_t dilation = axis->window.input_dilation;
  if (dilation > 1)
    at = at % dilation ? -1 : at / dilation;
  bool found = at >= 0 && at < axis->input_size;
  *offset = found ? at * axis->input_stride : 0;
  return found;
}

static inline bool td_find_tap(const td_patch_axis *axis, int64_t position, int64_t tap,
                               int64_t *offset) {
  return td_find_input(axis, td_tap_place(axis, position, tap), offset);
}

/* Below, images and pixels are counted on from one request into the next. */

const char *td_find_image(const td_patches *patches, const td_frame *frame, size_t image);

typedef struct {
  const char *image;                     /* of the input */
  int64_t position[TD_MAX_SPATIAL_RANK]; /* in the result */
} td_pixel;

td_pixel td_find_pixel(const td_patches *patches, const td_frame *frame, size_t pixel);

/* Sets table[tap * count + i] to the input of that tap of pixel first + i. */
void td_point_at_patches(const td_patches *patches, const td_frame *frame, size_t first,
                         size_t count, const void **table);

#endif
