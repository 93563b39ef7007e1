/* Elementwise kernels that are plain loops, for the compiler to vectorise where it can: integers,
 * booleans, f64, conversions, and the rarer f32 functions of the C library. */
#include <math.h>
#include <string.h>

#include "engine/kernels/isa/exports.h"

typedef uint8_t BOOL, U8;
typedef int8_t I8;
typedef uint16_t U16, BF16, F16;
typedef int16_t I16;
typedef int32_t I32;
typedef uint32_t U32;
typedef int64_t I64;
typedef uint64_t U64;
typedef float F32;
typedef double F64;

static inline F32 from_bits(U32 bits) {
  F32 x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static inline U32 bits_of(F32 x) {
  U32 bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

/* Drops the low bits, rounding to the nearest and ties to even. */
static inline U32 round_off(U32 bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static inline BF16 round_to_bf16(F32 x) {
  return (BF16)(isnan(x) ? bits_of(x) >> 16 | 0x7fc0 : round_off(bits_of(x), 16));
}

/* The exponents' biases differ by this. f16's subnormals are multiples of 2^-24. */
enum { F16_BIAS_GAP = (127 - 15) << 23, F16_INFINITY = 0x7c00, F16_SMALLEST_NORMAL = 0x400 };

static inline F32 widen_f16(F16 x) {
  I32 size = x & 0x7fff;
  U32 normal = ((U32)size << 13) + (size >= F16_INFINITY ? 2 * F16_BIAS_GAP : F16_BIAS_GAP);
  U32 bits = size < F16_SMALLEST_NORMAL ? bits_of((F32)size * 0x1p-24F) : normal;
  return from_bits(bits | (U32)(x & 0x8000) << 16);
}

static inline F16 round_to_f16(F32 x) {
  F32 size = fabsf(x);
  U32 subnormal = bits_of(size + 0.5F) - bits_of(0.5F); /* the sum's last place is 2^-24 */
  U32 finite = size < 0x1p-14F ? subnormal : round_off(bits_of(size) - F16_BIAS_GAP, 13);
  U32 not_finite = isnan(x) ? 0x7e00 : F16_INFINITY;
  U32 bits = size < 0x1p16F ? finite : not_finite;
  return (F16)(bits | (bits_of(x) >> 16 & 0x8000));
}

static inline I32 saturate_i32(F32 x) {
  if (x >= 0x1p31F)
    return INT32_MAX;
  if (x <= -0x1p31F)
    return INT32_MIN;
  return isnan(x) ? 0 : (I32)x;
}

static inline F64 maximum_f64(F64 a, F64 b) {
  return a > b || isnan(a) || (a == b && signbit(b)) ? a : b;
}

static inline I64 saturate_i64(F64 x) {
  if (x >= 0x1p63)
    return INT64_MAX;
  if (x <= -0x1p63)
    return INT64_MIN;
  return isnan(x) ? 0 : (I64)x;
}

static inline U64 divide_i64(I64 a, I64 b) {
  if (b == 0)
    return UINT64_MAX;
  return b == -1 ? -(U64)a : (U64)(a / b);
}

/* op, operand type, result type, formula of a and b. kernels.c says which types stand in for
 * others, such as unsigned for signed wherever the bits come out the same. */
#define ORDER(X, T) \
  X(LT, T, BOOL, a < b) X(LE, T, BOOL, a <= b) X(GT, T, BOOL, a > b) X(GE, T, BOOL, a >= b)
#define EQUALITY(X, T) X(EQ, T, BOOL, a == b) X(NE, T, BOOL, a != b)
#define ARITHMETIC(X, T) X(ADD, T, T, a + b) X(SUBTRACT, T, T, a - b) X(MULTIPLY, T, T, (a * b))
#define LOGIC(X, T) X(AND, T, T, (a & b)) X(OR, T, T, a | b) X(XOR, T, T, a ^ b) EQUALITY(X, T)
#define RANKING(X, T) ORDER(X, T) X(MAX, T, T, a > b ? a : b) X(MIN, T, T, a < b ? a : b)
#define WORD(X, T)                                    \
  ARITHMETIC(X, T)                                    \
  LOGIC(X, T)                                         \
  RANKING(X, T)                                       \
  X(SHIFT_LEFT, T, T, b < 8 * sizeof(T) ? a << b : 0) \
  X(SHIFT_RIGHT_LOGICAL, T, T, b < 8 * sizeof(T) ? a >> b : 0)

/* clang-format off */
#define BINARY_OPS(X)                                                            \
  LOGIC(X, BOOL) WORD(X, U32) WORD(X, U64) RANKING(X, I32) RANKING(X, I64)       \
  ARITHMETIC(X, F64) EQUALITY(X, F64) ORDER(X, F64)                              \
  X(DIVIDE, I64, I64, divide_i64(a, b))                                          \
  X(REMAINDER, I64, I64, (U64)a - divide_i64(a, b) * (U64)b)                     \
  X(DIVIDE, F64, F64, a / b)              X(XOR, U8, U8, a ^ b)                  \
  X(MAX, F64, F64, maximum_f64(a, b))     X(MIN, F64, F64, -maximum_f64(-a, -b)) \
  X(POWER, F32, F32, pow((F64)a, b))          X(POWER, F64, F64, pow(a, b))

#define UNARY_OPS(X)                                                                \
  X(NOT, BOOL, BOOL, !a)                  X(IS_FINITE, F32, BOOL, isfinite(a) != 0) \
  X(FLOOR, F32, F32, floorf(a))           X(CEIL, F32, F32, ceilf(a))               \
  X(ROUND_AWAY, F32, F32, roundf(a))                                                \
  X(LOG, F32, F32, logf(a))               X(LOG1P, F32, F32, log1pf(a))             \
  X(SIN, F32, F32, sinf(a))               X(COS, F32, F32, cosf(a))                 \
  X(EXPM1, F32, F32, expm1f(a))           X(NEGATE, F64, F64, -a)                   \
  X(ABS, F64, F64, fabs(a))               X(SQRT, F64, F64, sqrt(a))                \
  X(EXP, F64, F64, exp(a))                X(LOG, F64, F64, log(a))                  \
  X(LOG2, F32, F32, log2((F64)a))         X(LOG10, F32, F32, log10((F64)a))         \
  X(LOG2, F64, F64, log2(a))              X(LOG10, F64, F64, log10(a))              \
  X(BITCAST, U32, U32, a)                 X(BITCAST, U64, U64, a)                   \
  X(CONVERT, BOOL, I32, a)                X(CONVERT, BOOL, I64, a)                  \
  X(CONVERT, F32, I64, saturate_i64(a))   X(CONVERT, F64, I64, saturate_i64(a))     \
  X(CONVERT, I64, F64, a)                                                           \
  X(CONVERT, BOOL, F32, a)                X(CONVERT, U8, F32, a)                    \
  X(CONVERT, I8, F32, a)                  X(CONVERT, I8, I32, a)                    \
  X(CONVERT, U8, I32, a)                  X(CONVERT, I32, BOOL, a != 0)             \
  X(CONVERT, I64, BOOL, a != 0)           X(CONVERT, I32, I64, a)                   \
  X(CONVERT, I64, I32, a)                 X(CONVERT, I32, F32, a)                   \
  X(CONVERT, I64, F32, a)                 X(CONVERT, F32, I32, saturate_i32(a))     \
  X(CONVERT, F32, F64, a)                 X(CONVERT, F64, F32, a)                   \
  X(CONVERT, I8, I16, a)                  X(CONVERT, U8, I16, a)                    \
  X(CONVERT, I32, I16, a)                 X(CONVERT, I32, I8, a)                    \
  X(CONVERT, F16, F32, widen_f16(a))      X(CONVERT, F32, F16, round_to_f16(a))     \
  X(CONVERT, F32, BF16, round_to_bf16(a))                                           \
  X(CONVERT, BF16, F32, from_bits((U32)a << 16))                                    \
  X(CONVERT, I32, U8, a)                  X(BITCAST, U8, U8, a)

#define TERNARY_OPS(X) X(FMA, F32, F32, fmaf(a, b, c)) X(FMA, F64, F64, fma(a, b, c))

#define SELECTS(X) X(U8) X(U16) X(U64)
/* clang-format on */

/* A splat has only a first column. */
static inline size_t column_in(unsigned splats, size_t input, size_t column) {
  return splats >> input & 1 ? 0 : column;
}

#define ELEMENT(type, input) \
  ((const type *)td_input_row(&block, input, row))[column_in(splats, input, column)]

#define LOOP(which_are_splats, result, ...)                     \
  for (size_t row = 0; row < block.rows; row++)                 \
    for (size_t column = 0; column < block.columns; column++) { \
      const unsigned splats = which_are_splats;                 \
      __VA_ARGS__;                                              \
      ((result *)td_output_row(&block, row))[column] = value;   \
    }

/* Only a loop that knows which inputs are splats can be vectorised. */
#define KERNEL(name, arity, ...)                  \
  static void name(const td_block_call *shared) { \
    const td_block_call block = *shared;          \
    unsigned found = td_splats_in(&block, arity); \
    if (found == 0) {                             \
      LOOP(0, __VA_ARGS__)                        \
    } else if ((arity) == 2 && found == 2) {      \
      LOOP(2, __VA_ARGS__)                        \
    } else {                                      \
      LOOP(found, __VA_ARGS__)                    \
    }                                             \
  }

#define AS_UNARY(op, from, to, formula) \
  KERNEL(op##_##from##_##to, 1, to, from a = ELEMENT(from, 0); to value = (to)(formula))
#define AS_BINARY(op, from, to, formula)                                                  \
  KERNEL(op##_##from##_##to, 2, to, from a = ELEMENT(from, 0); from b = ELEMENT(from, 1); \
         to value = (to)(formula))
#define AS_TERNARY(op, from, to, formula)                                                 \
  KERNEL(op##_##from##_##to, 3, to, from a = ELEMENT(from, 0); from b = ELEMENT(from, 1); \
         from c = ELEMENT(from, 2); to value = (to)(formula))
#define AS_SELECT(type)          \
  KERNEL(SELECT_##type, 3, type, \
         type value = ELEMENT(BOOL, 0) ? ELEMENT(type, 1) : ELEMENT(type, 2))

UNARY_OPS(AS_UNARY)
BINARY_OPS(AS_BINARY)
TERNARY_OPS(AS_TERNARY)
SELECTS(AS_SELECT)

#define AS_ROW(op, from, to, formula) {TD_OP_##op, TD_##from, TD_##to, op##_##from##_##to},
#define AS_SELECT_ROW(type) {TD_OP_SELECT, TD_##type, TD_##type, SELECT_##type},

const td_block_kernel TD_PER_ISA(td_plain_ops)[] = {
    UNARY_OPS(AS_ROW) BINARY_OPS(AS_ROW) TERNARY_OPS(AS_ROW) SELECTS(AS_SELECT_ROW){0}};
