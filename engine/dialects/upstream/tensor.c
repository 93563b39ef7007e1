/* The tensor dialect: making tensors, reshaping them, and single elements. */
#include "engine/dialects/nest.h"
#include "engine/dialects/registry.h"
#include "engine/dialects/upstream/arith.h"

/* ---- Shapes ---------------------------------------------------------------------------------- */

static bool parse_dim(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "{} % , % {} : @type") && td_add_index_result(parser, op);
}

static bool lower_dim(td_site *site) {
  td_padded x = td_take_operand(site, 0);
  int64_t axis;
  return td_known_scalars(site, &site->operands[1], 1, &axis) &&
         td_check_axis(site->graph, "dim", axis, x.node->type.rank) &&
         td_give(site, td_size_value(site->graph, td_size_along(&x, axis)));
}

static bool parse_rank(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "% {} : @operands") && td_add_index_result(parser, op);
}

static bool lower_rank(td_site *site) {
  return td_give(site, td_build_index(site->graph, td_take_operand(site, 0).node->type.rank));
}

/* The result's sizes, of which the dynamic ones are the operands from first on. */
static bool get_sizes(td_site *site, size_t first, td_size *sizes) {
  td_type type = td_result_type(site, 0);
  size_t count = 0;
  for (int axis = 0; axis < type.rank; axis++)
    count += type.dims[axis] == TD_DYNAMIC;
  if (site->operand_count != first + count)
    return td_invalid(site, "needs an operand for each dynamic size of its result");
  td_node *scalars[TD_MAX_RANK], *const *next = site->operands + first;
  for (int axis = 0; axis < type.rank; axis++)
    scalars[axis] =
        type.dims[axis] == TD_DYNAMIC ? *next++ : td_build_index(site->graph, type.dims[axis]);
  return td_get_result_sizes(site, scalars, sizes);
}

/* Finds where each group of the wide shape's axes ends. */
static bool get_groups(td_site *site, int narrow_rank, int wide_rank, int *ends) {
  const td_attr *groups = td_get_attr(site, "reassociation", TD_ATTR_LIST);
  bool fits = groups && groups->list.count == (size_t)narrow_rank;
  int next = 0;
  for (int group = 0; fits && group < narrow_rank; group++) {
    int64_t axes[TD_MAX_RANK];
    size_t count = 0;
    fits = td_attr_integers(groups->list.items[group], axes, TD_MAX_RANK, &count) && count;
    for (size_t i = 0; fits && i < count; i++)
      fits = axes[i] == next++;
    ends[group] = next;
  }
  return (fits && (next == wide_rank || !narrow_rank)) ||
         td_invalid(site, "must put %d dimensions, in order, into %d groups", wide_rank,
                    narrow_rank);
}

/* A size that is dynamic counts as 1. */
static td_type collapse(const td_type *wide, int rank, const int *ends) {
  td_type narrow = {.rank = rank};
  for (int group = 0, axis = 0; group < rank; group++)
    for (narrow.dims[group] = 1; axis < ends[group]; axis++)
      if (wide->dims[axis] != TD_DYNAMIC &&
          __builtin_mul_overflow(narrow.dims[group], wide->dims[axis], &narrow.dims[group]))
        narrow.dims[group] = INT64_MAX;
  return narrow;
}

/* The product of the sizes of these axes of x. */
static td_node *count_group(td_graph *graph, const td_padded *x, int first, int end) {
  td_node *one = td_build_index(graph, 1), *product = one;
  for (int axis = first; axis < end; axis++) {
    td_node *size = td_size_value(graph, td_size_along(x, axis));
    if (size != one)
      product = product == one ? size : td_build_binary(graph, TD_OP_MULTIPLY, product, size);
  }
  return product;
}

