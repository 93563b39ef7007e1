#include "engine/kernels/indexing_kernels.h"
#include "engine/kernels/isa/exports.h"

const td_indexing_kernels TD_PER_ISA(td_indexing_kernels) = {0};
