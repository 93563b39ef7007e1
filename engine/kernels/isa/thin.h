/* The kernels for thin products, in one element type.
 *
 * The file that includes this one first defines `element`, and MULTIPLY_ADD(a, b, sums) on vectors
 * of it, and the terms of a SUBTOTAL. It then makes its table with THIN_KERNELS.
 *
 * If the operands are narrower than the sums, it also defines `operand`, and WIDEN(bits), which
 * makes a vector of elements from the operands in the low bytes of bits.
 */
#ifndef TD_KERNELS_ISA_THIN_H
#define TD_KERNELS_ISA_THIN_H

#include "engine/base/common.h"
#include "engine/kernels/isa/product_exports.h"
#include "engine/kernels/isa/simd_lanes.h"

#define FOR_EACH(index, count) TD_UNROLL for (size_t index = 0; (index) < (count); (index)++)

typedef element vector __attribute__((vector_size(TD_VECTOR_BYTES)));

enum { LANES = TD_VECTOR_BYTES / sizeof(element), TILE_ROWS = 4 };

TD_INLINE vector load(const element *from, size_t count) {
  return (vector)(count == LANES ? td_load(from) : td_load_n(from, count * (TD_LANES / LANES)));
}

TD_INLINE void store(element *to, vector x, size_t count) {
  if (count == LANES)
    td_store(to, (td_vec)x);
  else
    td_store_n(to, (td_vec)x, count * (TD_LANES / LANES));
}

#ifdef WIDEN

TD_INLINE vector load_operands(const operand *from, size_t count) {
  return (vector)WIDEN(count == LANES ? td_load_low(from, LANES * sizeof(operand))
                                      : td_load_some(from, sizeof(operand), count));
}

TD_INLINE vector repeat_operand(const operand *from) {
  return (vector)WIDEN(td_load_repeated(from, sizeof(operand)));
}

#else

typedef element operand;

TD_INLINE vector load_operands(const operand *from, size_t count) {
  return load(from, count);
}

TD_INLINE vector repeat_operand(const operand *from) {
  return *from - (vector){0};
}

#endif

TD_INLINE ptrdiff_t offset_in(const td_thin_tensor *tensor, size_t item, size_t row,
                              size_t column) {
  return (ptrdiff_t)item * tensor->item_stride + (ptrdiff_t)row * tensor->row_stride +
         (ptrdiff_t)column * tensor->column_stride;
}

TD_INLINE const operand *operand_at(const td_thin_tensor *tensor, size_t item, size_t row,
                                    size_t column) {
  return (const operand *)tensor->data + offset_in(tensor, item, row, column);
}

TD_INLINE element *result_at(const td_thin_call *call, size_t item, size_t row, size_t column) {
  return (element *)call->out.data + offset_in(&call->out, item, row, column);
}

/* ---- Vectors along the columns --------------------------------------------------------------- */

/* The first three are constants wherever a tile is inlined, and so is LANES as the fourth. */
typedef struct {
  bool is_columnwise;
  size_t rows, vectors;
  size_t last_columns; /* in the last vector */
  size_t first_row, first_column;
} tile;

TD_INLINE size_t columns_in(tile t, size_t v) {
  return v + 1 == t.vectors ? t.last_columns : LANES;
}

