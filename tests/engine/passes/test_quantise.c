/* Products at the precision int8, against the reference evaluator in f32. test_quantise.py has the
 * bounds on errors, and the values at the edges. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/passes/passes.h"
#include "tests/support/plans.h"

static const double tolerance = 0.02;

static td_node *some_input(td_graph *graph, const td_type *type, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, type);
  return random_between(seed, 0, 1) ? td_build_with_number(graph, TD_OP_MAX, x, 0) : x;
}

static td_node *some_epilogue(td_graph *graph, td_node *sums, uint64_t *seed) {
  int64_t last = sums->type.rank - 1;
  td_node *bias = random_weights(graph, F32_TYPE(sums->type.dims[last]), seed);
  if (random_between(seed, 0, 1))
    sums = td_build_binary(graph, TD_OP_ADD, sums,
                           td_build_broadcast(graph, bias, &sums->type, &last));
  return random_between(seed, 0, 1) ? td_build_with_number(graph, TD_OP_MAX, sums, 0) : sums;
}

static td_node *build_contraction(td_graph *graph, uint64_t *seed) {
  int64_t items = RANDOM_CHOICE(seed, 1, 1, 2), rows = RANDOM_CHOICE(seed, 1, 7, 19);
  int64_t depth = RANDOM_CHOICE(seed, 130, 161, 192), columns = RANDOM_CHOICE(seed, 129, 144);
  td_node *x = some_input(graph, F32_TYPE(items, rows, depth), seed);
  td_node *w = random_weights(graph, F32_TYPE(items, depth, columns), seed);
  return some_epilogue(graph, td_build_contract(graph, x, w), seed);
}

static td_node *build_weights_on_the_left(td_graph *graph, uint64_t *seed) {
  td_node *w = random_weights(graph, F32_TYPE(150, 140), seed);
  return td_build_contract(graph, w, some_input(graph, F32_TYPE(140, 9), seed));
}

static td_node *build_convolution(td_graph *graph, uint64_t *seed) {
  int64_t size = RANDOM_CHOICE(seed, 1, 2, 3), groups = RANDOM_CHOICE(seed, 1, 1, 2);
  int64_t depth = size == 1 ? 128 : 40;
  td_convolution convolution = {.groups = groups};
  for (int axis = 0; axis < 2; axis++)
    convolution.window[axis] = (td_window_axis){.stride = size == 3 ? 2 : 1,
                                                .dilation = 1,
                                                .input_dilation = 1,
                                                .pad_low = size / 2,
                                                .pad_high = size / 3};
  td_node *x = some_input(graph, F32_TYPE(RANDOM_CHOICE(seed, 1, 2), 4, 5, groups * depth), seed);
  td_node *w = random_weights(graph, F32_TYPE(size, size, depth, groups * 112), seed);
  return some_epilogue(graph, td_build_convolve(graph, x, w, &convolution), seed);
}

static td_node *build_three_projections(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, F32_TYPE(12, 160));
  td_node *parts[3];
  for (size_t i = 0; i < TD_COUNT_OF(parts); i++)
    parts[i] = td_build_contract(graph, x, random_weights(graph, F32_TYPE(160, 160), seed));
  return td_build_concatenate(graph, parts, TD_COUNT_OF(parts), 0);
}

/* Portable C always has a method for bytes. The caller destroys the graph. */
static td_graph *optimised_for_portable_c(graph_builder *build, uint64_t seed) {
  size_t last = 0;
  while (td_usable_kernels(last + 1))
    last++;
  td_error err;
  td_graph *graph = td_graph_create(&err);
  td_graph_add_result(graph, build(graph, &seed));
  assert_true(td_optimise(graph, td_usable_kernels(last), TD_PRECISION_INT8, &err));
  return graph;
}

static void check_quantised(graph_builder *build, uint64_t seed) {
  td_graph *graph = optimised_for_portable_c(build, seed);
  td_product_counts counts = {0};
  assert_true(td_count_products(graph, &counts, &(td_error){0}));
  assert_int_equal(counts.narrow_products, counts.products);
  td_graph_destroy(graph);
  check_at_precision(TD_PRECISION_INT8, build, seed, tolerance);
}

static void contractions_are_close_and_keep_their_bits_in_a_batch(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 8; seed++)
    check_quantised(build_contraction, seed);
  check_quantised(build_weights_on_the_left, 0);
}

static void convolutions_are_close_and_keep_their_bits_in_a_batch(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 10; seed++)
    check_quantised(build_convolution, seed);
}

static void products_of_one_input_quantise_it_once(void **state) {
  (void)state;
  check_quantised(build_three_projections, 0);
  td_graph *graph = optimised_for_portable_c(build_three_projections, 0);
  td_nodes nodes;
  assert_true(td_graph_list(&graph->store->arena, graph, &nodes, &(td_error){0}));
  size_t quantisers = 0;
  for (size_t i = 0; i < nodes.count; i++)
    quantisers += nodes.items[i]->kind == TD_NODE_ROUTINE && !td_is_constant(nodes.items[i]);
  assert_int_equal(quantisers, 1);
  td_graph_destroy(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(contractions_are_close_and_keep_their_bits_in_a_batch),
      cmocka_unit_test(convolutions_are_close_and_keep_their_bits_in_a_batch),
      cmocka_unit_test(products_of_one_input_quantise_it_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
