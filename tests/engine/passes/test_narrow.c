/* Products of bytes, of pairs and with 16-bit weights, against the reference evaluator. Every scale
 * is a power of two and every sum small, so the floats are exact and the answers must be equal. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "tests/support/plans.h"

static td_node *times(td_graph *graph, td_node *x, double factor) {
  return td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_like(graph, x, factor));
}

/* From -3 to 3, to all of a byte's range. */
static td_node *as_bytes(td_graph *graph, td_node *x, td_dtype dtype) {
  return td_build_convert(graph, times(graph, x, dtype == TD_U8 ? 85 : 43), dtype);
}

/* The zero point is absent, a constant or an input, and is taken off in i32 or in f32. */
static td_node *dequantised_input(td_graph *graph, const td_type *type, uint64_t *seed) {
  td_dtype byte = (td_dtype)RANDOM_CHOICE(seed, TD_U8, TD_I8);
  td_dtype wide = (td_dtype)RANDOM_CHOICE(seed, TD_I32, TD_F32);
  td_node *x = as_bytes(graph, td_build_parameter(graph, type), byte);
  x = td_build_convert(graph, x, wide);
  td_node *zero = td_build_like(graph, x, (double)RANDOM_CHOICE(seed, 0, 7, 100, -5));
  if (random_between(seed, 0, 2) == 0)
    zero = td_build_convert(
        graph, as_bytes(graph, td_build_parameter(graph, &(td_type){TD_F32, 0, {0}}), byte), wide);
  x = td_build_binary(graph, TD_OP_SUBTRACT, x, zero);
  return times(graph, td_build_convert(graph, x, TD_F32), 0.25);
}

/* With a scale of 1/8, 1 or 8 along one axis. */
static td_node *dequantised_weights(td_graph *graph, const td_type *type, int64_t axis,
                                    uint64_t *seed) {
  td_node *w = as_bytes(graph, random_weights(graph, type, seed), TD_I8);
  float scales[200];
  for (int64_t i = 0; i < type->dims[axis]; i++)
    scales[i] = (float)RANDOM_CHOICE(seed, 1, 8, 64) / 8;
  td_node *line = td_build_constant(graph, F32_TYPE(type->dims[axis]), scales);
  return td_build_binary(graph, TD_OP_MULTIPLY, td_build_convert(graph, w, TD_F32),
                         td_build_broadcast(graph, line, type, &axis));
}

static td_node *requantise(td_graph *graph, td_node *x, uint64_t *seed) {
  x = td_build_binary(graph, TD_OP_MAX, x,
                      td_build_like(graph, x, (double)RANDOM_CHOICE(seed, -900, 0, 900)));
  x = td_build_binary(graph, TD_OP_DIVIDE, x,
                      td_build_like(graph, x, (double)RANDOM_CHOICE(seed, 256, -256)));
  x = td_build_unary(graph, TD_OP_ROUND_EVEN, x);
  x = td_build_binary(graph, TD_OP_ADD, td_build_like(graph, x, (double)RANDOM_CHOICE(seed, 0, 3)),
                      x);
  x = td_build_binary(graph, TD_OP_MAX,
                      td_build_like(graph, x, (double)RANDOM_CHOICE(seed, -128, -127, 0)), x);
  x = td_build_binary(graph, TD_OP_MIN, x,
                      td_build_like(graph, x, (double)RANDOM_CHOICE(seed, 126, 127, 255)));
  return td_build_convert(graph, x, (td_dtype)RANDOM_CHOICE(seed, TD_I8, TD_U8));
}

