/* Makes and inspects the parts of the op tree. Equal types are stored once in a module. */
#include "engine/mlir/ir.h"

#include <stdio.h>
#include <string.h>

#include "engine/mlir/grammar.h"

/* Aliases let a short file describe a type of any size. */
enum { MAX_TYPE_PARTS = 1 << 20 };

/* A weight has a header and allocations of its own, which a few bytes do not repay. */
enum { SMALLEST_WEIGHT = 256 };

bool td_check_nesting(const td_module *module, size_t depth, td_location location, td_error *err) {
  if (depth <= module->max_nesting)
    return true;
  td_fail_over(err, TD_SETTING_MAX_NESTING, TD_LIMIT, "nested more than %zu deep",
               module->max_nesting);
  err->location = location;
  return false;
}

/* ---- Types ----------------------------------------------------------------------------------- */

static void add_part(td_ir_type *type, const td_ir_type *part) {
  td_fingerprint_add_bytes(&type->fingerprint, &part->fingerprint, sizeof part->fingerprint);
  type->part_count += part->part_count;
  type->has_encoding |= part->has_encoding;
  type->depth = td_max(type->depth, part->depth + 1);
}

static void add_parts(td_ir_type *type, const td_ir_types *parts) {
  td_fingerprint_add(&type->fingerprint, parts->count);
  for (size_t i = 0; i < parts->count; i++)
    add_part(type, parts->items[i]);
}

static void add_quantisation(td_ir_type *type, const td_quantisation *quantisation) {
  int64_t facts[] = {type->shape.dtype, quantisation->expressed, quantisation->lowest,
                     quantisation->highest, quantisation->axis};
  size_t count = quantisation->count;
  td_fingerprint_add_bytes(&type->fingerprint, facts, sizeof facts);
  td_fingerprint_add_bytes(&type->fingerprint, quantisation->scales, count * sizeof(double));
  td_fingerprint_add_bytes(&type->fingerprint, quantisation->zero_points, count * sizeof(int64_t));
}

static void summarise(td_ir_type *type) {
  type->fingerprint = (td_fingerprint){.low = type->kind};
  type->part_count = type->depth = 1;
  type->has_encoding = type->encoding != NULL;
  type->leaf_count = type->kind != TD_IR_TUPLE;
  if (type->element) {
    type->shape.dtype = type->element->shape.dtype;
    type->quantisation = type->element->quantisation;
    add_part(type, type->element);
    td_fingerprint_add_bytes(&type->fingerprint, type->shape.dims,
                             (size_t)type->shape.rank * sizeof(int64_t));
  } else if (type->quantisation) {
    add_quantisation(type, type->quantisation); /* numbers have many spellings */
  } else if (type->name) {
    td_fingerprint_add_bytes(&type->fingerprint, type->name, strlen(type->name));
  } else {
    add_parts(type, &type->members);
    add_parts(type, &type->results);
  }
  for (size_t i = 0; type->kind == TD_IR_TUPLE && i < type->members.count; i++)
    type->leaf_count += type->members.items[i]->leaf_count;
}

const td_ir_type *td_make_type(td_module *module, const td_ir_type *model, td_error *err) {
  td_ir_type wanted = *model;
  summarise(&wanted);
  size_t key_size = sizeof wanted.fingerprint;
  td_ir_type *type = td_table_get(&module->types, &wanted.fingerprint, key_size);
  if (type && !wanted.has_encoding)
    return type;

  if (!td_check_nesting(module, wanted.depth, (td_location){0}, err))
    return NULL;
  if (wanted.part_count > MAX_TYPE_PARTS) {
    td_fail(err, TD_LIMIT, "a type has more than %d parts", MAX_TYPE_PARTS);
    return NULL;
  }
  if (model->name) {
    wanted.name = td_arena_copy(&module->arena, model->name, strlen(model->name), err);
    if (!wanted.name)
      return NULL;
  }
  type = td_arena_copy(&module->arena, &wanted, sizeof wanted, err);
  if (!type || type->has_encoding)
    return type;
  bool ok = td_table_put(&module->types, &module->arena, &type->fingerprint, key_size, type, err);
  return ok ? type : NULL;
}

bool td_scalar_named(const char *name, size_t length, td_dtype *dtype) {
  td_source_span word = {name, length};
  if (td_span_is(word, "index"))
    word = (td_source_span){"i64", 3};
  else if (length > 2 && name[0] == 's' && name[1] == 'i')
    word = (td_source_span){name + 1, length - 1};
  for (int i = TD_DTYPE_COUNT; i-- > 0;) {
    if (td_span_is(word, td_dtypes[i].name)) {
      *dtype = (td_dtype)i;
      return true;
    }
  }
  return false;
}

static void append(td_short_text *out, const char *text) {
  size_t used = strlen(out->text);
  snprintf(out->text + used, sizeof out->text - used, "%s", text);
}

static void append_type(td_short_text *out, const td_ir_type *type);

