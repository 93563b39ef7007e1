#include "engine/runtime/workspaces.h"

#include "engine/base/common.h"

/* Faulting a workspace in again costs a small part of one run. */
static const uint64_t longest_idle_ns = UINT64_C(5000000000);

/* A run may hold this part of the budget beyond what it needs. */
enum { MOST_WASTE_DIVISOR = 16 };

/* ---- As a cache ------------------------------------------------------------------------------ */

static size_t idle_bytes(td_cache *cache) {
  td_workspaces *spaces = (td_workspaces *)cache;
  size_t bytes = 0;
  pthread_mutex_lock(&spaces->lock);
  td_workspace *space;
  TAILQ_FOREACH(space, &spaces->idle, link) {
    bytes += sizeof *space + space->size;
  }
  pthread_mutex_unlock(&spaces->lock);
  return bytes;
}

static uint64_t oldest_use_ns(td_cache *cache) {
  td_workspaces *spaces = (td_workspaces *)cache;
  pthread_mutex_lock(&spaces->lock);
  const td_workspace *oldest = TAILQ_FIRST(&spaces->idle);
  uint64_t used_ns = oldest ? oldest->used_ns : UINT64_MAX;
  pthread_mutex_unlock(&spaces->lock);
  return used_ns;
}

static bool free_oldest(td_workspaces *spaces) {
  pthread_mutex_lock(&spaces->lock);
  td_workspace *oldest = TAILQ_FIRST(&spaces->idle);
  bool has_one = oldest != NULL;
  if (has_one)
    TAILQ_REMOVE(&spaces->idle, oldest, link);
  pthread_mutex_unlock(&spaces->lock);
  td_memory_free(oldest);
  return has_one;
}

static void evict_oldest(td_cache *cache) {
  if (free_oldest((td_workspaces *)cache))
    td_cache_count_eviction(cache);
}

static void trim(td_cache *cache, uint64_t now_ns) {
  while (oldest_use_ns(cache) < now_ns - td_min(now_ns, longest_idle_ns))
    evict_oldest(cache);
}

static const td_cache_methods methods = {idle_bytes, oldest_use_ns, evict_oldest, trim};

void td_workspaces_init(td_workspaces *spaces) {
  *spaces = (td_workspaces){.cache = {.methods = &methods, .kind = TD_CACHED_WORKSPACE},
                            .lock = PTHREAD_MUTEX_INITIALIZER};
  TAILQ_INIT(&spaces->idle);
  td_cache_register(&spaces->cache);
}

void td_workspaces_free(td_workspaces *spaces) {
  td_cache_unregister(&spaces->cache);
  while (free_oldest(spaces))
    continue;
}

/* ---- Taking and giving back ------------------------------------------------------------------ */

static td_workspace *take_idle(td_workspaces *spaces, size_t needed) {
  size_t most_waste = td_memory_budget() / MOST_WASTE_DIVISOR;
  pthread_mutex_lock(&spaces->lock);
  td_workspace *space = TAILQ_LAST(&spaces->idle, td_workspace_list);
  while (space && (space->size < needed || space->size - needed > most_waste))
    space = TAILQ_PREV(space, td_workspace_list, link);
  if (space)
    TAILQ_REMOVE(&spaces->idle, space, link);
  pthread_mutex_unlock(&spaces->lock);
  return space;
}

td_workspace *td_workspaces_take(td_workspaces *spaces, size_t needed, size_t wanted,
                                 td_error *err) {
  td_workspace *space = take_idle(spaces, needed);
  if (space)
    return space;
  free_oldest(spaces); /* so a model never has more of them than it has had runs at once */
  size_t budget = td_memory_budget();
  bool can_spare = wanted - needed <= budget / MOST_WASTE_DIVISOR &&
                   wanted < budget - td_min(budget, td_memory_in_use());
  size_t size = can_spare ? wanted : needed;
  space = td_memory_alloc(sizeof *space + size, err);
  if (space)
    space->size = size;
  return space;
}

void td_workspaces_give_back(td_workspaces *spaces, td_workspace *space) {
  space->used_ns = td_cache_use_ns();
  pthread_mutex_lock(&spaces->lock);
  TAILQ_INSERT_TAIL(&spaces->idle, space, link);
  pthread_mutex_unlock(&spaces->lock);
}
