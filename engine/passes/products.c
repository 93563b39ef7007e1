#include "engine/passes/products.h"

#include "engine/graph/product_form.h"

bool td_has_narrow_operands(const td_node *product) {
  return product->operands[0]->type.dtype != product->type.dtype;
}

bool td_is_packed_product(const td_node *node) {
  if (node->kind != TD_NODE_CONTRACT && node->kind != TD_NODE_CONVOLVE)
    return false;
  if (node->type.dtype != TD_F64)
    return node->type.dtype == TD_F32 || td_has_narrow_operands(node);
  /* A lone column is padded to a vector's width. Unless several rows share it, packing it takes
   * longer than the reference evaluator does, and more memory than the operands. */
  enum { FEWEST_ROWS = 8 };
  td_product_form form = td_form_of_product(node);
  return node->kind == TD_NODE_CONVOLVE || form.rows >= FEWEST_ROWS || form.columns > 1;
}
