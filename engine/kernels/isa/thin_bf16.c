/* Thin products with a right operand in bf16, and sums in f32. */
#include "engine/kernels/isa/simd_lanes.h"

TD_INLINE td_vec widen(td_bits x) {
  return (td_vec)(td_extend(x, sizeof(uint16_t), sizeof(float), false) << 16);
}

typedef uint16_t operand;
typedef float element;
#define WIDEN widen
#define MULTIPLY_ADD td_fma
enum { SUBTOTAL = 32 };
#include "engine/kernels/isa/thin.h"

const td_thin_kernels TD_PER_ISA(td_thin_bf16) = {THIN_KERNELS,
                                                  .carry = TD_PER_ISA(td_carry_sums_f32)};
