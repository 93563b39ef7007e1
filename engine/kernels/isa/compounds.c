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

#define MULTIPLY_ADD(X, T, pace) X(multiply_add, 3, T, T, pace, a * b + c, TD_OP_MULTIPLY, TD_OP_ADD)

#define CLAMP(X, T, maximum, minimum)                                               \
  X(clamp, 3, T, T, BRIEF, minimum(maximum(a, b), c), TD_OP_MAX, TD_OP_MIN)

#define LARGER(x, y) TD_CHOOSE((x) > (y), x, y)
#define SMALLER(x, y) TD_CHOOSE((x) < (y), x, y)

#define COMPOUNDS(X)                                                              \
  QUANTISERS(X, U8, 0, UINT8_MAX)                                                 \
  QUANTISERS(X, I8, INT8_MIN, INT8_MAX)                                           \
  MULTIPLY_ADD(X, F32, HOT)                                                       \
  MULTIPLY_ADD(X, F64, LONG)                                                      \
  MULTIPLY_ADD(X, U16, BRIEF)                                                     \
  MULTIPLY_ADD(X, U32, BRIEF)                                                     \
  MULTIPLY_ADD(X, U64, BRIEF)                                                     \
  CLAMP(X, F32, td_maximum, td_minimum)                                           \
  CLAMP(X, I32, LARGER, SMALLER)                                                  \
  X(exp_difference, 2, F32, F32, HOT, td_exp(a - b), TD_OP_SUBTRACT, TD_OP_EXP)
/* clang-format on */

#define AS_COMPOUND(name, count, from, to, pace, formula, ...) \
  DEFINE_SWEEP(name##_to_##to, from, pace, formula, SWEEP_TYPES(ADD, count, from, to))
COMPOUNDS(AS_COMPOUND)

#define AS_COMPOUND_ROW(name, count, from, to, pace, formula, ...) \
  {{__VA_ARGS__}, TD_COUNT_OF(((td_scalar_op[]){__VA_ARGS__})), TD_##from, TD_##to, name##_to_##to},
const td_compound_kernel TD_PER_ISA(td_compounds)[] = {COMPOUNDS(AS_COMPOUND_ROW){.run = NULL}};
