/* Products of u8 and i8, four terms at a time. The sums are unsigned so that they may wrap. */
#include "engine/kernels/isa/simd.h"

#ifdef TD_HAS_BYTE_PRODUCTS
typedef uint8_t input_type;
typedef int8_t weight_type;
typedef uint32_t sum_type;
#define MULTIPLY_ADD td_add_byte_products
#include "engine/kernels/isa/tile.h"

void TD_PER_ISA(td_multiply_bytes)(const td_panel_call *panel) {
  multiply_panel(panel);
}
#endif
