#include "engine/runtime/large_runs.h"

#include "engine/base/budget.h"
#include "engine/base/common.h"

enum {
  LARGE_DIVISOR = 1024,      /* of the budget */
  MARGIN_DIVISOR = 16,       /* of the budget */
  MOST_MARGIN_FACTOR = 4,    /* of the run's own size */
  PASSING_DIVISOR = 8,       /* of the first waiter's size: smaller runs never queue behind it */
  PLACE_KEPT_NS = 250000000, /* after the first waiter last asked */
};

void td_large_runs_init(td_large_runs *runs, size_t threads) {
  *runs = (td_large_runs){.threads = threads, .lock = PTHREAD_MUTEX_INITIALIZER};
  TAILQ_INIT(&runs->under_way);
}

bool td_is_large_run(size_t size) {
  size_t budget = td_memory_budget();
  return size >= budget / LARGE_DIVISOR && size <= budget;
}

/* ---- With the lock held ---------------------------------------------------------------------- */

static bool fits_after_freeing(size_t size, size_t freed) {
  return td_budget_has_room(size - td_min(size, freed));
}

/* Once every thread has a large run, more add no speed. Those must leave a margin for requests to
 * be read and answered in, and for smaller runs. */
static bool fits_only_later(const td_large_runs *runs, size_t size) {
  size_t margin = 0;
  if (runs->count >= runs->threads)
    margin =
        td_min(td_memory_budget() / MARGIN_DIVISOR / MOST_MARGIN_FACTOR, size) * MOST_MARGIN_FACTOR;
  return runs->count > 0 && !td_budget_has_room(size + margin) &&
         fits_after_freeing(size, runs->bytes);
}

static bool is_behind_first_waiter(const td_large_runs *runs, const td_large_run *run) {
  const td_large_run *first = &runs->first_waiter;
  return first->size && run->asked_ns - first->asked_ns < PLACE_KEPT_NS &&
         first->submitted_ns < run->submitted_ns;
}

/* Busy models would pass the memory among themselves for ever. But while the waiter needs what an
 * older run holds, which may be endless, holding others back would not help it. */
static bool must_leave_room(const td_large_runs *runs, size_t size) {
  const td_large_run *first = &runs->first_waiter;
  size_t younger_bytes = 0;
  const td_large_run *other;
  TAILQ_FOREACH(other, &runs->under_way, link) {
    younger_bytes += other->asked_ns > first->submitted_ns ? other->size : 0;
  }
  return size > first->size / PASSING_DIVISOR && !td_budget_has_room(first->size + size) &&
         fits_after_freeing(first->size, younger_bytes);
}

/* Also keeps track of the first waiter. */
static bool admit(td_large_runs *runs, const td_large_run *run) {
  bool must_wait = fits_only_later(runs, run->size);
  if (is_behind_first_waiter(runs, run))
    return !must_wait && !must_leave_room(runs, run->size);
  if (must_wait)
    runs->first_waiter = *run;
  else if (runs->first_waiter.submitted_ns == run->submitted_ns)
    runs->first_waiter.size = 0;
  return !must_wait;
}

static void count_out(td_large_runs *runs, td_large_run *run) {
  TAILQ_REMOVE(&runs->under_way, run, link);
  runs->count--;
  runs->bytes -= run->size;
}

/* ---- The interface --------------------------------------------------------------------------- */

bool td_large_runs_try_add(td_large_runs *runs, td_large_run *run) {
  pthread_mutex_lock(&runs->lock);
  run->asked_ns = td_now_ns();
  bool is_admitted = admit(runs, run);
  if (is_admitted) {
    TAILQ_INSERT_TAIL(&runs->under_way, run, link);
    runs->count++;
    runs->bytes += run->size;
  }
  pthread_mutex_unlock(&runs->lock);
  return is_admitted;
}

void td_large_runs_remove(td_large_runs *runs, td_large_run *run) {
  pthread_mutex_lock(&runs->lock);
  count_out(runs, run);
  runs->last_end_ns = td_now_ns();
  pthread_mutex_unlock(&runs->lock);
}

bool td_large_runs_back_off(td_large_runs *runs, td_large_run *run) {
  pthread_mutex_lock(&runs->lock);
  count_out(runs, run);
  bool had_company = runs->count > 0 || runs->last_end_ns >= run->asked_ns;
  bool should_retry = had_company && fits_after_freeing(run->size, runs->bytes);
  pthread_mutex_unlock(&runs->lock);
  return should_retry;
}

size_t td_large_runs_bytes(td_large_runs *runs) {
  pthread_mutex_lock(&runs->lock);
  size_t bytes = runs->bytes;
  pthread_mutex_unlock(&runs->lock);
  return bytes;
}
