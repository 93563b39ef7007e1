/* 3x3 convolutions with a quarter of the multiplications, or for small images with four ninths.
 *
 * The product here has one item for each point of a square. A task transforms a band of squares,
 * multiplies it by a panel at each point, and transforms the sums back, all within its scratch.
 * Squares that fail td_check_square are left out of that, and convolved directly.
 */
#include "engine/runtime/steps/product.h"

enum {
  BAND_BYTES = 600 << 10,
  FEWEST_SQUARES = 3 * TD_TILE_ROWS,
  MOST_SQUARES = 5 * TD_TILE_ROWS,
};

/* ---- Scratch --------------------------------------------------------------------------------- */

static size_t tallest_band(const td_product *product) {
  size_t fitting = BAND_BYTES / (product->items * product->depth * sizeof(float));
  return td_min(td_max(fitting / TD_TILE_ROWS * TD_TILE_ROWS, FEWEST_SQUARES), MOST_SQUARES);
}

/* A square's points are a cache line further apart than they need be, lest all fall in one set. */
static size_t square_stride(const td_product *product, size_t channels) {
  return td_round_up(product->items * channels, TD_ALIGNMENT / sizeof(float)) +
         TD_ALIGNMENT / sizeof(float);
}

/* Scratch holds the band's points, then their sums for one panel, then the epilogue's. */
static size_t floats_in_scratch(const td_product *product, size_t parts) {
  return tallest_band(product) *
         (square_stride(product, product->depth) +
          (parts - 1) * square_stride(product, product->kernels->panel_width));
}

size_t td_winograd_scratch_size(const td_product *product) {
  return floats_in_scratch(product, 2) * sizeof(float) +
         (product->epilogue ? product->epilogue->scratch_size : 0);
}

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct {
  const td_product *product;
  const td_frame *frame;
  size_t down, across, squares; /* of an image, and in all */
  size_t band_squares, panels_per_task, panel_groups;
} winograd_job;

/* Images are counted on from one request into the next. */
typedef struct {
  size_t image, y, x;
} corner;

static corner corner_of(const winograd_job *job, size_t square) {
  size_t size = job->product->winograd;
  size_t line = td_quotient(square, job->across);
  return (corner){td_quotient(line, job->down), td_remainder(line, job->down) * size,
                  (square - line * job->across) * size};
}

/* Negative padding crops. What it removes must not be read, as it would not cancel exactly. */
static bool is_in_image(const td_patch_axis *axis, int64_t at) {
  return at >= 0 && at < axis->input_size && at < axis->input_size + axis->window.pad_high;
}

static void find_pixels(const winograd_job *job, corner at, const float **pixels) {
  const td_product *product = job->product;
  const td_patches *patches = product->patches;
  const td_patch_axis *down = &patches->axes[1];
  const td_patch_axis *across = &patches->axes[2];
  const float *image = (const float *)td_address(job->frame, product->input.buffer,
                                                 at.image / (size_t)patches->images) +
                       product->input.view.offset +
                       (int64_t)at.image % patches->images * patches->image_stride;
  int64_t side = (int64_t)product->winograd + 2;
  int64_t top = (int64_t)at.y - down->window.pad_low;
  int64_t left = (int64_t)at.x - across->window.pad_low;
  for (int64_t y = top; y < top + side; y++)
    for (int64_t x = left; x < left + side; x++)
      *pixels++ = is_in_image(down, y) && is_in_image(across, x)
                      ? image + y * down->input_stride + x * across->input_stride
                      : patches->zeros;
}

/* The part of a square that lies inside the result, for the panel that starts at a column. */
static td_square place_square(const winograd_job *job, corner at, size_t column) {
  const td_product *product = job->product;
  size_t height = (size_t)product->patches->axes[1].output_size;
  size_t width = (size_t)product->patches->axes[2].output_size;
  size_t first = ((at.image * height + at.y) * width + at.x) * product->columns + column;
  return (td_square){.size = product->winograd,
                     .channels = td_panel_columns(product, column),
                     .height = td_min(height - at.y, product->winograd),
                     .width = td_min(width - at.x, product->winograd),
                     .out = (float *)td_address(job->frame, product->out, 0) + first,
                     .line_stride = width * product->columns,
                     .pixel_stride = product->columns,
                     .epilogue = td_epilogue_at(product, job->frame, column, first)};
}

/* Each line of the square is one tile of an ordinary convolution. */
static void convolve_directly(const winograd_job *job, corner at, size_t column) {
  const td_product *product = job->product;
  const float *pixels[TD_MOST_POINTS] = {0};
  find_pixels(job, at, pixels);
  td_square square = place_square(job, at, column);
  const float *inputs[TD_WINOGRAD_TAPS][TD_TILE_ROWS];
  td_panel line = {.rows = square.width,
                   .columns = square.channels,
                   .taps = TD_WINOGRAD_TAPS,
                   .depth = product->depth,
                   .subtotal_terms = product->subtotal_terms,
                   .inputs = inputs[0],
                   .weights = product->direct_weights + column * TD_WINOGRAD_TAPS * product->depth,
                   .out_stride = square.pixel_stride,
                   .epilogue = square.epilogue};
  for (size_t y = 0; y < square.height; y++) {
    for (size_t tap = 0; tap < TD_WINOGRAD_TAPS; tap++)
      for (size_t x = 0; x < square.width; x++)
        inputs[tap][x] = pixels[(y + tap / 3) * (square.size + 2) + x + tap % 3];
    line.out = square.out + y * square.line_stride;
    if (square.epilogue.residual)
      line.epilogue.residual = square.epilogue.residual + y * square.line_stride;
    product->kernels->multiply(&line);
  }
}

