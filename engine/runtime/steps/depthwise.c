/* Depthwise convolution in f32. Each line of results is cut into runs, which share a table of
 * pointers to their inputs, and each run into the strips that the kernel takes. */
#include "engine/graph/product_form.h"
#include "engine/runtime/steps/patches.h"
#include "engine/runtime/steps/product.h"

enum { AXES = TD_MAX_SPATIAL_RANK, LONGEST_RUN = 8 * TD_STRIP_PIXELS, RUN_ELEMENTS = 4 << 10 };

/* How the kernel sees the window. One that it cannot slide has each tap as a line of its own. */
typedef struct {
  size_t lines, width, stride;
  size_t run;      /* the most pixels in a run */
  size_t pointers; /* for each line of a run */
} strip_shape;

typedef struct {
  td_product product;
  const td_kernels *kernels;
  const td_patches *patches;
  size_t channels;
  td_slot weights;
  strip_shape shape;
} depthwise_step;

/* ---- Running --------------------------------------------------------------------------------- */

/* line is NULL if it lies in the padding. */
static void point_along(const td_patches *patches, const char *line, int64_t at, int64_t step,
                        size_t count, const float **pointers) {
  const td_patch_axis across = patches->axes[AXES - 1];
  const float *zeros = patches->zeros;
  for (size_t i = 0; i < count; i++, at += step) {
    int64_t offset;
    pointers[i] =
        td_find_input(&across, at, &offset) && line ? (const float *)(line + offset) : zeros;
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
      const char *line = in_line ? first->image + offsets[0] + offsets[1] : NULL;
      for (int64_t w = 0; w < axes[2].window.size; w += (int64_t)shape.width) {
        point_along(patches, line, td_tap_place(&axes[2], first->position[2], w), step, count,
                    table);
        table += shape.pointers;
      }
    }
  }
}

static void convolve_run(const depthwise_step *depthwise, const td_frame *frame, td_band run,
                         char *scratch) {
  const td_product *product = &depthwise->product;
  strip_shape shape = depthwise->shape;
  td_strip strip = {.channels = depthwise->channels,
                    .lines = shape.lines,
                    .width = shape.width,
                    .stride = shape.stride,
                    .line_stride = shape.pointers,
                    .weights =
                        (const float *)td_slot_address(frame, &depthwise->weights, run.request)};
  for (size_t done = 0; done < run.rows; done += TD_STRIP_PIXELS) {
    size_t first = (run.request * product->rows + run.first_row + done) * depthwise->channels;
    strip.pixels = td_min(run.rows - done, TD_STRIP_PIXELS);
    strip.inputs = (const float *const *)scratch + done * shape.stride;
    strip.out = (float *)td_address(frame, product->out, 0) + first;
    strip.epilogue = td_epilogue_at(product, frame, 0, first);
    depthwise->kernels->depthwise(&strip);
  }
  if (product->map)
    td_run_map(product->map, frame,
               (td_map_region){run.request, run.first_row, run.rows, 0, depthwise->channels, NULL},
               scratch + product->own_scratch_size);
}

static void run_band(const td_product *product, const td_frame *frame, td_band band,
                     char *scratch) {
  const depthwise_step *depthwise = (const depthwise_step *)product;
  strip_shape shape = depthwise->shape;
  int64_t line_length = depthwise->patches->axes[AXES - 1].output_size;
  for (size_t end = band.first_row + band.rows; band.first_row < end; band.first_row += band.rows) {
    td_pixel first =
        td_find_pixel(depthwise->patches, frame, band.request * product->rows + band.first_row);
    band.rows = td_min(td_min(end - band.first_row, shape.run),
                       (size_t)(line_length - first.position[AXES - 1]));
    point_at_run(depthwise->patches, shape, &first, band.rows, (const float **)scratch);
    convolve_run(depthwise, frame, band, scratch);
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

static bool run_depthwise(const td_step *step, const td_frame *frame, td_error *err) {
  const depthwise_step *depthwise = (const depthwise_step *)step;
  const td_product *product = &depthwise->product;
  size_t line_length = (size_t)depthwise->patches->axes[AXES - 1].output_size;
  depthwise_job job = {product, frame, td_min(line_length, (size_t)4 * LONGEST_RUN), 0};
  job.band_rows *= td_divide_up(RUN_ELEMENTS, job.band_rows * depthwise->channels);
  job.bands = td_divide_up(product->rows, job.band_rows);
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

static strip_shape choose_shape(const td_patches *patches, size_t channels) {
  const td_window_axis *across = &patches->axes[AXES - 1].window;
  bool slides = across->size % 2 && across->size > 1 && across->size <= TD_WIDEST_SLIDE &&
                across->stride <= 2 && across->dilation == 1;
  strip_shape shape = {.width = slides ? (size_t)across->size : 1,
                       .stride = slides ? (size_t)across->stride : 1};
  shape.lines = patches->taps / shape.width;
  /* An epilogue's program should find the run's results still in the first-level cache. */
  shape.run = td_round_up(td_divide_up(RUN_ELEMENTS, channels), TD_STRIP_PIXELS);
  shape.run = td_min(shape.run, LONGEST_RUN);
  shape.pointers = (shape.run - 1) * shape.stride + shape.width;
  return shape;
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
  depthwise->channels = product->out_stride;
  depthwise->shape = choose_shape(depthwise->patches, depthwise->channels);
  depthwise->weights = td_plan_read_dense(planner, node->operands[1]);
  return depthwise->weights.buffer != NULL;
}

/* Scratch holds a run's pointers. */
static size_t lay_out_scratch(td_product *product) {
  strip_shape shape = ((const depthwise_step *)product)->shape;
  return td_round_up(shape.lines * shape.pointers * sizeof(float *), TD_ALIGNMENT);
}

const td_product_kind td_depthwise_kind = {
    .name = "depthwise",
    .name_with_epilogue = "depthwise+epilogue",
    .name_with_map = "depthwise+map",
    .size = sizeof(depthwise_step),
    .plan = plan_depthwise,
    .lay_out_scratch = lay_out_scratch,
    .run = run_depthwise,
    .run_band = run_band,
};
