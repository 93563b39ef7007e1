/* The lexer. Tokens are read on demand, straight from the text, because MLIR's custom forms decide
 * for themselves where one ends: "2x3xf32" is five of them. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/mlir/grammar.h"

enum { LONGEST_NUMBER = 1100, LONGEST_QUOTE = 32 };

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool starts_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool continues_word(char c) {
  return starts_word(c) || is_digit(c) || c == '$' || c == '.';
}

static size_t remaining(const td_parser *parser) {
  return (size_t)(parser->end - parser->cursor.at);
}

/* The character that lies offset past the cursor, or 0 beyond the end. */
static char char_at(const td_parser *parser, size_t offset) {
  return offset < remaining(parser) ? parser->cursor.at[offset] : '\0';
}

void td_advance(td_parser *parser, size_t length) {
  td_cursor *cursor = &parser->cursor;
  for (cursor->at += length; cursor->at < parser->end;) {
    char c = *cursor->at;
    if (c == ' ' || c == '\t') {
      cursor->at++;
    } else if (c == '\n' || c == '\r') {
      cursor->at += c == '\r' && char_at(parser, 1) == '\n' ? 2 : 1;
      cursor->line_start = cursor->at;
      cursor->line++;
    } else if (c == '/' && char_at(parser, 1) == '/') {
      while (cursor->at < parser->end && *cursor->at != '\n' && *cursor->at != '\r')
        cursor->at++;
    } else {
      return;
    }
  }
}

td_parser td_parser_start(td_module *module, const char *text, size_t size, td_error *err) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  size_t skipped = size >= 3 && memcmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
  td_parser parser = {
      .module = module,
      .err = err,
      .cursor = {.at = text + skipped, .line_start = text + skipped, .line = 1},
      .end = text + size,
  };
  td_advance(&parser, 0);
  return parser;
}

td_location td_parser_location(const td_parser *parser) {
  size_t column = (size_t)(parser->cursor.at - parser->cursor.line_start) + 1;
  return (td_location){parser->cursor.line, (uint32_t)td_min(column, UINT32_MAX)};
}

void td_set_expected(td_parser *parser, const char *what) {
  char first = td_next_char(parser);
  int length = 1;
  while (length < LONGEST_QUOTE && continues_word(char_at(parser, (size_t)length)))
    length++;
  if (!remaining(parser))
    td_parse_fail(parser, "expected %s, found the end of the file", what);
  else if (first < ' ' || first > '~')
    td_parse_fail(parser, "expected %s, found the byte 0x%02X", what, (unsigned char)first);
  else
    td_parse_fail(parser, "expected %s, found '%.*s'", what, length, parser->cursor.at);
}

bool td_enter(td_parser *parser) {
  if (!td_check_nesting(parser->module, parser->depth + 1, td_parser_location(parser), parser->err))
    return false;
  parser->depth++;
  return true;
}

void td_leave(td_parser *parser) {
  parser->depth--;
}

/* ---- Punctuation and words ------------------------------------------------------------------- */

static bool is_next(const td_parser *parser, td_source_span token) {
  return td_next_char(parser) == token.start[0] && token.length <= remaining(parser) &&
         memcmp(parser->cursor.at, token.start, token.length) == 0 &&
         !(continues_word(token.start[token.length - 1]) &&
           continues_word(char_at(parser, token.length)));
}

bool td_peek(const td_parser *parser, const char *token) {
  return is_next(parser, (td_source_span){token, strlen(token)});
}

bool td_accept_span(td_parser *parser, td_source_span token) {
  if (!is_next(parser, token))
    return false;
  td_advance(parser, token.length);
  return true;
}

bool td_accept(td_parser *parser, const char *token) {
  return td_next_char(parser) == token[0] &&
         td_accept_span(parser, (td_source_span){token, strlen(token)});
}

bool td_expect(td_parser *parser, const char *token) {
  if (td_accept(parser, token))
    return true;
  char quoted[64];
  snprintf(quoted, sizeof quoted, "'%s'", token);
  return td_expected(parser, quoted);
}

