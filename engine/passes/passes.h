/* Rewrites a core graph into an equivalent one that the tuned kernels run well. */
#ifndef TD_PASSES_PASSES_H
#define TD_PASSES_PASSES_H

#include "engine/graph/graph.h"
#include "engine/kernels/kernels.h"

/* Runs every pass over a graph and its bodies. Results keep their types. Integer results keep
 * their values; float results may be rounded differently, as docs/architecture.md lists, and as
 * far as precision allows. */
TD_NODISCARD bool td_optimise(td_graph *graph, const td_kernels *kernels, td_precision precision,
                              td_error *err);

/* Adds the products of an optimised graph and its bodies to *counts. */
TD_NODISCARD bool td_count_products(const td_graph *graph, td_product_counts *counts,
                                    td_error *err);

#endif
