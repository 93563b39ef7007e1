/* Checks a JSON document and sets its tensors' data aside, so that cJSON parses only the small
 * remainder. Also has the checked access to members. */
#include "engine/formats/json.h"

#include <ctype.h>
#include <math.h>

#include "engine/base/error.h"
#include "engine/formats/decimal.h"

enum { DEFAULT_MAX_NESTING = 100, DEFAULT_MAX_SIZE = 1 << 20, TENSOR_DEPTH = 3 };

/* ---- UTF-8 ----------------------------------------------------------------------------------- */

/* The length of the character that text starts with, or 0 if it is malformed. */
static size_t character_length(const char *text, const char *end) {
  static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  uint32_t code = (unsigned char)*text;
  if (code < 0x80)
    return 1;
  int length = __builtin_clz(~(code << 24));
  if (length < 2 || length > 4 || end - text < length)
    return 0;
  code &= 0x7FU >> length;
  for (int i = 1; i < length; i++) {
    if ((text[i] & 0xC0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  bool is_surrogate = code >> 11 == 0xD800 >> 11;
  return code < lowest[length] || code > 0x10FFFF || is_surrogate ? 0 : (size_t)length;
}

void td_repair_utf8(char *text, size_t size) {
  for (const char *end = text + size; text < end;) {
    size_t length = character_length(text, end);
    if (length == 0)
      *text = '?';
    text += td_max(length, 1);
  }
}

void td_json_write_string(td_byte_buffer *out, const char *text) {
  td_byte_buffer_text(out, "\"");
  size_t start = out->size;
  while (*text) {
    size_t plain = 0;
    while ((unsigned char)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
      plain++;
    td_byte_buffer_append(out, text, plain);
    text += plain;
    if (*text) {
      td_byte_buffer_printf(out, *text < ' ' ? "\\u%04x" : "\\%c", *text);
      text++;
    }
  }
  if (!out->failed)
    td_repair_utf8(out->data + start, out->size - start);
  td_byte_buffer_text(out, "\"");
}

/* ---- Setting tensors' data aside ------------------------------------------------------------- */

/* The envelope is the copy of a document that cJSON parses. In it, the value of each tensor's
 * "data" is replaced by an index into document->data, which keeps that value as text. */
typedef struct {
  td_text_span text;
  const char *at, *copied_to;
  size_t depth, max_nesting;
  td_byte_buffer envelope;
  td_json_document *document;
  td_error *err;
} json_scanner;

static bool fail_at(const json_scanner *scanner, const char *place, const char *problem) {
  size_t line = 1;
  const char *line_start = scanner->text.start;
  for (const char *at = line_start; at < place; at++)
    if (*at == '\n') {
      line++;
      line_start = at + 1;
    }
  return td_fail(scanner->err, TD_INVALID, "invalid JSON at line %zu, column %zu: %s", line,
                 (size_t)(place - line_start) + 1, problem);
}

static bool is_structural(char c) {
  return ((c | 0x20) == '{') | ((c | 0x20) == '}') | (c == '"'); /* square brackets too */
}

static const char *next_structural(const char *at, const char *end) {
  enum { NEAR = 4, BLOCK = 16 };                   /* the compiler makes one vector of a block */
  for (int i = 0; i < NEAR && at < end; i++, at++) /* as it is outside tensors' data */
    if (is_structural(*at))
      return at;
  for (; end - at >= BLOCK; at += BLOCK) {
    unsigned char found = 0;
    for (int i = 0; i < BLOCK; i++)
      found |= is_structural(at[i]);
    if (found)
      break;
  }
  while (at < end && !is_structural(*at))
    at++;
  return at;
}

static const char *escape_problem(const char *backslash, const char *end) {
  if (end - backslash < 2 || (backslash[1] && strchr("\"\\/bfnrt", backslash[1])))
    return NULL;
  bool is_code = end - backslash >= 6 && backslash[1] == 'u';
  for (int i = 2; is_code && i < 6; i++)
    is_code = isxdigit((unsigned char)backslash[i]);
  if (!is_code)
    return "this is not one of JSON's escapes; write a backslash as \\\\";
  return memcmp(backslash + 2, "0000", 4) == 0 ? "a string may not hold a zero character" : NULL;
}

const char *td_json_escape_problem(td_text_span text, const char **place) {
  const char *problem = NULL;
  for (const char *at = text.start; !problem && text.end - at >= 2; at += *at == '\\' ? 2 : 1) {
    *place = at;
    problem = *at == '\\' ? escape_problem(at, text.end) : NULL;
  }
  return problem;
}

static bool skip_string(json_scanner *scanner) {
  const char *end = scanner->text.end;
  for (const char *at = scanner->at + 1; at < end;) {
    if (*at == '"') {
      scanner->at = at + 1;
      return true;
    }
    const char *problem = *at == '\\' ? escape_problem(at, end) : NULL;
    if (problem)
      return fail_at(scanner, at, problem);
    if ((unsigned char)*at < ' ')
      return fail_at(scanner, at, "a string is not closed, or holds a control character");
    size_t length = *at == '\\' && end - at >= 2 ? 2 : character_length(at, end);
    if (length == 0)
      return fail_at(scanner, at, "the text is not UTF-8");
    at += length;
  }
  return fail_at(scanner, scanner->at, "a string is not closed");
}

/* Skips the string or bracket that the scanner is at. */
static bool skip_structural(json_scanner *scanner) {
  if (*scanner->at == '"')
    return skip_string(scanner);
  bool opens = *scanner->at == '[' || *scanner->at == '{';
  if (opens && scanner->depth == scanner->max_nesting)
    return td_fail_over(scanner->err, TD_SETTING_MAX_JSON_NESTING, TD_INVALID,
                        "the JSON is nested deeper than the limit of %zu", scanner->max_nesting);
  if (!opens && scanner->depth == 0)
    return fail_at(scanner, scanner->at, "this bracket closes nothing");
  scanner->depth = opens ? scanner->depth + 1 : scanner->depth - 1;
  scanner->at++;
  return true;
}

static bool skip_value(json_scanner *scanner) {
  const char *start = scanner->at;
  const char *end = scanner->text.end;
  if (!is_structural(*start)) {
    while (scanner->at < end && *scanner->at != ',' && !is_structural(*scanner->at))
      scanner->at++;
    return true;
  }
  do {
    scanner->at = next_structural(scanner->at, end);
    if (scanner->at == end)
      return fail_at(scanner, start, "this bracket is never closed");
    if (!skip_structural(scanner))
      return false;
  } while (scanner->depth > TENSOR_DEPTH);
  return true;
}

/* Called after the string "data", which may or may not be a key. */
static bool set_data_aside(json_scanner *scanner) {
  const char *end = scanner->text.end;
  const char *colon = td_json_skip_space(scanner->at, end);
  const char *value = colon < end && *colon == ':' ? td_json_skip_space(colon + 1, end) : end;
  if (value == end || *value == '}' || *value == ']' || *value == ',' || *value == 'n')
    return true; /* no value, or null */
  scanner->at = value;
  if (!skip_value(scanner))
    return false;
  char index[TD_NUMBER_ROOM];
  size_t length = (size_t)(td_print_unsigned(index, scanner->document->data.count) - index);
  index[length++] = ' '; /* so that what follows cannot join it */
  td_byte_buffer_append(&scanner->envelope, scanner->copied_to,
                        (size_t)(value - scanner->copied_to));
  td_byte_buffer_append(&scanner->envelope, index, length);
  scanner->copied_to = scanner->at;
  td_text_span data = {value, scanner->at};
  return !scanner->envelope.failed &&
         TD_PUSH(&scanner->document->arena, &scanner->document->data, data, scanner->err);
}

static bool build_envelope(json_scanner *scanner) {
  static const char key[] = "\"data\"";
  const char *end = scanner->text.end;
  for (;;) {
    scanner->at = next_structural(scanner->at, end);
    if (scanner->at >= end)
      break;
    const char *token = scanner->at;
    if (!skip_structural(scanner))
      return false;
    bool is_data = scanner->at - token == sizeof key - 1 && memcmp(token, key, sizeof key - 1) == 0;
    if (is_data && scanner->depth == TENSOR_DEPTH && !set_data_aside(scanner))
      return false;
  }
  td_byte_buffer_append(&scanner->envelope, scanner->copied_to, (size_t)(end - scanner->copied_to));
  return !scanner->envelope.failed;
}

/* Where a place in the envelope came from. */
static const char *original_place(const json_scanner *scanner, size_t offset) {
  const char *from = scanner->text.start;
  for (size_t i = 0; i < scanner->document->data.count; i++) {
    td_text_span data = scanner->document->data.items[i];
    char index[TD_NUMBER_ROOM];
    size_t passed = (size_t)(data.start - from) + (size_t)(td_print_unsigned(index, i) - index) + 1;
    if (offset < passed)
      break;
    offset -= passed;
    from = data.end;
  }
  return from + td_min(offset, (size_t)(scanner->text.end - from));
}

static bool parse_envelope(json_scanner *scanner) {
  const char *start = scanner->envelope.data;
  const char *end = start + scanner->envelope.size;
  const char *stop;
  if (!td_json_tree_parse(&scanner->document->tree, (td_text_span){start, end}, &stop,
                          scanner->err))
    return false;
  scanner->document->root = scanner->document->tree.root;
  if (!scanner->document->root && scanner->depth > 0)
    return fail_at(scanner, scanner->text.end, "it ends before its brackets are closed");
  if (!scanner->document->root)
    return fail_at(scanner, original_place(scanner, (size_t)(stop - start)),
                   "unexpected text (JSON has no comments, trailing commas or single quotes)");
  stop = td_json_skip_space(stop, end);
  if (stop < end)
    return fail_at(scanner, original_place(scanner, (size_t)(stop - start)),
                   "text after the object");
  return true;
}

static bool starts_with(td_text_span text, const char *prefix) {
  size_t length = strlen(prefix);
  return (size_t)(text.end - text.start) >= length && memcmp(text.start, prefix, length) == 0;
}

bool td_json_parse(td_text_span text, const td_json_limits *limits, td_json_document *document,
                   td_error *err) {
  *document = (td_json_document){0};
  td_arena_lend(&document->arena, document->first_bytes, sizeof document->first_bytes);
  if (starts_with(text, "\xEF\xBB\xBF"))
    text.start += 3;
  if (starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF") ||
      (text.end - text.start >= 2 && !text.start[0] != !text.start[1]))
    return td_fail(err, TD_INVALID, "the body is UTF-16 or binary, but JSON must be UTF-8");
  const char *first = td_json_skip_space(text.start, text.end);
  if (first == text.end)
    return td_fail(err, TD_INVALID, "the body is empty, but a JSON object was expected");

  json_scanner scanner = {
      .text = text, .at = first, .copied_to = text.start, .document = document, .err = err};
  scanner.max_nesting = limits && limits->max_nesting ? limits->max_nesting : DEFAULT_MAX_NESTING;
  scanner.envelope = (td_byte_buffer){.setting = TD_SETTING_MAX_JSON_SIZE, .err = err};
  scanner.envelope.limit = limits && limits->max_size ? limits->max_size : DEFAULT_MAX_SIZE;
  if (*first != '{')
    return fail_at(&scanner, first, "expected an object, which starts with {");
  bool parsed = build_envelope(&scanner) && parse_envelope(&scanner);
  td_byte_buffer_free(&scanner.envelope);
  return scanner.envelope.failed ? td_wrap(err, "the JSON outside tensors' data") : parsed;
}

void td_json_document_free(td_json_document *document) {
  td_json_tree_free(&document->tree);
  td_arena_free(&document->arena);
  document->root = NULL;
}

bool td_json_data_text(const td_json_document *document, const cJSON *member, td_text_span *text,
                       td_error *err) {
  if (!td_json_is(member, TD_JSON_COUNT) || td_json_count(member) >= document->data.count)
    return td_fail(err, TD_INVALID, "the key \"data\" must be written without escapes");
  *text = document->data.items[td_json_count(member)];
  return true;
}

/* ---- Members --------------------------------------------------------------------------------- */

static const struct {
  int types;
  const char *description;
} kinds[] = {
    [TD_JSON_BOOLEAN] = {cJSON_True | cJSON_False, "true or false"},
    [TD_JSON_COUNT] = {cJSON_Number, "a whole number, 0 or more"},
    [TD_JSON_STRING] = {cJSON_String, "a string"},
    [TD_JSON_ARRAY] = {cJSON_Array, "an array"},
    [TD_JSON_OBJECT] = {cJSON_Object, "an object"},
    [TD_JSON_ANY] = {~0, "a value"},
};

bool td_json_is(const cJSON *value, td_json_kind kind) {
  if (!value || !(value->type & kinds[kind].types))
    return false;
  return kind != TD_JSON_COUNT ||
         (value->valuedouble >= 0 && value->valuedouble == floor(value->valuedouble));
}

uint64_t td_json_count(const cJSON *value) {
  return value ? (uint64_t)fmin(value->valuedouble, 0x1p62) : 0;
}

/* Most keys differ in their first letter, which saves a call. */
static bool has_key(const cJSON *member, const char *key) {
  return member->string && member->string[0] == key[0] && strcmp(member->string, key) == 0;
}

bool td_json_optional(const cJSON *object, const char *key, td_json_kind kind, const cJSON **member,
                      td_error *err) {
  *member = NULL;
  for (const cJSON *child = object ? object->child : NULL; child; child = child->next) {
    if (!has_key(child, key) || cJSON_IsNull(child))
      continue;
    if (*member)
      return td_fail(err, TD_INVALID, "\"%s\" is given twice", key);
    if (!td_json_is(child, kind))
      return td_fail(err, TD_INVALID, "\"%s\" must be %s", key, kinds[kind].description);
    *member = child;
  }
  return true;
}

bool td_json_required(const cJSON *object, const char *key, td_json_kind kind, const cJSON **member,
                      td_error *err) {
  if (!td_json_optional(object, key, kind, member, err))
    return false;
  return *member ||
         td_fail(err, TD_INVALID, "\"%s\" is missing; expected %s", key, kinds[kind].description);
}

void td_json_add_count(cJSON *object, const char *key, uint64_t count) {
  char digits[TD_NUMBER_ROOM];
  *td_print_unsigned(digits, count) = '\0';
  cJSON_AddRawToObject(object, key, digits);
}

cJSON *td_json_append(cJSON *array, cJSON *item) {
  if (cJSON_AddItemToArray(array, item))
    return item;
  cJSON_Delete(item);
  return NULL;
}
