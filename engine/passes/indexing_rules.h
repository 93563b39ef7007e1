/* The rules of the indexing pass. Those for scatters, reductions and routines take their RESULT. */
#ifndef TD_PASSES_INDEXING_RULES_H
#define TD_PASSES_INDEXING_RULES_H

#include "engine/graph/transfer/transfer.h"
#include "engine/graph/view.h"
#include "engine/passes/rewrite.h"

/* indexing_slices.c: gathers and scatters that need no list of indices. */
td_node *td_gather_one_window(td_rewriter *rewriter, td_node *node);
td_node *td_scatter_one_window(td_rewriter *rewriter, td_node *node);
td_node *td_gather_as_views(td_rewriter *rewriter, td_node *node);

/* indexing_fusion.c: transfers that take in the work around a gather or scatter. */
td_node *td_fuse_gather(td_rewriter *rewriter, td_node *node);
td_node *td_gather_only_part(td_rewriter *rewriter, td_node *node);
td_node *td_fuse_fill(td_rewriter *rewriter, td_node *node);
td_node *td_fuse_gather_into_reduce(td_rewriter *rewriter, td_node *node);
td_node *td_fuse_gather_into_product(td_rewriter *rewriter, td_node *node);
td_node *td_fuse_scatter(td_rewriter *rewriter, td_node *node);

/* indexing_lookups.c: quantised tables, and their parameters. */
td_node *td_look_up_one_row(td_rewriter *rewriter, td_node *node);
td_node *td_look_up_nibbles_as_floats(td_rewriter *rewriter, td_node *node);
td_node *td_gather_as_repeats(td_rewriter *rewriter, td_node *node);

/* pool_gradient.c */
td_node *td_pick_then_scatter(td_rewriter *rewriter, td_node *node);

/* ---- What they know about indices (indices.c) ------------------------------------------------ */

/* Computes a constant expression, if that is quick. On success the caller frees the value. */
bool td_evaluate_if_cheap(const td_graph *graph, const td_node *node, td_tensor *value);

/* If a view of `rank` axes reads one of the components that a concatenation stacks, makes it a view
 * of that component. */
void td_unstack(td_viewed *viewed, int rank);

/* Has each component read the indices that JAX made it from, and do that arithmetic itself. Returns
 * whether any changed. */
bool td_fold_index_arithmetic(td_graph *graph, td_transfer_spec *spec);

/* Whether mask, which has the transfer's shape, is JAX's test that all the components of a folded
 * transfer are in bounds. */
bool td_is_bounds_mask(td_graph *graph, const td_transfer_spec *spec, td_node *mask);

#endif