TD_INLINE void sum_tile(const td_thin_call *call, tile t, size_t item) {
  const operand *left = operand_at(&call->left, item, t.first_row, t.first_column);
  const operand *right = operand_at(&call->right, item, 0, t.first_column);
  vector sums[TILE_ROWS][TD_PANEL_VECTORS];
  FOR_EACH(row, t.rows) FOR_EACH(v, t.vectors) sums[row][v] = (vector){0};
  for (size_t term = 0; term < call->terms; term++) {
    vector b[TD_PANEL_VECTORS];
    FOR_EACH(v, t.vectors)
    b[v] = load_operands(right + call->right.term_offsets[term] + v * LANES, columns_in(t, v));
    FOR_EACH(row, t.rows) {
      const operand *a = left + (ptrdiff_t)row * call->left.row_stride;
      a += call->left.term_offsets[term];
      FOR_EACH(v, t.vectors) {
        vector factor =
            t.is_columnwise ? load_operands(a + v * LANES, columns_in(t, v)) : repeat_operand(a);
        sums[row][v] = MULTIPLY_ADD(factor, b[v], sums[row][v]);
      }
    }
  }
  element *out = result_at(call, item, t.first_row, t.first_column);
  ptrdiff_t stride = call->out.row_stride;
  if (call->resume) {
    FOR_EACH(row, t.rows) FOR_EACH(v, t.vectors) {
      sums[row][v] += load(out + (ptrdiff_t)row * stride + v * LANES, columns_in(t, v));
    }
  }
  FOR_EACH(row, t.rows) FOR_EACH(v, t.vectors) {
    store(out + (ptrdiff_t)row * stride + v * LANES, sums[row][v], columns_in(t, v));
  }
}

/* Items are the inner loop, so that a batch of tiny matrices chooses its tile only once. */
TD_INLINE void sum_items(const td_thin_call *call, tile t, size_t rows) {
  t.rows = rows;
  for (size_t item = 0; item < call->items; item++)
    sum_tile(call, t, item);
}

/* All the rows of some columns. */
TD_INLINE void sum_strip(const td_thin_call *call, bool is_columnwise, size_t first_column,
                         size_t vectors, size_t last_columns) {
  tile t = {is_columnwise, .vectors = vectors, .last_columns = last_columns,
            .first_column = first_column};
  for (; call->rows - t.first_row >= TILE_ROWS; t.first_row += TILE_ROWS)
    sum_items(call, t, TILE_ROWS);
  FOR_EACH(rows, TILE_ROWS - 1) {
    if (call->rows - t.first_row == rows + 1)
      sum_items(call, t, rows + 1);
  }
}

static void sum_scaled_rows(const td_thin_call *shared) {
  const td_thin_call call = *shared; /* a copy, which the stores cannot be taken to change */
  size_t left_over = call.columns % (TD_PANEL_VECTORS * LANES);
  size_t in_whole_strips = call.columns - left_over;
  for (size_t column = 0; column < in_whole_strips; column += TD_PANEL_VECTORS * LANES)
    sum_strip(&call, false, column, TD_PANEL_VECTORS, LANES);
  FOR_EACH(v, TD_PANEL_VECTORS) {
    if (td_divide_up(left_over, LANES) == v + 1)
      sum_strip(&call, false, in_whole_strips, v + 1, left_over - v * LANES);
  }
}

/* Each product needs a load of its own here, so wider tiles would gain little. */
static void sum_columnwise(const td_thin_call *shared) {
  const td_thin_call call = *shared;
  for (size_t column = 0; column < call.columns; column += LANES)
    sum_strip(&call, true, column, 1, td_min(call.columns - column, LANES));
}

/* ---- Vectors along the terms ----------------------------------------------------------------- */

enum { DOT_COLUMNS = 2, DOT_SUBTOTAL = 16 * LANES };

/* By halves: first as the narrowest vectors that all instruction sets have, then as elements. */
TD_INLINE element add_lanes(vector x) {
  typedef element piece __attribute__((vector_size(16)));
  enum { PIECES = sizeof(vector) / sizeof(piece), PIECE_LANES = LANES / PIECES };
  union {
    vector whole;
    piece pieces[PIECES];
  } parts = {x};
  TD_UNROLL
  for (int half = PIECES / 2; half > 0; half /= 2)
    FOR_EACH(i, (size_t)half) parts.pieces[i] += parts.pieces[i + (size_t)half];
  piece sum = parts.pieces[0];
  if (PIECE_LANES == 2)
    return sum[0] + sum[1];
  return (sum[0] + sum[PIECE_LANES - 2]) + (sum[1] + sum[PIECE_LANES - 1]);
}

