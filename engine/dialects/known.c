/* Constant evaluation during lowering, for the values that decide shapes and branches. */
#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"
#include "engine/graph/evaluate.h"

/* An expression that makes more elements than this is no shape arithmetic. */
enum { QUICK_ELEMENTS = 1 << 16 };

static bool is_simple_reduction(const td_node *node) {
  td_scalar_op op;
  return node->kind == TD_NODE_REDUCE && td_combiner_op(node->bodies[0], &op);
}

static const void *known_elements(const td_lowering *lowering, const td_node *node) {
  if (node->kind == TD_NODE_CONSTANT && !node->weight)
    return node->data;
  return td_table_get(&lowering->known, &node->id, sizeof node->id);
}

static bool is_slow(const td_lowering *lowering, const td_node *node) {
  return td_table_get(&lowering->slow, &node->id, sizeof node->id);
}

static bool is_known_or_slow(const td_node *node, const void *lowering) {
  return known_elements(lowering, node) || is_slow(lowering, node);
}

static bool note(td_site *site, td_table *table, const td_node *node, const void *entry) {
  td_error err;
  return td_table_put(table, &site->lowering->arena, &node->id, sizeof node->id, (void *)entry,
                      &err) ||
         td_record_error(site, &err);
}

static bool are_quick(const td_lowering *lowering, const td_nodes *nodes) {
  size_t elements = 0;
  for (size_t i = 0; i < nodes->count; i++) {
    const td_node *node = nodes->items[i];
    elements += td_has_results(node) ? 0 : td_type_elements(&node->type);
    if (elements > QUICK_ELEMENTS || node->kind == TD_NODE_CONVOLVE ||
        (td_has_results(node) && !is_simple_reduction(node)) ||
        (is_slow(lowering, node) && !known_elements(lowering, node)))
      return false;
  }
  return true;
}

static bool read_weight(td_site *site, const td_node *node) {
  td_error err;
  const void *elements = td_read_constant(node, &site->lowering->arena, &err);
  return elements ? note(site, &site->lowering->known, node, elements)
                  : td_record_error(site, &err);
}

/* For a node with one result, whose operands are known. */
static bool evaluate_step(td_site *site, td_arena *scratch, const td_node *node) {
  td_lowering *lowering = site->lowering;
  if (node->weight)
    return read_weight(site, node);
  if (node->kind == TD_NODE_RESULT)
    return note(site, &lowering->known, node, known_elements(lowering, node->operands[0]));
  td_error err;
  td_tensor *operands = TD_NEW(scratch, td_tensor, node->operand_count, &err);
  td_tensor value = {*node->result_types,
                     td_site_alloc(site, td_type_bytes(node->result_types), 1)};
  for (size_t i = 0; operands && i < node->operand_count; i++)
    operands[i] =
        (td_tensor){node->operands[i]->type, (void *)known_elements(lowering, node->operands[i])};
  if (!value.data)
    return false;
  if (!operands || !td_evaluate_node(node, operands, &value, site->graph->store->deadline, &err))
    return td_record_error(site, &err);
  return note(site, &lowering->known, node, value.data);
}

/* Programs compute the same shape again for each op, and make each shape from earlier ones. So the
 * elements of every node on the way are cached, as is the finding that an expression is too
 * slow. */
static const void *evaluate_if_quick(td_site *site, td_node *root) {
  td_lowering *lowering = site->lowering;
  if (!td_is_constant(root) || is_known_or_slow(root, lowering))
    return known_elements(lowering, root);
  td_arena scratch = {0};
  td_nodes needed;
  td_error err;
  bool ok = td_list_needed_until(&scratch, &(td_nodes){&root, 1, 1}, is_known_or_slow, lowering,
                                 &needed, &err) ||
            td_record_error(site, &err);
  if (ok && !root->weight && !are_quick(lowering, &needed)) {
    note(site, &lowering->slow, root, root);
    ok = false;
  }
  for (size_t i = 0; ok && i < needed.count; i++)
    ok =
        known_elements(lowering, needed.items[i]) || evaluate_step(site, &scratch, needed.items[i]);
  td_arena_free(&scratch);
  return known_elements(lowering, root);
}

static const void *evaluate_however_slow(td_site *site, const td_node *node) {
  td_tensor value;
  td_error err;
  void *elements = NULL;
  if (td_evaluate_constant(node, &value, site->graph->store->deadline, &err)) {
    elements = td_arena_copy(&site->lowering->arena, value.data, td_type_bytes(&value.type), &err);
    td_tensor_free(&value);
  }
  if (!elements)
    td_record_error(site, &err);
  return elements && note(site, &site->lowering->known, node, elements) ? elements : NULL;
}

const void *td_peek_elements(td_site *site, td_node *node) {
  return node ? evaluate_if_quick(site, node) : NULL;
}

bool td_peek_integer(td_site *site, td_node *node, int64_t *integer) {
  if (!node || node->type.rank != 0 || !td_dtype_is(node->type.dtype, TD_BITS))
    return false;
  const void *element = evaluate_if_quick(site, node);
  if (element)
    *integer = td_load_integer(node->type.dtype, element);
  return element;
}

/* ---- Tracing values to the inputs ------------------------------------------------------------ */

static bool may_give_sizes(const td_lowering *lowering, const td_node *parameter) {
  const td_signature *signature = &lowering->program->base.signature;
  size_t input = (size_t)*parameter->index;
  return !parameter->graph->parent && input < signature->input_count &&
         td_type_is_static(&signature->inputs[input].type) &&
         td_dtype_is(parameter->type.dtype, TD_INTEGER) &&
         td_type_elements(&parameter->type) <= TD_MAX_RANK;
}

