/* The kernels of the longer real functions. Each is written once, for doubles, and serves f32 too,
 * which it then all but rounds correctly. The few lanes whose arguments are too extreme for a
 * formula go to the C library. */
#include "engine/kernels/isa/sweep.h"

#include <float.h>

#include "engine/kernels/isa/vector_math_f64.h"

#define SHARED static __attribute__((noinline))

/* The C library's answer in the lanes that are not covered. */
static __attribute__((noinline, cold)) td_f64_vec ask_library(td_f64_vec result,
                                                              td_i64_vec is_covered, td_f64_vec x,
                                                              td_f64_vec y, double (*unary)(double),
                                                              double (*binary)(double, double)) {
  for (int lane = 0; lane < TD_F64_LANES; lane++)
    if (!is_covered[lane])
      result[lane] = unary ? unary(x[lane]) : binary(x[lane], y[lane]);
  return result;
}

TD_INLINE td_f64_vec or_unary(td_f64_vec result, td_i64_vec is_covered, double (*unary)(double),
                              td_f64_vec x) {
  return td_any_lane(~is_covered) ? ask_library(result, is_covered, x, x, unary, NULL) : result;
}

TD_INLINE td_f64_vec or_binary(td_f64_vec result, td_i64_vec is_covered,
                               double (*binary)(double, double), td_f64_vec x, td_f64_vec y) {
  return td_any_lane(~is_covered) ? ask_library(result, is_covered, x, y, NULL, binary) : result;
}

/* False for a NaN. */
TD_INLINE td_i64_vec is_within(td_f64_vec x, double size) {
  return (td_i64_vec)(td_abs_f64(x) <= size);
}

TD_INLINE td_i64_vec is_whole(td_f64_vec x) {
  return (td_i64_vec)(td_floor_f64(x) == x);
}

/* ---- Powers, roots and logarithms ------------------------------------------------------------ */

SHARED td_f64_vec exponential(td_f64_vec x) {
  return td_exp_f64(x);
}

SHARED td_f64_vec exp_minus_one(td_f64_vec x) {
  return td_expm1_f64(x);
}

SHARED td_f64_vec logarithm(td_f64_vec x) {
  return td_log_f64(x);
}

SHARED td_f64_vec log_one_plus(td_f64_vec x) {
  return td_log1p_f64(x);
}

/* With twice the precision, so that the logarithms of the base's powers are whole. */
SHARED td_f64_vec scaled_logarithm(td_f64_vec x, double high, double low) {
  td_f64_pair product =
      td_multiply_pairs(td_log_as_pair(x), (td_f64_pair){td_splat_f64(high), td_splat_f64(low)});
  return td_log_or_edge(x, product.high + product.low);
}

TD_INLINE td_f64_vec binary_logarithm(td_f64_vec x) {
  return scaled_logarithm(x, M_LOG2E, 0x1.777d0ffda0d24p-56);
}

TD_INLINE td_f64_vec decimal_logarithm(td_f64_vec x) {
  return scaled_logarithm(x, M_LOG10E, 0x1.95355baaafad3p-57);
}

/* x^y, given |x|^y for the lanes in which x is not 0 and both are finite. */
TD_INLINE td_f64_vec complete_power(td_f64_vec x, td_f64_vec y, td_f64_vec size) {
  td_i64_vec is_plain = (td_i64_vec)((x > 0) & (x < INFINITY)) & is_within(y, 0x1p900);
  if (!td_any_lane(~is_plain))
    return size;
  td_f64_vec of_zero = TD_CHOOSE(y < 0, td_splat_f64(INFINITY), td_splat_f64(0));
  size = TD_CHOOSE(x == 0, TD_CHOOSE(y == 0, td_splat_f64(1), of_zero), size);
  size = TD_CHOOSE((x < 0) & ~is_whole(y), td_splat_f64(NAN), size);
  td_u64_vec is_odd = (td_u64_vec)(is_whole(y) & ~is_whole(0.5 * y));
  td_i64_vec is_covered = is_within(x, DBL_MAX) & is_within(y, 0x1p900) &
                          (td_i64_vec)((y == 0) | (td_abs_f64(y) >= DBL_MIN));
  return or_binary(td_flip_signs(size, is_odd & (td_u64_vec)x), is_covered, pow, x, y);
}

TD_INLINE td_f64_vec power(td_f64_vec x, td_f64_vec y) {
  td_f64_pair exponent =
      td_multiply_pairs(td_log_as_pair(td_abs_f64(x)), (td_f64_pair){y, td_splat_f64(0)});
  return complete_power(x, y, td_exp_of_pair(exponent));
}

