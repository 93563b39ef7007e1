/* Sums down the columns of a matrix, as in the mean of each channel over an image. */
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/simd.h"

/* Enough sums side by side that no addition waits for the one before. */
enum { VECTORS = 4 };

/* Each of the vectors has count lanes. */
TD_INLINE void add_columns(float *totals, const td_matrix *rows, size_t first, size_t vectors,
                           size_t count) {
  const float *next = (const float *)rows->data + first;
  td_vec sums[VECTORS];
  TD_UNROLL
  for (size_t i = 0; i < vectors; i++)
    sums[i] = td_load_n(next + i * TD_LANES, count);
  for (size_t row = 1; row < rows->rows; row++) {
    next += rows->row_stride;
    TD_UNROLL
    for (size_t i = 0; i < vectors; i++)
      sums[i] += td_load_n(next + i * TD_LANES, count);
  }
  TD_UNROLL
  for (size_t i = 0; i < vectors; i++) {
    float *total = totals + first + i * TD_LANES;
    td_store_n(total, td_load_n(total, count) + sums[i], count);
  }
}

void TD_PER_ISA(td_add_rows)(float *totals, const td_matrix *rows) {
  size_t column = 0;
  for (; column + VECTORS * TD_LANES <= rows->columns; column += VECTORS * TD_LANES)
    add_columns(totals, rows, column, VECTORS, TD_LANES);
  for (; column + TD_LANES <= rows->columns; column += TD_LANES)
    add_columns(totals, rows, column, 1, TD_LANES);
  if (column < rows->columns)
    add_columns(totals, rows, column, 1, rows->columns - column);
}
