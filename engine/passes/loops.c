/* Takes work out of loops: what is the same in every iteration, second counters, and all the
 * counting in short loops. */
#include "engine/passes/loops.h"
#include "engine/graph/intern.h"
#include "engine/graph/view.h"

enum {
  MOST_UNROLLED_NODES = 1024,
  SMALL_PRODUCT = 128,   /* the elements of an operand */
  SMALL_RESULT = 4 << 10 /* in bytes */
};

/* ---- Invariants ------------------------------------------------------------------------------ */

static bool is_capture(const td_graph *body, const td_node *x) {
  size_t own = body->parameters.count - body->captures.count;
  return x->kind == TD_NODE_PARAMETER && x->graph == body && (size_t)*x->index >= own;
}

static bool is_invariant(const td_graph *body, const td_node *x) {
  x = td_behind_views(x);
  return x->graph != body || is_capture(body, x);
}

td_node *td_seen_from_outside(td_graph *body, td_node *x) {
  if (x->graph != body)
    return x;
  if (!is_invariant(body, x))
    return NULL;
  if (x->kind == TD_NODE_VIEW)
    return td_build_view(body->parent, td_seen_from_outside(body, x->operands[0]), &x->type,
                         x->view);
  return body->captures.items[(size_t)*x->index - (body->parameters.count - body->captures.count)];
}

/* A result that is much larger than what it is made from, such as a table of differences, is better
 * made again in the cache than read from memory. */
static bool is_worth_storing(const td_node *node) {
  size_t source_elements = 0;
  for (size_t i = 0; i < node->operand_count; i++)
    source_elements += td_type_elements(&td_as_view(node->operands[i]).source->type);
  return td_type_bytes(node->result_types) <= SMALL_RESULT ||
         td_type_elements(node->result_types) <= source_elements;
}

/* The same node ahead of the loop, or NULL if it belongs inside. */
static td_node *clone_outside(td_rewriter *rewriter, const td_node *node) {
  td_graph *body = rewriter->graph;
  if (!rewriter->in_loop || node->graph != body)
    return NULL;
  for (size_t i = 0; i < node->operand_count; i++)
    if (!is_invariant(body, node->operands[i]))
      return NULL;
  td_node **operands = td_build_alloc(body, node->operand_count, sizeof(td_node *));
  if (!operands || !is_worth_storing(node))
    return NULL;
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = td_seen_from_outside(body, node->operands[i]);
  return td_check_values(body, operands, node->operand_count)
             ? td_clone_node(body->parent, node, operands)
             : NULL;
}

static td_node *hoist_value(td_rewriter *rewriter, td_node *node) {
  return td_build_capture(rewriter->graph, clone_outside(rewriter, node));
}

static bool has_effects(const td_node *node) {
  for (size_t i = 0; i < node->body_count; i++)
    if (node->bodies[i]->effects.count)
      return true;
  return false;
}

/* A loop might never end and a routine might fail, so they stay where the program has them. */
static td_node *hoist_result(td_rewriter *rewriter, td_node *node) {
  const td_node *source = node->operands[0];
  if (source->kind >= TD_NODE_WHILE || has_effects(source))
    return NULL;
  td_node *outside = clone_outside(rewriter, source);
  if (!outside)
    return NULL;
  return td_build_capture(rewriter->graph,
                          td_build_result(rewriter->graph->parent, outside, (size_t)*node->index));
}

/* ---- Counters -------------------------------------------------------------------------------- */

static bool is_small_number(const td_node *x, int64_t *number) {
  const void *element = td_splat_element(x);
  if (!element || !td_dtype_is(x->type.dtype, TD_INTEGER))
    return false;
  *number = td_load_integer(x->type.dtype, element);
  return *number >= 0 && *number <= INT32_MAX;
}

/* Whether a carried value starts at a constant, and grows by 1 in each iteration. */
static bool counts_from(const td_node *loop, size_t index, int64_t *first) {
  const td_graph *body = loop->bodies[1];
  const td_node *next = body->results.items[index];
  int64_t step;
  return td_is_op(next, TD_OP_ADD) && next->operands[0] == body->parameters.items[index] &&
         is_small_number(next->operands[1], &step) && step == 1 &&
         is_small_number(loop->operands[index], first);
}

