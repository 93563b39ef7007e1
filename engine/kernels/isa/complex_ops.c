/* Elementwise kernels on complex numbers. passes/widen_elementwise.c makes comparisons and
 * conversions out of their parts. */
#include "engine/kernels/isa/sweep.h"

#include "engine/base/complex_math.h"
#include "engine/kernels/isa/vector_math_f64.h"

/* ---- Arithmetic, on parts that alternate as they do in memory -------------------------------- */

TD_INLINE td_vec pair_up_c64(td_u64_vec real, td_u64_vec imaginary) {
  return (td_vec)((real & UINT32_MAX) | imaginary << 32);
}

TD_INLINE td_vec swap_parts_c64(td_vec z) {
  return (td_vec)((td_u64_vec)z >> 32 | (td_u64_vec)z << 32);
}

TD_INLINE td_f64_vec swap_parts_c128(td_f64_vec z) {
  return __builtin_shufflevector(z, z, TD_SWAPPED_F64);
}

TD_INLINE td_f64_vec pair_up_c128(td_f64_vec real, td_f64_vec imaginary) {
  return TD_CHOOSE((td_i64_vec){TD_FIRST_PAIR} == 0, real, imaginary);
}

/* The schoolbook formula, with each product rounded. */
TD_INLINE td_vec multiply_c64(td_vec z, td_vec w) {
  td_vec like = z * w, unlike = z * swap_parts_c64(w);
  return pair_up_c64((td_u64_vec)(like - swap_parts_c64(like)),
                     (td_u64_vec)(unlike + swap_parts_c64(unlike)));
}

TD_INLINE td_f64_vec multiply_c128(td_f64_vec z, td_f64_vec w) {
  td_f64_vec like = z * w, unlike = z * swap_parts_c128(w);
  return pair_up_c128(like - swap_parts_c128(like), unlike + swap_parts_c128(unlike));
}

/* In f64 the squares of floats neither round, overflow nor vanish. An infinity outweighs a NaN. */
TD_INLINE td_vec abs_c64(td_u64_vec z) {
  td_f64_vec x = td_f32_to_f64((td_vec)td_truncate((td_bits)z, 8, 4));
  td_f64_vec y = td_f32_to_f64((td_vec)td_truncate((td_bits)(z >> 32), 8, 4));
  td_f64_vec first = x * x, second = y * y;
  return td_f64_to_f32(TD_CHOOSE((first == INFINITY) | (second == INFINITY), td_splat_f64(INFINITY),
                                 td_sqrt_f64(first + second)));
}

/* clang-format off */
#define LINEAR(X, T)                        \
  X(ADD, 2, T, T, T, BRIEF, a + b)          \
  X(SUBTRACT, 2, T, T, T, BRIEF, a - b)     \
  X(NEGATE, 1, T, T, T, BRIEF, -a)

#define IN_LANES(X)                                                                 \
  LINEAR(X, C64) LINEAR(X, C128)                                                    \
  X(MULTIPLY, 2, C64, C64, C64, BRIEF, multiply_c64(a, b))                          \
  X(MULTIPLY, 2, C128, C128, C128, BRIEF, multiply_c128(a, b))                      \
  X(REAL, 1, C64, U64, F32, BRIEF, a)                                               \
  X(REAL, 1, C128, C128, F64, BRIEF, a)                                             \
  X(IMAG, 1, C64, U64, F32, BRIEF, a >> 32)                                         \
  X(IMAG, 1, C128, C128, F64, BRIEF, swap_parts_c128(a))                            \
  X(COMPLEX, 2, F32, U64, C64, BRIEF, pair_up_c64(a, b))                            \
  X(COMPLEX, 2, F64, C128, C128, BRIEF, pair_up_c128(a, b))

#define PACKED(X) X(ABS, 1, C64, U64, F32, BRIEF, abs_c64(a))
/* clang-format on */

IN_LANES(AS_KERNEL)
PACKED(AS_PACKED_KERNEL)

/* ---- Functions, on vectors of real and of imaginary parts in f64 --------------------------------
 * The formulas are for numbers of ordinary size. Lanes with other operands, or in which a formula
 * gives no finite result, go to the C library. So a formula declines a lane by giving a NaN. */

typedef struct {
  td_f64_vec re, im;
} complex_vec;

#define SHARED static __attribute__((noinline))

SHARED td_f64_vec real_exp(td_f64_vec x) {
  return td_exp_f64(x);
}

