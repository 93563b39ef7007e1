#include "engine/runtime/batcher.h"

#include <time.h>

#include "engine/base/error.h"

enum { DEFAULT_QUEUE_SIZE = 1024 };

/* Where a request is, in its engine_state. */
enum { NOT_QUEUED, AWAITS_PLAN, AWAITS_THREAD };

typedef struct {
  td_request *first, *last;
  size_t length;
} request_queue;

typedef struct batcher_job {
  td_job job;
  td_batcher *batcher;
  struct batcher_job *next_idle;
} batcher_job;

/* A job that may block, with a thread of its own that is started on first use. */
typedef struct {
  batcher_job job;
  td_pool *thread;
  bool busy;
} side_job;

struct td_batcher {
  td_compiler *compiler;
  td_executor *executor;

  pthread_mutex_t lock;   /* guards all below */
  pthread_cond_t changed; /* a job has ended, or a delayed batch may have filled */
  td_scheduling scheduling;
  request_queue ready;     /* requests that have their plan */
  request_queue unplanned; /* requests that wait for a compile */
  side_job compiling, delaying;
  size_t active_runners; /* queued on the pool, or running */
  bool runner_queued;    /* at most one is, so that its batch grows until a thread is free */
  batcher_job *idle_runners;
  td_tensor *compiling_key;
  batcher_job runners[]; /* one for each thread */
};

/* ---- Queues ---------------------------------------------------------------------------------- */

/* The pointers that lead forward and back from a request. NULL stands for the ends of the queue. */
static td_request **link_after(request_queue *queue, td_request *request) {
  return request ? &request->engine_state.next : &queue->first;
}

static td_request **link_before(request_queue *queue, td_request *request) {
  return request ? &request->engine_state.previous : &queue->last;
}

static void insert_after(request_queue *queue, td_request *ahead, td_request *request) {
  td_request *behind = *link_after(queue, ahead);
  request->engine_state.previous = ahead;
  request->engine_state.next = behind;
  *link_after(queue, ahead) = request;
  *link_before(queue, behind) = request;
  queue->length++;
}

static void enqueue(request_queue *queue, td_request *request, int stage) {
  td_request *ahead = queue->last;
  while (ahead && ahead->priority > request->priority)
    ahead = ahead->engine_state.previous;
  insert_after(queue, ahead, request);
  request->engine_state.stage = stage;
}

static void dequeue(request_queue *queue, td_request *request) {
  struct td_request_state *state = &request->engine_state;
  *link_after(queue, state->previous) = state->next;
  *link_before(queue, state->next) = state->previous;
  queue->length--;
  state->stage = NOT_QUEUED;
}

static void transfer(request_queue *from, request_queue *to, td_request *request) {
  dequeue(from, request);
  insert_after(to, to->last, request);
}

/* Call without the lock: done may submit. */
static void finish(const request_queue *finished) {
  for (td_request *request = finished->first, *next; request; request = next) {
    next = request->engine_state.next;
    td_compiled_release(request->engine_state.plan);
    request->done(request);
  }
}

/* ---- Scheduling, with the lock held ---------------------------------------------------------- */

static size_t batch_limit(const td_batcher *batcher) {
  const td_compiled *compiled = batcher->ready.first->engine_state.plan;
  return batcher->scheduling.max_requests ? batcher->scheduling.max_requests
                                          : compiled->preferred_batch_size;
}

/* When the first batch may start, if it is being held back to fill; else 0. */
static uint64_t held_until(const td_batcher *batcher) {
  uint64_t delay_us = batcher->scheduling.max_queue_delay_us;
  if (!delay_us || !batcher->ready.first || batcher->ready.length >= batch_limit(batcher))
    return 0;
  uint64_t oldest_ns = UINT64_MAX;
  for (const td_request *request = batcher->ready.first; request;
       request = request->engine_state.next)
    oldest_ns = td_min(oldest_ns, request->engine_state.submitted_ns);
  uint64_t until = oldest_ns + td_min(delay_us, UINT64_MAX / 4000) * 1000;
  return until > td_now_ns() ? until : 0;
}

static bool start_side_job(side_job *side, td_error *err) {
  if (!side->thread)
    side->thread = td_pool_create(1, err);
  if (!side->thread)
    return false;
  if (!side->busy)
    td_pool_submit(side->thread, &side->job.job);
  side->busy = true;
  return true;
}

/* Starts a runner if there is a batch for it. Call after any change to the queues or runners. */
static void dispatch(td_batcher *batcher) {
  if (batcher->delaying.busy)
    pthread_cond_broadcast(&batcher->changed);
  if (!batcher->ready.first || batcher->runner_queued || !batcher->idle_runners)
    return;
  if (held_until(batcher)) {
    if (start_side_job(&batcher->delaying, &(td_error){0}))
      return;
    /* No thread could be started to wait out the delay, so the batch starts early. */
  }
  batcher_job *runner = batcher->idle_runners;
  batcher->idle_runners = runner->next_idle;
  batcher->active_runners++;
  batcher->runner_queued = true;
  td_pool_submit(batcher->executor->pool, &runner->job);
}

