/* What reading codes needs beyond the compiler's vector operators. */
#ifndef TD_KERNELS_ISA_SIMD_CODES_H
#define TD_KERNELS_ISA_SIMD_CODES_H

#include "engine/kernels/isa/simd.h"

/* Has a vector be in a register at this very point. gcc would otherwise load it again for each use,
 * or put off an unrolled chain of sums until their operands have spilled. */
TD_INLINE td_bits td_in_register(td_bits x) {
#if defined(TD_ISA_AVX512) || defined(TD_ISA_AVX2)
  __asm__ volatile("" : "+v"(x));
#endif
  return x;
}

#ifdef TD_ISA_AVX512
#define TD_HAS_NIBBLE_TABLE
/* Only the low four bits of each index count. */
TD_INLINE td_vec td_look_up_nibbles(td_vec table, td_bits indices) {
  return _mm512_permutexvar_ps((__m512i)indices, table);
}
#endif

#endif
