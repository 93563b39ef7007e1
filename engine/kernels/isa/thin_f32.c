/* Thin products in f32. */
#include "engine/kernels/isa/simd.h"

typedef float element;
#define MULTIPLY_ADD td_fma
enum { SUBTOTAL = 32 };
#include "engine/kernels/isa/tiny_items.h"

const td_thin_kernels TD_PER_ISA(td_thin_f32) = {THIN_KERNELS, TINY_ITEM_KERNEL,
                                                 .carry = TD_PER_ISA(td_carry_sums_f32)};
