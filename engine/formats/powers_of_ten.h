/* The powers of ten that reading and printing floats multiply by. Callable from any thread. */
#ifndef TD_FORMATS_POWERS_OF_TEN_H
#define TD_FORMATS_POWERS_OF_TEN_H

enum { TD_LOWEST_POWER = -324, TD_HIGHEST_POWER = 324 };

typedef unsigned __int128 td_uint128;

extern td_uint128 td_powers_of_ten[TD_HIGHEST_POWER - TD_LOWEST_POWER + 1];

/* The leading 128 bits of 10^power, rounded up. */
static inline td_uint128 td_power_of_ten(int power) {
  return td_powers_of_ten[power - TD_LOWEST_POWER];
}

/* floor(log2(10^power)): the place of the first of those bits. */
static inline int td_power_of_ten_exponent(int power) {
  return power * 1741647 >> 19;
}

#endif