TD_INLINE td_f64_vec power_for_f32(td_f64_vec x, td_f64_vec y) {
  return complete_power(x, y, td_exp_f64(y * td_log_f64(td_abs_f64(x))));
}

/* One of Newton's steps mends what the exponential magnifies. */
SHARED td_f64_vec cube_root(td_f64_vec x) {
  td_f64_vec a = td_abs_f64(x), root = exponential(logarithm(a) * (1.0 / 3));
  root = td_add_multiple(root, a / (root * root) - root, 1.0 / 3);
  return TD_CHOOSE((a > 0) & (a < INFINITY), td_with_sign_of_f64(root, x), x);
}

/* Exact. The rounded quotient may be one too large, but is never too small. */
SHARED td_f64_vec truncated_remainder(td_f64_vec x, td_f64_vec y) {
  td_f64_vec a = td_abs_f64(x), b = td_abs_f64(y), quotient = td_floor_f64(a / b);
  td_f64_vec rest = td_residual(a, quotient, b);
  rest = TD_CHOOSE(rest < 0, rest + b, rest);
  td_i64_vec is_covered = (td_i64_vec)((quotient < 0x1p52) & (b > 0x1p-900) & (b < 0x1p900));
  return or_binary(td_with_sign_of_f64(rest, x), is_covered | (td_i64_vec)(y == 0), fmod, x, y);
}

/* ---- Circular functions ---------------------------------------------------------------------- */

TD_INLINE td_f64_vec sine(td_f64_vec x) {
  return or_unary(td_sine_and_cosine(x).sine, is_within(x, TD_LARGEST_ANGLE), sin, x);
}

TD_INLINE td_f64_vec cosine(td_f64_vec x) {
  return or_unary(td_sine_and_cosine(x).cosine, is_within(x, TD_LARGEST_ANGLE), cos, x);
}

SHARED td_f64_vec tangent(td_f64_vec x) {
  td_rotation by_x = td_sine_and_cosine(x);
  return or_unary(by_x.sine / by_x.cosine, is_within(x, TD_LARGEST_ANGLE), tan, x);
}

/* sin(x + phase pi), to 34 bits, for |x| up to 2^24. The polynomial is for half a turn. */
TD_INLINE td_f64_vec short_sine(td_f64_vec x, double phase) {
  static const double series[] = {-2.4079943162284802e-08, 2.753645287966073e-06,
                                  -0.00019841086420171992, 0.008333332768171945,
                                  -0.16666666663877644};
  td_f64_vec shifted = td_add_multiple(td_splat_f64(phase), x, M_1_PI) + TD_SHIFTER_F64;
  td_f64_vec n = shifted - TD_SHIFTER_F64 - phase;
  td_f64_vec r = td_add_multiple(x, n, -(0x1.921fb54p+1)) - n * (0x1.10b4611a62633p-29),
             square = r * r;
  return td_flip_signs(r * td_fma_f64(TD_HORNER(square, series), square, td_splat_f64(1)),
                       (td_u64_vec)shifted << 63);
}

TD_INLINE td_f64_vec sine_for_f32(td_f64_vec x) {
  return or_unary(td_flip_signs(short_sine(td_abs_f64(x), 0), (td_u64_vec)x), is_within(x, 0x1p24),
                  sin, x);
}

TD_INLINE td_f64_vec cosine_for_f32(td_f64_vec x) {
  return or_unary(short_sine(x, 0.5), is_within(x, 0x1p24), cos, x);
}

SHARED td_f64_vec angle(td_f64_vec y, td_f64_vec x) {
  return or_binary(td_atan2_of_finite(y, x), is_within(td_abs_f64(x) + td_abs_f64(y), 0x1p1022),
                   atan2, y, x);
}

/* The other short side of a right triangle whose long one is 1. */
TD_INLINE td_f64_vec other_side(td_f64_vec x) {
  td_f64_pair square = td_exact_product(x, x);
  return td_sqrt_f64(1.0 - square.high - square.low);
}

TD_INLINE td_f64_vec arcsine(td_f64_vec x) {
  return angle(x, other_side(x));
}

TD_INLINE td_f64_vec arccosine(td_f64_vec x) {
  return angle(other_side(x), x);
}

TD_INLINE td_f64_vec arctangent(td_f64_vec x) {
  return angle(x, td_splat_f64(1));
}

/* ---- Hyperbolic functions -------------------------------------------------------------------- */