SHARED td_f64_vec real_expm1(td_f64_vec x) {
  return td_expm1_f64(x);
}

SHARED td_rotation rotate(td_f64_vec angle) {
  return td_sine_and_cosine(
      TD_CHOOSE(td_abs_f64(angle) <= TD_LARGEST_ANGLE, angle, td_splat_f64(NAN)));
}

SHARED td_f64_vec real_atan2(td_f64_vec y, td_f64_vec x) {
  return td_atan2_of_finite(y, x);
}

TD_INLINE td_i64_vec is_ordinary(complex_vec z) {
  td_f64_vec size = td_abs_f64(z.re) + td_abs_f64(z.im);
  return (td_i64_vec)((size < 0x1p250) & ((size > 0x1p-250) | (size == 0)));
}

TD_INLINE td_f64_vec modulus(complex_vec z) {
  return td_sqrt_f64(td_fma_f64(z.re, z.re, z.im * z.im));
}

/* Smith's method, which divides through by the divisor's larger part. */
TD_INLINE complex_vec divide(complex_vec z, complex_vec w) {
  td_i64_vec is_steep = (td_i64_vec)(td_abs_f64(w.re) < td_abs_f64(w.im));
  td_f64_vec larger = TD_CHOOSE(is_steep, w.im, w.re), smaller = TD_CHOOSE(is_steep, w.re, w.im);
  td_f64_vec ratio = smaller / larger, divisor = smaller * ratio + larger;
  td_f64_vec re = TD_CHOOSE(is_steep, z.re * ratio + z.im, z.im * ratio + z.re);
  td_f64_vec im = TD_CHOOSE(is_steep, z.im * ratio - z.re, z.im - z.re * ratio);
  return (complex_vec){re / divisor, im / divisor};
}

/* The squares of floats fit f64, so they need no scaling. Dividing through by the larger part's
 * sign alone gives zeros the signs that they have above. */
TD_INLINE complex_vec divide_floats(complex_vec z, complex_vec w) {
  td_u64_vec sign = (td_u64_vec)TD_CHOOSE(td_abs_f64(w.re) < td_abs_f64(w.im), w.im, w.re);
  td_f64_vec inverse = td_flip_signs(1.0 / td_fma_f64(w.re, w.re, w.im * w.im), sign);
  td_f64_vec re = td_flip_signs(w.re, sign), im = td_flip_signs(w.im, sign);
  return (complex_vec){td_fma_f64(z.re, re, z.im * im) * inverse,
                       td_fma_f64(z.im, re, -z.re * im) * inverse};
}

TD_INLINE complex_vec absolute(complex_vec z) {
  return (complex_vec){modulus(z), td_splat_f64(0)};
}

TD_INLINE complex_vec direction(complex_vec z) {
  td_f64_vec size = modulus(z);
  size = TD_CHOOSE(size == 0, td_splat_f64(1), size);
  return (complex_vec){z.re / size, z.im / size};
}

/* The larger part of the root is found first, since nothing cancels in it. */
TD_INLINE complex_vec square_root(complex_vec z) {
  td_f64_vec larger = td_sqrt_f64(0.5 * (modulus(z) + td_abs_f64(z.re)));
  td_f64_vec smaller = TD_CHOOSE(larger == 0, larger, td_abs_f64(z.im) / (larger + larger));
  return (complex_vec){TD_CHOOSE(z.re < 0, smaller, larger),
                       td_with_sign_of_f64(TD_CHOOSE(z.re < 0, larger, smaller), z.im)};
}

TD_INLINE complex_vec inverse_root(complex_vec z) {
  complex_vec root = square_root(z);
  td_f64_vec size = modulus(z);
  return (complex_vec){root.re / size, (0.0 - root.im) / size};
}

TD_INLINE complex_vec exponential(complex_vec z) {
  td_f64_vec size = real_exp(z.re);
  td_rotation turn = rotate(z.im);
  return (complex_vec){size * turn.cosine, size * turn.sine};
}

TD_INLINE complex_vec logistic(complex_vec z) {
  complex_vec e = exponential((complex_vec){-z.re, -z.im});
  return divide((complex_vec){td_splat_f64(1), td_splat_f64(0)}, (complex_vec){1.0 + e.re, e.im});
}

/* The squared modulus is kept to twice the precision, for the sake of numbers near the unit circle.
 */
