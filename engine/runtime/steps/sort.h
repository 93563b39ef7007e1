/* What the two steps that sort share. */
#ifndef TD_RUNTIME_STEPS_SORT_H
#define TD_RUNTIME_STEPS_SORT_H

#include "engine/runtime/steps/steps.h"

/* For a SORT that is not empty, with any comparator. */
td_node_planner td_plan_merge_sort;

/* The offset of a line's first element, if its elements lie `stride` apart. */
static inline size_t td_start_of_line(size_t line, size_t length, size_t stride) {
  size_t outer = td_quotient(line, stride);
  return outer * stride * length + (line - outer * stride);
}

#endif
