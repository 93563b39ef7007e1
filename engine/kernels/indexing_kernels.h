/* Kernels for gathers and scatters. kernels.h has the rules that all kernels keep. */
#ifndef TD_KERNELS_INDEXING_KERNELS_H
#define TD_KERNELS_INDEXING_KERNELS_H

#include "engine/kernels/kernels.h"

typedef struct td_indexing_kernels {
  int placeholder;
} td_indexing_kernels;

#endif
