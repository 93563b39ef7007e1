/* Ops, blocks and regions, and the names of values. */
#include <string.h>

#include "engine/mlir/grammar.h"

/* What a name such as %x stands for: one value, or the group that %x#1 picks from. */
typedef struct value_binding {
  td_source_span name;
  td_value *const *values;
  size_t count;
  const struct td_scope *scope;
  struct value_binding *shadowed, *next_in_scope;
} value_binding;

typedef struct {
  td_block *block;
  bool is_defined;
  td_location first_use;
} label;

/* A region that is being read. */
struct td_scope {
  struct td_scope *parent;
  const struct td_scope *function; /* the outermost scope whose values are visible */
  value_binding *bindings;
  td_table labels;
  TD_LIST(label *) label_list;
};

/* The precision for printing a span in a message. */
static int shown(td_source_span span) {
  return (int)td_min(span.length, 100);
}

/* ---- Values ---------------------------------------------------------------------------------- */

static bool bind(td_parser *parser, td_source_span name, td_value *const *values, size_t count) {
  struct td_scope *scope = parser->scope;
  value_binding *shadowed = td_table_get(&parser->value_names, name.start, name.length);
  if (shadowed && shadowed->scope == scope)
    return td_parse_fail(parser, "%.*s is defined twice", shown(name), name.start);
  value_binding *fresh = TD_NEW(&parser->scratch, value_binding, 1, parser->err);
  if (!fresh)
    return false;
  *fresh = (value_binding){name, values, count, scope, shadowed, scope->bindings};
  scope->bindings = fresh;
  return td_table_put(&parser->value_names, &parser->scratch, name.start, name.length, fresh,
                      parser->err);
}

static bool unbind_scope(td_parser *parser) {
  for (const value_binding *old = parser->scope->bindings; old; old = old->next_in_scope)
    if (!td_table_put(&parser->value_names, &parser->scratch, old->name.start, old->name.length,
                      old->shadowed, parser->err))
      return false;
  return true;
}

/* value ::= `%` name (`#` integer)? */
td_value *td_parse_value(td_parser *parser) {
  td_location location = td_parser_location(parser);
  td_source_span name;
  int64_t index = 0;
  if (!td_parse_name(parser, '%', &name))
    return NULL;
  bool is_adjacent = parser->cursor.at == name.start + name.length;
  if (is_adjacent && td_accept(parser, "#") && !td_parse_integer(parser, &index))
    return NULL;
  const value_binding *found = td_table_get(&parser->value_names, name.start, name.length);
  if (!found || found->scope->function != parser->scope->function)
    td_fail_at(parser->err, TD_INVALID, location, "%.*s is not defined before this use",
               shown(name), name.start);
  else if ((uint64_t)index >= found->count)
    td_fail_at(parser->err, TD_INVALID, location, "%.*s has no result #%lld", shown(name),
               name.start, (long long)index);
  else
    return found->values[index];
  return NULL;
}

bool td_add_operand(td_parser *parser, td_op *op, td_value *value) {
  return value && TD_PUSH(&parser->module->arena, &op->operands, value, parser->err);
}

bool td_add_result(td_parser *parser, td_op *op, const td_ir_type *type) {
  td_value *value = td_make_value(parser->module, type, parser->err);
  if (value)
    value->op = op;
  return value && TD_PUSH(&parser->module->arena, &op->results, value, parser->err);
}

bool td_add_attribute(td_parser *parser, td_op *op, const char *path, const td_attr *value) {
  return td_add_field(parser->module, &op->attributes, path, strlen(path), value, parser->err);
}

bool td_check_operand_types(td_parser *parser, const td_op *op, size_t first,
                            const td_ir_types *types) {
  if (op->operands.count - first != types->count)
    return td_fail_at(parser->err, TD_INVALID, op->location, "%s: %zu types for %zu operands",
                      op->name, types->count, op->operands.count - first);
  for (size_t i = 0; i < types->count; i++) {
    const td_ir_type *actual = op->operands.items[first + i]->type;
    if (!td_same_ir_type(actual, types->items[i]))
      return td_fail_at(parser->err, TD_INVALID, op->location,
                        "%s: operand %zu is %s, but is used as %s", op->name, first + i,
                        td_ir_type_text(actual).text, td_ir_type_text(types->items[i]).text);
  }
  return true;
}

