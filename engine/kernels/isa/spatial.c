/* The inner loops of sampling, pooling into a bird's-eye view, and voxelisation. */
#include "engine/base/common.h"
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/simd.h"

/* So many sums at once hide the latency of adding. */
enum { CHAINS = 4, STRIDE = CHAINS * TD_LANES };

TD_INLINE void blend_vectors(const float *const *rows, const float *weights, size_t taps,
                             bool resume, float *out, size_t at, size_t vectors, size_t lanes) {
  td_vec sums[CHAINS] = {0};
  for (size_t tap = 0; tap < taps; tap++) {
    TD_UNROLL
    for (size_t i = 0; i < vectors; i++)
      sums[i] =
          td_fma(td_load_n(rows[tap] + at + i * TD_LANES, lanes), td_splat(weights[tap]), sums[i]);
  }
  for (size_t i = 0; resume && i < vectors; i++)
    sums[i] += td_load_n(out + at + i * TD_LANES, lanes);
  for (size_t i = 0; i < vectors; i++)
    td_store_n(out + at + i * TD_LANES, sums[i], lanes);
}

void TD_PER_ISA(td_blend_rows)(const td_blend *blend) {
  size_t taps = blend->taps, columns = blend->columns;
  for (size_t point = 0; point < blend->points; point++) {
    const float *const *rows = (const float *const *)blend->rows + point * taps;
    const float *weights = (const float *)blend->weights + point * taps;
    float *out = (float *)blend->out + point * columns;
    size_t at = 0;
    for (; at + STRIDE <= columns; at += STRIDE)
      blend_vectors(rows, weights, taps, blend->resume, out, at, CHAINS, TD_LANES);
    for (; at < columns; at += TD_LANES)
      blend_vectors(rows, weights, taps, blend->resume, out, at, 1, td_min(columns - at, TD_LANES));
  }
}

void TD_PER_ISA(td_find_cells)(int32_t *cells, const td_matrix *points, const td_grid *grid) {
  const float *coordinates = points->data;
  for (size_t first = 0; first < points->rows; first += TD_LANES) {
    size_t lanes = td_min(points->rows - first, TD_LANES);
    td_mask cell = {0}, inside = ~cell;
    for (int axis = 2; axis >= 0; axis--) {
      td_vec x = {0};
      for (size_t lane = 0; lane < lanes; lane++)
        x[lane] = coordinates[(ptrdiff_t)(first + lane) * points->row_stride + axis];
      td_vec place = (x - grid->low[axis]) / grid->cell_size[axis];
      inside &= (x > grid->low[axis]) & (x < grid->high[axis]) & (place < (float)grid->cells[axis]);
      cell = cell * grid->cells[axis] +
             __builtin_convertvector(td_select(inside, place, td_splat(0)), td_mask);
    }
    td_store_n(cells + first, (td_vec)(cell | ~inside), lanes);
  }
}
