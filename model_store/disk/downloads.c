#include "model_store/disk/downloads.h"

#include <fnmatch.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"

typedef enum {
  CONTROL_FILE,   /* the tool fills in the file itself, and notes its progress here */
  TEMPORARY_FILE, /* the tool fills in this one, and then renames it */
  EITHER_FILE,    /* a name so common that it may be either, or just a leftover */
  BACKUP_FILE,    /* a name that people give, though a tool's random one could look the same */
} sign_kind;

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define HUB_FOLDER ".cache/huggingface/download"

/* Shell patterns, in which @ stands for the file that is meant. The first that fits counts. */
static const struct {
  const char *pattern;
  sign_kind kind;
} patterns[] = {
    {"@.20[0-9][0-9][01][0-9][0-3][0-9]", BACKUP_FILE},
    {".@.backup", BACKUP_FILE},
    {"@.aria2*", CONTROL_FILE},
    {"@.st", CONTROL_FILE}, /* axel */
    {"@.lftp-pget-status", CONTROL_FILE},
    {"@.aspx", CONTROL_FILE},
    {"@.aspera-ckpt", CONTROL_FILE},
    {"@*.part", EITHER_FILE}, /* Firefox, Transmission, scripts around wget and curl */
    {"@.part[0-9.]*", EITHER_FILE},
    {"@*.partial", EITHER_FILE}, /* rclone */
    {"@*.tmp", EITHER_FILE},
    {"@.tmp[0-9._-]*", EITHER_FILE},
    {"@.temp", EITHER_FILE},
    {"@.*download", EITHER_FILE}, /* Chrome, Safari, Opera */
    {"@.downloading", EITHER_FILE},
    {"@*.incomplete", EITHER_FILE},
    {"@.inprogress", EITHER_FILE},
    {"@.filepart", EITHER_FILE},         /* WinSCP */
    {"@.!*", EITHER_FILE},               /* qBittorrent, uTorrent, Resilio */
    {"@.bc!", EITHER_FILE},              /* BitComet */
    {"@*.gstmp", EITHER_FILE},           /* gsutil, gcloud */
    {"@._COPYING_", TEMPORARY_FILE},     /* Hadoop */
    {"@." HEX4 HEX4, TEMPORARY_FILE},    /* aws, boto3 */
    {".azDownload-*-@", TEMPORARY_FILE}, /* azcopy */
    {".in.@*", TEMPORARY_FILE},          /* lftp */
    {".syncthing.@.tmp", TEMPORARY_FILE},
    {"~syncthing~@.tmp", TEMPORARY_FILE},
    {".@*.tmp", TEMPORARY_FILE},
    {".@*.part", TEMPORARY_FILE},
    {".@.??????", TEMPORARY_FILE}, /* rsync */
    {".~tmp~/@", TEMPORARY_FILE},
    {".rsync-partial/@", TEMPORARY_FILE},
};

/* These do not say which file they will be. It is taken to be the weights, whose absence a load
 * would not notice otherwise. */
static const char *const nameless_patterns[] = {
    "Unconfirmed *.crdownload", "weights.*.safetensors.part", HUB_FOLDER "/*.incomplete"};

/* rsync keeps unfinished files in these, inside the folder that they are meant for. */
static const char *const rsync_folders[] = {".~tmp~", ".rsync-partial"};

typedef struct {
  td_entry entry;
  sign_kind kind;
  const char *folder, *file; /* what it is a sign for */
  td_file_role role;         /* of that file */
} download_sign;

typedef struct {
  const td_version_source *source;
  const td_kind_files *files;
  const td_config *config;
  TD_LIST(download_sign) signs;
  td_arena arena;
  td_error *err;
} sign_search;

/* ---- Finding the signs ----------------------------------------------------------------------- */

