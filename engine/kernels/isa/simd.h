/* One vector of floats, on whichever instruction set this file is being compiled for.
 *
 * Arithmetic, comparisons and bit operations are the compiler's own vector operators. The few
 * things that they cannot say are below, and these are the only intrinsics in the project.
 */
#ifndef TD_KERNELS_ISA_SIMD_H
#define TD_KERNELS_ISA_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A register tile is TD_REGISTER_ROWS by TD_PANEL_VECTORS, and must leave a few registers free. */
enum { TD_REGISTER_ROWS = 6 };
#if defined(TD_ISA_AVX512)
#include <immintrin.h>
enum { TD_LANES = 16, TD_PANEL_VECTORS = 4 };
#elif defined(TD_ISA_AVX2)
#include <immintrin.h>
enum { TD_LANES = 8, TD_PANEL_VECTORS = 2 };
#elif defined(TD_ISA_NEON)
#include <arm_neon.h>
enum { TD_LANES = 4, TD_PANEL_VECTORS = 4 };
#else
enum { TD_LANES = 4, TD_PANEL_VECTORS = 2 };
#endif

enum { TD_VECTOR_BYTES = TD_LANES * sizeof(float) };

/* A build with sanitizers or coverage keeps one copy of each kernel. Instrumenting every inlined
 * and unrolled copy would take minutes. */
#ifdef TD_COMPACT_KERNELS
#define TD_INLINE static inline __attribute__((unused))
#else
#define TD_INLINE static inline __attribute__((always_inline, unused))
#endif

/* For a loop whose count is a small constant once it is inlined. Clang would take gcc's pragma as
 * an order to make 16 copies even of a loop with fewer turns, which multiply in a nest. */
#if defined(TD_COMPACT_KERNELS)
#define TD_UNROLL
#elif defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed" /* for each copy that it leaves rolled */
#define TD_UNROLL _Pragma("clang loop unroll(full)")
#else
#define TD_UNROLL _Pragma("GCC unroll 16")
#endif

/* Stops the compiler from giving an array registers that a hot loop needs. */
#define TD_KEEP_IN_MEMORY(array) __asm__("" : "+m"(array))

typedef float td_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef uint32_t td_bits __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef int32_t td_mask __attribute__((vector_size(TD_VECTOR_BYTES))); /* what comparisons give */

/* The operands of products in other types. */
typedef uint16_t td_bf16_bits;
typedef double td_f64_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef td_bf16_bits td_bf16_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef int16_t td_i16_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef uint8_t td_u8_vec __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef int8_t td_i8_vec __attribute__((vector_size(TD_VECTOR_BYTES)));

/* For every function with a count: 0 < count <= TD_LANES, and other lanes load as zero. */

#if defined(TD_ISA_AVX512)

