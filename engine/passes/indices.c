/* Sees through the arithmetic that JAX puts before a gather or scatter. It clips an index, adds the
 * axis's size to a negative one, widens it, and stacks it with the other components. */
#include <string.h>

#include "engine/graph/evaluate.h"
#include "engine/passes/indexing_rules.h"

enum { CHEAP_ELEMENTS = 8 << 20 }; /* in all of an expression's nodes */

static bool is_linear_work(td_node_kind kind) {
  return kind == TD_NODE_CONSTANT || kind == TD_NODE_IOTA || kind == TD_NODE_ELEMENTWISE ||
         kind == TD_NODE_VIEW || kind == TD_NODE_PAD || kind == TD_NODE_CONCATENATE;
}

bool td_evaluate_if_cheap(const td_graph *graph, const td_node *node, td_tensor *value) {
  td_arena arena = {0};
  td_nodes nodes;
  td_error ignored; /* the rule just does not match, and a later fold reports any fault */
  td_node *root = (td_node *)node;
  bool is_cheap = td_is_constant(node) && td_list_needed(&arena, &root, 1, &nodes, &ignored);
  for (size_t i = 0, elements = 0; is_cheap && i < nodes.count; i++) {
    elements += td_type_elements(&nodes.items[i]->type);
    is_cheap = is_linear_work(nodes.items[i]->kind) && elements <= CHEAP_ELEMENTS;
  }
  td_arena_free(&arena);
  return is_cheap && td_evaluate_constant(node, value, graph->store->deadline, &ignored);
}

void td_unstack(td_viewed *viewed, int rank) {
  const td_node *stack = viewed->source;
  if (stack->kind != TD_NODE_CONCATENATE || stack->operand_count < 2)
    return;
  int64_t count = (int64_t)stack->operand_count;
  bool reads_one = *stack->axis == stack->type.rank - 1;
  for (int64_t i = 0; i < count; i++)
    reads_one &= stack->operands[i]->type.dims[*stack->axis] == 1;
  for (int axis = 0; axis < rank; axis++)
    reads_one &= viewed->view.strides[axis] % count == 0;
  if (!reads_one)
    return;
  viewed->source = stack->operands[viewed->view.offset % count];
  viewed->view.offset /= count;
  for (int axis = 0; axis < rank; axis++)
    viewed->view.strides[axis] /= count;
}

/* ---- Folding --------------------------------------------------------------------------------- */

/* An index on its way back to where it came from. */
typedef struct {
  td_graph *graph;
  td_type shape; /* the transfer's */
  td_viewed values;
  td_index_rule rule;
} index_trace;

/* Goes on to a value of the present source's shape. */
static void go_to(index_trace *trace, td_node *value) {
  td_node *read = td_build_view(trace->graph, value, &trace->shape, &trace->values.view);
  if (read) /* else the graph has failed */
    trace->values = td_as_view(read);
}

/* The number in a constant that repeats one, if i32 holds it. */
static bool is_one_number(td_node *node, int32_t *number) {
  td_viewed viewed = td_as_view(node);
  td_dtype dtype = node->type.dtype;
  if (viewed.source->kind != TD_NODE_CONSTANT || !viewed.source->data || !td_is_uniform(node, -1))
    return false;
  int64_t value = td_load_integer(dtype, (const char *)viewed.source->data +
                                             viewed.view.offset * td_dtypes[dtype].size);
  *number = (int32_t)value;
  return *number == value && (value >= 0 || td_dtype_is(dtype, TD_SIGNED));
}

/* The x of `x op number` or `number op x`, or NULL. */
static td_node *operand_beside_number(const td_node *node, td_scalar_op op, int32_t *number) {
  for (size_t side = 0; td_is_op(node, op) && side < 2; side++)
    if (is_one_number(node->operands[side], number))
      return node->operands[1 - side];
  return NULL;
}

/* Whether node is `x op number`. */
static bool compares(const td_node *node, td_scalar_op op, const td_node *x, int32_t number) {
  int32_t found;
  return td_is_op(node, op) && node->operands[0] == x && is_one_number(node->operands[1], &found) &&
         found == number;
}

static bool keeps_integer(const td_node *node) {
  if (!td_is_op(node, TD_OP_CONVERT))
    return false;
  td_dtype from = node->operands[0]->type.dtype, to = node->type.dtype;
  return td_dtype_is(from, TD_INTEGER) && td_dtype_lowest(from) >= td_dtype_lowest(to) &&
         td_dtype_highest(from) <= td_dtype_highest(to);
}

static void pass_conversions(index_trace *trace) {
  for (const td_node *last = NULL; last != trace->values.source;) {
    last = trace->values.source;
    td_viewed component = trace->values;
    td_unstack(&component, trace->shape.rank);
    if (keeps_integer(last)) {
      go_to(trace, last->operands[0]);
    } else if (component.source != last) {
      trace->values = component;
      go_to(trace, component.source);
    }
  }
}

