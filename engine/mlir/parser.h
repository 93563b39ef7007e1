/* Reading MLIR text: the entry point, and the pieces that custom syntax is written with.
 *
 * A function that fails returns false or NULL and fills the parser's error. One that is given a
 * NULL type, attribute or value takes it for such a failure, so that calls can be nested.
 */
#ifndef TD_MLIR_PARSER_H
#define TD_MLIR_PARSER_H

#include "engine/base/error.h"
#include "engine/mlir/ir.h"

/* Reads a whole file into module->top. The text need not end in a zero byte.
 *
 * Nothing says where an op in an unknown custom form ends. A function or module that holds one is
 * therefore read as that op alone, without operands, so that the rest of the file stays usable.
 * Anywhere else such an op fails the read with TD_UNSUPPORTED. */
TD_NODISCARD bool td_read_mlir_text(td_module *module, const char *text, size_t size,
                                    td_error *err);

/* A piece of the text. */
typedef struct {
  const char *start;
  size_t length;
} td_source_span;

/* Always rests on a token, never on a space or comment. Copy it to come back later. */
typedef struct {
  const char *at, *line_start;
  uint32_t line;
} td_cursor;

struct td_parser {
  td_module *module;
  td_error *err;
  td_cursor cursor;
  const char *end;
  size_t depth;

  td_arena scratch; /* for what does not outlive the read */
  td_table aliases, resources, value_names;
  TD_LIST(struct td_resource_use) resource_uses;
  struct td_scope *scope;
  td_op *unknown_op; /* the cause, while an unknown custom form is failing the read */
};

/* For reading a lone type or attribute. Finish with td_arena_free(&parser->scratch). */
td_parser td_parser_start(td_module *module, const char *text, size_t size, td_error *err);

/* ---- Tokens ---------------------------------------------------------------------------------- */

td_location td_parser_location(const td_parser *parser);

/* td_parse_fail(parser, format, ...) fails with TD_INVALID at the cursor. */
#define td_parse_fail(parser, ...) \
  td_fail_at((parser)->err, TD_INVALID, td_parser_location(parser), __VA_ARGS__)

/* Fails with "expected WHAT, found ...". */
#define td_expected(parser, what) (td_set_expected(parser, what), td_failed())
void td_set_expected(td_parser *parser, const char *what);

/* The next character, or 0 at the end. */
static inline char td_next_char(const td_parser *parser) {
  return parser->cursor.at < parser->end ? *parser->cursor.at : '\0';
}

/* Moves on by length characters, and then to the next token. */
void td_advance(td_parser *parser, size_t length);

/* A token is punctuation or a whole word. td_peek looks, td_accept takes it if it is there, and
 * td_expect fails if it is not. */
bool td_peek(const td_parser *parser, const char *token);
bool td_accept(td_parser *parser, const char *token);
bool td_accept_span(td_parser *parser, td_source_span token);
TD_NODISCARD bool td_expect(td_parser *parser, const char *token);

/* The bare identifier at the cursor, which stays put. Its length is 0 if there is none. */
td_source_span td_peek_word(const td_parser *parser);
bool td_span_is(td_source_span span, const char *text);

/* A name with its sigil, such as %x, ^bb0, #map or !type. */
TD_NODISCARD bool td_parse_name(td_parser *parser, char sigil, td_source_span *name);

/* What stands between the quotes, with its escapes still in it. */
TD_NODISCARD bool td_parse_raw_string(td_parser *parser, td_source_span *raw);

/* Skips from an opening bracket of any kind to just after its partner, which *end then follows.
 * end may be NULL. */
TD_NODISCARD bool td_skip_brackets(td_parser *parser, const char **end);

typedef struct {
  bool is_negative, is_float, is_hexadecimal;
  bool is_too_wide;   /* an integer of more than 64 bits */
  uint64_t magnitude; /* of an integer */
  double real;        /* of either, with its sign */
} td_number;

