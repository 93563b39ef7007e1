/* The one kind of SORT that has a tuned step: its first sources are i32 keys, and it puts them in
 * ascending lexicographic order. passes/sort_keys.c restates other comparators so. */
#ifndef TD_GRAPH_KEY_ORDER_H
#define TD_GRAPH_KEY_ORDER_H

#include "engine/graph/build.h"

td_node *td_build_sort_by_keys(td_graph *graph, td_node *const *sources, size_t count,
                               size_t key_count, int64_t axis);

/* How many keys such a SORT has, or 0 if it is of another kind. */
size_t td_count_sort_keys(const td_node *sort);

#endif
