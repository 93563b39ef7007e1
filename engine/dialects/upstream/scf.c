/* The scf dialect: loops and branches.
 *
 * Within a nest, points may disagree on which way to go. There both branches are lowered, a loop
 * runs until its last point is done, and a mask tells which points count. */
#include "engine/dialects/upstream/scf.h"

#include "engine/dialects/lengths/carried.h"
#include "engine/dialects/nest.h"
#include "engine/dialects/registry.h"
#include "engine/dialects/upstream/arith.h"

/* ---- Syntax ---------------------------------------------------------------------------------- */

/* assignments ::= `(` (`%` name `=` value (`,` `%` name `=` value)*)? `)` */
bool td_parse_assignments(td_parser *parser, td_op *op, td_arguments *arguments) {
  if (!td_expect(parser, "("))
    return false;
  for (size_t count = 0; !td_accept(parser, ")"); count++) {
    td_argument argument = {0};
    if ((count && !td_expect(parser, ",")) || !td_parse_name(parser, '%', &argument.name) ||
        !td_parse_format(parser, op, "= %"))
      return false;
    argument.type = op->operands.items[op->operands.count - 1]->type;
    if (!TD_PUSH(&parser->scratch, arguments, argument, parser->err))
      return false;
  }
  return true;
}

/* for ::= `unsigned`? `%` name `=` value `to` value `step` value
 *         (`iter_args` assignments `->` types)? (`:` type)? region */
static bool parse_for(td_parser *parser, td_op *op) {
  td_arguments arguments = {0};
  td_argument counter = {0};
  if (td_accept(parser, "unsigned") &&
      !td_add_attribute(parser, op, "unsignedCmp",
                        td_make_attr(parser->module, TD_ATTR_UNIT, parser->err)))
    return false;
  if (!td_parse_name(parser, '%', &counter.name) || !td_parse_format(parser, op, "= % to % step %"))
    return false;
  counter.type = op->operands.items[0]->type;
  return TD_PUSH(&parser->scratch, &arguments, counter, parser->err) &&
         (!td_accept(parser, "iter_args") || td_parse_assignments(parser, op, &arguments)) &&
         td_parse_format(parser, op, "(? -> @returns ?) (? : @type ?)") &&
         td_parse_region(parser, op, &arguments) && td_parse_format(parser, op, "{}");
}

/* while ::= assignments? `:` function-type region `do` region (`attributes` dictionary)? */
static bool parse_while(td_parser *parser, td_op *op) {
  td_arguments arguments = {0};
  return (!td_peek(parser, "(") || td_parse_assignments(parser, op, &arguments)) &&
         td_parse_format(parser, op, ": @function") && td_parse_region(parser, op, &arguments) &&
         td_parse_format(parser, op, "do ^ (? attributes {} ?)");
}

static bool parse_condition(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "( % ) {}") && td_parse_typed_operands(parser, op);
}

/* switch ::= value (`->` types)? (`case` integer region)* `default` region
 *
 * The default comes first among the regions, as it does in the generic form. */
static bool parse_switch(td_parser *parser, td_op *op) {
  td_module *module = parser->module;
  td_attr *cases = td_make_attr(module, TD_ATTR_LIST, parser->err);
  if (!td_add_attribute(parser, op, "cases", cases) ||
      !td_parse_format(parser, op, "% {} (? -> @results ?)") ||
      !TD_PUSH(&module->arena, &op->regions, (td_region){0}, parser->err))
    return false;
  while (td_accept(parser, "case")) {
    const td_attr *value = td_parse_bare_attribute(parser);
    if (!value || !TD_PUSH(&module->arena, &cases->list, value, parser->err) ||
        !td_parse_region(parser, op, NULL))
      return false;
  }
  if (!td_parse_format(parser, op, "default ^"))
    return false;
  op->regions.items[0] = op->regions.items[--op->regions.count];
  return true;
}

/* ---- Regions --------------------------------------------------------------------------------- */

/* Lowers one of the op's regions, which may be absent. In a nest it runs only where condition
 * holds, if that is not NULL. */
static td_node **run_region(td_site *site, size_t index, td_node *condition,
                            td_node *const *arguments, size_t count, size_t result_count) {
  td_nest nest = site->nest ? *site->nest : (td_nest){0};
  if (site->nest && condition)
    nest.mask =
        nest.mask ? td_build_binary(site->graph, TD_OP_AND, nest.mask, condition) : condition;
  td_site inner = td_site_within(site, site->graph, site->nest ? &nest : NULL);
  td_nodes results = {.items = TD_SITE_NEW(site, td_node *, 1)};
  const td_op *op = site->op;
  if (index < op->regions.count && op->regions.items[index].blocks.count &&
      !td_lower_region(&inner, &op->regions.items[index], site->graph, arguments, count, &results))
    return NULL;
  if (results.count != result_count)
    td_invalid(site, "a region gives %zu values, but must give %zu", results.count, result_count);
  return td_site_ok(site) ? results.items : NULL;
}

