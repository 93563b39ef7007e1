/* Parses attributes, locations and alias definitions. Constants are in dense.c. */
#include <string.h>

#include "engine/mlir/grammar.h"

static td_attr *make(td_parser *parser, td_attr_kind kind) {
  return td_make_attr(parser->module, kind, parser->err);
}

static td_attr *make_text(td_parser *parser, td_attr_kind kind, td_source_span text) {
  return td_make_text(parser->module, kind, text.start, text.length, parser->err);
}

/* Reads a type into attr. Returns attr, or NULL if that fails or attr is NULL. */
static td_attr *parse_type_into(td_parser *parser, td_attr *attr) {
  if (!attr)
    return NULL;
  attr->type = td_parse_type(parser);
  return attr->type ? attr : NULL;
}

/* ---- Strings and numbers --------------------------------------------------------------------- */

/* escape ::= `\` (["\nt] | hex-digit hex-digit). Returns its length, or 0 if it is none. */
static size_t read_escape(const char *text, size_t length, char *c) {
  static const char letters[] = "\"\\nt", meanings[] = "\"\\\n\t";
  const char *letter = length >= 2 ? memchr(letters, text[1], sizeof letters - 1) : NULL;
  if (letter) {
    *c = meanings[letter - letters];
    return 2;
  }
  return length >= 3 && td_decode_hexadecimal(text + 1, 1, (unsigned char *)c) ? 3 : 0;
}

static td_attr *parse_string(td_parser *parser, td_attr_kind kind) {
  td_cursor start = parser->cursor;
  td_source_span raw;
  if (!td_parse_raw_string(parser, &raw))
    return NULL;
  td_attr *attr = make(parser, kind);
  char *text = attr ? td_arena_alloc(&parser->module->arena, raw.length + 1, 1, parser->err) : NULL;
  if (!text)
    return NULL;
  attr->text = text;
  for (size_t at = 0, step; at < raw.length; at += step) {
    char c = raw.start[at];
    step = c == '\\' ? read_escape(raw.start + at, raw.length - at, &c) : c != '\n';
    if (!step) {
      parser->cursor = start;
      td_parse_fail(parser, c == '\n' ? "this string does not end on its line"
                                      : "this string has an unknown escape");
      return NULL;
    }
    text[attr->length++] = c;
  }
  return attr;
}

td_attr *td_parse_text(td_parser *parser, td_attr_kind kind) {
  if (td_next_char(parser) == '"')
    return parse_string(parser, kind);
  td_source_span word = td_peek_word(parser);
  if (!word.length) {
    td_expected(parser, "a name");
    return NULL;
  }
  td_advance(parser, word.length);
  return make_text(parser, kind, word);
}

static const td_attr *make_number(td_parser *parser, const td_number *number,
                                  const td_ir_type *type) {
  if (type && type->kind != TD_IR_SCALAR) { /* such as i128 */
    static const char text[] = "#builtin.number<...>";
    td_attr *opaque = make_text(parser, TD_ATTR_OPAQUE, (td_source_span){text, sizeof text - 1});
    if (opaque)
      opaque->type = type;
    return opaque;
  }
  td_dtype dtype = number->is_float ? TD_F64 : TD_I64;
  if (type)
    dtype = type->shape.dtype;
  char element[sizeof(int64_t)];
  if (!td_store_number(parser, number, dtype, element))
    return NULL;
  bool is_float = td_dtype_is(dtype, TD_FLOAT);
  td_attr *attr = make(parser, is_float ? TD_ATTR_FLOAT : TD_ATTR_INTEGER);
  if (!attr)
    return NULL;
  attr->type = type;
  if (is_float)
    attr->real = td_load_float(dtype, element);
  else
    attr->integer = td_load_integer(dtype, element);
  return attr;
}

static const td_attr *parse_boolean(td_parser *parser) {
  bool is_true = td_accept(parser, "true");
  if (!is_true && !td_expect(parser, "false"))
    return NULL;
  td_ir_type model = {.kind = TD_IR_SCALAR, .name = "i1", .shape.dtype = TD_BOOL};
  const td_ir_type *type = td_make_type(parser->module, &model, parser->err);
  return type ? make_number(parser, &(td_number){.magnitude = is_true}, type) : NULL;
}

static bool is_boolean_next(const td_parser *parser) {
  return td_peek(parser, "true") || td_peek(parser, "false");
}

