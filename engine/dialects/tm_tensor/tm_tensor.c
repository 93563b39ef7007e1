/* torch-mlir's ops for what linalg cannot say: scan, scatter, sort, top-k and attention. */
#include <math.h>

#include "engine/dialects/linalg/linalg.h"

static bool parse(td_parser *parser, td_op *op) {
  size_t inputs;
  return td_parse_format(parser, op,
                         "{} (? dimension ( $dimension ) ?) (? inclusive ( $inclusive ) ?) "
                         "(? unique_indices ( $unique_indices ) ?) {}") &&
         td_parse_ins_and_outs(parser, op, &inputs) &&
         (!td_peek(parser, "{") || td_parse_region(parser, op, NULL)) &&
         td_parse_outputs(parser, op, inputs);
}

static bool check_counts(td_site *site, size_t fewest_inputs, size_t most_inputs, size_t outputs) {
  return (site->result_count == outputs && site->operand_count >= fewest_inputs + outputs &&
          site->operand_count <= most_inputs + outputs) ||
         td_invalid(site, "has the wrong number of inputs, outputs or results");
}

/* A body with a scalar parameter for each of models, repeated so many times. */
static td_graph *start_body(td_site *site, td_node *const *models, size_t count, size_t repeats) {
  td_graph *body = td_site_ok(site) ? td_build_body(site->graph) : NULL;
  for (size_t i = 0; body && i < count * repeats; i++)
    td_build_parameter(body, &(td_type){.dtype = models[i / repeats]->type.dtype});
  return td_site_ok(site) ? body : NULL;
}

/* What the op's region yields. Like torch-mlir, this lets it have further, idle arguments. */
static td_node *apply_region(td_site *site, td_graph *body, td_node *const *arguments,
                             size_t count) {
  const td_region *region = site->op->regions.items;
  const td_values *declared = region->blocks.count ? &region->blocks.items[0]->arguments : NULL;
  size_t total = td_max(count, declared ? declared->count : 0);
  td_node **all = TD_SITE_NEW(site, td_node *, total);
  for (size_t i = 0; all && i < total; i++)
    all[i] =
        i < count
            ? arguments[i]
            : td_build_integer(body, &(td_type){.dtype = declared->items[i]->type->shape.dtype}, 0);
  td_nodes results;
  if (!td_lower_region(site, region, body, all, total, &results) ||
      !td_require(body, results.count == 1, "the region must yield one value"))
    return NULL;
  return results.items[0];
}

/* ---- Scan ------------------------------------------------------------------------------------ */

/* A scan needs an initial value, which most combiners lack. A flag says when to ignore it. */
static td_node *scan_from_first(td_site *site, td_node *x, td_scan along) {
  td_graph *graph = site->graph;
  td_type flags = x->type;
  flags.dtype = TD_BOOL;
  td_node *sources[] = {x, td_build_integer(graph, &flags, true)};
  td_graph *body = start_body(site, (td_node *[]){x, sources[1], x, sources[1]}, 4, 1);
  if (!body)
    return NULL;
  td_node *total = body->parameters.items[0], *has_begun = body->parameters.items[1];
  td_node *element = body->parameters.items[2], *is_real = body->parameters.items[3];
  td_node *next = apply_region(site, body, (td_node *[]){total, element}, 2);
  td_graph_add_result(body, td_build_select(body, has_begun, next, element));
  td_graph_add_result(body, is_real);
  td_node *initial[] = {td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, 0),
                        td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, false)};
  return td_build_scan(graph, sources, initial, 2, along, body);
}

static td_node *scan(td_site *site, td_node *x, int64_t axis) {
  td_graph *body = x ? start_body(site, &x, 1, 2) : NULL;
  if (!body)
    return NULL;
  td_graph_add_result(body, apply_region(site, body, body->parameters.items, 2));
  td_scalar_op op;
  bool has_identity = td_combiner_op(body, &op) && (op == TD_OP_ADD || op == TD_OP_MULTIPLY ||
                                                    op == TD_OP_MAX || op == TD_OP_MIN);
  td_node *identity = has_identity ? td_build_identity(site->graph, op, x->type.dtype) : NULL;
  td_scan along = {.axis = axis};
  return td_build_result(site->graph,
                         identity ? td_build_scan(site->graph, &x, &identity, 1, along, body)
                                  : scan_from_first(site, x, along),
                         0);
}

/* Hands on all lengths, and returns that of the scanned axis. Its padding comes last, so nothing
 * that counts depends on it. */
static td_node *match_scan(td_site *site, int64_t scanned) {
  for (int axis = 0; axis < site->operands[0]->type.rank; axis++) {
    int other = axis - (axis > scanned);
    td_match_axis(site, 0, 2, axis);
    if (axis != scanned)
      td_give_axis(site, 1, other, td_match_pair(site, 0, axis, 2, other));
    td_give_axis(site, 0, axis, td_match_axis(site, 0, 2, axis));
  }
  return td_length_along(site, 0, scanned);
}

