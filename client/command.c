/* Runs a tensorctl command, and helps it to split its arguments and to print safely. */
#include "client/command.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "engine/formats/json.h"
#include "engine/formats/wire_type.h"
#include "model_store/setting_flags.h"

void td_print_plain(FILE *out, const char *text) {
  for (; *text; text++)
    fputc(iscntrl((unsigned char)*text) ? '?' : *text, out);
}

void td_notice(const char *format, ...) {
  char message[2 * sizeof(td_error)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fflush(stdout);
  fputs("tensorctl: ", stderr);
  td_print_plain(stderr, message);
  fputc('\n', stderr);
}

bool td_fail_silently(td_error *err) {
  *err = (td_error){.status = TD_INVALID};
  return false;
}

bool td_flush_output(td_error *err) {
  return (fflush(stdout) == 0 && !ferror(stdout)) || td_file_fail(err, "standard output");
}

int td_command_run(td_command_line *line, int count, char *const *arguments,
                   bool (*run)(const td_command_line *line, void *settings, td_error *err),
                   void *settings) {
  td_error err;
  int status = TD_EXIT_OK;
  line->environment_prefix = "TENSORCTL_";
  if (!td_flags_parse(line, count, arguments, &err))
    status = TD_EXIT_USAGE;
  else if (line->wants_help)
    td_flags_print_help(line, stdout);
  else if (line->wants_version)
    puts("tensorctl " TD_VERSION);
  else if (!run(line, settings, &err) || !td_flush_output(&err))
    status = TD_EXIT_FAILED;
  if (status != TD_EXIT_OK && err.message[0])
    td_notice("%s", td_with_flag(&err).message);
  td_flags_free(line);
  return status;
}

bool td_print_json(cJSON *document, td_error *err) {
  char *text = cJSON_Print(document);
  cJSON_Delete(document);
  if (!text)
    return td_out_of_memory(err);
  puts(text);
  cJSON_free(text);
  return true;
}

cJSON *td_add_tensor_json(cJSON *array, const char *name, const td_type *type) {
  td_type wire;
  td_error ignored;
  if (!td_wire_type(type, &wire, &ignored))
    wire = *type;
  cJSON *tensor = td_json_append(array, cJSON_CreateObject());
  cJSON_AddStringToObject(tensor, "name", name);
  cJSON_AddStringToObject(tensor, "datatype", td_datatype_name(wire.dtype));
  cJSON *shape = cJSON_AddArrayToObject(tensor, "shape");
  for (int axis = 0; shape && axis < wire.rank; axis++)
    cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)wire.dims[axis]));
  return tensor;
}

bool td_split(const char *text, const char *separators, td_arena *arena, td_string_list *items,
              td_error *err) {
  while (text && *text) {
    text += strspn(text, " ");
    size_t length = strcspn(text, separators), kept = length;
    while (kept > 0 && text[kept - 1] == ' ')
      kept--;
    const char *item = td_arena_copy(arena, text, kept, err);
    if (!item || !TD_PUSH(arena, items, item, err))
      return false;
    text += length + (text[length] != '\0');
  }
  return true;
}

bool td_split_numbers(const char *text, const char *flag, td_arena *arena, td_number_list *numbers,
                      td_error *err) {
  td_string_list items = {0};
  if (!td_split(text, ",", arena, &items, err))
    return false;
  for (size_t i = 0; i < items.count; i++) {
    char *end;
    double number = strtod(items.items[i], &end);
    if (end == items.items[i] || *end || !isfinite(number))
      return td_fail(err, TD_INVALID, "%s: expected numbers between commas, not '%s'", flag, text);
    if (!TD_PUSH(arena, numbers, number, err))
      return false;
  }
  return true;
}

const char *td_output_path(const char *folder, const char *name, td_arena *arena, td_error *err) {
  char *path = td_arena_format(arena, err, "%s/%s", *folder ? folder : ".", name);
  if (!path)
    return NULL;
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(path, 0777) != 0 && errno != EEXIST) {
      td_file_fail(err, path);
      return NULL;
    }
    *slash = '/';
  }
  return path;
}
