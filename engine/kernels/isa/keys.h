/* Vectors of the keys that td_ranking describes. The including file first defines key_type, as
 * int32_t or int64_t. */
#ifndef TD_KERNELS_ISA_KEYS_H
#define TD_KERNELS_ISA_KEYS_H

#include "engine/base/common.h"
#include "engine/kernels/isa/reduction_exports.h"
#include "engine/kernels/isa/simd.h"

typedef key_type key_vec __attribute__((vector_size(TD_VECTOR_BYTES)));

enum {
  KEY_LANES = TD_VECTOR_BYTES / sizeof(key_type),
  WORDS_PER_KEY = TD_LANES / KEY_LANES,
  KEY_BITS = 32 * WORDS_PER_KEY,
};

#define LARGEST_KEY ((key_type)(UINT64_MAX >> (65 - KEY_BITS)))

TD_INLINE key_vec splat_key(int64_t key) {
  return (key_type)key + (key_vec){0};
}

TD_INLINE key_vec load_keys(const key_type *from, size_t lanes) {
  return (key_vec)(lanes == KEY_LANES ? td_load(from) : td_load_n(from, lanes * WORDS_PER_KEY));
}

TD_INLINE void store_keys(key_type *to, key_vec keys, size_t lanes) {
  td_store_n(to, (td_vec)keys, lanes * WORDS_PER_KEY);
}

TD_INLINE key_vec select_keys(key_vec condition, key_vec if_true, key_vec if_false) {
  return (condition & if_true) | (~condition & if_false);
}

TD_INLINE key_vec lane_numbers(void) {
  key_vec numbers = {0};
  for (int lane = 0; lane < KEY_LANES; lane++)
    numbers[lane] = lane;
  return numbers;
}

TD_INLINE key_vec keys_of(td_ranking ranking, key_vec bits) {
  key_vec is_negative = bits >> (KEY_BITS - 1);
  key_vec keys = (bits ^ (is_negative & (key_type)ranking.inverted_if_negative)) +
                 (is_negative & (key_type)ranking.added_if_negative);
  key_vec is_nan = (bits & LARGEST_KEY) > (key_type)ranking.infinity;
  return select_keys(is_nan, splat_key(LARGEST_KEY), keys ^ (key_type)ranking.inverted);
}

#endif