bool td_parse_typed_operands(td_parser *parser, td_op *op) {
  size_t first = op->operands.count;
  td_ir_types types = {0};
  return td_next_char(parser) != '%' ||
         (td_parse_format(parser, op, "%* :") && td_parse_types(parser, &types) &&
          td_check_operand_types(parser, op, first, &types));
}

bool td_parse_argument(td_parser *parser, td_argument *argument) {
  *argument = (td_argument){0};
  if (!td_parse_name(parser, '%', &argument->name) || !td_expect(parser, ":"))
    return false;
  argument->type = td_parse_type(parser);
  return argument->type && td_parse_dictionary(parser, &argument->attributes) &&
         td_parse_location(parser, &argument->loc);
}

static bool add_argument(td_parser *parser, td_block *block, const td_argument *argument) {
  td_value *value = td_make_value(parser->module, argument->type, parser->err);
  if (!value || !TD_PUSH(&parser->module->arena, &block->arguments, value, parser->err))
    return false;
  value->loc = argument->loc;
  /* The list may move its items later, but the old array stays in the arena, so this pointer stays
   * valid. */
  return bind(parser, argument->name, &block->arguments.items[block->arguments.count - 1], 1);
}

/* ---- Ops ------------------------------------------------------------------------------------- */

static label *parse_label(td_parser *parser) {
  struct td_scope *scope = parser->scope;
  td_location location = td_parser_location(parser);
  td_source_span name;
  if (!td_parse_name(parser, '^', &name))
    return NULL;
  label *found = td_table_get(&scope->labels, name.start, name.length);
  if (found)
    return found;
  found = TD_NEW(&parser->scratch, label, 1, parser->err);
  if (!found)
    return NULL;
  found->block = TD_NEW(&parser->module->arena, td_block, 1, parser->err);
  if (!found->block)
    return NULL;
  found->first_use = location;
  bool ok =
      td_table_put(&scope->labels, &parser->scratch, name.start, name.length, found, parser->err) &&
      TD_PUSH(&parser->scratch, &scope->label_list, found, parser->err);
  return ok ? found : NULL;
}

bool td_parse_successor(td_parser *parser, td_op *op) {
  const label *target = parse_label(parser);
  return target && TD_PUSH(&parser->module->arena, &op->successors, target->block, parser->err) &&
         (!td_accept(parser, "(") ||
          (td_parse_typed_operands(parser, op) && td_expect(parser, ")")));
}

/* generic ::= `(` values `)` (`[` successors `]`)? properties? (`(` regions `)`)? dictionary?
 *             `:` function-type */
static bool parse_generic(td_parser *parser, td_op *op) {
  if (!td_parse_format(parser, op, "( %* )"))
    return false;
  for (bool more = td_accept(parser, "["); more; more = td_accept(parser, ","))
    if (!td_parse_successor(parser, op))
      return false;
  if ((op->successors.count && !td_expect(parser, "]")) || !td_parse_format(parser, op, "{}"))
    return false;
  for (bool more = td_accept(parser, "("); more; more = td_accept(parser, ","))
    if (!td_parse_region(parser, op, NULL))
      return false;
  return (!op->regions.count || td_expect(parser, ")")) &&
         td_parse_format(parser, op, "{} : @function");
}

/* The name is in quotes in the generic form, and a bare word in a custom one. */
static bool parse_op_name(td_parser *parser, bool is_generic, td_source_span *name) {
  if (is_generic)
    return td_parse_raw_string(parser, name);
  *name = td_peek_word(parser);
  if (!name->length)
    return td_expected(parser, "an op");
  td_advance(parser, name->length);
  return true;
}

