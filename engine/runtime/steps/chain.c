/* Planning a chain and running it. A task takes some rows through all stages, band by band. */
#include "engine/runtime/steps/chain.h"

#include "engine/kernels/strip.h"
#include "engine/runtime/steps/depthwise.h"
#include "engine/runtime/steps/steps.h"

enum {
  BAND_BYTES = 96 << 10,
  MOST_UNUSED = 16,         /* one row in so many, of the tiles that a band of lines is cut into */
  LARGEST_BAND = 320 << 10, /* in bytes, for the sake of whole lines or of a tall band */
  TALL_BAND = 48,           /* rows, which repay fetching the weights from the second-level cache */
  LONGEST_TASK_NS = 1000 * 1000,
  MANY_TASKS = 8, /* for each thread, so that they need not come out even */
};

typedef struct {
  const td_product *product; /* one of these two */
  const td_map *map;
  const td_buffer *out;
} chain_stage;

/* What lies between the first two stages, if the second is fed through its window. */
typedef struct {
  int64_t lines; /* 0 if there is no ring */
  size_t offset; /* in scratch */
  td_window_axis down;
  int64_t height; /* of the image that passes through it */
  size_t width;
} line_ring;

/* Scratch holds two bands, which the stages take turns to write, any ring, and then the stages'
 * own. With a ring, each image is a matrix. */
typedef struct {
  td_step step;
  chain_stage stages[TD_MAX_STAGES];
  size_t stage_count;
  size_t matrices, rows; /* for each request, and for each matrix */
  size_t band_rows, band_size;
  size_t band_unit; /* a band has a multiple of these rows, which fill every stage's tiles, */
  bool has_lines;   /* or else are one line of an image */
  line_ring ring;
  size_t own_scratch_size;
} chain_step;

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct {
  const chain_step *chain;
  const td_frame *frame;
  size_t task_rows, tasks; /* for each matrix */
} chain_job;

typedef struct {
  const chain_step *chain;
  td_frame frame;
  size_t request, matrix; /* the matrix is counted within its request */
  int64_t next_line;      /* for the ring */
} chain_task;

/* Rows are counted within their request, though a product counts them within each matrix. */
static void run_stage(const chain_task *task, size_t index, size_t first_row, size_t rows) {
  const td_product *product = task->chain->stages[index].product;
  const td_map *map = task->chain->stages[index].map;
  char *scratch = task->frame.bands + task->chain->own_scratch_size;
  if (product) {
    td_band band = {task->request, td_quotient(first_row, product->rows),
                    td_remainder(first_row, product->rows), rows};
    product->kind->run_band(product, &task->frame, band, scratch);
  } else {
    td_map_region region = {task->request, first_row, rows, 0, map->columns, NULL};
    td_run_map(map, &task->frame, region, scratch);
  }
}

/* Makes those lines that some lines of the second stage reach, and that the ring still lacks. */
static void fill_ring(chain_task *task, size_t first_line, size_t lines) {
  const line_ring *ring = &task->chain->ring;
  size_t image_rows = (size_t)ring->height * ring->width;
  size_t image_start = (task->request * task->chain->matrices + task->matrix) * image_rows;
  int64_t top = (int64_t)first_line * ring->down.stride - ring->down.pad_low;
  int64_t end = td_clamp(top + td_lines_reached(&ring->down, (int64_t)lines), ring->height);
  if (task->next_line < top)
    task->next_line = top;
  while (task->next_line < end) {
    size_t line = (size_t)task->next_line;
    size_t place = line % (size_t)ring->lines;
    size_t count = td_min((size_t)end - line, (size_t)ring->lines - place);
    task->frame.band_rows[0] = image_start + (line - place) * ring->width;
    run_stage(task, 0, task->matrix * image_rows + line * ring->width, count * ring->width);
    task->next_line += (int64_t)count;
  }
  task->frame.band_rows[0] = image_start;
}

static void run_band(chain_task *task, size_t row, size_t rows) {
  const chain_step *chain = task->chain;
  size_t first_row = task->matrix * chain->rows + row;
  if (chain->ring.lines)
    fill_ring(task, row / chain->band_unit, rows / chain->band_unit);
  for (size_t i = chain->ring.lines ? 1 : 0; i < chain->stage_count; i++) {
    const td_buffer *out = chain->stages[i].out;
    if (out->storage == TD_IN_BAND)
      task->frame.band_rows[out->band] = task->request * chain->matrices * chain->rows + first_row;
    run_stage(task, i, first_row, rows);
  }
}

