/* Several groups as one step, a band of rows at a time.
 *
 * Where each row of a large value goes only into the same row of the next, that value need never
 * exist whole. So attention stores no score matrix, and a depthwise convolution feeds its pointwise
 * one from the cache. The stages are ordinary products and maps, whose buffers are bands.
 *
 * The second stage may also be a depthwise convolution. Its band is then whole lines of an image,
 * and the first stage makes the lines that their windows reach, a few of them twice.
 */
#include "engine/graph/product_form.h"
#include "engine/runtime/steps/product.h"
#include "engine/runtime/steps/steps.h"

enum {
  LARGE_VALUE = 384 << 10,    /* in bytes; a smaller one stays in the cache anyway */
  CACHED_WEIGHTS = 768 << 10, /* for the whole chain, since every band goes through them all */
  BAND_BYTES = 96 << 10,
  SHORTEST_BAND = 24, /* rows */
  MAX_STAGES = 6,
  LARGE_IMAGE = 1 << 20, /* in bytes; it must be this large to repay making lines twice */
  WINDOW_BAND_BYTES = 512 << 10,
};

/* ---- Finding chains -------------------------------------------------------------------------- */

static size_t row_length(const td_type *type) {
  return type->rank ? (size_t)type->dims[type->rank - 1] : 1;
}

/* A band cannot span two of a product's matrices. 0 for a map, which has no such bounds. */
static size_t matrix_rows(const td_group *group) {
  return group->product ? td_form_of_product(group->product).rows : 0;
}

static bool can_run_in_bands(const td_group *group) {
  const td_node *product = group->product;
  if (!product)
    return group->has_rows && !td_is_per_row(group, group->root);
  return product->kind == TD_NODE_CONTRACT || td_runs_as_depthwise(product) ||
         (product->convolution->groups == 1 && !td_choose_winograd(product));
}

/* The lines of results in a band of a convolution that is fed through its window. 0 if it cannot
 * be, or if more than a quarter would be added to the work of its producer. */
static size_t lines_in_band(const td_node *product) {
  if (!product || !td_runs_as_depthwise(product) || product->type.rank != 4)
    return 0;
  const td_window_axis *down = &product->convolution->window[0];
  const int64_t *input = product->operands[0]->type.dims;
  int64_t line_bytes = input[2] * input[3] * (int64_t)sizeof(float);
  int64_t span = (down->size - 1) * down->dilation + 1;
  if (down->input_dilation > 1 || line_bytes * input[1] < LARGE_IMAGE ||
      WINDOW_BAND_BYTES / line_bytes < span || product->type.dims[2] > input[2])
    return 0;
  int64_t lines = (WINDOW_BAND_BYTES / line_bytes - span) / down->stride + 1;
  return 4 * (span - down->stride) <= lines * down->stride ? (size_t)lines : 0;
}

static bool feeds_window(const td_group *group) {
  return group->reader && group->reader->is_fed_through_window && group->reader->producer == group;
}

static bool should_feed_window(const td_group *group) {
  const td_group *reader = group->reader;
  return reader && group->is_product_input && lines_in_band(reader->product) && !group->producer &&
         group->product && group->product->kind == TD_NODE_CONVOLVE && can_run_in_bands(group) &&
         td_same_shape(group->shape, &reader->product->operands[0]->type);
}

static bool reads_row_for_row(const td_group *reader, const td_group *source) {
  const td_node *product = reader->product;
  if (source->is_product_input != (product != NULL))
    return false;
  for (int axis = 0; product && product->kind == TD_NODE_CONVOLVE && axis < product->type.rank - 2;
       axis++)
    if (!td_window_is_trivial(&product->convolution->window[axis]))
      return false;
  const td_type *read = product ? &product->operands[0]->type : reader->shape;
  return td_type_elements(read) == td_type_elements(source->shape) &&
         row_length(read) == row_length(source->shape);
}

static size_t constant_weight_bytes(const td_group *group) {
  const td_node *weights = group->product ? group->product->operands[1] : NULL;
  return weights && td_is_constant(weights) ? td_type_bytes(&weights->type) : 0;
}

/* Whether group, and the chain that ends in it, can go on into its reader with profit. */
static bool should_feed(const td_group *group) {
  const td_group *reader = group->reader;
  bool is_large = td_type_bytes(&group->root->type) >= LARGE_VALUE;
  if (!reader || reader->producer || feeds_window(reader) ||
      !(is_large || group->is_fed_through_window) || !can_run_in_bands(group) ||
      !can_run_in_bands(reader) || !reads_row_for_row(reader, group))
    return false;
  size_t stages = 1;
  size_t weights = constant_weight_bytes(reader);
  size_t rows = matrix_rows(reader);
  for (const td_group *stage = group; stage; stage = stage->producer) {
    size_t own_rows = feeds_window(stage) ? 0 : matrix_rows(stage);
    if (rows && own_rows && own_rows != rows)
      return false;
    rows = td_max(rows, own_rows);
    weights += constant_weight_bytes(stage);
    stages++;
  }
  return rows >= 2 * SHORTEST_BAND && weights <= CACHED_WEIGHTS && stages <= MAX_STAGES;
}

