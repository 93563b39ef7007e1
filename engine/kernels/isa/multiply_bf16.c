/* Products of bf16, two terms at a time. */
#include "engine/kernels/isa/simd.h"

#ifdef TD_HAS_BF16_PRODUCTS
typedef td_bf16_bits input_type;
typedef td_bf16_bits weight_type;
typedef float sum_type;
#define MULTIPLY_ADD td_add_bf16_products
#include "engine/kernels/isa/tile.h"

void TD_PER_ISA(td_multiply_bf16)(const td_panel_call *panel) {
  multiply_panel(panel);
}
#endif
