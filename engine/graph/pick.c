#include "engine/graph/pick.h"

#include <math.h>

#include "engine/graph/intern.h"
#include "engine/graph/view.h"

enum { MOST_COMBINER_NODES = 64 };

td_relation td_relate(double best, double next) {
  if (isnan(best))
    return isnan(next) ? TD_BOTH_ARE_NAN : TD_BEST_IS_NAN;
  if (isnan(next))
    return TD_NEXT_IS_NAN;
  if (next == best)
    return TD_NEXT_IS_EQUAL;
  return next < best ? TD_NEXT_IS_LESS : TD_NEXT_IS_GREATER;
}

static td_scalar_op order_of(td_pick_rule rule) {
  return rule.takes_position & TD_NEXT_IS_GREATER ? TD_OP_MAX : TD_OP_MIN;
}

/* ---- Finding a combiner's truth table -------------------------------------------------------- */

/* What a node of the combiner comes to. The first four are its parameters, in their order. */
typedef enum { BEST_VALUE, BEST_POSITION, NEXT_VALUE, NEXT_POSITION, NO, YES, UNKNOWN } outcome;

/* One run of the combiner, with a number to stand for each parameter. */
typedef struct {
  const td_graph *combiner;
  const td_nodes *nodes;
  double numbers[NO];
  outcome outcomes[MOST_COMBINER_NODES];
} trial;

static outcome outcome_of(const trial *run, const td_node *node) {
  return run->outcomes[td_position_in(run->nodes, node)];
}

static outcome truth(bool holds) {
  return holds ? YES : NO;
}

static outcome apply_logic(td_scalar_op op, bool a, bool b) {
  if (op == TD_OP_AND || op == TD_OP_OR)
    return truth(op == TD_OP_AND ? a && b : a || b);
  if (op == TD_OP_NOT)
    return truth(!a);
  return op == TD_OP_XOR ? truth(a != b) : UNKNOWN;
}

/* The maximum of two zeros need be neither one's choice, so that of floats may only be a result. */
static outcome compare(const trial *run, const td_node *node, outcome left, outcome right) {
  double a = run->numbers[left], b = run->numbers[right];
  switch (node->op) {
  case TD_OP_EQ:
    return truth(a == b);
  case TD_OP_NE:
    return truth(a != b);
  case TD_OP_LT:
    return truth(a < b);
  case TD_OP_LE:
    return truth(a <= b);
  case TD_OP_GT:
    return truth(a > b);
  case TD_OP_GE:
    return truth(a >= b);
  case TD_OP_MAX:
  case TD_OP_MIN:
    if (td_dtype_is(node->type.dtype, TD_FLOAT) && node != run->combiner->results.items[0])
      return UNKNOWN;
    bool is_left_better = node->op == TD_OP_MAX ? a >= b : a <= b;
    return isnan(a) || is_left_better ? left : right;
  default:
    return UNKNOWN;
  }
}

static outcome evaluate(const trial *run, const td_node *node) {
  if (node->kind == TD_NODE_PARAMETER)
    return (outcome)*node->index;
  const uint8_t *constant = node->type.dtype == TD_BOOL ? td_splat_element(node) : NULL;
  if (constant)
    return truth(*constant);
  if (node->kind != TD_NODE_ELEMENTWISE)
    return UNKNOWN;
  outcome first = outcome_of(run, node->operands[0]);
  outcome last = outcome_of(run, node->operands[node->operand_count - 1]);
  if (node->op == TD_OP_SELECT && first >= NO)
    return first == YES ? outcome_of(run, node->operands[1]) : last;
  if (first >= NO && last >= NO)
    return apply_logic(node->op, first == YES, last == YES);
  bool are_of_one_source = first < NO && last < NO && first % 2 == last % 2;
  return are_of_one_source ? compare(run, node, first, last) : UNKNOWN;
}

/* Adds the relation of these two values to the rule's sets, if the combiner takes the next. */
static bool try_values(trial *run, const double values[2], double next_position,
                       td_pick_rule *rule) {
  run->numbers[BEST_VALUE] = values[0];
  run->numbers[NEXT_VALUE] = values[1];
  run->numbers[NEXT_POSITION] = next_position;
  for (size_t i = 0; i < run->nodes->count; i++) {
    run->outcomes[i] = evaluate(run, run->nodes->items[i]);
    if (run->outcomes[i] == UNKNOWN)
      return false;
  }
  outcome value = outcome_of(run, run->combiner->results.items[0]);
  outcome position = outcome_of(run, run->combiner->results.items[1]);
  rule->takes_value |= value == NEXT_VALUE ? td_relate(values[0], values[1]) : 0;
  rule->takes_position |= position == NEXT_POSITION ? td_relate(values[0], values[1]) : 0;
  return (value == BEST_VALUE || value == NEXT_VALUE) &&
         (position == BEST_POSITION || position == NEXT_POSITION);
}

