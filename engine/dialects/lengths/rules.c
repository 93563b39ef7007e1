/* How StableHLO's and CHLO's ops honour lengths. A rule prepares the operands, says which lengths
 * the results have, and mostly leaves the rest to the op's own lowering. The ops that take sizes
 * as operands, and those of the other dialects, need no rule: their lowerings see to lengths. */
#include <string.h>

#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"
#include "engine/dialects/stablehlo/stablehlo.h"

static bool lower_as_usual(td_site *site) {
  return td_site_ok(site) && site->def->lower(site);
}

static int rank_of(const td_site *site, size_t operand) {
  return operand < site->operand_count ? site->operands[operand]->type.rank : 0;
}

static td_node *zero_for(td_site *site, size_t operand) {
  return td_build_integer(site->graph, &(td_type){.dtype = site->operands[operand]->type.dtype}, 0);
}

static uint32_t set_of(const td_axes *axes) {
  uint32_t set = 0;
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    set |= (uint32_t)td_has_axis(axes, axis) << axis;
  return set;
}

static void move_length(td_site *site, size_t operand, int64_t from, int64_t to) {
  td_give_axis(site, 0, to, td_take_axis(site, operand, from).length);
}

/* Whether the result's type leaves the size of an axis open. */
static bool is_open(const td_site *site, int64_t axis) {
  td_type declared = td_result_type(site, 0);
  return axis >= 0 && axis < declared.rank && declared.dims[axis] == TD_DYNAMIC;
}

static void require_length(td_site *site, size_t operand, int64_t axis, int64_t least) {
  td_node *length = td_take_axis(site, operand, axis).length;
  if (length)
    td_assert_sizes(site, length, TD_OP_GE, td_build_index(site->graph, least),
                    "a size of {0} is less than the {1} that it needs");
}

/* The length that a window leaves of an axis, which is at most the capacity that it has left. */
static td_node *count_positions(td_site *site, td_node *length, const td_window_axis *window) {
  td_graph *graph = site->graph;
  int64_t overhang = window->pad_low + window->pad_high - (window->size - 1) * window->dilation;
  if (!length || (overhang == 0 && window->stride == 1 && window->input_dilation == 1))
    return length;
  td_node *gaps = td_build_with_number(graph, TD_OP_SUBTRACT, length, 1);
  gaps = td_build_with_number(graph, TD_OP_MAX, gaps, 0);
  gaps = td_build_binary(graph, TD_OP_MULTIPLY, gaps,
                         td_build_index(graph, window->input_dilation - 1));
  td_node *reach =
      td_build_binary(graph, TD_OP_ADD, td_build_binary(graph, TD_OP_ADD, length, gaps),
                      td_build_index(graph, overhang - 1));
  td_node *further =
      td_build_binary(graph, TD_OP_DIVIDE, reach, td_build_index(graph, window->stride));
  return td_build_select(graph, td_build_with_number(graph, TD_OP_LT, reach, 0),
                         td_build_index(graph, 0),
                         td_build_with_number(graph, TD_OP_ADD, further, 1));
}

/* ---- Elementwise ----------------------------------------------------------------------------- */

static bool elementwise(td_site *site) {
  td_keep_lengths(site, site->operand_count, 0);
  return lower_as_usual(site);
}

/* The last axis of the narrower type's side holds the parts of one element. */
static bool bitcast(td_site *site) {
  td_keep_lengths(site, 1, UINT32_MAX << td_result_type(site, 0).rank);
  return lower_as_usual(site);
}

/* For ops that padding could make fail, or loop for ever. */
static bool elementwise_on_zeros(td_site *site) {
  td_keep_lengths(site, site->operand_count, 0);
  for (size_t i = 0; i < site->operand_count; i++)
    for (int axis = 0; axis < rank_of(site, i); axis++)
      td_fill_operand(site, i, axis, zero_for(site, i));
  return lower_as_usual(site);
}

static bool place_axes(td_site *site, size_t operand, int rank, int64_t *axes) {
  int own_rank = rank_of(site, operand);
  for (int axis = 0; axis < own_rank; axis++)
    axes[axis] = rank - own_rank + axis;
  if (own_rank && own_rank < rank && td_op_attr(site->op, "broadcast_dimensions"))
    td_get_integers(site, "broadcast_dimensions", axes, (size_t)own_rank);
  for (int axis = 0; axis < own_rank; axis++)
    td_check_axis(site->graph, "broadcast dimension", axes[axis], rank);
  return td_site_ok(site);
}

