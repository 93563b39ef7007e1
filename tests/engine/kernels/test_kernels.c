/* Every elementwise kernel, on every instruction set, against the reference evaluator. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/graph/evaluate.h"
#include "engine/kernels/kernels.h"
#include "tests/support/elements.h"
#include "tests/support/seeded.h"

enum { ROWS = 2, MAX_COLUMNS = 135, ROW_BYTES = 16 * (MAX_COLUMNS + 1), UNTOUCHED = 0xa5 };

typedef struct {
  _Alignas(16) unsigned char rows[ROWS][ROW_BYTES];
} plane;

static const void *element_at(const td_block_call *call, size_t input, td_dtype dtype, size_t row,
                              size_t column) {
  const plane *values = call->in[input].data;
  return &values->rows[row][call->in[input].splat ? 0 : column * td_dtype_size(dtype)];
}

/* Runs the kernel on random inputs, some of them splats, and checks that it stops at the end. */
static td_block_call run_on_edges(td_block_kernel kernel, size_t arity, size_t columns,
                                  uint64_t *seed) {
  static plane inputs[3], out;
  td_block_call call = {ROWS, columns, memset(&out, UNTOUCHED, sizeof out), ROW_BYTES, {{0}}};
  for (size_t i = 0; i < 3; i++) {
    for (size_t row = 0; i < arity && row < ROWS; row++)
      fill_with_edges(inputs[i].rows[row], operand_type(kernel, i), columns, seed);
    call.in[i] = (td_block_input){&inputs[i], ROW_BYTES, random_between(seed, 0, 3) == 0};
  }
  kernel.run(&call);
  for (size_t row = 0; row < ROWS; row++)
    assert_int_equal(out.rows[row][columns * td_dtype_size(kernel.to)], UNTOUCHED);
  return call;
}

/* An element's bits must not depend on its place, nor on its neighbours. */
static void check_alone(td_block_kernel kernel, const void *const *operands, const void *got) {
  _Alignas(16) char alone[16];
  kernel.run(&(td_block_call){
      1, 1, alone, 0, {{operands[0], 0, false}, {operands[1], 0, false}, {operands[2], 0, false}}});
  assert_true(agrees(kernel.to, alone, got, 0));
}

static void check_elementwise(const td_kernels *kernels, td_block_kernel kernel, size_t columns,
                              uint64_t *seed) {
  td_block_call call = run_on_edges(kernel, td_scalar_ops[kernel.op].arity, columns, seed);
  for (size_t row = 0; row < ROWS; row++)
    for (size_t column = 0; column < columns; column++) {
      const void *operands[3];
      for (size_t i = 0; i < 3; i++)
        operands[i] = element_at(&call, i, operand_type(kernel, i), row, column);
      const void *got = &((plane *)call.out)->rows[row][column * td_dtype_size(kernel.to)];
      check_element(kernel, operands, got, kernels->isa);
      check_alone(kernel, operands, got);
    }
}

/* The result of the compound's ops one after another, on the reference evaluator. */
static uint64_t evaluate_compound(const td_compound_kernel *compound, const td_block_call *call,
                                  size_t column) {
  td_dtype working = td_working_type(compound);
  uint64_t value = 0;
  memcpy(&value, element_at(call, 0, compound->from, 0, column), td_dtype_size(compound->from));
  for (size_t i = 0, input = 1; i < compound->op_count; i++) {
    td_scalar_op op = compound->ops[i];
    uint64_t before = value;
    bool is_binary = td_scalar_ops[op].arity == 2;
    const void *next = is_binary ? element_at(call, input++, working, 0, column) : NULL;
    td_evaluate_scalar(op, i == 0 ? compound->from : working,
                       op == TD_OP_CONVERT ? compound->to : working,
                       (const void *[]){&before, next}, &value);
  }
  return value;
}

static void check_compound(const td_compound_kernel *compound, size_t columns, uint64_t *seed) {
  td_scalar_op last = compound->ops[compound->op_count - 1];
  td_block_kernel kernel = {last, td_working_type(compound), compound->to, compound->run};
  td_block_call call = run_on_edges(kernel, 3, columns, seed);
  for (size_t column = 0; column < columns; column++) {
    uint64_t expected = evaluate_compound(compound, &call, column);
    assert_true(agrees(compound->to, (char *)call.out + column * td_dtype_size(compound->to),
                       &expected, allowed_ulps(last, compound->from)));
  }
}

