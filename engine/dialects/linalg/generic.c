/* The structured ops that spell out their body or their subscripts. */
#include <string.h>

#include "engine/dialects/linalg/linalg.h"

/* ---- Syntax ---------------------------------------------------------------------------------- */

/* The dictionary is often an alias. */
static bool parse_generic(td_parser *parser, td_op *op) {
  const td_attr *traits = td_parse_bare_attribute(parser);
  if (traits && traits->kind != TD_ATTR_DICTIONARY)
    return td_parse_fail(parser, "linalg.generic must start with a dictionary");
  for (size_t i = 0; traits && i < traits->fields.count; i++)
    if (!TD_PUSH(&parser->module->arena, &op->attributes, traits->fields.items[i], parser->err))
      return false;
  size_t inputs;
  return traits && td_parse_ins_and_outs(parser, op, &inputs) &&
         td_parse_format(parser, op, "(? attrs = {} ?) ^") && td_parse_outputs(parser, op, inputs);
}

/* `ins(...) outs(...)`, where each tensor in outs implies a result. */
static bool parse_implying_results(td_parser *parser, td_op *op) {
  size_t inputs;
  if (!td_parse_format(parser, op, "{}") || !td_parse_ins_and_outs(parser, op, &inputs))
    return false;
  for (size_t i = inputs; i < op->operands.count; i++) {
    const td_ir_type *type = op->operands.items[i]->type;
    bool is_buffer = type->kind == TD_IR_OPAQUE && strncmp(type->name, "memref", 6) == 0;
    if (!is_buffer && !td_add_result(parser, op, type))
      return false;
  }
  return td_parse_format(parser, op,
                         "(? dimensions = $dimensions ?) (? permutation = $permutation ?) {}");
}

static td_op *make_op(td_parser *parser, td_source_span name, td_location location) {
  td_op *op = td_make_op(parser->module, name.start, name.length, NULL, parser->err);
  if (op)
    op->location = location;
  return op;
}

/* Writes out the region that `{ name }` stands for. A reduction's op takes the output first. */
static bool expand_payload(td_parser *parser, td_op *op, td_op *payload) {
  static const char yield_name[] = "linalg.yield";
  td_arena *arena = &parser->module->arena;
  td_block *block = TD_NEW(arena, td_block, 1, parser->err);
  td_op *yield = make_op(parser, (td_source_span){yield_name, strlen(yield_name)}, op->location);
  if (!block || !yield)
    return false;
  if (!op->operands.count)
    return td_expected(parser, "outs");
  td_value *argument = NULL;
  for (size_t i = 0; i < op->operands.count; i++) {
    const td_ir_type *type = op->operands.items[i]->type;
    argument = td_make_value(parser->module, type->element ? type->element : type, parser->err);
    if (!argument || !TD_PUSH(arena, &block->arguments, argument, parser->err))
      return false;
  }
  if (td_op_attr(op, "dimensions") && !td_add_operand(parser, payload, argument))
    return false;
  for (size_t i = 0; i + 1 < op->operands.count; i++)
    if (!td_add_operand(parser, payload, block->arguments.items[i]))
      return false;
  td_region region = {0};
  return td_add_result(parser, payload, argument->type) &&
         td_add_operand(parser, yield, payload->results.items[0]) &&
         TD_PUSH(arena, &block->ops, payload, parser->err) &&
         TD_PUSH(arena, &block->ops, yield, parser->err) &&
         TD_PUSH(arena, &region.blocks, block, parser->err) &&
         TD_PUSH(arena, &op->regions, region, parser->err);
}

/* with-body ::= `{` name dictionary? `}` ins-and-outs | ins-and-outs parameters region */
static bool parse_with_body(td_parser *parser, td_op *op) {
  if (!td_accept(parser, "{")) {
    td_arguments arguments = {0};
    return parse_implying_results(parser, op) && td_parse_parameters(parser, &arguments) &&
           td_parse_region(parser, op, &arguments);
  }
  td_source_span name = td_peek_word(parser);
  if (!name.length)
    return td_expected(parser, "an op");
  td_advance(parser, name.length);
  td_op *payload = make_op(parser, name, op->location);
  return payload && td_parse_format(parser, payload, "{} }") &&
         parse_implying_results(parser, op) && expand_payload(parser, op, payload);
}

/* ---- Lowering -------------------------------------------------------------------------------- */

/* The iterator types are only counted. Whether a loop is parallel or a reduction follows from the
 * subscripts, and points are taken in order wherever the order could change the result. */
