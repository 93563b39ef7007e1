/* Runs that take a noticeable part of the memory budget. Since runs take turns, any number can be
 * under way, and together they could fill it. So a large run that would fit once others have ended
 * waits for them, in its model's queue. Callable from any thread. */
#ifndef TD_RUNTIME_LARGE_RUNS_H
#define TD_RUNTIME_LARGE_RUNS_H

#include <pthread.h>
#include <sys/queue.h>

#include "engine/tensord.h"

enum { TD_LONGEST_RETRY_NS = 20000000 };

/* The caller sets the first two fields. */
typedef struct td_large_run {
  size_t size;
  uint64_t submitted_ns; /* its request's */
  uint64_t asked_ns;     /* when it last asked to begin */
  TAILQ_ENTRY(td_large_run) link;
} td_large_run;

typedef struct {
  size_t threads;
  pthread_mutex_t lock; /* guards the rest */
  TAILQ_HEAD(, td_large_run) under_way;
  size_t count, bytes; /* of those */
  uint64_t last_end_ns;
  td_large_run first_waiter; /* a copy, whose size is 0 if there is none */
} td_large_runs;

/* The struct must not move. */
void td_large_runs_init(td_large_runs *runs, size_t threads);

/* The functions below are for such runs. One that exceeds the whole budget is simply refused. */
bool td_is_large_run(size_t size);

/* Counts a run in, before it takes its memory, and borrows it until it is removed. Returns false if
 * it must wait instead, and should ask again within TD_LONGEST_RETRY_NS. One that could never fit
 * need not wait, and fails when it allocates. */
bool td_large_runs_try_add(td_large_runs *runs, td_large_run *run);

/* Call it once the run's memory is idle or free. */
void td_large_runs_remove(td_large_runs *runs, td_large_run *run);

/* In place of that, for a run that did not get its memory. Returns whether other runs may have been
 * the cause, so that it should ask again. */
bool td_large_runs_back_off(td_large_runs *runs, td_large_run *run);

size_t td_large_runs_bytes(td_large_runs *runs);

#endif
