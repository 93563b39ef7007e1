/* What exporters decompose comes out as few steps, and still gives the reference's answer. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "tests/support/plans.h"

static td_node *repeat_along(td_graph *graph, td_node *x, const td_node *model,
                             const int64_t *axes) {
  return td_build_broadcast(graph, x, &model->type, axes);
}

/* A channels-first convolution, as a dialect lowers it, then batch norm as JAX writes it. */
static td_node *normalised_convolution(td_graph *graph, td_node *x, uint64_t *seed) {
  td_convolution convolution = {.window = {td_trivial_window, td_trivial_window}, .groups = 1};
  td_padding border = {.low = {0, 0, 1, 0}, .high = {0, 0, 1, 0}};
  x = td_build_pad(graph, x, td_build_float(graph, &(td_type){.dtype = TD_F32}, 0), &border);
  td_node *weights = random_weights(graph, F32_TYPE(20, 20, 3, 1), seed);
  x = td_build_convolve(graph, td_build_transpose(graph, x, (int64_t[]){0, 2, 3, 1}),
                        td_build_transpose(graph, weights, (int64_t[]){2, 3, 1, 0}), &convolution);
  x = td_build_transpose(graph, x, (int64_t[]){0, 3, 1, 2});
  td_node *statistics[3];
  for (int i = 0; i < 3; i++)
    statistics[i] =
        repeat_along(graph, random_weights(graph, F32_TYPE(20), seed), x, (int64_t[]){1});
  td_node *variance = td_build_binary(graph, TD_OP_ADD, statistics[1], td_build_like(graph, x, 4));
  x = td_build_binary(graph, TD_OP_SUBTRACT, x, statistics[0]);
  x = td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_unary(graph, TD_OP_RSQRT, variance));
  return td_build_binary(graph, TD_OP_ADD, x, statistics[2]);
}

static td_node *relu(td_graph *graph, td_node *x) {
  return td_build_binary(graph, TD_OP_MAX, x, td_build_like(graph, x, 0));
}

static td_node *build_residual_block(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, F32_TYPE(1, 20, 7, 9));
  x = relu(graph, normalised_convolution(graph, x, seed));
  td_node *y =
      normalised_convolution(graph, relu(graph, normalised_convolution(graph, x, seed)), seed);
  return td_build_reduce_with(graph, TD_OP_ADD,
                              relu(graph, td_build_binary(graph, TD_OP_ADD, x, y)),
                              &(td_axes){2, {2, 3}});
}

static void residual_block_is_transposed_once_and_otherwise_only_convolves(void **state) {
  (void)state;
  assert_string_equal(check_against_reference(build_residual_block, 1, 1e-5).kernels,
                      "copy conv+epilogue conv+epilogue conv+epilogue pool");
}

static td_node *along_rows(td_graph *graph, td_scalar_op op, td_node *x) {
  return repeat_along(graph, td_build_reduce_with(graph, op, x, &(td_axes){1, {2}}), x,
                      (int64_t[]){0, 1});
}

static td_node *softmax(td_graph *graph, td_node *x) {
  x = td_build_unary(graph, TD_OP_EXP,
                     td_build_binary(graph, TD_OP_SUBTRACT, x, along_rows(graph, TD_OP_MAX, x)));
  return td_build_binary(graph, TD_OP_DIVIDE, x, along_rows(graph, TD_OP_ADD, x));
}

static td_node *build_softmax(td_graph *graph, uint64_t *seed) {
  return softmax(graph, td_build_parameter(graph, F32_TYPE(3, 37, random_between(seed, 2, 3000))));
}

