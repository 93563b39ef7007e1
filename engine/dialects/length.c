/* Hands lengths from op to op, and checks that every op which is given one honours it. */
#include "engine/dialects/length.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/dialects/lowering.h"

typedef struct td_value_lengths {
  td_node *at[TD_MAX_RANK];
  uint32_t taken; /* a bit for each axis */
} value_lengths;

/* ---- Declared capacities --------------------------------------------------------------------- */

bool td_bounded_axes(const td_ir_type *type, uint32_t *axes) {
  const td_attr *encoding = type->encoding;
  const td_attr *list = encoding && encoding->kind == TD_ATTR_DICTIONARY
                            ? td_find_field(&encoding->fields, "dynamic_dims")
                            : NULL;
  int64_t listed[TD_MAX_RANK], rank = type->shape.rank;
  size_t count = 0;
  *axes = 0;
  if (list && !td_attr_integers(list, listed, TD_MAX_RANK, &count))
    return false;
  for (size_t i = 0; i < count; i++) {
    if (listed[i] < -rank || listed[i] >= rank)
      return false;
    *axes |= 1U << (listed[i] < 0 ? listed[i] + rank : listed[i]);
  }
  return true;
}

td_type td_open_shape(const td_ir_type *type) {
  td_type shape = td_leaf_type(type);
  uint32_t axes;
  td_bounded_axes(type, &axes);
  for (int axis = 0; axis < shape.rank; axis++)
    if (axes >> axis & 1)
      shape.dims[axis] = TD_DYNAMIC;
  return shape;
}

bool td_fits_capacity(const td_type *tensor, const td_ir_type *type) {
  td_type open = td_open_shape(type), full = td_leaf_type(type);
  bool fits = td_types_compatible(tensor, &open);
  for (int axis = 0; fits && axis < full.rank; axis++)
    fits = full.dims[axis] == TD_DYNAMIC || tensor->dims[axis] <= full.dims[axis];
  return fits;
}

/* The list in #stablehlo.bounds<4, ?> or #stablehlo.type_extensions<bounds = [4, ?]>, or NULL. */
static const char *list_of_bounds(const td_attr *encoding) {
  const char *word = encoding->kind == TD_ATTR_OPAQUE ? strstr(encoding->text, "bounds") : NULL;
  return word ? strpbrk(word, "<[") : NULL;
}

/* The long spelling is read as a dictionary, unless it has a question mark. */
static int64_t encoded_bound(const td_attr *encoding, int axis) {
  int64_t bounds[TD_MAX_RANK];
  size_t count = 0;
  const td_attr *list =
      encoding->kind == TD_ATTR_DICTIONARY ? td_find_field(&encoding->fields, "bounds") : NULL;
  if (list && td_attr_integers(list, bounds, TD_MAX_RANK, &count))
    return (size_t)axis < count ? bounds[axis] : -1;
  const char *before = list_of_bounds(encoding);
  for (int i = 0; before && i < axis; i++)
    before = strchr(before + 1, ',');
  if (!before)
    return -1;
  char *end;
  int64_t bound = strtoll(before + 1, &end, 10);
  return end > before + 1 ? bound : -1;
}

int64_t td_declared_bound(const td_ir_type *type, int axis) {
  if (axis < type->shape.rank && type->shape.dims[axis] != TD_DYNAMIC)
    return type->shape.dims[axis];
  int64_t bound = type->encoding ? encoded_bound(type->encoding, axis) : -1;
  return bound < 0 ? TD_UNBOUNDED : bound;
}

/* ---- Bundles --------------------------------------------------------------------------------- */

static bool run_bundle(const td_routine_call *call, td_error *err) {
  (void)call;
  return td_fail(err, TD_UNSUPPORTED, "a size that depends on data cannot be honoured here");
}

/* Its operands are the tensor and then the lengths, and its settings a bit for each of those. */
static const td_routine bundle_routine = {"bundle", run_bundle, NULL};

bool td_is_bundle(const td_node *value) {
  return value && value->kind == TD_NODE_RESULT && value->operands[0]->routine == &bundle_routine;
}

td_node *td_bundle(td_site *site, const td_padded *x) {
  td_node *operands[1 + TD_MAX_RANK] = {x->node};
  size_t count = 1;
  uint32_t axes = 0;
  for (int axis = 0; x->node && axis < x->node->type.rank; axis++)
    if (x->lengths[axis] && x->node->type.dims[axis] > 0) {
      operands[count++] = x->lengths[axis];
      axes |= 1U << axis;
    }
  if (!axes)
    return x->node;
  site->lowering->has_bundles = true;
  td_routine_spec spec = {.routine = &bundle_routine,
                          .settings = &axes,
                          .settings_size = sizeof axes,
                          .operands = operands,
                          .operand_count = count,
                          .result_types = &x->node->type,
                          .result_count = 1};
  return td_build_result(site->graph, td_build_routine(site->graph, &spec), 0);
}

