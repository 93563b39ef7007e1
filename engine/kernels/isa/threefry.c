/* The kernel of THREEFRY: td_threefry, on vectors of each word. */
#include "engine/kernels/isa/sweep.h"

#include "engine/base/threefry.h"

/* Each round waits for the last, so several vectors go through them side by side. */
enum { SIDE_BY_SIDE = TD_PANEL_VECTORS };

/* The first and the second words of TD_LANES elements, in an order that store_words undoes. */
typedef struct {
  td_bits first, second;
} words;

/* Exchanges the second words in one vector with the first in the other. It is its own inverse. */
TD_INLINE words regroup(td_bits a, td_bits b) {
  td_u64_vec x = (td_u64_vec)a, y = (td_u64_vec)b;
  return (words){(td_bits)((x & UINT32_MAX) | y << 32), (td_bits)(x >> 32 | y >> 32 << 32)};
}

TD_INLINE words load_words(const uint64_t *row, bool is_splat, size_t at) {
  if (is_splat)
    return (words){(td_bits){0} + (uint32_t)*row, (td_bits){0} + (uint32_t)(*row >> 32)};
  return regroup((td_bits)td_load(row + at), (td_bits)td_load(row + at + TD_F64_LANES));
}

TD_INLINE void store_words(uint64_t *to, words x) {
  x = regroup(x.first, x.second);
  td_store(to, (td_vec)x.first);
  td_store(to + TD_F64_LANES, (td_vec)x.second);
}

TD_INLINE words encrypt(words key, words counter) {
  td_bits keys[3] = {key.first, key.second, key.first ^ key.second ^ (uint32_t)TD_THREEFRY_PARITY};
  td_bits x = counter.first + keys[0], y = counter.second + keys[1];
  TD_UNROLL
  for (uint32_t injection = 1; injection <= 5; injection++) {
    TD_UNROLL
    for (uint32_t round = 4 * injection - 4; round < 4 * injection; round++) {
      uint32_t rotation = td_threefry_rotations[round % 8];
      x += y;
      y = (y << rotation | y >> (32 - rotation)) ^ x;
    }
    x += keys[injection % 3];
    y += keys[(injection + 1) % 3] + injection;
  }
  return (words){x, y};
}

TD_INLINE void encrypt_vectors(const td_block_call *block, size_t row, size_t at, size_t vectors) {
  const uint64_t *keys = td_input_row(block, 0, row), *counters = td_input_row(block, 1, row);
  words key[SIDE_BY_SIDE], x[SIDE_BY_SIDE];
  TD_UNROLL
  for (size_t i = 0; i < vectors; i++) {
    key[i] = load_words(keys, block->in[0].splat, at + i * TD_LANES);
    x[i] = load_words(counters, block->in[1].splat, at + i * TD_LANES);
  }
  TD_UNROLL
  for (size_t i = 0; i < vectors; i++)
    x[i] = encrypt(key[i], x[i]);
  uint64_t *out = td_output_row(block, row);
  TD_UNROLL
  for (size_t i = 0; i < vectors; i++)
    store_words(out + at + i * TD_LANES, x[i]);
}

/* The few elements that split a key take less time one by one than a vector would. */
void TD_PER_ISA(td_threefry)(const td_block_call *block) {
  for (size_t row = 0; row < block->rows; row++) {
    size_t at = 0;
    for (; at + SIDE_BY_SIDE * TD_LANES <= block->columns; at += SIDE_BY_SIDE * TD_LANES)
      encrypt_vectors(block, row, at, SIDE_BY_SIDE);
    for (; at + TD_LANES <= block->columns; at += TD_LANES)
      encrypt_vectors(block, row, at, 1);
    const uint64_t *keys = td_input_row(block, 0, row), *counters = td_input_row(block, 1, row);
    uint64_t *out = td_output_row(block, row);
    for (; at < block->columns; at++)
      out[at] =
          td_threefry(keys[block->in[0].splat ? 0 : at], counters[block->in[1].splat ? 0 : at]);
  }
}