static td_node *convolve_quantised(td_graph *graph, uint64_t *seed, int64_t input_dilation) {
  int64_t groups = RANDOM_CHOICE(seed, 1, 1, 1, 2);
  int64_t depth = groups > 1 ? 4 : RANDOM_CHOICE(seed, 1, 3, 6, 20);
  td_convolution convolution = {.window = {td_trivial_window, td_trivial_window}, .groups = groups};
  for (int axis = 0; axis < 2; axis++) {
    convolution.window[axis].stride = random_between(seed, 1, 2);
    convolution.window[axis].input_dilation = input_dilation;
    convolution.window[axis].pad_low = random_between(seed, -1, 2);
    convolution.window[axis].pad_high = random_between(seed, 0, 1);
  }
  td_node *x = dequantised_input(graph, F32_TYPE(2, groups * depth, 7, 9), seed);
  int64_t columns = groups * RANDOM_CHOICE(seed, 1, 9, 67);
  td_node *w = dequantised_weights(graph, F32_TYPE(columns, depth, 3, 2), 0, seed);
  x = td_build_convolve(graph, td_build_transpose(graph, x, (int64_t[]){0, 2, 3, 1}),
                        td_build_transpose(graph, w, (int64_t[]){2, 3, 1, 0}), &convolution);
  return requantise(graph, x, seed);
}

static td_node *build_quantised_convolution(td_graph *graph, uint64_t *seed) {
  return convolve_quantised(graph, seed, 1);
}

static td_node *build_quantised_upsampling(td_graph *graph, uint64_t *seed) {
  return convolve_quantised(graph, seed, 2);
}

static void quantised_upsampling_is_exact(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(30); seed++) {
    plan_summary plan = check_against_reference(build_quantised_upsampling, seed, 0);
    assert_null(strstr(plan.kernels, "reference:conv"));
  }
}

static td_node *build_quantised_contraction(td_graph *graph, uint64_t *seed) {
  int64_t depth = RANDOM_CHOICE(seed, 1, 2, 7, 64, 2700);
  td_node *x = dequantised_input(graph, F32_TYPE(RANDOM_CHOICE(seed, 1, 5, 14, 50), depth), seed);
  td_node *w = dequantised_weights(graph, F32_TYPE(depth, RANDOM_CHOICE(seed, 2, 17, 70)), 1, seed);
  return requantise(graph, td_build_contract(graph, x, w), seed);
}

static const char *last_kernel(const plan_summary *plan) {
  return strrchr(plan->kernels, ' ') + 1;
}

/* Only a product of narrow operands can end in a narrower result, with no step after it. */
static void quantised_product_multiplies_integers_and_requantises_at_once(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(120); seed++) {
    plan_summary plan = check_against_reference(
        seed % 2 ? build_quantised_convolution : build_quantised_contraction, seed, 0);

    assert_memory_equal(last_kernel(&plan), seed % 2 ? "conv+" : "gemm+", strlen("conv+"));
    assert_null(strstr(plan.kernels, "reference"));
  }
}

static td_node *with(td_graph *graph, td_scalar_op op, td_node *x, int64_t number) {
  return td_build_binary(graph, op, x, td_build_like(graph, x, (double)number));
}

/* Swaps two parts of a matrix, which is then in memory as an earlier layer's results would be. */
static td_node *stored(td_graph *graph, td_node *x) {
  td_node *parts[] = {td_build_slice_axis(graph, x, 1, 3, x->type.dims[1]),
                      td_build_slice_axis(graph, x, 1, 0, 3)};
  return td_build_concatenate(graph, parts, 2, 1);
}

static td_node *dequantised(td_graph *graph, td_node *bytes, uint64_t *seed) {
  td_node *x = td_build_convert(graph, bytes, (td_dtype)RANDOM_CHOICE(seed, TD_I32, TD_F32));
  x = with(graph, TD_OP_SUBTRACT, x, RANDOM_CHOICE(seed, 0, 7, 100));
  return times(graph, td_build_convert(graph, x, TD_F32), 0.25);
}

