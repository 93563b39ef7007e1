/* Depthwise convolution. Each line of results is cut into runs, which share a table of pointers to
 * their inputs, and each run into the strips that the kernel takes. */
#include "engine/runtime/steps/product.h"

enum { AXES = TD_MAX_SPATIAL_RANK, LONGEST_RUN = 8 * TD_STRIP_PIXELS, RUN_ELEMENTS = 4 << 10 };

/* How the kernel sees the window. One that it cannot slide has each tap as a line of its own. */
typedef struct {
  size_t lines, width, stride;
  size_t run, pointers; /* the most pixels in a run, and the pointers for each of its lines */
} strip_shape;

static strip_shape shape_of(const td_product *product) {
  const td_window_axis *across = &product->patches->axes[AXES - 1].window;
  bool slides = across->size % 2 && across->size > 1 && across->size <= TD_WIDEST_SLIDE &&
                across->stride <= 2 && across->dilation == 1;
  strip_shape shape = {.width = slides ? (size_t)across->size : 1,
                       .stride = slides ? (size_t)across->stride : 1};
  shape.lines = td_quotient(product->taps, shape.width);
  /* An epilogue's program should find the run's results still in the first-level cache. */
  shape.run = td_round_up(td_divide_up(RUN_ELEMENTS, product->columns), TD_STRIP_PIXELS);
  shape.run = td_min(shape.run, LONGEST_RUN);
  shape.pointers = (shape.run - 1) * shape.stride + shape.width;
  return shape;
}

static size_t table_size(strip_shape shape) {
  return td_round_up(shape.lines * shape.pointers * sizeof(float *), TD_ALIGNMENT);
}

size_t td_depthwise_scratch_size(const td_product *product) {
  return table_size(shape_of(product)) + (product->epilogue ? product->epilogue->scratch_size : 0);
}

/* line is NULL if it lies in the padding. */
static void point_along(const td_patches *patches, const float *line, int64_t at, int64_t step,
                        size_t count, const float **pointers) {
  const td_patch_axis across = patches->axes[AXES - 1];
  const float *zeros = patches->zeros;
  for (size_t i = 0; i < count; i++, at += step) {
    int64_t offset;
    pointers[i] = td_find_input(&across, at, &offset) && line ? line + offset : zeros;
  }
}

static void point_at_run(const td_patches *patches, strip_shape shape, const td_pixel *first,
                         size_t pixels, const float **table) {
  const td_patch_axis *axes = patches->axes;
  size_t count = (td_round_up(pixels, TD_STRIP_PIXELS) - 1) * shape.stride + shape.width;
  int64_t step = shape.width > 1 ? 1 : axes[2].window.stride;
  int64_t offsets[2];
  for (int64_t d = 0; d < axes[0].window.size; d++) {
    bool in_plane = td_find_tap(&axes[0], first->position[0], d, &offsets[0]);
    for (int64_t h = 0; h < axes[1].window.size; h++) {
      bool in_line = td_find_tap(&axes[1], first->position[1], h, &offsets[1]) && in_plane;
      const float *line = in_line ? first->image + offsets[0] + offsets[1] : NULL;
      for (int64_t w = 0; w < axes[2].window.size; w += (int64_t)shape.width) {
        point_along(patches, line, td_tap_place(&axes[2], first->position[2], w), step, count,
                    table);
        table += shape.pointers;
      }
    }
  }
}

static void convolve_run(const td_product *product, const td_frame *frame, strip_shape shape,
                         td_band run, char *scratch) {
  td_strip strip = {
      .channels = product->columns,
      .lines = shape.lines,
      .width = shape.width,
      .stride = shape.stride,
      .line_stride = shape.pointers,
      .weights = (const float *)td_slot_address(frame, &product->plain_weights, run.request)};
  for (size_t done = 0; done < run.rows; done += TD_STRIP_PIXELS) {
    size_t first = (run.request * product->rows + run.first_row + done) * product->columns;
    strip.pixels = td_min(run.rows - done, TD_STRIP_PIXELS);
    strip.inputs = (const float *const *)scratch + done * shape.stride;
    strip.out = (float *)td_address(frame, product->out, 0) + first;
    strip.epilogue = td_epilogue_at(product, frame, 0, first);
    product->kernels->depthwise(&strip);
  }
  if (product->epilogue)
    td_run_map(product->epilogue, frame,
               (td_map_region){run.request, run.first_row, run.rows, 0, product->columns, NULL},
               scratch + table_size(shape));
}

void td_run_depthwise_band(const td_product *product, const td_frame *frame, td_band band,
                           char *scratch) {
  strip_shape shape = shape_of(product);
  int64_t line_length = product->patches->axes[AXES - 1].output_size;
  for (size_t end = band.first_row + band.rows; band.first_row < end; band.first_row += band.rows) {
    td_pixel first = td_find_pixel(product, frame, band.request * product->rows + band.first_row);
    band.rows = td_min(td_min(end - band.first_row, shape.run),
                       (size_t)(line_length - first.position[AXES - 1]));
    point_at_run(product->patches, shape, &first, band.rows, (const float **)scratch);
    convolve_run(product, frame, shape, band, scratch);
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
  td_run_depthwise_band(job->product, job->frame, band, td_scratch(job->frame, thread_index));
}

bool td_run_depthwise(const td_step *step, const td_frame *frame, td_error *err) {
  const td_product *product = (const td_product *)step;
  size_t line_length = (size_t)product->patches->axes[AXES - 1].output_size;
  depthwise_job job = {product, frame, td_min(line_length, (size_t)4 * LONGEST_RUN), 0};
  job.band_rows *= td_divide_up(RUN_ELEMENTS, job.band_rows * product->columns);
  job.bands = td_divide_up(product->rows, job.band_rows);
  return td_run_tasks(step, frame, frame->requests * job.bands, run_task, &job, err);
}
