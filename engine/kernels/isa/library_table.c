#include "engine/kernels/isa/exports.h"
#include "engine/kernels/library_kernels.h"

const td_library_kernels TD_PER_ISA(td_library_kernels) = {0};
