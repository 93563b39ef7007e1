/* Products in f64. */
#include "engine/kernels/isa/simd.h"

typedef double input_type;
typedef double weight_type;
typedef double sum_type;
#define MULTIPLY_ADD td_fma_f64
#include "engine/kernels/isa/tile.h"

void TD_PER_ISA(td_multiply_f64)(const td_panel_call *panel) {
  multiply_panel(panel);
}
