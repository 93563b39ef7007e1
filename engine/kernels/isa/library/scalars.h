/* Arithmetic that reads the same for real and complex elements. A vector holds complex elements as
 * they lie in memory, with each real part before its imaginary part. */
#ifndef TD_KERNELS_ISA_LIBRARY_SCALARS_H
#define TD_KERNELS_ISA_LIBRARY_SCALARS_H

#include <complex.h>
#include <math.h>

#include "engine/kernels/isa/library/vectors.h"

enum { IS_COMPLEX = PARTS == 2 };

#if PARTS == 1
typedef real scalar;
#elif REAL_BITS == 32
typedef float complex scalar;
#else
typedef double complex scalar;
#endif

TD_INLINE scalar from_parts(real re, real im) {
#if PARTS == 1
  (void)im;
  return re;
#else
  return __builtin_complex(re, im);
#endif
}

TD_INLINE real real_part(scalar x) {
  return REAL_BITS == 32 ? crealf(x) : (real)creal(x);
}

TD_INLINE real imaginary_part(scalar x) {
  return REAL_BITS == 32 ? cimagf(x) : (real)cimag(x);
}

TD_INLINE real square_root(real x) {
  return REAL_BITS == 32 ? sqrtf((float)x) : (real)sqrt((double)x);
}

TD_INLINE scalar conjugate_if(bool condition, scalar x) {
  return from_parts(real_part(x), condition ? -imaginary_part(x) : imaginary_part(x));
}

/* C's own operator calls a library function on complex numbers, for the sake of infinities. */
TD_INLINE scalar times(scalar a, scalar b) {
  if (!IS_COMPLEX)
    return real_part(a) * real_part(b);
  return from_parts(real_part(a) * real_part(b) - imaginary_part(a) * imaginary_part(b),
                    real_part(a) * imaginary_part(b) + imaginary_part(a) * real_part(b));
}

/* The slow, careful division is left for numbers whose square is out of range. */
TD_INLINE scalar reciprocal(scalar x) {
  double re = real_part(x), im = imaginary_part(x), square = re * re + im * im;
  if (!isnormal(square))
    return 1 / x;
  return from_parts((real)(re / square), (real)(-im / square));
}

/* A real quotient is rounded only once, so that an exact one stays exact. */
TD_INLINE scalar divided(scalar x, scalar divisor) {
  return IS_COMPLEX ? times(x, reciprocal(divisor)) : x / divisor;
}

/* ---- Vectors --------------------------------------------------------------------------------- */

#define OTHER_PART(lane) ((lane) ^ 1)
#define REAL_PART(lane) ((lane) / 2 * 2)
#define IMAGINARY_PART(lane) ((lane) | 1)
#define SIGN_OF_PART(lane) (1 - (lane) % PARTS * 2)

TD_INLINE vec conjugates(vec x) {
  return x * (vec){EACH_LANE(SIGN_OF_PART)};
}

TD_INLINE vec times_i(vec x) {
  x = conjugates(x);
  return SHUFFLE(x, x, OTHER_PART);
}

/* sum + x * factor */
TD_INLINE vec plus_multiple(vec sum, vec x, scalar factor) {
  sum = MULTIPLY_ADD(x, splat(real_part(factor)), sum);
  return IS_COMPLEX ? MULTIPLY_ADD(times_i(x), splat(imaginary_part(factor)), sum) : sum;
}

/* sum + x * y, element by element */
TD_INLINE vec plus_products(vec sum, vec x, vec y) {
  if (!IS_COMPLEX)
    return MULTIPLY_ADD(x, y, sum);
  sum = MULTIPLY_ADD(y, SHUFFLE(x, x, REAL_PART), sum);
  return MULTIPLY_ADD(times_i(y), SHUFFLE(x, x, IMAGINARY_PART), sum);
}

TD_INLINE vec multiple(vec x, scalar factor) {
  return plus_multiple(-(vec){0}, x, factor);
}

TD_INLINE vec quotient(vec x, scalar divisor) {
  return IS_COMPLEX ? multiple(x, reciprocal(divisor)) : x / real_part(divisor);
}

/* The sum of a vector's elements, by halves. */
TD_INLINE scalar total(vec x) {
  TD_UNROLL
  for (int round = 0; round < __builtin_ctz(WIDTH); round++)
    x = SHUFFLE(x, x, ZIP_LOW) + SHUFFLE(x, x, ZIP_HIGH);
  return from_parts(x[0], x[1]);
}

/* ---- Matrices -------------------------------------------------------------------------------- */

TD_INLINE scalar *at(const td_submatrix *a, size_t row, size_t column) {
  return (scalar *)(a->data + (ptrdiff_t)row * a->row_stride +
                    (ptrdiff_t)column * a->column_stride);
}

TD_INLINE scalar element(const td_submatrix *a, size_t row, size_t column) {
  return conjugate_if(a->is_conjugated, *at(a, row, column));
}

TD_INLINE bool has_dense_columns(const td_submatrix *a) {
  return a->row_stride == ELEMENT_BYTES;
}

/* Below this many multiplications or elements, plain loops are quicker than setting up vectors. */
enum { TINY_WORK = 64 };

/* y += x * factor. A short y is likely to be read again at once, which a masked store would stall.
 */
TD_INLINE void add_multiple(scalar *y, const scalar *x, scalar factor, size_t count) {
  if (count < 8) {
    for (size_t i = 0; i < count; i++)
      y[i] += times(x[i], factor);
    return;
  }
  size_t i = 0;
  for (; i + WIDTH <= count; i += WIDTH)
    store(y + i, plus_multiple(load(y + i), load(x + i), factor));
  size_t rest = count % WIDTH;
  if (rest)
    store_some(y + i, plus_multiple(load_some(y + i, rest), load_some(x + i, rest), factor), rest);
}

#endif
