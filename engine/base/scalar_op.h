/* The operations on single elements that every dialect's elementwise ops lower to. They mean what
 * they mean in StableHLO and CHLO. Where that leaves a choice they do as XLA does:
 *
 *   - integers wrap; x / 0 has all bits set, x % 0 is x, and lowest / -1 is lowest;
 *   - a shift by the width or more, taken as unsigned, shifts everything out;
 *   - MAX and MIN return NaN if either operand is one, and order -0 below +0;
 *   - CONVERT from float to integer truncates and saturates, and makes NaN 0.
 *
 * Neither dialect has the following, but the simplify pass recognises their formulas:
 *
 *   - GELU is x * erfc(-x / sqrt(2)) / 2, and SILU is x * logistic(x);
 *   - FLOOR_DIVIDE is DIVIDE, less 1 if that leaves a remainder whose sign is not the divisor's,
 * and FLOOR_REMAINDER is what it leaves: Python's // and %;
 *   - THREEFRY is td_threefry of a key and a counter, and is made for u64 only.
 */
#ifndef TD_BASE_SCALAR_OP_H
#define TD_BASE_SCALAR_OP_H

#include "engine/base/dtype.h"

typedef enum {
  TD_GIVES_SAME, /* the operands' type */
  TD_GIVES_BOOL,
  TD_GIVES_PART,    /* td_dtype_part of the operand's */
  TD_GIVES_COMPLEX, /* the complex type with such parts */
  TD_GIVES_CHOSEN,  /* whatever the builder is told */
} td_result_rule;

/* Operands share one type, except that SELECT's first is a boolean, and that REDUCE_PRECISION's
 * second and third, the exponent and mantissa bits to keep, are i32. BITCAST keeps the width.
 *
 * kind, name, operand count, operand classes, result */