/* Notes a parameter that is an input. Returns the value that it captures, if it does. */
static td_node *follow_parameter(const td_lowering *lowering, td_node *parameter) {
  if (may_give_sizes(lowering, parameter))
    lowering->verification->input_is_size[*parameter->index] = true;
  return td_uncaptured(parameter);
}

static bool note_size_inputs(td_lowering *lowering, td_node *root, td_error *err) {
  td_verification *verification = lowering->verification;
  td_arena *arena = &lowering->arena;
  td_nodes pending = {0};
  bool ok = TD_PUSH(arena, &pending, root, err);
  while (ok && pending.count) {
    td_node *node = pending.items[--pending.count];
    if (!node || td_is_constant(node) ||
        td_table_get(&verification->traced, &node->id, sizeof node->id))
      continue;
    ok = td_table_put(&verification->traced, arena, &node->id, sizeof node->id, node, err);
    if (ok && node->kind == TD_NODE_PARAMETER)
      ok = TD_PUSH(arena, &pending, follow_parameter(lowering, node), err);
    for (size_t i = 0; ok && i < node->operand_count; i++)
      ok = TD_PUSH(arena, &pending, node->operands[i], err);
  }
  return ok;
}

void td_note_size_inputs(td_site *site, td_node *size) {
  td_error err;
  if (!note_size_inputs(site->lowering, size, &err))
    td_record_error(site, &err);
}

static const void *data_entry(const td_verification *verification, const td_node *node) {
  return td_table_get(&verification->data, &node->id, sizeof node->id);
}

static bool is_settled(const td_node *node, const void *verification) {
  return td_is_constant(node) || data_entry(verification, node);
}

/* To count the elements that pass a test is to treat them as data, however few they are. */
static bool counts_elements(td_site *site, const td_node *node) {
  td_scalar_op op;
  if (node->kind != TD_NODE_REDUCE || !td_combiner_op(node->bodies[0], &op) || op != TD_OP_ADD)
    return false;
  td_range terms = td_range_of(site, node->operands[0]);
  return terms.low == 0 && terms.high == 1;
}

/* For a node whose operands are settled. */
static bool is_data(td_site *site, td_node *node) {
  const td_verification *verification = site->lowering->verification;
  if (td_uncaptured(node) != node)
    return td_depends_on_data(site, td_uncaptured(node));
  if (node->kind == TD_NODE_PARAMETER)
    return node != verification->unknown && !may_give_sizes(site->lowering, node);
  if (counts_elements(site, node))
    return true;
  for (size_t i = 0; i < node->operand_count; i++)
    if (data_entry(verification, node->operands[i]) == node->operands[i])
      return true;
  return false;
}

/* The inputs that give sizes are constants, except while verifying. */
bool td_depends_on_data(td_site *site, td_node *node) {
  td_verification *verification = site->lowering->verification;
  if (!node || !verification)
    return node && !td_is_constant(node);
  td_arena scratch = {0};
  td_nodes needed;
  td_error err;
  bool ok = td_list_needed_until(&scratch, &(td_nodes){&node, 1, 1}, is_settled, verification,
                                 &needed, &err) ||
            td_record_error(site, &err);
  for (size_t i = 0; ok && i < needed.count; i++) {
    td_node *next = needed.items[i];
    ok = is_settled(next, verification) ||
         note(site, &verification->data, next, is_data(site, next) ? (void *)next : verification);
  }
  td_arena_free(&scratch);
  return data_entry(verification, node) == node;
}

/* ---- Values that must be known --------------------------------------------------------------- */

static const void *find_elements(td_site *site, td_node *node) {
  td_verification *verification = site->lowering->verification;
  const void *elements = evaluate_if_quick(site, node);
  if (elements)
    return elements;
  if (!verification && td_is_constant(node))
    return evaluate_however_slow(site, node);

  if (verification)
    td_note_size_inputs(site, node);
  if (verification && td_site_ok(site))
    verification->wants_value = true;
  td_unsupported(site, "a shape here depends on data that is only known as the program runs");
  return NULL;
}

bool td_known_integers(td_site *site, td_node *node, int64_t *integers, size_t count) {
  if (!node)
    return false;
  td_dtype dtype = node->type.dtype;
  if (!td_dtype_is(dtype, TD_BITS) || td_type_elements(&node->type) != count)
    return td_invalid(site, "needs %zu integers, not %s", count, td_type_text(&node->type).text);
  const char *elements = find_elements(site, node);
  for (size_t i = 0; elements && i < count; i++)
    integers[i] = td_load_integer(dtype, elements + i * td_dtype_size(dtype));
  return elements && td_site_ok(site);
}

bool td_known_lists(td_site *site, td_node *const *nodes, int64_t *const *lists, size_t list_count,
                    size_t length) {
  bool ok = true;
  for (size_t i = 0; i < list_count; i++)
    ok &= td_known_integers(site, nodes[i], lists[i], length);
  return ok;
}

bool td_known_shape(td_site *site, td_node *node, td_type *shape) {
  *shape = td_result_type(site, 0);
  if (!td_known_integers(site, node, shape->dims, (size_t)shape->rank))
    return false;
  for (int axis = 0; axis < shape->rank; axis++)
    if (shape->dims[axis] < 0)
      return td_invalid(site, "the shape %s has a negative size", td_shape_text(shape).text);
  return td_check_type(site->graph, shape);
}
