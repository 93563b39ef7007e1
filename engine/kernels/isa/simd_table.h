/* Looking floats up in a table of 16, where one register holds it. */
#ifndef TD_KERNELS_ISA_SIMD_TABLE_H
#define TD_KERNELS_ISA_SIMD_TABLE_H

#include "engine/kernels/isa/simd.h"

#ifdef TD_ISA_AVX512
#define TD_HAS_NIBBLE_TABLE
/* Only the low four bits of each index count. */
TD_INLINE td_vec td_look_up_nibbles(td_vec table, td_bits indices) {
  return _mm512_permutexvar_ps((__m512i)indices, table);
}
#endif

#endif
