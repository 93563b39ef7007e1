/* What the kernels for few rows share. They use each weight so few times that they widen it in
 * registers, and their time is that of fetching the panel.
 *
 * One row has too few sums to hide an FMA's latency. So a kernel may make the next subtotal beside
 * the current one, which changes no bit. Subtotals join in order, as in tile.h.
 */
#ifndef TD_KERNELS_ISA_STREAM_H
#define TD_KERNELS_ISA_STREAM_H

#include "engine/kernels/isa/narrow_weights.h"

typedef float input_type;
typedef float weight_type;
typedef float sum_type;
#define MULTIPLY_ADD td_fma
#include "engine/kernels/isa/tile.h"

enum { PANEL_WIDTH = TD_PANEL_VECTORS * TD_LANES, MOST_WAYS = 2 };

/* Some rows on their way through a block. */
typedef struct {
  const float *inputs[TD_REGISTER_ROWS];
  td_panel_row totals[TD_REGISTER_ROWS];
  prefetcher ahead; /* its step is for a cache line of weights */
} stream;

typedef td_panel_row subtotals[MOST_WAYS][TD_REGISTER_ROWS];

#define FOR_EACH_WAY(ways) TD_UNROLL for (size_t way = 0; way < (ways); way++)
#define FOR_EACH_ROW(rows) TD_UNROLL for (size_t row = 0; row < (rows); row++)

TD_INLINE size_t ways_for(size_t rows) {
  return rows == 1 ? MOST_WAYS : 1;
}

TD_INLINE void clear_subtotals(subtotals sums, size_t ways, size_t rows) {
  FOR_EACH_WAY(ways) FOR_EACH_ROW(rows) {
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) sums[way][row][vector] = td_splat(0);
  }
}

TD_INLINE void add_term(const stream *s, size_t rows, size_t term, const td_panel_row weights,
                        td_panel_row *sums) {
  FOR_EACH_ROW(rows) {
    td_vec input = td_load_splat(&s->inputs[row][term]);
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS)
    sums[row][vector] = td_fma(input, weights[vector], sums[row][vector]);
  }
}

TD_INLINE void add_to_totals(stream *s, size_t rows, td_panel_row *sums) {
  FOR_EACH_ROW(rows) {
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) s->totals[row][vector] += sums[row][vector];
  }
}

/* Comes once for so many bytes of weights, which are at least a cache line. */
TD_INLINE void fetch_ahead(prefetcher *ahead, size_t bytes) {
  TD_UNROLL
  for (size_t line = 0; line * CACHE_LINE < bytes; line++, ahead->next += ahead->step)
    __builtin_prefetch((const void *)ahead->next); /* NOLINT(performance-no-int-to-ptr) */
}

static void finish_row(const td_panel_call *panel, size_t row, const td_panel_row totals) {
  TD_UNROLL
  for (size_t vectors = 1; vectors <= TD_PANEL_VECTORS; vectors++) {
    if (td_divide_up(panel->columns, TD_LANES) != vectors)
      continue;
    tile t;
    t.rows = 1;
    t.vectors = vectors;
    t.last_columns = panel->columns - (vectors - 1) * TD_LANES;
    t.first_row = row;
    t.offset = row * panel->out_stride;
    TD_FOR_EACH_VECTOR(vectors) t.sums[0][vector] = totals[vector];
    if (panel->resume)
      add_stored_sums(&t, panel);
    finish_tile(&t, panel);
  }
}

/* Adds all of a block to the totals of up to TD_REGISTER_ROWS rows. */
typedef void stream_fn(stream *s, size_t rows, const td_panel_call *panel,
                       const td_narrow_block *block);

/* Calls an inlined function with the number of rows as a constant. */
#define WITH_CONSTANT_ROWS(function, s, rows, ...)           \
  TD_UNROLL                                                  \
  for (size_t count = 1; count <= TD_REGISTER_ROWS; count++) \
    if ((rows) == count)                                     \
  function(s, count, __VA_ARGS__)

/* Cuts the rows into even tiles, which share the fetching of the upcoming weights. */
static void stream_rows(stream_fn *add_block, const td_panel_call *panel,
                        const td_narrow_block *block) {
  size_t tiles = td_divide_up(panel->rows, TD_REGISTER_ROWS);
  stream s;
  s.ahead = (prefetcher){(uintptr_t)(panel->upcoming ? panel->upcoming : block->panel),
                         panel->upcoming ? td_divide_up(CACHE_LINE, tiles) : 0};
  for (size_t first = 0, rows; tiles > 0; tiles--, first += rows) {
    rows = td_divide_up(panel->rows - first, tiles);
    for (size_t row = 0; row < rows; row++) {
      s.inputs[row] = (const float *)panel->inputs[first + row] + panel->input_offset;
      TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) s.totals[row][vector] = td_splat(-0.0F);
    }
    add_block(&s, rows, panel, block);
    for (size_t row = 0; row < rows; row++)
      finish_row(panel, first + row, s.totals[row]);
  }
}

#endif