TD_NODISCARD bool td_parse_number(td_parser *parser, td_number *number);
TD_NODISCARD bool td_parse_integer(td_parser *parser, int64_t *integer);

/* Call these around whatever recurses, to enforce the nesting limit. */
TD_NODISCARD bool td_enter(td_parser *parser);
void td_leave(td_parser *parser);

/* ---- Types and attributes -------------------------------------------------------------------- */

const td_ir_type *td_parse_type(td_parser *parser);

/* One or more, between commas. */
TD_NODISCARD bool td_parse_types(td_parser *parser, td_ir_types *types);

/* What follows an arrow: one type, or any number in parentheses. */
TD_NODISCARD bool td_parse_result_types(td_parser *parser, td_ir_types *types);

/* td_parse_bare_attribute leaves a colon after a number or string for the caller. */
const td_attr *td_parse_attribute(td_parser *parser);
const td_attr *td_parse_bare_attribute(td_parser *parser);

/* A quoted string or a bare word, as an attribute of this kind. */
td_attr *td_parse_text(td_parser *parser, td_attr_kind kind);

/* `key = value, ...` and then the closing token. */
TD_NODISCARD bool td_parse_fields(td_parser *parser, td_fields *fields, const char *closing);

/* An optional `{key = value, ...}`. */
TD_NODISCARD bool td_parse_dictionary(td_parser *parser, td_fields *fields);

/* An optional `loc(...)`. *loc, if loc is not NULL, is set only if there is one. */
TD_NODISCARD bool td_parse_location(td_parser *parser, const td_attr **loc);

/* ---- Parts of an op. Each adds what it reads to op. ------------------------------------------ */

/* Reads the op's text as a format describes it. Its items, between spaces, are:
 *
 *   %          an operand
 *   %*         any number of operands, between commas
 *   $path      an attribute, without a type after a number; $:path allows one
 *   {}         optional properties and attribute dictionary
 *   ^          a region
 *   @function  (operand types) -> result types
 *   @same      that, or one type for every operand and the one result
 *   @operands  a type for each operand
 *   @results   one or more result types
 *   @returns   result types as they stand after an arrow
 *   @type      a type that says nothing new
 *   (? ... ?)  read only if the tokens or the operand that it starts with are there
 *
 * Anything else is a token that must be there. For example, "% , dims = $permutation {} :
 * @function". */
TD_NODISCARD bool td_parse_format(td_parser *parser, td_op *op, const char *format);

td_value *td_parse_value(td_parser *parser);
TD_NODISCARD bool td_add_operand(td_parser *parser, td_op *op, td_value *value);
TD_NODISCARD bool td_add_result(td_parser *parser, td_op *op, const td_ir_type *type);
TD_NODISCARD bool td_add_attribute(td_parser *parser, td_op *op, const char *path,
                                   const td_attr *value);

/* Checks that the operands from first on have these types. */
TD_NODISCARD bool td_check_operand_types(td_parser *parser, const td_op *op, size_t first,
                                         const td_ir_types *types);

/* `%a, %b : type, type`, or nothing if no operand is there. */
TD_NODISCARD bool td_parse_typed_operands(td_parser *parser, td_op *op);

/* `^block`, with an optional `(typed operands)`. */
TD_NODISCARD bool td_parse_successor(td_parser *parser, td_op *op);

/* An argument that is named before the region that it belongs to. */
typedef struct {
  td_source_span name;
  const td_ir_type *type;
  td_fields attributes;
  const td_attr *loc;
} td_argument;

typedef TD_LIST(td_argument) td_arguments;

/* `%name: type`, with an optional dictionary and location. */
TD_NODISCARD bool td_parse_argument(td_parser *parser, td_argument *argument);

/* `{ ... }`. arguments may be NULL. The body of a function or module sees no values from outside.
 */
TD_NODISCARD bool td_parse_region(td_parser *parser, td_op *op, const td_arguments *arguments);
TD_NODISCARD bool td_parse_function_body(td_parser *parser, td_op *op,
                                         const td_arguments *arguments);

#endif
