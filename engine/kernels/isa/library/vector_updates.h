/* Adding the product of a matrix and a vector to another vector. Memory limits these, so they read
 * the matrix once, in the order in which it lies, a group of columns at a time. */
#ifndef TD_KERNELS_ISA_LIBRARY_VECTOR_UPDATES_H
#define TD_KERNELS_ISA_LIBRARY_VECTOR_UPDATES_H

#include "engine/kernels/isa/library/updates.h"

/* The vectors are copied to the stack in blocks, each of which gives a subtotal. */
enum { GROUP = 4, BLOCK = 1024 };

/* Some neighbouring dense columns, and what is computed from them in one sweep. */
typedef struct {
  const scalar *columns[GROUP];
  scalar factors[GROUP]; /* of the columns, in a combination */
  vec dots[GROUP];       /* of the columns with a vector */
} group;

/* A group that has too few columns repeats its last, and leaves that out of combinations. */
TD_INLINE group group_at(const td_submatrix *a, size_t first, const scalar *factors, size_t count) {
  group g;
  TD_UNROLL
  for (size_t j = 0; j < GROUP; j++) {
    g.columns[j] = at(a, 0, first + td_min(j, count - 1));
    g.factors[j] = factors ? factors[td_min(j, count - 1)] : 0;
    g.dots[j] = (vec){0};
  }
  return g;
}

/* For one vector of rows: adds the combination of count columns to sums, and the products with x to
 * the dots. Either may be NULL. */
TD_INLINE void sweep_vector(group *g, size_t count, size_t row, size_t some, scalar *sums,
                            const scalar *x, bool conjugates_x) {
  vec sum = sums ? load_some(sums + row, some) : (vec){0};
  vec right = x ? load_some(x + row, some) : (vec){0};
  TD_UNROLL
  for (size_t j = 0; j < GROUP; j++) {
    vec left = load_some(g->columns[j] + row, some);
    if (sums && j < count)
      sum = plus_multiple(sum, left, g->factors[j]);
    if (x)
      g->dots[j] = plus_products(g->dots[j], left, conjugates_x ? conjugates(right) : right);
  }
  if (sums)
    store_some(sums + row, sum, some);
}

TD_INLINE void sweep(group *g, size_t count, range rows, scalar *sums, const scalar *x,
                     bool conjugates_x) {
  size_t row = rows.first;
  for (; row + WIDTH <= rows.end; row += WIDTH)
    sweep_vector(g, count, row, WIDTH, sums, x, conjugates_x);
  if (row < rows.end)
    sweep_vector(g, count, row, (rows.end - row) % WIDTH, sums, x, conjugates_x);
}

/* Both of these set sums to a * x: one for dense columns, and one for dense rows. */
static void combine_columns(td_submatrix a, const scalar *x, scalar sums[BLOCK]) {
  memset(sums, 0, a.rows * sizeof *sums);
  for (size_t column = 0; column < a.columns; column += GROUP) {
    size_t count = td_min(GROUP, a.columns - column);
    group g = group_at(&a, column, x + column, count);
    sweep(&g, count, (range){0, a.rows}, sums, NULL, false);
  }
}

static void dot_rows(td_submatrix a, const scalar *x, scalar sums[BLOCK]) {
  a = td_transposed(a);
  for (size_t column = 0; column < a.columns; column += GROUP) {
    group g = group_at(&a, column, NULL, td_min(GROUP, a.columns - column));
    sweep(&g, GROUP, (range){0, a.rows}, NULL, x, false);
    TD_UNROLL
    for (size_t j = 0; j < GROUP; j++)
      sums[column + j] = total(g.dots[j]);
  }
}

/* The conjugate of a times b is the conjugate of: a times the conjugate of b. */
static void update_vector_block(td_submatrix c, td_submatrix a, td_submatrix b, scalar factor) {
  _Alignas(vec) scalar x[BLOCK], sums[BLOCK];
  bool conjugates_b = IS_COMPLEX && a.is_conjugated != b.is_conjugated;
  bool copies_b = conjugates_b || !has_dense_columns(&b);
  for (size_t k = 0; copies_b && k < b.rows; k++)
    x[k] = conjugate_if(conjugates_b, *at(&b, k, 0));
  bool has_dense_rows = !has_dense_columns(&a) || (a.rows == 1 && a.column_stride == ELEMENT_BYTES);
  (has_dense_rows ? dot_rows : combine_columns)(a, copies_b ? x : at(&b, 0, 0), sums);
  if (has_dense_columns(&c) && !(IS_COMPLEX && a.is_conjugated))
    add_multiple(at(&c, 0, 0), sums, factor, c.rows);
  else
    for (size_t row = 0; row < c.rows; row++)
      *at(&c, row, 0) += times(conjugate_if(a.is_conjugated, sums[row]), factor);
}

static void update_vector(const td_matrix_update *u) {
  if (is_tiny(u)) {
    update_tiny(u);
    return;
  }
  for (size_t row = 0; row < u->a.rows; row += BLOCK)
    for (size_t k = 0; k < u->a.columns; k += BLOCK) {
      size_t rows = td_min(BLOCK, u->a.rows - row), depth = td_min(BLOCK, u->a.columns - k);
      update_vector_block(td_rows_of(u->c, row, rows), td_part_of(u->a, row, k, rows, depth),
                          td_rows_of(u->b, k, depth), (scalar)u->factor);
    }
}

/* The part of a Hermitian update that comes from a square on the diagonal. */
TD_INLINE void update_by_square(const td_submatrix *a, bool is_lower, size_t first, size_t count,
                                const scalar *factors, scalar *y) {
  for (size_t i = 0; i < count; i++) {
    scalar sum = real_part(*at(a, first + i, first + i)) * factors[i];
    for (size_t j = 0; j < count; j++) {
      bool is_stored = is_lower == (i > j);
      scalar stored = is_stored ? *at(a, first + i, first + j) : *at(a, first + j, first + i);
      if (j != i)
        sum += times(conjugate_if(!is_stored, stored), factors[j]);
    }
    y[first + i] += sum;
  }
}

/* Each stored column also stands for a row, so one sweep makes both a combination and dots. */
static void update_by_hermitian(const td_matrix_update *u) {
  td_submatrix a = u->a;
  const scalar *x = at(&u->b, 0, 0);
  scalar *y = at(&u->c, 0, 0), factor = (scalar)u->factor;
  bool is_lower = u->triangle == TD_LOWER;
  for (size_t first = 0; first < a.columns; first += GROUP) {
    size_t count = td_min(GROUP, a.columns - first);
    scalar factors[GROUP] = {0};
    for (size_t j = 0; j < count; j++)
      factors[j] = times(x[first + j], factor);
    update_by_square(&a, is_lower, first, count, factors, y);
    range rows = is_lower ? (range){first + count, a.rows} : (range){0, first};
    group g = group_at(&a, first, factors, count);
    sweep(&g, count, rows, y, x, true);
    TD_UNROLL
    for (size_t j = 0; j < GROUP; j++)
      if (j < count && rows.first < rows.end)
        y[first + j] += times(conjugate_if(true, total(g.dots[j])), factor);
  }
}

#endif