/* An exclusive scan starts from the accumulator, which ends as the last value that was combined. */
static bool lower_scan(td_site *site) {
  td_graph *graph = site->graph;
  int64_t axis = td_get_integer(site, "dimension");
  if (!check_counts(site, 1, 1, 2) ||
      !td_check_axis(graph, "dimension", axis, site->operands[0]->type.rank))
    return false;
  td_node *count = match_scan(site, axis);
  td_node *x = site->operands[0], *accumulator = site->operands[2];
  int64_t length = x->type.dims[axis];
  if (length == 0)
    return td_give_list(site, site->operands + 1, 2);
  td_type layer = td_shape_without(&x->type, 1U << axis);
  td_node *parts[] = {td_build_reshape(graph, accumulator, &layer),
                      td_build_slice_axis(graph, x, axis, 0, length - 1)};
  if (!td_get_integer(site, "inclusive"))
    x = td_build_concatenate(graph, parts, 2, axis);
  td_node *totals = scan(site, x, axis);
  td_padded last = {.node = totals};
  td_node *end = td_size_value(graph, (td_size){length, count});
  td_node *place = td_build_with_number(graph, TD_OP_SUBTRACT, end, 1);
  if (length > 1) {
    td_padded_slice(site, &last, axis, td_build_with_number(graph, TD_OP_MAX, place, 0), 1,
                    (td_size){.capacity = 1});
    last.node = td_build_reshape(graph, last.node, &accumulator->type);
    accumulator = count ? td_build_select(graph, td_build_with_number(graph, TD_OP_GT, count, 1),
                                          last.node, accumulator)
                        : last.node;
  }
  return td_give_list(site, (td_node *[]){totals, accumulator}, 2);
}

/* ---- Scatter --------------------------------------------------------------------------------- */

/* torch-mlir broadcasts a scalar update against no indices to one element, so that must pass. */
static void match_scatter(td_site *site, int first_window_axis) {
  enum { UPDATES, INDICES, TARGET };
  td_size count = td_take_axis(site, INDICES, 0), updates = td_take_axis(site, UPDATES, 0);
  if (count.length && updates.length) {
    td_assert_sizes(site, count.length, TD_OP_LE, updates.length,
                    "has {0} indices for {1} updates");
    count.capacity = count.capacity < updates.capacity ? count.capacity : updates.capacity;
    td_resize_operand(site, INDICES, 0, count);
    td_resize_operand(site, UPDATES, 0, count);
  }
  td_match_pair(site, INDICES, 0, UPDATES, 0);
  for (int axis = 0; axis < site->operands[TARGET]->type.rank; axis++) {
    int in_updates = axis - first_window_axis + 1;
    if (in_updates > 0 && td_length_along(site, UPDATES, in_updates) &&
        td_length_along(site, TARGET, axis))
      td_match_pair(site, UPDATES, in_updates, TARGET, axis);
    td_give_axis(site, 0, axis, td_take_axis(site, TARGET, axis).length);
  }
}

/* Updates are [count, window...], where the window lies along the target's last axes. */
static bool lower_scatter(td_site *site) {
  td_graph *graph = site->graph;
  if (!check_counts(site, 2, 2, 1) || !td_check_rank(site, 1, 2))
    return false;
  int first_window_axis = site->operands[2]->type.rank - (site->operands[0]->type.rank - 1);
  match_scatter(site, first_window_axis);
  td_padded given = td_take_operand(site, 1);
  td_node *updates = site->operands[0], *target = site->operands[2];
  td_node *indices = td_hide_padded_indices(site, 1);
  if (updates->type.rank == 0 || first_window_axis < 0)
    return td_invalid(site, "%s cannot update %s", td_type_text(&updates->type).text,
                      td_type_text(&target->type).text);
  td_indexing indexing = {.window_axes = td_list_loops((1U << updates->type.rank) - 2),
                          .collapsed_axes = td_list_loops((1U << first_window_axis) - 1),
                          .index_to_operand = td_get_axes(site, "dimension_map"),
                          .index_vector_axis = 1};
  if (!td_op_attr(site->op, "dimension_map") && indices->type.dims[1] <= TD_MAX_RANK)
    indexing.index_to_operand = td_list_loops((1U << indices->type.dims[1]) - 1);
  td_graph *body = start_body(site, &target, 1, 2);
  if (!body)
    return false;
  td_node *const *old_and_new = body->parameters.items;
  td_graph_add_result(body,
                      apply_region(site, body, (td_node *[]){old_and_new[1], old_and_new[0]}, 2));
  td_node *scatter = td_build_scatter(graph, &target, indices, &updates, 1, &indexing, body);
  for (int64_t i = 0; scatter && i < indexing.index_to_operand.count; i++) {
    int64_t axis = indexing.index_to_operand.at[i];
    int64_t window = axis < first_window_axis ? 1 : scatter->indexing->slice_sizes[axis];
    td_size room = td_take_axis(site, 2, axis);
    room.capacity -= window - 1;
    if (room.length)
      room.length = td_build_with_number(graph, TD_OP_SUBTRACT, room.length, (double)window - 1);
    td_assert_coordinate(site, &given, i, room);
  }
  return td_give_all(site, scatter);
}

