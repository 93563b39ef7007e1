#include "model_store/disk/source.h"

#include <stdlib.h>
#include <string.h>

#include "engine/formats/file.h"
#include "model_store/kinds/kind.h"

enum { MOST_VERSION_DIGITS = 18 };

bool td_source_copy(td_version_source *copy, const td_version_source *source, td_arena *arena,
                    td_error *err) {
  *copy = *source;
  const char **texts[] = {&copy->model_name, &copy->folder, &copy->model_folder, &copy->file};
  for (size_t i = 0; i < TD_COUNT_OF(texts); i++) {
    if (!*texts[i])
      continue;
    *texts[i] = td_arena_format(arena, err, "%s", *texts[i]);
    if (!*texts[i])
      return false;
  }
  return true;
}

/* ---- Names ----------------------------------------------------------------------------------- */

bool td_parse_version_number(const char *name, int64_t *number) {
  size_t digits = strspn(name, "0123456789");
  if (digits == 0 || digits > MOST_VERSION_DIGITS || name[digits])
    return false;
  *number = strtoll(name, NULL, 10);
  return true;
}

bool td_is_sample(const char *name) {
  return strncmp(name, TD_SAMPLES_FOLDER "/", sizeof TD_SAMPLES_FOLDER) == 0 &&
         !strstr(name, "/.") && !td_is_leftover(td_path_name(name));
}

const td_kind_file *td_find_kind_file(const td_inventory *inventory, const char *name) {
  for (size_t i = 0; i < inventory->kind_files.count; i++)
    if (strcmp(inventory->kind_files.items[i].name, name) == 0)
      return &inventory->kind_files.items[i];
  return NULL;
}

/* ---- Configs and labels ---------------------------------------------------------------------- */

/* Whatever is wrong with a file shows when a load tries to read it. */
static bool find_in(const char *folder, const char *name, td_arena *arena, td_entry *file) {
  return td_entry_in(folder, name, arena, file) && file->kind != TD_ENTRY_FOLDER;
}

bool td_try_config(const char *folder, td_config *config, td_arena *arena, td_entry *file) {
  if (!find_in(folder, TD_CONFIG_FILE, arena, file))
    return true;
  td_error ignored;
  return file->kind == TD_ENTRY_FILE &&
         td_config_read_file(config, file->path, TD_CONFIG_OF_MODEL, arena, &ignored);
}

static void add_file_stamp(td_fingerprint *stamp, const td_entry *file) {
  td_fingerprint_add_bytes(stamp, file->name, strlen(file->name));
  td_fingerprint_add_bytes(stamp, &file->stamp, sizeof file->stamp);
}

/* A config goes into the stamp by what it says, so that a change of policy leaves the versions
 * alone. */
static void read_and_stamp_configs(td_inventory *inventory, const td_version_source *source,
                                   td_arena *arena) {
  const char *const folders[] = {source->model_folder, source->folder};
  td_config *config = &inventory->config;
  td_entry file;
  for (size_t i = 0; i < TD_COUNT_OF(folders); i++)
    if (!td_try_config(folders[i], config, arena, &file))
      add_file_stamp(&inventory->stamp, &file);
  td_fingerprint_add_bytes(&inventory->stamp, &config->fingerprint, sizeof config->fingerprint);
  for (size_t output = 0; output < config->outputs.tensors.count; output++) {
    const char *labels = config->outputs.tensors.items[output].label_filename;
    for (size_t i = 0; labels && i < TD_COUNT_OF(folders); i++)
      if (find_in(folders[i], labels, arena, &file))
        add_file_stamp(&inventory->stamp, &file);
  }
}

/* ---- Files ----------------------------------------------------------------------------------- */

static bool list_top_level(const td_version_source *source, td_arena *arena, td_entries *entries,
                           td_error *err) {
  if (source->folder)
    return td_folder_list(source->folder, arena, entries, err);
  td_entry file;
  return td_entry_at(source->file, &file, err) && TD_PUSH(arena, entries, file, err);
}

static bool list_kind_files(td_inventory *inventory, const td_version_source *source,
                            td_arena *arena, td_error *err) {
  const td_servable_kind *kind = inventory->kind;
  for (const char *const *name = kind->main_names; *name; name++)
    if (!TD_PUSH(arena, &inventory->kind_files, ((td_kind_file){*name, TD_ROLE_MAIN}), err))
      return false;
  return kind->list_files(source, &inventory->config, arena, &inventory->kind_files, err);
}

static bool is_read_folder(const void *inventory, const td_entry *folder) {
  const td_kind_files *files = &((const td_inventory *)inventory)->kind_files;
  size_t length = strlen(folder->name);
  for (size_t i = 0; i < files->count; i++) {
    const char *name = files->items[i].name;
    if (strncmp(name, folder->name, length) == 0 && name[length] == '/')
      return true;
  }
  return strcmp(folder->name, TD_SAMPLES_FOLDER) == 0 || td_is_sample(folder->name);
}

/* A model's folder that is a version itself may also hold other versions. */
static bool is_signed_folder(const void *source, const td_entry *folder) {
  int64_t number;
  return ((const td_version_source *)source)->model_folder ||
         !td_parse_version_number(folder->name, &number);
}

static bool list_subfolders(td_inventory *inventory, const td_version_source *source,
                            bool for_signature, td_arena *arena, td_error *err) {
  if (!source->folder)
    return true;
  if (for_signature)
    return td_folder_expand(&inventory->files, is_signed_folder, source, arena, err);
  return td_folder_expand(&inventory->files, is_read_folder, inventory, arena, err);
}

/* Leaves out the config of a model's folder, which counts only by what it says. */
static bool is_read_file(const td_inventory *inventory, const td_version_source *source,
                         const char *name) {
  return !source->folder || td_find_kind_file(inventory, name) || td_is_sample(name) ||
         (source->model_folder && strcmp(name, TD_CONFIG_FILE) == 0);
}

bool td_inventory_take(td_inventory *inventory, const td_version_source *source,
                       td_scan_options options, td_arena *arena, td_error *err) {
  *inventory = (td_inventory){.config = td_default_config()};
  td_entries *files = &inventory->files;
  if (!list_top_level(source, arena, files, err))
    return false;
  read_and_stamp_configs(inventory, source, arena);
  inventory->recognition =
      td_kinds_recognise(options.kinds, source, files, &inventory->config, &inventory->kind);
  if (!list_kind_files(inventory, source, arena, err) ||
      !list_subfolders(inventory, source, options.for_signature, arena, err))
    return false;
  td_fingerprint_add(&inventory->stamp, (uintptr_t)inventory->kind);
  for (size_t i = 0; i < files->count; i++)
    if (options.for_signature || is_read_file(inventory, source, files->items[i].name))
      add_file_stamp(&inventory->stamp, &files->items[i]);
  return true;
}
