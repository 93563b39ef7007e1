/* Products at the precision int8, against the reference evaluator in f32. test_quantise.py has the
 * bounds on errors, and the values at the edges. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/kernels/product_method.h"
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
  int64_t items = RANDOM_CHOICE(seed, 1, 1, 2), rows = RANDOM_CHOICE(seed, 1, 13, 40);
  int64_t depth = RANDOM_CHOICE(seed, 256, 301, 4100), columns = RANDOM_CHOICE(seed, 129, 144);
  rows = depth > 4096 ? 2 : rows; /* which are measured in parts */
  td_node *x = some_input(graph, F32_TYPE(items, rows, depth), seed);
  td_node *w = random_weights(graph, F32_TYPE(items, depth, columns), seed);
  return some_epilogue(graph, td_build_contract(graph, x, w), seed);
}

static td_node *build_weights_on_the_left(td_graph *graph, uint64_t *seed) {
  td_node *w = random_weights(graph, F32_TYPE(150, 140), seed);
  return td_build_contract(graph, w, some_input(graph, F32_TYPE(140, 30), seed));
}

static td_window_axis some_window(int64_t size, uint64_t *seed) {
  td_window_axis window = {.size = size, .dilation = 1, .input_dilation = 1};
  window.stride = RANDOM_CHOICE(seed, 1, 1, 2);
  if (size > 1) {
    window.dilation = RANDOM_CHOICE(seed, 1, 1, 2);
    window.input_dilation = RANDOM_CHOICE(seed, 1, 1, 1, 2);
    window.pad_low = RANDOM_CHOICE(seed, -1, 0, 1, 3);
    window.pad_high = RANDOM_CHOICE(seed, 2, 3);
  }
  return window;
}

static td_node *build_convolution(td_graph *graph, uint64_t *seed) {
  int spatial_rank = (int)random_between(seed, 1, 3);
  td_convolution convolution = {.groups = RANDOM_CHOICE(seed, 1, 1, 2)};
  td_type images = {TD_F32, spatial_rank + 2, {RANDOM_CHOICE(seed, 1, 2)}};
  td_type filters = {TD_F32, spatial_rank + 2, {0}};
  for (int axis = 0; axis < spatial_rank; axis++) {
    filters.dims[axis] = random_between(seed, 1, spatial_rank == 1 ? 3 : 2);
    convolution.window[axis] = some_window(filters.dims[axis], seed);
    images.dims[axis + 1] = 2 + 9 / spatial_rank / spatial_rank;
  }
  filters.dims[spatial_rank] = RANDOM_CHOICE(seed, 96, 101, 128);
  filters.dims[spatial_rank + 1] = convolution.groups * RANDOM_CHOICE(seed, 64, 75);
  images.dims[spatial_rank + 1] = convolution.groups * filters.dims[spatial_rank];
  td_node *x = some_input(graph, &images, seed);
  td_node *w = random_weights(graph, &filters, seed);
  return some_epilogue(graph, td_build_convolve(graph, x, w, &convolution), seed);
}

static td_node *build_three_projections(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, F32_TYPE(30, 160));
  td_node *parts[3];
  for (size_t i = 0; i < TD_COUNT_OF(parts); i++)
    parts[i] = td_build_contract(graph, x, random_weights(graph, F32_TYPE(160, 160), seed));
  return td_build_concatenate(graph, parts, TD_COUNT_OF(parts), 0);
}

/* The usable kernels with integers as if they cost nothing, so that every CPU quantises. */
static const td_kernels *favouring_integers(size_t set) {
  enum { MOST_SETS = 8, MOST_METHODS = 64 };
  static td_kernels sets[MOST_SETS];
  static td_product_method methods[MOST_SETS][MOST_METHODS];
  const td_kernels *real = td_usable_kernels(set);
  if (!real)
    return NULL;
  for (size_t i = 0; real->product_methods[i].name; i++) {
    methods[set][i] = real->product_methods[i];
    if (methods[set][i].sums == TD_I32)
      methods[set][i].cost /= 100;
  }
  sets[set] = *real;
  sets[set].product_methods = methods[set];
  return &sets[set];
}

/* The caller destroys the graph. */
static td_graph *optimised(graph_builder *build, uint64_t seed) {
  td_error err;
  td_graph *graph = td_graph_create(&err);
  td_graph_add_result(graph, build(graph, &seed));
  assert_true(td_optimise(graph, favouring_integers(0), TD_PRECISION_INT8, &err));
  return graph;
}

/* Most of the seeds must give products that are worth quantising. */
static void check_quantised(graph_builder *build, uint64_t seeds) {
  size_t quantised = 0;
  for (uint64_t seed = 0; seed < seeds; seed++) {
    td_graph *graph = optimised(build, seed);
    td_product_counts counts = {0};
    assert_true(td_count_products(graph, &counts, &(td_error){0}));
    quantised += counts.integer_products > 0;
    td_graph_destroy(graph);
    check_at_precision(favouring_integers, TD_PRECISION_INT8, build, seed, tolerance);
  }
  assert_true(2 * quantised > seeds);
}

static void contractions_are_close_and_keep_their_bits_in_a_batch(void **state) {
  (void)state;
  check_quantised(build_contraction, 12);
  check_quantised(build_weights_on_the_left, 2);
}

static void convolutions_are_close_and_keep_their_bits_in_a_batch(void **state) {
  (void)state;
  check_quantised(build_convolution, 24);
}

static void products_of_one_input_quantise_it_once(void **state) {
  (void)state;
  check_quantised(build_three_projections, 1);
  td_graph *graph = optimised(build_three_projections, 0);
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
