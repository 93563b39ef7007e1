/* What an integer expression's ops alone say about its values. */
#ifndef TD_GRAPH_INTEGER_RANGE_H
#define TD_GRAPH_INTEGER_RANGE_H

#include "engine/graph/graph.h"

/* Both ends are included. A u64 of which nothing is known has the range of an i64. */
typedef struct {
  int64_t lowest, highest;
} td_integer_range;

/* Holds every element. It reads only constants that are broadcast, such as zero points. */
td_integer_range td_range_of_integers(const td_node *x);

bool td_range_fits(td_integer_range range, td_dtype dtype);

static inline bool td_range_is_within(td_integer_range range, int64_t magnitude) {
  return range.lowest >= -magnitude && range.highest <= magnitude;
}

#endif
