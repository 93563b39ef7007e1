#include "tests/support/plans.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "engine/graph/evaluate.h"
#include "engine/passes/passes.h"
#include "engine/runtime/planner.h"

enum { BATCH = 3, MAX_INPUTS = 8 };

static td_error err;

#define assert_ok(condition)       \
  do {                             \
    if (!(condition))              \
      fail_msg("%s", err.message); \
  } while (0)

/* A complex number has two. */
static size_t count_parts(const td_type *type) {
  return td_type_elements(type) * (td_dtype_is(type->dtype, TD_COMPLEX) ? 2 : 1);
}

static td_tensor random_tensor(const td_type *type, double unit, uint64_t *seed) {
  td_tensor tensor;
  assert_ok(td_tensor_alloc(&tensor, type, &err));
  td_dtype part = td_dtype_part(type->dtype);
  for (size_t i = 0; i < count_parts(type); i++) {
    char *element = (char *)tensor.data + i * td_dtype_size(part);
    if (td_dtype_is(part, TD_FLOAT))
      td_store_float(part, element, unit * (double)random_between(seed, -3, 3));
    else
      td_store_integer(part, element, random_between(seed, -3, 3));
  }
  return tensor;
}

td_node *random_weights(td_graph *graph, const td_type *type, uint64_t *seed) {
  td_tensor values = random_tensor(type, 1, seed);
  td_blob *blob = td_blob_create(td_type_bytes(type), &err);
  assert_ok(blob);
  memcpy(blob->data, values.data, blob->size);
  td_weight *weight = td_weight_create(blob, &err);
  assert_ok(weight);
  td_node *node = td_build_weight(graph, type, weight);
  td_weight_release(weight);
  td_blob_release(blob);
  td_tensor_free(&values);
  return node;
}

static td_graph *make_graph(graph_builder *build, uint64_t seed) {
  td_graph *graph = td_graph_create(&err);
  assert_ok(graph);
  td_graph_add_result(graph, build(graph, &seed));
  assert_ok(td_graph_ok(graph, &err));
  return graph;
}

typedef struct {
  td_tensor inputs[MAX_INPUTS];
} request;

/* Returns the last request's result. The memory starts out as NaNs, to show what is read unset. */
static td_tensor run(const td_plan *plan, td_pool *pool, const request *requests, size_t count) {
  size_t size = td_frame_size(plan, count, pool);
  void *memory = td_memory_alloc(size, &err);
  assert_ok(memory);
  td_frame frame = td_frame_in(memset(memory, 0xff, size), plan, count, pool);
  for (size_t r = 0; r < count; r++)
    for (size_t i = 0; i < plan->parameter_count; i++)
      memcpy(td_slot_address(&frame, &plan->parameters[i], r), requests[r].inputs[i].data,
             td_type_bytes(&plan->parameters[i].type));
  td_tensor result;
  assert_ok(td_plan_run(plan, &frame, NULL, &err));
  assert_ok(td_tensor_alloc(&result, &plan->results->type, &err));
  memcpy(result.data, td_slot_address(&frame, plan->results, count - 1),
         td_type_bytes(&result.type));
  td_memory_free(memory);
  return result;
}

static double value_at(const td_tensor *tensor, size_t index) {
  td_dtype dtype = td_dtype_part(tensor->type.dtype);
  const char *element = (const char *)tensor->data + index * td_dtype_size(dtype);
  return td_dtype_is(dtype, TD_FLOAT) ? td_load_float(dtype, element)
                                      : (double)td_load_integer(dtype, element);
}

