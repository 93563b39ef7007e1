/* What the kernels for few rows share. They use each weight so few times that they widen it in
 * registers, and their time is that of fetching the panel.
 *
 * One row has too few sums to hide an FMA's latency. So a kernel may make the next subtotal beside
 * the current one, which changes no bit. Subtotals join in order, as in tile.h.
 *
 * The file that includes this one first defines STREAM_ROWS, the most rows in one of its tiles.
 */
#ifndef TD_KERNELS_ISA_STREAM_H
#define TD_KERNELS_ISA_STREAM_H

#include "engine/kernels/isa/narrow_weights.h"
#include "engine/kernels/isa/product_exports.h"

typedef float input_type;
typedef float sum_type;
#include "engine/kernels/isa/tile_results.h"

enum {
  PANEL_WIDTH = TD_PANEL_VECTORS * TD_LANES,
  MOST_WAYS = 2,
  TILES_AT_ONCE = 3,
  FETCH_DISTANCE = 8 << 10, /* in bytes */
};

typedef struct {
  uintptr_t next;
  size_t step; /* for each cache line of weights that is used */
} prefetcher;

/* Runs ahead of the sums, through this block and then into the upcoming one. */
typedef struct {
  prefetcher ahead;
  uintptr_t end, upcoming;
} fetcher;

/* A tile of rows on their way through a block. */
typedef struct {
  td_panel_row totals[STREAM_ROWS];
  const float *inputs[STREAM_ROWS];
  size_t first_row, rows;
  fetcher fetch;
} stream;

typedef td_panel_row subtotals[MOST_WAYS][STREAM_ROWS];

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

/* Comes after each subtotal. */
TD_INLINE void keep_prefetcher(stream *s, prefetcher ahead) {
  s->fetch.ahead = ahead;
  if (ahead.next >= s->fetch.end) {
    s->fetch.ahead.next += s->fetch.upcoming - s->fetch.end;
    s->fetch.end = UINTPTR_MAX;
  }
}

static void finish_row(const td_panel_call *panel, size_t row, const td_panel_row totals) {
  TD_UNROLL
  for (size_t vectors = 1; vectors <= TD_PANEL_VECTORS; vectors++) {
    if (td_divide_up(panel->columns, TD_LANES) != vectors)
      continue;
    tile t;
    place_tile(&t, panel, row, 1, vectors);
    TD_FOR_EACH_VECTOR(vectors) t.sums[0][vector] = totals[vector];
    finish_tile(&t, panel);
  }
}

/* Adds all of a block to the totals of up to STREAM_ROWS rows. */
typedef void stream_fn(stream *s, size_t rows, const td_panel_call *panel,
                       const td_narrow_block *block);

/* Calls an inlined function with the number of rows as a constant. */
#define WITH_CONSTANT_ROWS(function, s, rows, ...)      \
  TD_UNROLL                                             \
  for (size_t count = 1; count <= STREAM_ROWS; count++) \
    if ((rows) == count)                                \
  function(s, count, __VA_ARGS__)

static void start_tile(stream *s, const td_panel_call *panel, size_t first_row, size_t rows) {
  s->first_row = first_row;
  s->rows = rows;
  for (size_t row = 0; row < rows; row++) {
    s->inputs[row] = (const float *)panel->inputs[first_row + row] + panel->input_offset;
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) s->totals[row][vector] = td_splat(-0.0F);
  }
}

/* Tiles take turns on each part of the block, so that memory never waits for a later tile. */
static void run_in_turns(stream_fn *add_block, stream *tiles, size_t count, fetcher *fetch,
                         const td_panel_call *panel, const td_narrow_block *block, size_t turn) {
  td_narrow_block part = *block;
  for (size_t left = block->terms; left > 0; left -= part.terms, part.first_term += part.terms) {
    part.terms = count > 1 ? td_min(left, turn) : left;
    for (stream *s = tiles; s < tiles + count; s++) {
      s->fetch = *fetch;
      add_block(s, s->rows, panel, &part);
      *fetch = s->fetch;
      for (size_t row = 0; row < s->rows; row++)
        s->inputs[row] += part.terms;
    }
  }
}

/* Cuts the rows into even tiles. A turn is whole subtotals, of about FETCH_DISTANCE bytes. */
static void stream_rows(stream_fn *add_block, const td_panel_call *panel,
                        const td_narrow_block *block, size_t turn) {
  uintptr_t start = (uintptr_t)panel->weights;
  size_t left = td_divide_up(panel->rows, STREAM_ROWS);
  fetcher fetch = {.ahead = {start + td_min(block->size, FETCH_DISTANCE),
                             td_divide_up(CACHE_LINE, td_min(left, TILES_AT_ONCE))},
                   .end = start + block->size,
                   .upcoming = panel->upcoming ? (uintptr_t)panel->upcoming : start};
  for (size_t row = 0; left > 0; fetch.ahead.step = 0) {
    stream tiles[TILES_AT_ONCE];
    size_t count = td_min(left, TILES_AT_ONCE);
    for (size_t i = 0; i < count; row += tiles[i++].rows)
      start_tile(&tiles[i], panel, row, td_divide_up(panel->rows - row, left--));
    run_in_turns(add_block, tiles, count, &fetch, panel, block, turn);
    for (const stream *s = tiles; s < tiles + count; s++)
      for (size_t i = 0; i < s->rows; i++)
        finish_row(panel, s->first_row + i, s->totals[i]);
  }
}

#endif
