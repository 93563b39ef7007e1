/* The interpreter for the layouts that describe properties and most dialect attributes. */
#include <ctype.h>
#include <string.h>

#include "engine/mlir/bytecode/file.h"

enum { MOST_SEGMENTS = 9, MOST_INDEX_BITS = 8 };

typedef struct {
  const char *name;
  size_t length;
  char kind; /* what follows the colon, or '?', '*' or ' ' */
} layout_item;

/* Returns false at the end of the text. */
static bool next_item(const char **words, layout_item *next) {
  const char *word = *words;
  size_t length = strcspn(word, " :?*"), whole = strcspn(word, " ");
  *next = (layout_item){word, length, (char)(whole > length ? word[whole - 1] : ' ')};
  *words += whole + (word[whole] == ' ');
  return whole > 0;
}

/* Returns false at the end of one layout too. */
static bool next_field(const char **layout, layout_item *next) {
  return next_item(layout, next) && *next->name != '|';
}

bool td_has_word(const char *words, const char *word) {
  for (layout_item next; next_item(&words, &next);)
    if (strncmp(word, next.name, next.length) == 0 && (next.kind == '*' || !word[next.length]))
      return true;
  return false;
}

/* sizes ::= (count | is-sparse) (size* | index-bits (size | index)*), and the others are 0. */
static void take_segment_sizes(td_decoder *in, size_t count, int64_t *sizes) {
  bool is_sparse;
  uint64_t given = td_take_flagged(in, &is_sparse);
  uint64_t index_bits = is_sparse && given ? td_take_varint(in) : 0;
  if (given > count || index_bits > MOST_INDEX_BITS)
    td_malformed(in, "there are too many operand segments");
  for (uint64_t i = 0; i < given && td_decoder_ok(in); i++) {
    uint64_t entry = td_take_varint(in);
    uint64_t index = is_sparse ? entry & ((1u << index_bits) - 1) : i;
    if (td_check_index(in, index, count, "operand segment"))
      sizes[index] = (int32_t)(entry >> index_bits);
  }
}

/* From version 6 of the container on, segment sizes come after all other fields. Before that they
 * are an attribute like the others. */
static bool comes_last(const td_decoder *in, layout_item field) {
  return isdigit(field.kind) && in->file->version >= TD_NATIVE_SEGMENT_SIZES;
}

/* Returns false for what cannot be a field of this kind. */
static bool skip_field(td_decoder *in, layout_item field) {
  if (comes_last(in, field)) {
    take_segment_sizes(in, (size_t)(field.kind - '0'), (int64_t[MOST_SEGMENTS]){0});
  } else if (field.kind == 'I') {
    for (size_t count = td_take_count(in); count; count--)
      td_take_varint(in);
  } else if (field.kind == 'b') {
    return td_take_byte(in) <= 1;
  } else {
    uint64_t value = td_take_varint(in);
    return field.kind != '?' || value == 0 || value & 1;
  }
  return true;
}

/* Tries one layout, without decoding what it refers to. */
static bool fits(const td_decoder *in, const char *layout) {
  td_error err;
  err.status = TD_OK;
  td_decoder trial = *in;
  trial.err = &err;
  for (int is_last = 0; is_last <= 1; is_last++) {
    const char *rest = layout;
    for (layout_item field; next_field(&rest, &field);)
      if (comes_last(in, field) == is_last && !skip_field(&trial, field))
        return false;
  }
  return td_decoder_ok(&trial) && !td_bytes_left(&trial);
}

static const td_attr *decode_segment_sizes(td_decoder *in, size_t count) {
  int64_t sizes[MOST_SEGMENTS] = {0};
  take_segment_sizes(in, count, sizes);
  td_attr *list = td_make_attr(in->module, TD_ATTR_LIST, in->err);
  for (size_t i = 0; i < count; i++)
    td_push_item(in, list, td_typed_integer(in, sizes[i], "i32"));
  if (!list)
    return NULL;
  list->type = td_type_named(in, "i32");
  return list->type ? list : NULL;
}

/* An empty list is left out, as it is in text. */
static const td_attr *decode_integers(td_decoder *in) {
  size_t count = td_take_count(in);
  td_attr *list = count ? td_make_attr(in->module, TD_ATTR_LIST, in->err) : NULL;
  for (; count; count--)
    td_push_item(in, list, td_typed_integer(in, td_take_signed(in), NULL));
  return list;
}

static const td_attr *decode_double(td_decoder *in) {
  td_attr *attr = td_make_attr(in->module, TD_ATTR_FLOAT, in->err);
  if (attr)
    attr->real = td_take_double(in);
  return attr;
}

/* NULL for a field that is absent, too. */
static const td_attr *decode_field(td_decoder *in, char kind) {
  switch (kind) {
  case '?': {
    bool is_present;
    uint64_t index = td_take_flagged(in, &is_present);
    return is_present ? td_attribute_at(in, index) : NULL;
  }
  case 'i':
    return td_typed_integer(in, td_take_signed(in), NULL);
  case 'I':
    return decode_integers(in);
  case 'f':
    return decode_double(in);
  case 'b':
    return td_typed_integer(in, td_take_byte(in), "i1");
  case 't':
    return td_decode_type_attribute(in, NULL);
  default:
    return td_take_attribute(in);
  }
}

static void take_field(td_decoder *in, td_fields *fields, layout_item field) {
  const td_attr *value = comes_last(in, field)
                             ? decode_segment_sizes(in, (size_t)(field.kind - '0'))
                             : decode_field(in, field.kind);
  if (value)
    td_push_field(in, fields, td_arena_copy(&in->module->arena, field.name, field.length, in->err),
                  value);
}

bool td_take_fields(td_decoder *in, const char *layouts, td_fields *fields) {
  while (!fits(in, layouts)) {
    layouts = strchr(layouts, '|');
    if (!layouts)
      return false;
    layouts += strlen("| ");
  }
  for (int is_last = 0; is_last <= 1; is_last++) {
    const char *rest = layouts;
    for (layout_item field; next_field(&rest, &field);)
      if (comes_last(in, field) == is_last)
        take_field(in, fields, field);
  }
  return true;
}

const td_attr *td_decode_record(td_decoder *in, const td_attr_encoding *row) {
  td_attr *record = td_make_attr(in->module, TD_ATTR_DICTIONARY, in->err);
  if (!record)
    return NULL;
  record->name = row->name;
  return td_take_fields(in, row->detail, &record->fields) ? record : td_decode_unknown(in, row);
}

const td_attr *td_decode_enum(td_decoder *in, const td_attr_encoding *row) {
  const char *words = row->detail;
  uint64_t index = td_take_varint(in);
  for (layout_item word; next_item(&words, &word);) {
    if (index-- > 0)
      continue;
    td_attr *attr = td_make_text(in->module, TD_ATTR_ENUM, word.name, word.length, in->err);
    if (attr)
      attr->name = row->name;
    return attr;
  }
  return td_decode_unknown(in, row);
}
