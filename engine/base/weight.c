#include "engine/base/weight.h"

struct td_weight {
  size_t size;
  uint64_t id;
  atomic_size_t references;
  td_weak_blob bytes; /* the original, or a restored copy that a reader holds */
  /* It has one of these two. A reader looks at the stand-in only once the original has gone. */
  td_blob *original;
  td_stand_in *stand_in;
};

td_weight *td_weight_create(td_blob *bytes, td_error *err) {
  td_weight *weight = td_memory_alloc(sizeof *weight, err);
  if (!weight)
    return NULL;
  *weight = (td_weight){
      .size = bytes->size, .id = bytes->id, .references = 1, .original = td_blob_retain(bytes)};
  td_weak_blob_set(&weight->bytes, bytes);
  return weight;
}

td_weight *td_weight_retain(td_weight *weight) {
  weight->references++;
  return weight;
}

void td_weight_release(td_weight *weight) {
  if (!weight || --weight->references > 0)
    return;
  td_weak_blob_set(&weight->bytes, NULL);
  td_blob_release(weight->original);
  if (weight->stand_in)
    weight->stand_in->destroy(weight->stand_in);
  td_memory_free(weight);
}

size_t td_weight_size(const td_weight *weight) {
  return weight->size;
}

uint64_t td_weight_id(const td_weight *weight) {
  return weight->id;
}

static td_blob *restore(td_weight *weight, td_error *err) {
  td_blob *bytes = td_blob_create(weight->size, err);
  if (!bytes || !weight->stand_in->restore(weight->stand_in, bytes->data, err)) {
    td_blob_release(bytes);
    return NULL;
  }
  td_weak_blob_set(&weight->bytes, bytes);
  return bytes;
}

td_blob *td_weight_read(td_weight *weight, td_error *err) {
  td_blob *bytes = td_weak_blob_get(&weight->bytes);
  return bytes ? bytes : restore(weight, err);
}

const void *td_weight_original(const td_weight *weight) {
  return weight->original ? weight->original->data : NULL;
}

/* The original came from the heap of the thread that loaded it, where the threads that compile
 * cannot reuse it. So its pages go back to the system. */
void td_weight_replace(td_weight *weight, td_stand_in *stand_in) {
  td_blob *original = weight->original;
  weight->stand_in = stand_in;
  weight->original = NULL;
  original->discards_pages = true;
  td_blob_release(original);
}
