#include "engine/runtime/plan_cache.h"

#include <string.h>

bool td_plan_cache_init(td_plan_cache *cache, const td_plan_key_layout *key_layout, size_t capacity,
                        td_arena *arena, td_error *err) {
  *cache = (td_plan_cache){.key_layout = key_layout,
                           .capacity = capacity,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .plans = TD_NEW(arena, td_compiled *, capacity, err)};
  return cache->plans != NULL;
}

void td_plan_cache_free(td_plan_cache *cache) {
  for (size_t i = 0; i < cache->count; i++)
    td_compiled_release(cache->plans[i]);
}

/* Makes room at the front by moving the plans before `vacant` one place back. */
static void put_first(td_plan_cache *cache, size_t vacant, td_compiled *compiled) {
  memmove(cache->plans + 1, cache->plans, vacant * sizeof(td_compiled *));
  cache->plans[0] = compiled;
}

td_compiled *td_plan_cache_find(td_plan_cache *cache, const td_tensor *inputs) {
  td_compiled *found = NULL;
  pthread_mutex_lock(&cache->lock);
  for (size_t i = 0; !found && i < cache->count; i++)
    if (td_plan_keys_equal(cache->key_layout, cache->plans[i]->key, inputs)) {
      found = td_compiled_retain(cache->plans[i]);
      put_first(cache, i, found);
    }
  pthread_mutex_unlock(&cache->lock);
  return found;
}

void td_plan_cache_add(td_plan_cache *cache, td_compiled *compiled) {
  td_compiled *evicted = NULL;
  pthread_mutex_lock(&cache->lock);
  if (cache->count == cache->capacity)
    evicted = cache->plans[cache->count - 1];
  else
    cache->count++;
  put_first(cache, cache->count - 1, td_compiled_retain(compiled));
  pthread_mutex_unlock(&cache->lock);
  td_compiled_release(evicted);
}

void td_plan_cache_recent_inputs(td_plan_cache *cache, size_t most, td_inputs_visitor *visit,
                                 void *context) {
  pthread_mutex_lock(&cache->lock);
  for (size_t i = 0; most > 0 && i < cache->count; i++)
    if (cache->plans[i]->has_served) {
      visit(context, cache->plans[i]->key);
      most--;
    }
  pthread_mutex_unlock(&cache->lock);
}
