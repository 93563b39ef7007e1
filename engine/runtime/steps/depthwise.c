/* Depthwise convolution in f32. Results are made a strip at a time: a part of one line, or the same
 * part of two. The kernel reaches a strip's inputs through a table of pointers. */
#include "engine/runtime/steps/depthwise.h"

#include "engine/graph/product_form.h"
#include "engine/kernels/strip.h"
#include "engine/runtime/steps/patches.h"

enum { PLANES, DOWN, ACROSS }; /* the axes of td_patches */

enum {
  LONGEST_STRIP = 16,       /* in tiles */
  CACHED_RESULTS = 4 << 10, /* which an epilogue's program finds in the first-level cache */
  LIGHT_TASK = 64 << 10,    /* multiplications, which repay starting a task */
  HEAVY_TASK = 8 << 20,
};

typedef struct {
  td_product product;
  const td_kernels *kernels;
  const td_patches *patches;
  td_slot weights;
  td_strip longest;   /* with all that strips have in common */
  int64_t ring_size;  /* in bytes; 0 if the input exists whole */
  size_t sums_offset; /* in scratch, where they follow a strip's pointers */
} depthwise_step;

/* ---- Running --------------------------------------------------------------------------------- */

/* Points at the places along a line from `at` on. line is NULL if it lies in the padding. */
static void point_along(const td_patches *patches, const char *line, int64_t at, int64_t step,
                        size_t count, const float **pointers) {
  const td_patch_axis across = patches->axes[ACROSS];
  const float *zeros = patches->zeros;
  for (size_t i = 0; i < count; i++, at += step) {
    int64_t offset;
    pointers[i] =
        td_find_input(&across, at, &offset) && line ? (const float *)(line + offset) : zeros;
  }
}

/* The same, and quicker, for neighbouring places of a line that is not dilated. */
static void point_at_neighbours(const td_patches *patches, const char *line, int64_t at,
                                size_t count, const float **pointers) {
  int64_t stride = patches->axes[ACROSS].input_stride;
  int64_t first = td_clamp(-at, (int64_t)count);
  int64_t end = line ? td_clamp(patches->axes[ACROSS].input_size - at, (int64_t)count) : first;
  const float *zeros = patches->zeros;
  for (int64_t i = 0; i < first; i++)
    pointers[i] = zeros;
#pragma GCC unroll 4
  for (int64_t i = first; i < end; i++)
    pointers[i] = (const float *)(line + (at + i) * stride);
  for (int64_t i = end; i < (int64_t)count; i++)
    pointers[i] = zeros;
}

/* The line under one tap of each of the two outer axes, or NULL if that is padding. */
static const char *find_line(const depthwise_step *depthwise, const td_pixel *pixel, int64_t plane,
                             int64_t down) {
  const td_patch_axis *axes = depthwise->patches->axes;
  int64_t to_plane, to_line;
  if (!td_find_tap(&axes[PLANES], pixel->position[PLANES], plane, &to_plane) ||
      !td_find_tap(&axes[DOWN], pixel->position[DOWN], down, &to_line))
    return NULL;
  return pixel->image + to_plane +
         (depthwise->ring_size ? to_line % depthwise->ring_size : to_line);
}

/* Fills in the rows of one line's windows from first_row on. table is where row 0 belongs. */
static void point_at_rows(const depthwise_step *depthwise, const td_strip *strip,
                          const td_pixel *first, size_t first_row, const float **table) {
  const td_patches *patches = depthwise->patches;
  const td_patch_axis *axes = patches->axes;
  size_t count = td_inputs_in_row(strip);
  int64_t step = strip->width > 1 ? 1 : axes[ACROSS].window.stride;
  size_t row = 0;
  for (int64_t plane = 0; plane < axes[PLANES].window.size; plane++)
    for (int64_t down = 0; down < axes[DOWN].window.size; down++)
      for (int64_t tap = 0; tap < axes[ACROSS].window.size; tap += (int64_t)strip->width, row++) {
        if (row < first_row)
          continue;
        const char *line = find_line(depthwise, first, plane, down);
        int64_t at = td_tap_place(&axes[ACROSS], first->position[ACROSS], tap);
        if (step == 1 && axes[ACROSS].window.input_dilation == 1)
          point_at_neighbours(patches, line, at, count, table + row * strip->input_stride);
        else
          point_along(patches, line, at, step, count, table + row * strip->input_stride);
      }
}