static bool is_sign_for(const char *name, const char *file, sign_kind *kind) {
  const char *found = strstr(name, file);
  if (!found)
    return false;
  char marked[512];
  snprintf(marked, sizeof marked, "%.*s@%s", (int)(found - name), name, found + strlen(file));
  for (size_t i = 0; i < TD_COUNT_OF(patterns); i++)
    if (fnmatch(patterns[i].pattern, marked, FNM_CASEFOLD) == 0) {
      *kind = patterns[i].kind;
      return *kind != BACKUP_FILE;
    }
  return false;
}

static bool consider(sign_search *s, const char *folder, const td_entry *entry, const char *file,
                     td_file_role role) {
  download_sign found = {*entry, .folder = folder, .file = file, .role = role};
  if (!file || !is_sign_for(entry->name, file, &found.kind))
    return true;
  return TD_PUSH(&s->arena, &s->signs, found, s->err);
}

/* The files that may lie in the model's folder as well as in the version's. */
static bool consider_for_config(sign_search *s, const char *folder, const td_entry *entry) {
  const td_tensor_configs *outputs = &s->config->outputs;
  for (size_t i = 0; i < outputs->tensors.count; i++)
    if (!consider(s, folder, entry, outputs->tensors.items[i].label_filename, TD_ROLE_OTHER))
      return false;
  return consider(s, folder, entry, TD_CONFIG_FILE, TD_ROLE_OTHER);
}

/* A sample's name is not known, so it may start wherever a tool's prefix could end. */
static bool consider_for_sample(sign_search *s, const td_entry *entry) {
  td_entry beside = *entry;
  beside.name = td_path_name(entry->path);
  const char *name = beside.name, *extension = strstr(name, ".npy");
  const char *folder =
      td_arena_copy(&s->arena, entry->path, (size_t)(name - entry->path) - 1, s->err);
  for (const char *start = name; folder && extension && start < extension; start++) {
    if (*start == '.' || (start > name && !strchr(".-~", start[-1])))
      continue;
    const char *file =
        td_arena_format(&s->arena, s->err, "%.*s.npy", (int)(extension - start), start);
    if (!file || !consider(s, folder, &beside, file, TD_ROLE_OTHER))
      return false;
  }
  return folder != NULL;
}

static bool is_nameless(const td_entry *entry) {
  for (size_t i = 0; i < TD_COUNT_OF(nameless_patterns); i++)
    if (fnmatch(nameless_patterns[i], entry->name, 0) == 0)
      return true;
  return false;
}

static size_t prefix_length(const td_kind_file *file) {
  return (size_t)(td_path_name(file->name) - file->name);
}

static bool lies_in(const td_kind_file *file, const char *prefix) {
  size_t length = strlen(prefix);
  return prefix_length(file) == length && strncmp(file->name, prefix, length) == 0;
}

/* The version's folder, or a subfolder in which its kind has files. */
typedef struct {
  const char *path;
  const char *prefix; /* of those files' names, such as "" or "onnx/" */
} searched_folder;

static bool consider_for_version(sign_search *s, searched_folder folder, const td_entry *entry) {
  bool is_for_weights = is_nameless(entry);
  for (size_t i = 0; i < s->files->count; i++) {
    const td_kind_file *file = &s->files->items[i];
    const char *name = td_path_name(file->name);
    if (!lies_in(file, folder.prefix))
      continue;
    if (is_for_weights && file->role == TD_ROLE_WEIGHTS)
      return TD_PUSH(&s->arena, &s->signs,
                     ((download_sign){*entry, TEMPORARY_FILE, folder.path, name, file->role}),
                     s->err);
    if (!consider(s, folder.path, entry, name, file->role))
      return false;
  }
  return *folder.prefix || consider_for_config(s, folder.path, entry);
}

static bool is_any_but_leftover(const void *context, const td_entry *folder) {
  (void)context;
  return !td_is_leftover(td_path_name(folder->path));
}