static bool lower_collapse(td_site *site) {
  td_padded x = td_take_operand(site, 0);
  int rank = td_result_type(site, 0).rank, ends[TD_MAX_RANK] = {0};
  if (!get_groups(site, rank, x.node->type.rank, ends))
    return false;
  td_type shape = collapse(&x.node->type, rank, ends);
  td_size sizes[TD_MAX_RANK];
  for (int group = 0, axis = 0; group < rank; group++) {
    sizes[group] = (td_size){.capacity = shape.dims[group]};
    for (int first = axis; axis < ends[group]; axis++)
      if (x.lengths[axis])
        sizes[group].length = count_group(site->graph, &x, first, ends[group]);
  }
  td_padded_reshape(site, &x, sizes, rank);
  return td_give_padded(site, &x);
}

static bool parse_expand(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "% $reassociation") &&
         (!td_accept(parser, "output_shape") ||
          td_parse_index_list(parser, op, "static_output_shape")) &&
         td_parse_format(parser, op, "{} : @type into @results");
}

/* Older programs give no sizes, and have at most one dynamic size in each group. */
static void infer_expansion(td_site *site, const td_padded *narrow, const int *ends,
                            td_node **sizes) {
  td_graph *graph = site->graph;
  td_type wide = td_result_type(site, 0), known = collapse(&wide, narrow->node->type.rank, ends);
  for (int axis = 0; axis < wide.rank; axis++)
    sizes[axis] = td_build_index(graph, wide.dims[axis]);
  for (int group = 0, axis = 0; group < known.rank; group++) {
    td_node *rest = td_size_value(graph, td_size_along(narrow, group));
    if (known.dims[group] > 1)
      rest = td_build_binary(graph, TD_OP_DIVIDE, rest, td_build_index(graph, known.dims[group]));
    for (; axis < ends[group]; axis++)
      if (wide.dims[axis] == TD_DYNAMIC)
        sizes[axis] = rest;
  }
}

/* Whether the operand has lengths, and no group has two dynamic sizes. The lengths are then to be
 * trusted over the sizes that are given, which torch-mlir gets wrong for an empty tensor. */
static bool follows_from_lengths(const td_site *site, const int *ends) {
  td_type wide = td_result_type(site, 0);
  for (int group = 0, axis = 0; group < site->operands[0]->type.rank; group++)
    for (int open = 0; axis < ends[group]; axis++) {
      open += wide.dims[axis] == TD_DYNAMIC;
      if (open > 1)
        return false;
    }
  return td_has_lengths(site);
}

static bool lower_expand(td_site *site) {
  td_type shape = td_result_type(site, 0);
  td_padded x = td_take_operand(site, 0);
  td_node *scalars[TD_MAX_RANK];
  td_size sizes[TD_MAX_RANK];
  int ends[TD_MAX_RANK] = {0};
  if (!get_groups(site, x.node->type.rank, shape.rank, ends))
    return false;
  if (!td_op_attr(site->op, "static_output_shape") || follows_from_lengths(site, ends))
    infer_expansion(site, &x, ends, scalars);
  else if (!td_get_index_list(site, "static_output_shape", (size_t)shape.rank, &(size_t){1},
                              scalars))
    return false;
  if (!td_get_result_sizes(site, scalars, sizes))
    return false;
  bool has_lengths = td_has_lengths(site);
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = sizes[axis].capacity;
    has_lengths |= sizes[axis].length != NULL;
  }
  td_type again = collapse(&shape, x.node->type.rank, ends);
  if (!has_lengths && !td_same_shape(&again, &x.node->type))
    return td_invalid(site, "cannot expand %s into %s", td_shape_text(&x.node->type).text,
                      td_shape_text(&shape).text);
  td_padded_reshape(site, &x, sizes, shape.rank);
  return td_give_padded(site, &x);
}

/* ---- Making tensors -------------------------------------------------------------------------- */