static void point_at_inputs(const depthwise_step *depthwise, const td_strip *strip, td_pixel first,
                            const float **table) {
  point_at_rows(depthwise, strip, &first, 0, table);
  first.position[DOWN]++;
  if (strip->lines > 1)
    point_at_rows(depthwise, strip, &first, strip->height - strip->shift,
                  table + strip->shift * strip->input_stride);
}

static void run_epilogue_program(const depthwise_step *depthwise, const td_frame *frame,
                                 td_band part, size_t lines, char *scratch) {
  const td_product *product = &depthwise->product;
  const td_strip *strip = &depthwise->longest;
  size_t line_length = (size_t)depthwise->patches->axes[ACROSS].output_size;
  for (size_t line = 0; line < lines; line++) {
    td_map_region region = {.request = part.request,
                            .first_row = part.first_row + line * line_length,
                            .rows = part.rows,
                            .columns = strip->channels};
    if (product->sums_in_scratch)
      region.seed = (const float *)(scratch + depthwise->sums_offset) + line * strip->line_stride;
    td_run_map(product->map, frame, region, scratch + product->own_scratch_size);
  }
}

/* part lies within a line and starts at pixel. With two lines, the part below it is made too. */
static void convolve_lines(const depthwise_step *depthwise, const td_frame *frame, td_band part,
                           td_pixel pixel, size_t lines, char *scratch) {
  const td_product *product = &depthwise->product;
  td_strip strip = depthwise->longest;
  strip.lines = lines;
  strip.inputs = (const float *const *)scratch;
  strip.weights = (const float *)td_slot_address(frame, &depthwise->weights, part.request);
  for (size_t end = part.first_row + part.rows; part.first_row < end; part.first_row += part.rows) {
    size_t first = (part.request * product->rows + part.first_row) * strip.channels;
    part.rows = td_min(end - part.first_row, depthwise->longest.pixels);
    strip.pixels = part.rows;
    strip.out = product->sums_in_scratch
                    ? scratch + depthwise->sums_offset
                    : td_address(frame, product->out, 0) + first * product->result_size;
    strip.epilogue = td_epilogue_at(product, frame, 0, first);
    point_at_inputs(depthwise, &strip, pixel, (const float **)scratch);
    depthwise->kernels->depthwise(&strip);
    if (product->map)
      run_epilogue_program(depthwise, frame, part, lines, scratch);
    pixel.position[ACROSS] += (int64_t)part.rows;
  }
}

static void run_band(const td_product *product, const td_frame *frame, td_band band,
                     char *scratch) {
  const depthwise_step *depthwise = (const depthwise_step *)product;
  const td_patch_axis *axes = depthwise->patches->axes;
  size_t line_length = (size_t)axes[ACROSS].output_size;
  for (size_t end = band.first_row + band.rows; band.first_row < end;) {
    td_pixel first =
        td_find_pixel(depthwise->patches, frame, band.request * product->rows + band.first_row);
    size_t left = end - band.first_row;
    bool has_two_lines = first.position[ACROSS] == 0 && left >= 2 * line_length &&
                         first.position[DOWN] + 1 < axes[DOWN].output_size;
    size_t lines = has_two_lines ? 2 : 1;
    band.rows = td_min(left, line_length - (size_t)first.position[ACROSS]);
    convolve_lines(depthwise, frame, band, first, lines, scratch);
    band.first_row += lines * band.rows;
  }
}

typedef struct {
  const td_product *product;
  const td_frame *frame;
  size_t band_rows, bands;
} depthwise_job;

static void run_task(void *context, size_t task, size_t thread_index) {
  const depthwise_job *job = context;
  td_band band = {.request = task / job->bands, .first_row = task % job->bands * job->band_rows};
  band.rows = td_min(job->product->rows - band.first_row, job->band_rows);
  run_band(job->product, job->frame, band, td_scratch(job->frame, thread_index));
}

/* Whole pairs of lines, unless they are too long. */
static size_t rows_in_task(const depthwise_step *depthwise) {
  const td_patches *patches = depthwise->patches;
  size_t for_each_pixel = patches->taps * depthwise->longest.channels;
  size_t unit = TD_STRIP_LINES * (size_t)patches->axes[ACROSS].output_size;
  if (patches->axes[DOWN].output_size == 1 || unit > HEAVY_TASK / for_each_pixel)
    unit = depthwise->longest.pixels;
  return td_round_up(td_divide_up(LIGHT_TASK, for_each_pixel), unit);
}

