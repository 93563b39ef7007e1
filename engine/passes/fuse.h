/* Divides a graph into groups, each of which becomes one pass over memory.
 *
 * A group iterates over one shape, and stores its root and any member that later groups need. Its
 * members are elementwise nodes and reductions along the last axis, each with a value for every
 * element or for every row. Softmax and layer norm, however they are spelled, are such groups; no
 * pattern for them exists. A group with no per-row member may instead start from a matrix product,
 * as that product's epilogue.
 */
#ifndef TD_PASSES_FUSE_H
#define TD_PASSES_FUSE_H

#include "engine/graph/view.h"

typedef struct td_group {
  td_node *root;
  td_node *product;      /* the contraction or convolution that it starts from, or NULL */
  td_nodes members;      /* operands first; empty if root is to be computed on its own */
  td_nodes side_outputs; /* those of them, besides the root, that are stored */
  const td_type *shape;  /* iterated over */
  bool has_rows;         /* some member has a value for each row */
  bool has_softmax;      /* or a part of one, so that all its members take subnormals as zero */

  /* The one group that reads the root, if there is just one and it reads all of it in order. */
  struct td_group *reader;
  bool is_product_input; /* the reader takes the root as the left side of its product */

  /* Set by the runtime when it chains groups; see runtime/steps/chain.c. */
  const struct td_group *producer; /* a group that runs inside this one's step, or NULL */
  bool is_fed_through_window;      /* the producer makes the rows that this group's windows reach */
} td_group;

typedef TD_LIST(td_group *) td_groups;

static inline bool td_runs_inside_reader(const td_group *group) {
  return group->reader && group->reader->producer == group;
}

/* Lists, in an order in which they can run, the groups that roots need. Leaves, parameters and
 * RESULT nodes that only name a result get none. Nor do views, which are read in place, unless
 * another view reads them. The list lives in arena. */
TD_NODISCARD bool td_fuse(td_arena *arena, const td_nodes *roots, td_leaf_fn *is_leaf,
                          const void *context, td_groups *groups, td_error *err);

/* The REDUCE behind a member that is a reduction, or NULL. */
const td_node *td_row_reduction(const td_node *member);

/* Whether a member has a value for each row of its group, rather than for each element. */
bool td_is_per_row(const td_group *group, const td_node *member);

/* The shape of such values. */
td_type td_row_shape(const td_group *group);

/* Restates a value as a view of a shape with as many elements. Returns false if no view does it. */
bool td_view_as(td_node *value, const td_type *shape, td_viewed *viewed);

#endif
