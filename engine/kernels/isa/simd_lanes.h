/* Vectors whose lanes have any width: moving elements in and out of them, and the few operations
 * on them that the compiler's vector operators cannot say. Sizes are in bytes, are powers of two,
 * and should be constants where these functions are inlined. */
#ifndef TD_KERNELS_ISA_SIMD_LANES_H
#define TD_KERNELS_ISA_SIMD_LANES_H

#include <stdbool.h>

#include "engine/kernels/isa/simd.h"

typedef uint16_t td_u16_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef uint64_t td_u64_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef int64_t td_i64_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef float td_half_vec __attribute__((vector_size(TD_VECTOR_BYTES / 2)));

enum { TD_F64_LANES = TD_LANES / 2 };

/* td_select for lanes of any type. The mask comes from comparing lanes of the same width. */
#define TD_CHOOSE(mask, if_true, if_false)                        \
  ((__typeof__(if_true))(((mask) & (__typeof__(mask))(if_true)) | \
                         (~(mask) & (__typeof__(mask))(if_false))))

#if defined(TD_ISA_AVX512)
#define TD_X86(name) _mm512_##name
#define TD_LOW_HALF 0, 1, 2, 3, 4, 5, 6, 7
#define TD_EVEN_F64 0, 2, 4, 6, 8, 10, 12, 14
#define TD_ODD_F64 1, 3, 5, 7, 9, 11, 13, 15
#define TD_ZIP_LOW_F64 0, 8, 1, 9, 2, 10, 3, 11
#define TD_ZIP_HIGH_F64 4, 12, 5, 13, 6, 14, 7, 15
#define TD_SWAPPED_F64 1, 0, 3, 2, 5, 4, 7, 6
#define TD_FIRST_PAIR 0, 1, 0, 1, 0, 1, 0, 1
#elif defined(TD_ISA_AVX2)
#define TD_X86(name) _mm256_##name
#define TD_LOW_HALF 0, 1, 2, 3
#define TD_EVEN_F64 0, 2, 4, 6
#define TD_ODD_F64 1, 3, 5, 7
#define TD_ZIP_LOW_F64 0, 4, 1, 5
#define TD_ZIP_HIGH_F64 2, 6, 3, 7
#define TD_SWAPPED_F64 1, 0, 3, 2
#define TD_FIRST_PAIR 0, 1, 0, 1
#else
#define TD_LOW_HALF 0, 1
#define TD_EVEN_F64 0, 2
#define TD_ODD_F64 1, 3
#define TD_ZIP_LOW_F64 0, 2
#define TD_ZIP_HIGH_F64 1, 3
#define TD_SWAPPED_F64 1, 0
#define TD_FIRST_PAIR 0, 1
#endif

#if defined(TD_X86) || defined(TD_ISA_NEON)
#define TD_HAS_FMA
#define TD_HAS_F16_CONVERSIONS
#endif

/* ---- The low bytes of a vector ------------------------------------------------------------------
 * td_load_low and td_store_low move `size` bytes in one instruction. The two that take a count of
 * elements move fewer than fill a vector. What is not loaded is zero. */

#if defined(TD_ISA_AVX512)

TD_INLINE __m128i td_low_128(td_bits x) {
  return _mm512_castsi512_si128((__m512i)x);
}
TD_INLINE __m256i td_low_256(td_bits x) {
  return _mm512_castsi512_si256((__m512i)x);
}
TD_INLINE td_bits td_from_128(__m128i x) {
  return (td_bits)_mm512_zextsi128_si512(x);
}
TD_INLINE td_bits td_from_256(__m256i x) {
  return (td_bits)_mm512_zextsi256_si512(x);
}
TD_INLINE td_bits td_load_some(const void *from, size_t size, size_t count) {
  return (td_bits)_mm512_maskz_loadu_epi8((UINT64_C(1) << size * count) - 1, from);
}
TD_INLINE void td_store_some(void *to, td_bits x, size_t size, size_t count) {
  _mm512_mask_storeu_epi8(to, (UINT64_C(1) << size * count) - 1, (__m512i)x);
}

#else

#ifdef TD_ISA_AVX2
TD_INLINE __m128i td_low_128(td_bits x) {
  return _mm256_castsi256_si128((__m256i)x);
}
TD_INLINE td_bits td_from_128(__m128i x) {
  return (td_bits)_mm256_zextsi128_si256(x);
}
#endif

