/* What the files behind pool.h share. pool.c runs jobs, and pool_loops.c parallel loops.
 *
 * A worker is one of the pool's threads. The thread that calls td_pool_for is that loop's owner,
 * and the workers that join it are its helpers. */
#ifndef TD_BASE_POOL_STATE_H
#define TD_BASE_POOL_STATE_H

#include <stdalign.h>
#include <stdatomic.h>

#include "engine/base/fiber.h"
#include "engine/base/job_queue.h"
#include "engine/base/memory.h"
#include "engine/base/thread.h"

/* A bit for each of a pool's loops. */
typedef uint32_t td_loop_set;

typedef struct {
  alignas(TD_ALIGNMENT) td_pool *pool;
  size_t number; /* the standby's is pool->threads */
  pthread_t thread;
  td_fiber *spare_fiber;
  td_job *job; /* the one that it runs, if that can pause */
  uint64_t slice_start_ns;
} td_pool_worker;

/* Of the workers, as the standby sees them. */
typedef enum { TD_MOVING, TD_WATCHED, TD_STUCK } td_pool_progress;

struct td_pool {
  size_t threads, started;
  td_pool_worker *workers; /* and then the standby */
  struct td_shared_loop *loops;

  alignas(TD_ALIGNMENT) pthread_mutex_t lock; /* guards the queue, and going to sleep */
  pthread_cond_t wake;
  atomic_size_t queued_jobs, running_jobs;
  atomic_bool stopping;
  atomic_size_t sleepers_end; /* no worker of this number or above is asleep */
  uint64_t calls_for_help;    /* how often sleepers have been woken for a loop */
  td_job_queue queue;
  uint64_t quick_job_end_ns; /* of the latest job that took under 4 ms */
  pthread_cond_t wake_standby;
  bool is_standby_asleep;
  td_pool_progress progress;

  alignas(TD_ALIGNMENT) _Atomic td_loop_set open_loops; /* those that may have unclaimed tasks */
  /* Owners that are not workers. As many workers, from number 0 up, stay out of all loops, so that
   * a loop has no more threads than the pool. */
  atomic_size_t outside_owners;
};

typedef struct {
  td_pool_worker *worker; /* NULL on a thread of no pool */
  bool is_inside_loop;
  size_t last_reserved_loop;
  td_span *recorded_spans;
} td_thread_state;

/* ---- pool.c ---------------------------------------------------------------------------------- */

/* A job may come back from a pause on another thread, so it must ask again afterwards. */
td_thread_state *td_this_thread(void);

/* Whether the caller is a job that has to pause. If so, it must call td_pause_job soon. */
bool td_job_must_pause(const td_thread_state *thread);
void td_pause_job(void);

/* ---- pool_loops.c ---------------------------------------------------------------------------- */

/* Free the result with td_memory_free. */
struct td_shared_loop *td_create_shared_loops(size_t threads, td_error *err);

bool td_has_loop_to_join(const td_pool_worker *self);

/* Returns once there has been nothing to help with for a while, or a job is queued. */
void td_help_with_loops(const td_pool_worker *self);

#endif