td_node *td_uncaptured(td_node *node) {
  while (node && node->kind == TD_NODE_PARAMETER) {
    const td_graph *graph = node->graph;
    size_t index = (size_t)*node->index, own = graph->parameters.count - graph->captures.count;
    if (index < own)
      break;
    node = graph->captures.items[index - own];
  }
  return node;
}

td_padded td_unbundle(td_node *value) {
  if (!td_is_bundle(value))
    return (td_padded){.node = value};
  const td_node *bundle = value->operands[0];
  uint32_t axes = *(const uint32_t *)bundle->attributes;
  td_padded x = {.node = td_uncaptured(bundle->operands[0])};
  for (size_t next = 1; axes; axes &= axes - 1)
    x.lengths[__builtin_ctz(axes)] = td_uncaptured(bundle->operands[next++]);
  return x;
}

bool td_refuse_bundles(td_site *site, td_node *const *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (td_is_bundle(values[i]))
      return td_unsupported(site, "a value whose size depends on data cannot leave this block");
  return true;
}

/* ---- Operands -------------------------------------------------------------------------------- */

static bool has_axis(const td_site *site, size_t operand, int64_t axis) {
  return operand < site->operand_count && site->operands[operand] && axis >= 0 &&
         axis < site->operands[operand]->type.rank;
}

bool td_has_lengths(const td_site *site) {
  return site->lengths && site->lengths->operands;
}

td_node *td_length_along(const td_site *site, size_t operand, int64_t axis) {
  return td_has_lengths(site) && has_axis(site, operand, axis)
             ? site->lengths->operands[operand].at[axis]
             : NULL;
}

td_size td_take_axis(td_site *site, size_t operand, int64_t axis) {
  if (!has_axis(site, operand, axis))
    return (td_size){0};
  if (td_has_lengths(site))
    site->lengths->operands[operand].taken |= 1U << axis;
  return (td_size){site->operands[operand]->type.dims[axis], td_length_along(site, operand, axis)};
}

static td_padded peek_operand(const td_site *site, size_t operand) {
  td_padded x = {.node = site->operands[operand]};
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    x.lengths[axis] = td_length_along(site, operand, axis);
  return x;
}

td_padded td_take_operand(td_site *site, size_t operand) {
  if (td_has_lengths(site))
    site->lengths->operands[operand].taken = UINT32_MAX;
  return peek_operand(site, operand);
}

/* After a failure the operand stays as it was, since operands are never NULL. */
void td_set_operand(td_site *site, size_t operand, const td_padded *x) {
  if (!x->node)
    return;
  site->operands[operand] = x->node;
  if (td_has_lengths(site))
    memcpy(site->lengths->operands[operand].at, x->lengths, sizeof x->lengths);
}

void td_resize_operand(td_site *site, size_t operand, int64_t axis, td_size size) {
  if (!td_take_axis(site, operand, axis).length)
    return;
  td_padded x = peek_operand(site, operand);
  td_padded_resize(site->graph, &x, axis, size);
  td_set_operand(site, operand, &x);
}

td_node *td_match_pair(td_site *site, size_t a, int64_t axis_a, size_t b, int64_t axis_b) {
  td_size size = td_same_size(site, td_take_axis(site, a, axis_a), td_take_axis(site, b, axis_b));
  td_resize_operand(site, a, axis_a, size);
  td_resize_operand(site, b, axis_b, size);
  return size.length;
}

td_node *td_match_axis(td_site *site, size_t first, size_t end, int64_t axis) {
  while (first < end && !has_axis(site, first, axis))
    first++;
  td_size size = first < end ? td_take_axis(site, first, axis) : (td_size){0};
  for (size_t i = first + 1; i < end; i++)
    if (has_axis(site, i, axis))
      size = td_same_size(site, size, td_take_axis(site, i, axis));
  for (size_t i = first; i < end; i++)
    td_resize_operand(site, i, axis, size);
  return size.length;
}

void td_fill_operand(td_site *site, size_t operand, int64_t axis, td_node *filler) {
  td_node *length = td_take_axis(site, operand, axis).length;
  if (!length)
    return;
  td_padded x = peek_operand(site, operand);
  td_node *counts = td_build_mask(site->graph, &x.node->type, axis, length);
  x.node = td_build_select(site->graph, counts, x.node, filler);
  td_set_operand(site, operand, &x);
}

td_node *td_hide_padded_indices(td_site *site, size_t operand) {
  td_padded indices = td_take_operand(site, operand);
  if (!td_has_lengths(site) || !td_dtype_is(indices.node->type.dtype, TD_INTEGER))
    return indices.node;
  indices.node = td_build_convert(site->graph, indices.node, TD_I64);
  td_set_operand(site, operand, &indices);
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    td_fill_operand(site, operand, axis, td_build_index(site->graph, -(int64_t)TD_MAX_ELEMENTS));
  return site->operands[operand];
}

