/* Runs the passes. Each walks the graph in dependency order, rebuilds every node on its rewritten
 * operands, and then tries its rules on that node. */
#include "engine/passes/rewrite.h"

#include "engine/graph/intern.h"
#include "engine/graph/view.h"
#include "engine/passes/loops.h"
#include "engine/passes/passes.h"

/* One walk over a graph, making its counterpart in rewriter.graph. */
typedef struct {
  td_rewriter rewriter;
  const td_graph *source;
  const td_rule *rules;
  bool hoists; /* takes loop invariants out of the carried values */
  bool inlines, merges_counters;
  td_arena arena; /* for the rest of this struct */
  td_nodes nodes;
  td_node **made;     /* for each of nodes */
  size_t *users;      /* likewise */
  td_node ***inlined; /* likewise: the results of a loop or case that is now plain nodes, or NULL */
} graph_walk;

static void walk_graph(graph_walk *walk, td_node *const *arguments);

static bool note_failure(td_graph *graph, const td_error *err) {
  td_build_fail_with(graph, err);
  return false;
}

static bool list_nodes(graph_walk *walk) {
  td_error err;
  if (!td_graph_list(&walk->arena, walk->source, &walk->nodes, &err))
    return note_failure(walk->rewriter.graph, &err);
  walk->made = TD_NEW(&walk->arena, td_node *, walk->nodes.count, &err);
  walk->users = walk->made ? TD_NEW(&walk->arena, size_t, walk->nodes.count, &err) : NULL;
  walk->inlined = walk->users ? TD_NEW(&walk->arena, td_node **, walk->nodes.count, &err) : NULL;
  return walk->inlined || note_failure(walk->rewriter.graph, &err);
}

static td_node *counterpart(const graph_walk *walk, const td_node *node) {
  return walk->made[td_position_in(&walk->nodes, node)];
}

/* ---- Users ----------------------------------------------------------------------------------- */

static void count_users(graph_walk *walk) {
  for (size_t i = 0; i < walk->nodes.count; i++)
    for (size_t j = 0; j < walk->nodes.items[i]->operand_count; j++)
      walk->users[td_position_in(&walk->nodes, walk->nodes.items[i]->operands[j])]++;
  for (size_t i = 0; i < walk->source->results.count; i++)
    walk->users[td_position_in(&walk->nodes, walk->source->results.items[i])]++;
}

static void inherit_users(graph_walk *walk, size_t position) {
  td_error err;
  const td_node *made = walk->made[position];
  size_t *known = td_table_get(&walk->rewriter.users, &made->id, sizeof made->id);
  if (known)
    *known += walk->users[position];
  else if (!td_table_put(&walk->rewriter.users, &walk->arena, &made->id, sizeof made->id,
                         &walk->users[position], &err))
    note_failure(walk->rewriter.graph, &err);
}

bool td_has_one_user(const td_rewriter *rewriter, const td_node *node) {
  const size_t *users = td_table_get(&rewriter->users, &node->id, sizeof node->id);
  return !users || *users <= 1;
}

/* ---- Bodies ---------------------------------------------------------------------------------- */

/* Whether a carried value is a loop invariant, as JAX makes a loop's weights. The rewritten body
 * uses the outer value directly, as a constant or a capture, so that weights can be packed. */
static bool is_hoisted(const graph_walk *walk, const td_node *node, size_t index) {
  if (!walk->hoists || node->kind != TD_NODE_WHILE)
    return false;
  const td_graph *body = node->bodies[1];
  return body->results.items[index] == body->parameters.items[index];
}

/* Whether it is a second counter, which the rewritten body works out from the first. */
static bool is_merged(const graph_walk *walk, const td_node *node, size_t index) {
  return walk->merges_counters && node->kind == TD_NODE_WHILE && td_is_second_counter(node, index);
}

/* An empty placeholder is carried instead of either, which keeps the other values' indices. */
static bool is_dropped(const graph_walk *walk, const td_node *node, size_t index) {
  return is_hoisted(walk, node, index) || is_merged(walk, node, index);
}