/* Sizes that do not fit are caught as each operand is broadcast. */
static bool broadcasting(td_site *site) {
  td_graph *graph = site->graph;
  int rank = td_result_type(site, 0).rank;
  int64_t axes[3][TD_MAX_RANK] = {0};
  td_node *joined[TD_MAX_RANK] = {0};
  td_node *fits = td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, true);
  for (int axis = 0; axis < rank; axis++)
    joined[axis] = td_build_index(graph, 1);
  for (size_t i = 0; i < site->operand_count && place_axes(site, i, rank, axes[i]); i++)
    for (int axis = 0; axis < rank_of(site, i); axis++) {
      td_node *own = td_size_value(graph, td_take_axis(site, i, axis));
      joined[axes[i][axis]] = td_broadcast_sizes(site, joined[axes[i][axis]], own, &fits);
    }
  td_size sizes[TD_MAX_RANK];
  if (!td_site_ok(site) || !td_get_result_sizes(site, joined, sizes))
    return false;
  for (size_t i = 0; i < site->operand_count; i++) {
    td_padded x = td_take_operand(site, i);
    td_padded_broadcast(site, &x, sizes, rank, axes[i]);
    td_set_operand(site, i, &x);
  }
  return elementwise(site);
}

/* ---- Rearranging ----------------------------------------------------------------------------- */

static bool transpose(td_site *site) {
  td_axes permutation = td_get_axes(site, "permutation");
  for (int64_t axis = 0; axis < permutation.count; axis++)
    move_length(site, 0, permutation.at[axis], axis);
  return lower_as_usual(site);
}

static bool broadcast(td_site *site) {
  int64_t added = td_get_axes(site, "broadcast_sizes").count;
  for (int axis = 0; axis < rank_of(site, 0); axis++)
    move_length(site, 0, axis, added + axis);
  return lower_as_usual(site);
}

static bool reverse(td_site *site) {
  td_axes axes = td_get_axes(site, "dimensions");
  td_padded x = td_take_operand(site, 0);
  if (!td_take_axes(site->graph, "dimensions", &axes, rank_of(site, 0), &(uint32_t){0}))
    return false;
  for (int64_t i = 0; i < axes.count; i++)
    td_padded_reverse(site->graph, &x, axes.at[i]);
  return td_give_padded(site, &x);
}

/* Along an axis that the result leaves open, a slice ends at the length, as it does in XLA. */
static bool slice(td_site *site) {
  td_graph *graph = site->graph;
  if (!lower_as_usual(site))
    return false;
  td_axes starts = td_get_axes(site, "start_indices"), limits = td_get_axes(site, "limit_indices");
  td_axes strides = td_get_axes(site, "strides");
  for (int64_t axis = 0; axis < limits.count; axis++) {
    td_node *length = td_take_axis(site, 0, axis).length;
    if (!length || !is_open(site, axis)) {
      require_length(site, 0, axis, limits.at[axis]);
      continue;
    }
    if (limits.at[axis] < site->operands[0]->type.dims[axis])
      length = td_build_binary(graph, TD_OP_MIN, length, td_build_index(graph, limits.at[axis]));
    td_window_axis window = td_trivial_window;
    window.stride = strides.at[axis];
    window.pad_low = -starts.at[axis];
    td_give_axis(site, 0, axis, count_positions(site, length, &window));
  }
  return true;
}

/* Clamps a start, so that a block of this size stays within an axis of the first operand. */
static td_node *clamp_start(td_site *site, td_node *start, int64_t axis, td_size block) {
  td_graph *graph = site->graph;
  td_node *room = td_size_value(graph, td_take_axis(site, 0, axis));
  td_node *last = td_build_binary(graph, TD_OP_SUBTRACT, room, td_size_value(graph, block));
  if (start && start->type.dtype == TD_U64)
    start = td_build_with_number(graph, TD_OP_MIN, start, (double)TD_MAX_ELEMENTS);
  start = td_build_binary(graph, TD_OP_MIN, td_build_convert(graph, start, TD_I64), last);
  return td_build_with_number(graph, TD_OP_MAX, start, 0);
}

