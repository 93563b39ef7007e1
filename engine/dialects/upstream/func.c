/* The builtin and func dialects: modules, functions, calls and returns. */
#include "engine/dialects/lowering.h"
#include "engine/dialects/registry.h"

/* ---- Syntax ---------------------------------------------------------------------------------- */

bool td_parse_symbol_head(td_parser *parser, td_op *op) {
  if ((td_peek(parser, "public") || td_peek(parser, "private") || td_peek(parser, "nested")) &&
      !td_add_attribute(parser, op, "sym_visibility", td_parse_text(parser, TD_ATTR_STRING)))
    return false;
  if (td_accept(parser, "mutable") &&
      !td_add_attribute(parser, op, "is_mutable",
                        td_make_attr(parser->module, TD_ATTR_UNIT, parser->err)))
    return false;
  return td_expect(parser, "@") &&
         td_add_attribute(parser, op, "sym_name", td_parse_text(parser, TD_ATTR_STRING));
}

/* Tools put characters in a module's name that no other name may have. */
static bool parse_module(td_parser *parser, td_op *op) {
  td_source_span name;
  if (td_peek(parser, "@\"")) {
    if (!td_parse_symbol_head(parser, op))
      return false;
  } else if (td_peek(parser, "@") &&
             !(td_parse_name(parser, '@', &name) &&
               td_add_attribute(parser, op, "sym_name",
                                td_make_text(parser->module, TD_ATTR_STRING, name.start + 1,
                                             name.length - 1, parser->err)))) {
    return false;
  }
  return td_parse_format(parser, op, "(? attributes {} ?)") &&
         td_parse_function_body(parser, op, NULL);
}

/* parameter ::= (`%` name `:`)? type dictionary? location? */
static bool parse_parameter(td_parser *parser, td_argument *parameter) {
  if (td_peek(parser, "%"))
    return td_parse_argument(parser, parameter);
  *parameter = (td_argument){.type = td_parse_type(parser)};
  return parameter->type && td_parse_dictionary(parser, &parameter->attributes);
}

bool td_parse_parameters(td_parser *parser, td_arguments *parameters) {
  if (!td_expect(parser, "("))
    return false;
  for (size_t count = 0; !td_accept(parser, ")"); count++) {
    td_argument parameter;
    if ((count && !td_expect(parser, ",")) || !parse_parameter(parser, &parameter) ||
        !TD_PUSH(&parser->scratch, parameters, parameter, parser->err))
      return false;
  }
  return true;
}

static bool parse_function_results(td_parser *parser, td_arguments *results) {
  if (!td_accept(parser, "->"))
    return true;
  if (td_peek(parser, "("))
    return td_parse_parameters(parser, results);
  td_argument result = {.type = td_parse_type(parser)};
  return result.type && TD_PUSH(&parser->scratch, results, result, parser->err);
}

/* Collects the types, and adds the dictionaries as the generic form has them. */
static bool record_parameters(td_parser *parser, td_op *op, const char *attribute,
                              const td_arguments *parameters, td_ir_types *types) {
  td_module *module = parser->module;
  td_attr *list = td_make_attr(module, TD_ATTR_LIST, parser->err);
  bool has_any = false;
  for (size_t i = 0; list && i < parameters->count; i++) {
    td_attr *own = td_make_attr(module, TD_ATTR_DICTIONARY, parser->err);
    if (!own || !TD_PUSH(&module->arena, &list->list, own, parser->err) ||
        !TD_PUSH(&module->arena, types, parameters->items[i].type, parser->err))
      return false;
    own->fields = parameters->items[i].attributes;
    has_any |= own->fields.count > 0;
  }
  return list && (!has_any || td_add_attribute(parser, op, attribute, list));
}

/* function ::= visibility? `@` name parameters (`->` results)? (`attributes` dictionary)? body? */
static bool parse_function(td_parser *parser, td_op *op) {
  td_arguments arguments = {0}, results = {0};
  td_ir_type model = {.kind = TD_IR_FUNCTION};
  td_attr *type = td_make_attr(parser->module, TD_ATTR_TYPE, parser->err);
  if (!type || !td_parse_symbol_head(parser, op) || !td_parse_parameters(parser, &arguments) ||
      !parse_function_results(parser, &results) ||
      !record_parameters(parser, op, "arg_attrs", &arguments, &model.members) ||
      !record_parameters(parser, op, "res_attrs", &results, &model.results))
    return false;
  type->type = td_make_type(parser->module, &model, parser->err);
  if (!type->type || !td_add_attribute(parser, op, "function_type", type) ||
      !td_parse_format(parser, op, "(? attributes {} ?)"))
    return false;
  if (!td_peek(parser, "{"))
    return TD_PUSH(&parser->module->arena, &op->regions, (td_region){0}, parser->err);
  bool is_named = arguments.count && arguments.items[0].name.length;
  return td_parse_function_body(parser, op, is_named ? &arguments : NULL);
}

