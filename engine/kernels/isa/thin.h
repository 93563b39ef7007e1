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

/* The first three are constants wherever a tile is inlined, and so is a count of LANES. */
typedef struct {
  bool is_columnwise;
  size_t rows, vectors;
  size_t count; /* of the columns in each vector */
  size_t first_row, first_column;
} tile;

TD_INLINE void sum_tile(const td_thin_call *call, tile t, size_t item) {
  const element *left = element_at(&call->left, item, t.first_row, t.first_column);
  const element *right = element_at(&call->right, item, 0, t.first_column);
  vector sums[TILE_ROWS][TD_PANEL_VECTORS];
  FOR_EACH(row, t.rows) FOR_EACH(v, t.vectors) sums[row][v] = (vector){0};
  for (size_t term = 0; term < call->terms; term++) {
    vector b[TD_PANEL_VECTORS];
    FOR_EACH(v, t.vectors) b[v] = load(right + call->right.term_offsets[term] + v * LANES, t.count);
    FOR_EACH(row, t.rows) {
      const element *a = left + (ptrdiff_t)row * call->left.row_stride;
      a += call->left.term_offsets[term];
      FOR_EACH(v, t.vectors) {
        vector factor = t.is_columnwise ? load(a + v * LANES, t.count) : *a - (vector){0};
        sums[row][v] = MULTIPLY_ADD(factor, b[v], sums[row][v]);
      }
    }
  }
  element *out = element_at(&call->out, item, t.first_row, t.first_column);
  ptrdiff_t stride = call->out.row_stride;
  if (call->resume) {
    FOR_EACH(row, t.rows) FOR_EACH(v, t.vectors) {
      sums[row][v] += load(out + (ptrdiff_t)row * stride + v * LANES, t.count);
    }
  }
  FOR_EACH(row, t.rows) FOR_EACH(v, t.vectors) {
    store(out + (ptrdiff_t)row * stride + v * LANES, sums[row][v], t.count);
  }
}

/* Items are the inner loop, so that a batch of tiny matrices chooses its tile only once. */
TD_INLINE void sum_items(const td_thin_call *call, tile t, size_t rows) {
  t.rows = rows;
  for (size_t item = 0; item < call->items; item++)
    sum_tile(call, t, item);
}

/* All the rows of some columns. Returns the column after them. */
TD_INLINE size_t sum_strip(const td_thin_call *call, bool is_columnwise, size_t first_column,
                           size_t vectors, size_t count) {
  tile t = {is_columnwise, .vectors = vectors, .count = count, .first_column = first_column};
  for (; call->rows - t.first_row >= TILE_ROWS; t.first_row += TILE_ROWS)
    sum_items(call, t, TILE_ROWS);
  FOR_EACH(rows, TILE_ROWS - 1) {
    if (call->rows - t.first_row == rows + 1)
      sum_items(call, t, rows + 1);
  }
  return first_column + vectors * count;
}

static void sum_scaled_rows(const td_thin_call *shared) {
  const td_thin_call call = *shared; /* a copy, which the stores cannot be taken to change */
  size_t column = 0;
  while (call.columns - column >= TD_PANEL_VECTORS * LANES)
    column = sum_strip(&call, false, column, TD_PANEL_VECTORS, LANES);
  if (TD_PANEL_VECTORS > 2 && call.columns - column >= 2 * LANES)
    column = sum_strip(&call, false, column, 2, LANES);
  while (column < call.columns)
    column = sum_strip(&call, false, column, 1, td_min(call.columns - column, LANES));
}

/* Each product needs a load of its own here, so wider tiles would gain little. */
static void sum_columnwise(const td_thin_call *shared) {
  const td_thin_call call = *shared;
  for (size_t column = 0; column < call.columns;)
    column = sum_strip(&call, true, column, 1, td_min(call.columns - column, LANES));
}

/* ---- Vectors along the terms ----------------------------------------------------------------- */

enum { DOT_SUBTOTAL = 16 * LANES };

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

TD_INLINE void add_terms(vector *sums, size_t rows, const element *left, ptrdiff_t row_stride,
                         const element *right, size_t count) {
  vector b = load(right, count);
  FOR_EACH(row, rows) {
    sums[row] = MULTIPLY_ADD(load(left + (ptrdiff_t)row * row_stride, count), b, sums[row]);
  }
}

TD_INLINE void dot_tile(const td_thin_call *call, size_t item, size_t first_row, size_t rows,
                        size_t column) {
  const element *left = element_at(&call->left, item, first_row, 0);
  const element *right = element_at(&call->right, item, 0, column);
  size_t in_whole_vectors = call->terms - call->terms % LANES;
  vector totals[TILE_ROWS];
  FOR_EACH(row, rows) totals[row] = (vector){0};
  for (size_t k = 0; k < in_whole_vectors;) {
    vector sums[TILE_ROWS];
    FOR_EACH(row, rows) sums[row] = (vector){0};
    for (size_t end = td_min(k + DOT_SUBTOTAL, in_whole_vectors); k < end; k += LANES)
      add_terms(sums, rows, left + k, call->left.row_stride, right + k, LANES);
    FOR_EACH(row, rows) totals[row] += sums[row];
  }
  if (call->terms % LANES)
    add_terms(totals, rows, left + in_whole_vectors, call->left.row_stride,
              right + in_whole_vectors, call->terms % LANES);
  FOR_EACH(row, rows) {
    element *out = element_at(&call->out, item, first_row + row, column);
    *out = call->resume ? *out + add_lanes(totals[row]) : add_lanes(totals[row]);
  }
}

