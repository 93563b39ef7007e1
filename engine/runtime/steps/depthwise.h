/* What a chain needs of a depthwise convolution, beyond what all products offer. */
#ifndef TD_RUNTIME_STEPS_DEPTHWISE_H
#define TD_RUNTIME_STEPS_DEPTHWISE_H

#include "engine/runtime/steps/product.h"

/* Makes a product of td_depthwise_kind, on dense images of two axes, read line y of its input where
 * line y % lines would lie. Only for planning. */
void td_read_input_from_ring(td_product *product, size_t lines);

#endif
