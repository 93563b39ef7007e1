/* Parallel loops. An owner never depends on help: it returns once it has found no task left to
 * claim, and its helpers have finished those that they claimed. */
#include <sched.h>

#include "engine/base/common.h"
#include "engine/base/pool_state.h"

enum {
  SHARED_LOOPS = 32, /* the bits of a td_loop_set */
  /* How long an idle helper spins. That bridges the serial steps of a plan, where waking from sleep
   * would cost more than a short parallel step gains. */
  SPIN_NS = 150000,
  /* For the first part of that time it waits only for the next loop of the same owner, whose data
   * it has in its cache. */
  AFFINITY_NS = 30000,
};

static const td_loop_set ALL_LOOPS = UINT32_MAX;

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
typedef struct td_shared_loop {
  td_loop_set bit;
  task_range *ranges; /* one for each thread_index */
  alignas(TD_ALIGNMENT) atomic_bool is_reserved;
  alignas(TD_ALIGNMENT) atomic_size_t helpers;
  loop_work work;
} shared_loop;

/* How far an owner has come. */
typedef struct {
  loop_work work;
  size_t count;
  shared_loop *shared; /* NULL, or the reserved loop that has the next shared_count tasks */
  size_t shared_count;
} owned_loop;

shared_loop *td_create_shared_loops(size_t threads, td_error *err) {
  shared_loop *loops =
      td_memory_alloc(SHARED_LOOPS * (sizeof(shared_loop) + threads * sizeof(task_range)), err);
  if (!loops)
    return NULL;
  task_range *ranges = (task_range *)(loops + SHARED_LOOPS);
  for (size_t i = 0; i < SHARED_LOOPS; i++)
    loops[i] = (shared_loop){.bit = (td_loop_set)1 << i, .ranges = ranges + i * threads};
  return loops;
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* ---- Who helps where ------------------------------------------------------------------------- */

/* Jobs come before helping. */
static bool may_help(const td_pool_worker *self) {
  const td_pool *pool = self->pool;
  return self->number >= pool->outside_owners && !pool->queued_jobs && !pool->stopping;
}

/* loops must not be empty. */
static shared_loop *least_helped(const td_pool *pool, td_loop_set loops) {
  shared_loop *least = &pool->loops[__builtin_ctz(loops)];
  for (td_loop_set rest = loops & ~least->bit; rest; rest &= rest - 1) {
    shared_loop *other = &pool->loops[__builtin_ctz(rest)];
    if (other->helpers < least->helpers)
      least = other;
  }
  return least;
}

/* Whether the open loops would be more evenly helped if one helper left this one. */
static bool has_too_many_helpers(const td_pool *pool, const shared_loop *loop) {
  td_loop_set others = pool->open_loops & ~loop->bit;
  return others && least_helped(pool, others)->helpers + 1 < loop->helpers;
}

/* An owner pauses between tasks. A helper leaves if it is needed elsewhere, or its owner pauses. */
static bool must_leave(const td_thread_state *thread, const shared_loop *loop, bool is_owner) {
  if (is_owner)
    return td_job_must_pause(thread);
  const td_pool *pool = thread->worker->pool;
  return !may_help(thread->worker) || !(pool->open_loops & loop->bit) ||
         has_too_many_helpers(pool, loop);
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
 * Returns true if it found no task left, and false if it must leave. */
static bool run_tasks(td_pool *pool, shared_loop *loop, size_t thread_index, size_t *tasks_run) {
  const loop_work work = loop->work;
  const td_thread_state *thread = td_this_thread();
  for (size_t offset = 0; offset < pool->threads; offset++) {
    task_range *range = &loop->ranges[td_remainder(thread_index + offset, pool->threads)];
    while (has_tasks(range)) {
      if (*tasks_run > 0 && must_leave(thread, loop, thread_index == 0))
        return false;
      if (thread_index == 0)
        wake_helpers(pool);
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
static shared_loop *reserve_loop(td_pool *pool, td_thread_state *thread) {
  if (pool->running_jobs + pool->outside_owners >= pool->threads)
    return NULL;
  for (size_t offset = 0; offset < SHARED_LOOPS; offset++) {
    size_t number = (thread->last_reserved_loop + offset) % SHARED_LOOPS;
    if (!atomic_exchange(&pool->loops[number].is_reserved, true)) {
      thread->last_reserved_loop = number;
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

/* Divides the tasks that are left among the threads, if any could help. */
static void try_to_share(td_pool *pool, td_thread_state *thread, owned_loop *own) {
  /* A range's bounds have 32 bits. */
  own->shared_count = td_min(own->count - own->work.first_index, INT32_MAX);
  own->shared = own->shared_count > 1 ? reserve_loop(pool, thread) : NULL;
  if (own->shared)
    divide_tasks(own->shared->ranges, pool->threads, own->shared_count);
}

/* Returns false if the owner must pause. The loop is then closed, but keeps its unclaimed tasks. */
static bool run_shared_tasks(td_pool *pool, owned_loop *own) {
  shared_loop *loop = own->shared;
  loop->work = own->work;
  pool->open_loops |= loop->bit;
  bool is_exhausted = work_on_loop(pool, loop, 0);
  if (!is_exhausted)
    pool->open_loops &= ~loop->bit;
  wait_for_helpers(loop);
  if (!is_exhausted)
    return false;
  atomic_store_explicit(&loop->is_reserved, false, memory_order_release);
  own->shared = NULL;
  own->work.first_index += own->shared_count;
  return true;
}

/* Returns false if the owner must pause. */
static bool run_task_alone(const td_thread_state *thread, loop_work *work) {
  work->task(work->context, work->first_index++, 0);
  return !td_job_must_pause(thread);
}

/* While nobody could help, the owner runs tasks alone, and looks again after each. */
static bool run_own_tasks(td_pool *pool, td_thread_state *thread, owned_loop *own) {
  bool may_go_on = true;
  while (may_go_on && own->work.first_index < own->count) {
    if (!own->shared)
      try_to_share(pool, thread, own);
    may_go_on = own->shared ? run_shared_tasks(pool, own) : run_task_alone(thread, &own->work);
  }
  return may_go_on;
}

/* Returns false if the owner must pause first. An owner from outside keeps worker 0 away, and takes
 * its thread_index. */
static bool own_loop(td_pool *pool, owned_loop *own) {
  td_thread_state *thread = td_this_thread();
  const td_pool_worker *self = thread->worker;
  bool is_worker = self && self->pool == pool && self->number < pool->threads;
  own->work.owner_number = is_worker ? self->number : 0;
  own->work.spans = thread->recorded_spans;
  thread->is_inside_loop = true;
  if (!is_worker)
    pool->outside_owners++;
  bool is_done = run_own_tasks(pool, thread, own);
  if (!is_worker)
    pool->outside_owners--;
  thread->is_inside_loop = false;
  return is_done;
}

void td_pool_for(td_pool *pool, size_t count, td_task_fn *task, void *context) {
  if (count < 2 || td_pool_threads(pool) < 2 || td_this_thread()->is_inside_loop) {
    for (size_t index = 0; index < count; index++) {
      if (index > 0)
        td_pool_yield();
      task(context, index, 0);
    }
    return;
  }
  owned_loop own = {.work = {.task = task, .context = context}, .count = count};
  while (!own_loop(pool, &own))
    td_pause_job();
}

void td_pool_record_spans(td_span *spans) {
  td_this_thread()->recorded_spans = spans;
}

/* ---- Helping --------------------------------------------------------------------------------- */

/* Returns whether the loop has no task left. */
static bool join_loop(const td_pool_worker *self, shared_loop *loop) {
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
static shared_loop *await_loop(const td_pool_worker *self, td_loop_set preferred) {
  uint64_t start_ns = td_now_ns();
  uint64_t waited_ns = 0;
  for (unsigned spins = 1; may_help(self); spins++) {
    td_loop_set open = self->pool->open_loops & (waited_ns < AFFINITY_NS ? preferred : ALL_LOOPS);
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

bool td_has_loop_to_join(const td_pool_worker *self) {
  return self->pool->open_loops && may_help(self);
}

void td_help_with_loops(const td_pool_worker *self) {
  td_thread_state *thread = td_this_thread();
  thread->is_inside_loop = true;
  shared_loop *loop = await_loop(self, ALL_LOOPS);
  while (loop) {
    bool is_exhausted = join_loop(self, loop);
    loop = await_loop(self, is_exhausted ? loop->bit : ALL_LOOPS);
  }
  thread->is_inside_loop = false;
}
