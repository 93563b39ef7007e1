#include "engine/runtime/steps/patches.h"

enum { AXES = TD_MAX_SPATIAL_RANK };

const char *td_find_image(const td_patches *patches, const td_frame *frame, size_t image) {
  size_t request = td_quotient(image, (size_t)patches->images);
  int64_t in_request = (int64_t)td_remainder(image, (size_t)patches->images);
  return td_address(frame, patches->input, request) + patches->input_offset +
         in_request * patches->image_stride;
}

td_pixel td_find_pixel(const td_patches *patches, const td_frame *frame, size_t pixel) {
  td_pixel found;
  for (int axis = AXES - 1; axis >= 0; axis--) {
    found.position[axis] = (int64_t)td_remainder(pixel, (size_t)patches->axes[axis].output_size);
    pixel = td_quotient(pixel, (size_t)patches->axes[axis].output_size);
  }
  found.image = td_find_image(patches, frame, pixel);
  return found;
}

/* For one pixel, whose patch may reach into the padding. */
static void point_at_edge(const td_patches *patches, const td_pixel *pixel, size_t tap_stride,
                          const void **table) {
  const td_patch_axis *axes = patches->axes;
  int64_t offsets[AXES];
  for (int64_t d = 0; d < axes[0].window.size; d++) {
    bool in_plane = td_find_tap(&axes[0], pixel->position[0], d, &offsets[0]);
    for (int64_t h = 0; h < axes[1].window.size; h++) {
      bool in_line = td_find_tap(&axes[1], pixel->position[1], h, &offsets[1]) && in_plane;
      for (int64_t w = 0; w < axes[2].window.size; w++, table += tap_stride) {
        bool found = td_find_tap(&axes[2], pixel->position[2], w, &offsets[2]) && in_line;
        *table = found ? pixel->image + offsets[0] + offsets[1] + offsets[2] : patches->zeros;
      }
    }
  }
}

static bool is_inside(const td_patch_axis *axis, int64_t position) {
  return position >= axis->first_inside && position < axis->end_inside;
}

/* For count pixels along the last axis, whose patches all lie inside the input. */
static void point_inside(const td_patches *patches, const td_pixel *first, size_t count,
                         size_t tap_stride, const void **table) {
  const td_patch_axis *axes = patches->axes;
  const char *corner = first->image;
  for (int i = 0; i < AXES; i++)
    corner += td_tap_place(&axes[i], first->position[i], 0) * axes[i].input_stride;
  int64_t step = axes[2].window.stride * axes[2].input_stride;
  for (size_t tap = 0; tap < patches->taps; tap++, table += tap_stride) {
    const char *input = corner + patches->tap_offsets[tap];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
      table[i] = input + (int64_t)i * step;
  }
}

/* For count pixels that follow one another along the last axis. */
static void point_at_line(const td_patches *patches, td_pixel pixel, size_t count,
                          size_t tap_stride, const void **table) {
  const td_patch_axis *axes = patches->axes;
  bool is_line_inside =
      is_inside(&axes[0], pixel.position[0]) && is_inside(&axes[1], pixel.position[1]);
  for (size_t done = 0; done < count;) {
    size_t pixels = 1;
    if (is_line_inside && is_inside(&axes[2], pixel.position[2])) {
      pixels = td_min(count - done, (size_t)(axes[2].end_inside - pixel.position[2]));
      point_inside(patches, &pixel, pixels, tap_stride, table + done);
    } else {
      point_at_edge(patches, &pixel, tap_stride, table + done);
    }
    done += pixels;
    pixel.position[2] += (int64_t)pixels;
  }
}

void td_point_at_patches(const td_patches *patches, const td_frame *frame, size_t first,
                         size_t count, const void **table) {
  int64_t line_length = patches->axes[2].output_size;
  for (size_t done = 0; done < count;) {
    td_pixel pixel = td_find_pixel(patches, frame, first + done);
    size_t in_line = td_min(count - done, (size_t)(line_length - pixel.position[2]));
    point_at_line(patches, pixel, in_line, count, table + done);
    done += in_line;
  }
}

/* ---- Planning -------------------------------------------------------------------------------- */

