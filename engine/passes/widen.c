/* Computes in a wider float type: where kernels have only that, and where a long run of roundings
 * in the program's own type would drift. */
#include "engine/passes/widen.h"

#include "engine/graph/intern.h"
#include "engine/graph/window.h"

enum {
  FEW_TERMS = 16,        /* whose roundings do not add up to much */
  TARGET_PER_UPDATE = 4, /* elements, above which converting a target costs more than its scatter */
};

td_node *td_widen(td_rewriter *rewriter, td_node *x, td_dtype dtype) {
  if (x->kind != TD_NODE_VIEW ||
      td_type_elements(&x->operands[0]->type) > td_type_elements(&x->type))
    return td_convert_by_kernels(rewriter, x, dtype);
  return td_build_view(rewriter->graph, td_convert_by_kernels(rewriter, x->operands[0], dtype),
                       &x->type, x->view);
}

td_node *td_widen_product(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  if (!td_is_narrow_float(node->type.dtype))
    return NULL;
  td_node *lhs = td_widen(rewriter, node->operands[0], TD_F32);
  td_node *rhs = td_widen(rewriter, node->operands[1], TD_F32);
  td_node *wide = node->kind == TD_NODE_CONTRACT
                      ? td_build_contract(graph, lhs, rhs)
                      : td_build_convolve(graph, lhs, rhs, node->convolution);
  return td_build_convert(graph, wide, node->type.dtype);
}

bool td_depends_on_format(td_scalar_op op) {
  return op == TD_OP_BITCAST || op == TD_OP_NEXT_AFTER || op == TD_OP_REDUCE_PRECISION;
}

/* ---- Combiners ------------------------------------------------------------------------------- */

static td_dtype widest_like(td_dtype dtype) {
  if (td_dtype_is(dtype, TD_COMPLEX))
    return TD_C128;
  return td_dtype_is(dtype, TD_FLOAT) ? TD_F64 : dtype;
}

static bool rounds(const td_node *node) {
  return widest_like(node->type.dtype) != node->type.dtype && node->op != TD_OP_SELECT &&
         node->op != TD_OP_MAX && node->op != TD_OP_MIN && node->op != TD_OP_ABS &&
         node->op != TD_OP_NEGATE && node->op != TD_OP_CONVERT;
}

/* (a + b) - a, with which a compensated sum finds what its own rounding lost. */
static bool measures_rounding(const td_node *node) {
  if (node->op != TD_OP_SUBTRACT)
    return false;
  for (size_t side = 0; side < 2; side++) {
    const td_node *sum = node->operands[side];
    const td_node *other = node->operands[!side];
    if (td_is_op(sum, TD_OP_ADD) && (sum->operands[0] == other || sum->operands[1] == other))
      return true;
  }
  return false;
}

/* A conversion to a type that the body neither accumulates in nor merely passes through. */
static bool narrows_on_purpose(const td_graph *body, const td_node *node) {
  if (node->op != TD_OP_CONVERT ||
      td_dtype_size(node->type.dtype) > td_dtype_size(node->operands[0]->type.dtype) ||
      !td_dtype_is(node->type.dtype, TD_INEXACT))
    return false;
  for (size_t i = 0; i < body->results.count; i++)
    if (body->results.items[i]->type.dtype == node->type.dtype)
      return false;
  return true;
}

/* Whether some op of the body rounds, and none depends on how the narrow type rounds. */
static bool gains_from_widening(const td_graph *body, const td_nodes *nodes) {
  bool gains = false;
  for (size_t i = 0; i < nodes->count; i++) {
    const td_node *node = nodes->items[i];
    if (node->kind != TD_NODE_ELEMENTWISE)
      continue;
    if (td_depends_on_format(node->op) || measures_rounding(node) || narrows_on_purpose(body, node))
      return false;
    gains |= rounds(node);
  }
  return gains;
}

/* made holds the counterparts of the nodes that come before this one. */
static td_node *copy_at_widest(td_graph *wide, const td_node *node, const td_nodes *nodes,
                               td_node *const *made) {
  td_node *operands[3] = {0};
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = made[td_position_in(nodes, node->operands[i])];
  return td_build_elementwise(wide, node->op, operands, widest_like(node->type.dtype));
}

