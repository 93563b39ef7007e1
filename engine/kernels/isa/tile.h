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
#include "engine/kernels/isa/simd.h"

typedef input_type input_vector __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef weight_type weight_vector __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef sum_type sum_vector __attribute__((vector_size(TD_VECTOR_BYTES)));

#ifdef TIMES_I
enum { PARTS = 2 };
#else
enum { PARTS = 1 };
#endif

#ifdef FEW_TILES
#define UNROLL_TERMS _Pragma("GCC unroll 1")
#else
#define UNROLL_TERMS _Pragma("GCC unroll 4")
#endif

enum {
  CACHE_LINE = 64,
  SUMS_PER_VECTOR = TD_VECTOR_BYTES / sizeof(sum_type),
  DEPTH_STEP = PARTS * sizeof(sum_type) / sizeof(input_type),
  SUMS_ARE_F32 = _Generic((sum_type)0, float
                          : true, default
                          : false),
  SUMS_ARE_INTEGERS = _Generic((sum_type)0, uint32_t
                               : true, default
                               : false),
};

typedef struct {
  size_t rows, vectors; /* constants wherever a tile is inlined */
  size_t last_columns;  /* in the last vector of a row */
  size_t first_row;
  size_t offset; /* of the first element, in out and in the residual */
  sum_vector sums[TD_REGISTER_ROWS][TD_PANEL_VECTORS];
} tile;

#define FOR_EACH_SUM(tile)                        \
  TD_UNROLL                                       \
  for (size_t row = 0; row < (tile)->rows; row++) \
  TD_UNROLL for (size_t vector = 0; vector < (tile)->vectors; vector++)

/* How much of a vector lies inside the panel, in the lanes that td_load_n and td_store_n count. */
TD_INLINE size_t lanes_in(const tile *t, size_t vector) {
  size_t columns = vector + 1 == t->vectors ? t->last_columns : SUMS_PER_VECTOR;
  return columns * (TD_LANES / SUMS_PER_VECTOR);
}

TD_INLINE td_vec load_part(const tile *t, const void *row, size_t vector) {
  return td_load_n((const char *)row + vector * TD_VECTOR_BYTES, lanes_in(t, vector));
}

TD_INLINE void store_part(const tile *t, void *row, size_t vector, td_vec part) {
  td_store_n((char *)row + vector * TD_VECTOR_BYTES, part, lanes_in(t, vector));
}

/* The tile's rows lie far apart, which the hardware's own prefetching does not follow. */
TD_INLINE void prefetch_tile(const tile *t, const void *matrix, size_t row_bytes) {
  const char *first = (const char *)matrix + t->first_row * row_bytes;
  FOR_EACH_SUM(t) {
    if (vector * TD_VECTOR_BYTES % CACHE_LINE == 0)
      __builtin_prefetch(first + row * row_bytes + vector * TD_VECTOR_BYTES);
  }
}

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
    /* Unrolling leaves so few iterations that the CPU learns to predict each subtotal's end.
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

TD_INLINE void add_stored_sums(tile *t, const td_panel_call *panel) {
  const sum_type *stored = (const sum_type *)panel->out + t->offset;
  FOR_EACH_SUM(t)
  t->sums[row][vector] += (sum_vector)load_part(t, stored + row * panel->out_stride, vector);
}

/* ---- Finishing ------------------------------------------------------------------------------- */

typedef td_vec f32_tile[TD_REGISTER_ROWS][TD_PANEL_VECTORS];

TD_INLINE void dequantise_sums(const tile *t, const td_dequantiser *by, f32_tile results) {
  FOR_EACH_SUM(t) {
    td_bits excess = by->excess ? (td_bits)load_part(t, by->excess, vector) : (td_bits){0};
    td_mask sums = (td_mask)((td_bits)t->sums[row][vector] - excess);
    results[row][vector] = __builtin_convertvector(sums, td_vec) * load_part(t, by->scale, vector);
  }
}

TD_INLINE void store_with_epilogue(const tile *t, const td_panel_call *panel, f32_tile results) {
  const td_epilogue *epilogue = &panel->epilogue;
  size_t stride = panel->out_stride;
  if (epilogue->scale) {
    FOR_EACH_SUM(t) results[row][vector] *= load_part(t, epilogue->scale, vector);
  }
  if (epilogue->bias) {
    FOR_EACH_SUM(t) results[row][vector] += load_part(t, epilogue->bias, vector);
  }
  if (epilogue->residual) {
    FOR_EACH_SUM(t)
    results[row][vector] += load_part(t, epilogue->residual + t->offset + row * stride, vector);
  }
  if (epilogue->clamp) {
    td_vec low = td_splat(epilogue->low);
    td_vec high = td_splat(epilogue->high);
    FOR_EACH_SUM(t) results[row][vector] = td_at_most(high, td_at_least(low, results[row][vector]));
  }
  float *out = (float *)panel->out + t->offset;
  FOR_EACH_SUM(t) store_part(t, out + row * stride, vector, results[row][vector]);
}

TD_INLINE void finish_tile(const tile *t, const td_panel_call *panel) {
  f32_tile results;
  if (SUMS_ARE_F32 && PARTS == 1) {
    FOR_EACH_SUM(t) results[row][vector] = (td_vec)t->sums[row][vector];
    store_with_epilogue(t, panel, results);
  } else if (SUMS_ARE_INTEGERS && panel->dequantiser.scale) {
    dequantise_sums(t, &panel->dequantiser, results);
    store_with_epilogue(t, panel, results);
  } else {
    sum_type *out = (sum_type *)panel->out + t->offset;
    size_t stride = panel->out_stride;
    FOR_EACH_SUM(t) store_part(t, out + row * stride, vector, (td_vec)t->sums[row][vector]);
  }
}

/* ---- Whole panels ---------------------------------------------------------------------------- */

TD_INLINE void run_tile(const td_panel_call *panel, size_t first_row, size_t rows, size_t vectors,
                        prefetcher *ahead) {
  tile t;
  t.rows = rows;
  t.vectors = vectors;
  t.last_columns = panel->columns - (vectors - 1) * SUMS_PER_VECTOR;
  t.first_row = first_row;
  t.offset = first_row * panel->out_stride;
  if (panel->resume && panel->out != panel->destination)
    prefetch_tile(&t, panel->out, panel->out_stride * sizeof(sum_type));
  if (panel->destination)
    prefetch_tile(&t, panel->destination, panel->destination_stride);
  if (panel->epilogue.residual)
    prefetch_tile(&t, panel->epilogue.residual, panel->out_stride * sizeof(float));
  add_subtotals(&t, panel, ahead);
  if (panel->resume)
    add_stored_sums(&t, panel);
  finish_tile(&t, panel);
}

TD_INLINE void run_tiles(const td_panel_call *panel, size_t vectors, prefetcher *ahead) {
  size_t left_over = panel->rows % TD_REGISTER_ROWS;
  size_t in_whole_tiles = panel->rows - left_over;
  for (size_t row = 0; row < in_whole_tiles; row += TD_REGISTER_ROWS)
    run_tile(panel, row, TD_REGISTER_ROWS, vectors, ahead);
#ifdef FEW_TILES
  for (size_t row = in_whole_tiles; row < panel->rows; row++)
    run_tile(panel, row, 1, vectors, ahead);
#else
  TD_UNROLL
  for (size_t rows = 1; rows < TD_REGISTER_ROWS; rows++)
    if (left_over == rows)
      run_tile(panel, in_whole_tiles, rows, vectors, ahead);
#endif
}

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
