/* Running an indirect matrix product. A task is a band of rows times a few panels. It takes the
 * summed axis in blocks, so that the band's inputs and one block of one panel stay in the
 * second-level cache. td_summation says how the blocks are added up. */
#include "engine/runtime/steps/gemm_task.h"

enum { TASKS_PER_THREAD = 4 };

/* Its taps are 0 past the end. */
static td_depth_block next_block(const td_gemm *gemm, td_depth_block block) {
  block.index++;
  block.first_k += block.depth;
  if (block.first_k == gemm->depth) {
    block.first_k = 0;
    block.first_tap += block.taps;
  }
  block.taps = td_min(gemm->first_block.taps, gemm->taps - block.first_tap);
  block.depth = td_min(gemm->first_block.depth, gemm->depth - block.first_k);
  return block;
}

/* ---- Operands -------------------------------------------------------------------------------- */

static void point_at_matrix(const td_gemm_task *task, const void **table) {
  const td_gemm *gemm = task->gemm;
  const td_view *view = &gemm->input.view;
  int64_t size = (int64_t)gemm->input_size;
  int64_t start =
      view->offset + td_offset_of(task->item, gemm->batch.rank, gemm->batch.dims, view->strides);
  int64_t row_stride = view->strides[gemm->batch.rank] * size;
  size_t request = td_quotient(task->first_row, gemm->product.rows);
  size_t row = td_remainder(task->first_row, gemm->product.rows);
  for (size_t i = 0; i < task->rows; request++, row = 0) {
    const char *matrix = td_address(task->frame, gemm->input.buffer, request) + start * size;
    for (; i < task->rows && row < gemm->product.rows; i++, row++)
      table[i] = matrix + (int64_t)row * row_stride;
  }
}

static void point_at_inputs(const td_gemm_task *task) {
  const void **table = (const void **)task->scratch;
  if (task->gemm->patches)
    td_point_at_patches(task->gemm->patches, task->frame, task->first_row, task->rows, table);
  else
    point_at_matrix(task, table);
}

static td_panel_call call_on_inputs(const td_gemm_task *task, td_depth_block block) {
  const td_gemm *gemm = task->gemm;
  size_t group_start = gemm->patches ? task->item * gemm->depth : 0;
  return (td_panel_call){.rows = task->rows,
                         .taps = block.taps,
                         .depth = block.depth,
                         .subtotal_terms = gemm->subtotal_terms,
                         .resume = block.index > 0,
                         .inputs =
                             (const void *const *)task->scratch + block.first_tap * task->rows,
                         .tap_stride = task->rows,
                         .input_offset = group_start + block.first_k,
                         .packed_inputs = task->scratch + gemm->in_scratch.packed_inputs};
}

static td_weights_block weights_at(const td_gemm_task *task, size_t column, td_depth_block block) {
  return (td_weights_block){task->item, column, block.first_tap * task->gemm->depth + block.first_k,
                            block.taps * block.depth};
}

static const void *packed_at(const td_gemm_task *task, size_t column, td_depth_block block) {
  return task->packed + td_block_offset(&task->gemm->weights, weights_at(task, column, block));
}

/* The weights that this thread will most likely want after these. */
static const void *guess_upcoming(const td_gemm_task *task, size_t column, td_depth_block block,
                                  td_depth_block next) {
  const td_gemm *gemm = task->gemm;
  size_t width = gemm->weights.method->panel_width;
  if (task->frame->is_odd_iteration && !td_prefers_whole_panels(&gemm->weights, task->rows))
    return column ? packed_at(task, column - width, block) : NULL;
  column += width;
  if (column < task->end_column)
    return packed_at(task, column, block);
  if (next.taps)
    return packed_at(task, task->first_column, next);
  if (column < gemm->weights.columns)
    return packed_at(task, column, gemm->first_block);
  bool is_last_band = task->first_row + task->rows == task->frame->requests * gemm->product.rows;
  return is_last_band ? gemm->weights.upcoming : packed_at(task, 0, gemm->first_block);
}

/* ---- Tasks ----------------------------------------------------------------------------------- */

/* call is the block's, and keeps from one panel to the next what they have in common. */
static void run_panel(const td_gemm_task *task, size_t column, td_depth_block block,
                      td_depth_block next, td_panel_call *call) {
  const td_gemm *gemm = task->gemm;
  const td_packed_weights *weights = &gemm->weights;
  bool is_last = next.taps == 0;
  call->columns = td_panel_columns(weights, column);
  call->upcoming = guess_upcoming(task, column, block, next);
  size_t upcoming_terms = call->upcoming ? block.taps * block.depth : 0;
  call->upcoming_size = td_weights_size(weights, upcoming_terms, weights->panel_width);
  td_prepare_results(task, column, block.index, is_last, call);
  td_multiply_block(weights, task->packed, weights_at(task, column, block), call,
                    task->scratch + gemm->in_scratch.widened_weights);
  if (is_last && gemm->product.map)
    td_run_epilogue_program(task, column, call);
}

static void run_block(const td_gemm_task *task, td_depth_block block, td_depth_block next) {
  const td_product_method *method = task->gemm->weights.method;
  td_panel_call call = call_on_inputs(task, block);
  if (method->unit)
    method->unit->pack_inputs(task->scratch + task->gemm->in_scratch.packed_inputs, &call);
  /* The weights inside a loop may not all fit the cache. Every other iteration takes the panels in
   * reverse, and so starts with those that are still there. */
  size_t panels = td_divide_up(task->end_column - task->first_column, method->panel_width);
  for (size_t i = 0; i < panels; i++) {
    size_t panel = task->frame->is_odd_iteration ? panels - 1 - i : i;
    run_panel(task, task->first_column + panel * method->panel_width, block, next, &call);
  }
}

