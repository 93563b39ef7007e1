#include "model_store/disk/watcher.h"

#include <stdlib.h>
#include <string.h>

typedef struct td_watch {
  uv_fs_event_t handle;
  td_watcher *watcher;
  struct td_watch *next;
  td_fingerprint identity;
  char path[];
} watch;

static void on_event(uv_fs_event_t *handle, const char *name, int events, int status) {
  (void)events;
  (void)status;
  const watch *source = handle->data;
  source->watcher->changed(source->watcher->context, source->identity, name);
}

static void free_watch(uv_handle_t *handle) {
  free(handle->data);
}

static void add_watch(td_watcher *watcher, const td_entry *folder) {
  size_t size = strlen(folder->path) + 1;
  watch *added = malloc(sizeof *added + size);
  if (!added)
    return;
  *added = (watch){.watcher = watcher, .next = watcher->watches, .identity = folder->identity};
  memcpy(added->path, folder->path, size);
  uv_fs_event_init(watcher->loop, &added->handle);
  added->handle.data = added;
  uv_fs_event_start(&added->handle, on_event, added->path, 0);
  watcher->watches = added;
}

void td_watcher_update(td_watcher *watcher, const td_entries *folders) {
  td_arena arena = {0};
  td_table unwatched = {0};
  td_error ignored;
  for (size_t i = 0; i < folders->count; i++) {
    td_entry *folder = &folders->items[i];
    if (!td_table_put(&unwatched, &arena, folder->path, strlen(folder->path), folder, &ignored))
      break;
  }
  for (watch **link = &watcher->watches; *link;) {
    watch *old = *link;
    size_t length = strlen(old->path);
    const td_entry *folder = td_table_get(&unwatched, old->path, length);
    if (folder && td_fingerprint_equal(folder->identity, old->identity) &&
        td_table_put(&unwatched, &arena, folder->path, length, NULL, &ignored)) {
      link = &old->next;
      continue;
    }
    *link = old->next;
    uv_close((uv_handle_t *)&old->handle, free_watch);
  }
  for (size_t i = 0; i < folders->count; i++) {
    const td_entry *folder = &folders->items[i];
    if (td_table_get(&unwatched, folder->path, strlen(folder->path)) == folder)
      add_watch(watcher, folder);
  }
  td_arena_free(&arena);
}
