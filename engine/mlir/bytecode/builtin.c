/* The encoding of the builtin dialect's attributes and types. */
#include <inttypes.h>
#include <string.h>

#include "engine/mlir/bytecode/file.h"

static td_attr *make(td_decoder *in, td_attr_kind kind) {
  return td_decoder_ok(in) ? td_make_attr(in->module, kind, in->err) : NULL;
}

/* ---- Strings, lists and locations ------------------------------------------------------------ */

/* A type may follow, which says nothing that we need. */
const td_attr *td_decode_string(td_decoder *in, const td_attr_encoding *row) {
  (void)row;
  const td_attr *string = td_string_at(in, td_take_varint(in));
  in->at = in->end;
  return string;
}

/* Of a nested symbol the innermost name counts, as in text. */
static const td_attr *decode_symbol(td_decoder *in, const td_attr_encoding *row) {
  (void)row;
  const td_attr *symbol = td_string_as(in, TD_ATTR_SYMBOL, td_take_attribute(in));
  for (size_t count = td_bytes_left(in) ? td_take_count(in) : 0; count; count--)
    symbol = td_take_attribute(in);
  return symbol;
}

const td_attr *td_decode_list(td_decoder *in, const td_attr_encoding *row) {
  (void)row;
  td_attr *list = make(in, TD_ATTR_LIST);
  for (size_t count = td_take_count(in); count; count--)
    td_push_item(in, list, td_take_attribute(in));
  return list;
}

const td_attr *td_decode_dictionary(td_decoder *in, const td_attr_encoding *row) {
  (void)row;
  td_attr *dictionary = make(in, TD_ATTR_DICTIONARY);
  for (size_t count = td_take_count(in); count; count--) {
    const td_attr *key = td_take_attribute(in);
    if (!dictionary || !key || key->kind != TD_ATTR_STRING)
      return td_malformed(in, "a key is not a string");
    td_push_field(in, &dictionary->fields, key->text, td_take_attribute(in));
  }
  return dictionary;
}

const td_attr *td_decode_type_attribute(td_decoder *in, const td_attr_encoding *row) {
  (void)row;
  td_attr *attr = make(in, TD_ATTR_TYPE);
  if (!attr)
    return NULL;
  attr->type = td_take_type(in);
  return attr->type ? attr : NULL;
}

/* Of everything that a location can say, only a name matters. */
static const td_attr *decode_location(td_decoder *in, const td_attr_encoding *row) {
  const td_attr *loc = row->detail ? td_string_as(in, TD_ATTR_LOCATION, td_take_attribute(in))
                                   : make(in, TD_ATTR_LOCATION);
  in->at = in->end;
  return loc;
}

/* ---- Numbers and constants ------------------------------------------------------------------- */

/* For values of a type that has no td_dtype. */
static const td_attr *make_unreadable(td_decoder *in, const char *text, const td_ir_type *type) {
  in->at = in->end;
  td_attr *attr = td_make_text(in->module, TD_ATTR_OPAQUE, text, strlen(text), in->err);
  if (attr)
    attr->type = type;
  return attr;
}

static bool is_real_scalar(const td_ir_type *type) {
  return type->kind == TD_IR_SCALAR && !td_dtype_is(type->shape.dtype, TD_COMPLEX);
}

static const td_attr *make_number(td_decoder *in, const td_ir_type *type, const void *bytes) {
  td_dtype dtype = type->shape.dtype;
  bool is_float = td_dtype_is(dtype, TD_FLOAT);
  td_attr *attr = make(in, is_float ? TD_ATTR_FLOAT : TD_ATTR_INTEGER);
  if (!attr)
    return NULL;
  char element[sizeof(int64_t)];
  td_copy_normalised(dtype, element, bytes, 1);
  attr->type = type;
  if (is_float)
    attr->real = td_load_float(dtype, element);
  else
    attr->integer = td_load_integer(dtype, element);
  return attr;
}

/* number ::= type (byte | signed). Types of up to 8 bits take the byte. A float is given by its
 * bits. */
const td_attr *td_decode_number(td_decoder *in, const td_attr_encoding *row) {
  (void)row;
  const td_ir_type *type = td_take_type(in);
  if (!type || !is_real_scalar(type))
    return type ? make_unreadable(in, "#builtin.number<...>", type) : NULL;
  int64_t bits = td_dtype_size(type->shape.dtype) == 1 ? td_take_byte(in) : td_take_signed(in);
  return make_number(in, type, &bits);
}

