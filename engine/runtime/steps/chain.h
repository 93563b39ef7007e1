/* Several groups as one step, a band of rows at a time.
 *
 * Where each row of a large value goes only into the same row of the next, that value need never
 * exist whole. So attention stores no score matrix, and a depthwise convolution feeds its pointwise
 * one from the cache. The stages are ordinary products and maps, whose buffers are bands.
 *
 * The second stage may also be a depthwise convolution. Its bands are then whole lines of an image,
 * and the first stage keeps the lines that their windows reach in a ring, where each new line takes
 * the place of one that the windows have left behind.
 *
 * chain_links.c decides which groups to chain, and chain.c plans and runs them.
 */
#ifndef TD_RUNTIME_STEPS_CHAIN_H
#define TD_RUNTIME_STEPS_CHAIN_H

#include "engine/graph/product_form.h"
#include "engine/passes/fuse.h"

enum { TD_MAX_STAGES = 6, TD_SHORTEST_BAND = 24 /* rows */ };

static inline size_t td_row_length(const td_type *type) {
  return type->rank ? (size_t)type->dims[type->rank - 1] : 1;
}

/* A band cannot span two of a product's matrices. 0 for a map, which has no such bounds. */
static inline size_t td_matrix_rows(const td_group *group) {
  return group->product ? td_form_of_product(group->product).rows : 0;
}

static inline bool td_feeds_window(const td_group *group) {
  return td_runs_inside_reader(group) && group->reader->is_fed_through_window;
}

/* From the first line of the input that some neighbouring lines of results need, to the last. */
static inline int64_t td_lines_reached(const td_window_axis *down, int64_t lines) {
  return (lines - 1) * down->stride + (down->size - 1) * down->dilation + 1;
}

#endif
