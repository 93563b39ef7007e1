/* Chooses how each reduction, window, scan and sort is to run; see reductions.h. */
#include "engine/graph/intern.h"
#include "engine/graph/pick.h"
#include "engine/graph/window.h"
#include "engine/kernels/reduction_kernels.h"
#include "engine/passes/laws.h"
#include "engine/passes/reductions.h"
#include "engine/passes/widen.h"

static bool is_plain(const td_node *reduction) {
  td_scalar_op op;
  return td_combiner_op(reduction->bodies[0], &op);
}

/* A reduction like old, of one source with one op. */
static td_node *build_plain_like(td_graph *graph, const td_node *old, td_scalar_op op, td_node *x,
                                 td_node *initial) {
  td_graph *body = x ? td_build_combiner(graph, op, x->type.dtype) : NULL;
  if (old->kind == TD_NODE_REDUCE)
    return td_build_reduce(graph, &x, &initial, 1, old->axes, body);
  if (old->kind == TD_NODE_WINDOW)
    return td_build_window(graph, &x, &initial, 1, old->window, body);
  return td_build_scan(graph, &x, &initial, 1, *old->scan, body);
}

/* ---- Several results ------------------------------------------------------------------------- */

/* Whether one result's part of a combiner is one op on that result's own two parameters. */
static bool is_independent(const td_node *reduction, size_t result, td_scalar_op *op) {
  const td_graph *body = reduction->bodies[0];
  td_node *own[] = {body->parameters.items[result],
                    body->parameters.items[reduction->result_count + result]};
  td_graph part = {.parameters = {.items = own, .count = 2},
                   .results = {.items = body->results.items + result, .count = 1},
                   .effects = body->effects};
  return td_combiner_op(&part, op);
}

/* Such a result is a plain reduction. */
static td_node *take_apart(td_rewriter *rewriter, const td_node *node, td_scalar_op op) {
  const td_node *old = node->operands[0];
  td_node *const *source = old->operands + *node->index;
  return td_restate(
      rewriter, build_plain_like(rewriter->graph, old, op, source[0], source[old->result_count]),
      0);
}

static td_node *take_exact_apart(td_rewriter *rewriter, td_node *node) {
  const td_node *old = node->operands[0];
  td_scalar_op op;
  if (old->result_count == 1 || !is_independent(old, (size_t)*node->index, &op))
    return NULL;
  bool rounds = td_dtype_is(node->type.dtype, TD_INEXACT) && !td_is_idempotent(op);
  return rounds ? NULL : take_apart(rewriter, node, op);
}

/* A result that rounds must stay with any that depend on it, which may measure its roundings. */
static td_node *take_all_apart(td_rewriter *rewriter, td_node *node) {
  const td_node *old = node->operands[0];
  td_scalar_op op;
  if (old->result_count == 1 || old->result_count > TD_MOST_COMBINED)
    return NULL;
  for (size_t i = 0; i < old->result_count; i++)
    if (!is_independent(old, i, &op))
      return NULL;
  return is_independent(old, (size_t)*node->index, &op) ? take_apart(rewriter, node, op) : NULL;
}

/* Gives a pick the types that its step has. The step also takes a value and its position from the
 * same one of two equals, which for the value shows only in the sign of a zero. */
static td_node *normalise_pick(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *old = node->operands[0];
  td_node *x = old->operands[0];
  const td_dtype_info *info = &td_dtypes[x->type.dtype];
  bool is_float = info->class == TD_FLOAT;
  td_pick_rule rule;
  if (!td_is_pick(graph, old, &rule) || (is_float && info->specials != TD_SPECIALS_IEEE))
    return NULL;
  unsigned disagreement = (rule.takes_value ^ rule.takes_position) & TD_NEXT_IS_EQUAL;
  if (is_float && *node->index == 0)
    rule.takes_position ^= disagreement;
  else
    rule.takes_value ^= disagreement;
  if (info->bits < 32)
    x = td_build_convert(graph, x, is_float ? TD_F32 : TD_I32);
  td_node *pick = td_build_pick(graph, x, old->axes->at[0], rule);
  return td_build_convert(graph, td_build_result(graph, pick, (size_t)*node->index),
                          node->type.dtype);
}

/* ---- Terms that are mapped ------------------------------------------------------------------- */

