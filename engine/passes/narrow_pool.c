/* A quantised program dequantises its bytes for a max pool. That keeps their order, so the pool can
 * take the bytes, and only what it leaves need be dequantised. */
#include <math.h>

#include "engine/graph/view.h"
#include "engine/passes/narrow.h"

/* Then no result is the initial value, which no byte stands for. */
static bool windows_reach_source(const td_node *pool) {
  bool reach = td_type_elements(&pool->operands[0]->type) > 0;
  for (int axis = 0; axis < pool->operands[0]->type.rank; axis++) {
    const td_window_axis *window = &pool->window[axis];
    reach &= window->dilation == 1 && window->input_dilation == 1 && window->pad_low >= 0 &&
             window->pad_low < window->size && window->pad_high >= 0 &&
             window->pad_high < window->size;
  }
  return reach;
}

static bool is_max_pool(const td_node *node) {
  td_scalar_op op;
  double initial;
  return node->kind == TD_NODE_WINDOW && td_combiner_op(node->bodies[0], &op) && op == TD_OP_MAX &&
         td_splat_value(node->operands[1], &initial) && initial == -INFINITY &&
         windows_reach_source(node);
}

/* Whether x is one of the steps of dequantising, none of which reorders bytes. */
static bool keeps_order(const td_node *x) {
  enum { EXACT_BITS = 16 };
  double scale;
  if (td_is_op(x, TD_OP_CONVERT))
    return x->type.dtype == TD_F32 || x->type.dtype == TD_I32;
  if (td_is_op(x, TD_OP_MULTIPLY))
    return td_splat_value(td_as_view(x->operands[1]).source, &scale) && scale > 0 &&
           isfinite(scale);
  if (!td_is_op(x, TD_OP_SUBTRACT) || !td_splat_element(x->operands[1]))
    return false;
  if (x->type.dtype == TD_I32)
    return td_magnitude_bits(x) <= EXACT_BITS;
  return td_splat_value(x->operands[1], &scale) && isfinite(scale);
}

static td_node *pool_bytes(td_graph *graph, const td_node *pool, td_node *bytes) {
  td_dtype dtype = bytes->type.dtype;
  td_node *lowest = td_build_integer(graph, &(td_type){.dtype = dtype}, td_dtype_lowest(dtype));
  td_node *window = td_build_window(graph, &bytes, &lowest, 1, pool->window,
                                    td_build_combiner(graph, TD_OP_MAX, dtype));
  return td_build_result(graph, window, 0);
}

/* The pool of x, or NULL unless x is dequantised from bytes. */
static td_node *pool_beneath(td_graph *graph, const td_node *pool, td_node *x, int search) {
  if (x->type.dtype == TD_U8 || x->type.dtype == TD_I8)
    return pool_bytes(graph, pool, x);
  if (search == 0 || !keeps_order(x))
    return NULL;
  td_node *pooled = pool_beneath(graph, pool, x->operands[0], search - 1);
  if (!pooled)
    return NULL;
  if (x->op == TD_OP_CONVERT)
    return td_build_convert(graph, pooled, x->type.dtype);
  return td_build_binary(graph, x->op, pooled,
                         td_build_view(graph, x->operands[1], &pooled->type, &(td_view){0}));
}

td_node *td_pool_before_scaling(td_rewriter *rewriter, td_node *result) {
  const td_node *pool = result->operands[0];
  if (rewriter->on_reference || !is_max_pool(pool))
    return NULL;
  return pool_beneath(rewriter->graph, pool, pool->operands[0], TD_NARROW_SEARCH);
}