/* array ::= type count size byte* */
static const td_attr *decode_array(td_decoder *in, const td_attr_encoding *row) {
  (void)row;
  td_attr *array = make(in, TD_ATTR_LIST);
  const td_ir_type *type = td_take_type(in);
  size_t count = td_take_count(in);
  td_file_span data = td_take_span(in, td_take_varint(in));
  if (!array || !type || !is_real_scalar(type))
    return type ? make_unreadable(in, "#builtin.array<...>", type) : NULL;
  size_t step = td_dtype_size(type->shape.dtype);
  if (count * step != data.size)
    return td_malformed(in, "an array of %zu elements has %zu bytes", count, data.size);
  array->type = type;
  for (size_t i = 0; i < count; i++)
    td_push_item(in, array, make_number(in, type, data.start + i * step));
  return array;
}

static bool copy_bytes(const char *from, size_t size, unsigned char *to) {
  memcpy(to, from, size);
  return true;
}

static bool copy_to_storage(td_decoder *in, td_file_span data, td_dense *storage) {
  void *copy = td_decoder_ok(in) ? td_make_storage(in->module, data.size, storage, in->err) : NULL;
  return copy && td_transfer(in->module, (const char *)data.start, 1, copy_bytes, data.size, copy);
}

static bool take_elements(td_decoder *in, td_attr *attr) {
  td_file_span data = td_take_span(in, td_take_varint(in));
  td_dense storage;
  return copy_to_storage(in, data, &storage) &&
         td_set_dense_bytes(in->module, attr, storage, data.size, in->err);
}

static bool take_resource(td_decoder *in, td_attr *attr) {
  uint64_t index = td_take_varint(in);
  if (!td_check_index(in, index, in->file->resources.count, "resource"))
    return false;
  td_file_resource *resource = &in->file->resources.items[index];
  attr->name = resource->key;
  if (!resource->span.start)
    return true;
  /* Narrow elements are unpacked into a copy for each attribute. */
  bool is_narrow = td_dtypes[attr->type->shape.dtype].bits < 8;
  return (!is_narrow || td_charge_allowance(in, 8 * resource->span.size)) &&
         (td_dense_as_read(&resource->storage) ||
          copy_to_storage(in, resource->span, &resource->storage)) &&
         td_set_dense_bytes(in->module, attr, resource->storage, resource->span.size, in->err);
}

/* dense ::= type (size byte* | resource). It is a resource if the row has a detail. */
const td_attr *td_decode_dense(td_decoder *in, const td_attr_encoding *row) {
  td_attr *attr = make(in, TD_ATTR_DENSE);
  if (!attr)
    return NULL;
  attr->type = td_take_type(in);
  if (!attr->type)
    return NULL;
  if (!attr->type->element)
    return make_unreadable(in, "dense<...>", attr->type);
  bool ok = td_type_check(&attr->type->shape, in->err) &&
            (row->detail ? take_resource(in, attr) : take_elements(in, attr));
  return ok ? attr : NULL;
}

/* ---- Types ----------------------------------------------------------------------------------- */

static const td_ir_type *make_type(td_decoder *in, const td_ir_type *model) {
  return td_decoder_ok(in) ? td_make_type(in->module, model, in->err) : NULL;
}

/* The width, and in the two low bits whether it is signless, signed or unsigned. */
static void spell_integer(td_decoder *in, td_printer *printer, const char *template) {
  (void)template;
  static const char *const prefixes[] = {"i", "si", "ui"};
  uint64_t both = td_take_varint(in);
  if (td_check_index(in, both & 3, TD_COUNT_OF(prefixes), "signedness"))
    td_print(printer, "%s%" PRIu64, prefixes[both & 3], both >> 2);
}

static const td_ir_type *decode_integer(td_decoder *in, const char *template) {
  return td_spell_type(in, spell_integer, template);
}

static void take_types(td_decoder *in, td_ir_types *types) {
  for (size_t count = td_take_count(in); count; count--) {
    const td_ir_type *type = td_take_type(in);
    if (!type || !TD_PUSH(&in->module->arena, types, type, in->err))
      return;
  }
}

const td_ir_type *td_decode_function(td_decoder *in, const char *template) {
  (void)template;
  td_ir_type model = {.kind = TD_IR_FUNCTION};
  take_types(in, &model.members);
  take_types(in, &model.results);
  return make_type(in, &model);
}

const td_ir_type *td_decode_tuple(td_decoder *in, const char *template) {
  (void)template;
  td_ir_type model = {.kind = TD_IR_TUPLE};
  take_types(in, &model.members);
  return make_type(in, &model);
}

