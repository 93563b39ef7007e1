/* Every scalar op on every element type. Elements are widened to 64-bit integers, doubles or
 * complex doubles, and the result is rounded once. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "engine/base/complex_math.h"
#include "engine/base/threefry.h"
#include "engine/graph/evaluate.h"
#include "engine/graph/reference/special.h"

/* ---- Booleans and integers ------------------------------------------------------------------- */

/* Operands extended to 64 bits. They are unsigned here so that arithmetic wraps. */
typedef struct {
  uint64_t x, y;
  unsigned bits;
  bool is_signed;
} integers;

static bool is_negative(integers in, uint64_t value) {
  return in.is_signed && (int64_t)value < 0;
}

static uint64_t low_bits(integers in, uint64_t value) {
  return value & UINT64_MAX >> (64 - in.bits);
}

static uint64_t integer_abs(integers in) {
  return is_negative(in, in.x) ? -in.x : in.x;
}

static uint64_t integer_negate(integers in) {
  return -in.x;
}

static uint64_t integer_sign(integers in) {
  return is_negative(in, in.x) ? UINT64_MAX : in.x != 0;
}

static uint64_t integer_not(integers in) {
  return ~in.x;
}

static uint64_t integer_popcount(integers in) {
  return (uint64_t)__builtin_popcountll(low_bits(in, in.x));
}

static uint64_t integer_leading_zeros(integers in) {
  return in.x ? (uint64_t)__builtin_clzll(in.x << (64 - in.bits)) : in.bits;
}

static uint64_t integer_add(integers in) {
  return in.bits == 1 ? in.x | in.y : in.x + in.y;
}

static uint64_t integer_subtract(integers in) {
  return in.x - in.y;
}

static uint64_t integer_multiply(integers in) {
  return in.x * in.y;
}

static uint64_t integer_divide(integers in) {
  if (in.y == 0)
    return UINT64_MAX;
  if (!in.is_signed)
    return in.x / in.y;
  return (int64_t)in.y == -1 ? -in.x : (uint64_t)((int64_t)in.x / (int64_t)in.y);
}

static uint64_t integer_remainder(integers in) {
  return in.x - integer_divide(in) * in.y;
}

/* Whether a truncated quotient leaves a remainder whose sign is not the divisor's. */
static bool was_rounded_up(integers in) {
  int64_t rest = (int64_t)integer_remainder(in), divisor = (int64_t)in.y;
  return (rest < 0 && divisor >= 0) || (rest > 0 && divisor <= 0);
}

static uint64_t floor_divide(integers in) {
  return integer_divide(in) - was_rounded_up(in);
}

static uint64_t floor_remainder(integers in) {
  return in.x - floor_divide(in) * in.y;
}

static uint64_t threefry(integers in) {
  return td_threefry(in.x, in.y);
}

static uint64_t integer_power(integers in) {
  if (is_negative(in, in.y) && integer_abs(in) != 1)
    return 0;
  uint64_t result = 1;
  for (; in.y; in.y >>= 1, in.x *= in.x)
    if (in.y & 1)
      result *= in.x;
  return result;
}

static uint64_t integer_and(integers in) {
  return in.x & in.y;
}

static uint64_t integer_or(integers in) {
  return in.x | in.y;
}

static uint64_t integer_xor(integers in) {
  return in.x ^ in.y;
}

static uint64_t shift_left(integers in) {
  return in.y < in.bits ? in.x << in.y : 0;
}

static uint64_t shift_right_logical(integers in) {
  return in.y < in.bits ? low_bits(in, in.x) >> in.y : 0;
}

static uint64_t shift_right_signed(integers in) {
  unsigned spare = 64 - in.bits;
  return (uint64_t)((int64_t)(in.x << spare) >> (in.y < in.bits ? spare + in.y : 63));
}

/* ---- Floats ---------------------------------------------------------------------------------- */

static double real_negate(double x) {
  return -x;
}

static double real_sign(double x) {
  return x == 0 || isnan(x) ? x : copysign(1, x);
}

static double real_rsqrt(double x) {
  return 1 / sqrt(x);
}

