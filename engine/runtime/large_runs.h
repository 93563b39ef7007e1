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
  struct td_first_waiter {
    size_t size;
    uint64_t submitted_ns, asked_ns;
  } first_waiter;
} td_large_runs;

bool td_is_large_run(size_t size);

void td_large_runs_add(td_large_runs *runs, size_t size);
void td_large_runs_remove(td_large_runs *runs, size_t size);
size_t td_large_runs_bytes(td_large_runs *runs);

/* A run that is told to wait keeps its place as long as it asks again within TD_LONGEST_RETRY_NS.
 * One that could never fit is not told to, and fails when it allocates. */
bool td_large_runs_must_wait(td_large_runs *runs, size_t size, uint64_t submitted_ns);

#endif
