/* Vectors of one element type, for kernels that are written once for several. The including file
 * defines REAL_BITS as 32 or 64, and PARTS as 1 for real elements or 2 for complex ones. */
#ifndef TD_KERNELS_ISA_LIBRARY_VECTORS_H
#define TD_KERNELS_ISA_LIBRARY_VECTORS_H

#include "engine/base/common.h"
#include "engine/kernels/isa/library/exports.h"
#include "engine/kernels/isa/simd.h"

#if REAL_BITS == 32
typedef float real;
typedef td_vec vec;
#define MULTIPLY_ADD td_fma
#else
typedef double real;
typedef td_f64_vec vec;
#define MULTIPLY_ADD td_fma_f64
#endif

/* A shuffle's indices must be written out, so the preprocessor has to know how many there are. */
#if defined(TD_ISA_AVX512)
#define LANES (512 / REAL_BITS)
#elif defined(TD_ISA_AVX2)
#define LANES (256 / REAL_BITS)
#else
#define LANES (128 / REAL_BITS)
#endif

#define FOUR_LANES(F, first) F((first)), F((first) + 1), F((first) + 2), F((first) + 3)
#if LANES == 16
#define EACH_LANE(F) FOUR_LANES(F, 0), FOUR_LANES(F, 4), FOUR_LANES(F, 8), FOUR_LANES(F, 12)
#elif LANES == 8
#define EACH_LANE(F) FOUR_LANES(F, 0), FOUR_LANES(F, 4)
#elif LANES == 4
#define EACH_LANE(F) FOUR_LANES(F, 0)
#else
#define EACH_LANE(F) F(0), F(1)
#endif

/* Each lane of the result is lane F(lane) of a and b laid end to end. */
#define SHUFFLE(a, b, F) __builtin_shufflevector(a, b, EACH_LANE(F))

#define ZIP_LOW(lane) ((lane) / PARTS / 2 * PARTS + (lane) % PARTS + (lane) / PARTS % 2 * LANES)
#define ZIP_HIGH(lane) (ZIP_LOW(lane) + LANES / 2)

enum { WIDTH = LANES / PARTS, ELEMENT_BYTES = PARTS * sizeof(real) }; /* WIDTH is in elements */

TD_INLINE vec splat(real x) {
  return x - (vec){0};
}

TD_INLINE vec load(const void *from) {
  return (vec)td_load(from);
}

TD_INLINE void store(void *to, vec x) {
  td_store(to, (td_vec)x);
}

/* 0 < count <= WIDTH, and the other elements load as zero. */
TD_INLINE vec load_some(const void *from, size_t count) {
  if (count == WIDTH)
    return load(from);
  return (vec)td_load_n(from, count * (ELEMENT_BYTES / sizeof(float)));
}

TD_INLINE void store_some(void *to, vec x, size_t count) {
  if (count == WIDTH)
    store(to, x);
  else
    td_store_n(to, (td_vec)x, count * (ELEMENT_BYTES / sizeof(float)));
}

/* Each zip moves one bit of an element's row number into its column number. */
TD_INLINE void transpose(vec square[WIDTH]) {
  TD_UNROLL
  for (int round = 0; round < __builtin_ctz(WIDTH); round++) {
    vec zipped[WIDTH];
    TD_UNROLL
    for (size_t i = 0; i < WIDTH; i++) {
      vec a = square[i / 2], b = square[(i + WIDTH) / 2];
      zipped[i] = i % 2 ? SHUFFLE(a, b, ZIP_HIGH) : SHUFFLE(a, b, ZIP_LOW);
    }
    TD_UNROLL
    for (size_t i = 0; i < WIDTH; i++)
      square[i] = zipped[i];
  }
}

#endif
