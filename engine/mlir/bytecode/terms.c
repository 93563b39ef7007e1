/* The file's strings, attributes and types, each decoded when it is first referred to. */
#include <inttypes.h>
#include <string.h>

#include "engine/mlir/bytecode/file.h"

const td_attr *td_string_at(td_decoder *in, uint64_t index) {
  if (!td_check_index(in, index, in->file->strings.count, "string"))
    return NULL;
  td_file_string *string = &in->file->strings.items[index];
  if (!string->attr)
    string->attr = td_make_text(in->module, TD_ATTR_STRING, (const char *)string->span.start,
                                string->span.size, in->err);
  return string->attr;
}

/* ---- What the tables do not cover ------------------------------------------------------------ */

const td_attr *td_decode_unknown(td_decoder *in, const td_attr_encoding *row) {
  in->at = in->end;
  td_attr *attr = td_make_attr(in->module, TD_ATTR_OPAQUE, in->err);
  if (!attr)
    return NULL;
  attr->text =
      td_arena_format(&in->module->arena, in->err, "#%s<\"" TD_UNKNOWN_ENCODING "\">", row->name);
  if (!attr->text)
    return NULL;
  attr->length = strlen(attr->text);
  attr->name = row->name;
  return attr;
}

const char *td_unknown_dialect(const td_attr *attr) {
  return attr->kind == TD_ATTR_OPAQUE && attr->name && !attr->type ? attr->name : NULL;
}

static const td_ir_type *unknown_type(td_decoder *in, const char *dialect, uint64_t code) {
  in->at = in->end;
  td_ir_type model = {.kind = TD_IR_OPAQUE};
  model.name = td_arena_format(&in->file->scratch, in->err,
                               "!%s<\"" TD_UNKNOWN_ENCODING " %" PRIu64 "\">", dialect, code);
  return model.name ? td_make_type(in->module, &model, in->err) : NULL;
}

/* ---- Entries --------------------------------------------------------------------------------- */

/* Text ends in a zero byte. */
static size_t text_length(const td_file_term *term) {
  return strnlen((const char *)term->span.start, term->span.size);
}

static const void *decode_attribute(td_decoder *in, const td_file_term *term) {
  if (!term->is_binary)
    return td_attribute_from_text(in, (const char *)in->at, text_length(term));
  const td_dialect_encoding *dialect = term->dialect->encoding;
  uint64_t code = dialect->attribute_count ? td_take_varint(in) : 0;
  const td_attr_encoding unknown = {td_decode_unknown, .name = term->dialect->name};
  bool is_known = code < dialect->attribute_count && dialect->attributes[code].decode;
  const td_attr_encoding *row = is_known ? &dialect->attributes[code] : &unknown;
  const td_attr *attr = td_decoder_ok(in) ? row->decode(in, row) : NULL;
  return td_check_end(in, "an attribute") ? attr : NULL;
}

static const void *decode_type(td_decoder *in, const td_file_term *term) {
  if (!term->is_binary)
    return td_type_from_text(in, (const char *)in->at, text_length(term));
  const td_dialect_encoding *dialect = term->dialect->encoding;
  uint64_t code = td_bytes_left(in) ? td_take_varint(in) : 0;
  td_type_encoding row = code < dialect->type_count ? dialect->types[code] : (td_type_encoding){0};
  if (!td_decoder_ok(in))
    return NULL;
  if (!row.decode && !row.template)
    return unknown_type(in, term->dialect->name, code);
  const td_ir_type *type = (row.decode ? row.decode : td_decode_spelt_type)(in, row.template);
  return td_check_end(in, "a type") ? type : NULL;
}

static const void *term_at(td_decoder *in, td_file_terms *terms, uint64_t index, const char *what,
                           const void *(*decode)(td_decoder *in, const td_file_term *term)) {
  if (!td_check_index(in, index, terms->count, what))
    return NULL;
  td_file_term *term = &terms->items[index];
  if (term->decoded)
    return term->decoded;
  if (term->is_open)
    return td_malformed(in, "%s %" PRIu64 " contains itself", what, index);
  if (!td_descend(in))
    return NULL;
  term->is_open = true;
  td_decoder body = td_decoder_of(in, term->span);
  term->decoded = decode(&body, term);
  td_ascend(in);
  return term->decoded;
}

const td_attr *td_attribute_at(td_decoder *in, uint64_t index) {
  return term_at(in, &in->file->attributes, index, "attribute", decode_attribute);
}

const td_ir_type *td_type_at(td_decoder *in, uint64_t index) {
  return term_at(in, &in->file->types, index, "type", decode_type);
}

const td_attr *td_take_attribute(td_decoder *in) {
  return td_attribute_at(in, td_take_varint(in));
}

const td_ir_type *td_take_type(td_decoder *in) {
  return td_type_at(in, td_take_varint(in));
}

/* ---- Making attributes ----------------------------------------------------------------------- */

const td_attr *td_typed_integer(td_decoder *in, int64_t integer, const char *type) {
  td_attr *attr = td_decoder_ok(in) ? td_make_integer(in->module, integer, in->err) : NULL;
  if (!attr || !type)
    return attr;
  attr->type = td_type_named(in, type);
  return attr->type ? attr : NULL;
}

const td_attr *td_string_as(td_decoder *in, td_attr_kind kind, const td_attr *string) {
  if (!string || string->kind != TD_ATTR_STRING)
    return td_malformed(in, "a name is not a string");
  td_attr *copy = td_arena_copy(&in->module->arena, string, sizeof *string, in->err);
  if (copy)
    copy->kind = kind;
  return copy;
}

void td_push_item(td_decoder *in, td_attr *list, const td_attr *item) {
  if (list && item)
    (void)TD_PUSH(&in->module->arena, &list->list, item, in->err);
}

void td_push_field(td_decoder *in, td_fields *fields, const char *name, const td_attr *value) {
  td_field field = {name, value};
  if (name && value)
    (void)TD_PUSH(&in->module->arena, fields, field, in->err);
}