/* In the spellings of PyTorch, StableHLO and ONNX. */
static td_node *quantise(td_graph *graph, td_node *x, double scale, uint64_t *seed) {
  int64_t zero = RANDOM_CHOICE(seed, 0, 3, 100);
  bool shifts_first = random_between(seed, 0, 1), clamps_first = random_between(seed, 0, 1);
  x = random_between(seed, 0, 1)
          ? td_build_binary(graph, TD_OP_DIVIDE, x, td_build_like(graph, x, scale))
          : times(graph, x, 1 / scale);
  x = shifts_first ? with(graph, TD_OP_ADD, x, zero) : x;
  x = clamps_first ? with(graph, TD_OP_MIN, with(graph, TD_OP_MAX, x, -90), 110) : x;
  x = td_build_unary(graph, TD_OP_ROUND_EVEN, x);
  x = shifts_first ? x : with(graph, TD_OP_ADD, x, zero);
  x = clamps_first ? x : with(graph, TD_OP_MIN, with(graph, TD_OP_MAX, x, -127), 200);
  return td_build_convert(graph, x, (td_dtype)RANDOM_CHOICE(seed, TD_I8, TD_U8));
}

static td_node *build_layer(td_graph *graph, uint64_t *seed, double scale) {
  int64_t width = RANDOM_CHOICE(seed, 20, 64, 84);
  td_node *x = td_build_parameter(graph, F32_TYPE(RANDOM_CHOICE(seed, 1, 6, 17), width));
  td_node *bytes = as_bytes(graph, x, (td_dtype)RANDOM_CHOICE(seed, TD_U8, TD_I8));
  td_node *w = td_build_convert(graph, random_weights(graph, F32_TYPE(width, width), seed), TD_I8);
  x = td_build_contract(graph, dequantised(graph, bytes, seed),
                        times(graph, td_build_convert(graph, w, TD_F32), 0.5));
  td_node *bias = random_weights(graph, F32_TYPE(width), seed);
  x = td_build_binary(graph, TD_OP_ADD, x, td_build_broadcast(graph, bias, &x->type, NULL));
  if (random_between(seed, 0, 1)) {
    td_node *other = td_build_parameter(graph, &x->type);
    other = as_bytes(graph, other, (td_dtype)RANDOM_CHOICE(seed, TD_U8, TD_I8));
    x = td_build_binary(graph, TD_OP_ADD, x, dequantised(graph, stored(graph, other), seed));
  }
  if (random_between(seed, 0, 1))
    x = with(graph, TD_OP_MIN, with(graph, TD_OP_MAX, x, RANDOM_CHOICE(seed, 0, -33)), 150);
  return quantise(graph, x, scale, seed);
}

static td_node *build_exact_layer(td_graph *graph, uint64_t *seed) {
  return build_layer(graph, seed, 2);
}

static td_node *build_inexact_layer(td_graph *graph, uint64_t *seed) {
  return build_layer(graph, seed, 1.7391);
}

static void kernel_goes_from_sums_to_bytes(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(100); seed++) {
    plan_summary plan = seed % 4 ? check_against_reference(build_exact_layer, seed, 0)
                                 : check_against_reference(build_inexact_layer, seed, 0);
    assert_string_equal(last_kernel(&plan), "gemm+epilogue");
  }
}

static td_node *multiply_small_bytes(td_graph *graph, const td_type *type, uint64_t *seed) {
  td_node *x = td_build_convert(graph, td_build_parameter(graph, type), TD_I8);
  td_node *w = random_weights(graph, F32_TYPE(type->dims[1], type->dims[1]), seed);
  w = td_build_convert(graph, td_build_convert(graph, w, TD_I8), TD_F32);
  return td_build_contract(graph, td_build_convert(graph, x, TD_F32), times(graph, w, 7));
}

/* Many of these quotients lie half way between two integers, and 1/14 is not exact. */
static td_node *build_ties(td_graph *graph, uint64_t *seed) {
  td_node *x = multiply_small_bytes(graph, F32_TYPE(40, 40), seed);
  x = with(graph, TD_OP_DIVIDE, with(graph, TD_OP_ADD, x, 49), RANDOM_CHOICE(seed, 14, 98));
  return td_build_convert(graph, td_build_unary(graph, TD_OP_ROUND_EVEN, x), TD_I8);
}