static double real_logistic(double x) {
  return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static double real_gelu(double x) {
  return x * erfc(-x * M_SQRT1_2) / 2;
}

static double real_silu(double x) {
  return x * real_logistic(x);
}

static double real_lgamma(double x) {
  int sign; /* lgamma itself writes this to a global */
  return lgamma_r(x, &sign);
}

static double real_add(double x, double y) {
  return x + y;
}

static double real_subtract(double x, double y) {
  return x - y;
}

static double real_multiply(double x, double y) {
  return x * y;
}

static double real_divide(double x, double y) {
  return x / y;
}

/* ---- Complex numbers ------------------------------------------------------------------------- */

static double complex complex_negate(double complex z) {
  return -z;
}

static double complex complex_real(double complex z) {
  return creal(z);
}

static double complex complex_imag(double complex z) {
  return cimag(z);
}

static double complex complex_cbrt(double complex z) {
  return cbrt(cabs(z)) * cexp(__builtin_complex(0.0, carg(z) / 3));
}

static double complex complex_add(double complex z, double complex w) {
  return z + w;
}

static double complex complex_subtract(double complex z, double complex w) {
  return z - w;
}

static double complex complex_atan2(double complex y, double complex x) {
  return -I * clog((x + I * y) / csqrt(x * x + y * y));
}

static double complex load_complex(td_dtype dtype, const void *element) {
  td_dtype part = td_dtype_part(dtype);
  const char *second = (const char *)element + td_dtype_size(part);
  return __builtin_complex(td_load_float(part, element),
                           part == dtype ? 0.0 : td_load_float(part, second));
}

/* A float type takes the real part. */
static void store_complex(td_dtype dtype, void *element, double complex value) {
  td_dtype part = td_dtype_part(dtype);
  td_store_float(part, element, creal(value));
  if (part != dtype)
    td_store_float(part, (char *)element + td_dtype_size(part), cimag(value));
}

/* ---- Ops that look at the elements' types or encodings --------------------------------------- */

typedef struct {
  td_scalar_op op;
  td_dtype from, to;
  const void *const *operands;
  void *result;
} scalar_call;

/* If the double will be rounded again to a narrower float, this rounds to odd: its last bit is set
 * if any lower bit is lost. Rounding to nearest twice could give the wrong neighbour. */
static double integer_to_double(uint64_t magnitude, bool will_be_rounded) {
  if (will_be_rounded && magnitude >> 53)
    magnitude = (magnitude | (magnitude & 0x7ff ? 0x800 : 0)) & ~UINT64_C(0x7ff);
  return (double)magnitude;
}

static int64_t double_to_integer(td_dtype dtype, double value) {
  if (dtype == TD_BOOL)
    return value != 0;
  if (isnan(value))
    return 0;
  if (value <= (double)td_dtype_lowest(dtype))
    return td_dtype_lowest(dtype);
  if (value >= (double)td_dtype_highest(dtype))
    return (int64_t)td_dtype_highest(dtype);
  return value < 0 ? (int64_t)value : (int64_t)(uint64_t)value;
}

static void convert_integer(const scalar_call *call) {
  int64_t value = td_load_integer(call->from, call->operands[0]);
  if (td_dtype_is(call->to, TD_BITS)) {
    td_store_integer(call->to, call->result, call->to == TD_BOOL ? value != 0 : value);
    return;
  }
  bool negative = td_dtype_is(call->from, TD_SIGNED) && value < 0;
  double magnitude = integer_to_double(negative ? -(uint64_t)value : (uint64_t)value,
                                       td_dtype_part(call->to) != TD_F64);
  store_complex(call->to, call->result, negative ? -magnitude : magnitude);
}

static void convert(const scalar_call *call) {
  if (td_dtype_is(call->from, TD_BITS)) {
    convert_integer(call);
    return;
  }
  double complex value = load_complex(call->from, call->operands[0]);
  if (td_dtype_is(call->to, TD_BITS))
    td_store_integer(call->to, call->result, double_to_integer(call->to, creal(value)));
  else
    store_complex(call->to, call->result, value);
}

static void choose(const scalar_call *call, size_t operand) {
  memmove(call->result, call->operands[operand], td_dtype_size(call->to));
}

static void bitcast(const scalar_call *call) {
  if (call->to == TD_C128)
    choose(call, 0);
  else
    td_store_integer(call->to, call->result, td_load_integer(call->from, call->operands[0]));
}

static void select_operand(const scalar_call *call) {
  choose(call, *(const uint8_t *)call->operands[0] ? 1 : 2);
}

static double load_operand(const scalar_call *call, size_t operand) {
  return td_load_float(call->from, call->operands[operand]);
}

/* By way of f64, an f32 result would be rounded twice. */
static void multiply_add(const scalar_call *call) {
  double x = load_operand(call, 0), y = load_operand(call, 1), z = load_operand(call, 2);
  td_store_float(call->to, call->result,
                 call->to == TD_F32 ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z));
}

