/* Steps that hand a whole node to a library routine or to the reference evaluator. */
#include <string.h>

#include "engine/base/error.h"
#include "engine/graph/evaluate.h"
#include "engine/graph/routines/routines.h"
#include "engine/passes/rewrite.h"
#include "engine/runtime/steps/steps.h"

enum { BRIEF_FLOPS = 10000 };

typedef struct {
  td_step step;
  const td_node *node;
  const td_slot *operands, *results;
  const td_buffer *tensors; /* room to describe them all as td_tensor */
  const td_buffer *scratch;
  const td_kernels *kernels;
  bool is_brief; /* known to be over too soon to be worth reading the clock */
} library_step;

static void describe(const td_frame *frame, size_t request, const td_slot *slots, size_t count,
                     td_tensor *tensors) {
  for (size_t i = 0; i < count; i++)
    tensors[i] = (td_tensor){slots[i].type, td_slot_address(frame, &slots[i], request)};
}

static bool run_library_step(const td_step *base, const td_frame *frame, td_error *err) {
  const library_step *step = (const library_step *)base;
  const td_node *node = step->node;
  td_tensor *inputs = (td_tensor *)td_address(frame, step->tensors, 0);
  td_tensor *outputs = inputs + node->operand_count;
  const td_deadline *deadline = step->is_brief ? NULL : frame->deadline;
  td_routine_call call = {
      node,        node->attributes, inputs,       outputs, td_address(frame, step->scratch, 0),
      frame->pool, deadline,         step->kernels};
  for (size_t request = 0; request < frame->requests; request++) {
    describe(frame, request, step->operands, node->operand_count, inputs);
    describe(frame, request, step->results, node->result_count, outputs);
    bool ok = base->is_reference ? td_evaluate_node(node, inputs, outputs, deadline, err)
                                 : node->routine->run(&call, err);
    if (!ok || (!step->is_brief && !td_check_deadline(frame, err)))
      return false;
  }
  return true;
}

/* A copy of node that the plan owns, reading parameter i where node reads operand i. */
static const td_node *detach(td_planner *planner, const td_node *node) {
  td_graph *stage = td_build_body(planner->owner);
  td_node **parameters = TD_NEW(&planner->temporary, td_node *, node->operand_count, planner->err);
  if (!parameters)
    return NULL;
  for (size_t i = 0; i < node->operand_count; i++)
    parameters[i] = td_build_parameter(stage, &node->operands[i]->type);
  const td_node *copy =
      td_graph_ok(planner->owner, planner->err) ? td_clone_node(stage, node, parameters) : NULL;
  return td_graph_ok(planner->owner, planner->err) ? copy : NULL;
}

static bool plan_library_step(td_planner *planner, td_node *node, const char *kernel) {
  library_step *step = TD_NEW(planner->arena, library_step, 1, planner->err);
  const td_node *copy = step ? detach(planner, node) : NULL;
  td_node **operands =
      copy ? TD_NEW(&planner->temporary, td_node *, copy->operand_count, planner->err) : NULL;
  if (!operands)
    return false;
  step->step = (td_step){run_library_step, kernel, node->origin, .is_reference = !node->routine};
  step->step.flops = td_fft_flops(node) + td_lapack_flops(node);
  step->is_brief = step->step.flops > 0 && step->step.flops < BRIEF_FLOPS;
  step->node = copy;
  planner->plan->has_library_steps = true;
  step->kernels = planner->target->kernels;
  for (size_t i = 0; i < copy->operand_count; i++) {
    operands[i] = node->operands[*copy->operands[i]->index];
    step->step.bytes += (double)td_type_bytes(&operands[i]->type);
  }
  for (size_t i = 0; i < copy->result_count; i++)
    step->step.bytes += (double)td_type_bytes(&copy->result_types[i]);
  size_t scratch_size =
      copy->routine && copy->routine->scratch_size
          ? copy->routine->scratch_size(copy, td_pool_threads(planner->target->pool))
          : 0;
  step->operands = td_plan_read_all(planner, operands, copy->operand_count);
  step->results = td_plan_write_all(planner, node);
  step->tensors =
      td_plan_temporary(planner, (copy->operand_count + copy->result_count) * sizeof(td_tensor));
  step->scratch = td_plan_temporary(planner, td_min(scratch_size, SIZE_MAX / 4));
  return step->operands && step->results && step->tensors && step->scratch &&
         td_plan_add(planner, &step->step);
}

bool td_plan_routine(td_planner *planner, td_node *node) {
  return plan_library_step(planner, node, node->routine->name);
}

bool td_plan_reference(td_planner *planner, td_node *node) {
  return plan_library_step(planner, node, td_node_kind_names[node->kind]);
}

/* ---- A whole graph on the reference evaluator ------------------------------------------------ */

typedef struct {
  td_step step;
  const td_graph *graph;
  const td_plan *plan;
} graph_step;

static bool run_graph(const td_step *base, const td_frame *frame, td_error *err) {
  const graph_step *step = (const graph_step *)base;
  const td_plan *plan = step->plan;
  td_tensor *inputs = (td_tensor *)td_scratch(frame, 0);
  td_tensor *outputs = inputs + plan->parameter_count;
  for (size_t request = 0; request < frame->requests; request++) {
    describe(frame, request, plan->parameters, plan->parameter_count, inputs);
    if (!td_evaluate_graph(step->graph, inputs, outputs, frame->deadline, err))
      return false;
    for (size_t i = 0; i < plan->result_count; i++) {
      memcpy(td_slot_address(frame, &plan->results[i], request), outputs[i].data,
             td_type_bytes(&outputs[i].type));
      td_tensor_free(&outputs[i]);
    }
  }
  return true;
}

static td_slot *lay_out(td_plan *plan, td_arena *arena, const td_nodes *values, td_storage storage,
                        td_error *err) {
  td_slot *slots = TD_NEW(arena, td_slot, values->count, err);
  td_buffer *buffers = TD_NEW(arena, td_buffer, values->count, err);
  for (size_t i = 0; slots && buffers && i < values->count; i++) {
    size_t size = td_type_bytes(&values->items[i]->type);
    buffers[i] = (td_buffer){storage, {.size = size, .offset = plan->arena_size}, .parameter = i};
    slots[i] = (td_slot){&buffers[i], 0, values->items[i]->type};
    if (storage == TD_IN_ARENA)
      plan->arena_size = td_min(plan->arena_size + td_round_up(size, TD_ALIGNMENT), SIZE_MAX / 2);
  }
  return buffers ? slots : NULL;
}

const td_plan *td_plan_for_reference(td_graph *graph, td_error *err) {
  td_arena *arena = &graph->store->arena;
  td_plan *plan = TD_NEW(arena, td_plan, 1, err);
  graph_step *step = TD_NEW(arena, graph_step, 1, err);
  if (!plan || !step)
    return NULL;
  *step = (graph_step){{run_graph, "reference", .is_reference = true}, graph, plan};
  plan->parameter_count = graph->parameters.count;
  plan->result_count = graph->results.count;
  plan->scratch_size =
      td_round_up((plan->parameter_count + plan->result_count) * sizeof(td_tensor), TD_ALIGNMENT);
  plan->has_loops = true; /* it may have, and nothing here looks */
  plan->parameters = lay_out(plan, arena, &graph->parameters, TD_IN_PARAMETER, err);
  plan->results = lay_out(plan, arena, &graph->results, TD_IN_ARENA, err);
  bool ok = plan->parameters && plan->results && TD_PUSH(arena, &plan->steps, &step->step, err);
  return ok ? plan : NULL;
}
