#include "engine/passes/keep_narrow.h"

#include "engine/graph/quantised.h"
#include "engine/passes/indexing_rules.h"
#include "engine/passes/products.h"

enum { MOST_OPS = 4, MOST_PARTS = 8 };

static bool repeats_along(td_node *x, int axis) {
  return td_as_view(x).view.strides[axis] == 0;
}

/* Whether weights of [batch..., terms, columns] can be packed as they are. */
static bool fits_format(td_graph *graph, const td_node *weights) {
  td_quantised found;
  return weights && td_find_quantised(weights, &found) && td_find_group_terms(graph, &found) > 0;
}

/* ---- Products -------------------------------------------------------------------------------- */

/* x times the weights, by products whose weights all fit the format; or NULL. */
static td_node *multiply(td_graph *graph, td_node *x, td_node *weights, int ops);

/* Whether applying op with these factors can change places with a product. */
static bool can_move(td_graph *graph, td_scalar_op op, td_node *factors) {
  td_tensor value;
  if (!td_evaluate_if_cheap(graph, td_behind_views(factors), &value))
    return false;
  const float *values = value.data;
  size_t count = td_type_elements(&value.type);
  bool can = td_are_modest_factors(values, count);
  for (size_t i = 0; op == TD_OP_DIVIDE && i < count; i++)
    can &= values[i] != 0;
  td_tensor_free(&value);
  return can;
}

/* The factors of [batch..., 1, n] lie along the last axis of x. */
static td_node *apply_to_rows(td_graph *graph, td_scalar_op op, td_node *x, td_node *factors) {
  if (!x || !factors)
    return NULL;
  td_node *row = td_build_slice_axis(graph, factors, x->type.rank - 2, 0, 1);
  return td_build_binary(graph, op, x, td_build_broadcast(graph, row, &x->type, NULL));
}

/* A factor for each column goes to the sums, and one for each term to the inputs. */
static td_node *move_factors(td_graph *graph, td_node *x, td_node *weights, size_t side, int ops) {
  td_scalar_op op = td_behind_views(weights)->op;
  td_node *inner = td_operand_behind(graph, weights, side);
  td_node *factors = td_operand_behind(graph, weights, 1 - side);
  if (!inner || !factors)
    return NULL;
  int last = weights->type.rank - 1;
  bool is_by_column = repeats_along(factors, last - 1);
  if (!(is_by_column || repeats_along(factors, last)) || !can_move(graph, op, factors))
    return NULL;
  if (is_by_column)
    return apply_to_rows(graph, op, multiply(graph, x, inner, ops), factors);
  td_node *scaled = apply_to_rows(graph, op, x, td_transpose_matrices(graph, factors));
  return multiply(graph, scaled, inner, ops);
}

/* Matrices side by side, such as those of queries, keys and values, get a product each. */
static td_node *multiply_parts(td_graph *graph, td_node *x, td_node *weights, int ops) {
  bool is_transposed = weights->kind == TD_NODE_VIEW;
  const td_node *whole = is_transposed ? td_transpose_matrices(graph, weights) : weights;
  if (whole && td_converted_from(whole) != TD_F32 && td_is_op(whole, TD_OP_CONVERT))
    whole = whole->operands[0];
  int last = weights->type.rank - 1;
  if (!whole || whole->kind != TD_NODE_CONCATENATE || *whole->axis != last - is_transposed ||
      whole->operand_count > MOST_PARTS)
    return NULL;
  td_node *sums[MOST_PARTS];
  for (size_t i = 0; i < whole->operand_count; i++) {
    td_node *part = td_build_convert(graph, whole->operands[i], TD_F32);
    if (part && is_transposed)
      part = td_transpose_matrices(graph, part);
    sums[i] = multiply(graph, x, part, ops);
    if (!sums[i])
      return NULL;
  }
  return td_build_concatenate(graph, sums, whole->operand_count, last);
}

static td_node *multiply(td_graph *graph, td_node *x, td_node *weights, int ops) {
  if (!x || !weights)
    return NULL;
  if (fits_format(graph, weights))
    return td_build_contract(graph, x, weights);
  if (ops == 0)
    return NULL;
  const td_node *source = td_behind_views(weights);
  if (!td_is_op(source, TD_OP_MULTIPLY) && !td_is_op(source, TD_OP_DIVIDE))
    return multiply_parts(graph, x, weights, ops - 1);
  td_node *sums = move_factors(graph, x, weights, 0, ops - 1);
  return sums || source->op == TD_OP_DIVIDE ? sums : move_factors(graph, x, weights, 1, ops - 1);
}

td_node *td_keep_weights_narrow(td_rewriter *rewriter, td_node *node) {
  td_node *weights = node->operands[1];
  if (rewriter->on_reference || weights->type.dtype != TD_F32 || td_is_constant(node) ||
      !td_may_hold_codes(weights) || fits_format(rewriter->graph, weights))
    return NULL;
  return multiply(rewriter->graph, node->operands[0], weights, MOST_OPS);
}

/* ---- Lookups --------------------------------------------------------------------------------- */

