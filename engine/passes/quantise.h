/* What the two files of the quantise pass share: quantise.c restates products, and quantise_cost.c
 * says which. */
#ifndef TD_PASSES_QUANTISE_H
#define TD_PASSES_QUANTISE_H

#include "engine/passes/rewrite.h"

/* Whether each sum reads one row of inputs: a contraction's do, and a pointwise convolution's. */
bool td_sums_within_rows(const td_node *product);

/* Whether an f32 product with constant weights would be clearly faster on bytes, although its
 * inputs must first be quantised. Only one request's shapes and the table of methods decide. */
bool td_gains_by_quantising(const td_rewriter *rewriter, const td_node *product);

#endif
