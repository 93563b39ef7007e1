/* What fusion needs to know of contractions and convolutions. */
#ifndef TD_PASSES_PRODUCTS_H
#define TD_PASSES_PRODUCTS_H

#include "engine/graph/graph.h"

/* Whether a node is a product that runs on a product method, and so can take an epilogue. */
bool td_is_packed_product(const td_node *node);

/* As the narrow pass makes them. */
bool td_has_narrow_operands(const td_node *product);

#endif
