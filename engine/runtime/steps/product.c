/* Running a product. A task is a band of rows times a few panels. It takes the summed axis in
 * stretches, so that the band's inputs and one stretch of one panel stay in the second-level cache.
 *
 * A sum of floats has three levels, so that its error does not grow with its length. The kernel
 * adds up a stretch from subtotals. The stretch is added to the stored sums, and those are carried
 * into totals every so often. The cuts depend only on the shape of one request. */
#include "engine/runtime/steps/product.h"

#include "engine/base/sum.h"

enum {
  STRETCH = 640,                 /* the longest, in elements of the summed axis */
  CACHED_WEIGHTS = 384 << 10,    /* up to this many bytes, weights stay cached from band to band */
  SHORT_BAND = 8 * TD_TILE_ROWS, /* rows, when they do */
  TALL_BAND = 44 * TD_TILE_ROWS, /* rows, when each band must fetch or widen them again */
  BAND_POINTERS = 16 << 10,
  PARTIAL_SUMS = 64 << 10, /* the most that a task keeps between stretches */
  TASKS_PER_THREAD = 4,
  STRETCHES_PER_CARRY = 16,
  /* Terms in a kernel's subtotal. A thin product waits for memory, and so can afford more cuts. */
  LONG_SUBTOTAL = 128,
  SHORT_SUBTOTAL = 32,
  THIN = 16, /* rows or columns */
};

typedef struct {
  size_t first_tap, taps, first_k, depth;
  size_t index;
} stretch;

/* The size of the parts when total is cut evenly into as few as possible of at most `most`. */
static size_t even_part(size_t total, size_t most) {
  return td_divide_up(total, td_divide_up(total, most));
}

static stretch first_stretch(const td_product *product) {
  if (td_product_sums_at_once(product))
    return (stretch){.taps = product->taps, .depth = product->depth};
  if (product->depth > STRETCH)
    return (stretch){.taps = 1, .depth = even_part(product->depth, STRETCH)};
  return (stretch){.taps = even_part(product->taps, STRETCH / product->depth),
                   .depth = product->depth};
}

/* Its taps are 0 past the end. */
static stretch next_stretch(const td_product *product, stretch full, stretch part) {
  part.index++;
  part.first_k += part.depth;
  if (part.first_k == product->depth) {
    part.first_k = 0;
    part.first_tap += part.taps;
  }
  part.taps = td_min(full.taps, product->taps - part.first_tap);
  part.depth = td_min(full.depth, product->depth - part.first_k);
  return part;
}

bool td_product_sums_at_once(const td_product *product) {
  return product->winograd || product->depthwise || product->taps * product->depth <= STRETCH;
}

/* Whole taps, or even parts of one, since the kernel is fastest between the ends of taps. */
size_t td_choose_subtotal(const td_product *product) {
  bool is_thin = product->rows <= THIN || product->columns <= THIN;
  size_t most = is_thin ? SHORT_SUBTOTAL : LONG_SUBTOTAL;
  size_t depth = first_stretch(product).depth;
  return depth > most ? even_part(depth, most) : most / depth * depth;
}

/* Whether the stored sums take so many stretches that they are carried into totals. */
static bool has_totals(const td_product *product) {
  stretch full = first_stretch(product);
  size_t stretches =
      td_divide_up(product->taps, full.taps) * td_divide_up(product->depth, full.depth);
  return product->sums_floats && stretches > STRETCHES_PER_CARRY;
}

static size_t tallest_band(const td_product *product) {
  size_t weights = product->taps * product->depth * product->columns * sizeof(float);
  size_t rows = weights <= CACHED_WEIGHTS && !product->widen ? SHORT_BAND : TALL_BAND;
  return td_min(rows, td_round_up(td_divide_up(BAND_POINTERS, product->taps), TD_TILE_ROWS));
}

/* The most panels whose unfinished sums a task may keep. */
static size_t most_panels(const td_product *product, size_t rows) {
  size_t width = product->kernels->panel_width;
  return td_product_sums_at_once(product) ? td_divide_up(product->columns, width)
                                          : td_divide_up(PARTIAL_SUMS, rows * width);
}

