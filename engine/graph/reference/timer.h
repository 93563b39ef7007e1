/* Watching a deadline from inside a loop, without reading the clock in every iteration. */
#ifndef TD_GRAPH_REFERENCE_TIMER_H
#define TD_GRAPH_REFERENCE_TIMER_H

#include "engine/base/deadline.h"
#include "engine/base/error.h"
#include "engine/base/pool.h"

enum { TD_TIMER_INTERVAL = 4096 }; /* the work between two readings of the clock */

typedef struct {
  const td_deadline *deadline; /* NULL for none */
  size_t work;                 /* since the clock was last read */
} td_timer;

/* Counts work, in elements, and fails once the deadline has passed. A job may pause here. */
static inline bool td_timer_count(td_timer *timer, size_t work, td_error *err) {
  timer->work += work;
  if (timer->work < TD_TIMER_INTERVAL)
    return true;
  timer->work = 0;
  td_pool_yield();
  return !td_has_passed(timer->deadline) ||
         td_fail(err, TD_TIMEOUT, "the deadline passed while the program was running");
}

#endif