/* number (`:` type)? */
static const td_attr *parse_number(td_parser *parser, bool may_have_type) {
  td_number number;
  const td_ir_type *type = NULL;
  if (!td_parse_number(parser, &number))
    return NULL;
  if (may_have_type && td_accept(parser, ":")) {
    type = td_parse_type(parser);
    if (!type)
      return NULL;
  }
  return make_number(parser, &number, type);
}

/* symbol ::= `@` (word | string) (`::` symbol)? */
static const td_attr *parse_symbol(td_parser *parser) {
  const td_attr *symbol;
  do
    symbol = td_expect(parser, "@") ? td_parse_text(parser, TD_ATTR_SYMBOL) : NULL;
  while (symbol && td_accept(parser, "::"));
  return symbol;
}

/* ---- Lists and dictionaries ------------------------------------------------------------------ */

static bool push(td_parser *parser, td_attr *list, const td_attr *item) {
  return item && TD_PUSH(&parser->module->arena, &list->list, item, parser->err);
}

/* list ::= `[` (attribute (`,` attribute)*)? `]` */
static const td_attr *parse_list(td_parser *parser) {
  td_attr *list = make(parser, TD_ATTR_LIST);
  if (!list || !td_expect(parser, "["))
    return NULL;
  while (!td_accept(parser, "]"))
    if ((list->list.count && !td_expect(parser, ",")) ||
        !push(parser, list, td_parse_attribute(parser)))
      return NULL;
  return list;
}

static const td_attr *parse_array_element(td_parser *parser, const td_ir_type *type) {
  if (is_boolean_next(parser))
    return parse_boolean(parser);
  td_number number;
  return td_parse_number(parser, &number) ? make_number(parser, &number, type) : NULL;
}

/* array ::= `array` `<` type (`:` element (`,` element)*)? `>` */
static const td_attr *parse_array(td_parser *parser) {
  td_attr *array = make(parser, TD_ATTR_LIST);
  if (!array || !td_expect(parser, "array") || !td_expect(parser, "<") ||
      !parse_type_into(parser, array))
    return NULL;
  for (bool more = td_accept(parser, ":"); more; more = td_accept(parser, ","))
    if (!push(parser, array, parse_array_element(parser, array->type)))
      return NULL;
  return td_expect(parser, ">") ? array : NULL;
}

static const td_attr *parse_type_attribute(td_parser *parser) {
  return parse_type_into(parser, make(parser, TD_ATTR_TYPE));
}

/* Between braces, `none` is the builtin type. In a dialect's own syntax, it is one of that
 * dialect's keywords. */
static const td_attr *parse_field_value(td_parser *parser, const char *closing) {
  bool is_type = *closing == '}' && td_is_other_builtin_type(td_peek_word(parser));
  return is_type ? parse_type_attribute(parser) : td_parse_attribute(parser);
}

/* field ::= (word | string) (`=` attribute)? */
bool td_parse_fields(td_parser *parser, td_fields *fields, const char *closing) {
  while (!td_accept(parser, closing)) {
    const td_attr *key = td_parse_text(parser, TD_ATTR_STRING);
    if (!key)
      return false;
    td_field field = {key->text, td_accept(parser, "=") ? parse_field_value(parser, closing)
                                                        : make(parser, TD_ATTR_UNIT)};
    if (!field.value || !TD_PUSH(&parser->module->arena, fields, field, parser->err))
      return false;
    if (!td_accept(parser, ","))
      return td_expect(parser, closing);
  }
  return true;
}

bool td_parse_dictionary(td_parser *parser, td_fields *fields) {
  return td_peek(parser, "{-#") || !td_accept(parser, "{") || td_parse_fields(parser, fields, "}");
}

static td_attr *parse_fields_between(td_parser *parser, const char *opening, const char *closing) {
  td_attr *attr = make(parser, TD_ATTR_DICTIONARY);
  bool ok = attr && td_expect(parser, opening) && td_parse_fields(parser, &attr->fields, closing);
  return ok ? attr : NULL;
}

/* ---- Locations ------------------------------------------------------------------------------- */

/* Location aliases may be used before they are defined. The use leaves a nameless location under
 * the alias, for the definition to fill in. */
