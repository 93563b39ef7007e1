/* Quantised and 16-bit weights stay narrow, however a program spells them, and give the answers of
 * the reference evaluator. Scales have few digits, so that sums are exact in any order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/passes/passes.h"
#include "engine/runtime/planner.h"
#include "tests/support/plans.h"

static td_error err;

/* ---- Constants ------------------------------------------------------------------------------- */

/* What the latest graph was built with. */
static struct {
  size_t codes, bits, groups, parameters;
  td_node *constants[8];
  size_t constant_count;
} drawn;

/* Of multiples of a unit. */
static td_node *random_constant(td_graph *graph, td_type type, int64_t lowest, int64_t highest,
                                double unit, uint64_t *seed) {
  td_blob *blob = td_blob_create(td_type_bytes(&type), &err);
  assert_non_null(blob);
  for (size_t at = 0; at < blob->size; at += td_dtype_size(type.dtype)) {
    int64_t number = random_between(seed, lowest, highest);
    if (td_dtype_is(type.dtype, TD_FLOAT))
      td_store_float(type.dtype, (char *)blob->data + at, unit * (double)number);
    else
      td_store_integer(type.dtype, (char *)blob->data + at,
                       type.dtype == TD_I32 ? (number * 0x10001) ^ (number << 9) : number);
  }
  td_weight *weight = td_weight_create(blob, &err);
  assert_non_null(weight);
  td_node *node = td_build_weight(graph, &type, weight);
  td_weight_release(weight);
  td_blob_release(blob);
  drawn.constants[drawn.constant_count++] = node;
  return node;
}

/* ---- Codes, as [columns, terms] -------------------------------------------------------------- */

static td_node *plain_codes(td_graph *graph, td_type shape, uint64_t *seed) {
  static const struct {
    td_dtype dtype;
    int64_t lowest, highest;
  } kinds[] = {{TD_I8, -128, 127}, {TD_U8, 0, 255}, {TD_I4, -8, 7},
               {TD_U4, 0, 15},     {TD_I8, -8, 7},  {TD_U8, 100, 115}};
  size_t kind = (size_t)random_between(seed, 0, TD_COUNT_OF(kinds) - 1);
  drawn.bits = kind < 2 ? 8 : 4;
  shape.dtype = kinds[kind].dtype;
  return random_constant(graph, shape, kinds[kind].lowest, kinds[kind].highest, 1, seed);
}

/* Signed or unsigned halves of bytes, stacked in either order. */
static td_node *stacked_nibbles(td_graph *graph, td_type shape, uint64_t *seed) {
  bool is_signed = random_between(seed, 0, 1), is_high_first = random_between(seed, 0, 1);
  td_type type = {is_signed ? TD_I8 : TD_U8, 3, {shape.dims[0], shape.dims[1] / 2, 1}};
  td_node *bytes = random_constant(graph, type, 0, 255, 1, seed);
  td_scalar_op shift = is_signed ? TD_OP_SHIFT_RIGHT_SIGNED : TD_OP_SHIFT_RIGHT_LOGICAL;
  td_node *halves[2];
  halves[!is_high_first] = td_build_with_number(graph, shift, bytes, 4);
  halves[is_high_first] = td_build_with_number(
      graph, shift, td_build_with_number(graph, TD_OP_SHIFT_LEFT, bytes, 4), 4);
  return td_build_reshape(graph, td_build_concatenate(graph, halves, 2, 2), &shape);
}

/* Words of [terms / 8, columns], as GPTQ has them. */
static td_node *shifted_words(td_graph *graph, td_type shape, uint64_t *seed) {
  td_type spread = {TD_I32, 3, {shape.dims[1] / 8, 8, shape.dims[0]}};
  td_type type = {TD_I32, 3, {spread.dims[0], 1, spread.dims[2]}};
  td_node *words =
      td_build_broadcast(graph, random_constant(graph, type, 0, 65535, 1, seed), &spread, NULL);
  td_node *shifts =
      td_build_with_number(graph, TD_OP_MULTIPLY, td_build_iota(graph, &spread, 1), 4);
  td_node *codes = td_build_with_number(
      graph, TD_OP_AND, td_build_binary(graph, TD_OP_SHIFT_RIGHT_SIGNED, words, shifts), 15);
  td_type transposed = {.rank = 2, .dims = {shape.dims[1], shape.dims[0]}};
  return td_build_transpose(graph, td_build_reshape(graph, codes, &transposed), (int64_t[]){1, 0});
}

