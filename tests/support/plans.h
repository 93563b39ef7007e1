/* Holds optimised plans to the reference evaluator. For cmocka tests: a mismatch fails the test. */
#ifndef TD_TESTS_SUPPORT_PLANS_H
#define TD_TESTS_SUPPORT_PLANS_H

#include "engine/graph/build.h"
#include "engine/kernels/kernels.h"
#include "tests/support/seeded.h"

#define F32_TYPE(...) \
  (&(td_type){TD_F32, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

/* Builds a graph's one result. It is called several times, with the same seed. */
typedef td_node *graph_builder(td_graph *graph, uint64_t *seed);

/* A constant of small whole numbers. */
td_node *random_weights(td_graph *graph, const td_type *type, uint64_t *seed);

typedef struct {
  char kernels[1024]; /* of the steps, between spaces, on the best instruction set */
  size_t arena_size, weight_bytes;
  double flops;
} plan_summary;

/* On every instruction set: with small whole numbers as inputs, whose sums are exact in any order,
 * the plan is within tolerance (a share of the largest result) of the reference. With fractions as
 * inputs, it gives the same bits alone on one thread as in a batch on three. */
plan_summary check_against_reference(graph_builder *build, uint64_t seed, double tolerance);

/* The same on other kernels, which are listed as td_usable_kernels lists its own. */
typedef const td_kernels *kernel_sets(size_t set);
plan_summary check_on_kernels(kernel_sets *kernels, graph_builder *build, uint64_t seed,
                              double tolerance);

/* The same where products may round their operands, which the reference never does. */
plan_summary check_at_precision(kernel_sets *kernels, td_precision precision, graph_builder *build,
                                uint64_t seed, double tolerance);

#endif
