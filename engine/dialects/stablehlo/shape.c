/* StableHLO ops that make tensors, or rearrange them as their attributes say. */
#include "engine/dialects/length.h"
#include "engine/dialects/stablehlo/stablehlo.h"

static size_t rank_of(const td_node *x) {
  return (size_t)x->type.rank;
}

static bool lower_iota(td_site *site) {
  td_type type;
  return td_static_result(site, 0, &type) &&
         td_give(site, td_build_iota(site->graph, &type, td_get_integer(site, "iota_dimension")));
}

/* A result may have one axis that is open, if that has a bound, which is then given as its size.
 * Returns that axis, or -1. */
static int get_result_shape(td_site *site, td_size *sizes) {
  td_type type = td_result_type(site, 0);
  int open = -1, open_count = 0;
  for (int axis = 0; axis < type.rank; axis++) {
    sizes[axis] = (td_size){.capacity = type.dims[axis]};
    open = type.dims[axis] == TD_DYNAMIC ? axis : open;
    open_count += type.dims[axis] == TD_DYNAMIC;
  }
  if (open_count == 1)
    sizes[open].capacity = td_declared_bound(site->op->results.items[0]->type, open);
  if (open_count == 1 && sizes[open].capacity != TD_UNBOUNDED)
    return open;
  return td_static_result(site, 0, &type) ? -1 : open;
}

/* An open axis takes what the others leave. */
static bool lower_reshape(td_site *site) {
  td_graph *graph = site->graph;
  td_padded x = td_take_operand(site, 0);
  td_size sizes[TD_MAX_RANK];
  int rank = td_result_type(site, 0).rank, open = get_result_shape(site, sizes);
  if (!td_site_ok(site))
    return false;
  if (open >= 0) {
    td_node *left = td_count_elements(graph, &x);
    for (int axis = 0; axis < rank; axis++)
      if (axis != open && sizes[axis].capacity > 1)
        left = td_build_binary(graph, TD_OP_DIVIDE, left, td_size_value(graph, sizes[axis]));
    sizes[open] = td_get_size(site, left, sizes[open].capacity);
  }
  td_padded_reshape(site, &x, sizes, rank);
  return td_give_padded(site, &x);
}

static bool lower_broadcast_in_dim(td_site *site) {
  td_padded x = td_take_operand(site, 0);
  td_size sizes[TD_MAX_RANK];
  int64_t axes[TD_MAX_RANK];
  int open = get_result_shape(site, sizes);
  if (!td_site_ok(site) || !td_get_integers(site, "broadcast_dimensions", axes, rank_of(x.node)))
    return false;
  for (int axis = 0; open >= 0 && axis < x.node->type.rank; axis++)
    if (axes[axis] == open)
      sizes[open] = td_size_along(&x, axis);
  td_padded_broadcast(site, &x, sizes, td_result_type(site, 0).rank, axes);
  return td_give_padded(site, &x);
}

static bool lower_broadcast(td_site *site) {
  td_node *x = site->operands[0];
  td_axes sizes = td_get_axes(site, "broadcast_sizes");
  if (sizes.count + x->type.rank > TD_MAX_RANK)
    return td_invalid(site, "the result would have more than %d dimensions", TD_MAX_RANK);
  td_type type = {.rank = (int)sizes.count + x->type.rank};
  for (int axis = 0; axis < type.rank; axis++)
    type.dims[axis] = axis < sizes.count ? sizes.at[axis] : x->type.dims[axis - sizes.count];
  return td_give(site, td_build_broadcast(site->graph, x, &type, NULL));
}

static bool lower_transpose(td_site *site) {
  td_node *x = site->operands[0];
  int64_t permutation[TD_MAX_RANK];
  return td_get_integers(site, "permutation", permutation, rank_of(x)) &&
         td_give(site, td_build_transpose(site->graph, x, permutation));
}

static bool lower_reverse(td_site *site) {
  td_axes axes = td_get_axes(site, "dimensions");
  return td_give(site, td_build_reverse(site->graph, site->operands[0], &axes));
}

static bool add_to_list(td_parser *parser, td_attr *list, const td_attr *item) {
  return item && TD_PUSH(&parser->module->arena, &list->list, item, parser->err);
}

/* slice ::= operand `[` (start `:` limit (`:` stride)? `,`)* `]` */
static bool parse_slice(td_parser *parser, td_op *op) {
  static const char *const names[] = {"start_indices", "limit_indices", "strides"};
  td_attr *lists[TD_COUNT_OF(names)];
  for (size_t i = 0; i < TD_COUNT_OF(names); i++) {
    lists[i] = td_make_attr(parser->module, TD_ATTR_LIST, parser->err);
    if (!td_add_attribute(parser, op, names[i], lists[i]))
      return false;
  }
  if (!td_parse_format(parser, op, "% ["))
    return false;
  while (!td_accept(parser, "]")) {
    bool ok = (!lists[0]->list.count || td_expect(parser, ",")) &&
              add_to_list(parser, lists[0], td_parse_bare_attribute(parser)) &&
              td_expect(parser, ":") &&
              add_to_list(parser, lists[1], td_parse_bare_attribute(parser)) &&
              add_to_list(parser, lists[2],
                          td_accept(parser, ":") ? td_parse_bare_attribute(parser)
                                                 : td_make_integer(parser->module, 1, parser->err));
    if (!ok)
      return false;
  }
  return td_parse_format(parser, op, "{} : @function");
}

