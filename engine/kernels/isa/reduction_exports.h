/* What the files of isa/ give to the table of reduction_kernels.h. */
#ifndef TD_KERNELS_ISA_REDUCTION_EXPORTS_H
#define TD_KERNELS_ISA_REDUCTION_EXPORTS_H

#include "engine/kernels/isa/exports.h"
#include "engine/kernels/reduction_kernels.h"

extern const td_pick_kernels TD_PER_ISA(td_pick_32);
extern const td_pick_kernels TD_PER_ISA(td_pick_64);
extern const td_scan_kernel TD_PER_ISA(td_scans)[];
extern td_block_fn *const TD_PER_ISA(td_hardswish)[TD_HARDSWISH_SPELLINGS];

void TD_PER_ISA(td_sort_few)(const td_sort_entry *entries, size_t count, td_sort_entry *sorted);
void TD_PER_ISA(td_make_keys)(const td_ranking *ranking, const void *elements, size_t count,
                              int32_t *keys);
void TD_PER_ISA(td_least_in_columns)(const int32_t *keys, size_t rows, size_t columns,
                                     int32_t *least);
size_t TD_PER_ISA(td_list_up_to)(const int32_t *keys, size_t count, int32_t bound, size_t first,
                                 td_sort_entry *entries);
void TD_PER_ISA(td_softmax_rows)(const td_row_call *call);
void TD_PER_ISA(td_normalise_rows)(const td_row_call *call);

#endif
