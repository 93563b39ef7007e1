/* Functions of vectors of doubles. All handle NaN, infinities, signed zeros and subnormals as the C
 * library does, and none needs its FMAs to round only once. The polynomials are Chebyshev fits over
 * the stated ranges. A constant in several parts is their sum. */
#ifndef TD_KERNELS_ISA_VECTOR_MATH_F64_H
#define TD_KERNELS_ISA_VECTOR_MATH_F64_H

#include <math.h>

#include "engine/base/common.h"
#include "engine/kernels/isa/simd_lanes.h"

#define TD_SIGN_BIT_F64 (UINT64_C(1) << 63)

/* The first part times any exponent is exact. */
#define TD_LN2_HIGH 0x1.62e42fefa4p-1
#define TD_LN2_LOW (-0x1.8432a1b0e2634p-43)

TD_INLINE td_f64_vec td_abs_f64(td_f64_vec x) {
  return (td_f64_vec)((td_u64_vec)x & ~TD_SIGN_BIT_F64);
}

TD_INLINE td_f64_vec td_with_sign_of_f64(td_f64_vec magnitude, td_f64_vec x) {
  return (td_f64_vec)((td_u64_vec)magnitude | ((td_u64_vec)x & TD_SIGN_BIT_F64));
}

/* x, negated in the lanes whose top bit is set in `flips`. */
TD_INLINE td_f64_vec td_flip_signs(td_f64_vec x, td_u64_vec flips) {
  return (td_f64_vec)((td_u64_vec)x ^ (flips & TD_SIGN_BIT_F64));
}

/* As td_minimum and td_maximum. */
TD_INLINE td_f64_vec td_minimum_f64(td_f64_vec a, td_f64_vec b) {
  return (td_f64_vec)((td_u64_vec)td_at_most_f64(a, b) | (td_u64_vec)td_at_most_f64(b, a));
}

TD_INLINE td_f64_vec td_maximum_f64(td_f64_vec a, td_f64_vec b) {
  return -td_minimum_f64(-a, -b);
}

TD_INLINE td_f64_vec td_clamp_f64(td_f64_vec x, double low, double high) {
  return td_at_most_f64(td_splat_f64(high), td_at_least_f64(td_splat_f64(low), x));
}

TD_INLINE td_f64_vec td_add_multiple(td_f64_vec sum, td_f64_vec x, double factor) {
  return td_fma_f64(x, td_splat_f64(factor), sum);
}

TD_INLINE td_f64_vec td_horner_f64(td_f64_vec x, const double *coefficients, size_t count) {
  td_f64_vec sum = td_splat_f64(coefficients[0]);
  TD_UNROLL
  for (size_t i = 1; i < count; i++)
    sum = td_fma_f64(sum, x, td_splat_f64(coefficients[i]));
  return sum;
}

/* Of a static array, whose first coefficient is that of the highest power. */
#define TD_HORNER(x, coefficients) td_horner_f64(x, coefficients, TD_COUNT_OF(coefficients))

/* ---- Twice the precision --------------------------------------------------------------------- */

/* The number high + low, where low is far the smaller. */
typedef struct {
  td_f64_vec high, low;
} td_f64_pair;

/* For a that is 0, or whose exponent is no less than b's. */
TD_INLINE td_f64_pair td_exact_sum(td_f64_vec a, td_f64_vec b) {
  td_f64_vec sum = a + b;
  return (td_f64_pair){sum, b - (sum - a)};
}

/* For a product that neither overflows nor nearly vanishes. Without FMA this is Dekker's, which
 * takes factors below 2^996. */
TD_INLINE td_f64_pair td_exact_product(td_f64_vec a, td_f64_vec b) {
  td_f64_vec product = a * b;
#ifdef TD_HAS_FMA
  return (td_f64_pair){product, td_fma_f64(a, b, -product)};
#else
  td_f64_vec a_spread = a * (0x1p27 + 1), b_spread = b * (0x1p27 + 1);
  td_f64_vec a_head = a_spread - (a_spread - a), b_head = b_spread - (b_spread - b);
  td_f64_vec a_tail = a - a_head, b_tail = b - b_head;
  td_f64_vec error = a_head * b_head - product + a_head * b_tail + a_tail * b_head;
  return (td_f64_pair){product, error + a_tail * b_tail};
#endif
}

