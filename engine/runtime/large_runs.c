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
  return size >= td_memory_budget() / LARGE_DIVISOR;
}

void td_large_runs_add(td_large_runs *runs, size_t size) {
  pthread_mutex_lock(&runs->lock);
  runs->count++;
  runs->bytes += size;
  pthread_mutex_unlock(&runs->lock);
}

void td_large_runs_remove(td_large_runs *runs, size_t size) {
  pthread_mutex_lock(&runs->lock);
  runs->count--;
  runs->bytes -= size;
  pthread_mutex_unlock(&runs->lock);
}

size_t td_large_runs_bytes(td_large_runs *runs) {
  pthread_mutex_lock(&runs->lock);
  size_t bytes = runs->bytes;
  pthread_mutex_unlock(&runs->lock);
  return bytes;
}

/* Once every thread has a large run, more add no speed. Those must leave a margin for requests to
 * be read and answered in. */
static bool fits_only_later(const td_large_runs *runs, size_t size) {
  size_t margin = runs->count >= runs->threads ? td_memory_budget() / MARGIN_DIVISOR : 0;
  return runs->count > 0 && !td_budget_has_room(size + margin) &&
         td_budget_has_room(size - td_min(size, runs->bytes));
}

/* Without an order, models that already have their memory would pass it among themselves. */
static bool decide(td_large_runs *runs, size_t size, uint64_t submitted_ns) {
  struct td_first_waiter *first = &runs->first_waiter;
  uint64_t now_ns = td_now_ns();
  if (first->size && now_ns - first->asked_ns < PLACE_KEPT_NS && first->submitted_ns < submitted_ns)
    return size > first->size / PASSING_DIVISOR || fits_only_later(runs, size);
  bool must_wait = fits_only_later(runs, size);
  if (must_wait)
    *first = (struct td_first_waiter){size, submitted_ns, now_ns};
  else if (first->submitted_ns == submitted_ns)
    first->size = 0;
  return must_wait;
}

bool td_large_runs_must_wait(td_large_runs *runs, size_t size, uint64_t submitted_ns) {
  if (!td_is_large_run(size) || size > td_memory_budget())
    return false;
  pthread_mutex_lock(&runs->lock);
  bool must_wait = decide(runs, size, submitted_ns);
  pthread_mutex_unlock(&runs->lock);
  return must_wait;
}
