/* Elementwise kernels that compute in f32. The other functions of f32 are in functions.c. */
#include "engine/kernels/isa/sweep.h"

#include "engine/kernels/isa/vector_math.h"

TD_INLINE td_vec sign(td_vec x) {
  return td_select(td_abs(x) > 0, td_with_sign_of(td_splat(1), x), x);
}

TD_INLINE td_vec round_away(td_vec x) {
  td_vec whole = td_floor(td_abs(x));
  return td_with_sign_of(td_select(td_abs(x) - whole >= 0.5F, whole + 1.0F, whole), x);
}

/* Unlike td_fma, this rounds once on every instruction set. */
TD_INLINE td_vec exact_fma(td_vec a, td_vec b, td_vec c) {
#ifdef TD_HAS_FMA
  return td_fma(a, b, c);
#else
  for (int lane = 0; lane < TD_LANES; lane++)
    a[lane] = fmaf(a[lane], b[lane], c[lane]);
  return a;
#endif
}

#define FLOAT_OPS(X)                                           \
  X(ABS, 1, F32, F32, F32, BRIEF, td_abs(a))                   \
  X(NEGATE, 1, F32, F32, F32, BRIEF, -a)                       \
  X(SIGN, 1, F32, F32, F32, BRIEF, sign(a))                    \
  X(CEIL, 1, F32, F32, F32, BRIEF, -td_floor(-a))              \
  X(FLOOR, 1, F32, F32, F32, BRIEF, td_floor(a))               \
  X(ROUND_AWAY, 1, F32, F32, F32, BRIEF, round_away(a))        \
  X(ROUND_EVEN, 1, F32, F32, F32, LONG, td_round_even(a))      \
  X(IS_FINITE, 1, F32, F32, BOOL, BRIEF, td_abs(a) < INFINITY) \
  X(SQRT, 1, F32, F32, F32, BRIEF, td_sqrt(a))                 \
  X(RSQRT, 1, F32, F32, F32, BRIEF, 1.0F / td_sqrt(a))         \
  X(EXP, 1, F32, F32, F32, LONG, td_exp(a))                    \
  X(EXPM1, 1, F32, F32, F32, LONG, td_expm1(a))                \
  X(LOG, 1, F32, F32, F32, LONG, td_log(a))                    \
  X(LOG1P, 1, F32, F32, F32, LONG, td_log1p(a))                \
  X(LOGISTIC, 1, F32, F32, F32, LONG, td_logistic(a))          \
  X(TANH, 1, F32, F32, F32, LONG, td_tanh(a))                  \
  X(ERF, 1, F32, F32, F32, LONG, td_erf(a))                    \
  X(ERFC, 1, F32, F32, F32, LONG, td_erfc(a))                  \
  X(GELU, 1, F32, F32, F32, LONG, td_gelu(a))                  \
  X(SILU, 1, F32, F32, F32, LONG, td_silu(a))                  \
  X(ADD, 2, F32, F32, F32, HOT, a + b)                         \
  X(SUBTRACT, 2, F32, F32, F32, HOT, a - b)                    \
  X(MULTIPLY, 2, F32, F32, F32, HOT, (a * b))                  \
  X(DIVIDE, 2, F32, F32, F32, HOT, a / b)                      \
  X(MAX, 2, F32, F32, F32, HOT, td_maximum(a, b))              \
  X(MIN, 2, F32, F32, F32, HOT, td_minimum(a, b))              \
  X(FMA, 3, F32, F32, F32, BRIEF, exact_fma(a, b, c))          \
  EQUALITY(X, F32)                                             \
  ORDER(X, F32)

FLOAT_OPS(AS_KERNEL)

const td_block_kernel TD_PER_ISA(td_float_ops)[] = {FLOAT_OPS(AS_ROW){0}};
