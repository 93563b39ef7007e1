/* The reference evaluator's nodes, on values worked out by hand. test_scalar_ops.py covers the
 * scalar ops, and tests/differential compares whole programs with XLA. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/graph/build.h"
#include "engine/graph/evaluate.h"

static td_graph *graph;
static td_error err;

#define SHAPE(...) (&(td_type){TD_I32, sizeof((int[]){__VA_ARGS__}) / sizeof(int), {__VA_ARGS__}})
#define INTEGERS(shape, ...) td_build_constant(graph, shape, (int32_t[]){__VA_ARGS__})
#define ASSERT_HOLDS(node, ...) \
  assert_holds(node, (int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}))

static const td_type scalar = {.dtype = TD_I32};

static int open_graph(void **state) {
  (void)state;
  graph = td_graph_create(&err);
  return !graph;
}

static int close_graph(void **state) {
  (void)state;
  td_graph_destroy(graph);
  td_memory_set_budget(0);
  return td_memory_in_use() != 0;
}

static void assert_holds(td_node *node, const int32_t *expected, size_t size) {
  td_tensor value;
  if (node && td_has_results(node))
    node = td_build_result(graph, node, 0);
  node = td_build_convert(graph, node, TD_I32);
  if (!td_graph_ok(graph, &err) || !td_evaluate_constant(node, &value, 0, &err)) {
    fail_msg("%s", err.message);
    return;
  }
  assert_int_equal(td_type_bytes(&value.type), size);
  assert_memory_equal(value.data, expected, size);
  td_tensor_free(&value);
}

static td_node *integer(int64_t value) {
  return td_build_integer(graph, &scalar, value);
}

static td_node *one_to_six(void) {
  return INTEGERS(SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
}

/* accumulator * 10 + element spells out the order of combining. The 10 is an expression. */
static td_graph *append_digit(void) {
  td_graph *body = td_build_body(graph);
  td_node *digits = td_build_parameter(body, &scalar), *digit = td_build_parameter(body, &scalar);
  td_node *ten = td_build_binary(body, TD_OP_ADD, integer(4), integer(6));
  digits = td_build_binary(body, TD_OP_MULTIPLY, digits, ten);
  td_graph_add_result(body, td_build_binary(body, TD_OP_ADD, digits, digit));
  return body;
}

static void moves_elements(void **state) {
  (void)state;
  td_node *x = one_to_six(), *columns = td_build_iota(graph, SHAPE(2, 2), 1);
  ASSERT_HOLDS(td_build_transpose(graph, x, (int64_t[]){1, 0}), 1, 4, 2, 5, 3, 6);
  ASSERT_HOLDS(td_build_reverse(graph, x, &(td_axes){1, {1}}), 3, 2, 1, 6, 5, 4);
  ASSERT_HOLDS(td_build_concatenate(graph, (td_node *[]){columns, x}, 2, 1), 0, 1, 1, 2, 3, 0, 1, 4,
               5, 6);
  td_padding padding = {.low = {0, -1}, .high = {0, 1}, .interior = {0, 1}};
  ASSERT_HOLDS(td_build_pad(graph, x, integer(9), &padding), 9, 2, 9, 3, 9, 9, 5, 9, 6, 9);
}

static void wild_starts_are_clamped(void **state) {
  (void)state;
  td_node *huge = td_build_integer(graph, &(td_type){.dtype = TD_U64}, -1);
  td_node *x = one_to_six(), *starts[] = {integer(INT32_MIN), integer(INT32_MAX)};
  ASSERT_HOLDS(td_build_dynamic_slice(graph, x, starts, (int64_t[]){1, 2}), 2, 3);
  ASSERT_HOLDS(td_build_dynamic_slice(graph, x, (td_node *[]){huge, huge}, (int64_t[]){1, 2}), 5,
               6);
  ASSERT_HOLDS(td_build_dynamic_update(graph, x, INTEGERS(SHAPE(1, 2), 8, 9), starts), 1, 8, 9, 4,
               5, 6);
}

