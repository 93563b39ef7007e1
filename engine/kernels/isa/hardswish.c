/* Hardswish in one pass, where its ops would take four. */
#include "engine/kernels/isa/sweep.h"

#include "engine/kernels/isa/reduction_exports.h"

#define SIXTH (1.0F / 6)

/* x is a sum with 3 or 0.5, and so never -0, which a maximum would have to turn into 0. */
TD_INLINE td_vec clamp(td_vec x, float high) {
  return td_at_most(td_splat(high), td_at_least(td_splat(0), x));
}

#define SPELLINGS(X)                                \
  X(DIVIDING_PRODUCT, (a * clamp(a + 3, 6)) / 6)    \
  X(SCALING_PRODUCT, (a * clamp(a + 3, 6)) * SIXTH) \
  X(DIVIDING_GATE, (clamp(a + 3, 6) / 6) * a)       \
  X(SCALING_GATE, (clamp(a + 3, 6) * SIXTH) * a)    \
  X(SCALING_INPUT, clamp((a * SIXTH) + 0.5F, 1) * a)

#define AS_SWEEP(spelling, formula) \
  DEFINE_SWEEP(hardswish_##spelling, F32, LONG, formula, SWEEP_TYPES(1, F32, F32))
SPELLINGS(AS_SWEEP)

#define AS_ENTRY(spelling, formula) [TD_HARDSWISH_##spelling] = hardswish_##spelling,
td_block_fn *const TD_PER_ISA(td_hardswish)[TD_HARDSWISH_SPELLINGS] = {SPELLINGS(AS_ENTRY)};
