/* Threads that run jobs side by side. When there are more jobs than threads, the jobs take turns.
 * Threads that have no job divide themselves evenly among the parallel loops that are under way,
 * and move between loops, or to a job, from one task to the next. An idle thread spins briefly,
 * then sleeps. */
#ifndef TD_BASE_POOL_H
#define TD_BASE_POOL_H

#include "engine/tensord.h"

typedef struct td_pool td_pool;

td_pool *td_pool_create(size_t threads, td_error *err);

/* Adds one more thread, which runs jobs that are expected to be short, and only while all the
 * others are stuck in work that cannot pause, such as a call to LAPACK. Call it at most once,
 * before any job is submitted. */
TD_NODISCARD bool td_pool_add_standby(td_pool *pool, td_error *err);

/* Runs the jobs that are still queued, then ends the threads. */
void td_pool_destroy(td_pool *pool);

/* A NULL pool has one thread: the caller's. */
size_t td_pool_threads(const td_pool *pool);

typedef struct td_job {
  void (*run)(struct td_job *job);
  uint64_t expected_ns; /* how long it will take; 0 if that is not known */
  uint64_t turn_ns;     /* how long it runs before others of its length get a turn; 0 for 10 ms */

  struct td_job_state { /* the pool's */
    struct td_job *next;
    struct td_fiber *fiber;
    uint64_t used_ns, turn_used_ns, paused_ns;
  } state;
} td_job;

/* Queues a job. Those of about the same length start in order. The pool borrows the job for as long
 * as run might pause, and after that run may free it or submit it again. Callable from any thread.
 */
void td_pool_submit(td_pool *pool, td_job *job);

/* Pauses the calling job if it is another's turn. The job holds no thread meanwhile, and may go on
 * on another, as fiber.h describes. A long job calls this at least every millisecond or so. It is
 * quick, and does nothing outside a job, or in a task of a loop that threads may share. */
void td_pool_yield(void);

/* How long the calling job has spent paused so far; 0 outside a job. */
uint64_t td_pool_paused_ns(void);

/* thread_index is below td_pool_threads, and is 0 on the thread that began the loop. Tasks of one
 * loop that run at the same time never have the same, so it can pick the loop's scratch memory. */
typedef void td_task_fn(void *context, size_t index, size_t thread_index);

/* Calls task once for each index below count, and returns when all are done. Each thread starts on
 * a range of its own, which is the same in each loop of one caller, so loops over the same data
 * tend to find it in the same cache. Tasks must not wait for each other, since the caller runs them
 * all if no thread is idle, if pool is NULL, or if the loop is begun from a task of another.
 * A job may pause between two tasks.
 *
 * Threads: callable from any number of threads at once. A caller that is not one of the pool's
 * threads keeps one of them from helping with loops. That one still runs jobs. */
void td_pool_for(td_pool *pool, size_t count, td_task_fn *task, void *context);

/* From when a thread began its first task to when it finished its last. */
typedef struct {
  uint64_t start_ns, end_ns; /* start_ns is 0 until the thread has worked */
} td_span;

/* Records who works on the loops that the calling thread begins, until it is called with NULL.
 * spans has td_pool_threads entries, one for each thread_index, and is borrowed for that long. */
void td_pool_record_spans(td_span *spans);

#endif