/* A slice of the first operand along an axis, which has a place among the result's. One that is as
 * large as the capacity, with an open result, is how XLA asks for the whole of the axis. */
static td_size size_of_slice(td_site *site, int64_t axis, int64_t place, int64_t size) {
  td_size whole = td_take_axis(site, 0, axis);
  return size == whole.capacity && is_open(site, place) ? whole : (td_size){.capacity = size};
}

static bool dynamic_slice(td_site *site) {
  td_axes sizes = td_get_axes(site, "slice_sizes");
  for (int64_t axis = 0; axis < sizes.count && (size_t)axis + 1 < site->operand_count; axis++) {
    td_size block = size_of_slice(site, axis, axis, sizes.at[axis]);
    if (!block.length)
      require_length(site, 0, axis, block.capacity);
    td_give_axis(site, 0, axis, block.length);
    td_node *start = clamp_start(site, site->operands[axis + 1], axis, block);
    td_set_operand(site, (size_t)axis + 1, &(td_padded){.node = start});
  }
  return lower_as_usual(site);
}

static bool dynamic_update(td_site *site) {
  int rank = rank_of(site, 0);
  if (site->operand_count != 2 + (size_t)rank || rank_of(site, 1) != rank)
    return lower_as_usual(site);
  td_padded target = td_take_operand(site, 0), update = td_take_operand(site, 1);
  td_node *starts[TD_MAX_RANK];
  int64_t steps[TD_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    starts[axis] = clamp_start(site, site->operands[2 + axis], axis, td_size_along(&update, axis));
    steps[axis] = 1;
  }
  td_padded_insert(site, &target, &update, starts, steps);
  return td_give_padded(site, &target);
}

/* ---- Windows --------------------------------------------------------------------------------- */

/* The op's own lowering has checked the window. */
static void give_positions(td_site *site, int64_t from, int64_t to, const td_window_axis *window) {
  td_node *length = count_positions(site, td_length_along(site, 0, from), window);
  for (size_t i = 0; i < site->result_count; i++)
    td_give_axis(site, i, to, length);
}

static bool pad(td_site *site) {
  td_axes low = td_get_axes(site, "edge_padding_low");
  td_axes high = td_get_axes(site, "edge_padding_high");
  td_axes interior = td_get_axes(site, "interior_padding");
  for (int axis = 0; axis < rank_of(site, 0); axis++)
    td_fill_operand(site, 0, axis, site->operands[1]);
  if (!lower_as_usual(site))
    return false;
  for (int axis = 0; axis < rank_of(site, 0); axis++) {
    td_window_axis window = td_trivial_window;
    window.input_dilation = site->operands[0]->type.dims[axis] > 1 ? interior.at[axis] + 1 : 1;
    window.pad_low = low.at[axis];
    window.pad_high = high.at[axis];
    give_positions(site, axis, axis, &window);
  }
  return true;
}

static bool reduce_window(td_site *site) {
  size_t count = site->result_count, rank = (size_t)rank_of(site, 0);
  td_window_lists lists;
  if (site->operand_count != 2 * count)
    return lower_as_usual(site);
  for (int axis = 0; axis < (int)rank; axis++) {
    td_match_axis(site, 0, count, axis);
    for (size_t i = 0; i < count; i++)
      td_fill_operand(site, i, axis, site->operands[count + i]);
  }
  if (!lower_as_usual(site) || !td_get_integers(site, "window_dimensions", lists.sizes, rank) ||
      !td_get_integers_or(site, "window_strides", lists.strides, rank, 1) ||
      !td_get_integers_or(site, "base_dilations", lists.input_dilations, rank, 1) ||
      !td_get_integers_or(site, "window_dilations", lists.dilations, rank, 1) ||
      !td_get_integers_or(site, "padding", lists.padding, 2 * rank, 0))
    return false;
  for (int axis = 0; axis < (int)rank; axis++) {
    td_window_axis window = td_window_along(&lists, axis);
    give_positions(site, axis, axis, &window);
  }
  return true;
}

