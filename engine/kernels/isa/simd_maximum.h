/* The maximum of i32 lanes, which gcc does not make of a comparison and a select. */
#ifndef TD_KERNELS_ISA_SIMD_MAXIMUM_H
#define TD_KERNELS_ISA_SIMD_MAXIMUM_H

#include "engine/kernels/isa/simd.h"

TD_INLINE td_mask td_maximum_i32(td_mask a, td_mask b) {
#if defined(TD_ISA_AVX512)
  return (td_mask)_mm512_max_epi32((__m512i)a, (__m512i)b);
#elif defined(TD_ISA_AVX2)
  return (td_mask)_mm256_max_epi32((__m256i)a, (__m256i)b);
#elif defined(TD_ISA_NEON)
  return vmaxq_s32(a, b);
#else
  return (td_mask)td_select(a > b, (td_vec)a, (td_vec)b);
#endif
}

#endif