static td_node *random_codes(td_graph *graph, td_type shape, uint64_t *seed) {
  int64_t way = shape.dims[1] % 8 ? 0 : random_between(seed, 0, 3);
  drawn.bits = 4;
  if (way < 2)
    return plain_codes(graph, shape, seed);
  return way == 2 ? stacked_nibbles(graph, shape, seed) : shifted_words(graph, shape, seed);
}

/* ---- Dequantising ---------------------------------------------------------------------------- */

/* Applies op to x, which is [columns, groups, terms], and a value for each group or for all. */
static td_node *apply(td_graph *graph, td_scalar_op op, td_node *x, td_dtype stored, double unit,
                      uint64_t *seed) {
  td_type type = {stored, 3, {x->type.dims[0], x->type.dims[1], 1}};
  if (random_between(seed, 0, 3) == 0)
    type.dims[0] = type.dims[1] = 1;
  drawn.parameters++;
  td_node *values = random_constant(graph, type, 0, 11, unit, seed);
  values =
      td_build_broadcast(graph, td_build_convert(graph, values, x->type.dtype), &x->type, NULL);
  bool swaps = op != TD_OP_SUBTRACT && random_between(seed, 0, 1);
  return td_build_binary(graph, op, swaps ? values : x, swaps ? x : values);
}

static td_node *dequantise(td_graph *graph, td_node *codes, td_dtype dtype, uint64_t *seed) {
  enum { NONE, IN_INTEGERS, WHOLE, FRACTIONAL };
  int64_t zeros = random_between(seed, NONE, FRACTIONAL);
  td_dtype stored = (td_dtype)RANDOM_CHOICE(seed, TD_F32, TD_F16, TD_BF16);
  td_node *x = codes;
  if (zeros == IN_INTEGERS)
    x = apply(graph, TD_OP_SUBTRACT, td_build_convert(graph, x, TD_I32), TD_U8, 1, seed);
  x = td_build_convert(graph, x, random_between(seed, 0, 2) ? dtype : TD_F32);
  if (zeros >= WHOLE)
    x = apply(graph, TD_OP_SUBTRACT, x, stored, zeros == WHOLE ? 1 : 0.5, seed);
  if (random_between(seed, 0, 5) == 0)
    return td_build_convert(graph, x, dtype);
  x = apply(graph, TD_OP_MULTIPLY, x, stored, 0.25, seed);
  if (random_between(seed, 0, 3) == 0)
    x = apply(graph, random_between(seed, 0, 1) ? TD_OP_ADD : TD_OP_SUBTRACT, x, stored, 0.5, seed);
  return td_build_convert(graph, x, dtype);
}

/* [columns, terms] in f32. The last group may be cut short. */
static td_node *random_matrix(td_graph *graph, int64_t columns, int64_t terms, uint64_t *seed) {
  int64_t group = RANDOM_CHOICE(seed, terms, terms, 16, 24, 32, 32, 64, 256);
  group = group > terms ? terms : group;
  int64_t groups = (terms + group - 1) / group;
  memset(&drawn, 0, sizeof drawn);
  drawn.codes = (size_t)(columns * terms);
  drawn.groups = (size_t)(columns * groups);
  td_type padded = {.rank = 2, .dims = {columns, groups * group}};
  td_node *codes = td_build_reshape(graph, random_codes(graph, padded, seed),
                                    &(td_type){.rank = 3, .dims = {columns, groups, group}});
  td_dtype dtype = (td_dtype)RANDOM_CHOICE(seed, TD_F32, TD_F32, TD_F32, TD_BF16, TD_F16);
  td_node *whole = td_build_reshape(graph, dequantise(graph, codes, dtype, seed), &padded);
  return td_build_convert(graph, td_build_slice_axis(graph, whole, 1, 0, terms), TD_F32);
}