static void gather_clamps_and_scatter_drops_whole_windows(void **state) {
  (void)state;
  td_node *x = INTEGERS(SHAPE(4), 1, 2, 3, 4), *indices = INTEGERS(SHAPE(4), 1, 3, -1, 2);
  td_indexing indexing = {.window_axes = {1, {1}},
                          .index_to_operand = {1, {0}},
                          .index_vector_axis = 1,
                          .slice_sizes = {2}};
  ASSERT_HOLDS(td_build_gather(graph, x, indices, &indexing), 2, 3, 3, 4, 1, 2, 3, 4);
  td_node *updates = INTEGERS(SHAPE(4, 2), 5, 6, 0, 0, 0, 0, 7, 8);
  ASSERT_HOLDS(td_build_scatter(graph, &x, indices, &updates, 1, &indexing, append_digit()), 1, 25,
               367, 48);
}

static void sums_products(void **state) {
  (void)state;
  td_node *x = one_to_six();
  ASSERT_HOLDS(td_build_contract(graph, x, td_build_reshape(graph, x, SHAPE(3, 2))), 22, 28, 49,
               64);
  /* Two groups of one channel, over three places with a zero in front. */
  td_convolution convolution = {.window = {{2, 1, 1, 1, 1, 0}}, .groups = 2};
  ASSERT_HOLDS(td_build_convolve(graph, td_build_reshape(graph, x, SHAPE(1, 3, 2)),
                                 INTEGERS(SHAPE(2, 1, 2), 10, 100, 1, -1), &convolution),
               1, -2, 13, 196, 35, 394);
}

/* In bf16 itself, 256 + 1 is 256. */
static void narrow_floats_sum_in_f32(void **state) {
  (void)state;
  td_node *ones = td_build_float(graph, &(td_type){TD_BF16, 2, {1, 512}}, 1);
  ASSERT_HOLDS(td_build_reduce_with(graph, TD_OP_ADD, ones, &(td_axes){1, {1}}), 512);
  ASSERT_HOLDS(td_build_contract(graph, ones, td_build_reshape(graph, ones, SHAPE(512, 1))), 512);
}

static void combines_in_row_major_order(void **state) {
  (void)state;
  td_node *x = one_to_six(), *nine = integer(9), *empty = td_build_integer(graph, SHAPE(2, 0), 0);
  ASSERT_HOLDS(td_build_reduce(graph, &x, &nine, 1, &(td_axes){2, {1, 0}}, append_digit()),
               9123456);
  ASSERT_HOLDS(td_build_reduce(graph, &x, &nine, 1, &(td_axes){1, {0}}, append_digit()), 914, 925,
               936);
  ASSERT_HOLDS(td_build_reduce(graph, &empty, &nine, 1, &(td_axes){1, {1}}, append_digit()), 9, 9);
  td_window_axis window[] = {{1, 1, 1, 1, 0, 0}, {2, 1, 2, 1, 0, 1}};
  ASSERT_HOLDS(td_build_window(graph, &x, &nine, 1, window, append_digit()), 913, 929, 946, 959);
  ASSERT_HOLDS(td_build_scan(graph, &x, &nine, 1, (td_scan){0, false}, append_digit()), 91, 92, 93,
               914, 925, 936);
  ASSERT_HOLDS(td_build_scan(graph, &x, &nine, 1, (td_scan){1, true}, append_digit()), 9321, 932,
               93, 9654, 965, 96);
}

static void sorting_is_stable(void **state) {
  (void)state;
  td_graph *less = td_build_body(graph);
  td_node *parameters[4];
  for (int i = 0; i < 4; i++)
    parameters[i] = td_build_parameter(less, &scalar);
  td_graph_add_result(less, td_build_binary(less, TD_OP_LT, parameters[0], parameters[1]));
  td_node *sources[] = {INTEGERS(SHAPE(7), 2, 1, 2, 0, 1, 2, 0), td_build_iota(graph, SHAPE(7), 0)};
  ASSERT_HOLDS(td_build_result(graph, td_build_sort(graph, sources, 2, 0, less), 1), 3, 6, 1, 4, 0,
               2, 5);
}

