/* Contractions and convolutions, both as one indirect matrix product.
 *
 * The result is `items` matrices: a contraction's batch, or a convolution's groups. Each element is
 * a sum over taps times depth. gemm_plan.c cuts the work up to suit the caches, and gemm.c runs it.
 */
#ifndef TD_RUNTIME_STEPS_GEMM_H
#define TD_RUNTIME_STEPS_GEMM_H

#include "engine/runtime/steps/patches.h"
#include "engine/runtime/steps/product.h"
#include "engine/runtime/steps/product_weights.h"

/* A part of the summed axis: some whole taps, or a part of one. */
typedef struct {
  size_t first_tap, taps, first_k, depth;
  size_t index;
} td_depth_block;

typedef struct {
  td_product product;
  td_packed_weights weights;
  size_t taps, depth;
  size_t input_size, sum_size; /* of one element, in bytes */

  const td_patches *patches; /* NULL in a contraction, which has these instead: */
  td_place input;
  td_type batch;

  /* These fix the order of each sum, so they depend only on the shape of one request. */
  td_depth_block first_block; /* no other is larger */
  size_t subtotal_terms;
  size_t blocks_per_carry; /* 0 if the blocks are too few to need totals */

  size_t tallest_band; /* in rows */
  bool has_short_bands;
  size_t most_partial_sums; /* that a task may keep from one block to the next */

  /* Where each part of a thread's scratch starts. The pointers to a band's inputs come first. */
  struct {
    size_t row_scales, packed_inputs, widened_weights, sums, totals;
  } in_scratch;
} td_gemm;

/* The size of the parts when total is cut evenly into as few as possible of at most `most`. */
static inline size_t td_even_part(size_t total, size_t most) {
  return td_divide_up(total, td_divide_up(total, most));
}

/* The terms in a subtotal, for a matrix of results whose blocks have the given depth. */
size_t td_choose_subtotal(const td_product_method *method, size_t rows, size_t columns,
                          size_t depth);

bool td_run_gemm(const td_step *step, const td_frame *frame, td_error *err);
void td_run_gemm_band(const td_product *product, const td_frame *frame, td_band band,
                      char *scratch);

#endif