/* The input's batch and its spatial axes may have lengths. */
static bool convolution(td_site *site) {
  td_axes input = td_get_axes(site, "dimension_numbers/input_spatial_dimensions");
  td_axes kernel = td_get_axes(site, "dimension_numbers/kernel_spatial_dimensions");
  td_axes output = td_get_axes(site, "dimension_numbers/output_spatial_dimensions");
  size_t rank = (size_t)input.count;
  if (td_get_integer_or(site, "batch_group_count", 1) == 1)
    move_length(site, 0, td_get_integer_or(site, "dimension_numbers/input_batch_dimension", 0),
                td_get_integer_or(site, "dimension_numbers/output_batch_dimension", 0));
  for (size_t i = 0; i < rank; i++)
    td_fill_operand(site, 0, input.at[i], zero_for(site, 0));
  td_window_lists lists;
  if (!lower_as_usual(site) ||
      !td_get_integers_or(site, "window_strides", lists.strides, rank, 1) ||
      !td_get_integers_or(site, "lhs_dilation", lists.input_dilations, rank, 1) ||
      !td_get_integers_or(site, "rhs_dilation", lists.dilations, rank, 1) ||
      !td_get_integers_or(site, "padding", lists.padding, 2 * rank, 0))
    return false;
  for (int i = 0; i < (int)rank; i++) {
    lists.sizes[i] = site->operands[1]->type.dims[kernel.at[i]];
    td_window_axis window = td_window_along(&lists, i);
    give_positions(site, input.at[i], output.at[i], &window);
  }
  return true;
}

/* ---- Reductions and products ----------------------------------------------------------------- */

/* A reduction may take its initial value any number of times. A plain sum or product is still
 * spared that, since programs do start those from other values than the identity. */
static td_node *filler_for(td_site *site, size_t source) {
  td_node *initial = site->operands[site->result_count + source];
  td_scalar_op op;
  td_graph *reducer =
      site->result_count == 1 ? td_lower_body(site, site->op->regions.items, NULL, 0) : NULL;
  bool is_plain = reducer && reducer->parameters.count == 2 && reducer->results.count == 1 &&
                  !site->op->operands.items[0]->type->quantisation &&
                  td_combiner_op(reducer, &op) &&
                  (op == TD_OP_ADD || op == TD_OP_MULTIPLY || op == TD_OP_XOR);
  return is_plain ? td_build_identity(site->graph, op, initial->type.dtype) : initial;
}

static bool reduce(td_site *site) {
  td_axes reduced = td_get_axes(site, "dimensions");
  size_t count = site->result_count;
  for (int axis = 0, kept = 0; site->operand_count == 2 * count && axis < rank_of(site, 0);
       axis++) {
    td_node *length = td_match_axis(site, 0, count, axis);
    bool is_reduced = td_has_axis(&reduced, axis);
    for (size_t i = 0; length && i < count; i++)
      if (is_reduced)
        td_fill_operand(site, i, axis, filler_for(site, i));
      else
        td_give_axis(site, i, kept, length);
    kept += !is_reduced;
  }
  return lower_as_usual(site);
}

/* Both sides are filled with zeros, since padding may hold infinities. */
static bool multiply(td_site *site, const td_dot_axes *axes) {
  int64_t next = 0;
  for (; next < axes->lhs_batch.count; next++)
    td_give_axis(site, 0, next,
                 td_match_pair(site, 0, axes->lhs_batch.at[next], 1, axes->rhs_batch.at[next]));
  for (int64_t i = 0; i < axes->lhs_summed.count; i++) {
    td_match_pair(site, 0, axes->lhs_summed.at[i], 1, axes->rhs_summed.at[i]);
    td_fill_operand(site, 0, axes->lhs_summed.at[i], zero_for(site, 0));
    td_fill_operand(site, 1, axes->rhs_summed.at[i], zero_for(site, 1));
  }
  uint32_t paired[] = {set_of(&axes->lhs_batch) | set_of(&axes->lhs_summed),
                       set_of(&axes->rhs_batch) | set_of(&axes->rhs_summed)};
  for (size_t side = 0; side < 2; side++)
    for (int axis = 0; axis < rank_of(site, side); axis++)
      if (!(paired[side] >> axis & 1))
        move_length(site, side, axis, next++);
  return lower_as_usual(site);
}