/* tensor ::= rank size* type. One whose elements are no scalars is known only by its spelling. */
static const td_ir_type *take_tensor(td_decoder *in, const td_attr *encoding) {
  td_decoder start = *in;
  td_ir_type model = {.kind = TD_IR_TENSOR, .encoding = encoding};
  size_t rank = td_take_count(in);
  if (rank > TD_MAX_RANK) {
    td_fail(in->err, TD_LIMIT, "a tensor may have at most %d axes", TD_MAX_RANK);
    return NULL;
  }
  while ((size_t)model.shape.rank < rank)
    model.shape.dims[model.shape.rank++] = td_take_size(in);
  model.element = td_take_type(in);
  if (model.element && model.element->kind != TD_IR_SCALAR)
    return td_decode_spelt_type(&start, "tensor<%x%t>");
  return make_type(in, &model);
}

const td_ir_type *td_decode_tensor(td_decoder *in, const char *template) {
  (void)template;
  return take_tensor(in, NULL);
}

const td_ir_type *td_decode_encoded_tensor(td_decoder *in, const char *template) {
  (void)template;
  return take_tensor(in, td_take_attribute(in));
}

static const td_attr_encoding attributes[] = {
    [0] = {.decode = td_decode_list},
    [1] = {.decode = td_decode_dictionary},
    [2] = {.decode = td_decode_string},
    [3] = {.decode = td_decode_string},
    [4] = {.decode = decode_symbol},
    [5] = {.decode = decode_symbol},
    [6] = {.decode = td_decode_type_attribute},
    [7] = {td_decode_spelt, .detail = "unit"},
    [8] = {.decode = td_decode_number},
    [9] = {.decode = td_decode_number},
    [10] = {.decode = decode_location},
    [11] = {.decode = decode_location},
    [12] = {.decode = decode_location},
    [13] = {.decode = decode_location},
    [14] = {decode_location, .detail = "named"},
    [15] = {.decode = decode_location},
    [16] = {td_decode_dense, .detail = "resource"},
    [17] = {.decode = decode_array},
    [18] = {.decode = td_decode_dense},
    [19] = {td_decode_opaque, .detail = "dense<...> : %t"},
    [20] = {td_decode_opaque, .detail = "sparse<...> : %t"},
    [21] = {td_decode_opaque, .detail = "distinct[0]<...>"},
    [22] = {.decode = decode_location},
    [23] = {.decode = td_decode_affine_map},
    [24] = {td_decode_opaque, .detail = "affine_set<...>"},
    [25] = {td_decode_opaque, .detail = "strided<...>"},
};

/* Nothing runs on a memref, so its layout and memory space are left out. */
static const td_type_encoding types[] = {
    [0] = {.decode = decode_integer},
    [1] = {.template = "index"},
    [2] = {.decode = td_decode_function},
    [3] = {.template = "bf16"},
    [4] = {.template = "f16"},
    [5] = {.template = "f32"},
    [6] = {.template = "f64"},
    [7] = {.template = "f80"},
    [8] = {.template = "f128"},
    [9] = {.template = "complex<%t>"},
    [10] = {.template = "memref<%x%t>%_"},
    [11] = {.template = "%_memref<%x%t>%_"},
    [12] = {.template = "none"},
    [13] = {.decode = td_decode_tensor},
    [14] = {.decode = td_decode_encoded_tensor},
    [15] = {.decode = td_decode_tuple},
    [16] = {.template = "memref<*x%t>"},
    [17] = {.template = "%_memref<*x%t>"},
    [18] = {.template = "tensor<*x%t>"},
    [19] = {.template = "vector<%x%t>"},
    [20] = {"vector<[...]>", td_decode_opaque_type},
    [21] = {.template = "tf32"},
    [22] = {.template = "f8E5M2"},
    [23] = {.template = "f8E4M3"},
    [24] = {.template = "f8E4M3FN"},
    [25] = {.template = "f8E5M2FNUZ"},
    [26] = {.template = "f8E4M3FNUZ"},
    [27] = {.template = "f8E4M3B11FNUZ"},
    [28] = {.template = "f8E3M4"},
    [29] = {.template = "f4E2M1FN"},
    [30] = {.template = "f6E2M3FN"},
    [31] = {.template = "f6E3M2FN"},
    [32] = {.template = "f8E8M0FNU"},
};

static const td_op_encoding ops[] = {
    {"module", "sym_name? sym_visibility? dlti? | sym_name? sym_visibility?"}};

const td_dialect_encoding td_builtin_encoding = {"builtin", TD_ATTRIBUTES(attributes),
                                                 TD_TYPES(types), TD_OPS(ops)};
