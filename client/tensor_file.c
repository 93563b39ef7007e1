/* Picks the reader or writer for a tensor's file, and fits what was read to the wanted shape. */
#include "client/tensor_file.h"

#include <string.h>
#include <strings.h>

#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "engine/formats/file.h"
#include "engine/formats/npy.h"

typedef enum { UNKNOWN, RAW, NPY, NPZ, TEXT, CSV, TSV, FOREIGN } file_kind;

static file_kind kind_of(const char *path) {
  static const struct {
    const char *extension;
    file_kind kind;
  } kinds[] = {
      {".bin", RAW},     {".raw", RAW},     {".npy", NPY},         {".npz", NPZ},
      {".txt", TEXT},    {".csv", CSV},     {".tsv", TSV},         {".xlsx", FOREIGN},
      {".xls", FOREIGN}, {".ods", FOREIGN}, {".parquet", FOREIGN}, {".gz", FOREIGN},
      {".zip", FOREIGN},
  };
  for (size_t i = 0; i < TD_COUNT_OF(kinds); i++)
    if (strcasecmp(td_path_extension(path), kinds[i].extension) == 0)
      return kinds[i].kind;
  return UNKNOWN;
}

/* Gives the one dynamic axis, if there is one, the size at which the type takes count bytes. */
static bool fit_length(td_type *type, size_t count, td_error *err) {
  const td_type wanted = *type;
  int64_t *open_size = NULL;
  for (int axis = 0; axis < type->rank; axis++) {
    if (type->dims[axis] != TD_DYNAMIC)
      continue;
    if (open_size)
      return td_fail(err, TD_INVALID,
                     "the file cannot tell the sizes of %s; give --input_valid_shape",
                     td_type_text(&wanted).text);
    open_size = &type->dims[axis];
    *open_size = 1;
  }
  if (!td_type_check(type, err))
    return false;
  size_t step = td_type_bytes(type);
  if (count == 0 && step > 0)
    return td_fail(err, TD_INVALID, "the file is empty");
  if (open_size && step > 0)
    *open_size = (int64_t)(count / step);
  return td_type_bytes(type) == count ||
         td_fail(err, TD_INVALID, "the file has %zu bytes, but %s takes %s%zu", count,
                 td_type_text(&wanted).text, open_size ? "a multiple of " : "", step);
}

static bool read_binary(td_bytes bytes, td_type type, td_tensor *tensor, td_error *err) {
  if (!fit_length(&type, bytes.size, err) || !td_tensor_alloc(tensor, &type, err))
    return false;
  td_copy_normalised(type.dtype, tensor->data, bytes.data, td_type_elements(&type));
  return true;
}

/* An array saved without its batch axis gets one. */
static bool read_npy(td_bytes bytes, td_type wanted, td_tensor *tensor, td_error *err) {
  if (!td_npy_read(bytes.data, bytes.size, tensor, err))
    return false;
  td_type type = tensor->type;
  if (type.rank + 1 == wanted.rank) {
    memmove(type.dims + 1, type.dims, (size_t)type.rank * sizeof *type.dims);
    type.rank++;
    type.dims[0] = 1;
  }
  wanted.dtype = type.dtype;
  if (!td_types_compatible(&type, &wanted))
    return td_fail(err, TD_INVALID, "the array has the shape %s, but %s is expected",
                   td_shape_text(&tensor->type).text, td_shape_text(&wanted).text);
  tensor->type = type;
  return true;
}

static bool read_kind(file_kind kind, td_bytes bytes, const td_type *wanted, td_tensor *tensor,
                      td_error *err) {
  if (kind == NPY || kind == NPZ || strncmp(bytes.data, "\x93NUMPY", 6) == 0)
    return read_npy(bytes, *wanted, tensor, err);
  if (kind == TEXT || kind == CSV || kind == TSV)
    return td_text_tensor_read(bytes, kind != TEXT, wanted, tensor, err);
  if (kind == FOREIGN)
    return td_fail(err, TD_INVALID, "workbooks and archives are not read; save it as .csv or .npy");
  if (kind == UNKNOWN && td_looks_like_text_tensor(bytes))
    return td_fail(err, TD_INVALID,
                   "the file looks like text; name it .txt to read its numbers, or .bin to take "
                   "its bytes");
  return read_binary(bytes, *wanted, tensor, err);
}

bool td_tensor_file_read(const char *path, const td_type *wanted, td_tensor *tensor,
                         td_error *err) {
  td_bytes bytes;
  if (!td_file_read(path, SIZE_MAX, &bytes, err))
    return false;
  bool ok = read_kind(kind_of(path), bytes, wanted, tensor, err);
  td_bytes_free(&bytes);
  return ok || td_wrap(err, "%s", path);
}

bool td_tensor_file_write(const char *path, const td_tensor *tensor, td_text_format format,
                          td_error *err) {
  file_kind kind = kind_of(path);
  if (kind == FOREIGN)
    return td_fail(err, TD_INVALID, "%s: workbooks and archives are not written; use .csv or .npy",
                   path);
  FILE *out = td_file_create(path, err);
  if (!out)
    return false;
  if (kind == NPY)
    td_npy_write(tensor, out);
  else if (kind == TEXT)
    td_text_tensor_dump(tensor, format, out);
  else if (kind == CSV || kind == TSV)
    td_text_tensor_write(tensor, kind == CSV ? ',' : '\t', out);
  else
    fwrite(tensor->data, 1, td_type_bytes(&tensor->type), out);
  return td_file_finish(out, path, err);
}
