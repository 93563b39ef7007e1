/* Moving a vector's lanes from and to elements of one or two bytes. As in simd.h, each function
 * takes a count of lanes. td_store_low_bytes is there. */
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