static td_node *some_matrix(td_graph *graph, uint64_t *seed) {
  if (random_between(seed, 0, 3) == 0)
    return random_matrix(graph, RANDOM_CHOICE(seed, 16, 23), RANDOM_CHOICE(seed, 1100, 2304), seed);
  return random_matrix(graph, RANDOM_CHOICE(seed, 64, 80, 131), RANDOM_CHOICE(seed, 64, 67, 96),
                       seed);
}

/* ---- Programs -------------------------------------------------------------------------------- */

static td_node *multiply(td_graph *graph, td_node *x, td_node *weights, bool is_on_left) {
  td_dot_axes axes = {.lhs_summed = {1, {1}}, .rhs_summed = {1, {1}}};
  return td_build_dot(graph, is_on_left ? weights : x, is_on_left ? x : weights, &axes);
}

static td_node *build_product(td_graph *graph, uint64_t *seed) {
  td_node *weights = some_matrix(graph, seed);
  int64_t rows = RANDOM_CHOICE(seed, 1, 1, 2, 3, 4, 5, 7, 13);
  td_node *x = td_build_parameter(graph, F32_TYPE(rows, weights->type.dims[1]));
  td_node *y = multiply(graph, x, weights, random_between(seed, 0, 1));
  return random_between(seed, 0, 1) ? y : td_build_with_number(graph, TD_OP_MULTIPLY, y, 0.5);
}

static td_node *build_batched_product(td_graph *graph, uint64_t *seed) {
  td_node *weights =
      td_build_reshape(graph, random_matrix(graph, 96, 64, seed), F32_TYPE(3, 32, 64));
  return td_build_contract(graph, td_build_parameter(graph, F32_TYPE(3, 2, 64)),
                           td_build_transpose(graph, weights, (int64_t[]){0, 2, 1}));
}

static td_node *build_convolution(td_graph *graph, uint64_t *seed) {
  int64_t groups = RANDOM_CHOICE(seed, 1, 2), channels = RANDOM_CHOICE(seed, 17, 83);
  memset(&drawn, 0, sizeof drawn);
  drawn.groups = 32;
  drawn.codes = drawn.groups * 9 * (size_t)channels;
  td_type by_feature = {.rank = 3, .dims = {32, 1, 9 * channels}};
  td_node *weights = dequantise(graph, plain_codes(graph, by_feature, seed), TD_F32, seed);
  weights =
      td_build_transpose(graph, td_build_reshape(graph, weights, F32_TYPE(32, channels, 3, 3)),
                         (int64_t[]){2, 3, 1, 0});
  td_convolution convolution = {{td_trivial_window, td_trivial_window}, .groups = groups};
  convolution.window[1].pad_low = random_between(seed, 0, 1);
  td_node *x = td_build_parameter(graph, F32_TYPE(1, 4, 4, groups * channels));
  return td_build_convolve(graph, x, weights, &convolution);
}

/* The indices run past both ends of the table. */
static td_node *look_up(td_graph *graph, td_node *table, int64_t count) {
  td_node *indices = td_build_parameter(graph, &(td_type){TD_I32, 1, {count}});
  indices = td_build_binary(graph, TD_OP_ADD, td_build_iota(graph, &indices->type, 0),
                            td_build_with_number(graph, TD_OP_MULTIPLY, indices, 47));
  return td_build_gather(graph, table, indices,
                         &(td_indexing){.window_axes = {1, {1}},
                                        .collapsed_axes = {1, {0}},
                                        .index_to_operand = {1, {0}},
                                        .index_vector_axis = 1,
                                        .slice_sizes = {1, table->type.dims[1]}});
}

static td_node *build_lookup(td_graph *graph, uint64_t *seed) {
  td_node *table = some_matrix(graph, seed);
  return look_up(graph, table, RANDOM_CHOICE(seed, 1, 40));
}

/* From a table of [terms, 1, rows], with the window's axes on both sides of the indices' own.
 * torch-mlir has such an axis of size 1 for a batch of one. */