static const td_type placeholder = {TD_BOOL, 1, {0}};

/* Gives a new body its parameters, and returns what stands for each of the old one's. */
static td_node **build_arguments(const graph_walk *outer, const td_node *node, size_t index,
                                 td_node *const *operands, td_graph *body) {
  const td_graph *source = node->bodies[index];
  size_t count = source->parameters.count;
  size_t own = count - source->captures.count;
  td_node **arguments = td_build_alloc(body, count, sizeof(td_node *));
  if (!arguments)
    return NULL;
  for (size_t i = 0; i < own; i++) {
    const td_type *type = &source->parameters.items[i]->type;
    arguments[i] = td_build_parameter(body, is_dropped(outer, node, i) ? &placeholder : type);
    if (!arguments[i])
      return NULL;
  }
  for (size_t i = 0; i < own; i++) {
    if (is_hoisted(outer, node, i)) {
      arguments[i] = operands[i];
    } else if (is_merged(outer, node, i)) {
      td_node *counter = arguments[*td_find_counting(node).counter->index];
      arguments[i] = td_build_second_counter(body, node, i, counter);
    }
  }
  size_t first_capture = td_first_capture(node, index);
  for (size_t i = own; i < count; i++)
    arguments[i] = operands[first_capture + i - own];
  return arguments;
}

static td_graph *rewrite_body(const graph_walk *outer, const td_node *node, size_t index,
                              td_node *const *operands) {
  td_graph *body = td_build_body(outer->rewriter.graph);
  td_node **arguments = body ? build_arguments(outer, node, index, operands, body) : NULL;
  if (!arguments)
    return NULL;
  graph_walk walk = {.rewriter = outer->rewriter,
                     .source = node->bodies[index],
                     .rules = outer->rules,
                     .hoists = outer->hoists,
                     .inlines = outer->inlines,
                     .merges_counters = outer->merges_counters};
  walk.rewriter.graph = body;
  walk.rewriter.in_loop = node->kind == TD_NODE_WHILE && index == 1;
  td_counting counting = walk.rewriter.in_loop ? td_find_counting(node) : (td_counting){0};
  if (counting.counter)
    counting.counter = arguments[*counting.counter->index];
  walk.rewriter.counting = counting;
  walk.rewriter.on_reference |= node->kind != TD_NODE_WHILE && node->kind != TD_NODE_CASE;
  walk.rewriter.users = (td_table){0};
  walk_graph(&walk, arguments);
  if (!td_graph_ok(body, &(td_error){0}))
    return NULL;
  for (size_t i = 0; walk.rewriter.in_loop && i < node->result_count; i++)
    if (is_dropped(outer, node, i))
      body->results.items[i] = body->parameters.items[i];
  return body;
}

static td_node *copy_with_bodies(const graph_walk *walk, const td_node *node, td_node **operands) {
  td_graph *graph = walk->rewriter.graph;
  td_graph **bodies = td_build_alloc(graph, node->body_count, sizeof(td_graph *));
  for (size_t i = 0; bodies && i < node->body_count; i++)
    bodies[i] = rewrite_body(walk, node, i, operands);
  if (!bodies)
    return NULL;
  td_graph_set_origin(graph, node->origin);
  if (node->kind != TD_NODE_WHILE)
    return td_build_copy(graph, node, operands, bodies);
  for (size_t i = 0; i < node->result_count; i++)
    if (is_dropped(walk, node, i))
      operands[i] = td_build_constant(graph, &placeholder, NULL);
  return td_build_while(graph, operands, node->result_count, bodies[0], bodies[1]);
}

td_node *td_clone_node(td_graph *graph, const td_node *model, td_node *const *operands) {
  graph_walk walk = {.rewriter.graph = graph};
  return copy_with_bodies(&walk, model, (td_node **)operands);
}

/* ---- The walk -------------------------------------------------------------------------------- */

