/* Where a task of an indirect product keeps its sums, and how they become results. */
#include <string.h>

#include "engine/runtime/steps/gemm_task.h"

/* Where a panel starts among the sums or totals that a task keeps between blocks, in bytes. */
static size_t partial_sums_offset(const td_gemm_task *task, size_t column) {
  return (column - task->first_column) * task->rows * task->gemm->sum_size;
}

static void place_sums(const td_gemm_task *task, size_t column, bool is_last,
                       td_panel_call *panel) {
  const td_product *product = &task->gemm->product;
  size_t size = product->result_size;
  char *results = td_address(task->frame, product->out, 0) + (task->first_result + column) * size;
  if (product->sums_in_scratch) {
    size_t offset = product->sums_at_once ? 0 : partial_sums_offset(task, column);
    panel->out = task->scratch + task->gemm->in_scratch.sums + offset;
    panel->out_stride = panel->columns;
  } else {
    panel->out = results;
    panel->out_stride = product->out_stride;
  }
  panel->destination = is_last || !product->sums_in_scratch ? results : NULL;
  panel->destination_stride = product->out_stride * size;
}

/* Comes before each block. Before the last one, the totals go back into the stored sums. */
static void carry_sums(const td_gemm_task *task, size_t column, size_t blocks_done, bool is_last,
                       const td_panel_call *panel) {
  const td_gemm *gemm = task->gemm;
  const td_summation *summation = &gemm->weights.method->summation;
  size_t period = gemm->blocks_per_carry;
  if (period == 0 || blocks_done < period || (blocks_done % period != 0 && !is_last))
    return;
  char *totals = task->scratch + gemm->in_scratch.totals + partial_sums_offset(task, column);
  size_t row_bytes = panel->columns * gemm->sum_size;
  if (blocks_done == period)
    memset(totals, 0, panel->rows * row_bytes);
  for (size_t row = 0; row < panel->rows; row++)
    summation->carry(totals + row * row_bytes,
                     (char *)panel->out + row * panel->out_stride * gemm->sum_size, panel->columns,
                     is_last);
}

void td_list_row_scales(const td_gemm_task *task) {
  const td_product *product = &task->gemm->product;
  const td_dequantiser_slots *slots = &product->computed;
  float *list = (float *)(task->scratch + task->gemm->in_scratch.row_scales);
  size_t earlier_rows = task->gemm->patches ? 0 : task->item * product->rows;
  size_t request = td_quotient(task->first_row, product->rows);
  size_t row = td_remainder(task->first_row, product->rows);
  for (size_t i = 0; i < task->rows; request++, row = 0) {
    const float *scales = (const float *)td_slot_address(task->frame, &slots->row_scale, request);
    for (; i < task->rows && row < product->rows; i++, row++)
      list[i] = scales[td_quotient(earlier_rows + row, slots->rows_per_scale)];
  }
}

static td_dequantiser dequantiser_at(const td_gemm_task *task, size_t channel) {
  const td_product *product = &task->gemm->product;
  const td_dequantiser_slots *computed = &product->computed;
  td_dequantiser whole = product->dequantiser;
  if (computed->excess.buffer)
    whole.excess = (const int32_t *)td_slot_address(task->frame, &computed->excess, task->request);
  if (computed->scale.buffer)
    whole.scale = (const float *)td_slot_address(task->frame, &computed->scale, task->request);
  if (computed->row_scale.buffer)
    whole.row_scale = (const float *)(task->scratch + task->gemm->in_scratch.row_scales);
  return (td_dequantiser){whole.excess ? whole.excess + channel : NULL,
                          whole.scale ? whole.scale + channel : NULL,
                          whole.bias ? whole.bias + channel : NULL, whole.row_scale};
}

static void add_epilogue(const td_gemm_task *task, size_t column, td_panel_call *panel) {
  const td_product *product = &task->gemm->product;
  size_t channel = task->first_channel + column;
  size_t offset = task->first_result + column;
  panel->dequantiser = dequantiser_at(task, channel);
  panel->epilogue = td_epilogue_at(product, task->frame, channel, offset);
  panel->narrowing = product->narrowing;
  if (product->narrowing && product->residual) {
    size_t size = td_dtype_size(product->narrowing->residual);
    panel->residual = td_address(task->frame, product->residual, 0) + offset * size;
    panel->residual_stride = product->out_stride * size;
  }
}

void td_prepare_results(const td_gemm_task *task, size_t column, size_t blocks_done, bool is_last,
                        td_panel_call *panel) {
  place_sums(task, column, is_last, panel);
  carry_sums(task, column, blocks_done, is_last, panel);
  if (is_last)
    add_epilogue(task, column, panel);
}

void td_run_epilogue_program(const td_gemm_task *task, size_t column, const td_panel_call *panel) {
  const td_gemm *gemm = task->gemm;
  const td_product *product = &gemm->product;
  td_map_region region = {.first_column = task->first_channel + column, .columns = panel->columns};
  for (size_t done = 0; done < task->rows; done += region.rows) {
    region.request = td_quotient(task->first_row + done, product->rows);
    size_t row = task->first_row + done - region.request * product->rows;
    region.first_row = gemm->patches ? row : task->item * product->rows + row;
    region.rows = td_min(task->rows - done, product->rows - row);
    if (product->sums_in_scratch)
      region.seed = (const char *)panel->out + done * panel->columns * gemm->sum_size;
    td_run_map(product->map, task->frame, region, task->scratch + product->own_scratch_size);
  }
}