static td_node *build_lookup_along_last_axis(td_graph *graph, uint64_t *seed) {
  td_node *matrix = td_build_transpose(graph, some_matrix(graph, seed), (int64_t[]){1, 0});
  int64_t terms = matrix->type.dims[0];
  td_node *table = td_build_reshape(graph, matrix, F32_TYPE(terms, 1, matrix->type.dims[1]));
  td_node *indices = td_build_parameter(graph, &(td_type){TD_I32, 2, {2, 3}});
  return td_build_gather(graph, table, td_build_with_number(graph, TD_OP_MULTIPLY, indices, 7),
                         &(td_indexing){.window_axes = {2, {1, 3}},
                                        .collapsed_axes = {1, {2}},
                                        .index_to_operand = {1, {2}},
                                        .index_vector_axis = 2,
                                        .slice_sizes = {terms, 1, 1}});
}

static td_node *build_slice_of_one_row(td_graph *graph, uint64_t *seed) {
  td_node *table = some_matrix(graph, seed);
  td_node *start = td_build_parameter(graph, &(td_type){.dtype = TD_I32});
  td_node *starts[] = {td_build_with_number(graph, TD_OP_MULTIPLY, start, 29), start};
  return td_build_dynamic_slice(graph, table, starts, (int64_t[]){1, table->type.dims[1]});
}

static td_node *build_gathered_nibbles(td_graph *graph, uint64_t *seed) {
  memset(&drawn, 0, sizeof drawn);
  td_node *table = random_constant(graph, (td_type){TD_I4, 2, {100, 45}}, -8, 7, 1, seed);
  return td_build_convert(graph, look_up(graph, table, 9),
                          (td_dtype)RANDOM_CHOICE(seed, TD_I32, TD_BF16, TD_F32));
}

static td_node *build_tied_embeddings(td_graph *graph, uint64_t *seed) {
  td_node *table = some_matrix(graph, seed);
  td_node *rows = td_build_unary(graph, TD_OP_SIGN, look_up(graph, table, 5));
  return multiply(graph, rows, table, false);
}

/* The program gathers the codes themselves, which may need only 4 bits. */
static td_node *build_tied_codes(td_graph *graph, uint64_t *seed) {
  memset(&drawn, 0, sizeof drawn);
  td_type shape = {random_between(seed, 0, 1) ? TD_I8 : TD_U8, 2, {131, 67}};
  int64_t lowest = td_dtype_lowest(shape.dtype), span = RANDOM_CHOICE(seed, 15, 255);
  td_node *codes = random_constant(graph, shape, lowest, lowest + span, 1, seed);
  td_node *rows = td_build_convert(graph, look_up(graph, codes, 5), TD_F32);
  td_node *wide =
      td_build_reshape(graph, td_build_convert(graph, codes, TD_F32), F32_TYPE(131, 1, 67));
  td_node *weights = apply(graph, TD_OP_MULTIPLY, wide, TD_F16, 0.25, seed);
  return multiply(graph, td_build_with_number(graph, TD_OP_REMAINDER, rows, 7),
                  td_build_reshape(graph, weights, &shape), false);
}

/* Powers of two, for each place along one axis of x. */
static td_node *factors_along(td_graph *graph, const td_node *x, int64_t axis) {
  td_type line = {TD_I32, 1, {x->type.dims[axis]}};
  td_node *odd = td_build_with_number(graph, TD_OP_AND, td_build_iota(graph, &line, 0), 1);
  td_node *factors =
      td_build_convert(graph, td_build_with_number(graph, TD_OP_ADD, odd, 1), TD_F32);
  return td_build_broadcast(graph, factors, &x->type, &axis);
}

/* With a further scale or divisor, for each column or for each term. */
static td_node *rescaled_matrix(td_graph *graph, uint64_t *seed) {
  td_node *x = some_matrix(graph, seed);
  td_scalar_op op = random_between(seed, 0, 1) ? TD_OP_MULTIPLY : TD_OP_DIVIDE;
  drawn.parameters++;
  return td_build_binary(graph, op, x, factors_along(graph, x, random_between(seed, 0, 1)));
}

