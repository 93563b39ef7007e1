/* For the passes, which restate some of the nodes that td_build_top_k makes. */
#ifndef TD_GRAPH_ROUTINES_TOP_K_H
#define TD_GRAPH_ROUTINES_TOP_K_H

#include "engine/graph/graph.h"

extern const td_routine td_top_k_routine;

static inline bool td_takes_largest(const td_node *top_k) {
  return *(const bool *)top_k->attributes;
}

#endif