/* Where each part of a thread's scratch starts, after the band's pointers. */
typedef struct {
  size_t weights, sums, totals, epilogue;
} scratch_layout;

static scratch_layout lay_out_scratch(const td_product *product) {
  size_t rows = tallest_band(product);
  size_t panel_row = product->kernels->panel_width * sizeof(float);
  size_t partial_sums = td_product_sums_at_once(product) ? 0 : PARTIAL_SUMS * sizeof(float);
  size_t sums = td_round_up(rows * panel_row + partial_sums, TD_ALIGNMENT);
  scratch_layout at = {.weights =
                           td_round_up(rows * product->taps * sizeof(float *), TD_ALIGNMENT)};
  at.sums = at.weights + (product->widen ? STRETCH * panel_row : 0);
  at.totals = at.sums + (product->sums_in_scratch ? sums : 0);
  at.epilogue = at.totals + (has_totals(product) ? sums : 0);
  return at;
}

size_t td_product_scratch_size(const td_product *product) {
  if (product->winograd || product->depthwise)
    return (product->winograd ? td_winograd_scratch_size : td_depthwise_scratch_size)(product);
  return lay_out_scratch(product).epilogue +
         (product->epilogue ? product->epilogue->scratch_size : 0);
}

/* ---- Tasks ----------------------------------------------------------------------------------- */

typedef struct {
  const td_product *product;
  const td_frame *frame;
  size_t rows; /* of one matrix: those of all requests, if they share their weights and layout */
  size_t band_rows, bands, panels_per_task, panel_groups;
} product_job;

typedef struct {
  const td_product *product;
  const td_frame *frame;
  size_t item, first_row, rows; /* rows are counted on from one request into the next */
  size_t first_column, end_column;
  const char *packed;
  size_t first_result; /* the offset in out of the band's first row, for this item */
  char *scratch;
  scratch_layout in_scratch;
} task;

size_t td_panel_columns(const td_product *product, size_t column) {
  return td_min(product->columns - column, product->kernels->panel_width);
}

static size_t packed_width(const td_product *product, size_t column) {
  return td_round_up(td_panel_columns(product, column), product->kernels->lanes);
}

static const void *packed_at(const task *work, size_t column, stretch part) {
  const td_product *product = work->product;
  size_t offset = td_panel_offset(product, work->item, column) +
                  (part.first_tap * product->depth + part.first_k) * packed_width(product, column);
  return work->packed + offset * td_packed_element_size(product);
}

static const float *fetch_weights(const task *work, size_t column, stretch part) {
  const void *packed = packed_at(work, column, part);
  if (!work->product->widen)
    return packed;
  float *wide = (float *)(work->scratch + work->in_scratch.weights);
  size_t count = part.taps * part.depth * packed_width(work->product, column);
  work->product->widen(&(td_block_call){1, count, wide, 0, {{packed, 0, false}}});
  return wide;
}

/* The weights that this thread will most likely want after these. */
static const void *guess_upcoming(const task *work, size_t column, stretch part, stretch next) {
  const td_product *product = work->product;
  if (work->frame->is_odd_iteration)
    return column ? packed_at(work, column - product->kernels->panel_width, part) : NULL;
  column += product->kernels->panel_width;
  if (column < work->end_column)
    return packed_at(work, column, part);
  if (next.taps)
    return packed_at(work, work->first_column, next);
  if (column < product->columns)
    return packed_at(work, column, (stretch){0});
  bool is_last_band = work->first_row + work->rows == work->frame->requests * product->rows;
  return is_last_band ? product->upcoming_weights : packed_at(work, 0, (stretch){0});
}

static size_t first_channel(const task *work) {
  return work->product->patches ? work->item * work->product->columns : 0;
}

td_epilogue td_epilogue_at(const td_product *product, const td_frame *frame, size_t channel,
                           size_t offset) {
  td_epilogue epilogue = product->in_tile;
  if (epilogue.bias)
    epilogue.bias += channel;
  if (product->residual)
    epilogue.residual = (const float *)td_address(frame, product->residual, 0) + offset;
  return epilogue;
}

