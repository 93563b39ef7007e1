/* The first half of a select_and_scatter whose select is one comparison, on the tuned kernels. */
#ifndef TD_GRAPH_ROUTINES_WINDOW_PICKS_H
#define TD_GRAPH_ROUTINES_WINDOW_PICKS_H

#include "engine/graph/build.h"
#include "engine/kernels/indexing_kernels.h"

/* Whether node is the ROUTINE behind td_build_select_and_scatter. Its operands and bodies are that
 * function's, and its settings the window. */
bool td_is_select_and_scatter(const td_node *node);

/* For each window over x, the i32 offset of the element that it picks, or -1 if it holds only
 * padding. The caller vouches that x is f32 or f64 with 1 to 2^31 - 1 elements and at least one
 * axis, that nothing is dilated, and that the windows form `shape`. */
td_node *td_build_window_picks(td_graph *graph, td_node *x, const td_window_axis *window,
                               const td_type *shape, td_preference preference);

#endif
