/* Rounding to bf16, by the CPU's instruction where it has one. */
#ifndef TD_KERNELS_ISA_SIMD_ROUND_BF16_H
#define TD_KERNELS_ISA_SIMD_ROUND_BF16_H

#include "engine/kernels/isa/narrow_floats.h"

/* The low halves of the lanes of a, and then of b, whose high halves are zero. */
TD_INLINE td_bits td_join_low_halves(td_bits a, td_bits b) {
#if defined(TD_ISA_AVX512)
  td_u64_vec mixed = (td_u64_vec)_mm512_packus_epi32((__m512i)a, (__m512i)b);
  return (td_bits)__builtin_shufflevector(mixed, mixed, 0, 2, 4, 6, 1, 3, 5, 7);
#elif defined(TD_ISA_AVX2)
  td_u64_vec mixed = (td_u64_vec)_mm256_packus_epi32((__m256i)a, (__m256i)b);
  return (td_bits)__builtin_shufflevector(mixed, mixed, 0, 2, 1, 3);
#else
  return (td_bits)__builtin_shufflevector((td_u16_vec)a, (td_u16_vec)b, 0, 2, 4, 6, 8, 10, 12, 14);
#endif
}

/* Whether this CPU has an instruction for it. */
TD_INLINE bool td_cpu_rounds_to_bf16(void) {
#ifdef TD_ISA_AVX512
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

/* The elements of a and then of b, with the same bits whether or not the instruction is used. It
 * takes subnormals as zero, so vectors that hold one go the long way. It is written out for the
 * reason that simd.h gives. */
TD_INLINE td_bits td_round_to_bf16(td_vec a, td_vec b, bool has_instruction) {
#ifdef TD_ISA_AVX512
  enum { SUBNORMAL = 1 << 5 };
  if (__builtin_expect(has_instruction && _mm512_kortestz(_mm512_fpclass_ps_mask(a, SUBNORMAL),
                                                          _mm512_fpclass_ps_mask(b, SUBNORMAL)),
                       true)) {
    td_bits rounded;
    __asm__ volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(rounded) : "v"(a), "v"(b));
    return rounded;
  }
#endif
  (void)has_instruction;
  return td_join_low_halves(td_encode_bf16(a), td_encode_bf16(b));
}

/* One vector of a product's results, which have no subnormals, into the low half. */
TD_INLINE td_bits td_results_in_bf16(td_vec x, bool has_instruction) {
#ifdef TD_HAS_BF16_PRODUCTS
  if (has_instruction) {
    td_bits rounded;
    __asm__ volatile("vcvtneps2bf16 %1, %t0" : "=v"(rounded) : "v"(x));
    return rounded;
  }
#endif
  (void)has_instruction;
  return td_truncate(td_encode_bf16(x), sizeof(float), sizeof(td_bf16_bits));
}

/* Stores count floats, each times a factor unless that is NULL. */
TD_INLINE void td_store_row_as_bf16(td_bf16_bits *out, const float *in, size_t count,
                                    const td_vec *factor) {
  bool has_instruction = td_cpu_rounds_to_bf16();
  size_t at = 0;
  for (; at + 2 * TD_LANES <= count; at += 2 * TD_LANES) {
    td_vec a = td_load(in + at), b = td_load(in + at + TD_LANES);
    if (factor) {
      a *= *factor;
      b *= *factor;
    }
    td_store(out + at, (td_vec)td_round_to_bf16(a, b, has_instruction));
  }
  for (; at < count; at += TD_LANES) {
    size_t lanes = td_min(count - at, TD_LANES);
    td_vec x = td_load_n(in + at, lanes);
    if (factor)
      x *= *factor;
    td_store_some(out + at, td_round_to_bf16(x, x, has_instruction), sizeof *out, lanes);
  }
}

#endif
