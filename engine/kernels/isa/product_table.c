#include "engine/kernels/isa/product_exports.h"

static const td_thin_types thin[] = {
    {TD_F32, TD_F32, &TD_PER_ISA(td_thin_f32)},
    {TD_BF16, TD_F32, &TD_PER_ISA(td_thin_bf16)},
    {TD_F16, TD_F32, &TD_PER_ISA(td_thin_f16)},
    {TD_I8, TD_F32, &TD_PER_ISA(td_thin_i8_in_f32)},
    {TD_U8, TD_F32, &TD_PER_ISA(td_thin_u8_in_f32)},
    {TD_F64, TD_F64, &TD_PER_ISA(td_thin_f64)},
    {TD_I32, TD_I32, &TD_PER_ISA(td_thin_i32)},
    {TD_I8, TD_I32, &TD_PER_ISA(td_thin_i8)},
    {TD_U8, TD_I32, &TD_PER_ISA(td_thin_u8)},
    {TD_I64, TD_I64, &TD_PER_ISA(td_thin_i64)},
    {.kernels = NULL},
};

const td_product_kernels TD_PER_ISA(td_product_kernels) = {
    .thin = thin,
    .multiply_sparse = TD_PER_ISA(td_multiply_sparse),
};
