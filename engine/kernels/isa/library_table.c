#include "engine/kernels/isa/library/exports.h"

const td_library_kernels TD_PER_ISA(td_library_kernels) = {
    .fourier = {[TD_F32] = &TD_PER_ISA(td_fourier_f32), [TD_F64] = &TD_PER_ISA(td_fourier_f64)},
    .algebra = {[TD_F32] = &TD_PER_ISA(td_algebra_f32),
                [TD_F64] = &TD_PER_ISA(td_algebra_f64),
                [TD_C64] = &TD_PER_ISA(td_algebra_c64),
                [TD_C128] = &TD_PER_ISA(td_algebra_c128)},
    .quantiser = &TD_PER_ISA(td_quantiser),
};
