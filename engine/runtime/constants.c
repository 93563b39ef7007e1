#include "engine/runtime/constants.h"

typedef struct td_cached_constant {
  td_fingerprint key;
  td_weak_blob blob;
  td_blob *held; /* for the running compile, which counts on finding it again */
} cached_constant;

static td_blob *hold(cached_constant *entry) {
  if (!entry->held)
    entry->held = td_weak_blob_get(&entry->blob);
  return entry->held;
}

static void let_go(cached_constant *entry) {
  td_blob_release(entry->held);
  entry->held = NULL;
}

td_blob *td_constants_find(td_constants *cache, td_fingerprint key, size_t size) {
  cached_constant *entry = td_table_get(&cache->by_key, &key, sizeof key);
  td_blob *blob = entry ? hold(entry) : NULL;
  return blob && (size == TD_ANY_SIZE || blob->size == size) ? blob : NULL;
}

static cached_constant *add_entry(td_constants *cache, td_fingerprint key, td_error *err) {
  cached_constant *entry = TD_NEW(&cache->arena, cached_constant, 1, err);
  if (!entry)
    return NULL;
  entry->key = key;
  bool ok = TD_PUSH(&cache->arena, &cache->entries, entry, err) &&
            td_table_put(&cache->by_key, &cache->arena, &entry->key, sizeof key, entry, err);
  return ok ? entry : NULL;
}

bool td_constants_add(td_constants *cache, td_fingerprint key, td_blob *blob, td_error *err) {
  cached_constant *entry = add_entry(cache, key, err);
  if (!entry)
    return false;
  td_weak_blob_set(&entry->blob, blob);
  entry->held = td_blob_retain(blob);
  return true;
}

/* Allocating may evict the plan that holds the blob, so the blob is not held meanwhile. */
static bool copy_entry(td_constants *cache, cached_constant *old) {
  cached_constant *copy = add_entry(cache, old->key, &(td_error){0});
  if (!copy)
    return false;
  td_weak_blob_set(&copy->blob, hold(old));
  let_go(old);
  return true;
}

static bool is_in_use(cached_constant *entry) {
  bool is_alive = hold(entry) != NULL;
  let_go(entry);
  return is_alive;
}

/* An arena cannot free one entry, so this builds another cache of those that are still in use. If
 * memory runs out on the way, the empty entries stay until the next time. */
void td_constants_trim(td_constants *cache) {
  for (size_t i = 0; i < cache->entries.count; i++)
    let_go(cache->entries.items[i]);
  td_constants kept = {0};
  for (size_t i = 0; i < cache->entries.count; i++) {
    cached_constant *old = cache->entries.items[i];
    if (is_in_use(old) && !copy_entry(&kept, old)) {
      td_constants_free(&kept);
      return;
    }
  }
  td_constants_free(cache);
  *cache = kept;
}

void td_constants_free(td_constants *cache) {
  for (size_t i = 0; i < cache->entries.count; i++) {
    td_weak_blob_set(&cache->entries.items[i]->blob, NULL);
    let_go(cache->entries.items[i]);
  }
  td_arena_free(&cache->arena);
  *cache = (td_constants){0};
}