/* x < 0 ? x + size : x */
static void pass_wrap(index_trace *trace) {
  const td_node *node = trace->values.source;
  int32_t size = 0;
  if (!td_is_op(node, TD_OP_SELECT))
    return;
  td_node *x = node->operands[2];
  if (!compares(node->operands[0], TD_OP_LT, x, 0) ||
      operand_beside_number(node->operands[1], TD_OP_ADD, &size) != x || size < 0)
    return;
  trace->rule.wrap = size;
  go_to(trace, x);
}

/* min(max(x, least), most), or either half of that. */
static void pass_clip(index_trace *trace) {
  int32_t bound;
  td_node *x = operand_beside_number(trace->values.source, TD_OP_MIN, &bound);
  if (x) {
    trace->rule.most = bound;
    go_to(trace, x);
  }
  x = operand_beside_number(trace->values.source, TD_OP_MAX, &bound);
  if (x) {
    trace->rule.least = bound;
    go_to(trace, x);
  }
}

/* Folds a component whose rule does no arithmetic yet. Constant indices are folded anyway. */
static bool fold_component(td_graph *graph, const td_type *shape, td_component *component,
                           td_node **indices) {
  if (td_is_constant(*indices))
    return false;
  index_trace trace = {graph, *shape, {*indices, component->view}, component->rule};
  pass_conversions(&trace);
  pass_wrap(&trace);
  pass_conversions(&trace);
  pass_clip(&trace);
  pass_conversions(&trace);
  if (trace.values.source == *indices || !td_has_short_offsets(trace.values.source))
    return false;
  *indices = trace.values.source;
  component->view = trace.values.view;
  component->rule = trace.rule;
  component->dtype = (int32_t)(*indices)->type.dtype;
  return true;
}

bool td_fold_index_arithmetic(td_graph *graph, td_transfer_spec *spec) {
  td_type shape = td_transfer_shape(&spec->transfer);
  bool changed = false;
  for (int64_t i = 0; i < spec->transfer.component_count; i++)
    changed |= fold_component(graph, &shape, &spec->transfer.components[i], &spec->indices[i]);
  return changed;
}

/* ---- Masks ----------------------------------------------------------------------------------- */

/* What a mask is the conjunction of, along its last axis; or NULL. */
static const td_node *terms_of(const td_node *mask, int64_t count) {
  const td_node *reduce = mask->kind == TD_NODE_RESULT ? mask->operands[0] : NULL;
  td_scalar_op op;
  int32_t initial;
  if (!reduce || reduce->kind != TD_NODE_REDUCE)
    return count == 1 ? mask : NULL;
  const td_type *type = &reduce->operands[0]->type;
  bool is_all = td_combiner_op(reduce->bodies[0], &op) && op == TD_OP_AND &&
                is_one_number(reduce->operands[1], &initial) && initial;
  bool along_last = reduce->axes->count == 1 && reduce->axes->at[0] == type->rank - 1;
  return is_all && along_last && type->dims[type->rank - 1] == count ? reduce->operands[0] : NULL;
}

/* Whether `indices` is what a component reads, and `highest` its bound, under one view. */
static bool tests_component(td_graph *graph, const td_transfer_spec *spec, int64_t index,
                            td_node *indices, td_node *highest, const td_view *view) {
  const td_component *component = &spec->transfer.components[index];
  td_type shape = td_transfer_shape(&spec->transfer);
  td_node *read = td_build_view(graph, indices, &shape, view);
  td_node *bounds = td_build_view(graph, highest, &shape, view);
  int32_t bound;
  if (!read || !bounds || !is_one_number(bounds, &bound))
    return false;
  td_viewed viewed = td_as_view(read);
  td_index_rule rule = {INT32_MIN, INT32_MAX, 0, bound, component->rule.stride};
  td_component tested = {viewed.view, rule, (int32_t)read->type.dtype, TD_FROM};
  fold_component(graph, &shape, &tested, &viewed.source);
  return viewed.source == spec->indices[index] && memcmp(&tested, component, sizeof tested) == 0;
}

bool td_is_bounds_mask(td_graph *graph, const td_transfer_spec *spec, td_node *mask) {
  int64_t count = spec->transfer.component_count;
  td_viewed viewed = td_as_view(mask);
  const td_node *terms = terms_of(viewed.source, count);
  if (!terms || !td_is_op(terms, TD_OP_AND) || !td_is_op(terms->operands[1], TD_OP_LE))
    return false;
  td_node *indices = terms->operands[1]->operands[0], *highest = terms->operands[1]->operands[1];
  if (!td_dtype_is(indices->type.dtype, TD_INTEGER) ||
      !compares(terms->operands[0], TD_OP_GE, indices, 0))
    return false;
  td_view view = {.offset = viewed.view.offset * count};
  for (int axis = 0; axis < mask->type.rank; axis++)
    view.strides[axis] = viewed.view.strides[axis] * count;
  for (int64_t i = 0; i < count; i++, view.offset++)
    if (!tests_component(graph, spec, i, indices, highest, &view))
      return false;
  return true;
}
