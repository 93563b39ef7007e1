/* Products in f32. */
#include "engine/kernels/isa/simd.h"

typedef float input_type;
typedef float weight_type;
typedef float sum_type;
#define MULTIPLY_ADD td_fma
#include "engine/kernels/isa/tile.h"

void TD_PER_ISA(td_multiply_f32)(const td_panel_call *panel) {
  multiply_panel(panel);
}
