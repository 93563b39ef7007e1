/* The counter-based generators of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy
 * as 1, 2, 3" (2011), with their output laid out as XLA lays it out. */
#include <math.h>
#include <string.h>

#include "engine/base/threefry.h"
#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/routines.h"

typedef struct {
  uint32_t words[4];
} random_block;

static random_block three_fry(uint64_t key, uint64_t counter) {
  uint64_t bits = td_threefry(key, counter);
  return (random_block){{(uint32_t)bits, (uint32_t)(bits >> 32)}};
}

/* Philox-4x32 with 10 rounds. */
static random_block philox(uint64_t key, uint64_t counter_low, uint64_t counter_high) {
  uint32_t keys[2] = {(uint32_t)key, (uint32_t)(key >> 32)};
  random_block x = {{(uint32_t)counter_low, (uint32_t)(counter_low >> 32), (uint32_t)counter_high,
                     (uint32_t)(counter_high >> 32)}};
  for (int round = 0; round < 10; round++) {
    uint64_t first = x.words[0] * UINT64_C(0xd2511f53), second = x.words[2] * UINT64_C(0xcd9e8d57);
    x = (random_block){{(uint32_t)(second >> 32) ^ x.words[1] ^ keys[0], (uint32_t)second,
                        (uint32_t)(first >> 32) ^ x.words[3] ^ keys[1], (uint32_t)first}};
    keys[0] += 0x9e3779b9;
    keys[1] += 0xbb67ae85;
  }
  return x;
}

/* The output as [outer, length, inner]. A block fills `lanes` neighbours along the middle axis. */
typedef struct {
  uint64_t key, counter_low, counter_high;
  size_t outer, length, inner, lanes;
} random_stream;

/* XLA pairs ThreeFry's two words along the first axis of even size, or else along the longest. */
static void choose_paired_axis(const td_type *type, random_stream *out) {
  int chosen = 0;
  for (int axis = 1; axis < type->rank && type->dims[chosen] % 2; axis++)
    if (type->dims[axis] % 2 == 0 || type->dims[axis] > type->dims[chosen])
      chosen = axis;
  out->length = type->rank ? (size_t)type->dims[chosen] : 1;
  for (int axis = 0; axis < chosen; axis++)
    out->outer *= (size_t)type->dims[axis];
  for (int axis = chosen + 1; axis < type->rank; axis++)
    out->inner *= (size_t)type->dims[axis];
}

static void fill_block(const td_routine_call *call, const void *context, size_t item,
                       size_t thread_index) {
  (void)thread_index;
  const random_stream *in = context;
  const td_tensor *output = &call->outputs[1];
  uint64_t counter = in->counter_low + item;
  random_block bits = *(const td_generator *)call->settings == TD_THREE_FRY
                          ? three_fry(in->key, counter)
                          : philox(in->key, counter, in->counter_high + (counter < item));
  size_t size = td_dtype_size(output->type.dtype), blocks = td_divide_up(in->length, in->lanes);
  size_t outer = item / in->inner / blocks, first = item / in->inner % blocks * in->lanes;
  for (size_t lane = 0; lane < td_min(in->lanes, in->length - first); lane++) {
    uint64_t value = size == 8 ? bits.words[2 * lane] | (uint64_t)bits.words[2 * lane + 1] << 32
                               : bits.words[lane];
    size_t offset = (outer * in->length + first + lane) * in->inner + item % in->inner;
    td_store_integer(output->type.dtype, (char *)output->data + offset * size, (int64_t)value);
  }
}

/* XLA's states have 64-bit words. IREE's of 32-bit words have the counter's high half first. */
static uint64_t reorder_counter(const td_tensor *state, uint64_t counter) {
  return td_dtype_size(state->type.dtype) == 4 ? counter << 32 | counter >> 32 : counter;
}

static bool run_random_bits(const td_routine_call *call, td_error *err) {
  bool is_three_fry = *(const td_generator *)call->settings == TD_THREE_FRY;
  const td_type *type = &call->outputs[1].type;
  size_t state_size = td_type_bytes(&call->inputs->type);
  uint64_t state[3];
  memcpy(state, call->inputs->data, state_size);
  state[1] = reorder_counter(call->inputs, state[1]);
  /* In a state of two words, the key doubles as the high half of Philox's counter. */
  uint64_t counter_high = state_size == sizeof state ? state[2] : state[0];
  size_t block_size = is_three_fry ? 8 : 16;
  random_stream in = {state[0],
                      state[1],
                      counter_high,
                      .outer = 1,
                      .length = td_type_elements(type),
                      .inner = 1,
                      .lanes = block_size / td_max(td_dtype_size(type->dtype), 4)};
  if (is_three_fry && in.lanes == 2)
    choose_paired_axis(type, &in);
  size_t blocks = in.outer * td_divide_up(in.length, in.lanes) * in.inner;
  state[1] += blocks;
  state[2] = in.counter_high + (state[1] < blocks);
  state[1] = reorder_counter(call->inputs, state[1]);
  memcpy(call->outputs->data, state, state_size);
  return td_for_each_item(call, blocks, 100, fill_block, &in, err);
}