/* Runs the epilogue's program over each line of pixels that squares first to end have made. */
static void finish_squares(const winograd_job *job, size_t first, size_t end, size_t column,
                           char *scratch) {
  const td_product *product = job->product;
  size_t height = (size_t)product->patches->axes[1].output_size;
  size_t width = (size_t)product->patches->axes[2].output_size;
  for (size_t square = first, count; square < end; square += count) {
    corner at = corner_of(job, square);
    count = td_min(end - square, job->across - square % job->across);
    for (size_t y = at.y; y < td_min(at.y + product->winograd, height); y++) {
      size_t row = (at.image * height + y) * width + at.x;
      td_run_map(product->epilogue, job->frame,
                 (td_map_region){row / product->rows, row % product->rows,
                                 td_min(count * product->winograd, width - at.x), column,
                                 td_panel_columns(product, column), NULL},
                 scratch);
    }
  }
}

static void multiply_points(const td_product *product, td_panel *panel, size_t column,
                            float *sums) {
  size_t width = product->kernels->panel_width;
  const float *packed = product->packed->constant;
  size_t next_column = column + width < product->columns ? column + width : 0;
  panel->columns = td_panel_columns(product, column);
  for (size_t point = 0; point < product->items; point++) {
    bool is_last = point + 1 == product->items;
    panel->input_offset = point * product->depth;
    panel->weights = packed + td_panel_offset(product, point, column);
    panel->upcoming =
        packed + td_panel_offset(product, is_last ? 0 : point + 1, is_last ? next_column : column);
    panel->out = sums + point * width;
    panel->destination = panel->out;
    product->kernels->multiply(panel);
  }
}

/* The squares of one task. Those that do not go direct have their points among the inputs. */
typedef struct {
  size_t first, count;
  td_square_check checks[MOST_SQUARES];
  const float *inputs[MOST_SQUARES];
  size_t input_count;
} band_of_squares;

static void transform_inputs(const winograd_job *job, band_of_squares *band, float *points) {
  const td_product *product = job->product;
  for (size_t i = 0; i < band->count; i++) {
    const float *pixels[TD_MOST_POINTS];
    find_pixels(job, corner_of(job, band->first + i), pixels);
    band->checks[i] = td_check_square(product, pixels);
    if (band->checks[i].is_direct)
      continue;
    product->kernels->to_points(product->winograd, pixels, product->depth, points);
    band->inputs[band->input_count++] = points;
    points += square_stride(product, product->depth);
  }
}

static void write_results(const winograd_job *job, const band_of_squares *band, size_t column,
                          const float *sums) {
  const td_product *product = job->product;
  for (size_t i = 0; i < band->count; i++) {
    corner at = corner_of(job, band->first + i);
    if (band->checks[i].is_direct) {
      convolve_directly(job, at, column);
      continue;
    }
    td_square square = place_square(job, at, column);
    square.points = sums;
    square.zero_sums = band->checks[i].zero_sums;
    product->kernels->from_points(&square);
    sums += square_stride(product, product->kernels->panel_width);
  }
}

static void run_task(void *context, size_t task, size_t thread_index) {
  const winograd_job *job = context;
  const td_product *product = job->product;
  size_t width = product->kernels->panel_width;
  float *points = (float *)td_scratch(job->frame, thread_index);
  float *sums = points + floats_in_scratch(product, 1);
  band_of_squares band = {.first = task / job->panel_groups * job->band_squares};
  band.count = td_min(job->squares - band.first, job->band_squares);
  transform_inputs(job, &band, points);
  td_panel panel = {.rows = band.input_count,
                    .taps = 1,
                    .depth = product->depth,
                    .subtotal_terms = product->subtotal_terms,
                    .inputs = band.inputs,
                    .tile_stride = TD_TILE_ROWS,
                    .out_stride = square_stride(product, width),
                    .destination_stride = square_stride(product, width) * sizeof(float),
                    .upcoming_size = product->depth * width * sizeof(float)};
  size_t column = task % job->panel_groups * job->panels_per_task * width;
  for (size_t end = td_min(column + job->panels_per_task * width, product->columns); column < end;
       column += width) {
    if (panel.rows)
      multiply_points(product, &panel, column, sums);
    write_results(job, &band, column, sums);
    if (product->epilogue)
      finish_squares(job, band.first, band.first + band.count, column,
                     (char *)(points + floats_in_scratch(product, 2)));
  }
}

bool td_run_winograd(const td_step *step, const td_frame *frame, td_error *err) {
  const td_product *product = (const td_product *)step;
  const td_patches *patches = product->patches;
  winograd_job job = {.product = product,
                      .frame = frame,
                      .down = td_divide_up((size_t)patches->axes[1].output_size, product->winograd),
                      .across =
                          td_divide_up((size_t)patches->axes[2].output_size, product->winograd)};
  job.squares = frame->requests * (size_t)patches->images * job.down * job.across;
  /* Threads that share a band each transform it, so they do that only when bands are too few. */
  size_t threads = td_pool_threads(frame->pool);
  size_t panels = td_divide_up(product->columns, product->kernels->panel_width);
  size_t bands = td_divide_up(job.squares, tallest_band(product));
  if (bands >= threads || panels == 1)
    bands = td_round_up(bands, threads);
  job.band_squares = td_divide_up(job.squares, bands);
  bands = td_divide_up(job.squares, job.band_squares);
  job.panels_per_task = td_divide_up(panels, td_divide_up(threads, bands));
  job.panel_groups = td_divide_up(panels, job.panels_per_task);
  return td_run_tasks(step, frame, bands * job.panel_groups, run_task, &job, err);
}
