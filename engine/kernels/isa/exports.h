/* What the files of isa/ give to its tables. Each name gets the instruction set as a suffix. */
#ifndef TD_KERNELS_ISA_EXPORTS_H
#define TD_KERNELS_ISA_EXPORTS_H

#include "engine/kernels/kernels.h"

#define TD_JOIN_(name, isa) name##_##isa
#define TD_JOIN(name, isa) TD_JOIN_(name, isa)
#define TD_PER_ISA(name) TD_JOIN(name, TD_ISA)

extern const td_kernels TD_PER_ISA(td_kernels);
extern const struct td_product_kernels TD_PER_ISA(td_product_kernels);
extern const struct td_indexing_kernels TD_PER_ISA(td_indexing_kernels);
extern const struct td_reduction_kernels TD_PER_ISA(td_reduction_kernels);
extern const struct td_library_kernels TD_PER_ISA(td_library_kernels);
extern const struct td_instruction_kernels TD_PER_ISA(td_instruction_kernels);
extern const struct td_shuffle_kernels TD_PER_ISA(td_shuffle_kernels);

extern const td_block_kernel TD_PER_ISA(td_float_ops)[];
extern const td_block_kernel TD_PER_ISA(td_f64_ops)[];
extern const td_block_kernel TD_PER_ISA(td_functions)[];
extern const td_block_kernel TD_PER_ISA(td_complex_ops)[];
extern const td_block_kernel TD_PER_ISA(td_integer_ops)[];
extern const td_block_kernel TD_PER_ISA(td_divisions)[];
extern const td_block_kernel TD_PER_ISA(td_conversions)[];
extern const td_compound_kernel TD_PER_ISA(td_compounds)[];
extern const td_block_kernel TD_PER_ISA(td_row_reductions)[];
void TD_PER_ISA(td_threefry)(const td_block_call *block);
void TD_PER_ISA(td_add_rows)(float *totals, const td_matrix *rows);

void TD_PER_ISA(td_depthwise)(const struct td_strip *strip);
void TD_PER_ISA(td_measure_pixels)(const float *const *pixels, size_t count, const float *scales,
                                   size_t channels, float *magnitudes);
void TD_PER_ISA(td_to_points)(size_t size, const float *const *pixels, size_t channels,
                              float *points);
void TD_PER_ISA(td_from_points)(const td_square *square);
void TD_PER_ISA(td_transpose)(void *out, ptrdiff_t out_stride, const td_matrix *in);

void TD_PER_ISA(td_blend_rows)(const td_blend *blend);
void TD_PER_ISA(td_find_cells)(int32_t *cells, const td_matrix *points, const td_grid *grid);

/* A bit for each input that is a splat. */
static inline unsigned td_splats_in(const td_block_call *block, size_t arity) {
  unsigned splats = 0;
  for (size_t i = 0; i < arity; i++)
    splats |= (unsigned)block->in[i].splat << i;
  return splats;
}

static inline const void *td_input_row(const td_block_call *block, size_t input, size_t row) {
  return (const char *)block->in[input].data + (ptrdiff_t)row * block->in[input].row_stride;
}

static inline void *td_output_row(const td_block_call *block, size_t row) {
  return (char *)block->out + (ptrdiff_t)row * block->out_stride;
}

#endif
