/* The pool's threads and their jobs. Each job runs on a fiber. To pause, it switches back to its
 * worker, which queues it again and takes the next. */
#include <sched.h>

#include "engine/base/error.h"
#include "engine/base/pool_state.h"

enum {
  MAX_THREADS = 1024,
  STUCK_NS = 5 * TD_SLICE_NS,   /* for which no worker has looked at the waiting jobs */
  QUICK_CALLERS_NS = 200000000, /* for which more quick jobs are expected after one */
  /* It leaves the others alone, lest it get stuck too. */
  STANDBY_LEVELS = 1 << TD_UNDER_4_MS | 1 << TD_UNDER_32_MS,
};

/* The empty asm keeps compilers from reusing one call's result for the next. */
__attribute__((noinline)) td_thread_state *td_this_thread(void) {
  static _Thread_local td_thread_state state;
  td_thread_state *address = &state;
  __asm__ volatile("" : "+r"(address));
  return address;
}

static bool is_standby(const td_pool_worker *worker) {
  return worker->number == worker->pool->threads;
}

/* ---- Queueing -------------------------------------------------------------------------------- */

/* Call with the lock held. */
static void add_job(td_pool *pool, td_job *job) {
  td_job_queue_add(&pool->queue, job);
  pool->queued_jobs++;
  if (pool->is_standby_asleep && pool->queued_jobs + pool->running_jobs > 1) {
    pool->is_standby_asleep = false;
    pthread_cond_signal(&pool->wake_standby);
  }
}

void td_pool_submit(td_pool *pool, td_job *job) {
  job->state = (struct td_job_state){0};
  pthread_mutex_lock(&pool->lock);
  add_job(pool, job);
  pthread_mutex_unlock(&pool->lock);
  pthread_cond_signal(&pool->wake);
}

/* ---- Pausing --------------------------------------------------------------------------------- */

/* Jobs that are queued beside an idle worker or a helper are about to be taken anyway. */
static bool has_more_jobs_than_threads(const td_pool *pool) {
  size_t queued = pool->queued_jobs;
  return queued > 0 && queued + pool->running_jobs > pool->threads;
}

bool td_job_must_pause(const td_thread_state *thread) {
  td_pool_worker *self = thread->worker;
  if (!self || !self->job || thread->recorded_spans)
    return false;
  td_pool *pool = self->pool;
  if (!has_more_jobs_than_threads(pool) && !is_standby(self))
    return false;
  uint64_t now_ns = td_now_ns();
  uint64_t slice_ns = now_ns - self->slice_start_ns;
  if (slice_ns < TD_SLICE_NS)
    return false;
  self->slice_start_ns = now_ns;
  pthread_mutex_lock(&pool->lock);
  bool must_pause = td_job_queue_end_slice(&pool->queue, self->job, slice_ns);
  if (!is_standby(self))
    pool->progress = TD_MOVING;
  bool has_quick_callers = now_ns < pool->quick_job_end_ns + QUICK_CALLERS_NS;
  pthread_mutex_unlock(&pool->lock);
  /* The system would keep the threads that submit those jobs waiting for several slices. Yielding
   * costs CPU time where other processes compete for it, so it is done only for their sake. */
  if (has_quick_callers && !must_pause && td_job_level(self->job) > TD_UNKNOWN_UNDER_4_MS)
    sched_yield();
  return must_pause || is_standby(self);
}

void td_pause_job(void) {
  td_job *job = td_this_thread()->worker->job;
  uint64_t start_ns = td_now_ns();
  td_fiber_pause(job->state.fiber);
  job->state.paused_ns += td_now_ns() - start_ns;
}

uint64_t td_pool_paused_ns(void) {
  const td_pool_worker *self = td_this_thread()->worker;
  return self && self->job ? self->job->state.paused_ns : 0;
}

void td_pool_yield(void) {
  const td_thread_state *thread = td_this_thread();
  if (!thread->is_inside_loop && td_job_must_pause(thread))
    td_pause_job();
}

/* ---- Running --------------------------------------------------------------------------------- */

static void call_job(void *argument) {
  td_job *job = argument;
  job->run(job);
}

/* Returns whether the job has ended. If so it is no longer ours, and must not be read. */
static bool run_until_paused(td_pool_worker *self, td_job *job) {
  bool is_new = !job->state.fiber;
  if (is_new) {
    job->state.fiber = self->spare_fiber ? self->spare_fiber : td_fiber_create();
    self->spare_fiber = NULL;
  }
  td_fiber *fiber = job->state.fiber;
  if (!fiber) { /* it can still run, though without pausing */
    job->run(job);
    return true;
  }
  self->job = job;
  bool has_ended = is_new ? td_fiber_start(fiber, call_job, job) : td_fiber_resume(fiber);
  self->job = NULL;
  if (has_ended) {
    td_fiber_destroy(self->spare_fiber);
    self->spare_fiber = fiber;
  }
  return has_ended;
}

/* Call with the lock held, which is let go meanwhile. Returns false if there was no job. */
static bool run_next_job(td_pool_worker *self, td_level_set among) {
  td_pool *pool = self->pool;
  td_job *job = td_job_queue_take(&pool->queue, among);
  if (!job)
    return false;
  td_level level = td_job_level(job);
  pool->queued_jobs--;
  pool->running_jobs++;
  pthread_mutex_unlock(&pool->lock);

  self->slice_start_ns = td_now_ns();
  bool has_ended = run_until_paused(self, job);
  uint64_t end_ns = td_now_ns();

  pthread_mutex_lock(&pool->lock);
  pool->running_jobs--;
  td_job_queue_charge(&pool->queue, level, end_ns - self->slice_start_ns);
  if (has_ended && level <= TD_UNKNOWN_UNDER_4_MS)
    pool->quick_job_end_ns = end_ns;
  if (!has_ended) {
    add_job(pool, job);
    pthread_cond_signal(&pool->wake);
  }
  return true;
}

