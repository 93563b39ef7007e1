/* Runs that take a noticeable part of the memory budget. Since runs take turns, any number can be
 * under way, and together they could fill it. So a large run that would fit once others have ended
 * waits for them, in its model's queue. Callable from any thread. */
#ifndef TD_RUNTIME_LARGE_RUNS_H
#define TD_RUNTIME_LARGE_RUNS_H

#include <pthread.h>

#include "engine/tensord.h"

enum { TD_LONGEST_RETRY_NS = 20000000 };

typedef struct {
  size_t threads;
  pthread_mutex_t lock; /* guards the rest */
  size_t count, bytes;  /* under way */
  uint64_t last_end_ns;
  struct td_first_waiter {
    size_t size;
    uint64_t submitted_ns, asked_ns;
  } first_waiter;
} td_large_runs;

/* The functions below are for such runs. One that exceeds the whole budget is simply refused. */
bool td_is_large_run(size_t size);

/* Counts a run in, before it takes its memory, unless it must wait. It then keeps its place as long
 * as it asks again within TD_LONGEST_RETRY_NS. One that could never fit need not wait, and fails
 * when it allocates. */
bool td_large_runs_try_add(td_large_runs *runs, size_t size, uint64_t submitted_ns);

/* For a run that cannot wait. */
void td_large_runs_add(td_large_runs *runs, size_t size);

/* Call it once the run's memory is idle or free. */
void td_large_runs_remove(td_large_runs *runs, size_t size);

/* In place of that, for a run that was added at this time and did not get its memory. Returns
 * whether other runs may have been the cause, so that it should ask again. */
bool td_large_runs_back_off(td_large_runs *runs, size_t size, uint64_t added_ns);

size_t td_large_runs_bytes(td_large_runs *runs);

#endif
