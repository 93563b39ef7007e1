/* In a quantised program a product's sums are dequantised, perhaps added to a residual that is too,
 * clamped, and quantised again. All of that folds into one scale and one bias for each column, with
 * which the kernel goes straight from sums to bytes. */
#ifndef TD_RUNTIME_STEPS_REQUANTISE_H
#define TD_RUNTIME_STEPS_REQUANTISE_H

#include "engine/runtime/steps/epilogue_matcher.h"
#include "engine/runtime/steps/product.h"

/* What follows the bias: y = clamp(x + (residual - residual_zero) * residual_scale, low, high), and
 * then the byte clamp(round_even(y / divisor * factor + shift), lowest, highest) + zero. */
typedef struct {
  td_node *residual; /* f32, u8 or i8; or NULL */
  double residual_zero, residual_scale;
  double low, high;
  double divisor, factor, shift, lowest, highest, zero;
} td_requantising;

/* Whether that is all the rest of the group, after the product's dequantiser, scale and bias. */
bool td_find_requantising(td_epilogue_matcher m, const td_product *product, td_requantising *found);

/* Rewrites the product's dequantiser and epilogue, and sets its narrowing. */
TD_NODISCARD bool td_fold_requantising(td_planner *planner, const td_requantising *steps,
                                       td_dtype results, td_product *product);

#endif