static td_node *build_rescaled_product(td_graph *graph, uint64_t *seed) {
  td_node *weights = rescaled_matrix(graph, seed);
  td_node *x =
      td_build_parameter(graph, F32_TYPE(RANDOM_CHOICE(seed, 1, 13), weights->type.dims[1]));
  return multiply(graph, x, weights, random_between(seed, 0, 1));
}

static td_node *build_rescaled_lookup(td_graph *graph, uint64_t *seed) {
  return look_up(graph, rescaled_matrix(graph, seed), 9);
}

/* Both parts count as 8 bits, with all three parameters for the shortest groups. */
static td_node *build_joined_product(td_graph *graph, uint64_t *seed) {
  td_node *parts[] = {random_matrix(graph, 80, 96, seed), random_matrix(graph, 48, 96, seed)};
  td_node *weights = td_build_concatenate(graph, parts, 2, 0);
  drawn.codes = 128 * 96;
  drawn.bits = 8;
  drawn.groups = drawn.codes / 16;
  drawn.parameters = 3;
  return multiply(graph, td_build_parameter(graph, F32_TYPE(2, 96)), weights, false);
}

/* A scale for each block of 16 columns by 32 terms, which is repeated before it is converted. */
static td_node *build_product_by_blocks(td_graph *graph, uint64_t *seed) {
  memset(&drawn, 0, sizeof drawn);
  drawn.codes = 80 * 96;
  drawn.groups = 80 * 3;
  drawn.parameters = 1;
  td_type matrix = {.rank = 2, .dims = {80, 96}}, blocks = {.rank = 4, .dims = {5, 16, 3, 32}};
  td_node *codes = td_build_convert(graph, plain_codes(graph, matrix, seed), TD_F32);
  td_node *scales = random_constant(graph, (td_type){TD_F16, 4, {5, 1, 3, 1}}, 1, 11, 0.25, seed);
  scales = td_build_reshape(graph, td_build_broadcast(graph, scales, &blocks, NULL), &matrix);
  td_node *weights =
      td_build_binary(graph, TD_OP_MULTIPLY, codes, td_build_convert(graph, scales, TD_F32));
  return multiply(graph, td_build_parameter(graph, F32_TYPE(1, 96)), weights, false);
}

/* f32 that is exactly bf16, or exactly f16 with subnormals, or neither. */
static td_node *build_float_product(td_graph *graph, uint64_t *seed) {
  int64_t kind = (int64_t)(*seed % 3), largest[] = {100, 500, 3000};
  memset(&drawn, 0, sizeof drawn);
  td_node *weights =
      random_constant(graph, *F32_TYPE(100, 701), -largest[kind], largest[kind], 0x1p-20, seed);
  td_node *x = td_build_parameter(graph, F32_TYPE(RANDOM_CHOICE(seed, 1, 2, 5, 7), 701));
  return multiply(graph, x, weights, false);
}

/* ---- Tests ----------------------------------------------------------------------------------- */

/* With room for the padding of columns. Every parameter here fits 16 bits. */
static void assert_narrow(size_t bytes) {
  size_t parameters = 2 * drawn.parameters * drawn.groups;
  assert_in_range(bytes, 1, (drawn.codes * drawn.bits / 8 + parameters) * 3 / 2);
}

static void products_stay_narrow(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(150); seed++)
    assert_narrow(check_against_reference(build_product, seed, 0).weight_bytes);
  for (uint64_t seed = 0; seed < seed_count(12); seed++) {
    assert_narrow(check_against_reference(build_batched_product, seed, 0).weight_bytes);
    assert_narrow(check_against_reference(build_convolution, seed, 0).weight_bytes);
  }
}

static void further_arithmetic_keeps_them_narrow(void **state) {
  (void)state;
  graph_builder *builders[] = {build_rescaled_product, build_joined_product,
                               build_product_by_blocks};
  for (uint64_t seed = 0; seed < seed_count(45); seed++) {
    graph_builder *build = builders[seed % TD_COUNT_OF(builders)];
    assert_narrow(check_against_reference(build, seed, 0).weight_bytes);
  }
}

