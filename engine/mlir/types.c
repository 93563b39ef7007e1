/* Parses types. One that the engine cannot compute with is kept as its spelling. */
#include <string.h>

#include "engine/mlir/grammar.h"

/* td_make_type, with its failure located at the cursor. */
static const td_ir_type *make(td_parser *parser, const td_ir_type *model) {
  const td_ir_type *type = td_make_type(parser->module, model, parser->err);
  if (!type)
    parser->err->location = td_parser_location(parser);
  return type;
}

/* Reads again, from start, a type that has turned out to be one we only name. */
static const td_ir_type *parse_opaque(td_parser *parser, td_cursor start, size_t name_length) {
  parser->cursor = start;
  td_source_span spelling;
  if (!td_skip_term(parser, name_length, &spelling))
    return NULL;
  const char *name = td_arena_copy(&parser->scratch, spelling.start, spelling.length, parser->err);
  return name ? make(parser, &(td_ir_type){.kind = TD_IR_OPAQUE, .name = name}) : NULL;
}

bool td_parse_types(td_parser *parser, td_ir_types *types) {
  do {
    const td_ir_type *type = td_parse_type(parser);
    if (!type || !TD_PUSH(&parser->module->arena, types, type, parser->err))
      return false;
  } while (td_accept(parser, ","));
  return true;
}

static bool parse_types_until(td_parser *parser, td_ir_types *types, const char *closing) {
  return td_accept(parser, closing) ||
         (td_parse_types(parser, types) && td_expect(parser, closing));
}

bool td_parse_result_types(td_parser *parser, td_ir_types *types) {
  if (td_accept(parser, "("))
    return parse_types_until(parser, types, ")");
  const td_ir_type *type = td_parse_type(parser);
  return type && TD_PUSH(&parser->module->arena, types, type, parser->err);
}

/* function-type ::= `(` types? `)` `->` result-types */
static const td_ir_type *parse_function(td_parser *parser) {
  td_ir_type model = {.kind = TD_IR_FUNCTION};
  bool ok = td_expect(parser, "(") && parse_types_until(parser, &model.members, ")") &&
            td_expect(parser, "->") && td_parse_result_types(parser, &model.results);
  return ok ? make(parser, &model) : NULL;
}

/* tuple-type ::= `tuple` `<` types? `>` */
static const td_ir_type *parse_tuple(td_parser *parser) {
  td_ir_type model = {.kind = TD_IR_TUPLE};
  bool ok = td_expect(parser, "tuple") && td_expect(parser, "<") &&
            parse_types_until(parser, &model.members, ">");
  return ok ? make(parser, &model) : NULL;
}

static bool is_digit_next(const td_parser *parser) {
  char c = td_next_char(parser);
  return c >= '0' && c <= '9';
}

/* Not td_parse_integer, for which "0xf32" would be a number. */
static bool parse_size(td_parser *parser, int64_t *size) {
  *size = TD_DYNAMIC;
  if (td_accept(parser, "?"))
    return true;
  *size = 0;
  for (; is_digit_next(parser); parser->cursor.at++)
    if (__builtin_mul_overflow(*size, 10, size) ||
        __builtin_add_overflow(*size, td_next_char(parser) - '0', size))
      return td_parse_fail(parser, "this size does not fit in 64 bits");
  td_advance(parser, 0);
  return true;
}

/* sizes ::= ((digit+ | `?`) `x`)* */
static bool parse_sizes(td_parser *parser, td_type *shape) {
  while (td_next_char(parser) == '?' || is_digit_next(parser)) {
    if (shape->rank == TD_MAX_RANK)
      return td_fail_at(parser->err, TD_LIMIT, td_parser_location(parser),
                        "a tensor may have at most %d axes", TD_MAX_RANK);
    if (!parse_size(parser, &shape->dims[shape->rank++]))
      return false;
    if (td_next_char(parser) != 'x')
      return td_expected(parser, "'x'");
    td_advance(parser, 1);
  }
  return true;
}