/* A result full of one scalar, whose dynamic sizes are the operands from first on. */
static td_padded fill_result(td_site *site, size_t first, td_node *scalar) {
  td_size sizes[TD_MAX_RANK];
  if (!get_sizes(site, first, sizes))
    return (td_padded){0};
  return td_padded_splat(site->graph, scalar, sizes, td_result_type(site, 0).rank);
}

static td_node *zero_of_result(td_site *site) {
  return td_build_integer(site->graph, &(td_type){.dtype = td_result_type(site, 0).dtype}, 0);
}

static bool lower_empty(td_site *site) {
  td_padded result = fill_result(site, 0, zero_of_result(site));
  return td_give_padded(site, &result);
}

static bool lower_splat(td_site *site) {
  td_padded result = fill_result(site, 1, site->operand_count ? site->operands[0] : NULL);
  return td_give_padded(site, &result);
}

static bool lower_from_elements(td_site *site) {
  static const td_type single = {.rank = 1, .dims = {1}};
  td_type type;
  if (!td_static_result(site, 0, &type))
    return false;
  for (size_t i = 0; i < site->operand_count; i++)
    site->operands[i] = td_build_reshape(site->graph, site->operands[i], &single);
  td_node *line = site->operand_count
                      ? td_build_concatenate(site->graph, site->operands, site->operand_count, 0)
                      : td_build_integer(site->graph, &(td_type){type.dtype, 1, {0}}, 0);
  return td_give(site, td_build_reshape(site->graph, line, &type));
}

/* What the op's region yields at each point of a result where mask, which may be NULL, holds. */
static td_node *generate(td_site *site, const td_padded *result, td_node *mask) {
  if (!result->node || td_type_elements(&result->node->type) == 0)
    return zero_of_result(site);
  const td_type *shape = &result->node->type;
  td_nest nest = td_nest_over(site->graph, shape);
  nest.mask = mask;
  td_mask_nest(site->graph, &nest, result->lengths);
  td_site inner = td_site_within(site, site->graph, &nest);
  td_nodes results;
  if (!td_lower_region(&inner, site->op->regions.items, site->graph, nest.indices,
                       (size_t)shape->rank, &results) ||
      !td_require(site->graph, results.count == 1, "the region must yield one value"))
    return NULL;
  return results.items[0];
}

static bool lower_generate(td_site *site) {
  td_padded result = fill_result(site, 0, zero_of_result(site));
  if (result.node)
    result.node =
        td_build_broadcast(site->graph, generate(site, &result, NULL), &result.node->type, NULL);
  return td_give_padded(site, &result);
}

static bool lower_concat(td_site *site) {
  return td_give_concatenation(site, td_get_integer(site, "dim"));
}

static bool parse_pad(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "% (? nofold ?) low") &&
         td_parse_index_list(parser, op, "static_low") && td_expect(parser, "high") &&
         td_parse_index_list(parser, op, "static_high") &&
         td_parse_format(parser, op, "^ {} : @type to @results");
}

static bool pad_by_data(td_site *site, td_node *const *low, td_node *const *high) {
  td_graph *graph = site->graph;
  td_padded x = td_take_operand(site, 0), is_border = x;
  td_type flags = x.node->type;
  flags.dtype = TD_BOOL;
  is_border.node = td_build_integer(graph, &flags, false);
  td_padded_pad(site, &is_border, td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, true), low,
                high);
  td_padded_pad(site, &x, zero_of_result(site), low, high);
  x.node = td_build_select(graph, is_border.node, generate(site, &x, is_border.node), x.node);
  return td_give_padded(site, &x);
}

