/* Depthwise convolutions, the chains around them and the sums of their channels, against the
 * reference evaluator. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/graph/evaluate.h"
#include "engine/kernels/strip.h"
#include "tests/support/plans.h"

static td_node *relu(td_graph *graph, td_node *x) {
  assert_non_null(x);
  return td_build_binary(graph, TD_OP_MAX, x, td_build_like(graph, x, 0));
}

static td_node *convolve(td_graph *graph, td_node *x, const td_type *weights,
                         const td_convolution *convolution, uint64_t *seed) {
  td_node *result = td_build_convolve(graph, x, random_weights(graph, weights, seed), convolution);
  assert_non_null(result);
  return result;
}

static td_node *pointwise(td_graph *graph, td_node *x, int64_t features, uint64_t *seed) {
  td_convolution convolution = {.window = {td_trivial_window, td_trivial_window}, .groups = 1};
  return convolve(graph, x, F32_TYPE(1, 1, x->type.dims[3], features), &convolution, seed);
}

/* It pads enough for any image to have results. */
static td_window_axis some_window(int64_t size, uint64_t *seed) {
  td_window_axis window = td_trivial_window;
  window.stride = RANDOM_CHOICE(seed, 1, 1, 1, 2, 2, 3);
  window.dilation = RANDOM_CHOICE(seed, 1, 1, 1, 1, 2, 3);
  int64_t padding = (size - 1) * window.dilation;
  window.pad_low = random_between(seed, 0, padding);
  window.pad_high = padding - window.pad_low;
  return window;
}

/* ---- Single steps ---------------------------------------------------------------------------- */

/* A value that lies in the arena, and that a step may write over. */
static td_node *stored_value(td_graph *graph, const td_type *type) {
  int last = type->rank - 1;
  td_node *x = td_build_parameter(graph, type);
  td_node *parts[] = {td_build_slice_axis(graph, x, last, 1, type->dims[last]),
                      td_build_slice_axis(graph, x, last, 0, 1)};
  return td_build_concatenate(graph, parts, 2, last);
}

/* Any of a residual, an op that takes a vector program, and results of another size. */
static td_node *add_epilogue(td_graph *graph, td_node *x, uint64_t *seed) {
  if (random_between(seed, 0, 2) == 0)
    x = relu(graph, td_build_binary(graph, TD_OP_ADD, x, stored_value(graph, &x->type)));
  if (random_between(seed, 0, 2) == 0)
    x = td_build_unary(graph, TD_OP_ABS, x);
  return td_build_convert(
      graph, x, (td_dtype)RANDOM_CHOICE(seed, TD_F32, TD_F32, TD_F32, TD_BF16, TD_U8, TD_F64));
}

/* Every tile, with odd and even numbers of lines, and channels on either side of a vector. */
static td_node *build_image(td_graph *graph, uint64_t *seed) {
  int64_t channels = RANDOM_CHOICE(seed, 9, 16, 19, 32);
  int64_t width = RANDOM_CHOICE(seed, 3, 3, 3, 5, 5, 7, 2, 9, 10);
  int64_t height = RANDOM_CHOICE(seed, width, width, width, 1, 10);
  td_convolution convolution = {.window = {some_window(height, seed)}, .groups = channels};
  convolution.window[1] = height == width && random_between(seed, 0, 3) ? convolution.window[0]
                                                                        : some_window(width, seed);
  td_node *x =
      td_build_parameter(graph, F32_TYPE(random_between(seed, 1, 2), random_between(seed, 2, 5),
                                         RANDOM_CHOICE(seed, 5, 14, 16, 27), channels));
  return add_epilogue(
      graph, convolve(graph, x, F32_TYPE(height, width, 1, channels), &convolution, seed), seed);
}

/* A pair of lines must not span two planes. */
static td_node *build_volume(td_graph *graph, uint64_t *seed) {
  enum { CHANNELS = 17 };
  int64_t depth = RANDOM_CHOICE(seed, 1, 3), side = RANDOM_CHOICE(seed, 3, 5);
  td_convolution convolution = {
      .window = {some_window(depth, seed), some_window(side, seed), some_window(side, seed)},
      .groups = CHANNELS};
  td_node *x = td_build_parameter(graph, F32_TYPE(1, 3, 5, 7, CHANNELS));
  return convolve(graph, x, F32_TYPE(depth, side, side, 1, CHANNELS), &convolution, seed);
}

static void every_tile_agrees_with_the_reference(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(300); seed++)
    assert_non_null(strstr(check_against_reference(build_image, seed, 0).kernels, "depthwise"));
  for (uint64_t seed = 0; seed < seed_count(16); seed++)
    assert_non_null(strstr(check_against_reference(build_volume, seed, 0).kernels, "depthwise"));
}

