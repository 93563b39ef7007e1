/* Computes the table of powers of ten at start-up, with a small multiword integer. */
#include "engine/formats/powers_of_ten.h"

#include <stdint.h>

/* Enough for 5^324, and for 128 bits to be left of a one that is divided by it. */
enum { WORDS = 16 };

typedef struct {
  uint64_t words[WORDS]; /* least significant first */
} big_number;

td_uint128 td_powers_of_ten[TD_HIGHEST_POWER - TD_LOWEST_POWER + 1];

static void multiply_by_five(big_number *number) {
  td_uint128 carry = 0;
  for (int i = 0; i < WORDS; i++) {
    carry += (td_uint128)number->words[i] * 5;
    number->words[i] = (uint64_t)carry;
    carry >>= 64;
  }
}

static void divide_by_five(big_number *number) {
  td_uint128 rest = 0;
  for (int i = WORDS - 1; i >= 0; i--) {
    rest = rest << 64 | number->words[i];
    number->words[i] = (uint64_t)(rest / 5);
    rest %= 5;
  }
}

/* For a number of at least three words. */
static td_uint128 leading_bits(const big_number *number) {
  int top = WORDS - 1;
  while (top > 2 && !number->words[top])
    top--;
  int spare = __builtin_clzll(number->words[top]);
  td_uint128 bits = (td_uint128)number->words[top] << 64 | number->words[top - 1];
  return bits << spare | (td_uint128)number->words[top - 2] << spare >> 64;
}

/* Powers of five have the same leading bits as powers of ten. This takes some 30 microseconds, so
 * it runs before main and spares each conversion a check. */
__attribute__((constructor)) static void compute_powers(void) {
  enum { HIGHEST_EXACT_POWER = 55 }; /* 5^55 < 2^128 */
  td_uint128 *powers = td_powers_of_ten - TD_LOWEST_POWER;
  big_number rising = {.words[2] = 1};
  for (int power = 0; power <= TD_HIGHEST_POWER; power++) {
    powers[power] = leading_bits(&rising) + (power > HIGHEST_EXACT_POWER);
    multiply_by_five(&rising);
  }
  big_number falling = {.words[WORDS - 1] = UINT64_C(1) << 63};
  for (int power = -1; power >= TD_LOWEST_POWER; power--) {
    divide_by_five(&falling);
    powers[power] = leading_bits(&falling) + 1;
  }
}
