/* Matrix kernels that visit each element once. */
#ifndef TD_KERNELS_ISA_LIBRARY_ELEMENTS_H
#define TD_KERNELS_ISA_LIBRARY_ELEMENTS_H

#include <float.h>

#include "engine/kernels/isa/library/scalars.h"

static void copy_columns(td_submatrix to, td_submatrix from) {
  for (size_t column = 0; column < to.columns; column++)
    for (size_t row = 0; row < to.rows; row += WIDTH) {
      size_t some = td_min(WIDTH, to.rows - row);
      store_some(at(&to, 0, column) + row, load_some(at(&from, 0, column) + row, some), some);
    }
}

/* to has dense columns, and from dense rows. */
static void copy_rows_to_columns(td_submatrix to, td_submatrix from) {
  for (size_t row = 0; row < to.rows; row += WIDTH)
    for (size_t column = 0; column < to.columns; column += WIDTH) {
      size_t rows = td_min(WIDTH, to.rows - row), columns = td_min(WIDTH, to.columns - column);
      vec square[WIDTH];
      TD_UNROLL
      for (size_t i = 0; i < WIDTH; i++)
        square[i] = load_some(at(&from, row + td_min(i, rows - 1), column), columns);
      transpose(square);
      TD_UNROLL
      for (size_t i = 0; i < WIDTH; i++)
        if (i < columns)
          store_some(at(&to, row, column + i), square[i], rows);
    }
}

static void copy(const td_submatrix *target, const td_submatrix *source) {
  td_submatrix to = *target, from = *source;
  if (!has_dense_columns(&to)) {
    to = td_transposed(to);
    from = td_transposed(from);
  }
  bool is_worth_vectors = has_dense_columns(&to) && to.rows > 2 && to.rows * to.columns > TINY_WORK;
  if (is_worth_vectors && has_dense_columns(&from))
    copy_columns(to, from);
  else if (is_worth_vectors && from.column_stride == ELEMENT_BYTES && to.columns > 2)
    copy_rows_to_columns(to, from);
  else
    for (size_t column = 0; column < to.columns; column++)
      for (size_t row = 0; row < to.rows; row++)
        *at(&to, row, column) = *at(&from, row, column);
}

static void clear(const td_submatrix *matrix) {
  td_submatrix a = *matrix;
  for (size_t column = 0; column < a.columns; column++) {
    if (has_dense_columns(&a))
      memset(at(&a, 0, column), 0, a.rows * ELEMENT_BYTES);
    else
      for (size_t row = 0; row < a.rows; row++)
        *at(&a, row, column) = 0;
  }
}

static void scale(const td_submatrix *matrix, double complex wide_factor) {
  td_submatrix a = *matrix;
  scalar factor = (scalar)wide_factor;
  for (size_t column = 0; column < a.columns; column++) {
    size_t row = 0;
    for (; has_dense_columns(&a) && row + WIDTH <= a.rows; row += WIDTH) {
      scalar *x = at(&a, row, column);
      store(x, multiple(load(x), factor));
    }
    for (; row < a.rows; row++)
      *at(&a, row, column) = times(*at(&a, row, column), factor);
  }
}

/* ---- Norms ----------------------------------------------------------------------------------- */

enum { SQUARES_IN_SUBTOTAL = 64 * WIDTH };

/* Of the elements times a factor, in f64. */
static double sum_squares(const td_submatrix *x, double factor) {
  double sum = 0;
  for (size_t i = 0; i < x->rows; i++) {
    double re = real_part(*at(x, i, 0)) * factor, im = imaginary_part(*at(x, i, 0)) * factor;
    sum += re * re + im * im;
  }
  return sum;
}

static double sum_dense_squares(const scalar *x, size_t count) {
  double sum = 0;
  for (size_t first = 0; first < count; first += SQUARES_IN_SUBTOTAL) {
    vec subtotal = {0};
    for (size_t i = first; i < td_min(count, first + SQUARES_IN_SUBTOTAL); i += WIDTH) {
      vec some = load_some(x + i, td_min(WIDTH, count - i));
      subtotal = MULTIPLY_ADD(some, some, subtotal);
    }
    scalar parts = total(subtotal);
    sum += (double)real_part(parts) + imaginary_part(parts);
  }
  return sum;
}

/* Squares can overflow or vanish where the norm does not. They are then summed again in f64, which
 * has room for those of any f32, and scaled if that is not enough. */
static double norm(const td_submatrix *x) {
  const double safe = REAL_BITS == 32 ? 0x1p-60 : 0x1p-900;
  bool is_worth_vectors = has_dense_columns(x) && x->rows >= 16;
  double sum = is_worth_vectors ? sum_dense_squares(at(x, 0, 0), x->rows) : sum_squares(x, 1);
  if (sum > safe && sum <= DBL_MAX)
    return sqrt(sum);
  double factor = 1;
  if (REAL_BITS == 64)
    factor = sum > 1 ? 0x1p-600 : 0x1p600;
  return sqrt(sum_squares(x, factor)) / factor;
}

/* ---- Rotations ------------------------------------------------------------------------------- */

static void rotate(const td_submatrix *matrix, const void *cosines, const void *sines,
                   ptrdiff_t step) {
  td_submatrix a = *matrix;
  bool is_worth_vectors = has_dense_columns(&a) && a.rows > 4;
  for (size_t column = 0; column + 1 < a.columns; column++) {
    real cosine = ((const real *)cosines)[(ptrdiff_t)column * step];
    real sine = ((const real *)sines)[(ptrdiff_t)column * step] * (real)step;
    for (size_t row = 0; is_worth_vectors && row < a.rows; row += WIDTH) {
      size_t some = td_min(WIDTH, a.rows - row);
      scalar *left = at(&a, row, column), *right = at(&a, row, column + 1);
      vec x = load_some(left, some), y = load_some(right, some);
      store_some(left, y * sine + x * cosine, some);
      store_some(right, y * cosine - x * sine, some);
    }
    for (size_t row = 0; !is_worth_vectors && row < a.rows; row++) {
      scalar x = *at(&a, row, column), y = *at(&a, row, column + 1);
      *at(&a, row, column) = y * sine + x * cosine;
      *at(&a, row, column + 1) = y * cosine - x * sine;
    }
  }
}

#endif
