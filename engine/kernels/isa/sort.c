/* The inner loops of short sorts and of top-k. */
#include <stdint.h>

typedef int32_t key_type;
#include "engine/kernels/isa/keys.h"

/* An entry's place is the number of entries that go before it. */
void TD_PER_ISA(td_sort_few)(const td_sort_entry *entries, size_t count, td_sort_entry *sorted) {
  for (size_t first = 0; first < count; first += KEY_LANES) {
    size_t lanes = td_min(count - first, KEY_LANES);
    key_vec keys = {0}, places = {0};
    for (size_t lane = 0; lane < lanes; lane++)
      keys =
          select_keys(lane_numbers() == (int32_t)lane, splat_key(entries[first + lane].key), keys);
    for (size_t i = 0; i < first; i++)
      places -= entries[i].key <= keys;
    for (size_t lane = 0; lane < lanes; lane++) {
      int32_t key = entries[first + lane].key;
      places -= (key < keys) | ((key == keys) & ((int32_t)lane < lane_numbers()));
    }
    for (size_t i = first + lanes; i < count; i++)
      places -= entries[i].key < keys;
    for (size_t lane = 0; lane < lanes; lane++)
      sorted[places[lane]] = entries[first + lane];
  }
}

void TD_PER_ISA(td_make_keys)(const td_ranking *ranking, const void *elements, size_t count,
                              int32_t *keys) {
  const td_ranking order = *ranking;
  const int32_t *bits = elements;
  size_t at = 0;
  for (; at + KEY_LANES <= count; at += KEY_LANES)
    store_keys(keys + at, keys_of(order, load_keys(bits + at, KEY_LANES)), KEY_LANES);
  if (at < count)
    store_keys(keys + at, keys_of(order, load_keys(bits + at, count - at)), count - at);
}

void TD_PER_ISA(td_least_in_columns)(const int32_t *restrict keys, size_t rows, size_t columns,
                                     int32_t *restrict least) {
  memcpy(least, keys, columns * sizeof *least);
  for (size_t row = 1; row < rows; row++)
    for (size_t column = 0; column < columns; column++) {
      int32_t key = keys[row * columns + column];
      least[column] = key < least[column] ? key : least[column];
    }
}

/* A bit for each lane in which a comparison holds. */
TD_INLINE unsigned lane_bits(key_vec holds) {
  enum { WORDS = (KEY_LANES + 7) / 8 };
  const uint64_t gathers_bytes = UINT64_C(0x0102040810204080); /* into the top byte of a product */
  uint64_t bytes[WORDS] = {0};
  td_store_low_bytes(bytes, holds & 1, KEY_LANES);
  unsigned bits = 0;
  for (size_t i = 0; i < WORDS; i++)
    bits |= (unsigned)(bytes[i] * gathers_bytes >> 56) << (8 * i);
  return bits;
}

size_t TD_PER_ISA(td_list_up_to)(const int32_t *keys, size_t count, int32_t bound, size_t first,
                                 td_sort_entry *entries) {
  size_t listed = 0;
  size_t at = 0;
  for (; at + KEY_LANES <= count; at += KEY_LANES)
    for (unsigned bits = lane_bits(load_keys(keys + at, KEY_LANES) <= bound); bits;
         bits &= bits - 1) {
      size_t found = at + (size_t)__builtin_ctz(bits);
      entries[listed++] = (td_sort_entry){(uint32_t)(first + found), keys[found]};
    }
  for (; at < count; at++)
    if (keys[at] <= bound)
      entries[listed++] = (td_sort_entry){(uint32_t)(first + at), keys[at]};
  return listed;
}
