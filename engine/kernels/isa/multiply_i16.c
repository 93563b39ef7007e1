/* Products of i16, two terms at a time. The sums are unsigned so that they may wrap. */
#include "engine/kernels/isa/simd.h"

typedef int16_t input_type;
typedef int16_t weight_type;
typedef uint32_t sum_type;
#define MULTIPLY_ADD td_add_i16_products
#include "engine/kernels/isa/tile.h"

void TD_PER_ISA(td_multiply_i16)(const td_panel_call *panel) {
  multiply_panel(panel);
}
