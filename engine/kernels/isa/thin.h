/* The kernels for thin products, in one element type.
 *
 * The file that includes this one first defines `element`, and MULTIPLY_ADD(a, b, sums) on vectors
 * of it, and the terms of a SUBTOTAL. It then makes its table with THIN_KERNELS.
 *
 * If the right operand is narrower than the sums, it also defines `operand`, and WIDEN(bits), which
 * makes a vector of elements from the operands in the low bytes of bits.
 */
#ifndef TD_KERNELS_ISA_THIN_H
#define TD_KERNELS_ISA_THIN_H

#include "engine/base/common.h"
#include "engine/kernels/isa/product_exports.h"
#include "engine/kernels/isa/simd_lanes.h"

#define FOR_EACH(index, count) TD_UNROLL for (size_t index = 0; (index) < (count); (index)++)

typedef element vector __attribute__((vector_size(TD_VECTOR_BYTES)));

enum { LANES = TD_VECTOR_BYTES / sizeof(element), TILE_ROWS = 4, CACHE_LINE = 64 };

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

#else

typedef element operand;

TD_INLINE vector load_operands(const operand *from, size_t count) {
  return load(from, count);
}

#endif

TD_INLINE void fetch(const operand *beside, ptrdiff_t ahead) {
  if (ahead)
    __builtin_prefetch((const char *)beside + ahead, 0, 2);
}

TD_INLINE ptrdiff_t offset_in(const td_thin_tensor *tensor, size_t item, size_t row,
                              size_t column) {
  return (ptrdiff_t)item * tensor->item_stride + (ptrdiff_t)row * tensor->row_stride +
         (ptrdiff_t)column * tensor->column_stride;
}

TD_INLINE const element *left_at(const td_thin_call *call, size_t item, size_t row, size_t column) {
  return (const element *)call->left.data + offset_in(&call->left, item, row, column);
}

