/* The rules that restate reductions, windows, scans and sorts in forms that have tuned steps. Each
 * takes a RESULT node, and so runs once for each result of a reduction. Equal expressions are the
 * same node, so the results still share their work. */
#ifndef TD_PASSES_REDUCTIONS_H
#define TD_PASSES_REDUCTIONS_H

#include "engine/passes/rewrite.h"

/* What the pass would make of a result that one of its rules has built. reduction may be NULL. */
td_node *td_restate(td_rewriter *rewriter, td_node *reduction, size_t result);

/* stages.c, for a combiner that is one op. */
td_node *td_reduce_in_stages(td_rewriter *rewriter, td_node *node);
td_node *td_pool_in_stages(td_rewriter *rewriter, td_node *node);

/* halving.c, for any combiner. It leaves elementwise ops on slices, or what accumulate.c takes. */
td_node *td_combine_elementwise(td_rewriter *rewriter, td_node *node);

/* One source of a WINDOW with its padding and dilation written out, and in `unpadded` the window
 * over that. NULL if that would be out of proportion to the source and the result. */
td_node *td_pad_for_window(td_graph *graph, const td_node *node, size_t source,
                           td_window_axis unpadded[TD_MAX_RANK]);

/* interior_padding.c. The second takes an ELEMENTWISE node. */
td_node *td_sum_to_repeats(td_rewriter *rewriter, td_node *node);
td_node *td_sum_to_interleaving(td_rewriter *rewriter, td_node *node);

/* The first position of each part along the axis, then the second of each, and so on. The parts
 * have one shape, which is not empty. */
td_node *td_build_interleaved(td_graph *graph, td_node *const *parts, size_t count, int axis);

/* sort_keys.c */
td_node *td_sort_by_keys(td_rewriter *rewriter, td_node *node);
td_node *td_top_k_by_keys(td_rewriter *rewriter, td_node *node);

#endif
