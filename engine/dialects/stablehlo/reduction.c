/* StableHLO ops that apply a region to elements: reduce, reduce_window, sort and map. */
#include <string.h>

#include "engine/dialects/stablehlo/stablehlo.h"
#include "engine/graph/window.h"

static const td_region *region_of(const td_site *site) {
  return &site->op->regions.items[0];
}

static bool can_promote(td_dtype from, td_dtype to) {
  td_dtype_class class = td_dtype_is(from, TD_INTEGER) ? TD_INTEGER : td_dtypes[from].class;
  return td_dtype_is(to, class) && td_dtypes[from].bits <= td_dtypes[to].bits;
}

bool td_promote_operands(td_site *site, const td_region *reducer, size_t first, size_t count) {
  const td_values *arguments = reducer->blocks.count ? &reducer->blocks.items[0]->arguments : NULL;
  if (!arguments || arguments->count != 2 * count)
    return td_invalid(site, "the region must take %zu values", 2 * count);
  for (size_t i = 0; i < count; i++) {
    const td_ir_type *from = site->op->operands.items[first + i]->type;
    const td_ir_type *to = arguments->items[i]->type;
    td_node **x = &site->operands[first + i];
    if (!from->element || !to->element || !from->quantisation != !to->quantisation ||
        !can_promote(from->shape.dtype, to->shape.dtype))
      return td_invalid(site, "a region on %s cannot combine the elements of %s",
                        td_ir_type_text(to).text, td_ir_type_text(from).text);
    if (!from->quantisation)
      *x = td_build_convert(site->graph, *x, to->shape.dtype);
    else if (!td_same_ir_type(from->element, to->element))
      *x = td_quantise(site, td_dequantise(site, *x, from), to);
  }
  return td_site_ok(site);
}

/* Promotes the sources and initial values, which come before the given number of other operands,
 * and lowers the reducer. */
static td_graph *prepare_reduction(td_site *site, const td_region *reducer, size_t other_operands) {
  size_t count = site->result_count;
  if (!count || site->operand_count != 2 * count + other_operands) {
    td_invalid(site, "needs an input and an initial value for each result");
    return NULL;
  }
  bool ok = reducer && td_promote_operands(site, reducer, 0, count) &&
            td_promote_operands(site, reducer, count, count);
  return ok ? td_lower_body(site, reducer, NULL, 0) : NULL;
}

/* ---- Reduce ---------------------------------------------------------------------------------- */

/* inputs ::= `(` input `init` `:` initial `)` (`,` inputs)? */
static bool parse_reduce_operands(td_parser *parser, td_op *op) {
  td_op initial = {0};
  do {
    if (!td_parse_format(parser, op, "( % init :") || !td_parse_format(parser, &initial, "% )"))
      return false;
  } while (td_accept(parser, ","));
  for (size_t i = 0; i < initial.operands.count; i++)
    if (!td_add_operand(parser, op, initial.operands.items[i]))
      return false;
  return true;
}

static td_op *append_op(td_parser *parser, td_block *block, td_source_span name,
                        td_location location, const td_values *operands) {
  td_op *op = td_make_op(parser->module, name.start, name.length, NULL, parser->err);
  if (!op || !TD_PUSH(&parser->module->arena, &block->ops, op, parser->err))
    return NULL;
  op->location = location;
  op->operands = *operands;
  return op;
}

/* Writes out the region that `applies name` stands for. */
static bool expand_applied(td_parser *parser, td_op *op, td_source_span name) {
  static const char return_name[] = "stablehlo.return";
  td_arena *arena = &parser->module->arena;
  const td_ir_type *scalar = op->operands.items[op->operands.count - 1]->type;
  td_block *block = TD_NEW(arena, td_block, 1, parser->err);
  for (int i = 0; block && i < 2; i++) {
    td_value *argument = td_make_value(parser->module, scalar, parser->err);
    if (!argument || !TD_PUSH(arena, &block->arguments, argument, parser->err))
      return false;
  }
  td_op *applied = block ? append_op(parser, block, name, op->location, &block->arguments) : NULL;
  td_region region = {0};
  return applied && td_add_result(parser, applied, scalar) &&
         append_op(parser, block, (td_source_span){return_name, strlen(return_name)}, op->location,
                   &applied->results) &&
         TD_PUSH(arena, &region.blocks, block, parser->err) &&
         TD_PUSH(arena, &op->regions, region, parser->err);
}

/* reducer ::= `reducer` (`(` accumulator `,` element `)`)+ region */
static bool parse_reducer(td_parser *parser, td_op *op) {
  td_arguments pairs = {0}, arguments = {0};
  if (!td_expect(parser, "reducer"))
    return false;
  while (td_peek(parser, "("))
    if (!td_parse_parameters(parser, &pairs))
      return false;
  for (size_t side = 0; side < 2; side++)
    for (size_t i = side; i < pairs.count; i += 2)
      if (!TD_PUSH(&parser->scratch, &arguments, pairs.items[i], parser->err))
        return false;
  return td_parse_region(parser, op, &arguments);
}

