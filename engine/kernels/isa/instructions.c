/* Instructions on a fixed number of elements. Each is a plain loop of constant length, which the
 * compiler turns into a few scalar or vector operations. */
#include <math.h>

#include "engine/base/common.h"
#include "engine/kernels/instruction.h"
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/simd.h"

typedef uint8_t BOOL;
typedef int32_t I32;
typedef uint32_t U32;
typedef int64_t I64;
typedef uint64_t U64;
typedef float F32;
typedef double F64;

/* Defines NAME_1 to NAME_32 from an inlined NAME(self, width), and lists them. */
#define AT_WIDTH(name, width)                                               \
  static const td_instruction *name##_##width(const td_instruction *self) { \
    name(self, width);                                                      \
    return td_go_on(self);                                                  \
  }
#define AT_EACH_WIDTH(name) \
  AT_WIDTH(name, 1)         \
  AT_WIDTH(name, 2) AT_WIDTH(name, 4) AT_WIDTH(name, 8) AT_WIDTH(name, 16) AT_WIDTH(name, 32)
#define WIDTHS(name) \
  { name##_1, name##_2, name##_4, name##_8, name##_16, name##_32 }

/* ---- Scalar ops ------------------------------------------------------------------------------ */

/* These keep NaN and order -0 below +0. Equal numbers differ at most in the sign of a zero. */
#define DEFINE_EXTREMES(T, BITS)                           \
  TD_INLINE T extreme_##T(T a, T b, bool is_max) {         \
    union {                                                \
      T number;                                            \
      BITS bits;                                           \
    } x = {a}, y = {b}, tie;                               \
    tie.bits = is_max ? x.bits & y.bits : x.bits | y.bits; \
    T other = a == b ? tie.number : b;                     \
    bool wins = is_max ? a > b : a < b;                    \
    return (wins | (a != a)) ? a : other;                  \
  }
DEFINE_EXTREMES(F32, U32)
DEFINE_EXTREMES(F64, U64)

TD_INLINE U64 quotient(I64 a, I64 b) {
  if (b == 0)
    return UINT64_MAX;
  return b == -1 ? -(U64)a : (U64)(a / b);
}

TD_INLINE I64 remainder_of(I64 a, I64 b) {
  if (b == 0)
    return a;
  return b == -1 ? 0 : a % b;
}

/* Whether the quotient was rounded up. With a divisor of 0 this follows JAX's formula for //. */
TD_INLINE bool is_rounded_up(I64 a, I64 b) {
  I64 rest = remainder_of(a, b);
  return rest != 0 && (b == 0 || (rest ^ b) < 0);
}

/* op, operand type, result type, whether it ignores the sign, formula of a and b */
/* clang-format off */
#define ORDER(X, T)                                                                        \
  X(LT, T, BOOL, false, a < b)              X(LE, T, BOOL, false, a <= b)                  \
  X(GT, T, BOOL, false, a > b)              X(GE, T, BOOL, false, a >= b)
#define NUMBER(X, T)                                                                       \
  X(ADD, T, T, true, a + b)                 X(SUBTRACT, T, T, true, a - b)                 \
  X(MULTIPLY, T, T, true, (a * b))          X(NEGATE, T, T, true, -a)                      \
  X(EQ, T, BOOL, true, a == b)              X(NE, T, BOOL, true, a != b)
#define LOGIC(X, T)                                                                        \
  X(AND, T, T, true, (a & b))               X(OR, T, T, true, a | b)                       \
  X(XOR, T, T, true, a ^ b)
