/* Hash-consing: finds a node by its fingerprint, or stores a new one. Also has the sticky error,
 * the capturing of outer values by bodies, and the checks that builders share. */
#include "engine/graph/intern.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/deadline.h"
#include "engine/base/error.h"

enum { NODES_PER_CLOCK_CHECK = 1024 };

/* ---- Failure --------------------------------------------------------------------------------- */

static bool has_failed(const td_graph *graph) {
  return graph->store->error.status != TD_OK;
}

bool td_graph_ok(const td_graph *graph, td_error *err) {
  if (!has_failed(graph))
    return true;
  *err = graph->store->error;
  return false;
}

td_node *td_build_fail_with(td_graph *graph, const td_error *cause) {
  if (graph && !has_failed(graph)) {
    graph->store->error = *cause;
    graph->store->error.location = graph->store->origin.location;
  }
  return NULL;
}

td_node *td_build_fail(td_graph *graph, td_status status, const char *format, ...) {
  td_error cause;
  va_list arguments;
  va_start(arguments, format);
  td_error_vset(&cause, status, (td_location){0}, format, arguments);
  va_end(arguments);
  return td_build_fail_with(graph, &cause);
}

bool td_build_check_deadline(td_graph *graph) {
  td_pool_yield();
  if (!td_has_passed(graph->store->deadline))
    return true;
  td_error err;
  td_fail_over(&err, TD_SETTING_COMPILE_TIMEOUT, TD_TIMEOUT, "compiling took too long");
  return td_build_fail_with(graph, &err);
}