static const td_attr *parse_location_alias(td_parser *parser) {
  td_source_span name;
  if (!td_parse_name(parser, '#', &name))
    return NULL;
  td_attr *loc = td_table_get(&parser->aliases, name.start, name.length);
  if (loc)
    return loc;
  loc = make(parser, TD_ATTR_LOCATION);
  bool ok = loc && td_table_put(&parser->aliases, &parser->scratch, name.start, name.length, loc,
                                parser->err);
  return ok ? loc : NULL;
}

/* Of everything that a location can say, only a name matters: loc("x") or loc("x"(...)). */
static const td_attr *parse_location_name(td_parser *parser) {
  if (td_next_char(parser) == '#')
    return parse_location_alias(parser);
  if (td_next_char(parser) != '"')
    return make(parser, TD_ATTR_LOCATION);
  const td_attr *named = parse_string(parser, TD_ATTR_LOCATION);
  return named && td_peek(parser, ":") ? make(parser, TD_ATTR_LOCATION) : named;
}

bool td_parse_location(td_parser *parser, const td_attr **loc) {
  if (!td_accept(parser, "loc"))
    return true;
  td_cursor start = parser->cursor;
  if (!td_expect(parser, "("))
    return false;
  if (loc) {
    *loc = parse_location_name(parser);
    if (!*loc)
      return false;
  }
  parser->cursor = start;
  return td_skip_brackets(parser, NULL);
}

/* ---- Dialect attributes and aliases ---------------------------------------------------------- */

static td_attr *parse_opaque(td_parser *parser, size_t name_length) {
  td_source_span spelling;
  return td_skip_term(parser, name_length, &spelling) ? make_text(parser, TD_ATTR_OPAQUE, spelling)
                                                      : NULL;
}

static bool set_name(td_parser *parser, td_attr *attr, td_source_span first,
                     td_source_span second) {
  char *name =
      td_arena_alloc(&parser->module->arena, first.length + second.length + 2, 1, parser->err);
  if (!name)
    return false;
  memcpy(name, first.start, first.length);
  if (second.length) {
    name[first.length] = '.';
    memcpy(name + first.length + 1, second.start, second.length);
  }
  attr->name = name;
  return true;
}

/* The two shapes that nearly all dialect attributes have: `<name? word>` and `<fields>`. */
static const td_attr *parse_regular_body(td_parser *parser, td_source_span name) {
  td_cursor start = parser->cursor;
  if (!td_expect(parser, "<"))
    return NULL;
  bool is_quoted = td_accept(parser, "\""); /* as MLIR printed them before 2022 */
  td_source_span first = td_peek_word(parser);
  td_advance(parser, first.length);
  td_source_span second = td_peek_word(parser);
  td_advance(parser, second.length);

  td_attr *attr;
  if (first.length && td_accept(parser, is_quoted ? "\">" : ">")) {
    attr = make_text(parser, TD_ATTR_ENUM, second.length ? second : first);
  } else {
    parser->cursor = start;
    attr = parse_fields_between(parser, "<", ">");
  }
  td_source_span suffix = {first.start, second.length ? first.length : 0};
  return attr && set_name(parser, attr, name, suffix) ? attr : NULL;
}

static const td_attr *parse_dialect_attribute(td_parser *parser) {
  td_cursor start = parser->cursor;
  td_source_span name;
  if (!td_parse_name(parser, '#', &name))
    return NULL;
  const td_attr *attr = td_table_get(&parser->aliases, name.start, name.length);
  if (attr)
    return attr;
  const td_term_syntax *term = td_find_term(parser, name);
  if (term)
    return term->parse_attribute(parser);
  if (!td_check_dialect_name(parser, start, name))
    return NULL;
  attr = parse_regular_body(parser, (td_source_span){name.start + 1, name.length - 1});
  if (attr || parser->err->status != TD_INVALID)
    return attr;
  parser->cursor = start;
  return parse_opaque(parser, name.length);
}

bool td_parse_alias(td_parser *parser) {
  char sigil = td_next_char(parser);
  td_location location = td_parser_location(parser);
  td_source_span name;
  if (!td_parse_name(parser, sigil, &name) || !td_expect(parser, "="))
    return false;
  const td_attr *value = sigil == '!' ? parse_type_attribute(parser) : td_parse_attribute(parser);
  if (!value)
    return false;

  td_attr *earlier = td_table_get(&parser->aliases, name.start, name.length);
  if (!earlier)
    return td_table_put(&parser->aliases, &parser->scratch, name.start, name.length, (void *)value,
                        parser->err);
  if (earlier->kind != TD_ATTR_LOCATION || value->kind != TD_ATTR_LOCATION)
    return td_fail_at(parser->err, TD_INVALID, location, "%.*s is defined twice",
                      (int)td_min(name.length, 100), name.start);
  *earlier = *value;
  return true;
}

