#include "engine/kernels/isa/reduction_exports.h"

const td_reduction_kernels TD_PER_ISA(td_reduction_kernels) = {
    .pick_32 = &TD_PER_ISA(td_pick_32),
    .pick_64 = &TD_PER_ISA(td_pick_64),
    .sort_few = TD_PER_ISA(td_sort_few),
    .make_keys = TD_PER_ISA(td_make_keys),
    .least_in_columns = TD_PER_ISA(td_least_in_columns),
    .list_up_to = TD_PER_ISA(td_list_up_to),
    .scans = TD_PER_ISA(td_scans),
    .softmax = TD_PER_ISA(td_softmax_rows),
    .normalise = TD_PER_ISA(td_normalise_rows),
    .hardswish = TD_PER_ISA(td_hardswish),
};
