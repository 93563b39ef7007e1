/* Other spellings of a lookup in a quantised table, and of repeating its parameters. */
#include "engine/graph/quantised.h"
#include "engine/graph/reference/nodes.h"
#include "engine/passes/indexing_rules.h"
#include "engine/passes/keep_narrow.h"

/* NULL unless that gather is a lookup. */
static td_node *look_up(td_rewriter *rewriter, td_node *table, td_node *indices,
                        const td_indexing *indexing) {
  td_node *gather = td_build_gather(rewriter->graph, table, indices, indexing);
  return gather && gather->kind == TD_NODE_GATHER ? td_keep_table_narrow(rewriter, gather) : NULL;
}

td_node *td_look_up_one_row(td_rewriter *rewriter, td_node *node) {
  td_node *table = node->operands[0];
  if (td_is_constant(node) || node->type.rank != 2 || node->type.dims[0] != 1 ||
      node->type.dims[1] != table->type.dims[1] || !td_may_hold_codes(table))
    return NULL;
  td_indexing one_row = {.window_axes = {2, {0, 1}},
                         .index_to_operand = {1, {0}},
                         .slice_sizes = {1, table->type.dims[1]}};
  return look_up(rewriter, table, node->operands[1], &one_row);
}

/* A program may gather codes, and dequantise those itself. Each would lie in a byte of its own. */
td_node *td_look_up_nibbles_as_floats(td_rewriter *rewriter, td_node *node) {
  const td_node *gather = node->operands[0];
  if (node->op != TD_OP_CONVERT || gather->kind != TD_NODE_GATHER || td_is_constant(node) ||
      (gather->type.dtype != TD_I4 && gather->type.dtype != TD_U4))
    return NULL;
  if (!td_dtype_is(node->type.dtype, TD_FLOAT) &&
      !td_range_fits(td_range_of_integers(gather), node->type.dtype))
    return NULL;
  td_node *table = td_build_convert(rewriter->graph, gather->operands[0], TD_F32);
  td_node *rows = look_up(rewriter, table, gather->operands[1], gather->indexing);
  return rows ? td_build_convert(rewriter->graph, rows, node->type.dtype) : NULL;
}

/* How often each row comes, if the indices take all of a table's rows in turn; else 0. */
static int64_t count_repeats(const td_tensor *indices, int64_t rows) {
  int64_t count = (int64_t)td_type_elements(&indices->type), repeats = count / rows;
  if (count % rows)
    return 0;
  for (int64_t i = 0; i < count; i++)
    if (td_index_at(indices, i) != i / repeats)
      return 0;
  return repeats;
}

/* GPTQ spreads each group's scale over its terms by a constant list of indices. */
td_node *td_gather_as_repeats(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  td_node *table = node->operands[0];
  td_tensor indices;
  if (!td_is_constant(node) || !td_gathers_rows(node) ||
      !td_evaluate_if_cheap(graph, node->operands[1], &indices))
    return NULL;
  int64_t rows = table->type.dims[0], repeats = count_repeats(&indices, rows);
  td_tensor_free(&indices);
  int64_t length = (int64_t)td_type_elements(&table->type) / rows;
  td_type shape = {.rank = 3, .dims = {rows, repeats, length}};
  td_node *repeated =
      repeats ? td_build_view(graph, table, &shape, &(td_view){0, {length, 0, 1}}) : NULL;
  return repeated ? td_build_reshape(graph, repeated, &node->type) : NULL;
}
