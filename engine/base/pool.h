/* The compute threads. They run jobs side by side, and while they have none they help with the
 * parallel loops of whoever is running one. An idle thread spins briefly, then sleeps. */
#ifndef TD_BASE_POOL_H
#define TD_BASE_POOL_H

#include "engine/tensord.h"

typedef struct td_pool td_pool;

td_pool *td_pool_create(size_t threads, td_error *err);

/* Runs the jobs that are still queued, then ends the threads. */
void td_pool_destroy(td_pool *pool);

/* A NULL pool has one thread: the caller's. */
size_t td_pool_threads(const td_pool *pool);

typedef struct td_job {
  void (*run)(struct td_job *job);
  struct td_job *next; /* the pool's */
} td_job;

/* Queues a job; jobs start in order. The pool borrows it until run is called, which may submit it
 * again. Callable from any thread. */
void td_pool_submit(td_pool *pool, td_job *job);

/* thread_index is below td_pool_threads, and differs between calls that run at the same time, so it
 * can pick scratch memory. */
typedef void td_task_fn(void *context, size_t index, size_t thread_index);

/* Calls task once for each index below count and returns when all are done. Each thread starts on
 * a range of its own, so loops over the same data tend to keep it in the same cache.
 * Callable from any thread, with a NULL pool too. If others are busy, the caller does it all. */
void td_pool_for(td_pool *pool, size_t count, td_task_fn *task, void *context);

/* When each thread worked on the loops of the calling thread. */
typedef struct {
  uint64_t start_ns, end_ns; /* start_ns is 0 until the thread has worked */
} td_span;

/* From now on, widens spans[thread_index] in the calling thread's loops. NULL stops that. */
void td_pool_record_spans(td_span *spans);

#endif
