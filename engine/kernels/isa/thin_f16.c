/* Thin products with a right operand in f16, and sums in f32. */
#include "engine/kernels/isa/narrow_floats.h"

TD_INLINE td_vec widen(td_bits x) {
#ifdef TD_HAS_F16_CONVERSIONS
  return td_f16_to_f32(x);
#else
  return td_decode_narrow(td_extend(x, sizeof(uint16_t), sizeof(float), false),
                          TD_NARROW_FORMAT(5, 10, 15, IEEE));
#endif
}

typedef uint16_t operand;
typedef float element;
#define WIDEN widen
#define MULTIPLY_ADD td_fma
enum { SUBTOTAL = 32 };
#include "engine/kernels/isa/thin.h"

const td_thin_kernels TD_PER_ISA(td_thin_f16) = {THIN_KERNELS,
                                                 .carry = TD_PER_ISA(td_carry_sums_f32)};
