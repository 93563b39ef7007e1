#include "engine/kernels/isa/exports.h"
#include "engine/kernels/reduction_kernels.h"

const td_reduction_kernels TD_PER_ISA(td_reduction_kernels) = {0};
