/* Between f32 and the codes of narrower floats, which lie in the low bits of 32-bit lanes. No
 * arithmetic here has a subnormal operand or result that matters, so flushing changes nothing. */
#ifndef TD_KERNELS_ISA_NARROW_FLOATS_H
#define TD_KERNELS_ISA_NARROW_FLOATS_H

#include "engine/base/dtype.h"
#include "engine/kernels/isa/simd_lanes.h"
#include "engine/kernels/isa/vector_math.h"

/* Drops the low bits, rounding to the nearest and ties to even. */
TD_INLINE td_bits td_round_off(td_bits bits, int count) {
  return (bits + ((1U << (count - 1)) - 1) + (bits >> count & 1)) >> count;
}

TD_INLINE td_bits td_encode_bf16(td_vec x) {
  return TD_CHOOSE(td_abs(x) <= INFINITY, td_round_off((td_bits)x, 16), (td_bits)x >> 16 | 0x7fc0);
}

/* A format with a sign, and with a smaller range than f32's. These are constants, as the rows of
 * td_dtypes are not. */
typedef struct {
  int exponent_bits, mantissa_bits, bias;
  td_float_specials specials;
} td_narrow_format;

#define TD_NARROW_FORMAT(exponent, mantissa, bias, specials) \
  ((td_narrow_format){exponent, mantissa, bias, TD_SPECIALS_##specials})

TD_INLINE int32_t td_sign_code(td_narrow_format format) {
  return 1 << (format.exponent_bits + format.mantissa_bits);
}

/* The code after that of the largest number: infinity, or NaN if there is none. */
TD_INLINE int32_t td_overflow_code(td_narrow_format format) {
  if (format.specials == TD_SPECIALS_IEEE)
    return td_sign_code(format) - (1 << format.mantissa_bits);
  return td_sign_code(format) - (format.specials == TD_SPECIALS_NAN_ALL_ONES);
}

TD_INLINE td_vec td_power_of_two(int exponent) {
  return (td_vec)((td_mask){0} + ((127 + exponent) << 23));
}

TD_INLINE td_vec td_decode_narrow(td_bits code, td_narrow_format format) {
  int32_t sign = td_sign_code(format), overflow = td_overflow_code(format);
  td_mask size = (td_mask)code & (sign - 1);
  td_vec normal = (td_vec)((size << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23));
  td_vec subnormal = __builtin_convertvector(size, td_vec) *
                     td_power_of_two(1 - format.bias - format.mantissa_bits);
  td_vec x = td_select(size < 1 << format.mantissa_bits, subnormal, normal);
  if (format.specials == TD_SPECIALS_NAN_NEGATIVE_ZERO)
    x = td_select((td_mask)code == sign, td_splat(NAN), x);
  else
    x = td_select(size >= overflow, td_splat(NAN), x);
  if (format.specials == TD_SPECIALS_IEEE)
    x = td_select(size == overflow, td_splat(INFINITY), x);
  return td_with_sign_of(x, (td_vec)(code << (31 - format.exponent_bits - format.mantissa_bits)));
}

TD_INLINE td_mask td_encode_narrow(td_vec x, td_narrow_format format) {
  int32_t overflow = td_overflow_code(format);
  td_vec size = td_abs(x);
  /* The last place of a sum with this is the format's smallest subnormal. */
  td_vec shifter = td_power_of_two(24 - format.bias - format.mantissa_bits);
  td_bits subnormal = (td_bits)(size + shifter) - (td_bits)shifter;
  td_bits normal = td_round_off((td_bits)size - ((uint32_t)(127 - format.bias) << 23),
                                23 - format.mantissa_bits);
  td_mask code = (td_mask)TD_CHOOSE(size < td_power_of_two(1 - format.bias), subnormal, normal);
  code = TD_CHOOSE(code < overflow, code, (td_mask){0} + overflow);
  if (format.specials == TD_SPECIALS_IEEE)
    code |= ~(size <= INFINITY) & 1 << (format.mantissa_bits - 1);
  td_mask sign = (td_mask)x >> 31 & td_sign_code(format);
  return code | (format.specials == TD_SPECIALS_NAN_NEGATIVE_ZERO ? sign & (code != 0) : sign);
}

/* f8E8M0FNU is the exponent field of f32 alone. Its code 0 is 2^-127, and ties round up. */
TD_INLINE td_bits td_decode_exponent(td_bits code) {
  return code << 23 | ((td_bits)((code == 0) | (code == 255)) & 1 << 22);
}

TD_INLINE td_mask td_encode_exponent(td_vec x) {
  td_mask bits = (td_mask)x, is_number = (bits > 0) & (bits < 0x7f800000);
  td_mask code = (td_mask)(((td_bits)x + (1 << 22)) >> 23) & (bits >= 3 << 21);
  return (code | ~is_number) & 255;
}

#endif