static bool lower_pad(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0], *low[TD_MAX_RANK], *high[TD_MAX_RANK];
  size_t rank = (size_t)x->type.rank, next = 1;
  td_padding padding = {0};
  if (!td_get_index_list(site, "static_low", rank, &next, low) ||
      !td_get_index_list(site, "static_high", rank, &next, high))
    return false;
  bool is_by_data = td_has_lengths(site);
  for (size_t axis = 0; axis < rank; axis++)
    is_by_data |= td_depends_on_data(site, low[axis]) || td_depends_on_data(site, high[axis]);
  if (is_by_data)
    return pad_by_data(site, low, high);
  bool low_is_known = td_known_scalars(site, low, rank, padding.low);
  if (!td_known_scalars(site, high, rank, padding.high) || !low_is_known)
    return false;
  td_type flags = x->type;
  flags.dtype = TD_BOOL;
  td_node *is_border =
      td_build_pad(graph, td_build_integer(graph, &flags, 0),
                   td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, 1), &padding);
  td_node *filler = generate(site, &(td_padded){.node = is_border}, is_border);
  if (!filler || filler->type.rank == 0)
    return td_give(site, td_build_pad(graph, x, filler, &padding));
  td_node *zero = td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, 0);
  return td_give(site,
                 td_build_select(graph, is_border, filler, td_build_pad(graph, x, zero, &padding)));
}

/* ---- Elements -------------------------------------------------------------------------------- */

static bool parse_extract(td_parser *parser, td_op *op) {
  if (!td_parse_format(parser, op, "% [ %* ] {} : @type"))
    return false;
  const td_ir_type *type = op->operands.items[0]->type;
  return td_add_result(parser, op, type->element ? type->element : type);
}

/* The variant is the place of the tensor among the operands. Those after it are indices. */
static bool verify_tensor(td_site *site) {
  const td_values *operands = &site->op->operands;
  size_t place = (size_t)site->def->variant;
  return (place < operands->count && operands->items[place]->type->kind == TD_IR_TENSOR) ||
         td_invalid(site, "operand %zu must be a tensor", place);
}

static bool verify_element(td_site *site) {
  const td_values *operands = &site->op->operands;
  size_t place = (size_t)site->def->variant;
  bool fits = verify_tensor(site) &&
              operands->count == place + 1 + (size_t)operands->items[place]->type->shape.rank;
  for (size_t i = place + 1; fits && i < operands->count; i++)
    fits = operands->items[i]->type->kind == TD_IR_SCALAR;
  return fits || td_invalid(site, "needs a tensor and an index for each of its dimensions");
}

static bool lower_extract(td_site *site) {
  for (int axis = 0; axis < site->operands[0]->type.rank; axis++)
    if (td_length_along(site, 0, axis))
      td_assert_below(site, site->operands[1 + axis], td_take_axis(site, 0, axis));
  return td_give(site, td_read_element(site, site->operands[0], site->operands + 1, false));
}

static bool lower_insert(td_site *site) {
  td_node *target = site->operands[1], *const *indices = site->operands + 2;
  td_type block = target->type;
  for (int axis = 0; axis < block.rank; axis++) {
    td_assert_below(site, indices[axis], td_take_axis(site, 1, axis));
    td_give_axis(site, 0, axis, td_length_along(site, 1, axis));
    block.dims[axis] = 1;
  }
  td_node *element = td_build_reshape(site->graph, site->operands[0], &block);
  return td_give(site, td_build_dynamic_update(site->graph, target, element, indices));
}

/* ---- Fixed sizes ----------------------------------------------------------------------------- */

/* Each group of the wide side's axes makes up one axis of the narrow side. */
static void match_groups(td_site *site, const td_type *wide, const td_type *narrow,
                         td_extent (*narrow_extent)(td_site *, size_t, int64_t)) {
  int ends[TD_MAX_RANK] = {0};
  if (!get_groups(site, narrow->rank, wide->rank, ends))
    return;
  td_type fixed = collapse(wide, narrow->rank, ends);
  for (int group = 0, axis = 0; group < narrow->rank; group++) {
    bool is_open = false;
    for (; axis < ends[group]; axis++)
      is_open |= wide->dims[axis] == TD_DYNAMIC;
    td_expect_size(site, narrow_extent(site, 0, group), is_open ? TD_DYNAMIC : fixed.dims[group]);
  }
  td_sizes_reshaped(site);
}

