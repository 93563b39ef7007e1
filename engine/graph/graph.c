/* Creates and destroys graphs, lists their nodes in dependency order, and recognises combiners. */
#include "engine/graph/graph.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/sum.h"

#define AS_NAME(kind, name) name,
const char *const td_node_kind_names[TD_NODE_KIND_COUNT] = {TD_NODE_KINDS(AS_NAME)};

const td_window_axis td_trivial_window = {
    .size = 1, .stride = 1, .dilation = 1, .input_dilation = 1};

bool td_window_is_trivial(const td_window_axis *window) {
  return memcmp(window, &td_trivial_window, sizeof *window) == 0;
}

td_graph *td_graph_create(td_error *err) {
  td_arena arena = {0};
  td_graph_store *store = TD_NEW(&arena, td_graph_store, 1, err);
  td_graph *graph = store ? TD_NEW(&arena, td_graph, 1, err) : NULL;
  if (!graph) {
    td_arena_free(&arena);
    return NULL;
  }
  store->arena = arena;
  graph->store = store;
  return graph;
}

const void *td_read_constant(const td_node *node, td_arena *holder, td_error *err) {
  if (node->data)
    return node->data;
  if (!node->weight) {
    td_fail(err, TD_INTERNAL, "a weight was read after it was released");
    return NULL;
  }
  td_blob *bytes = td_weight_read(node->weight, err);
  const void *data = bytes && td_arena_hold(holder, bytes, err) ? bytes->data : NULL;
  td_blob_release(bytes);
  return data;
}

void td_release_weight(td_node *node) {
  td_weight_release(node->weight);
  node->weight = NULL;
}

void td_graph_destroy(td_graph *graph) {
  if (!graph)
    return;
  for (size_t i = 0; i < graph->store->weights.count; i++)
    td_release_weight(graph->store->weights.items[i]);
  td_arena_free(&graph->store->arena);
}

size_t td_first_capture(const td_node *node, size_t body) {
  size_t first = node->operand_count;
  for (size_t i = body; i < node->body_count; i++)
    first -= node->bodies[i]->captures.count;
  return first;
}

static bool visit(td_arena *arena, td_table *seen, td_node *node, td_nodes *found, td_error *err) {
  return td_table_get(seen, &node->id, sizeof node->id) ||
         (td_table_put(seen, arena, &node->id, sizeof node->id, node, err) &&
          TD_PUSH(arena, found, node, err));
}

static int by_id(const void *left, const void *right) {
  size_t a = (*(td_node *const *)left)->id;
  size_t b = (*(td_node *const *)right)->id;
  return (a > b) - (a < b);
}

bool td_list_needed_until(td_arena *arena, const td_nodes *roots, td_leaf_fn *is_leaf,
                          const void *context, td_nodes *needed, td_error *err) {
  td_table seen = {0};
  *needed = (td_nodes){0};
  for (size_t i = 0; i < roots->count; i++)
    if (!visit(arena, &seen, roots->items[i], needed, err))
      return false;
  for (size_t next = 0; next < needed->count; next++) {
    const td_node *node = needed->items[next];
    size_t count = is_leaf && is_leaf(node, context) ? 0 : node->operand_count;
    for (size_t i = 0; i < count; i++)
      if (!visit(arena, &seen, node->operands[i], needed, err))
        return false;
  }
  if (needed->count)
    qsort(needed->items, needed->count, sizeof(td_node *), by_id);
  return true;
}

bool td_list_needed(td_arena *arena, td_node *const *roots, size_t root_count, td_nodes *needed,
                    td_error *err) {
  td_nodes list = {.items = (td_node **)roots, .count = root_count};
  return td_list_needed_until(arena, &list, NULL, NULL, needed, err);
}

bool td_graph_list(td_arena *arena, const td_graph *graph, td_nodes *needed, td_error *err) {
  size_t results = graph->results.count;
  size_t count = results + graph->effects.count;
  td_node **roots = TD_NEW(arena, td_node *, count, err);
  if (!roots)
    return false;
  for (size_t i = 0; i < count; i++)
    roots[i] = i < results ? graph->results.items[i] : graph->effects.items[i - results];
  return td_list_needed(arena, roots, count, needed, err);
}

size_t td_position_in(const td_nodes *needed, const td_node *node) {
  td_node **found = bsearch(&node, needed->items, needed->count, sizeof(td_node *), by_id);
  return (size_t)(found - needed->items);
}

static bool is_commutative(td_scalar_op op) {
  return op == TD_OP_ADD || op == TD_OP_MULTIPLY || op == TD_OP_MAX || op == TD_OP_MIN ||
         op == TD_OP_AND || op == TD_OP_OR || op == TD_OP_XOR;
}

bool td_combiner_op(const td_graph *combiner, td_scalar_op *op) {
  if (combiner->parameters.count != 2 || combiner->results.count != 1 || combiner->effects.count)
    return false;
  const td_node *result = combiner->results.items[0];
  if (result->kind != TD_NODE_ELEMENTWISE || result->operand_count != 2)
    return false;
  td_node *const *parameters = combiner->parameters.items;
  bool swapped = is_commutative(result->op) && result->operands[0] == parameters[1];
  *op = result->op;
  return result->operands[swapped] == parameters[0] && result->operands[!swapped] == parameters[1];
}

bool td_sums_in_subtotals(const td_node *node) {
  const td_type *type = node->result_types;
  td_scalar_op op;
  bool is_short_and_narrow = node->kind == TD_NODE_SCAN && td_is_narrow_float(type->dtype) &&
                             type->dims[node->scan->axis] <= TD_SUBTOTAL_TERMS;
  return node->result_count == 1 && td_combiner_op(node->bodies[0], &op) &&
         td_is_inexact_sum(op, type->dtype) && !is_short_and_narrow;
}