/* Windows go first, because they save the largest values. */
void td_link_chains(const td_groups *groups) {
  for (size_t i = 0; i < groups->count; i++)
    if (should_feed_window(groups->items[i])) {
      groups->items[i]->reader->producer = groups->items[i];
      groups->items[i]->reader->is_fed_through_window = true;
    }
  for (size_t i = 0; i < groups->count; i++)
    if (should_feed(groups->items[i]))
      groups->items[i]->reader->producer = groups->items[i];
}

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct {
  const td_product *product; /* one of these two */
  const td_map *map;
} chain_stage;

/* Scratch holds two bands, which the stages take turns to write, and then the stages' own. */
typedef struct {
  td_step step;
  chain_stage stages[MAX_STAGES];
  size_t stage_count;
  size_t matrices, rows; /* for each request, and for each matrix */
  size_t band_rows, band_size;
  size_t band_unit; /* a band has a multiple of these rows: whole tiles, or whole lines */

  /* If the second stage is fed through its window: that window down the image, and its images. */
  bool has_window;
  td_window_axis window;
  struct {
    int64_t height, width;
  } input, output;
} chain_step;

typedef struct {
  const chain_step *chain;
  const td_frame *frame;
  size_t band_rows, bands;
} chain_job;

/* The rows of the first stage that the windows of a band of the second one reach. */
static td_band reach_of(const chain_step *chain, td_band band) {
  const td_window_axis *window = &chain->window;
  int64_t line = (int64_t)band.first_row / chain->output.width;
  int64_t lines = (int64_t)band.rows / chain->output.width;
  int64_t image = line / chain->output.height;
  int64_t top = line % chain->output.height * window->stride - window->pad_low;
  int64_t bottom = top + (lines - 1) * window->stride + (window->size - 1) * window->dilation;
  int64_t first = td_clamp(top, chain->input.height);
  int64_t end = td_clamp(bottom + 1, chain->input.height);
  band.first_row = (size_t)((image * chain->input.height + first) * chain->input.width);
  band.rows = (size_t)((end - first) * chain->input.width);
  return band;
}

static void run_stage(const chain_stage *stage, const td_frame *frame, td_band band,
                      char *scratch) {
  if (stage->product)
    stage->product->kind->run_band(stage->product, frame, band, scratch);
  else
    td_run_map(
        stage->map, frame,
        (td_map_region){band.request, band.first_row, band.rows, 0, stage->map->columns, NULL},
        scratch);
}

/* A product counts rows within each of its matrices, and a map within each request. */
static void run_band(void *context, size_t task, size_t thread_index) {
  const chain_job *job = context;
  const chain_step *chain = job->chain;
  size_t matrix = task / job->bands;
  size_t row = task % job->bands * job->band_rows;
  td_band whole = {.request = matrix / chain->matrices,
                   .first_row = matrix % chain->matrices * chain->rows + row,
                   .rows = td_min(chain->rows - row, job->band_rows)};
  td_frame frame = *job->frame;
  frame.bands = td_scratch(&frame, thread_index);
  for (size_t i = 0; i < chain->stage_count; i++) {
    const td_product *product = chain->stages[i].product;
    bool makes_lines = i == 0 && chain->has_window;
    td_band band = makes_lines ? reach_of(chain, whole) : whole;
    size_t request_rows = makes_lines ? product->rows : chain->matrices * chain->rows;
    frame.band_rows[i % 2] = band.request * request_rows + band.first_row;
    if (product) {
      band.item = td_quotient(band.first_row, product->rows);
      band.first_row -= band.item * product->rows;
    }
    run_stage(&chain->stages[i], &frame, band, frame.bands + 2 * chain->band_size);
  }
}

