/* Reads and writes .npy files. A file is the magic, two version bytes, the header's length (two
 * bytes in version 1, later four), the header, which is a Python dictionary, and then the
 * elements. */
#include "engine/formats/npy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/tensor.h"

/* A file is the magic, two version bytes, the header's length (two bytes in version 1, later four),
 * the header, which is a Python dictionary, and then the elements. */
static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, LONGEST_HEADER = 4096, HEADER_ALIGNMENT = 64 };

static const char *const codes[TD_DTYPE_COUNT] = {
    [TD_BOOL] = "b1", [TD_I8] = "i1",  [TD_I16] = "i2", [TD_I32] = "i4", [TD_I64] = "i8",
    [TD_U8] = "u1",   [TD_U16] = "u2", [TD_U32] = "u4", [TD_U64] = "u8", [TD_BF16] = "V2",
    [TD_F16] = "f2",  [TD_F32] = "f4", [TD_F64] = "f8", [TD_C64] = "c8", [TD_C128] = "c16",
};

typedef struct {
  td_type type;
  bool is_big_endian, is_column_major;
  size_t data_offset;
} npy_header;

static bool damaged(td_error *err) {
  return td_fail(err, TD_INVALID, "the .npy header is damaged");
}

/* What follows "'key':" in the header, or "" if the key is absent. */
static const char *value_of(const char *header, const char *key) {
  const char *found = strstr(header, key);
  if (!found)
    return "";
  found += strlen(key);
  found += strspn(found, "'\" ");
  return *found == ':' ? found + 1 + strspn(found + 1, " ") : "";
}

static bool parse_element_type(const char *text, npy_header *out, td_error *err) {
  if (*text == '[')
    return td_fail(err, TD_UNSUPPORTED, "a structured array is not a tensor");
  if (*text != '\'' && *text != '"')
    return damaged(err);
  out->is_big_endian = *++text == '>';
  text += strspn(text, "<>|=");
  size_t length = strcspn(text, "'\"");
  for (int dtype = 0; dtype < TD_DTYPE_COUNT; dtype++)
    if (codes[dtype] && strlen(codes[dtype]) == length && !memcmp(codes[dtype], text, length)) {
      out->type.dtype = dtype;
      return true;
    }
  return td_fail(err, TD_UNSUPPORTED, "the array's element type '%.*s' is not a number",
                 (int)length, text);
}

static bool parse_shape(const char *text, td_type *type, td_error *err) {
  if (*text++ != '(')
    return damaged(err);
  for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
    if (type->rank == TD_MAX_RANK)
      return td_fail(err, TD_LIMIT, "the array has more than %d axes", TD_MAX_RANK);
    char *end;
    errno = 0;
    type->dims[type->rank++] = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || errno)
      return damaged(err);
    text = end;
  }
  return td_type_check(type, err);
}

static bool parse_header(const unsigned char *bytes, size_t size, npy_header *out, td_error *err) {
  if (size >= 2 && memcmp(bytes, "PK", 2) == 0)
    return td_fail(err, TD_INVALID, "this is a zip archive, such as .npz; use numpy.save instead");
  if (size < MAGIC_SIZE + 6 || memcmp(bytes, magic, MAGIC_SIZE) != 0)
    return td_fail(err, TD_INVALID, "this is not a .npy file");
  if (bytes[MAGIC_SIZE] < 1 || bytes[MAGIC_SIZE] > 3 || bytes[MAGIC_SIZE + 1] != 0)
    return td_fail(err, TD_UNSUPPORTED, "the .npy format's version is %d.%d, not 1.0, 2.0 or 3.0",
                   bytes[MAGIC_SIZE], bytes[MAGIC_SIZE + 1]);
  td_dtype length_type = bytes[MAGIC_SIZE] == 1 ? TD_U16 : TD_U32;
  size_t start = MAGIC_SIZE + 2 + td_dtype_size(length_type);
  size_t length = (size_t)td_load_integer(length_type, bytes + MAGIC_SIZE + 2);
  if (length > size - start || length >= LONGEST_HEADER)
    return damaged(err);
  char header[LONGEST_HEADER] = "";
  memcpy(header, bytes + start, length);
  out->data_offset = start + length;

  const char *order = value_of(header, "fortran_order");
  out->is_column_major = strncmp(order, "True", 4) == 0;
  if (!out->is_column_major && strncmp(order, "False", 5) != 0)
    return damaged(err);
  return parse_element_type(value_of(header, "descr"), out, err) &&
         parse_shape(value_of(header, "shape"), &out->type, err);
}

