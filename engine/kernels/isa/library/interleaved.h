/* Small real matrices side by side: each element is a vector, with a lane for each matrix. Where
 * the matrices would take different branches, lanes choose. */
#ifndef TD_KERNELS_ISA_LIBRARY_INTERLEAVED_H
#define TD_KERNELS_ISA_LIBRARY_INTERLEAVED_H

#include "engine/kernels/isa/library/triangles.h"

typedef __typeof__((vec){0} < 0) mask;

TD_INLINE vec choose(mask condition, vec if_true, vec if_false) {
  return (vec)((condition & (mask)if_true) | (~condition & (mask)if_false));
}

TD_INLINE vec *lanes_at(const td_submatrix *a, size_t row, size_t column) {
  return (vec *)at(a, row, column);
}

/* first, less the product of the start of a row of a and of a column of b. */
TD_INLINE vec minus_dot(vec first, const td_submatrix *a, size_t row, const td_submatrix *b,
                        size_t column, size_t depth) {
  for (size_t k = 0; k < depth; k++)
    first = MULTIPLY_ADD(-*lanes_at(a, row, k), *lanes_at(b, k, column), first);
  return first;
}

/* A status is the first failing column, counted from 1. */
TD_INLINE vec with_failure(vec statuses, mask has_failed, size_t column) {
  return choose(has_failed & (statuses == 0), splat((real)column + 1), statuses);
}

TD_INLINE void store_integers(int32_t *to, size_t stride, vec x, size_t count) {
  for (size_t lane = 0; lane < count; lane++)
    to[lane * stride] = (int32_t)x[lane];
}

static void interleaved_cholesky(const td_submatrix *matrices, size_t count, int32_t *statuses) {
  td_submatrix a = *matrices, transposed = td_transposed(a);
  vec failures = {0};
  for (size_t j = 0; j < a.columns; j++) {
    vec root = minus_dot(*lanes_at(&a, j, j), &a, j, &transposed, j, j);
    failures = with_failure(failures, root <= 0, j);
    for (size_t lane = 0; lane < LANES; lane++)
      root[lane] = square_root(root[lane]);
    *lanes_at(&a, j, j) = root;
    for (size_t i = j + 1; i < a.rows; i++)
      *lanes_at(&a, i, j) = minus_dot(*lanes_at(&a, i, j), &a, i, &transposed, j, j) / root;
  }
  store_integers(statuses, 1, failures, count);
}

TD_INLINE vec magnitudes(vec x) {
  return (vec)((mask)x & ~(mask)splat((real)-0.0));
}

/* Brings each matrix's largest element of column j, from the diagonal down, to the diagonal.
 * Returns the rows that they were in. */
TD_INLINE vec raise_pivots(const td_submatrix *a, size_t j) {
  vec largest = magnitudes(*lanes_at(a, j, j)), pivots = splat((real)j);
  for (size_t i = j + 1; i < a->rows; i++) {
    vec size = magnitudes(*lanes_at(a, i, j));
    pivots = choose(size > largest, splat((real)i), pivots);
    largest = choose(size > largest, size, largest);
  }
  for (size_t i = j + 1; i < a->rows; i++) {
    mask is_pivot = pivots == (real)i;
    for (size_t column = 0; column < a->columns; column++) {
      vec upper = *lanes_at(a, j, column), lower = *lanes_at(a, i, column);
      *lanes_at(a, j, column) = choose(is_pivot, lower, upper);
      *lanes_at(a, i, column) = choose(is_pivot, upper, lower);
    }
  }
  return pivots;
}

static void interleaved_lu(const td_submatrix *matrices, size_t count, int32_t *pivots,
                           int32_t *statuses) {
  td_submatrix a = *matrices;
  size_t steps = td_min(a.rows, a.columns);
  vec failures = {0};
  for (size_t j = 0; j < steps; j++) {
    store_integers(pivots + j, steps, raise_pivots(&a, j) + 1, count);
    vec pivot = *lanes_at(&a, j, j), divisor = choose(pivot == 0, splat(1), pivot);
    failures = with_failure(failures, pivot == 0, j);
    for (size_t i = j + 1; i < a.rows; i++) {
      vec factor = *lanes_at(&a, i, j) / divisor;
      *lanes_at(&a, i, j) = factor;
      for (size_t k = j + 1; k < a.columns; k++)
        *lanes_at(&a, i, k) = MULTIPLY_ADD(-factor, *lanes_at(&a, j, k), *lanes_at(&a, i, k));
    }
  }
  store_integers(statuses, 1, failures, count);
}

static void interleaved_divide(const td_submatrix *matrices, const td_triangular *t) {
  td_submatrix x = t->triangle == TD_UPPER ? *matrices : with_columns_reversed(*matrices);
  td_triangular u = as_upper(t);
  for (size_t j = 0; j < x.columns; j++)
    for (size_t row = 0; row < x.rows; row++) {
      vec rest = minus_dot(*lanes_at(&x, row, j), &x, row, &u.matrix, j, j);
      *lanes_at(&x, row, j) = u.has_unit_diagonal ? rest : rest / *lanes_at(&u.matrix, j, j);
    }
}

#endif
