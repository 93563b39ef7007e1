/* Every fixed-width instruction, on every instruction set, against the reference evaluator. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/graph/evaluate.h"
#include "engine/kernels/instruction.h"
#include "tests/support/seeded.h"

enum { LARGEST_ELEMENT = 16, ROOM = (TD_WIDEST_PIECE + 1) * LARGEST_ELEMENT, UNWRITTEN = 0xa5 };

static const td_instruction *stop(const td_instruction *self) {
  (void)self;
  return NULL;
}

static void run_alone(td_instruction instruction) {
  td_instruction program[] = {instruction, {.run = stop}};
  assert_null(program->run(program));
}

static void draw_element(td_dtype dtype, void *element, uint64_t *seed) {
  static const double floats[] = {0, -0.0, 1, -1, 2.5, -7, 1e-40, 1e30, INFINITY, -INFINITY, NAN};
  static const int64_t integers[] = {0,  1,  -1, 7,         -7,        31,
                                     32, 63, 64, INT32_MIN, INT64_MIN, INT64_MAX};
  if (td_dtype_is(dtype, TD_FLOAT))
    td_store_float(dtype, element, floats[next_random(seed) % TD_COUNT_OF(floats)]);
  else
    td_store_integer(dtype, element, integers[next_random(seed) % TD_COUNT_OF(integers)]);
}

/* The C library's functions need not round as the reference evaluator's do. */
static void assert_same(const td_fixed_op *op, td_dtype dtype, const void *actual,
                        const void *expected) {
  if (!memcmp(actual, expected, td_dtype_size(dtype)))
    return;
  if (!td_dtype_is(dtype, TD_FLOAT))
    fail_msg("%s on %s is wrong", td_scalar_ops[op->op].name, td_dtype_name(op->from));
  double got = td_load_float(dtype, actual), wanted = td_load_float(dtype, expected);
  double ulp = ldexp(fabs(wanted), -td_dtypes[dtype].mantissa_bits);
  bool is_close = !op->run[1] && wanted != 0 && isfinite(wanted) && fabs(got - wanted) <= ulp;
  if (!is_close && !(isnan(got) && isnan(wanted)))
    fail_msg("%s gives %a, not %a", td_scalar_ops[op->op].name, got, wanted);
}

static void check_op(const td_fixed_op *op, td_dtype from, td_dtype to, size_t width,
                     uint64_t *seed) {
  _Alignas(LARGEST_ELEMENT) char in[3][ROOM], out[ROOM], expected[LARGEST_ELEMENT];
  td_dtype types[] = {op->op == TD_OP_SELECT ? TD_BOOL : from, from, from};
  size_t count = (size_t)1 << width, size = td_dtype_size(to);
  for (size_t i = 0; i < 3 * count; i++)
    draw_element(types[i % 3], in[i % 3] + i / 3 * td_dtype_size(types[i % 3]), seed);
  memset(out, UNWRITTEN, sizeof out);
  run_alone((td_instruction){op->run[width], out, .in = {in[0], in[1], in[2]}});
  for (size_t i = 0; i < count; i++) {
    const void *operands[3];
    for (size_t j = 0; j < 3; j++)
      operands[j] = in[j] + i * td_dtype_size(types[j]);
    td_evaluate_scalar(op->op, from, to, operands, expected);
    assert_same(op, to, out + i * size, expected);
  }
  assert_int_equal((uint8_t)out[count * size], UNWRITTEN);
}

/* By way of the search, so that each type which a row stands in for is checked too. */
static size_t check_op_in_all_types(const td_instruction_kernels *kernels, td_scalar_op kind,
                                    uint64_t *seed) {
  size_t found = 0;
  for (int pair = 0; pair < TD_DTYPE_COUNT * TD_DTYPE_COUNT; pair++) {
    td_dtype from = pair / TD_DTYPE_COUNT, to = pair % TD_DTYPE_COUNT;
    td_result_rule rule = td_scalar_ops[kind].result;
    if (rule != TD_GIVES_CHOSEN && to != (rule == TD_GIVES_BOOL ? TD_BOOL : from))
      continue;
    const td_fixed_op *op = td_find_fixed_op(kernels, kind, from, to);
    for (size_t width = 0; op && width < TD_WIDTH_COUNT && op->run[width]; width++)
      for (size_t done = 0; done < 600; done += (size_t)1 << width)
        check_op(op, from, to, width, seed);
    found += op != NULL;
  }
  return found;
}

static void ops_agree_with_the_reference_evaluator(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (size_t set = 0; td_usable_kernels(set); set++) {
    const td_instruction_kernels *kernels = td_usable_kernels(set)->instructions;
    size_t found = 0, rows = 0;
    for (int kind = 0; kind < TD_SCALAR_OP_COUNT; kind++)
      found += check_op_in_all_types(kernels, kind, &seed);
    while (kernels->ops[rows].run[0])
      rows++;
    assert_true(found >= rows);
  }
}

static void check_move(td_instruction_fn *run, size_t size, size_t count, size_t step) {
  _Alignas(LARGEST_ELEMENT) char in[ROOM], out[ROOM];
  for (size_t i = 0; i < sizeof in; i++)
    in[i] = (char)(i % 127);
  memset(out, UNWRITTEN, sizeof out);
  run_alone((td_instruction){run, out, .in = {in}});
  for (size_t i = 0; i < count; i++)
    assert_memory_equal(out + i * size, in + i * step, size);
  assert_int_equal((uint8_t)out[count * size], UNWRITTEN);
}

static void moves_and_splats_write_just_their_elements(void **state) {
  (void)state;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (size_t i = 0; i < TD_ELEMENT_SIZE_COUNT * TD_WIDTH_COUNT; i++) {
      const td_instruction_kernels *kernels = td_usable_kernels(set)->instructions;
      size_t element = i / TD_WIDTH_COUNT, width = i % TD_WIDTH_COUNT, size = (size_t)1 << element;
      check_move(kernels->moves[element][width], size, (size_t)1 << width, size);
      check_move(kernels->splats[element][width], size, (size_t)1 << width, 0);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ops_agree_with_the_reference_evaluator),
      cmocka_unit_test(moves_and_splats_write_just_their_elements),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