static bool parse_reduce(td_parser *parser, td_op *op) {
  if (!parse_reduce_operands(parser, op))
    return false;
  td_source_span applied = {0};
  if (td_accept(parser, "applies")) {
    applied = td_peek_word(parser);
    td_advance(parser, applied.length);
  }
  return td_parse_format(parser, op, "across dimensions = $dimensions {} : @function") &&
         (applied.length ? expand_applied(parser, op, applied) : parse_reducer(parser, op));
}

static bool lower_reduce(td_site *site) {
  td_axes axes = td_get_axes(site, "dimensions");
  td_graph *reducer = prepare_reduction(site, region_of(site), 0);
  size_t count = site->result_count;
  return reducer &&
         td_give_all(site, td_build_reduce(site->graph, site->operands, site->operands + count,
                                           count, &axes, reducer));
}

/* ---- Windows --------------------------------------------------------------------------------- */

/* A scan leaves out the padding, so that must make no difference. The passes find the scans among
 * other windows. */
static bool starts_from_identity(td_site *site, const td_graph *reducer) {
  td_node *initial = site->operands[1];
  td_scalar_op op;
  if (site->result_count != 1 || !td_combiner_op(reducer, &op))
    return false;
  bool has_identity = op == TD_OP_ADD || op == TD_OP_MULTIPLY || op == TD_OP_MAX ||
                      op == TD_OP_MIN || op == TD_OP_AND || op == TD_OP_OR;
  return has_identity && initial == td_build_identity(site->graph, op, initial->type.dtype);
}

static bool give_window(td_site *site, const td_window_lists *lists, td_graph *reducer) {
  td_node **sources = site->operands;
  size_t count = site->result_count;
  td_window_axis window[TD_MAX_RANK];
  for (int axis = 0; axis < sources[0]->type.rank; axis++)
    window[axis] = td_window_along(lists, axis);
  td_scan scan;
  if (td_is_cumulative(&sources[0]->type, window, &scan) && starts_from_identity(site, reducer))
    return td_give_all(site, td_build_scan(site->graph, sources, sources + 1, 1, scan, reducer));
  return td_give_all(
      site, td_build_window(site->graph, sources, sources + count, count, window, reducer));
}

static bool get_window_lists(td_site *site, td_window_lists *lists) {
  size_t rank = (size_t)td_operand_rank(site, 0);
  return td_get_integers(site, "window_dimensions", lists->sizes, rank) &&
         td_get_integers_or(site, "window_strides", lists->strides, rank, 1) &&
         td_get_integers_or(site, "base_dilations", lists->input_dilations, rank, 1) &&
         td_get_integers_or(site, "window_dilations", lists->dilations, rank, 1) &&
         td_get_integers_or(site, "padding", lists->padding, 2 * rank, 0);
}

static bool lower_reduce_window(td_site *site) {
  td_graph *reducer = prepare_reduction(site, region_of(site), 0);
  td_window_lists lists;
  return reducer && get_window_lists(site, &lists) && give_window(site, &lists, reducer);
}

/* The five lists are operands, and the reducer is a function. */
static bool lower_dynamic_reduce_window(td_site *site) {
  const td_attr *called = td_get_attr(site, "called_computations", TD_ATTR_LIST);
  if (!called || called->list.count != 1)
    return td_invalid(site, "needs one called computation");
  td_graph *reducer = prepare_reduction(site, td_find_function(site, called->list.items[0]), 5);
  if (!reducer)
    return false;
  size_t rank = (size_t)site->operands[0]->type.rank;
  td_node **operands = site->operands + 2 * site->result_count;
  td_window_lists lists;
  int64_t *fields[] = {lists.sizes, lists.strides, lists.input_dilations, lists.dilations};
  bool is_known = td_known_lists(site, operands, fields, TD_COUNT_OF(fields), rank);
  return td_known_integers(site, operands[4], lists.padding, 2 * rank) && is_known &&
         give_window(site, &lists, reducer);
}

/* ---- Sort and map ---------------------------------------------------------------------------- */

static bool lower_sort(td_site *site) {
  int64_t axis = td_get_integer_or(site, "dimension", -1);
  axis += axis < 0 && site->operand_count ? site->operands[0]->type.rank : 0;
  return td_give_all(site, td_build_sort(site->graph, site->operands, site->operand_count, axis,
                                         td_lower_body(site, region_of(site), NULL, 0)));
}