static bool is_arithmetic(const td_node *x) {
  return td_is_op(x, TD_OP_CONVERT) || td_is_op(x, TD_OP_ADD) || td_is_op(x, TD_OP_SUBTRACT) ||
         td_is_op(x, TD_OP_MULTIPLY) || td_is_op(x, TD_OP_DIVIDE);
}

/* The rows of a matrix at a list of indices. */
static td_node *gather_rows(td_graph *graph, td_node *matrix, td_node *indices) {
  if (!matrix)
    return NULL;
  td_indexing rows = {.window_axes = {1, {1}},
                      .collapsed_axes = {1, {0}},
                      .index_to_operand = {1, {0}},
                      .index_vector_axis = 1,
                      .slice_sizes = {1, matrix->type.dims[1]}};
  return td_build_gather(graph, matrix, indices, &rows);
}

/* The same if all rows are alike, or each is one value repeated; else NULL. */
static td_node *gather_parameter(td_graph *graph, td_node *matrix, td_node *indices) {
  td_type shape = {.rank = 2, .dims = {indices->type.dims[0], matrix->type.dims[1]}};
  if (repeats_along(matrix, 0))
    return td_build_broadcast(graph, td_build_slice_axis(graph, matrix, 0, 0, 1), &shape, NULL);
  if (!repeats_along(matrix, 1))
    return NULL;
  td_node *column = td_build_slice_axis(graph, matrix, 1, 0, 1);
  return td_build_broadcast(graph, gather_rows(graph, column, indices), &shape, NULL);
}

/* The same by a lookup, and up to so many ops on its result; else NULL. */
static td_node *look_up(td_graph *graph, td_node *table, td_node *indices, int ops) {
  if (!table)
    return NULL;
  if (fits_format(graph, td_transpose_matrices(graph, table))) {
    td_node *rows = gather_rows(graph, td_build_convert(graph, table, TD_F32), indices);
    return td_build_convert(graph, rows, table->type.dtype);
  }
  const td_node *source = td_behind_views(table);
  if (ops == 0 || !is_arithmetic(source))
    return NULL;
  for (size_t side = 0; side < source->operand_count; side++) {
    td_node *rows[3] = {0};
    rows[side] = look_up(graph, td_operand_behind(graph, table, side), indices, ops - 1);
    td_node *other = source->operand_count == 2 ? td_operand_behind(graph, table, 1 - side) : NULL;
    if (rows[side] && other)
      rows[1 - side] = gather_parameter(graph, other, indices);
    if (rows[0] && rows[source->operand_count - 1])
      return td_build_elementwise(graph, source->op, rows, source->type.dtype);
  }
  return NULL;
}

/* Whether each index takes all that lies at one place along one axis of the table. */
static bool takes_whole_slices(const td_node *gather) {
  const td_indexing *indexing = gather->indexing;
  const td_type *table = &gather->operands[0]->type;
  bool takes = indexing->index_to_operand.count == 1 && !indexing->operand_batch_axes.count;
  for (int axis = 0; takes && axis < table->rank; axis++) {
    bool is_indexed = axis == indexing->index_to_operand.at[0];
    takes = indexing->slice_sizes[axis] == (is_indexed ? 1 : table->dims[axis]);
  }
  return takes;
}

/* The table with a row for each such slice. */
static td_node *as_rows(td_graph *graph, td_node *table, int64_t indexed) {
  int64_t order[TD_MAX_RANK] = {indexed};
  for (int place = 1; place < table->type.rank; place++)
    order[place] = place <= indexed ? place - 1 : place;
  int64_t rows = table->type.dims[indexed];
  td_type matrix = {.rank = 2, .dims = {rows, (int64_t)td_type_elements(&table->type) / rows}};
  return td_build_reshape(graph, td_build_transpose(graph, table, order), &matrix);
}

/* A gather's result may mix the axes of its indices with those of its slices. */
static td_node *in_shape_of(td_graph *graph, td_node *rows, const td_node *gather) {
  td_view view = {0};
  int64_t within_row = 1, across_rows = rows->type.dims[1];
  for (int axis = gather->type.rank - 1; axis >= 0; axis--) {
    bool is_window = td_has_axis(&gather->indexing->window_axes, axis);
    int64_t *stride = is_window ? &within_row : &across_rows;
    view.strides[axis] = *stride;
    *stride *= gather->type.dims[axis];
  }
  return td_build_view(graph, rows, &gather->type, &view);
}

td_node *td_keep_table_narrow(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  td_node *table = node->operands[0], *indices = node->operands[1];
  if (rewriter->on_reference || td_is_constant(node) || !td_may_hold_codes(table) ||
      !td_type_elements(&node->type) || !takes_whole_slices(node))
    return NULL;
  td_type list = {.rank = 1, .dims = {(int64_t)td_type_elements(&indices->type)}};
  indices = td_build_reshape(graph, indices, &list);
  table = as_rows(graph, table, node->indexing->index_to_operand.at[0]);
  if (!table || !indices || table->type.dims[1] == 1)
    return NULL;
  td_node *rows = look_up(graph, table, indices, MOST_OPS);
  return rows ? in_shape_of(graph, rows, node) : NULL;
}
