/* Shardy's annotations. There is one device, so they change nothing. */
#include "engine/dialects/stablehlo/stablehlo.h"

static bool parse_mesh(td_parser *parser, td_op *op) {
  return td_parse_symbol_head(parser, op) && td_expect(parser, "=") &&
         td_skip_brackets(parser, NULL) && td_parse_format(parser, op, "{}");
}

static bool parse_constraint(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "%") && td_skip_brackets(parser, NULL) &&
         td_parse_format(parser, op, "{} : @same");
}

/* computation ::= `(` operands `)` (word `=` brackets)* parameters region `:` function-type */
static bool parse_computation(td_parser *parser, td_op *op) {
  if (!td_parse_format(parser, op, "(? < $name > ?) ( %* )"))
    return false;
  for (td_source_span word = td_peek_word(parser); word.length; word = td_peek_word(parser)) {
    td_advance(parser, word.length);
    if (!td_expect(parser, "=") || !td_skip_brackets(parser, NULL))
      return false;
  }
  td_arguments arguments = {0};
  return td_parse_parameters(parser, &arguments) && td_parse_region(parser, op, &arguments) &&
         td_parse_format(parser, op, "{} : @function");
}

static bool verify_manual(td_site *site) {
  const td_region *body = &site->op->regions.items[0];
  return !body->blocks.count ||
         td_verify_one_shard(site, &site->op->operands, &body->blocks.items[0]->arguments);
}

static bool lower_computation(td_site *site) {
  return td_inline_region(site, &site->op->regions.items[0]);
}

static bool lower_nothing(td_site *site) {
  return td_give_list(site, NULL, 0);
}

static const td_op_def rows[] = {
    {"sdy.mesh", NULL, 0, 0, 0, .parse = parse_mesh},
    {"sdy.constant", NULL, 0, 1, 0, .lower = td_lower_value_attribute, .traits = TD_STORAGE,
     .parse = td_parse_constant, .attributes = "value"},
    {"sdy.sharding_constraint", NULL, 1, 1, 0, .lower = td_lower_identity, .traits = TD_STORAGE,
     .parse = parse_constraint, .attributes = "sharding"},
    {"sdy.reshard", NULL, 1, 1, 0, .lower = td_lower_identity, .traits = TD_STORAGE,
     .parse = parse_constraint, .attributes = "sharding"},
    {"sdy.propagation_barrier", "% allowed_direction = $allowed_direction {} : @same", 1, 1, 0,
     .lower = td_lower_identity, .traits = TD_STORAGE},
    {"sdy.sharding_group", "% group_id = $group_id {} : @operands", 1, 0, 0,
     .lower = lower_nothing},
    {"sdy.manual_computation", NULL, TD_ANY, TD_ANY, 1, .lower = lower_computation,
     .traits = TD_ANY_VALUES, .parse = parse_computation, .verify = verify_manual,
     .attributes = "in_shardings out_shardings manual_axes"},
    {"sdy.named_computation", NULL, TD_ANY, TD_ANY, 1, .lower = lower_computation,
     .traits = TD_ANY_VALUES, .parse = parse_computation,
     .attributes = "name in_shardings out_shardings"},
    {"sdy.return", TD_RETURN_FORMAT, TD_ANY, 0, 0, .traits = TD_RETURNS},
};

const td_op_table td_sdy_ops = TD_OP_TABLE(rows);
