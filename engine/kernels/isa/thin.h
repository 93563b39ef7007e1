/* The kernels for thin products, in one element type.
 *
 * The file that includes this one first defines `element`, and MULTIPLY_ADD(a, b, sums) on vectors
 * of it, and the terms of a SUBTOTAL. It then makes its table with THIN_KERNELS.
 */
#ifndef TD_KERNELS_ISA_THIN_H
#define TD_KERNELS_ISA_THIN_H

#include "engine/base/common.h"
#include "engine/kernels/isa/product_exports.h"
#include "engine/kernels/isa/simd_pick.h"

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

TD_INLINE element *element_at(const td_thin_tensor *tensor, size_t item, size_t row,
                              size_t column) {
  return (element *)tensor->data + (ptrdiff_t)item * tensor->item_stride +
         (ptrdiff_t)row * tensor->row_stride + (ptrdiff_t)column * tensor->column_stride;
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
  const element *left = element_at(&call->left, item, t.first_row, t.first_column);
  const element *right = element_at(&call->right, item, 0, t.first_column);
  vector sums[TILE_ROWS][TD_PANEL_VECTORS];
  FOR_EACH(row, t.rows) FOR_EACH(v, t.vectors) sums[row][v] = (vector){0};
  for (size_t term = 0; term < call->terms; term++) {
    vector b[TD_PANEL_VECTORS];
    FOR_EACH(v, t.vectors)
    b[v] = load(right + call->right.term_offsets[term] + v * LANES, columns_in(t, v));
    FOR_EACH(row, t.rows) {
      const element *a = left + (ptrdiff_t)row * call->left.row_stride;
      a += call->left.term_offsets[term];
      FOR_EACH(v, t.vectors) {
        vector factor = t.is_columnwise ? load(a + v * LANES, columns_in(t, v)) : *a - (vector){0};
        sums[row][v] = MULTIPLY_ADD(factor, b[v], sums[row][v]);
      }
    }
  }
  element *out = element_at(&call->out, item, t.first_row, t.first_column);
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
  const element *left, *right;
} dot_tile;

typedef vector dot_sums[TILE_ROWS][DOT_COLUMNS];

#define FOR_EACH_DOT(t) FOR_EACH(row, (t).rows) FOR_EACH(column, (t).columns)

