/* The kernels of linear algebra, for the type that vectors.h describes. This file has the small
 * factorisations that larger ones end in, and defines the table named KERNELS. */
#ifndef TD_KERNELS_ISA_LIBRARY_ALGEBRA_H
#define TD_KERNELS_ISA_LIBRARY_ALGEBRA_H

#include "engine/kernels/isa/library/triangles.h"
#include "engine/kernels/isa/library/vector_updates.h"
#if PARTS == 1
#include "engine/kernels/isa/library/interleaved.h"
#endif

/* An element of a, less the share of the columns before it. */
TD_INLINE scalar remainder_at(const td_submatrix *a, size_t row, size_t column) {
  scalar rest = *at(a, row, column);
  for (size_t k = 0; k < column; k++)
    rest -= times(*at(a, row, k), conjugate_if(true, *at(a, column, k)));
  return rest;
}

/* As under JAX, a NaN is no failure: it spreads to the elements that depend on it. */
static int cholesky(const td_submatrix *matrix) {
  td_submatrix a = *matrix;
  for (size_t j = 0; j < a.columns; j++) {
    real square = real_part(remainder_at(&a, j, j));
    if (square <= 0)
      return (int)j + 1;
    real root = square_root(square);
    *at(&a, j, j) = root;
    for (size_t i = j + 1; i < a.rows; i++)
      *at(&a, i, j) = remainder_at(&a, i, j) / root;
  }
  return 0;
}

/* By LAPACK's measure, which needs no root. */
TD_INLINE real magnitude(scalar x) {
  real size = (real)fabs((double)real_part(x));
  return IS_COMPLEX ? size + (real)fabs((double)imaginary_part(x)) : size;
}

static size_t find_largest(const scalar *x, size_t count) {
  size_t best = 0;
  real largest = magnitude(x[0]);
  for (size_t i = 1; i < count; i++)
    if (__builtin_expect(magnitude(x[i]) > largest, 0)) {
      largest = magnitude(x[i]);
      best = i;
    }
  return best;
}

static void divide_all(scalar *x, size_t count, scalar divisor) {
  scalar factor = IS_COMPLEX ? reciprocal(divisor) : 0;
  for (size_t i = 0; i < count; i++)
    x[i] = IS_COMPLEX ? times(x[i], factor) : x[i] / divisor;
}

static int lu(const td_submatrix *matrix, int32_t *pivots) {
  td_submatrix a = *matrix;
  int status = 0;
  for (size_t j = 0; j < td_min(a.rows, a.columns); j++) {
    size_t pivot = j + find_largest(at(&a, j, j), a.rows - j), below = a.rows - j - 1;
    pivots[j] = (int32_t)pivot + 1;
    for (size_t column = 0; column < a.columns; column++) {
      scalar moved = *at(&a, pivot, column);
      *at(&a, pivot, column) = *at(&a, j, column);
      *at(&a, j, column) = moved;
    }
    if (*at(&a, j, j) != 0)
      divide_all(at(&a, j + 1, j), below, *at(&a, j, j));
    else if (!status)
      status = (int)j + 1;
    for (size_t column = j + 1; column < a.columns; column++)
      add_multiple(at(&a, j + 1, column), at(&a, j + 1, j), -*at(&a, j, column), below);
  }
  return status;
}

const td_algebra_kernels TD_PER_ISA(KERNELS) = {
    .panel_rows = PANEL_ROWS,
    .copy = copy,
    .clear = clear,
    .scale = scale,
    .norm = norm,
    .update = update,
    .update_vector = update_vector,
    .update_by_hermitian = update_by_hermitian,
    .divide_by_triangle = divide_by_triangle,
    .multiply_by_triangle = multiply_by_triangle,
    .rotate = rotate,
    .cholesky = cholesky,
    .lu = lu,
#if PARTS == 1
    .interleaved = {LANES, interleaved_cholesky, interleaved_lu, interleaved_divide},
#endif
};

#endif