TD_INLINE const operand *right_at(const td_thin_call *call, size_t item, size_t column) {
  return (const operand *)call->right.data + offset_in(&call->right, item, 0, column);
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

typedef vector tile_sums[TILE_ROWS][TD_PANEL_VECTORS];

TD_INLINE void add_term(const td_thin_call *call, tile t, size_t item, size_t term, ptrdiff_t ahead,
                        tile_sums sums) {
  const element *left = left_at(call, item, t.first_row, t.first_column);
  const operand *line = right_at(call, item, t.first_column) + call->right.term_offsets[term];
  vector b[TD_PANEL_VECTORS];
  FOR_EACH(v, t.vectors) {
    b[v] = load_operands(line + v * LANES, columns_in(t, v));
    if (v * LANES * sizeof(operand) % CACHE_LINE == 0)
      fetch(line + v * LANES, ahead);
  }
  FOR_EACH(row, t.rows) {
    const element *a =
        left + (ptrdiff_t)row * call->left.row_stride + call->left.term_offsets[term];
    FOR_EACH(v, t.vectors) {
      vector factor = t.is_columnwise ? load(a + v * LANES, columns_in(t, v)) : *a - (vector){0};
      sums[row][v] = MULTIPLY_ADD(factor, b[v], sums[row][v]);
    }
  }
}

TD_INLINE void sum_tile(const td_thin_call *call, tile t, size_t item) {
  ptrdiff_t ahead = t.is_columnwise || t.first_row ? 0 : call->fetch_ahead;
  tile_sums sums;
  FOR_EACH(row, t.rows) FOR_EACH(v, t.vectors) sums[row][v] = (vector){0};
  for (size_t term = 0; term < call->terms; term++)
    add_term(call, t, item, term, ahead, sums);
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

/* One row by a few long lines, with the same sums as a tile would make. The CPU fetches ahead best
 * where each line has a load instruction of its own, which goes through it in order. */
static void sum_streams(const td_thin_call *call, size_t item, size_t columns) {
  vector factors[TD_FEW_STREAMS];
  const operand *lines[TD_FEW_STREAMS];
  FOR_EACH(term, TD_FEW_STREAMS) {
    factors[term] = left_at(call, item, 0, 0)[call->left.term_offsets[term]] - (vector){0};
    lines[term] = right_at(call, item, 0) + call->right.term_offsets[term];
  }
  element *out = result_at(call, item, 0, 0);
  bool resume = call->resume;
  for (size_t at = 0; at < columns; at += LANES) {
    vector sum = {0};
    FOR_EACH(term, TD_FEW_STREAMS)
    sum = MULTIPLY_ADD(factors[term], load_operands(lines[term] + at, LANES), sum);
    store(out + at, resume ? sum + load(out + at, LANES) : sum, LANES);
  }
}

static void sum_scaled_rows(const td_thin_call *shared) {
  const td_thin_call call = *shared; /* a copy, which the stores cannot be taken to change */
  size_t left_over = call.columns % (TD_PANEL_VECTORS * LANES);
  size_t in_whole_strips = call.columns - left_over;
  if (call.rows == 1 && call.terms == TD_FEW_STREAMS && call.columns >= TD_WIDE_MATRIX &&
      !call.fetch_ahead) {
    for (size_t item = 0; item < call.items; item++)
      sum_streams(shared, item, in_whole_strips);
  } else {
    for (size_t column = 0; column < in_whole_strips; column += TD_PANEL_VECTORS * LANES)
      sum_strip(&call, false, column, TD_PANEL_VECTORS, LANES);
  }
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

enum { DOT_ROWS = TD_PANEL_VECTORS, DOT_COLUMNS = 4, DOT_SUBTOTAL = 16 * LANES };

/* The narrowest vector that all instruction sets have. */
typedef element piece __attribute__((vector_size(16)));

enum { PIECES = sizeof(vector) / sizeof(piece), PIECE_LANES = LANES / PIECES };

/* Lanes are added up by halves, in the same order whichever of these functions does it. */
TD_INLINE piece add_pieces(vector x) {
  union {
    vector whole;
    piece pieces[PIECES];
  } parts = {x};
  TD_UNROLL
  for (int half = PIECES / 2; half > 0; half /= 2)
    FOR_EACH(i, (size_t)half) parts.pieces[i] += parts.pieces[i + (size_t)half];
  return parts.pieces[0];
}

TD_INLINE element add_lanes(vector x) {
  piece sum = add_pieces(x);
  if (PIECE_LANES == 2)
    return sum[0] + sum[1];
  return (sum[0] + sum[PIECE_LANES - 2]) + (sum[1] + sum[PIECE_LANES - 1]);
}

/* The sums of the halves of a and of b, in turn. For elements of four bytes. */
TD_INLINE vector add_halves(vector a, vector b) {
  return (vector)td_zip_low((td_vec)a, (td_vec)b) + (vector)td_zip_high((td_vec)a, (td_vec)b);
}

/* A short dot takes less time than adding up its lanes, so four share that work. */
TD_INLINE void store_dots(const td_thin_call *call, element *out, const vector *dots,
                          size_t count) {
  ptrdiff_t stride = call->out.column_stride;
  element sums[DOT_COLUMNS];
  if (count == DOT_COLUMNS && sizeof(element) == sizeof(float)) {
    piece four = add_pieces(add_halves(add_halves(dots[0], dots[2]), add_halves(dots[1], dots[3])));
    if (stride == 1 && !call->resume) {
      memcpy(out, &four, sizeof four);
      return;
    }
    FOR_EACH(i, PIECE_LANES) sums[i] = four[i];
  } else {
    FOR_EACH(i, count) sums[i] = add_lanes(dots[i]);
  }
  FOR_EACH(i, count) {
    element *result = out + (ptrdiff_t)i * stride;
    *result = call->resume ? *result + sums[i] : sums[i];
  }
}

/* Its sizes are constants wherever it is inlined. */
typedef struct {
  size_t rows, columns;
  const element *left;
  const operand *right;
  ptrdiff_t ahead;
} dot_tile;

typedef vector dot_sums[DOT_ROWS][DOT_COLUMNS];

#define FOR_EACH_DOT(t) FOR_EACH(row, (t).rows) FOR_EACH(column, (t).columns)

TD_INLINE void add_terms(const td_thin_call *call, dot_tile t, size_t k, size_t count,
                         dot_sums sums) {
  vector a[DOT_ROWS];
  FOR_EACH(row, t.rows) a[row] = load(t.left + (ptrdiff_t)row * call->left.row_stride + k, count);
  FOR_EACH(column, t.columns) {
    const operand *terms = t.right + (ptrdiff_t)column * call->right.column_stride + k;
    vector b = load_operands(terms, count);
    fetch(terms, t.ahead);
    FOR_EACH(row, t.rows) sums[row][column] = MULTIPLY_ADD(a[row], b, sums[row][column]);
  }
}

/* The registers hold one subtotal at a time, and the total of the earlier ones waits in memory. */
TD_INLINE void sum_dot_tile(const td_thin_call *call, dot_tile t, element *out) {
  size_t in_whole_vectors = call->terms - call->terms % LANES;
  dot_sums sums, earlier;
  FOR_EACH_DOT(t) sums[row][column] = (vector){0};
  size_t k = 0;
  for (; k < td_min(DOT_SUBTOTAL, in_whole_vectors); k += LANES)
    add_terms(call, t, k, LANES, sums);
  while (k < in_whole_vectors) {
    FOR_EACH_DOT(t) earlier[row][column] = sums[row][column];
    TD_KEEP_IN_MEMORY(earlier);
    FOR_EACH_DOT(t) sums[row][column] = (vector){0};
    for (size_t end = td_min(k + DOT_SUBTOTAL, in_whole_vectors); k < end; k += LANES)
      add_terms(call, t, k, LANES, sums);
    FOR_EACH_DOT(t) sums[row][column] += earlier[row][column];
  }
  if (call->terms % LANES)
    add_terms(call, t, in_whole_vectors, call->terms % LANES, sums);
  FOR_EACH(row, t.rows)
  store_dots(call, out + (ptrdiff_t)row * call->out.row_stride, sums[row], t.columns);
}

TD_INLINE void dot_items(const td_thin_call *call, size_t row, size_t rows, size_t column,
                         size_t columns) {
  for (size_t item = 0; item < call->items; item++) {
    dot_tile t = {rows, columns, left_at(call, item, row, 0), right_at(call, item, column),
                  row ? 0 : call->fetch_ahead};
    sum_dot_tile(call, t, result_at(call, item, row, column));
  }
}

/* All the rows of some columns, which so are read from memory only once. */
TD_INLINE void dot_columns(const td_thin_call *call, size_t first_column, size_t columns) {
  size_t row = 0;
  for (; call->rows - row >= DOT_ROWS; row += DOT_ROWS)
    dot_items(call, row, DOT_ROWS, first_column, columns);
  for (; row < call->rows; row++)
    dot_items(call, row, 1, first_column, columns);
}

static void sum_dots(const td_thin_call *shared) {
  const td_thin_call call = *shared;
  size_t column = 0;
  for (; call.columns - column >= DOT_COLUMNS; column += DOT_COLUMNS)
    dot_columns(&call, column, DOT_COLUMNS);
  if (call.columns & 2)
    dot_columns(&call, column, 2);
  if (call.columns & 1)
    dot_columns(&call, call.columns - 1, 1);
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
