/* Functions of vectors of floats. All handle NaN, infinities, signed zeros and subnormals as the C
 * library does. The polynomials are minimax or Chebyshev fits over the stated ranges. */
#ifndef TD_KERNELS_ISA_VECTOR_MATH_H
#define TD_KERNELS_ISA_VECTOR_MATH_H

#include <math.h>

#include "engine/base/common.h"
#include "engine/kernels/isa/simd.h"

#define TD_SIGN_BIT 0x80000000U

TD_INLINE td_vec td_add(td_vec a, td_vec b) {
  return a + b;
}

TD_INLINE td_vec td_times(td_vec a, td_vec b) {
  return a * b;
}

/* Both orders give the same unless the operands are zeros, whose signs the bit operation settles,
 * or one is a NaN, which then comes out of one order. */
TD_INLINE td_vec td_minimum(td_vec a, td_vec b) {
  return (td_vec)((td_bits)td_at_most(a, b) | (td_bits)td_at_most(b, a));
}

TD_INLINE td_vec td_maximum(td_vec a, td_vec b) {
  return -td_minimum(-a, -b);
}

TD_INLINE td_vec td_abs(td_vec x) {
  return (td_vec)((td_bits)x & ~TD_SIGN_BIT);
}

TD_INLINE td_vec td_with_sign_of(td_vec magnitude, td_vec x) {
  return (td_vec)((td_bits)magnitude | ((td_bits)x & TD_SIGN_BIT));
}

/* Truncates towards zero and saturates. NaN gives 0. */
TD_INLINE td_mask td_saturate(td_vec x, float lowest, float highest) {
  x = td_at_most(td_splat(highest), td_at_least(td_splat(lowest), x));
  return __builtin_convertvector((td_vec)((td_mask)x & (x <= highest)), td_mask);
}

TD_INLINE td_vec td_horner(td_vec x, const float *coefficients, size_t count) {
  td_vec sum = td_splat(coefficients[0]);
  TD_UNROLL
  for (size_t i = 1; i < count; i++)
    sum = td_fma(sum, x, td_splat(coefficients[i]));
  return sum;
}

#define TD_POLYNOMIAL(x, ...) \
  td_horner(x, (const float[]){__VA_ARGS__}, TD_COUNT_OF(((const float[]){__VA_ARGS__})))

/* e^(x + correction), for a correction of the size of x's rounding error. */
TD_INLINE td_vec td_exp_corrected(td_vec x, td_vec correction) {
  x = td_at_most(td_splat(89), td_at_least(td_splat(-104), x));
  td_vec n = td_fma(x, td_splat(1.44269504F), td_splat(TD_SHIFTER)) - TD_SHIFTER;
  /* r = x - n ln 2, with ln 2 in two parts of which the first multiplies exactly; |r| < 0.35 */
  td_vec r =
      td_fma(n, td_splat(-0.693359375F), x) + td_fma(n, td_splat(2.12194440e-4F), correction);
  td_vec tail =
      TD_POLYNOMIAL(r, 0.00138207432F, 0.0083686756F, 0.0416682661F, 0.166665211F, 0.49999994F);
  td_vec power = 1.0F + td_fma(tail, r * r, r);
  return td_scale(power, n);
}

TD_INLINE td_vec td_exp(td_vec x) {
  return td_exp_corrected(x, td_splat(0));
}

/* 2^n (e^r - 1) + 2^n - 1, computed at half that size lest 2^n overflow. */
TD_INLINE td_vec td_expm1(td_vec x) {
  td_vec bounded = td_at_most(td_splat(89), td_at_least(td_splat(-20), x));
  td_vec shifted = td_fma(bounded, td_splat(1.44269504F), td_splat(TD_SHIFTER + 126));
  td_vec n = shifted - (TD_SHIFTER + 126), half = (td_vec)((td_bits)shifted << 23);
  td_vec r = td_fma(n, td_splat(2.12194440e-4F), td_fma(n, td_splat(-0.693359375F), bounded));
  td_vec small = td_fma(TD_POLYNOMIAL(r, 0.000198910172F, 0.00139336737F, 0.0083333109F,
                                      0.0416664647F, 0.166666667F, 0.500000001F),
                        r * r, r);
  return td_with_sign_of(td_select(n == 0, small, 2.0F * td_fma(half, small, half - 0.5F)), x);
}

/* log(x 2^shift) + correction, for a normal x and a correction below its last place. With
 * x = 2^k (1 + f), the polynomial is for 1 + f from the root of a half to that of 2. */
