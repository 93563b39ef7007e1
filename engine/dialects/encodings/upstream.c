/* MLIR's own dialects and torch-mlir's. Their attributes are text, so only properties need a table.
 * Those come in the order of their names, and the newest release's layout is first. */
#include "engine/dialects/encodings/encodings.h"

#define SEGMENTS(count) "operandSegmentSizes:" #count
#define FUNCTION(no_inline) \
  "arg_attrs? function_type " no_inline "res_attrs? sym_name sym_visibility?"

static const td_op_encoding func_ops[] = {
    {"call", "arg_attrs? callee no_inline? res_attrs? | arg_attrs? callee res_attrs? | "
             "callee no_inline? | callee"},
    {"func", FUNCTION("no_inline? ") " dlti? | " FUNCTION("no_inline? ") " | " FUNCTION("")},
};

static const td_op_encoding cf_ops[] = {
    {"assert", "msg"},
    {"cond_br", "branch_weights? " SEGMENTS(3) " | " SEGMENTS(3)},
    {"switch", "case_operand_segments case_values? " SEGMENTS(3)},
};

static const td_op_encoding arith_ops[] = {
    {"addf convertf divf mulf subf", "fastmath? roundingmode? | fastmath?"},
    {"truncf", "fastmath? roundingmode? | roundingmode?"},
    {"scaling_truncf", "fastmath? roundingmode?"},
    {"extf flush_denormals maxf maximumf maxnumf minf minimumf minnumf negf remf scaling_extf",
     "fastmath?"},
    {"addi muli shli subi trunci", "overflowFlags?"},
    {"divsi divui shrsi shrui", "isExact?"},
    {"extui index_castui uitofp", "nonNeg?"},
    {"cmpf", "fastmath? predicate | predicate"},
    {"cmpi", "predicate"},
    {"constant", "value"},
};

static const td_op_encoding affine_ops[] = {{"apply max min", "map"}};

static const td_op_encoding math_ops[] = {{"fma", "fastmath? roundingmode? | fastmath?"},
                                          {"*", "fastmath?"}};

static const td_op_encoding complex_ops[] = {{"constant", "value"}, {"*", "fastmath?"}};

#define SLICE " static_offsets static_sizes static_strides"

static const td_op_encoding tensor_ops[] = {
    {"collapse_shape", "reassociation"},
    {"concat", "dim"},
    {"expand_shape", "reassociation static_output_shape | reassociation"},
    {"extract_slice", SEGMENTS(4) SLICE},
    {"insert_slice parallel_insert_slice", SEGMENTS(5) SLICE},
    {"gather", "gather_dims unique?"},
    {"scatter", "scatter_dims unique?"},
    {"pad", "nofold? " SEGMENTS(3) " static_high static_low"},
    {"pack", "inner_dims_pos " SEGMENTS(4) " outer_dims_perm? static_inner_tiles"},
    {"unpack", "inner_dims_pos outer_dims_perm? static_inner_tiles"},
};

#define INS_AND_OUTS SEGMENTS(2)

static const td_op_encoding linalg_ops[] = {
    {"generic", "doc? indexing_maps iterator_types library_call? " INS_AND_OUTS},
    {"broadcast reduce", "dimensions"},
    {"transpose", "permutation"},
    {"index", "dim"},
    {"softmax", "dimension"},
    {"winograd_*", "fmr | m r"},
    {"pack", "inner_dims_pos " SEGMENTS(4) " outer_dims_perm? static_inner_tiles"},
    {"unpack", "inner_dims_pos outer_dims_perm? static_inner_tiles"},
    {"contract", "cast? indexing_maps " INS_AND_OUTS},
    {"elementwise", "indexing_maps? kind " INS_AND_OUTS},
    {"elemwise_binary elemwise_unary", "cast? fun? " INS_AND_OUTS},
    {"matmul", "cast? indexing_maps? " INS_AND_OUTS " | cast? " INS_AND_OUTS},
    {"batch_matmul batch_reduce_matmul",
     "cast? indexing_maps? " INS_AND_OUTS " | indexing_maps? " INS_AND_OUTS " | " INS_AND_OUTS},
    {"copy matmul_transpose_*", "cast? " INS_AND_OUTS},
    {"conv_1d_* conv_2d_* conv_3d_* depthwise_* pooling_*", "dilations? " INS_AND_OUTS " strides?"},
    {"*", INS_AND_OUTS},
};

static const td_op_encoding scf_ops[] = {
    {"execute_region", "no_inline?"},
    {"for", "unsignedCmp?"},
    {"forall", "mapping? " SEGMENTS(4) " staticLowerBound staticStep staticUpperBound"},
    {"index_switch", "cases"},
    {"parallel", SEGMENTS(4)},
};

static const td_op_encoding shape_ops[] = {
    {"broadcast meet", "error?"}, {"const_shape", "shape"}, {"const_size", "value"},
    {"const_witness", "passing"}, {"cstr_require", "msg"},
};

static const td_op_encoding ml_program_ops[] = {
    {"global", "is_mutable? sym_name sym_visibility? type value?"},
    {"global_*", "global"},
};

static const td_op_encoding tm_tensor_ops[] = {
    {"attention", INS_AND_OUTS " scale? | " INS_AND_OUTS},
    {"scan", "dimension inclusive " INS_AND_OUTS},
    {"scatter", "dimension_map " INS_AND_OUTS " unique_indices?"},
    {"sort topk", "dimension " INS_AND_OUTS},
};

#define PROPERTIES_OF(dialect) \
  (&(const td_dialect_encoding){.name = #dialect, TD_OPS(dialect##_ops)})

const td_dialect_encoding *const td_known_encodings[] = {
    &td_vhlo_encoding,        &td_stablehlo_encoding, &td_chlo_encoding,
    &td_sdy_encoding,         &td_quant_encoding,     PROPERTIES_OF(func),
    PROPERTIES_OF(cf),        PROPERTIES_OF(arith),   PROPERTIES_OF(math),
    PROPERTIES_OF(complex),   PROPERTIES_OF(tensor),  PROPERTIES_OF(linalg),
    PROPERTIES_OF(scf),       PROPERTIES_OF(shape),   PROPERTIES_OF(ml_program),
    PROPERTIES_OF(tm_tensor), PROPERTIES_OF(affine),  NULL,
};
