/* Thin products in f64. */
#include "engine/kernels/isa/simd.h"

typedef double element;
#define MULTIPLY_ADD td_fma_f64
enum { SUBTOTAL = 16 };
#include "engine/kernels/isa/tiny_items.h"

const td_thin_kernels TD_PER_ISA(td_thin_f64) = {THIN_KERNELS, TINY_ITEM_KERNEL,
                                                 .carry = TD_PER_ISA(td_carry_sums_f64)};