static void assert_close(const td_tensor *got, const td_tensor *expected, double tolerance,
                         const char *isa, uint64_t seed) {
  assert_true(td_same_type(&got->type, &expected->type));
  size_t count = count_parts(&expected->type);
  double largest = 0;
  for (size_t i = 0; i < count; i++)
    largest =
        isfinite(value_at(expected, i)) ? fmax(largest, fabs(value_at(expected, i))) : largest;
  for (size_t i = 0; i < count; i++) {
    double a = value_at(got, i);
    double b = value_at(expected, i);
    if (!(a == b || fabs(a - b) <= tolerance * largest || (isnan(a) && isnan(b))))
      fail_msg("seed %llu on %s: element %zu of %s is %g, not %g", (unsigned long long)seed, isa, i,
               td_type_text(&got->type).text, a, b);
  }
}

static void assert_same_bits_in_a_batch(const td_plan *plan, td_pool *pool,
                                        const request *requests) {
  td_tensor alone = run(plan, NULL, &requests[BATCH - 1], 1);
  td_tensor batched = run(plan, pool, requests, BATCH);
  assert_memory_equal(alone.data, batched.data, td_type_bytes(&alone.type));
  td_tensor_free(&alone);
  td_tensor_free(&batched);
}

static plan_summary summarise(const td_plan *plan) {
  plan_summary summary = {.arena_size = plan->arena_size, .weight_bytes = plan->weight_bytes};
  for (size_t i = 0; i < plan->steps.count; i++) {
    summary.flops += plan->steps.items[i]->flops;
    size_t length = strlen(summary.kernels);
    snprintf(summary.kernels + length, sizeof summary.kernels - length, "%s%s%s", i ? " " : "",
             plan->steps.items[i]->is_reference ? "reference:" : "", plan->steps.items[i]->kernel);
  }
  return summary;
}

plan_summary check_against_reference(graph_builder *build, uint64_t seed, double tolerance) {
  return check_on_kernels(td_usable_kernels, build, seed, tolerance);
}

plan_summary check_at_precision(kernel_sets *kernels, td_precision precision, graph_builder *build,
                                uint64_t seed, double tolerance) {
  td_graph *plain = make_graph(build, seed);
  request requests[1 + BATCH] = {0}; /* whole numbers, then fractions */
  uint64_t input_seed = ~seed;
  for (size_t r = 0; r < TD_COUNT_OF(requests); r++)
    for (size_t i = 0; i < plain->parameters.count; i++)
      requests[r].inputs[i] =
          random_tensor(&plain->parameters.items[i]->type, r ? 0.3137 : 1, &input_seed);
  td_tensor expected;
  assert_ok(td_evaluate_graph(plain, requests->inputs, &expected, 0, &err));

  plan_summary summary = {0};
  td_pool *pool = td_pool_create(3, &err);
  for (size_t set = 0; kernels(set); set++) {
    td_constants constants = {0};
    td_target target = {.kernels = kernels(set), .pool = pool, .constants = &constants};
    td_graph *graph = make_graph(build, seed);
    td_graph *owner = td_graph_create(&err);
    assert_ok(td_optimise(graph, target.kernels, precision, &err));
    const td_plan *plan = td_plan_graph(&target, graph, owner, &err);
    assert_ok(plan);
    td_graph_destroy(graph);
    td_constants_free(&constants);

    td_tensor got = run(plan, pool, requests, 1);
    assert_close(&got, &expected, tolerance, target.kernels->isa, seed);
    assert_same_bits_in_a_batch(plan, pool, requests + 1);
    summary = set ? summary : summarise(plan);
    td_tensor_free(&got);
    td_graph_destroy(owner);
  }
  td_pool_destroy(pool);
  td_tensor_free(&expected);
  for (size_t r = 0; r < TD_COUNT_OF(requests); r++)
    for (size_t i = 0; i < MAX_INPUTS; i++)
      td_tensor_free(&requests[r].inputs[i]);
  td_graph_destroy(plain);
  return summary;
}

plan_summary check_on_kernels(kernel_sets *kernels, graph_builder *build, uint64_t seed,
                              double tolerance) {
  return check_at_precision(kernels, TD_PRECISION_F32, build, seed, tolerance);
}