static td_op *parse_named_op(td_parser *parser, td_location location) {
  bool is_generic = td_next_char(parser) == '"';
  td_source_span name;
  if (!parse_op_name(parser, is_generic, &name))
    return NULL;

  td_op_syntax syntax;
  td_op *op = td_make_op(parser->module, name.start, name.length, &syntax, parser->err);
  if (!op)
    return NULL;
  op->location = location;
  bool ok;
  if (is_generic) {
    ok = parse_generic(parser, op);
  } else if (syntax.parse || syntax.format) {
    ok = syntax.parse ? syntax.parse(parser, op) : td_parse_format(parser, op, syntax.format);
  } else if (op->definition) {
    ok = td_fail_at(parser->err, TD_INVALID, location,
                    "%s has no custom form; write it as \"%s\"(...)", op->name, op->name);
  } else if (!strchr(op->name, '.')) {
    ok = td_fail_at(parser->err, TD_INVALID, location, "expected an op, found '%.40s'", op->name);
  } else {
    parser->unknown_op = op;
    ok = td_fail_at(parser->err, TD_UNSUPPORTED, location, "unsupported op %.100s", op->name);
    if (parser->module->grammar->explain_unknown_op)
      parser->module->grammar->explain_unknown_op(op->name, parser->err);
  }
  return ok ? op : NULL;
}

/* result-group ::= `%` name (`:` integer)? */
static bool parse_result_group(td_parser *parser, td_source_span *name, size_t *count) {
  int64_t size = 1;
  if (!td_parse_name(parser, '%', name) ||
      (td_accept(parser, ":") && !td_parse_integer(parser, &size)))
    return false;
  *count = (size_t)size;
  return (size > 0 && size <= INT32_MAX) || td_parse_fail(parser, "a wrong number of results");
}

/* Reads `groups =`. Without op it only counts the results; with it, it names them. */
static bool parse_result_names(td_parser *parser, const td_op *op, size_t *total) {
  *total = 0;
  if (td_next_char(parser) != '%')
    return true;
  do {
    td_cursor start = parser->cursor;
    td_source_span name;
    size_t count;
    if (!parse_result_group(parser, &name, &count))
      return false;
    td_cursor after = parser->cursor;
    parser->cursor = start; /* where a clash is reported */
    if (op && !bind(parser, name, op->results.items + *total, count))
      return false;
    parser->cursor = after;
    *total += count;
  } while (td_accept(parser, ","));
  return td_expect(parser, "=");
}

/* op ::= (result-group (`,` result-group)* `=`)? (string generic | name custom) location? */
static bool parse_op(td_parser *parser, td_block *block) {
  td_cursor start = parser->cursor;
  size_t named;
  if (!parse_result_names(parser, NULL, &named))
    return false;
  td_op *op = parse_named_op(parser, td_parser_location(parser));
  if (!op || !td_parse_location(parser, op->regions.count ? &op->loc : NULL))
    return false;
  if (named && named != op->results.count)
    return td_fail_at(parser->err, TD_INVALID, op->location, "%s: %zu names for %zu results",
                      op->name, named, op->results.count);

  td_cursor after = parser->cursor;
  parser->cursor = start;
  if (!parse_result_names(parser, op, &named))
    return false;
  parser->cursor = after;
  return TD_PUSH(&parser->module->arena, &block->ops, op, parser->err);
}

/* ---- Regions --------------------------------------------------------------------------------- */

static bool add_block(td_parser *parser, td_region *region, td_block *block) {
  if (!block)
    return false;
  block->index = region->blocks.count;
  return TD_PUSH(&parser->module->arena, &region->blocks, block, parser->err);
}

static bool add_entry_block(td_parser *parser, td_region *region, const td_arguments *arguments) {
  td_block *block = TD_NEW(&parser->module->arena, td_block, 1, parser->err);
  if (!add_block(parser, region, block))
    return false;
  for (size_t i = 0; arguments && i < arguments->count; i++)
    if (!add_argument(parser, block, &arguments->items[i]))
      return false;
  return true;
}

