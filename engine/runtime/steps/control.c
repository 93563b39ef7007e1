/* Loops and branches. They run one request at a time, as compact programs (runtime/linker.h). */
#include "engine/runtime/linker.h"
#include "engine/runtime/steps/steps.h"

typedef struct {
  const td_slot *captures;
  td_buffer *arena;
} planned_body;

typedef struct {
  td_step step;
  planned_body *bodies;   /* beside step.bodies */
  const td_slot *results; /* a loop's carried values live in these throughout */
  size_t result_count, carried_count;
  td_slot index;      /* of a case */
  td_buffer **staged; /* for each carried value: NULL, or room for a copy of its next value */

  /* Only for one that is not nested, and so is run rather than linked into another. */
  td_buffer *program;
  const td_instruction_kernels *kernels;
} control_step;

/* ---- Linking --------------------------------------------------------------------------------- */

/* Links a body's steps, and returns their frame. */
static td_frame *link_body(const control_step *step, size_t index, const td_frame *frame,
                           size_t request, td_linker *linker) {
  const td_plan *plan = step->step.bodies[index];
  const planned_body *body = &step->bodies[index];
  void **parameters = td_link_data(linker, plan->parameter_count * sizeof(void *));
  for (size_t i = 0; i < plan->parameter_count; i++) {
    bool is_carried = i < step->carried_count;
    const td_slot *slot = is_carried ? &step->results[i] : &body->captures[i - step->carried_count];
    parameters[i] = td_slot_address(frame, slot, request);
  }
  td_frame *inner = td_link_data(linker, sizeof *inner);
  *inner = *frame;
  inner->requests = 1;
  inner->arena = td_address(frame, body->arena, 0);
  inner->parameters = parameters;
  td_link_plan(linker, plan, inner);
  return inner;
}

/* Copies a body's results into the step's. One that the body updated in place is there already. */
static void link_results(const control_step *step, const td_plan *plan, const td_frame *inner,
                         const td_frame *frame, size_t request, td_linker *linker) {
  for (size_t i = 0; i < step->carried_count; i++)
    if (step->staged[i])
      td_link_move(linker, td_address(frame, step->staged[i], 0),
                   td_slot_address(inner, &plan->results[i], 0), step->staged[i]->life.size);
  for (size_t i = 0; i < step->result_count; i++) {
    bool staged = i < step->carried_count && step->staged[i];
    const char *from = staged ? td_address(frame, step->staged[i], 0)
                              : td_slot_address(inner, &plan->results[i], 0);
    td_link_move(linker, td_slot_address(frame, &step->results[i], request), from,
                 td_type_bytes(&step->results[i].type));
  }
}

/* The most that those two functions take for a body, with two instructions to enter and leave. */
static size_t size_of_body(const control_step *step, const td_plan *plan) {
  return td_size_of_linked_data(plan->parameter_count * sizeof(void *)) +
         td_size_of_linked_data(sizeof(td_frame)) + td_size_of_linked_plan(plan) +
         td_size_of_instructions(step->carried_count + step->result_count + 2);
}

/* The empty statement keeps this a branch, which a CPU predicts. It would wait for a choice between
 * two addresses, and so could not start on an iteration before the last one's test was done. */
static const td_instruction *leave_if_false(const td_instruction *self) {
  if (*(const bool *)self->in[0])
    return td_go_on(self);
  __asm__ volatile("");
  return self->detail;
}

static void link_while(const td_step *base, const td_frame *frame, size_t request,
                       td_linker *linker) {
  const control_step *step = (const control_step *)base;
  const td_instruction *start = linker->next;
  size_t cost_before_ns = linker->cost_ns;
  const td_frame *testing = link_body(step, 0, frame, request, linker);
  const void *goes_on = td_slot_address(testing, base->bodies[0]->results, 0);
  td_instruction *test = td_link(linker, (td_instruction){leave_if_false, .in = {goes_on}});
  td_frame *looping = link_body(step, 1, frame, request, linker);
  link_results(step, base->bodies[1], looping, frame, request, linker);
  td_link_loop_end(linker, start, looping, linker->cost_ns - cost_before_ns);
  test->detail = linker->next;
}

/* A negative index becomes a large one, and so takes the last branch too. */
static const td_instruction *choose_branch(const td_instruction *self) {
  const td_instruction *const *starts = self->in[1];
  return starts[td_min(*(const uint32_t *)self->in[0], self->count - 1)];
}

