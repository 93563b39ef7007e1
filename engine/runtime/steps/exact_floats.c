#include "engine/runtime/steps/exact_floats.h"

#include <math.h>
#include <string.h>

enum { F16_DROPS = 13, BF16_DROPS = 16 }; /* bits of an f32 */

static uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static bool is_bf16(float value) {
  return bits_of(value) % (1U << BF16_DROPS) == 0 && !isnan(value);
}

/* Adding 0.5 rounds to the subnormals of f16. */
static bool is_f16(float value) {
  float size = fabsf(value);
  if (size < 0x1p-14F)
    return bits_of(size + 0.5F - 0.5F) == bits_of(size);
  return bits_of(value) % (1U << F16_DROPS) == 0 && size <= 65504;
}

static inline bool all_are(bool (*holds)(float), const float *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!holds(values[i]))
      return false;
  return true;
}

td_dtype td_narrowest_float(const float *values, size_t count) {
  if (all_are(is_bf16, values, count))
    return TD_BF16;
  return all_are(is_f16, values, count) ? TD_F16 : TD_F32;
}

static uint16_t encode_f16(float value) {
  float size = fabsf(value);
  uint32_t code = size < 0x1p-14F ? (uint32_t)(size * 0x1p24F)
                                  : (bits_of(size) - ((127 - 15) << 23)) >> F16_DROPS;
  return (uint16_t)((signbit(value) ? 0x8000 : 0) | code);
}

void td_store_exactly(td_dtype dtype, void *element, float value) {
  if (dtype == TD_F32) {
    memcpy(element, &value, sizeof value);
    return;
  }
  uint16_t code = dtype == TD_BF16 ? (uint16_t)(bits_of(value) >> BF16_DROPS) : encode_f16(value);
  memcpy(element, &code, sizeof code);
}
