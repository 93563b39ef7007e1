/* Planning a product: which kind runs it, by which method, and what it costs. */
#include "engine/runtime/steps/product.h"

#include <math.h>

#include "engine/base/error.h"
#include "engine/graph/product_form.h"
#include "engine/runtime/steps/steps.h"

const td_product_method *td_plan_method(td_planner *planner, const td_node *node) {
  bool is_packed_once = td_plan_is_folded(planner, node->operands[1]);
  td_product_form form = is_packed_once ? td_form_as_stored(node) : td_form_of_product(node);
  const td_product_method *method =
      td_choose_method(planner->target->kernels->product_methods, &form);
  if (!method)
    td_fail(planner->err, TD_INTERNAL, "no method multiplies %s by %s", td_dtypes[form.inputs].name,
            td_dtypes[form.weights].name);
  return method;
}

static const td_product_kind *choose_kind(td_planner *planner, const td_node *node) {
  if (node->kind == TD_NODE_CONTRACT)
    return td_runs_as_sparse(planner, node) ? &td_sparse_kind : &td_gemm_kind;
  if (td_runs_as_depthwise(node))
    return &td_depthwise_kind;
  if (td_plan_is_folded(planner, node->operands[1]) && td_choose_winograd(node))
    return &td_winograd_kind;
  return &td_convolution_kind;
}

static const char *step_name(const td_product *product) {
  if (product->map)
    return product->kind->name_with_map;
  bool has_epilogue = product->dequantiser.scale || product->computed.scale.buffer ||
                      product->in_registers.scale || product->in_registers.bias ||
                      product->residual || product->in_registers.clamp;
  return has_epilogue ? product->kind->name_with_epilogue : product->kind->name;
}

/* packed_bytes is 0 unless the weights are a packed constant, which may be narrower than its type.
 */
static td_step describe_step(const td_product *product, const td_node *node, size_t packed_bytes) {
  size_t weight_bytes = td_type_bytes(&node->operands[1]->type);
  size_t operand_bytes = td_type_bytes(&node->operands[0]->type) +
                         (packed_bytes ? td_min(packed_bytes, weight_bytes) : weight_bytes);
  double sum_bytes = (double)td_type_bytes(&node->type);
  double residual_bytes = product->residual ? sum_bytes : 0;
  return (td_step){.run = product->kind->run,
                   .kernel = step_name(product),
                   .origin = node->origin,
                   .flushes_subnormals = true,
                   .is_reference = product->map && product->map->uses_reference,
                   .flops = 2 * (double)td_type_elements(&node->type) * (double)product->terms,
                   .bytes = (double)operand_bytes + sum_bytes + residual_bytes};
}

td_product *td_prepare_product(td_planner *planner, const td_group *group, td_buffer *out) {
  const td_node *node = group->product;
  const td_product_kind *kind = choose_kind(planner, node);
  td_product *product = out ? td_arena_alloc(planner->arena, 1, kind->size, planner->err) : NULL;
  if (!product)
    return NULL;
  *product = (td_product){.kind = kind,
                          .terms = td_terms_in(node),
                          .out = out,
                          .out_stride = (size_t)node->type.dims[node->type.rank - 1],
                          .result_size = td_dtype_size(group->root->type.dtype),
                          .in_registers = {.low = -INFINITY, .high = INFINITY}};
  size_t earlier_weights = planner->plan->weight_bytes;
  if (!kind->plan(planner, node, product) || !td_plan_epilogue(planner, group, product, out))
    return NULL;
  product->own_scratch_size = kind->lay_out_scratch(product);
  product->step = describe_step(product, node, planner->plan->weight_bytes - earlier_weights);
  return product;
}

size_t td_product_scratch_size(const td_product *product) {
  return product->own_scratch_size + (product->map ? product->map->scratch_size : 0);
}

bool td_plan_product(td_planner *planner, const td_group *group) {
  td_product *product = td_prepare_product(planner, group, td_plan_write(planner, group->root, 0));
  if (!product)
    return false;
  td_plan_scratch(planner, td_product_scratch_size(product));
  return td_plan_add(planner, &product->step);
}
