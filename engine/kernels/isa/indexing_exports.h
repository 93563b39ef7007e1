/* What the files of isa/ give to the table of indexing kernels. */
#ifndef TD_KERNELS_ISA_INDEXING_EXPORTS_H
#define TD_KERNELS_ISA_INDEXING_EXPORTS_H

#include "engine/kernels/indexing_kernels.h"
#include "engine/kernels/isa/exports.h"

void TD_PER_ISA(td_load_indices)(int32_t *indices, size_t count, td_dtype dtype, const void *from,
                                 const int32_t *offsets);
bool TD_PER_ISA(td_locate)(const td_locating *locating);

td_move_fn TD_PER_ISA(td_copy_runs_8), TD_PER_ISA(td_copy_runs_16), TD_PER_ISA(td_copy_runs_32);
td_move_fn TD_PER_ISA(td_copy_runs_64), TD_PER_ISA(td_copy_runs_128);
extern const td_combining_kernel TD_PER_ISA(td_run_combiners)[];
td_move_fn TD_PER_ISA(td_sum_runs);

td_offer_fn TD_PER_ISA(td_offer_f32), TD_PER_ISA(td_offer_f64);

#endif
