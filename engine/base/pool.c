#include "engine/base/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/memory.h"

enum {
  MAX_THREADS = 1024,
  /* Long enough to bridge the serial steps of a plan, where waking from sleep would cost more than
   * a short parallel step gains. */
  SPIN_NS = 150000,
};

static const size_t FIRST_WORKER_ASLEEP = 1, OTHER_WORKER_ASLEEP = 2;

/* The part of a loop that a thread has not started: first in the low half, end in the high. */
typedef struct {
  alignas(TD_ALIGNMENT) _Atomic uint64_t range;
} task_range;

typedef struct {
  td_task_fn *task;
  void *context;
  size_t base; /* of the indices that the shares hold */
  td_span *spans;
} parallel_loop;

typedef struct {
  td_pool *pool;
  size_t number;
  pthread_t thread;
} worker;

/* The threads help with one loop at a time. A second loop only arises when a second thread is
 * busy, and then running it alone wastes little. */
struct td_pool {
  size_t threads, started;
  worker *workers;
  task_range *shares;

  pthread_mutex_t lock; /* guards the queue, and sleeping */
  pthread_cond_t wake;
  td_job *first_job, *last_job;
  atomic_size_t queued;
  atomic_size_t sleeping; /* a sum of FIRST_WORKER_ASLEEP and OTHER_WORKER_ASLEEP */
  atomic_bool stopping;

  alignas(TD_ALIGNMENT) atomic_bool taken; /* some thread owns the fields below */
  parallel_loop loop;
  size_t owner_number;
  atomic_bool owner_is_outsider;
  _Atomic uint64_t epoch; /* odd while the loop is open */
  atomic_size_t helpers;  /* inside the loop */
};

static _Thread_local const worker *this_worker;
static _Thread_local td_span *recorded_spans;

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* ---- Parallel loops -------------------------------------------------------------------------- */

/* Owners eat a share from the front and thieves from the back, so they meet only at its end. */
static bool claim(task_range *share, bool from_back, size_t *index) {
  uint64_t range = atomic_load_explicit(&share->range, memory_order_relaxed);
  uint64_t rest;
  do {
    if ((uint32_t)range == range >> 32)
      return false;
    rest = from_back ? range - (UINT64_C(1) << 32) : range + 1;
  } while (!atomic_compare_exchange_weak(&share->range, &range, rest));
  *index = from_back ? rest >> 32 : (uint32_t)range;
  return true;
}

static void work_on_loop(td_pool *pool, size_t thread_index) {
  const parallel_loop *loop = &pool->loop;
  uint64_t start_ns = loop->spans ? td_now_ns() : 0;
  bool worked = false;
  size_t index;
  for (size_t offset = 0; offset < pool->threads; offset++)
    while (claim(&pool->shares[(thread_index + offset) % pool->threads], offset > 0, &index)) {
      loop->task(loop->context, loop->base + index, thread_index);
      worked = true;
    }
  if (loop->spans && worked) {
    td_span *span = &loop->spans[thread_index];
    *span = (td_span){span->start_ns ? span->start_ns : start_ns, td_now_ns()};
  }
}

static void help_with_loop(td_pool *pool, size_t number, uint64_t epoch) {
  pool->helpers++;
  /* The owner cannot reuse the loop's fields once it has seen us come in. */
  if (pool->epoch == epoch && number != pool->owner_number)
    work_on_loop(pool, (number + pool->threads - pool->owner_number) % pool->threads);
  pool->helpers--;
}

static void run_shared_loop(td_pool *pool, parallel_loop loop, uint64_t count) {
  pool->loop = loop;
  /* A caller from outside takes the place of worker 0, so that no more threads work than asked. */
  bool is_worker = this_worker && this_worker->pool == pool;
  pool->owner_number = is_worker ? this_worker->number : 0;
  pool->owner_is_outsider = !is_worker;
  for (uint64_t thread_index = 0; thread_index < pool->threads; thread_index++) {
    uint64_t first = (count * thread_index + pool->threads - 1) / pool->threads;
    uint64_t end = (count * (thread_index + 1) + pool->threads - 1) / pool->threads;
    atomic_store_explicit(&pool->shares[thread_index].range, first | end << 32,
                          memory_order_relaxed);
  }
  pool->epoch++;
  if (pool->sleeping & ~(is_worker ? 0 : FIRST_WORKER_ASLEEP)) {
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
  }
  work_on_loop(pool, 0);
  pool->epoch++;
  for (unsigned spins = 1; pool->helpers; spins++)
    if (spins % 4096)
      relax();
    else
      sched_yield(); /* the helper may have lost its CPU */
}

