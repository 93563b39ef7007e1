/* Elementwise kernels of f64 arithmetic, and of the functions that networks use. */
#include "engine/kernels/isa/sweep.h"

#include "engine/kernels/isa/vector_math_f64.h"

TD_INLINE td_f64_vec sign(td_f64_vec x) {
  return TD_CHOOSE(td_abs_f64(x) > 0, td_with_sign_of_f64(td_splat_f64(1), x), x);
}

TD_INLINE td_f64_vec round_away(td_f64_vec x) {
  td_f64_vec whole = td_floor_f64(td_abs_f64(x));
  return td_with_sign_of_f64(TD_CHOOSE(td_abs_f64(x) - whole >= 0.5, whole + 1.0, whole), x);
}

/* Unlike td_fma_f64, this rounds once on every instruction set. */
TD_INLINE td_f64_vec exact_fma(td_f64_vec a, td_f64_vec b, td_f64_vec c) {
#ifdef TD_HAS_FMA
  return td_fma_f64(a, b, c);
#else
  return (td_f64_vec){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
#endif
}

#define F64_OPS(X)                                                 \
  X(ABS, 1, F64, F64, F64, BRIEF, td_abs_f64(a))                   \
  X(NEGATE, 1, F64, F64, F64, BRIEF, -a)                           \
  X(SIGN, 1, F64, F64, F64, BRIEF, sign(a))                        \
  X(CEIL, 1, F64, F64, F64, BRIEF, -td_floor_f64(-a))              \
  X(FLOOR, 1, F64, F64, F64, BRIEF, td_floor_f64(a))               \
  X(ROUND_AWAY, 1, F64, F64, F64, BRIEF, round_away(a))            \
  X(ROUND_EVEN, 1, F64, F64, F64, BRIEF, td_round_even_f64(a))     \
  X(IS_FINITE, 1, F64, F64, BOOL, BRIEF, td_abs_f64(a) < INFINITY) \
  X(SQRT, 1, F64, F64, F64, RARE, td_sqrt_f64(a))                  \
  X(RSQRT, 1, F64, F64, F64, RARE, 1.0 / td_sqrt_f64(a))           \
  X(EXP, 1, F64, F64, F64, LONG, td_exp_f64(a))                    \
  X(LOG, 1, F64, F64, F64, LONG, td_log_f64(a))                    \
  X(LOGISTIC, 1, F64, F64, F64, LONG, td_logistic_f64(a))          \
  X(SILU, 1, F64, F64, F64, RARE, (a * td_logistic_f64(a)))        \
  X(TANH, 1, F64, F64, F64, LONG, td_tanh_f64(a))                  \
  X(ADD, 2, F64, F64, F64, BRIEF, a + b)                           \
  X(SUBTRACT, 2, F64, F64, F64, BRIEF, a - b)                      \
  X(MULTIPLY, 2, F64, F64, F64, BRIEF, (a * b))                    \
  X(DIVIDE, 2, F64, F64, F64, BRIEF, a / b)                        \
  X(MAX, 2, F64, F64, F64, BRIEF, td_maximum_f64(a, b))            \
  X(MIN, 2, F64, F64, F64, BRIEF, td_minimum_f64(a, b))            \
  X(FMA, 3, F64, F64, F64, BRIEF, exact_fma(a, b, c))              \
  EQUALITY(X, F64)                                                 \
  ORDER(X, F64)

F64_OPS(AS_KERNEL)

const td_block_kernel TD_PER_ISA(td_f64_ops)[] = {F64_OPS(AS_ROW){0}};