/* ---- Sorting --------------------------------------------------------------------------------- */

/* The strict form of a test that is one comparison, or NULL. NaN has no place in either order. */
static td_node *as_strict_order(td_graph *body, const td_node *test) {
  bool is_negated = td_is_op(test, TD_OP_NOT);
  test = is_negated ? test->operands[0] : test;
  bool ascends = test->op == TD_OP_LT || test->op == TD_OP_LE;
  if (test->kind != TD_NODE_ELEMENTWISE ||
      !(ascends || test->op == TD_OP_GT || test->op == TD_OP_GE))
    return NULL;
  return td_build_binary(body, ascends != is_negated ? TD_OP_LT : TD_OP_GT, test->operands[0],
                         test->operands[1]);
}

/* The region says whether a pair is in order, and may say so of equals. It takes the first `keys`
 * of the sources. */
static td_node *sort(td_site *site, td_node *const *sources, size_t count, size_t keys,
                     int64_t axis) {
  td_graph *body =
      td_check_values(site->graph, sources, count) ? start_body(site, sources, count, 2) : NULL;
  td_node **swapped = body ? TD_SITE_NEW(site, td_node *, 2 * keys) : NULL;
  td_node *in_order = swapped ? apply_region(site, body, body->parameters.items, 2 * keys) : NULL;
  if (!in_order)
    return NULL;
  td_node *goes_first = as_strict_order(body, in_order);
  if (!goes_first) {
    for (size_t i = 0; i < 2 * keys; i++)
      swapped[i] = body->parameters.items[i ^ 1];
    td_node *reverse_is_not =
        td_build_unary(body, TD_OP_NOT, apply_region(site, body, swapped, 2 * keys));
    goes_first = td_build_binary(body, TD_OP_AND, in_order, reverse_is_not);
  }
  td_graph_add_result(body, goes_first);
  return td_build_sort(site->graph, sources, count, axis, body);
}

static td_node *sort_by_operands(td_site *site, td_node *const *sources, size_t count,
                                 int64_t axis) {
  return sort(site, sources, count, site->operand_count, axis);
}

static bool lower_sort(td_site *site) {
  return check_counts(site, 0, 0, site->operand_count) &&
         td_give_sorted(site, td_get_integer(site, "dimension"), sort_by_operands);
}

static td_node *sort_by_index(td_site *site, td_node *const *values_and_indices, int64_t axis) {
  td_graph *body = td_check_values(site->graph, values_and_indices, 2)
                       ? start_body(site, values_and_indices, 2, 2)
                       : NULL;
  if (!body)
    return NULL;
  td_node *const *indices = body->parameters.items + 2;
  td_graph_add_result(body, td_build_binary(body, TD_OP_LT, indices[0], indices[1]));
  return td_build_sort(site->graph, values_and_indices, 2, axis, body);
}

/* What the outputs already hold competes too. Of two equals, the lower index wins. */
static bool lower_top_k(td_site *site) {
  td_graph *graph = site->graph;
  int64_t axis = td_get_integer(site, "dimension");
  if (!check_counts(site, 1, 2, 2))
    return false;
  td_node *const *outputs = site->operands + site->operand_count - 2;
  td_type numbers = site->operands[0]->type;
  numbers.dtype = outputs[1]->type.dtype;
  td_node *inputs[] = {site->operands[0], site->operand_count == 4
                                              ? site->operands[1]
                                              : td_build_iota(graph, &numbers, axis)};
  td_node *all[2];
  for (size_t i = 0; i < 2; i++)
    all[i] = td_build_concatenate(graph, (td_node *[]){outputs[i], inputs[i]}, 2, axis);
  td_node *sorted = sort_by_index(site, all, axis);
  for (size_t i = 0; i < 2; i++)
    all[i] = td_build_result(graph, sorted, i);
  sorted = sort(site, all, 2, 1, axis);
  for (size_t i = 0; i < 2; i++)
    all[i] = td_cut_corner(graph, td_build_result(graph, sorted, i), &outputs[i]->type);
  return td_give_list(site, all, 2);
}

/* ---- Attention ------------------------------------------------------------------------------- */