TD_INLINE __mmask16 td_first_lanes(size_t count) {
  return (__mmask16)((1U << count) - 1);
}
TD_INLINE td_vec td_load_n(const void *from, size_t count) {
  return _mm512_maskz_loadu_ps(td_first_lanes(count), from);
}
TD_INLINE void td_store_n(void *to, td_vec x, size_t count) {
  _mm512_mask_storeu_ps(to, td_first_lanes(count), x);
}
TD_INLINE td_mask td_load_booleans(const void *from, size_t count) {
  return -(td_mask)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(td_first_lanes(count), from));
}
TD_INLINE void td_store_low_bytes(void *to, td_mask x, size_t count) {
  _mm512_mask_cvtepi32_storeu_epi8(to, td_first_lanes(count), (__m512i)x);
}
TD_INLINE td_vec td_round_even(td_vec x) {
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
TD_INLINE td_vec td_fma(td_vec a, td_vec b, td_vec c) {
  return _mm512_fmadd_ps(a, b, c);
}
TD_INLINE td_vec td_sqrt(td_vec x) {
  return _mm512_sqrt_ps(x);
}
TD_INLINE td_vec td_at_least(td_vec low, td_vec x) {
  return _mm512_max_ps(low, x);
}
TD_INLINE td_vec td_at_most(td_vec high, td_vec x) {
  return _mm512_min_ps(high, x);
}
#define TD_ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define TD_ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define TD_LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

#elif defined(TD_ISA_AVX2)

#define TD_ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define TD_ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#define TD_LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7

TD_INLINE __m256i td_first_lanes(size_t count) {
  return (__m256i)((td_mask){TD_LANE_NUMBERS} < (int32_t)count);
}
TD_INLINE td_vec td_load_n(const void *from, size_t count) {
  return count == TD_LANES ? _mm256_loadu_ps(from)
                           : _mm256_maskload_ps(from, td_first_lanes(count));
}
TD_INLINE void td_store_n(void *to, td_vec x, size_t count) {
  if (count == TD_LANES)
    _mm256_storeu_ps(to, x);
  else
    _mm256_maskstore_ps(to, td_first_lanes(count), x);
}
TD_INLINE td_mask td_load_booleans(const void *from, size_t count) {
  int64_t bytes = 0;
  memcpy(&bytes, from, count);
  return -(td_mask)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes));
}
TD_INLINE void td_store_low_bytes(void *to, td_mask x, size_t count) {
  __m256i low = (__m256i)(x & 0xff);
  __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
  int64_t bytes = _mm_cvtsi128_si64(_mm_packus_epi16(words, words));
  memcpy(to, &bytes, count);
}
TD_INLINE td_vec td_round_even(td_vec x) {
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
TD_INLINE td_vec td_fma(td_vec a, td_vec b, td_vec c) {
  return _mm256_fmadd_ps(a, b, c);
}
TD_INLINE td_vec td_sqrt(td_vec x) {
  return _mm256_sqrt_ps(x);
}
TD_INLINE td_vec td_at_least(td_vec low, td_vec x) {
  return _mm256_max_ps(low, x);
}
TD_INLINE td_vec td_at_most(td_vec high, td_vec x) {
  return _mm256_min_ps(high, x);
}

#else

#define TD_ZIP_LOW 0, 4, 1, 5
#define TD_ZIP_HIGH 2, 6, 3, 7
#define TD_LANE_NUMBERS 0, 1, 2, 3

TD_INLINE td_vec td_load_n(const void *from, size_t count) {
  td_vec x = {0};
  memcpy(&x, from, count * sizeof(float));
  return x;
}
TD_INLINE void td_store_n(void *to, td_vec x, size_t count) {
  memcpy(to, &x, count * sizeof(float));
}
TD_INLINE td_mask td_load_booleans(const void *from, size_t count) {
  td_mask x = {0};
  for (size_t lane = 0; lane < count; lane++)
    x[lane] = -((const uint8_t *)from)[lane];
  return x;
}
TD_INLINE void td_store_low_bytes(void *to, td_mask x, size_t count) {
  for (size_t lane = 0; lane < count; lane++)
    ((uint8_t *)to)[lane] = (uint8_t)x[lane];
}
TD_INLINE td_vec td_round_even(td_vec x) {
  for (int lane = 0; lane < TD_LANES; lane++)
    x[lane] = __builtin_nearbyintf(x[lane]);
  return x;
}
#ifdef TD_ISA_NEON
TD_INLINE td_vec td_fma(td_vec a, td_vec b, td_vec c) {
  return vfmaq_f32(c, a, b);
}
TD_INLINE td_vec td_sqrt(td_vec x) {
  return vsqrtq_f32(x);
}
#else
/* Rounded twice: the C library's exact fma is far too slow on a CPU that lacks the instruction. */
TD_INLINE td_vec td_fma(td_vec a, td_vec b, td_vec c) {
  return a * b + c;
}
TD_INLINE td_vec td_sqrt(td_vec x) {
  for (int lane = 0; lane < TD_LANES; lane++)
    x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}
#endif
TD_INLINE td_vec td_at_least(td_vec low, td_vec x) {
  return (td_vec)(((low > x) & (td_mask)low) | (~(low > x) & (td_mask)x));
}
TD_INLINE td_vec td_at_most(td_vec high, td_vec x) {
  return -td_at_least(-high, -x);
}

#endif

/* td_at_least and td_at_most give x whenever it is not beyond the bound, so they keep its NaN. */

TD_INLINE td_vec td_splat(float x) {
  return x - (td_vec){0}; /* subtracting zero keeps the sign of -0, and compiles to nothing */
}

TD_INLINE td_vec td_load(const void *from) {
  td_vec x;
  memcpy(&x, from, sizeof x);
  return x;
}

TD_INLINE void td_store(void *to, td_vec x) {
  memcpy(to, &x, sizeof x);
}

/* Copies bits, so it serves any type of four bytes. */
TD_INLINE td_vec td_load_splat(const void *from) {
  uint32_t bits;
  memcpy(&bits, from, sizeof bits);
  return (td_vec)(bits + (td_bits){0});
}

TD_INLINE td_vec td_select(td_mask condition, td_vec if_true, td_vec if_false) {
  return (td_vec)((condition & (td_mask)if_true) | (~condition & (td_mask)if_false));
}

TD_INLINE td_f64_vec td_fma_f64(td_f64_vec a, td_f64_vec b, td_f64_vec c) {
#if defined(TD_ISA_AVX512)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(TD_ISA_AVX2)
  return _mm256_fmadd_pd(a, b, c);
#elif defined(TD_ISA_NEON)
  return vfmaq_f64(c, a, b);
#else
  return a * b + c; /* rounded twice, as in td_fma */
#endif
}

/* Adds the products of two neighbours in a and b to each 32-bit sum. */
TD_INLINE td_bits td_add_i16_products(td_i16_vec a, td_i16_vec b, td_bits sum) {
#if defined(TD_ISA_AVX512)
  td_bits products = (td_bits)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(TD_ISA_AVX2)
  td_bits products = (td_bits)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(TD_ISA_NEON)
  int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
  td_bits products = (td_bits)vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b));