static void append_types(td_short_text *out, const char *opening, const td_ir_types *types,
                         const char *closing) {
  append(out, opening);
  for (size_t i = 0; i < types->count && strlen(out->text) + 1 < sizeof out->text; i++) {
    append(out, i ? ", " : "");
    append_type(out, types->items[i]);
  }
  append(out, closing);
}

static void append_type(td_short_text *out, const td_ir_type *type) {
  if (type->name) {
    append(out, type->name);
  } else if (type->kind == TD_IR_TUPLE) {
    append_types(out, "tuple<", &type->members, ">");
  } else if (type->kind == TD_IR_FUNCTION) {
    append_types(out, "(", &type->members, ") -> ");
    append_types(out, "(", &type->results, ")");
  } else {
    append(out, type->kind == TD_IR_TENSOR ? "tensor<" : "vector<");
    for (int axis = 0; axis < type->shape.rank; axis++) {
      char size[24] = "?x";
      if (type->shape.dims[axis] != TD_DYNAMIC)
        snprintf(size, sizeof size, "%lldx", (long long)type->shape.dims[axis]);
      append(out, size);
    }
    append_type(out, type->element);
    append(out, ">");
  }
}

td_short_text td_ir_type_text(const td_ir_type *type) {
  td_short_text out = {0};
  append_type(&out, type);
  return out;
}

/* ---- Attributes ------------------------------------------------------------------------------ */

td_attr *td_make_attr(td_module *module, td_attr_kind kind, td_error *err) {
  td_attr *attr = TD_NEW(&module->arena, td_attr, 1, err);
  if (attr)
    attr->kind = kind;
  return attr;
}

td_attr *td_make_integer(td_module *module, int64_t integer, td_error *err) {
  td_attr *attr = td_make_attr(module, TD_ATTR_INTEGER, err);
  if (attr)
    attr->integer = integer;
  return attr;
}

td_attr *td_make_text(td_module *module, td_attr_kind kind, const char *text, size_t length,
                      td_error *err) {
  td_attr *attr = td_make_attr(module, kind, err);
  if (!attr)
    return NULL;
  attr->text = td_arena_copy(&module->arena, text, length, err);
  attr->length = length;
  return attr->text ? attr : NULL;
}

static const td_attr *find_named(const td_fields *fields, td_source_span name) {
  for (size_t i = 0; i < fields->count; i++)
    if (td_span_is(name, fields->items[i].name))
      return fields->items[i].value;
  return NULL;
}

const td_attr *td_find_field(const td_fields *fields, const char *path) {
  size_t length = strcspn(path, "/");
  const td_attr *found = find_named(fields, (td_source_span){path, length});
  if (!found || !path[length])
    return found;
  return found->kind == TD_ATTR_DICTIONARY ? td_find_field(&found->fields, path + length + 1)
                                           : NULL;
}

bool td_add_field(td_module *module, td_fields *fields, const char *path, size_t length,
                  const td_attr *value, td_error *err) {
  if (!value)
    return false;
  const char *slash = memchr(path, '/', length);
  size_t name_length = slash ? (size_t)(slash - path) : length;
  if (slash) {
    /* A dictionary may be an alias that others share, so it is extended in a copy. */
    const td_attr *old = find_named(fields, (td_source_span){path, name_length});
    td_attr *inner = td_make_attr(module, TD_ATTR_DICTIONARY, err);
    if (!inner)
      return false;
    if (old && old->kind == TD_ATTR_DICTIONARY)
      *inner = *old;
    inner->fields.capacity = inner->fields.count;
    if (!td_add_field(module, &inner->fields, slash + 1, length - name_length - 1, value, err))
      return false;
    for (size_t i = 0; i < fields->count; i++) {
      if (td_span_is((td_source_span){path, name_length}, fields->items[i].name)) {
        fields->items[i].value = inner;
        return true;
      }
    }
    value = inner;
  }
  td_field field = {td_arena_copy(&module->arena, path, name_length, err), value};
  return field.name && TD_PUSH(&module->arena, fields, field, err);
}

const char *td_attr_text(const td_attr *attr) {
  bool has_text = attr && (attr->kind == TD_ATTR_STRING || attr->kind == TD_ATTR_SYMBOL ||
                           attr->kind == TD_ATTR_ENUM || attr->kind == TD_ATTR_LOCATION);
  return has_text ? attr->text : NULL;
}

static bool dense_integers(const td_attr *attr, int64_t *integers, size_t capacity, size_t *count) {
  const td_type *type = &attr->type->shape;
  *count = td_type_elements(type);
  if (!td_dtype_is(type->dtype, TD_BITS) || *count > capacity)
    return false;
  td_blob *bytes = attr->dense.weight ? td_weight_read(attr->dense.weight, &(td_error){0}) : NULL;
  const char *elements = bytes ? bytes->data : attr->dense.small;
  if (!elements)
    return false;
  size_t step = attr->dense.is_splat ? 0 : td_dtype_size(type->dtype);
  for (size_t i = 0; i < *count; i++)
    integers[i] = td_load_integer(type->dtype, elements + i * step);
  td_blob_release(bytes);
  return true;
}

