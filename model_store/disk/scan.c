#include "model_store/disk/scan.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "model_store/disk/downloads.h"

enum { MOST_VERSION_DIGITS = 18 };

const char *const td_program_names[] = {"model.mlir", "model.mlirbc", "model.jaxexport"};

#define EXPORT_ADVICE ", which tensord does not read; export the model as StableHLO (see examples/)"
#define HBIR_ADVICE "; print the exported model as HBIR text instead (see docs/hbir.md)"
#define RENAME_ADVICE "a program under another name; rename it"

/* Files that show a folder to be meant as a model, with the most telling first. */
static const struct {
  const char *pattern, *description;
} model_like_files[] = {
    {"*.mlir", RENAME_ADVICE},
    {"*.mlir.*", RENAME_ADVICE},
    {"*.mlirbc", RENAME_ADVICE},
    {"*.jaxexport", RENAME_ADVICE},
    {"*.bytecode", RENAME_ADVICE},
    {"*.onnx", "an ONNX model" EXPORT_ADVICE},
    {"*.pt", "a PyTorch file" EXPORT_ADVICE},
    {"*.pt[h2]", "a PyTorch file" EXPORT_ADVICE},
    {"pytorch_model*.bin", "a PyTorch file" EXPORT_ADVICE},
    {"*.pb", "a TensorFlow model" EXPORT_ADVICE},
    {"*.plan", "a TensorRT engine" EXPORT_ADVICE},
    {"*.hbm", "a model compiled for a Horizon chip" HBIR_ADVICE},
    {"*.bc", "perhaps a model that Horizon's tools have saved" HBIR_ADVICE},
    {"model*.safetensors", "a Hugging Face checkpoint, which has weights but no program"},
    {"*.safetensors", "only the weights"},
    {"config.pbtxt", "a Triton config"},
};

/* ---- Names ----------------------------------------------------------------------------------- */

static bool parse_version_number(const char *name, int64_t *number) {
  size_t digits = strspn(name, "0123456789");
  *number = strtoll(name, NULL, 10);
  return digits > 0 && digits <= MOST_VERSION_DIGITS && !name[digits];
}

bool td_is_program_name(const char *name) {
  for (size_t i = 0; i < TD_PROGRAM_NAME_COUNT; i++)
    if (strcmp(name, td_program_names[i]) == 0)
      return true;
  return false;
}

static bool holds_program(const td_entries *files) {
  for (size_t i = 0; i < TD_PROGRAM_NAME_COUNT; i++)
    if (td_find_file(files, td_program_names[i]))
      return true;
  return false;
}

static const td_entry *find_model_like(const td_entries *files, const char **description) {
  for (size_t kind = 0; kind < TD_COUNT_OF(model_like_files); kind++)
    for (size_t i = 0; i < files->count; i++) {
      const td_entry *file = &files->items[i];
      *description = model_like_files[kind].description;
      if (fnmatch(model_like_files[kind].pattern, file->name, FNM_CASEFOLD | FNM_PATHNAME) == 0 &&
          !td_is_leftover(file->name))
        return file;
    }
  return NULL;
}

static bool looks_like_model(const td_entries *files) {
  const char *description;
  return find_model_like(files, &description) != NULL;
}

bool td_is_sample(const char *name) {
  return strncmp(name, TD_SAMPLES_FOLDER "/", sizeof TD_SAMPLES_FOLDER) == 0 &&
         !strstr(name, "/.") && !td_is_leftover(td_path_name(name));
}

const td_entry *td_find_program(const td_version_source *source, const td_entries *files,
                                td_error *err) {
  if (!source->folder)
    return &files->items[0];
  const td_entry *program = NULL;
  for (size_t i = 0; i < TD_PROGRAM_NAME_COUNT; i++) {
    const td_entry *file = td_find_file(files, td_program_names[i]);
    if (!file || (source->program && strcmp(file->name, td_path_name(source->program)) != 0))
      continue;
    if (program) {
      td_error_set(err, TD_INVALID, (td_location){0}, "%s holds both %s and %s; keep one of them",
                   source->folder, program->name, file->name);
      return NULL;
    }
    program = file;
  }
  if (program)
    return program;
  const char *description;
  const td_entry *other = find_model_like(files, &description);
  td_error_set(err, TD_INVALID, (td_location){0},
               "%s holds no model.mlir, model.mlirbc or model.jaxexport", source->folder);
  if (other && other->kind == TD_ENTRY_OTHER)
    description = "a broken link, or not a regular file";
  if (other)
    td_error_set(err, TD_INVALID, (td_location){0}, "%s; %s is %s", err->message, other->name,
                 description);
  return NULL;
}

bool td_policy_allows(const td_version_policy *policy, int64_t number) {
  for (size_t i = 0; i < policy->specific.count; i++)
    if (policy->specific.items[i] == number)
      return true;
  return policy->kind != TD_POLICY_SPECIFIC;
}

/* ---- One version ----------------------------------------------------------------------------- */