static bool search_samples(sign_search *s) {
  td_entries files = {0};
  td_entry samples;
  if (!td_entry_in(s->source->folder, TD_SAMPLES_FOLDER, &s->arena, &samples))
    return true;
  bool ok = TD_PUSH(&s->arena, &files, samples, s->err) &&
            td_folder_expand(&files, is_any_but_leftover, NULL, &s->arena, s->err);
  for (size_t i = 0; ok && i < files.count; i++)
    ok = consider_for_sample(s, &files.items[i]);
  return ok;
}

/* Searches parent/name, in which a tool keeps what is meant for folder. It may be closed to the
 * server, which must not keep the version from loading. */
static bool search_tool_folder(sign_search *s, searched_folder folder, const char *parent,
                               const char *name) {
  td_entries entries = {0};
  td_error ignored;
  const char *path = td_arena_format(&s->arena, s->err, "%s/%s", parent, name);
  if (!path)
    return false;
  if (!td_folder_list(path, &s->arena, &entries, &ignored))
    return true;
  for (size_t i = 0; i < entries.count; i++) {
    td_entry *entry = &entries.items[i];
    entry->name = entry->path + strlen(parent) + 1;
    if (!consider_for_version(s, folder, entry))
      return false;
  }
  return true;
}

static bool search_folder(sign_search *s, searched_folder folder) {
  td_entries entries = {0};
  bool ok = td_folder_list_matching(folder.path, "*.*", &s->arena, &entries, s->err);
  for (size_t i = 0; ok && i < entries.count; i++)
    ok = consider_for_version(s, folder, &entries.items[i]);
  for (size_t i = 0; ok && i < TD_COUNT_OF(rsync_folders); i++)
    ok = search_tool_folder(s, folder, folder.path, rsync_folders[i]);
  if (!ok)
    return false;
  const char *in_hub = td_arena_format(&s->arena, s->err, HUB_FOLDER "/%s", folder.prefix);
  return in_hub && search_tool_folder(s, folder, s->source->folder, in_hub);
}

/* Searches the subfolder of one of the kind's files, unless an earlier file has led there. */
static bool search_subfolder_of(sign_search *s, const td_kind_file *file) {
  int length = (int)prefix_length(file);
  searched_folder folder = {
      td_arena_format(&s->arena, s->err, "%s/%.*s", s->source->folder, length - 1, file->name),
      td_arena_format(&s->arena, s->err, "%.*s", length, file->name)};
  if (!folder.path || !folder.prefix)
    return false;
  for (const td_kind_file *earlier = s->files->items; earlier < file; earlier++)
    if (lies_in(earlier, folder.prefix))
      return true;
  return search_folder(s, folder) || s->err->status == TD_NOT_FOUND;
}

static bool search_version_folder(sign_search *s) {
  if (!search_folder(s, (searched_folder){s->source->folder, ""}))
    return false;
  for (size_t i = 0; i < s->files->count; i++) {
    const td_kind_file *file = &s->files->items[i];
    if (!lies_in(file, "") && !search_subfolder_of(s, file))
      return false;
  }
  return search_samples(s);
}

/* A version that was named by its own path may lie in a folder that cannot be listed. */
static bool search_model_folder(sign_search *s) {
  const char *folder = s->source->model_folder;
  td_entries entries = {0};
  td_error ignored;
  if (!folder || !td_folder_list_matching(folder, "*.*", &s->arena, &entries, &ignored))
    return true;
  for (size_t i = 0; i < entries.count; i++)
    if (!consider_for_config(s, folder, &entries.items[i]))
      return false;
  return true;
}

/* The control file of a lone file, or of a torrent's whole folder. path may be NULL. */
static bool search_beside(sign_search *s, const char *path) {
  static const char *const suffixes[] = {".aria2", ".st", ".lftp-pget-status"};
  for (size_t i = 0; path && i < TD_COUNT_OF(suffixes); i++) {
    download_sign found = {.kind = CONTROL_FILE, .file = td_path_name(path)};
    td_error ignored;
    const char *control = td_arena_format(&s->arena, s->err, "%s%s", path, suffixes[i]);
    if (!control)
      return false;
    bool exists = td_entry_at(control, &found.entry, &ignored);
    if (exists && !TD_PUSH(&s->arena, &s->signs, found, s->err))
      return false;
  }
  return true;
}

