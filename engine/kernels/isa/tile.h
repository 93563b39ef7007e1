/* The register tiles behind matrix products and convolutions.
 *
 * A tile keeps up to TD_REGISTER_ROWS by TD_PANEL_VECTORS vectors of sums in registers. It is
 * written once, and inlined with each size as a constant. The sizes differ only in how many sums
 * they hold, never in the order of any one sum.
 *
 * The file that includes this one first defines input_type, weight_type and sum_type, and
 * MULTIPLY_ADD(inputs, weights, sums) on vectors of them. Where operands are narrower than sums,
 * each sum gains the products of all the operands that lie in its lane. It may also define:
 *
 *   TIMES_I(weights)  for complex numbers. The three types are then those of their parts.
 *   FEW_TILES         for a rarer type, whose code should be short. Rows that do not fill a tile
 *                     then go one by one, and the loop over terms is not unrolled.
 */
#ifndef TD_KERNELS_ISA_TILE_H
#define TD_KERNELS_ISA_TILE_H

#include "engine/base/common.h"
#include "engine/kernels/isa/product_exports.h"
#include "engine/kernels/isa/tile_results.h"

#ifdef FEW_TILES
#define UNROLL_TERMS _Pragma("GCC unroll 1")
#else
#define UNROLL_TERMS _Pragma("GCC unroll 2")
#endif

typedef input_type input_vector __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef weight_type weight_vector __attribute__((vector_size(TD_VECTOR_BYTES)));

/* ---- Summing --------------------------------------------------------------------------------- */

/* Walks over the upcoming weights, so slowly that the panel's last tile reaches their end. */
typedef struct {
  uintptr_t next;
  size_t step;
} prefetcher;

/* The next term of a tile's sums. */
typedef struct {
  const void *const *inputs; /* of its tap */
  size_t k;
  const weight_type *weights;
} term_cursor;

/* One step's inputs, repeated in the lane of every sum. */
TD_INLINE input_vector repeat_inputs(const input_type *inputs) {
  if (sizeof(sum_type) == sizeof(uint32_t))
    return (input_vector)td_load_splat(inputs);
  return *inputs - (input_vector){0}; /* as in td_splat */
}