#else
  td_bits low =
      (td_bits)(((td_mask)((td_bits)a << 16) >> 16) * ((td_mask)((td_bits)b << 16) >> 16));
  td_bits products = low + (td_bits)(((td_mask)a >> 16) * ((td_mask)b >> 16));
#endif
  return sum + products;
}

/* The same for two bf16, and for four bytes. Without an instruction for bytes, a CPU is quicker on
 * operands that were widened to i16 before. */
#if defined(TD_ISA_AVX512)
#define TD_HAS_BF16_PRODUCTS
#define TD_HAS_BYTE_PRODUCTS
/* Not every AVX-512 CPU has these. They are written out, because enabling their intrinsics would
 * let the compiler use the extensions elsewhere too. */
TD_INLINE td_vec td_add_bf16_products(td_bf16_vec a, td_bf16_vec b, td_vec sum) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
TD_INLINE td_bits td_add_byte_products(td_u8_vec a, td_i8_vec b, td_bits sum) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#elif defined(TD_ISA_AVX2)
#define TD_HAS_BYTE_PRODUCTS
TD_INLINE td_bits td_add_byte_products(td_u8_vec a, td_i8_vec b, td_bits sum) {
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b)); /* of AVX-VNNI */
  return sum;
}
#elif !defined(TD_ISA_NEON)
#define TD_HAS_BYTE_PRODUCTS
TD_INLINE td_bits td_add_byte_products(td_u8_vec a, td_i8_vec b, td_bits sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += ((td_bits)a << shift >> 24) * (td_bits)((td_mask)((td_bits)b << shift) >> 24);
  return sum;
}
#endif

/* Adding this to a small number leaves the nearest integer in the low bits. */
#define TD_SHIFTER 0x1.8p23F

/* x * 2^n, for a whole n of at most 250 either way. */
TD_INLINE td_vec td_scale(td_vec x, td_vec n) {
#ifdef TD_ISA_AVX512
  return _mm512_scalef_ps(x, n);
#else
  /* In two factors, since 2^n may be out of range when the result is not. */
  td_bits biased = (td_bits)(n + TD_SHIFTER) - (td_bits)td_splat(TD_SHIFTER) + 2 * 127;
  td_bits half = biased >> 1;
  return x * (td_vec)(half << 23) * (td_vec)((biased - half) << 23);
#endif
}

/* The lanes of the first halves, or of the second halves, of a and b in turn. */
TD_INLINE td_vec td_zip_low(td_vec a, td_vec b) {
  return __builtin_shufflevector(a, b, TD_ZIP_LOW);
}

TD_INLINE td_vec td_zip_high(td_vec a, td_vec b) {
  return __builtin_shufflevector(a, b, TD_ZIP_HIGH);
}

#endif