void td_graph_set_origin(td_graph *graph, td_origin origin) {
  if (graph)
    graph->store->origin = origin;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

void *td_build_alloc(td_graph *graph, size_t count, size_t size) {
  td_error err;
  void *memory = td_arena_alloc(&graph->store->arena, count, size, &err);
  return memory ? memory : td_build_fail_with(graph, &err);
}

static void *copy_array(td_graph *graph, const void *items, size_t count, size_t size) {
  void *copy = count ? td_build_alloc(graph, count, size) : NULL;
  return copy ? memcpy(copy, items, count * size) : NULL;
}

static bool append(td_graph *graph, td_nodes *list, td_node *node) {
  td_error err;
  return node &&
         (TD_PUSH(&graph->store->arena, list, node, &err) || td_build_fail_with(graph, &err));
}

td_node **td_join_nodes(td_graph *graph, td_node *const *first, size_t first_count,
                        td_node *const *second, size_t second_count) {
  td_node **joined = td_build_alloc(graph, first_count + second_count, sizeof(td_node *));
  for (size_t i = 0; joined && i < first_count + second_count; i++)
    joined[i] = i < first_count ? first[i] : second[i - first_count];
  return joined;
}

/* ---- Finding equal nodes --------------------------------------------------------------------- */

typedef struct {
  td_fingerprint fingerprint;
  const td_graph *graph;
} node_key;

static td_node *find_node(const td_graph *graph, node_key key) {
  return td_table_get(&graph->store->nodes, &key, sizeof key);
}

static td_node *insert_node(td_graph *graph, node_key key, td_node *node) {
  td_error err;
  const node_key *kept = copy_array(graph, &key, 1, sizeof key);
  if (!kept || !node)
    return NULL;
  if (!td_table_put(&graph->store->nodes, &graph->store->arena, kept, sizeof key, node, &err))
    return td_build_fail_with(graph, &err);
  return node;
}

static void add_nodes(td_fingerprint *fingerprint, td_node *const *nodes, size_t count) {
  td_fingerprint_add(fingerprint, count);
  for (size_t i = 0; i < count; i++) {
    td_fingerprint_add(fingerprint, nodes[i]->fingerprint.low);
    td_fingerprint_add(fingerprint, nodes[i]->fingerprint.high);
  }
}

static td_fingerprint fingerprint_of(const td_node *node) {
  td_fingerprint fingerprint = {0};
  td_fingerprint_add(&fingerprint, (uint64_t)node->kind << 32 | node->op);
  td_fingerprint_add(&fingerprint,
                     node->weight ? td_weight_id(node->weight) : (uintptr_t)node->routine);
  td_fingerprint_add_bytes(&fingerprint, node->attributes, node->attribute_size);
  for (size_t i = 0; i < node->result_count; i++) {
    const td_type *type = &node->result_types[i];
    td_fingerprint_add(&fingerprint, type->dtype);
    td_fingerprint_add_bytes(&fingerprint, type->dims, (size_t)type->rank * sizeof *type->dims);
  }
  add_nodes(&fingerprint, node->operands, node->operand_count);
  for (size_t i = 0; i < node->body_count; i++) {
    const td_graph *body = node->bodies[i];
    add_nodes(&fingerprint, body->parameters.items, body->parameters.count);
    add_nodes(&fingerprint, body->results.items, body->results.count);
    add_nodes(&fingerprint, body->effects.items, body->effects.count);
  }
  return fingerprint;
}

/* ---- Making nodes ---------------------------------------------------------------------------- */

static bool has_effects(const td_node *node) {
  for (size_t i = 0; i < node->body_count; i++)
    if (node->bodies[i]->effects.count)
      return true;
  return false;
}

static bool varies(const td_node *node) {
  for (size_t i = 0; i < node->operand_count; i++)
    if (!td_is_constant(node->operands[i]))
      return true;
  return node->kind == TD_NODE_PARAMETER || has_effects(node);
}

/* Gives node its own array of operands: the draft's as graph sees them, then the captures. */
static bool complete_operands(td_graph *graph, td_node *node) {
  size_t count = node->operand_count;
  for (size_t i = 0; i < node->body_count; i++)
    count += node->bodies[i]->captures.count;
  td_node **operands = td_build_alloc(graph, count, sizeof(td_node *));
  if (!operands)
    return false;
  size_t next = 0;
  for (size_t i = 0; i < node->operand_count; i++)
    operands[next++] = td_build_capture(graph, node->operands[i]);
  for (size_t i = 0; i < node->body_count; i++)
    for (size_t j = 0; j < node->bodies[i]->captures.count; j++)
      operands[next++] = td_build_capture(graph, node->bodies[i]->captures.items[j]);
  node->operands = operands;
  node->operand_count = count;
  return !has_failed(graph);
}

static td_node *make_permanent(td_graph *graph, const td_node *draft) {
  td_graph_store *store = graph->store;
  if (store->node_count % NODES_PER_CLOCK_CHECK == 0 && !td_build_check_deadline(graph))
    return NULL;
  td_node *node = copy_array(graph, draft, 1, sizeof *draft);
  if (!node)
    return NULL;
  node->id = store->node_count++;
  node->origin = store->origin;
  store->has_loops |= node->kind == TD_NODE_WHILE;
  node->bodies = copy_array(graph, draft->bodies, draft->body_count, sizeof(td_graph *));
  node->result_types = td_has_results(node) ? copy_array(graph, draft->result_types,
                                                         draft->result_count, sizeof(td_type))
                                            : &node->type;
  td_error err;
  if (!node->weight)
    node->attributes = td_build_alloc(graph, node->attribute_size, 1);
  else if (TD_PUSH(&store->arena, &store->weights, node, &err))
    td_weight_retain(node->weight);
  else
    return td_build_fail_with(graph, &err);
  if (has_failed(graph))
    return NULL;
  if (node->attribute_size)
    memcpy((void *)node->attributes, draft->attributes, node->attribute_size);
  if (has_effects(node))
    td_graph_add_effect(graph, node);
  return node;
}

td_node *td_intern(td_graph *graph, const td_node *draft) {
  if (!graph || has_failed(graph))
    return NULL;
  td_node node = *draft;
  if (!td_has_results(&node)) {
    node.result_types = &node.type;
    node.result_count = 1;
  }
  for (size_t i = 0; i < node.result_count; i++)
    if (!td_check_type(graph, &node.result_types[i]))
      return NULL;
  /* With every empty value a constant, no pass or kernel has to produce one. */
  if (!td_has_results(&node) && node.kind > TD_NODE_CONSTANT && td_type_elements(&node.type) == 0)
    return td_build_constant(graph, &node.type, NULL);
  if (!complete_operands(graph, &node))
    return NULL;
  node.graph = varies(&node) ? graph : NULL;
  node.fingerprint = fingerprint_of(&node);
  node_key key = {node.fingerprint, node.graph};
  td_node *equal = find_node(graph, key);
  return equal ? equal : insert_node(graph, key, make_permanent(graph, &node));
}

td_node *td_build_copy(td_graph *graph, const td_node *model, td_node *const *operands,
                       td_graph *const *bodies) {
  td_node draft = *model;
  draft.operands = (td_node **)operands;
  draft.operand_count = td_first_capture(model, 0);
  draft.bodies = (td_graph **)bodies;
  for (size_t i = 0; i < draft.operand_count; i++)
    if (!operands[i])
      return NULL;
  for (size_t i = 0; i < draft.body_count; i++)
    if (!bodies[i])
      return NULL;
  if (model->kind == TD_NODE_VIEW)
    return td_build_view(graph, operands[0], &model->type, model->view);
  return td_intern(graph, &draft);
}

/* ---- Functions ------------------------------------------------------------------------------- */

td_graph *td_build_body(td_graph *parent) {
  td_graph *body = parent ? td_build_alloc(parent, 1, sizeof *body) : NULL;
  if (body)
    *body = (td_graph){.store = parent->store, .parent = parent};
  return body;
}

static td_node *add_parameter(td_graph *graph, const td_type *type) {
  int64_t index = (int64_t)graph->parameters.count;
  td_node *parameter = td_intern(graph, &(td_node){.kind = TD_NODE_PARAMETER,
                                                   .type = *type,
                                                   .index = &index,
                                                   .attribute_size = sizeof index});
  return append(graph, &graph->parameters, parameter) ? parameter : NULL;
}

td_node *td_build_parameter(td_graph *graph, const td_type *type) {
  if (!graph || graph->captures.count)
    return td_build_fail(graph, TD_INTERNAL, "a parameter was added after a capture");
  return add_parameter(graph, type);
}

td_node *td_build_capture(td_graph *graph, td_node *value) {
  if (!graph || !value)
    return NULL;
  if (td_is_constant(value) || value->graph == graph)
    return value;
  if (!graph->parent || td_has_results(value))
    return td_build_fail(graph, TD_INVALID, "a value is used outside the region that defines it");
  td_node *outer = td_build_capture(graph->parent, value);
  if (!outer)
    return NULL;
  node_key key = {{.low = outer->id}, graph};
  td_node *inner = find_node(graph, key);
  if (inner)
    return inner;
  inner = add_parameter(graph, &outer->type);
  return append(graph, &graph->captures, outer) ? insert_node(graph, key, inner) : NULL;
}

void td_graph_add_result(td_graph *graph, td_node *value) {
  if (td_check_values(graph, &value, 1))
    append(graph, &graph->results, td_build_capture(graph, value));
}

void td_graph_add_effect(td_graph *graph, td_node *routine) {
  if (graph)
    append(graph, &graph->effects, routine);
}

/* ---- Checks ---------------------------------------------------------------------------------- */

bool td_check_values(td_graph *graph, td_node *const *nodes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!nodes || !nodes[i])
      return td_build_fail(graph, TD_INTERNAL, "an operand is missing");
    if (td_has_results(nodes[i]))
      return td_build_fail(graph, TD_INTERNAL, "a node with several results was used as a value");
  }
  return graph != NULL;
}

