/* The interpreter for the format strings that describe most ops' custom forms. */
#include <stdio.h>
#include <string.h>

#include "engine/mlir/grammar.h"

static bool parse_operand(td_parser *parser, td_op *op) {
  return td_add_operand(parser, op, td_parse_value(parser));
}

/* A comma with something else after it is left for the next item. */
static bool parse_operands(td_parser *parser, td_op *op) {
  for (bool more = td_next_char(parser) == '%'; more;) {
    if (!parse_operand(parser, op))
      return false;
    td_cursor before = parser->cursor;
    more = td_accept(parser, ",") && td_next_char(parser) == '%';
    if (!more)
      parser->cursor = before;
  }
  return true;
}

/* Newer printers leave out the braces: <key = value>. A word alone in angle brackets is an enum. */
static bool starts_properties(td_parser *parser) {
  td_cursor before = parser->cursor;
  bool found = td_accept(parser, "<");
  size_t key_length = found ? td_peek_word(parser).length : 0;
  td_advance(parser, key_length);
  found = found && td_peek(parser, key_length ? "=" : "{");
  parser->cursor = before;
  return found;
}

static bool parse_properties(td_parser *parser, td_fields *fields) {
  return td_expect(parser, "<") &&
         (td_peek(parser, "{") ? td_parse_dictionary(parser, fields) && td_expect(parser, ">")
                               : td_parse_fields(parser, fields, ">"));
}

static bool parse_attributes(td_parser *parser, td_op *op) {
  return (!starts_properties(parser) || parse_properties(parser, &op->attributes)) &&
         td_parse_dictionary(parser, &op->attributes);
}

static bool parse_region(td_parser *parser, td_op *op) {
  return td_parse_region(parser, op, NULL);
}

static bool add_results(td_parser *parser, td_op *op, const td_ir_types *types) {
  for (size_t i = 0; i < types->count; i++)
    if (!td_add_result(parser, op, types->items[i]))
      return false;
  return true;
}

static bool parse_function_type(td_parser *parser, td_op *op) {
  if (!td_peek(parser, "(") && !td_peek(parser, "!"))
    return td_expected(parser, "(operand types) -> result types");
  const td_ir_type *type = td_parse_type(parser);
  if (type && type->kind != TD_IR_FUNCTION)
    return td_parse_fail(parser, "%s is not a function type", td_ir_type_text(type).text);
  return type && td_check_operand_types(parser, op, 0, &type->members) &&
         add_results(parser, op, &type->results);
}

static bool parse_same_type(td_parser *parser, td_op *op) {
  if (td_peek(parser, "("))
    return parse_function_type(parser, op);
  const td_ir_type *type = td_parse_type(parser);
  if (!type)
    return false;
  td_op one_more = *op;
  for (size_t i = 0; i < op->operands.count; i++) {
    one_more.operands.count = i + 1;
    if (!td_check_operand_types(parser, &one_more, i, &(td_ir_types){&type, 1, 1}))
      return false;
  }
  return td_add_result(parser, op, type);
}

static bool parse_operand_types(td_parser *parser, td_op *op) {
  td_ir_types types = {0};
  return (!op->operands.count || td_parse_types(parser, &types)) &&
         td_check_operand_types(parser, op, 0, &types);
}

static bool parse_result_types(td_parser *parser, td_op *op) {
  td_ir_types types = {0};
  return td_parse_types(parser, &types) && add_results(parser, op, &types);
}

static bool parse_returned_types(td_parser *parser, td_op *op) {
  td_ir_types types = {0};
  return td_parse_result_types(parser, &types) && add_results(parser, op, &types);
}

static bool skip_type(td_parser *parser, td_op *op) {
  (void)op;
  return td_parse_type(parser);
}

static td_parse_fn *find_directive(td_source_span item) {
  static const struct {
    const char *item;
    td_parse_fn *parse;
  } directives[] = {
      {"%", parse_operand},
      {"%*", parse_operands},
      {"{}", parse_attributes},
      {"^", parse_region},
      {"@function", parse_function_type},
      {"@same", parse_same_type},
      {"@operands", parse_operand_types},
      {"@results", parse_result_types},
      {"@returns", parse_returned_types},
      {"@type", skip_type},
  };
  for (size_t i = 0; i < TD_COUNT_OF(directives); i++)
    if (directives[i].item[0] == item.start[0] && td_span_is(item, directives[i].item))
      return directives[i].parse;
  return NULL;
}

static td_source_span next_item(const char **format) {
  td_source_span item = {*format, strcspn(*format, " ")};
  *format += item.length + (item.start[item.length] == ' ');
  return item;
}

static bool parse_item(td_parser *parser, td_op *op, td_source_span item) {
  td_parse_fn *directive = find_directive(item);
  if (directive)
    return directive(parser, op);
  if (item.start[0] == '$') {
    size_t prefix = item.start[1] == ':' ? 2 : 1;
    const td_attr *value =
        prefix == 2 ? td_parse_attribute(parser) : td_parse_bare_attribute(parser);
    return td_add_field(parser->module, &op->attributes, item.start + prefix, item.length - prefix,
                        value, parser->err);
  }
  if (td_accept_span(parser, item))
    return true;
  char quoted[64];
  snprintf(quoted, sizeof quoted, "'%.*s'", (int)item.length, item.start);
  return td_expected(parser, quoted);
}

/* Whether the text goes on as an optional group begins. */
static bool is_group_present(td_parser *parser, const char *group) {
  td_cursor start = parser->cursor;
  bool is_present = true;
  while (is_present) {
    td_source_span item = next_item(&group);
    if (item.start[0] == '%' && parser->cursor.at == start.at)
      is_present = td_next_char(parser) == '%';
    if (find_directive(item) || item.start[0] == '$' || td_span_is(item, "?)") ||
        td_span_is(item, "(?"))
      break;
    is_present = td_accept_span(parser, item);
  }
  parser->cursor = start;
  return is_present;
}

static void skip_group(const char **format) {
  for (int depth = 1; depth;) {
    td_source_span item = next_item(format);
    depth += td_span_is(item, "(?") - td_span_is(item, "?)");
  }
}

bool td_parse_format(td_parser *parser, td_op *op, const char *format) {
  while (*format) {
    td_source_span item = next_item(&format);
    if (td_span_is(item, "(?")) {
      if (!is_group_present(parser, format))
        skip_group(&format);
    } else if (!td_span_is(item, "?)") && !parse_item(parser, op, item)) {
      return false;
    }
  }
  return true;
}
