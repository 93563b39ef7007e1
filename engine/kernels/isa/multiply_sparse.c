/* Products in f32 with a matrix that is mostly zeros. */
#include "engine/kernels/isa/product_exports.h"
#include "engine/kernels/isa/simd.h"

#define FOR_EACH_VECTOR TD_UNROLL for (size_t v = 0; v < VECTORS; v++)

enum { VECTORS = 4, STRIP = VECTORS * TD_LANES };

static void sum_columns(const td_sparse_matrix *matrix, const float *inputs, float *out) {
  const td_nonzero *next = matrix->nonzeros;
  for (size_t column = 0; column < matrix->columns; column++, out += TD_SPARSE_BAND) {
    td_vec sums[VECTORS] = {0};
    for (const td_nonzero *end = matrix->nonzeros + matrix->ends[column]; next != end; next++) {
      const float *term = inputs + (size_t)next->term * TD_SPARSE_BAND;
      FOR_EACH_VECTOR sums[v] =
          td_fma(td_load(term + v * TD_LANES), td_splat(next->value), sums[v]);
    }
    FOR_EACH_VECTOR td_store(out + v * TD_LANES, sums[v]);
  }
}

static void multiply_by_zeros(size_t terms, const float *inputs, float *out) {
  td_vec sums[VECTORS] = {0};
  for (size_t term = 0; term < terms; term++, inputs += TD_SPARSE_BAND)
    FOR_EACH_VECTOR sums[v] = td_fma(td_load(inputs + v * TD_LANES), td_splat(0), sums[v]);
  FOR_EACH_VECTOR td_store(out + v * TD_LANES, sums[v]);
}

void TD_PER_ISA(td_multiply_sparse)(const td_sparse_matrix *matrix, const float *inputs, float *out,
                                    float *by_zeros) {
  for (size_t row = 0; row < TD_SPARSE_BAND; row += STRIP) {
    multiply_by_zeros(matrix->terms, inputs + row, by_zeros + row);
    sum_columns(matrix, inputs + row, out + row);
  }
}
