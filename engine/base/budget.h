/* The memory budget, and who gives way when it is full. Caches do so first, for anyone. Then a load
 * gives way to requests. Only after that is a request refused. Callable from any thread. */
#ifndef TD_BASE_BUDGET_H
#define TD_BASE_BUDGET_H

#include <sys/queue.h>

#include "engine/tensord.h"

/* Counts memory against the budget, and evicts from caches if it must. td_memory_alloc does this
 * itself. It may wait up to a second for a load to give way, and on a load's thread up to two. */
TD_NODISCARD bool td_budget_charge(size_t size, td_error *err);
void td_budget_refund(size_t size);

/* While this is on, the calling thread may go a little past the budget rather than be refused. It
 * is for reports, which matter most when memory is full. */
void td_budget_allow_overdraft(bool is_allowed);

/* What is free, and what the caches could give up. It asks every cache, so where the answer is
 * usually yes, td_budget_has_room is quicker. */
size_t td_budget_available(void);
bool td_budget_has_room(size_t size);

/* ---- Caches ---------------------------------------------------------------------------------- */

/* Holds items that can be rebuilt. An item is idle while nothing but the cache holds it.
 *
 * These functions are called from whichever thread needs memory, one at a time. So they must not
 * allocate, and nor may any code that holds a lock which they take. */
typedef struct td_cache td_cache;
typedef struct {
  size_t (*idle_bytes)(td_cache *cache);
  /* When the least recently used of its idle items was used; UINT64_MAX if it has none. */
  uint64_t (*oldest_use_ns)(td_cache *cache);
  void (*evict_oldest)(td_cache *cache);
  /* Frees what has been idle for too long to be worth keeping. */
  void (*trim)(td_cache *cache, uint64_t now_ns);
} td_cache_methods;

struct td_cache {
  const td_cache_methods *methods;
  td_cached kind;
  TAILQ_ENTRY(td_cache) link; /* the budget's */
};

/* The budget borrows the cache until it is unregistered. */
void td_cache_register(td_cache *cache);
void td_cache_unregister(td_cache *cache);

/* The time to note for an item that the calling thread uses now. */
uint64_t td_cache_use_ns(void);

void td_cache_count_eviction(const td_cache *cache);

/* Trims every cache, and gives freed memory back to the system. Call it about once a second. */
void td_budget_trim(void);

/* ---- Loads ----------------------------------------------------------------------------------- */

/* Between these two, the calling thread ranks below all others. It evicts nothing that a request
 * has just used, and once a request needs the memory that it holds, all its charges fail. */
void td_budget_begin_load(void);
void td_budget_end_load(void);

/* Whether the calling thread is a load that has come to that. Its deadlines then count as passed.
 */
bool td_load_must_give_way(void);

/* Fails if so. Requests are waiting by then, so a
 * load calls this now and then while it allocates nothing, and frees all that it holds before it
 * ends. */
TD_NODISCARD bool td_budget_check_load(td_error *err);

#endif