/* Notes how long a request has waited. If that is too long, fills in its error and returns true. */
static bool expire_if_late(td_request *request, uint64_t now_ns) {
  request->queue_ns = now_ns - request->engine_state.submitted_ns;
  if (request->queue_deadline_ns && now_ns > request->queue_deadline_ns)
    td_fail(&request->error, TD_TIMEOUT, "the request timed out in the queue");
  else if (request->deadline_ns && now_ns > request->deadline_ns)
    td_fail_over(&request->error, TD_SETTING_DEADLINE, TD_TIMEOUT,
                 "the request's deadline passed in the queue");
  return request->error.status != TD_OK;
}

static void take_batch(td_batcher *batcher, request_queue *batch, request_queue *expired) {
  if (!batcher->ready.first)
    return;
  uint64_t now_ns = td_now_ns();
  const void *plan = batcher->ready.first->engine_state.plan;
  size_t limit = batch_limit(batcher);
  for (td_request *request = batcher->ready.first, *next; request && batch->length < limit;
       request = next) {
    next = request->engine_state.next;
    if (request->engine_state.plan != plan)
      continue;
    bool is_late = expire_if_late(request, now_ns);
    transfer(&batcher->ready, is_late ? expired : batch, request);
  }
}

/* ---- Jobs ------------------------------------------------------------------------------------ */

static void run_batch(td_job *job) {
  batcher_job *runner = (batcher_job *)job;
  td_batcher *batcher = runner->batcher;
  request_queue batch = {0};
  request_queue expired = {0};
  pthread_mutex_lock(&batcher->lock);
  batcher->runner_queued = false;
  take_batch(batcher, &batch, &expired);
  dispatch(batcher);
  pthread_mutex_unlock(&batcher->lock);

  finish(&expired);
  if (batch.first)
    td_execute(batcher->executor, batch.first->engine_state.plan, batch.first, batch.length, NULL);
  finish(&batch);

  pthread_mutex_lock(&batcher->lock);
  runner->next_idle = batcher->idle_runners;
  batcher->idle_runners = runner;
  batcher->active_runners--;
  dispatch(batcher);
  pthread_cond_broadcast(&batcher->changed);
  pthread_mutex_unlock(&batcher->lock);
}

static void wait_for_batch_to_fill(td_job *job) {
  td_batcher *batcher = ((batcher_job *)job)->batcher;
  pthread_mutex_lock(&batcher->lock);
  for (uint64_t until = held_until(batcher); until; until = held_until(batcher))
    pthread_cond_clockwait(
        &batcher->changed, &batcher->lock, CLOCK_MONOTONIC,
        &(struct timespec){(time_t)(until / 1000000000), (long)(until % 1000000000)});
  batcher->delaying.busy = false;
  dispatch(batcher);
  pthread_mutex_unlock(&batcher->lock);
}

static const td_plan_key_layout *key_layout(const td_batcher *batcher) {
  return &batcher->compiler->program.key_layout;
}

/* Gives the outcome of a compile, a plan or else an error, to every request that waits for it. */
static void hand_out(td_batcher *batcher, td_compiled *compiled, const td_error *err,
                     request_queue *failed) {
  uint64_t now_ns = td_now_ns();
  for (td_request *request = batcher->unplanned.first, *next; request; request = next) {
    next = request->engine_state.next;
    bool waits_for_it =
        td_plan_keys_equal(key_layout(batcher), request->inputs, batcher->compiling_key);
    if (expire_if_late(request, now_ns)) {
      transfer(&batcher->unplanned, failed, request);
    } else if (waits_for_it && !compiled) {
      request->error = *err;
      transfer(&batcher->unplanned, failed, request);
    } else if (waits_for_it) {
      dequeue(&batcher->unplanned, request);
      request->engine_state.plan = td_compiled_retain(compiled);
      enqueue(&batcher->ready, request, AWAITS_THREAD);
    }
  }
  dispatch(batcher);
}

static void compile_waiting_shapes(td_job *job) {
  td_batcher *batcher = ((batcher_job *)job)->batcher;
  pthread_mutex_lock(&batcher->lock);
  while (batcher->unplanned.first) {
    /* Copied, because the request may be withdrawn meanwhile. */
    td_plan_key_copy(key_layout(batcher), batcher->unplanned.first->inputs, batcher->compiling_key);
    pthread_mutex_unlock(&batcher->lock);
    td_error err;
    request_queue failed = {0};
    td_compiled *compiled = td_compiler_get(batcher->compiler, batcher->compiling_key, &err);
    pthread_mutex_lock(&batcher->lock);
    hand_out(batcher, compiled, &err, &failed);
    pthread_mutex_unlock(&batcher->lock);
    td_compiled_release(compiled);
    finish(&failed);
    pthread_mutex_lock(&batcher->lock);
  }
  batcher->compiling.busy = false;
  pthread_mutex_unlock(&batcher->lock);
}