static bool tabulate(trial *run, double next_position, td_pick_rule *rule) {
  static const double pairs[][2] = {{1, 0}, {0, 0}, {0, 1}, {0, NAN}, {NAN, 0}, {NAN, NAN}};
  *rule = (td_pick_rule){0};
  for (size_t i = 0; i < TD_COUNT_OF(pairs); i++)
    if (!try_values(run, pairs[i], next_position, rule))
      return false;
  return true;
}

/* The next position is always the later one, except that the first equals the initial one. */
static bool find_rule(const td_graph *combiner, td_pick_rule *rule) {
  td_arena arena = {0};
  td_nodes nodes;
  trial run = {.combiner = combiner, .nodes = &nodes};
  td_pick_rule at_first;
  bool found = !combiner->captures.count && !combiner->effects.count &&
               td_graph_list(&arena, combiner, &nodes, &(td_error){0}) &&
               nodes.count <= MOST_COMBINER_NODES && tabulate(&run, 1, rule) &&
               tabulate(&run, 0, &at_first);
  td_arena_free(&arena);
  if (!found || (rule->takes_value ^ at_first.takes_value) & ~(unsigned)TD_NEXT_IS_EQUAL)
    return false;
  const unsigned unequal = TD_NEXT_IS_LESS | TD_NEXT_IS_GREATER;
  unsigned wins = rule->takes_value & unequal;
  return wins != 0 && wins != unequal && wins == (rule->takes_position & unequal);
}

bool td_is_pick(td_graph *graph, const td_node *reduce, td_pick_rule *rule) {
  if (reduce->kind != TD_NODE_REDUCE || reduce->result_count != 2 || reduce->axes->count != 1)
    return false;
  td_node *const *operands = reduce->operands;
  const td_type *values = &operands[0]->type, *positions = &operands[1]->type;
  int64_t axis = reduce->axes->at[0];
  return td_dtype_is(values->dtype, TD_ORDERED) && td_dtype_is(positions->dtype, TD_INTEGER) &&
         td_type_elements(values) > 0 && values->dims[axis] <= INT32_MAX &&
         (uint64_t)values->dims[axis] - 1 <= td_dtype_highest(positions->dtype) &&
         find_rule(reduce->bodies[0], rule) &&
         operands[1] == td_build_iota(graph, positions, axis) &&
         operands[2] == td_build_identity(graph, order_of(*rule), values->dtype) &&
         operands[3] == td_build_integer(graph, &operands[3]->type, 0);
}

/* ---- Building one ---------------------------------------------------------------------------- */

static td_node *is_related(td_graph *body, td_node *best, td_node *next, unsigned relations) {
  td_node *best_is_nan = td_build_binary(body, TD_OP_NE, best, best);
  td_node *next_is_nan = td_build_binary(body, TD_OP_NE, next, next);
  /* In the order of td_relation's bits. */
  td_node *tests[] = {
      td_build_binary(body, TD_OP_LT, next, best),
      td_build_binary(body, TD_OP_EQ, next, best),
      td_build_binary(body, TD_OP_GT, next, best),
      td_build_binary(body, TD_OP_AND, next_is_nan, td_build_unary(body, TD_OP_NOT, best_is_nan)),
      td_build_binary(body, TD_OP_AND, best_is_nan, td_build_unary(body, TD_OP_NOT, next_is_nan)),
      td_build_binary(body, TD_OP_AND, best_is_nan, next_is_nan),
  };
  td_node *any = td_build_integer(body, &(td_type){.dtype = TD_BOOL}, 0);
  for (size_t i = 0; i < TD_COUNT_OF(tests); i++)
    if (relations >> i & 1)
      any = td_build_binary(body, TD_OP_OR, any, tests[i]);
  return any;
}

static td_graph *build_picker(td_graph *graph, td_dtype dtype, td_pick_rule rule) {
  td_graph *body = td_build_body(graph);
  td_node *best = td_build_parameter(body, &(td_type){.dtype = dtype});
  td_node *best_position = td_build_parameter(body, &(td_type){.dtype = TD_I32});
  td_node *next = td_build_parameter(body, &(td_type){.dtype = dtype});
  td_node *next_position = td_build_parameter(body, &(td_type){.dtype = TD_I32});
  td_node *takes_value = is_related(body, best, next, rule.takes_value);
  td_node *takes_position = is_related(body, best, next, rule.takes_position);
  td_graph_add_result(body, td_build_select(body, takes_value, next, best));
  td_graph_add_result(body, td_build_select(body, takes_position, next_position, best_position));
  return body;
}

td_node *td_build_pick(td_graph *graph, td_node *x, int64_t axis, td_pick_rule rule) {
  if (!td_check_values(graph, &x, 1))
    return NULL;
  td_type positions = x->type;
  positions.dtype = TD_I32;
  td_node *sources[] = {x, td_build_iota(graph, &positions, axis)};
  td_node *initial[] = {td_build_identity(graph, order_of(rule), x->type.dtype),
                        td_build_integer(graph, &(td_type){.dtype = TD_I32}, 0)};
  return td_build_reduce(graph, sources, initial, 2, &(td_axes){1, {axis}},
                         build_picker(graph, x->type.dtype, rule));
}
