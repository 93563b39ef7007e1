/* Products in bf16: of operands that were bf16 to begin with, or that the model lets be rounded.
 * They are made only where they save time, with all the converting and padding that they need. */
#include "engine/graph/view.h"
#include "engine/passes/narrow.h"
#include "engine/passes/products.h"
#include "engine/passes/winograd_choice.h"

/* Times for each element of an operand, in the unit of td_method_cost. */
enum {
  ROUNDING_TIME = 6,
  PADDING_TIME = 40, /* a copy of the inputs, whose rows are mostly short */
};

static bool was_bf16(const td_node *x) {
  return td_widened_from(x->kind == TD_NODE_PAD ? x->operands[0] : x) == TD_BF16;
}

/* A view that repeats its source is converted before it is repeated. */
static double time_to_prepare(td_node *operand, bool is_padded) {
  if (td_is_constant(operand))
    return 0;
  size_t elements = td_type_elements(&operand->type);
  size_t rounded = td_min(elements, td_type_elements(&td_as_view(operand).source->type));
  return (was_bf16(operand) ? 0 : ROUNDING_TIME * (double)rounded) +
         (is_padded ? PADDING_TIME * (double)elements : 0);
}

static bool saves_time(const td_rewriter *rewriter, const td_node *product,
                       const td_product_method *of_bf16, const td_product_form *narrow) {
  td_product_form wide = td_form_as_stored(product);
  const td_product_method *of_f32 = td_choose_method(rewriter->kernels->product_methods, &wide);
  double matrices = (double)td_type_elements(&product->type) / (double)(wide.rows * wide.columns);
  bool is_padded = wide.depth % of_bf16->depth_step != 0;
  double before = matrices * td_method_cost(of_f32, &wide) * td_winograd_share(product);
  double after = matrices * td_method_cost(of_bf16, narrow) +
                 time_to_prepare(product->operands[0], is_padded) +
                 time_to_prepare(product->operands[1], is_padded);
  return after < before;
}

/* The precision int8 quantises only constant weights. Attention would then take much of the time.
 */
static bool may_round(const td_rewriter *rewriter, const td_node *product) {
  if (rewriter->precision == TD_PRECISION_INT8)
    return product->kind == TD_NODE_CONTRACT && !td_is_constant(product->operands[0]) &&
           !td_is_constant(product->operands[1]);
  return rewriter->precision == TD_PRECISION_BF16;
}

td_node *td_multiply_in_bf16(const td_rewriter *rewriter, const td_node *product) {
  bool is_exact = was_bf16(product->operands[0]) && was_bf16(product->operands[1]);
  if (!(is_exact || may_round(rewriter, product)) || !td_type_elements(&product->type) ||
      td_is_thin(product))
    return NULL;
  td_product_form narrow = td_narrow_form(product, TD_BF16, TD_BF16, TD_F32);
  const td_product_method *method = td_choose_method(rewriter->kernels->product_methods, &narrow);
  if (!method || !saves_time(rewriter, product, method, &narrow))
    return NULL;
  return td_restate_product(rewriter->graph, product, method);
}
