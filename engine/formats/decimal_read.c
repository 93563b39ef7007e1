/* Parses decimal numbers. One multiplication gives a tight lower and upper bound on a number, and
 * nearly always both round to the same float. For the few that lie too close to a tie, strtod
 * decides. */
#include "engine/formats/decimal.h"

#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/powers_of_ten.h"

enum { MAX_DIGITS = 19 };

static bool is_digit_at(const char *text, const char *end) {
  return text < end && (unsigned char)(*text - '0') < 10;
}

/* The value of eight digits, one to a byte, the first in the lowest. */
static uint64_t value_of_eight(uint64_t digits) {
  digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF;
  digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF;
  return (digits * 10000 + (digits >> 32)) & 0xFFFFFFFF;
}

static const char *take_digits(const char *text, const char *end, uint64_t *value) {
  for (; is_digit_at(text, end); text++)
    *value = *value * 10 + (uint64_t)(*text - '0');
  return text;
}

/* Takes eight digits at a time. Fractions are long and vary in length, so a loop over single digits
 * would mispredict its branch. */
static const char *take_many_digits(const char *text, const char *end, uint64_t *value) {
  static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
  for (; end - text >= 8; text += 8) {
    uint64_t digits;
    memcpy(&digits, text, sizeof digits);
    digits ^= 0x3030303030303030;
    uint64_t others = (digits | (digits + 0x7676767676767676)) & 0x8080808080808080;
    if (others) {
      int count = __builtin_ctzll(others) / 8;
      *value = *value * scales[count] + value_of_eight(digits << (56 - 8 * count) << 8);
      return text + count;
    }
    *value = *value * 100000000 + value_of_eight(digits);
  }
  return take_digits(text, end, value);
}

static const char *take_exponent(const char *text, const char *end, int64_t *exponent) {
  bool negative = text < end && *text == '-';
  text += text < end && (*text == '-' || *text == '+');
  if (!is_digit_at(text, end))
    return NULL;
  int64_t value = 0;
  for (; is_digit_at(text, end); text++)
    if (value < INT64_C(1) << 48) /* no text is long enough to make up for more */
      value = value * 10 + (*text - '0');
  *exponent += negative ? -value : value;
  return text;
}

/* Reads the digits again, when there may be too many for 64 bits. */
static void keep_leading_digits(const char *text, const char *end, td_decimal *number) {
  number->digits = 0;
  for (int kept = 0; text < end; text++) {
    if (*text == '.')
      continue;
    if (kept < MAX_DIGITS) {
      number->digits = number->digits * 10 + (uint64_t)(*text - '0');
      kept += number->digits != 0;
    } else {
      number->exponent++;
      number->truncated |= *text != '0';
    }
  }
}

/* number = ["-"] ("0" | nonzero digit*) ["." digit+] [("e" | "E") ["+" | "-"] digit+] */
bool td_decimal_scan(const char *text, const char *end, td_decimal *number) {
  bool negative = text < end && *text == '-';
  const char *first = text + negative;
  uint64_t digits = 0;
  const char *at = take_digits(first, end, &digits);
  ptrdiff_t count = at - first;
  ptrdiff_t decimals = 0;
  if (count == 0 || (count > 1 && *first == '0'))
    return false;
  if (at < end && *at == '.') {
    const char *fraction = at + 1;
    at = take_many_digits(fraction, end, &digits);
    decimals = at - fraction;
    if (decimals == 0)
      return false;
  }
  *number = (td_decimal){text, at, digits, -decimals, negative, false};
  if (count + decimals - (*first == '0') > MAX_DIGITS)
    keep_leading_digits(first, at, number);
  if (at < end && (*at == 'e' || *at == 'E'))
    number->end = take_exponent(at + 1, end, &number->exponent);
  return number->end != NULL;
}

/* ---- Floats ---------------------------------------------------------------------------------- */

static double from_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static uint64_t to_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* A magnitude is at least significand * 2^exponent, and less than SLACK units more: dropped digits
 * are worth under 2^62 / 10^18 units, and the two truncations under 2. */
typedef struct {
  int64_t significand; /* of 61 or 62 bits */
  int exponent;
} lower_bound;

enum { SLACK = 7 };

/* Fails for 0, and near the ends of a double's range. */
static bool find_lower_bound(const td_decimal *number, lower_bound *bound) {
  if (number->digits == 0 || number->exponent < -280 || number->exponent > 280)
    return false;
  int power = (int)number->exponent;
  int spare = __builtin_clzll(number->digits);
  uint64_t ten = (uint64_t)(td_power_of_ten(power) >> 64);
  bound->significand = (int64_t)((td_uint128)(number->digits << spare) * ten >> 66);
  bound->exponent = td_power_of_ten_exponent(power) + 3 - spare;
  return true;
}

/* Fails unless the result is a normal number, and no tie lies within the slack. */
static bool round_to_f32(lower_bound bound, bool negative, float *element) {
  int dropped = 61 - FLT_MANT_DIG + (int)(bound.significand >> 61);
  uint64_t half = UINT64_C(1) << (dropped - 1);
  uint64_t raised = (uint64_t)bound.significand + half + SLACK;
  int exponent = bound.exponent + dropped + FLT_MANT_DIG - FLT_MIN_EXP; /* biased, less one */
  if ((raised & (2 * half - 1)) <= SLACK || exponent < 0 || exponent >= FLT_MAX_EXP - FLT_MIN_EXP)
    return false;
  /* The significand's leading bit adds the one. */
  uint32_t bits =
      ((uint32_t)negative << 31) + ((uint32_t)exponent << 23) + (uint32_t)(raised >> dropped);
  memcpy(element, &bits, sizeof bits);
  return true;
}

