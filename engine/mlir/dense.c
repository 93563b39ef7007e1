/* Constants: dense<> in its three spellings, and dense_resource<> with the file's last section. */
#include <string.h>

#include "engine/mlir/grammar.h"

/* ---- Hexadecimal ----------------------------------------------------------------------------- */

/* Most of a model's file is these digits. Vectors of this width exist on every CPU we run on. */
typedef unsigned char digit_vector __attribute__((vector_size(16)));
typedef uint16_t pair_vector __attribute__((vector_size(16)));
typedef unsigned char byte_vector __attribute__((vector_size(8)));

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "MLIR stores elements little-endian");

/* Clears the lanes of *valid that hold something other than a digit. */
static inline byte_vector decode_vector(digit_vector digits, digit_vector *valid) {
  digit_vector is_number = (digit_vector)((digit_vector)(digits - '0') <= 9);
  digit_vector is_letter = (digit_vector)((digit_vector)((digits | 0x20) - 'a') <= 5);
  *valid &= is_number | is_letter;
  pair_vector nibbles = (pair_vector)((digits & 0xF) + (is_letter & 9));
  return __builtin_convertvector((nibbles << 4 | nibbles >> 8) & 0xFF, byte_vector);
}

bool td_decode_hexadecimal(const char *digits, size_t size, unsigned char *bytes) {
  digit_vector valid = ~(digit_vector){0}, some;
  byte_vector decoded;
  size_t done = 0;
  for (; size - done >= sizeof decoded; done += sizeof decoded) {
    memcpy(&some, digits + 2 * done, sizeof some);
    decoded = decode_vector(some, &valid);
    memcpy(bytes + done, &decoded, sizeof decoded);
  }
  some = (digit_vector){0} + '0';
  memcpy(&some, digits + 2 * done, 2 * (size - done));
  decoded = decode_vector(some, &valid);
  memcpy(bytes + done, &decoded, size - done);
  return !memchr(&valid, 0, sizeof valid);
}

/* Reads "0x...", less its first few bytes. */
static bool parse_bytes(td_parser *parser, size_t skipped, td_dense *storage, size_t *size) {
  td_location location = td_parser_location(parser);
  td_source_span raw;
  if (!td_parse_raw_string(parser, &raw))
    return false;
  size_t prefix = 2 + 2 * skipped;
  if (raw.length >= prefix && raw.length % 2 == 0 && memcmp(raw.start, "0x", 2) == 0) {
    *size = (raw.length - prefix) / 2;
    unsigned char *bytes = td_make_storage(parser->module, *size, storage, parser->err);
    if (!bytes)
      return false;
    if (td_transfer(parser->module, raw.start + prefix, 2, td_decode_hexadecimal, *size, bytes))
      return true;
  }
  return td_fail_at(parser->err, TD_INVALID, location,
                    "expected \"0x\" and then pairs of hexadecimal digits");
}

/* ---- Lists of numbers ------------------------------------------------------------------------ */

static bool parse_real_element(td_parser *parser, td_dtype dtype, char *element) {
  td_number number = {0};
  if (td_accept(parser, "true"))
    number = (td_number){.magnitude = 1, .real = 1};
  else if (!td_accept(parser, "false") && !td_parse_number(parser, &number))
    return false;
  return td_store_number(parser, &number, dtype, element);
}

/* element ::= number | `true` | `false` | `(` number `,` number `)` */
static bool parse_element(td_parser *parser, td_dtype dtype, char *element) {
  td_dtype part = td_dtype_part(dtype);
  if (part == dtype)
    return parse_real_element(parser, dtype, element);
  return td_expect(parser, "(") && parse_real_element(parser, part, element) &&
         td_expect(parser, ",") &&
         parse_real_element(parser, part, element + td_dtype_size(part)) && td_expect(parser, ")");
}

/* elements ::= element | `[` (elements (`,` elements)*)? `]`, nested as the type is. */
static bool parse_elements(td_parser *parser, const td_type *type, int axis, char **next) {
  if (axis == type->rank) {
    char *element = *next;
    *next += td_dtype_size(type->dtype);
    return parse_element(parser, type->dtype, element);
  }
  if (!td_expect(parser, "["))
    return false;
  int64_t count = 0;
  for (; count < type->dims[axis] && !td_peek(parser, "]"); count++)
    if ((count && !td_expect(parser, ",")) || !parse_elements(parser, type, axis + 1, next))
      return false;
  if (count < type->dims[axis] || td_peek(parser, ","))
    return td_parse_fail(parser, "this list should have %lld items, for axis %d of %s",
                         (long long)type->dims[axis], axis, td_type_text(type).text);
  return td_expect(parser, "]");
}