/* Out of line, since every kernel would otherwise have several copies. */
static __attribute__((noinline, unused)) td_bits td_load_bytes(const void *from, size_t count) {
  td_bits x = {0};
  memcpy(&x, from, count);
  return x;
}
static __attribute__((noinline, unused)) void td_store_bytes(void *to, td_bits x, size_t count) {
  memcpy(to, &x, count);
}
TD_INLINE td_bits td_load_some(const void *from, size_t size, size_t count) {
#ifdef TD_ISA_AVX2
  if (size >= 4)
    return (td_bits)_mm256_maskload_ps(from, td_first_lanes(size / 4 * count));
#endif
  return td_load_bytes(from, size * count);
}
TD_INLINE void td_store_some(void *to, td_bits x, size_t size, size_t count) {
#ifdef TD_ISA_AVX2
  if (size >= 4) {
    _mm256_maskstore_ps(to, td_first_lanes(size / 4 * count), (__m256)x);
    return;
  }
#endif
  td_store_bytes(to, x, size * count);
}

#endif

/* An element of up to eight bytes. */
TD_INLINE uint64_t td_load_word(const void *from, size_t size) {
  uint64_t word = 0;
  memcpy(&word, from, size < 8 ? size : 8);
  return word;
}

TD_INLINE td_bits td_load_low(const void *from, size_t size) {
  if (size == TD_VECTOR_BYTES)
    return (td_bits)td_load(from);
#ifdef TD_ISA_AVX512
  if (size == 32)
    return td_from_256(_mm256_loadu_si256(from));
#endif
#ifdef TD_X86
  return td_from_128(size == 16 ? _mm_loadu_si128(from)
                                : _mm_cvtsi64_si128((int64_t)td_load_word(from, size)));
#else
  return (td_bits)(td_u64_vec){td_load_word(from, size)};
#endif
}

TD_INLINE void td_store_low(void *to, td_bits x, size_t size) {
  if (size == TD_VECTOR_BYTES)
    td_store(to, (td_vec)x);
#ifdef TD_ISA_AVX512
  else if (size == 32)
    _mm256_storeu_si256(to, td_low_256(x));
#endif
#ifdef TD_X86
  else if (size == 16)
    _mm_storeu_si128(to, td_low_128(x));
#endif
  else
    memcpy(to, &(uint64_t){((td_u64_vec)x)[0]}, size < 8 ? size : 8);
}

/* A vector full of one element. */
TD_INLINE td_bits td_load_repeated(const void *from, size_t size) {
  if (size == 16) {
    td_u64_vec pair = (td_u64_vec)td_load_low(from, 16);
    return (td_bits)__builtin_shufflevector(pair, pair, TD_FIRST_PAIR);
  }
  uint64_t word = td_load_word(from, size);
  if (size == 1)
    return (td_bits)((td_u8_vec){0} + (uint8_t)word);
  if (size == 2)
    return (td_bits)((td_u16_vec){0} + (uint16_t)word);
  return size == 4 ? (td_bits){0} + (uint32_t)word : (td_bits)((td_u64_vec){0} + word);
}

/* ---- Changing the width of lanes ------------------------------------------------------------- */

#if defined(TD_X86)

#ifdef TD_ISA_AVX512
#define TD_LOW_HALF_OF td_low_256
#else
#define TD_LOW_HALF_OF td_low_128
#endif

