#include "engine/kernels/isa/indexing_exports.h"

const td_indexing_kernels TD_PER_ISA(td_indexing_kernels) = {
    .load_indices = TD_PER_ISA(td_load_indices),
    .locate = TD_PER_ISA(td_locate),
    .copy = {TD_PER_ISA(td_copy_runs_8), TD_PER_ISA(td_copy_runs_16), TD_PER_ISA(td_copy_runs_32),
             TD_PER_ISA(td_copy_runs_64), TD_PER_ISA(td_copy_runs_128)},
    .combiners = TD_PER_ISA(td_run_combiners),
    .sum_runs = TD_PER_ISA(td_sum_runs),
    .offer_f32 = TD_PER_ISA(td_offer_f32),
    .offer_f64 = TD_PER_ISA(td_offer_f64),
};
