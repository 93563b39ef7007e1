/* A contraction or a convolution, as the product methods see it. */
#ifndef TD_GRAPH_PRODUCT_FORM_H
#define TD_GRAPH_PRODUCT_FORM_H

#include "engine/graph/graph.h"
#include "engine/kernels/product_method.h"

/* Its types, and the shape of one matrix of its batch or of one of its groups. */
td_product_form td_form_of_product(const td_node *product);

/* The same, with constant weights in the type that they had before the graph widened them. They are
 * packed so. */
td_product_form td_form_as_stored(const td_node *product);

/* The terms in each of its sums. */
size_t td_terms_in(const td_node *product);

#endif
