/* Which contractions and convolutions run on a product method, and which are too thin for that.
 * Only one request's shapes decide, so the choice is the same on any CPU and in any batch. */
#ifndef TD_PASSES_PRODUCTS_H
#define TD_PASSES_PRODUCTS_H

#include "engine/graph/graph.h"

/* Whether a node is a product that runs on a product method, and so can take an epilogue. */
bool td_is_packed_product(const td_node *node);

/* As the narrow pass makes them. */
bool td_has_narrow_operands(const td_node *product);

/* Whether a product's shape would not repay packing, or would leave most of each vector empty. */
bool td_is_thin(const td_node *product);

/* Whether thin kernels can widen an operand to the type of their sums as they read it. */
bool td_thin_kernels_widen(td_dtype operand, td_dtype sums);

/* The index of a contraction's operand that has more elements, or 1. */
size_t td_larger_operand(const td_node *contraction);

/* Whether a product is thin, and its larger operand is one that the kernels widen. */
bool td_widens_as_it_reads(const td_node *product);

/* What the lanes of a vector hold, in a thin convolution. */
typedef enum {
  TD_NOT_THIN,
  TD_ALONG_POSITIONS, /* for few features, as in a filter */
  TD_ALONG_GROUPS,    /* for one feature in each of many groups */
  TD_ALONG_FEATURES,  /* for a window about as large as the image, as in a weight's gradient */
} td_vector_axis;

td_vector_axis td_choose_vector_axis(const td_node *convolution);

/* The axis of the result, other than the features, that is best taken a vector at a time. */
int td_longest_position_axis(const td_node *convolution);

/* For rules that rearrange a product's operands. They fail as builders do. The first gives an
 * operand of the elementwise op behind x, seen through the same views. The second swaps the last
 * two axes. */
td_node *td_operand_behind(td_graph *graph, const td_node *x, size_t index);
td_node *td_transpose_matrices(td_graph *graph, td_node *x);

#endif