static bool dot(td_site *site) {
  return multiply(
      site, &(td_dot_axes){.lhs_summed = {1, {rank_of(site, 0) - 1}}, .rhs_summed = {1, {0}}});
}

static bool dot_general(td_site *site) {
  td_dot_axes axes = {td_get_axes(site, "dot_dimension_numbers/lhs_batching_dimensions"),
                      td_get_axes(site, "dot_dimension_numbers/rhs_batching_dimensions"),
                      td_get_axes(site, "dot_dimension_numbers/lhs_contracting_dimensions"),
                      td_get_axes(site, "dot_dimension_numbers/rhs_contracting_dimensions")};
  return multiply(site, &axes);
}

static bool batch_norm(td_site *site) {
  td_keep_lengths(site, 1, set_of(&(td_axes){1, {td_get_integer(site, "feature_index")}}));
  return lower_as_usual(site);
}

static bool fft(td_site *site) {
  int64_t batch_rank = rank_of(site, 0) - td_get_axes(site, "fft_length").count;
  td_keep_lengths(site, 1, batch_rank > 0 ? UINT32_MAX << batch_rank : UINT32_MAX);
  return lower_as_usual(site);
}

/* ---- Sorts ----------------------------------------------------------------------------------- */

static td_node *sort_by_region(td_site *site, td_node *const *sources, size_t count, int64_t axis) {
  td_graph *body = td_build_body(site->graph);
  if (!body)
    return NULL;
  for (size_t i = 0; i < 2 * count; i++)
    td_build_parameter(body, &(td_type){.dtype = sources[i / 2]->type.dtype});
  td_nodes goes_first;
  if (!td_site_ok(site) ||
      !td_lower_region(site, site->op->regions.items, body, body->parameters.items,
                       2 * site->operand_count, &goes_first))
    return NULL;
  for (size_t i = 0; i < goes_first.count; i++)
    td_graph_add_result(body, goes_first.items[i]);
  return td_build_sort(site->graph, sources, count, axis, body);
}

static bool sort(td_site *site) {
  int64_t axis = td_get_integer_or(site, "dimension", -1);
  return td_give_sorted(site, axis < 0 ? axis + rank_of(site, 0) : axis, sort_by_region);
}

/* The last value in top-k's total order. Among floats that is a NaN with every bit set, or every
 * bit but the sign. */
static td_node *worst_value(td_graph *graph, td_dtype dtype, bool wants_largest) {
  td_dtype bits;
  if (!td_dtype_is(dtype, TD_FLOAT) || !td_dtype_find(TD_SIGNED, td_dtypes[dtype].bits, &bits))
    return td_build_identity(graph, wants_largest ? TD_OP_MAX : TD_OP_MIN, dtype);
  td_node *pattern = td_build_integer(graph, &(td_type){.dtype = bits},
                                      wants_largest ? -1 : (int64_t)td_dtype_highest(bits));
  return td_build_elementwise(graph, TD_OP_BITCAST, &pattern, dtype);
}

/* Padding loses every tie, because it comes last. */
static bool top_k(td_site *site) {
  int last = rank_of(site, 0) - 1;
  td_keep_lengths(site, 1, set_of(&(td_axes){1, {last}}));
  require_length(site, 0, last, td_get_integer(site, "k"));
  td_fill_operand(site, 0, last,
                  worst_value(site->graph, site->operands[0]->type.dtype,
                              td_get_integer_or(site, "largest", true)));
  return lower_as_usual(site);
}

/* ---- Gathers and scatters -------------------------------------------------------------------- */

/* Where each axis of the indices lies among those of gather's result or of scatter's updates. */
static td_axes place_index_axes(const td_indexing *indexing, int rank) {
  td_axes places = {0};
  for (int64_t axis = 0, outer = 0; axis < rank; axis++) {
    while (td_has_axis(&indexing->window_axes, outer))
      outer++;
    td_push_axis(&places, axis == indexing->index_vector_axis ? -1 : outer++);
  }
  return places;
}