/* Whether a node of the combiner comes out the same whatever the total so far is. */
static bool ignores_total(const td_combiner *combiner, td_node *node) {
  td_nodes needed;
  if (!td_list_needed(&combiner->graph->store->arena, &node, 1, &needed, &(td_error){0}))
    return false;
  for (size_t i = 0; i < needed.count; i++)
    if (needed.items[i] == combiner->body->parameters.items[0])
      return false;
  return true;
}

/* The f(b) of a combiner a op f(b), such as a + b * b, or NULL. */
static td_node *find_mapped_term(const td_combiner *combiner) {
  const td_node *result = combiner->body->results.items[0];
  td_node *const *parameters = combiner->body->parameters.items;
  if (combiner->count != 1 || result->kind != TD_NODE_ELEMENTWISE || !td_is_free_op(result->op))
    return NULL;
  for (size_t side = 0; side < 2; side++) {
    td_node *term = result->operands[!side];
    if (result->operands[side] == parameters[0] && term != parameters[1] &&
        ignores_total(combiner, term))
      return term;
  }
  return NULL;
}

/* That is a plain reduction of f(source). A window's padding goes through f too. */
static td_node *map_terms_first(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  td_node old = *node->operands[0];
  td_combiner combiner;
  td_node *term = td_read_combiner(graph, &old, &combiner) ? find_mapped_term(&combiner) : NULL;
  if (!term)
    return NULL;
  td_tuple x = combiner.sources;
  td_window_axis unpadded[TD_MAX_RANK];
  if (old.kind == TD_NODE_WINDOW) {
    x.at[0] = td_pad_for_window(graph, &old, 0, unpadded);
    old.window = unpadded;
  }
  if (!x.at[0])
    return NULL;
  td_graph map = *combiner.body;
  td_scalar_op op = map.results.items[0]->op;
  map.results = (td_nodes){.items = &term, .count = 1};
  combiner.body = &map;
  td_node *mapped = td_combine(&combiner, x, x).at[0];
  return td_restate(rewriter, build_plain_like(graph, &old, op, mapped, combiner.initial.at[0]), 0);
}

/* ---- Scans ----------------------------------------------------------------------------------- */

/* The combiner with its two sides exchanged. */
static td_graph *build_flipped(const td_combiner *combiner) {
  td_combiner inner = *combiner;
  inner.graph = td_build_body(combiner->graph);
  td_tuple sides[2] = {0};
  for (size_t side = 0; side < 2; side++)
    for (size_t i = 0; i < combiner->count; i++)
      sides[side].at[i] = td_build_parameter(inner.graph, &combiner->initial.at[i]->type);
  td_tuple results = inner.graph ? td_combine(&inner, sides[1], sides[0]) : sides[0];
  for (size_t i = 0; i < combiner->count; i++)
    td_graph_add_result(inner.graph, results.at[i]);
  return inner.graph;
}

/* A scan takes the initial value once, where the window also has it for all its padding. One in
 * reverse meets the elements in the opposite order from the window, and the initial value on their
 * other side. */
static td_node *window_to_scan(td_rewriter *rewriter, td_node *node) {
  td_node *old = node->operands[0];
  td_combiner combiner;
  td_scan scan;
  td_scalar_op op;
  if (!td_is_cumulative(&old->operands[0]->type, old->window, &scan) ||
      !td_read_combiner(rewriter->graph, old, &combiner) || !td_has_idempotent_start(&combiner))
    return NULL;
  bool flips = scan.reverse && !td_combines_freely(old, &op);
  if (flips &&
      !(td_test_associativity(&combiner) == TD_ASSOCIATIVE && td_starts_from_identity(&combiner)))
    return NULL;
  td_node *scanned =
      td_build_scan(rewriter->graph, combiner.sources.at, combiner.initial.at, combiner.count, scan,
                    flips ? build_flipped(&combiner) : old->bodies[0]);
  return td_restate(rewriter, scanned, (size_t)*node->index);
}

/* A plain scan of what a unary op makes of its source and its initial value. */
static td_node *scan_mapped(td_graph *graph, const td_node *old, td_scalar_op op, td_scalar_op map,
                            td_dtype dtype) {
  td_node *x = td_build_elementwise(graph, map, &old->operands[0], dtype);
  td_node *initial = td_build_elementwise(graph, map, &old->operands[1], dtype);
  return td_build_result(graph, build_plain_like(graph, old, op, x, initial), 0);
}

/* A complex sum is two real ones. Narrow integers are scanned in i32, whose low bits come out the
 * same. */
