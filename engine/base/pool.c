/* A worker is one of the pool's threads. The thread that calls td_pool_for is that loop's owner,
 * and the workers that join it are its helpers. An owner never depends on help: it returns once it
 * has found no task left to claim, and its helpers have finished those that they claimed. */
#include "engine/base/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/memory.h"

enum {
  MAX_THREADS = 1024,
  MAX_SHARED_LOOPS = 32, /* the bits of a loop_set */
  /* How long an idle helper spins. That bridges the serial steps of a plan, where waking from sleep
   * would cost more than a short parallel step gains. */
  SPIN_NS = 150000,
  /* For the first part of that time it waits only for the next loop of the same owner, whose data
   * it has in its cache. */
  AFFINITY_NS = 30000,
};

/* A bit for each of a pool's loops. */
typedef uint32_t loop_set;
static const loop_set ALL_LOOPS = UINT32_MAX;

/* One thread's unclaimed tasks: the first in the low half, and the end in the high half. */
typedef struct {
  alignas(TD_ALIGNMENT) _Atomic uint64_t bounds;
} task_range;

/* What an owner asks for. */
typedef struct {
  td_task_fn *task;
  void *context;
  td_span *spans;      /* NULL unless they are being recorded */
  size_t first_index;  /* is added to the indices in the ranges */
  size_t owner_number; /* of the worker that has thread_index 0, or whose place the owner takes */
} loop_work;

/* Room for one loop. An owner reserves it, fills it in and opens it. A helper counts itself in, and
 * may read work and ranges only if it then finds the loop open. Fields that different threads write
 * have cache lines of their own, since each transfer of a line delays a step. */
typedef struct {
  loop_set bit;
  task_range *ranges; /* one for each thread_index */
  alignas(TD_ALIGNMENT) atomic_bool is_reserved;
  alignas(TD_ALIGNMENT) atomic_size_t helpers;
  loop_work work;
} shared_loop;

typedef struct {
  td_pool *pool;
  size_t number;
  pthread_t thread;
} worker;

struct td_pool {
  size_t threads, started, loop_count;
  worker *workers;
  shared_loop *loops;

  alignas(TD_ALIGNMENT) pthread_mutex_t lock; /* guards the queue, and going to sleep */
  pthread_cond_t wake;
  td_job *first_job, *last_job;
  atomic_size_t queued_jobs, running_jobs;
  atomic_bool stopping;
  atomic_size_t sleepers_end; /* no worker of this number or above is asleep */
  uint64_t calls_for_help;    /* how often sleepers have been woken for a loop */

  alignas(TD_ALIGNMENT) _Atomic loop_set open_loops; /* those that may have unclaimed tasks */
  /* Owners that are not workers. As many workers, from number 0 up, stay out of all loops, so that
   * a loop has no more threads than the pool. */
  atomic_size_t outside_owners;
};

static _Thread_local const worker *this_worker;
static _Thread_local bool is_inside_loop;
static _Thread_local size_t last_reserved_loop;
static _Thread_local td_span *recorded_spans;

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* ---- Who helps where ------------------------------------------------------------------------- */

/* Jobs come before helping. */
static bool may_help(const worker *self) {
  const td_pool *pool = self->pool;
  return self->number >= pool->outside_owners && !pool->queued_jobs && !pool->stopping;
}

/* loops must not be empty. */
static shared_loop *least_helped(const td_pool *pool, loop_set loops) {
  shared_loop *least = &pool->loops[__builtin_ctz(loops)];
  for (loop_set rest = loops & ~least->bit; rest; rest &= rest - 1) {
    shared_loop *other = &pool->loops[__builtin_ctz(rest)];
    if (other->helpers < least->helpers)
      least = other;
  }
  return least;
}

/* Whether the open loops would be more evenly helped if one helper left this one. */
static bool has_too_many_helpers(const td_pool *pool, const shared_loop *loop) {
  loop_set others = pool->open_loops & ~loop->bit;
  return others && least_helped(pool, others)->helpers + 1 < loop->helpers;
}

static bool is_needed_elsewhere(const worker *self, const shared_loop *loop) {
  return !may_help(self) || has_too_many_helpers(self->pool, loop);
}