TD_INLINE void add_terms(const td_thin_call *call, dot_tile t, size_t k, size_t count,
                         dot_sums sums) {
  FOR_EACH_DOT(t) {
    vector a = load(t.left + (ptrdiff_t)row * call->left.row_stride + k, count);
    vector b = load(t.right + (ptrdiff_t)column * call->right.column_stride + k, count);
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
    dot_tile t = {rows, columns, element_at(&call->left, item, row, 0),
                  element_at(&call->right, item, 0, column)};
    sum_dot_tile(call, t, element_at(&call->out, item, row, column));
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

/* ---- Vectors of whole items ------------------------------------------------------------------ */

/* How one operand's elements get into the lanes of their results. */
typedef struct {
  const element *data;
  size_t item_stride;
  size_t item_span; /* the elements from an item's first to its last */
  td_mask lanes[TD_MOST_TINY_TERMS];
} shuffle;

/* An item that all share is read from a copy, which has room for two whole vectors. */
TD_INLINE void describe_items(const td_thin_call *call, const td_thin_tensor *operand,
                              element copy[2 * LANES], shuffle *plan) {
  plan->data = (const element *)operand->data;
  plan->item_stride = (size_t)operand->item_stride;
  plan->item_span = (call->rows - 1) * (size_t)operand->row_stride +
                    (call->columns - 1) * (size_t)operand->column_stride +
                    (size_t)operand->term_offsets[call->terms - 1] + 1;
  if (plan->item_stride == 0)
    plan->data = memcpy(copy, plan->data, plan->item_span * sizeof(element));
}

TD_INLINE void number_lanes(const td_thin_call *call, const td_thin_tensor *operand, size_t items,
                            shuffle *plan) {
  enum { WORDS = TD_LANES / LANES }; /* the lanes of td_mask that an element takes */
  td_mask first = {0};
  size_t lane = 0;
  for (size_t item = 0; item < items; item++)
    for (size_t row = 0; row < call->rows; row++)
      for (size_t column = 0; column < call->columns; column++) {
        ptrdiff_t offset = element_at(operand, item, row, column) - (element *)operand->data;
        FOR_EACH(word, WORDS) first[lane++] = (int32_t)(offset * WORDS + (ptrdiff_t)word);
      }
  for (size_t term = 0; term < call->terms; term++)
    plan->lanes[term] = first + (int32_t)(operand->term_offsets[term] * WORDS);
}

typedef struct {
  td_vec low, high;
} vector_pair;

/* With 0 for items, it takes two whole vectors. */
TD_INLINE vector_pair load_items(const shuffle *plan, size_t first, size_t items) {
  const element *from = plan->data + first * plan->item_stride;
  if (items == 0) {
    /* Without volatile, gcc would load them again for each term, across cache lines. */
    typedef td_vec unaligned __attribute__((aligned(1), may_alias));
    const volatile unaligned *whole = (const volatile unaligned *)from;
    return (vector_pair){whole[0], whole[1]};
  }
  size_t span = (items - 1) * plan->item_stride + plan->item_span;
  vector_pair pair = {.low = (td_vec)load(from, td_min(span, LANES))};
  if (span > LANES)
    pair.high = (td_vec)load(from + LANES, span - LANES);
  return pair;
}

TD_INLINE vector sum_group(const shuffle plans[2], size_t first, size_t items, size_t terms) {
  vector_pair a = load_items(&plans[0], first, items);
  vector_pair b = load_items(&plans[1], first, items);
  vector sums = {0};
  for (size_t term = 0; term < terms; term++)
    sums = MULTIPLY_ADD((vector)td_pick_from_pair(a.low, a.high, plans[0].lanes[term]),
                        (vector)td_pick_from_pair(b.low, b.high, plans[1].lanes[term]), sums);
  return sums;
}

/* A group is as many items as fit one vector of results, and two of each operand. Whole vectors are
 * quicker to load, so all groups but those in a margin at the end reach into the next. */
static void sum_tiny_items(const td_thin_call *call) {
  const td_thin_tensor *operands[] = {&call->left, &call->right};
  size_t items = call->items, terms = call->terms, results = call->rows * call->columns;
  size_t group = td_min(LANES / results, items);
  size_t margin = group;
  shuffle plans[2];
  _Alignas(TD_VECTOR_BYTES) element copies[2][2 * LANES] = {0};
  FOR_EACH(i, 2) {
    describe_items(call, operands[i], copies[i], &plans[i]);
    if (plans[i].item_stride) {
      group = td_min(group, (2 * LANES - plans[i].item_span) / plans[i].item_stride + 1);
      margin = td_max(margin, td_divide_up(2 * LANES, plans[i].item_stride));
    }
  }
  FOR_EACH(i, 2) number_lanes(call, operands[i], group, &plans[i]);
  element *out = (element *)call->out.data;
  size_t item = 0;
  TD_UNROLL
  for (size_t constant_terms = 1; constant_terms <= TD_MOST_TINY_TERMS; constant_terms++)
    for (; terms == constant_terms && item + margin < items; item += group)
      store(out + item * results, sum_group(plans, item, 0, constant_terms), group * results);
  for (; item < items; item += group) {
    group = td_min(group, items - item);
    store(out + item * results, sum_group(plans, item, group, terms), group * results);
  }
}

/* ---- The table ------------------------------------------------------------------------------- */

static void add_sums(void *sums, const void *addends, size_t count) {
  for (size_t i = 0; i < count; i++)
    ((element *)sums)[i] += ((const element *)addends)[i];
}

#define THIN_KERNELS                                                     \
  .lanes = LANES, .add = add_sums,                                       \
  .forms = {                                                             \
      [TD_THIN_SCALED_ROWS] = {sum_scaled_rows, SUBTOTAL, SUBTOTAL / 2}, \
      [TD_THIN_COLUMNWISE] = {sum_columnwise, SUBTOTAL, SUBTOTAL / 2},   \
      [TD_THIN_TINY_ITEMS] = {sum_tiny_items, TD_MOST_TINY_TERMS, 1},    \
      [TD_THIN_DOTS] = {sum_dots, SUBTOTAL / 2 * DOT_SUBTOTAL, 1},       \
  }

#endif