static void run_task(void *context, size_t index, size_t thread_index) {
  const chain_job *job = context;
  const chain_step *chain = job->chain;
  size_t matrix = index / job->tasks;
  chain_task task = {chain, *job->frame, matrix / chain->matrices, matrix % chain->matrices, 0};
  task.frame.bands = td_scratch(job->frame, thread_index);
  size_t row = index % job->tasks * job->task_rows;
  for (size_t end = td_min(row + job->task_rows, chain->rows); row < end; row += chain->band_rows)
    run_band(&task, row, td_min(end - row, chain->band_rows));
}

/* For each matrix. A task is one band of tiles, but as many bands of lines as it can be, because
 * neighbouring tasks both make or fetch the lines between them. */
static size_t count_tasks(const chain_step *chain, size_t matrices, size_t threads) {
  size_t bands = td_divide_up(chain->rows, chain->band_rows);
  if (!chain->has_lines)
    return matrices == 1 ? td_round_up(bands, threads) : bands;
  double matrix_ns = td_step_cost_ns(&chain->step) / (double)chain->matrices;
  size_t tasks = (size_t)(matrix_ns / LONGEST_TASK_NS) + 1;
  while (matrices * tasks % threads != 0 && matrices * tasks < MANY_TASKS * threads)
    tasks++;
  return tasks;
}

