/* Running Winograd's method. A task transforms a band of squares, multiplies it by a panel at each
 * point, and transforms the sums back, all within its scratch. Squares that fail td_check_square
 * are left out of that, and convolved directly. */
#include "engine/runtime/steps/winograd.h"

enum { BAND_BYTES = 600 << 10, FEWEST_SQUARES = 18, MOST_SQUARES = 30 };

/* ---- Scratch --------------------------------------------------------------------------------- */

/* Squares are a cache line further apart than they need be, lest all fall in one set of the cache.
 */
static size_t square_stride(size_t floats) {
  return td_round_up(floats, TD_ALIGNMENT / sizeof(float)) + TD_ALIGNMENT / sizeof(float);
}

size_t td_lay_out_winograd_scratch(td_product *product) {
  td_winograd *winograd = (td_winograd *)product;
  const td_product_method *method = winograd->weights.method;
  size_t fitting = BAND_BYTES / (winograd->points * winograd->channels * sizeof(float));
  size_t in_whole_tiles = fitting / method->tile_rows * method->tile_rows;
  winograd->tallest_band = td_min(td_max(in_whole_tiles, FEWEST_SQUARES), MOST_SQUARES);
  winograd->points_stride = square_stride(winograd->points * winograd->channels);
  winograd->sums_stride = square_stride(winograd->points * method->panel_width);
  return winograd->tallest_band * (winograd->points_stride + winograd->sums_stride) * sizeof(float);
}

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct {
  const td_winograd *winograd;
  const td_frame *frame;
  size_t down, across, squares; /* of an image, and in all */
  size_t band_squares, panels_per_task, panel_groups;
} winograd_job;

/* Images are counted on from one request into the next. */
typedef struct {
  size_t image, y, x;
} square_corner;

static square_corner corner_of(const winograd_job *job, size_t square) {
  size_t size = job->winograd->size;
  size_t line = td_quotient(square, job->across);
  return (square_corner){td_quotient(line, job->down), td_remainder(line, job->down) * size,
                         (square - line * job->across) * size};
}

/* Negative padding crops. What it removes must not be read, as it would not cancel exactly. */
static bool is_in_image(const td_patch_axis *axis, int64_t at) {
  return at >= 0 && at < axis->input_size && at < axis->input_size + axis->window.pad_high;
}

static void find_pixels(const winograd_job *job, square_corner at, const float **pixels) {
  const td_winograd *winograd = job->winograd;
  const td_patches *patches = winograd->patches;
  const td_patch_axis *down = &patches->axes[1];
  const td_patch_axis *across = &patches->axes[2];
  const char *image = td_find_image(patches, job->frame, at.image);
  int64_t side = (int64_t)winograd->size + 2;
  int64_t top = (int64_t)at.y - down->window.pad_low;
  int64_t left = (int64_t)at.x - across->window.pad_low;
  for (int64_t y = top; y < top + side; y++)
    for (int64_t x = left; x < left + side; x++, pixels++)
      if (is_in_image(down, y) && is_in_image(across, x))
        *pixels = (const float *)(image + y * down->input_stride + x * across->input_stride);
      else
        *pixels = patches->zeros;
}

/* The part of a square that lies inside the result, for the panel that starts at a column. */
static td_square place_square(const winograd_job *job, square_corner at, size_t column) {
  const td_winograd *winograd = job->winograd;
  size_t height = (size_t)winograd->patches->axes[1].output_size;
  size_t width = (size_t)winograd->patches->axes[2].output_size;
  size_t first = ((at.image * height + at.y) * width + at.x) * winograd->features + column;
  return (td_square){.size = winograd->size,
                     .channels = td_panel_columns(&winograd->weights, column),
                     .height = td_min(height - at.y, winograd->size),
                     .width = td_min(width - at.x, winograd->size),
                     .out = (float *)td_address(job->frame, winograd->product.out, 0) + first,
                     .line_stride = width * winograd->features,
                     .pixel_stride = winograd->features,
                     .epilogue = td_epilogue_at(&winograd->product, job->frame, column, first)};
}

/* Each line of the square is a few rows of an ordinary convolution. */
static void convolve_directly(const winograd_job *job, square_corner at, size_t column) {
  const td_winograd *winograd = job->winograd;
  const float *pixels[TD_MOST_POINTS] = {0};
  find_pixels(job, at, pixels);
  td_square square = place_square(job, at, column);
  const void *inputs[TD_WINOGRAD_TAPS * TD_LARGEST_SQUARE];
  td_panel_call line = {.rows = square.width,
                        .columns = square.channels,
                        .taps = TD_WINOGRAD_TAPS,
                        .depth = winograd->channels,
                        .subtotal_terms = winograd->subtotal_terms,
                        .inputs = inputs,
                        .tap_stride = square.width,
                        .weights = winograd->direct_weights +
                                   column * TD_WINOGRAD_TAPS * winograd->channels,
                        .out_stride = square.pixel_stride,
                        .epilogue = square.epilogue};
  for (size_t y = 0; y < square.height; y++) {
    for (size_t tap = 0; tap < TD_WINOGRAD_TAPS; tap++)
      for (size_t x = 0; x < square.width; x++)
        inputs[tap * square.width + x] = pixels[(y + tap / 3) * (square.size + 2) + x + tap % 3];
    line.out = square.out + y * square.line_stride;
    if (square.epilogue.residual)
      line.epilogue.residual = square.epilogue.residual + y * square.line_stride;
    winograd->weights.method->multiply(&line);
  }
}