TD_INLINE void dot_rows(const td_thin_call *call, size_t first_row, size_t rows) {
  for (size_t column = 0; column < call->columns; column++)
    for (size_t item = 0; item < call->items; item++)
      dot_tile(call, item, first_row, rows, column);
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
  size_t item_span; /* the elements from an item's first to its last */
  td_mask lanes[TD_MOST_TINY_TERMS];
} shuffle;

static size_t item_span(const td_thin_call *call, const td_thin_tensor *operand) {
  return (call->rows - 1) * (size_t)operand->row_stride +
         (call->columns - 1) * (size_t)operand->column_stride +
         (size_t)operand->term_offsets[call->terms - 1] + 1;
}

/* At most so many items of an operand lie within two vectors. */
static size_t items_in_reach(const td_thin_call *call, const td_thin_tensor *operand) {
  if (operand->item_stride == 0)
    return LANES;
  return (2 * LANES - item_span(call, operand)) / (size_t)operand->item_stride + 1;
}

static shuffle plan_shuffle(const td_thin_call *call, const td_thin_tensor *operand, size_t items) {
  enum { WORDS = TD_LANES / LANES }; /* the lanes of td_mask that an element takes */
  td_mask first = {0};
  size_t lane = 0;
  for (size_t item = 0; item < items; item++)
    for (size_t row = 0; row < call->rows; row++)
      for (size_t column = 0; column < call->columns; column++) {
        ptrdiff_t offset = element_at(operand, item, row, column) - (element *)operand->data;
        FOR_EACH(word, WORDS) first[lane++] = (int32_t)(offset * WORDS + (ptrdiff_t)word);
      }
  shuffle plan = {.item_span = item_span(call, operand)};
  for (size_t term = 0; term < call->terms; term++)
    plan.lanes[term] = first + (int32_t)(operand->term_offsets[term] * WORDS);
  return plan;
}

typedef struct {
  td_vec low, high;
} vector_pair;

TD_INLINE vector_pair load_items(const td_thin_tensor *operand, const shuffle *plan, size_t first,
                                 size_t items) {
  const element *from = element_at(operand, first, 0, 0);
  size_t span = (items - 1) * (size_t)operand->item_stride + plan->item_span;
  vector_pair pair = {.low = (td_vec)load(from, td_min(span, LANES))};
  if (span > LANES)
    pair.high = (td_vec)load(from + LANES, span - LANES);
  return pair;
}

TD_INLINE void sum_whole_items(const td_thin_call *call, const shuffle plans[2], size_t first,
                               size_t items, size_t terms) {
  vector_pair a = load_items(&call->left, &plans[0], first, items);
  vector_pair b = load_items(&call->right, &plans[1], first, items);
  vector sums = {0};
  for (size_t term = 0; term < terms; term++)
    sums = MULTIPLY_ADD((vector)td_pick_from_pair(a.low, a.high, plans[0].lanes[term]),
                        (vector)td_pick_from_pair(b.low, b.high, plans[1].lanes[term]), sums);
  store(element_at(&call->out, first, 0, 0), sums, items * call->rows * call->columns);
}

static void sum_tiny_items(const td_thin_call *shared) {
  const td_thin_call call = *shared;
  size_t group = td_min(LANES / (call.rows * call.columns), call.items);
  group = td_min(group, td_min(items_in_reach(&call, &call.left), items_in_reach(&call, &call.right)));
  const shuffle plans[] = {plan_shuffle(&call, &call.left, group),
                           plan_shuffle(&call, &call.right, group)};
  size_t item = 0;
  /* Points, colours and their transforms have these sizes, and keep their shuffles in registers. */
  TD_UNROLL
  for (size_t terms = 2; terms <= 4; terms++)
    for (; call.terms == terms && call.items - item >= group; item += group)
      sum_whole_items(&call, plans, item, group, terms);
  for (; item < call.items; item += group)
    sum_whole_items(&call, plans, item, td_min(group, call.items - item), call.terms);
}

/* ---- The table ------------------------------------------------------------------------------- */

static void add_sums(void *sums, const void *addends, size_t count) {
  for (size_t i = 0; i < count; i++)
    ((element *)sums)[i] += ((const element *)addends)[i];
}

#define THIN_KERNELS                                                   \
  .lanes = LANES, .add = add_sums,                                     \
  .forms = {                                                           \
      [TD_THIN_SCALED_ROWS] = {sum_scaled_rows, SUBTOTAL, SUBTOTAL / 2}, \
      [TD_THIN_COLUMNWISE] = {sum_columnwise, SUBTOTAL, SUBTOTAL / 2},   \
      [TD_THIN_TINY_ITEMS] = {sum_tiny_items, TD_MOST_TINY_TERMS, 1}, \
      [TD_THIN_DOTS] = {sum_dots, SUBTOTAL / 2 * DOT_SUBTOTAL, 1},     \
  }

#endif
