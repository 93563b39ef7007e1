/* What the files of isa/ give to the tables of product methods and thin kernels. */
#ifndef TD_KERNELS_ISA_PRODUCT_EXPORTS_H
#define TD_KERNELS_ISA_PRODUCT_EXPORTS_H

#include "engine/kernels/isa/exports.h"
#include "engine/kernels/product_kernels.h"

void TD_PER_ISA(td_multiply_f32)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_f64)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_c64)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_c128)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_i32)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_i64)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_bf16)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_i16)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_bytes)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_sparse)(const td_sparse_matrix *matrix, const float *inputs, float *out,
                                    float *by_zeros);
void TD_PER_ISA(td_stream_f32)(const td_panel_call *panel, const td_narrow_block *block);
void TD_PER_ISA(td_stream_f16)(const td_panel_call *panel, const td_narrow_block *block);
void TD_PER_ISA(td_stream_bf16)(const td_panel_call *panel, const td_narrow_block *block);
void TD_PER_ISA(td_stream_codes)(const td_panel_call *panel, const td_narrow_block *block);
void TD_PER_ISA(td_widen_f16)(float *out, const td_narrow_block *block);
void TD_PER_ISA(td_widen_bf16)(float *out, const td_narrow_block *block);
void TD_PER_ISA(td_widen_codes)(float *out, const td_narrow_block *block);
void TD_PER_ISA(td_widen_column)(float *out, const td_narrow_block *block, size_t column);
void TD_PER_ISA(td_pack_16)(void *panel, size_t width, const td_matrix *weights);
void TD_PER_ISA(td_pack_32)(void *panel, size_t width, const td_matrix *weights);
void TD_PER_ISA(td_pack_64)(void *panel, size_t width, const td_matrix *weights);
void TD_PER_ISA(td_pack_128)(void *panel, size_t width, const td_matrix *weights);
void TD_PER_ISA(td_pack_pairs)(void *panel, size_t width, const td_matrix *weights);
void TD_PER_ISA(td_pack_bytes)(void *panel, size_t width, const td_matrix *weights);
void TD_PER_ISA(td_unpack_16)(const void *panel, size_t width, const td_writable_matrix *weights);
void TD_PER_ISA(td_unpack_32)(const void *panel, size_t width, const td_writable_matrix *weights);
void TD_PER_ISA(td_unpack_64)(const void *panel, size_t width, const td_writable_matrix *weights);
void TD_PER_ISA(td_unpack_128)(const void *panel, size_t width, const td_writable_matrix *weights);
void TD_PER_ISA(td_unpack_pairs)(const void *panel, size_t width,
                                 const td_writable_matrix *weights);
void TD_PER_ISA(td_unpack_bytes)(const void *panel, size_t width,
                                 const td_writable_matrix *weights);
void TD_PER_ISA(td_carry_sums_f32)(void *totals, void *sums, size_t count, bool is_last);
void TD_PER_ISA(td_carry_sums_f64)(void *totals, void *sums, size_t count, bool is_last);
void TD_PER_ISA(td_carry_sums_c64)(void *totals, void *sums, size_t count, bool is_last);
void TD_PER_ISA(td_carry_sums_c128)(void *totals, void *sums, size_t count, bool is_last);

extern const td_product_method TD_PER_ISA(td_product_methods)[];
extern const td_thin_kernels TD_PER_ISA(td_thin_f32), TD_PER_ISA(td_thin_f64);
extern const td_thin_kernels TD_PER_ISA(td_thin_i32), TD_PER_ISA(td_thin_i64);
extern const td_thin_kernels TD_PER_ISA(td_thin_bf16), TD_PER_ISA(td_thin_f16);
extern const td_thin_kernels TD_PER_ISA(td_thin_i8), TD_PER_ISA(td_thin_u8);
extern const td_thin_kernels TD_PER_ISA(td_thin_i8_in_f32), TD_PER_ISA(td_thin_u8_in_f32);

#endif