SHARED td_f64_vec hyperbolic_sine(td_f64_vec x) {
  td_f64_vec e = exp_minus_one(td_abs_f64(x));
  return or_unary(td_with_sign_of_f64(0.5 * (e + e / (e + 1.0)), x), is_within(x, 709), sinh, x);
}

SHARED td_f64_vec hyperbolic_cosine(td_f64_vec x) {
  td_f64_vec e = exponential(td_abs_f64(x));
  return or_unary(0.5 * e + 0.5 / e, is_within(x, 709), cosh, x);
}

SHARED td_f64_vec area_sine(td_f64_vec x) {
  td_f64_vec size = log_one_plus(td_abs_f64(x) + x * x / (1.0 + td_sqrt_f64(1.0 + x * x)));
  return or_unary(td_with_sign_of_f64(size, x), is_within(x, 0x1p500), asinh, x);
}

SHARED td_f64_vec area_cosine(td_f64_vec x) {
  td_f64_vec t = x - 1.0, size = log_one_plus(t + td_sqrt_f64(td_fma_f64(t, t, t + t)));
  return or_unary(TD_CHOOSE(x >= 1, size, td_splat_f64(NAN)), is_within(x, 0x1p500), acosh, x);
}

SHARED td_f64_vec area_tangent(td_f64_vec x) {
  td_f64_vec a = td_abs_f64(x), ratio = (a + a) / (1.0 - a);
  ratio = TD_CHOOSE(a < 0.5, td_fma_f64(ratio, a, a + a), ratio);
  return td_with_sign_of_f64(0.5 * log_one_plus(ratio), x);
}

/* ---- Error functions ------------------------------------------------------------------------- */

/* For |x| up to 1. */
TD_INLINE td_f64_vec erf_near_zero(td_f64_vec x) {
  static const double series[] = {
      5.957176147748911e-11,   -1.1372848856791674e-09, 1.4659775274047436e-08,
      -1.6350312701054695e-07, 1.6461000484121368e-06,  -1.4925595266831182e-05,
      0.0001205533111164271,   -0.000854832698083379,   0.0052239776248180145,
      -0.026866170645076792,   0.11283791670954879,     -0.3761263890318375,
      0.1283791670955126};
  return td_fma_f64(TD_HORNER(x * x, series), x, x);
}

/* erfc(a) e^(a^2) (1 + 2a) - 1 is small and nearly flat, and is fitted in (a - 4) / (a + 4) for a
 * up to 27.3. The exponential would magnify the square's rounding error, so that is worked out too.
 */
TD_INLINE td_f64_vec erfc_of_size(td_f64_vec x) {
  static const double series[] = {
      -1.907388627007971e-09,  -1.3952812123042384e-08, -7.796210935750394e-09,
      1.1597564919712835e-07,  6.326381936013846e-08,   -8.356886054802244e-07,
      3.006053020270926e-07,   5.718067004785881e-06,   -1.1224293594679385e-05,
      -2.4403160497192634e-05, 0.0001506220523230599,   -0.00019925553476007838,
      -0.0007577732963739462,  0.005031969765051122,    -0.016197734065502876,
      0.03716751556105671,     -0.0663303658110103,     0.09373283499690535,
      -0.10103906603637362,    0.0680970542547336,      0.015379652102621091,
      -0.13962111684056286,    0.2329951186255525};
  td_f64_vec a = td_at_most_f64(td_splat_f64(27.3), td_abs_f64(x));
  td_f64_vec excess = TD_HORNER((a - 4.0) / (a + 4.0), series);
  td_f64_vec envelope = td_exp_of_pair(td_exact_product(-a, a));
  return td_fma_f64(excess, envelope, envelope) / (1.0 + (a + a));
}

TD_INLINE td_f64_vec error_function(td_f64_vec x) {
  return TD_CHOOSE(is_within(x, 1), erf_near_zero(x),
                   td_with_sign_of_f64(1.0 - erfc_of_size(x), x));
}

TD_INLINE td_f64_vec complementary_error(td_f64_vec x) {
  td_f64_vec upper = erfc_of_size(x);
  return TD_CHOOSE(is_within(x, 0.5), 1.0 - erf_near_zero(x), TD_CHOOSE(x < 0, 2.0 - upper, upper));
}

TD_INLINE td_f64_vec gelu(td_f64_vec x) {
  return x * complementary_error(-x * M_SQRT1_2) * 0.5;
}