static td_patch_axis describe_axis(const td_window_axis *window, int64_t input_size,
                                   int64_t output_size, int64_t input_stride) {
  td_patch_axis axis = {*window, input_size, output_size, input_stride, 0, 0};
  int64_t last_start = input_size - 1 - (window->size - 1) * window->dilation + window->pad_low;
  if (window->input_dilation == 1 && last_start >= 0) {
    axis.first_inside =
        window->pad_low > 0 ? (window->pad_low + window->stride - 1) / window->stride : 0;
    axis.end_inside = last_start / window->stride + 1;
  }
  return axis;
}

/* Taps that are always side by side in memory are one deeper tap. */
static void join_adjacent_taps(td_patches *patches, size_t element_size) {
  td_patch_axis *last = &patches->axes[AXES - 1];
  bool are_adjacent =
      last->window.dilation == 1 && last->input_stride == (int64_t)(patches->depth * element_size);
  bool has_padding = last->first_inside > 0 || last->end_inside < last->output_size;
  if (are_adjacent && !has_padding) {
    patches->depth *= (size_t)last->window.size;
    last->window.size = 1;
  }
}

/* In a pointwise convolution, lines that follow one another in memory are one long line. */
static void join_adjacent_lines(td_patches *patches) {
  td_patch_axis *last = &patches->axes[AXES - 1];
  for (int i = AXES - 2; i >= 0; i--) {
    td_patch_axis *outer = &patches->axes[i];
    if (!td_window_is_trivial(&last->window) || !td_window_is_trivial(&outer->window) ||
        outer->input_stride != last->input_size * last->input_stride)
      return;
    int64_t length = outer->input_size * last->input_size;
    *last = describe_axis(&td_trivial_window, length, length, last->input_stride);
    *outer = describe_axis(&td_trivial_window, 1, 1, 0);
  }
}

static void list_tap_offsets(const td_patch_axis *axes, int64_t *offsets) {
  int64_t sizes[AXES];
  int64_t tap[AXES] = {0};
  for (int i = 0; i < AXES; i++) {
    if (axes[i].first_inside >= axes[i].end_inside)
      return; /* no patch is all inside */
    sizes[i] = axes[i].window.size;
  }
  do {
    for (int i = 0; i < AXES; i++)
      *offsets += tap[i] * axes[i].window.dilation * axes[i].input_stride;
    offsets++;
  } while (td_next_index(AXES, sizes, tap));
}

static void describe_axes(const td_node *convolution, const td_view *view, td_patches *patches) {
  const td_type *input = &convolution->operands[0]->type;
  int64_t size = (int64_t)td_dtype_size(input->dtype);
  int missing = AXES - (input->rank - 2);
  for (int i = 0; i < missing; i++)
    patches->axes[i] = describe_axis(&td_trivial_window, 1, 1, 0);
  for (int axis = 1; axis < input->rank - 1; axis++)
    patches->axes[missing + axis - 1] =
        describe_axis(&convolution->convolution->window[axis - 1], input->dims[axis],
                      convolution->type.dims[axis], view->strides[axis] * size);
  patches->input_offset = view->offset * size;
  patches->images = input->dims[0];
  patches->image_stride = view->strides[0] * size;
}

const td_patches *td_plan_patches(td_planner *planner, const td_node *convolution, td_place input) {
  const td_type *type = &convolution->operands[0]->type;
  size_t element_size = td_dtype_size(type->dtype);
  size_t groups = (size_t)convolution->convolution->groups;
  td_patches *patches = input.buffer ? TD_NEW(planner->arena, td_patches, 1, planner->err) : NULL;
  if (!patches)
    return NULL;
  patches->input = input.buffer;
  describe_axes(convolution, &input.view, patches);
  patches->depth = (size_t)type->dims[type->rank - 1] / groups;
  if (groups == 1) {
    join_adjacent_lines(patches);
    join_adjacent_taps(patches, element_size);
  }
  patches->taps = 1;
  for (int i = 0; i < AXES; i++)
    patches->taps *= (size_t)patches->axes[i].window.size;

  int64_t *offsets = TD_NEW(planner->arena, int64_t, patches->taps, planner->err);
  patches->zeros =
      td_arena_alloc(planner->arena, groups * patches->depth, element_size, planner->err);
  if (!offsets || !patches->zeros)
    return NULL;
  list_tap_offsets(patches->axes, offsets);
  patches->tap_offsets = offsets;
  return patches;
}