TD_INLINE td_vec td_log_of_normal(td_vec x, td_vec shift, td_vec correction) {
  td_bits exponent = ((td_bits)x - 0x3f3504f3) & 0xff800000;
  td_vec f = (td_vec)((td_bits)x - exponent) - 1.0F;
  td_vec k = __builtin_convertvector((td_mask)exponent >> 23, td_vec) + shift;
  td_vec small =
      td_fma(TD_POLYNOMIAL(f, -0.0767161149F, 0.127220765F, -0.131279666F, 0.142049536F,
                           -0.166266184F, 0.2000123F, -0.250007818F, 0.333333301F, -0.499999976F),
             f * f, td_fma(k, td_splat(-2.12194440e-4F), correction));
  td_vec ordinary = td_fma(k, td_splat(0.693359375F), f + small);
  td_vec at_edge = td_select(x == 0, td_splat(-INFINITY), td_select(x < 0, td_splat(NAN), x));
  return td_select((td_bits)x - 1 < 0x7f7fffff, ordinary, at_edge);
}

TD_INLINE td_vec td_log(td_vec x) {
  td_mask is_tiny = x < 0x1p-126F;
  return td_log_of_normal(td_select(is_tiny, x * 0x1p24F, x),
                          td_select(is_tiny, td_splat(-24), td_splat(0)), td_splat(0));
}

TD_INLINE td_vec td_log1p(td_vec x) {
  td_vec sum = 1.0F + x;
  return td_with_sign_of(td_log_of_normal(sum, td_splat(0), (x - (sum - 1.0F)) / sum), x);
}

TD_INLINE td_vec td_logistic(td_vec x) {
  td_vec small = td_exp(-td_abs(x)); /* cannot overflow */
  return td_select(x < 0, small, td_splat(1)) / (1.0F + small);
}

TD_INLINE td_vec td_tanh(td_vec x) {
  td_vec a = td_abs(x);
  td_vec square = a * a;
  td_vec series = TD_POLYNOMIAL(square, -0.00571620278F, 0.0206497088F, -0.0537431724F,
                                0.133314863F, -0.333332837F);
  td_vec near_zero = td_fma(series * square, a, a);
  td_vec far = 1.0F - 2.0F / (td_exp(a + a) + 1.0F);
  return td_with_sign_of(td_select(a < 0.625F, near_zero, far), x);
}

TD_INLINE td_vec td_erf(td_vec x) {
  td_vec a = td_at_most(td_splat(4), td_abs(x));
  td_vec series = TD_POLYNOMIAL(a * a, 7.80690316e-05F, -0.00079978531F, 0.0051871622F,
                                -0.0268533472F, 0.112835787F, -0.37612626F, 0.128379166F);
  td_vec log_erfc = TD_POLYNOMIAL(a, 0.000185565674F, -0.00293954695F, 0.0218051523F, -0.103037156F,
                                  -0.638225794F, -1.12704003F, -0.000353708921F);
  return td_with_sign_of(td_select(a < 1.0F, td_fma(series, a, a), 1.0F - td_exp(log_erfc)), x);
}

/* erfc(a) e^(a^2) (1 + a) is nearly flat, and is fitted in (a - 2) / (a + 2) for a up to 10.1. */
TD_INLINE td_vec td_erfc(td_vec x) {
  td_vec a = td_at_most(td_splat(10.1F), td_abs(x));
  td_vec flat = TD_POLYNOMIAL((a - 2.0F) / (a + 2.0F), -0.000154123278F, -0.000598057697F,
                              0.000194572567F, 0.00390360947F, -0.000537570217F, -0.0252400842F,
                              0.0425384864F, 0.037813995F, -0.259974867F, 0.766187012F);
  /* The exponential would magnify the square's rounding error, so that is worked out too. */
  td_vec square = a * a;
  td_vec head = (td_vec)((td_bits)a & 0xfffff000U);
  td_vec excess = td_fma(head - a, head + a, td_fma(-head, head, square));
  td_vec upper = flat / (1.0F + a) * td_exp_corrected(-square, excess);
  return td_select(x < 0, 2.0F - upper, upper);
}

/* The two activations are x times a gate from 0 to 1. They bound the gate's absolute error, at
 * 3e-7, and so spend nothing on the digits of a gate that is all but shut. */

TD_INLINE td_vec td_exp2(td_vec x) {
  td_vec n = (x + TD_SHIFTER) - TD_SHIFTER;
  return td_scale(TD_POLYNOMIAL(x - n, 0.00132647145F, 0.00967151206F, 0.0555073395F, 0.240222424F,
                                0.693147004F, 1),
                  n);
}

/* The polynomial is log2 of the normal distribution's tail, which is 0 in f32 from 14.5 on. */
TD_INLINE td_vec td_gelu(td_vec x) {
  td_vec tail =
      td_exp2(TD_POLYNOMIAL(td_at_most(td_splat(14.5F), td_abs(x)), 1.82726385e-08F,
                            -7.72728924e-07F, 1.12586349e-05F, -4.6811314e-05F, -0.000471537205F,
                            0.00747964205F, -0.0527578704F, -0.459134489F, -1.15111184F, -1));
  return x * td_select(x < 0, tail, 1.0F - tail);
}

TD_INLINE td_vec td_silu(td_vec x) {
  td_vec power = td_at_most(td_splat(129), td_at_least(td_splat(-30), x * -1.44269504F));
  return x / (1.0F + td_exp2(power));
}

#endif
