/* Prints numbers in decimal. A float's shortest digits are found as in Raffaello Giulietti's "The
 * Schubfach way to render doubles", with one table and one routine for every format. */
#include "engine/formats/decimal.h"

#include <string.h>

#include "engine/formats/powers_of_ten.h"

/* ---- Digits ---------------------------------------------------------------------------------- */

enum { EIGHT_DIGITS = 100000000, MAX_DIGITS = 17 };

/* The digits of a value below 10^8, one to a byte, the first in the lowest. Each step halves every
 * field at once, dividing by multiplication. */
static uint64_t spread_digits(uint64_t value) {
  uint64_t fours = value / 10000 | value % 10000 << 32;
  uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007F;
  uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
  uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;
  return tens | (twos - tens * 10) << 8;
}

static inline char *print_group(char *out, uint64_t value, bool padded) {
  uint64_t digits = spread_digits(value);
  int zeros = padded ? 0 : __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
  digits = (digits | 0x3030303030303030) >> 8 * zeros;
  memcpy(out, &digits, sizeof digits);
  return out + 8 - zeros;
}

static inline char *print_unsigned(char *out, uint64_t value) {
  if (value < EIGHT_DIGITS)
    return print_group(out, value, false);
  uint64_t upper = value / EIGHT_DIGITS;
  if (upper >= EIGHT_DIGITS)
    out = print_group(out, upper / EIGHT_DIGITS, false);
  out = print_group(out, upper % EIGHT_DIGITS, upper >= EIGHT_DIGITS);
  return print_group(out, value % EIGHT_DIGITS, true);
}

char *td_print_unsigned(char *out, uint64_t value) {
  return print_unsigned(out, value);
}

/* For a value above 0. Its bits give the count to within one, and a comparison settles it. */
static inline int count_digits(uint64_t value) {
  int guess = (64 - __builtin_clzll(value)) * 1233 >> 12;
  uint64_t power =
      (uint64_t)(td_power_of_ten(guess) >> 64) >> (63 - td_power_of_ten_exponent(guess));
  return guess + (value >= power);
}

char *td_print_signed(char *out, int64_t value) {
  *out = '-';
  return td_print_unsigned(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* ---- The shortest decimal -------------------------------------------------------------------- */

/* significand * base^exponent */
typedef struct {
  uint64_t significand;
  int exponent; /* of two or of ten */
} scaled_integer;

/* value * factor / 2^128, made odd if inexact, so that comparing it with even numbers is exact. */
static uint64_t multiply_to_odd(td_uint128 factor, uint64_t value) {
  td_uint128 low = (td_uint128)(uint64_t)factor * value;
  td_uint128 high = (factor >> 64) * value + (low >> 64);
  return (uint64_t)(high >> 64) | ((uint64_t)high > 1);
}

/* The numbers that round to a float form an interval. Scaled by a power of ten that makes its
 * width lie between 1 and 10, it holds at most one multiple of ten, which is then the shortest;
 * otherwise the answer is one of the two integers next to the float. Values are counted in quarters
 * of the float's last place, so that the interval's ends are whole numbers. */
static scaled_integer shortest_decimal(scaled_integer binary, bool narrow_below) {
  int power = (binary.exponent * 1262611 - (narrow_below ? 524031 : 0)) >> 22; /* log10(width) */
  int shift = binary.exponent + td_power_of_ten_exponent(-power) + 1;
  td_uint128 factor = td_power_of_ten(-power);
  uint64_t quarters = 4 * binary.significand;
  uint64_t open = binary.significand & 1; /* ties go to the even neighbour */
  uint64_t lowest = multiply_to_odd(factor, (quarters - 2 + narrow_below) << shift) + open;
  uint64_t exact = multiply_to_odd(factor, quarters << shift);
  uint64_t highest = multiply_to_odd(factor, (quarters + 2) << shift) - open;

  uint64_t below = exact / 4;
  bool above_is_closer = exact + (below & 1) > 4 * below + 2;
  bool take_above = (4 * below < lowest) | (above_is_closer & (4 * below + 4 <= highest));
  uint64_t tens = highest / 40;
  bool take_tens = (below >= 10) & (40 * tens >= lowest);
  return (scaled_integer){take_tens ? tens : below + take_above, power + take_tens};
}

/* ---- Layout ---------------------------------------------------------------------------------- */

/* The digits go straight to where they belong, and the point is put in afterwards. */
static inline char *print_decimal(char *out, scaled_integer decimal) {
  enum { LOWEST_PLAIN_POINT = -3, HIGHEST_PADDED_POINT = 9 };
  while (decimal.significand % 10 == 0) {
    decimal.significand /= 10;
    decimal.exponent++;
  }
  int count = count_digits(decimal.significand);
  int point = count + decimal.exponent; /* how many digits stand before it */
  if (point >= LOWEST_PLAIN_POINT && point <= 1 && point < count) {
    /* Below 10, where most tensors' values lie, this takes no branch. */
    memset(out, '0', 8);
    char *end = print_unsigned(out + 2 - point, decimal.significand);
    out[0] = out[1];
    out[1] = '.';
    return end;
  }
  char *end = print_unsigned(out, decimal.significand);
  if (point == count || (point > count && point <= HIGHEST_PADDED_POINT)) {
    memset(end, '0', HIGHEST_PADDED_POINT);
    return out + point;
  }
  bool plain = point > 0 && point < count;
  int leading = plain ? point : 1;
  memmove(out + leading + 1, out + leading, MAX_DIGITS);
  out[leading] = '.';
  end += count > leading;
  if (plain)
    return end;
  *end = 'e';
  return td_print_signed(end + 1, point - 1);
}

static inline char *print_float(char *out, const td_dtype_info *format, uint64_t bits) {
  bool negative = bits >> (format->bits - 1);
  uint64_t one = UINT64_C(1) << format->mantissa_bits;
  uint64_t fraction = bits & (one - 1);
  int all_ones = (1 << format->exponent_bits) - 1;
  int exponent = (int)(bits >> format->mantissa_bits) & all_ones;
  if (exponent == all_ones && fraction)
    return stpcpy(out, "\"NaN\"");
  if (exponent == all_ones)
    return stpcpy(out, negative ? "\"-Infinity\"" : "\"Infinity\"");
  if (exponent == 0 && fraction == 0)
    return stpcpy(out, negative ? "-0.0" : "0"); /* many readers take -0 for the integer 0 */

  *out = '-';
  out += negative;
  /* Most clients read a double and then narrow it. For one f32, 7.038531e-26, that rounds twice
   * and gives its neighbour, so it gets one more digit. */
  if (format->bits == 32 && (bits & INT32_MAX) == 0x15AE43FD)
    return stpcpy(out, "7.0385307e-26");
  scaled_integer binary = {exponent ? one + fraction : fraction,
                           (exponent ? exponent : 1) - format->bias - format->mantissa_bits};
  return print_decimal(out, shortest_decimal(binary, fraction == 0 && exponent > 1));
}

/* f32 gets a copy of the routine with its format folded in. */
__attribute__((flatten)) char *td_print_float(char *out, td_dtype dtype, const void *element) {
  static const td_dtype_info f32 = {
      .bits = 32, .exponent_bits = 8, .mantissa_bits = 23, .bias = 127};
  if (dtype != TD_F32)
    return print_float(out, &td_dtypes[dtype], (uint64_t)td_load_integer(dtype, element));
  uint32_t bits;
  memcpy(&bits, element, sizeof bits);
  return print_float(out, &f32, bits);
}