static void compound_kernels_match_their_ops_in_turn(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (const td_compound_kernel *each = td_usable_kernels(set)->compounds; each->run; each++)
      for (size_t columns = 1; columns <= MAX_COLUMNS; columns++)
        check_compound(each, columns, &seed);
}

/* By lookup rather than by list, so that it covers the types that stand in for others. */
static void elementwise_kernels_match_the_reference(void **state) {
  (void)state;
  static const size_t lengths[] = {1, 2, 3, 7, 8, 16, 21, 33, 64, 70, MAX_COLUMNS};
  uint64_t seed = 1;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (td_scalar_op op = 0; op < TD_SCALAR_OP_COUNT; op++)
      for (size_t pair = 0; pair < (size_t)TD_DTYPE_COUNT * TD_DTYPE_COUNT; pair++) {
        td_block_kernel kernel = {op, pair / TD_DTYPE_COUNT, pair % TD_DTYPE_COUNT, NULL};
        if (is_well_typed(kernel))
          kernel.run = td_find_elementwise(td_usable_kernels(set), op, kernel.from, kernel.to);
        for (size_t i = 0; kernel.run && i < TD_COUNT_OF(lengths); i++)
          check_elementwise(td_usable_kernels(set), kernel, lengths[i], &seed);
      }
}

/* Multiples of the divisor and their neighbours are where a reciprocal's rounding would show. */
static void check_division(const td_kernels *kernels, td_block_kernel kernel, uint64_t *seed) {
  enum { COUNT = 24 };
  uint64_t divisor, dividends[COUNT], results[COUNT];
  size_t size = td_dtype_size(kernel.from);
  fill_with_edges(&divisor, kernel.from, 1, seed);
  fill_with_edges(dividends, kernel.from, COUNT, seed);
  for (size_t i = 0; i < COUNT; i++) {
    char *x = (char *)dividends + i * size;
    uint64_t rest = 0;
    td_evaluate_scalar(TD_OP_REMAINDER, kernel.from, kernel.to, (const void *[]){x, &divisor},
                       &rest);
    td_store_integer(kernel.from, x,
                     (int64_t)((uint64_t)td_load_integer(kernel.from, x) - rest + i % 3 - 1));
  }
  kernel.run(&(td_block_call){1, COUNT, results, 0, {{dividends, 0, false}, {&divisor, 0, true}}});
  for (size_t i = 0; i < COUNT; i++)
    check_element(kernel, (const void *[]){(char *)dividends + i * size, &divisor},
                  (char *)results + i * size, kernels->isa);
}

static void quotients_are_exact_beside_multiples(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (const td_block_kernel *each = td_usable_kernels(set)->divisions; each->run; each++)
      for (int i = 0; i < 200; i++)
        check_division(td_usable_kernels(set), *each, &seed);
}

static double run_f64(const td_kernels *kernels, td_scalar_op op, double x, double y) {
  double result;
  td_find_elementwise(kernels, op, TD_F64,
                      TD_F64)(&(td_block_call){1, 1, &result, 0, {{&x, 0, false}, {&y, 0, false}}});
  return result;
}

/* Programs round these down, or compare them. */
static void whole_powers_and_their_logarithms_are_exact(void **state) {
  (void)state;
  for (size_t set = 0; td_usable_kernels(set); set++) {
    const td_kernels *kernels = td_usable_kernels(set);
    for (uint64_t base = 2; base < 40; base++)
      for (uint64_t exponent = 0, power = 1; !(power >> 53); exponent++, power *= base) {
        assert_true(run_f64(kernels, TD_OP_POWER, (double)base, (double)exponent) == (double)power);
        if (base == 2 || base == 10)
          assert_true(run_f64(kernels, base == 2 ? TD_OP_LOG2 : TD_OP_LOG10, (double)power, 0) ==
                      (double)exponent);
        if (exponent == 3)
          assert_true(run_f64(kernels, TD_OP_CBRT, (double)power, 0) == (double)base);
      }
  }
}