static td_node *build_layer_norm(td_graph *graph, uint64_t *seed) {
  int64_t width = random_between(seed, 2, 700);
  td_node *x = td_build_parameter(graph, F32_TYPE(2, 19, width));
  td_node *count = td_build_like(graph, x, (double)width);
  x = td_build_binary(graph, TD_OP_SUBTRACT, x,
                      td_build_binary(graph, TD_OP_DIVIDE, along_rows(graph, TD_OP_ADD, x), count));
  td_node *squares = along_rows(graph, TD_OP_ADD, td_build_binary(graph, TD_OP_MULTIPLY, x, x));
  td_node *variance =
      td_build_binary(graph, TD_OP_ADD, td_build_binary(graph, TD_OP_DIVIDE, squares, count),
                      td_build_like(graph, x, 1e-5));
  x = td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_unary(graph, TD_OP_RSQRT, variance));
  return td_build_binary(
      graph, TD_OP_MULTIPLY, x,
      repeat_along(graph, random_weights(graph, F32_TYPE(width), seed), x, NULL));
}

static void softmax_and_layer_norm_are_one_pass_in_place(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 8; seed++) {
    plan_summary plan =
        check_against_reference(seed % 2 ? build_softmax : build_layer_norm, seed, 1e-4);
    assert_string_equal(plan.kernels, "map_rows");
    assert_int_equal(plan.arena_size, 0);
  }
}

static td_node *build_attention(td_graph *graph, uint64_t *seed) {
  int64_t tokens = random_between(seed, 230, 260);
  td_node *queries = td_build_parameter(graph, F32_TYPE(2, tokens, 5));
  td_node *keys = td_build_parameter(graph, F32_TYPE(2, tokens, 5));
  td_node *values = td_build_parameter(graph, F32_TYPE(2, tokens, 7));
  td_node *scores =
      td_build_contract(graph, queries, td_build_transpose(graph, keys, (int64_t[]){0, 2, 1}));
  td_node *mask = repeat_along(graph, td_build_parameter(graph, F32_TYPE(tokens)), scores, NULL);
  return td_build_contract(graph, softmax(graph, td_build_binary(graph, TD_OP_ADD, scores, mask)),
                           values);
}

static void attention_never_stores_its_scores(void **state) {
  (void)state;
  plan_summary plan = check_against_reference(build_attention, 1, 1e-5);
  assert_string_equal(plan.kernels, "pack pack chain");
  assert_in_range(plan.arena_size, 1, sizeof(float[230][230]) / 2);
}

static td_node *build_separable_convolution(td_graph *graph, uint64_t *seed) {
  td_convolution pointwise = {.window = {td_trivial_window, td_trivial_window}, .groups = 1};
  td_convolution depthwise = {.window = {td_trivial_window, td_trivial_window}, .groups = 37};
  depthwise.window[0].pad_low = depthwise.window[1].pad_high = 2;
  td_node *x = td_build_parameter(graph, F32_TYPE(1, 55, 53, 37));
  td_node *y =
      relu(graph, td_build_convolve(graph, x, random_weights(graph, F32_TYPE(3, 3, 1, 37), seed),
                                    &depthwise));
  y = td_build_convolve(graph, y, random_weights(graph, F32_TYPE(1, 1, 37, 37), seed), &pointwise);
  return td_build_binary(graph, TD_OP_ADD, y, x);
}

static void depthwise_feeds_pointwise_by_bands(void **state) {
  (void)state;
  assert_string_equal(check_against_reference(build_separable_convolution, 1, 0).kernels, "chain");
}

static td_node *build_inverted_bottleneck(td_graph *graph, uint64_t *seed) {
  enum { WIDE = 70 };
  td_convolution pointwise = {.window = {td_trivial_window, td_trivial_window}, .groups = 1};
  td_convolution depthwise = {.window = {td_trivial_window, td_trivial_window}, .groups = WIDE};
  depthwise.window[0].stride = depthwise.window[1].stride = random_between(seed, 1, 2);
  depthwise.window[0].pad_low = RANDOM_CHOICE(seed, -1, 1, 40);
  depthwise.window[0].pad_high = depthwise.window[1].pad_low = 1;
  td_node *x = td_build_parameter(graph, F32_TYPE(random_between(seed, 1, 2), 93, 41, 1));
  x = td_build_convolve(graph, x, random_weights(graph, F32_TYPE(1, 1, 1, WIDE), seed), &pointwise);
  x = td_build_convolve(graph, relu(graph, x), random_weights(graph, F32_TYPE(3, 2, 1, WIDE), seed),
                        &depthwise);
  return td_build_convolve(graph, relu(graph, x),
                           random_weights(graph, F32_TYPE(1, 1, WIDE, 1), seed), &pointwise);
}

