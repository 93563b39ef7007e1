#include "model_store/config/reader.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/suggest.h"
#include "engine/formats/json.h"

/* ---- Places ---------------------------------------------------------------------------------- */

static td_location location_of(const td_config_reader *reader, const char *place) {
  td_location location = {1, 1};
  for (const char *at = reader->text; at < place; at++, location.column++)
    if (*at == '\n' || (*at == '\r' && at + 1 < place && at[1] != '\n'))
      location = (td_location){location.line + 1, 0};
  return location;
}

/* cJSON keeps no positions. But its tree has the keys in the order of the text, so a value's place
 * is found by counting the keys up to it in the one, and then as many in the other. */
static bool count_keys_up_to(const cJSON *node, const cJSON *value, size_t *count) {
  *count += node->string != NULL;
  if (node == value)
    return true;
  for (const cJSON *child = node->child; child; child = child->next)
    if (count_keys_up_to(child, value, count))
      return true;
  return false;
}

static const char *closing_quote(const char *opening, const char *end) {
  const char *at = opening + 1;
  while (at < end && *at != '"')
    at += *at == '\\' ? 2 : 1;
  return at;
}

static const char *key_place(const td_config_reader *reader, const cJSON *value) {
  size_t count = 0;
  count_keys_up_to(reader->root, value, &count);
  const char *end = reader->text + reader->size, *string = reader->text;
  for (const char *at = reader->text; at < end && count > 0; at++) {
    if (*at == ':') {
      count--;
    } else if (*at == '"') {
      string = at;
      at = closing_quote(at, end);
    }
  }
  return string;
}

const char *td_reader_origin(td_config_reader *reader, const cJSON *value) {
  return td_arena_format(reader->arena, reader->err, "%s:%u", reader->file_name,
                         location_of(reader, key_place(reader, value)).line);
}

bool td_reader_fail(td_config_reader *reader, const cJSON *value, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  td_error_vset(reader->err, TD_INVALID, location_of(reader, key_place(reader, value)), format,
                arguments);
  va_end(arguments);
  td_error_in_file(reader->err, reader->file_name);
  return false;
}

bool td_reader_expected(td_config_reader *reader, const cJSON *value, const char *what) {
  if (value->string)
    return td_reader_fail(reader, value, "\"%s\" must be %s", value->string, what);
  return td_reader_fail(reader, value, "each entry of this list must be %s", what);
}

/* ---- Syntax ---------------------------------------------------------------------------------- */

static const struct {
  const char *text, *cause;
} syntax_mistakes[] = {
    {"//", "JSON has no comments"},
    {"/*", "JSON has no comments"},
    {"#", "JSON has no comments"},
    {"'", "JSON needs double quotes"},
    {"\xE2\x80\x9C", "JSON needs straight double quotes, not curly ones"},
    {"\xE2\x80\x9D", "JSON needs straight double quotes, not curly ones"},
    {"\xC2\xA0", "this is a no-break space, which JSON does not allow"},
    {"```", "this is a Markdown fence, which is no part of the JSON"},
    {"NaN", "JSON has only finite numbers"},
    {"Infinity", "JSON has only finite numbers"},
    {"True", "JSON spells it true"},
    {"False", "JSON spells it false"},
    {"None", "JSON spells it null"},
};

static const char *skip_space_back(const char *start, const char *at) {
  while (at > start && isspace((unsigned char)at[-1]))
    at--;
  return at;
}

/* Names what stands at *place, or NULL. May move *place to the mistake's start. */
static const char *known_mistake(const td_config_reader *reader, const char **place) {
  size_t left = (size_t)(reader->text + reader->size - *place);
  for (size_t i = 0; i < TD_COUNT_OF(syntax_mistakes); i++) {
    size_t length = strlen(syntax_mistakes[i].text);
    if (length <= left && memcmp(*place, syntax_mistakes[i].text, length) == 0)
      return syntax_mistakes[i].cause;
  }
  const char *before = skip_space_back(reader->text, *place);
  if (left == 0 || before == reader->text)
    return NULL;
  if (before[-1] == ',' && (**place == '}' || **place == ']')) {
    *place = before - 1;
    return "JSON allows no comma after the last item";
  }
  if ((before[-1] == ',' || before[-1] == '{') && isalpha((unsigned char)**place))
    return "JSON needs double quotes around keys and text";
  if (**place == '"' && before < *place && !strchr(",:[{", before[-1]))
    return "a comma or a colon is missing before this";
  return NULL;
}

/* May move *place, which is where cJSON stopped, to the mistake's start. */
static const char *syntax_cause(const td_config_reader *reader, const char **place) {
  /* Where it expects a key, cJSON stops one byte past the mistake. */
  const char *earlier = *place > reader->text ? *place - 1 : *place;
  const char *cause = known_mistake(reader, &earlier);
  if (cause) {
    *place = earlier;
    return cause;
  }
  cause = known_mistake(reader, place);
  if (cause)
    return cause;
  if (reader->root)
    return "there is text after the closing brace";
  const char *end = reader->text + reader->size;
  return td_json_skip_space(*place + 1, end) >= end ? "the text ends too early" : "unexpected text";
}

static bool refuse_syntax(td_config_reader *reader, const char *place) {
  const char *cause = syntax_cause(reader, &place);
  td_error_set(reader->err, TD_INVALID, location_of(reader, place), "invalid JSON: %s", cause);
  td_error_in_file(reader->err, reader->file_name);
  return false;
}

