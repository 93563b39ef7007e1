#include "engine/kernels/isa/product_exports.h"

#define QUOTE_(word) #word
#define QUOTE(word) QUOTE_(word)

const td_kernels TD_PER_ISA(td_kernels) = {
    .isa = QUOTE(TD_ISA),
    .float_ops = TD_PER_ISA(td_float_ops),
    .f64_ops = TD_PER_ISA(td_f64_ops),
    .functions = TD_PER_ISA(td_functions),
    .complex_ops = TD_PER_ISA(td_complex_ops),
    .integer_ops = TD_PER_ISA(td_integer_ops),
    .divisions = TD_PER_ISA(td_divisions),
    .conversions = TD_PER_ISA(td_conversions),
    .compounds = TD_PER_ISA(td_compounds),
    .row_reductions = TD_PER_ISA(td_row_reductions),
    .add_rows = TD_PER_ISA(td_add_rows),
    .product_methods = TD_PER_ISA(td_product_methods),
    .depthwise = TD_PER_ISA(td_depthwise),
    .measure_pixels = TD_PER_ISA(td_measure_pixels),
    .to_points = TD_PER_ISA(td_to_points),
    .from_points = TD_PER_ISA(td_from_points),
    .blend_rows = TD_PER_ISA(td_blend_rows),
    .find_cells = TD_PER_ISA(td_find_cells),
    .transpose = TD_PER_ISA(td_transpose),
    .products = &TD_PER_ISA(td_product_kernels),
    .indexing = &TD_PER_ISA(td_indexing_kernels),
    .reductions = &TD_PER_ISA(td_reduction_kernels),
    .library = &TD_PER_ISA(td_library_kernels),
    .instructions = &TD_PER_ISA(td_instruction_kernels),
    .shuffles = &TD_PER_ISA(td_shuffle_kernels),
};