/* The operand's axes that the window axes stand for. */
static td_axes list_kept_axes(const td_indexing *indexing, int rank) {
  td_axes kept = {0};
  for (int axis = 0; axis < rank; axis++)
    if (!td_has_axis(&indexing->collapsed_axes, axis) &&
        !td_has_axis(&indexing->operand_batch_axes, axis))
      td_push_axis(&kept, axis);
  return kept;
}

static void match_batch_axes(td_site *site, const td_indexing *indexing) {
  for (int64_t i = 0; i < indexing->operand_batch_axes.count; i++)
    td_match_pair(site, 0, indexing->operand_batch_axes.at[i], 1, indexing->index_batch_axes.at[i]);
}

static void clamp_indices(td_site *site, const td_axes *indexed, int64_t vector_axis,
                          const td_size *window) {
  td_graph *graph = site->graph;
  td_padded indices = td_take_operand(site, 1);
  bool has_vectors = vector_axis >= 0 && vector_axis < rank_of(site, 1);
  if (!indexed->count || indexed->count != (has_vectors ? indices.node->type.dims[vector_axis] : 1))
    return;
  td_node *parts[TD_MAX_RANK];
  for (int64_t i = 0; i < indexed->count; i++) {
    td_node *own = has_vectors ? td_build_slice_axis(graph, indices.node, vector_axis, i, i + 1)
                               : indices.node;
    parts[i] = clamp_start(site, own, indexed->at[i], window[indexed->at[i]]);
  }
  indices.node = has_vectors
                     ? td_build_concatenate(graph, parts, (size_t)indexed->count, vector_axis)
                     : parts[0];
  td_set_operand(site, 1, &indices);
}

/* dynamic_gather has the sizes as an operand, which is replaced by their capacities. */
static bool get_window(td_site *site, td_size *window) {
  td_graph *graph = site->graph;
  int rank = rank_of(site, 0);
  int64_t capacities[TD_MAX_RANK];
  if (site->operand_count == 2) {
    td_get_integers(site, "slice_sizes", capacities, (size_t)rank);
    for (int axis = 0; axis < rank; axis++)
      window[axis] = (td_size){.capacity = capacities[axis]};
    return td_site_ok(site);
  }
  td_node *sizes[TD_MAX_RANK];
  if (!td_split_integers(site, site->operands[2], sizes, (size_t)rank))
    return false;
  for (int axis = 0; axis < rank; axis++) {
    window[axis] = td_get_size(site, sizes[axis], site->operands[0]->type.dims[axis]);
    capacities[axis] = window[axis].capacity;
  }
  td_node *fixed = td_build_constant(graph, &(td_type){TD_I64, 1, {rank}}, capacities);
  td_set_operand(site, 2, &(td_padded){.node = fixed});
  return td_site_ok(site);
}

/* Gives the lengths of the window's axes. */
static void give_window(td_site *site, const td_indexing *indexing, td_size *window) {
  td_axes kept = list_kept_axes(indexing, rank_of(site, 0));
  for (int64_t i = 0; i < kept.count; i++) {
    int64_t place = indexing->window_axes.at[i];
    td_size whole = td_take_axis(site, 0, kept.at[i]), *own = &window[kept.at[i]];
    if (site->operand_count == 2)
      *own = size_of_slice(site, kept.at[i], place, own->capacity);
    if (own->length && own->length != whole.length &&
        td_has_axis(&indexing->index_to_operand, kept.at[i]))
      td_unsupported(site, "the size of a slice along an indexed axis depends on data");
    td_give_axis(site, 0, place, own->length);
  }
}

/* Without indices nothing is read, so the operand may then be empty. */
static void check_window(td_site *site, const td_size *window) {
  td_graph *graph = site->graph;
  td_padded indices = td_take_operand(site, 1);
  td_node *reads = td_build_with_number(graph, TD_OP_GT, td_count_elements(graph, &indices), 0);
  for (int axis = 0; axis < rank_of(site, 0); axis++) {
    td_node *wanted = td_size_value(graph, window[axis]);
    td_size room = td_take_axis(site, 0, axis);
    if (room.length != window[axis].length)
      td_assert_sizes(site, td_build_select(graph, reads, wanted, td_build_index(graph, 0)),
                      TD_OP_LE, td_size_value(graph, room),
                      "a slice of {0} elements does not fit where there is room for {1}");
  }
}