/* (a, b) becomes (b, a + b) for as long as op holds between a and limit. */
static td_node *fibonacci(td_scalar_op op, td_node *limit) {
  td_graph *condition = td_build_body(graph), *body = td_build_body(graph);
  td_node *tested = td_build_parameter(condition, &scalar);
  td_build_parameter(condition, &scalar);
  td_graph_add_result(condition, td_build_binary(condition, op, tested, limit));
  td_node *a = td_build_parameter(body, &scalar), *b = td_build_parameter(body, &scalar);
  td_graph_add_result(body, b);
  td_graph_add_result(body, td_build_binary(body, TD_OP_ADD, a, b));
  td_node *initial[] = {integer(0), integer(1)};
  return td_build_result(graph, td_build_while(graph, initial, 2, condition, body), 0);
}

static void loops_capture_and_swap_values(void **state) {
  (void)state;
  td_graph_add_result(graph, fibonacci(TD_OP_LT, td_build_parameter(graph, &scalar)));
  td_tensor result;
  assert_true(td_evaluate_graph(graph, &(td_tensor){scalar, &(int32_t){100}}, &result, 0, &err));
  assert_int_equal(*(int32_t *)result.data, 144);
  td_tensor_free(&result);
}

static void the_deadline_ends_a_runaway_loop(void **state) {
  (void)state;
  td_tensor result;
  td_node *endless = fibonacci(TD_OP_GE, integer(INT32_MIN));
  assert_false(td_evaluate_constant(endless, &result, &(td_deadline){td_now_ns() + 1000000}, &err));
  assert_int_equal(err.status, TD_TIMEOUT);
}

static void any_other_index_takes_the_last_branch(void **state) {
  (void)state;
  td_graph *branches[] = {td_build_body(graph), td_build_body(graph)};
  td_graph_add_result(branches[0], integer(10));
  td_graph_add_result(branches[1], integer(11));
  ASSERT_HOLDS(td_build_case(graph, integer(0), branches, 2), 10);
  ASSERT_HOLDS(td_build_case(graph, integer(-1), branches, 2), 11);
  ASSERT_HOLDS(td_build_case(graph, integer(2), branches, 2), 11);
}

static void a_long_chain_needs_neither_stack_nor_memory(void **state) {
  (void)state;
  td_node *deep = integer(0), *wide = td_build_iota(graph, SHAPE(1 << 16), 0);
  for (int i = 0; i < 30000; i++)
    deep = td_build_binary(graph, TD_OP_ADD, deep, integer(1));
  ASSERT_HOLDS(deep, 30000);
  for (int i = 0; i < 20; i++)
    wide = td_build_binary(graph, TD_OP_ADD, wide, td_build_like(graph, wide, 1));
  wide = td_build_slice_axis(graph, wide, 0, 5, 7);
  td_memory_set_budget(td_memory_in_use() + 6 * (sizeof(int32_t) << 16));
  ASSERT_HOLDS(wide, 25, 26);
}

static void running_out_of_memory_leaves_nothing_behind(void **state) {
  (void)state;
  td_node *x = td_build_iota(graph, SHAPE(1 << 16), 0);
  td_node *sum = td_build_reduce_with(graph, TD_OP_ADD, td_build_unary(graph, TD_OP_NOT, x),
                                      &(td_axes){1, {0}});
  td_tensor result;
  td_memory_set_budget(td_memory_in_use() + (6 << 16));
  assert_false(td_evaluate_constant(sum, &result, 0, &err));
  assert_int_equal(err.status, TD_NO_MEMORY);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_graph, close_graph)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(moves_elements),
      TEST(wild_starts_are_clamped),
      TEST(gather_clamps_and_scatter_drops_whole_windows),
      TEST(sums_products),
      TEST(narrow_floats_sum_in_f32),
      TEST(combines_in_row_major_order),
      TEST(sorting_is_stable),
      TEST(loops_capture_and_swap_values),
      TEST(the_deadline_ends_a_runaway_loop),
      TEST(any_other_index_takes_the_last_branch),
      TEST(a_long_chain_needs_neither_stack_nor_memory),
      TEST(running_out_of_memory_leaves_nothing_behind),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
