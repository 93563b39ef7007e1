/* Restates StableHLO's dimension numbers as the strides of a transfer, whose shape is that of the
 * windows: gather's result, or scatter's updates. */
#include <string.h>

#include "engine/graph/transfer/transfer.h"
#include "engine/graph/view.h"

bool td_has_short_offsets(td_node *value) {
  return td_type_elements(&value->type) < INT32_MAX &&
         td_type_elements(&td_as_view(value).source->type) < INT32_MAX;
}

td_type td_transfer_shape(const td_transfer *transfer) {
  td_type shape = {.dtype = (td_dtype)transfer->dtype, .rank = (int)transfer->rank};
  memcpy(shape.dims, transfer->dims, sizeof shape.dims);
  return shape;
}

/* The axis of the windows that an axis of the indices becomes. */
static int axis_in_windows(const td_indexing *indexing, int64_t index_axis) {
  int64_t axis = index_axis - (index_axis > indexing->index_vector_axis);
  for (int64_t i = 0; i < indexing->window_axes.count; i++)
    axis += indexing->window_axes.at[i] <= axis;
  return (int)axis;
}

/* How positions move through the operand, when all indices are 0. */
static td_view view_of_operand(const td_indexing *indexing, int rank, const td_view *operand) {
  td_view view = {.offset = operand->offset};
  const int64_t *window_axis = indexing->window_axes.at;
  for (int axis = 0; axis < rank; axis++)
    if (!td_has_axis(&indexing->collapsed_axes, axis) &&
        !td_has_axis(&indexing->operand_batch_axes, axis))
      view.strides[*window_axis++] = operand->strides[axis];
  for (int64_t i = 0; i < indexing->operand_batch_axes.count; i++)
    view.strides[axis_in_windows(indexing, indexing->index_batch_axes.at[i])] =
        operand->strides[indexing->operand_batch_axes.at[i]];
  return view;
}

static td_view view_of_component(const td_indexing *indexing, td_node *indices, int64_t component) {
  td_view whole = td_as_view(indices).view;
  td_view view = {.offset = whole.offset};
  for (int axis = 0; axis < indices->type.rank; axis++)
    if (axis == indexing->index_vector_axis)
      view.offset += component * whole.strides[axis];
    else
      view.strides[axis_in_windows(indexing, axis)] = whole.strides[axis];
  return view;
}

/* Fills in the shape, and the side that the indices move. */
static bool describe_indexing(td_transfer_spec *spec, const td_node *node, const td_type *windows,
                              td_side side, const td_view *operand_view) {
  const td_indexing *indexing = node->indexing;
  const td_type *operand = &node->operands[0]->type;
  td_node *indices = node->operands[node->result_count];
  if (td_type_elements(windows) == 0 || td_type_elements(operand) == 0 ||
      !td_has_short_offsets(indices) || indexing->index_to_operand.count > TD_MAX_COMPONENTS)
    return false;
  td_transfer *transfer = &spec->transfer;
  transfer->dtype = (int32_t)windows->dtype;
  transfer->rank = windows->rank;
  memcpy(transfer->dims, windows->dims, (size_t)windows->rank * sizeof(int64_t));
  for (int64_t i = 0; i < indexing->window_axes.count; i++)
    transfer->window_axes |= 1U << indexing->window_axes.at[i];
  transfer->sides[side] = view_of_operand(indexing, operand->rank, operand_view);
  transfer->component_count = indexing->index_to_operand.count;
  for (int64_t i = 0; i < transfer->component_count; i++) {
    int64_t axis = indexing->index_to_operand.at[i];
    td_index_rule rule = {.least = INT32_MIN,
                          .most = INT32_MAX,
                          .highest = (int32_t)(operand->dims[axis] - indexing->slice_sizes[axis]),
                          .stride = (int32_t)operand_view->strides[axis]};
    transfer->components[i] = (td_component){view_of_component(indexing, indices, i), rule,
                                             (int32_t)indices->type.dtype, side};
    transfer->windows_overlap |= side == TD_TO && indexing->slice_sizes[axis] > 1 && rule.highest;
    spec->indices[i] = td_as_view(indices).source;
  }
  return true;
}

bool td_describe_gather(td_node *gather, td_transfer_spec *spec) {
  td_node *operand = gather->operands[0];
  td_viewed source = td_as_view(operand);
  *spec = (td_transfer_spec){.source = source.source};
  spec->transfer.sides[TD_TO] = td_view_in_order(&gather->type);
  return td_has_short_offsets(gather) && td_has_short_offsets(operand) &&
         td_type_elements(&operand->type) > 0 &&
         describe_indexing(spec, gather, &gather->type, TD_FROM, &source.view);
}

static bool replaces(const td_graph *combiner) {
  return combiner->results.items[0] == combiner->parameters.items[1] && !combiner->effects.count;
}

bool td_has_plain_combiner(const td_node *scatter) {
  td_scalar_op op;
  return scatter->result_count == 1 &&
         (replaces(scatter->bodies[0]) || td_combiner_op(scatter->bodies[0], &op));
}

/* Updates that are all one number are read from one row of it, so that whole runs can move. */
static td_viewed view_of_updates(td_graph *graph, const td_transfer *transfer, td_node *updates) {
  int last = updates->type.rank - 1;
  td_viewed viewed = td_as_view(updates);
  if (last < 0 || !(transfer->window_axes >> last & 1) || !td_is_uniform(updates, -1))
    return viewed;
  td_type row = {.rank = 1, .dims = {updates->type.dims[last]}};
  td_viewed repeated = {.source = td_build_view(graph, viewed.source, &row, &viewed.view)};
  repeated.view.strides[last] = 1;
  return repeated.source ? repeated : viewed;
}

bool td_describe_scatter(td_graph *graph, td_node *scatter, td_transfer_spec *spec) {
  td_node *target = scatter->operands[0], *updates = scatter->operands[scatter->result_count + 1];
  td_view in_order = td_view_in_order(&target->type);
  *spec = (td_transfer_spec){.target = target};
  if (!td_has_short_offsets(target) || !td_has_short_offsets(updates) ||
      !describe_indexing(spec, scatter, &updates->type, TD_TO, &in_order))
    return false;
  td_viewed source = view_of_updates(graph, &spec->transfer, updates);
  spec->source = source.source;
  spec->transfer.sides[TD_FROM] = source.view;
  td_scalar_op op;
  if (td_combiner_op(scatter->bodies[0], &op)) {
    spec->transfer.combines = true;
    spec->transfer.op = (int32_t)op;
  }
  return true;
}