/* Its sizes are constants wherever it is inlined. */
typedef struct {
  size_t rows, columns;
  const operand *left, *right;
} dot_tile;

typedef vector dot_sums[TILE_ROWS][DOT_COLUMNS];

#define FOR_EACH_DOT(t) FOR_EACH(row, (t).rows) FOR_EACH(column, (t).columns)

TD_INLINE void add_terms(const td_thin_call *call, dot_tile t, size_t k, size_t count,
                         dot_sums sums) {
  FOR_EACH_DOT(t) {
    vector a = load_operands(t.left + (ptrdiff_t)row * call->left.row_stride + k, count);
    vector b = load_operands(t.right + (ptrdiff_t)column * call->right.column_stride + k, count);
    sums[row][column] = MULTIPLY_ADD(a, b, sums[row][column]);
  }
}

TD_INLINE void sum_dot_tile(const td_thin_call *call, dot_tile t, element *out) {
  size_t in_whole_vectors = call->terms - call->terms % LANES;
  dot_sums totals;
  FOR_EACH_DOT(t) totals[row][column] = (vector){0};
  for (size_t k = 0; k < in_whole_vectors;) {
    dot_sums sums;
    FOR_EACH_DOT(t) sums[row][column] = (vector){0};
    for (size_t end = td_min(k + DOT_SUBTOTAL, in_whole_vectors); k < end; k += LANES)
      add_terms(call, t, k, LANES, sums);
    FOR_EACH_DOT(t) totals[row][column] += sums[row][column];
  }
  if (call->terms % LANES)
    add_terms(call, t, in_whole_vectors, call->terms % LANES, totals);
  FOR_EACH_DOT(t) {
    element *result =
        out + (ptrdiff_t)row * call->out.row_stride + (ptrdiff_t)column * call->out.column_stride;
    element sum = add_lanes(totals[row][column]);
    *result = call->resume ? *result + sum : sum;
  }
}

TD_INLINE void dot_items(const td_thin_call *call, size_t row, size_t rows, size_t column,
                         size_t columns) {
  for (size_t item = 0; item < call->items; item++) {
    dot_tile t = {rows, columns, operand_at(&call->left, item, row, 0),
                  operand_at(&call->right, item, 0, column)};
    sum_dot_tile(call, t, result_at(call, item, row, column));
  }
}

TD_INLINE void dot_rows(const td_thin_call *call, size_t first_row, size_t rows) {
  size_t column = 0;
  for (; call->columns - column >= DOT_COLUMNS; column += DOT_COLUMNS)
    dot_items(call, first_row, rows, column, DOT_COLUMNS);
  if (column < call->columns)
    dot_items(call, first_row, rows, column, 1);
}

static void sum_dots(const td_thin_call *shared) {
  const td_thin_call call = *shared;
  size_t row = 0;
  for (; call.rows - row >= TILE_ROWS; row += TILE_ROWS)
    dot_rows(&call, row, TILE_ROWS);
  for (; row < call.rows; row++)
    dot_rows(&call, row, 1);
}

/* ---- The table ------------------------------------------------------------------------------- */

static void add_sums(void *sums, const void *addends, size_t count) {
  for (size_t i = 0; i < count; i++)
    ((element *)sums)[i] += ((const element *)addends)[i];
}

/* A file that also includes tiny_items.h adds TINY_ITEM_KERNEL. */
#define THIN_KERNELS                                                       \
  .lanes = LANES, .add = add_sums,                                         \
  .forms[TD_THIN_SCALED_ROWS] = {sum_scaled_rows, SUBTOTAL, SUBTOTAL / 2}, \
  .forms[TD_THIN_COLUMNWISE] = {sum_columnwise, SUBTOTAL, SUBTOTAL / 2},   \
  .forms[TD_THIN_DOTS] = {sum_dots, SUBTOTAL / 2 * DOT_SUBTOTAL, 1}

#endif