td_source_span td_peek_word(const td_parser *parser) {
  td_source_span word = {parser->cursor.at, 0};
  if (starts_word(td_next_char(parser)))
    while (continues_word(char_at(parser, word.length)))
      word.length++;
  return word;
}

bool td_span_is(td_source_span span, const char *text) {
  return strnlen(text, span.length + 1) == span.length &&
         memcmp(span.start, text, span.length) == 0;
}

/* name ::= sigil (letter | digit | [$._-])+ */
bool td_parse_name(td_parser *parser, char sigil, td_source_span *name) {
  size_t length = 1;
  while (continues_word(char_at(parser, length)) ||
         (char_at(parser, length) == '-' && char_at(parser, length + 1) != '>'))
    length++;
  if (td_next_char(parser) != sigil || length == 1) {
    char what[32];
    snprintf(what, sizeof what, "a name that starts with '%c'", sigil);
    return td_expected(parser, what);
  }
  *name = (td_source_span){parser->cursor.at, length};
  td_advance(parser, length);
  return true;
}

/* ---- Strings and brackets -------------------------------------------------------------------- */

static bool is_escaped(const char *start, const char *quote) {
  size_t backslashes = 0;
  while (quote - backslashes > start && *(quote - backslashes - 1) == '\\')
    backslashes++;
  return backslashes % 2;
}

bool td_parse_raw_string(td_parser *parser, td_source_span *raw) {
  if (td_next_char(parser) != '"')
    return td_expected(parser, "a string");
  const char *start = parser->cursor.at + 1, *quote = parser->cursor.at;
  do
    quote = memchr(quote + 1, '"', (size_t)(parser->end - quote - 1));
  while (quote && is_escaped(start, quote));
  if (!quote)
    return td_parse_fail(parser, "this string never ends; is the file cut short?");
  *raw = (td_source_span){start, (size_t)(quote - start)};
  td_advance(parser, raw->length + 2);
  return true;
}

bool td_skip_brackets(td_parser *parser, const char **end) {
  static const char pairs[] = "()[]{}<>";
  char opening = td_next_char(parser);
  const char *pair = opening ? strchr(pairs, opening) : NULL;
  if (!pair || (pair - pairs) % 2)
    return td_expected(parser, "an opening bracket");

  td_location start = td_parser_location(parser);
  for (size_t depth = 0; remaining(parser);) {
    char c = td_next_char(parser), after = char_at(parser, 1);
    td_source_span string;
    if (c == '"') {
      if (!td_parse_raw_string(parser, &string))
        return false;
      continue;
    }
    bool is_operator = (c == '-' && after == '>') || ((c == '>' || c == '<') && after == '=');
    if (end)
      *end = parser->cursor.at + 1;
    td_advance(parser, is_operator ? 2 : 1);
    depth += !is_operator && c == opening;
    if (!is_operator && c == pair[1] && --depth == 0)
      return true;
  }
  return td_fail_at(parser->err, TD_INVALID, start, "this '%c' is never closed", opening);
}

bool td_skip_term(td_parser *parser, size_t name_length, td_source_span *spelling) {
  const char *start = parser->cursor.at, *end = start + name_length;
  bool has_body = char_at(parser, name_length) == '<';
  td_advance(parser, name_length);
  if (has_body && !td_skip_brackets(parser, &end))
    return false;
  *spelling = (td_source_span){start, (size_t)(end - start)};
  return true;
}

bool td_check_dialect_name(td_parser *parser, td_cursor start, td_source_span name) {
  if (td_peek(parser, "<") || memchr(name.start, '.', name.length))
    return true;
  parser->cursor = start;
  return td_parse_fail(parser, "%.*s is not defined", (int)td_min(name.length, 100), name.start);
}

const td_term_syntax *td_find_term(const td_parser *parser, td_source_span name) {
  const td_grammar *grammar = parser->module->grammar;
  for (size_t i = 0; i < grammar->term_count; i++)
    if (td_span_is(name, grammar->terms[i].name))
      return &grammar->terms[i];
  return NULL;
}

/* ---- Numbers --------------------------------------------------------------------------------- */