static bool verify_map(td_site *site) {
  td_axes axes = td_get_axes(site, "dimensions");
  bool lists_all = axes.count == td_result_type(site, 0).rank;
  for (int64_t i = 0; i < axes.count; i++)
    lists_all &= axes.at[i] == i;
  if (!site->op->operands.count || !lists_all)
    return td_invalid(site, "needs an input, and all its dimensions in order");
  return td_verify_shapes_from(site, 0);
}

/* A combiner for count inputs and one more source, which it replaces by the region's result. */
static td_graph *build_mapper(td_site *site, td_node *const *initial, size_t count) {
  td_graph *mapper = td_build_body(site->graph);
  for (size_t i = 0; i < 2 * (count + 1) && td_site_ok(site); i++)
    td_build_parameter(mapper, &initial[i % (count + 1)]->type);
  if (!td_site_ok(site))
    return NULL;
  td_node **elements = mapper->parameters.items + count + 1;
  td_nodes mapped;
  if (!td_lower_region(site, region_of(site), mapper, elements, count, &mapped))
    return NULL;
  for (size_t i = 0; i < count + mapped.count; i++)
    td_graph_add_result(mapper, i < count ? elements[i] : mapped.items[i - count]);
  return mapper;
}

/* A scan along an axis of size 1 applies its combiner once to each element. */
static bool lower_map(td_site *site) {
  td_graph *graph = site->graph;
  size_t count = site->operand_count;
  const td_type *shape = &site->operands[0]->type;
  td_type column = {td_result_type(site, 0).dtype, 2, {(int64_t)td_type_elements(shape), 1}};
  td_node **sources = TD_SITE_NEW(site, td_node *, count + 1);
  td_node **initial = TD_SITE_NEW(site, td_node *, count + 1);
  if (!sources || !initial || !td_check_alike(graph, site->operands, count))
    return false;
  for (size_t i = 0; i <= count; i++) {
    td_dtype dtype = i < count ? site->operands[i]->type.dtype : column.dtype;
    sources[i] = i < count ? td_build_reshape(graph, site->operands[i], &column)
                           : td_build_integer(graph, &column, 0);
    initial[i] = td_build_integer(graph, &(td_type){.dtype = dtype}, 0);
  }
  td_node *scan = td_build_scan(graph, sources, initial, count + 1, (td_scan){.axis = 1},
                                build_mapper(site, initial, count));
  return td_give(site, td_build_reshape(graph, td_build_result(graph, scan, count), shape));
}

/* ---- Fixed sizes ----------------------------------------------------------------------------- */

/* One axis of the inputs, of which there is one for each result. */
static td_extent match_inputs(td_site *site, int axis) {
  td_extent all = TD_ANY_EXTENT;
  for (size_t i = 0; i < site->result_count; i++)
    all = td_match_extents(site, all, td_operand_extent(site, i, axis));
  return all;
}

static void match_reduce(td_site *site) {
  td_axes reduced = td_get_axes(site, "dimensions");
  for (int axis = 0, kept = 0; axis < td_operand_rank(site, 0); axis++) {
    td_extent all = match_inputs(site, axis);
    if (td_has_axis(&reduced, axis))
      continue;
    for (size_t i = 0; i < site->result_count; i++)
      all = td_match_extents(site, all, td_result_extent(site, i, kept));
    kept++;
  }
}

static void match_reduce_window(td_site *site) {
  td_window_lists lists;
  if (!get_window_lists(site, &lists))
    return;
  for (int axis = 0; axis < td_operand_rank(site, 0); axis++) {
    td_window_axis window = td_window_along(&lists, axis);
    td_extent input = match_inputs(site, axis);
    for (size_t i = 0; i < site->result_count; i++)
      td_expect_positions(site, input, &window, td_result_extent(site, i, axis));
  }
}

static const td_op_def rows[] = {
    {"stablehlo.reduce", NULL, TD_ANY, TD_ANY, 1, lower_reduce, .traits = TD_STORAGE,
     .parse = parse_reduce, .attributes = "dimensions", .match_sizes = match_reduce},
    {"stablehlo.reduce_window", NULL, TD_ANY, TD_ANY, 1, lower_reduce_window, .traits = TD_STORAGE,
     .attributes = "window_dimensions window_strides base_dilations window_dilations padding",
     .match_sizes = match_reduce_window},
    {"@stablehlo.dynamic_reduce_window", NULL, TD_ANY, TD_ANY, 0, lower_dynamic_reduce_window,
     .traits = TD_STORAGE},
    {"stablehlo.sort", NULL, TD_ANY, TD_ANY, 1, lower_sort, .traits = TD_STORAGE,
     .attributes = "dimension is_stable", .match_sizes = td_sizes_alike},
    {"stablehlo.map", NULL, TD_ANY, 1, 1, lower_map, .traits = TD_STORAGE, .verify = verify_map,
     .attributes = "dimensions", .match_sizes = td_sizes_alike},
};

const td_op_table td_stablehlo_reduction_ops = TD_OP_TABLE(rows);
