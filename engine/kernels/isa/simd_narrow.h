/* Moving a vector's lanes from and to elements of one or two bytes. As in simd.h, a count is
 * one of lanes. */
#ifndef TD_KERNELS_ISA_SIMD_NARROW_H
#define TD_KERNELS_ISA_SIMD_NARROW_H

#include "engine/kernels/isa/simd_lanes.h"

TD_INLINE td_mask td_load_widened_bytes(const void *from, bool is_signed, size_t count) {
#ifdef TD_ISA_AVX512
  __m128i bytes = _mm_maskz_loadu_epi8(td_first_lanes(count), from);
  return (td_mask)(is_signed ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
#else
  td_bits bytes = count == TD_LANES ? td_load_low(from, TD_LANES) : td_load_some(from, 1, count);
  return (td_mask)td_extend(bytes, 1, sizeof(int32_t), is_signed);
#endif
}

/* Stores round_even(x) + zero for some vectors, of which the last has count lanes. That must not be
 * above the range of a byte. What is below it, or a NaN, becomes the lowest byte. */
TD_INLINE void td_store_rounded_bytes(char *to, const td_vec *x, size_t vectors, size_t count,
                                      int32_t zero, bool is_signed) {
#ifdef TD_ISA_AVX512
  /* Packing saturates, and works within each quarter of a vector. */
  __m512i halves[2];
  TD_UNROLL
  for (size_t i = 0; i < 2; i++) {
    __m512i first = _mm512_cvtps_epi32(x[2 * i % vectors]);
    __m512i second = _mm512_cvtps_epi32(x[(2 * i + 1) % vectors]);
    halves[i] =
        _mm512_adds_epi16(_mm512_packs_epi32(first, second), _mm512_set1_epi16((short)zero));
  }
  td_bits mixed = (td_bits)(is_signed ? _mm512_packs_epi16(halves[0], halves[1])
                                      : _mm512_packus_epi16(halves[0], halves[1]));
  td_bits bytes =
      __builtin_shufflevector(mixed, mixed, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_mask_storeu_epi8(to, UINT64_MAX >> (64 - (vectors - 1) * TD_LANES - count),
                          (__m512i)bytes);
#else
  td_vec lowest = td_splat((float)((is_signed ? INT8_MIN : 0) - zero));
  TD_UNROLL
  for (size_t i = 0; i < vectors; i++) {
    td_mask rounded = (td_mask)(td_at_least(x[i], lowest) + TD_SHIFTER);
    td_store_low_bytes(to + i * TD_LANES, rounded + zero, i + 1 < vectors ? TD_LANES : count);
  }
#endif
}

/* Takes elements of two bytes from the low half of a vector. */
TD_INLINE void td_store_halves(void *to, td_bits x, size_t count) {
#ifdef TD_ISA_AVX512
  _mm256_mask_storeu_epi16(to, td_first_lanes(count), td_low_256(x));
#else
  if (count == TD_LANES)
    td_store_low(to, x, TD_VECTOR_BYTES / 2);
  else
    td_store_some(to, x, sizeof(uint16_t), count);
#endif
}

#endif