/* The residual has NaNs and infinities. */
static td_node *build_wild_residual(td_graph *graph, uint64_t *seed) {
  td_type *type = F32_TYPE(9, 24);
  td_node *residual = td_build_binary(graph, TD_OP_DIVIDE, td_build_parameter(graph, type),
                                      td_build_parameter(graph, type));
  residual = stored(graph, residual);
  td_node *x = td_build_binary(graph, TD_OP_ADD, multiply_small_bytes(graph, type, seed), residual);
  x = random_between(seed, 0, 1) ? with(graph, TD_OP_MAX, x, 0) : x;
  return quantise(graph, x, 2, seed);
}

static void requantising_keeps_ties_and_nans(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(40); seed++)
    check_against_reference(seed % 8 ? build_wild_residual : build_ties, seed, 0);
}

/* Every other channel's scale times that of the inputs is subnormal, but its results are not. */
static td_node *build_dead_channels(td_graph *graph, uint64_t *seed) {
  float scales[32], restoring[32];
  for (size_t i = 0; i < TD_COUNT_OF(scales); i++) {
    scales[i] = i % 2 ? 0x1p-120F : 1;
    restoring[i] = 1 / scales[i];
  }
  td_type *type = F32_TYPE(32, 32);
  td_node *w = as_bytes(graph, random_weights(graph, type, seed), TD_I8);
  w = td_build_binary(
      graph, TD_OP_MULTIPLY, td_build_convert(graph, w, TD_F32),
      td_build_broadcast(graph, td_build_constant(graph, F32_TYPE(32), scales), type, NULL));
  td_node *x =
      td_build_convert(graph, as_bytes(graph, td_build_parameter(graph, type), TD_U8), TD_F32);
  x = td_build_contract(graph, times(graph, x, 0x1p-9), w);
  return td_build_binary(
      graph, TD_OP_MULTIPLY, td_build_unary(graph, TD_OP_ABS, x),
      td_build_broadcast(graph, td_build_constant(graph, F32_TYPE(32), restoring), type, NULL));
}

static void tiny_scales_leave_a_product_in_integers(void **state) {
  (void)state;
  assert_in_range(check_against_reference(build_dead_channels, 0, 0).weight_bytes, 1,
                  sizeof(int16_t[32][32]));
}

/* The weights have a zero point for each channel, which is taken off in i32 or in f32. */
static td_node *build_with_zero_points(td_graph *graph, uint64_t *seed, int32_t last_zero) {
  td_type *type = F32_TYPE(32, 32);
  td_dtype wide = (td_dtype)RANDOM_CHOICE(seed, TD_I32, TD_F32);
  int32_t zeros[32] = {[31] = last_zero};
  td_node *line = td_build_constant(graph, &(td_type){TD_I32, 1, {32}}, zeros);
  td_node *w =
      td_build_convert(graph, as_bytes(graph, random_weights(graph, type, seed), TD_I8), wide);
  w = td_build_binary(graph, TD_OP_SUBTRACT, w,
                      td_build_broadcast(graph, td_build_convert(graph, line, wide), type, NULL));
  td_node *x = dequantised(graph, as_bytes(graph, td_build_parameter(graph, type), TD_U8), seed);
  x = td_build_contract(graph, x, times(graph, td_build_convert(graph, w, TD_F32), 0.5));
  return quantise(graph, x, 256, seed);
}

static td_node *build_symmetric_channels(td_graph *graph, uint64_t *seed) {
  return build_with_zero_points(graph, seed, 0);
}

static td_node *build_asymmetric_channel(td_graph *graph, uint64_t *seed) {
  return build_with_zero_points(graph, seed, 100);
}

static void zero_points_of_zero_leave_a_product_in_integers(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 6; seed++) {
    plan_summary plan = check_against_reference(build_symmetric_channels, seed, 0);
    assert_string_equal(last_kernel(&plan), "gemm+epilogue");
    check_against_reference(build_asymmetric_channel, seed, 0);
  }
}

