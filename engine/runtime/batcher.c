#include "engine/base/error.h"
#include "engine/runtime/batcher_state.h"

enum { DEFAULT_QUEUE_SIZE = 1024 };

/* ---- Coming and going ------------------------------------------------------------------------ */

void td_batcher_make_ready(td_batcher *batcher, td_request *request) {
  td_request_queue_insert(&batcher->ready, request);
  request->engine_state.stage = TD_AWAITS_THREAD;
}

bool td_expire_if_late(td_request *request, uint64_t now_ns) {
  request->queue_ns = now_ns - request->engine_state.submitted_ns;
  bool has_left_queue = request->batch_size > 0;
  if (request->queue_deadline_ns && now_ns > request->queue_deadline_ns && !has_left_queue)
    td_fail(&request->error, TD_TIMEOUT, "the request timed out in the queue");
  else if (request->deadline_ns && now_ns > request->deadline_ns)
    td_fail_over(&request->error, TD_SETTING_DEADLINE, TD_TIMEOUT,
                 "the request's deadline passed in the queue");
  return request->error.status != TD_OK;
}

void td_move_to_leaving(td_request_queue *from, td_request *request, td_request_queue *leaving) {
  td_request_queue_remove(from, request);
  td_request_queue_append(leaving, request);
  request->engine_state.stage = TD_LEAVES;
}

void td_finish_requests(const td_request_queue *leaving) {
  TD_EACH_REQUEST(request, leaving) {
    td_compiled_release(request->engine_state.plan);
    request->done(request);
  }
}

/* ---- Scheduling ------------------------------------------------------------------------------ */

size_t td_batcher_batch_limit(const td_batcher *batcher) {
  const struct td_request_state *first = &batcher->ready.first->engine_state;
  if (first->runs_alone)
    return 1;
  size_t chosen = batcher->scheduling.max_requests;
  return chosen ? chosen : ((const td_compiled *)first->plan)->preferred_batch_size;
}

/* Until when the first batch is held back to fill; 0 if it is not. */
static uint64_t filling_until(const td_batcher *batcher) {
  uint64_t delay_us = batcher->scheduling.max_queue_delay_us;
  if (!delay_us || batcher->ready.length >= td_batcher_batch_limit(batcher))
    return 0;
  uint64_t oldest_ns = UINT64_MAX;
  TD_EACH_REQUEST(request, &batcher->ready) {
    oldest_ns = td_min(oldest_ns, request->engine_state.submitted_ns);
  }
  return oldest_ns + td_min(delay_us, UINT64_MAX / 4000) * 1000;
}

/* 0 if it is not known. A loop's earlier runs say nothing of its next. */
static uint64_t expected_batch_ns(const td_batcher *batcher) {
  const td_compiled *compiled = batcher->ready.first->engine_state.plan;
  uint64_t typical_ns = compiled->typical_ns;
  if (compiled->plan->has_loops)
    return 0;
  return (typical_ns ? typical_ns : compiled->estimated_ns) *
         td_min(batcher->ready.length, td_batcher_batch_limit(batcher));
}

void td_batcher_dispatch(td_batcher *batcher) {
  if (!batcher->ready.first || batcher->runner_queued || !batcher->idle_runners)
    return;
  uint64_t start_ns = td_max(filling_until(batcher), batcher->retry_ns);
  if (start_ns && start_ns > td_now_ns()) {
    td_alarm_set(batcher->engine->clock, &batcher->dispatch_alarm, start_ns);
    return;
  }
  td_runner_job *runner = batcher->idle_runners;
  batcher->idle_runners = runner->next_idle;
  batcher->active_runners++;
  batcher->runner_queued = true;
  batcher->retry_ns = 0;
  runner->job.expected_ns = expected_batch_ns(batcher);
  td_pool_submit(batcher->engine->pool, &runner->job);
}

static void dispatch_on_alarm(void *context) {
  td_batcher *batcher = context;
  pthread_mutex_lock(&batcher->lock);
  td_batcher_dispatch(batcher);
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
    td_batcher_make_ready(batcher, request);
    td_batcher_dispatch(batcher);
  } else {
    td_await_plan(batcher, request);
  }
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

static void remove_if_queued(td_batcher *batcher, td_request *request, td_request_queue *leaving) {
  if (request->engine_state.stage == TD_AWAITS_THREAD) {
    td_move_to_leaving(&batcher->ready, request, leaving);
    td_batcher_dispatch(batcher);
  } else if (request->engine_state.stage == TD_AWAITS_PLAN) {
    td_move_to_leaving(&batcher->unplanned, request, leaving);
    td_reconsider_compile(batcher);
  }
}

bool td_batcher_withdraw(td_batcher *batcher, td_request *request) {
  td_request_queue leaving = {0};
  pthread_mutex_lock(&batcher->lock);
  remove_if_queued(batcher, request, &leaving);
  pthread_mutex_unlock(&batcher->lock);
  if (leaving.first)
    td_compiled_release(request->engine_state.plan);
  return leaving.first != NULL;
}

void td_batcher_cancel(td_batcher *batcher, td_request *request) {
  td_request_queue leaving = {0};
  pthread_mutex_lock(&batcher->lock);
  if (request->engine_state.stage != TD_LEAVES)
    td_fail(&request->error, TD_CANCELLED, "the request was cancelled");
  if (request->engine_state.stage == TD_RUNS)
    td_cancel_running(request, &leaving);
  else
    remove_if_queued(batcher, request, &leaving);
  pthread_mutex_unlock(&batcher->lock);
  td_finish_requests(&leaving);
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
  td_batcher_dispatch(batcher);
  pthread_mutex_unlock(&batcher->lock);
}

td_batcher *td_batcher_create(td_compiler *compiler, td_executor *executor, td_error *err) {
  size_t threads = td_pool_threads(executor->engine->pool);
  td_batcher *batcher = td_memory_alloc(sizeof(td_batcher) + threads * sizeof(td_runner_job) +
                                            td_plan_key_size(&compiler->program.key_layout),
                                        err);
  if (!batcher)
    return NULL;
  *batcher = (td_batcher){.engine = executor->engine,
                          .compiler = compiler,
                          .executor = executor,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .job_ended = PTHREAD_COND_INITIALIZER,
                          .dispatch_alarm = {.ring = dispatch_on_alarm, .context = batcher}};
  td_compile_job_init(batcher, (td_tensor *)(batcher->runners + threads));
  for (size_t i = 0; i < threads; i++) {
    batcher->runners[i] = (td_runner_job){
        .job.run = td_run_batch, .batcher = batcher, .next_idle = batcher->idle_runners};
    batcher->idle_runners = &batcher->runners[i];
  }
  return batcher;
}

void td_batcher_destroy(td_batcher *batcher) {
  if (!batcher)
    return;
  /* Every request is done, but the jobs that served the last ones may still be on their way out. */
  pthread_mutex_lock(&batcher->lock);
  td_cancel(&batcher->compile.deadline);
  while (batcher->active_runners || batcher->compile.state != TD_COMPILE_IDLE)
    pthread_cond_wait(&batcher->job_ended, &batcher->lock);
  pthread_mutex_unlock(&batcher->lock);
  td_alarm_clear(batcher->engine->clock, &batcher->dispatch_alarm);
  td_alarm_clear(batcher->engine->clock, &batcher->compile.abandon_alarm);
  td_memory_free(batcher);
}