bool td_parse_constant(td_parser *parser, td_op *op) {
  if (td_peek(parser, "(")) /* the value's type is not the result's */
    return td_parse_format(parser, op, "( ) {} : @function");
  if (!td_parse_format(parser, op, "{} $:value"))
    return false;
  const td_ir_type *type = op->attributes.items[op->attributes.count - 1].value->type;
  return type ? td_add_result(parser, op, type) : td_expected(parser, "':' and a type");
}

/* ---- Verifying ------------------------------------------------------------------------------- */

/* subject is as in "@f takes". */
static bool check_types(const td_values *values, const td_ir_types *declared, const char *name,
                        const char *subject, td_location location, td_error *err) {
  if (values->count != declared->count)
    return td_fail_at(err, TD_INVALID, location, "@%.100s %s %zu values, not %zu", name, subject,
                      declared->count, values->count);
  for (size_t i = 0; i < values->count; i++)
    if (!td_same_ir_type(values->items[i]->type, declared->items[i]))
      return td_fail_at(err, TD_INVALID, location, "@%.100s %s %s as value %zu, not %s", name,
                        subject, td_ir_type_text(declared->items[i]).text, i,
                        td_ir_type_text(values->items[i]->type).text);
  return true;
}

const td_ir_type *td_function_type(const td_op *function) {
  const td_attr *attr = td_op_attr(function, "function_type");
  return attr && attr->kind == TD_ATTR_TYPE && attr->type->kind == TD_IR_FUNCTION ? attr->type
                                                                                  : NULL;
}

/* An op that cannot run may be anything, and is refused when the lowering reaches it. */
static bool check_block_end(const td_op *function, const td_block *block, const char *name,
                            td_error *err) {
  const td_op *last = block->ops.count ? block->ops.items[block->ops.count - 1] : NULL;
  const td_op_def *def = last ? last->definition : NULL;
  if (last && (!def || (def->traits & TD_BRANCHES && last->successors.count)))
    return true;
  if (!def || !(def->traits & TD_RETURNS))
    return td_fail_at(err, TD_INVALID, (last ? last : function)->location,
                      "@%.100s does not end in a return", name);
  return check_types(&last->operands, &td_function_type(function)->results, name, "returns",
                     last->location, err);
}

bool td_check_function(const td_op *function, td_error *err) {
  const char *name = td_attr_text(td_op_attr(function, "sym_name"));
  const td_ir_type *type = td_function_type(function);
  const td_region *body = function->regions.items;
  if (!type || function->regions.count != 1 || !body->blocks.count)
    return td_fail_at(err, TD_INVALID, function->location, "@%.100s has no %s", name,
                      type ? "body" : "function_type");
  for (size_t i = 0; i < body->blocks.count; i++)
    if (!check_block_end(function, body->blocks.items[i], name, err))
      return false;
  return check_types(&body->blocks.items[0]->arguments, &type->members, name, "takes",
                     function->location, err);
}

bool td_lower_call(td_site *site, const char *attribute) {
  const td_attr *callee = td_get_attr(site, attribute, TD_ATTR_SYMBOL);
  const td_region *body = td_find_function(site, callee);
  if (!body)
    return false;
  const td_op *op = site->op;
  const td_ir_type *type = td_function_type(td_find_symbol(site, callee));
  td_error err;
  if (!check_types(&op->operands, &type->members, callee->text, "takes", op->location, &err) ||
      !check_types(&op->results, &type->results, callee->text, "returns", op->location, &err)) {
    td_record_error(site, &err);
    return td_fail_at_any_size(site);
  }
  return td_inline_region(site, body);
}

static bool lower_call(td_site *site) {
  return td_lower_call(site, "callee");
}

bool td_lower_value_attribute(td_site *site) {
  return td_give(site, td_get_constant(site, "value"));
}

static const td_op_def rows[] = {
    {"builtin.module", NULL, 0, 0, 1, .parse = parse_module},
    {"builtin.unrealized_conversion_cast", "%* : @operands to @results {}", TD_ANY, TD_ANY, 0,
     .lower = td_lower_identity, .traits = TD_ANY_VALUES},
    {"func.func", NULL, 0, 0, 1, .parse = parse_function},
    {"func.call", "$callee ( %* ) {} : @function", TD_ANY, TD_ANY, 0, .lower = lower_call,
     .traits = TD_ANY_VALUES, .attributes = "arg_attrs res_attrs no_inline"},
    {"func.return", TD_RETURN_FORMAT, TD_ANY, 0, 0, .traits = TD_RETURNS},
};

const td_op_table td_func_ops = TD_OP_TABLE(rows);