/* Some windows lie wholly in the padding, and some scales turn the order round. */
static td_node *build_quantised_pool(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, F32_TYPE(2, 7, 6, 5));
  x = dequantised(graph, as_bytes(graph, x, (td_dtype)RANDOM_CHOICE(seed, TD_U8, TD_I8)), seed);
  x = times(graph, x, (double)RANDOM_CHOICE(seed, 1, 1, 3, -1));
  td_window_axis window[] = {td_trivial_window, td_trivial_window, td_trivial_window,
                             td_trivial_window};
  for (int axis = 1; axis < 3; axis++) {
    window[axis].size = random_between(seed, 2, 3);
    window[axis].stride = random_between(seed, 1, 2);
    window[axis].pad_low = RANDOM_CHOICE(seed, 0, 1, 1, 2);
    window[axis].pad_high = random_between(seed, 0, 1);
  }
  td_node *lowest = td_build_float(graph, &(td_type){.dtype = TD_F32}, -INFINITY);
  td_node *pool =
      td_build_window(graph, &x, &lowest, 1, window, td_build_combiner(graph, TD_OP_MAX, TD_F32));
  return with(graph, TD_OP_MAX, td_build_result(graph, pool, 0), -1000);
}

static void max_pool_of_dequantised_bytes_is_exact(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(40); seed++)
    check_against_reference(build_quantised_pool, seed, 0);
}

/* ---- bf16 ------------------------------------------------------------------------------------ */

static td_node *through_bf16(td_graph *graph, td_node *x) {
  return td_build_convert(graph, td_build_convert(graph, x, TD_BF16), TD_F32);
}

/* The sums have more digits than bf16 does. Their depth may be odd, or take several blocks. */
static td_node *build_bf16_layer(td_graph *graph, uint64_t *seed) {
  int64_t depth = RANDOM_CHOICE(seed, 64, 199, 2800), columns = RANDOM_CHOICE(seed, 48, 64, 151);
  td_node *x = td_build_parameter(graph, F32_TYPE(RANDOM_CHOICE(seed, 1, 6, 35), depth));
  td_node *w = times(graph, random_weights(graph, F32_TYPE(depth, columns), seed), 17);
  x = td_build_contract(graph, through_bf16(graph, x), through_bf16(graph, w));
  td_node *bias = random_weights(graph, F32_TYPE(columns), seed);
  x = td_build_binary(graph, TD_OP_ADD, x, td_build_broadcast(graph, bias, &x->type, NULL));
  if (random_between(seed, 0, 1))
    x = td_build_binary(graph, TD_OP_ADD, td_build_parameter(graph, &x->type), x);
  x = random_between(seed, 0, 1) ? with(graph, TD_OP_MAX, x, 0) : x;
  return td_build_convert(graph, x, TD_BF16);
}

static void results_are_rounded_to_bf16_as_the_reference_does(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(24); seed++)
    check_against_reference(build_bf16_layer, seed, 0);
}

/* ---- What is left wide ----------------------------------------------------------------------- */

static td_node *build_scales_along_the_sum(td_graph *graph, uint64_t *seed) {
  td_node *x = dequantised_input(graph, F32_TYPE(5, 8), seed);
  return td_build_contract(graph, x, dequantised_weights(graph, F32_TYPE(8, 8), 0, seed));
}

/* 2^17 terms of 255 times 127 would wrap an i32. */
static td_node *build_long_sum(td_graph *graph, uint64_t *seed) {
  (void)seed;
  td_node *x = td_build_unary(graph, TD_OP_ABS, td_build_parameter(graph, F32_TYPE(1, 1 << 17)));
  td_node *lhs = td_build_convert(graph, times(graph, x, 999), TD_U8);
  td_node *rhs = td_build_convert(graph, times(graph, x, 999), TD_I8);
  return td_build_dot(graph, td_build_convert(graph, lhs, TD_F32),
                      td_build_convert(graph, rhs, TD_F32),
                      &(td_dot_axes){.lhs_summed = {1, {1}}, .rhs_summed = {1, {1}}});
}