bool td_source_copy(td_version_source *copy, const td_version_source *source, td_arena *arena,
                    td_error *err) {
  *copy = *source;
  const char **texts[] = {&copy->model_name, &copy->folder, &copy->model_folder, &copy->program};
  for (size_t i = 0; i < TD_COUNT_OF(texts); i++)
    if (*texts[i] && !(*texts[i] = td_arena_format(arena, err, "%s", *texts[i])))
      return false;
  return true;
}

static bool is_samples_folder(const td_entry *folder) {
  return strcmp(folder->name, TD_SAMPLES_FOLDER) == 0 || td_is_sample(folder->name);
}

static bool is_any_folder(const td_entry *folder) {
  return folder != NULL;
}

static bool is_not_a_version(const td_entry *folder) {
  int64_t number;
  return !parse_version_number(folder->name, &number);
}

bool td_source_list(const td_version_source *source, bool for_signature, td_arena *arena,
                    td_entries *files, td_error *err) {
  if (!source->folder) {
    td_entry program;
    return td_entry_at(source->program, &program, err) && TD_PUSH(arena, files, program, err);
  }
  bool (*is_signed_folder)(const td_entry *) =
      source->model_folder ? is_any_folder : is_not_a_version;
  return td_folder_list(source->folder, arena, files, err) &&
         td_folder_expand(files, for_signature ? is_signed_folder : is_samples_folder, arena, err);
}

static void add_file_stamp(td_fingerprint *stamp, const td_entry *file) {
  td_fingerprint_add_bytes(stamp, file->name, strlen(file->name));
  td_fingerprint_add_bytes(stamp, &file->stamp, sizeof file->stamp);
}

/* Whatever is wrong with a file shows when a load tries to read it. */
static bool find_in(const char *folder, const char *name, td_arena *arena, td_entry *file) {
  return td_entry_in(folder, name, arena, file) && file->kind != TD_ENTRY_FOLDER;
}

static bool try_config(const td_entry *file, td_config *config, td_arena *arena) {
  td_error ignored;
  return file->kind == TD_ENTRY_FILE &&
         td_config_read_file(config, file->path, TD_CONFIG_OF_MODEL, arena, &ignored);
}

/* A config counts by what it says, so that a change of policy leaves the versions alone. */
static td_config add_config_stamp(const td_version_source *source, td_arena *arena,
                                  td_fingerprint *stamp) {
  const char *const folders[] = {source->model_folder, source->folder};
  td_config config = td_default_config();
  td_entry file;
  for (size_t i = 0; i < TD_COUNT_OF(folders); i++)
    if (find_in(folders[i], TD_CONFIG_FILE, arena, &file) && !try_config(&file, &config, arena))
      add_file_stamp(stamp, &file);
  td_fingerprint_add_bytes(stamp, &config.fingerprint, sizeof config.fingerprint);
  for (size_t output = 0; output < config.outputs.tensors.count; output++) {
    const char *labels = config.outputs.tensors.items[output].label_filename;
    for (size_t i = 0; labels && i < TD_COUNT_OF(folders); i++)
      if (find_in(folders[i], labels, arena, &file))
        add_file_stamp(stamp, &file);
  }
  return config;
}

static bool is_loaded_file(const td_version_source *source, const char *name) {
  return !source->folder || td_is_program_name(name) || td_is_sample(name) ||
         strcmp(name, TD_WEIGHTS_FILE) == 0 ||
         (source->model_folder && strcmp(name, TD_CONFIG_FILE) == 0);
}

static void stamp_version(td_found_version *version, const td_entries *files, bool for_signature,
                          td_arena *arena) {
  const td_version_source *source = &version->source;
  for (size_t i = 0; i < files->count; i++)
    if (for_signature || is_loaded_file(source, files->items[i].name))
      add_file_stamp(&version->stamp, &files->items[i]);
  td_config config = add_config_stamp(source, arena, &version->stamp);
  version->arrivals = td_stamp_downloads(source, &config);
}

static bool describe_version(td_found_version *version, bool for_signature, td_error *err) {
  const td_version_source *source = &version->source;
  td_arena arena = {0};
  td_entries files = {0};
  bool ok = td_source_list(source, for_signature, &arena, &files, err);
  if (ok) {
    stamp_version(version, &files, for_signature, &arena);
    version->is_empty = source->folder && !looks_like_model(&files);
  }
  td_arena_free(&arena);
  return ok;
}

bool td_source_stamp(const td_version_source *source, bool for_signature, td_fingerprint *stamp,
                     td_error *err) {
  td_found_version version = {.source = *source};
  bool ok = describe_version(&version, for_signature, err);
  *stamp = version.stamp;
  return ok;
}

/* ---- Scanning -------------------------------------------------------------------------------- */

