/* The thin kernels on bytes, besides those that product_exports.h names. */
#ifndef TD_KERNELS_ISA_THIN_EXPORTS_H
#define TD_KERNELS_ISA_THIN_EXPORTS_H

#include "engine/kernels/isa/product_exports.h"

extern const td_thin_kernels TD_PER_ISA(td_thin_u8);
extern const td_thin_kernels TD_PER_ISA(td_thin_i8_in_f32), TD_PER_ISA(td_thin_u8_in_f32);

#endif
