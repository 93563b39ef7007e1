/* Argmax, argmin and their kin. A pick is a REDUCE along one axis of some values and their
 * positions, which starts from the worst value at position 0. Its combiner only compares the best
 * so far with the next, and keeps one or the other.
 *
 * Frameworks spell that combiner in many ways, and differ over ties and NaN. But all that it can do
 * is settled by how the two values are related, so it is recognised by its truth table.
 */
#ifndef TD_GRAPH_PICK_H
#define TD_GRAPH_PICK_H

#include "engine/graph/build.h"

/* How the next value is related to the best so far. Bits, so that a rule can name a set. */
typedef enum {
  TD_NEXT_IS_LESS = 1,
  TD_NEXT_IS_EQUAL = 2,
  TD_NEXT_IS_GREATER = 4,
  TD_NEXT_IS_NAN = 8,
  TD_BEST_IS_NAN = 16,
  TD_BOTH_ARE_NAN = 32,
} td_relation;

td_relation td_relate(double best, double next);

/* The relations under which the next value replaces the best, and its position the best's. Both
 * sets have TD_NEXT_IS_LESS, or both have TD_NEXT_IS_GREATER. */
typedef struct {
  unsigned takes_value, takes_position;
} td_pick_rule;

/* Whether a REDUCE is a pick. graph is where to build the constants that it is compared with. */
bool td_is_pick(td_graph *graph, const td_node *reduce, td_pick_rule *rule);

/* A pick whose results are the values and their i32 positions. The axis must fit those. */
td_node *td_build_pick(td_graph *graph, td_node *x, int64_t axis, td_pick_rule rule);

#endif