static void wide_image_between_pointwise_and_depthwise_is_never_stored(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 6; seed++)
    assert_string_equal(check_against_reference(build_inverted_bottleneck, seed, 0).kernels,
                        "chain");
}

/* Three steps on an image of over 1 MiB. Each digit of the seed in base 4 picks one: a pointwise
 * convolution, a depthwise one of one tap or of three, or an op along rows. */
static td_node *build_stages(td_graph *graph, uint64_t *seed) {
  enum { CHANNELS = 17 };
  td_node *x = td_build_parameter(graph, F32_TYPE(1, 131, 119, CHANNELS));
  for (uint64_t stage = 0, kinds = *seed; stage < 3; stage++, kinds /= 4) {
    td_convolution convolution = {.window = {td_trivial_window, td_trivial_window},
                                  .groups = kinds % 4 ? CHANNELS : 1};
    int64_t height = kinds % 4 == 2 ? 3 : 1;
    td_node *weights =
        random_weights(graph, F32_TYPE(height, 1, CHANNELS / convolution.groups, CHANNELS), seed);
    td_node *largest = td_build_reduce_with(graph, TD_OP_MAX, x, &(td_axes){1, {3}});
    x = kinds % 4 == 3 ? td_build_binary(graph, TD_OP_SUBTRACT, x,
                                         repeat_along(graph, largest, x, (int64_t[]){0, 1, 2}))
                       : td_build_convolve(graph, x, weights, &convolution);
  }
  return x;
}

static void stages_chain_in_any_order(void **state) {
  (void)state;
  /* From the top down, since the first few seeds then have stages of every kind. */
  for (uint64_t i = 0; i < seed_count(13); i++)
    check_against_reference(build_stages, 61 - 5 * i, 0);
}

static td_node *with_number(td_graph *graph, td_node *x, td_scalar_op op, double number) {
  return td_build_binary(graph, op, x, td_build_like(graph, x, number));
}

/* The seed picks JAX's GELU, torch-mlir's, an older one, SiLU, or a GELU with a wrong constant. */
static td_node *build_activation(td_graph *graph, uint64_t *seed) {
  td_node *x = with_number(graph, td_build_parameter(graph, F32_TYPE(100)), TD_OP_MULTIPLY, 0.7);
  td_node *erf = td_build_unary(graph, TD_OP_ERF,
                                with_number(graph, x, TD_OP_DIVIDE, *seed == 4 ? 1.41 : sqrt(2)));
  td_node *gate = with_number(graph, erf, TD_OP_ADD, 1);
  td_node *negated = td_build_unary(graph, TD_OP_NEGATE, x);
  td_node *erfc =
      td_build_unary(graph, TD_OP_ERFC, with_number(graph, negated, TD_OP_MULTIPLY, sqrt(0.5)));
  td_node *power = td_build_unary(graph, TD_OP_EXP, negated);
  td_node *one = td_build_like(graph, x, 1);
  td_node *logistic =
      td_build_binary(graph, TD_OP_DIVIDE, one, td_build_binary(graph, TD_OP_ADD, one, power));
  td_node *factors[][2] = {{with_number(graph, x, TD_OP_MULTIPLY, 0.5), erfc},
                           {x, with_number(graph, gate, TD_OP_MULTIPLY, 0.5)},
                           {x, gate},
                           {x, logistic},
                           {x, with_number(graph, gate, TD_OP_MULTIPLY, 0.5)}};
  td_node *product = td_build_binary(graph, TD_OP_MULTIPLY, factors[*seed][0], factors[*seed][1]);
  return *seed == 2 ? with_number(graph, product, TD_OP_DIVIDE, 2) : product;
}

