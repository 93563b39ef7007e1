/* Counts a graph's products, to tell users how much of a model runs on narrow operands. */
#include "engine/graph/product_form.h"
#include "engine/passes/passes.h"
#include "engine/passes/products.h"

static void count_product(const td_node *product, td_product_counts *counts) {
  double flops = 2 * (double)td_type_elements(&product->type) * (double)td_terms_in(product);
  counts->products++;
  counts->flops += flops;
  if (!td_has_narrow_operands(product) || !td_is_packed_product(product))
    return;
  if (td_dtype_is(product->type.dtype, TD_INTEGER)) {
    counts->integer_products++;
    counts->integer_flops += flops;
  } else {
    counts->bf16_products++;
    counts->bf16_flops += flops;
  }
}

bool td_count_products(const td_graph *graph, td_product_counts *counts, td_error *err) {
  td_arena arena = {0};
  td_nodes nodes;
  bool ok = td_graph_list(&arena, graph, &nodes, err);
  for (size_t i = 0; ok && i < nodes.count; i++) {
    const td_node *node = nodes.items[i];
    if (td_is_constant(node))
      continue;
    if (node->kind == TD_NODE_CONTRACT || node->kind == TD_NODE_CONVOLVE)
      count_product(node, counts);
    for (size_t j = 0; ok && j < node->body_count; j++)
      ok = td_count_products(node->bodies[j], counts, err);
  }
  td_arena_free(&arena);
  return ok;
}
