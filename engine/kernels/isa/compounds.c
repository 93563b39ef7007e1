/* Short chains of cheap ops, for which a pass over the block would cost more than the arithmetic.
 */
#include "engine/kernels/isa/sweep.h"

#include "engine/kernels/isa/vector_math.h"

/* name, operand count, operand type, result type, pace, formula of a, b and c, ops */
/* clang-format off */
#define QUANTISERS(X, T, lowest, highest)                                                     \
  X(round_and_shift, 3, F32, T, HOT, td_saturate(td_round_even(a / b) + c, lowest, highest),  \
    TD_OP_DIVIDE, TD_OP_ROUND_EVEN, TD_OP_ADD, TD_OP_CONVERT)                                 \
  X(shift_and_round, 3, F32, T, HOT, td_saturate(td_round_even(a / b + c), lowest, highest),  \
    TD_OP_DIVIDE, TD_OP_ADD, TD_OP_ROUND_EVEN, TD_OP_CONVERT)                                 \
  X(round_quotient, 2, F32, T, HOT, td_saturate(td_round_even(a / b), lowest, highest),       \
    TD_OP_DIVIDE, TD_OP_ROUND_EVEN, TD_OP_CONVERT)

/* Two ops, the first on a and b and the second on that and c. */
#define PAIR(X, T, pace, first, second, formula) \
  X(first##_##second, 3, T, T, pace, formula, TD_OP_##first, TD_OP_##second)

/* Polynomials, interpolation and scaling. */
#define ARITHMETIC(X, T, pace)                          \
  PAIR(X, T, pace, MULTIPLY, ADD, a * b + c)            \
  PAIR(X, T, BRIEF, MULTIPLY, SUBTRACT, a * b - c)      \
  PAIR(X, T, BRIEF, MULTIPLY, MULTIPLY, (a * b * c))    \
  PAIR(X, T, BRIEF, ADD, ADD, a + b + c)                \
  PAIR(X, T, BRIEF, ADD, MULTIPLY, (a + b) * c)         \
  PAIR(X, T, pace, SUBTRACT, MULTIPLY, (a - b) * c)

#define SHIFTED(shift, T) (a shift (b & (8 * sizeof(T) - 1)) & (T##_LANES)(b < 8 * sizeof(T)))

/* Hashes, generators, and fields that are packed into words. */
#define BIT_MIXERS(X, T)                                              \
  PAIR(X, T, BRIEF, MULTIPLY, ADD, a * b + c)                         \
  PAIR(X, T, BRIEF, SHIFT_LEFT, XOR, SHIFTED(<<, T) ^ c)              \
  PAIR(X, T, BRIEF, SHIFT_LEFT, OR, SHIFTED(<<, T) | c)               \
  PAIR(X, T, BRIEF, SHIFT_RIGHT_LOGICAL, XOR, SHIFTED(>>, T) ^ c)     \
  PAIR(X, T, BRIEF, SHIFT_RIGHT_LOGICAL, OR, SHIFTED(>>, T) | c)      \
  PAIR(X, T, BRIEF, SHIFT_RIGHT_LOGICAL, AND, (SHIFTED(>>, T) & c))

#define LARGER(x, y) TD_CHOOSE((x) > (y), x, y)
#define SMALLER(x, y) TD_CHOOSE((x) < (y), x, y)

#define COMPOUNDS(X)                                                              \
  QUANTISERS(X, U8, 0, UINT8_MAX)                                                 \
  QUANTISERS(X, I8, INT8_MIN, INT8_MAX)                                           \
  ARITHMETIC(X, F32, HOT)                                                         \
  ARITHMETIC(X, F64, BRIEF)                                                       \
  BIT_MIXERS(X, U32)                                                              \
  BIT_MIXERS(X, U64)                                                              \
  PAIR(X, U16, BRIEF, MULTIPLY, ADD, a * b + c)                                   \
  PAIR(X, F32, BRIEF, MAX, MIN, td_minimum(td_maximum(a, b), c))                  \
  PAIR(X, I32, BRIEF, MAX, MIN, SMALLER(LARGER(a, b), c))                         \
  X(shift_and_narrow, 2, U16, U8, BRIEF, SHIFTED(>>, U16),                        \
    TD_OP_SHIFT_RIGHT_LOGICAL, TD_OP_CONVERT)                                     \
  X(exp_difference, 2, F32, F32, HOT, td_exp(a - b), TD_OP_SUBTRACT, TD_OP_EXP)

/* Fixed-point arithmetic on pixels and samples, which first widens a. */
#define WIDENING_PRODUCTS(X, from, to)                                            \
  X(from##_multiply_add, 3, from, to, BRIEF, a * b + c,                           \
    TD_OP_CONVERT, TD_OP_MULTIPLY, TD_OP_ADD)                                     \
  X(from##_multiply, 2, from, to, BRIEF, (a * b), TD_OP_CONVERT, TD_OP_MULTIPLY)
#define WIDENING(X) \
  WIDENING_PRODUCTS(X, U8, U16) WIDENING_PRODUCTS(X, U8, U32) WIDENING_PRODUCTS(X, I16, U32)
/* clang-format on */

#define AS_COMPOUND(name, count, from, to, pace, formula, ...) \
  DEFINE_SWEEP(name##_to_##to, from, pace, formula, SWEEP_TYPES(count, from, to))
#define AS_WIDENING(name, count, from, to, pace, formula, ...)                  \
  DEFINE_SWEEP(name##_to_##to, to, pace, formula, SWEEP_TYPES(count, from, to), \
               .widens_only_first = true)
COMPOUNDS(AS_COMPOUND)
WIDENING(AS_WIDENING)

#define AS_COMPOUND_ROW(name, count, from, to, pace, formula, ...) \
  {{__VA_ARGS__}, TD_COUNT_OF(((td_scalar_op[]){__VA_ARGS__})), TD_##from, TD_##to, name##_to_##to},
const td_compound_kernel TD_PER_ISA(td_compounds)[] = {WIDENING(AS_COMPOUND_ROW)
                                                           COMPOUNDS(AS_COMPOUND_ROW){.run = NULL}};
