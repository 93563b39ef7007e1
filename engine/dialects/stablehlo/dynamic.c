/* StableHLO ops that read shapes, or take as operands what others take as attributes. A program is
 * lowered for known input shapes, so these operands are constants by then, unless they depend on
 * data. */
#include "engine/dialects/length.h"
#include "engine/dialects/stablehlo/stablehlo.h"
#include "engine/dialects/upstream/arith.h"

static bool get_dimension(td_site *site, int64_t *axis) {
  *axis = td_get_integer(site, "dimension");
  return td_check_axis(site->graph, "dim", *axis, site->operands[0]->type.rank);
}

static bool lower_get_dimension_size(td_site *site) {
  int64_t axis;
  if (!get_dimension(site, &axis))
    return false;
  td_padded x = td_take_operand(site, 0);
  td_size size = td_size_along(&x, axis);
  if (size.capacity > INT32_MAX)
    return td_invalid(site, "a size of %lld does not fit in i32", (long long)size.capacity);
  return td_give(site, size.length ? td_build_convert(site->graph, size.length, TD_I32)
                                   : td_build_integer(site->graph, &(td_type){.dtype = TD_I32},
                                                      size.capacity));
}

/* An axis with a length may grow up to its capacity, and what it gains is zeros. */
static bool lower_set_dimension_size(td_site *site) {
  int64_t axis;
  if (!get_dimension(site, &axis))
    return false;
  td_type whole = site->operands[0]->type;
  td_size size = td_get_size(site, site->operands[1], whole.dims[axis]);
  if (size.capacity > whole.dims[axis])
    return td_invalid(site, "cannot grow dimension %d of %s to %lld", (int)axis,
                      td_shape_text(&whole).text, (long long)size.capacity);
  if (size.length)
    size.capacity = whole.dims[axis];
  td_fill_operand(site, 0, axis,
                  td_build_integer(site->graph, &(td_type){.dtype = whole.dtype}, 0));
  td_padded x = td_take_operand(site, 0);
  td_padded_resize(site->graph, &x, axis, size);
  return td_give_padded(site, &x);
}

static bool lower_iota(td_site *site) {
  int64_t axis = td_get_integer(site, "iota_dimension");
  td_type type = td_result_type(site, 0);
  td_size sizes[TD_MAX_RANK];
  if (!td_get_result_shape(site, site->operands[0], sizes))
    return false;
  for (int i = 0; i < type.rank; i++) {
    type.dims[i] = sizes[i].capacity;
    td_give_axis(site, 0, i, sizes[i].length);
  }
  return td_give(site, td_build_iota(site->graph, &type, axis));
}

static bool lower_broadcast_in_dim(td_site *site) {
  td_padded x = td_take_operand(site, 0);
  td_size sizes[TD_MAX_RANK];
  int64_t axes[TD_MAX_RANK];
  if (!td_get_integers(site, "broadcast_dimensions", axes, (size_t)x.node->type.rank) ||
      !td_get_result_shape(site, site->operands[1], sizes))
    return false;
  td_padded_broadcast(site, &x, sizes, td_result_type(site, 0).rank, axes);
  return td_give_padded(site, &x);
}

/* Whether a size depends on data: the first operand's, or one that the two vectors give. */
static bool has_varying_sizes(td_site *site, td_node *first, td_node *second) {
  return td_has_lengths(site) || td_depends_on_data(site, first) ||
         td_depends_on_data(site, second);
}

static bool pad_by_data(td_site *site) {
  td_padded x = td_take_operand(site, 0);
  size_t rank = (size_t)x.node->type.rank;
  td_node *low[TD_MAX_RANK], *high[TD_MAX_RANK];
  int64_t interior[TD_MAX_RANK];
  if (!td_split_integers(site, site->operands[2], low, rank) ||
      !td_split_integers(site, site->operands[3], high, rank) ||
      !td_known_integers(site, site->operands[4], interior, rank))
    return false;
  for (size_t axis = 0; axis < rank; axis++)
    if (interior[axis])
      return td_unsupported(site, "cannot pad between elements where a size depends on data");
  td_padded_pad(site, &x, site->operands[1], low, high);
  return td_give_padded(site, &x);
}

static bool lower_pad(td_site *site) {
  if (has_varying_sizes(site, site->operands[2], site->operands[3]))
    return pad_by_data(site);
  td_node *x = site->operands[0];
  td_padding padding = {0};
  int64_t *lists[] = {padding.low, padding.high, padding.interior};
  return td_known_lists(site, site->operands + 2, lists, TD_COUNT_OF(lists),
                        (size_t)x->type.rank) &&
         td_give(site, td_build_pad(site->graph, x, site->operands[1], &padding));
}

/* JAX slices at a position that depends on data by writing the limits as starts + sizes. */
static td_node *find_sizes(const td_node *starts, const td_node *limits) {
  if (!td_is_op(limits, TD_OP_ADD))
    return NULL;
  if (limits->operands[0] != starts && limits->operands[1] != starts)
    return NULL;
  return limits->operands[limits->operands[0] == starts];
}