TD_INLINE complex_vec logarithm(complex_vec z) {
  td_f64_vec x = td_abs_f64(z.re), y = td_abs_f64(z.im);
  td_f64_vec larger = td_at_least_f64(x, y), smaller = td_at_most_f64(x, y);
  td_f64_pair first = td_exact_product(larger, larger), second = td_exact_product(smaller, smaller);
  td_f64_pair sum = td_exact_sum(first.high, second.high);
  td_f64_pair square = td_exact_sum(sum.high, sum.low + (first.low + second.low));
  return (complex_vec){0.5 * td_log_corrected(square.high, square.low / square.high),
                       real_atan2(z.im, z.re)};
}

/* The exponential magnifies the roundings, which only c64 can bear, and only while both parts fit.
 */
TD_INLINE complex_vec power(complex_vec z, complex_vec w) {
  complex_vec log = logarithm(z);
  td_f64_vec growth = w.re * log.re - w.im * log.im;
  return exponential((complex_vec){TD_CHOOSE(growth < 88, growth, td_splat_f64(NAN)),
                                   w.re * log.im + w.im * log.re});
}

typedef struct {
  td_f64_vec sinh, cosh;
} hyperbola;

SHARED hyperbola real_hyperbolic(td_f64_vec x) {
  td_f64_vec e = real_expm1(td_abs_f64(x)), inverse = 1.0 / (e + 1.0);
  return (hyperbola){td_with_sign_of_f64(0.5 * td_fma_f64(e, inverse, e), x),
                     0.5 * (e + 1.0 + inverse)};
}

TD_INLINE complex_vec hyperbolic_sine(complex_vec z) {
  hyperbola real = real_hyperbolic(z.re);
  td_rotation turn = rotate(z.im);
  return (complex_vec){real.sinh * turn.cosine, real.cosh * turn.sine};
}

TD_INLINE complex_vec hyperbolic_cosine(complex_vec z) {
  hyperbola real = real_hyperbolic(z.re);
  td_rotation turn = rotate(z.im);
  return (complex_vec){real.cosh * turn.cosine, real.sinh * turn.sine};
}

TD_INLINE complex_vec hyperbolic_tangent(complex_vec z) {
  hyperbola real = real_hyperbolic(z.re);
  td_rotation turn = rotate(z.im);
  td_f64_vec divisor = td_fma_f64(real.sinh, real.sinh, turn.cosine * turn.cosine);
  return (complex_vec){real.sinh * real.cosh / divisor, turn.sine * turn.cosine / divisor};
}

TD_INLINE complex_vec times_i(complex_vec z) {
  return (complex_vec){-z.im, z.re};
}

TD_INLINE complex_vec over_i(complex_vec z) {
  return (complex_vec){z.im, -z.re};
}

TD_INLINE complex_vec sine(complex_vec z) {
  return over_i(hyperbolic_sine(times_i(z)));
}

TD_INLINE complex_vec cosine(complex_vec z) {
  return hyperbolic_cosine(times_i(z));
}

TD_INLINE complex_vec tangent(complex_vec z) {
  return over_i(hyperbolic_tangent(times_i(z)));
}

/* These two avoid adding 1 to something small. */
TD_INLINE complex_vec exp_minus_one(complex_vec z) {
  td_f64_vec half_sine = rotate(0.5 * z.im).sine;
  td_rotation turn = rotate(z.im);
  return (complex_vec){real_expm1(z.re) * turn.cosine - 2.0 * half_sine * half_sine,
                       real_exp(z.re) * turn.sine};
}

TD_INLINE complex_vec log_one_plus(complex_vec z) {
  complex_vec sum = {1.0 + z.re, z.im}, far = logarithm(sum);
  far.re = TD_CHOOSE(is_ordinary(sum), far.re, td_splat_f64(NAN));
  td_f64_vec near = 0.5 * td_log1p_f64(td_fma_f64(z.re, 2.0 + z.re, z.im * z.im));
  return (complex_vec){TD_CHOOSE(td_abs_f64(z.re) < 0.5, near, far.re), far.im};
}

/* ---- Sweeping a function --------------------------------------------------------------------- */

/* The parts go one by one, so that they stay in registers. A unary function ignores w. */
typedef complex_vec parts_fn(td_f64_vec z_re, td_f64_vec z_im, td_f64_vec w_re, td_f64_vec w_im);

typedef struct {
  size_t arity;
  parts_fn *of_parts;
  double complex (*of_lane)(double complex z, double complex w);
} complex_function;