static const td_routine random_bits_routine = {"random_bits", run_random_bits, NULL};

td_node *td_build_random_bits(td_graph *graph, td_generator generator, td_node *state,
                              const td_type *type) {
  if (!state)
    return NULL;
  size_t size = td_type_bytes(&state->type);
  if (state->type.rank != 1 || !td_dtype_is(state->type.dtype, TD_INTEGER) ||
      td_dtype_size(state->type.dtype) < 4 ||
      (size != 16 && (size != 24 || generator != TD_PHILOX)))
    return td_build_fail(graph, TD_INVALID, "%s cannot be the state of %s, which has %s bits",
                         td_type_text(&state->type).text,
                         generator == TD_PHILOX ? "Philox" : "ThreeFry",
                         generator == TD_PHILOX ? "128 or 192" : "128");
  if (!td_dtype_is(type->dtype, TD_ORDERED))
    return td_build_fail(graph, TD_INVALID, "cannot fill %s with random bits",
                         td_type_text(type).text);
  return td_build_routine(graph, &(td_routine_spec){.routine = &random_bits_routine,
                                                    .settings = &generator,
                                                    .settings_size = sizeof generator,
                                                    .operands = &state,
                                                    .operand_count = 1,
                                                    .result_types = (td_type[]){state->type, *type},
                                                    .result_count = 2});
}

/* ---- Distributions --------------------------------------------------------------------------- */

/* Random u64s, once the distribution's two parameters have been found fit. */
static td_node *draw_words(td_graph *graph, const td_node *a, const td_node *b,
                           td_dtype_class classes, const td_type *shape, uint64_t seed) {
  if (!a || !b)
    return NULL;
  if (a->type.rank || !td_same_type(&a->type, &b->type) || !td_dtype_is(a->type.dtype, classes))
    return td_build_fail(graph, TD_INVALID,
                         "this distribution cannot have the parameters %s and %s",
                         td_type_text(&a->type).text, td_type_text(&b->type).text);
  td_type words = *shape;
  words.dtype = TD_U64;
  td_node *state = td_build_constant(graph, &(td_type){TD_U64, 1, {2}}, (uint64_t[]){seed, 0});
  return td_build_result(graph, td_build_random_bits(graph, TD_PHILOX, state, &words), 1);
}

/* Doubles strictly between 0 and 1. */
static td_node *fractions(td_graph *graph, td_node *words) {
  td_node *top = td_build_with_number(graph, TD_OP_SHIFT_RIGHT_LOGICAL, words, 12);
  td_node *x = td_build_convert(graph, top, TD_F64);
  x = td_build_with_number(graph, TD_OP_ADD, x, 0.5);
  return td_build_with_number(graph, TD_OP_MULTIPLY, x, 0x1p-52);
}

td_node *td_build_random_uniform(td_graph *graph, td_node *low, td_node *high, const td_type *shape,
                                 uint64_t seed) {
  td_node *words = draw_words(graph, low, high, TD_ORDERED, shape, seed);
  if (!words)
    return NULL;
  bool is_float = td_dtype_is(low->type.dtype, TD_FLOAT);
  td_node *start = td_build_convert(graph, low, is_float ? TD_F64 : TD_U64);
  td_node *end = td_build_convert(graph, high, is_float ? TD_F64 : TD_U64);
  td_node *range = td_build_binary(graph, TD_OP_SUBTRACT, end, start);
  td_node *step = is_float ? td_build_binary(graph, TD_OP_MULTIPLY, fractions(graph, words), range)
                           : td_build_binary(graph, TD_OP_REMAINDER, words, range);
  td_node *x =
      td_build_convert(graph, td_build_binary(graph, TD_OP_ADD, start, step), low->type.dtype);
  /* Rounding can give high itself, which is outside the range. */
  return td_build_select(graph, td_build_binary(graph, TD_OP_LT, x, high), x, low);
}

td_node *td_build_random_normal(td_graph *graph, td_node *mean, td_node *deviation,
                                const td_type *shape, uint64_t seed) {
  td_node *x = fractions(graph, draw_words(graph, mean, deviation, TD_FLOAT, shape, seed));
  if (!x)
    return NULL;
  x = td_build_binary(graph, TD_OP_ADD, x, x);
  x = td_build_with_number(graph, TD_OP_SUBTRACT, x, 1);
  x = td_build_unary(graph, TD_OP_ERF_INV, x);
  x = td_build_with_number(graph, TD_OP_MULTIPLY, x, M_SQRT2);
  x = td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_convert(graph, deviation, TD_F64));
  x = td_build_binary(graph, TD_OP_ADD, x, td_build_convert(graph, mean, TD_F64));
  return td_build_convert(graph, x, mean->type.dtype);
}