static void link_case(const td_step *base, const td_frame *frame, size_t request,
                      td_linker *linker) {
  const control_step *step = (const control_step *)base;
  td_instruction **starts = td_link_data(linker, base->body_count * sizeof(td_instruction *));
  const void *index = td_slot_address(frame, &step->index, request);
  td_link(linker,
          (td_instruction){choose_branch, .in = {index, starts}, .count = base->body_count});
  for (size_t i = 0; i < base->body_count; i++) {
    if (i > 0)
      td_link_jump(linker);
    starts[i] = linker->next;
    const td_frame *inner = link_body(step, i, frame, request, linker);
    link_results(step, base->bodies[i], inner, frame, request, linker);
  }
  for (size_t i = 1; i < base->body_count; i++)
    starts[i][-1].detail = linker->next; /* the jump that ends the branch before */
}

static bool run_control(const td_step *base, const td_frame *frame, td_error *err) {
  const control_step *step = (const control_step *)base;
  void *program = td_address(frame, step->program, 0);
  for (size_t request = 0; request < frame->requests; request++)
    if (!td_link_and_run(base, frame, request, step->kernels, program, err))
      return false;
  return true;
}

/* ---- Planning -------------------------------------------------------------------------------- */

static const td_plan *plan_body(td_planner *planner, td_node *node, size_t index,
                                control_step *step) {
  td_graph *graph = node->bodies[index];
  bool is_loop = node->kind == TD_NODE_WHILE;
  const td_plan *plan =
      td_plan_body(planner, graph, is_loop && index == 1 ? step->carried_count : 0, is_loop);
  if (!plan)
    return NULL;
  for (size_t i = 0; i < plan->steps.count; i++) {
    const td_step *inner = plan->steps.items[i];
    step->step.is_reference |= inner->is_reference;
    step->step.flops += inner->flops;
    step->step.bytes += inner->bytes;
  }
  step->step.link_size += size_of_body(step, plan);
  planned_body *body = &step->bodies[index];
  body->captures = td_plan_read_all(planner, node->operands + td_first_capture(node, index),
                                    graph->captures.count);
  body->arena = td_plan_temporary(planner, plan->arena_size);
  return body->captures && body->arena ? plan : NULL;
}

static control_step *new_step(td_planner *planner, td_node *node, size_t carried_count) {
  control_step *step = TD_NEW(planner->arena, control_step, 1, planner->err);
  planned_body *bodies = TD_NEW(planner->arena, planned_body, node->body_count, planner->err);
  const td_plan **plans = TD_NEW(planner->arena, const td_plan *, node->body_count, planner->err);
  if (!step || !bodies || !plans)
    return NULL;
  *step = (control_step){.step = {run_control, td_node_kind_names[node->kind], node->origin,
                                  .link = node->kind == TD_NODE_WHILE ? link_while : link_case,
                                  .bodies = plans, .body_count = node->body_count},
                         .bodies = bodies,
                         .result_count = node->result_count,
                         .carried_count = carried_count,
                         .kernels = planner->target->kernels->instructions};
  for (size_t i = 0; i < node->body_count; i++) {
    plans[i] = plan_body(planner, node, i, step);
    if (!plans[i])
      return NULL;
  }
  return step;
}

static bool add_step(td_planner *planner, control_step *step) {
  if (!planner->is_nested) {
    step->program = td_plan_temporary(planner, td_size_of_program(&step->step));
    if (!step->program)
      return false;
  }
  return td_plan_add(planner, &step->step);
}

/* A body may return one carried value as the next value of another, as in a swap. That value could
 * be overwritten before it is read, so it is first copied aside. */
static bool stage_swapped_values(td_planner *planner, control_step *step) {
  step->staged = TD_NEW(planner->arena, td_buffer *, step->carried_count, planner->err);
  for (size_t i = 0; step->staged && i < step->carried_count; i++) {
    const td_slot *next = &step->step.bodies[1]->results[i];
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
  return stage_swapped_values(planner, step) && add_step(planner, step);
}

bool td_plan_case(td_planner *planner, td_node *node) {
  control_step *step = new_step(planner, node, 0);
  if (!step)
    return false;
  step->step.link_size += td_size_of_linked_data(node->body_count * sizeof(td_instruction *));
  planner->plan->has_branches = true;
  step->index = td_plan_read_dense(planner, node->operands[0]);
  step->results = td_plan_write_all(planner, node);
  return step->index.buffer && step->results && add_step(planner, step);
}