/* An owner calls this before each of its tasks, since an outside owner may have left and so freed a
 * worker. A worker raises sleepers_end before its last look at the open loops, so
 * either it sees that loop or this sees the worker. */
static void wake_helpers(td_pool *pool) {
  if (pool->sleepers_end <= pool->outside_owners)
    return;
  pthread_mutex_lock(&pool->lock);
  pool->sleepers_end = 0;
  pool->calls_for_help++;
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->lock);
}

/* ---- Claiming and running tasks -------------------------------------------------------------- */

static void divide_tasks(task_range *ranges, uint64_t threads, uint64_t count) {
  uint64_t first = 0;
  for (uint64_t i = 0; i < threads; i++) {
    uint64_t end = td_divide_up(count * (i + 1), threads);
    atomic_store_explicit(&ranges[i].bounds, first | end << 32, memory_order_relaxed);
    first = end;
  }
}

static bool is_empty(uint64_t bounds) {
  return (uint32_t)bounds == bounds >> 32;
}

static bool has_tasks(const task_range *range) {
  return !is_empty(atomic_load_explicit(&range->bounds, memory_order_relaxed));
}

/* Returns false if the range is empty. */
static bool claim(task_range *range, bool from_back, size_t *index) {
  uint64_t bounds = atomic_load_explicit(&range->bounds, memory_order_relaxed);
  uint64_t rest;
  do {
    if (is_empty(bounds))
      return false;
    rest = from_back ? bounds - (UINT64_C(1) << 32) : bounds + 1;
  } while (!atomic_compare_exchange_weak(&range->bounds, &bounds, rest));
  *index = from_back ? rest >> 32 : (uint32_t)bounds;
  return true;
}

/* A thread takes its own range from the front, and then steals from the backs of the others.
 * Returns true if it found no task left, and false if it is a helper that is needed elsewhere. */
static bool run_tasks(td_pool *pool, shared_loop *loop, size_t thread_index, size_t *tasks_run) {
  const loop_work work = loop->work;
  for (size_t offset = 0; offset < pool->threads; offset++) {
    task_range *range = &loop->ranges[td_remainder(thread_index + offset, pool->threads)];
    while (has_tasks(range)) {
      if (thread_index == 0)
        wake_helpers(pool);
      else if (*tasks_run > 0 && is_needed_elsewhere(this_worker, loop))
        return false;
      size_t index;
      if (!claim(range, offset > 0, &index))
        break;
      work.task(work.context, work.first_index + index, thread_index);
      ++*tasks_run;
    }
  }
  return true;
}

/* As run_tasks, but records the thread's span, and closes the loop if no task is left. */
static bool work_on_loop(td_pool *pool, shared_loop *loop, size_t thread_index) {
  td_span *span = loop->work.spans ? &loop->work.spans[thread_index] : NULL;
  uint64_t start_ns = span ? td_now_ns() : 0;
  size_t tasks_run = 0;
  bool is_exhausted = run_tasks(pool, loop, thread_index, &tasks_run);
  if (is_exhausted && (pool->open_loops & loop->bit))
    pool->open_loops &= ~loop->bit;
  if (span && tasks_run > 0)
    *span = (td_span){span->start_ns ? span->start_ns : start_ns, td_now_ns()};
  return is_exhausted;
}

/* ---- Owning a loop --------------------------------------------------------------------------- */

/* NULL if no thread is idle, or all loops are reserved. A thread gets the same loop as last time
 * if it can, since that is where its helpers look first. */
static shared_loop *reserve_loop(td_pool *pool) {
  if (pool->running_jobs + pool->outside_owners >= pool->threads)
    return NULL;
  for (size_t offset = 0; offset < pool->loop_count; offset++) {
    size_t number = td_remainder(last_reserved_loop + offset, pool->loop_count);
    if (!atomic_exchange(&pool->loops[number].is_reserved, true)) {
      last_reserved_loop = number;
      return &pool->loops[number];
    }
  }
  return NULL;
}

static void wait_for_helpers(const shared_loop *loop) {
  for (unsigned spins = 1; loop->helpers; spins++)
    if (spins % 4096)
      relax();
    else
      sched_yield(); /* a helper may have lost its CPU */
}