/* Up to TD_F64_LANES numbers, which for c128 take two vectors. */
TD_INLINE complex_vec load_parts(const td_block_call *block, size_t input, size_t row, size_t at,
                                 size_t count, size_t size) {
  const char *data = td_input_row(block, input, row);
  size_t lanes = TD_VECTOR_BYTES / size;
  td_bits first, second = {0};
  if (block->in[input].splat) {
    first = second = td_load_repeated(data, size);
  } else {
    first = load_elements(data + at * size, size, td_min(count, lanes), lanes);
    if (count > lanes)
      second = load_elements(data + (at + lanes) * size, size, count - lanes, lanes);
  }
  if (size == sizeof(C64))
    return (complex_vec){
        td_f32_to_f64((td_vec)td_truncate(first, 8, 4)),
        td_f32_to_f64((td_vec)td_truncate((td_bits)((td_u64_vec)first >> 32), 8, 4))};
  return (complex_vec){__builtin_shufflevector((td_f64_vec)first, (td_f64_vec)second, TD_EVEN_F64),
                       __builtin_shufflevector((td_f64_vec)first, (td_f64_vec)second, TD_ODD_F64)};
}

TD_INLINE void store_parts(char *to, complex_vec z, size_t count, size_t size) {
  size_t lanes = TD_VECTOR_BYTES / size;
  if (size == sizeof(C64)) {
    store_elements(to, (td_bits)td_zip_low(td_f64_to_f32(z.re), td_f64_to_f32(z.im)), size, count,
                   lanes);
    return;
  }
  store_elements(to, (td_bits)__builtin_shufflevector(z.re, z.im, TD_ZIP_LOW_F64), size,
                 td_min(count, lanes), lanes);
  if (count > lanes)
    store_elements(to + lanes * size, (td_bits)__builtin_shufflevector(z.re, z.im, TD_ZIP_HIGH_F64),
                   size, count - lanes, lanes);
}

TD_INLINE complex_vec ask_library(const complex_function *function, complex_vec result,
                                  td_i64_vec is_wanted, complex_vec z, complex_vec w) {
  double parts[6][TD_F64_LANES];
  memcpy(parts, (td_f64_vec[]){z.re, z.im, w.re, w.im, result.re, result.im}, sizeof parts);
#pragma GCC unroll 1
  for (int lane = 0; lane < TD_F64_LANES; lane++) {
    if (!is_wanted[lane])
      continue;
    double complex first = __builtin_complex(parts[0][lane], parts[1][lane]);
    double complex second = __builtin_complex(parts[2][lane], parts[3][lane]);
    double complex value = function->of_lane(first, second);
    parts[4][lane] = creal(value);
    parts[5][lane] = cimag(value);
  }
  return (complex_vec){(td_f64_vec)td_load(parts[4]), (td_f64_vec)td_load(parts[5])};
}

TD_INLINE complex_vec apply_function(const complex_function *function, complex_vec z, complex_vec w,
                                     size_t count, size_t size) {
  complex_vec result = function->of_parts(z.re, z.im, w.re, w.im);
  td_i64_vec is_done = (td_i64_vec)(td_abs_f64(result.re) + td_abs_f64(result.im) < INFINITY);
  if (size == sizeof(C128))
    is_done &= is_ordinary(z) & is_ordinary(w);
  else
    is_done &= (td_i64_vec)(td_abs_f64(z.re + z.im) + td_abs_f64(w.re + w.im) < INFINITY);
  td_i64_vec is_wanted = ~is_done & (td_i64_vec)((td_f64_vec){TD_LOW_HALF} < (double)count);
  if (__builtin_expect(td_any_lane(is_wanted), 0))
    return ask_library(function, result, is_wanted, z, w);
  return result;
}

/* A result of half the operands' size is the real part. */
TD_INLINE void sweep_function(const td_block_call *block, const complex_function *function,
                              size_t size, size_t result_size) {
  for (size_t row = 0; row < block->rows; row++)
    for (size_t at = 0; at < block->columns; at += TD_F64_LANES) {
      size_t count = td_min(block->columns - at, TD_F64_LANES);
      complex_vec z = load_parts(block, 0, row, at, count, size);
      complex_vec w = function->arity == 1 ? z : load_parts(block, 1, row, at, count, size);
      complex_vec result = apply_function(function, z, w, count, size);
      char *out = (char *)td_output_row(block, row) + at * result_size;
      if (result_size == size)
        store_parts(out, result, count, size);
      else
        store_elements(out, (td_bits)result.re, result_size, count, TD_F64_LANES);
    }
}