typedef struct {
  td_disk_scan *scan;
  td_arena *arena;
  bool for_signature;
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

static bool add_version(scanner *s, td_found_model *model, td_version_source source) {
  td_found_version version = {.source = source};
  td_error problem;
  if (!describe_version(&version, s->for_signature, &problem)) {
    /* Loading it gives the same error, which then stands in the index as this version's. */
    version.is_empty = problem.status == TD_NOT_FOUND;
    td_fingerprint_add_bytes(&version.stamp, problem.message, strlen(problem.message));
  }
  return (!source.folder || watch_folder(s, source.folder, &version.identity)) &&
         TD_PUSH(s->arena, &model->versions, version, s->err);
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

static bool read_policy(scanner *s, const char *folder, td_found_model *model) {
  td_config *config = TD_NEW(s->arena, td_config, 1, s->err);
  if (!config)
    return false;
  *config = td_default_config();
  td_entry file;
  if (!find_in(folder, TD_CONFIG_FILE, s->arena, &file) || try_config(&file, config, s->arena))
    model->policy = &config->policy;
  return true;
}

/* A broken link may have led to a folder on storage that is lost. */
static bool may_be_folder(const td_entry *entry) {
  return entry->kind == TD_ENTRY_FOLDER || td_is_broken_link(entry);
}

static bool scan_model_folder(scanner *s, const char *path, td_found_model *model) {
  td_entries entries = {0};
  if (!td_folder_list(path, s->arena, &entries, s->err) || !watch_folder(s, path, &model->identity))
    return false;
  for (size_t i = 0; i < entries.count; i++) {
    td_version_source source = {model->name, .folder = entries.items[i].path, .model_folder = path};
    if (may_be_folder(&entries.items[i]) &&
        parse_version_number(entries.items[i].name, &source.number) &&
        !add_version(s, model, source))
      return false;
  }
  bool is_its_own_version =
      holds_program(&entries) || (model->versions.count == 0 && looks_like_model(&entries));
  if (is_its_own_version &&
      !add_version(s, model, (td_version_source){model->name, 1, .folder = path}))
    return false;
  sort_versions(model);
  return read_policy(s, path, model);
}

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

bool td_scan_repository(const char *path, bool for_signature, td_disk_scan *scan, td_error *err) {
  scanner s = {scan, &scan->arena, for_signature, err};
  td_entries entries = {0};
  if (!td_folder_list(path, s.arena, &entries, err) || !watch_folder(&s, path, &scan->identity))
    return false;
  for (size_t i = 0; i < entries.count; i++) {
    const td_entry *folder = &entries.items[i];
    if (may_be_folder(folder) && !td_is_leftover(folder->name) && !add_model(&s, folder))
      return false;
  }
  return true;
}

/* Also finds the name of a folder that the path calls "." or "..". */
static const char *folder_name(scanner *s, const char *path) {
  const char *name = td_path_name(path);
  if (name[strspn(name, ".")])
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
  if (!name[strspn(name, ".")])
    return td_arena_format(s->arena, s->err, "%s/..", path);
  if (name == path)
    return ".";
  return td_arena_copy(s->arena, path, td_max((size_t)(name - path) - 1, 1), s->err);
}

/* If place->folder is NAME/NUMBER, fills in the rest of the place from that. */
static bool place_by_folder_name(scanner *s, td_version_source *source) {
  const char *name = folder_name(s, source->folder);
  int64_t number;
  if (!name || !parse_version_number(name, &number))
    return name != NULL;
  source->number = number;
  return (source->model_folder = parent_of(s, source->folder)) &&
         (source->model_name = folder_name(s, source->model_folder));
}

static bool scan_program_file(scanner *s, const char *path, td_found_model *model) {
  const char *name = td_path_name(path), *folder = parent_of(s, path);
  size_t length = (size_t)(td_path_extension(path) - name);
  td_version_source source = {td_arena_copy(s->arena, name, length ? length : strlen(name), s->err),
                              1, .folder = td_is_program_name(name) ? folder : NULL,
                              .program = path};
  if (!folder || !source.model_name || (source.folder && !place_by_folder_name(s, &source)))
    return false;
  model->name = source.model_name;
  return add_version(s, model, source) &&
         (source.folder || watch_folder(s, folder, &model->identity));
}

static bool scan_named_folder(scanner *s, const char *path, td_found_model *model) {
  td_version_source source = {.folder = path};
  if (!place_by_folder_name(s, &source))
    return false;
  if (!source.model_folder)
    return (model->name = folder_name(s, path)) && scan_model_folder(s, path, model);
  model->name = source.model_name;
  return add_version(s, model, source);
}

bool td_scan_model(const char *path, bool for_signature, td_disk_scan *scan, td_error *err) {
  scanner s = {scan, &scan->arena, for_signature, err};
  size_t length = strlen(path);
  while (length > 1 && path[length - 1] == '/')
    length--;
  td_entry entry;
  td_found_model model = {0};
  if (!(path = td_arena_copy(s.arena, path, length, err)) || !td_entry_at(path, &entry, err))
    return false;
  if (td_is_broken_link(&entry))
    return td_fail(err, TD_NOT_FOUND, "%s is a broken link", path);
  scan->identity = entry.identity;
  bool ok = entry.kind == TD_ENTRY_FOLDER ? scan_named_folder(&s, path, &model)
                                          : scan_program_file(&s, path, &model);
  return ok && (model.versions.count == 0 || TD_PUSH(s.arena, &scan->models, model, err));
}
