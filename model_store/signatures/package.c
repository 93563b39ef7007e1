#include "model_store/signatures/package.h"

#include <string.h>

#include "engine/base/error.h"
#include "model_store/kinds/kind.h"

/* One for each of a package's files. The signature itself has no digest. */
struct td_file_check {
  const td_digest *digest;
  bool passed;
};

static bool is_signature(const td_entry *file) {
  return strcmp(file->name, TD_SIGNATURE_FILE) == 0;
}

static bool require_folder(const td_version_source *source, const td_servable_kind *kind,
                           td_error *err) {
  return source->folder ||
         td_fail(err, TD_INVALID,
                 "%s: a signature covers a folder, so this must be %s in a folder of its own",
                 source->file, td_kind_main_names(kind).text);
}

static bool read_manifest(const td_package *package, const td_version_source *source,
                          td_keyring *keyring, td_arena *arena, td_manifest *manifest,
                          td_error *err) {
  const td_entry *file = td_find_file(&package->files, TD_SIGNATURE_FILE);
  if (!file)
    return td_fail(err, TD_INVALID,
                   "%s is unsigned: it holds no " TD_SIGNATURE_FILE
                   ", and --trusted-key demands a signature",
                   source->folder);
  td_bytes bundle;
  if (!td_file_read(file->path, TD_MAX_BUNDLE_SIZE, &bundle, err))
    return false;
  bool ok = td_bundle_verify(bundle, keyring, arena, manifest, err);
  td_bytes_free(&bundle);
  return ok || td_wrap(err, "%s", file->path);
}

static bool match_manifest(td_package *package, const td_version_source *source,
                           const td_manifest *manifest, td_error *err) {
  const td_entries *files = &package->files;
  for (size_t i = 0; i < manifest->files.count; i++) {
    const td_signed_file *listed = &manifest->files.items[i];
    const td_entry *file = td_find_file(files, listed->name);
    if (!file)
      return td_fail(err, TD_INVALID, "%s/%s is missing, but the signature lists it",
                     source->folder, listed->name);
    package->checks[file - files->items].digest = &listed->digest;
  }
  for (size_t i = 0; i < files->count; i++)
    if (!package->checks[i].digest && !is_signature(&files->items[i]))
      return td_fail(err, TD_INVALID, "%s is not covered by the signature", files->items[i].path);
  return true;
}

bool td_package_open(td_package *package, const td_version_source *source,
                     const td_inventory *inventory, td_keyring *keyring, td_arena *arena,
                     td_error *err) {
  *package = (td_package){.files = inventory->files};
  if (!keyring)
    return true;
  td_manifest manifest = {0};
  if (!require_folder(source, inventory->kind, err) ||
      !read_manifest(package, source, keyring, arena, &manifest, err))
    return false;
  package->signer = manifest.signer;
  package->checks = TD_NEW(arena, struct td_file_check, package->files.count, err);
  return package->checks && match_manifest(package, source, &manifest, err);
}

const td_digest *td_package_digest(const td_package *package, const td_entry *file) {
  return package->checks ? package->checks[file - package->files.items].digest : NULL;
}

static bool check_digest(td_package *package, const td_entry *file, td_digest digest,
                         td_error *err) {
  struct td_file_check *check = &package->checks[file - package->files.items];
  check->passed = check->digest && memcmp(check->digest, &digest, sizeof digest) == 0;
  return check->passed ||
         td_fail(err, TD_INVALID, "%s does not match the signature: it was altered after signing",
                 file->path);
}

bool td_package_read(td_package *package, const td_entry *file, size_t limit, td_bytes *bytes,
                     td_error *err) {
  if (!td_file_read(file->path, limit, bytes, err))
    return false;
  td_digest digest;
  if (!package->checks ||
      (td_digest_bytes(*bytes, &digest, err) && check_digest(package, file, digest, err)))
    return true;
  td_bytes_free(bytes);
  return false;
}

bool td_package_check_rest(td_package *package, td_error *err) {
  for (size_t i = 0; package->checks && i < package->files.count; i++) {
    const td_entry *file = &package->files.items[i];
    if (!package->checks[i].digest || package->checks[i].passed)
      continue;
    td_digest digest;
    if (!td_digest_file(file, NULL, NULL, &digest, err) ||
        !check_digest(package, file, digest, err))
      return false;
  }
  return true;
}

/* The files that a version's signature is to cover. */
static bool list_for_signing(const td_version_source *source, const td_servable_kind *const *kinds,
                             td_arena *arena, td_entries *files, td_error *err) {
  td_inventory inventory;
  td_scan_options options = {kinds, .for_signature = true};
  if (!td_inventory_take(&inventory, source, options, arena, err) ||
      !require_folder(source, inventory.kind, err))
    return false;
  const td_entries *all = &inventory.files;
  if (inventory.kind->check_files && !inventory.kind->check_files(source, all, err))
    return false;
  for (size_t i = 0; i < all->count; i++)
    if (!is_signature(&all->items[i]) && !TD_PUSH(arena, files, all->items[i], err))
      return false;
  return true;
}

static bool write_signature(const td_version_source *source, const td_entries *files,
                            const char *key_path, const char *password, td_arena *arena,
                            td_error *err) {
  const char *subject = td_path_name(source->folder);
  const char *bundle = td_bundle_create(subject, files, key_path, password, arena, err);
  const char *path = td_arena_format(arena, err, "%s/" TD_SIGNATURE_FILE, source->folder);
  FILE *out = bundle && path ? td_file_create(path, err) : NULL;
  if (!out)
    return false;
  fputs(bundle, out);
  return td_file_finish(out, path, err);
}

bool td_package_sign(const td_version_source *source, const td_servable_kind *const *kinds,
                     const char *key_path, const char *password, size_t *file_count,
                     td_error *err) {
  td_arena arena = {0};
  td_entries files = {0};
  bool ok = list_for_signing(source, kinds, &arena, &files, err) &&
            write_signature(source, &files, key_path, password, &arena, err);
  *file_count = files.count;
  td_arena_free(&arena);
  return ok;
}