static bool gather(td_site *site) {
  td_indexing indexing = {
      .window_axes = td_get_axes(site, "dimension_numbers/offset_dims"),
      .collapsed_axes = td_get_axes(site, "dimension_numbers/collapsed_slice_dims"),
      .operand_batch_axes = td_get_axes(site, "dimension_numbers/operand_batching_dims"),
      .index_batch_axes = td_get_axes(site, "dimension_numbers/start_indices_batching_dims"),
      .index_to_operand = td_get_axes(site, "dimension_numbers/start_index_map"),
      .index_vector_axis = td_get_integer_or(site, "dimension_numbers/index_vector_dim", 0)};
  td_size window[TD_MAX_RANK] = {0};
  if (td_length_along(site, 1, indexing.index_vector_axis))
    return td_unsupported(site, "the size of an index vector depends on data");
  if (!get_window(site, window) ||
      !td_take_axes(site->graph, "start_index_map", &indexing.index_to_operand, rank_of(site, 0),
                    &(uint32_t){0}))
    return false;
  match_batch_axes(site, &indexing);
  td_axes places = place_index_axes(&indexing, rank_of(site, 1));
  for (int64_t axis = 0; axis < places.count; axis++)
    move_length(site, 1, axis, places.at[axis]);
  give_window(site, &indexing, window);
  check_window(site, window);
  clamp_indices(site, &indexing.index_to_operand, indexing.index_vector_axis, window);
  return lower_as_usual(site);
}

/* The indices' axes take the place of the chosen one, except for those of the batch. */
static bool index_select(td_site *site) {
  int64_t chosen = td_get_integer(site, "dim"), batch_rank = td_get_integer(site, "batch_dims");
  chosen += chosen < 0 ? rank_of(site, 0) : 0;
  batch_rank += batch_rank < 0 ? rank_of(site, 1) : 0;
  if (batch_rank < 0 || batch_rank > chosen || chosen >= rank_of(site, 0))
    return lower_as_usual(site);
  for (int64_t axis = 0; axis < rank_of(site, 1); axis++)
    if (axis < batch_rank)
      td_give_axis(site, 0, axis, td_match_axis(site, 0, 2, axis));
    else
      move_length(site, 1, axis, chosen + axis - batch_rank);
  for (int64_t axis = batch_rank; axis < rank_of(site, 0); axis++)
    if (axis != chosen)
      move_length(site, 0, axis, axis < chosen ? axis : axis + rank_of(site, 1) - batch_rank - 1);
  td_fill_operand(site, 0, chosen, zero_for(site, 0));
  td_padded indices = td_take_operand(site, 1);
  indices.node = clamp_start(site, indices.node, chosen, (td_size){.capacity = 1});
  td_set_operand(site, 1, &indices);
  return lower_as_usual(site);
}

/* An update beyond a target's length lands in its padding, and so is lost as it should be. */
static bool scatter(td_site *site) {
#define NUMBERS "scatter_dimension_numbers/"
  td_indexing indexing = {
      .window_axes = td_get_axes(site, NUMBERS "update_window_dims"),
      .collapsed_axes = td_get_axes(site, NUMBERS "inserted_window_dims"),
      .operand_batch_axes = td_get_axes(site, NUMBERS "input_batching_dims"),
      .index_batch_axes = td_get_axes(site, NUMBERS "scatter_indices_batching_dims"),
      .index_to_operand = td_get_axes(site, NUMBERS "scatter_dims_to_operand_dims"),
      .index_vector_axis = td_get_integer_or(site, NUMBERS "index_vector_dim", 0)};
#undef NUMBERS
  enum { TARGET, INDICES, UPDATES, OPERAND_COUNT };
  if (site->operand_count != OPERAND_COUNT || !indexing.index_to_operand.count)
    return lower_as_usual(site);
  td_axes places = place_index_axes(&indexing, rank_of(site, INDICES));
  match_batch_axes(site, &indexing);
  for (int64_t axis = 0; axis < places.count; axis++)
    if (axis != indexing.index_vector_axis)
      td_match_pair(site, INDICES, axis, UPDATES, places.at[axis]);
  match_batch_axes(site, &indexing); /* the updates may have had the smallest capacity */
  td_axes kept = list_kept_axes(&indexing, rank_of(site, TARGET));
  for (int64_t i = 0; i < kept.count; i++) {
    int64_t place = indexing.window_axes.at[i];
    if (td_length_along(site, UPDATES, place) && td_length_along(site, TARGET, kept.at[i]) &&
        !td_has_axis(&indexing.index_to_operand, kept.at[i]))
      td_match_pair(site, TARGET, kept.at[i], UPDATES, place);
  }
  td_keep_lengths(site, 1, 0);
  td_hide_padded_indices(site, INDICES);
  return lower_as_usual(site);
}

