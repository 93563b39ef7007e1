/* Products in complex64. */
#include "engine/kernels/isa/simd.h"

static inline td_vec times_i(td_vec z) {
  typedef uint64_t pairs __attribute__((vector_size(TD_VECTOR_BYTES)));
  return (td_vec)(((pairs)z << 32 | (pairs)z >> 32) ^ 0x80000000U);
}

typedef float input_type;
typedef float weight_type;
typedef float sum_type;
#define MULTIPLY_ADD td_fma
#define TIMES_I times_i
#define FEW_TILES
#include "engine/kernels/isa/tile.h"

void TD_PER_ISA(td_multiply_c64)(const td_panel_call *panel) {
  multiply_complex_panel(panel);
}