static bool give_region(td_site *site, size_t index) {
  td_node **results = run_region(site, index, NULL, NULL, 0, site->result_count);
  return results && td_give_list(site, results, site->result_count);
}

static bool lower_execute(td_site *site) {
  return give_region(site, 0);
}

/* ---- Branches -------------------------------------------------------------------------------- */

static const td_type branch_type = {.dtype = TD_I32};

static bool select_branches(td_site *site, td_node *taken, size_t count) {
  for (size_t branch = 0; branch < count; branch++) {
    td_node *is_taken = td_build_binary(
        site->graph, TD_OP_EQ, taken, td_build_integer(site->graph, &branch_type, (int64_t)branch));
    td_node **own = run_region(site, branch, is_taken, NULL, 0, site->result_count);
    if (!own)
      return false;
    for (size_t i = 0; i < site->result_count; i++)
      site->results[i] =
          branch ? td_build_select(site->graph, is_taken, own[i], site->results[i]) : own[i];
  }
  return true;
}

/* taken is the number of the region to run. */
static bool give_branch(td_site *site, td_node *taken, size_t count) {
  int64_t known;
  if (td_peek_integer(site, taken, &known))
    return give_region(site, (size_t)known);
  if (site->nest)
    return select_branches(site, taken, count);
  td_graph **branches = TD_SITE_NEW(site, td_graph *, count);
  td_node ***values = TD_SITE_NEW(site, td_node **, count);
  for (size_t branch = 0; branch < count && td_site_ok(site); branch++) {
    branches[branch] = td_build_body(site->graph);
    td_site inner = td_site_within(site, branches[branch], NULL);
    if (inner.graph)
      values[branch] = run_region(&inner, branch, NULL, NULL, 0, site->result_count);
  }
  return td_site_ok(site) && td_give_case(site, taken, branches, values, count);
}

static bool lower_if(td_site *site) {
  if (site->operands[0]->type.dtype != TD_BOOL)
    return td_invalid(site, "the condition must be an i1");
  td_node *is_false = td_build_unary(site->graph, TD_OP_NOT, site->operands[0]);
  return give_branch(site, td_build_convert(site->graph, is_false, TD_I32), 2);
}

static bool lower_switch(td_site *site) {
  td_graph *graph = site->graph;
  size_t count = site->op->regions.count;
  int64_t *cases = TD_SITE_NEW(site, int64_t, count);
  if (!count)
    return td_invalid(site, "needs a default region");
  if (!cases || !td_get_integers(site, "cases", cases, count - 1))
    return false;
  td_node *taken = td_build_integer(graph, &branch_type, 0);
  for (size_t i = 1; i < count; i++) {
    td_node *value = td_build_integer(graph, &(td_type){.dtype = TD_I64}, cases[i - 1]);
    taken = td_build_select(graph, td_build_binary(graph, TD_OP_EQ, site->operands[0], value),
                            td_build_integer(graph, &branch_type, (int64_t)i), taken);
  }
  return give_branch(site, taken, count);
}

/* ---- Loops ----------------------------------------------------------------------------------- */

typedef struct {
  size_t count;
  td_scf_step_fn *step;
  const void *context;
} stepper;

/* Gives each point of a nest its own copy of a value, and stops the points that do not run. */
static void spread_state(td_site *site, td_node **state, size_t count) {
  if (site->nest->mask)
    state[0] = td_build_binary(site->graph, TD_OP_AND, state[0], site->nest->mask);
  for (size_t i = 0; i < count; i++)
    state[i] = td_build_broadcast(site->graph, state[i], &site->nest->shape, NULL);
}

static td_node *any(td_graph *graph, td_node *x) {
  td_axes all = {x->type.rank, {0}};
  for (int axis = 0; axis < x->type.rank; axis++)
    all.at[axis] = axis;
  return all.count ? td_build_reduce_with(graph, TD_OP_OR, x, &all) : x;
}

static td_node *test_state(td_site *site, td_node *const *state, void *context) {
  (void)context;
  return any(site->graph, state[0]);
}

static bool step_state(td_site *site, td_node *const *state, td_node **next, void *context) {
  const stepper *loop = context;
  if (!site->nest)
    return loop->step(site, state, next, loop->context);
  td_nest nest = *site->nest;
  nest.mask = state[0];
  td_site running = td_site_within(site, site->graph, &nest);
  if (!loop->step(&running, state, next, loop->context))
    return false;
  for (size_t i = 0; i < loop->count; i++)
    next[i] = td_build_select(site->graph, state[0], next[i], state[i]);
  return true;
}