static void is_finite(const scalar_call *call) {
  td_store_integer(TD_BOOL, call->result, isfinite(load_operand(call, 0)) != 0);
}

static void make_complex(const scalar_call *call) {
  store_complex(call->to, call->result,
                __builtin_complex(load_operand(call, 0), load_operand(call, 1)));
}

/* The schoolbook formula with each product rounded, as XLA has it. C's own operator differs at
 * infinities. */
static void complex_multiply(const scalar_call *call) {
  double complex z = load_complex(call->from, call->operands[0]);
  double complex w = load_complex(call->from, call->operands[1]);
  double products[] = {creal(z) * creal(w), cimag(z) * cimag(w), creal(z) * cimag(w),
                       cimag(z) * creal(w)};
  for (int i = 0; i < 4 && call->to == TD_C64; i++)
    products[i] = (float)products[i];
  store_complex(call->to, call->result,
                __builtin_complex(products[0] - products[1], products[2] + products[3]));
}

typedef enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 } ordering;

static ordering order_reals(double x, double y) {
  if (x < y)
    return LESS;
  if (x > y)
    return GREATER;
  return x == y ? EQUAL : UNORDERED;
}

/* Complex numbers are ordered by their real parts, then by their imaginary parts. */
static ordering order_operands(const scalar_call *call) {
  if (td_dtype_is(call->from, TD_BITS)) {
    uint64_t bias = td_dtype_is(call->from, TD_SIGNED) ? UINT64_C(1) << 63 : 0;
    uint64_t x = (uint64_t)td_load_integer(call->from, call->operands[0]) ^ bias;
    uint64_t y = (uint64_t)td_load_integer(call->from, call->operands[1]) ^ bias;
    if (x == y)
      return EQUAL;
    return x < y ? LESS : GREATER;
  }
  double complex z = load_complex(call->from, call->operands[0]);
  double complex w = load_complex(call->from, call->operands[1]);
  ordering first = order_reals(creal(z), creal(w));
  return first == EQUAL ? order_reals(cimag(z), cimag(w)) : first;
}

static void compare(const scalar_call *call) {
  static const unsigned accepted[TD_SCALAR_OP_COUNT] = {
      [TD_OP_EQ] = EQUAL,   [TD_OP_NE] = LESS | GREATER | UNORDERED,
      [TD_OP_LT] = LESS,    [TD_OP_LE] = LESS | EQUAL,
      [TD_OP_GT] = GREATER, [TD_OP_GE] = GREATER | EQUAL,
  };
  td_store_integer(TD_BOOL, call->result, (accepted[call->op] & order_operands(call)) != 0);
}

static void extremum(const scalar_call *call) {
  ordering order = order_operands(call);
  if (order == UNORDERED) {
    double complex first = load_complex(call->from, call->operands[0]);
    choose(call, isnan(creal(first)) || isnan(cimag(first)) ? 0 : 1);
    return;
  }
  if (order == EQUAL && td_dtype_is(call->from, TD_FLOAT))
    order = signbit(load_operand(call, 0)) ? LESS : GREATER;
  choose(call, order == (call->op == TD_OP_MAX ? LESS : GREATER));
}

/* The top bit of a float's encoding, or the bit above it if the format has no sign. */
static uint64_t sign_bit(td_dtype dtype) {
  return UINT64_C(1) << (td_dtypes[dtype].exponent_bits + td_dtypes[dtype].mantissa_bits);
}

static void next_after(const scalar_call *call) {
  double x = load_operand(call, 0), toward = load_operand(call, 1);
  if (isnan(x) || isnan(toward) || x == toward) {
    choose(call, !isnan(x));
    return;
  }
  uint64_t sign = sign_bit(call->to);
  uint64_t code = (uint64_t)td_load_integer(call->from, call->operands[0]);
  if (x == 0)
    code = (toward < 0 ? sign : 0) | 1;
  else
    code = (x < toward) == (x > 0) ? code + 1 : code - 1;
  if (code == sign)
    td_store_float(call->to, call->result, -0.0); /* which some formats lack */
  else
    td_store_integer(call->to, call->result, (int64_t)code);
}