/* Reads what stands between the angle brackets, which is at most text_size characters. */
static bool parse_literal(td_parser *parser, td_attr *attr, size_t text_size) {
  const td_type *type = &attr->type->shape;
  td_location location = td_parser_location(parser);
  size_t count = td_type_elements(type), size;
  char first = td_next_char(parser);
  if (first == '"') {
    td_dense storage;
    if (!parse_bytes(parser, 0, &storage, &size))
      return false;
    if (td_set_dense_bytes(parser->module, attr, storage, size, parser->err))
      return true;
    parser->err->location = location;
    return false;
  }

  bool is_splat = first != '[' && first != '>';
  if (!is_splat && (count > text_size || (first == '>' && count)))
    return td_parse_fail(parser, "too few elements for %s", td_type_text(type).text);
  size = is_splat ? td_dtype_size(type->dtype) : td_type_bytes(type);
  char *next = td_make_storage(parser->module, size, &attr->dense, parser->err);
  if (!next)
    return false;
  attr->dense.is_splat = is_splat;
  if (is_splat)
    return parse_element(parser, type->dtype, next);
  return first == '>' || parse_elements(parser, type, 0, &next);
}

/* `:` type. Elements of a type that we do not know make the attribute opaque. */
static td_attr *parse_dense_type(td_parser *parser) {
  td_attr *attr = td_make_attr(parser->module, TD_ATTR_DENSE, parser->err);
  if (!attr || !td_expect(parser, ":"))
    return NULL;
  td_location location = td_parser_location(parser);
  attr->type = td_parse_type(parser);
  if (!attr->type)
    return NULL;
  if (attr->type->kind != TD_IR_TENSOR && attr->type->kind != TD_IR_VECTOR) {
    attr->kind = TD_ATTR_OPAQUE;
    attr->text = "dense<...>";
    attr->length = strlen(attr->text);
  } else if (!td_type_check(&attr->type->shape, parser->err)) {
    parser->err->location = location;
    return NULL;
  }
  return attr;
}

/* dense ::= `dense` `<` (elements | string)? `>` `:` type
 *
 * The type comes last but says how to read the elements, so they are skipped at first. */
const td_attr *td_parse_dense(td_parser *parser) {
  if (!td_expect(parser, "dense"))
    return NULL;
  td_cursor literal = parser->cursor;
  td_attr *attr = td_skip_brackets(parser, NULL) ? parse_dense_type(parser) : NULL;
  if (!attr || attr->kind != TD_ATTR_DENSE)
    return attr;
  td_cursor after = parser->cursor;
  parser->cursor = literal;
  if (!td_expect(parser, "<") || !parse_literal(parser, attr, (size_t)(after.at - literal.at)) ||
      !td_expect(parser, ">"))
    return NULL;
  parser->cursor = after;
  return attr;
}

/* ---- Resources ------------------------------------------------------------------------------- */

struct td_resource_use {
  td_attr *attr;
  td_location location;
};

typedef struct {
  td_dense storage;
  size_t size;
} resource;

/* dense-resource ::= `dense_resource` `<` (word | string) `>` `:` type */
const td_attr *td_parse_dense_resource(td_parser *parser) {
  struct td_resource_use use = {.location = td_parser_location(parser)};
  if (!td_expect(parser, "dense_resource") || !td_expect(parser, "<"))
    return NULL;
  const td_attr *key = td_parse_text(parser, TD_ATTR_STRING);
  if (!key || !td_expect(parser, ">"))
    return NULL;
  use.attr = parse_dense_type(parser);
  if (!use.attr)
    return NULL;
  use.attr->name = key->text;
  bool ok = use.attr->kind != TD_ATTR_DENSE ||
            TD_PUSH(&parser->scratch, &parser->resource_uses, use, parser->err);
  return ok ? use.attr : NULL;
}

/* The first four bytes of a blob give its alignment. */
static bool parse_blob(td_parser *parser, const char *key) {
  resource *blob = TD_NEW(&parser->scratch, resource, 1, parser->err);
  return blob && parse_bytes(parser, sizeof(uint32_t), &blob->storage, &blob->size) &&
         td_table_put(&parser->resources, &parser->scratch, key, strlen(key), blob, parser->err);
}

/* entries ::= (key `:` value (`,` key `:` value)*)?
 *
 * path lists the keys that lead to the blobs. Entries under other keys belong to other tools, and
 * are skipped. */
static bool parse_entries(td_parser *parser, const char *const *path, const char *closing) {
  while (!td_accept(parser, closing)) {
    const td_attr *key = td_parse_text(parser, TD_ATTR_STRING);
    if (!key || !td_expect(parser, ":"))
      return false;
    bool ok;
    if (!*path)
      ok = parse_blob(parser, key->text);
    else if (strcmp(key->text, *path) == 0)
      ok = td_expect(parser, "{") && parse_entries(parser, path + 1, "}");
    else
      ok = td_skip_brackets(parser, NULL);
    if (!ok)
      return false;
    if (!td_accept(parser, ","))
      return td_expect(parser, closing);
  }
  return true;
}

bool td_parse_resources(td_parser *parser) {
  static const char *const path[] = {"dialect_resources", "builtin", NULL};
  return td_expect(parser, "{-#") && parse_entries(parser, path, "#-}");
}

bool td_link_resources(td_parser *parser) {
  for (size_t i = 0; i < parser->resource_uses.count; i++) {
    const struct td_resource_use *use = &parser->resource_uses.items[i];
    const char *key = use->attr->name;
    const resource *blob = td_table_get(&parser->resources, key, strlen(key));
    if (blob &&
        !td_set_dense_bytes(parser->module, use->attr, blob->storage, blob->size, parser->err)) {
      parser->err->location = use->location;
      return td_wrap(parser->err, "resource %s", key);
    }
  }
  return true;
}
