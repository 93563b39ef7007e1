/* Products in complex128. */
#include "engine/kernels/isa/simd.h"

/* Of two vectors, the first's imaginary parts and the second's real parts in turn. */
#if defined(TD_ISA_AVX512)
#define CROSSED_PARTS 1, 8, 3, 10, 5, 12, 7, 14
#elif defined(TD_ISA_AVX2)
#define CROSSED_PARTS 1, 4, 3, 6
#else
#define CROSSED_PARTS 1, 2
#endif

static inline td_f64_vec times_i(td_f64_vec z) {
  return __builtin_shufflevector(-z, z, CROSSED_PARTS);
}

typedef double input_type;
typedef double weight_type;
typedef double sum_type;
#define MULTIPLY_ADD td_fma_f64
#define TIMES_I times_i
#define FEW_TILES
#include "engine/kernels/isa/tile.h"

void TD_PER_ISA(td_multiply_c128)(const td_panel_call *panel) {
  multiply_complex_panel(panel);
}
