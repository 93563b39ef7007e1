/* Picking lanes by numbers that are known only at run time, which vector operators cannot say. */
#ifndef TD_KERNELS_ISA_SIMD_PICK_H
#define TD_KERNELS_ISA_SIMD_PICK_H

#include "engine/kernels/isa/simd.h"

/* Each of lanes is below 2 * TD_LANES, and counts on from low into high. Only bits are moved. */
TD_INLINE td_vec td_pick_from_pair(td_vec low, td_vec high, td_mask lanes) {
#if defined(TD_ISA_AVX512)
  return _mm512_permutex2var_ps(low, (__m512i)lanes, high);
#elif defined(TD_ISA_AVX2)
  return td_select(lanes < TD_LANES, _mm256_permutevar8x32_ps(low, (__m256i)lanes),
                   _mm256_permutevar8x32_ps(high, (__m256i)lanes));
#elif defined(TD_ISA_NEON)
  uint8x16x2_t both = {{(uint8x16_t)low, (uint8x16_t)high}};
  return (td_vec)vqtbl2q_u8(both, (uint8x16_t)(lanes * 0x04040404 + 0x03020100));
#else
  td_bits picked = {0};
  for (int i = 0; i < TD_LANES; i++)
    picked[i] = ((td_bits)(lanes[i] < TD_LANES ? low : high))[lanes[i] % TD_LANES];
  return (td_vec)picked;
#endif
}

#endif
