#include "engine/base/budget.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "engine/base/error.h"
#include "engine/base/machine.h"
#include "engine/base/memory.h"

enum {
  LARGE_CHARGE = 1 << 20,
  OVERDRAFT_DIVISOR = 32, /* of the budget */
  WORTH_TRIMMING = 4 << 20,
  RECENT_USE_NS = 1000000000, /* a load leaves an item alone for this long after its use */
  LOAD_PATIENCE_NS = 2 * RECENT_USE_NS,
  GIVE_WAY_NS = 1000000000, /* how long requests wait for loads to free their memory */
};

static atomic_size_t budget, in_use;
static atomic_size_t recent_peak; /* of in_use, since the last td_budget_trim */
static _Atomic uint64_t evictions[TD_CACHED_COUNT];

/* Held while evicting too, so that memory on its way out is never taken for memory in use. */
static pthread_mutex_t caches_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, td_cache) caches = TAILQ_HEAD_INITIALIZER(caches);

typedef struct {
  uint64_t start_ns; /* 0 unless the thread is loading */
  size_t bytes;      /* charged since then, and not refunded */
} load_account;

static _Thread_local bool may_overdraw;
static _Thread_local load_account this_load;
static atomic_size_t loading_bytes;     /* of all loads */
static _Atomic uint64_t latest_load_ns; /* when the latest one began */
static _Atomic uint64_t loads_asked_ns; /* when they were last asked to give way */

void td_memory_set_budget(size_t bytes) {
  budget = bytes;
}

size_t td_memory_budget(void) {
  size_t unset = 0;
  if (!budget)
    atomic_compare_exchange_strong(&budget, &unset, td_machine_memory() / 10 * 9);
  return budget;
}

size_t td_memory_in_use(void) {
  return in_use;
}

uint64_t td_memory_evictions(td_cached kind) {
  return evictions[kind];
}

static size_t room_beside(size_t used) {
  size_t limit = td_min(td_memory_budget(), SIZE_MAX / 2);
  return limit - td_min(used, limit);
}

static bool charge_within(size_t size, size_t overdraft) {
  size_t used = in_use;
  do {
    if (size > room_beside(used - td_min(overdraft, used)))
      return false;
  } while (!atomic_compare_exchange_weak(&in_use, &used, used + size));
  if (used + size > recent_peak)
    recent_peak = used + size;
  return true;
}

static bool charge_if_free(size_t size) {
  return charge_within(size, 0);
}

/* ---- Caches ---------------------------------------------------------------------------------- */

void td_cache_register(td_cache *cache) {
  pthread_mutex_lock(&caches_lock);
  TAILQ_INSERT_TAIL(&caches, cache, link);
  pthread_mutex_unlock(&caches_lock);
}

void td_cache_unregister(td_cache *cache) {
  pthread_mutex_lock(&caches_lock);
  TAILQ_REMOVE(&caches, cache, link);
  pthread_mutex_unlock(&caches_lock);
}

/* The coarse clock is at most a few milliseconds behind, and much quicker to read. A load need not
 * spare what only a load has used, so that is dated back. */
uint64_t td_cache_use_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  uint64_t now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
  return now_ns - td_min(now_ns, this_load.start_ns ? RECENT_USE_NS : 0);
}

void td_cache_count_eviction(const td_cache *cache) {
  evictions[cache->kind]++;
}

/* Call these three with caches_lock held. */
static size_t count_available(void) {
  size_t bytes = 0;
  td_cache *cache;
  TAILQ_FOREACH(cache, &caches, link) {
    bytes += cache->methods->idle_bytes(cache);
  }
  size_t used = in_use;
  return room_beside(used - td_min(bytes, used));
}

static td_cache *find_least_recently_used(td_cached kind, uint64_t used_before_ns) {
  td_cache *found = NULL;
  td_cache *cache;
  TAILQ_FOREACH(cache, &caches, link) {
    uint64_t used_ns = cache->kind == kind ? cache->methods->oldest_use_ns(cache) : UINT64_MAX;
    if (used_ns < used_before_ns) {
      used_before_ns = used_ns;
      found = cache;
    }
  }
  return found;
}

static bool evict_one(uint64_t used_before_ns) {
  for (td_cached kind = 0; kind < TD_CACHED_COUNT; kind++) {
    td_cache *cache = find_least_recently_used(kind, used_before_ns);
    if (cache) {
      cache->methods->evict_oldest(cache);
      return true;
    }
  }
  return false;
}

/* A large charge that is bound to fail leaves the caches as they are. */
static bool charge_by_evicting(size_t size, uint64_t used_before_ns) {
  load_account load = this_load;
  this_load = (load_account){0}; /* what is freed here was never this load's */
  pthread_mutex_lock(&caches_lock);
  bool could_fit = size < LARGE_CHARGE || size <= count_available();
  bool is_charged = charge_if_free(size);
  while (!is_charged && could_fit && evict_one(used_before_ns))
    is_charged = charge_if_free(size);
  pthread_mutex_unlock(&caches_lock);
  this_load = load;
  return is_charged;
}