/* Runs the epilogue's program over each line of pixels that squares first to end have made. */
static void finish_squares(const winograd_job *job, size_t first, size_t end, size_t column,
                           char *scratch) {
  const td_winograd *winograd = job->winograd;
  size_t height = (size_t)winograd->patches->axes[1].output_size;
  size_t width = (size_t)winograd->patches->axes[2].output_size;
  for (size_t square = first, count; square < end; square += count) {
    square_corner at = corner_of(job, square);
    count = td_min(end - square, job->across - square % job->across);
    for (size_t y = at.y; y < td_min(at.y + winograd->size, height); y++) {
      size_t row = (at.image * height + y) * width + at.x;
      td_run_map(winograd->product.map, job->frame,
                 (td_map_region){row / winograd->product.rows, row % winograd->product.rows,
                                 td_min(count * winograd->size, width - at.x), column,
                                 td_panel_columns(&winograd->weights, column), NULL},
                 scratch);
    }
  }
}

static void multiply_points(const td_winograd *winograd, td_panel_call *panel, size_t column,
                            float *sums) {
  size_t width = winograd->weights.method->panel_width;
  const char *packed = winograd->weights.buffer->constant;
  size_t next_column = column + width < winograd->features ? column + width : 0;
  panel->columns = td_panel_columns(&winograd->weights, column);
  for (size_t point = 0; point < winograd->points; point++) {
    bool is_last = point + 1 == winograd->points;
    panel->input_offset = point * winograd->channels;
    panel->weights = packed + td_panel_offset(&winograd->weights, point, column);
    panel->upcoming = packed + td_panel_offset(&winograd->weights, is_last ? 0 : point + 1,
                                               is_last ? next_column : column);
    panel->out = sums + point * width;
    panel->destination = panel->out;
    winograd->weights.method->multiply(panel);
  }
}

/* The squares of one task. Those that do not go direct have their points among the inputs. */
typedef struct {
  size_t first, count;
  td_square_check checks[MOST_SQUARES];
  const void *inputs[MOST_SQUARES];
  size_t input_count;
} band_of_squares;

static void transform_inputs(const winograd_job *job, band_of_squares *band, float *points) {
  const td_winograd *winograd = job->winograd;
  for (size_t i = 0; i < band->count; i++) {
    const float *pixels[TD_MOST_POINTS];
    find_pixels(job, corner_of(job, band->first + i), pixels);
    band->checks[i] = td_check_square(winograd, pixels);
    if (band->checks[i].is_direct)
      continue;
    winograd->kernels->to_points(winograd->size, pixels, winograd->channels, points);
    band->inputs[band->input_count++] = points;
    points += winograd->points_stride;
  }
}

static void write_results(const winograd_job *job, const band_of_squares *band, size_t column,
                          const float *sums) {
  const td_winograd *winograd = job->winograd;
  for (size_t i = 0; i < band->count; i++) {
    square_corner at = corner_of(job, band->first + i);
    if (band->checks[i].is_direct) {
      convolve_directly(job, at, column);
      continue;
    }
    td_square square = place_square(job, at, column);
    square.points = sums;
    square.point_stride = winograd->weights.method->panel_width;
    square.zero_sums = band->checks[i].zero_sums;
    winograd->kernels->from_points(&square);
    sums += winograd->sums_stride;
  }
}

static void run_task(void *context, size_t task, size_t thread_index) {
  const winograd_job *job = context;
  const td_winograd *winograd = job->winograd;
  size_t width = winograd->weights.method->panel_width;
  char *scratch = td_scratch(job->frame, thread_index);
  float *points = (float *)scratch;
  float *sums = points + winograd->tallest_band * winograd->points_stride;
  band_of_squares band = {.first = task / job->panel_groups * job->band_squares};
  band.count = td_min(job->squares - band.first, job->band_squares);
  transform_inputs(job, &band, points);
  td_panel_call panel = {.rows = band.input_count,
                         .taps = 1,
                         .depth = winograd->channels,
                         .subtotal_terms = winograd->subtotal_terms,
                         .inputs = band.inputs,
                         .out_stride = winograd->sums_stride,
                         .destination_stride = winograd->sums_stride * sizeof(float),
                         .upcoming_size = winograd->channels * width * sizeof(float)};
  size_t column = task % job->panel_groups * job->panels_per_task * width;
  for (size_t end = td_min(column + job->panels_per_task * width, winograd->features); column < end;
       column += width) {
    if (panel.rows)
      multiply_points(winograd, &panel, column, sums);
    write_results(job, &band, column, sums);
    if (winograd->product.map)
      finish_squares(job, band.first, band.first + band.count, column,
                     scratch + winograd->product.own_scratch_size);
  }
}

bool td_run_winograd(const td_step *step, const td_frame *frame, td_error *err) {
  const td_winograd *winograd = (const td_winograd *)step;
  const td_patches *patches = winograd->patches;
  winograd_job job = {.winograd = winograd,
                      .frame = frame,
                      .down = td_divide_up((size_t)patches->axes[1].output_size, winograd->size),
                      .across = td_divide_up((size_t)patches->axes[2].output_size, winograd->size)};
  job.squares = frame->requests * (size_t)patches->images * job.down * job.across;
  /* Threads that share a band each transform it, so they do that only when bands are too few. */
  size_t threads = td_pool_threads(frame->pool);
  size_t panels = td_divide_up(winograd->features, winograd->weights.method->panel_width);
  size_t bands = td_divide_up(job.squares, winograd->tallest_band);
  if (bands >= threads || panels == 1)
    bands = td_round_up(bands, threads);
  job.band_squares = td_divide_up(job.squares, bands);
  bands = td_divide_up(job.squares, job.band_squares);
  job.panels_per_task = td_divide_up(panels, td_divide_up(threads, bands));
  job.panel_groups = td_divide_up(panels, job.panels_per_task);
  return td_run_tasks(step, frame, bands * job.panel_groups, run_task, &job, err);
}