/* c - a b, for a product near c. */
TD_INLINE td_f64_vec td_residual(td_f64_vec c, td_f64_vec a, td_f64_vec b) {
#ifdef TD_HAS_FMA
  return td_fma_f64(-a, b, c);
#else
  td_f64_pair product = td_exact_product(a, b);
  return (c - product.high) - product.low;
#endif
}

TD_INLINE td_f64_pair td_multiply_pairs(td_f64_pair a, td_f64_pair b) {
  td_f64_pair product = td_exact_product(a.high, b.high);
  product.low += td_fma_f64(a.high, b.low, a.low * b.high);
  return product;
}

/* ---- Exponentials ---------------------------------------------------------------------------- */

/* x as n ln 2 + r, where |r| < 0.347 and the head is the part of r that is exact. */
typedef struct {
  td_f64_vec n, head, r;
} td_exp_argument;

TD_INLINE td_exp_argument td_reduce_for_exp(td_f64_vec x) {
  td_f64_vec n = td_add_multiple(td_splat_f64(TD_SHIFTER_F64), x, M_LOG2E) - TD_SHIFTER_F64;
  td_f64_vec head = td_add_multiple(x, n, -TD_LN2_HIGH);
  return (td_exp_argument){n, head, td_add_multiple(head, n, -TD_LN2_LOW)};
}

/* (e^r - 1 - r) / r^2 */
TD_INLINE td_f64_vec td_exp_tail(td_f64_vec r) {
  static const double series[] = {2.0914645236998685e-09,
                                  2.510524515390137e-08,
                                  2.7557273799188633e-07,
                                  2.755725533255441e-06,
                                  2.4801587325340162e-05,
                                  0.00019841269874873975,
                                  0.0013888888888883867,
                                  0.00833333333332612,
                                  0.04166666666666667,
                                  0.1666666666666667,
                                  0.5};
  return TD_HORNER(r, series);
}

TD_INLINE td_f64_vec td_exp_f64(td_f64_vec x) {
  td_exp_argument at = td_reduce_for_exp(td_clamp_f64(x, -746, 710));
  return td_scale_f64(1.0 + td_fma_f64(td_exp_tail(at.r), at.r * at.r, at.r), at.n);
}

/* Rounded all but once, so that a power that is exact comes out so. */
TD_INLINE td_f64_vec td_exp_of_pair(td_f64_pair x) {
  td_exp_argument at = td_reduce_for_exp(td_clamp_f64(x.high, -746, 710));
  td_f64_vec low = TD_CHOOSE(td_abs_f64(x.high) < 746, x.low, td_splat_f64(0));
  low = td_add_multiple(low, at.n, -TD_LN2_LOW);
  td_f64_vec r = at.head + low;
  td_f64_pair sum = td_exact_sum(td_splat_f64(1), at.head);
  return td_scale_f64(sum.high + td_fma_f64(td_exp_tail(r), r * r, sum.low + low), at.n);
}

/* 2^n (e^r - 1) + 2^n - 1, computed at half that size lest 2^n overflow. */
TD_INLINE td_f64_vec td_expm1_f64(td_f64_vec x) {
  td_exp_argument at = td_reduce_for_exp(td_clamp_f64(x, -40, 710));
  td_f64_vec small = td_fma_f64(td_exp_tail(at.r), at.r * at.r, at.r);
  td_f64_vec half = td_two_to_the(at.n - 1.0);
  return td_with_sign_of_f64(TD_CHOOSE(at.n == 0, small, 2.0 * td_fma_f64(half, small, half - 0.5)),
                             x);
}

/* With e = e^2a - 1, this is e / (e + 2). */
TD_INLINE td_f64_vec td_tanh_f64(td_f64_vec x) {
  td_f64_vec a = td_at_most_f64(td_splat_f64(20), td_abs_f64(x));
  td_exp_argument at = td_reduce_for_exp(a + a);
  td_f64_vec small = td_fma_f64(td_exp_tail(at.r), at.r * at.r, at.r);
  td_f64_vec scale = td_two_to_the(at.n);
  return td_with_sign_of_f64(
      td_fma_f64(scale, small, scale - 1.0) / td_fma_f64(scale, small, scale + 1.0), x);
}

TD_INLINE td_f64_vec td_logistic_f64(td_f64_vec x) {
  td_f64_vec small = td_exp_f64(-td_abs_f64(x)); /* cannot overflow */
  return TD_CHOOSE(x < 0, small, td_splat_f64(1)) / (1.0 + small);
}

