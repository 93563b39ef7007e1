/* Plans for different shapes share their constants, and each constant goes with its last plan. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <pthread.h>

#include "engine/runtime/compiled.h"

enum { SIDE = 512, TABLE_BYTES = SIDE * SIDE * sizeof(float) };

/* The rows of a table that must be computed, and is the same for every shape. */
static const char program_text[] =
    "func.func @main(%rows: tensor<?x1xi32>) -> tensor<?x512xf32> {\n"
    "  %i = stablehlo.iota dim = 0 : tensor<512x512xf32>\n"
    "  %j = stablehlo.iota dim = 1 : tensor<512x512xf32>\n"
    "  %table = stablehlo.multiply %i, %j : tensor<512x512xf32>\n"
    "  %y = \"stablehlo.gather\"(%table, %rows) {dimension_numbers = #stablehlo.gather<\n"
    "      offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0],\n"
    "      index_vector_dim = 1>, slice_sizes = array<i64: 1, 512>}\n"
    "      : (tensor<512x512xf32>, tensor<?x1xi32>) -> tensor<?x512xf32>\n"
    "  return %y : tensor<?x512xf32>\n"
    "}\n";

static td_error err;
static td_engine *engine;
static td_bound_program program;
static td_constants constants;

static int set_up(void **state) {
  (void)state;
  engine = td_engine_create(&(td_engine_options){.threads = 1}, &err);
  td_program *read = td_program_read(program_text, strlen(program_text), NULL, &err);
  return !engine || !read || !td_bind_program(&program, read, &(td_model_options){0}, &err);
}

static int tear_down(void **state) {
  (void)state;
  td_constants_free(&constants);
  td_bound_program_free(&program);
  td_engine_destroy(engine);
  return td_memory_in_use() != 0;
}

static td_compiled *compile(int64_t rows) {
  td_compiled *compiled =
      td_compile(&program, &(td_tensor){.type = {TD_I32, 2, {rows, 1}}},
                 &(td_compile_options){.engine = engine}, &constants, NULL, &err);
  if (!compiled)
    fail_msg("%s", err.message);
  td_constants_trim(&constants);
  return compiled;
}

static size_t tables_in_memory(void) {
  return td_memory_in_use() / TABLE_BYTES;
}

static void a_constant_goes_with_the_last_plan_that_shares_it(void **state) {
  (void)state;
  for (int round = 0; round < 2; round++) {
    td_compiled *first = compile(2);
    td_compiled *second = compile(3);
    assert_int_equal(tables_in_memory(), 1);
    td_compiled_release(first);
    assert_int_equal(tables_in_memory(), 1);
    td_compiled_release(second);
    assert_int_equal(tables_in_memory(), 0);
  }
}

static void only_a_running_compile_counts_among_the_holders(void **state) {
  (void)state;
  td_fingerprint key = {1, 2};
  td_blob *blob = td_blob_create(TABLE_BYTES, &err);
  assert_true(td_constants_add(&constants, key, blob, &err));
  td_constants_trim(&constants);
  assert_int_equal(blob->references, 1);

  assert_ptr_equal(td_constants_find(&constants, key, TABLE_BYTES), blob);
  td_blob_release(blob);
  assert_int_equal(tables_in_memory(), 1);
  assert_non_null(td_constants_find(&constants, key, TABLE_BYTES));
  td_constants_trim(&constants);
  assert_int_equal(tables_in_memory(), 0);
  assert_null(td_constants_find(&constants, key, TABLE_BYTES));
}

static void *release_plan(void *compiled) {
  td_compiled_release(compiled);
  return NULL;
}

static void a_plan_may_go_while_another_is_compiled(void **state) {
  (void)state;
  td_compiled *latest = compile(1);
  for (int64_t rows = 2; rows < 40; rows++) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, release_plan, latest), 0);
    latest = compile(rows);
    pthread_join(thread, NULL);
    assert_int_equal(tables_in_memory(), 1);
  }
  td_compiled_release(latest);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(a_constant_goes_with_the_last_plan_that_shares_it, set_up,
                                      tear_down),
      cmocka_unit_test_setup_teardown(only_a_running_compile_counts_among_the_holders, set_up,
                                      tear_down),
      cmocka_unit_test_setup_teardown(a_plan_may_go_while_another_is_compiled, set_up, tear_down),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
