/* Checking that an op has only the attributes that its row names. MLIR lets any other pass, so a
 * misspelt one would leave a default in force. */
#include <stdio.h>
#include <string.h>

#include "engine/base/suggest.h"
#include "engine/dialects/dialect.h"

enum { MAX_NAMES = 40, LONGEST_NAME = 47 };

/* Any op may have these. The first three follow from its operands and results. The others are names
 * and notes on layout and scheduling that XLA and IREE leave without a dialect's prefix. */
static const char harmless[] =
    "operandSegmentSizes operand_segment_sizes resultSegmentSizes name xla_shape result_layout "
    "source_layout execution_thread lowering_config compilation_info root_op _*";

/* Those of stablehlo.custom_call itself, which each of its targets may have. The last three hold a
 * target's options, so they have only the fields that its row names. */
static const char of_any_call[] =
    "api_version call_target_name called_computations custom_call_schedule has_side_effect "
    "indices_of_shape_operands operand_layouts output_operand_aliases result_layouts "
    "result_tilings backend_config / mhlo.backend_config / mhlo.attributes /";

/* ---- Lists of names -------------------------------------------------------------------------- */

typedef struct {
  td_source_span name;
  const char *fields; /* the words that follow it in the row */
} known_name;

typedef struct {
  known_name items[MAX_NAMES];
  size_t count;
} name_list;

/* Takes the next word from *text. Its length is 0 at the end. */
static td_source_span take_word(const char **text) {
  const char *start = *text + strspn(*text, " ");
  size_t length = strcspn(start, " ");
  *text = start + length;
  return (td_source_span){start, length};
}

static bool matches(td_source_span known, const char *name) {
  if (known.start[known.length - 1] == '*')
    return strncmp(known.start, name, known.length - 1) == 0;
  return td_span_is(known, name);
}

static const known_name *find_name(const name_list *list, const char *name) {
  for (size_t i = 0; i < list->count; i++)
    if (matches(list->items[i].name, name))
      return &list->items[i];
  return NULL;
}

static void add_name(name_list *list, td_source_span name, const char *fields) {
  for (size_t i = 0; i < list->count; i++) {
    td_source_span old = list->items[i].name;
    if (old.length == name.length && memcmp(old.start, name.start, name.length) == 0)
      return;
  }
  if (list->count < MAX_NAMES)
    list->items[list->count++] = (known_name){name, fields};
}

static void add_attributes(name_list *list, const char *words) {
  for (td_source_span word = take_word(&words); word.length; word = take_word(&words))
    if (word.start[0] != '/')
      add_name(list, word, words);
}

static void add_from_format(name_list *list, const char *format) {
  for (const char *at = strchr(format, '$'); at; at = strchr(at, '$')) {
    at += strspn(at, "$:");
    add_name(list, (td_source_span){at, strcspn(at, " /")}, "");
  }
}

static name_list attributes_of(const td_op_def *def) {
  name_list list = {0};
  if (def->attributes)
    add_attributes(&list, def->attributes);
  if (def->format)
    add_from_format(&list, def->format);
  if (def->name[0] == '@')
    add_attributes(&list, of_any_call);
  return list;
}

static name_list fields_of(const known_name *attribute) {
  name_list list = {0};
  const char *words = attribute->fields;
  for (td_source_span word = take_word(&words); word.start[0] == '/'; word = take_word(&words))
    if (word.length > 1)
      add_name(&list, (td_source_span){word.start + 1, word.length - 1}, "");
  return list;
}

bool td_is_annotation(const char *name) {
  const char *words = harmless;
  for (td_source_span word = take_word(&words); word.length; word = take_word(&words))
    if (matches(word, name))
      return true;
  return strchr(name, '.');
}

/* ---- Messages -------------------------------------------------------------------------------- */

/* Fails with the names that owner has, and the one that is nearest to the unknown name. */
static bool fail_unknown(const char *kind, const char *name, const char *owner,
                         const name_list *known, td_error *err) {
  char names[MAX_NAMES][LONGEST_NAME + 1];
  char all[MAX_NAMES * (LONGEST_NAME + 1) + 1] = "";
  td_suggestion suggestion = {.typed = name};
  for (size_t i = 0; i < known->count; i++) {
    td_source_span word = known->items[i].name;
    snprintf(names[i], sizeof names[i], "%.*s", (int)word.length, word.start);
    td_suggestion_offer(&suggestion, names[i]);
    size_t used = strlen(all);
    snprintf(all + used, sizeof all - used, " %.*s", (int)word.length, word.start);
  }
  char advice[LONGEST_NAME + sizeof " (did you mean ?)"] = "";
  if (suggestion.best)
    snprintf(advice, sizeof advice, " (did you mean %s?)", suggestion.best);
  return td_fail(err, TD_INVALID, "unknown %s %.100s; %.100s has:%s%s", kind, name, owner,
                 known->count ? all : " none", advice);
}

/* ---- Checking -------------------------------------------------------------------------------- */

/* Lowerings read the first of two, and MLIR would take the second or refuse. */
static bool check_unique(const td_fields *fields, size_t index, td_error *err) {
  const char *name = fields->items[index].name;
  for (size_t i = 0; i < index; i++)
    if (strcmp(fields->items[i].name, name) == 0)
      return td_fail(err, TD_INVALID, "%.100s is given twice", name);
  return true;
}

static bool check_fields(const td_field *attribute, const known_name *row, td_error *err) {
  bool has_fields = row->fields[strspn(row->fields, " ")] == '/';
  if (!has_fields || attribute->value->kind != TD_ATTR_DICTIONARY)
    return true;
  const td_fields *fields = &attribute->value->fields;
  name_list known = fields_of(row);
  for (size_t i = 0; i < fields->count; i++) {
    const char *name = fields->items[i].name;
    bool is_known = find_name(&known, name);
    if (!is_known && !strchr(name, '.'))
      return fail_unknown("field", name, attribute->name, &known, err);
    if (is_known && !check_unique(fields, i, err))
      return false;
  }
  return true;
}

bool td_check_attribute_names(const td_op_def *def, const td_fields *attributes, td_error *err) {
  if (!attributes->count)
    return true;
  name_list known = attributes_of(def);
  for (size_t i = 0; i < attributes->count; i++) {
    const td_field *attribute = &attributes->items[i];
    const known_name *row = find_name(&known, attribute->name);
    if (!row && !td_is_annotation(attribute->name))
      return fail_unknown("attribute", attribute->name, "the op", &known, err);
    bool is_named = row && td_span_is(row->name, attribute->name);
    if (is_named && !(check_unique(attributes, i, err) && check_fields(attribute, row, err)))
      return false;
  }
  return true;
}
