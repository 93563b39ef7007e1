/* The table of node kinds, with the ones that are too short for a file of their own. */
#include "engine/graph/reference/nodes.h"

static bool constant(td_evaluation *run) {
  const void *elements = td_read_constant(run->node, &run->arena, run->err);
  if (elements)
    memcpy(run->results->data, elements, td_type_bytes(&run->node->type));
  return elements != NULL;
}

static bool iota(td_evaluation *run) {
  const td_type *type = &run->node->type;
  int64_t axis = *run->node->axis, strides[TD_MAX_RANK];
  td_row_major_strides(type, strides);
  for (int64_t i = 0, count = (int64_t)td_type_elements(type); i < count; i++) {
    int64_t value = i / strides[axis] % type->dims[axis];
    td_evaluate_scalar(TD_OP_CONVERT, TD_I64, type->dtype, (const void *[]){&value},
                       td_element_at(run->results, i));
    if (!td_count_work(run, 1))
      return false;
  }
  return true;
}

static bool elementwise(td_evaluation *run) {
  const td_node *node = run->node;
  td_dtype from = run->operands[node->op == TD_OP_SELECT].type.dtype;
  for (int64_t i = 0, count = (int64_t)td_type_elements(&node->type); i < count; i++) {
    const void *elements[3] = {0};
    for (size_t operand = 0; operand < node->operand_count; operand++)
      elements[operand] = td_element_at(&run->operands[operand], i);
    td_evaluate_scalar(node->op, from, node->type.dtype, elements, td_element_at(run->results, i));
    if (!td_count_work(run, 1))
      return false;
  }
  return true;
}

/* The results hold the loop's values. The body writes the next ones beside them. */
static bool while_loop(td_evaluation *run) {
  size_t count = run->node->result_count;
  td_closure *condition = td_open_body(run, 0);
  td_closure *body = td_open_body(run, 1);
  if (!condition || !body)
    return false;
  for (size_t i = 0; i < count; i++) {
    const td_tensor *value = &run->results[i];
    td_copy_tensor(value, &run->operands[i]);
    condition->arguments[i] = body->arguments[i] = value->data;
    body->results[i] = td_arena_alloc(&run->arena, 1, td_type_bytes(&value->type), run->err);
    if (!body->results[i])
      return false;
  }
  uint8_t goes_on = 0;
  condition->results[0] = &goes_on;
  while (td_closure_call(condition, run->err)) {
    if (!goes_on)
      return true;
    if (!td_closure_call(body, run->err))
      return false;
    for (size_t i = 0; i < count; i++) {
      td_copy_tensor(&run->results[i], &(td_tensor){.data = body->results[i]});
      if (!td_count_work(run, td_type_bytes(&run->results[i].type) / 64))
        return false;
    }
  }
  return false;
}

static bool branch(td_evaluation *run) {
  size_t chosen = td_min((size_t)td_index_at(run->operands, 0), run->node->body_count - 1);
  td_closure *body = td_open_body(run, chosen);
  for (size_t i = 0; body && i < run->node->result_count; i++)
    body->results[i] = run->results[i].data;
  return body && td_closure_call(body, run->err);
}

static bool routine(td_evaluation *run) {
  const td_routine *library = run->node->routine;
  td_routine_call call = {
      .node = run->node,
      .settings = run->node->attributes,
      .inputs = run->operands,
      .outputs = run->results,
      .kernels = td_choose_kernels("portable", run->err),
      .deadline = run->timer->deadline,
  };
  if (library->scratch_size) {
    call.scratch = td_memory_alloc(library->scratch_size(run->node, 1), run->err);
    if (!call.scratch)
      return false;
  }
  bool ok = library->run(&call, run->err);
  td_memory_free(call.scratch);
  return ok && td_count_work(run, TD_TIMER_INTERVAL);
}

static td_reference_fn *const evaluators[TD_NODE_KIND_COUNT] = {
    [TD_NODE_CONSTANT] = constant,
    [TD_NODE_IOTA] = iota,
    [TD_NODE_ELEMENTWISE] = elementwise,
    [TD_NODE_VIEW] = td_reference_view,
    [TD_NODE_PAD] = td_reference_pad,
    [TD_NODE_CONCATENATE] = td_reference_concatenate,
    [TD_NODE_DYNAMIC_SLICE] = td_reference_dynamic_slice,
    [TD_NODE_DYNAMIC_UPDATE] = td_reference_dynamic_update,
    [TD_NODE_GATHER] = td_reference_gather,
    [TD_NODE_CONTRACT] = td_reference_contract,
    [TD_NODE_CONVOLVE] = td_reference_convolve,
    [TD_NODE_SCATTER] = td_reference_scatter,
    [TD_NODE_REDUCE] = td_reference_reduce,
    [TD_NODE_WINDOW] = td_reference_window,
    [TD_NODE_SCAN] = td_reference_scan,
    [TD_NODE_SORT] = td_reference_sort,
    [TD_NODE_WHILE] = while_loop,
    [TD_NODE_CASE] = branch,
    [TD_NODE_ROUTINE] = routine,
};

bool td_reference_node(const td_node *node, const td_tensor *operands, const td_tensor *results,
                       td_timer *timer, td_error *err) {
  if (node->kind < TD_NODE_WHILE && td_type_elements(&results->type) == 0)
    return true;
  td_evaluation run = {node, operands, results, .timer = timer, .err = err};
  bool ok = evaluators[node->kind](&run);
  td_arena_free(&run.arena);
  if (!ok && !err->location.line)
    err->location = node->origin.location;
  return ok;
}

bool td_evaluate_node(const td_node *node, const td_tensor *operands, const td_tensor *results,
                      const td_deadline *deadline, td_error *err) {
  return td_reference_node(node, operands, results, &(td_timer){.deadline = deadline}, err);
}