static void activation_is_one_op_however_it_is_spelled(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 5; seed++) {
    double ops = check_against_reference(build_activation, seed, 1e-6).flops / 100;
    assert_int_equal(ops, seed < 4 ? 2 : 6);
  }
}

/* The product's value is needed unscaled too, so its weights must stay as they are. */
static td_node *build_shared_product(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, F32_TYPE(5, 9));
  td_node *y = td_build_contract(graph, x, random_weights(graph, F32_TYPE(9, 20), seed));
  td_node *scaled =
      td_build_binary(graph, TD_OP_MULTIPLY, y,
                      repeat_along(graph, random_weights(graph, F32_TYPE(20), seed), y, NULL));
  return td_build_binary(graph, TD_OP_MAX, scaled, y);
}

static void shared_product_is_computed_once(void **state) {
  (void)state;
  assert_string_equal(check_against_reference(build_shared_product, 1, 0).kernels, "gemm+map");
}

/* What goes wrong if the two ops are folded into the weights and a bias. */
static const struct {
  double input, weight;
  td_scalar_op op;
  double first, second;
} extremes[] = {
    {1, 1, TD_OP_MULTIPLY, INFINITY, 1},           /* an infinity meets its negative in the sum */
    {0x1p-90, 0x1p70, TD_OP_MULTIPLY, 0x1p70, 1},  /* the weights overflow */
    {0x1p90, 0x1p-80, TD_OP_MULTIPLY, 0x1p-80, 1}, /* the weights vanish */
    {0.125, 1, TD_OP_ADD, 0x1.8p23, -0x1.8p23},    /* it no longer rounds to whole numbers */
};

static td_node *build_extreme(td_graph *graph, uint64_t *seed) {
  size_t row = *seed;
  td_node *x = td_build_parameter(graph, F32_TYPE(5, 9));
  td_node *weights = random_weights(graph, F32_TYPE(9, 20), seed);
  x = td_build_contract(graph, with_number(graph, x, TD_OP_MULTIPLY, extremes[row].input),
                        with_number(graph, weights, TD_OP_MULTIPLY, extremes[row].weight));
  x = with_number(graph, x, extremes[row].op, extremes[row].first);
  return with_number(graph, x, extremes[row].op, extremes[row].second);
}

static void extreme_scales_and_shifts_stay_out_of_the_weights(void **state) {
  (void)state;
  for (uint64_t row = 0; row < TD_COUNT_OF(extremes); row++)
    check_against_reference(build_extreme, row, 0);
}

/* for i in 0..5: cache[i] = row; (row, other) = (other, row @ weights), with weights carried too.
 */
static td_node *build_decoding_loop(td_graph *graph, uint64_t *seed) {
  td_type index = {.dtype = TD_I32};
  td_node *initial[] = {
      td_build_integer(graph, &index, 0), td_build_parameter(graph, F32_TYPE(4096, 8)),
      td_build_parameter(graph, F32_TYPE(1, 8)), td_build_parameter(graph, F32_TYPE(1, 8)),
      random_weights(graph, F32_TYPE(8, 8), seed)};
  td_graph *condition = td_build_body(graph);
  td_graph *body = td_build_body(graph);
  td_node *carried[5];
  for (int i = 0; i < 5; i++) {
    td_build_parameter(condition, &initial[i]->type);
    carried[i] = td_build_parameter(body, &initial[i]->type);
  }
  td_graph_add_result(condition,
                      td_build_binary(condition, TD_OP_LT, condition->parameters.items[0],
                                      td_build_integer(graph, &index, 6)));
  td_graph_add_result(
      body, td_build_binary(body, TD_OP_ADD, carried[0], td_build_integer(body, &index, 1)));
  td_graph_add_result(body, td_build_dynamic_update(body, carried[1], carried[2],
                                                    (td_node *[]){carried[0], initial[0]}));
  td_graph_add_result(body, carried[3]);
  td_graph_add_result(body, td_build_contract(body, carried[2], carried[4]));
  td_graph_add_result(body, carried[4]);
  return td_build_result(graph, td_build_while(graph, initial, 5, condition, body), 1);
}

