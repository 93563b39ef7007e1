/* StableHLO's control flow, tuples, tokens and composites. */
#include <string.h>

#include "engine/dialects/lengths/carried.h"
#include "engine/dialects/stablehlo/stablehlo.h"

/* ---- While ----------------------------------------------------------------------------------- */

/* while ::= `(` (name `=` operand `,`)* `)` (`:` types)? attributes? `cond` region `do` region */
static bool parse_while(td_parser *parser, td_op *op) {
  td_arguments arguments = {0};
  if (!td_expect(parser, "("))
    return false;
  while (!td_accept(parser, ")")) {
    td_argument argument = {0};
    if ((arguments.count && !td_expect(parser, ",")) ||
        !td_parse_name(parser, '%', &argument.name) || !td_parse_format(parser, op, "= %"))
      return false;
    argument.type = op->operands.items[arguments.count]->type;
    if (!TD_PUSH(&parser->scratch, &arguments, argument, parser->err) ||
        !td_add_result(parser, op, argument.type))
      return false;
  }
  return td_parse_format(parser, op, "(? : @operands ?) (? attributes {} ?) cond") &&
         td_parse_region(parser, op, &arguments) && td_expect(parser, "do") &&
         td_parse_region(parser, op, &arguments);
}

/* JAX passes weights and sizes round a loop as values that the body returns unchanged. Leaving
 * them out of the loop's state keeps them constants inside it. */
static bool *find_changing(td_site *site, const td_region *body) {
  bool *changes = TD_SITE_NEW(site, bool, site->operand_count);
  const td_values *operands = &site->op->operands;
  const td_block *block = body->blocks.count == 1 ? body->blocks.items[0] : NULL;
  const td_op *end = block && block->ops.count ? block->ops.items[block->ops.count - 1] : NULL;
  bool is_regular =
      end && end->operands.count == operands->count && block->arguments.count == operands->count;
  for (size_t i = 0, next = 0; changes && i < operands->count; i++)
    for (size_t leaf = 0; leaf < operands->items[i]->type->leaf_count; leaf++)
      changes[next++] = !is_regular || end->operands.items[i] != block->arguments.items[i];
  return changes;
}

static td_node **lower_loop_region(td_site *site, size_t index, td_node *const *state,
                                   size_t result_count) {
  td_nodes results;
  if (!td_lower_region(site, &site->op->regions.items[index], site->graph, state,
                       site->operand_count, &results))
    return NULL;
  if (results.count != result_count)
    td_invalid(site, "the condition must return 1 value and the body %zu", site->operand_count);
  return td_site_ok(site) ? results.items : NULL;
}

static td_node *test_while(td_site *site, td_node *const *state, void *context) {
  (void)context;
  td_node **goes_on = lower_loop_region(site, 0, state, 1);
  return goes_on ? goes_on[0] : NULL;
}

static bool step_while(td_site *site, td_node *const *state, td_node **next, void *context) {
  (void)context;
  td_node **results = lower_loop_region(site, 1, state, site->operand_count);
  for (size_t i = 0; results && i < site->operand_count; i++)
    next[i] = results[i];
  return results;
}

static bool lower_while(td_site *site) {
  td_loop loop = {.first = site->operands,
                  .count = site->operand_count,
                  .changes = find_changing(site, &site->op->regions.items[1]),
                  .test = test_while,
                  .step = step_while};
  return td_lower_identity(site) && td_give_loop(site, &loop);
}

/* ---- Case and if ----------------------------------------------------------------------------- */

/* A branch that cannot be taken is never lowered, so it may hold ops for another platform. */
static bool give_branch(td_site *site, td_node *index) {
  const td_region *regions = site->op->regions.items;
  size_t count = site->op->regions.count;
  int64_t taken;
  if (td_peek_integer(site, index, &taken)) {
    td_nodes results;
    const td_region *region = &regions[(uint64_t)taken < count ? (size_t)taken : count - 1];
    return td_lower_region(site, region, site->graph, NULL, 0, &results) &&
           td_give_list(site, results.items, results.count);
  }
  td_graph **branches = TD_SITE_NEW(site, td_graph *, count);
  td_node ***values = TD_SITE_NEW(site, td_node **, count);
  for (size_t i = 0; i < count && td_site_ok(site); i++) {
    td_nodes results = {0};
    branches[i] = td_build_body(site->graph);
    if (td_lower_region(site, &regions[i], branches[i], NULL, 0, &results) &&
        results.count != site->result_count)
      td_invalid(site, "branch %zu gives %zu results, but must give %zu", i, results.count,
                 site->result_count);
    values[i] = results.items;
  }
  return td_site_ok(site) && td_give_case(site, index, branches, values, count);
}

/* The variant is the element type of the operand. */
static bool verify_branches(td_site *site) {
  const td_ir_type *type = site->op->operands.items[0]->type;
  td_type wanted = {.dtype = (td_dtype)site->def->variant};
  if (type->kind != TD_IR_TENSOR || !td_same_type(&type->shape, &wanted))
    return td_invalid(site, "the operand must be %s, not %s", td_type_text(&wanted).text,
                      td_ir_type_text(type).text);
  return site->op->regions.count || td_invalid(site, "needs at least one branch");
}