static td_dequantiser dequantiser_at(const td_product *product, size_t channel) {
  const td_dequantiser *whole = &product->dequantiser;
  return (td_dequantiser){whole->excess ? whole->excess + channel : NULL,
                          whole->scale ? whole->scale + channel : NULL};
}

static void place_sums(const task *work, size_t column, bool is_last, td_panel *panel) {
  const td_product *product = work->product;
  size_t size = product->result_size;
  char *results = td_address(work->frame, product->out, 0) + (work->first_result + column) * size;
  if (product->sums_in_scratch) {
    panel->out =
        (float *)(work->scratch + work->in_scratch.sums) +
        (td_product_sums_at_once(product) ? 0 : (column - work->first_column) * work->rows);
    panel->out_stride = panel->columns;
  } else {
    panel->out = (float *)results;
    panel->out_stride = product->out_stride;
  }
  panel->destination = is_last || !product->sums_in_scratch ? results : NULL;
  panel->destination_stride = product->out_stride * size;
}

/* Comes before a stretch. Before the last one, the totals go back into the stored sums. */
static void carry_sums(const task *work, size_t column, size_t stretches_done, bool is_last,
                       const td_panel *panel) {
  if (stretches_done < STRETCHES_PER_CARRY || (stretches_done % STRETCHES_PER_CARRY && !is_last))
    return;
  float *total = (float *)(work->scratch + work->in_scratch.totals) +
                 (column - work->first_column) * work->rows;
  for (size_t row = 0; row < panel->rows; row++) {
    float *sums = panel->out + row * panel->out_stride;
    for (size_t i = 0; i < panel->columns; i++, total++) {
      if (stretches_done == STRETCHES_PER_CARRY)
        *total = 0;
      td_carry_f32(total, &sums[i]);
      if (is_last)
        sums[i] += *total;
    }
  }
}

static void run_epilogue_program(const task *work, size_t column, const td_panel *panel) {
  const td_product *product = work->product;
  char *scratch = work->scratch + work->in_scratch.epilogue;
  td_map_region region = {.first_column = first_channel(work) + column, .columns = panel->columns};
  for (size_t done = 0; done < work->rows; done += region.rows) {
    region.request = td_quotient(work->first_row + done, product->rows);
    size_t row = work->first_row + done - region.request * product->rows;
    region.first_row = product->patches ? row : work->item * product->rows + row;
    region.rows = td_min(work->rows - done, product->rows - row);
    region.seed = product->sums_in_scratch ? panel->out + done * panel->columns : NULL;
    td_run_map(product->epilogue, work->frame, region, scratch);
  }
}

static void run_panel(const task *work, size_t column, stretch part, stretch next) {
  const td_product *product = work->product;
  size_t group_start = product->patches ? work->item * product->depth : 0;
  td_panel panel = {.rows = work->rows,
                    .columns = td_panel_columns(product, column),
                    .taps = part.taps,
                    .depth = part.depth,
                    .subtotal_terms = product->subtotal_terms,
                    .inputs = (const float *const *)work->scratch + part.first_tap * TD_TILE_ROWS,
                    .tile_stride = product->taps * TD_TILE_ROWS,
                    .input_offset = group_start + part.first_k,
                    .weights = fetch_weights(work, column, part),
                    .resume = part.index > 0};
  place_sums(work, column, !next.taps, &panel);
  if (product->sums_floats)
    carry_sums(work, column, part.index, !next.taps, &panel);
  panel.upcoming = guess_upcoming(work, column, part, next);
  if (panel.upcoming)
    panel.upcoming_size =
        part.taps * part.depth * product->kernels->panel_width * td_packed_element_size(product);
  if (!next.taps) {
    size_t channel = first_channel(work) + column;
    panel.dequantiser = dequantiser_at(product, channel);
    panel.epilogue = td_epilogue_at(product, work->frame, channel, work->first_result + column);
  }
  product->multiply(&panel);
  if (!next.taps && product->epilogue)
    run_epilogue_program(work, column, &panel);
}

