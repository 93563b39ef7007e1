#include "engine/passes/combiner.h"

#include "engine/graph/evaluate.h"
#include "engine/graph/intern.h"
#include "engine/graph/window.h"

enum { SAMPLES = 96 };
static const double ROUNDING_ALLOWED = 1e-5;

bool td_is_elementwise_body(const td_graph *body) {
  td_graph closed = *body;
  closed.captures = (td_nodes){0};
  return td_is_scalar_body(&closed);
}

bool td_read_combiner(td_graph *graph, const td_node *reduction, td_combiner *combiner) {
  size_t count = reduction->result_count;
  if (count > TD_MOST_COMBINED || td_type_elements(&reduction->operands[0]->type) == 0 ||
      td_type_elements(reduction->result_types) == 0 ||
      !td_is_elementwise_body(reduction->bodies[0]))
    return false;
  *combiner = (td_combiner){graph, reduction->bodies[0], count,
                            .captures = reduction->operands + 2 * count};
  for (size_t i = 0; i < count; i++) {
    combiner->sources.at[i] = reduction->operands[i];
    combiner->initial.at[i] = reduction->operands[count + i];
  }
  return td_graph_list(&graph->store->arena, combiner->body, &combiner->nodes, &(td_error){0});
}

static td_node *argument(const td_combiner *combiner, const td_tuple sides[2], size_t index) {
  size_t count = combiner->count;
  if (index >= 2 * count)
    return combiner->captures[index - 2 * count];
  return index < count ? sides[0].at[index] : sides[1].at[index - count];
}

/* Unlike td_apply_body, this simplifies as it goes. A source that is one number throughout, such as
 * the counts of a running mean, then costs nothing. */
static td_node *apply_node(const td_combiner *combiner, const td_tuple sides[2], td_node *node,
                           td_node *const *made) {
  if (node->kind != TD_NODE_ELEMENTWISE)
    return node->kind == TD_NODE_PARAMETER ? argument(combiner, sides, (size_t)*node->index) : node;
  td_node *operands[3] = {0};
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = made[td_position_in(&combiner->nodes, node->operands[i])];
  return td_simplify(&(td_rewriter){.graph = combiner->graph},
                     td_build_elementwise(combiner->graph, node->op, operands, node->type.dtype));
}

td_tuple td_combine(const td_combiner *combiner, td_tuple earlier, td_tuple later) {
  const td_nodes *nodes = &combiner->nodes;
  td_tuple combined = {0};
  td_node **made = td_build_alloc(combiner->graph, nodes->count, sizeof(td_node *));
  if (!made || !earlier.at[0])
    return combined;
  for (size_t i = 0; i < nodes->count; i++)
    made[i] = apply_node(combiner, (td_tuple[]){earlier, later}, nodes->items[i], made);
  for (size_t i = 0; i < combiner->count; i++) {
    td_node *result = made[td_position_in(nodes, combiner->body->results.items[i])];
    combined.at[i] = td_build_broadcast(combiner->graph, result, &earlier.at[0]->type, NULL);
  }
  return combined;
}

/* ---- Laws ------------------------------------------------------------------------------------ */

bool td_combines_freely(const td_node *reduction, td_scalar_op *op) {
  return td_combiner_op(reduction->bodies[0], op) &&
         (*op == TD_OP_ADD || *op == TD_OP_MULTIPLY || *op == TD_OP_XOR || td_is_idempotent(*op));
}

/* Whether test is a constant, and no element of it is true. */
static bool never_holds(td_graph *graph, const td_node *test) {
  td_tensor value;
  if (!test || !td_is_constant(test) ||
      !td_evaluate_constant(test, &value, graph->store->deadline, &(td_error){0}))
    return false;
  bool holds = false;
  for (size_t i = 0; i < td_type_elements(&value.type); i++)
    holds |= ((const uint8_t *)value.data)[i];
  td_tensor_free(&value);
  return !holds;
}

/* There are few different values, so that ties are tried. No two or three of them add up to zero,
 * even as integers, since a combiner may divide by a count. */
static td_node *draw_samples(td_graph *graph, td_dtype dtype, uint32_t *seed) {
  static const double choices[] = {-7.25, -2.5, 3.75, 6.5, 11.125};
  double numbers[SAMPLES];
  for (size_t i = 0; i < SAMPLES; i++) {
    *seed = (uint32_t)(*seed * UINT64_C(1664525) + 1013904223);
    numbers[i] = choices[(*seed >> 16) % TD_COUNT_OF(choices)];
  }
  td_node *samples = td_build_constant(graph, &(td_type){TD_F64, 1, {SAMPLES}}, numbers);
  return dtype == TD_BOOL ? td_build_with_number(graph, TD_OP_GT, samples, 0)
                          : td_build_convert(graph, samples, dtype);
}

static td_tuple draw_tuple(const td_combiner *combiner, uint32_t *seed) {
  td_tuple drawn = {0};
  for (size_t i = 0; i < combiner->count; i++)
    drawn.at[i] = draw_samples(combiner->graph, combiner->initial.at[i]->type.dtype, seed);
  return drawn;
}

/* A NaN differs from nothing. */
static td_node *differs_widely(td_graph *graph, td_node *a, td_node *b) {
  if (!a || !td_dtype_is(a->type.dtype, TD_INEXACT))
    return td_build_binary(graph, TD_OP_NE, a, b);
  td_node *gap = td_build_unary(graph, TD_OP_ABS, td_build_binary(graph, TD_OP_SUBTRACT, a, b));
  td_node *scale = td_build_with_number(graph, TD_OP_ADD, td_build_unary(graph, TD_OP_ABS, a), 1);
  return td_build_binary(graph, TD_OP_GT, gap,
                         td_build_with_number(graph, TD_OP_MULTIPLY, scale, ROUNDING_ALLOWED));
}

bool td_seems_associative(const td_combiner *combiner) {
  td_graph *graph = combiner->graph;
  size_t capture_count = combiner->body->captures.count;
  td_node **captures = td_build_alloc(graph, capture_count + 1, sizeof(td_node *));
  if (!captures)
    return false;
  uint32_t seed = 1;
  for (size_t i = 0; i < capture_count; i++)
    captures[i] = draw_samples(graph, combiner->captures[i]->type.dtype, &seed);
  td_combiner trial = *combiner;
  trial.captures = captures;
  td_tuple a = draw_tuple(&trial, &seed);
  td_tuple b = draw_tuple(&trial, &seed);
  td_tuple c = draw_tuple(&trial, &seed);
  td_tuple from_left = td_combine(&trial, td_combine(&trial, a, b), c);
  td_tuple from_right = td_combine(&trial, a, td_combine(&trial, b, c));
  for (size_t i = 0; i < trial.count; i++)
    if (!never_holds(graph, differs_widely(graph, from_left.at[i], from_right.at[i])))
      return false;
  return true;
}

bool td_has_idempotent_start(const td_combiner *combiner) {
  td_graph *graph = combiner->graph;
  td_tuple twice = td_combine(combiner, combiner->initial, combiner->initial);
  for (size_t i = 0; i < combiner->count; i++)
    if (!never_holds(graph, td_build_binary(graph, TD_OP_NE, twice.at[i], combiner->initial.at[i])))
      return false;
  return true;
}