/* The product of these two scales is infinite, though no term of the program is. */
static td_node *build_huge_scales(td_graph *graph, uint64_t *seed) {
  td_node *x = as_bytes(graph, times(graph, td_build_parameter(graph, F32_TYPE(5, 8)), 0), TD_I8);
  td_node *w = as_bytes(graph, random_weights(graph, F32_TYPE(8, 8), seed), TD_I8);
  return td_build_contract(graph, times(graph, td_build_convert(graph, x, TD_F32), 0x1p70),
                           times(graph, td_build_convert(graph, w, TD_F32), 0x1p70));
}

static void sums_that_integers_would_get_wrong_stay_floats(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 4; seed++)
    check_against_reference(build_scales_along_the_sum, seed, 0);
  check_against_reference(build_long_sum, 0, 1e-2);
  check_against_reference(build_huge_scales, 0, 0);
}

/* The combiner adds, by multiplying its two operands with a column of ones. */
static td_node *build_product_in_combiner(td_graph *graph, uint64_t *seed) {
  (void)seed;
  td_type scalar = {.dtype = TD_I16}, single = {TD_I16, 2, {1, 1}};
  td_graph *combiner = td_build_body(graph);
  td_node *pair[2];
  for (int i = 0; i < 2; i++)
    pair[i] = td_build_reshape(combiner, td_build_parameter(combiner, &scalar), &single);
  td_node *weights =
      td_build_constant(graph, &(td_type){TD_I16, 2, {2, 2}}, (int16_t[]){5, 1, 7, 1});
  td_node *sums = td_build_contract(combiner, td_build_concatenate(combiner, pair, 2, 1), weights);
  td_graph_add_result(
      combiner, td_build_reshape(combiner, td_build_slice_axis(combiner, sums, 1, 1, 2), &scalar));
  td_node *x = td_build_convert(graph, td_build_parameter(graph, F32_TYPE(6, 5)), TD_I16);
  td_node *zero = td_build_integer(graph, &scalar, 0);
  td_node *reduce = td_build_reduce(graph, &x, &zero, 1, &(td_axes){1, {1}}, combiner);
  return td_build_convert(graph, td_build_result(graph, reduce, 0), TD_F32);
}

static void product_in_a_combiner_stays_wide(void **state) {
  (void)state;
  check_against_reference(build_product_in_combiner, 0, 0);
}

enum { DEPTH = 700, COLUMNS = 80 };

static td_node *build_half_weights(td_graph *graph, uint64_t *seed) {
  td_dtype narrow = (td_dtype)RANDOM_CHOICE(seed, TD_F16, TD_BF16);
  td_node *w = times(graph, random_weights(graph, F32_TYPE(COLUMNS, DEPTH), seed), 0.125);
  w = td_build_convert(graph, td_build_convert(graph, w, narrow), TD_F32);
  td_node *x = td_build_parameter(graph, F32_TYPE(RANDOM_CHOICE(seed, 1, 7, 20), DEPTH));
  x = td_build_contract(graph, x, td_build_transpose(graph, w, (int64_t[]){1, 0}));
  return times(graph, x, 3);
}

static void half_weights_stay_narrow_in_memory(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 8; seed++)
    assert_int_equal(check_against_reference(build_half_weights, seed, 0).weight_bytes,
                     sizeof(uint16_t[DEPTH][COLUMNS]));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(quantised_upsampling_is_exact),
      cmocka_unit_test(quantised_product_multiplies_integers_and_requantises_at_once),
      cmocka_unit_test(kernel_goes_from_sums_to_bytes),
      cmocka_unit_test(requantising_keeps_ties_and_nans),
      cmocka_unit_test(tiny_scales_leave_a_product_in_integers),
      cmocka_unit_test(zero_points_of_zero_leave_a_product_in_integers),
      cmocka_unit_test(max_pool_of_dequantised_bytes_is_exact),
      cmocka_unit_test(results_are_rounded_to_bf16_as_the_reference_does),
      cmocka_unit_test(sums_that_integers_would_get_wrong_stay_floats),
      cmocka_unit_test(product_in_a_combiner_stays_wide),
      cmocka_unit_test(half_weights_stay_narrow_in_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
