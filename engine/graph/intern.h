/* What the builders share: the commonest checks, and turning a draft into a node. A draft is a
 * td_node that a builder has filled in on its stack. */
#ifndef TD_GRAPH_INTERN_H
#define TD_GRAPH_INTERN_H

#include "engine/graph/build.h"

/* The node that draft describes: an equal one if the graph has it, else a new one.
 *
 * The draft gives kind, type or result types, operands (without captures), bodies and attributes.
 * What it points to is only read, and is copied if need be. */
td_node *td_intern(td_graph *graph, const td_node *draft);

/* Zeroed memory that lives as long as the graph; NULL, and a recorded failure, if there is none. */
void *td_build_alloc(td_graph *graph, size_t count, size_t size);

/* first, then second, in one array. */
td_node **td_join_nodes(td_graph *graph, td_node *const *first, size_t first_count,
                        td_node *const *second, size_t second_count);

/* Records that the program is invalid unless condition holds, and yields condition. */
#define td_require(graph, condition, ...) \
  ((condition) || (td_build_fail(graph, TD_INVALID, __VA_ARGS__), false))

/* Each check records why it failed. They fail quietly on NULL, which stands for an earlier failure.
 * `what` names the thing for the message. */
bool td_check_values(td_graph *graph, td_node *const *nodes, size_t count);
bool td_check_type(td_graph *graph, const td_type *type);
bool td_check_same_dtype(td_graph *graph, const td_node *a, const td_node *b);
bool td_check_axis(td_graph *graph, const char *what, int64_t axis, int rank);

/* That there is at least one value, and that all have the same shape. */
bool td_check_alike(td_graph *graph, td_node *const *values, size_t count);

/* That combiner takes two scalars of each source's element type, and gives one. */
bool td_check_combiner(td_graph *graph, const td_graph *combiner, td_node *const *sources,
                       size_t count);

/* The values' element types, each with the given shape, or with its own if that is NULL. */
td_type *td_types_of(td_graph *graph, td_node *const *values, size_t count, const td_type *shape);

/* Checks that axes are in range and new to *taken, a set with one bit an axis, and adds them. */
bool td_take_axes(td_graph *graph, const char *what, const td_axes *axes, int rank,
                  uint32_t *taken);

/* Checks a window, and finds how many positions it takes along an axis of this size. */
bool td_window_positions(td_graph *graph, const td_window_axis *window, int64_t size,
                         int64_t *positions);

/* A copy whose unused entries are zero, as hashing needs. */
td_axes td_clean_axes(const td_axes *axes);

#endif
