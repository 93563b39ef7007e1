/* Rough times for choosing among the ways to run a product. Their unit is that of td_method_cost:
 * one multiplication in an f32 product. */
#ifndef TD_KERNELS_PRODUCT_TIMES_H
#define TD_KERNELS_PRODUCT_TIMES_H

/* Fetching an f32 weight from beyond the caches takes as long as multiplying it with 11 rows. */
#define TD_TIME_PER_WEIGHT_BIT (11.0 / 32)

#endif
