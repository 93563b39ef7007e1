/* Few rows by a whole panel of floats, with the bits that td_multiply_f32 gives. */
#include "engine/kernels/isa/simd.h"

enum { STREAM_ROWS = TD_REGISTER_ROWS };
#include "engine/kernels/isa/stream.h"

/* Makes a subtotal of so many terms in each way. */
TD_INLINE void add_subtotals_of(stream *s, size_t rows, size_t ways, const char *weights,
                                size_t first, size_t terms, td_dtype dtype) {
  size_t row_size = PANEL_WIDTH * td_float_size(dtype);
  prefetcher ahead = s->fetch.ahead;
  subtotals sums;
  clear_subtotals(sums, ways, rows);
  for (size_t term = first; term < first + terms; term++) {
    if (ways * row_size >= CACHE_LINE || term * ways * row_size % CACHE_LINE == 0)
      fetch_ahead(&ahead, ways * row_size);
    FOR_EACH_WAY(ways) {
      size_t own = term + way * terms;
      td_panel_row wide;
      TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS)
      wide[vector] = td_load_floats(weights + own * row_size, vector, dtype);
      add_term(s, rows, own, wide, sums[way]);
    }
  }
  FOR_EACH_WAY(ways) add_to_totals(s, rows, sums[way]);
  keep_prefetcher(s, ahead);
}

TD_INLINE void add_floats(stream *s, size_t rows, const td_panel_call *panel,
                          const td_narrow_block *block, td_dtype dtype) {
  const char *weights = block->panel + block->first_term * PANEL_WIDTH * td_float_size(dtype);
  /* One way of wide vectors is already far quicker than memory. */
  size_t ways = TD_LANES < 16 ? ways_for(rows) : 1;
  size_t most = panel->subtotal_terms, term = 0;
  for (; ways > 1 && term + ways * most <= block->terms; term += ways * most)
    add_subtotals_of(s, rows, ways, weights, term, most, dtype);
  for (; term < block->terms; term += most)
    add_subtotals_of(s, rows, 1, weights, term, td_min(most, block->terms - term), dtype);
}

static void add_f32(stream *s, size_t rows, const td_panel_call *panel,
                    const td_narrow_block *block) {
  WITH_CONSTANT_ROWS(add_floats, s, rows, panel, block, TD_F32);
}

static void add_f16(stream *s, size_t rows, const td_panel_call *panel,
                    const td_narrow_block *block) {
  WITH_CONSTANT_ROWS(add_floats, s, rows, panel, block, TD_F16);
}

static void add_bf16(stream *s, size_t rows, const td_panel_call *panel,
                     const td_narrow_block *block) {
  WITH_CONSTANT_ROWS(add_floats, s, rows, panel, block, TD_BF16);
}

void TD_PER_ISA(td_stream_f32)(const td_panel_call *panel, const td_narrow_block *block) {
  stream_rows(add_f32, panel, block, panel->subtotal_terms);
}

void TD_PER_ISA(td_stream_f16)(const td_panel_call *panel, const td_narrow_block *block) {
  stream_rows(add_f16, panel, block, panel->subtotal_terms);
}

void TD_PER_ISA(td_stream_bf16)(const td_panel_call *panel, const td_narrow_block *block) {
  stream_rows(add_bf16, panel, block, panel->subtotal_terms);
}