/* ---- Any attribute --------------------------------------------------------------------------- */

static const td_attr *parse_location_attribute(td_parser *parser) {
  const td_attr *loc = NULL;
  return td_parse_location(parser, &loc) ? loc : NULL;
}

static const td_attr *parse_unit(td_parser *parser) {
  return td_expect(parser, "unit") ? make(parser, TD_ATTR_UNIT) : NULL;
}

static const td_attr *parse_other_builtin(td_parser *parser) {
  return parse_opaque(parser, td_peek_word(parser).length);
}

/* sparse ::= `sparse` `<` ... `>` `:` type */
static const td_attr *parse_sparse(td_parser *parser) {
  td_attr *attr = parse_opaque(parser, strlen("sparse"));
  return attr && td_expect(parser, ":") ? parse_type_into(parser, attr) : NULL;
}

/* distinct ::= `distinct` `[` id `]` `<` attribute? `>` */
static const td_attr *parse_distinct(td_parser *parser) {
  return td_expect(parser, "distinct") && td_skip_brackets(parser, NULL) ? parse_opaque(parser, 0)
                                                                         : NULL;
}

static const td_attr *parse_after_word(td_parser *parser) {
  static const struct {
    const char *word;
    const td_attr *(*parse)(td_parser *parser);
  } rules[] = {
      {"dense", td_parse_dense},
      {"array", parse_array},
      {"true", parse_boolean},
      {"false", parse_boolean},
      {"loc", parse_location_attribute},
      {"dense_resource", td_parse_dense_resource},
      {"affine_map", td_parse_affine_map},
      {"unit", parse_unit},
      {"affine_set", parse_other_builtin},
      {"strided", parse_other_builtin},
      {"sparse", parse_sparse},
      {"distinct", parse_distinct},
      {"tensor", parse_type_attribute},
      {"vector", parse_type_attribute},
      {"memref", parse_type_attribute},
      {"tuple", parse_type_attribute},
      {"complex", parse_type_attribute},
      {"tf32", parse_type_attribute},
  };
  td_source_span word = td_peek_word(parser);
  for (size_t i = 0; i < TD_COUNT_OF(rules); i++)
    if (td_span_is(word, rules[i].word))
      return rules[i].parse(parser);
  td_dtype dtype;
  if (td_scalar_named(word.start, word.length, &dtype))
    return parse_type_attribute(parser);
  if (word.length)
    return td_parse_text(parser, TD_ATTR_ENUM);
  td_expected(parser, "an attribute");
  return NULL;
}

static const td_attr *parse_any(td_parser *parser, bool may_have_type) {
  char c = td_next_char(parser);
  if (c == '-' || (c >= '0' && c <= '9'))
    return parse_number(parser, may_have_type);
  switch (c) {
  case '"':
  case '#': {
    const td_attr *attr =
        c == '"' ? parse_string(parser, TD_ATTR_STRING) : parse_dialect_attribute(parser);
    return attr && may_have_type && td_accept(parser, ":") && !td_parse_type(parser) ? NULL : attr;
  }
  case '[':
    return parse_list(parser);
  case '{':
    return parse_fields_between(parser, "{", "}");
  case '<': /* a dialect attribute in a custom form, which leaves its name out */
    return parse_regular_body(parser, (td_source_span){"", 0});
  case '@':
    return parse_symbol(parser);
  case '(':
  case '!':
    return parse_type_attribute(parser);
  default:
    return parse_after_word(parser);
  }
}

static const td_attr *parse_nested(td_parser *parser, bool may_have_type) {
  if (!td_enter(parser))
    return NULL;
  const td_attr *attr = parse_any(parser, may_have_type);
  td_leave(parser);
  return attr;
}

const td_attr *td_parse_attribute(td_parser *parser) {
  return parse_nested(parser, true);
}

const td_attr *td_parse_bare_attribute(td_parser *parser) {
  return parse_nested(parser, false);
}
