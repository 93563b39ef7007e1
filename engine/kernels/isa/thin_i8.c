/* Thin products with a right operand in i8, and sums in i32. Those are unsigned, to wrap. */
#include "engine/kernels/isa/simd_lanes.h"

TD_INLINE td_bits widen(td_bits x) {
  return td_extend(x, sizeof(int8_t), sizeof(int32_t), true);
}

typedef int8_t operand;
typedef uint32_t element;
#define WIDEN widen
#define MULTIPLY_ADD(a, b, sums) ((a) * (b) + (sums))
enum { SUBTOTAL = 32 };
#include "engine/kernels/isa/thin.h"

const td_thin_kernels TD_PER_ISA(td_thin_i8) = {THIN_KERNELS};
