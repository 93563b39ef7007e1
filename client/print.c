/* tensorctl print: shows a program in any of its formats as MLIR text. */
#include "client/command.h"
#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "model_store/disk/scan.h"
#include "model_store/kinds/program/program.h"
#include "model_store/loader.h"

typedef struct {
  const char *model_file;
  size_t max_elements;
  td_loader_settings loader;
} print_settings;

/* The program's file. If path is a model with several versions, that of the newest. */
static const char *find_program(const char *path, td_disk_scan *scan, td_error *err) {
  td_scan_options options = {.kinds = td_servable_kinds};
  if (!td_scan_model(path, options, scan, err))
    return NULL;
  const td_found_model *model = scan->models.items;
  if (!scan->models.count || !model->versions.count) {
    td_fail(err, TD_NOT_FOUND, "%s holds no program and no version", path);
    return NULL;
  }
  const td_version_source *source = &model->versions.items[model->versions.count - 1].source;
  td_inventory inventory;
  if (!td_inventory_take(&inventory, source, options, &scan->arena, err))
    return NULL;
  const td_entry *file = td_find_program(source, &inventory.files, err);
  return file ? file->path : NULL;
}

static bool print_file(const char *path, const print_settings *settings, td_error *err) {
  td_bytes bytes;
  if (!td_file_read(path, settings->loader.max_program_size, &bytes, err)) {
    if (err->status == TD_LIMIT)
      td_blame(err, TD_SETTING_MAX_PROGRAM_SIZE);
    return false;
  }
  td_program_options options = {.file_name = path,
                                .max_nesting = settings->loader.max_mlir_nesting};
  bool ok = td_program_print(bytes.data, bytes.size, &options, settings->max_elements, stdout, err);
  td_bytes_free(&bytes);
  return ok && td_flush_output(err);
}

static bool print(const td_command_line *line, void *context, td_error *err) {
  const print_settings *settings = context;
  if (line->words.count + (settings->model_file != NULL) != 1)
    return td_fail(err, TD_INVALID, "name one program, or one folder of a version or a model");
  if (settings->loader.memory_budget)
    td_memory_set_budget(settings->loader.memory_budget);
  td_disk_scan scan = {0};
  const char *path =
      find_program(settings->model_file ? settings->model_file : line->words.items[0], &scan, err);
  bool ok = path && print_file(path, settings, err);
  td_arena_free(&scan.arena);
  return ok;
}

int td_print_command(int count, char *const *arguments) {
  static const td_flag flags[] = {
      {"model_file", TD_FLAG_STRING, offsetof(print_settings, model_file), "PATH",
       .help = "The same as PATH"},
      {"max-elements", TD_FLAG_COUNT, offsetof(print_settings, max_elements), "N", "64",
       .help = "Leave out constants with more elements than this"},
      {0},
  };
  print_settings settings = {0};
  td_flag_group groups[] = {{"Flags", flags, &settings},
                            {"Flags, as tensord has them", td_loader_flags, &settings.loader}};
  td_command_line line = {
      "Usage: tensorctl print PATH [FLAGS]\n\n"
      "Prints MLIR text, bytecode or a serialised JAX export as text in MLIR's generic form, even\n"
      "if it cannot run. Messages about a binary file count lines as this prints them. PATH is a\n"
      "program, or the folder of a version or a model.",
      groups, .group_count = TD_COUNT_OF(groups)};
  return td_command_run(&line, count, arguments, print, &settings);
}
