#include "model_store/disk/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"

/* These limits also end a listing that follows a cycle of links. */
enum { MAX_DEPTH = 16, MAX_FILES = 100000 };

bool td_is_leftover(const char *name) {
  static const char *const patterns[] = {".*",        "*~",       "#*#",        "*.bak",
                                         "*.orig",    "*.swp",    "*.tmp",      "*.part",
                                         "*.partial", "__MACOSX", "lost+found", "Thumbs.db"};
  for (size_t i = 0; i < TD_COUNT_OF(patterns); i++)
    if (fnmatch(patterns[i], name, 0) == 0)
      return true;
  return false;
}

td_fingerprint td_file_stamp(const struct stat *status) {
  /* The change time catches tools that restore the modification time, such as `cp -p`. */
  const uint64_t words[] = {status->st_ino,         status->st_size,
                            status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                            status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
  td_fingerprint stamp = {0};
  td_fingerprint_add_bytes(&stamp, words, sizeof words);
  return stamp;
}

static void describe_file(td_entry *file, const struct stat *status) {
  const uint64_t words[] = {status->st_ino, status->st_size, status->st_mtim.tv_sec,
                            status->st_mtim.tv_nsec};
  td_fingerprint_add_bytes(&file->write_stamp, words, sizeof words);
  file->stamp = td_file_stamp(status);
  file->size = (uint64_t)status->st_size;
  file->written_secs = status->st_mtim.tv_sec;
  file->placed_secs = status->st_ctim.tv_sec;
}

bool td_entry_at(const char *path, td_entry *entry, td_error *err) {
  *entry = (td_entry){.name = td_path_name(path), .path = path, .kind = TD_ENTRY_OTHER};
  struct stat status;
  if (lstat(path, &status) != 0)
    return td_file_fail(err, path);
  entry->is_link = S_ISLNK(status.st_mode);
  if (entry->is_link && stat(path, &status) != 0) {
    bool is_broken = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    return is_broken || td_file_fail(err, path);
  }
  if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
    entry->kind = S_ISREG(status.st_mode) ? TD_ENTRY_FILE : TD_ENTRY_FOLDER;
  if (entry->kind == TD_ENTRY_FILE) /* a pipe's times change as it is read */
    describe_file(entry, &status);
  td_fingerprint_add(&entry->identity, status.st_dev);
  td_fingerprint_add(&entry->identity, status.st_ino);
  return true;
}

bool td_entry_in(const char *folder, const char *name, td_arena *arena, td_entry *entry) {
  td_error ignored;
  const char *path = folder ? td_arena_format(arena, &ignored, "%s/%s", folder, name) : NULL;
  return path && td_entry_at(path, entry, &ignored);
}

bool td_is_broken_link(const td_entry *entry) {
  return entry->is_link && td_fingerprint_equal(entry->identity, (td_fingerprint){0});
}

static int compare_names(const void *a, const void *b) {
  return strcmp(((const td_entry *)a)->name, ((const td_entry *)b)->name);
}

static void sort_entries(td_entries *entries) {
  if (entries->count > 1)
    qsort(entries->items, entries->count, sizeof *entries->items, compare_names);
}

/* An entry that has gone since it was listed is no error. */
static bool add_entry(const char *folder, const char *name, td_arena *arena, td_entries *entries,
                      td_error *err) {
  const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
  const char *path = td_arena_format(arena, err, "%s%s%s", folder, separator, name);
  td_entry entry;
  if (!path || !td_entry_at(path, &entry, err))
    return err->status == TD_NOT_FOUND;
  return TD_PUSH(arena, entries, entry, err);
}

static bool is_listed(const char *name, const char *pattern) {
  return strcmp(name, ".") != 0 && strncmp(name, "..", 2) != 0 && fnmatch(pattern, name, 0) == 0;
}

static bool read_entries(DIR *folder, const char *path, const char *pattern, td_arena *arena,
                         td_entries *entries, td_error *err) {
  for (;;) {
    errno = 0; /* which alone tells the end from an error */
    const struct dirent *item = readdir(folder);
    if (!item)
      return errno == 0 || td_file_fail(err, path);
    if (is_listed(item->d_name, pattern) && !add_entry(path, item->d_name, arena, entries, err))
      return false;
  }
}

bool td_folder_list(const char *path, td_arena *arena, td_entries *entries, td_error *err) {
  return td_folder_list_matching(path, "*", arena, entries, err);
}

bool td_folder_list_matching(const char *path, const char *pattern, td_arena *arena,
                             td_entries *entries, td_error *err) {
  DIR *folder = opendir(path);
  if (!folder)
    return td_file_fail(err, path);
  bool ok = read_entries(folder, path, pattern, arena, entries, err);
  closedir(folder);
  sort_entries(entries);
  return ok;
}

static bool find_name(DIR *folder, const char *path, const char *name, td_arena *arena,
                      td_entries *entries, td_error *err) {
  for (;;) {
    errno = 0;
    const struct dirent *item = readdir(folder);
    if (!item)
      return errno == 0 || td_file_fail(err, path);
    if (strcmp(item->d_name, name) == 0)
      return add_entry(path, item->d_name, arena, entries, err);
  }
}

bool td_folder_list_one(const char *path, td_sought_name sought, td_arena *arena,
                        td_entries *entries, td_error *err) {
  DIR *folder = opendir(path);
  if (!folder)
    return td_file_fail(err, path);
  bool ok = sought.was_listed ? add_entry(path, sought.name, arena, entries, err)
                              : find_name(folder, path, sought.name, arena, entries, err);
  closedir(folder);
  return ok;
}

typedef struct {
  td_folder_filter *enter;
  const void *context;
  td_entries files;
  size_t visited;
  td_arena *arena;
  td_error *err;
} tree_listing;

static bool add_tree(tree_listing *listing, const td_entry *entry, int depth) {
  if (depth > MAX_DEPTH || ++listing->visited > MAX_FILES)
    return td_fail(listing->err, TD_LIMIT,
                   "%s: a version may hold at most %d files, %d folders deep", entry->path,
                   MAX_FILES, MAX_DEPTH);
  if (entry->kind != TD_ENTRY_FOLDER)
    return TD_PUSH(listing->arena, &listing->files, *entry, listing->err);
  if (!listing->enter(listing->context, entry))
    return true;
  td_entries children = {0};
  if (!td_folder_list(entry->path, listing->arena, &children, listing->err))
    return false;
  for (size_t i = 0; i < children.count; i++) {
    td_entry child = children.items[i];
    child.name -= strlen(entry->name) + 1; /* a name is the end of its path */
    if (!add_tree(listing, &child, depth + 1))
      return false;
  }
  return true;
}

bool td_folder_expand(td_entries *entries, td_folder_filter *enter, const void *context,
                      td_arena *arena, td_error *err) {
  tree_listing listing = {.enter = enter, .context = context, .arena = arena, .err = err};
  for (size_t i = 0; i < entries->count; i++)
    if (!add_tree(&listing, &entries->items[i], 0))
      return false;
  *entries = listing.files;
  sort_entries(entries);
  return true;
}

const td_entry *td_find_entry(const td_entries *entries, const char *name) {
  td_entry key = {.name = name};
  return entries->count ? bsearch(&key, entries->items, entries->count, sizeof key, compare_names)
                        : NULL;
}

const td_entry *td_find_file(const td_entries *entries, const char *name) {
  const td_entry *found = td_find_entry(entries, name);
  return found && found->kind == TD_ENTRY_FILE ? found : NULL;
}