TD_INLINE void add_products(tile *t, const td_panel_call *panel, term_cursor *next, size_t terms,
                            prefetcher *ahead) {
  enum { WEIGHTS_PER_VECTOR = TD_VECTOR_BYTES / sizeof(weight_type) };
  size_t weights_per_step = t->vectors * WEIGHTS_PER_VECTOR;
  const weight_type *weights = next->weights;
  uintptr_t fetch = ahead->next;
  size_t end_of_tap = panel->input_offset + panel->depth;
  while (terms) {
    const input_type *in[TD_REGISTER_ROWS];
    TD_UNROLL
    for (size_t row = 0; row < t->rows; row++)
      in[row] = next->inputs[row];
    size_t end = td_min(next->k + terms, end_of_tap);
    /* Unrolling four times or more is slower, since each subtotal must first find its remainder.
     * The loop's form matters to gcc: with `k < end` it copies narrow types' sums from register to
     * register, and if the body steps the weights it loads a single row's out of order. */
    UNROLL_TERMS
    for (size_t k = next->k; k != end; k += DEPTH_STEP, weights += weights_per_step) {
      weight_vector w[TD_PANEL_VECTORS];
      TD_UNROLL
      for (size_t vector = 0; vector < t->vectors; vector++)
        w[vector] = (weight_vector)td_load(weights + vector * WEIGHTS_PER_VECTOR);
      __builtin_prefetch((const void *)fetch, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
      fetch += ahead->step;
      FOR_EACH_SUM(t)
      t->sums[row][vector] =
          MULTIPLY_ADD(repeat_inputs(&in[row][k]), w[vector], t->sums[row][vector]);
#ifdef TIMES_I
      TD_UNROLL
      for (size_t vector = 0; vector < t->vectors; vector++)
        w[vector] = TIMES_I(w[vector]);
      FOR_EACH_SUM(t)
      t->sums[row][vector] =
          MULTIPLY_ADD(repeat_inputs(&in[row][k + 1]), w[vector], t->sums[row][vector]);
#endif
    }
    terms -= end - next->k;
    next->k = end;
    if (end == end_of_tap) {
      next->inputs += panel->tap_stride;
      next->k = panel->input_offset;
    }
  }
  next->weights = weights;
  ahead->next = fetch;
}

/* Sums in f64 join their subtotals pairwise, which loses hardly more than one rounding does. The
 * others have only the top level, which is a running total. */
enum { TOP_LEVEL = _Generic((sum_type)0, double : 5, default : 0) };

typedef sum_vector waiting_sums[TOP_LEVEL + 1][TD_REGISTER_ROWS][TD_PANEL_VECTORS];

/* Levels fill like the digits of a binary counter. Of `count` earlier subtotals, level i holds the
 * sum of 2^i if bit i of count is set, and the top level holds all the rest. This adds to the tile
 * the levels that its subtotal carries through, or all if it is the last. It returns the level
 * where the tile's sums then belong. */
TD_INLINE size_t add_earlier_subtotals(tile *t, waiting_sums earlier, size_t count, bool is_last) {
  size_t level = 0;
#pragma GCC unroll 1
  for (; level != TOP_LEVEL; level++, count /= 2) {
    if (count % 2) {
      FOR_EACH_SUM(t) t->sums[row][vector] += earlier[level][row][vector];
    } else if (!is_last) {
      return level;
    }
  }
  if (count) {
    FOR_EACH_SUM(t) t->sums[row][vector] += earlier[TOP_LEVEL][row][vector];
  }
  return TOP_LEVEL;
}

/* The registers hold one subtotal at a time, and the earlier ones wait on the stack. Integers are
 * exact, and need no subtotals. */
TD_INLINE void add_subtotals(tile *t, const td_panel_call *panel, prefetcher *ahead) {
  waiting_sums earlier;
  term_cursor next = {panel->inputs + t->first_row, panel->input_offset, panel->weights};
  size_t terms = panel->taps * panel->depth;
  size_t most = SUMS_ARE_INTEGERS ? terms : panel->subtotal_terms;
  for (size_t count = 0;; count++, terms -= most) {
    FOR_EACH_SUM(t) t->sums[row][vector] = (sum_vector){0};
    add_products(t, panel, &next, td_min(terms, most), ahead);
    TD_KEEP_IN_MEMORY(earlier);
    bool is_last = terms <= most;
    size_t level = add_earlier_subtotals(t, earlier, count, is_last);
    if (is_last)
      return;
    FOR_EACH_SUM(t) earlier[level][row][vector] = t->sums[row][vector];
  }
}

/* ---- Whole panels ---------------------------------------------------------------------------- */

TD_INLINE void run_tile(const td_panel_call *panel, size_t first_row, size_t rows, size_t vectors,
                        prefetcher *ahead) {
  tile t;
  place_tile(&t, panel, first_row, rows, vectors);
  prefetch_results(&t, panel);
  add_subtotals(&t, panel, ahead);
  finish_tile(&t, panel);
}

#ifdef FEW_TILES
TD_INLINE void run_tiles(const td_panel_call *panel, size_t vectors, prefetcher *ahead) {
  size_t row = 0;
  for (; row + TD_REGISTER_ROWS <= panel->rows; row += TD_REGISTER_ROWS)
    run_tile(panel, row, TD_REGISTER_ROWS, vectors, ahead);
  for (; row < panel->rows; row++)
    run_tile(panel, row, 1, vectors, ahead);
}
#else
/* A tile of one or two rows waits for its weights, so the last two tiles share such rows. */
TD_INLINE void run_tiles(const td_panel_call *panel, size_t vectors, prefetcher *ahead) {
  enum { SHORTEST = 3 };
  size_t row = 0;
  for (; row + TD_REGISTER_ROWS + SHORTEST <= panel->rows || row + TD_REGISTER_ROWS == panel->rows;
       row += TD_REGISTER_ROWS)
    run_tile(panel, row, TD_REGISTER_ROWS, vectors, ahead);
  while (row < panel->rows) {
    size_t left = panel->rows - row;
    size_t count = left > TD_REGISTER_ROWS ? left / 2 : left;
    TD_UNROLL
    for (size_t rows = 1; rows < TD_REGISTER_ROWS; rows++)
      if (count == rows)
        run_tile(panel, row, rows, vectors, ahead);
    row += count;
  }
}
#endif

TD_INLINE void multiply_panel(const td_panel_call *panel) {
  size_t tiles = td_divide_up(panel->rows, TD_REGISTER_ROWS);
  size_t steps = tiles * panel->taps * (panel->depth / DEPTH_STEP);
  prefetcher ahead = {(uintptr_t)(panel->upcoming ? panel->upcoming : panel->weights),
                      td_min(td_divide_up(panel->upcoming_size, steps), CACHE_LINE)};
  TD_UNROLL
  for (size_t vectors = 1; vectors <= TD_PANEL_VECTORS; vectors++)
    if (td_divide_up(panel->columns, SUMS_PER_VECTOR) == vectors)
      run_tiles(panel, vectors, &ahead);
}

/* The tiles count real and imaginary parts, where the call counts whole numbers. */
TD_INLINE void multiply_complex_panel(const td_panel_call *panel) {
  td_panel_call in_parts = *panel;
  in_parts.columns *= PARTS;
  in_parts.depth *= PARTS;
  in_parts.subtotal_terms *= PARTS;
  in_parts.input_offset *= PARTS;
  in_parts.out_stride *= PARTS;
  multiply_panel(&in_parts);
}

#endif
