/* Whether a convolution in f32 is quicker by Winograd's method. */
#ifndef TD_PASSES_WINOGRAD_CHOICE_H
#define TD_PASSES_WINOGRAD_CHOICE_H

#include "engine/graph/graph.h"

/* The side of the squares of results with which the method is fastest for a node, or 0 if the node
 * is faster without it. */
size_t td_choose_winograd(const td_node *node);

/* The share of a product's direct time that is left with that choice: 1 without the method. */
double td_winograd_share(const td_node *node);

#endif