static td_node *copy_result(const graph_walk *walk, const td_node *source, size_t index) {
  td_graph *graph = walk->rewriter.graph;
  if (is_hoisted(walk, source, index))
    return counterpart(walk, source->operands[index]);
  if (is_merged(walk, source, index))
    return td_build_second_counter(graph, source, index, NULL);
  td_node **inlined = walk->inlined[td_position_in(&walk->nodes, source)];
  return inlined ? inlined[index] : td_build_result(graph, counterpart(walk, source), index);
}

static td_node *copy_node(graph_walk *walk, td_node *node) {
  td_graph *graph = walk->rewriter.graph;
  if (node->kind == TD_NODE_RESULT)
    return copy_result(walk, node->operands[0], (size_t)*node->index);
  td_error err;
  td_node **operands = TD_NEW(&walk->arena, td_node *, node->operand_count, &err);
  if (!operands)
    return td_build_fail_with(graph, &err);
  bool unchanged = graph == walk->source;
  for (size_t i = 0; i < node->operand_count; i++) {
    operands[i] = counterpart(walk, node->operands[i]);
    unchanged &= operands[i] == node->operands[i];
  }
  if (node->body_count)
    return copy_with_bodies(walk, node, operands);
  return unchanged ? node : td_build_copy(graph, node, operands, NULL);
}

static td_node *apply_first_rule(td_rewriter *rewriter, const td_rule *rules, td_node *node) {
  for (const td_rule *rule = rules; node && rule && rule->apply; rule++) {
    td_node *replacement = rule->kind == node->kind ? rule->apply(rewriter, node) : NULL;
    if (replacement)
      return replacement;
  }
  return node;
}

td_node *td_simplify(td_rewriter *rewriter, td_node *node) {
  return apply_first_rule(rewriter, td_simplify_rules, node);
}

/* A view may cancel against the one that it reads, and so become a node that has been through the
 * rules already. Rewriting that again could give it a twin, and both would be computed. */
static td_node *rewrite_node(graph_walk *walk, td_node *node) {
  td_node *copy = copy_node(walk, node);
  return node->kind == TD_NODE_VIEW ? copy : apply_first_rule(&walk->rewriter, walk->rules, copy);
}

static bool rewrite_nodes(graph_walk *walk, td_node *const *arguments) {
  count_users(walk);
  for (size_t i = 0; i < walk->nodes.count; i++) {
    td_node *node = walk->nodes.items[i];
    td_graph_set_origin(walk->rewriter.graph, node->origin);
    walk->made[i] =
        node->kind == TD_NODE_PARAMETER ? arguments[*node->index] : rewrite_node(walk, node);
    if (!walk->made[i])
      return false;
    if (walk->inlines && node->kind == TD_NODE_WHILE)
      walk->inlined[i] = td_unroll(&walk->rewriter, walk->made[i]);
    else if (walk->inlines && node->kind == TD_NODE_CASE)
      walk->inlined[i] = td_flatten_branches(&walk->rewriter, walk->made[i]);
    inherit_users(walk, i);
  }
  return true;
}

static void walk_graph(graph_walk *walk, td_node *const *arguments) {
  td_graph *graph = walk->rewriter.graph;
  td_nodes results = walk->source->results;
  td_nodes effects = walk->source->effects;
  if (list_nodes(walk) && rewrite_nodes(walk, arguments)) {
    graph->results = graph->effects = (td_nodes){0};
    for (size_t i = 0; i < results.count; i++)
      td_graph_add_result(graph, counterpart(walk, results.items[i]));
    for (size_t i = 0; i < effects.count; i++)
      td_graph_add_effect(graph, counterpart(walk, effects.items[i]));
  }
  td_arena_free(&walk->arena);
}

td_node **td_inline_body(td_rewriter *rewriter, const td_graph *body, td_node *const *arguments) {
  graph_walk walk = {.rewriter = *rewriter, .source = body, .rules = td_simplify_rules};
  walk.rewriter.users = (td_table){0};
  td_node **results = td_build_alloc(rewriter->graph, body->results.count, sizeof(td_node *));
  bool ok = results && list_nodes(&walk) && rewrite_nodes(&walk, arguments);
  for (size_t i = 0; ok && i < body->results.count; i++)
    results[i] = counterpart(&walk, body->results.items[i]);
  td_arena_free(&walk.arena);
  return ok ? results : NULL;
}