/* Runs count tasks on a reserved loop, and gives the loop back. */
static void share_tasks(td_pool *pool, shared_loop *loop, const loop_work *work, size_t count) {
  loop->work = *work;
  divide_tasks(loop->ranges, pool->threads, count);
  pool->open_loops |= loop->bit;
  work_on_loop(pool, loop, 0);
  wait_for_helpers(loop);
  atomic_store_explicit(&loop->is_reserved, false, memory_order_release);
}

/* While nobody could help, the owner runs tasks alone, and looks again after each. */
static void own_loop(td_pool *pool, loop_work work, size_t count) {
  while (work.first_index < count) {
    size_t length = td_min(count - work.first_index, INT32_MAX); /* a range's bounds have 32 bits */
    shared_loop *loop = length > 1 ? reserve_loop(pool) : NULL;
    if (loop) {
      share_tasks(pool, loop, &work, length);
      work.first_index += length;
    } else {
      work.task(work.context, work.first_index++, 0);
    }
  }
}

void td_pool_for(td_pool *pool, size_t count, td_task_fn *task, void *context) {
  if (count < 2 || td_pool_threads(pool) < 2 || is_inside_loop) {
    for (size_t index = 0; index < count; index++)
      task(context, index, 0);
    return;
  }
  loop_work work = {.task = task, .context = context, .spans = recorded_spans};
  is_inside_loop = true;
  if (this_worker && this_worker->pool == pool) {
    work.owner_number = this_worker->number;
    own_loop(pool, work, count);
  } else {
    pool->outside_owners++; /* which keeps worker 0 away, whose thread_index this thread takes */
    own_loop(pool, work, count);
    pool->outside_owners--;
  }
  is_inside_loop = false;
}

void td_pool_record_spans(td_span *spans) {
  recorded_spans = spans;
}

/* ---- Helping --------------------------------------------------------------------------------- */

/* Returns whether the loop has no task left. */
static bool join_loop(const worker *self, shared_loop *loop) {
  td_pool *pool = self->pool;
  bool is_exhausted = true;
  loop->helpers++;
  /* Since it was chosen, the loop may have closed, and even been opened by another owner. From here
   * on that cannot happen, because an owner waits for the helpers that have counted themselves in.
   */
  if ((pool->open_loops & loop->bit) && self->number != loop->work.owner_number) {
    /* It depends only on the owner, so a helper has the same range in each step of a run. */
    size_t thread_index =
        td_remainder(self->number + pool->threads - loop->work.owner_number, pool->threads);
    is_exhausted = work_on_loop(pool, loop, thread_index);
  }
  loop->helpers--;
  return is_exhausted;
}

/* Spins until one of the preferred loops is open, or after a while any loop. Returns NULL if none
 * opens in time, or the worker may no longer help. */
static shared_loop *await_loop(const worker *self, loop_set preferred) {
  uint64_t start_ns = td_now_ns();
  uint64_t waited_ns = 0;
  for (unsigned spins = 1; may_help(self); spins++) {
    loop_set open = self->pool->open_loops & (waited_ns < AFFINITY_NS ? preferred : ALL_LOOPS);
    if (open)
      return least_helped(self->pool, open);
    if (waited_ns > SPIN_NS)
      break;
    relax();
    if (spins % 64 == 0)
      waited_ns = td_now_ns() - start_ns;
  }
  return NULL;
}

static void help_with_loops(const worker *self) {
  is_inside_loop = true;
  shared_loop *loop = await_loop(self, ALL_LOOPS);
  while (loop) {
    bool is_exhausted = join_loop(self, loop);
    loop = await_loop(self, is_exhausted ? loop->bit : ALL_LOOPS);
  }
  is_inside_loop = false;
}

/* ---- Jobs and workers ------------------------------------------------------------------------ */

void td_pool_submit(td_pool *pool, td_job *job) {
  job->next = NULL;
  pthread_mutex_lock(&pool->lock);
  if (pool->first_job)
    pool->last_job->next = job;
  else
    pool->first_job = job;
  pool->last_job = job;
  pool->queued_jobs++;
  pthread_mutex_unlock(&pool->lock);
  pthread_cond_signal(&pool->wake);
}

