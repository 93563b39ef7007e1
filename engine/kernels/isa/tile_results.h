/* A register tile of sums, and what becomes of them once they are made: the epilogue of a call.
 *
 * The file that includes this one first defines input_type and sum_type, as tile.h describes. */
#ifndef TD_KERNELS_ISA_TILE_RESULTS_H
#define TD_KERNELS_ISA_TILE_RESULTS_H

#include "engine/kernels/isa/simd_narrow.h"
#include "engine/kernels/isa/simd_round_bf16.h"
#include "engine/kernels/panel_call.h"

typedef sum_type sum_vector __attribute__((vector_size(TD_VECTOR_BYTES)));

#ifdef TIMES_I
enum { PARTS = 2 };
#else
enum { PARTS = 1 };
#endif

/* clang-format off */
enum {
  CACHE_LINE = 64,
  SUMS_PER_VECTOR = TD_VECTOR_BYTES / sizeof(sum_type),
  DEPTH_STEP = PARTS * sizeof(sum_type) / sizeof(input_type),
  SUMS_ARE_F32 = _Generic((sum_type)0, float: true, default: false),
  SUMS_ARE_INTEGERS = _Generic((sum_type)0, uint32_t: true, default: false),
  CAN_NARROW = sizeof(input_type) < sizeof(sum_type),
};
/* clang-format on */

typedef struct {
  size_t rows, vectors; /* constants wherever a tile is inlined */
  size_t last_columns;  /* in the last vector of a row */
  size_t first_row;
  size_t offset; /* of the first element, in out and in the epilogue's residual */
  sum_vector sums[TD_REGISTER_ROWS][TD_PANEL_VECTORS];
} tile;

#define FOR_EACH_SUM(tile)                        \
  TD_UNROLL                                       \
  for (size_t row = 0; row < (tile)->rows; row++) \
  TD_UNROLL for (size_t vector = 0; vector < (tile)->vectors; vector++)

