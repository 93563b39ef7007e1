#include <float.h>
#include <math.h>

#include "engine/base/common.h"
#include "engine/kernels/isa/library/exports.h"
#include "engine/kernels/isa/simd_maximum.h"
#include "engine/kernels/quantiser_kernels.h"

enum { CHAINS = 4, STRIDE = CHAINS * TD_LANES };

/* Magnitudes are in the order of their bits as integers, where NaN lies above infinity. */
TD_INLINE td_mask magnitude_bits(td_vec x) {
  return (td_mask)x & INT32_MAX;
}

TD_INLINE float find_range(const float *x, size_t count) {
  td_mask least = (td_mask)td_splat(256 * FLT_MIN);
  td_mask chains[CHAINS] = {least, least, least, least};
  size_t at = 0;
  for (; at + STRIDE <= count; at += STRIDE) {
    TD_UNROLL
    for (size_t chain = 0; chain < CHAINS; chain++)
      chains[chain] =
          td_maximum_i32(chains[chain], magnitude_bits(td_load(x + at + chain * TD_LANES)));
  }
  td_mask all =
      td_maximum_i32(td_maximum_i32(chains[0], chains[1]), td_maximum_i32(chains[2], chains[3]));
  for (; at < count; at += TD_LANES)
    all = td_maximum_i32(all, magnitude_bits(td_load_n(x + at, td_min(count - at, TD_LANES))));
  TD_UNROLL
  for (size_t width = TD_LANES; width > 1; width /= 2)
    all = td_maximum_i32(__builtin_shufflevector(all, all, TD_ZIP_LOW),
                         __builtin_shufflevector(all, all, TD_ZIP_HIGH));
  float range = ((td_vec)all)[0];
  return range <= FLT_MAX ? range : NAN;
}

static void find_ranges(const float *x, size_t rows, size_t columns, float *ranges) {
  for (size_t row = 0; row < rows; row++)
    ranges[row] = find_range(x + row * columns, columns);
}

/* Adding the shifter rounds, and leaves the integer in the low bits. */
static void encode(const float *x, size_t rows, size_t columns, const float *ranges,
                   td_byte_encoding encoding, uint8_t *bytes) {
  td_vec shift = td_splat(TD_SHIFTER + (float)encoding.zero);
  for (size_t row = 0; row < rows; row++, x += columns, bytes += columns) {
    td_vec factor = td_splat((float)encoding.levels / ranges[row]);
    size_t at = 0;
    for (; at + TD_LANES <= columns; at += TD_LANES)
      td_store_low_bytes(bytes + at, (td_mask)td_fma(td_load(x + at), factor, shift), TD_LANES);
    size_t rest = columns - at;
    if (rest)
      td_store_low_bytes(bytes + at, (td_mask)td_fma(td_load_n(x + at, rest), factor, shift), rest);
  }
}

const td_quantiser_kernels TD_PER_ISA(td_quantiser) = {find_ranges, encode};
