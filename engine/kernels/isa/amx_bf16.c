/* Products of bf16 on AMX, 32 terms at a time. */
#include "engine/kernels/isa/simd.h"
#include "engine/kernels/isa/simd_amx.h"

#ifdef TD_HAS_AMX
typedef td_bf16_bits input_type;
typedef float sum_type;
#define ADD_PRODUCTS TD_AMX_ADD_BF16_PRODUCTS
#include "engine/kernels/isa/amx_multiply.h"

void TD_PER_ISA(td_multiply_amx_bf16)(const td_panel_call *panel) {
  multiply_on_tiles(panel);
}
#endif
