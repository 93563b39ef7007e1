/* What the files of the indexing kernels share, and give to their table. */
#ifndef TD_KERNELS_ISA_INDEXING_EXPORTS_H
#define TD_KERNELS_ISA_INDEXING_EXPORTS_H

#include "engine/kernels/indexing_kernels.h"
#include "engine/kernels/isa/exports.h"

/* For a loop whose turns are independent. Unrolled first, it would need proof of that. */
#if defined(TD_COMPACT_KERNELS)
#define TD_AS_VECTORS
#elif defined(__clang__)
#define TD_AS_VECTORS _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
#else
#define TD_AS_VECTORS _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

void TD_PER_ISA(td_load_indices)(const td_index_load *load);
bool TD_PER_ISA(td_locate)(const td_locating *locating);

td_move_fn TD_PER_ISA(td_copy_runs_8), TD_PER_ISA(td_copy_runs_16), TD_PER_ISA(td_copy_runs_32);
td_move_fn TD_PER_ISA(td_copy_runs_64), TD_PER_ISA(td_copy_runs_128);
extern const td_combining_kernel TD_PER_ISA(td_run_combiners)[];
td_move_fn TD_PER_ISA(td_add_runs_f32), TD_PER_ISA(td_sum_runs);

td_offer_fn TD_PER_ISA(td_offer_f32), TD_PER_ISA(td_offer_f64);

#endif
