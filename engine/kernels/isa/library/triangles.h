/* Multiplying and dividing by a small triangular matrix, from the right. A panel of rows is copied
 * out and worked on a tile of columns at a time, so that nearly all the work is an update. */
#ifndef TD_KERNELS_ISA_LIBRARY_TRIANGLES_H
#define TD_KERNELS_ISA_LIBRARY_TRIANGLES_H

#include "engine/kernels/isa/library/updates.h"

TD_INLINE td_submatrix with_columns_reversed(td_submatrix a) {
  a.data = (char *)at(&a, 0, a.columns - 1);
  a.column_stride = -a.column_stride;
  return a;
}

/* A lower triangle that is read backwards along both axes is an upper one. */
TD_INLINE td_triangular as_upper(const td_triangular *t) {
  if (t->triangle == TD_UPPER)
    return *t;
  td_submatrix flipped = td_transposed(with_columns_reversed(t->matrix));
  return (td_triangular){td_transposed(with_columns_reversed(flipped)), TD_UPPER,
                         t->has_unit_diagonal};
}

/* Adds to some columns of x what they owe to all the earlier ones. */
static void add_earlier_columns(const td_submatrix *x, const td_submatrix *upper, range columns,
                                scalar factor) {
  size_t count = columns.end - columns.first;
  if (columns.first > 0)
    update_tile(&(tile){td_columns_of(*x, columns.first, count),
                        td_columns_of(*x, 0, columns.first),
                        td_part_of(*upper, 0, columns.first, columns.first, count), factor});
}

/* x has whole vectors of rows, here and in the next function. */
static void divide_panel(td_submatrix x, td_triangular u) {
  for (size_t first = 0; first < x.columns; first += TILE_COLUMNS) {
    range columns = {first, td_min(first + TILE_COLUMNS, x.columns)};
    add_earlier_columns(&x, &u.matrix, columns, -1);
    for (size_t j = first; j < columns.end; j++)
      for (size_t row = 0; row < x.rows; row += WIDTH) {
        vec rest = load(at(&x, row, j));
        for (size_t k = first; k < j; k++)
          rest = plus_multiple(rest, load(at(&x, row, k)), -element(&u.matrix, k, j));
        store(at(&x, row, j),
              u.has_unit_diagonal ? rest : quotient(rest, element(&u.matrix, j, j)));
      }
  }
}

/* From the last column to the first, so that those which are read are still unchanged. */
static void multiply_panel(td_submatrix x, td_triangular u) {
  for (size_t end = x.columns; end > 0; end -= td_min(TILE_COLUMNS, end)) {
    range columns = {end - td_min(TILE_COLUMNS, end), end};
    for (size_t j = end; j-- > columns.first;)
      for (size_t row = 0; row < x.rows; row += WIDTH) {
        vec sum = load(at(&x, row, j));
        if (!u.has_unit_diagonal)
          sum = multiple(sum, element(&u.matrix, j, j));
        for (size_t k = columns.first; k < j; k++)
          sum = plus_multiple(sum, load(at(&x, row, k)), element(&u.matrix, k, j));
        store(at(&x, row, j), sum);
      }
    add_earlier_columns(&x, &u.matrix, columns, 1);
  }
}

static void for_each_panel(const td_submatrix *x, const td_triangular *t,
                           void (*work)(td_submatrix, td_triangular)) {
  panel_column panel[TD_LARGEST_TRIANGLE];
  for (size_t row = 0; row < x->rows; row += PANEL_ROWS) {
    td_submatrix part = td_rows_of(*x, row, td_min(PANEL_ROWS, x->rows - row));
    td_submatrix packed = pack(panel, &part);
    td_submatrix padded = td_rows_of(packed, 0, td_round_up(part.rows, WIDTH));
    work(t->triangle == TD_UPPER ? padded : with_columns_reversed(padded), as_upper(t));
    copy(&part, &packed);
  }
}

static void divide_tiny(td_submatrix x, td_triangular u) {
  for (size_t j = 0; j < x.columns; j++)
    for (size_t row = 0; row < x.rows; row++) {
      scalar rest = *at(&x, row, j);
      for (size_t k = 0; k < j; k++)
        rest -= times(*at(&x, row, k), element(&u.matrix, k, j));
      *at(&x, row, j) = u.has_unit_diagonal ? rest : divided(rest, element(&u.matrix, j, j));
    }
}

static void divide_by_triangle(const td_submatrix *x, const td_triangular *t) {
  if (x->rows * x->columns * x->columns <= 4 * TINY_WORK)
    divide_tiny(t->triangle == TD_UPPER ? *x : with_columns_reversed(*x), as_upper(t));
  else
    for_each_panel(x, t, divide_panel);
}

static void multiply_by_triangle(const td_submatrix *x, const td_triangular *t) {
  for_each_panel(x, t, multiply_panel);
}

#endif
