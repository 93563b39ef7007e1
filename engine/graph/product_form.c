#include "engine/graph/product_form.h"

#include "engine/graph/view.h"

td_product_form td_form_of_product(const td_node *product) {
  const td_type *weights = &product->operands[1]->type;
  int last = product->type.rank - 1;
  td_product_form form = {.inputs = product->operands[0]->type.dtype,
                          .weights = weights->dtype,
                          .sums = product->type.dtype,
                          .rows = (size_t)product->type.dims[last - 1],
                          .taps = 1,
                          .depth = (size_t)weights->dims[last - 1],
                          .columns = (size_t)weights->dims[last]};
  if (product->kind == TD_NODE_CONVOLVE) {
    for (int axis = 0; axis < last - 1; axis++) {
      form.rows *= (size_t)product->type.dims[axis];
      form.taps *= (size_t)weights->dims[axis];
    }
    form.columns /= (size_t)product->convolution->groups;
  }
  return form;
}

td_product_form td_form_as_stored(const td_node *product) {
  td_product_form form = td_form_of_product(product);
  if (td_is_constant(product->operands[1])) {
    form.weights = td_widened_from(product->operands[1]);
    form.has_codes = form.inputs == TD_F32 && form.weights == TD_I8;
  }
  return form;
}

size_t td_terms_in(const td_node *product) {
  td_product_form form = td_form_of_product(product);
  return form.taps * form.depth;
}
