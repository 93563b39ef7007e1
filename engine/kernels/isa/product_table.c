#include "engine/kernels/isa/exports.h"
#include "engine/kernels/product_kernels.h"

const td_product_kernels TD_PER_ISA(td_product_kernels) = {0};