static void tables_are_looked_up(void **state) {
  (void)state;
  graph_builder *builders[] = {build_lookup,           build_tied_embeddings,
                               build_slice_of_one_row, build_gathered_nibbles,
                               build_rescaled_lookup,  build_lookup_along_last_axis,
                               build_tied_codes};
  for (uint64_t seed = 0; seed < seed_count(112); seed++) {
    graph_builder *build = builders[seed % TD_COUNT_OF(builders)];
    assert_non_null(strstr(check_against_reference(build, seed, 0).kernels, "lookup"));
  }
}

static void floats_take_16_bits_if_those_are_exact(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 9; seed++) {
    size_t bytes = check_against_reference(build_float_product, seed, 0).weight_bytes;
    assert_int_equal(bytes / (100 * 701), seed % 3 == 2 ? 4 : 2);
  }
}

/* Too large for the cache, so that seven rows stream it, and a batch of those does not. */
static td_node *build_large_product(td_graph *graph, uint64_t *seed) {
  int64_t rows = *seed % 2 ? 1 : 7;
  memset(&drawn, 0, sizeof drawn);
  td_node *weights = random_constant(graph, *F32_TYPE(760, 701), -3000, 3000, 1, seed);
  return multiply(graph, td_build_parameter(graph, F32_TYPE(rows, 701)), weights, false);
}

static void streaming_changes_no_bit(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 2; seed++)
    check_against_reference(build_large_product, seed, 0);
}

/* Plans as for open shapes. Weights that go must come back bit for bit. Returns whether the first,
 * which has the codes, has gone. */
static bool check_stand_ins(graph_builder *build, uint64_t seed) {
  td_graph *graph = td_graph_create(&err), *owner = td_graph_create(&err);
  assert_true(graph && owner);
  graph->store->shares_weights = true;
  td_graph_add_result(graph, build(graph, &seed));
  td_weight *weights[TD_COUNT_OF(drawn.constants)] = {0};
  td_fingerprint originals[TD_COUNT_OF(drawn.constants)];
  for (size_t i = 0; i < drawn.constant_count; i++) {
    td_weight *weight = drawn.constants[i]->weight;
    weights[i] = weight ? td_weight_retain(weight) : NULL;
    if (weight)
      originals[i] = td_fingerprint_of_file(td_weight_original(weight), td_weight_size(weight));
  }
  td_constants constants = {0};
  td_target target = {.kernels = td_usable_kernels(0), .constants = &constants};
  assert_true(td_optimise(graph, target.kernels, false, &err) &&
              td_plan_graph(&target, graph, owner, &err));
  td_graph_destroy(graph);
  td_graph_destroy(owner);
  td_constants_free(&constants);
  bool codes_have_gone = !td_weight_original(weights[0]);
  for (size_t i = 0; i < drawn.constant_count; i++) {
    td_blob *bytes = weights[i] ? td_weight_read(weights[i], &err) : NULL;
    assert_true(!bytes || td_fingerprint_equal(td_fingerprint_of_file(bytes->data, bytes->size),
                                               originals[i]));
    td_blob_release(bytes);
    td_weight_release(weights[i]);
  }
  return codes_have_gone;
}

static td_node *build_whole_groups(td_graph *graph, uint64_t *seed) {
  int64_t terms = 768;
  td_node *weights = random_matrix(graph, 70, terms, seed);
  if (random_between(seed, 0, 1))
    return look_up(graph, weights, 3);
  return multiply(graph, td_build_parameter(graph, F32_TYPE(1, terms)), weights, false);
}

static void originals_go_and_come_back(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(60); seed++) {
    assert_true(check_stand_ins(build_whole_groups, seed));
    check_stand_ins(build_product, seed);
  }
  for (uint64_t seed = 0; seed < 3; seed++)
    assert_true(check_stand_ins(build_float_product, seed));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(products_stay_narrow),
                                     cmocka_unit_test(tables_are_looked_up),
                                     cmocka_unit_test(further_arithmetic_keeps_them_narrow),
                                     cmocka_unit_test(floats_take_16_bits_if_those_are_exact),
                                     cmocka_unit_test(streaming_changes_no_bit),
                                     cmocka_unit_test(originals_go_and_come_back)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
