/* Thin products with a right operand in u8, and sums in f32. */
#include "engine/kernels/isa/simd_lanes.h"

TD_INLINE td_vec widen(td_bits x) {
  return __builtin_convertvector((td_mask)td_extend(x, sizeof(uint8_t), sizeof(int32_t), false),
                                 td_vec);
}

typedef uint8_t operand;
typedef float element;
#define WIDEN widen
#define MULTIPLY_ADD td_fma
enum { SUBTOTAL = 32 };
#include "engine/kernels/isa/thin.h"

const td_thin_kernels TD_PER_ISA(td_thin_u8_in_f32) = {THIN_KERNELS,
                                                       .carry = TD_PER_ISA(td_carry_sums_f32)};