/* Rounds the mantissa to even, then flushes what the narrower exponent cannot hold. */
static void reduce_precision(const scalar_call *call) {
  const td_dtype_info *format = &td_dtypes[call->from];
  int64_t exponent_bits = td_load_integer(TD_I32, call->operands[1]);
  int64_t mantissa_bits = td_load_integer(TD_I32, call->operands[2]);
  double x = load_operand(call, 0);
  if (isnan(x)) {
    td_store_float(call->to, call->result, mantissa_bits > 0 ? x : INFINITY);
    return;
  }
  uint64_t code = (uint64_t)td_load_integer(call->from, call->operands[0]);
  uint64_t sign = code & sign_bit(call->from), magnitude = code ^ sign;
  if (mantissa_bits >= 0 && mantissa_bits < format->mantissa_bits) {
    uint64_t last_kept = UINT64_C(1) << (format->mantissa_bits - mantissa_bits);
    magnitude = (magnitude + last_kept / 2 - !(magnitude & last_kept)) & -last_kept;
  }
  int64_t exponent = (int64_t)(magnitude >> format->mantissa_bits) - format->bias;
  bool narrows = exponent_bits > 0 && exponent_bits < format->exponent_bits;
  int64_t highest = narrows ? (INT64_C(1) << (exponent_bits - 1)) - 1 : INT32_MAX;
  if (exponent > highest || magnitude >= sign_bit(call->from))
    td_store_float(call->to, call->result, copysign(INFINITY, x));
  else if (exponent <= -highest || (magnitude == 0 && sign))
    td_store_float(call->to, call->result, copysign(0, x));
  else
    td_store_integer(call->to, call->result, (int64_t)(sign | magnitude));
}

/* ---- The table ------------------------------------------------------------------------------- */

/* Floats that have no function of their own use the complex one, and whatever is left uses
 * `general`. */
typedef struct {
  uint64_t (*integer)(integers in);
  double (*real1)(double);
  double (*real2)(double, double);
  double complex (*complex1)(double complex);
  double complex (*complex2)(double complex, double complex);
  void (*general)(const scalar_call *call);
} implementation;

#define UNARY(on_integer, on_real, on_complex) \
  { .integer = (on_integer), .real1 = (on_real), .complex1 = (on_complex) }
#define BINARY(on_integer, on_real, on_complex) \
  { .integer = (on_integer), .real2 = (on_real), .complex2 = (on_complex) }