/* ---- Logarithms -------------------------------------------------------------------------------
 * With s = f / (2 + f), log(1 + f) is 2 atanh(s), an odd series in an s of at most 0.172. */

/* A positive number as 2^k (1 + f), with 1 + f from the root of a half to that of 2. */
typedef struct {
  td_f64_vec k, f;
} td_log_argument;

TD_INLINE td_log_argument td_reduce_for_log(td_f64_vec x) {
  const uint64_t root_of_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
  td_f64_vec normal = TD_CHOOSE(x < 0x1p-1022, x * 0x1p54, x);
  td_f64_vec bias =
      TD_CHOOSE(x < 0x1p-1022, td_splat_f64(0x1p52 + 1023 + 54), td_splat_f64(0x1p52 + 1023));
  td_u64_vec shifted = (td_u64_vec)normal + (one - root_of_half);
  td_f64_vec k = (td_f64_vec)(shifted >> 52 | (td_u64_vec)td_splat_f64(0x1p52)) - bias;
  return (td_log_argument){k, (td_f64_vec)((shifted & UINT64_MAX >> 12) + root_of_half) - 1.0};
}

/* `ordinary` where x is positive and finite, and elsewhere any logarithm of x. */
TD_INLINE td_f64_vec td_log_or_edge(td_f64_vec x, td_f64_vec ordinary) {
  td_f64_vec result = TD_CHOOSE(x < INFINITY, ordinary, x);
  result = TD_CHOOSE(x < 0, td_splat_f64(NAN), result);
  return TD_CHOOSE(x == 0, td_splat_f64(-INFINITY), result);
}

/* log(x) + correction, for a correction below x's last place. 2s is f - s f, so the one term that
 * is not small is exact. */
TD_INLINE td_f64_vec td_log_corrected(td_f64_vec x, td_f64_vec correction) {
  static const double series[] = {0.14616878919029822, 0.15331686868638428, 0.1818289017031397,
                                  0.22222211120449298, 0.2857142862606338,  0.3999999999989931,
                                  0.666666666666667};
  td_log_argument at = td_reduce_for_log(x);
  td_f64_vec s = at.f / (2.0 + at.f), square = s * s;
  td_f64_vec small = td_fma_f64(s, td_fma_f64(TD_HORNER(square, series), square, -at.f),
                                td_add_multiple(correction, at.k, TD_LN2_LOW));
  return td_log_or_edge(x, td_add_multiple(at.f + small, at.k, TD_LN2_HIGH));
}

TD_INLINE td_f64_vec td_log_f64(td_f64_vec x) {
  return td_log_corrected(x, td_splat_f64(0));
}

TD_INLINE td_f64_vec td_log1p_f64(td_f64_vec x) {
  td_f64_vec sum = 1.0 + x;
  return td_with_sign_of_f64(td_log_corrected(sum, (x - (sum - 1.0)) / sum), x);
}

/* To about 64 bits, for a positive and finite x. */
TD_INLINE td_f64_pair td_log_as_pair(td_f64_vec x) {
  static const double series[] = {
      0.11723454509771844, 0.11706209953550312, 0.13334805679298412, 0.1538459494439715,
      0.18181818335562422, 0.22222222221655138, 0.2857142857142937,  0.4};
  const td_f64_pair two_thirds = {td_splat_f64(0x1.5555555555555p-1),
                                  td_splat_f64(0x1.5555555555555p-55)};
  td_log_argument at = td_reduce_for_log(x);
  td_f64_pair divisor = td_exact_sum(td_splat_f64(2), at.f), s;
  td_f64_vec inverse = 1.0 / divisor.high;
  s.high = at.f * inverse;
  s.low = (td_residual(at.f, s.high, divisor.high) - s.high * divisor.low) * inverse;

  td_f64_pair square = td_multiply_pairs(s, s);
  td_f64_pair factor = td_exact_sum(two_thirds.high, square.high * TD_HORNER(square.high, series));
  factor.low += two_thirds.low;
  td_f64_pair tail = td_multiply_pairs(td_multiply_pairs(square, s), factor);
  td_f64_pair head = td_exact_sum(at.k * TD_LN2_HIGH, s.high + s.high);
  td_f64_pair sum = td_exact_sum(head.high, tail.high);
  td_f64_vec low = td_add_multiple(s.low + s.low + tail.low, at.k, TD_LN2_LOW);
  return td_exact_sum(sum.high, sum.low + head.low + low);
}

