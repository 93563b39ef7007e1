#include "engine/base/blob.h"

#include "engine/base/common.h"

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

void td_blob_release(td_blob *blob) {
  if (!blob || --blob->references > 0)
    return;
  td_memory_free(blob->adopted);
  td_memory_free(blob);
}