static bool find_signs(sign_search *s) {
  const td_version_source *source = s->source;
  if (!source->folder)
    return search_beside(s, source->file);
  return search_version_folder(s) && search_model_folder(s) && search_beside(s, source->folder) &&
         search_beside(s, source->model_folder);
}

td_fingerprint td_stamp_downloads(const td_version_source *source, const td_kind_files *files,
                                  const td_config *config) {
  td_error ignored; /* a load meets the same error */
  sign_search s = {source, files, config, .err = &ignored};
  td_fingerprint stamp = {0};
  bool ok = find_signs(&s);
  for (size_t i = 0; ok && i < s.signs.count; i++)
    td_fingerprint_add_bytes(&stamp, &s.signs.items[i].entry.stamp, sizeof(td_fingerprint));
  td_arena_free(&s.arena);
  return stamp;
}

/* ---- Telling a download from a leftover ------------------------------------------------------ */

/* A piece that has not come yet reads as zeros. */
static bool has_block_of_zeros(const char *path) {
  static const char zeros[4096];
  char block[sizeof zeros];
  FILE *file = fopen(path, "re");
  if (!file)
    return false;
  bool found = false;
  while (!found && fread(block, sizeof block, 1, file) == 1)
    found = memcmp(block, zeros, sizeof block) == 0;
  fclose(file);
  return found;
}

/* The first of the kind's files with this role that exists. */
static bool find_by_role(sign_search *s, td_file_role role, td_entry *found) {
  for (size_t i = 0; i < s->files->count; i++) {
    const td_kind_file *file = &s->files->items[i];
    if (file->role == role && td_entry_in(s->source->folder, file->name, &s->arena, found))
      return true;
  }
  return false;
}

/* The weights for a main file, and the main file for weights. */
static bool find_other_half(sign_search *s, td_file_role role, td_entry *found) {
  if (role == TD_ROLE_OTHER)
    return false;
  return find_by_role(s, role == TD_ROLE_MAIN ? TD_ROLE_WEIGHTS : TD_ROLE_MAIN, found);
}

/* Whether file is older than both its replacement and the other half of its pair. It must be so by
 * more than a second, since a folder may have been copied whole, leftovers and all. */
static bool is_half_replaced(const td_entry *file, const td_entry *replacement,
                             const td_entry *other_half) {
  return replacement->written_secs > file->placed_secs + 1 &&
         other_half->placed_secs > file->placed_secs + 1;
}

static bool shows_download(sign_search *s, const download_sign *found) {
  if (found->kind == CONTROL_FILE)
    return true;
  td_entry file, other_half;
  /* A main file under any of its names will do. */
  bool exists = found->role == TD_ROLE_MAIN
                    ? find_by_role(s, TD_ROLE_MAIN, &file)
                    : td_entry_in(found->folder, found->file, &s->arena, &file);
  if (!exists || file.size == 0) /* Firefox keeps the name with an empty file */
    return true;
  bool has_other_half = find_other_half(s, found->role, &other_half);
  if (has_other_half && is_half_replaced(&file, &found->entry, &other_half))
    return true;
  return found->kind == EITHER_FILE && has_block_of_zeros(file.path);
}

bool td_check_downloads(const td_version_source *source, const td_kind_files *files,
                        const td_config *config, td_error *err) {
  sign_search s = {source, files, config, .err = err};
  bool ok = find_signs(&s);
  for (size_t i = 0; ok && i < s.signs.count; i++)
    if (shows_download(&s, &s.signs.items[i]))
      ok = td_fail(err, TD_CANCELLED,
                   "held back: %s shows that the download of %s is unfinished; finish it, or "
                   "delete that file if it is only a leftover",
                   s.signs.items[i].entry.path, s.signs.items[i].file);
  td_arena_free(&s.arena);
  return ok;
}