bool td_give_scf_loop(td_site *site, td_node **state, size_t count, td_scf_step_fn *step,
                      const void *context) {
  if (site->nest)
    spread_state(site, state, count);
  return td_give_loop(site, &(td_loop){.first = state,
                                       .count = count,
                                       .test = test_state,
                                       .step = step_state,
                                       .context = &(stepper){count, step, context}});
}

enum { LOWER, UPPER, STEP, BOUND_COUNT };

static td_node *is_below_upper(td_site *site, td_node *counter) {
  return td_binary_as(site->graph, TD_OP_LT, counter, site->operands[UPPER],
                      td_op_attr(site->op, "unsignedCmp") ? TD_AS_UNSIGNED : TD_AS_SIGNED);
}

/* The test is on the distance left, because the next counter may wrap round. */
static bool step_for(td_site *site, td_node *const *state, td_node **next, const void *context) {
  (void)context;
  td_graph *graph = site->graph;
  if (!td_op_attr(site->op, "unsignedCmp"))
    td_note_range(site, state[1],
                  (td_range){td_range_of(site, site->operands[LOWER]).low,
                             td_range_of(site, site->operands[UPPER]).high - 1});
  td_node *step = site->operands[STEP];
  td_node *left = td_build_binary(graph, TD_OP_SUBTRACT, site->operands[UPPER], state[1]);
  next[0] = td_binary_as(graph, TD_OP_LT, step, left, TD_AS_UNSIGNED);
  next[1] = td_build_binary(graph, TD_OP_ADD, state[1], step);
  td_node **carried =
      run_region(site, 0, NULL, state + 1, 1 + site->result_count, site->result_count);
  for (size_t i = 0; carried && i < site->result_count; i++)
    next[2 + i] = carried[i];
  return carried;
}

static bool lower_for(td_site *site) {
  td_graph *graph = site->graph;
  if (site->operand_count != BOUND_COUNT + site->result_count)
    return td_invalid(site, "needs two bounds, a step, and a first value for each result");
  td_node *step = site->operands[STEP];
  if (!td_op_attr(site->op, "unsignedCmp"))
    td_assert(site, td_build_with_number(graph, TD_OP_GT, step, 0),
              "scf.for: the step must be positive");
  td_node *head[] = {is_below_upper(site, site->operands[LOWER]), site->operands[LOWER]};
  td_node **state = td_join_nodes(graph, head, 2, site->operands + BOUND_COUNT, site->result_count);
  return state && td_give_scf_loop(site, state, 2 + site->result_count, step_for, NULL);
}

static bool step_while(td_site *site, td_node *const *state, td_node **next, const void *context) {
  (void)context;
  size_t count = 1 + site->result_count;
  td_node **carried = run_region(site, 1, NULL, state + 1, count - 1, site->operand_count);
  td_node **tested =
      carried ? run_region(site, 0, NULL, carried, site->operand_count, count) : NULL;
  for (size_t i = 0; tested && i < count; i++)
    next[i] = tested[i];
  return tested;
}

static bool lower_while(td_site *site) {
  size_t count = 1 + site->result_count;
  td_node **state = run_region(site, 0, NULL, site->operands, site->operand_count, count);
  return state && td_give_scf_loop(site, state, count, step_while, NULL);
}

static const td_op_def rows[] = {
    {"scf.condition", NULL, TD_ANY, 0, 0, .traits = TD_RETURNS, .parse = parse_condition},
    {"scf.execute_region", "(? -> @returns ?) (? no_inline ?) ^ {}", 0, TD_ANY, 1,
     .lower = lower_execute, .attributes = "no_inline"},
    {"scf.for", NULL, TD_ANY, TD_ANY, 1, lower_for, .parse = parse_for,
     .attributes = "unsignedCmp"},
    {"scf.if", "% (? -> @returns ?) ^ (? else ^ ?) {}", 1, TD_ANY, TD_ANY, .lower = lower_if},
    {"scf.index_switch", NULL, 1, TD_ANY, TD_ANY, lower_switch, .parse = parse_switch,
     .attributes = "cases"},
    {"scf.while", NULL, TD_ANY, TD_ANY, 2, lower_while, .parse = parse_while},
    {"scf.yield", TD_RETURN_FORMAT, TD_ANY, 0, 0, .traits = TD_RETURNS},
};

const td_op_table td_scf_ops = TD_OP_TABLE(rows);