/* shaped-type ::= (`tensor` | `vector`) `<` sizes type (`,` attribute)? `>` */
static const td_ir_type *parse_shaped(td_parser *parser, td_ir_type_kind kind, size_t name_length) {
  td_cursor start = parser->cursor;
  td_ir_type model = {.kind = kind};
  td_advance(parser, name_length);
  if (!td_expect(parser, "<") || !parse_sizes(parser, &model.shape))
    return NULL;
  if (td_peek(parser, "*") || td_peek(parser, "[")) /* unranked, or scalable */
    return parse_opaque(parser, start, name_length);
  model.element = td_parse_type(parser);
  if (!model.element)
    return NULL;
  if (model.element->kind != TD_IR_SCALAR)
    return parse_opaque(parser, start, name_length);
  if (td_accept(parser, ",")) {
    model.encoding = td_parse_attribute(parser);
    if (!model.encoding)
      return NULL;
  }
  return td_expect(parser, ">") ? make(parser, &model) : NULL;
}

static const td_ir_type *make_scalar(td_parser *parser, td_source_span name, td_dtype dtype) {
  char text[32] = {0};
  memcpy(text, name.start, td_min(name.length, sizeof text - 1));
  return make(parser, &(td_ir_type){.kind = TD_IR_SCALAR, .name = text, .shape.dtype = dtype});
}

/* complex-type ::= `complex` `<` type `>` */
static const td_ir_type *parse_complex(td_parser *parser) {
  td_cursor start = parser->cursor;
  if (!td_expect(parser, "complex") || !td_expect(parser, "<"))
    return NULL;
  bool is_single = td_accept(parser, "f32");
  if (!is_single && !td_accept(parser, "f64"))
    return parse_opaque(parser, start, strlen("complex"));
  if (!td_expect(parser, ">"))
    return NULL;
  td_dtype dtype = is_single ? TD_C64 : TD_C128;
  const char *name = td_dtype_name(dtype);
  return make_scalar(parser, (td_source_span){name, strlen(name)}, dtype);
}

/* dialect-type ::= `!` alias | `!` dialect `.` name (`<` ... `>`)? | `!` dialect `<` ... `>` */
static const td_ir_type *parse_dialect_type(td_parser *parser) {
  td_cursor start = parser->cursor;
  td_source_span name;
  if (!td_parse_name(parser, '!', &name))
    return NULL;
  const td_attr *alias = td_table_get(&parser->aliases, name.start, name.length);
  if (alias)
    return alias->type;
  const td_term_syntax *term = td_find_term(parser, name);
  if (term) {
    const td_ir_type *type = term->parse_type(parser);
    if (type || parser->err->status != TD_UNSUPPORTED)
      return type;
  } else if (!td_check_dialect_name(parser, start, name)) {
    return NULL;
  }
  return parse_opaque(parser, start, name.length);
}

bool td_is_other_builtin_type(td_source_span word) {
  static const char *const names[] = {"memref", "none", "tf32", "f80", "f128"};
  for (size_t i = 0; i < TD_COUNT_OF(names); i++)
    if (td_span_is(word, names[i]))
      return true;
  size_t at = word.length && (word.start[0] == 's' || word.start[0] == 'u');
  if (at + 1 >= word.length || word.start[at++] != 'i')
    return false;
  while (at < word.length && word.start[at] >= '0' && word.start[at] <= '9')
    at++;
  return at == word.length;
}

static const td_ir_type *parse_any(td_parser *parser) {
  if (td_next_char(parser) == '(')
    return parse_function(parser);
  if (td_next_char(parser) == '!')
    return parse_dialect_type(parser);

  td_source_span word = td_peek_word(parser);
  td_dtype dtype;
  if (td_span_is(word, "tensor"))
    return parse_shaped(parser, TD_IR_TENSOR, word.length);
  if (td_scalar_named(word.start, word.length, &dtype)) {
    td_advance(parser, word.length);
    return make_scalar(parser, word, dtype);
  }
  if (td_span_is(word, "complex"))
    return parse_complex(parser);
  if (td_span_is(word, "tuple"))
    return parse_tuple(parser);
  if (td_span_is(word, "vector"))
    return parse_shaped(parser, TD_IR_VECTOR, word.length);
  if (td_is_other_builtin_type(word))
    return parse_opaque(parser, parser->cursor, word.length);
  td_expected(parser, "a type");
  return NULL;
}

const td_ir_type *td_parse_type(td_parser *parser) {
  if (!td_enter(parser))
    return NULL;
  const td_ir_type *type = parse_any(parser);
  td_leave(parser);
  return type;
}
