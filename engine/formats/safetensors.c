/* Parses and checks the header of a safetensors file. The elements are never copied. */
#include "engine/formats/safetensors.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/hash.h"
#include "engine/base/tensor.h"
#include "engine/formats/file.h"
#include "engine/formats/json.h"

/* Room for about 100,000 tensors. Parsing takes many times the header's size in memory. */
enum { LENGTH_SIZE = 8, LONGEST_HEADER = 16 << 20 };

static const char *const dtype_names[TD_DTYPE_COUNT] = {
    [TD_BOOL] = "BOOL",
    [TD_I8] = "I8",
    [TD_I16] = "I16",
    [TD_I32] = "I32",
    [TD_I64] = "I64",
    [TD_U8] = "U8",
    [TD_U16] = "U16",
    [TD_U32] = "U32",
    [TD_U64] = "U64",
    [TD_F8E5M2] = "F8_E5M2",
    [TD_F8E4M3FN] = "F8_E4M3",
    [TD_F8E8M0FNU] = "F8_E8M0",
    [TD_BF16] = "BF16",
    [TD_F16] = "F16",
    [TD_F32] = "F32",
    [TD_F64] = "F64",
    [TD_C64] = "C64",
    [TD_F8E4M3FNUZ] = "F8_E4M3FNUZ",
    [TD_F8E5M2FNUZ] = "F8_E5M2FNUZ",
};

/* The bytes after the header. */
typedef struct {
  const char *start;
  size_t size;
} data_section;

/* Reads an array of at most capacity whole numbers that are not negative. */
static bool read_sizes(const cJSON *array, int capacity, int64_t *sizes, int *count) {
  *count = 0;
  if (!cJSON_IsArray(array))
    return false;
  for (const cJSON *item = array->child; item; item = item->next) {
    double value = cJSON_GetNumberValue(item);
    if (*count == capacity || !(value >= 0 && value < 0x1p53) || value != (double)(int64_t)value)
      return false;
    sizes[(*count)++] = (int64_t)value;
  }
  return true;
}

static bool read_type(const cJSON *entry, td_type *type, td_error *err) {
  const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
  const cJSON *shape = cJSON_GetObjectItemCaseSensitive(entry, "shape");
  if (!name || !read_sizes(shape, TD_MAX_RANK, type->dims, &type->rank))
    return td_fail(err, TD_INVALID, "needs a dtype and a shape of at most %d sizes", TD_MAX_RANK);
  for (int dtype = 0; dtype < TD_DTYPE_COUNT; dtype++)
    if (dtype_names[dtype] && strcmp(dtype_names[dtype], name) == 0) {
      type->dtype = dtype;
      return td_type_check(type, err);
    }
  return td_fail(err, TD_UNSUPPORTED, "unsupported dtype %s", name);
}

static bool read_tensor(const cJSON *entry, const data_section *data, td_tensor *tensor,
                        td_error *err) {
  if (!read_type(entry, &tensor->type, err))
    return false;
  int64_t offsets[2];
  int count;
  if (!read_sizes(cJSON_GetObjectItemCaseSensitive(entry, "data_offsets"), 2, offsets, &count) ||
      count != 2 || offsets[1] - offsets[0] != (int64_t)td_type_bytes(&tensor->type))
    return td_fail(err, TD_INVALID, "its data_offsets do not span the %zu bytes of %s",
                   td_type_bytes(&tensor->type), td_type_text(&tensor->type).text);
  if ((size_t)offsets[1] > data->size)
    return td_fail(err, TD_INVALID, "the file is cut short, %zu bytes before this tensor's end",
                   (size_t)offsets[1] - data->size);
  tensor->data = (void *)(data->start + offsets[0]);
  return true;
}

/* An empty tensor goes before one that starts at the same place. */
static int compare_places(const void *left, const void *right) {
  const td_tensor *a = &((const td_stored_tensor *)left)->tensor;
  const td_tensor *b = &((const td_stored_tensor *)right)->tensor;
  if (a->data != b->data)
    return (const char *)a->data < (const char *)b->data ? -1 : 1;
  return (td_type_bytes(&a->type) > 0) - (td_type_bytes(&b->type) > 0);
}

/* The format gives each byte to exactly one tensor. */
static bool check_coverage(const td_stored_tensors *tensors, data_section data, td_arena *arena,
                           td_error *err) {
  td_stored_tensor *sorted =
      td_arena_copy(arena, tensors->items, tensors->count * sizeof *sorted, err);
  if (!sorted)
    return false;
  qsort(sorted, tensors->count, sizeof *sorted, compare_places);
  const char *end = data.start;
  size_t used = 0;
  for (size_t i = 0; i < tensors->count; i++) {
    const char *start = sorted[i].tensor.data;
    if (start < end)
      return td_fail(err, TD_INVALID, "tensor '%s' overlaps '%s'", sorted[i].name,
                     sorted[i - 1].name);
    end = start + td_type_bytes(&sorted[i].tensor.type);
    used += (size_t)(end - start);
  }
  return used == data.size ||
         td_fail(err, TD_INVALID, "%zu bytes belong to no tensor", data.size - used);
}