TD_INLINE void place_tile(tile *t, const td_panel_call *panel, size_t first_row, size_t rows,
                          size_t vectors) {
  t->rows = rows;
  t->vectors = vectors;
  t->last_columns = panel->columns - (vectors - 1) * SUMS_PER_VECTOR;
  t->first_row = first_row;
  t->offset = first_row * panel->out_stride;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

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

/* The tile's rows lie far apart, which the hardware's own prefetching does not follow. These must
 * be inlined: gcc takes a function that only prefetches for pure, and drops its calls. */
TD_INLINE void prefetch_tile(const tile *t, const void *matrix, size_t row_bytes, size_t size) {
  const char *first = (const char *)matrix + t->first_row * row_bytes;
  FOR_EACH_SUM(t) {
    if (vector * SUMS_PER_VECTOR * size % CACHE_LINE == 0)
      __builtin_prefetch(first + row * row_bytes + vector * SUMS_PER_VECTOR * size);
  }
}

TD_INLINE void prefetch_narrowed(const tile *t, const td_panel_call *panel) {
  if (panel->narrowing->results == TD_BF16)
    prefetch_tile(t, panel->destination, panel->destination_stride, sizeof(td_bf16_bits));
  else
    prefetch_tile(t, panel->destination, panel->destination_stride, 1);
  if (panel->residual && panel->narrowing->residual == TD_F32)
    prefetch_tile(t, panel->residual, panel->residual_stride, sizeof(float));
  else if (panel->residual)
    prefetch_tile(t, panel->residual, panel->residual_stride, 1);
}

/* Fetches all that finish_tile will touch. */
TD_INLINE void prefetch_results(const tile *t, const td_panel_call *panel) {
  size_t out_bytes = panel->out_stride * sizeof(sum_type);
  if (panel->resume && panel->out != panel->destination)
    prefetch_tile(t, panel->out, out_bytes, sizeof(sum_type));
  if (CAN_NARROW && panel->narrowing) {
    prefetch_narrowed(t, panel);
    return;
  }
  if (panel->destination)
    prefetch_tile(t, panel->destination, panel->destination_stride, sizeof(sum_type));
  if (panel->epilogue.residual)
    prefetch_tile(t, panel->epilogue.residual, out_bytes, sizeof(float));
}

/* ---- Results in bytes ------------------------------------------------------------------------ */

typedef td_vec f32_tile[TD_REGISTER_ROWS][TD_PANEL_VECTORS];

TD_INLINE td_vec load_as_f32(const tile *t, const char *row, size_t vector, td_dtype dtype) {
  if (dtype == TD_F32)
    return load_part(t, row, vector);
  td_mask bytes =
      td_load_widened_bytes(row + vector * TD_LANES, dtype == TD_I8, lanes_in(t, vector));
  return __builtin_convertvector(bytes, td_vec);
}

/* dtype is a constant wherever this is inlined. */
TD_INLINE void add_residual(const tile *t, const td_panel_call *panel, td_dtype dtype, f32_tile x) {
  size_t stride = panel->residual_stride;
  const char *first = (const char *)panel->residual + t->first_row * stride;
  td_vec scale = td_splat(panel->narrowing->residual_scale);
  FOR_EACH_SUM(t) {
    td_vec residual = load_as_f32(t, first + row * stride, vector, dtype);
    x[row][vector] = td_fma(residual, scale, x[row][vector]);
  }
}

TD_INLINE void store_rounded(const tile *t, const td_panel_call *panel, bool is_signed,
                             f32_tile x) {
  size_t stride = panel->destination_stride;
  char *first = (char *)panel->destination + t->first_row * stride;
  int32_t zero = panel->narrowing->zero;
  TD_UNROLL
  for (size_t row = 0; row < t->rows; row++)
    td_store_rounded_bytes(first + row * stride, x[row], t->vectors, t->last_columns, zero,
                           is_signed);
}

TD_INLINE void store_as_bytes(const tile *t, const td_panel_call *panel, f32_tile x) {
  const td_narrowing *narrowing = panel->narrowing;
  if (panel->residual && narrowing->residual == TD_U8)
    add_residual(t, panel, TD_U8, x);
  else if (panel->residual && narrowing->residual == TD_I8)
    add_residual(t, panel, TD_I8, x);
  else if (panel->residual)
    add_residual(t, panel, TD_F32, x);
  if (narrowing->has_floor) {
    FOR_EACH_SUM(t) x[row][vector] = td_at_least(x[row][vector], td_splat(panel->epilogue.low));
  }
  FOR_EACH_SUM(t) x[row][vector] = td_at_most(td_splat(panel->epilogue.high), x[row][vector]);
  if (narrowing->results == TD_I8)
    store_rounded(t, panel, true, x);
  else
    store_rounded(t, panel, false, x);
}

/* ---- Results in floats ----------------------------------------------------------------------- */

TD_INLINE void store_as_bf16(const tile *t, const td_panel_call *panel, f32_tile x) {
  size_t stride = panel->destination_stride;
  char *first = (char *)panel->destination + t->first_row * stride;
  FOR_EACH_SUM(t) {
    /* A CPU that multiplies bf16 can round to it too. */
    td_bits codes = td_results_in_bf16(x[row][vector], SUMS_ARE_F32);
    td_store_halves(first + row * stride + vector * TD_VECTOR_BYTES / 2, codes,
                    lanes_in(t, vector));
  }
}

TD_INLINE void store_with_epilogue(const tile *t, const td_panel_call *panel, f32_tile x) {
  const td_epilogue *epilogue = &panel->epilogue;
  size_t stride = panel->out_stride;
  if (epilogue->scale) {
    FOR_EACH_SUM(t) x[row][vector] *= load_part(t, epilogue->scale, vector);
  }
  if (epilogue->bias) {
    FOR_EACH_SUM(t) x[row][vector] += load_part(t, epilogue->bias, vector);
  }
  if (epilogue->residual) {
    FOR_EACH_SUM(t)
    x[row][vector] += load_part(t, epilogue->residual + t->offset + row * stride, vector);
  } else if (CAN_NARROW && panel->residual) {
    add_residual(t, panel, TD_F32, x);
  }
  if (epilogue->clamp) {
    td_vec low = td_splat(epilogue->low);
    td_vec high = td_splat(epilogue->high);
    FOR_EACH_SUM(t) x[row][vector] = td_at_most(high, td_at_least(low, x[row][vector]));
  }
  if (CAN_NARROW && panel->narrowing) {
    store_as_bf16(t, panel, x);
    return;
  }
  float *out = (float *)panel->out + t->offset;
  FOR_EACH_SUM(t) store_part(t, out + row * stride, vector, x[row][vector]);
}

/* ---- Both ------------------------------------------------------------------------------------ */

TD_INLINE void dequantise_sums(tile *t, const td_dequantiser *by, f32_tile x) {
  if (by->excess) {
    FOR_EACH_SUM(t) t->sums[row][vector] -= (sum_vector)load_part(t, by->excess, vector);
  }
  FOR_EACH_SUM(t) x[row][vector] = __builtin_convertvector((td_mask)t->sums[row][vector], td_vec);
  if (by->bias) {
    FOR_EACH_SUM(t)
    x[row][vector] =
        td_fma(x[row][vector], load_part(t, by->scale, vector), load_part(t, by->bias, vector));
  } else {
    FOR_EACH_SUM(t) x[row][vector] *= load_part(t, by->scale, vector);
  }
  if (by->row_scale) {
    FOR_EACH_SUM(t) x[row][vector] *= by->row_scale[t->first_row + row];
  }
}

TD_INLINE void finish_tile(tile *t, const td_panel_call *panel) {
  sum_type *out = (sum_type *)panel->out + t->offset;
  size_t stride = panel->out_stride;
  if (panel->resume) {
    FOR_EACH_SUM(t) t->sums[row][vector] += (sum_vector)load_part(t, out + row * stride, vector);
  }
  f32_tile results;
  if (SUMS_ARE_F32 && PARTS == 1) {
    FOR_EACH_SUM(t) results[row][vector] = (td_vec)t->sums[row][vector];
    store_with_epilogue(t, panel, results);
  } else if (SUMS_ARE_INTEGERS && panel->dequantiser.scale) {
    dequantise_sums(t, &panel->dequantiser, results);
    if (CAN_NARROW && panel->narrowing && panel->narrowing->results != TD_BF16)
      store_as_bytes(t, panel, results);
    else
      store_with_epilogue(t, panel, results);
  } else {
    FOR_EACH_SUM(t) store_part(t, out + row * stride, vector, (td_vec)t->sums[row][vector]);
  }
}

#endif