static bool run_chain(const td_step *step, const td_frame *frame, td_error *err) {
  const chain_step *chain = (const chain_step *)step;
  size_t matrices = frame->requests * chain->matrices;
  size_t tasks = count_tasks(chain, matrices, td_pool_threads(frame->pool));
  chain_job job = {chain, frame, td_round_up(td_divide_up(chain->rows, tasks), chain->band_unit),
                   0};
  job.tasks = td_divide_up(chain->rows, job.task_rows);
  return td_run_tasks(step, frame, matrices * job.tasks, run_task, &job, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

static size_t row_bytes(const td_group *group) {
  return td_row_length(group->shape) * td_dtype_size(group->root->type.dtype);
}

static size_t common_multiple(size_t a, size_t b) {
  size_t multiple = a;
  while (multiple % b)
    multiple += a;
  return multiple;
}

/* What the stages ask of their bands. */
typedef struct {
  size_t matrix_rows, tile_rows;
  size_t widest_row;         /* in bytes, of the values that go from stage to stage row for row */
  const td_group *depthwise; /* the first such stage, or NULL */
} band_needs;

static bool survey_stages(td_planner *planner, const td_group *last, band_needs *needs) {
  *needs = (band_needs){.matrix_rows = 1, .tile_rows = 1, .widest_row = 1};
  for (const td_group *group = last; group && !td_feeds_window(group); group = group->producer) {
    if (group != last)
      needs->widest_row = td_max(needs->widest_row, row_bytes(group));
    needs->matrix_rows = td_max(needs->matrix_rows, td_matrix_rows(group));
    if (group->product && td_runs_as_depthwise(group->product)) {
      needs->depthwise = group;
    } else if (group->product) {
      const td_product_method *method = td_plan_method(planner, group->product);
      if (!method)
        return false;
      needs->tile_rows = common_multiple(needs->tile_rows, method->tile_rows);
    }
  }
  return true;
}

static void fit_bands_to_tiles(chain_step *chain, const band_needs *needs) {
  size_t unit = needs->tile_rows;
  chain->band_unit = unit;
  size_t fewest = needs->widest_row * TALL_BAND <= LARGEST_BAND ? TALL_BAND : TD_SHORTEST_BAND;
  chain->band_rows =
      td_max(BAND_BYTES / needs->widest_row / unit * unit, td_round_up(fewest, unit));
}

/* The depthwise kernel is fastest on whole pairs of lines. A band has as few of those as nearly
 * fill the other stages' tiles. */
static void fit_bands_to_lines(chain_step *chain, const band_needs *needs, size_t line_length) {
  size_t pair = TD_STRIP_LINES * line_length;
  size_t rows = td_round_up(TD_SHORTEST_BAND, pair);
  while (td_round_up(rows, needs->tile_rows) - rows > rows / MOST_UNUSED &&
         (rows + pair) * needs->widest_row <= LARGEST_BAND)
    rows += pair;
  chain->has_lines = true;
  chain->band_unit = line_length;
  chain->band_rows = rows;
}

/* Returns its size in bytes. */
static size_t plan_ring(chain_step *chain, const td_node *convolution) {
  const int64_t *input = convolution->operands[0]->type.dims;
  line_ring *ring = &chain->ring;
  *ring = (line_ring){.offset = 2 * chain->band_size,
                      .down = convolution->convolution->window[0],
                      .height = input[1],
                      .width = (size_t)input[2]};
  int64_t band_lines = (int64_t)(chain->band_rows / chain->band_unit);
  ring->lines = td_clamp(td_lines_reached(&ring->down, band_lines), ring->height);
  chain->rows /= (size_t)input[0];
  return td_round_up((size_t)(ring->lines * input[2] * input[3]) * sizeof(float), TD_ALIGNMENT);
}

/* 0 unless a stage is a depthwise convolution of images with several lines. */
static size_t find_line_length(const band_needs *needs) {
  const td_type *image = needs->depthwise ? needs->depthwise->shape : NULL;
  return image && image->rank > 3 ? (size_t)image->dims[image->rank - 2] : 0;
}

static bool size_bands(td_planner *planner, chain_step *chain, const td_group *last) {
  size_t all_rows = td_type_elements(last->shape) / td_row_length(last->shape);
  band_needs needs;
  if (!survey_stages(planner, last, &needs))
    return false;
  size_t line_length = find_line_length(&needs);
  bool has_ring = needs.depthwise && needs.depthwise->is_fed_through_window;
  bool lines_fit = TD_STRIP_LINES * line_length * needs.widest_row <= LARGEST_BAND;
  if (line_length && (lines_fit || has_ring))
    fit_bands_to_lines(chain, &needs, line_length);
  else
    fit_bands_to_tiles(chain, &needs);
  chain->rows = needs.matrix_rows;
  chain->band_size = td_round_up(chain->band_rows * needs.widest_row, TD_ALIGNMENT);
  chain->own_scratch_size = 2 * chain->band_size;
  if (has_ring)
    chain->own_scratch_size += plan_ring(chain, needs.depthwise->product);
  chain->matrices = all_rows / chain->rows;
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
  td_product *product = td_prepare_product(planner, group, out);
  if (!product)
    return false;
  if (group->is_fed_through_window)
    td_read_input_from_ring(product, (size_t)chain->ring.lines);
  stage->product = product;
  td_plan_scratch(planner, chain->own_scratch_size + td_product_scratch_size(product));
  add_costs(&chain->step, &product->step);
  return true;
}

static bool plan_map_stage(td_planner *planner, chain_step *chain, const td_group *group,
                           td_buffer *out, chain_stage *stage) {
  stage->map = td_compile_map(planner, group, &group->members, NULL, out);
  if (!stage->map)
    return false;
  td_plan_scratch(planner, chain->own_scratch_size + stage->map->scratch_size);
  add_costs(&chain->step, &(td_step){.origin = group->root->origin,
                                     .is_reference = stage->map->uses_reference,
                                     .flushes_subnormals = stage->map->flushes_subnormals,
                                     .flops = stage->map->flops,
                                     .bytes = stage->map->bytes});
  return true;
}

/* A map reads each block before it writes it. So it can keep to the band that it reads, which
 * leaves more of the cache to weights. */
static void choose_band(const chain_step *chain, const td_group *group, const td_buffer *input,
                        td_buffer *out) {
  bool is_in_place = input && !group->product && out->row_size == input->row_size;
  if (input)
    out->band = is_in_place ? input->band : 1 - input->band;
  out->life.offset = td_feeds_window(group) ? chain->ring.offset : out->band * chain->band_size;
}

/* Plans the stages before this one too. */
static bool plan_stage(td_planner *planner, chain_step *chain, const td_group *group,
                       size_t index) {
  if (group->producer && !plan_stage(planner, chain, group->producer, index - 1))
    return false;
  td_buffer *out = td_plan_write(planner, group->root, 0);
  if (!out)
    return false;
  bool is_last = index + 1 == chain->stage_count;
  if (!is_last) {
    out->storage = TD_IN_BAND;
    out->read_only = true;
    out->row_size = row_bytes(group);
  }
  if (group->producer) /* its band was counted as written and as read, but never leaves the cache */
    chain->step.bytes -= 2.0 * (double)td_type_bytes(&group->producer->root->type);
  chain_stage *stage = &chain->stages[index];
  stage->out = out;
  bool ok = group->product ? plan_product_stage(planner, chain, group, out, stage)
                           : plan_map_stage(planner, chain, group, out, stage);
  if (ok && !is_last)
    choose_band(chain, group, index ? chain->stages[index - 1].out : NULL, out);
  return ok;
}

bool td_plan_chain(td_planner *planner, const td_group *last) {
  chain_step *chain = TD_NEW(planner->arena, chain_step, 1, planner->err);
  if (!chain)
    return false;
  chain->step = (td_step){.run = run_chain, .kernel = "chain"};
  chain->stage_count = 1;
  for (const td_group *group = last->producer; group; group = group->producer)
    chain->stage_count++;
  return size_bands(planner, chain, last) &&
         plan_stage(planner, chain, last, chain->stage_count - 1) &&
         td_plan_add(planner, &chain->step);
}
