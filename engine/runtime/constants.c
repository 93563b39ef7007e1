#include "engine/runtime/constants.h"

typedef struct td_cached_constant {
  td_fingerprint key;
  td_blob *blob;
} cached_constant;

td_blob *td_constants_find(const td_constants *cache, td_fingerprint key, size_t size) {
  const cached_constant *found = td_table_get(&cache->by_key, &key, sizeof key);
  return found && found->blob->size == size ? found->blob : NULL;
}

bool td_constants_add(td_constants *cache, td_fingerprint key, td_blob *blob, td_error *err) {
  cached_constant *added = TD_NEW(&cache->arena, cached_constant, 1, err);
  if (!added || !td_arena_hold(&cache->arena, blob, err))
    return false;
  *added = (cached_constant){key, blob};
  return TD_PUSH(&cache->arena, &cache->entries, added, err) &&
         td_table_put(&cache->by_key, &cache->arena, &added->key, sizeof key, added, err);
}

/* An arena cannot free one entry, so this builds another cache of those that are still in use. If
 * memory runs out on the way, the cache stays as it was. */
void td_constants_trim(td_constants *cache) {
  td_constants kept = {0};
  for (size_t i = 0; i < cache->entries.count; i++) {
    const cached_constant *old = cache->entries.items[i];
    bool is_in_use = old->blob->references > 1;
    if (is_in_use && !td_constants_add(&kept, old->key, old->blob, &(td_error){0})) {
      td_constants_free(&kept);
      return;
    }
  }
  td_constants_free(cache);
  *cache = kept;
}

void td_constants_free(td_constants *cache) {
  td_arena_free(&cache->arena);
  *cache = (td_constants){0};
}
