/* The reference evaluator: the simplest correct code for every node and element type. It is the
 * oracle for the tuned kernels, and the path for whatever they do not cover.
 *
 * Threads: it only reads the graph, so any number of threads may evaluate one at once.
 */
#ifndef TD_GRAPH_EVALUATE_H
#define TD_GRAPH_EVALUATE_H

#include "engine/graph/graph.h"

/* Applies a scalar op to one element of each operand. from is the first operand's type, or the
 * second's for SELECT; to is the result's. result may be one of the operands. */
void td_evaluate_scalar(td_scalar_op op, td_dtype from, td_dtype to, const void *const *operands,
                        void *result);

/* Computes one node, of any kind but PARAMETER and RESULT, into results that the caller has
 * allocated and that overlap no operand. The deadline may be NULL. */
TD_NODISCARD bool td_evaluate_node(const td_node *node, const td_tensor *operands,
                                   const td_tensor *results, const td_deadline *deadline,
                                   td_error *err);

/* Runs a graph on one argument for each parameter. On success the caller frees the results. */
TD_NODISCARD bool td_evaluate_graph(const td_graph *graph, const td_tensor *arguments,
                                    td_tensor *results, const td_deadline *deadline, td_error *err);

/* The value of a constant expression, such as a shape. On success the caller frees it. */
TD_NODISCARD bool td_evaluate_constant(const td_node *node, td_tensor *value,
                                       const td_deadline *deadline, td_error *err);

#endif