/* ---- Circular functions ---------------------------------------------------------------------- */

/* Up to here, the multiple of each part of pi / 2 but the last is exact. */
#define TD_LARGEST_ANGLE 0x1p20

typedef struct {
  td_f64_vec sine, cosine;
} td_rotation;

/* With x = n pi / 2 + r, the polynomials are for |r| up to pi / 4. */
TD_INLINE td_rotation td_sine_and_cosine(td_f64_vec x) {
  static const double odd[] = {-7.586681496252475e-13,  1.6058531353948204e-10,
                               -2.5052106230775234e-08, 2.755731921933435e-06,
                               -0.0001984126984126506,  0.008333333333333331,
                               -0.16666666666666666};
  static const double even[] = {-1.1382609660408365e-11, 2.0876145952384525e-09,
                                -2.755731727021332e-07,  2.4801587298762765e-05,
                                -0.0013888888888887395,  0.041666666666666664};
  td_f64_vec shifted = td_add_multiple(td_splat_f64(TD_SHIFTER_F64), x, M_2_PI);
  td_f64_vec n = shifted - TD_SHIFTER_F64;
  td_f64_pair first =
      td_exact_sum(td_add_multiple(x, n, -(0x1.921fb544p+0)), n * -(0x1.0b4611a6p-34));
  td_f64_pair r = td_exact_sum(first.high, n * -(0x1.3198a2ep-69));
  r.low += td_add_multiple(first.low, n, -(0x1.b839a252049c1p-104));

  td_f64_vec square = r.high * r.high;
  td_f64_vec sine = r.high + td_fma_f64(TD_HORNER(square, odd) * square, r.high, r.low);
  td_f64_pair head = td_exact_sum(td_splat_f64(1), -0.5 * square);
  td_f64_vec cosine =
      head.high + td_fma_f64(TD_HORNER(square, even) * square, square, head.low - r.high * r.low);

  td_u64_vec quadrant = (td_u64_vec)shifted;
  td_i64_vec is_odd = (td_i64_vec)(-(quadrant & 1));
  sine = TD_CHOOSE(x == 0, x, sine);
  return (td_rotation){td_flip_signs(TD_CHOOSE(is_odd, cosine, sine), quadrant << 62),
                       td_flip_signs(TD_CHOOSE(is_odd, sine, cosine), (quadrant + 1) << 62)};
}

/* For x and y whose sizes have a finite sum. The angle is a multiple of pi / 4, plus or minus the
 * arctangent of a number of at most 1/2. */
TD_INLINE td_f64_vec td_atan2_of_finite(td_f64_vec y, td_f64_vec x) {
  static const double series[] = {-0.009215792047089858, 0.025006503566489507, -0.03806653672057366,
                                  0.04628024868570153,   -0.05240099507994713, 0.05879578429582425,
                                  -0.06666435677235948,  0.07692294712540285,  -0.09090908620322523,
                                  0.11111111100917376,   -0.14285714285599188, 0.19999999999999488,
                                  -0.3333333333333333};
  td_f64_vec rise = td_abs_f64(y), run = td_abs_f64(x);
  td_f64_vec shorter = TD_CHOOSE(rise > run, run, rise), longer = TD_CHOOSE(rise > run, rise, run);
  td_i64_vec is_diagonal = (td_i64_vec)(shorter + shorter > longer);
  td_f64_vec t = TD_CHOOSE(is_diagonal, shorter - longer, shorter) /
                 TD_CHOOSE(is_diagonal, shorter + longer, longer);
  t = TD_CHOOSE(longer == 0, shorter, t);

  td_f64_vec eighths = TD_CHOOSE(is_diagonal, td_splat_f64(1), td_splat_f64(0));
  eighths = TD_CHOOSE(rise > run, 2.0 - eighths, eighths);
  eighths = TD_CHOOSE((td_i64_vec)x < 0, 4.0 - eighths, eighths);
  t = td_flip_signs(t, (td_u64_vec)(rise > run) ^ (td_u64_vec)x);
  td_f64_vec square = t * t;
  td_f64_vec small =
      td_fma_f64(TD_HORNER(square, series) * square, t, eighths * 0x1.1a62633145c07p-55);
  return td_with_sign_of_f64(td_add_multiple(t + small, eighths, M_PI_4), y);
}

#endif
