#include "engine/runtime/plan_cache.h"

#include <string.h>

/* A plan goes by itself only if it has been idle this long, and has this much memory of its own. */
static const uint64_t longest_idle_ns = UINT64_C(30000000000);
enum { LARGE_PLAN_BYTES = 4 << 20 };

bool td_plan_cache_init(td_plan_cache *cache, const td_plan_key_layout *key_layout, size_t capacity,
                        td_arena *arena, td_error *err) {
  *cache = (td_plan_cache){.key_layout = key_layout,
                           .in_budget.kind = TD_CACHED_PLAN,
                           .capacity = capacity,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .plans = TD_NEW(arena, td_compiled *, capacity, err)};
  return cache->plans != NULL;
}

void td_plan_cache_free(td_plan_cache *cache) {
  if (cache->in_budget.methods)
    td_cache_unregister(&cache->in_budget);
  for (size_t i = 0; i < cache->count; i++)
    td_compiled_release(cache->plans[i]);
}

/* Makes room at the front by moving the plans before `vacant` one place back. */
static void put_first(td_plan_cache *cache, size_t vacant, td_compiled *compiled) {
  memmove(cache->plans + 1, cache->plans, vacant * sizeof(td_compiled *));
  cache->plans[0] = compiled;
  compiled->used_ns = td_cache_use_ns();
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
  if (evicted)
    td_cache_count_eviction(&cache->in_budget);
  td_compiled_release(evicted);
}

/* ---- For the budget -------------------------------------------------------------------------- */

/* Call these four with the lock held, which keeps an idle plan idle. */
static bool is_idle(const td_compiled *compiled) {
  return compiled->references == 1;
}

/* What evicting the idle ones among these plans would free. */
static size_t freeable_bytes(td_compiled *const *plans, size_t count) {
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++)
    if (is_idle(plans[i]))
      bytes += td_arena_tally(&plans[i]->owner->store->arena);
  for (size_t i = 0; i < count; i++)
    td_arena_end_tally(&plans[i]->owner->store->arena);
  return bytes;
}

/* cache->count if there is none. */
static size_t find_oldest_idle(const td_plan_cache *cache) {
  for (size_t i = cache->count; i-- > 0;)
    if (is_idle(cache->plans[i]))
      return i;
  return cache->count;
}

static td_compiled *evict(td_plan_cache *cache, size_t index) {
  td_compiled *evicted = cache->plans[index];
  cache->count--;
  memmove(cache->plans + index, cache->plans + index + 1,
          (cache->count - index) * sizeof(td_compiled *));
  td_cache_count_eviction(&cache->in_budget);
  return evicted;
}

static size_t idle_bytes(td_cache *in_budget) {
  td_plan_cache *cache = (td_plan_cache *)in_budget;
  pthread_mutex_lock(&cache->lock);
  size_t bytes = freeable_bytes(cache->plans, cache->count);
  pthread_mutex_unlock(&cache->lock);
  return bytes;
}

static uint64_t oldest_use_ns(td_cache *in_budget) {
  td_plan_cache *cache = (td_plan_cache *)in_budget;
  pthread_mutex_lock(&cache->lock);
  size_t oldest = find_oldest_idle(cache);
  uint64_t used_ns = oldest < cache->count ? cache->plans[oldest]->used_ns : UINT64_MAX;
  pthread_mutex_unlock(&cache->lock);
  return used_ns;
}

static void evict_oldest(td_cache *in_budget) {
  td_plan_cache *cache = (td_plan_cache *)in_budget;
  pthread_mutex_lock(&cache->lock);
  size_t oldest = find_oldest_idle(cache);
  td_compiled *evicted = oldest < cache->count ? evict(cache, oldest) : NULL;
  pthread_mutex_unlock(&cache->lock);
  td_compiled_release(evicted);
}

/* The latest plan stays, so that a model with few requests does not compile for each. */
static td_compiled *evict_one_stale(td_plan_cache *cache, uint64_t now_ns) {
  td_compiled *evicted = NULL;
  pthread_mutex_lock(&cache->lock);
  for (size_t i = cache->count; !evicted && i-- > 1;) {
    td_compiled *compiled = cache->plans[i];
    if (compiled->is_never_trimmed || !is_idle(compiled) ||
        compiled->used_ns + longest_idle_ns > now_ns)
      continue;
    if (freeable_bytes(&compiled, 1) < LARGE_PLAN_BYTES)
      compiled->is_never_trimmed = true;
    else
      evicted = evict(cache, i);
  }
  pthread_mutex_unlock(&cache->lock);
  return evicted;
}

static void trim(td_cache *in_budget, uint64_t now_ns) {
  td_plan_cache *cache = (td_plan_cache *)in_budget;
  for (td_compiled *stale = evict_one_stale(cache, now_ns); stale;
       stale = evict_one_stale(cache, now_ns))
    td_compiled_release(stale);
}

void td_plan_cache_register(td_plan_cache *cache) {
  static const td_cache_methods methods = {idle_bytes, oldest_use_ns, evict_oldest, trim};
  cache->in_budget.methods = &methods;
  td_cache_register(&cache->in_budget);
}
