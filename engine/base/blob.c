#include "engine/base/blob.h"

#include <pthread.h>

#include "engine/base/common.h"

_Static_assert(sizeof(td_blob) <= TD_ALIGNMENT, "a blob's fields must fit ahead of its data");

/* Guards all weak references, and the blobs' lists of them. Nothing is called with it held. */
static pthread_mutex_t weak_lock = PTHREAD_MUTEX_INITIALIZER;

td_blob *td_blob_create(size_t size, td_error *err) {
  static _Atomic uint64_t last_id;
  /* The blob's fields take the first aligned unit of the allocation. */
  td_blob *blob = td_memory_alloc(td_min(size, SIZE_MAX - TD_ALIGNMENT) + TD_ALIGNMENT, err);
  if (!blob)
    return NULL;
  blob->data = (char *)blob + TD_ALIGNMENT;
  blob->size = size;
  blob->id = ++last_id;
  atomic_init(&blob->references, 1);
  blob->tally = 0;
  blob->adopted = NULL;
  blob->discards_pages = false;
  blob->weak_references = NULL;
  return blob;
}

td_blob *td_blob_adopt(void *memory, size_t size, td_error *err) {
  td_blob *blob = td_blob_create(0, err);
  if (!blob)
    return NULL;
  blob->data = blob->adopted = memory;
  blob->size = size;
  return blob;
}

td_blob *td_blob_retain(td_blob *blob) {
  blob->references++;
  return blob;
}

static void clear_weak_references(td_blob *blob) {
  pthread_mutex_lock(&weak_lock);
  for (td_weak_blob *weak = blob->weak_references; weak; weak = weak->next)
    weak->blob = NULL;
  pthread_mutex_unlock(&weak_lock);
}

void td_blob_release(td_blob *blob) {
  if (!blob || --blob->references > 0)
    return;
  clear_weak_references(blob);
  if (blob->discards_pages)
    td_memory_discard(blob->data, blob->size);
  td_memory_free(blob->adopted);
  td_memory_free(blob);
}

static void unlink_from_blob(const td_weak_blob *weak) {
  td_weak_blob **link = &weak->blob->weak_references;
  while (*link != weak)
    link = &(*link)->next;
  *link = weak->next;
}

void td_weak_blob_set(td_weak_blob *weak, td_blob *blob) {
  pthread_mutex_lock(&weak_lock);
  if (weak->blob)
    unlink_from_blob(weak);
  weak->blob = blob;
  if (blob) {
    weak->next = blob->weak_references;
    blob->weak_references = weak;
  }
  pthread_mutex_unlock(&weak_lock);
}

/* A blob without references is being freed by a thread that has yet to get the lock. */
static bool retain_unless_released(td_blob *blob) {
  size_t references = blob->references;
  while (references > 0)
    if (atomic_compare_exchange_weak(&blob->references, &references, references + 1))
      return true;
  return false;
}

td_blob *td_weak_blob_get(td_weak_blob *weak) {
  pthread_mutex_lock(&weak_lock);
  td_blob *blob = weak->blob && retain_unless_released(weak->blob) ? weak->blob : NULL;
  pthread_mutex_unlock(&weak_lock);
  return blob;
}