static bool run_depthwise(const td_step *step, const td_frame *frame, td_error *err) {
  const depthwise_step *depthwise = (const depthwise_step *)step;
  depthwise_job job = {&depthwise->product, frame, rows_in_task(depthwise), 0};
  job.bands = td_divide_up(depthwise->product.rows, job.band_rows);
  return td_run_tasks(step, frame, frame->requests * job.bands, run_task, &job, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

bool td_runs_as_depthwise(const td_node *node) {
  if (node->kind != TD_NODE_CONVOLVE)
    return false;
  td_product_form form = td_form_of_product(node);
  return form.inputs == TD_F32 && node->convolution->groups > 1 && form.depth == 1 &&
         form.columns == 1;
}

void td_read_input_from_ring(td_product *product, size_t lines) {
  depthwise_step *depthwise = (depthwise_step *)product;
  depthwise->ring_size = (int64_t)lines * depthwise->patches->axes[DOWN].input_stride;
}

/* How many rows further down the window of the next line lies, if the two overlap. */
static size_t find_shift(const td_patches *patches, size_t height) {
  const td_window_axis *down = &patches->axes[DOWN].window;
  int64_t taps = down->stride / down->dilation;
  if (patches->axes[PLANES].window.size > 1 || down->stride % down->dilation || taps >= down->size)
    return height;
  return height / (size_t)down->size * (size_t)taps;
}

/* The kernel slides a wide window in equal parts, each of which is a row of its own. If it cannot
 * slide at all, each tap is such a part. */
static size_t choose_width(const td_window_axis *across) {
  if (across->stride > 2 || across->dilation > 1)
    return 1;
  size_t width = TD_WIDEST_SLIDE;
  while ((size_t)across->size % width != 0)
    width -= 2;
  return width;
}

static td_strip describe_strips(const td_patches *patches, size_t channels) {
  const td_window_axis *across = &patches->axes[ACROSS].window;
  size_t width = choose_width(across);
  td_strip strip = {.lines = patches->axes[DOWN].output_size > 1 ? TD_STRIP_LINES : 1,
                    .channels = channels,
                    .width = width,
                    .stride = width > 1 ? (size_t)across->stride : 1,
                    .line_stride = (size_t)patches->axes[ACROSS].output_size * channels};
  strip.height = patches->taps / strip.width;
  strip.shift = find_shift(patches, strip.height);
  return strip;
}

static bool plan_depthwise(td_planner *planner, const td_node *node, td_product *product) {
  depthwise_step *depthwise = (depthwise_step *)product;
  depthwise->patches =
      td_plan_patches(planner, node, td_plan_read_rows(planner, node->operands[0]));
  if (!depthwise->patches)
    return false;
  product->rows = td_form_of_product(node).rows;
  product->sums_at_once = true;
  depthwise->kernels = planner->target->kernels;
  depthwise->longest = describe_strips(depthwise->patches, product->out_stride);
  depthwise->weights = td_plan_read_dense(planner, node->operands[1]);
  return depthwise->weights.buffer != NULL;
}

/* How long a strip is depends on what follows it. */
static size_t lay_out_scratch(td_product *product) {
  depthwise_step *depthwise = (depthwise_step *)product;
  td_strip *strip = &depthwise->longest;
  size_t line_length = (size_t)depthwise->patches->axes[ACROSS].output_size;
  size_t tile = td_tile_pixels(line_length);
  size_t tiles = td_min(td_divide_up(line_length, tile), LONGEST_STRIP);
  if (product->map)
    tiles = td_min(tiles, td_divide_up(CACHED_RESULTS, strip->lines * tile * strip->channels));
  strip->stores_bf16 = product->narrowing != NULL;
  product->sums_in_scratch &= !strip->stores_bf16;
  strip->pixels = tiles * tile;
  strip->input_stride = td_inputs_in_row(strip);
  size_t rows = strip->height + (strip->lines - 1) * strip->shift;
  depthwise->sums_offset = td_round_up(rows * strip->input_stride * sizeof(float *), TD_ALIGNMENT);
  if (!product->sums_in_scratch)
    return depthwise->sums_offset;
  strip->line_stride = td_min(strip->pixels, line_length) * strip->channels;
  size_t sums = strip->lines * strip->line_stride;
  return depthwise->sums_offset + td_round_up(sums * sizeof(float), TD_ALIGNMENT);
}

const td_product_kind td_depthwise_kind = {
    .name = "depthwise",
    .name_with_epilogue = "depthwise+epilogue",
    .name_with_map = "depthwise+map",
    .size = sizeof(depthwise_step),
    .can_sum_in_scratch = true,
    .can_store_bf16 = true,
    .plan = plan_depthwise,
    .lay_out_scratch = lay_out_scratch,
    .run = run_depthwise,
    .run_band = run_band,
};