static bool lower_generic(td_site *site) {
  const td_attr *kinds = td_get_attr(site, "iterator_types", TD_ATTR_LIST);
  td_structured op;
  if (!kinds || !td_start_structured(site, NULL, &op) || !td_index_by_maps(&op))
    return false;
  if (kinds->list.count != (size_t)op.shape.rank)
    return td_invalid(site, "has %zu iterator types for %d loops", kinds->list.count,
                      op.shape.rank);
  return td_give_structured(&op);
}

static bool lower_map(td_site *site) {
  td_structured op;
  return td_start_structured(site, NULL, &op) && td_index_alike(&op) && td_give_structured(&op);
}

/* Either the inputs or the outputs lack the loops that the attribute "dimensions" lists. */
static bool give_with_dropped_loops(td_site *site, td_body_fn *body, bool outputs_lack_them) {
  td_axes dropped = td_get_axes(site, "dimensions");
  td_structured op;
  if (!td_start_structured(site, body, &op))
    return false;
  int rank = site->operands[outputs_lack_them ? 0 : op.input_count]->type.rank;
  td_loops lacking = 0;
  if (!td_take_axes(site->graph, "dimensions", &dropped, rank, &lacking))
    return false;
  for (size_t i = 0; i < site->operand_count; i++) {
    bool lacks = outputs_lack_them == (i >= op.input_count);
    td_axes loops = td_list_loops(((1U << rank) - 1) & ~(lacks ? lacking : 0));
    if (!td_check_rank(site, i, (int)loops.count))
      return false;
    for (int axis = 0; axis < loops.count; axis++)
      td_add_to_subscript(&op, i, axis, (int)loops.at[axis], 1);
  }
  return td_give_structured(&op);
}

static bool lower_reduce(td_site *site) {
  if (site->operand_count != 2 * site->result_count)
    return td_invalid(site, "needs as many inputs as outputs");
  return give_with_dropped_loops(site, NULL, true);
}

static bool yield_input(td_site *site, td_node *const *elements, td_node **yielded) {
  *yielded = elements[0];
  return site->result_count == 1 || td_invalid(site, "must have 1 result");
}

static bool lower_broadcast(td_site *site) {
  return give_with_dropped_loops(site, yield_input, false);
}

static bool lower_transpose(td_site *site) {
  td_axes permutation = td_get_axes(site, "permutation");
  int rank = (int)permutation.count;
  td_structured op;
  if (!td_start_structured(site, yield_input, &op) || !td_check_rank(site, 0, rank) ||
      !td_check_rank(site, 1, rank) ||
      !td_take_axes(site->graph, "permutation", &permutation, rank, &(uint32_t){0}))
    return false;
  for (int axis = 0; axis < rank; axis++) {
    td_add_to_subscript(&op, 0, (int)permutation.at[axis], axis, 1);
    td_add_to_subscript(&op, 1, axis, axis, 1);
  }
  return td_give_structured(&op);
}

static bool lower_index(td_site *site) {
  int64_t loop = td_get_integer(site, "dim");
  if (!site->nest)
    return td_invalid(site, "must be in the region of a linalg op");
  return td_check_axis(site->graph, "dim", loop, site->nest->shape.rank) &&
         td_give(site, site->nest->indices[loop]);
}

/* HEIR's models state the range of each activation's input, to choose a polynomial for it. */
#define HEIR_NOTES "domain_lower domain_upper"

static const td_op_def rows[] = {
    {"linalg.broadcast", NULL, 2, TD_ANY, TD_ANY, lower_broadcast, .parse = parse_implying_results,
     .attributes = "dimensions"},
    {"linalg.generic", NULL, TD_ANY, TD_ANY, 1, lower_generic, .parse = parse_generic,
     .attributes = "indexing_maps iterator_types doc library_call " HEIR_NOTES},
    {"linalg.index", "$dim {} : @results", 0, 1, 0, .lower = lower_index},
    {"linalg.map", NULL, TD_ANY, TD_ANY, 1, lower_map, .parse = parse_with_body},
    {"linalg.reduce", NULL, TD_ANY, TD_ANY, 1, lower_reduce, .parse = parse_with_body,
     .attributes = "dimensions"},
    {"linalg.transpose", NULL, 2, TD_ANY, TD_ANY, lower_transpose, .parse = parse_implying_results,
     .attributes = "permutation"},
    {"linalg.yield", TD_RETURN_FORMAT, TD_ANY, 0, 0, .traits = TD_RETURNS},
};

const td_op_table td_linalg_generic_ops = TD_OP_TABLE(rows);
