#include <stdint.h>

typedef int32_t key_type;
#include "engine/kernels/isa/pick.h"

const td_pick_kernels TD_PER_ISA(td_pick_32) = {pick_in_rows, pick_in_columns};