static bool run_chain(const td_step *step, const td_frame *frame, td_error *err) {
  const chain_step *chain = (const chain_step *)step;
  size_t matrices = frame->requests * chain->matrices;
  size_t bands = td_divide_up(chain->rows, chain->band_rows);
  if (matrices == 1)
    bands = td_round_up(bands, td_pool_threads(frame->pool));
  chain_job job = {chain, frame, td_round_up(td_divide_up(chain->rows, bands), chain->band_unit),
                   0};
  job.bands = td_divide_up(chain->rows, job.band_rows);
  return td_run_tasks(step, frame, matrices * job.bands, run_band, &job, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

static size_t row_bytes(const td_group *group) {
  return row_length(group->shape) * td_dtype_size(group->root->type.dtype);
}

/* Each image is then a matrix, and a band is whole lines of it. */
static void fit_bands_to_window(chain_step *chain, const td_node *convolution) {
  const td_type *input = &convolution->operands[0]->type;
  chain->has_window = true;
  chain->window = convolution->convolution->window[0];
  chain->input.height = input->dims[1];
  chain->input.width = input->dims[2];
  chain->output.height = convolution->type.dims[1];
  chain->output.width = convolution->type.dims[2];
  chain->rows = (size_t)(chain->output.height * chain->output.width);
  chain->band_unit = (size_t)chain->output.width;
  chain->band_rows = lines_in_band(convolution) * chain->band_unit;
}

static bool fit_bands_to_tiles(td_planner *planner, chain_step *chain, const td_group *last,
                               size_t widest_row) {
  chain->rows = 1;
  chain->band_unit = 1;
  for (const td_group *group = last; group; group = group->producer) {
    if (!group->product)
      continue;
    const td_product_method *method = td_plan_method(planner, group->product);
    if (!method)
      return false;
    chain->rows = td_max(chain->rows, matrix_rows(group));
    chain->band_unit = td_max(chain->band_unit, method->tile_rows);
  }
  size_t unit = chain->band_unit;
  chain->band_rows =
      td_max(BAND_BYTES / widest_row / unit * unit, td_round_up(SHORTEST_BAND, unit));
  return true;
}

static bool size_bands(td_planner *planner, chain_step *chain, const td_group *last) {
  size_t all_rows = td_type_elements(last->shape) / row_length(last->shape);
  size_t widest_row = 1; /* in bytes, of the values that go from stage to stage row for row */
  const td_node *windowed = NULL;
  for (const td_group *group = last; group; group = group->producer) {
    chain->stage_count++;
    if (group->is_fed_through_window)
      windowed = group->product;
    if (group != last && !feeds_window(group))
      widest_row = td_max(widest_row, row_bytes(group));
  }
  if (windowed)
    fit_bands_to_window(chain, windowed);
  else if (!fit_bands_to_tiles(planner, chain, last, widest_row))
    return false;
  chain->matrices = all_rows / chain->rows;
  size_t size = td_max(chain->band_rows * widest_row, windowed ? WINDOW_BAND_BYTES : 0);
  chain->band_size = td_round_up(size, TD_ALIGNMENT);
  return true;
}

static void add_costs(td_step *whole, const td_step *part) {
  if (part->flops > whole->flops)
    whole->origin = part->origin;
  whole->flops += part->flops;
  whole->bytes += part->bytes;
  whole->is_reference |= part->is_reference;
  whole->flushes_subnormals |= part->flushes_subnormals;
}

static bool plan_product_stage(td_planner *planner, chain_step *chain, const td_group *group,
                               td_buffer *out, chain_stage *stage) {
  stage->product = td_prepare_product(planner, group, out);
  if (!stage->product)
    return false;
  td_plan_scratch(planner, 2 * chain->band_size + td_product_scratch_size(stage->product));
  add_costs(&chain->step, &stage->product->step);
  return true;
}

static bool plan_map_stage(td_planner *planner, chain_step *chain, const td_group *group,
                           td_buffer *out, chain_stage *stage) {
  stage->map = td_compile_map(planner, group, &group->members, NULL, out);
  if (!stage->map)
    return false;
  td_plan_scratch(planner, 2 * chain->band_size + stage->map->scratch_size);
  add_costs(&chain->step, &(td_step){.origin = group->root->origin,
                                     .is_reference = stage->map->uses_reference,
                                     .flushes_subnormals = stage->map->flushes_subnormals,
                                     .flops = stage->map->flops,
                                     .bytes = stage->map->bytes});
  return true;
}

/* Plans the stages before this one too. */
static bool plan_stage(td_planner *planner, chain_step *chain, const td_group *group,
                       size_t index) {
  if (group->producer && !plan_stage(planner, chain, group->producer, index - 1))
    return false;
  td_buffer *out = td_plan_write(planner, group->root, 0);
  if (out && index + 1 < chain->stage_count) {
    out->storage = TD_IN_BAND;
    out->read_only = true;
    out->band = index % 2;
    out->life.offset = out->band * chain->band_size;
    out->row_size = row_bytes(group);
  }
  if (group->producer) /* its band was counted as written and as read, but never leaves the cache */
    chain->step.bytes -= 2.0 * (double)td_type_bytes(&group->producer->root->type);
  if (group->product)
    return plan_product_stage(planner, chain, group, out, &chain->stages[index]);
  return plan_map_stage(planner, chain, group, out, &chain->stages[index]);
}

bool td_plan_chain(td_planner *planner, const td_group *last) {
  chain_step *chain = TD_NEW(planner->arena, chain_step, 1, planner->err);
  if (!chain)
    return false;
  chain->step = (td_step){.run = run_chain, .kernel = "chain"};
  return size_bands(planner, chain, last) &&
         plan_stage(planner, chain, last, chain->stage_count - 1) &&
         td_plan_add(planner, &chain->step);
}