static size_t skip_digits(const td_parser *parser, size_t offset, bool is_hexadecimal) {
  for (;; offset++) {
    char c = char_at(parser, offset), letter = (char)(c | 0x20);
    if (!is_digit(c) && !(is_hexadecimal && letter >= 'a' && letter <= 'f'))
      return offset;
  }
}

/* number ::= 0x hex-digit+ | digit+ (`.` digit*)? ([eE] [-+]? digit+)? */
static size_t measure_number(const td_parser *parser, td_number *number) {
  if (char_at(parser, 0) == '0' && char_at(parser, 1) == 'x' && skip_digits(parser, 2, true) > 2) {
    number->is_hexadecimal = true;
    return skip_digits(parser, 2, true);
  }
  size_t whole = skip_digits(parser, 0, false), length = whole;
  if (char_at(parser, length) == '.')
    length = skip_digits(parser, length + 1, false);
  if ((char_at(parser, length) | 0x20) == 'e') {
    char sign = char_at(parser, length + 1);
    size_t exponent = length + 1 + (sign == '-' || sign == '+');
    if (is_digit(char_at(parser, exponent)))
      length = skip_digits(parser, exponent, false);
  }
  number->is_float = length != whole;
  return length;
}

/* The host program's locale may write a decimal comma. */
static bool read_real(td_parser *parser, const char *digits, double *real) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain)
    return td_out_of_memory(parser->err);
  *real = strtod_l(digits, NULL, plain);
  freelocale(plain);
  return true;
}

bool td_parse_number(td_parser *parser, td_number *number) {
  *number = (td_number){.is_negative = td_accept(parser, "-")};
  if (!is_digit(td_next_char(parser)))
    return td_expected(parser, "a number");
  size_t length = measure_number(parser, number);
  if (length > LONGEST_NUMBER)
    return td_parse_fail(parser, "a number has more than %d digits", LONGEST_NUMBER);
  char digits[LONGEST_NUMBER + 1];
  memcpy(digits, parser->cursor.at, length);
  digits[length] = '\0';

  if (!number->is_float) {
    errno = 0;
    number->magnitude = strtoull(digits, NULL, number->is_hexadecimal ? 16 : 10);
    number->is_too_wide = errno == ERANGE;
    number->real = (double)number->magnitude;
  } else if (!read_real(parser, digits, &number->real)) {
    return false;
  }
  if (number->is_negative)
    number->real = -number->real;
  td_advance(parser, length);
  return true;
}

static bool store_float(td_parser *parser, const td_number *number, td_dtype dtype, void *element) {
  int bits = td_dtypes[dtype].bits;
  if (!number->is_hexadecimal)
    td_store_float(dtype, element, number->real);
  else if (number->is_negative || (bits < 64 && number->magnitude >> bits))
    return td_parse_fail(parser, "these are not the bits of an %s", td_dtype_name(dtype));
  else
    td_store_integer(dtype, element, (int64_t)number->magnitude);
  return true;
}

bool td_store_number(td_parser *parser, const td_number *number, td_dtype dtype, void *element) {
  if (number->is_too_wide)
    return td_parse_fail(parser, "this number does not fit in 64 bits");
  if (td_dtype_is(dtype, TD_FLOAT))
    return store_float(parser, number, dtype, element);
  if (number->is_float || td_dtype_is(dtype, TD_COMPLEX))
    return td_parse_fail(parser, "%g is not of type %s", number->real, td_dtype_name(dtype));

  /* A signless integer may be written as signed or as unsigned. */
  uint64_t highest = UINT64_MAX >> (64 - td_dtypes[dtype].bits);
  if (number->is_negative)
    highest = td_dtype_is(dtype, TD_UNSIGNED) ? 0 : highest / 2 + 1;
  if (number->magnitude > highest)
    return td_parse_fail(parser, "%s%llu does not fit in %s", number->is_negative ? "-" : "",
                         (unsigned long long)number->magnitude, td_dtype_name(dtype));
  uint64_t bits = number->is_negative ? 0 - number->magnitude : number->magnitude;
  td_store_integer(dtype, element, (int64_t)bits);
  return true;
}

bool td_parse_integer(td_parser *parser, int64_t *integer) {
  td_number number;
  return td_parse_number(parser, &number) && td_store_number(parser, &number, TD_I64, integer);
}