#define FLOAT(X, T, suffix)                                                                \
  NUMBER(X, T)                              ORDER(X, T)                                    \
  X(DIVIDE, T, T, false, a / b)             X(SQRT, T, T, false, sqrt##suffix(a))          \
  X(ABS, T, T, false, fabs##suffix(a))      X(MAX, T, T, false, extreme_##T(a, b, true))   \
  X(MIN, T, T, false, extreme_##T(a, b, false))
#define WORD(X, T)                                                                         \
  NUMBER(X, T)                              LOGIC(X, T)                                    \
  X(SHIFT_LEFT, T, T, true, b < 8 * sizeof(T) ? a << b : 0)                                \
  X(SHIFT_RIGHT_LOGICAL, T, T, true, b < 8 * sizeof(T) ? a >> b : 0)
#define SIGNED(X, T)                                                                       \
  ORDER(X, T)                                                                              \
  X(SHIFT_RIGHT_SIGNED, T, T, false, a >> td_min((size_t)b, 8 * sizeof(T) - 1))            \
  X(MAX, T, T, false, a > b ? a : b)        X(MIN, T, T, false, a < b ? a : b)
#define CONVERSION(X, from, to) X(CONVERT, from, to, false, a)

#define OPS(X)                                                                             \
  FLOAT(X, F32, f)         FLOAT(X, F64, )          WORD(X, U32)   WORD(X, U64)            \
  SIGNED(X, I32)           SIGNED(X, I64)           LOGIC(X, BOOL)                         \
  X(NOT, BOOL, BOOL, false, a ^ 1)                                                         \
  CONVERSION(X, BOOL, I32) CONVERSION(X, BOOL, I64) CONVERSION(X, BOOL, F32)               \
  CONVERSION(X, I32, I64)  CONVERSION(X, I32, F32)  CONVERSION(X, I32, F64)                \
  CONVERSION(X, I64, I32)  CONVERSION(X, F32, F64)  CONVERSION(X, F64, F32)

/* For one element, these take less time than a vector's worth does. */
#define DIVISION(X, T)                                                                     \
  X(FLOOR_DIVIDE, T, T, false, quotient(a, b) - is_rounded_up(a, b))                       \
  X(FLOOR_REMAINDER, T, T, false, remainder_of(a, b) + (is_rounded_up(a, b) ? b : 0))      \
  X(DIVIDE, T, T, false, quotient(a, b))    X(REMAINDER, T, T, false, remainder_of(a, b))
#define LIBRARY(X, T, suffix)                                                              \
  X(EXP, T, T, false, exp##suffix(a))       X(LOG, T, T, false, log##suffix(a))            \
  X(SIN, T, T, false, sin##suffix(a))       X(COS, T, T, false, cos##suffix(a))            \
  X(POWER, T, T, false, pow##suffix(a, b))
#define SCALAR_OPS(X)                                                                      \
  DIVISION(X, I32)         DIVISION(X, I64)         LIBRARY(X, F32, f)  LIBRARY(X, F64, )  \
  X(SIGN, I32, I32, false, (a > 0) - (a < 0))       X(SIGN, I64, I64, false, (a > 0) - (a < 0))
/* clang-format on */

/* A unary op is given its operand twice. The results go through an array of their own, so that the
 * compiler need not fear that they overlap the operands. */
#define DEFINE_OP(op, from, to, ignores_sign, formula)                          \
  TD_INLINE void op##_##from##_##to(const td_instruction *self, size_t width) { \
    to results[TD_WIDEST_PIECE];                                                \
    for (size_t i = 0; i < width; i++) {                                        \
      from a = ((const from *)self->in[0])[i];                                  \
      __attribute__((unused)) from b = ((const from *)self->in[1])[i];          \
      results[i] = (to)(formula);                                               \
    }                                                                           \
    memcpy(self->out, results, width * sizeof(to));                             \
  }
#define DEFINE_AT_EACH_WIDTH(op, from, to, ...) \
  DEFINE_OP(op, from, to, __VA_ARGS__) AT_EACH_WIDTH(op##_##from##_##to)
#define DEFINE_FOR_ONE(op, from, to, ...) \
  DEFINE_OP(op, from, to, __VA_ARGS__) AT_WIDTH(op##_##from##_##to, 1)
OPS(DEFINE_AT_EACH_WIDTH)
SCALAR_OPS(DEFINE_FOR_ONE)

/* By masks, since a branch on data would often be mispredicted. */
#define DEFINE_SELECT(T)                                                   \
  TD_INLINE void select_##T(const td_instruction *self, size_t width) {    \
    T results[TD_WIDEST_PIECE];                                            \
    for (size_t i = 0; i < width; i++) {                                   \
      T if_true, if_false, mask = (T) - (T)((const BOOL *)self->in[0])[i]; \
      memcpy(&if_true, (const T *)self->in[1] + i, sizeof(T));             \
      memcpy(&if_false, (const T *)self->in[2] + i, sizeof(T));            \
      results[i] = (T)((if_true & mask) | (if_false & ~mask));             \
    }                                                                      \
    memcpy(self->out, results, width * sizeof(T));                         \
  }                                                                        \
  AT_EACH_WIDTH(select_##T)
DEFINE_SELECT(BOOL)
DEFINE_SELECT(U32)
DEFINE_SELECT(U64)

#define AS_ROW(op, from, to, ignores_sign, formula) \
  {TD_OP_##op, TD_##from, TD_##to, ignores_sign, WIDTHS(op##_##from##_##to)},
#define AS_SCALAR_ROW(op, from, to, ignores_sign, formula) \
  {TD_OP_##op, TD_##from, TD_##to, ignores_sign, {op##_##from##_##to##_1}},
#define SELECT_ROW(type, bits) {TD_OP_SELECT, TD_##type, TD_##type, true, WIDTHS(select_##bits)},

static const td_fixed_op ops[] = {OPS(AS_ROW) SCALAR_OPS(AS_SCALAR_ROW) SELECT_ROW(BOOL, BOOL)
                                      SELECT_ROW(U32, U32) SELECT_ROW(F32, U32) SELECT_ROW(U64, U64)
                                          SELECT_ROW(F64, U64){0}};

/* ---- Moving ---------------------------------------------------------------------------------- */

typedef struct {
  uint64_t halves[2];
} bytes_16;

#define DEFINE_MOVES(size, T)                                             \
  TD_INLINE void move_##size(const td_instruction *self, size_t width) {  \
    memcpy(self->out, self->in[0], width * sizeof(T));                    \
  }                                                                       \
  TD_INLINE void splat_##size(const td_instruction *self, size_t width) { \
    T element, results[TD_WIDEST_PIECE];                                  \
    memcpy(&element, self->in[0], sizeof element);                        \
    for (size_t i = 0; i < width; i++)                                    \
      results[i] = element;                                               \
    memcpy(self->out, results, width * sizeof(T));                        \
  }                                                                       \
  AT_EACH_WIDTH(move_##size) AT_EACH_WIDTH(splat_##size)
DEFINE_MOVES(1, uint8_t)
DEFINE_MOVES(2, uint16_t)
DEFINE_MOVES(4, uint32_t)
DEFINE_MOVES(8, uint64_t)
DEFINE_MOVES(16, bytes_16)

/* ---- Products -------------------------------------------------------------------------------- */

#define DEFINE_PRODUCT(T)                                                      \
  TD_INLINE void multiply_##T(const td_instruction *self, size_t width) {      \
    const td_small_product shape = *(const td_small_product *)self->detail;    \
    const T *left = self->in[0], *right = self->in[1];                         \
    for (size_t row = 0; row < shape.rows; row++) {                            \
      T sums[TD_WIDEST_PIECE];                                                 \
      for (size_t i = 0; i < width; i++)                                       \
        sums[i] = 0;                                                           \
      for (size_t k = 0; k < shape.depth; k++) {                               \
        T factor = left[row * shape.depth + k];                                \
        __asm__("" : "+r"(k)); /* so that only the loop below is vectorised */ \
        for (size_t i = 0; i < width; i++)                                     \
          sums[i] += factor * right[k * shape.columns + i];                    \
      }                                                                        \
      memcpy((T *)self->out + row * shape.columns, sums, width * sizeof(T));   \
    }                                                                          \
  }                                                                            \
  AT_EACH_WIDTH(multiply_##T)
DEFINE_PRODUCT(F32)
DEFINE_PRODUCT(F64)

const td_instruction_kernels TD_PER_ISA(td_instruction_kernels) = {
    .ops = ops,
    .moves = {WIDTHS(move_1), WIDTHS(move_2), WIDTHS(move_4), WIDTHS(move_8), WIDTHS(move_16)},
    .splats = {WIDTHS(splat_1), WIDTHS(splat_2), WIDTHS(splat_4), WIDTHS(splat_8),
               WIDTHS(splat_16)},
    .products_f32 = WIDTHS(multiply_F32),
    .products_f64 = WIDTHS(multiply_F64),
};