bool td_check_type(td_graph *graph, const td_type *type) {
  td_error err;
  return graph && (td_type_check(type, &err) || td_build_fail_with(graph, &err));
}

bool td_check_same_dtype(td_graph *graph, const td_node *a, const td_node *b) {
  return td_require(graph, a->type.dtype == b->type.dtype, "element types differ: %s and %s",
                    td_type_text(&a->type).text, td_type_text(&b->type).text);
}

bool td_check_axis(td_graph *graph, const char *what, int64_t axis, int rank) {
  return td_require(graph, axis >= 0 && axis < rank,
                    "%s: dimension %" PRId64 " is out of range for rank %d", what, axis, rank);
}

bool td_take_axes(td_graph *graph, const char *what, const td_axes *axes, int rank,
                  uint32_t *taken) {
  if (!td_require(graph, axes->count >= 0 && axes->count <= rank,
                  "%s: %" PRId64 " dimensions are too many for rank %d", what, axes->count, rank))
    return false;
  for (int64_t i = 0; i < axes->count; i++) {
    int64_t axis = axes->at[i];
    if (!td_check_axis(graph, what, axis, rank) ||
        !td_require(graph, !(*taken >> axis & 1), "%s: dimension %" PRId64 " is used twice", what,
                    axis))
      return false;
    *taken |= 1U << axis;
  }
  return true;
}

td_axes td_clean_axes(const td_axes *axes) {
  td_axes clean = {.count = axes->count};
  memcpy(clean.at, axes->at, td_min((size_t)axes->count, TD_MAX_RANK) * sizeof *clean.at);
  return clean;
}

/* The length that count elements cover when they stand step apart. */
static bool dilated_length(int64_t count, int64_t step, int64_t *length) {
  *length = 0;
  if (count == 0)
    return true;
  if (__builtin_mul_overflow(count - 1, step, length) || *length >= TD_MAX_ELEMENTS)
    return false;
  ++*length;
  return true;
}

static bool is_within_limit(int64_t value) {
  return value >= -TD_MAX_ELEMENTS && value <= TD_MAX_ELEMENTS;
}

bool td_window_positions(td_graph *graph, const td_window_axis *window, int64_t size,
                         int64_t *positions) {
  if (!td_require(graph,
                  window->size >= 0 && window->stride > 0 && window->dilation > 0 &&
                      window->input_dilation > 0,
                  "window sizes, strides and dilations must be positive"))
    return false;
  int64_t input;
  int64_t extent;
  if (!is_within_limit(window->stride) || !is_within_limit(window->pad_low) ||
      !is_within_limit(window->pad_high) || !is_within_limit(window->dilation) ||
      !is_within_limit(window->input_dilation) ||
      !dilated_length(size, window->input_dilation, &input) ||
      !dilated_length(window->size, window->dilation, &extent))
    return td_build_fail(graph, TD_LIMIT, "a window or its padding is over the limit of 2^48");
  int64_t padded = window->pad_low + input + window->pad_high;
  *positions = padded <= 0 || extent > padded ? 0 : (padded - extent) / window->stride + 1;
  return true;
}