static void copy_column_major(const td_tensor *to, const unsigned char *from) {
  const td_type *type = &to->type;
  size_t size = td_dtype_size(type->dtype), count = td_type_elements(type);
  int64_t index[TD_MAX_RANK] = {0};
  for (size_t i = 0; i < count; i++, td_next_index(type->rank, type->dims, index)) {
    size_t offset = 0;
    for (int axis = type->rank - 1; axis >= 0; axis--)
      offset = offset * type->dims[axis] + index[axis];
    memcpy((char *)to->data + i * size, from + offset * size, size);
  }
}

static void swap_bytes(const td_tensor *tensor) {
  size_t size = td_dtype_size(td_dtype_part(tensor->type.dtype));
  unsigned char *number = tensor->data, *end = number + td_type_bytes(&tensor->type);
  for (; number < end; number += size)
    for (size_t low = 0, high = size - 1; low < high; low++, high--) {
      unsigned char byte = number[low];
      number[low] = number[high];
      number[high] = byte;
    }
}

bool td_npy_read(const void *bytes, size_t size, td_tensor *tensor, td_error *err) {
  npy_header array = {0};
  if (!parse_header(bytes, size, &array, err))
    return false;
  size_t offset = array.data_offset;
  if (size - offset != td_type_bytes(&array.type))
    return td_fail(err, TD_INVALID, "%s takes %zu bytes, but the file holds %zu",
                   td_type_text(&array.type).text, td_type_bytes(&array.type), size - offset);
  if (!td_tensor_alloc(tensor, &array.type, err))
    return false;
  const unsigned char *data = (const unsigned char *)bytes + offset;
  if (array.is_column_major)
    copy_column_major(tensor, data);
  else
    memcpy(tensor->data, data, size - offset);
  if (array.is_big_endian)
    swap_bytes(tensor);
  td_copy_normalised(array.type.dtype, tensor->data, tensor->data, td_type_elements(&array.type));
  return true;
}

static td_dtype written_type(td_dtype dtype) {
  if (codes[dtype] && dtype != TD_BF16)
    return dtype;
  if (td_dtype_is(dtype, TD_FLOAT))
    return TD_F32;
  return td_dtype_is(dtype, TD_SIGNED) ? TD_I8 : TD_U8;
}

static void write_header(const td_type *type, td_dtype dtype, FILE *out) {
  char header[LONGEST_HEADER];
  int length = sprintf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                       td_dtype_size(dtype) == 1 ? '|' : '<', codes[dtype]);
  for (int axis = 0; axis < type->rank; axis++)
    length += sprintf(header + length, "%" PRId64 ", ", type->dims[axis]);
  length += sprintf(header + length, "), }");
  size_t start = MAGIC_SIZE + 4;
  int padded = (int)(td_round_up(start + length + 1, HEADER_ALIGNMENT) - start);
  fprintf(out, "%s%c%c%c%c%-*s\n", magic, 1, 0, padded & 0xff, padded >> 8, padded - 1, header);
}

void td_npy_write(const td_tensor *tensor, FILE *out) {
  td_dtype dtype = tensor->type.dtype, written = written_type(dtype);
  size_t size = td_dtype_size(dtype), count = td_type_elements(&tensor->type);
  write_header(&tensor->type, written, out);
  if (td_dtype_size(written) == size) {
    fwrite(tensor->data, size, count, out);
    return;
  }
  for (size_t i = 0; i < count; i++) {
    float value = (float)td_load_float(dtype, (const char *)tensor->data + i * size);
    fwrite(&value, sizeof value, 1, out);
  }
}
