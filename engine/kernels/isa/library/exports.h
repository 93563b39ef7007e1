/* What the files of this folder give to library_table.c. */
#ifndef TD_KERNELS_ISA_LIBRARY_EXPORTS_H
#define TD_KERNELS_ISA_LIBRARY_EXPORTS_H

#include "engine/kernels/isa/exports.h"
#include "engine/kernels/library_kernels.h"

extern const td_fourier_kernels TD_PER_ISA(td_fourier_f32), TD_PER_ISA(td_fourier_f64);
extern const td_algebra_kernels TD_PER_ISA(td_algebra_f32), TD_PER_ISA(td_algebra_f64);
extern const td_algebra_kernels TD_PER_ISA(td_algebra_c64), TD_PER_ISA(td_algebra_c128);
extern const struct td_quantiser_kernels TD_PER_ISA(td_quantiser);

#endif
