#include "model_store/disk/scan.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "model_store/disk/downloads.h"
#include "model_store/kinds/kind.h"

typedef struct {
  td_disk_scan *scan;
  td_arena *arena;
  td_scan_options options;
  td_error *err;
} scanner;

static bool watch_folder(scanner *s, const char *path, td_fingerprint *identity) {
  td_entry folder;
  td_error ignored;
  if (!td_entry_at(path, &folder, &ignored))
    return true;
  *identity = folder.identity;
  return TD_PUSH(s->arena, &s->scan->folders, folder, s->err);
}

/* ---- Versions -------------------------------------------------------------------------------- */

static td_found_version describe_version(td_version_source source, td_scan_options options) {
  td_found_version version = {.source = source};
  td_arena arena = {0};
  td_inventory inventory;
  td_error problem;
  if (td_inventory_take(&inventory, &source, options, &arena, &problem)) {
    version.is_empty = inventory.recognition < TD_LOOKS_MEANT;
    version.stamp = inventory.stamp;
    version.downloads = td_stamp_downloads(&source, &inventory.kind_files, &inventory.config);
  } else {
    /* Loading it gives the same error, which then stands in the index as this version's. */
    version.is_empty = problem.status == TD_NOT_FOUND;
    td_fingerprint_add_bytes(&version.stamp, problem.message, strlen(problem.message));
  }
  td_arena_free(&arena);
  return version;
}

static bool add_version(scanner *s, td_found_model *model, td_version_source source) {
  td_found_version version = describe_version(source, s->options);
  if (source.folder && !watch_folder(s, source.folder, &version.identity))
    return false;
  return TD_PUSH(s->arena, &model->versions, version, s->err);
}

/* By number. Of several with one number, such as 01 and 1, the one that counts comes first. */
static int compare_versions(const void *left, const void *right) {
  const td_found_version *a = left, *b = right;
  if (a->source.number != b->source.number)
    return a->source.number < b->source.number ? -1 : 1;
  if (a->is_empty != b->is_empty)
    return a->is_empty - b->is_empty;
  return strcmp(b->source.folder, a->source.folder);
}

static void sort_versions(td_found_model *model) {
  td_found_version *versions = model->versions.items;
  if (model->versions.count < 2)
    return;
  qsort(versions, model->versions.count, sizeof *versions, compare_versions);
  size_t kept = 1;
  for (size_t i = 1; i < model->versions.count; i++)
    if (versions[i].source.number != versions[kept - 1].source.number)
      versions[kept++] = versions[i];
  model->versions.count = kept;
}

/* ---- Models ---------------------------------------------------------------------------------- */

/* A broken link may have led to a folder on storage that is lost. */
static bool may_be_folder(const td_entry *entry) {
  return entry->kind == TD_ENTRY_FOLDER || td_is_broken_link(entry);
}

static bool add_numbered_versions(scanner *s, const char *path, const td_entries *entries,
                                  td_found_model *model) {
  for (size_t i = 0; i < entries->count; i++) {
    const td_entry *entry = &entries->items[i];
    td_version_source source = {model->name, .folder = entry->path, .model_folder = path};
    bool is_version = may_be_folder(entry) && td_parse_version_number(entry->name, &source.number);
    if (is_version && !add_version(s, model, source))
      return false;
  }
  return true;
}

static bool holds_main_file(scanner *s, const char *folder, const td_servable_kind *kind) {
  td_entry file;
  for (const char *const *name = kind->main_names; *name; name++)
    if (td_entry_in(folder, *name, s->arena, &file) && file.kind == TD_ENTRY_FILE)
      return true;
  return false;
}

/* A model's folder may be its version 1. Beside numbered folders that takes a main file, since any
 * other file may be there for their sake. */
static bool add_own_version(scanner *s, const char *path, const td_entries *entries,
                            const td_config *config, td_found_model *model) {
  td_version_source source = {model->name, 1, .folder = path};
  const td_servable_kind *kind;
  if (td_kinds_recognise(s->options.kinds, &source, entries, config, &kind) == TD_NOT_RECOGNISED)
    return true;
  if (model->versions.count > 0 && !holds_main_file(s, path, kind))
    return true;
  return add_version(s, model, source);
}

static bool scan_model_folder(scanner *s, const char *path, td_found_model *model) {
  td_entries entries = {0};
  if (!td_folder_list(path, s->arena, &entries, s->err) || !watch_folder(s, path, &model->identity))
    return false;
  td_config *config = TD_NEW(s->arena, td_config, 1, s->err);
  if (!config)
    return false;
  *config = td_default_config();
  td_entry unreadable;
  if (td_try_config(path, config, s->arena, &unreadable))
    model->policy = &config->policy;
  if (!add_numbered_versions(s, path, &entries, model) ||
      !add_own_version(s, path, &entries, config, model))
    return false;
  sort_versions(model);
  return true;
}

/* ---- A repository ---------------------------------------------------------------------------- */

static bool add_model(scanner *s, const td_entry *folder) {
  td_found_model model = {.name = folder->name};
  if (folder->kind == TD_ENTRY_FOLDER && !scan_model_folder(s, folder->path, &model)) {
    model.error = td_arena_copy(s->arena, s->err, sizeof *s->err, s->err);
    if (!model.error)
      return false;
  }
  if (model.versions.count || model.error)
    return TD_PUSH(s->arena, &s->scan->models, model, s->err);
  return TD_PUSH(s->arena, &s->scan->vacant, *folder, s->err);
}

