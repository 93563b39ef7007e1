/* Threefry-2x32 with 20 rounds, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as
 * easy as 1, 2, 3" (2011). */
#ifndef TD_BASE_THREEFRY_H
#define TD_BASE_THREEFRY_H

#include <stdint.h>

/* The third word of the key schedule is the exclusive or of this and the other two. */
enum { TD_THREEFRY_PARITY = 0x1bd11bda };

static const uint32_t td_threefry_rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};

/* The key, the counter and the result each have their first word in the low half. */
static inline uint64_t td_threefry(uint64_t key, uint64_t counter) {
  uint32_t keys[3] = {(uint32_t)key, (uint32_t)(key >> 32)};
  keys[2] = keys[0] ^ keys[1] ^ TD_THREEFRY_PARITY;
  uint32_t x = (uint32_t)counter + keys[0], y = (uint32_t)(counter >> 32) + keys[1];
#pragma GCC unroll 20
  for (uint32_t round = 0; round < 20; round++) {
    uint32_t rotation = td_threefry_rotations[round % 8];
    x += y;
    y = (y << rotation | y >> (32 - rotation)) ^ x;
    if (round % 4 == 3) {
      uint32_t injection = round / 4 + 1;
      x += keys[injection % 3];
      y += keys[(injection + 1) % 3] + injection;
    }
  }
  return x | (uint64_t)y << 32;
}

#endif
