/* Small arithmetic that every folder uses. */
#ifndef TD_BASE_COMMON_H
#define TD_BASE_COMMON_H

#include <stddef.h>
#include <stdint.h>

#define TD_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define TD_PRINTF(format_index, first_argument) \
  __attribute__((format(printf, format_index, first_argument)))

static inline size_t td_min(size_t a, size_t b) {
  return a < b ? a : b;
}

static inline size_t td_max(size_t a, size_t b) {
  return a > b ? a : b;
}

/* The nearest of 0 to highest. */
static inline int64_t td_clamp(int64_t index, int64_t highest) {
  if (index < 0)
    return 0;
  return index > highest ? highest : index;
}

/* value / divisor, in 32 bits where both fit: before Ice Lake, Intel's CPUs take three times as
 * long to divide 64 bits. */
static inline size_t td_quotient(size_t value, size_t divisor) {
  if (__builtin_constant_p(divisor) || (value | divisor) > UINT32_MAX)
    return value / divisor;
  return (uint32_t)value / (uint32_t)divisor;
}

static inline size_t td_remainder(size_t value, size_t divisor) {
  return value - td_quotient(value, divisor) * divisor;
}

static inline size_t td_divide_up(size_t value, size_t divisor) {
  return td_quotient(value, divisor) + (td_remainder(value, divisor) != 0);
}

static inline size_t td_round_up(size_t value, size_t multiple) {
  return td_divide_up(value, multiple) * multiple;
}

#endif
