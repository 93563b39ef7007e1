/* File events for a changing set of folders. They only hasten a rescan, so a folder that cannot be
 * watched is no error. Everything here runs on the loop's thread. */
#ifndef TD_MODEL_STORE_DISK_WATCHER_H
#define TD_MODEL_STORE_DISK_WATCHER_H

#include <uv.h>

#include "model_store/disk/folder.h"

typedef struct {
  uv_loop_t *loop;
  /* folder is the identity of a watched folder, and name that of its entry, or NULL. */
  void (*changed)(void *context, td_fingerprint folder, const char *name);
  void *context;
  struct td_watch *watches; /* NULL at first */
} td_watcher;

/* Watches exactly these folders from now on. An empty list frees everything. */
void td_watcher_update(td_watcher *watcher, const td_entries *folders);

#endif