/* ---- The interface --------------------------------------------------------------------------- */

static bool admit(td_batcher *batcher, td_request *request, td_error *err) {
  size_t limit =
      batcher->scheduling.max_queue_size ? batcher->scheduling.max_queue_size : DEFAULT_QUEUE_SIZE;
  if (batcher->ready.length + batcher->unplanned.length >= limit)
    return td_fail_over(err, TD_SETTING_MAX_QUEUE_SIZE, TD_OVERLOADED,
                        "the queue is full at %zu requests", limit);
  if (request->engine_state.plan) {
    enqueue(&batcher->ready, request, AWAITS_THREAD);
    dispatch(batcher);
    return true;
  }
  if (!start_side_job(&batcher->compiling, err))
    return false;
  enqueue(&batcher->unplanned, request, AWAITS_PLAN);
  return true;
}

bool td_batcher_submit(td_batcher *batcher, td_request *request, td_error *err) {
  td_compiled *compiled = td_plan_cache_find(&batcher->compiler->plans, request->inputs);
  request->engine_state = (struct td_request_state){.plan = compiled, .submitted_ns = td_now_ns()};
  request->error.status = TD_OK;
  request->compute_ns = 0;
  request->batch_size = 0;
  request->batch_index = 0;
  pthread_mutex_lock(&batcher->lock);
  bool admitted = admit(batcher, request, err);
  pthread_mutex_unlock(&batcher->lock);
  if (!admitted)
    td_compiled_release(compiled);
  return admitted;
}

bool td_batcher_withdraw(td_batcher *batcher, td_request *request) {
  pthread_mutex_lock(&batcher->lock);
  int stage = request->engine_state.stage;
  if (stage != NOT_QUEUED)
    dequeue(stage == AWAITS_PLAN ? &batcher->unplanned : &batcher->ready, request);
  dispatch(batcher);
  pthread_mutex_unlock(&batcher->lock);
  if (stage != NOT_QUEUED)
    td_compiled_release(request->engine_state.plan);
  return stage != NOT_QUEUED;
}

size_t td_batcher_length(td_batcher *batcher) {
  pthread_mutex_lock(&batcher->lock);
  size_t length = batcher->ready.length + batcher->unplanned.length;
  pthread_mutex_unlock(&batcher->lock);
  return length;
}

bool td_batcher_is_clear(td_batcher *batcher) {
  pthread_mutex_lock(&batcher->lock);
  bool clear = !batcher->ready.first && !batcher->scheduling.max_queue_delay_us;
  pthread_mutex_unlock(&batcher->lock);
  return clear;
}

void td_batcher_set_scheduling(td_batcher *batcher, const td_scheduling *scheduling) {
  pthread_mutex_lock(&batcher->lock);
  batcher->scheduling = *scheduling;
  dispatch(batcher);
  pthread_mutex_unlock(&batcher->lock);
}

td_batcher *td_batcher_create(td_compiler *compiler, td_executor *executor, td_error *err) {
  size_t threads = td_pool_threads(executor->pool);
  td_batcher *batcher = td_memory_alloc(sizeof(td_batcher) + threads * sizeof(batcher_job) +
                                            td_plan_key_size(&compiler->program.key_layout),
                                        err);
  if (!batcher)
    return NULL;
  *batcher = (td_batcher){.compiler = compiler,
                          .executor = executor,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .compiling.job = {.job.run = compile_waiting_shapes, .batcher = batcher},
                          .delaying.job = {.job.run = wait_for_batch_to_fill, .batcher = batcher},
                          .compiling_key = (td_tensor *)(batcher->runners + threads)};
  for (size_t i = 0; i < threads; i++) {
    batcher->runners[i] = (batcher_job){{.run = run_batch}, batcher, batcher->idle_runners};
    batcher->idle_runners = &batcher->runners[i];
  }
  return batcher;
}

void td_batcher_destroy(td_batcher *batcher) {
  if (!batcher)
    return;
  /* Every request is done, but the jobs that served the last ones may still be on their way out. */
  pthread_mutex_lock(&batcher->lock);
  while (batcher->active_runners)
    pthread_cond_wait(&batcher->changed, &batcher->lock);
  pthread_mutex_unlock(&batcher->lock);
  td_pool_destroy(batcher->compiling.thread);
  td_pool_destroy(batcher->delaying.thread);
  td_memory_free(batcher);
}