/* Winitzki's estimate is good to three digits, and each of Halley's steps triples that. Near 0 the
 * estimate would cancel, and the first term of the series is better. */
SHARED td_f64_vec refine_inverse_error(td_f64_vec x, int steps) {
  const double shape = 0.147;
  td_f64_vec a = td_abs_f64(x), log_of_rest = logarithm((1.0 - a) * (1.0 + a));
  td_f64_vec middle = M_2_PI / shape + 0.5 * log_of_rest;
  td_f64_vec y = td_sqrt_f64(td_sqrt_f64(middle * middle - log_of_rest * (1 / shape)) - middle);
  y = TD_CHOOSE(a < 0.01, a * (1 / M_2_SQRTPI), y);
#pragma GCC unroll 1
  for (int step = 0; step < steps; step++) {
    td_f64_vec miss = TD_CHOOSE(a < 0.75, erf_near_zero(y) - a, (1.0 - a) - erfc_of_size(y));
    y -= miss / td_fma_f64(y, miss, M_2_SQRTPI * exponential(-y * y));
  }
  return td_with_sign_of_f64(TD_CHOOSE(a == 1, td_splat_f64(INFINITY), y), x);
}

TD_INLINE td_f64_vec inverse_error(td_f64_vec x) {
  return refine_inverse_error(x, 3);
}

TD_INLINE td_f64_vec inverse_error_for_f32(td_f64_vec x) {
  return refine_inverse_error(x, 2);
}

/* ---- The gamma function -----------------------------------------------------------------------
 * From ASYMPTOTIC_START on, Stirling's series hold. Below it, the recurrence leads to where a
 * polynomial does. Each is a multiple of the distance from the function's zero. */

enum { ASYMPTOTIC_START = 10 };

static double library_lgamma(double x) {
  int sign; /* lgamma itself writes this to a global */
  return lgamma_r(x, &sign);
}

SHARED td_f64_vec log_gamma(td_f64_vec x) {
  static const double around_2[] = {
      -1.3221111969581112e-07, 2.78740805211359e-07,    -4.325100846024222e-07,
      9.200527894968101e-07,   -2.0439117356298037e-06, 4.38470440459836e-06,
      -9.438713205676858e-06,  2.0505590755833454e-05,  -4.492631368685508e-05,
      9.945767355819498e-05,   -0.0002231547539749846,  0.0005096695154115458,
      -0.0011927539118445592,  0.002890510331034267,    -0.007385551028671944,
      0.02058080842778038,     -0.0673523010531981,     0.32246703342411326,
      0.42278433509846713};
  static const double stirling[] = {0.0007962662046326729, -0.0005948467553580781,
                                    0.0007936494064985071, -0.002777777776049727,
                                    0.08333333333333298};
  td_f64_vec t = x - td_round_even_f64(x), product = td_splat_f64(1);
  for (int i = 1; i < ASYMPTOTIC_START - 1; i++)
    product = TD_CHOOSE(x - t >= i + 2, product * (x - (double)i), product);
  td_i64_vec is_below = (td_i64_vec)(x - t < 2), is_far = (td_i64_vec)(x >= ASYMPTOTIC_START);
  product = TD_CHOOSE(x - t < 1, td_fma_f64(x, x, x), TD_CHOOSE(is_below, x, product));
  td_f64_vec log = logarithm(TD_CHOOSE(is_far, x, product)), inverse = 1.0 / x;
  td_f64_vec near = td_fma_f64(t, TD_HORNER(t, around_2), td_flip_signs(log, (td_u64_vec)is_below));
  td_f64_vec small = td_fma_f64(TD_HORNER(inverse * inverse, stirling), inverse,
                                td_splat_f64(0.41893853320467274)); /* (log 2 pi - 1) / 2 */
  td_f64_vec far = td_fma_f64(x - 0.5, log - 1.0, small);
  return or_unary(TD_CHOOSE(is_far, far, near + 0.0), (td_i64_vec)(x >= 0), library_lgamma, x);
}

