/* Kernels for picking, sorting, windows and scans. kernels.h has the rules that all kernels keep.
 */
#ifndef TD_KERNELS_REDUCTION_KERNELS_H
#define TD_KERNELS_REDUCTION_KERNELS_H

#include "engine/kernels/kernels.h"

typedef struct td_reduction_kernels {
  int placeholder;
} td_reduction_kernels;

#endif
