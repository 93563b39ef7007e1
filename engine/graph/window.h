/* What dialects, passes and steps all need to know about windows and scans. */
#ifndef TD_GRAPH_WINDOW_H
#define TD_GRAPH_WINDOW_H

#include "engine/graph/build.h"

/* Whether each result's window takes in all of one axis up to it, or from it on. That is how JAX
 * writes a scan, which would so take quadratic time. */
bool td_is_cumulative(const td_type *source, const td_window_axis *window, td_scan *scan);

/* The most elements that go into one result of a REDUCE, WINDOW or SCAN. */
double td_count_terms(const td_node *reduction);

/* Whether combining a value with itself leaves it as it is. */
static inline bool td_is_idempotent(td_scalar_op op) {
  return op == TD_OP_MAX || op == TD_OP_MIN || op == TD_OP_AND || op == TD_OP_OR;
}

/* What the parts of a reduction start from, if the whole starts from initial: a scalar that changes
 * nothing when it is combined in as well. op is ADD, MULTIPLY, XOR or idempotent. */
td_node *td_build_neutral(td_graph *graph, td_scalar_op op, td_node *initial);

/* Padding holds the initial value, and each result starts from that. So padding can be left out if
 * combining that value again changes nothing. node is a WINDOW, and op its combiner. */
bool td_can_skip_padding(const td_node *node, td_scalar_op op);

/* Whether such a window can be made tap by tap on its source as it is: there is no padding that
 * counts, and the window is not mostly padding. */
bool td_is_pool(const td_node *node, td_scalar_op op);

#endif
