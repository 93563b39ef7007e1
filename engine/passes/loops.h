/* What the rules for loops share. */
#ifndef TD_PASSES_LOOPS_H
#define TD_PASSES_LOOPS_H

#include "engine/passes/rewrite.h"

enum { TD_MOST_UNROLLED_ITERATIONS = 16 };

/* How a loop counts, if it goes from one constant to another in steps of 1. counter is then a
 * parameter of its body, and is otherwise NULL. */
td_counting td_find_counting(const td_node *loop);

/* Whether a carried value counts from a constant in step with the loop's own counter, as the index
 * of JAX's fori_loop does. */
bool td_is_second_counter(const td_node *loop, size_t index);

/* Such a value, given the loop's counter at the same moment. With NULL, it is the last value. */
td_node *td_build_second_counter(td_graph *graph, const td_node *loop, size_t index,
                                 td_node *counter);

/* The results of a loop as plain nodes, if its iterations are few and light; else NULL. The array
 * lives as long as the graph. */
td_node **td_unroll(td_rewriter *rewriter, const td_node *loop);

/* The same for a case in a loop, if its branches are tiny. */
td_node **td_flatten_branches(td_rewriter *rewriter, const td_node *choice);

/* The value outside a loop that x is, if x is a constant, a capture or a view of one; else NULL. */
td_node *td_seen_from_outside(td_graph *body, td_node *x);

/* A rule that drops tests of the counter which come out the same in every iteration. */
td_node *td_fold_counter_test(td_rewriter *rewriter, td_node *node);

/* Rules that compute a node for all iterations at once, ahead of its loop. */
td_node *td_vectorise_value(td_rewriter *rewriter, td_node *node);
td_node *td_vectorise_result(td_rewriter *rewriter, td_node *node);

#endif