static void run_panels(const td_product *product, const td_frame *frame, td_band band,
                       size_t first_column, size_t columns, char *scratch) {
  task work = {.product = product,
               .frame = frame,
               .item = band.item,
               .first_row = band.request * product->rows + band.first_row,
               .rows = band.rows,
               .first_column = first_column,
               .end_column = td_min(first_column + columns, product->columns),
               .packed = td_address(frame, product->packed, band.request),
               .scratch = scratch,
               .in_scratch = lay_out_scratch(product)};
  size_t matrix = product->patches ? band.request : band.request * product->items + band.item;
  work.first_result =
      (matrix * product->rows + band.first_row) * product->out_stride + first_channel(&work);
  td_point_at_rows(product, frame, work.item, work.first_row, work.rows, (const float **)scratch);
  size_t width = product->kernels->panel_width;
  size_t panels = td_divide_up(work.end_column - first_column, width);
  stretch full = first_stretch(product);
  for (stretch part = full, next; part.taps; part = next) {
    next = next_stretch(product, full, part);
    /* A loop's weights may not all fit the cache. Going to and fro finds the latest still there. */
    for (size_t i = 0; i < panels; i++)
      run_panel(&work, first_column + width * (frame->is_odd_iteration ? panels - 1 - i : i), part,
                next);
  }
}

void td_run_product_band(const td_product *product, const td_frame *frame, td_band band,
                         char *scratch) {
  for (size_t end = band.first_row + band.rows; band.first_row < end; band.first_row += band.rows) {
    band.rows = td_min(end - band.first_row, tallest_band(product));
    size_t width = most_panels(product, band.rows) * product->kernels->panel_width;
    for (size_t column = 0; column < product->columns; column += width)
      run_panels(product, frame, band, column, width, scratch);
  }
}

static void run_task(void *context, size_t index, size_t thread_index) {
  const product_job *job = context;
  const td_product *product = job->product;
  size_t width = job->panels_per_task * product->kernels->panel_width;
  size_t matrix = index / job->panel_groups / job->bands;
  size_t row = index / job->panel_groups % job->bands * job->band_rows;
  td_band band = {matrix / product->items, matrix % product->items, row,
                  td_min(job->rows - row, job->band_rows)};
  run_panels(product, job->frame, band, index % job->panel_groups * width, width,
             td_scratch(job->frame, thread_index));
}

/* Threads divide the panels if the weights are large, so that each fetches only its share of them,
 * and else the rows. */
static void divide_work(product_job *job, size_t matrices, size_t threads) {
  const td_product *product = job->product;
  size_t panels = td_divide_up(product->columns, product->kernels->panel_width);
  size_t wanted = td_divide_up(threads > 1 ? TASKS_PER_THREAD * threads : 1, matrices);
  size_t bands = td_divide_up(job->rows, tallest_band(product));
  if (tallest_band(product) <= SHORT_BAND && job->rows >= wanted * 2 * TD_TILE_ROWS)
    bands = td_max(bands, wanted);
  else if (bands * panels < threads)
    bands = td_divide_up(threads, panels);
  job->band_rows = td_round_up(td_divide_up(job->rows, bands), TD_TILE_ROWS);
  job->bands = td_divide_up(job->rows, job->band_rows);

  job->panels_per_task = td_max(panels / td_divide_up(wanted, job->bands), 1);
  job->panels_per_task = td_min(job->panels_per_task, most_panels(product, job->band_rows));
  job->panels_per_task = even_part(panels, job->panels_per_task);
  job->panel_groups = td_divide_up(panels, job->panels_per_task);
}

bool td_run_product(const td_step *step, const td_frame *frame, td_error *err) {
  const td_product *product = (const td_product *)step;
  bool requests_share =
      product->packed->storage == TD_IN_CONSTANT && (product->patches || product->items == 1);
  size_t matrices = product->items * (requests_share ? 1 : frame->requests);
  product_job job = {.product = product,
                     .frame = frame,
                     .rows = product->rows * (requests_share ? frame->requests : 1)};
  divide_work(&job, matrices, td_pool_threads(td_pool_for_step(step, frame)));
  return td_run_tasks(step, frame, matrices * job.bands * job.panel_groups, run_task, &job, err);
}