/* Widens the first lanes, of up to four bytes, by zeros or by their signs. */
TD_INLINE td_bits td_extend_integers(td_bits x, size_t from, size_t to, bool is_signed) {
#define TD_EXTEND(narrow, wide, part)                               \
  (td_bits)(is_signed ? TD_X86(cvtepi##narrow##_epi##wide)(part(x)) \
                      : TD_X86(cvtepu##narrow##_epi##wide)(part(x)))
  if (from == 4)
    return TD_EXTEND(32, 64, TD_LOW_HALF_OF);
  if (from == 2 && to == 4)
    return TD_EXTEND(16, 32, TD_LOW_HALF_OF);
  if (from == 2)
    return TD_EXTEND(16, 64, td_low_128);
  if (to == 2)
    return TD_EXTEND(8, 16, TD_LOW_HALF_OF);
  if (to == 4)
    return TD_EXTEND(8, 32, td_low_128);
  return TD_EXTEND(8, 64, td_low_128);
#undef TD_EXTEND
}

#else

TD_INLINE td_bits td_extend_integers(td_bits x, size_t from, size_t to, bool is_signed) {
  if (from == 1) {
    td_i8_vec lanes = (td_i8_vec)x, high = is_signed ? (td_i8_vec)(lanes < 0) : (td_i8_vec){0};
    x = (td_bits)__builtin_shufflevector(lanes, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6,
                                         22, 7, 23);
  }
  if (from <= 2 && to > 2) {
    td_i16_vec lanes = (td_i16_vec)x, high = is_signed ? lanes >> 15 : (td_i16_vec){0};
    x = (td_bits)__builtin_shufflevector(lanes, high, 0, 8, 1, 9, 2, 10, 3, 11);
  }
  if (to > 4)
    x = (td_bits)td_zip_low((td_vec)x, is_signed ? (td_vec)((td_mask)x >> 31) : td_splat(0));
  return x;
}

#endif

/* Keeps the low bytes of lanes of up to eight, and packs them into the first lanes. */
TD_INLINE td_bits td_truncate_integers(td_bits x, size_t from, size_t to) {
#if defined(TD_ISA_AVX512)
  __m512i wide = (__m512i)x;
  if (from == 2)
    return td_from_256(_mm512_cvtepi16_epi8(wide));
  if (from == 4)
    return to == 2 ? td_from_256(_mm512_cvtepi32_epi16(wide))
                   : td_from_128(_mm512_cvtepi32_epi8(wide));
  if (to == 4)
    return td_from_256(_mm512_cvtepi64_epi32(wide));
  return td_from_128(to == 2 ? _mm512_cvtepi64_epi16(wide) : _mm512_cvtepi64_epi8(wide));
#elif defined(TD_ISA_AVX2)
  if (from == 8)
    x = __builtin_shufflevector(x, x, 0, 2, 4, 6, 0, 2, 4, 6);
  if (from >= 4 && to < 4) {
    x &= 0xffff;
    x = td_from_128(_mm_packus_epi32(td_low_128(x), _mm256_extracti128_si256((__m256i)x, 1)));
  }
  if (to == 1) {
    x &= 0x00ff00ff;
    x = td_from_128(_mm_packus_epi16(td_low_128(x), _mm256_extracti128_si256((__m256i)x, 1)));
  }
  return x;
#else
  if (from == 8)
    x = __builtin_shufflevector(x, x, 0, 2, 4, 6);
  if (from >= 4 && to < 4)
    x = (td_bits)__builtin_shufflevector((td_u16_vec)x, (td_u16_vec)x, 0, 2, 4, 6, 8, 10, 12, 14);
  if (to == 1)
    x = (td_bits)__builtin_shufflevector((td_u8_vec)x, (td_u8_vec){0}, 0, 2, 4, 6, 8, 10, 12, 14,
                                         16, 18, 20, 22, 24, 26, 28, 30);
  return x;
#endif
}

/* The same two for any sizes. A lane of 16 bytes is filled with two copies of one of eight. */
TD_INLINE td_bits td_extend(td_bits x, size_t from, size_t to, bool is_signed) {
  if (from < to && from < 8)
    x = td_extend_integers(x, from, to < 8 ? to : 8, is_signed);
  if (from < to && to == 16)
    x = (td_bits)__builtin_shufflevector((td_u64_vec)x, (td_u64_vec)x, TD_ZIP_LOW_F64);
  return x;
}

TD_INLINE td_bits td_truncate(td_bits x, size_t from, size_t to) {
  if (from > to && from == 16)
    x = (td_bits)__builtin_shufflevector((td_u64_vec)x, (td_u64_vec)x, TD_EVEN_F64);
  if (from > to && to < 8)
    x = td_truncate_integers(x, from < 8 ? from : 8, to);
  return x;
}

/* From the first half of the lanes, and to it. */
TD_INLINE td_f64_vec td_f32_to_f64(td_vec x) {
#if defined(TD_ISA_AVX512)
  return _mm512_cvtps_pd(_mm512_castps512_ps256(x));
#elif defined(TD_ISA_AVX2)
  return _mm256_cvtps_pd(_mm256_castps256_ps128(x));
#else
  return __builtin_convertvector(__builtin_shufflevector(x, x, TD_LOW_HALF), td_f64_vec);
#endif
}

TD_INLINE td_vec td_from_half(td_half_vec x) {
#if defined(TD_ISA_AVX512)
  return (td_vec)td_from_256((__m256i)x);
#elif defined(TD_ISA_AVX2)
  return (td_vec)td_from_128((__m128i)x);
#else
  return __builtin_shufflevector(x, x, TD_LANE_NUMBERS);
#endif
}

TD_INLINE td_vec td_f64_to_f32(td_f64_vec x) {
  return td_from_half(__builtin_convertvector(x, td_half_vec));
}

#if defined(TD_X86)
TD_INLINE td_vec td_f16_to_f32(td_bits x) {
  return TD_X86(cvtph_ps)(TD_LOW_HALF_OF(x));
}
TD_INLINE td_bits td_f32_to_f16(td_vec x) {
  return (td_bits)td_from_half((td_half_vec)TD_X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(TD_ISA_NEON)
TD_INLINE td_vec td_f16_to_f32(td_bits x) {
  return vcvt_f32_f16(vreinterpret_f16_u32(vget_low_u32(x)));
}
TD_INLINE td_bits td_f32_to_f16(td_vec x) {
  return (td_bits)td_from_half(vreinterpret_f32_f16(vcvt_f16_f32(x)));
}
#endif

/* ---- Arithmetic ------------------------------------------------------------------------------ */

TD_INLINE bool td_any_lane(td_i64_vec mask) {
#if defined(TD_ISA_AVX512)
  return _mm512_movepi64_mask((__m512i)mask) != 0;
#elif defined(TD_ISA_AVX2)
  return _mm256_movemask_pd((__m256d)mask) != 0;
#else
  return (mask[0] | mask[1]) != 0;
#endif
}

TD_INLINE td_f64_vec td_splat_f64(double x) {
  return x - (td_f64_vec){0};
}

#if defined(TD_ISA_AVX512)

TD_INLINE td_vec td_floor(td_vec x) {
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
TD_INLINE td_f64_vec td_floor_f64(td_f64_vec x) {
  return _mm512_roundscale_pd(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
TD_INLINE td_f64_vec td_round_even_f64(td_f64_vec x) {
  return _mm512_roundscale_pd(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

#elif defined(TD_ISA_AVX2)

TD_INLINE td_vec td_floor(td_vec x) {
  return _mm256_floor_ps(x);
}
TD_INLINE td_f64_vec td_floor_f64(td_f64_vec x) {
  return _mm256_floor_pd(x);
}
TD_INLINE td_f64_vec td_round_even_f64(td_f64_vec x) {
  return _mm256_round_pd(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

#elif defined(TD_ISA_NEON)

TD_INLINE td_vec td_floor(td_vec x) {
  return vrndmq_f32(x);
}
TD_INLINE td_f64_vec td_floor_f64(td_f64_vec x) {
  return vrndmq_f64(x);
}
TD_INLINE td_f64_vec td_round_even_f64(td_f64_vec x) {
  return vrndnq_f64(x);
}

#else

TD_INLINE td_vec td_floor(td_vec x) {
  for (int lane = 0; lane < TD_LANES; lane++)
    x[lane] = __builtin_floorf(x[lane]);
  return x;
}
TD_INLINE td_f64_vec td_floor_f64(td_f64_vec x) {
  return (td_f64_vec){__builtin_floor(x[0]), __builtin_floor(x[1])};
}
TD_INLINE td_f64_vec td_round_even_f64(td_f64_vec x) {
  return (td_f64_vec){__builtin_rint(x[0]), __builtin_rint(x[1])};
}

#endif

/* Like td_at_least and td_at_most, these keep a NaN in x. */
TD_INLINE td_f64_vec td_at_least_f64(td_f64_vec low, td_f64_vec x) {
#ifdef TD_X86
  return TD_X86(max_pd)(low, x);
#else
  return TD_CHOOSE(low > x, low, x);
#endif
}

TD_INLINE td_f64_vec td_at_most_f64(td_f64_vec high, td_f64_vec x) {
#ifdef TD_X86
  return TD_X86(min_pd)(high, x);
#else
  return TD_CHOOSE(high < x, high, x);
#endif
}

TD_INLINE td_f64_vec td_sqrt_f64(td_f64_vec x) {
#if defined(TD_X86)
  return TD_X86(sqrt_pd)(x);
#elif defined(TD_ISA_NEON)
  return vsqrtq_f64(x);
#else
  return (td_f64_vec){__builtin_sqrt(x[0]), __builtin_sqrt(x[1])};
#endif
}

/* As TD_SHIFTER is for floats. */
#define TD_SHIFTER_F64 0x1.8p52

/* 2^n, for a whole n from -1022 to 1023. */
TD_INLINE td_f64_vec td_two_to_the(td_f64_vec n) {
  return (td_f64_vec)((td_u64_vec)(n + (TD_SHIFTER_F64 + 1023)) << 52);
}

/* x * 2^n, for a whole n of at most 2000 either way. */
TD_INLINE td_f64_vec td_scale_f64(td_f64_vec x, td_f64_vec n) {
#ifdef TD_ISA_AVX512
  return _mm512_scalef_pd(x, n);
#else
  td_f64_vec half = (n * 0.5 + TD_SHIFTER_F64) - TD_SHIFTER_F64;
  return x * td_two_to_the(half) * td_two_to_the(n - half);
#endif
}

#endif
