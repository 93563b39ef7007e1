/* Lists folders, following symbolic links. Callable from any thread. */
#ifndef TD_MODEL_STORE_DISK_FOLDER_H
#define TD_MODEL_STORE_DISK_FOLDER_H

#include <sys/stat.h>

#include "engine/base/hash.h"

typedef struct {
  const char *name; /* from the listed folder, such as "samples/x.npy" */
  const char *path;
  enum { TD_ENTRY_FILE, TD_ENTRY_FOLDER, TD_ENTRY_OTHER } kind; /* a broken link is "other" */
  bool is_link;
  td_fingerprint stamp;       /* changes whenever a file's contents may have */
  td_fingerprint write_stamp; /* the same, but blind to a new owner, mode or hard link */
  td_fingerprint identity; /* tells it from another that takes its name; zero for a broken link */
  uint64_t size;
  int64_t written_secs, placed_secs; /* its modification time and its change time */
} td_entry;

typedef TD_LIST(td_entry) td_entries;

/* Adds a folder's entries, sorted by name. Those that start with "..", which are Kubernetes'
 * bookkeeping, are left out. A missing folder fails with TD_NOT_FOUND. */
TD_NODISCARD bool td_folder_list(const char *path, td_arena *arena, td_entries *entries,
                                 td_error *err);

/* The same for only the names that match a shell pattern. */
TD_NODISCARD bool td_folder_list_matching(const char *path, const char *pattern, td_arena *arena,
                                          td_entries *entries, td_error *err);

typedef struct {
  const char *name;
  /* A listing or a file event gave this name, so it is safe in a path. Any other is only compared
   * with the names in the folder, which takes a pass over them. */
  bool was_listed;
} td_sought_name;

/* Adds the folder's entry of one name, if it has one. */
TD_NODISCARD bool td_folder_list_one(const char *path, td_sought_name sought, td_arena *arena,
                                     td_entries *entries, td_error *err);

typedef bool td_folder_filter(const void *context, const td_entry *folder);

/* Replaces each subfolder in a list with all that it holds, or drops it if enter returns false. */
TD_NODISCARD bool td_folder_expand(td_entries *entries, td_folder_filter *enter,
                                   const void *context, td_arena *arena, td_error *err);

/* Describes one path. */
TD_NODISCARD bool td_entry_at(const char *path, td_entry *entry, td_error *err);

/* Describes an entry of a folder, which may be NULL. Returns false if none can be seen. */
bool td_entry_in(const char *folder, const char *name, td_arena *arena, td_entry *entry);

bool td_is_broken_link(const td_entry *entry);

/* The entry, or the regular file, of this name in a sorted list; or NULL. */
const td_entry *td_find_entry(const td_entries *entries, const char *name);
const td_entry *td_find_file(const td_entries *entries, const char *name);

td_fingerprint td_file_stamp(const struct stat *status);

/* Whether a name is hidden, or one that editors and copying tools leave behind. */
bool td_is_leftover(const char *name);

#endif