static td_node *scan_on_kernel(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *old = node->operands[0];
  td_dtype dtype = node->type.dtype, part = td_dtype_part(dtype);
  td_scalar_op op;
  if (!td_combines_freely(old, &op))
    return NULL;
  if (td_find_scan(rewriter->kernels, op, dtype))
    return node;
  if (part != dtype && op == TD_OP_ADD)
    return td_build_binary(graph, TD_OP_COMPLEX, scan_mapped(graph, old, op, TD_OP_REAL, part),
                           scan_mapped(graph, old, op, TD_OP_IMAG, part));
  if (!td_dtype_is(dtype, TD_BITS) || td_dtypes[dtype].bits >= 32 ||
      (dtype == TD_BOOL && op == TD_OP_ADD))
    return NULL;
  return td_build_convert(graph, scan_mapped(graph, old, op, TD_OP_CONVERT, TD_I32), dtype);
}

/* ---- The choice ------------------------------------------------------------------------------ */

/* What the expand pass would widen is widened before it is split up, so that it is rounded once.
 * A plain reduction along the last axis is never split, and other passes look for it as it is. */
static td_node *widen_first(td_rewriter *rewriter, td_node *node) {
  const td_node *old = node->operands[0];
  if (old->kind == TD_NODE_REDUCE && is_plain(old) && old->axes->count == 1 &&
      old->axes->at[0] == node->type.rank)
    return NULL;
  td_node *wide = td_build_wide_reduction(rewriter, old);
  if (!wide)
    return NULL;
  return td_build_convert(rewriter->graph, td_restate(rewriter, wide, (size_t)*node->index),
                          node->type.dtype);
}

static td_node *reduce(td_rewriter *rewriter, td_node *node) {
  const td_node *old = node->operands[0];
  return is_plain(old) && old->axes->count > 0 ? td_reduce_in_stages(rewriter, node)
                                               : td_combine_elementwise(rewriter, node);
}

static td_node *slide(td_rewriter *rewriter, td_node *node) {
  return is_plain(node->operands[0]) ? td_pool_in_stages(rewriter, node)
                                     : td_combine_elementwise(rewriter, node);
}

/* Here a rule's kind is that of the node whose result it is given. The first match wins. */
static const td_rule rules_for_results[] = {
    /* Reductions */
    {TD_NODE_REDUCE, take_exact_apart},
    {TD_NODE_REDUCE, normalise_pick},
    {TD_NODE_REDUCE, map_terms_first},
    {TD_NODE_REDUCE, widen_first},
    {TD_NODE_REDUCE, take_all_apart},
    {TD_NODE_REDUCE, reduce},
    /* Windows */
    {TD_NODE_WINDOW, take_exact_apart},
    {TD_NODE_WINDOW, td_sum_to_repeats},
    {TD_NODE_WINDOW, window_to_scan},
    {TD_NODE_WINDOW, map_terms_first},
    {TD_NODE_WINDOW, widen_first},
    {TD_NODE_WINDOW, take_all_apart},
    {TD_NODE_WINDOW, slide},
    /* Scans */
    {TD_NODE_SCAN, take_exact_apart},
    {TD_NODE_SCAN, map_terms_first},
    {TD_NODE_SCAN, widen_first},
    {TD_NODE_SCAN, take_all_apart},
    {TD_NODE_SCAN, scan_on_kernel},
    {TD_NODE_SCAN, td_combine_elementwise},
    /* Sorts */
    {TD_NODE_SORT, td_sort_by_keys},
    {TD_NODE_ROUTINE, td_top_k_by_keys},
};

static td_node *restate_result(td_rewriter *rewriter, td_node *node) {
  for (size_t i = 0; !rewriter->on_reference && i < TD_COUNT_OF(rules_for_results); i++) {
    const td_rule *rule = &rules_for_results[i];
    td_node *restated = rule->kind == node->operands[0]->kind ? rule->apply(rewriter, node) : NULL;
    if (restated)
      return restated;
  }
  return node;
}

td_node *td_restate(td_rewriter *rewriter, td_node *reduction, size_t result) {
  td_node *node = td_build_result(rewriter->graph, reduction, result);
  return node ? restate_result(rewriter, node) : NULL;
}

const td_rule td_reduction_rules[] = {
    {TD_NODE_RESULT, restate_result},
    {TD_NODE_ELEMENTWISE, td_sum_to_interleaving},
    {0},
};
