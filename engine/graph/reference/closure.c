/* Evaluating whole graphs, node by node. */
#include "engine/graph/reference/closure.h"

#include "engine/graph/reference/nodes.h"

/* Values up to this size keep their memory from call to call. */
enum { SMALL_BYTES = 64 };

typedef struct td_closure_step {
  const td_node *node;
  td_tensor *values;               /* one for each of the node's results */
  struct td_closure_step *owner;   /* of values: the step itself, or for a RESULT its operand */
  struct td_closure_step **inputs; /* one for each operand */
  size_t last_use;                 /* the step after which nothing reads values */
  bool is_ready;                   /* values need no computing, in this call or any later one */
} step;

static bool is_small(const td_tensor *value) {
  return td_type_bytes(&value->type) <= SMALL_BYTES;
}

/* ---- Preparing ------------------------------------------------------------------------------- */

static bool prepare_values(td_arena *arena, step *current, td_error *err) {
  const td_node *node = current->node;
  current->is_ready = node->kind == TD_NODE_RESULT || node->kind == TD_NODE_CONSTANT;
  if (node->kind == TD_NODE_RESULT) {
    current->owner = current->inputs[0];
    current->values = &current->owner->values[*node->index];
    return true;
  }
  current->owner = current;
  current->values = TD_NEW(arena, td_tensor, node->result_count, err);
  for (size_t i = 0; current->values && i < node->result_count; i++) {
    td_tensor *value = &current->values[i];
    value->type = node->result_types[i];
    if (node->kind == TD_NODE_CONSTANT)
      value->data = (void *)td_read_constant(node, arena, err);
    else if (is_small(value))
      value->data = td_arena_alloc(arena, 1, SMALL_BYTES, err);
    else
      continue;
    if (!value->data)
      return false;
  }
  return current->values != NULL;
}

static bool prepare_step(td_arena *arena, step *steps, const td_nodes *needed, size_t position,
                         td_error *err) {
  const td_node *node = needed->items[position];
  step *current = &steps[position];
  *current = (step){.node = node, .last_use = position};
  current->inputs = TD_NEW(arena, step *, node->operand_count, err);
  if (!current->inputs)
    return false;
  for (size_t i = 0; i < node->operand_count; i++) {
    current->inputs[i] = &steps[td_position_in(needed, node->operands[i])];
    current->inputs[i]->owner->last_use = position;
  }
  return prepare_values(arena, current, err);
}

td_closure *td_closure_of_graph(td_arena *arena, const td_graph *graph, td_timer *timer,
                                td_error *err) {
  td_nodes needed = {0};
  td_closure *closure = TD_NEW(arena, td_closure, 1, err);
  if (!closure || !td_graph_list(arena, graph, &needed, err))
    return NULL;
  size_t most_operands = 0;
  for (size_t i = 0; i < needed.count; i++)
    most_operands = td_max(most_operands, needed.items[i]->operand_count);
  *closure = (td_closure){
      .arguments = TD_NEW(arena, const void *, graph->parameters.count, err),
      .results = TD_NEW(arena, void *, graph->results.count, err),
      .steps = TD_NEW(arena, step, needed.count, err),
      .step_count = needed.count,
      .outcomes = TD_NEW(arena, const td_tensor *, graph->results.count, err),
      .result_count = graph->results.count,
      .operands = TD_NEW(arena, td_tensor, most_operands, err),
      .timer = timer,
  };
  if (!closure->arguments || !closure->results || !closure->steps || !closure->outcomes ||
      !closure->operands)
    return NULL;
  for (size_t i = 0; i < needed.count; i++)
    if (!prepare_step(arena, closure->steps, &needed, i, err))
      return NULL;
  for (size_t i = 0; i < graph->results.count; i++) {
    step *result = &closure->steps[td_position_in(&needed, graph->results.items[i])];
    result->owner->last_use = needed.count;
    closure->outcomes[i] = result->values;
  }
  return closure;
}

