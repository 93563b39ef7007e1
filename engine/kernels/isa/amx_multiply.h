/* The kernel of products on AMX.
 *
 * It takes a panel in strips of 32 rows, and a strip in blocks of 32 columns. A block keeps two by
 * two tiles of sums, so that each tile of operands serves two products. A step adds 64 bytes of
 * each row's terms, which in bf16 the instruction first sums among themselves. So every step is a
 * subtotal, whatever the call allows.
 *
 * Sums can leave a tile only through memory, and a step leaves the vector units idle for 64 cycles.
 * So each strip is finished a few rows at a time, between the steps of the next. By then its stores
 * are long done, and no load has to wait for one.
 *
 * The file that includes this one first defines input_type and sum_type, and
 * ADD_PRODUCTS(sums, inputs, weights) on tiles of them.
 */
#ifndef TD_KERNELS_ISA_AMX_MULTIPLY_H
#define TD_KERNELS_ISA_AMX_MULTIPLY_H

#include <stdalign.h>

#include "engine/base/common.h"
#include "engine/kernels/isa/amx_exports.h"
#include "engine/kernels/isa/tile_results.h"

_Static_assert(TD_AMX_PANEL_WIDTH == TD_PANEL_VECTORS * SUMS_PER_VECTOR,
               "a register tile finishes a panel's whole width");

enum {
  BLOCK_COLUMNS = 2 * TD_AMX_COLUMNS,
  SLICE_ROWS = 4, /* which are finished at once */
  SLICES_PER_STRIP = TD_AMX_STRIP_ROWS / SLICE_ROWS,
  WAITING_ROWS = 2 * TD_AMX_STRIP_ROWS,
  CACHED_STEPS = 8, /* the most whose operands fit the first-level cache beside the sums */
};

/* The tile registers. */
enum {
  UPPER_LEFT,
  UPPER_RIGHT,
  LOWER_LEFT,
  LOWER_RIGHT,
  UPPER_INPUTS,
  LOWER_INPUTS,
  LEFT_WEIGHTS,
  RIGHT_WEIGHTS,
};

typedef sum_type sum_row[TD_AMX_PANEL_WIDTH];

typedef struct {
  /* The strip that is being summed and the one before it, at their rows modulo WAITING_ROWS. */
  alignas(CACHE_LINE) sum_row sums[WAITING_ROWS];
  /* The weights of a last step that has too few terms, and zeros after them. What follows them in
   * the panel might not be there, and a NaN in it would survive the inputs' zeros. */
  alignas(CACHE_LINE) char last_weights[TD_AMX_ROWS * sizeof(sum_row)];

  const td_panel_call *panel;
  size_t steps, whole_steps; /* of a block */
  size_t weight_stride;      /* in bytes */

  /* The work between steps. A slice falls due each time that credit reaches steps_per_strip. */
  size_t steps_per_strip, credit, next_row;
  size_t fetched, fetch_per_step; /* bytes of the upcoming weights */
} panel_job;

/* ---- Finishing ------------------------------------------------------------------------------- */

TD_INLINE void prefetch_slice(const td_panel_call *panel, size_t first_row) {
  tile t;
  place_tile(&t, panel, first_row, SLICE_ROWS, TD_PANEL_VECTORS);
  prefetch_results(&t, panel);
}

TD_INLINE void finish_in_registers(const panel_job *job, size_t first_row, size_t rows,
                                   size_t vectors) {
  const td_panel_call *panel = job->panel;
  const sum_row *sums = &job->sums[first_row % WAITING_ROWS];
  tile t;
  place_tile(&t, panel, first_row, rows, vectors);
  FOR_EACH_SUM(&t) t.sums[row][vector] = (sum_vector)td_load(&sums[row][vector * SUMS_PER_VECTOR]);
  finish_tile(&t, panel);
}

/* Only the panel's last slice may be short, and then goes row by row. */
static void finish_slice(const panel_job *job, size_t first_row) {
  size_t rows = job->panel->rows;
  TD_UNROLL
  for (size_t vectors = 1; vectors <= TD_PANEL_VECTORS; vectors++) {
    if (td_divide_up(job->panel->columns, SUMS_PER_VECTOR) != vectors)
      continue;
    if (first_row + SLICE_ROWS <= rows)
      finish_in_registers(job, first_row, SLICE_ROWS, vectors);
    else
      for (size_t row = first_row; row < rows; row++)
        finish_in_registers(job, row, 1, vectors);
  }
}

/* ---- Between steps --------------------------------------------------------------------------- */

/* Fetches what finishing a slice of this strip will touch, and finishes one of the strip before. */
static void advance_slices(panel_job *job) {
  size_t row = job->next_row;
  job->next_row += SLICE_ROWS;
  if (row < job->panel->rows)
    prefetch_slice(job->panel, row);
  if (row >= TD_AMX_STRIP_ROWS)
    finish_slice(job, row - TD_AMX_STRIP_ROWS);
}

/* Both chores are spread evenly. In a burst they would fill the CPU's window of instructions, or
 * its buffers for cache misses, and hold the next step back. */
TD_INLINE void work_between_steps(panel_job *job) {
  const char *upcoming = job->panel->upcoming;
  size_t end = td_min(job->fetched + job->fetch_per_step, job->panel->upcoming_size);
  for (size_t at = job->fetched; at < end; at += CACHE_LINE)
    __builtin_prefetch(upcoming + at, 0, 2);
  job->fetched = end;

  job->credit += SLICES_PER_STRIP;
  for (; job->credit >= job->steps_per_strip; job->credit -= job->steps_per_strip)
    advance_slices(job);
}

/* ---- Summing --------------------------------------------------------------------------------- */

