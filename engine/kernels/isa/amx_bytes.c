/* Products of u8 and i8 on AMX, 64 terms at a time. The sums are unsigned so that they may wrap. */
#include "engine/kernels/isa/simd.h"
#include "engine/kernels/isa/simd_amx.h"

#ifdef TD_HAS_AMX
typedef uint8_t input_type;
typedef uint32_t sum_type;
#define ADD_PRODUCTS TD_AMX_ADD_BYTE_PRODUCTS
#include "engine/kernels/isa/amx_multiply.h"

void TD_PER_ISA(td_multiply_amx_bytes)(const td_panel_call *panel) {
  multiply_on_tiles(panel);
}
#endif