/* Each value is passed through a window of one tap. The rest of out must stay as it is. */
static void check_bf16_results(const td_kernels *kernels, size_t channels) {
  enum { PIXELS = 3, MOST_CHANNELS = 40, UNTOUCHED = 0x5555 };
  /* Ties either way, their neighbours, an overflow, infinity, and a NaN that rounding would wrap.
   */
  static const struct {
    uint32_t f32;
    uint16_t bf16;
  } cases[] = {{0x3f808000, 0x3f80}, {0x3f818000, 0x3f82}, {0xbf808001, 0xbf81},
               {0x3f817fff, 0x3f81}, {0x7f7fffff, 0x7f80}, {0xff800000, 0xff80},
               {0x7fffffff, 0x7fff}};
  float in[PIXELS * MOST_CHANNELS], ones[MOST_CHANNELS];
  uint16_t out[PIXELS * MOST_CHANNELS];
  const float *inputs[PIXELS + TD_WIDEST_TILE];
  for (size_t i = 0; i < TD_COUNT_OF(in); i++) {
    memcpy(&in[i], &cases[i % TD_COUNT_OF(cases)].f32, sizeof(float));
    ones[i % MOST_CHANNELS] = 1;
    out[i] = UNTOUCHED;
  }
  for (size_t i = 0; i < TD_COUNT_OF(inputs); i++)
    inputs[i] = in + i % PIXELS * channels;
  kernels->depthwise(&(td_strip){.lines = 1,
                                 .pixels = PIXELS,
                                 .channels = channels,
                                 .height = 1,
                                 .width = 1,
                                 .stride = 1,
                                 .shift = 1,
                                 .inputs = inputs,
                                 .weights = ones,
                                 .out = out,
                                 .stores_bf16 = true});
  for (size_t i = 0; i < TD_COUNT_OF(out); i++)
    assert_int_equal(out[i],
                     i < PIXELS * channels ? cases[i % TD_COUNT_OF(cases)].bf16 : UNTOUCHED);
}

static void results_in_bf16_round_to_even_and_keep_nan(void **state) {
  (void)state;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (size_t channels = 3; channels < 40; channels += 13)
      check_bf16_results(td_usable_kernels(set), channels);
}

/* ---- Chains ---------------------------------------------------------------------------------- */

/* Windows that leave lines out or reach far, over images that are cropped or mostly padding. The
 * stages after the window write both bands, while the ring must keep its lines. */
static td_node *build_ring(td_graph *graph, uint64_t *seed) {
  enum { WIDE = 67 };
  int64_t height = RANDOM_CHOICE(seed, 1, 2, 3, 5);
  td_convolution depthwise = {.window = {some_window(height, seed), td_trivial_window},
                              .groups = WIDE};
  depthwise.window[0].pad_low += RANDOM_CHOICE(seed, -3, 0, 0, 9);
  depthwise.window[0].pad_high += RANDOM_CHOICE(seed, -3, 0, 0, 9);
  depthwise.window[1].stride = RANDOM_CHOICE(seed, 3, 9);
  td_node *x = td_build_parameter(graph, F32_TYPE(random_between(seed, 1, 2), 89, 45, 1));
  x = relu(graph, pointwise(graph, x, WIDE, seed));
  x = relu(graph, convolve(graph, x, F32_TYPE(height, 1, 1, WIDE), &depthwise, seed));
  return pointwise(graph, x, 9, seed);
}

static void ring_holds_the_lines_that_windows_reach(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(8); seed++)
    assert_in_range(check_against_reference(build_ring, seed, 0).arena_size, 0, 1 << 19);
}

/* A map between two products, as ConvNeXt has its layer norm, in bands of lines or of tiles. */
static td_node *build_map_between_products(td_graph *graph, uint64_t *seed) {
  enum { CHANNELS = 33 };
  bool has_long_lines = *seed % 2;
  td_convolution depthwise = {.window = {td_trivial_window, td_trivial_window}, .groups = CHANNELS};
  depthwise.window[0].pad_low = 1;
  td_node *x = td_build_parameter(graph, has_long_lines ? F32_TYPE(1, 3, 1021, CHANNELS)
                                                        : F32_TYPE(2, 67, 23, CHANNELS));
  x = convolve(graph, x, F32_TYPE(2, 1, 1, CHANNELS), &depthwise, seed);
  td_node *largest = td_build_reduce_with(graph, TD_OP_MAX, x, &(td_axes){1, {3}});
  x = td_build_binary(graph, TD_OP_SUBTRACT, x,
                      td_build_broadcast(graph, largest, &x->type, (int64_t[]){0, 1, 2}));
  return pointwise(graph, x, 9, seed);
}

static void map_writes_over_its_band(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 2; seed++)
    assert_string_equal(check_against_reference(build_map_between_products, seed, 0).kernels,
                        "chain");
}

/* ---- Sums of channels ------------------------------------------------------------------------ */

static td_node *build_sum_of_pixels(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, F32_TYPE(random_between(seed, 1, 2),
                                                  RANDOM_CHOICE(seed, 2, 16, 17, 49, 256, 300),
                                                  RANDOM_CHOICE(seed, 9, 64, 83, 530)));
  return td_build_reduce_with(graph, TD_OP_ADD, x, &(td_axes){1, {1}});
}

static void sums_of_pixels_agree_with_the_reference(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(24); seed++)
    check_against_reference(build_sum_of_pixels, seed, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_tile_agrees_with_the_reference),
                                     cmocka_unit_test(results_in_bf16_round_to_even_and_keep_nan),
                                     cmocka_unit_test(ring_holds_the_lines_that_windows_reach),
                                     cmocka_unit_test(map_writes_over_its_band),
                                     cmocka_unit_test(sums_of_pixels_agree_with_the_reference)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