static td_graph *copy_body_at_widest(td_graph *graph, const td_graph *body, const td_nodes *nodes) {
  td_graph *wide = td_build_body(graph);
  td_node **made = td_build_alloc(graph, nodes->count, sizeof(td_node *));
  if (!wide || !made)
    return NULL;
  for (size_t i = 0; i < body->parameters.count; i++) {
    td_type scalar = {.dtype = widest_like(body->parameters.items[i]->type.dtype)};
    if (!td_build_parameter(wide, &scalar))
      return NULL;
  }
  for (size_t i = 0; i < nodes->count; i++) {
    td_node *node = nodes->items[i];
    if (node->kind == TD_NODE_PARAMETER)
      made[i] = wide->parameters.items[*node->index];
    else if (node->kind == TD_NODE_CONSTANT)
      made[i] = td_build_convert(wide, node, widest_like(node->type.dtype));
    else
      made[i] = copy_at_widest(wide, node, nodes, made);
  }
  for (size_t i = 0; i < body->results.count; i++)
    td_graph_add_result(wide, made[td_position_in(nodes, body->results.items[i])]);
  return wide;
}

/* The combiner with f64 for each float in it, or NULL if that is impossible or no more accurate. */
static td_graph *widen_combiner(td_graph *graph, const td_graph *combiner) {
  td_arena arena = {0};
  td_nodes nodes;
  td_graph *wide = NULL;
  if (td_is_scalar_body(combiner) && td_graph_list(&arena, combiner, &nodes, &(td_error){0}) &&
      gains_from_widening(combiner, &nodes))
    wide = copy_body_at_widest(graph, combiner, &nodes);
  td_arena_free(&arena);
  return wide;
}

/* ---- Reductions, windows, scans and scatters ------------------------------------------------- */

/* Sums have subtotals, for which f32 is wide enough. Any other combiner keeps one running value. */
static td_graph *choose_combiner(td_graph *graph, const td_node *reduction) {
  td_scalar_op op;
  bool keeps_accuracy = td_combiner_op(reduction->bodies[0], &op) &&
                        (td_sums_in_subtotals(reduction) || op == TD_OP_MAX || op == TD_OP_MIN);
  if (keeps_accuracy)
    return td_is_narrow_float(reduction->result_types->dtype) ? td_build_combiner(graph, op, TD_F32)
                                                              : NULL;
  return td_count_terms(reduction) > FEW_TERMS ? widen_combiner(graph, reduction->bodies[0]) : NULL;
}

td_node *td_build_wide_reduction(td_rewriter *rewriter, const td_node *old) {
  td_graph *graph = rewriter->graph;
  if (old->kind != TD_NODE_REDUCE && old->kind != TD_NODE_WINDOW && old->kind != TD_NODE_SCAN)
    return NULL;
  size_t count = old->result_count;
  td_graph *combiner = choose_combiner(graph, old);
  td_node **sources = combiner ? td_build_alloc(graph, 2 * count, sizeof(td_node *)) : NULL;
  if (!sources)
    return NULL;
  for (size_t i = 0; i < 2 * count; i++)
    sources[i] = td_widen(rewriter, old->operands[i], combiner->parameters.items[i]->type.dtype);
  if (old->kind == TD_NODE_REDUCE)
    return td_build_reduce(graph, sources, sources + count, count, old->axes, combiner);
  if (old->kind == TD_NODE_WINDOW)
    return td_build_window(graph, sources, sources + count, count, old->window, combiner);
  return td_build_scan(graph, sources, sources + count, count, *old->scan, combiner);
}

/* This runs once for each result of the reduction. Equal expressions are the same node, so the
 * results share one wide reduction. */
td_node *td_widen_reduction(td_rewriter *rewriter, td_node *node) {
  td_node *wide = td_build_wide_reduction(rewriter, node->operands[0]);
  if (!wide)
    return NULL;
  return td_convert_by_kernels(
      rewriter, td_build_result(rewriter->graph, wide, (size_t)*node->index), node->type.dtype);
}

/* Segment sums and histograms, and extremes, which are exact either way but have a kernel in f32.
 * A few updates of a large target are left to be made in place. */
td_node *td_widen_scatter(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *old = node->operands[0];
  td_scalar_op op;
  if (old->kind != TD_NODE_SCATTER || !td_is_narrow_float(node->type.dtype) ||
      !td_combiner_op(old->bodies[0], &op) ||
      (op != TD_OP_ADD && op != TD_OP_MAX && op != TD_OP_MIN) ||
      td_type_elements(&old->operands[1]->type) <= FEW_TERMS ||
      td_type_elements(&old->operands[2]->type) < td_type_elements(&node->type) / TARGET_PER_UPDATE)
    return NULL;
  td_node *target = td_widen(rewriter, old->operands[0], TD_F32);
  td_node *updates = td_widen(rewriter, old->operands[2], TD_F32);
  td_node *wide = td_build_scatter(graph, &target, old->operands[1], &updates, 1, old->indexing,
                                   td_build_combiner(graph, op, TD_F32));
  return td_build_convert(graph, td_build_result(graph, wide, 0), node->type.dtype);
}