/* block-header ::= `^` name (`(` (argument (`,` argument)*)? `)`)? `:` */
static bool parse_block_header(td_parser *parser, td_region *region) {
  label *defined = parse_label(parser);
  if (!defined)
    return false;
  if (defined->is_defined)
    return td_parse_fail(parser, "this block is defined twice");
  defined->is_defined = true;
  td_block *block = defined->block;
  if (!add_block(parser, region, block))
    return false;
  for (bool has_arguments = td_accept(parser, "("); has_arguments && !td_accept(parser, ")");) {
    td_argument argument;
    if ((block->arguments.count && !td_expect(parser, ",")) ||
        !td_parse_argument(parser, &argument) || !add_argument(parser, block, &argument))
      return false;
  }
  return td_expect(parser, ":");
}

static bool check_labels(td_parser *parser) {
  for (size_t i = 0; i < parser->scope->label_list.count; i++) {
    const label *used = parser->scope->label_list.items[i];
    if (!used->is_defined)
      return td_fail_at(parser->err, TD_INVALID, used->first_use, "this block is never defined");
  }
  return true;
}

/* region ::= `{` op* (block-header op*)* `}` */
static bool parse_blocks(td_parser *parser, td_region *region, const td_arguments *arguments) {
  if (!td_expect(parser, "{"))
    return false;
  bool has_arguments = arguments && arguments->count;
  if ((has_arguments || !(td_peek(parser, "^") || td_peek(parser, "}"))) &&
      !add_entry_block(parser, region, arguments))
    return false;
  while (!td_accept(parser, "}")) {
    bool ok = !region->blocks.count || td_peek(parser, "^")
                  ? parse_block_header(parser, region)
                  : parse_op(parser, region->blocks.items[region->blocks.count - 1]);
    if (!ok)
      return false;
  }
  return check_labels(parser);
}

/* Recovers from an op in an unknown custom form. Skips the whole function that begins at start, and
 * makes that op its only one, so that it is refused only if the function is used. */
static bool skip_function(td_parser *parser, td_region *region, td_cursor start) {
  td_op *unknown = parser->unknown_op;
  parser->cursor = start;
  td_error cause = *parser->err;
  if (!td_skip_brackets(parser, NULL)) {
    *parser->err = cause;
    return false;
  }
  parser->unknown_op = NULL;
  td_block *entry = region->blocks.items[0];
  region->blocks.count = 1;
  entry->ops.count = 0;
  return TD_PUSH(&parser->module->arena, &entry->ops, unknown, parser->err);
}

static bool parse_region(td_parser *parser, td_op *op, const td_arguments *arguments,
                         bool is_function) {
  if (!td_enter(parser))
    return false;
  struct td_scope scope = {.parent = parser->scope};
  scope.function = is_function ? &scope : parser->scope->function;
  parser->scope = &scope;

  td_cursor start = parser->cursor;
  td_region region = {0};
  bool ok = parse_blocks(parser, &region, arguments) ||
            (is_function && parser->unknown_op && region.blocks.count &&
             skip_function(parser, &region, start));
  ok = unbind_scope(parser) && ok;
  parser->scope = scope.parent;
  td_leave(parser);
  return ok && TD_PUSH(&parser->module->arena, &op->regions, region, parser->err);
}

bool td_parse_region(td_parser *parser, td_op *op, const td_arguments *arguments) {
  return parse_region(parser, op, arguments, false);
}

bool td_parse_function_body(td_parser *parser, td_op *op, const td_arguments *arguments) {
  return parse_region(parser, op, arguments, true);
}

/* file ::= (op | alias | resources)* */
static bool parse_file(td_parser *parser) {
  while (parser->cursor.at < parser->end) {
    bool ok;
    if (td_peek(parser, "{-#"))
      ok = td_parse_resources(parser);
    else if (td_peek(parser, "#") || td_peek(parser, "!"))
      ok = td_parse_alias(parser);
    else
      ok = parse_op(parser, &parser->module->top);
    if (!ok)
      return false;
  }
  return check_labels(parser) && td_link_resources(parser);
}

bool td_read_mlir_text(td_module *module, const char *text, size_t size, td_error *err) {
  td_parser parser = td_parser_start(module, size ? text : "", size, err);
  struct td_scope scope = {.function = &scope};
  parser.scope = &scope;
  bool ok = parse_file(&parser);
  td_arena_free(&parser.scratch);
  return ok;
}
