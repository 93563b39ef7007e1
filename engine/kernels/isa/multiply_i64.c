/* Products in i64. The elements are unsigned so that they may wrap. */
#include "engine/kernels/isa/simd.h"

typedef uint64_t input_type;
typedef uint64_t weight_type;
typedef uint64_t sum_type;
#define MULTIPLY_ADD(inputs, weights, sums) ((inputs) * (weights) + (sums))
#define FEW_TILES
#include "engine/kernels/isa/tile.h"

void TD_PER_ISA(td_multiply_i64)(const td_panel_call *panel) {
  multiply_panel(panel);
}