/* Writes the magnitude without a decimal point, which would depend on the locale. No tie between
 * doubles has as many digits as are kept, so one more can stand for all the rest. */
enum { DECISIVE_DIGITS = 800, PLAIN_ROOM = DECISIVE_DIGITS + 32 };

static void write_plainly(const td_decimal *number, char text[PLAIN_ROOM]) {
  int length = 0;
  bool more = false;
  for (const char *at = number->start; at < number->end && (*at | 0x20) != 'e'; at++) {
    if (*at < '0' || (*at == '0' && length == 0))
      continue;
    if (length < DECISIVE_DIGITS)
      text[length++] = *at;
    else
      more |= *at != '0';
  }
  if (more)
    text[length++] = '1';
  int64_t exponent = number->exponent - (length > MAX_DIGITS ? length - MAX_DIGITS : 0);
  snprintf(text + length, (size_t)(PLAIN_ROOM - length), "e%" PRId64, exponent);
}

/* A double that rounds to the type as the number's magnitude does. For a narrower type that is the
 * odd one of its two neighbours, since rounding twice to nearest could invent a tie. */
static double exact_magnitude(const td_decimal *number, td_dtype dtype) {
  char text[PLAIN_ROOM];
  write_plainly(number, text);
  if (dtype == TD_F64)
    return strtod(text, NULL);
  int mode = fegetround();
  fesetround(FE_DOWNWARD);
  double below = strtod(text, NULL);
  fesetround(FE_UPWARD);
  double above = strtod(text, NULL);
  fesetround(mode);
  return to_bits(below) & 1 ? below : above;
}

static double rounded(td_dtype dtype, double value) {
  uint64_t element;
  td_store_float(dtype, &element, value);
  return td_load_float(dtype, &element);
}

static double nearest_magnitude(const td_decimal *number, td_dtype dtype) {
  lower_bound bound;
  if (find_lower_bound(number, &bound)) {
    double scale = from_bits((uint64_t)(1023 + bound.exponent) << 52);
    double low = (double)bound.significand * scale;
    double high = (double)(bound.significand + SLACK) * scale;
    if (dtype != TD_F64) { /* those were themselves rounded, so step outside them */
      low = rounded(dtype, from_bits(to_bits(low) - 1));
      high = rounded(dtype, from_bits(to_bits(high) + 1));
    }
    if (low == high)
      return low;
  }
  return number->digits ? rounded(dtype, exact_magnitude(number, dtype)) : 0;
}

bool td_decimal_to_float(const td_decimal *number, td_dtype dtype, void *element) {
  double magnitude = nearest_magnitude(number, dtype);
  td_store_float(dtype, element, number->negative ? -magnitude : magnitude);
  return !isinf(magnitude);
}

/* Flattened, so that a number never leaves the registers. */
__attribute__((flatten)) size_t td_read_f32_run(const char **text, const char *end, float *elements,
                                                size_t room) {
  const char *at = *text;
  size_t count = 0;
  td_decimal number;
  while (count < room && td_decimal_scan(at, end, &number) && end - number.end > 2 &&
         number.end[0] == ',') {
    lower_bound bound;
    if (number.digits == 0)
      elements[count] = number.negative ? -0.0F : 0.0F;
    else if (!find_lower_bound(&number, &bound) ||
             !round_to_f32(bound, number.negative, &elements[count]))
      break;
    count++;
    at = number.end + 1;
    if (*at == ' ')
      at++;
  }
  *text = at;
  return count;
}

/* ---- Integers -------------------------------------------------------------------------------- */

/* Only a 20-digit number with nothing after its last digit but zeros can be whole and fit. */
static bool restore_last_digit(const td_decimal *number, uint64_t *magnitude) {
  char text[PLAIN_ROOM];
  write_plainly(number, text);
  const char *rest = text + MAX_DIGITS + 1;
  return number->exponent == 1 && rest[strspn(rest, "0")] == 'e' &&
         !__builtin_add_overflow(*magnitude, text[MAX_DIGITS] - '0', magnitude);
}

static bool whole_magnitude(const td_decimal *number, uint64_t *magnitude) {
  *magnitude = number->digits;
  for (int64_t power = number->exponent; power > 0 && *magnitude; power--)
    if (__builtin_mul_overflow(*magnitude, 10, magnitude))
      return false;
  for (int64_t power = number->exponent; power < 0 && *magnitude; power++) {
    if (*magnitude % 10)
      return false;
    *magnitude /= 10;
  }
  return !number->truncated || restore_last_digit(number, magnitude);
}

bool td_decimal_to_integer(const td_decimal *number, td_dtype dtype, void *element) {
  uint64_t magnitude;
  uint64_t limit = number->negative ? -(uint64_t)td_dtype_lowest(dtype) : td_dtype_highest(dtype);
  if (!whole_magnitude(number, &magnitude) || magnitude > limit)
    return false;
  td_store_integer(dtype, element, (int64_t)(number->negative ? -magnitude : magnitude));
  return true;
}