static void match_collapse(td_site *site) {
  td_type narrow = td_result_type(site, 0);
  match_groups(site, &site->op->operands.items[0]->type->shape, &narrow, td_result_extent);
}

static void match_expand(td_site *site) {
  td_type wide = td_result_type(site, 0);
  match_groups(site, &wide, &site->op->operands.items[0]->type->shape, td_operand_extent);
}

static void match_concat(td_site *site) {
  td_sizes_concatenated(site, td_get_integer(site, "dim"));
}

static void match_pad(td_site *site) {
  td_axes low = td_get_axes(site, "static_low"), high = td_get_axes(site, "static_high");
  for (int64_t axis = 0; axis < low.count; axis++) {
    td_window_axis window = {1, 1, 1, 1, low.at[axis], high.at[axis]};
    if (window.pad_low != TD_IS_OPERAND && window.pad_high != TD_IS_OPERAND)
      td_expect_positions(site, td_operand_extent(site, 0, axis), &window,
                          td_result_extent(site, 0, axis));
  }
}

static const td_op_def rows[] = {
    {"tensor.bitcast", NULL, 1, 1, 0, td_lower_scalar_op, TD_OP_BITCAST, .parse = td_parse_cast,
     .match_sizes = td_sizes_alike},
    {"tensor.cast", "% {} : @operands to @results", 1, 1, 0, .lower = td_lower_identity,
     .traits = TD_STORAGE, .match_sizes = td_sizes_alike},
    {"tensor.collapse_shape", "% $reassociation {} : @operands into @results", 1, 1, 0,
     lower_collapse, .traits = TD_STORAGE, .match_sizes = match_collapse},
    {"tensor.concat", "dim ( $dim ) %* {} : @function", TD_ANY, 1, 0, .lower = lower_concat,
     .match_sizes = match_concat},
    {"tensor.dim", NULL, 2, 1, 0, lower_dim, .parse = parse_dim, .verify = verify_tensor},
    {"tensor.empty", "( %* ) {} : @results", TD_ANY, 1, 0, .lower = lower_empty},
    {"tensor.expand_shape", NULL, TD_ANY, 1, 0, lower_expand, .traits = TD_STORAGE,
     .parse = parse_expand, .verify = verify_tensor,
     .attributes = "reassociation static_output_shape", .match_sizes = match_expand},
    {"tensor.extract", NULL, TD_ANY, 1, 0, lower_extract, .traits = TD_STORAGE,
     .parse = parse_extract, .verify = verify_element},
    {"tensor.from_elements", "%* {} : @results", TD_ANY, 1, 0, .lower = lower_from_elements},
    {"tensor.generate", "%* ^ {} : @results", TD_ANY, 1, 1, .lower = lower_generate},
    {"tensor.insert", "% into % [ %* ] {} : @results", TD_ANY, 1, 0, lower_insert, 1,
     .verify = verify_element},
    {"tensor.pad", NULL, TD_ANY, 1, 1, lower_pad, .parse = parse_pad, .verify = verify_tensor,
     .attributes = "static_low static_high nofold", .match_sizes = match_pad},
    {"tensor.rank", NULL, 1, 1, 0, lower_rank, .parse = parse_rank, .verify = verify_tensor},
    {"tensor.reshape", "% ( % ) {} : @function", 2, 1, 0, .lower = td_lower_dynamic_reshape,
     .match_sizes = td_sizes_reshaped},
    {"tensor.splat", "% (? [ %* ] ?) {} : @results", TD_ANY, 1, 0, .lower = lower_splat},
    {"tensor.yield", TD_RETURN_FORMAT, 1, 0, 0, .traits = TD_RETURNS},
};

const td_op_table td_tensor_ops = TD_OP_TABLE(rows);