static bool lower_case(td_site *site) {
  return give_branch(site, site->operands[0]);
}

static bool lower_if(td_site *site) {
  td_node *is_false = td_build_unary(site->graph, TD_OP_NOT, site->operands[0]);
  return give_branch(site, td_build_convert(site->graph, is_false, TD_I32));
}

/* ---- Tuples, tokens and wrappers ------------------------------------------------------------- */

static bool verify_tuple(td_site *site) {
  const td_values *operands = &site->op->operands;
  const td_ir_type *tuple = site->op->results.items[0]->type;
  bool fits = tuple->kind == TD_IR_TUPLE && tuple->members.count == operands->count;
  for (size_t i = 0; fits && i < operands->count; i++)
    fits = td_same_ir_type(tuple->members.items[i], operands->items[i]->type);
  return fits || td_invalid(site, "its operands do not make up %s", td_ir_type_text(tuple).text);
}

static bool lower_tuple_element(td_site *site) {
  const td_ir_type *tuple = site->op->operands.items[0]->type;
  int64_t index = td_get_integer(site, "index");
  if (tuple->kind != TD_IR_TUPLE || (uint64_t)index >= tuple->members.count ||
      !td_same_ir_type(tuple->members.items[index], site->op->results.items[0]->type))
    return td_invalid(site, "%s has no such element %lld", td_ir_type_text(tuple).text,
                      (long long)index);
  td_node **first = site->operands;
  for (int64_t i = 0; i < index; i++)
    first += tuple->members.items[i]->leaf_count;
  return td_give_list(site, first, site->result_count);
}

const td_ir_type *td_parse_token_type(td_parser *parser) {
  td_ir_type model = {.kind = TD_IR_TOKEN, .name = "!stablehlo.token"};
  return td_make_type(parser->module, &model, parser->err);
}

/* Nothing that runs has an effect for a token to order. */
static bool lower_token(td_site *site) {
  if (site->op->results.items[0]->type->kind != TD_IR_TOKEN)
    return td_invalid(site, "must give a token");
  td_type nothing = td_result_type(site, 0);
  return td_give(site, td_build_integer(site->graph, &nothing, 0));
}

/* barrier ::= attributes? (`(` `)` | operands `:` types) */
static bool parse_barrier(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "{}") &&
         td_parse_format(parser, op, td_peek(parser, "(") ? "( )" : "%* : @results");
}

/* JAX wraps CHLO ops in composites. The op itself is faster and closer than its decomposition,
 * but only that knows what any further attributes mean. */
static bool lower_composite(td_site *site) {
  const char *name = td_get_text(site, "name");
  const td_op_def *def = strncmp(name, "chlo.", strlen("chlo.")) == 0 ? td_find_op("", name) : NULL;
  if (!def || def->regions != 0)
    return td_lower_call(site, "decomposition");
  const td_attr *attributes = td_op_attr(site->op, "composite_attributes");
  td_op op = *site->op;
  op.attributes =
      attributes && attributes->kind == TD_ATTR_DICTIONARY ? attributes->fields : (td_fields){0};
  if (!td_check_attribute_names(def, &op.attributes, &(td_error){0}))
    return td_lower_call(site, "decomposition");
  td_site inner = *site;
  inner.op = &op;
  return td_lower_as(&inner, def);
}

static const td_op_def rows[] = {
    {"stablehlo.return", TD_RETURN_FORMAT, TD_ANY, 0, 0, .traits = TD_RETURNS},
    {"stablehlo.while", NULL, TD_ANY, TD_ANY, 2, lower_while, .traits = TD_ANY_VALUES,
     .parse = parse_while, .match_sizes = td_sizes_passed_on},
    {"stablehlo.case", NULL, 1, TD_ANY, TD_ANY, lower_case, TD_I32, TD_ANY_VALUES,
     .verify = verify_branches},
    {"stablehlo.if", NULL, 1, TD_ANY, 2, lower_if, TD_BOOL, TD_ANY_VALUES,
     .verify = verify_branches},
    {"stablehlo.tuple", "%* {} : @results", TD_ANY, 1, 0, td_lower_identity,
     .traits = TD_ANY_VALUES, .verify = verify_tuple},
    {"stablehlo.get_tuple_element", "% [ $index ] {} : @function", 1, 1, 0, lower_tuple_element,
     .traits = TD_ANY_VALUES},
    {"stablehlo.after_all", "%* {} : @same", TD_ANY, 1, 0, lower_token, .traits = TD_ANY_VALUES},
    {"stablehlo.create_token", "{} : @results", 0, 1, 0, lower_token, .traits = TD_ANY_VALUES},
    {"stablehlo.optimization_barrier", NULL, TD_ANY, TD_ANY, 0, td_lower_identity,
     .traits = TD_ANY_VALUES, .parse = parse_barrier, .match_sizes = td_sizes_passed_on},
    {"stablehlo.composite", "$name %* {} : @function", TD_ANY, TD_ANY, TD_ANY, lower_composite,
     .traits = TD_ANY_VALUES, .attributes = "composite_attributes decomposition version"},
};

const td_op_table td_stablehlo_control_ops = TD_OP_TABLE(rows);
