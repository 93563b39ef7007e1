/* A lone request is computed in its own tensors. It must not be able to tell. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/base/memory.h"
#include "engine/base/tensor.h"

enum { COUNT = 1 << 20, OUTPUTS = 5 };

/* The input itself, an update of it, one value twice, and a part of that value. */
static const char source[] =
    "!all = tensor<1048576xi32>\n"
    "func.func @main(%x: !all) -> (!all, !all, !all, !all, tensor<2xi32>) {\n"
    "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
    "  %mark = stablehlo.constant dense<-1> : tensor<1xi32>\n"
    "  %marked = stablehlo.dynamic_update_slice %x, %mark, %one\n"
    "    : (!all, tensor<1xi32>, tensor<i32>) -> !all\n"
    "  %twice = stablehlo.add %x, %x : !all\n"
    "  %part = stablehlo.slice %twice [3:5] : (!all) -> tensor<2xi32>\n"
    "  return %x, %marked, %twice, %twice, %part : !all, !all, !all, !all, tensor<2xi32>\n"
    "}";

static td_error err;

static void check_outputs(const td_tensor *outputs, int32_t first) {
  for (int32_t i = 0; i < COUNT; i++) {
    int32_t x = first + i, expected[OUTPUTS] = {x, i == 1 ? -1 : x, 2 * x, 2 * x, 2 * (x + 3)};
    for (size_t j = 0; j < OUTPUTS; j++)
      if (i < outputs[j].type.dims[0] && ((const int32_t *)outputs[j].data)[i] != expected[j])
        fail_msg("element %d of output %zu is wrong", i, j);
  }
}

static void run_from(td_model *model, int32_t *elements, int32_t first, td_tensor *outputs) {
  for (int32_t i = 0; i < COUNT; i++)
    elements[i] = first + i;
  td_tensor input = {{TD_I32, 1, {COUNT}}, elements};
  assert_true(td_model_run(model, &input, outputs, NULL, &err));
  assert_int_equal(elements[1], first + 1);
  memset(elements, 0, COUNT * sizeof *elements);
}

static void free_outputs(td_tensor *outputs) {
  for (size_t i = 0; i < OUTPUTS; i++)
    td_tensor_free(&outputs[i]);
}

static void inputs_stay_as_they_were_and_outputs_are_the_callers_own(void **state) {
  (void)state;
  td_engine *engine = td_engine_create(NULL, &err);
  td_model *model =
      td_model_create(engine, td_program_read(source, strlen(source), NULL, &err), NULL, &err);
  int32_t *memory = td_memory_alloc((COUNT + 1) * sizeof *memory, &err);
  assert_true(model && memory);
  td_tensor kept[OUTPUTS], later[OUTPUTS];
  run_from(model, memory, 10, kept);
  for (int32_t round = 0; round < 3; round++) { /* the odd one's input is not aligned */
    run_from(model, memory + round % 2, round, later);
    check_outputs(later, round);
    free_outputs(later);
  }
  check_outputs(kept, 10);
  free_outputs(kept);
  td_memory_free(memory);
  td_model_destroy(model);
  td_engine_destroy(engine);
  assert_int_equal(td_memory_in_use(), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(inputs_stay_as_they_were_and_outputs_are_the_callers_own)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
