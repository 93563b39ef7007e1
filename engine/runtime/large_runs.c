#include "engine/runtime/large_runs.h"

#include "engine/base/budget.h"
#include "engine/base/common.h"

enum {
  LARGE_DIVISOR = 128, /* of the budget */
  MARGIN_DIVISOR = 16, /* of the budget */
  PASSING_DIVISOR = 8, /* of the first waiter's size: smaller runs do not queue behind it */
  PLACE_KEPT_NS = 3 * TD_LONGEST_RETRY_NS,
};

bool td_is_large_run(size_t size) {
  size_t budget = td_memory_budget();
  return size >= budget / LARGE_DIVISOR && size <= budget;
}

/* ---- With the lock held ---------------------------------------------------------------------- */

static void count_in(td_large_runs *runs, size_t size) {
  runs->count++;
  runs->bytes += size;
}

static void count_out(td_large_runs *runs, size_t size) {
  runs->count--;
  runs->bytes -= size;
}

static bool fits_without_others(const td_large_runs *runs, size_t size) {
  return td_budget_has_room(size - td_min(size, runs->bytes));
}

/* Once every thread has a large run, more add no speed. Those must leave a margin for requests to
 * be read and answered in. */
static bool fits_only_later(const td_large_runs *runs, size_t size) {
  size_t margin = runs->count >= runs->threads ? td_memory_budget() / MARGIN_DIVISOR : 0;
  return runs->count > 0 && !td_budget_has_room(size + margin) && fits_without_others(runs, size);
}

/* Without an order, models that already have their memory would pass it among themselves. */
static bool must_wait(td_large_runs *runs, size_t size, uint64_t submitted_ns) {
  struct td_first_waiter *first = &runs->first_waiter;
  uint64_t now_ns = td_now_ns();
  if (first->size && now_ns - first->asked_ns < PLACE_KEPT_NS && first->submitted_ns < submitted_ns)
    return size > first->size / PASSING_DIVISOR || fits_only_later(runs, size);
  bool waits = fits_only_later(runs, size);
  if (waits)
    *first = (struct td_first_waiter){size, submitted_ns, now_ns};
  else if (first->submitted_ns == submitted_ns)
    first->size = 0;
  return waits;
}

/* ---- The interface --------------------------------------------------------------------------- */

bool td_large_runs_try_add(td_large_runs *runs, size_t size, uint64_t submitted_ns) {
  pthread_mutex_lock(&runs->lock);
  bool may_begin = !must_wait(runs, size, submitted_ns);
  if (may_begin)
    count_in(runs, size);
  pthread_mutex_unlock(&runs->lock);
  return may_begin;
}

void td_large_runs_add(td_large_runs *runs, size_t size) {
  pthread_mutex_lock(&runs->lock);
  count_in(runs, size);
  pthread_mutex_unlock(&runs->lock);
}

void td_large_runs_remove(td_large_runs *runs, size_t size) {
  pthread_mutex_lock(&runs->lock);
  count_out(runs, size);
  runs->last_end_ns = td_now_ns();
  pthread_mutex_unlock(&runs->lock);
}

bool td_large_runs_back_off(td_large_runs *runs, size_t size, uint64_t added_ns) {
  pthread_mutex_lock(&runs->lock);
  count_out(runs, size);
  bool had_company = runs->count > 0 || runs->last_end_ns >= added_ns;
  bool should_retry = had_company && fits_without_others(runs, size);
  pthread_mutex_unlock(&runs->lock);
  return should_retry;
}

size_t td_large_runs_bytes(td_large_runs *runs) {
  pthread_mutex_lock(&runs->lock);
  size_t bytes = runs->bytes;
  pthread_mutex_unlock(&runs->lock);
  return bytes;
}