static void run_queued_jobs(td_pool_worker *self) {
  td_pool *pool = self->pool;
  pthread_mutex_lock(&pool->lock);
  do
    pool->progress = TD_MOVING;
  while (run_next_job(self, TD_ALL_LEVELS));
  pthread_mutex_unlock(&pool->lock);
}

/* Returns whether the worker was woken for a loop. That loop may be over already. */
static bool sleep_until_needed(const td_pool_worker *self) {
  td_pool *pool = self->pool;
  pthread_mutex_lock(&pool->lock);
  uint64_t earlier_calls = pool->calls_for_help;
  pool->sleepers_end = td_max(pool->sleepers_end, self->number + 1);
  if (!pool->queued_jobs && !pool->stopping && !td_has_loop_to_join(self))
    pthread_cond_wait(&pool->wake, &pool->lock);
  bool was_called = pool->calls_for_help != earlier_calls;
  pthread_mutex_unlock(&pool->lock);
  return was_called;
}

/* A worker spins only after a loop, since more loops are then likely to follow. After a job it goes
 * straight to sleep, because spinning would take a CPU from the threads that submit jobs. */
static void *run_worker(void *argument) {
  td_pool_worker *self = argument;
  td_pool *pool = self->pool;
  td_this_thread()->worker = self;
  while (!pool->stopping || pool->queued_jobs) {
    if (pool->queued_jobs)
      run_queued_jobs(self);
    else if (td_has_loop_to_join(self) || sleep_until_needed(self))
      td_help_with_loops(self);
  }
  return NULL;
}

/* ---- The standby ----------------------------------------------------------------------------- */

/* Call these two with the lock held. */
static void watch_workers(td_pool *pool) {
  pool->progress = TD_WATCHED;
  td_wait_until(&pool->wake_standby, &pool->lock, td_now_ns() + STUCK_NS);
  if (pool->progress == TD_WATCHED && pool->queued_jobs)
    pool->progress = TD_STUCK;
}

static void await_job(td_pool *pool) {
  pool->is_standby_asleep = true;
  if (!pool->stopping)
    pthread_cond_wait(&pool->wake_standby, &pool->lock);
}

/* When the pool stops, it finishes what is queued too, since the workers may have gone by the time
 * that its last job pauses. */
static void *run_standby(void *argument) {
  td_pool_worker *self = argument;
  td_pool *pool = self->pool;
  td_this_thread()->worker = self;
  pthread_mutex_lock(&pool->lock);
  while (!pool->stopping) {
    if (pool->progress != TD_STUCK) {
      watch_workers(pool);
      if (!pool->queued_jobs)
        await_job(pool);
    } else if (!run_next_job(self, STANDBY_LEVELS)) {
      await_job(pool);
    }
  }
  while (run_next_job(self, TD_ALL_LEVELS))
    continue;
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

/* ---- Starting and stopping ------------------------------------------------------------------- */

static bool start_thread(td_pool *pool, void *(*run)(void *worker), td_error *err) {
  td_pool_worker *worker = &pool->workers[pool->started];
  *worker = (td_pool_worker){.pool = pool, .number = pool->started};
  if (!td_thread_start(&worker->thread, run, worker, err))
    return false;
  pool->started++;
  return true;
}

td_pool *td_pool_create(size_t threads, td_error *err) {
  if (threads < 1 || threads > MAX_THREADS) {
    td_fail_over(err, TD_SETTING_THREADS, TD_LIMIT, "the number of threads must be from 1 to %d",
                 MAX_THREADS);
    return NULL;
  }
  td_pool *pool = td_memory_alloc(sizeof(td_pool) + (threads + 1) * sizeof(td_pool_worker), err);
  if (!pool)
    return NULL;
  *pool = (td_pool){.threads = threads,
                    .workers = (td_pool_worker *)(pool + 1),
                    .loops = td_create_shared_loops(threads, err),
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .wake = PTHREAD_COND_INITIALIZER,
                    .wake_standby = PTHREAD_COND_INITIALIZER};
  bool ok = pool->loops != NULL;
  while (ok && pool->started < threads)
    ok = start_thread(pool, run_worker, err);
  if (ok)
    return pool;
  td_pool_destroy(pool);
  return NULL;
}

bool td_pool_add_standby(td_pool *pool, td_error *err) {
  return start_thread(pool, run_standby, err);
}

void td_pool_destroy(td_pool *pool) {
  if (!pool)
    return;
  pthread_mutex_lock(&pool->lock);
  pool->stopping = true;
  pthread_cond_broadcast(&pool->wake);
  pthread_cond_signal(&pool->wake_standby);
  pthread_mutex_unlock(&pool->lock);
  for (size_t i = 0; i < pool->started; i++) {
    pthread_join(pool->workers[i].thread, NULL);
    td_fiber_destroy(pool->workers[i].spare_fiber);
  }
  td_memory_free(pool->loops);
  td_memory_free(pool);
}

size_t td_pool_threads(const td_pool *pool) {
  return pool ? pool->threads : 1;
}