static bool slice_anywhere(td_site *site, const int64_t *sizes, const int64_t *strides) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0];
  td_node *starts[TD_MAX_RANK];
  for (int axis = 0; axis < x->type.rank; axis++)
    starts[axis] = td_build_reshape(
        graph, td_build_slice_axis(graph, site->operands[1], 0, axis, axis + 1), &(td_type){0});
  td_node *block = td_build_dynamic_slice(graph, x, starts, sizes);
  return td_give(site, td_build_slice(graph, block, (int64_t[TD_MAX_RANK]){0}, sizes, strides));
}

/* How many elements lie from start up to limit, a stride apart. */
static td_node *count_steps(td_graph *graph, td_node *start, td_node *limit, int64_t stride) {
  td_node *span = limit;
  if (start != td_build_index(graph, 0))
    span = find_sizes(start, limit) ? find_sizes(start, limit)
                                    : td_build_binary(graph, TD_OP_SUBTRACT, limit, start);
  return stride == 1 ? span
                     : td_rounded_quotient(graph, span, td_build_index(graph, stride), false);
}

static bool slice_by_data(td_site *site) {
  td_padded x = td_take_operand(site, 0);
  td_type whole = x.node->type;
  size_t rank = (size_t)whole.rank;
  td_node *starts[TD_MAX_RANK], *limits[TD_MAX_RANK];
  int64_t strides[TD_MAX_RANK];
  if (!td_split_integers(site, site->operands[1], starts, rank) ||
      !td_split_integers(site, site->operands[2], limits, rank) ||
      !td_known_integers(site, site->operands[3], strides, rank))
    return false;
  for (int axis = 0; axis < whole.rank; axis++) {
    if (strides[axis] < 1)
      return td_invalid(site, "strides must be positive, not %lld", (long long)strides[axis]);
    int64_t most = whole.dims[axis] ? (whole.dims[axis] - 1) / strides[axis] + 1 : 0;
    int64_t bound = td_declared_bound(site->op->results.items[0]->type, axis);
    td_node *count = count_steps(site->graph, starts[axis], limits[axis], strides[axis]);
    td_padded_slice(site, &x, axis, starts[axis], strides[axis],
                    td_get_size(site, count, bound < most ? bound : most));
  }
  return td_give_padded(site, &x);
}

static bool lower_real_slice(td_site *site) {
  td_node **operands = site->operands;
  size_t rank = (size_t)operands[0]->type.rank;
  int64_t starts[TD_MAX_RANK], limits[TD_MAX_RANK], strides[TD_MAX_RANK];
  td_node *sizes = td_is_constant(operands[1]) ? NULL : find_sizes(operands[1], operands[2]);
  if (has_varying_sizes(site, sizes ? sizes : operands[1], sizes ? sizes : operands[2]))
    return slice_by_data(site);
  if (sizes)
    return td_known_lists(site, (td_node *[]){sizes, operands[3]}, (int64_t *[]){limits, strides},
                          2, rank) &&
           slice_anywhere(site, limits, strides);
  return td_known_lists(site, operands + 1, (int64_t *[]){starts, limits, strides}, 3, rank) &&
         td_give(site, td_build_slice(site->graph, operands[0], starts, limits, strides));
}

static const td_op_def rows[] = {
    {"stablehlo.get_dimension_size", "% , dim = $dimension {} : @function", 1, 1, 0,
     lower_get_dimension_size, .traits = TD_STORAGE},
    {"stablehlo.set_dimension_size", "% , % , dim = $dimension {} : @function", 2, 1, 0,
     lower_set_dimension_size, .traits = TD_MOVES},
    {"stablehlo.dynamic_iota", "% , dim = $iota_dimension {} : @function", 1, 1, 0,
     .lower = lower_iota},
    {"stablehlo.dynamic_reshape", TD_PLAIN_FORMAT, 2, 1, 0, td_lower_dynamic_reshape,
     .traits = TD_MOVES, .match_sizes = td_sizes_reshaped},
    {"stablehlo.dynamic_broadcast_in_dim", "% , % , dims = $broadcast_dimensions {} : @function", 2,
     1, 0, lower_broadcast_in_dim, .traits = TD_MOVES,
     .attributes = "known_expanding_dimensions known_nonexpanding_dimensions",
     .match_sizes = td_match_broadcast_in_dim},
    {"stablehlo.dynamic_pad", TD_PLAIN_FORMAT, 5, 1, 0, lower_pad, .traits = TD_MOVES},
    {"stablehlo.real_dynamic_slice", TD_PLAIN_FORMAT, 4, 1, 0, lower_real_slice,
     .traits = TD_MOVES},
};

const td_op_table td_stablehlo_dynamic_ops = TD_OP_TABLE(rows);
