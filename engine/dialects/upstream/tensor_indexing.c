/* tensor.gather and tensor.scatter. The last axis of the indices holds coordinates on some axes of
 * a table, and each picks a slice that is whole along the others. The slices have the indices'
 * leading axes and then the table's, of which the indexed ones are either 1 or left out. */
#include "engine/dialects/length.h"
#include "engine/dialects/nest.h"
#include "engine/dialects/registry.h"

typedef struct {
  size_t table, indices; /* which operands they are */
  td_indexing indexing;
  int batch_rank;
  td_axes places; /* of the table's axes among the slices'; -1 for one that is left out */
} lookup;

static bool get_lookup(td_site *site, const char *attribute, int slices_rank, lookup *found) {
  const td_type *table = &site->operands[found->table]->type;
  const td_type *indices = &site->operands[found->indices]->type;
  td_axes indexed = td_get_axes(site, attribute);
  bool ascends = indexed.count > 0;
  for (int64_t i = 0; i < indexed.count; i++)
    ascends &= indexed.at[i] < table->rank && indexed.at[i] > (i ? indexed.at[i - 1] : -1);
  if (!ascends)
    return td_invalid(site, "%s must list some of %d dimensions, in order", attribute, table->rank);
  int batch_rank = found->batch_rank = indices->rank - 1;
  if (batch_rank < 0 || indices->dims[batch_rank] != indexed.count)
    return td_invalid(site, "the last dimension of the indices must be as long as %s", attribute);
  bool keeps_rank = slices_rank == batch_rank + table->rank;
  if (!keeps_rank && slices_rank != batch_rank + table->rank - indexed.count)
    return td_invalid(site, "slices of %s at %s cannot have rank %d", td_shape_text(table).text,
                      td_shape_text(indices).text, slices_rank);

  td_indexing *indexing = &found->indexing;
  *indexing = (td_indexing){.index_to_operand = indexed, .index_vector_axis = batch_rank};
  for (int axis = 0; axis < table->rank; axis++) {
    bool is_indexed = td_has_axis(&indexed, axis), is_left_out = is_indexed && !keeps_rank;
    int64_t place = batch_rank + indexing->window_axes.count;
    indexing->slice_sizes[axis] = is_indexed ? table->dims[axis] > 0 : table->dims[axis];
    td_push_axis(&found->places, is_left_out ? -1 : place);
    if (is_left_out)
      td_push_axis(&indexing->collapsed_axes, axis);
    else
      td_push_axis(&indexing->window_axes, place);
  }
  return true;
}

static void check_indices(td_site *site, const lookup *found) {
  td_padded indices = td_take_operand(site, found->indices);
  const td_axes *indexed = &found->indexing.index_to_operand;
  for (int64_t i = 0; i < indexed->count; i++)
    td_assert_coordinate(site, &indices, i, td_take_axis(site, found->table, indexed->at[i]));
}

static bool lower_gather(td_site *site) {
  lookup found = {.table = 0, .indices = 1};
  if (!get_lookup(site, "gather_dims", td_result_type(site, 0).rank, &found))
    return false;
  check_indices(site, &found);
  for (int axis = 0; axis < found.batch_rank; axis++)
    td_give_axis(site, 0, axis, td_length_along(site, found.indices, axis));
  for (int64_t axis = 0; axis < found.places.count; axis++)
    if (!td_has_axis(&found.indexing.index_to_operand, axis))
      td_give_axis(site, 0, found.places.at[axis], td_take_axis(site, found.table, axis).length);
  return td_give(
      site, td_build_gather(site->graph, site->operands[0], site->operands[1], &found.indexing));
}

/* Indices are promised to be unique. Where they are not, the last one wins. */
static bool lower_scatter(td_site *site) {
  td_graph *graph = site->graph;
  td_node **operands = site->operands;
  lookup found = {.table = 1, .indices = 2};
  if (!get_lookup(site, "scatter_dims", operands[0]->type.rank, &found))
    return false;
  for (int axis = 0; axis < found.batch_rank; axis++)
    td_match_pair(site, 0, axis, found.indices, axis);
  for (int axis = 0; axis < found.places.count; axis++) {
    int64_t place = found.places.at[axis];
    bool is_indexed = td_has_axis(&found.indexing.index_to_operand, axis);
    if (!is_indexed)
      td_match_pair(site, 0, place, found.table, axis);
    if (place >= 0 &&
        operands[0]->type.dims[place] != (is_indexed ? 1 : operands[1]->type.dims[axis]))
      return td_invalid(site, "%s does not hold slices of %s",
                        td_type_text(&operands[0]->type).text,
                        td_type_text(&operands[1]->type).text);
    td_give_axis(site, 0, axis, td_take_axis(site, found.table, axis).length);
  }
  check_indices(site, &found);
  td_node *indices = td_hide_padded_indices(site, found.indices);
  return td_give_all(site,
                     td_build_scatter(graph, operands + 1, indices, operands, 1, &found.indexing,
                                      td_build_replacer(graph, operands[1]->type.dtype)));
}

static const td_op_def rows[] = {
    {"tensor.gather", "% [ % ] gather_dims ( $gather_dims ) (? unique ?) {} : @function", 2, 1, 0,
     lower_gather, .verify = td_verify_contract, .contract = "ai -> a", .attributes = "unique"},
    {"tensor.scatter", "% into % [ % ] scatter_dims ( $scatter_dims ) (? unique ?) {} : @function",
     3, 1, 0, lower_scatter, .verify = td_verify_contract, .contract = "aai -> a",
     .attributes = "unique"},
};

const td_op_table td_tensor_indexing_ops = TD_OP_TABLE(rows);
