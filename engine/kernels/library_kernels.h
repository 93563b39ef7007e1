/* Kernels under the library routines. kernels.h has the rules that all kernels keep. */
#ifndef TD_KERNELS_LIBRARY_KERNELS_H
#define TD_KERNELS_LIBRARY_KERNELS_H

#include "engine/kernels/kernels.h"

typedef struct td_library_kernels {
  int placeholder;
} td_library_kernels;

#endif