static bool add_models(scanner *s, const char *path, const td_entries *entries) {
  if (!watch_folder(s, path, &s->scan->identity))
    return false;
  for (size_t i = 0; i < entries->count; i++) {
    const td_entry *folder = &entries->items[i];
    if (may_be_folder(folder) && !td_is_leftover(folder->name) && !add_model(s, folder))
      return false;
  }
  return true;
}

bool td_scan_repository(const char *path, td_scan_options options, td_disk_scan *scan,
                        td_error *err) {
  scanner s = {scan, &scan->arena, options, err};
  td_entries entries = {0};
  return td_folder_list(path, s.arena, &entries, err) && add_models(&s, path, &entries);
}

bool td_scan_repository_for(const char *path, td_sought_name model, td_scan_options options,
                            td_disk_scan *scan, td_error *err) {
  scanner s = {scan, &scan->arena, options, err};
  td_entries entries = {0};
  return td_folder_list_one(path, model, s.arena, &entries, err) && add_models(&s, path, &entries);
}

static int compare_model_name(const void *name, const void *model) {
  return strcmp(name, ((const td_found_model *)model)->name);
}

const td_found_model *td_scan_find_model(const td_disk_scan *scan, const char *name) {
  return scan->models.count ? bsearch(name, scan->models.items, scan->models.count,
                                      sizeof *scan->models.items, compare_model_name)
                            : NULL;
}

/* ---- A path that the user has named ---------------------------------------------------------- */

static bool is_only_dots(const char *name) {
  return !name[strspn(name, ".")];
}

/* Also finds the name of a folder that the path calls "." or "..". */
static const char *folder_name(scanner *s, const char *path) {
  const char *name = td_path_name(path);
  if (!is_only_dots(name))
    return name;
  char *resolved = realpath(path, NULL);
  if (!resolved) {
    td_file_fail(s->err, path);
    return NULL;
  }
  name = td_arena_format(s->arena, s->err, "%s", td_path_name(resolved));
  free(resolved);
  return name;
}

static const char *parent_of(scanner *s, const char *path) {
  const char *name = td_path_name(path);
  if (is_only_dots(name))
    return td_arena_format(s->arena, s->err, "%s/..", path);
  if (name == path)
    return ".";
  return td_arena_copy(s->arena, path, td_max((size_t)(name - path) - 1, 1), s->err);
}

/* If source->folder is NAME/NUMBER, fills in the rest of the source from that. */
static bool complete_from_folder_name(scanner *s, td_version_source *source) {
  const char *name = folder_name(s, source->folder);
  if (!name)
    return false;
  if (!td_parse_version_number(name, &source->number))
    return true;
  source->model_folder = parent_of(s, source->folder);
  if (!source->model_folder)
    return false;
  source->model_name = folder_name(s, source->model_folder);
  return source->model_name != NULL;
}

/* A file with a main file's name brings the rest of its folder along. Any other stands alone. */
static bool scan_named_file(scanner *s, const char *path, td_found_model *model) {
  const char *name = td_path_name(path), *folder = parent_of(s, path);
  size_t stem_length = (size_t)(td_path_extension(path) - name);
  const char *stem =
      td_arena_copy(s->arena, name, stem_length ? stem_length : strlen(name), s->err);
  if (!folder || !stem)
    return false;
  td_version_source source = {stem, 1, .file = path};
  if (td_kinds_have_main_name(s->options.kinds, name)) {
    source.folder = folder;
    if (!complete_from_folder_name(s, &source))
      return false;
  }
  model->name = source.model_name;
  if (!add_version(s, model, source))
    return false;
  return source.folder || watch_folder(s, folder, &model->identity);
}

static bool scan_named_folder(scanner *s, const char *path, td_found_model *model) {
  td_version_source source = {.folder = path};
  if (!complete_from_folder_name(s, &source))
    return false;
  if (source.model_folder) {
    model->name = source.model_name;
    return add_version(s, model, source);
  }
  model->name = folder_name(s, path);
  return model->name && scan_model_folder(s, path, model);
}

static const char *without_final_slashes(scanner *s, const char *path) {
  size_t length = strlen(path);
  while (length > 1 && path[length - 1] == '/')
    length--;
  return td_arena_copy(s->arena, path, length, s->err);
}

bool td_scan_model(const char *path, td_scan_options options, td_disk_scan *scan, td_error *err) {
  scanner s = {scan, &scan->arena, options, err};
  path = without_final_slashes(&s, path);
  td_entry entry;
  if (!path || !td_entry_at(path, &entry, err))
    return false;
  if (td_is_broken_link(&entry))
    return td_fail(err, TD_NOT_FOUND, "%s is a broken link", path);
  scan->identity = entry.identity;
  td_found_model model = {0};
  bool ok = entry.kind == TD_ENTRY_FOLDER ? scan_named_folder(&s, path, &model)
                                          : scan_named_file(&s, path, &model);
  return ok && (model.versions.count == 0 || TD_PUSH(s.arena, &scan->models, model, err));
}