/* Multiplies the matrices of two batches, summing along the last axis of lhs. */
static td_node *multiply(td_graph *graph, td_node *lhs, td_node *rhs, int rank, int rhs_axis) {
  td_axes batch = td_list_loops((1U << (rank - 2)) - 1);
  return td_build_dot(graph, lhs, rhs,
                      &(td_dot_axes){batch, batch, {1, {rank - 1}}, {1, {rhs_axis}}});
}

enum { QUERIES, KEYS, VALUES, MASK };

/* Gives an axis of the mask the size of one of another operand, which it must have. */
static void match_mask(td_site *site, int axis, size_t operand, int other_axis) {
  td_size size = td_take_axis(site, operand, other_axis);
  td_same_size(site, size, td_take_axis(site, MASK, axis));
  td_resize_operand(site, MASK, axis, size);
}

/* The batch, the queries and the keys may have lengths. Returns that of the keys. */
static td_node *match_attention(td_site *site, bool has_mask) {
  int rows = site->operands[QUERIES]->type.rank - 2;
  for (int axis = 0; axis < rows; axis++)
    td_give_axis(site, 0, axis, td_match_axis(site, QUERIES, MASK, axis));
  td_match_axis(site, KEYS, MASK, rows);
  for (int axis = 0; has_mask && site->operands[MASK]->type.rank == rows + 2 && axis < rows + 2;
       axis++)
    if (td_length_along(site, MASK, axis))
      match_mask(site, axis, axis > rows ? KEYS : QUERIES, axis > rows ? rows : axis);
  td_give_axis(site, 0, rows, td_take_axis(site, QUERIES, rows).length);
  td_take_operand(site, site->operand_count - 1);
  td_type scalar = {.dtype = site->operands[VALUES]->type.dtype};
  td_fill_operand(site, VALUES, rows, td_build_float(site->graph, &scalar, 0));
  return td_length_along(site, KEYS, rows);
}

/* A mask of booleans says which keys count, and any other is added to the scores. A query for which
 * none counts gives zeros. */
static bool lower_attention(td_site *site) {
  td_graph *graph = site->graph;
  if (!check_counts(site, 3, 4, 1))
    return false;
  int rank = site->operands[QUERIES]->type.rank;
  if (rank < 2)
    return td_invalid(site, "the queries must be matrices");
  if (!td_check_rank(site, 1, rank) || !td_check_rank(site, 2, rank))
    return false;
  bool has_mask = site->operand_count == 5;
  td_node *key_count = match_attention(site, has_mask);
  td_node *query = site->operands[QUERIES], *mask = has_mask ? site->operands[MASK] : NULL;
  /* Before they are scaled, scores can overflow f16. */
  td_node *keys = td_widen_float(graph, site->operands[1]), *values = site->operands[2];
  td_node *scores = multiply(graph, td_widen_float(graph, query), keys, rank, rank - 1);
  double scale = td_get_float_or(site, "scale", 1 / sqrt((double)query->type.dims[rank - 1]));
  scores = td_build_with_number(graph, TD_OP_MULTIPLY, scores, scale);
  if (!scores)
    return false;
  if (mask && mask->type.dtype == TD_BOOL)
    scores = td_build_select(graph, td_build_broadcast(graph, mask, &scores->type, NULL), scores,
                             td_build_like(graph, scores, -INFINITY));
  else if (mask)
    scores = td_build_binary(
        graph, TD_OP_ADD, scores,
        td_build_broadcast(graph, td_widen_float(graph, mask), &scores->type, NULL));
  if (scores && key_count)
    scores = td_build_select(graph, td_build_mask(graph, &scores->type, rank - 1, key_count),
                             scores, td_build_like(graph, scores, -INFINITY));
  td_node *weights = td_build_softmax(graph, scores, rank - 1, mask || key_count);
  weights = td_build_convert(graph, weights, values->type.dtype);
  return td_give(site, multiply(graph, weights, values, rank, rank - 2));
}

#define ROW(name, regions, lower, terms, names)                                                  \
  {                                                                                              \
    "tm_tensor." name, NULL, TD_ANY, TD_ANY, regions, lower,                                     \
        .parse = parse, .verify = td_verify_contract, .contract = (terms), .attributes = (names) \
  }

static const td_op_def rows[] = {
    ROW("attention", 0, lower_attention, "fffx+ -> f", "scale"),
    ROW("scan", 1, lower_scan, "a+ -> a+", "dimension inclusive"),
    ROW("scatter", 1, lower_scatter, "a+ -> a+", "dimension_map unique_indices"),
    ROW("sort", 1, lower_sort, "a+ -> a+", "dimension"),
    ROW("topk", 1, lower_top_k, "a+ -> a+", "dimension"),
    {"tm_tensor.yield", TD_RETURN_FORMAT, TD_ANY, 0, 0, .traits = TD_RETURNS},
};

const td_op_table td_tm_tensor_ops = TD_OP_TABLE(rows);