/* Small whole numbers, whose sums are exact in any order, as are the products of a few. */
static void check_row_reduction(td_block_kernel kernel, size_t columns, uint64_t *seed) {
  _Alignas(16) static char row[16 * 1200];
  _Alignas(16) char got[16], expected[16];
  td_dtype part = td_dtype_part(kernel.from);
  size_t size = td_dtype_size(kernel.from);
  if (td_dtype_is(part, TD_BITS))
    fill_with_edges(row, part, columns + 1, seed);
  for (size_t at = 0; td_dtype_is(part, TD_FLOAT) && at < (columns + 1) * size;
       at += td_dtype_size(part))
    td_store_float(part, row + at, (double)random_between(seed, -999, 999));
  kernel.run(&(td_block_call){1, columns, got, 0, {{row + size, 0, false}, {row, 0, true}}});
  memcpy(expected, row, size);
  for (size_t i = 1; i <= columns; i++)
    td_evaluate_scalar(kernel.op, kernel.from, kernel.to,
                       (const void *[]){expected, row + i * size}, expected);
  if (!agrees(kernel.to, got, expected, 0))
    fail_msg("%s of %zu of %s", td_scalar_ops[kernel.op].name, columns, td_dtype_name(kernel.from));
}

static void row_reductions_match_the_reference(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (const td_block_kernel *each = td_usable_kernels(set)->row_reductions; each->run; each++) {
      bool rounds = each->op == TD_OP_MULTIPLY && td_dtype_is(each->from, TD_INEXACT);
      for (size_t columns = 1; columns < (rounds ? 5 : 1200); columns += 1 + columns / 3)
        check_row_reduction(*each, columns, &seed);
    }
}

static void check_over_all_floats(const td_kernels *kernels, td_scalar_op op,
                                  double (*exact)(double)) {
  enum { COUNT = 1 << 10, STEP = 16411 };
  float in[COUNT];
  float out[COUNT];
  for (uint64_t bits = 0; bits <= UINT32_MAX;) {
    for (size_t i = 0; i < COUNT; i++, bits += STEP)
      memcpy(&in[i], &(uint32_t){(uint32_t)bits}, sizeof(float));
    td_find_elementwise(kernels, op, TD_F32,
                        TD_F32)(&(td_block_call){1, COUNT, out, 0, {{in, 0, false}}});
    for (size_t i = 0; i < COUNT; i++)
      if (!agrees(TD_F32, &out[i], &(float){(float)exact(in[i])}, allowed_ulps(op, TD_F32)))
        fail_msg("%s(%.9g) on %s is %.9g, not %.9g", td_scalar_ops[op].name, in[i], kernels->isa,
                 out[i], exact(in[i]));
  }
}

static double logistic(double x) {
  return 1 / (1 + exp(-x));
}

static void vector_functions_match_the_c_library(void **state) {
  (void)state;
  for (size_t set = 0; td_usable_kernels(set); set++) {
    check_over_all_floats(td_usable_kernels(set), TD_OP_EXP, exp);
    check_over_all_floats(td_usable_kernels(set), TD_OP_EXPM1, expm1);
    check_over_all_floats(td_usable_kernels(set), TD_OP_LOG, log);
    check_over_all_floats(td_usable_kernels(set), TD_OP_LOG1P, log1p);
    check_over_all_floats(td_usable_kernels(set), TD_OP_SIN, sin);
    check_over_all_floats(td_usable_kernels(set), TD_OP_COS, cos);
    check_over_all_floats(td_usable_kernels(set), TD_OP_TANH, tanh);
    check_over_all_floats(td_usable_kernels(set), TD_OP_ERF, erf);
    check_over_all_floats(td_usable_kernels(set), TD_OP_ERFC, erfc);
    check_over_all_floats(td_usable_kernels(set), TD_OP_LOGISTIC, logistic);
  }
}

