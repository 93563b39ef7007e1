/* A model's plans, by their keys. When it is full, the least recently used is evicted, and is freed
 * once its runs have ended. Callable from any thread, and never waits for long. */
#ifndef TD_RUNTIME_PLAN_CACHE_H
#define TD_RUNTIME_PLAN_CACHE_H

#include <pthread.h>

#include "engine/base/budget.h"
#include "engine/runtime/compiled.h"

typedef struct {
  td_cache in_budget; /* its methods are NULL unless it is registered */
  const td_plan_key_layout *key_layout;
  size_t capacity;
  pthread_mutex_t lock; /* guards the rest */
  td_compiled **plans;  /* most recently used first */
  size_t count;
} td_plan_cache;

/* Borrows key_layout, and room in arena, until the cache is freed. capacity is at least 1. */
TD_NODISCARD bool td_plan_cache_init(td_plan_cache *cache, const td_plan_key_layout *key_layout,
                                     size_t capacity, td_arena *arena, td_error *err);
void td_plan_cache_free(td_plan_cache *cache); /* accepts a zeroed struct */

/* From now on the memory budget may evict plans that no request holds, and large ones go when they
 * have long been idle. The cache must not move. */
void td_plan_cache_register(td_plan_cache *cache);

/* NULL, or the plan for these inputs with a reference for the caller. */
td_compiled *td_plan_cache_find(td_plan_cache *cache, const td_tensor *inputs);

/* Takes a reference of its own. The plan's key must not be in the cache yet. */
void td_plan_cache_add(td_plan_cache *cache, td_compiled *compiled);

#endif