static const implementation implementations[TD_SCALAR_OP_COUNT] = {
    [TD_OP_CONVERT] = {.general = convert},
    [TD_OP_BITCAST] = {.general = bitcast},
    [TD_OP_ABS] = UNARY(integer_abs, fabs, td_complex_abs),
    [TD_OP_NEGATE] = UNARY(integer_negate, real_negate, complex_negate),
    [TD_OP_SIGN] = UNARY(integer_sign, real_sign, td_complex_sign),
    [TD_OP_NOT] = {.integer = integer_not},
    [TD_OP_POPCOUNT] = {.integer = integer_popcount},
    [TD_OP_LEADING_ZEROS] = {.integer = integer_leading_zeros},
    [TD_OP_CEIL] = {.real1 = ceil},
    [TD_OP_FLOOR] = {.real1 = floor},
    [TD_OP_ROUND_AWAY] = {.real1 = round},
    [TD_OP_ROUND_EVEN] = {.real1 = nearbyint},
    [TD_OP_IS_FINITE] = {.general = is_finite},
    [TD_OP_REAL] = {.complex1 = complex_real},
    [TD_OP_IMAG] = {.complex1 = complex_imag},
    [TD_OP_SQRT] = UNARY(NULL, sqrt, csqrt),
    [TD_OP_RSQRT] = UNARY(NULL, real_rsqrt, td_complex_rsqrt),
    [TD_OP_CBRT] = UNARY(NULL, cbrt, complex_cbrt),
    [TD_OP_EXP] = UNARY(NULL, exp, cexp),
    [TD_OP_EXPM1] = UNARY(NULL, expm1, td_complex_expm1),
    [TD_OP_LOG] = UNARY(NULL, log, clog),
    [TD_OP_LOG1P] = UNARY(NULL, log1p, td_complex_log1p),
    [TD_OP_LOG2] = {.real1 = log2},
    [TD_OP_LOG10] = {.real1 = log10},
    [TD_OP_LOGISTIC] = UNARY(NULL, real_logistic, td_complex_logistic),
    [TD_OP_SIN] = UNARY(NULL, sin, csin),
    [TD_OP_COS] = UNARY(NULL, cos, ccos),
    [TD_OP_TAN] = UNARY(NULL, tan, ctan),
    [TD_OP_ASIN] = UNARY(NULL, asin, casin),
    [TD_OP_ACOS] = UNARY(NULL, acos, cacos),
    [TD_OP_ATAN] = UNARY(NULL, atan, catan),
    [TD_OP_SINH] = UNARY(NULL, sinh, csinh),
    [TD_OP_COSH] = UNARY(NULL, cosh, ccosh),
    [TD_OP_TANH] = UNARY(NULL, tanh, ctanh),
    [TD_OP_ASINH] = UNARY(NULL, asinh, casinh),
    [TD_OP_ACOSH] = UNARY(NULL, acosh, cacosh),
    [TD_OP_ATANH] = UNARY(NULL, atanh, catanh),
    [TD_OP_ERF] = {.real1 = erf},
    [TD_OP_ERFC] = {.real1 = erfc},
    [TD_OP_GELU] = {.real1 = real_gelu},
    [TD_OP_SILU] = {.real1 = real_silu},
    [TD_OP_ERF_INV] = {.real1 = td_erf_inverse},
    [TD_OP_LGAMMA] = {.real1 = real_lgamma},
    [TD_OP_DIGAMMA] = {.real1 = td_digamma},
    [TD_OP_BESSEL_I1E] = {.real1 = td_bessel_i1e},
    [TD_OP_ADD] = BINARY(integer_add, real_add, complex_add),
    [TD_OP_SUBTRACT] = BINARY(integer_subtract, real_subtract, complex_subtract),
    [TD_OP_MULTIPLY] = {.integer = integer_multiply,
                        .real2 = real_multiply,
                        .general = complex_multiply},
    [TD_OP_DIVIDE] = BINARY(integer_divide, real_divide, td_complex_divide),
    [TD_OP_REMAINDER] = BINARY(integer_remainder, fmod, NULL),
    [TD_OP_FLOOR_DIVIDE] = {.integer = floor_divide},
    [TD_OP_FLOOR_REMAINDER] = {.integer = floor_remainder},
    [TD_OP_POWER] = BINARY(integer_power, pow, td_complex_power),
    [TD_OP_MAX] = {.general = extremum},
    [TD_OP_MIN] = {.general = extremum},
    [TD_OP_AND] = {.integer = integer_and},
    [TD_OP_OR] = {.integer = integer_or},
    [TD_OP_XOR] = {.integer = integer_xor},
    [TD_OP_SHIFT_LEFT] = {.integer = shift_left},
    [TD_OP_SHIFT_RIGHT_SIGNED] = {.integer = shift_right_signed},
    [TD_OP_SHIFT_RIGHT_LOGICAL] = {.integer = shift_right_logical},
    [TD_OP_THREEFRY] = {.integer = threefry},
    [TD_OP_ATAN2] = BINARY(NULL, atan2, complex_atan2),
    [TD_OP_COMPLEX] = {.general = make_complex},
    [TD_OP_NEXT_AFTER] = {.general = next_after},
    [TD_OP_ZETA] = {.real2 = td_zeta},
    [TD_OP_POLYGAMMA] = {.real2 = td_polygamma},
    [TD_OP_EQ] = {.general = compare},
    [TD_OP_NE] = {.general = compare},
    [TD_OP_LT] = {.general = compare},
    [TD_OP_LE] = {.general = compare},
    [TD_OP_GT] = {.general = compare},
    [TD_OP_GE] = {.general = compare},
    [TD_OP_FMA] = {.general = multiply_add},
    [TD_OP_SELECT] = {.general = select_operand},
    [TD_OP_REDUCE_PRECISION] = {.general = reduce_precision},
};

void td_evaluate_scalar(td_scalar_op op, td_dtype from, td_dtype to, const void *const *operands,
                        void *result) {
  const implementation *row = &implementations[op];
  const void *x = operands[0], *y = operands[td_scalar_ops[op].arity > 1];
  bool is_float = td_dtype_is(from, TD_FLOAT);
  if (row->integer && td_dtype_is(from, TD_BITS)) {
    integers in = {(uint64_t)td_load_integer(from, x), (uint64_t)td_load_integer(from, y),
                   (unsigned)td_dtypes[from].bits, td_dtype_is(from, TD_SIGNED)};
    td_store_integer(to, result, (int64_t)row->integer(in));
  } else if (row->real1 && is_float) {
    td_store_float(to, result, row->real1(td_load_float(from, x)));
  } else if (row->real2 && is_float) {
    td_store_float(to, result, row->real2(td_load_float(from, x), td_load_float(from, y)));
  } else if (row->complex1) {
    store_complex(to, result, row->complex1(load_complex(from, x)));
  } else if (row->complex2) {
    store_complex(to, result, row->complex2(load_complex(from, x), load_complex(from, y)));
  } else {
    row->general(&(scalar_call){op, from, to, operands, result});
  }
}