static void check_gate(const td_kernels *kernels, td_scalar_op op, double (*gate)(double)) {
  td_block_fn *kernel = td_find_elementwise(kernels, op, TD_F32, TD_F32);
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 1 << 14) { /* passes both infinities */
    float x;
    float y;
    memcpy(&x, &(uint32_t){(uint32_t)bits}, sizeof x);
    kernel(&(td_block_call){1, 1, &y, 0, {{&x, 0, false}}});
    double exact = x * gate(x);
    double allowed = gate(x) == 0 ? 0 : 3e-7 * fabsf(x) + 0x1p-149;
    if (!(y == exact || fabs(y - exact) <= allowed || (isnan(y) && isnan(exact))))
      fail_msg("%s(%.9g) on %s is %.9g, not %.9g", td_scalar_ops[op].name, x, kernels->isa, y,
               exact);
  }
}

static double normal_distribution(double x) {
  return erfc(-x / sqrt(2)) / 2;
}

static void activations_are_within_their_bound(void **state) {
  (void)state;
  for (size_t set = 0; td_usable_kernels(set); set++) {
    check_gate(td_usable_kernels(set), TD_OP_GELU, normal_distribution);
    check_gate(td_usable_kernels(set), TD_OP_SILU, logistic);
  }
}

/* Every f16, and the floats on and beside the tie between it and the next. */
static void f16_conversions_match_the_reference(void **state) {
  (void)state;
  for (size_t set = 0; td_usable_kernels(set); set++) {
    td_block_fn *widen = td_find_elementwise(td_usable_kernels(set), TD_OP_CONVERT, TD_F16, TD_F32);
    td_block_fn *round = td_find_elementwise(td_usable_kernels(set), TD_OP_CONVERT, TD_F32, TD_F16);
    for (uint32_t bits = 0; bits < UINT16_MAX; bits++) {
      uint16_t halves[4] = {(uint16_t)bits, (uint16_t)(bits + 1)};
      float wide[4];
      widen(&(td_block_call){1, 2, wide, 0, {{halves, 0, false}}});
      assert_true(agrees(TD_F32, wide, &(float){(float)td_load_float(TD_F16, halves)}, 0));
      wide[1] = isinf(wide[1]) ? copysignf(65520, wide[0]) : (wide[0] + wide[1]) / 2;
      wide[2] = nextafterf(wide[1], INFINITY);
      wide[3] = nextafterf(wide[1], -INFINITY);
      round(&(td_block_call){1, 4, halves, 0, {{wide, 0, false}}});
      for (size_t i = 0; i < 4; i++) {
        uint16_t expected;
        td_store_float(TD_F16, &expected, wide[i]);
        assert_true(agrees(TD_F16, &halves[i], &expected, 0));
      }
    }
  }
}

static void maximum_of_a_row_keeps_a_nan_wherever_it_lies(void **state) {
  (void)state;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (size_t place = 0; place < MAX_COLUMNS; place++) {
      float row[MAX_COLUMNS] = {1, 2};
      float out = 0;
      row[place] = NAN;
      td_find_row_reduction(td_usable_kernels(set), TD_OP_MAX, TD_F32)(&(td_block_call){
          1, MAX_COLUMNS, &out, 0, {{row, 0, false}, {&(float){-INFINITY}, 0, true}}});
      assert_true(isnan(out));
    }
}

static void unknown_instruction_set_is_refused_with_the_choices(void **state) {
  (void)state;
  td_error err;
  assert_string_equal(td_choose_kernels("portable", &err)->isa, "portable");
  assert_null(td_choose_kernels("mmx", &err));
  assert_non_null(strstr(err.message, "portable"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(elementwise_kernels_match_the_reference),
      cmocka_unit_test(compound_kernels_match_their_ops_in_turn),
      cmocka_unit_test(quotients_are_exact_beside_multiples),
      cmocka_unit_test(whole_powers_and_their_logarithms_are_exact),
      cmocka_unit_test(row_reductions_match_the_reference),
      cmocka_unit_test(vector_functions_match_the_c_library),
      cmocka_unit_test(activations_are_within_their_bound),
      cmocka_unit_test(f16_conversions_match_the_reference),
      cmocka_unit_test(maximum_of_a_row_keeps_a_nan_wherever_it_lies),
      cmocka_unit_test(unknown_instruction_set_is_refused_with_the_choices),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
