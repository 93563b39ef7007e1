/* Adding a product of two matrices to a third.
 *
 * The product methods want constant weights and a dense depth. A factorisation has neither: both
 * factors change from call to call, lie either way round, and are often small. So here some rows
 * of the left factor are copied to a panel on the stack, and the right one is read where it lies.
 */
#ifndef TD_KERNELS_ISA_LIBRARY_UPDATES_H
#define TD_KERNELS_ISA_LIBRARY_UPDATES_H

#include "engine/kernels/isa/library/elements.h"

enum {
  PANEL_ROWS = TD_PANEL_VECTORS * WIDTH,
  PANEL_DEPTH = TD_LARGEST_TRIANGLE, /* also the terms in a subtotal */
  TILE_COLUMNS = TD_REGISTER_ROWS,
};

typedef union {
  vec vectors[TD_PANEL_VECTORS];
  scalar elements[PANEL_ROWS];
} panel_column;

TD_INLINE td_submatrix as_matrix(panel_column *panel, size_t rows, size_t columns) {
  return (td_submatrix){(char *)panel, ELEMENT_BYTES, sizeof *panel, rows, .columns = columns};
}

/* The last vector of each column is filled up with zeros. */
static td_submatrix pack(panel_column *panel, const td_submatrix *a) {
  td_submatrix packed = as_matrix(panel, a->rows, a->columns);
  for (size_t column = 0; a->rows % WIDTH && column < a->columns; column++)
    panel[column].vectors[a->rows / WIDTH] = (vec){0};
  copy(&packed, a);
  packed.is_conjugated = a->is_conjugated;
  return packed;
}

/* An update whose c fits in registers, and whose a lies in a panel from the start of a vector. */
typedef struct {
  td_submatrix c, a, b;
  scalar factor;
} tile;

/* A tile with too few columns repeats its last. A complex a is multiplied by the real parts of b,
 * and then i times a by the imaginary parts. For a conjugated a, the sums are conjugated too. */
TD_INLINE void sum_tile(const tile *t, size_t vectors, vec sums[TILE_COLUMNS][TD_PANEL_VECTORS]) {
  ptrdiff_t offsets[TILE_COLUMNS];
  TD_UNROLL
  for (size_t column = 0; column < TILE_COLUMNS; column++) {
    offsets[column] = (ptrdiff_t)td_min(column, t->c.columns - 1) * t->b.column_stride;
    TD_UNROLL
    for (size_t v = 0; v < vectors; v++)
      sums[column][v] = (vec){0};
  }
  real turn = t->a.is_conjugated == t->b.is_conjugated ? 1 : -1;
  vec signs = conjugates(splat(-turn));
  const char *a = t->a.data, *b = t->b.data;
  for (size_t k = 0; k < t->a.columns; k++, a += t->a.column_stride, b += t->b.row_stride) {
    TD_UNROLL
    for (size_t part = 0; part < PARTS; part++) {
      vec left[TD_PANEL_VECTORS];
      TD_UNROLL
      for (size_t v = 0; v < vectors; v++) {
        vec x = load(a + v * sizeof x);
        left[v] = part ? SHUFFLE(x, x, OTHER_PART) * signs : x;
      }
      TD_UNROLL
      for (size_t column = 0; column < TILE_COLUMNS; column++) {
        vec right = splat(((const real *)(b + offsets[column]))[part]);
        TD_UNROLL
        for (size_t v = 0; v < vectors; v++)
          sums[column][v] = MULTIPLY_ADD(left[v], right, sums[column][v]);
      }
    }
  }
}

TD_INLINE void update_vectors(const tile *t, size_t vectors) {
  vec sums[TILE_COLUMNS][TD_PANEL_VECTORS];
  sum_tile(t, vectors, sums);
  td_submatrix c = t->c;
  scalar factor = t->factor;
  bool conjugates_sums = IS_COMPLEX && t->a.is_conjugated;
  TD_UNROLL
  for (size_t column = 0; column < TILE_COLUMNS; column++) {
    TD_UNROLL
    for (size_t v = 0; v < vectors; v++) {
      if (column >= c.columns)
        continue;
      size_t some = v + 1 < vectors ? WIDTH : c.rows - v * WIDTH;
      scalar *out = at(&c, 0, column) + v * WIDTH;
      vec sum = conjugates_sums ? conjugates(sums[column][v]) : sums[column][v];
      store_some(out, plus_multiple(load_some(out, some), sum, factor), some);
    }
  }
}

static void update_tile(const tile *t) {
  size_t vectors = td_divide_up(t->c.rows, WIDTH);
  if (vectors == 1)
    update_vectors(t, 1);
  else if (vectors == TD_PANEL_VECTORS || TD_PANEL_VECTORS == 2)
    update_vectors(t, TD_PANEL_VECTORS);
  else if (vectors == 2)
    update_vectors(t, 2);
  else
    update_vectors(t, TD_PANEL_VECTORS - 1);
}