td_counting td_find_counting(const td_node *loop) {
  const td_node *test = loop->bodies[0]->results.items[0];
  const td_node *counter = td_is_op(test, TD_OP_LT) ? test->operands[0] : NULL;
  if (!counter || counter->kind != TD_NODE_PARAMETER)
    return (td_counting){0};
  size_t index = (size_t)*counter->index;
  int64_t first, end;
  if (index >= loop->result_count || !counts_from(loop, index, &first) ||
      !is_small_number(test->operands[1], &end) || end <= first)
    return (td_counting){0};
  return (td_counting){loop->bodies[1]->parameters.items[index], first, end - first};
}

bool td_is_second_counter(const td_node *loop, size_t index) {
  const td_node *counter = td_find_counting(loop).counter;
  return counter && index != (size_t)*counter->index &&
         td_same_type(&loop->result_types[index], &counter->type) &&
         counts_from(loop, index, &(int64_t){0});
}

td_node *td_build_second_counter(td_graph *graph, const td_node *loop, size_t index,
                                 td_node *counter) {
  td_counting counting = td_find_counting(loop);
  const td_type *type = &loop->result_types[index];
  td_rewriter rewriter = {.graph = graph};
  if (!counter)
    counter = td_build_integer(graph, type, counting.first + counting.iterations);
  td_node *lead = td_build_binary(graph, TD_OP_SUBTRACT, loop->operands[index],
                                  td_build_integer(graph, type, counting.first));
  return td_simplify(&rewriter,
                     td_build_binary(graph, TD_OP_ADD, counter, td_simplify(&rewriter, lead)));
}

/* ---- Unrolling ------------------------------------------------------------------------------- */

/* Whether a node gains from standing beside its neighbours in other iterations. */
static bool is_light(const td_node *node) {
  if (node->kind == TD_NODE_CONTRACT)
    return td_type_elements(&node->operands[0]->type) <= SMALL_PRODUCT &&
           td_type_elements(&node->operands[1]->type) <= SMALL_PRODUCT;
  return node->kind <= TD_NODE_DYNAMIC_UPDATE || node->kind == TD_NODE_REDUCE ||
         node->kind == TD_NODE_RESULT || td_is_constant(node);
}

static bool is_worth_unrolling(const td_node *loop, int64_t iterations) {
  td_arena arena = {0};
  td_nodes nodes;
  bool is_worth = iterations > 0 && iterations <= TD_MOST_UNROLLED_ITERATIONS &&
                  !has_effects(loop) &&
                  td_graph_list(&arena, loop->bodies[1], &nodes, &(td_error){0}) &&
                  nodes.count * (size_t)iterations <= MOST_UNROLLED_NODES;
  for (size_t i = 0; is_worth && i < nodes.count; i++)
    is_worth = is_light(nodes.items[i]);
  td_arena_free(&arena);
  return is_worth;
}

/* Unrolled, the rounds of a hash fuse into one pass over memory, and the stages of a solver index
 * their tables with constants. */
td_node **td_unroll(td_rewriter *rewriter, const td_node *loop) {
  int64_t iterations = td_find_counting(loop).iterations;
  if (!is_worth_unrolling(loop, iterations))
    return NULL;
  const td_graph *body = loop->bodies[1];
  td_node **values = loop->operands;
  for (int64_t i = 0; values && i < iterations; i++) {
    td_node **arguments =
        td_join_nodes(rewriter->graph, values, loop->result_count,
                      loop->operands + td_first_capture(loop, 1), body->captures.count);
    values = arguments ? td_inline_body(rewriter, body, arguments) : NULL;
  }
  return values;
}

const td_rule td_loop_rules[] = {
    {TD_NODE_ELEMENTWISE, td_fold_counter_test},
    {TD_NODE_ELEMENTWISE, hoist_value},
    {TD_NODE_PAD, hoist_value},
    {TD_NODE_CONCATENATE, hoist_value},
    {TD_NODE_DYNAMIC_SLICE, hoist_value},
    {TD_NODE_GATHER, hoist_value},
    {TD_NODE_CONTRACT, hoist_value},
    {TD_NODE_CONVOLVE, hoist_value},
    {TD_NODE_RESULT, hoist_result},
    {TD_NODE_ELEMENTWISE, td_vectorise_value},
    {TD_NODE_CONCATENATE, td_vectorise_value},
    {TD_NODE_RESULT, td_vectorise_result},
    {0},
};