static bool read_tensors(const cJSON *header, data_section data, td_arena *arena,
                         td_stored_tensors *tensors, td_error *err) {
  td_table seen = {0};
  for (const cJSON *entry = header->child; entry; entry = entry->next) {
    if (strcmp(entry->string, "__metadata__") == 0)
      continue;
    size_t length = strlen(entry->string);
    if (td_table_get(&seen, entry->string, length))
      return td_fail(err, TD_INVALID, "there are two tensors named '%s'", entry->string);
    td_stored_tensor item = {.name = td_arena_copy(arena, entry->string, length, err)};
    if (!item.name || !read_tensor(entry, &data, &item.tensor, err))
      return td_wrap(err, "tensor '%s'", entry->string);
    if (!td_table_put(&seen, arena, item.name, length, (void *)item.name, err) ||
        !TD_PUSH(arena, tensors, item, err))
      return false;
  }
  return check_coverage(tensors, data, arena, err);
}

/* On success the caller deletes *header, and *data is what follows it. */
static bool read_header(const void *bytes, size_t size, cJSON **header, data_section *data,
                        td_error *err) {
  static const char lfs_pointer[] = "version https://git-lfs";
  if (size >= sizeof lfs_pointer && memcmp(bytes, lfs_pointer, sizeof lfs_pointer - 1) == 0)
    return td_fail(err, TD_INVALID, "this is a Git LFS pointer; run `git lfs pull`");
  if (size <= LENGTH_SIZE || ((const char *)bytes)[LENGTH_SIZE] != '{')
    return td_fail(err, TD_INVALID, "this is not a safetensors file, or only the start of one");
  const char *text = (const char *)bytes + LENGTH_SIZE;
  size_t length = (size_t)td_load_integer(TD_U64, bytes);
  if (length > LONGEST_HEADER)
    return td_fail(err, TD_LIMIT, "the header is longer than the limit of %d bytes",
                   LONGEST_HEADER);
  if (length > size - LENGTH_SIZE)
    return td_fail(err, TD_INVALID, "the file is cut short, inside its header");
  const char *stop, *problem = td_json_escape_problem((td_text_span){text, text + length}, &stop);
  if (problem)
    return td_fail(err, TD_INVALID, "in the header, %s", problem);
  if (!td_cjson_parse((td_text_span){text, text + length}, header, &stop, err))
    return false;
  /* cJSON stops at the object's end, whatever follows. */
  if (!*header || td_json_skip_space(stop, text + length) < text + length) {
    cJSON_Delete(*header);
    return td_fail(err, TD_INVALID, "the header is not valid JSON");
  }
  *data = (data_section){text + length, size - LENGTH_SIZE - length};
  return true;
}

bool td_safetensors_read(const void *bytes, size_t size, td_arena *arena,
                         td_stored_tensors *tensors, td_error *err) {
  cJSON *header = NULL;
  data_section data = {0};
  if (!read_header(bytes, size, &header, &data, err))
    return false;
  bool ok = read_tensors(header, data, arena, tensors, err);
  cJSON_Delete(header);
  return ok;
}

/* ---- Without the elements -------------------------------------------------------------------- */

bool td_safetensors_is_cut_short(const void *bytes, size_t size) {
  if (size <= LENGTH_SIZE)
    return true;
  size_t length = (size_t)td_load_integer(TD_U64, bytes);
  if (length > size - LENGTH_SIZE)
    return length <= LONGEST_HEADER;
  cJSON *header = NULL;
  data_section data = {0};
  td_error ignored;
  if (!read_header(bytes, size, &header, &data, &ignored))
    return false;
  bool is_short = false;
  for (const cJSON *entry = header->child; entry; entry = entry->next) {
    const cJSON *offsets = cJSON_GetObjectItemCaseSensitive(entry, "data_offsets");
    is_short |= cJSON_GetNumberValue(cJSON_GetArrayItem(offsets, 1)) > (double)data.size;
  }
  cJSON_Delete(header);
  return is_short;
}

void td_stored_names_add(td_stored_names *names, const char *name) {
  td_fingerprint one = {0};
  td_fingerprint_add_bytes(&one, name, strlen(name));
  names->all.low ^= one.low;
  names->all.high ^= one.high;
  names->count++;
}

/* Reads as far as the header says that it goes, within its limit. */
static bool read_start(FILE *file, td_bytes *start, td_error *err) {
  char prefix[LENGTH_SIZE] = {0};
  if (fread(prefix, sizeof prefix, 1, file) != 1)
    return td_fail(err, TD_INVALID, "this is not a safetensors file, or only the start of one");
  size_t length = td_min((size_t)td_load_integer(TD_U64, prefix), LONGEST_HEADER);
  start->data = td_memory_alloc(LENGTH_SIZE + length + 1, err);
  if (!start->data)
    return false;
  memcpy(start->data, prefix, sizeof prefix);
  start->size = LENGTH_SIZE + fread(start->data + LENGTH_SIZE, 1, length, file);
  start->data[start->size] = '\0';
  return true;
}

bool td_safetensors_read_names(const char *path, td_stored_names *names, td_error *err) {
  FILE *file = fopen(path, "re");
  if (!file)
    return td_file_fail(err, path);
  td_bytes start = {0};
  cJSON *header = NULL;
  data_section data;
  bool ok =
      read_start(file, &start, err) && read_header(start.data, start.size, &header, &data, err);
  fclose(file);
  td_bytes_free(&start);
  if (!ok)
    return false;
  for (const cJSON *entry = header->child; entry; entry = entry->next)
    if (strcmp(entry->string, "__metadata__") != 0)
      td_stored_names_add(names, entry->string);
  cJSON_Delete(header);
  return true;
}
