/* Bytes that are shared by reference count, and constant once shared. Plans hold their
 * constants as blobs, so that each goes as soon as nothing needs it.
 * Callable from any thread. */
#ifndef TD_BASE_BLOB_H
#define TD_BASE_BLOB_H

#include <stdatomic.h>

#include "engine/base/memory.h"

typedef struct {
  void *data; /* aligned to TD_ALIGNMENT */
  size_t size;
  uint64_t id; /* never reused within the process */
  atomic_size_t references;
  size_t tally;        /* see td_arena_tally */
  void *adopted;       /* data, if that is an allocation of its own */
  bool discards_pages; /* when it is freed, rather than leave them to malloc */
  struct td_weak_blob *weak_references;
} td_blob;

/* Uninitialised, with one reference. td_blob_release accepts NULL. */
td_blob *td_blob_create(size_t size, td_error *err);
/* The same around memory from td_memory_alloc, which it takes over if it succeeds. */
td_blob *td_blob_adopt(void *memory, size_t size, td_error *err);
td_blob *td_blob_retain(td_blob *blob);
/* Never allocates, and takes no lock that is held while allocating. */
void td_blob_release(td_blob *blob);

/* Finds a blob for as long as something else holds it, and is not counted in its references. A
 * zeroed struct refers to nothing. It must be set to NULL before it is moved or freed. */
typedef struct td_weak_blob {
  td_blob *blob; /* both fields are private to blob.c */
  struct td_weak_blob *next;
} td_weak_blob;

/* blob is NULL, or one that the caller holds. */
void td_weak_blob_set(td_weak_blob *weak, td_blob *blob);
/* NULL if the blob has gone. Otherwise the caller gets a reference. */
td_blob *td_weak_blob_get(td_weak_blob *weak);

#endif
