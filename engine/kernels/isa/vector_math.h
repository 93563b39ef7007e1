/* Functions of vectors of floats. All handle NaN, infinities, signed zeros and subnormals as the C
 * library does. The polynomials are minimax or Chebyshev fits over the stated ranges. */
#ifndef TD_KERNELS_ISA_VECTOR_MATH_H
#define TD_KERNELS_ISA_VECTOR_MATH_H

#include <math.h>

#include "engine/base/common.h"
#include "engine/kernels/isa/simd_tables.h"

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

/* Adding this leaves the nearest integer in the low bits, with the bias of an exponent. */
#define TD_EXPONENT_SHIFTER (TD_SHIFTER + 127)

/* 2^n, from n + TD_EXPONENT_SHIFTER. It is 0 for -127, and infinite for 128. */
TD_INLINE td_vec td_exp2_of_whole(td_vec shifted) {
  return (td_vec)((td_bits)shifted << 23);
}

/* For x from -0.5 to 0.5. */
TD_INLINE td_vec td_exp2_of_fraction(td_vec x) {
  return TD_POLYNOMIAL(x, 0.00132647145F, 0.00967151206F, 0.0555073395F, 0.240222424F, 0.693147004F,
                       1);
}

#ifdef TD_HAS_TABLES_OF_16

/* The normal distribution's tail beyond a >= 0. Column i is the polynomial for the values of 2.75 a
 * that round to i, in their distance from i. */
TD_INLINE td_vec td_normal_tail(td_vec a) {
  static const float pieces[][16] = {
      {-7.65982622e-5F, -2.81105400e-4F, -3.97999189e-4F, -3.14993347e-4F, -1.30268774e-4F,
       2.95602131e-5F, 1.02175429e-4F, 1.00408579e-4F, 6.71672315e-5F, 3.48338690e-5F,
       1.46872990e-5F, 5.15375632e-6F, 1.52544965e-6F, 3.84144130e-7F, 8.27868476e-8F, 0},
      {3.22916335e-3F, 2.58316728e-3F, 1.15558656e-3F, -3.25311528e-4F, -1.22655323e-3F,
       -1.40421593e-3F, -1.11069740e-3F, -6.87869033e-4F, -3.49008304e-4F, -1.48291729e-4F,
       -5.34277751e-5F, -1.64509274e-5F, -4.35191441e-6F, -9.92803280e-7F, -1.95856586e-7F, 0},
      {-5.28706551e-6F, 8.97746533e-3F, 1.47247519e-2F, 1.58699397e-2F, 1.33206304e-2F,
       9.18369554e-3F, 5.32538723e-3F, 2.63037626e-3F, 1.11504947e-3F, 4.07654239e-4F,
       1.28959058e-4F, 3.53833966e-5F, 8.43510861e-6F, 1.74943352e-6F, 3.15982277e-7F, 0},
      {-1.45069644e-1F, -1.35787860e-1F, -1.11358285e-1F, -8.00124481e-2F, -5.03691733e-2F,
       -2.77806595e-2F, -1.34241972e-2F, -5.68328472e-3F, -2.10800767e-3F, -6.85019302e-4F,
       -1.95023371e-4F, -4.86427962e-5F, -1.06290054e-5F, -2.03470972e-6F, -3.41225018e-7F, 0},
      {5.00000000e-1F, 3.58064801e-1F, 2.33529449e-1F, 1.37656450e-1F, 7.28975683e-2F,
       3.45181711e-2F, 1.45614743e-2F, 5.45677776e-3F, 1.81240728e-3F, 5.32576407e-4F,
       1.38257310e-4F, 3.16714286e-5F, 6.39598284e-6F, 1.13780220e-6F, 1.78181949e-7F, 0},
  };
  td_vec place = td_at_most(td_splat(15), a * 2.75F);
  td_vec shifted = place + TD_SHIFTER;
  td_vec distance = place - (shifted - TD_SHIFTER);
  td_vec tail = td_look_up_16(pieces[0], (td_bits)shifted);
  TD_UNROLL
  for (size_t i = 1; i < TD_COUNT_OF(pieces); i++)
    tail = td_fma(tail, distance, td_look_up_16(pieces[i], (td_bits)shifted));
  return tail;
}

#else

/* The normal distribution's tail beyond a >= 0. Its log2 is -127 at the bound, which gives 0. */
TD_INLINE td_vec td_normal_tail(td_vec a) {
  td_vec power = TD_POLYNOMIAL(td_at_most(td_splat(12.29F), a), 1.77581987e-05F, -0.000647778681F,
                               0.00772409467F, -0.0529267937F, -0.459082723F, -1.15111685F, -1);
  td_vec shifted = power + TD_EXPONENT_SHIFTER;
  return td_exp2_of_fraction(power - (shifted - TD_EXPONENT_SHIFTER)) * td_exp2_of_whole(shifted);
}

#endif

TD_INLINE td_vec td_gelu(td_vec x) {
  td_vec tail = td_normal_tail(td_abs(x));
  return x * td_select(x < 0, tail, 1.0F - tail);
}

/* x / (1 + e^-x), in which e^-x is lost beside 1 at the upper bound, and infinite at the lower. */
TD_INLINE td_vec td_silu(td_vec x) {
  td_vec bounded = td_at_most(td_splat(20), td_at_least(td_splat(-88.7F), x));
  td_vec to_base_2 = td_splat(-1.44269504F);
  td_vec shifted = td_fma(bounded, to_base_2, td_splat(TD_EXPONENT_SHIFTER));
  td_vec fraction = td_fma(bounded, to_base_2, TD_EXPONENT_SHIFTER - shifted);
  return x / td_fma(td_exp2_of_fraction(fraction), td_exp2_of_whole(shifted), td_splat(1));
}

#endif
