/* Thin products in i64. The elements are unsigned so that they may wrap. */
#include "engine/kernels/isa/simd.h"

typedef uint64_t element;
#define MULTIPLY_ADD(a, b, sums) ((a) * (b) + (sums))
enum { SUBTOTAL = 32 };
#include "engine/kernels/isa/tiny_items.h"

const td_thin_kernels TD_PER_ISA(td_thin_i64) = {THIN_KERNELS, TINY_ITEM_KERNEL};