static void loop_updates_its_cache_in_place(void **state) {
  (void)state;
  assert_in_range(check_against_reference(build_decoding_loop, 1, 0).arena_size, 1, 4096);
}

/* Runs past the end of its steps, where the slice is clamped. Its weights for the state serve once
 * before the loop too. */
static td_node *build_recurrent_layer(td_graph *graph, uint64_t *seed) {
  enum { STEPS = 5, ROWS = 2, INPUTS = 7, WIDTH = 150 };
  td_type index = {.dtype = TD_I32};
  td_node *steps = td_build_transpose(
      graph, td_build_parameter(graph, F32_TYPE(ROWS, STEPS, INPUTS)), (int64_t[]){1, 0, 2});
  td_node *recurrent = random_weights(graph, F32_TYPE(WIDTH, WIDTH), seed);
  td_node *zero = td_build_integer(graph, &index, 0);
  td_node *initial[] = {
      zero, td_build_contract(graph, td_build_parameter(graph, F32_TYPE(ROWS, WIDTH)), recurrent)};
  td_graph *condition = td_build_body(graph);
  td_graph *body = td_build_body(graph);
  for (int i = 0; i < 2; i++) {
    td_build_parameter(condition, &initial[i]->type);
    td_build_parameter(body, &initial[i]->type);
  }
  td_graph_add_result(condition,
                      td_build_binary(condition, TD_OP_LT, condition->parameters.items[0],
                                      td_build_integer(graph, &index, STEPS + 2)));
  td_node *turn = body->parameters.items[0];
  td_node *step = td_build_dynamic_slice(body, steps, (td_node *[]){turn, turn, zero},
                                         (int64_t[]){1, ROWS, INPUTS});
  td_node *fresh = td_build_contract(body, td_build_reshape(body, step, F32_TYPE(ROWS, INPUTS)),
                                     random_weights(graph, F32_TYPE(INPUTS, WIDTH), seed));
  td_node *kept = td_build_contract(
      body, td_build_unary(body, TD_OP_SIGN, body->parameters.items[1]), recurrent);
  td_graph_add_result(body,
                      td_build_binary(body, TD_OP_ADD, turn, td_build_integer(body, &index, 1)));
  td_graph_add_result(body, td_build_binary(body, TD_OP_ADD, fresh, kept));
  return td_build_result(graph, td_build_while(graph, initial, 2, condition, body), 1);
}

static void recurrent_layer_multiplies_its_inputs_before_the_loop(void **state) {
  (void)state;
  plan_summary plan = check_against_reference(build_recurrent_layer, 1, 0);
  const char *first = strstr(plan.kernels, "gemm");
  assert_non_null(first);
  assert_non_null(strstr(first + 1, "gemm"));
}

/* Rows that hold nothing but -inf are those whose elements are all at most 0 here. */
static td_node *build_test_for_masked_rows(td_graph *graph, uint64_t *seed) {
  (void)seed;
  td_node *x = td_build_parameter(graph, F32_TYPE(64, 2));
  td_node *lowest = td_build_like(graph, x, -INFINITY);
  x = td_build_select(
      graph, td_build_binary(graph, TD_OP_GT, x, td_build_like(graph, x, 0)),
      td_build_unary(graph, TD_OP_SQRT,
                     td_build_binary(graph, TD_OP_SUBTRACT, x, td_build_like(graph, x, 2))),
      lowest);
  td_node *is_open = td_build_unary(graph, TD_OP_NOT, td_build_binary(graph, TD_OP_EQ, x, lowest));
  return td_build_reduce_with(graph, TD_OP_OR, is_open, &(td_axes){1, {1}});
}

static void masked_rows_are_found_among_nans(void **state) {
  (void)state;
  assert_string_equal(check_against_reference(build_test_for_masked_rows, 1, 0).kernels,
                      "map_rows map");
}