typedef struct {
  size_t first, end;
} range;

/* Those of a column's rows that lie in a triangle whose edge crosses it at the given row. */
TD_INLINE range rows_inside(td_triangle triangle, ptrdiff_t edge, size_t rows) {
  return (range){triangle == TD_LOWER ? (size_t)td_clamp(edge, (int64_t)rows) : 0,
                 triangle == TD_UPPER ? (size_t)td_clamp(edge + 1, (int64_t)rows) : rows};
}

/* edge is the row at which the triangle's edge crosses the tile's first column. A tile that it cuts
 * is summed aside, without the vectors that lie wholly outside. */
static void update_tile_inside(const tile *t, td_triangle triangle, ptrdiff_t edge) {
  range left = rows_inside(triangle, edge, t->c.rows);
  range right = rows_inside(triangle, edge + (ptrdiff_t)t->c.columns - 1, t->c.rows);
  if (right.first == 0 && left.end == t->c.rows) {
    update_tile(t);
    return;
  }
  if (left.first >= right.end)
    return;
  panel_column sums[TILE_COLUMNS] = {0};
  size_t first = left.first / WIDTH * WIDTH, rows = td_round_up(right.end, WIDTH) - first;
  update_tile(&(tile){td_rows_of(as_matrix(sums, PANEL_ROWS, t->c.columns), first, rows),
                      td_rows_of(t->a, first, rows), t->b, t->factor});
  for (size_t column = 0; column < t->c.columns; column++) {
    range inside = rows_inside(triangle, edge + (ptrdiff_t)column, t->c.rows);
    add_multiple(at(&t->c, inside.first, column), sums[column].elements + inside.first, 1,
                 inside.end - inside.first);
  }
}

static void update_tiny(const td_matrix_update *u) {
  for (size_t column = 0; column < u->c.columns; column++) {
    range rows = rows_inside(u->triangle, (ptrdiff_t)column - u->diagonal, u->c.rows);
    for (size_t row = rows.first; row < rows.end; row++) {
      scalar sum = 0;
      for (size_t k = 0; k < u->a.columns; k++)
        sum += times(element(&u->a, row, k), element(&u->b, k, column));
      *at(&u->c, row, column) += times(sum, (scalar)u->factor);
    }
  }
}

TD_INLINE bool is_tiny(const td_matrix_update *u) {
  return u->c.rows * u->c.columns * u->a.columns <= TINY_WORK;
}

static void update_panel(const td_matrix_update *u, size_t row, size_t k) {
  size_t rows = td_min(PANEL_ROWS, u->c.rows - row), depth = td_min(PANEL_DEPTH, u->a.columns - k);
  ptrdiff_t diagonal = u->diagonal + (ptrdiff_t)row;
  range columns = {rows_inside(-u->triangle, diagonal, u->c.columns).first,
                   rows_inside(-u->triangle, diagonal + (ptrdiff_t)rows - 1, u->c.columns).end};
  if (columns.first >= columns.end)
    return;
  panel_column panel[PANEL_DEPTH];
  td_submatrix a = td_part_of(u->a, row, k, rows, depth);
  tile t = {td_rows_of(u->c, row, rows), pack(panel, &a), td_rows_of(u->b, k, depth),
            (scalar)u->factor};
  for (size_t column = columns.first; column < columns.end; column += TILE_COLUMNS) {
    t.c.data = (char *)at(&u->c, row, column);
    t.b.data = (char *)at(&u->b, k, column);
    t.c.columns = t.b.columns = td_min(TILE_COLUMNS, columns.end - column);
    if (u->triangle == TD_WHOLE)
      update_tile(&t);
    else
      update_tile_inside(&t, u->triangle, (ptrdiff_t)column - diagonal);
  }
}

/* With a depth of 1, nothing is used often enough to be worth packing. */
static void update_by_column(const td_matrix_update *u) {
  for (size_t column = 0; column < u->c.columns; column++) {
    range rows = rows_inside(u->triangle, (ptrdiff_t)column - u->diagonal, u->c.rows);
    add_multiple(at(&u->c, rows.first, column), at(&u->a, rows.first, 0),
                 times(element(&u->b, 0, column), (scalar)u->factor), rows.end - rows.first);
  }
}

static void update(const td_matrix_update *u) {
  if (u->a.columns == 1 && has_dense_columns(&u->a) && !(IS_COMPLEX && u->a.is_conjugated)) {
    update_by_column(u);
    return;
  }
  if (is_tiny(u)) {
    update_tiny(u);
    return;
  }
  for (size_t k = 0; k < u->a.columns; k += PANEL_DEPTH)
    for (size_t row = 0; row < u->c.rows; row += PANEL_ROWS)
      update_panel(u, row, k);
}

#endif
