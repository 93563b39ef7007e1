/* Loops and branches, which run the plans of their bodies for one request at a time. */
#include <string.h>

#include "engine/runtime/steps/steps.h"

typedef struct {
  const td_plan *plan;
  const td_slot *captures;
  td_buffer *memory; /* for its arena, then the addresses of its parameters */
} planned_body;

typedef struct {
  td_step step;
  planned_body *bodies;
  size_t body_count;
  const td_slot *results; /* a loop's carried values live in these throughout */
  size_t result_count, carried_count;
  td_slot index;      /* of a case */
  td_buffer **staged; /* for each carried value: NULL, or room for a copy of its next value */
} control_step;

static td_frame enter_body(const control_step *step, size_t index, const td_frame *frame,
                           size_t request) {
  const planned_body *body = &step->bodies[index];
  td_frame inner = *frame;
  inner.requests = 1;
  inner.arena = td_address(frame, body->memory, 0);
  void **parameters = (void **)(inner.arena + body->plan->arena_size);
  for (size_t i = 0; i < body->plan->parameter_count; i++)
    parameters[i] = td_slot_address(
        frame,
        i < step->carried_count ? &step->results[i] : &body->captures[i - step->carried_count],
        request);
  inner.parameters = parameters;
  return inner;
}

/* Copies a body's results into the step's. One that the body updated in place is there already. */
static void leave_body(const control_step *step, const td_plan *plan, const td_frame *inner,
                       const td_frame *frame, size_t request) {
  for (size_t i = 0; i < step->carried_count; i++)
    if (step->staged[i])
      memcpy(td_address(frame, step->staged[i], 0), td_slot_address(inner, &plan->results[i], 0),
             step->staged[i]->life.size);
  for (size_t i = 0; i < step->result_count; i++) {
    bool staged = i < step->carried_count && step->staged[i];
    const char *from = staged ? td_address(frame, step->staged[i], 0)
                              : td_slot_address(inner, &plan->results[i], 0);
    char *to = td_slot_address(frame, &step->results[i], request);
    if (to != from)
      memcpy(to, from, step->results[i].buffer->life.size);
  }
}

static bool run_loop(const control_step *step, const td_frame *frame, size_t request,
                     td_error *err) {
  const td_plan *condition = step->bodies[0].plan;
  const td_plan *body = step->bodies[1].plan;
  td_frame testing = enter_body(step, 0, frame, request);
  td_frame looping = enter_body(step, 1, frame, request);
  while (true) {
    if (!td_plan_run(condition, &testing, NULL, err))
      return false;
    if (!*td_slot_address(&testing, condition->results, 0))
      return true;
    if (!td_plan_run(body, &looping, NULL, err))
      return false;
    leave_body(step, body, &looping, frame, request);
    looping.is_odd_iteration = !looping.is_odd_iteration;
  }
}

static bool run_while(const td_step *base, const td_frame *frame, td_error *err) {
  for (size_t request = 0; request < frame->requests; request++)
    if (!run_loop((const control_step *)base, frame, request, err))
      return false;
  return true;
}

static bool run_case(const td_step *base, const td_frame *frame, td_error *err) {
  const control_step *step = (const control_step *)base;
  for (size_t request = 0; request < frame->requests; request++) {
    /* A negative index becomes a large one, and so takes the default too. */
    size_t index = (size_t)td_load_integer(TD_I32, td_slot_address(frame, &step->index, request));
    index = td_min(index, step->body_count - 1);
    td_frame inner = enter_body(step, index, frame, request);
    if (!td_plan_run(step->bodies[index].plan, &inner, NULL, err))
      return false;
    leave_body(step, step->bodies[index].plan, &inner, frame, request);
  }
  return true;
}

/* ---- Planning -------------------------------------------------------------------------------- */

static bool plan_body(td_planner *planner, td_node *node, size_t index, control_step *step) {
  planned_body *body = &step->bodies[index];
  td_graph *graph = node->bodies[index];
  bool updates_carried = node->kind == TD_NODE_WHILE && index == 1;
  body->plan = td_plan_body(planner, graph, updates_carried ? step->carried_count : 0);
  if (!body->plan)
    return false;
  for (size_t i = 0; i < body->plan->steps.count; i++) {
    const td_step *inner = body->plan->steps.items[i];
    step->step.is_reference |= inner->is_reference;
    step->step.flops += inner->flops;
    step->step.bytes += inner->bytes;
  }
  body->captures = td_plan_read_all(planner, node->operands + td_first_capture(node, index),
                                    graph->captures.count);
  body->memory =
      td_plan_temporary(planner, body->plan->arena_size + graph->parameters.count * sizeof(void *));
  return body->captures && body->memory;
}

static control_step *new_step(td_planner *planner, td_node *node, size_t carried_count) {
  control_step *step = TD_NEW(planner->arena, control_step, 1, planner->err);
  planned_body *bodies = TD_NEW(planner->arena, planned_body, node->body_count, planner->err);
  if (!step || !bodies)
    return NULL;
  *step = (control_step){.step = {node->kind == TD_NODE_WHILE ? run_while : run_case,
                                  td_node_kind_names[node->kind], .origin = node->origin},
                         .bodies = bodies,
                         .body_count = node->body_count,
                         .result_count = node->result_count,
                         .carried_count = carried_count};
  for (size_t i = 0; i < node->body_count; i++)
    if (!plan_body(planner, node, i, step))
      return NULL;
  return step;
}

/* A body may return one carried value as the next value of another, as in a swap. That value could
 * be overwritten before it is read, so it is first copied aside. */
static bool stage_swapped_values(td_planner *planner, control_step *step) {
  step->staged = TD_NEW(planner->arena, td_buffer *, step->carried_count, planner->err);
  for (size_t i = 0; step->staged && i < step->carried_count; i++) {
    const td_slot *next = &step->bodies[1].plan->results[i];
    bool swapped = next->buffer->storage == TD_IN_PARAMETER && next->buffer->parameter != i &&
                   next->buffer->parameter < step->carried_count;
    if (!swapped)
      continue;
    step->staged[i] = td_plan_temporary(planner, td_type_bytes(&next->type));
    if (!step->staged[i])
      return false;
  }
  return step->staged != NULL;
}

bool td_plan_while(td_planner *planner, td_node *node) {
  size_t count = node->result_count;
  td_slot *carried = TD_NEW(planner->arena, td_slot, count, planner->err);
  if (!carried)
    return false;
  for (size_t i = 0; i < count; i++) {
    td_buffer *buffer = td_plan_take_over(planner, node, i, node->operands[i]);
    if (!buffer)
      return false;
    carried[i] = (td_slot){buffer, 0, node->result_types[i]};
  }
  for (size_t i = 0; i < count; i++)
    if (!td_plan_touch(planner, carried[i].buffer))
      return false;
  control_step *step = new_step(planner, node, count);
  if (!step)
    return false;
  step->results = carried;
  planner->plan->has_loops = true;
  return stage_swapped_values(planner, step) && td_plan_add(planner, &step->step);
}

bool td_plan_case(td_planner *planner, td_node *node) {
  control_step *step = new_step(planner, node, 0);
  if (!step)
    return false;
  planner->plan->has_branches = true;
  step->index = td_plan_read_dense(planner, node->operands[0]);
  step->results = td_plan_write_all(planner, node);
  return step->index.buffer && step->results && td_plan_add(planner, &step->step);
}