/* ---- The table ------------------------------------------------------------------------------- */

typedef struct {
  const char *name; /* a final * stands for any ending */
  td_lower_fn *lower;
} rule;

/* An op without a function only hands values on. The first row that matches counts. */
static const rule rules[] = {
    {"func.call", NULL},
    {"builtin.unrealized_conversion_cast", NULL},
    {"scf.*", NULL},
    {"shape.assuming", NULL},
    {"stablehlo.case", NULL},
    {"stablehlo.composite", NULL},
    {"stablehlo.custom_call", NULL},
    {"stablehlo.get_tuple_element", NULL},
    {"stablehlo.if", NULL},
    {"stablehlo.optimization_barrier", NULL},
    {"stablehlo.tuple", NULL},
    {"stablehlo.while", NULL},
    {"util.optimization_barrier", NULL},

    {"stablehlo.batch_norm_inference", batch_norm},
    {"stablehlo.bitcast_convert", bitcast},
    {"stablehlo.broadcast", broadcast},
    {"stablehlo.convolution", convolution},
    {"stablehlo.dot", dot},
    {"stablehlo.dot_general", dot_general},
    {"stablehlo.dynamic_gather", gather},
    {"stablehlo.dynamic_slice", dynamic_slice},
    {"stablehlo.dynamic_update_slice", dynamic_update},
    {"stablehlo.fft", fft},
    {"stablehlo.gather", gather},
    {"stablehlo.map", elementwise_on_zeros},
    {"stablehlo.pad", pad},
    {"stablehlo.reduce", reduce},
    {"stablehlo.reduce_window", reduce_window},
    {"stablehlo.reverse", reverse},
    {"stablehlo.scatter", scatter},
    {"stablehlo.slice", slice},
    {"stablehlo.sort", sort},
    {"stablehlo.torch_index_select", index_select},
    {"stablehlo.transpose", transpose},
    {"chlo.broadcast_*", broadcasting},
    {"chlo.constant_like", elementwise},
    {"chlo.cosh", elementwise},
    {"chlo.sinh", elementwise},
    {"chlo.conj", elementwise},
    {"chlo.square", elementwise},
    {"chlo.is_*", elementwise},
    {"chlo.mulhi", elementwise},
    {"chlo.top_k", top_k},
    {"mhlo.topk", top_k},
    {"mhlo.copy", elementwise},
    {"sdy.sharding_constraint", elementwise},
    {"@Sharding", elementwise},
    {"check.expect_eq*", elementwise_on_zeros},
    {"check.expect_almost_eq*", elementwise_on_zeros},
    {"check.expect_close", elementwise_on_zeros},
};

static const rule *find_rule(const td_op_def *def) {
  for (size_t i = 0; i < TD_COUNT_OF(rules); i++) {
    size_t stem = strcspn(rules[i].name, "*");
    if (strncmp(rules[i].name, def->name, rules[i].name[stem] ? stem : stem + 1) == 0)
      return &rules[i];
  }
  return NULL;
}

bool td_passes_bundles(const td_site *site) {
  const rule *found = find_rule(site->def);
  return found && !found->lower;
}

/* The ops whose sizes are all alike are elementwise, but for those with a row and for HBIR's. */
bool td_lower_with_lengths(td_site *site) {
  const td_op_def *def = site->def;
  const rule *found = find_rule(def);
  if (found)
    return found->lower(site);
  bool is_elementwise = def->lower == td_lower_scalar_op || def->match_sizes == td_sizes_alike;
  bool is_hbir = strncmp(def->name, "hbir.", strlen("hbir.")) == 0;
  return is_elementwise && !is_hbir ? elementwise(site) : def->lower(site);
}