/* JAX's x // y, or with an odd seed its x % y. */
static td_node *build_floor_division(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, &(td_type){TD_I32, 1, {100}});
  td_node *y = *seed & 2 ? td_build_like(graph, x, -2) : td_build_parameter(graph, &x->type);
  td_node *rest = td_build_binary(graph, TD_OP_REMAINDER, x, y);
  td_node *truncated = td_build_binary(graph, TD_OP_DIVIDE, x, y);
  td_node *adjusted = td_build_with_number(graph, TD_OP_SUBTRACT, truncated, 1);
  td_node *signs[] = {td_build_unary(graph, TD_OP_SIGN, x), td_build_unary(graph, TD_OP_SIGN, y)};
  if (*seed & 1) {
    truncated = rest;
    adjusted = td_build_binary(graph, TD_OP_ADD, rest, y);
    signs[0] = td_build_with_number(graph, TD_OP_LT, rest, 0);
    signs[1] = td_build_with_number(graph, TD_OP_LT, y, 0);
  }
  td_node *is_off =
      td_build_binary(graph, TD_OP_AND, td_build_binary(graph, TD_OP_NE, signs[0], signs[1]),
                      td_build_with_number(graph, TD_OP_NE, rest, 0));
  return td_build_select(graph, is_off, adjusted, truncated);
}

static void floor_division_is_one_op(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 4; seed++)
    assert_int_equal(check_against_reference(build_floor_division, seed, 0).flops, 100);
}

/* The layout pass moves the sum behind b's reshape, which one of its users then undoes. */
static td_node *build_sum_of_two_shapes(td_graph *graph, uint64_t *seed) {
  (void)seed;
  td_node *a = td_build_parameter(graph, F32_TYPE(200));
  td_node *b = td_build_parameter(graph, F32_TYPE(1, 200));
  td_node *sum = td_build_binary(graph, TD_OP_ADD, a, td_build_reshape(graph, b, &a->type));
  td_node *parts[] = {td_build_reshape(graph, sum, &b->type),
                      td_build_broadcast(graph, sum, F32_TYPE(2, 200), (int64_t[]){1})};
  return td_build_concatenate(graph, parts, 2, 0);
}

static void value_read_in_two_shapes_is_computed_once(void **state) {
  (void)state;
  assert_int_equal(check_against_reference(build_sum_of_two_shapes, 1, 0).flops, 200);
}

static td_node *build_long_chain(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, F32_TYPE(16, 16));
  for (int i = 0; i < 30; i++)
    x = td_build_unary(graph, TD_OP_SIGN,
                       td_build_contract(graph, x, random_weights(graph, F32_TYPE(16, 16), seed)));
  return x;
}

static void chain_reuses_two_buffers(void **state) {
  (void)state;
  assert_int_equal(check_against_reference(build_long_chain, 1, 0).arena_size,
                   2 * sizeof(float[16][16]));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(residual_block_is_transposed_once_and_otherwise_only_convolves),
      cmocka_unit_test(softmax_and_layer_norm_are_one_pass_in_place),
      cmocka_unit_test(attention_never_stores_its_scores),
      cmocka_unit_test(depthwise_feeds_pointwise_by_bands),
      cmocka_unit_test(wide_image_between_pointwise_and_depthwise_is_never_stored),
      cmocka_unit_test(stages_chain_in_any_order),
      cmocka_unit_test(activation_is_one_op_however_it_is_spelled),
      cmocka_unit_test(shared_product_is_computed_once),
      cmocka_unit_test(extreme_scales_and_shifts_stay_out_of_the_weights),
      cmocka_unit_test(loop_updates_its_cache_in_place),
      cmocka_unit_test(recurrent_layer_multiplies_its_inputs_before_the_loop),
      cmocka_unit_test(masked_rows_are_found_among_nans),
      cmocka_unit_test(floor_division_is_one_op),
      cmocka_unit_test(value_read_in_two_shapes_is_computed_once),
      cmocka_unit_test(chain_reuses_two_buffers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