TD_INLINE td_f64_vec positive_digamma(td_f64_vec x) {
  static const double from_1_to_2[] = {
      -8.329938025625775e-08,  2.086174950945902e-07,   -4.343353176643164e-07,
      1.0900440594791301e-06,  -2.7788147065580018e-06, 7.00085274570018e-06,
      -1.7687223255883085e-05, 4.4924967963555466e-05,  -0.0001149241979464765,
      0.0002971387135965835,   -0.0007808823636556541,  0.002105524543932196,
      -0.005921836374555407,   0.017935099659936202,    -0.06281369492028008,
      0.315614744109642,       1.4265838140477494}; /* times its argument */
  static const double stirling[] = {0.007080052592146974, -0.004162414581758465,
                                    0.003968238916531623, -0.008333333314593998,
                                    0.08333333333332958};
  td_f64_vec inverse = 1.0 / x, square = inverse * inverse;
  td_f64_vec far = logarithm(x) - td_fma_f64(TD_HORNER(square, stirling), square, 0.5 * inverse);

  td_f64_vec z = x - td_floor_f64(x) + 1.0, sum = TD_CHOOSE(x < 1, -inverse, td_splat_f64(0));
  for (int i = 1; i < ASYMPTOTIC_START - 1; i++)
    sum = TD_CHOOSE(x >= i + 1, sum + 1.0 / (x - (double)i), sum);
  td_f64_vec from_zero = z - 0x1.762d86356be3fp+0 - (0x1.b86a722197829p-54);
  return TD_CHOOSE(x < ASYMPTOTIC_START, sum + from_zero * TD_HORNER(z - 1.5, from_1_to_2) / z,
                   far);
}

/* A negative argument is reflected. Beside the zeros there, only the absolute error is small. */
SHARED td_f64_vec digamma(td_f64_vec x) {
  td_f64_vec result = positive_digamma(TD_CHOOSE(x > 0, x, 1.0 - x));
  if (!td_any_lane((td_i64_vec)(x <= 0)))
    return result;
  td_f64_vec reflected = result - M_PI / tangent(M_PI * (x - td_round_even_f64(x)));
  return TD_CHOOSE(x > 0, result, TD_CHOOSE(is_whole(x), td_splat_f64(NAN), reflected));
}

/* ---- The rows -------------------------------------------------------------------------------- */

#define WIDE(x) td_f32_to_f64((td_vec)(x))
#define UNARY_F32(X, op, function) X(op, 1, F32, F64, F32, RARE, td_f64_to_f32(function(WIDE(a))))
#define BINARY_F32(X, op, function) \
  X(op, 2, F32, F64, F32, RARE, td_f64_to_f32(function(WIDE(a), WIDE(b))))
#define UNARY_F64(X, op, function) X(op, 1, F64, F64, F64, RARE, function(a))
#define BINARY_F64(X, op, function) X(op, 2, F64, F64, F64, RARE, function(a, b))
#define UNARY(X, op, function) UNARY_F32(X, op, function) UNARY_F64(X, op, function)
#define BINARY(X, op, function) BINARY_F32(X, op, function) BINARY_F64(X, op, function)

/* clang-format off */
#define FUNCTIONS(X)                                                        \
  UNARY_F64(X, EXPM1, exp_minus_one)    UNARY_F64(X, LOG1P, log_one_plus)   \
  UNARY(X, LOG2, binary_logarithm)      UNARY(X, LOG10, decimal_logarithm)  \
  BINARY_F32(X, POWER, power_for_f32)   BINARY_F64(X, POWER, power)         \
  UNARY(X, CBRT, cube_root)             BINARY(X, REMAINDER, truncated_remainder) \
  UNARY_F32(X, SIN, sine_for_f32)       UNARY_F64(X, SIN, sine)             \
  UNARY_F32(X, COS, cosine_for_f32)     UNARY_F64(X, COS, cosine)           \
  UNARY(X, TAN, tangent)                UNARY(X, ATAN, arctangent)          \
  UNARY(X, ASIN, arcsine)               UNARY(X, ACOS, arccosine)           \
  BINARY(X, ATAN2, angle)                                                   \
  UNARY(X, SINH, hyperbolic_sine)       UNARY(X, COSH, hyperbolic_cosine)   \
  UNARY(X, ASINH, area_sine)            UNARY(X, ACOSH, area_cosine)        \
  UNARY(X, ATANH, area_tangent)                                             \
  X(ERF, 1, F64, F64, F64, LONG, error_function(a))                         \
  X(ERFC, 1, F64, F64, F64, LONG, complementary_error(a))                   \
  UNARY_F32(X, ERF_INV, inverse_error_for_f32)                              \
  UNARY_F64(X, ERF_INV, inverse_error)  UNARY_F64(X, GELU, gelu)            \
  UNARY(X, LGAMMA, log_gamma)           UNARY(X, DIGAMMA, digamma)
/* clang-format on */

FUNCTIONS(AS_PACKED_KERNEL)

const td_block_kernel TD_PER_ISA(td_functions)[] = {FUNCTIONS(AS_ROW){0}};