SHARED void sweep_C64(const td_block_call *block, const complex_function *function) {
  sweep_function(block, function, sizeof(C64), sizeof(C64));
}

SHARED void sweep_C128(const td_block_call *block, const complex_function *function) {
  sweep_function(block, function, sizeof(C128), sizeof(C128));
}

/* op, operand count, formula of z and w, the same for one lane */
#define FUNCTIONS(X)                                  \
  X(SIGN, 1, direction(z), td_complex_sign(z))        \
  X(SQRT, 1, square_root(z), csqrt(z))                \
  X(RSQRT, 1, inverse_root(z), td_complex_rsqrt(z))   \
  X(EXP, 1, exponential(z), cexp(z))                  \
  X(EXPM1, 1, exp_minus_one(z), td_complex_expm1(z))  \
  X(LOG, 1, logarithm(z), clog(z))                    \
  X(LOG1P, 1, log_one_plus(z), td_complex_log1p(z))   \
  X(LOGISTIC, 1, logistic(z), td_complex_logistic(z)) \
  X(SIN, 1, sine(z), csin(z))                         \
  X(COS, 1, cosine(z), ccos(z))                       \
  X(TAN, 1, tangent(z), ctan(z))                      \
  X(SINH, 1, hyperbolic_sine(z), csinh(z))            \
  X(COSH, 1, hyperbolic_cosine(z), ccosh(z))          \
  X(TANH, 1, hyperbolic_tangent(z), ctanh(z))

#define AS_FUNCTION(op, arity, formula, of_lane)                                             \
  static inline complex_vec op##_of_parts(td_f64_vec z_re, td_f64_vec z_im, td_f64_vec w_re, \
                                          td_f64_vec w_im) {                                 \
    complex_vec z = {z_re, z_im}, w = {w_re, w_im};                                          \
    (void)w;                                                                                 \
    return formula;                                                                          \
  }                                                                                          \
  static double complex op##_of_lane(double complex z, double complex w) {                   \
    (void)w;                                                                                 \
    return of_lane;                                                                          \
  }                                                                                          \
  static const complex_function op##_function = {arity, op##_of_parts, op##_of_lane};

FUNCTIONS(AS_FUNCTION)
AS_FUNCTION(DIVIDE, 2, divide(z, w), td_complex_divide(z, w))
AS_FUNCTION(DIVIDE_FLOATS, 2, divide_floats(z, w), td_complex_divide(z, w))
AS_FUNCTION(ABS, 1, absolute(z), td_complex_abs(z))
AS_FUNCTION(POWER, 2, power(z, w), td_complex_power(z, w))

#define AS_FUNCTION_KERNELS(op, arity, formula, of_lane)   \
  DEFINE_PLAIN(op##_C64, sweep_C64(block, &op##_function)) \
  DEFINE_PLAIN(op##_C128, sweep_C128(block, &op##_function))

FUNCTIONS(AS_FUNCTION_KERNELS)
DEFINE_PLAIN(POWER_C64, sweep_C64(block, &POWER_function))

/* These are common enough to have their formulas inlined. */
DEFINE_PLAIN(DIVIDE_C64, sweep_function(block, &DIVIDE_FLOATS_function, sizeof(C64), sizeof(C64)))
DEFINE_PLAIN(DIVIDE_C128, sweep_function(block, &DIVIDE_function, sizeof(C128), sizeof(C128)))
DEFINE_PLAIN(ABS_C128, sweep_function(block, &ABS_function, sizeof(C128), sizeof(F64)))

#define AS_FUNCTION_ROWS(op, arity, formula, of_lane) \
  {TD_OP_##op, TD_C64, TD_C64, op##_C64}, {TD_OP_##op, TD_C128, TD_C128, op##_C128},

const td_block_kernel TD_PER_ISA(td_complex_ops)[] = {
    {TD_OP_DIVIDE, TD_C64, TD_C64, DIVIDE_C64},
    {TD_OP_DIVIDE, TD_C128, TD_C128, DIVIDE_C128},
    {TD_OP_ABS, TD_C128, TD_F64, ABS_C128},
    {TD_OP_POWER, TD_C64, TD_C64, POWER_C64},
    IN_LANES(AS_ROW) PACKED(AS_ROW) FUNCTIONS(AS_FUNCTION_ROWS){0},
};
