/* Small tables that stay in registers, in which each lane looks up an entry of its own. */
#ifndef TD_KERNELS_ISA_SIMD_TABLES_H
#define TD_KERNELS_ISA_SIMD_TABLES_H

#include "engine/kernels/isa/simd.h"

/* Only the low three bits of an index count. */
TD_INLINE td_bits td_look_up_8(const uint32_t table[8], td_bits index) {
#if defined(TD_ISA_AVX512)
  __m512i twice = _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)table));
  return (td_bits)_mm512_permutexvar_epi32((__m512i)index, twice);
#elif defined(TD_ISA_AVX2)
  return (td_bits)_mm256_permutevar8x32_epi32(_mm256_loadu_si256((const void *)table),
                                              (__m256i)index);
#elif defined(TD_ISA_NEON)
  uint8x16x2_t bytes = {{(uint8x16_t)td_load(table), (uint8x16_t)td_load(table + TD_LANES)}};
  return (td_bits)vqtbl2q_u8(bytes, (uint8x16_t)((index & 7) * 0x04040404 + 0x03020100));
#else
  index &= 7;
  return (td_bits){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}

#ifdef TD_ISA_AVX512
#define TD_HAS_TABLES_OF_16
/* Only the low four bits of an index count. */
TD_INLINE td_vec td_look_up_16(const float table[16], td_bits index) {
  return _mm512_permutexvar_ps((__m512i)index, td_load(table));
}
#endif

#endif