static void run_panels(const td_gemm *gemm, const td_frame *frame, td_band band,
                       size_t first_column, size_t columns, char *scratch) {
  const td_product *product = &gemm->product;
  const td_packed_weights *weights = &gemm->weights;
  /* A convolution's groups lie side by side in out, and a contraction's items one after another. */
  size_t matrix = gemm->patches ? band.request : band.request * weights->items + band.item;
  size_t first_channel = gemm->patches ? band.item * weights->columns : 0;
  td_gemm_task task = {.gemm = gemm,
                       .frame = frame,
                       .item = band.item,
                       .request = band.request,
                       .first_row = band.request * product->rows + band.first_row,
                       .rows = band.rows,
                       .first_column = first_column,
                       .end_column = td_min(first_column + columns, weights->columns),
                       .first_channel = first_channel,
                       .first_result =
                           (matrix * product->rows + band.first_row) * product->out_stride +
                           first_channel,
                       .packed = td_address(frame, weights->buffer, band.request),
                       .scratch = scratch};
  point_at_inputs(&task);
  if (product->computed.row_scale.buffer)
    td_list_row_scales(&task);
  const td_matrix_unit *unit = weights->method->unit;
  if (unit)
    unit->acquire();
  for (td_depth_block block = gemm->first_block, next; block.taps; block = next) {
    next = next_block(gemm, block);
    run_block(&task, block, next);
  }
  if (unit)
    unit->release();
}

/* The most panels that a task with so many rows may take. */
static size_t most_panels(const td_gemm *gemm, size_t rows) {
  size_t width = gemm->weights.method->panel_width;
  if (!gemm->product.sums_at_once && td_prefers_whole_panels(&gemm->weights, rows))
    return 1;
  return gemm->product.sums_at_once ? td_divide_up(gemm->weights.columns, width)
                                    : td_divide_up(gemm->most_partial_sums, rows * width);
}

void td_run_gemm_band(const td_product *product, const td_frame *frame, td_band band,
                      char *scratch) {
  const td_gemm *gemm = (const td_gemm *)product;
  for (size_t end = band.first_row + band.rows; band.first_row < end; band.first_row += band.rows) {
    band.rows = td_min(end - band.first_row, gemm->tallest_band);
    size_t width = most_panels(gemm, band.rows) * gemm->weights.method->panel_width;
    for (size_t column = 0; column < gemm->weights.columns; column += width)
      run_panels(gemm, frame, band, column, width, scratch);
  }
}

typedef struct {
  const td_gemm *gemm;
  const td_frame *frame;
  size_t rows; /* of one matrix: those of all requests, if they share their weights and layout */
  size_t band_rows, bands, panels_per_task, panel_groups;
} gemm_job;

static void run_task(void *context, size_t index, size_t thread_index) {
  const gemm_job *job = context;
  const td_packed_weights *weights = &job->gemm->weights;
  size_t width = job->panels_per_task * weights->method->panel_width;
  size_t matrix = index / job->panel_groups / job->bands;
  size_t row = index / job->panel_groups % job->bands * job->band_rows;
  td_band band = {.request = matrix / weights->items,
                  .item = matrix % weights->items,
                  .first_row = row,
                  .rows = td_min(job->rows - row, job->band_rows)};
  run_panels(job->gemm, job->frame, band, index % job->panel_groups * width, width,
             td_scratch(job->frame, thread_index));
}

/* Threads divide the panels if the weights are large, so that each fetches only its share of them,
 * and else the rows. */
static void divide_work(gemm_job *job, size_t matrices, size_t threads) {
  const td_gemm *gemm = job->gemm;
  const td_product_method *method = gemm->weights.method;
  size_t panels = td_divide_up(gemm->weights.columns, method->panel_width);
  size_t wanted = td_divide_up(threads > 1 ? TASKS_PER_THREAD * threads : 1, matrices);
  size_t bands = td_divide_up(job->rows, gemm->tallest_band);
  if (gemm->has_short_bands && job->rows >= wanted * 2 * method->tile_rows)
    bands = td_max(bands, wanted);
  else if (bands * panels < threads)
    bands = td_divide_up(threads, panels);
  job->band_rows = td_round_up(td_divide_up(job->rows, bands), method->tile_rows);
  job->bands = td_divide_up(job->rows, job->band_rows);

  job->panels_per_task = td_max(panels / td_divide_up(wanted, job->bands), 1);
  job->panels_per_task = td_min(job->panels_per_task, most_panels(gemm, job->band_rows));
  job->panels_per_task = td_even_part(panels, job->panels_per_task);
  job->panel_groups = td_divide_up(panels, job->panels_per_task);
}

bool td_run_gemm(const td_step *step, const td_frame *frame, td_error *err) {
  const td_gemm *gemm = (const td_gemm *)step;
  const td_packed_weights *weights = &gemm->weights;
  bool requests_share =
      weights->buffer->storage == TD_IN_CONSTANT && (gemm->patches || weights->items == 1) &&
      !gemm->product.computed.excess.buffer && !gemm->product.computed.scale.buffer;
  size_t matrices = weights->items * (requests_share ? 1 : frame->requests);
  gemm_job job = {.gemm = gemm,
                  .frame = frame,
                  .rows = gemm->product.rows * (requests_share ? frame->requests : 1)};
  divide_work(&job, matrices, td_pool_threads(td_pool_for_step(step, frame)));
  return td_run_tasks(step, frame, matrices * job.bands * job.panel_groups, run_task, &job, err);
}
