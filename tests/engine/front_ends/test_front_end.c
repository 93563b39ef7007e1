/* The runtime serves a program from a front end that knows nothing of MLIR. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/base/error.h"
#include "engine/front_ends/front_end.h"
#include "engine/graph/build.h"

enum { LONGEST = 3 };

/* Squares a vector of any length, and refuses one that is longer than LONGEST. */
static bool lower_squaring(const td_program *program, td_graph *graph, td_node *const *arguments,
                           td_error *err) {
  (void)program;
  if (arguments[0]->type.dims[0] > LONGEST)
    return td_fail_at(err, TD_INVALID, ((td_location){7, 2}), "too long");
  td_graph_add_result(graph, td_build_binary(graph, TD_OP_MULTIPLY, arguments[0], arguments[0]));
  return td_graph_ok(graph, err);
}

static int programs_destroyed;

static void count_destruction(td_program *program) {
  (void)program;
  programs_destroyed++;
}

static void a_program_needs_only_a_signature_and_a_lowering(void **state) {
  (void)state;
  const td_front_end toy = {.lower = lower_squaring, .destroy = count_destruction};
  const td_tensor_info vector = {.name = "x", .type = {TD_I32, 1, {TD_DYNAMIC}}};
  td_program program = {.front_end = &toy,
                        .file_name = "square.toy",
                        .signature = {"square", "toy", 1, 1, &vector, &vector},
                        .input_is_size = (bool[]){false}};
  td_error err;
  td_engine *engine = td_engine_create(&(td_engine_options){.threads = 1}, &err);
  assert_non_null(engine);
  td_model *model = td_model_create(engine, &program, NULL, &err);
  assert_non_null(model);
  assert_string_equal(td_model_signature(model)->dialect, "toy");

  td_tensor input = {{TD_I32, 1, {0}}, (int32_t[LONGEST + 1]){2, -3, 4}};
  const int32_t squares[LONGEST] = {4, 9, 16};
  td_tensor output;
  for (int64_t length = 1; length <= LONGEST; length++) {
    input.type.dims[0] = length;
    assert_true(td_model_run(model, &input, &output, NULL, &err));
    assert_int_equal(output.type.dims[0], length);
    assert_memory_equal(output.data, squares, (size_t)length * sizeof *squares);
    td_tensor_free(&output);
  }
  input.type.dims[0] = LONGEST + 1;
  assert_false(td_model_run(model, &input, &output, NULL, &err));
  assert_string_equal(err.message, "square.toy:7:2: too long");

  td_model_destroy(model);
  assert_int_equal(programs_destroyed, 1);
  td_engine_destroy(engine);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_program_needs_only_a_signature_and_a_lowering),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