typedef struct {
  const td_rule *rules;
  bool inlines;      /* short loops and tiny branches, once its rules have been applied to them */
  bool is_for_loops; /* it merges their counters, and is skipped if there are none */
  bool is_for_int8;  /* and is skipped at any other precision */
} pass;

/* Each leaves the forms that the next one looks for. */
static const pass passes[] = {
    {.rules = td_simplify_rules},
    {.rules = td_indexing_rules, .inlines = true},
    {.rules = td_loop_rules, .is_for_loops = true},
    {.rules = td_reduction_rules},
    {.rules = td_product_rules},
    {.rules = td_expand_rules},
    {.rules = td_layout_rules},
    {.rules = td_absorb_rules},
    {.rules = td_quantise_rules, .is_for_int8 = true},
    {.rules = td_narrow_rules},
};

static bool is_needed(const pass *candidate, const td_rewriter *rewriter) {
  if (candidate->is_for_int8)
    return rewriter->precision == TD_PRECISION_INT8;
  return !candidate->is_for_loops || rewriter->graph->store->has_loops;
}

bool td_optimise(td_graph *graph, const td_kernels *kernels, td_precision precision,
                 td_error *err) {
  td_rewriter start = {.graph = graph, .kernels = kernels, .precision = precision};
  for (size_t i = 0; i < TD_COUNT_OF(passes) && td_graph_ok(graph, err); i++)
    if (is_needed(&passes[i], &start))
      walk_graph(&(graph_walk){.rewriter = start,
                               .source = graph,
                               .rules = passes[i].rules,
                               .hoists = true,
                               .inlines = passes[i].inlines,
                               .merges_counters = passes[i].is_for_loops},
                 graph->parameters.items);
  return td_graph_ok(graph, err);
}

/* ---- Scalar bodies --------------------------------------------------------------------------- */

bool td_is_scalar_body(const td_graph *body) {
  td_arena arena = {0};
  td_nodes nodes;
  bool scalar = !body->captures.count && td_graph_list(&arena, body, &nodes, &(td_error){0});
  for (size_t i = 0; scalar && i < nodes.count; i++) {
    const td_node *node = nodes.items[i];
    scalar = node->type.rank == 0 &&
             (node->kind == TD_NODE_PARAMETER || node->kind == TD_NODE_CONSTANT ||
              node->kind == TD_NODE_ELEMENTWISE);
  }
  td_arena_free(&arena);
  return scalar;
}

static td_node *apply_to_tensors(graph_walk *walk, td_node *node, td_node *const *arguments) {
  if (node->kind != TD_NODE_ELEMENTWISE)
    return node->kind == TD_NODE_PARAMETER ? arguments[*node->index] : node;
  td_node *operands[3] = {0};
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = counterpart(walk, node->operands[i]);
  return td_build_elementwise(walk->rewriter.graph, node->op, operands, node->type.dtype);
}

td_node **td_apply_body(td_graph *graph, const td_graph *body, td_node *const *arguments) {
  graph_walk walk = {.rewriter.graph = graph, .source = body};
  td_node **results = td_build_alloc(graph, body->results.count, sizeof(td_node *));
  bool ok =
      results && td_check_values(graph, arguments, body->parameters.count) && list_nodes(&walk);
  for (size_t i = 0; ok && i < walk.nodes.count; i++)
    walk.made[i] = apply_to_tensors(&walk, walk.nodes.items[i], arguments);
  for (size_t i = 0; ok && i < body->results.count; i++)
    results[i] = td_build_broadcast(graph, counterpart(&walk, body->results.items[i]),
                                    &arguments[0]->type, NULL);
  td_arena_free(&walk.arena);
  return ok && td_graph_ok(graph, &(td_error){0}) ? results : NULL;
}
