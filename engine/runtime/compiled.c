#include "engine/runtime/compiled.h"

#include <math.h>

#include "engine/passes/passes.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/planner.h"

enum {
  MAX_PREFERRED_BATCH_SIZE = 64,
  MAX_PREFERRED_BATCH_BYTES = 64 << 20,
  HAND_OVER_NS = 5000, /* of a batch to a thread */
  STEP_START_NS = 50,
  WEIGHT_BYTES_PER_NS = 30,
  VARIABLE_TO_FIXED_COST = 8, /* in a batch of the preferred size */
};

/* A batch pays its fixed costs once: the hand-over, starting each step, and streaming the weights.
 * Past the size at which those are a small share of its time, a larger one only adds latency. */
static size_t find_preferred_batch_size(const td_plan *plan) {
  if (plan->has_loops)
    return 1;
  double weight_bytes = (double)plan->weight_bytes;
  double fixed_ns =
      HAND_OVER_NS + STEP_START_NS * (double)plan->steps.count + weight_bytes / WEIGHT_BYTES_PER_NS;
  /* The steps' costs include reading the weights, which is not repeated for each request. */
  double each_ns = 1 - weight_bytes / TD_BYTES_PER_NS;
  for (size_t i = 0; i < plan->steps.count; i++)
    each_ns += td_step_cost_ns(plan->steps.items[i]);
  double by_time = VARIABLE_TO_FIXED_COST * fixed_ns / (each_ns > 1 ? each_ns : 1);
  size_t requests = by_time < MAX_PREFERRED_BATCH_SIZE ? (size_t)by_time : MAX_PREFERRED_BATCH_SIZE;

  size_t each_bytes = td_frame_size(plan, 2, NULL) - td_frame_size(plan, 1, NULL) + 1;
  return td_max(td_min(requests, MAX_PREFERRED_BATCH_BYTES / each_bytes), 1);
}

static uint64_t estimate_ns(const td_plan *plan) {
  if (plan->has_loops || plan->has_library_steps)
    return 0;
  double ns = 1;
  for (size_t i = 0; i < plan->steps.count; i++)
    ns += td_step_cost_ns(plan->steps.items[i]);
  return (uint64_t)fmin(ns, 1e15);
}

/* The graph is needed only until it is planned, so it is not made in owner. */
static const td_plan *make_tuned_plan(td_bound_program *program, const td_tensor *key,
                                      const td_compile_options *options, td_constants *constants,
                                      const td_deadline *deadline, td_graph *owner,
                                      td_product_counts *counts, td_error *err) {
  td_target target = {.kernels = options->engine->kernels,
                      .pool = options->engine->pool,
                      .constants = constants,
                      .deadline = deadline};
  td_graph *graph = td_graph_create(err);
  if (!graph)
    return NULL;
  graph->store->deadline = deadline;
  const td_plan *plan = NULL;
  if (td_lower_for_key(program, key, graph, err) &&
      td_optimise(graph, target.kernels, options->precision, err) &&
      td_count_products(graph, counts, err))
    plan = td_plan_graph(&target, graph, owner, err);
  td_graph_destroy(graph);
  return plan;
}

static const td_plan *make_reference_plan(td_bound_program *program, const td_tensor *key,
                                          td_graph *owner, td_error *err) {
  return td_lower_for_key(program, key, owner, err) ? td_plan_for_reference(owner, err) : NULL;
}

static td_compiled *compile_into(td_graph *owner, td_bound_program *program,
                                 const td_tensor *inputs, const td_compile_options *options,
                                 td_constants *constants, const td_deadline *deadline,
                                 td_error *err) {
  td_arena *arena = &owner->store->arena;
  td_tensor *key = td_arena_alloc(arena, td_plan_key_size(&program->key_layout), 1, err);
  if (!key)
    return NULL;
  td_plan_key_copy(&program->key_layout, inputs, key);
  td_product_counts counts = {0};
  const td_plan *plan = options->reference ? make_reference_plan(program, key, owner, err)
                                           : make_tuned_plan(program, key, options, constants,
                                                             deadline, owner, &counts, err);
  if (!plan)
    return NULL;
  td_compiled *compiled = TD_NEW(arena, td_compiled, 1, err);
  if (compiled)
    *compiled = (td_compiled){.plan = plan,
                              .key = key,
                              .product_counts = counts,
                              .preferred_batch_size = find_preferred_batch_size(plan),
                              .estimated_ns = estimate_ns(plan),
                              .references = 1,
                              .owner = owner};
  return compiled;
}

td_compiled *td_compile(td_bound_program *program, const td_tensor *inputs,
                        const td_compile_options *options, td_constants *constants,
                        const td_deadline *deadline, td_error *err) {
  td_graph *owner = td_graph_create(err);
  if (!owner)
    return NULL;
  td_compiled *compiled = compile_into(owner, program, inputs, options, constants, deadline, err);
  if (!compiled)
    td_graph_destroy(owner);
  return compiled;
}

td_compiled *td_compiled_retain(td_compiled *compiled) {
  compiled->references++;
  return compiled;
}

void td_compiled_release(td_compiled *compiled) {
  if (compiled && --compiled->references == 0)
    td_graph_destroy(compiled->owner);
}
