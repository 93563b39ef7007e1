#include "model_store/config/naming.h"

#include <ctype.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/json.h"
#include "engine/formats/text.h"
#include "engine/formats/wire_type.h"
#include "model_store/config/resemblance.h"

td_name_list_text td_tensor_names(const td_tensor_info *tensors, size_t count) {
  td_name_list_text list = {"none"};
  size_t length = 0;
  for (size_t i = 0; i < count && length < sizeof list.text; i++)
    length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s%s", i ? ", " : "",
                               tensors[i].name);
  if (length >= sizeof list.text)
    memcpy(list.text + sizeof list.text - sizeof "...", "...", sizeof "...");
  return list;
}

bool td_find_tensor(const td_tensor_info *tensors, size_t count, const char *name, size_t *index) {
  for (*index = 0; *index < count; ++*index)
    if (strcmp(tensors[*index].name, name) == 0)
      return true;
  return false;
}

/* Fails if two tensors have one name. */
static bool index_by_name(td_tensor_info *tensors, size_t count, td_arena *arena, td_table *table,
                          td_error *err) {
  for (size_t i = 0; i < count; i++) {
    size_t length = strlen(tensors[i].name);
    if (td_table_get(table, tensors[i].name, length))
      return td_fail(err, TD_INVALID, "the name '%s' is used twice", tensors[i].name);
    if (!td_table_put(table, arena, tensors[i].name, length, &tensors[i], err))
      return false;
  }
  return true;
}

static bool assign_by_name(const td_tensor_configs *config, const td_table *by_name,
                           td_served_tensors *served) {
  for (size_t i = 0; i < config->tensors.count; i++) {
    const td_tensor_config *entry = &config->tensors.items[i];
    const td_tensor_info *tensor =
        entry->name ? td_table_get(by_name, entry->name, strlen(entry->name)) : NULL;
    if (!tensor || served->entries[tensor - served->tensors])
      return false;
    served->entries[tensor - served->tensors] = entry;
  }
  return true;
}

static bool check_positions(const td_tensor_configs *config, const td_tensor_info *tensors,
                            const char *role, td_arena *arena, td_error *err) {
  size_t count = config->tensors.count;
  const char **names = TD_NEW(arena, const char *, count, err);
  const char *advice = td_arena_format(
      arena, err, "spell every name as the program does, or list them in its order (%s)",
      td_tensor_names(tensors, count).text);
  if (!names || !advice)
    return false;
  for (size_t i = 0; i < count; i++)
    names[i] = config->tensors.items[i].name;
  return td_check_positions(names, tensors, count, role, advice, err);
}

static bool assign_by_position(const td_tensor_configs *config, size_t count, const char *role,
                               td_arena *arena, td_served_tensors *served, td_error *err) {
  if (config->tensors.count != count)
    return td_fail(err, TD_INVALID,
                   "\"%s\" has %zu entries, but the program has %zu %ss (%s); use its names, or "
                   "rename them all in that order",
                   role, config->tensors.count, count, role,
                   td_tensor_names(served->tensors, count).text);
  if (!check_positions(config, served->tensors, role, arena, err))
    return false;
  for (size_t i = 0; i < count; i++) {
    const td_tensor_config *entry = &config->tensors.items[i];
    served->entries[i] = entry;
    if (!entry->name)
      continue;
    served->tensors[i].name = td_arena_format(arena, err, "%s", entry->name);
    if (!served->tensors[i].name)
      return false;
  }
  td_table renamed = {0};
  return index_by_name(served->tensors, count, arena, &renamed, err);
}

static bool check_entry(const td_tensor_info *tensor, const td_tensor_config *entry,
                        bool omits_first_axis, td_error *err) {
  td_type actual;
  if (!td_wire_type(&tensor->type, &actual, err))
    return false;
  if (entry->has_dtype && entry->type.dtype != actual.dtype)
    return td_fail(err, TD_INVALID, "'%s' has data_type TYPE_%s, but the program's is TYPE_%s",
                   tensor->name, td_datatype_name(entry->type.dtype),
                   td_datatype_name(actual.dtype));
  int omitted = omits_first_axis && entry->type.rank + 1 == actual.rank;
  bool fits = entry->type.rank + omitted == actual.rank;
  for (int axis = 0; fits && axis < entry->type.rank; axis++) {
    int64_t stated = entry->type.dims[axis], size = actual.dims[axis + omitted];
    fits = stated == size || stated == TD_DYNAMIC || size == TD_DYNAMIC;
  }
  return !entry->has_dims || fits ||
         td_fail(err, TD_INVALID, "'%s' has dims %s, but the program's are %s", tensor->name,
                 td_shape_text(&entry->type).text, td_shape_text(&actual).text);
}

bool td_name_tensors(const td_tensor_info *tensors, size_t count, const char *role,
                     const td_tensor_configs *config, bool omits_first_axis, td_arena *arena,
                     td_served_tensors *served, td_error *err) {
  td_table by_name = {0};
  served->tensors = td_arena_copy(arena, tensors, count * sizeof *tensors, err);
  served->entries = TD_NEW(arena, const td_tensor_config *, count, err);
  if (!served->tensors || !served->entries ||
      !index_by_name(served->tensors, count, arena, &by_name, err))
    return false;
  bool ok = assign_by_name(config, &by_name, served) ||
            assign_by_position(config, count, role, arena, served, err);
  for (size_t i = 0; ok && i < count; i++)
    ok = !served->entries[i] ||
         check_entry(&served->tensors[i], served->entries[i], omits_first_axis, err);
  return ok || td_wrap(err, "%s", config->origin);
}

bool td_labels_parse(const char *text, size_t size, td_arena *arena, td_string_list *labels,
                     td_error *err) {
  const char *end = text + size;
  text = td_text_start(text, size, err);
  if (!text)
    return false;
  while (end > text && isspace((unsigned char)end[-1]))
    end--;
  for (size_t line = 1; text < end; line++) {
    size_t length = td_min(strcspn(text, "\r\n"), (size_t)(end - text)), kept = length;
    while (kept > 0 && isspace((unsigned char)text[kept - 1]))
      kept--;
    char *label = td_arena_copy(arena, text, kept, err);
    if (!label || !TD_PUSH(arena, labels, label, err))
      return false;
    td_repair_utf8(label, kept);
    if (memcmp(label, text, kept) != 0)
      return td_fail(err, TD_INVALID, "line %zu is not UTF-8; save the file as UTF-8", line);
    text += length + (strncmp(text + length, "\r\n", 2) == 0 ? 2 : 1);
  }
  return labels->count > 0 || td_fail(err, TD_INVALID, "the file is empty");
}

int64_t td_class_count(const td_tensor_info *output) {
  return output->type.rank ? output->type.dims[output->type.rank - 1] : 1;
}