static void run_next_job(td_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  td_job *job = pool->first_job;
  if (job) {
    pool->first_job = job->next;
    pool->queued_jobs--;
    pool->running_jobs++;
  }
  pthread_mutex_unlock(&pool->lock);
  if (!job) /* another worker was quicker */
    return;
  job->run(job);
  pool->running_jobs--;
}

static bool has_loop_to_join(const worker *self) {
  return self->pool->open_loops && may_help(self);
}

/* Returns whether the worker was woken for a loop. That loop may be over already. */
static bool sleep_until_needed(const worker *self) {
  td_pool *pool = self->pool;
  pthread_mutex_lock(&pool->lock);
  uint64_t earlier_calls = pool->calls_for_help;
  pool->sleepers_end = td_max(pool->sleepers_end, self->number + 1);
  if (!pool->queued_jobs && !pool->stopping && !has_loop_to_join(self))
    pthread_cond_wait(&pool->wake, &pool->lock);
  bool was_called = pool->calls_for_help != earlier_calls;
  pthread_mutex_unlock(&pool->lock);
  return was_called;
}

/* A worker spins only after a loop, since more loops are then likely to follow. After a job it goes
 * straight to sleep, because spinning would take a CPU from the threads that submit jobs. */
static void *run_worker(void *argument) {
  const worker *self = argument;
  td_pool *pool = self->pool;
  this_worker = self;
  while (!pool->stopping || pool->queued_jobs) {
    if (pool->queued_jobs)
      run_next_job(pool);
    else if (has_loop_to_join(self) || sleep_until_needed(self))
      help_with_loops(self);
  }
  return NULL;
}

static bool start_workers(td_pool *pool, td_error *err) {
  /* Signals belong to the program's own threads. */
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  int failure = 0;
  while (!failure && pool->started < pool->threads) {
    worker *next = &pool->workers[pool->started];
    *next = (worker){.pool = pool, .number = pool->started};
    failure = pthread_create(&next->thread, NULL, run_worker, next);
    if (!failure)
      pool->started++;
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return !failure || td_fail(err, TD_NO_MEMORY, "cannot start a thread: %s", strerror(failure));
}

/* The pool, its loops, their ranges and its workers lie in one allocation, in that order. */
static td_pool *allocate_pool(size_t threads, td_error *err) {
  size_t loop_count = td_min(threads - 1, MAX_SHARED_LOOPS); /* one thread at least must be idle */
  size_t loop_size = sizeof(shared_loop) + threads * sizeof(task_range);
  td_pool *pool =
      td_memory_alloc(sizeof(td_pool) + loop_count * loop_size + threads * sizeof(worker), err);
  if (!pool)
    return NULL;
  shared_loop *loops = (shared_loop *)(pool + 1);
  task_range *ranges = (task_range *)(loops + loop_count);
  *pool = (td_pool){.threads = threads,
                    .loop_count = loop_count,
                    .workers = (worker *)(ranges + loop_count * threads),
                    .loops = loops,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .wake = PTHREAD_COND_INITIALIZER};
  for (size_t i = 0; i < loop_count; i++)
    loops[i] = (shared_loop){.bit = (loop_set)1 << i, .ranges = ranges + i * threads};
  return pool;
}

td_pool *td_pool_create(size_t threads, td_error *err) {
  if (threads < 1 || threads > MAX_THREADS) {
    td_fail_over(err, TD_SETTING_THREADS, TD_LIMIT, "the number of threads must be from 1 to %d",
                 MAX_THREADS);
    return NULL;
  }
  td_pool *pool = allocate_pool(threads, err);
  if (pool && start_workers(pool, err))
    return pool;
  td_pool_destroy(pool);
  return NULL;
}

void td_pool_destroy(td_pool *pool) {
  if (!pool)
    return;
  pthread_mutex_lock(&pool->lock);
  pool->stopping = true;
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->lock);
  for (size_t i = 0; i < pool->started; i++)
    pthread_join(pool->workers[i].thread, NULL);
  td_memory_free(pool);
}

size_t td_pool_threads(const td_pool *pool) {
  return pool ? pool->threads : 1;
}