/* At a panel's edges, a block has only its upper or its left tiles. */
typedef struct {
  bool is_tall, is_wide;
  bool streams_weights; /* so that they leave the inputs in the cache, for the strip's next block */
} block_form;

#define LOAD_WEIGHTS(tile, form, from, stride) \
  do {                                         \
    if ((form).streams_weights)                \
      TD_AMX_STREAM(tile, from, stride);       \
    else                                       \
      TD_AMX_LOAD(tile, from, stride);         \
  } while (0)

/* Each load comes just before the first product that needs it. The weights come from further away,
 * so the order leaves their tiles free for the longest. */
TD_INLINE void add_step(block_form form, const td_tile_source *upper, const td_tile_source *lower,
                        const char *weights, size_t stride) {
  LOAD_WEIGHTS(LEFT_WEIGHTS, form, weights, stride);
  TD_AMX_LOAD(UPPER_INPUTS, upper->first_row, upper->stride);
  ADD_PRODUCTS(UPPER_LEFT, UPPER_INPUTS, LEFT_WEIGHTS);
  if (form.is_tall) {
    TD_AMX_LOAD(LOWER_INPUTS, lower->first_row, lower->stride);
    ADD_PRODUCTS(LOWER_LEFT, LOWER_INPUTS, LEFT_WEIGHTS);
  }
  if (form.is_wide) {
    LOAD_WEIGHTS(RIGHT_WEIGHTS, form, weights + TD_AMX_ROW_BYTES, stride);
    ADD_PRODUCTS(UPPER_RIGHT, UPPER_INPUTS, RIGHT_WEIGHTS);
    if (form.is_tall)
      ADD_PRODUCTS(LOWER_RIGHT, LOWER_INPUTS, RIGHT_WEIGHTS);
  }
}

TD_INLINE void store_block(block_form form, sum_row *upper, size_t column) {
  sum_row *lower = upper + TD_AMX_ROWS;
  TD_AMX_STORE(UPPER_LEFT, *upper + column, sizeof(sum_row));
  if (form.is_tall)
    TD_AMX_STORE(LOWER_LEFT, *lower + column, sizeof(sum_row));
  if (form.is_wide)
    TD_AMX_STORE(UPPER_RIGHT, *upper + column + TD_AMX_COLUMNS, sizeof(sum_row));
  if (form.is_tall && form.is_wide)
    TD_AMX_STORE(LOWER_RIGHT, *lower + column + TD_AMX_COLUMNS, sizeof(sum_row));
}

static void sum_block(panel_job *job, size_t row, size_t column) {
  const td_panel_call *panel = job->panel;
  size_t steps = job->steps;
  size_t stride = job->weight_stride;
  block_form form = {.is_tall = panel->rows - row > TD_AMX_ROWS,
                     .is_wide = panel->columns - column > TD_AMX_COLUMNS,
                     .streams_weights = steps > CACHED_STEPS};
  const td_tile_source *upper =
      (const td_tile_source *)panel->packed_inputs + row / TD_AMX_ROWS * steps;
  const td_tile_source *lower = form.is_tall ? upper + steps : upper;

  TD_AMX_ZERO(UPPER_LEFT);
  TD_AMX_ZERO(LOWER_LEFT);
  TD_AMX_ZERO(UPPER_RIGHT);
  TD_AMX_ZERO(LOWER_RIGHT);
  for (size_t step = 0; step < steps; step++) {
    const char *weights = step < job->whole_steps
                              ? (const char *)panel->weights + step * TD_AMX_ROWS * stride
                              : job->last_weights;
    add_step(form, upper + step, lower + step, weights + column * sizeof(sum_type), stride);
    work_between_steps(job);
  }
  store_block(form, &job->sums[row % WAITING_ROWS], column);
}

/* ---- Whole panels ---------------------------------------------------------------------------- */

static void copy_last_weights(panel_job *job, size_t rows) {
  size_t step_size = TD_AMX_ROWS * job->weight_stride;
  size_t size = rows * job->weight_stride;
  const char *weights = (const char *)job->panel->weights + job->whole_steps * step_size;
  for (size_t at = 0; at < step_size; at += TD_VECTOR_BYTES)
    td_store(job->last_weights + at, at < size ? td_load(weights + at) : td_splat(0));
}

/* Field by field, since an initialiser would clear the buffers too. */
static void start_job(panel_job *job, const td_panel_call *panel) {
  size_t weight_rows = panel->taps * panel->depth / DEPTH_STEP;
  job->panel = panel;
  job->steps = td_divide_up(weight_rows, TD_AMX_ROWS);
  job->whole_steps = weight_rows / TD_AMX_ROWS;
  job->weight_stride = td_divide_up(panel->columns, TD_AMX_COLUMNS) * TD_AMX_ROW_BYTES;
  if (job->whole_steps < job->steps)
    copy_last_weights(job, weight_rows % TD_AMX_ROWS);

  job->steps_per_strip = job->steps * td_divide_up(panel->columns, BLOCK_COLUMNS);
  size_t all_steps = job->steps_per_strip * td_divide_up(panel->rows, TD_AMX_STRIP_ROWS);
  job->fetch_per_step = td_divide_up(panel->upcoming_size, all_steps * CACHE_LINE) * CACHE_LINE;
  job->credit = job->next_row = job->fetched = 0;
}

TD_INLINE void multiply_on_tiles(const td_panel_call *panel) {
  panel_job job;
  start_job(&job, panel);
  for (size_t row = 0; row < panel->rows; row += TD_AMX_STRIP_ROWS)
    for (size_t column = 0; column < panel->columns; column += BLOCK_COLUMNS)
      sum_block(&job, row, column);
  while (job.next_row < panel->rows + TD_AMX_STRIP_ROWS)
    advance_slices(&job);
}

#endif
