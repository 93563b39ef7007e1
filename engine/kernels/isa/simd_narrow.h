/* Moving a vector's lanes from and to elements of one or two bytes. As in simd.h, each function
 * takes a count of lanes. td_store_low_bytes is there. */
#ifndef TD_KERNELS_ISA_SIMD_NARROW_H
#define TD_KERNELS_ISA_SIMD_NARROW_H

#include "engine/kernels/isa/narrow_floats.h"

TD_INLINE td_mask td_load_widened_bytes(const void *from, bool is_signed, size_t count) {
#ifdef TD_ISA_AVX512
  __m128i bytes = _mm_maskz_loadu_epi8(td_first_lanes(count), from);
  return (td_mask)(is_signed ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
#else
  td_bits bytes = count == TD_LANES ? td_load_low(from, TD_LANES) : td_load_some(from, 1, count);
  return (td_mask)td_extend(bytes, 1, sizeof(int32_t), is_signed);
#endif
}

/* Rounds results that have no subnormals, into the low half of a vector. */
TD_INLINE td_bits td_results_in_bf16(td_vec x, bool cpu_is_known_to_round) {
#ifdef TD_HAS_BF16_PRODUCTS
  if (cpu_is_known_to_round || __builtin_cpu_supports("avx512bf16"))
    return td_round_to_bf16(x);
#endif
  (void)cpu_is_known_to_round;
  return td_truncate(td_encode_bf16(x), sizeof(float), sizeof(td_bf16_bits));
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