static bool append_integers(const td_attr *attr, int depth, int64_t *integers, size_t capacity,
                            size_t *count) {
  if (attr->kind == TD_ATTR_INTEGER && *count < capacity) {
    integers[(*count)++] = attr->integer;
    return true;
  }
  if (attr->kind != TD_ATTR_LIST || depth == 0)
    return false;
  for (size_t i = 0; i < attr->list.count; i++)
    if (!append_integers(attr->list.items[i], depth - 1, integers, capacity, count))
      return false;
  return true;
}

bool td_attr_integers(const td_attr *attr, int64_t *integers, size_t capacity, size_t *count) {
  *count = 0;
  if (attr->kind == TD_ATTR_DENSE)
    return dense_integers(attr, integers, capacity, count);
  return attr->kind == TD_ATTR_LIST && append_integers(attr, 2, integers, capacity, count);
}

/* ---- Dense elements -------------------------------------------------------------------------- */

void *td_make_storage(td_module *module, size_t size, td_dense *storage, td_error *err) {
  if (size < SMALLEST_WEIGHT) {
    void *small = td_arena_alloc(&module->arena, size, 1, err);
    *storage = (td_dense){.small = small};
    return small;
  }
  td_blob *bytes = td_blob_create(size, err);
  *storage = (td_dense){.weight = bytes ? td_arena_add_weight(&module->arena, bytes, err) : NULL};
  void *data = storage->weight ? bytes->data : NULL;
  td_blob_release(bytes);
  return data;
}

bool td_transfer(const td_module *module, const char *from, size_t width, td_decode_fn *decode,
                 size_t size, unsigned char *to) {
  enum { PIECE = 2 << 20, SMALLEST_DISCARD = 32 << 10 };
  for (size_t done = 0; done < size; done += PIECE) {
    size_t piece = td_min(size - done, PIECE);
    if (!decode(from + done * width, piece, to + done))
      return false;
    if (module->consumes_file && piece >= SMALLEST_DISCARD)
      td_memory_discard((char *)from + done * width, piece * width);
  }
  return true;
}

static bool unpack_bits(td_module *module, td_attr *attr, const unsigned char *bits, size_t count,
                        td_error *err) {
  unsigned char *booleans = td_make_storage(module, count, &attr->dense, err);
  for (size_t i = 0; booleans && i < count; i++)
    booleans[i] = bits[i / 8] >> i % 8 & 1;
  return booleans;
}

bool td_set_dense_bytes(td_module *module, td_attr *attr, td_dense storage, size_t size,
                        td_error *err) {
  const td_type *type = &attr->type->shape;
  const td_dtype_info *info = &td_dtypes[type->dtype];
  size_t count = td_type_elements(type), wanted = td_type_bytes(type);
  if (type->dtype == TD_BOOL && size != wanted && size == td_divide_up(count, 8))
    return unpack_bits(module, attr, td_dense_as_read(&storage), count, err);
  if (size != wanted && size != (size_t)info->size)
    return td_fail(err, TD_INVALID, "%s takes %zu bytes, but the constant has %zu",
                   td_ir_type_text(attr->type).text, wanted, size);

  attr->dense = storage;
  if (info->bits < 8) {
    /* Into a copy, because attributes of other types may share a resource. */
    void *normalised = td_make_storage(module, size, &attr->dense, err);
    if (!normalised)
      return false;
    td_copy_normalised(type->dtype, normalised, td_dense_as_read(&storage), size);
  }
  attr->dense.is_splat = size != wanted;
  return true;
}

/* ---- Ops ------------------------------------------------------------------------------------- */

td_value *td_make_value(td_module *module, const td_ir_type *type, td_error *err) {
  td_value *value = type ? TD_NEW(&module->arena, td_value, 1, err) : NULL;
  if (value)
    *value = (td_value){.type = type, .id = module->value_count++};
  return value;
}

typedef struct {
  const char *text;
  td_op_syntax syntax;
} op_name;

/* The grammar is asked once for each name. */
static const op_name *look_up(td_module *module, const char *text, size_t length, td_error *err) {
  op_name *name = td_table_get(&module->op_names, text, length);
  if (name)
    return name;
  name = TD_NEW(&module->arena, op_name, 1, err);
  if (!name)
    return NULL;
  name->text = td_arena_copy(&module->arena, text, length, err);
  if (!name->text)
    return NULL;
  name->syntax = module->grammar->find_op(name->text);
  return td_table_put(&module->op_names, &module->arena, name->text, length, name, err) ? name
                                                                                        : NULL;
}

td_op *td_make_op(td_module *module, const char *name, size_t length, td_op_syntax *syntax,
                  td_error *err) {
  const op_name *known = look_up(module, name, length, err);
  td_op *op = known ? TD_NEW(&module->arena, td_op, 1, err) : NULL;
  if (!op)
    return NULL;
  op->name = known->text;
  op->definition = known->syntax.definition;
  if (syntax)
    *syntax = known->syntax;
  return op;
}