void td_pool_for(td_pool *pool, size_t count, td_task_fn *task, void *context) {
  if (count < 2 || td_pool_threads(pool) < 2 || atomic_exchange(&pool->taken, true)) {
    for (size_t index = 0; index < count; index++)
      task(context, index, 0);
    return;
  }
  for (size_t base = 0; base < count; base += INT32_MAX)
    run_shared_loop(pool, (parallel_loop){task, context, base, recorded_spans},
                    td_min(count - base, INT32_MAX));
  pool->taken = false;
}

void td_pool_record_spans(td_span *spans) {
  recorded_spans = spans;
}

/* ---- Jobs and workers ------------------------------------------------------------------------ */

void td_pool_submit(td_pool *pool, td_job *job) {
  job->next = NULL;
  pthread_mutex_lock(&pool->lock);
  *(pool->first_job ? &pool->last_job->next : &pool->first_job) = job;
  pool->last_job = job;
  pool->queued++;
  pthread_mutex_unlock(&pool->lock);
  pthread_cond_signal(&pool->wake);
}

static void run_next_job(td_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  td_job *job = pool->first_job;
  if (job) {
    pool->first_job = job->next;
    pool->queued--;
  }
  pthread_mutex_unlock(&pool->lock);
  if (job)
    job->run(job);
}

static bool has_news(const td_pool *pool, uint64_t seen_epoch) {
  return pool->queued || pool->epoch != seen_epoch || pool->stopping;
}

/* Whether an outside caller has this worker's place in the latest loop. */
static bool is_replaced(const td_pool *pool) {
  return this_worker->number == 0 && pool->owner_is_outsider;
}

static void spin_for_news(const td_pool *pool, uint64_t seen_epoch) {
  uint64_t until = td_now_ns() + SPIN_NS;
  for (unsigned spins = 1; !has_news(pool, seen_epoch); spins++) {
    relax();
    if (spins % 64 == 0 && td_now_ns() > until)
      return;
  }
}

static void sleep_until_news(td_pool *pool, uint64_t seen_epoch) {
  size_t mark = this_worker->number ? OTHER_WORKER_ASLEEP : FIRST_WORKER_ASLEEP;
  pthread_mutex_lock(&pool->lock);
  pool->sleeping += mark;
  if (!has_news(pool, is_replaced(pool) ? pool->epoch : seen_epoch))
    pthread_cond_wait(&pool->wake, &pool->lock);
  pool->sleeping -= mark;
  pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument) {
  this_worker = argument;
  td_pool *pool = this_worker->pool;
  uint64_t seen_epoch = 0;
  while (pool->queued || !pool->stopping) {
    uint64_t epoch = pool->epoch;
    if (pool->queued) {
      run_next_job(pool);
      seen_epoch = pool->epoch & ~UINT64_C(1); /* its own loops are no news */
    } else if (epoch != seen_epoch && !is_replaced(pool)) {
      /* Only a loop foretells more work. After a job, spinning would just rob the event loop. */
      if (epoch % 2)
        help_with_loop(pool, this_worker->number, epoch);
      spin_for_news(pool, epoch);
      seen_epoch = epoch;
    } else {
      seen_epoch = epoch;
      sleep_until_news(pool, epoch);
    }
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
    failure = pthread_create(&next->thread, NULL, work, next);
    pool->started += !failure;
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return !failure || td_fail(err, TD_NO_MEMORY, "cannot start a thread: %s", strerror(failure));
}

td_pool *td_pool_create(size_t threads, td_error *err) {
  if (threads < 1 || threads > MAX_THREADS) {
    td_fail_over(err, TD_SETTING_THREADS, TD_LIMIT, "the number of threads must be from 1 to %d",
                 MAX_THREADS);
    return NULL;
  }
  td_pool *pool = td_memory_alloc(
      sizeof(td_pool) + threads * sizeof(task_range) + threads * sizeof(worker), err);
  if (!pool)
    return NULL;
  *pool = (td_pool){.threads = threads,
                    .shares = (task_range *)(pool + 1),
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .wake = PTHREAD_COND_INITIALIZER};
  pool->workers = (worker *)(pool->shares + threads);
  if (start_workers(pool, err))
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