static const char *whole_file_mistake(const char *text, size_t size) {
  if (memchr(text, 0, size))
    return "the file is UTF-16 or binary; save it as UTF-8";
  const char *first = td_json_skip_space(text, text + size);
  if (first == text + size)
    return "the file is empty; a config with nothing to say is {}";
  if (*first == '[' || isalpha((unsigned char)*first))
    return "expected a JSON object, which starts with {; YAML and Triton's text form are not read";
  return NULL;
}

bool td_reader_parse(td_config_reader *reader) {
  if (reader->size >= 3 && memcmp(reader->text, "\xEF\xBB\xBF", 3) == 0) {
    reader->text += 3;
    reader->size -= 3;
  }
  const char *mistake = whole_file_mistake(reader->text, reader->size);
  if (mistake)
    return td_fail(reader->err, TD_INVALID, "%s:1: %s", reader->file_name, mistake);
  const char *stop, *end = reader->text + reader->size;
  if (!td_cjson_parse((td_text_span){reader->text, end}, &reader->root, &stop, reader->err))
    return false;
  const char *escape;
  mistake = td_json_escape_problem((td_text_span){reader->text, end}, &escape);
  if (mistake && escape <= stop)
    return td_fail(reader->err, TD_INVALID, "%s:%u: %s", reader->file_name,
                   location_of(reader, escape).line, mistake);
  if (reader->root)
    stop = td_json_skip_space(stop, end);
  if (!reader->root || stop < end)
    return refuse_syntax(reader, stop);
  return cJSON_IsObject(reader->root) ||
         td_reader_fail(reader, reader->root, "expected a JSON object, which starts with {");
}

/* ---- Fields ---------------------------------------------------------------------------------- */

static bool refuse_key(td_config_reader *reader, const cJSON *member,
                       const td_config_field *fields) {
  td_suggestion suggestion = {.typed = member->string};
  char known[512] = "";
  size_t length = 0;
  for (const td_config_field *field = fields; field->key; field++) {
    td_suggestion_offer(&suggestion, field->key);
    if (field->read != td_reader_ignored && field->read != td_reader_no_effect &&
        length < sizeof known)
      length +=
          snprintf(known + length, sizeof known - length, "%s%s", length ? ", " : "", field->key);
  }
  if (suggestion.best)
    return td_reader_fail(reader, member, "unknown key \"%s\"; did you mean \"%s\"?",
                          member->string, suggestion.best);
  return td_reader_fail(reader, member, "unknown key \"%s\"; this object takes %s", member->string,
                        length ? known : "no keys");
}

bool td_reader_fields(td_config_reader *reader, const cJSON *object, const td_config_field *fields,
                      void *target) {
  if (!cJSON_IsObject(object))
    return td_reader_expected(reader, object, "an object");
  uint64_t seen = 0;
  for (const cJSON *member = object->child; member; member = member->next) {
    const td_config_field *field = fields;
    while (field->key && strcmp(field->key, member->string) != 0)
      field++;
    if (!field->key)
      return refuse_key(reader, member, fields);
    uint64_t bit = UINT64_C(1) << (field - fields);
    if (seen & bit)
      return td_reader_fail(reader, member, "\"%s\" is given twice", field->key);
    seen |= bit;
    if (!cJSON_IsNull(member) && !field->read(reader, member, (char *)target + field->offset))
      return false;
  }
  return true;
}

bool td_json_whole_number(const cJSON *value, int64_t *number) {
  double real = cJSON_GetNumberValue(value);
  if (cJSON_IsString(value) && *value->valuestring) {
    char *end;
    real = (double)strtoll(value->valuestring, &end, 10);
    if (*end)
      return false;
  }
  if (!(fabs(real) < 0x1p53) || real != floor(real))
    return false;
  *number = (int64_t)real;
  return true;
}

bool td_reader_text(td_config_reader *reader, const cJSON *value, void *field) {
  if (!cJSON_IsString(value) || !*value->valuestring)
    return td_reader_expected(reader, value, "text in quotes, and not empty");
  size_t length = strlen(value->valuestring);
  char *text = td_arena_copy(reader->arena, value->valuestring, length, reader->err);
  if (!text)
    return false;
  td_repair_utf8(text, length);
  *(const char **)field = text;
  return strcmp(text, value->valuestring) == 0 ||
         td_reader_fail(reader, value, "\"%s\" is not UTF-8; save the file as UTF-8", text);
}

bool td_reader_count(td_config_reader *reader, const cJSON *value, void *field) {
  int64_t number;
  if (!td_json_whole_number(value, &number) || number < 0)
    return td_reader_expected(reader, value, "a whole number, 0 or more");
  *(size_t *)field = (size_t)number;
  return true;
}

bool td_reader_flag(td_config_reader *reader, const cJSON *value, void *field) {
  *(bool *)field = cJSON_IsTrue(value);
  return cJSON_IsBool(value) || td_reader_expected(reader, value, "true or false");
}

bool td_reader_ignored(td_config_reader *reader, const cJSON *value, void *field) {
  (void)reader;
  (void)value;
  (void)field;
  return true;
}

bool td_reader_no_effect(td_config_reader *reader, const cJSON *value, void *field) {
  (void)field;
  const char *notice = td_arena_format(reader->arena, reader->err, "%s: \"%s\" has no effect here",
                                       reader->file_name, value->string);
  return notice && TD_PUSH(reader->arena, reader->notices, notice, reader->err);
}
