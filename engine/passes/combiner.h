/* Applying the combiner of a REDUCE, WINDOW or SCAN to whole tensors. Errors are sticky, as in
 * build.h: after one, tuples hold NULL. */
#ifndef TD_PASSES_COMBINER_H
#define TD_PASSES_COMBINER_H

#include "engine/passes/rewrite.h"

enum { TD_MOST_COMBINED = 8 };

/* A value for each source of a reduction, all of one shape. */
typedef struct {
  td_node *at[TD_MOST_COMBINED];
} td_tuple;

typedef struct {
  td_graph *graph; /* where to build */
  const td_graph *body;
  size_t count;
  td_tuple sources, initial;
  td_node *const *captures;
  td_nodes nodes; /* of the body */
} td_combiner;

/* As td_is_scalar_body, except that the body may capture scalars. */
bool td_is_elementwise_body(const td_graph *body);

/* Returns false unless the body is elementwise, and the sources are few and not empty. */
bool td_read_combiner(td_graph *graph, const td_node *reduction, td_combiner *combiner);

td_tuple td_combine(const td_combiner *combiner, td_tuple earlier, td_tuple later);

/* Whether op is both associative and commutative, and whether a combiner is one such op. */
bool td_is_free_op(td_scalar_op op);
bool td_combines_freely(const td_node *reduction, td_scalar_op *op);

#endif
