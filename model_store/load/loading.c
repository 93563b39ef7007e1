#include "model_store/load/loading.h"

#include <string.h>

#include "engine/base/error.h"

enum { QUICKLY_HASHED_SIZE = 1 << 20 }; /* a larger main file's digest is left for the background */

const char *td_loading_keep_text(td_loading *loading, const char *text) {
  return td_arena_format(&loading->result->arena, loading->err, "%s", text);
}

const void *td_loading_old_servable(const td_loading *loading) {
  const td_loaded_version *old = loading->options.would_replace;
  return old && old->kind == loading->result->kind ? old->servable : NULL;
}

/* ---- Files ----------------------------------------------------------------------------------- */

static bool check_regular(const td_entry *file, td_error *err) {
  return file->kind != TD_ENTRY_OTHER ||
         td_fail(err, TD_INVALID, "%s is a broken link, or not a regular file", file->path);
}

static bool is_optional(const td_inventory *inventory, const char *name) {
  const td_kind_file *listed = td_find_kind_file(inventory, name);
  if (listed)
    return listed->role != TD_ROLE_MAIN;
  return strcmp(name, TD_CONFIG_FILE) == 0 || strcmp(name, TD_SAMPLES_FOLDER) == 0 ||
         td_is_sample(name);
}

bool td_loading_open_files(td_loading *loading) {
  const td_loader *loader = loading->loader;
  td_inventory *inventory = &loading->inventory;
  if (!td_inventory_take(inventory, loading->source, td_loader_scan_options(loader),
                         &loading->scratch, loading->err) ||
      !td_package_open(&loading->package, loading->source, inventory, loader->keyring,
                       &loading->scratch, loading->err))
    return false;
  for (size_t i = 0; loading->source->folder && i < inventory->files.count; i++) {
    const td_entry *file = &inventory->files.items[i];
    if (is_optional(inventory, file->name) && !check_regular(file, loading->err))
      return false;
  }
  return true;
}

const td_entry *td_loading_own_file(const td_loading *loading, const char *name) {
  return loading->source->folder ? td_find_file(&loading->package.files, name) : NULL;
}

bool td_loading_find_outer_file(td_loading *loading, const char *name, td_entry *file,
                                bool *exists) {
  const char *folder = loading->source->model_folder;
  *exists = false;
  if (!folder)
    return true;
  const char *path = td_arena_format(&loading->scratch, loading->err, "%s/%s", folder, name);
  if (!path || !td_entry_at(path, file, loading->err))
    return loading->err->status == TD_NOT_FOUND;
  *exists = file->kind == TD_ENTRY_FILE;
  return check_regular(file, loading->err);
}

static void set_digest_if_cheap(td_loading *loading, const td_entry *file, td_bytes bytes) {
  bool can_be_read_again = file->kind == TD_ENTRY_FILE; /* a pipe cannot */
  if (loading->package.signer) {
    td_version_set_digest(loading->result, td_package_digest(&loading->package, file));
  } else if (bytes.size <= QUICKLY_HASHED_SIZE || !can_be_read_again) {
    td_digest digest = td_digest_of(bytes.data, bytes.size);
    td_version_set_digest(loading->result, &digest);
  }
}

bool td_loading_read_main(td_loading *loading, const td_entry *file, td_bytes *bytes) {
  const char *path = td_loading_keep_text(loading, file->path);
  if (!path)
    return false;
  loading->result->main_file = (td_entry){.path = path, .stamp = file->stamp, .size = file->size};
  size_t limit = loading->loader->settings.max_program_size;
  if (!td_package_read(&loading->package, file, limit, bytes, loading->err)) {
    if (loading->err->status == TD_LIMIT)
      loading->err->setting = TD_SETTING_MAX_PROGRAM_SIZE;
    return false;
  }
  set_digest_if_cheap(loading, file, *bytes);
  return true;
}

/* ---- Notices --------------------------------------------------------------------------------- */

bool td_loading_notice(td_loading *loading, const char *subject, const char *text) {
  const char *notice = td_arena_format(&loading->scratch, loading->err, "%s %s", subject, text);
  return notice && TD_PUSH(&loading->scratch, &loading->config.notices, notice, loading->err);
}

bool td_loading_notice_file(td_loading *loading, const char *name, const char *text) {
  td_entry outer;
  bool has_outer;
  if (!td_loading_find_outer_file(loading, name, &outer, &has_outer))
    return false;
  const td_entry *own = td_loading_own_file(loading, name);
  if (own)
    return td_loading_notice(loading, own->path, text);
  return !has_outer || td_loading_notice(loading, outer.path, text);
}