static bool lower_slice(td_site *site) {
  td_node *x = site->operands[0];
  int64_t starts[TD_MAX_RANK], limits[TD_MAX_RANK], strides[TD_MAX_RANK];
  return td_get_integers(site, "start_indices", starts, rank_of(x)) &&
         td_get_integers(site, "limit_indices", limits, rank_of(x)) &&
         td_get_integers(site, "strides", strides, rank_of(x)) &&
         td_give(site, td_build_slice(site->graph, x, starts, limits, strides));
}

static bool lower_concatenate(td_site *site) {
  return td_give_concatenation(site, td_get_integer(site, "dimension"));
}

static bool lower_pad(td_site *site) {
  td_node *x = site->operands[0];
  td_padding padding = {0};
  return td_get_integers(site, "edge_padding_low", padding.low, rank_of(x)) &&
         td_get_integers(site, "edge_padding_high", padding.high, rank_of(x)) &&
         td_get_integers(site, "interior_padding", padding.interior, rank_of(x)) &&
         td_give(site, td_build_pad(site->graph, x, site->operands[1], &padding));
}

/* ---- Fixed sizes ----------------------------------------------------------------------------- */

void td_match_broadcast_in_dim(td_site *site) {
  td_axes axes = td_get_axes(site, "broadcast_dimensions");
  for (int64_t axis = 0; axis < axes.count; axis++)
    td_match_or_broadcast(site, td_result_extent(site, 0, axes.at[axis]),
                          td_operand_extent(site, 0, axis));
}

static void match_transpose(td_site *site) {
  td_axes permutation = td_get_axes(site, "permutation");
  td_sizes_transposed(site, &permutation);
}

static void match_slice(td_site *site) {
  td_axes starts = td_get_axes(site, "start_indices"), limits = td_get_axes(site, "limit_indices");
  td_axes strides = td_get_axes(site, "strides");
  for (int64_t axis = 0; axis < limits.count; axis++) {
    int64_t start = starts.at[axis], limit = limits.at[axis], stride = strides.at[axis];
    td_expect_at_least(site, td_operand_extent(site, 0, axis), limit);
    if (start >= 0 && start < limit && stride > 0)
      td_expect_size(site, td_result_extent(site, 0, axis), (limit - start - 1) / stride + 1);
  }
}

static void match_concatenate(td_site *site) {
  td_sizes_concatenated(site, td_get_integer(site, "dimension"));
}

/* Padding is a window of one element that slides over the dilated input. */
static void match_pad(td_site *site) {
  td_axes low = td_get_axes(site, "edge_padding_low"),
          high = td_get_axes(site, "edge_padding_high");
  td_axes interior = td_get_axes(site, "interior_padding");
  for (int64_t axis = 0; axis < low.count && interior.at[axis] < TD_MAX_ELEMENTS; axis++) {
    td_window_axis window = {1, 1, 1, interior.at[axis] + 1, low.at[axis], high.at[axis]};
    td_expect_positions(site, td_operand_extent(site, 0, axis), &window,
                        td_result_extent(site, 0, axis));
  }
}

static const td_op_def rows[] = {
    {"stablehlo.constant", NULL, 0, 1, 0, td_lower_value_attribute, .traits = TD_STORAGE,
     .parse = td_parse_constant, .attributes = "value"},
    {"stablehlo.iota", "dim = $iota_dimension {} : @results", 0, 1, 0, .lower = lower_iota},
    {"stablehlo.reshape", TD_PLAIN_FORMAT, 1, 1, 0, lower_reshape, .traits = TD_MOVES,
     .match_sizes = td_sizes_reshaped},
    {"stablehlo.broadcast_in_dim", "% , dims = $broadcast_dimensions {} : @function", 1, 1, 0,
     lower_broadcast_in_dim, .traits = TD_MOVES, .match_sizes = td_match_broadcast_in_dim},
    {"stablehlo.broadcast", "% , sizes = $broadcast_sizes {} : @function", 1, 1, 0, lower_broadcast,
     .traits = TD_MOVES},
    {"stablehlo.transpose", "% , dims = $permutation {} : @function", 1, 1, 0, lower_transpose,
     .traits = TD_MOVES, .match_sizes = match_transpose},
    {"stablehlo.reverse", "% , dims = $dimensions {} : @same", 1, 1, 0, lower_reverse,
     .traits = TD_MOVES, .match_sizes = td_sizes_alike},
    {"stablehlo.slice", NULL, 1, 1, 0, lower_slice, .traits = TD_MOVES, .parse = parse_slice,
     .attributes = "start_indices limit_indices strides", .match_sizes = match_slice},
    {"stablehlo.concatenate", "%* , dim = $dimension {} : @function", TD_ANY, 1, 0,
     lower_concatenate, .traits = TD_MOVES, .match_sizes = match_concatenate},
    {"stablehlo.pad",
     "% , % , low = $edge_padding_low , high = $edge_padding_high , interior = $interior_padding "
     "{} : @function",
     2, 1, 0, lower_pad, .traits = TD_MOVES, .match_sizes = match_pad},
};

const td_op_table td_stablehlo_shape_ops = TD_OP_TABLE(rows);