bool td_unbundle_operands(td_site *site) {
  for (size_t i = 0; site->lowering->has_bundles && i < site->operand_count; i++) {
    if (!td_is_bundle(site->operands[i]))
      continue;
    if (!site->lengths->operands)
      site->lengths->operands = TD_SITE_NEW(site, value_lengths, site->operand_count);
    td_padded x = td_unbundle(site->operands[i]);
    td_set_operand(site, i, &x);
  }
  return td_site_ok(site);
}

/* ---- Results --------------------------------------------------------------------------------- */

void td_give_axis(td_site *site, size_t result, int64_t axis, td_node *length) {
  td_op_lengths *lengths = site->lengths;
  if (!length || result >= site->result_count || axis < 0 || axis >= TD_MAX_RANK)
    return;
  if (!lengths->results)
    lengths->results = TD_SITE_NEW(site, value_lengths, site->result_count);
  if (lengths->results)
    lengths->results[result].at[axis] = length;
}

bool td_give_padded(td_site *site, const td_padded *result) {
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    td_give_axis(site, 0, axis, result->lengths[axis]);
  return td_give(site, result->node);
}

void td_keep_lengths(td_site *site, size_t end, uint32_t worked) {
  for (int axis = 0; td_has_lengths(site) && axis < TD_MAX_RANK; axis++) {
    td_node *length = worked >> axis & 1 ? NULL : td_match_axis(site, 0, end, axis);
    for (size_t i = 0; length && i < site->result_count; i++)
      td_give_axis(site, i, axis, length);
  }
}

static bool check_taken(td_site *site) {
  for (size_t i = 0; td_has_lengths(site) && i < site->operand_count; i++)
    for (int axis = 0; axis < TD_MAX_RANK; axis++)
      if (td_length_along(site, i, axis) && !(site->lengths->operands[i].taken >> axis & 1))
        return td_unsupported(site,
                              "the size of axis %d of operand %zu depends on data, which this use "
                              "cannot honour",
                              axis, i);
  return true;
}

/* An axis whose size is declared loses its length, which must be that size. */
static td_node *bundle_result(td_site *site, size_t result, const td_ir_type *declared) {
  td_padded x = td_unbundle(site->results[result]);
  td_type open = td_open_shape(declared);
  for (int axis = 0; x.node && axis < x.node->type.rank && axis < open.rank; axis++) {
    if (site->lengths->results && site->lengths->results[result].at[axis])
      x.lengths[axis] = site->lengths->results[result].at[axis];
    if (!x.lengths[axis] || open.dims[axis] == TD_DYNAMIC)
      continue;
    td_size fixed = {.capacity = open.dims[axis]};
    td_padded_resize(site->graph, &x, axis, td_same_size(site, td_size_along(&x, axis), fixed));
  }
  return td_bundle(site, &x);
}

bool td_bundle_results(td_site *site) {
  td_ir_types leaves;
  if (!site->lowering->has_bundles && !site->lengths->results)
    return true;
  if (!check_taken(site) || !td_list_leaves(site, &site->op->results, &leaves))
    return false;
  for (size_t i = 0; i < site->result_count; i++)
    if (site->lengths->results || td_is_bundle(site->results[i]))
      site->results[i] = bundle_result(site, i, leaves.items[i]);
  *site->lengths = (td_op_lengths){0};
  return td_site_ok(site);
}

/* ---- One length, which is declared ----------------------------------------------------------- */

td_length td_operand_length(const td_site *site, size_t operand) {
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    if (td_length_along(site, operand, axis))
      return (td_length){td_length_along(site, operand, axis), axis};
  return (td_length){0};
}

void td_take_length(td_site *site, size_t operand) {
  td_take_axis(site, operand, td_operand_length(site, operand).axis);
}

static bool check_open(td_site *site, const td_ir_type *type, int axis) {
  return (axis < type->shape.rank && td_open_shape(type).dims[axis] == TD_DYNAMIC) ||
         td_invalid(site, "the size of axis %d depends on data, but %s has no dynamic_dims = [%d]",
                    axis, td_ir_type_text(type).text, axis);
}

void td_give_length(td_site *site, size_t result, td_node *count, int axis) {
  if (count && check_open(site, site->op->results.items[result]->type, axis))
    td_give_axis(site, result, axis, count);
}

void td_add_cuts(td_site *site, size_t output, td_node *value, const td_ir_type *declared) {
  td_graph *graph = site->graph;
  td_padded x = td_unbundle(value);
  for (int axis = 0; axis < TD_MAX_RANK; axis++) {
    if (!x.lengths[axis] || !check_open(site, declared, axis))
      continue;
    td_node *parts[] = {
        td_build_constant(graph, &(td_type){TD_I64, 1, {2}}, (int64_t[]){(int64_t)output, axis}),
        td_build_reshape(graph, x.lengths[axis], &(td_type){TD_I64, 1, {1}})};
    td_graph_add_result(graph, td_build_concatenate(graph, parts, 2, 0));
  }
}