#define TD_SCALAR_OPS(X)                                             \
  X(CONVERT, "convert", 1, TD_ANY_CLASS, CHOSEN)                     \
  X(BITCAST, "bitcast", 1, TD_ANY_CLASS, CHOSEN)                     \
  X(ABS, "abs", 1, TD_NUMBER, PART)                                  \
  X(NEGATE, "negate", 1, TD_NUMBER, SAME)                            \
  X(SIGN, "sign", 1, TD_NUMBER, SAME)                                \
  X(NOT, "not", 1, TD_BITS, SAME)                                    \
  X(POPCOUNT, "popcount", 1, TD_INTEGER, SAME)                       \
  X(LEADING_ZEROS, "leading_zeros", 1, TD_INTEGER, SAME)             \
  X(CEIL, "ceil", 1, TD_FLOAT, SAME)                                 \
  X(FLOOR, "floor", 1, TD_FLOAT, SAME)                               \
  X(ROUND_AWAY, "round_away", 1, TD_FLOAT, SAME)                     \
  X(ROUND_EVEN, "round_even", 1, TD_FLOAT, SAME)                     \
  X(IS_FINITE, "is_finite", 1, TD_FLOAT, BOOL)                       \
  X(REAL, "real", 1, TD_INEXACT, PART)                               \
  X(IMAG, "imag", 1, TD_INEXACT, PART)                               \
  X(SQRT, "sqrt", 1, TD_INEXACT, SAME)                               \
  X(RSQRT, "rsqrt", 1, TD_INEXACT, SAME)                             \
  X(CBRT, "cbrt", 1, TD_INEXACT, SAME)                               \
  X(EXP, "exp", 1, TD_INEXACT, SAME)                                 \
  X(EXPM1, "expm1", 1, TD_INEXACT, SAME)                             \
  X(LOG, "log", 1, TD_INEXACT, SAME)                                 \
  X(LOG1P, "log1p", 1, TD_INEXACT, SAME)                             \
  X(LOG2, "log2", 1, TD_FLOAT, SAME)                                 \
  X(LOG10, "log10", 1, TD_FLOAT, SAME)                               \
  X(LOGISTIC, "logistic", 1, TD_INEXACT, SAME)                       \
  X(SIN, "sin", 1, TD_INEXACT, SAME)                                 \
  X(COS, "cos", 1, TD_INEXACT, SAME)                                 \
  X(TAN, "tan", 1, TD_INEXACT, SAME)                                 \
  X(ASIN, "asin", 1, TD_INEXACT, SAME)                               \
  X(ACOS, "acos", 1, TD_INEXACT, SAME)                               \
  X(ATAN, "atan", 1, TD_INEXACT, SAME)                               \
  X(SINH, "sinh", 1, TD_INEXACT, SAME)                               \
  X(COSH, "cosh", 1, TD_INEXACT, SAME)                               \
  X(TANH, "tanh", 1, TD_INEXACT, SAME)                               \
  X(ASINH, "asinh", 1, TD_INEXACT, SAME)                             \
  X(ACOSH, "acosh", 1, TD_INEXACT, SAME)                             \
  X(ATANH, "atanh", 1, TD_INEXACT, SAME)                             \
  X(ERF, "erf", 1, TD_FLOAT, SAME)                                   \
  X(ERFC, "erfc", 1, TD_FLOAT, SAME)                                 \
  X(GELU, "gelu", 1, TD_FLOAT, SAME)                                 \
  X(SILU, "silu", 1, TD_FLOAT, SAME)                                 \
  X(ERF_INV, "erf_inv", 1, TD_FLOAT, SAME)                           \
  X(LGAMMA, "lgamma", 1, TD_FLOAT, SAME)                             \
  X(DIGAMMA, "digamma", 1, TD_FLOAT, SAME)                           \
  X(BESSEL_I1E, "bessel_i1e", 1, TD_FLOAT, SAME)                     \
  X(ADD, "add", 2, TD_ANY_CLASS, SAME)                               \
  X(SUBTRACT, "subtract", 2, TD_NUMBER, SAME)                        \
  X(MULTIPLY, "multiply", 2, TD_ANY_CLASS, SAME)                     \
  X(DIVIDE, "divide", 2, TD_NUMBER, SAME)                            \
  X(REMAINDER, "remainder", 2, TD_INTEGER | TD_FLOAT, SAME)          \
  X(FLOOR_DIVIDE, "floor_divide", 2, TD_SIGNED, SAME)                \
  X(FLOOR_REMAINDER, "floor_remainder", 2, TD_SIGNED, SAME)          \
  X(POWER, "power", 2, TD_NUMBER, SAME)                              \
  X(MAX, "max", 2, TD_ANY_CLASS, SAME)                               \
  X(MIN, "min", 2, TD_ANY_CLASS, SAME)                               \
  X(AND, "and", 2, TD_BITS, SAME)                                    \
  X(OR, "or", 2, TD_BITS, SAME)                                      \
  X(XOR, "xor", 2, TD_BITS, SAME)                                    \
  X(SHIFT_LEFT, "shift_left", 2, TD_INTEGER, SAME)                   \
  X(SHIFT_RIGHT_SIGNED, "shift_right_signed", 2, TD_INTEGER, SAME)   \
  X(SHIFT_RIGHT_LOGICAL, "shift_right_logical", 2, TD_INTEGER, SAME) \
  X(THREEFRY, "threefry", 2, TD_UNSIGNED, SAME)                      \
  X(ATAN2, "atan2", 2, TD_INEXACT, SAME)                             \
  X(COMPLEX, "complex", 2, TD_FLOAT, COMPLEX)                        \
  X(NEXT_AFTER, "next_after", 2, TD_FLOAT, SAME)                     \
  X(ZETA, "zeta", 2, TD_FLOAT, SAME)                                 \
  X(POLYGAMMA, "polygamma", 2, TD_FLOAT, SAME)                       \
  X(EQ, "eq", 2, TD_ANY_CLASS, BOOL)                                 \
  X(NE, "ne", 2, TD_ANY_CLASS, BOOL)                                 \
  X(LT, "lt", 2, TD_ANY_CLASS, BOOL)                                 \
  X(LE, "le", 2, TD_ANY_CLASS, BOOL)                                 \
  X(GT, "gt", 2, TD_ANY_CLASS, BOOL)                                 \
  X(GE, "ge", 2, TD_ANY_CLASS, BOOL)                                 \
  X(FMA, "fma", 3, TD_FLOAT, SAME)                                   \
  X(SELECT, "select", 3, TD_ANY_CLASS, SAME)                         \
  X(REDUCE_PRECISION, "reduce_precision", 3, TD_FLOAT, SAME)

#define TD_AS_SCALAR_OP(kind, ...) TD_OP_##kind,
typedef enum { TD_SCALAR_OPS(TD_AS_SCALAR_OP) TD_SCALAR_OP_COUNT } td_scalar_op;
#undef TD_AS_SCALAR_OP

typedef struct {
  const char *name;
  size_t arity;
  td_dtype_class classes;
  td_result_rule result;
} td_scalar_op_info;

extern const td_scalar_op_info td_scalar_ops[TD_SCALAR_OP_COUNT];

/* Whether combining many elements with op makes a sum that needs subtotals to stay accurate. */
static inline bool td_is_inexact_sum(td_scalar_op op, td_dtype dtype) {
  return op == TD_OP_ADD && td_dtype_is(dtype, TD_INEXACT);
}

#endif