td_closure *td_closure_of_body(td_arena *arena, const td_node *node, size_t body,
                               const td_tensor *operands, td_timer *timer, td_error *err) {
  const td_graph *graph = node->bodies[body];
  td_closure *closure = td_closure_of_graph(arena, graph, timer, err);
  size_t own_count = graph->parameters.count - graph->captures.count;
  const td_tensor *captures = operands + td_first_capture(node, body);
  for (size_t i = 0; closure && i < graph->captures.count; i++)
    closure->arguments[own_count + i] = captures[i].data;
  return closure;
}

/* ---- Calling --------------------------------------------------------------------------------- */

static void release(step *current) {
  if (current->is_ready || current->node->kind == TD_NODE_PARAMETER)
    return;
  for (size_t i = 0; i < current->node->result_count; i++)
    if (!is_small(&current->values[i]))
      td_tensor_free(&current->values[i]);
}

/* A small argument is copied, so that the caller may have a result overwrite it. */
static void take_argument(td_tensor *value, const void *argument) {
  if (is_small(value))
    td_copy_tensor(value, &(td_tensor){.data = (void *)argument});
  else
    value->data = (void *)argument;
}

static bool compute(td_closure *closure, step *current, td_error *err) {
  const td_node *node = current->node;
  bool all_small = true;
  for (size_t i = 0; i < node->result_count; i++) {
    if (is_small(&current->values[i]))
      continue;
    all_small = false;
    if (!td_tensor_alloc(&current->values[i], &node->result_types[i], err))
      return false;
  }
  for (size_t i = 0; i < node->operand_count; i++)
    closure->operands[i] = *current->inputs[i]->values;
  if (!td_reference_node(node, closure->operands, current->values, closure->timer, err))
    return false;
  current->is_ready = all_small && td_is_constant(node);
  return true;
}

static bool run_step(td_closure *closure, size_t position, td_error *err) {
  step *current = &closure->steps[position];
  const td_node *node = current->node;
  if (node->kind == TD_NODE_PARAMETER)
    take_argument(current->values, closure->arguments[*node->index]);
  else if (!current->is_ready && !compute(closure, current, err))
    return false;
  for (size_t i = 0; i < node->operand_count; i++)
    if (current->inputs[i]->owner->last_use == position)
      release(current->inputs[i]->owner);
  return true;
}

bool td_closure_call(td_closure *closure, td_error *err) {
  bool ok = td_timer_count(closure->timer, closure->step_count + 1, err);
  for (size_t i = 0; ok && i < closure->step_count; i++)
    ok = run_step(closure, i, err);
  for (size_t i = 0; ok && i < closure->result_count; i++) {
    size_t size = td_type_bytes(&closure->outcomes[i]->type);
    if (size)
      memcpy(closure->results[i], closure->outcomes[i]->data, size);
  }
  for (size_t i = 0; i < closure->step_count; i++)
    release(&closure->steps[i]);
  return ok;
}

/* ---- Evaluating once ------------------------------------------------------------------------- */

bool td_evaluate_graph(const td_graph *graph, const td_tensor *arguments, td_tensor *results,
                       const td_deadline *deadline, td_error *err) {
  td_arena arena = {0};
  td_timer timer = {.deadline = deadline};
  td_closure *closure = td_closure_of_graph(&arena, graph, &timer, err);
  bool ok = closure != NULL;
  for (size_t i = 0; ok && i < graph->parameters.count; i++)
    closure->arguments[i] = arguments[i].data;
  size_t allocated = 0;
  for (; ok && allocated < graph->results.count; allocated++) {
    ok = td_tensor_alloc(&results[allocated], &graph->results.items[allocated]->type, err);
    closure->results[allocated] = results[allocated].data;
  }
  ok = ok && td_closure_call(closure, err);
  while (!ok && allocated)
    td_tensor_free(&results[--allocated]);
  td_arena_free(&arena);
  return ok;
}

bool td_evaluate_constant(const td_node *node, td_tensor *value, const td_deadline *deadline,
                          td_error *err) {
  if (!td_is_constant(node))
    return td_fail(err, TD_INVALID, "this value is not known until the program runs");
  td_node *result = (td_node *)node;
  td_graph graph = {.results = {.items = &result, .count = 1}};
  return td_evaluate_graph(&graph, &(td_tensor){0}, value, deadline, err);
}