size_t td_budget_available(void) {
  pthread_mutex_lock(&caches_lock);
  size_t bytes = count_available();
  pthread_mutex_unlock(&caches_lock);
  return bytes;
}

bool td_budget_has_room(size_t size) {
  return size <= room_beside(in_use) || size <= td_budget_available();
}

/* malloc keeps what is freed. Having it let go walks the whole heap, and busy threads would only
 * fault the pages in again, so this waits until use has stayed well below its earlier peak. */
void td_budget_trim(void) {
  static size_t untrimmed_peak; /* guarded by caches_lock */
  uint64_t now_ns = td_now_ns();
  pthread_mutex_lock(&caches_lock);
  td_cache *cache;
  TAILQ_FOREACH(cache, &caches, link) {
    cache->methods->trim(cache, now_ns);
  }
  size_t peak = atomic_exchange(&recent_peak, in_use);
  bool has_shrunk = peak + WORTH_TRIMMING <= untrimmed_peak;
  untrimmed_peak = has_shrunk ? peak : td_max(untrimmed_peak, peak);
  pthread_mutex_unlock(&caches_lock);
  td_memory_drop_spares();
  if (has_shrunk)
    malloc_trim(0);
}

/* ---- Loads and requests ---------------------------------------------------------------------- */

static void sleep_ms(long milliseconds) {
  nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static bool refuse(size_t size, td_error *err) {
  return td_fail_over(err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY,
                      "%zu more bytes would exceed the memory budget of %zu bytes, of which %zu "
                      "are in use",
                      size, td_memory_budget(), td_memory_in_use());
}

bool td_load_must_give_way(void) {
  return this_load.start_ns && loads_asked_ns >= this_load.start_ns;
}

bool td_budget_check_load(td_error *err) {
  return !td_load_must_give_way() ||
         td_fail_over(err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY,
                      "the memory budget of %zu bytes has no room for it beside the requests that "
                      "are being served",
                      td_memory_budget());
}

/* What is in its way may have been used for the last time, so it waits a while to see. */
static bool wait_to_charge_load(size_t size, td_error *err) {
  uint64_t start_ns = td_now_ns();
  while (!charge_by_evicting(size, td_now_ns() - RECENT_USE_NS)) {
    if (!td_budget_has_room(size) || td_now_ns() - start_ns > LOAD_PATIENCE_NS)
      return refuse(size, err);
    sleep_ms(10);
    if (!td_budget_check_load(err))
      return false;
  }
  return true;
}

static bool charge_load(size_t size, td_error *err) {
  if (!td_budget_check_load(err) || !(charge_if_free(size) || wait_to_charge_load(size, err)))
    return false;
  this_load.bytes += size;
  loading_bytes += size;
  return true;
}

/* Returns whether it is worth waiting for them. A load that is slow to notice holds requests up
 * only once, since the time counts from when it was first asked. */
static bool ask_loads_to_give_way(size_t size) {
  size_t held = loading_bytes;
  if (held == 0 || !td_budget_has_room(size - td_min(held, size)))
    return false;
  if (loads_asked_ns <= latest_load_ns)
    loads_asked_ns = td_now_ns();
  uint64_t asked_ns = loads_asked_ns;
  return td_now_ns() - asked_ns < GIVE_WAY_NS;
}

static bool charge_request(size_t size, td_error *err) {
  while (!charge_if_free(size) && !charge_by_evicting(size, UINT64_MAX)) {
    if (may_overdraw && charge_within(size, td_memory_budget() / OVERDRAFT_DIVISOR))
      return true;
    if (!ask_loads_to_give_way(size)) /* or the last one has just done so */
      return charge_by_evicting(size, UINT64_MAX) || refuse(size, err);
    sleep_ms(1);
  }
  return true;
}

bool td_budget_charge(size_t size, td_error *err) {
  return this_load.start_ns ? charge_load(size, err) : charge_request(size, err);
}

void td_budget_refund(size_t size) {
  in_use -= size;
  size_t of_load = td_min(size, this_load.bytes);
  if (of_load == 0)
    return;
  this_load.bytes -= of_load;
  loading_bytes -= of_load;
}

void td_budget_allow_overdraft(bool is_allowed) {
  may_overdraw = is_allowed;
}

void td_budget_begin_load(void) {
  this_load = (load_account){.start_ns = td_now_ns()};
  latest_load_ns = this_load.start_ns;
}

void td_budget_end_load(void) {
  loading_bytes -= this_load.bytes;
  this_load = (load_account){0};
}
