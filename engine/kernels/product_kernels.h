/* Kernels for products that are too thin to pack. kernels.h has the rules that all kernels keep. */
#ifndef TD_KERNELS_PRODUCT_KERNELS_H
#define TD_KERNELS_PRODUCT_KERNELS_H

#include "engine/kernels/kernels.h"

typedef struct td_product_kernels {
  int placeholder;
} td_product_kernels;

#endif
