/* Bytes that are shared by reference count, and constant once shared. Weights travel as blobs
 * from the reader to the plans, so that they go as soon as nothing needs them. */
#ifndef TD_BASE_BLOB_H
#define TD_BASE_BLOB_H

#include <stdatomic.h>

#include "engine/base/memory.h"

typedef struct {
  void *data; /* aligned to TD_ALIGNMENT */
  size_t size;
  uint64_t id; /* never reused within the process */
  atomic_size_t references;
  size_t tally;  /* see td_arena_tally */
  void *adopted; /* data, if that is an allocation of its own */
} td_blob;

/* Uninitialised, with one reference. td_blob_release accepts NULL. */
td_blob *td_blob_create(size_t size, td_error *err);
/* The same around memory from td_memory_alloc, which it takes over if it succeeds. */
td_blob *td_blob_adopt(void *memory, size_t size, td_error *err);
td_blob *td_blob_retain(td_blob *blob);
void td_blob_release(td_blob *blob);

#endif
