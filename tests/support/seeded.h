/* Repeatable random numbers for property tests. */
#ifndef TD_TESTS_SUPPORT_SEEDED_H
#define TD_TESTS_SUPPORT_SEEDED_H

#include <stdint.h>
#include <stdlib.h>

/* How many of a test's seeds to run. make sets FEW_SEEDS where they are slow: under sanitizers and
 * emulation, unless LONG=1. */
static inline uint64_t seed_count(uint64_t all) {
  return getenv("FEW_SEEDS") ? all / 3 : all;
}

/* Any value is a good seed. */
static inline uint64_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (*state ^ *state >> 32) * 0xd6e8feb86659fd93U >> 16;
}

/* Both ends are included. */
static inline int64_t random_between(uint64_t *state, int64_t low, int64_t high) {
  return low + (int64_t)(next_random(state) % (uint64_t)(high - low + 1));
}

#define RANDOM_CHOICE(state, ...)                      \
  ((const int64_t[]){__VA_ARGS__}[next_random(state) % \
                                  (sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))])

#endif
