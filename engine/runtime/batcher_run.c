/* One batch, from the queue to its done calls. A running request whose error is set has been
 * cancelled, and leaves as soon as it can. */
#include "engine/base/deadline.h"
#include "engine/runtime/batcher_state.h"

enum { SHORTEST_RETRY_NS = 1000000 };

/* ---- Who still waits, with the lock held ----------------------------------------------------- */

static bool is_cancelled(const td_request *request) {
  return request->error.status != TD_OK;
}

/* One request's loop may be endless. So a batch with loops stops when any request goes, and the
 * others run again. Any other batch goes on until the last has gone. */
static bool stops_for_any(const td_request *request) {
  return ((const td_compiled *)request->engine_state.plan)->plan->has_loops;
}

static void update_deadline(td_runner_job *runner) {
  uint64_t latest_ns = 1; /* long past */
  TD_EACH_REQUEST(request, &runner->batch) {
    uint64_t own_ns = request->deadline_ns ? request->deadline_ns : UINT64_MAX;
    own_ns = is_cancelled(request) ? 1 : own_ns;
    latest_ns = td_max(latest_ns, own_ns);
    if (stops_for_any(request) && own_ns != UINT64_MAX)
      td_bring_forward(&runner->deadline, own_ns);
  }
  if (latest_ns != UINT64_MAX)
    td_bring_forward(&runner->deadline, latest_ns);
}

/* The last request stays until the run has stopped, since its owner keeps the model alive. */
static void remove_cancelled(td_runner_job *runner, td_request_queue *leaving) {
  update_deadline(runner);
  TD_EACH_REQUEST(request, &runner->batch) {
    if (is_cancelled(request) && runner->batch.length > 1)
      td_move_to_leaving(&runner->batch, request, leaving);
  }
}

void td_cancel_running(td_request *request, td_request_queue *leaving) {
  td_runner_job *runner = request->engine_state.runner;
  if (!runner->is_copying)
    remove_cancelled(runner, leaving);
}

/* ---- Taking and putting back, with the lock held --------------------------------------------- */

static void take_batch(td_runner_job *runner, td_request_queue *expired) {
  td_batcher *batcher = runner->batcher;
  if (!batcher->ready.first)
    return;
  uint64_t now_ns = td_now_ns();
  const void *plan = batcher->ready.first->engine_state.plan;
  size_t limit = td_batcher_batch_limit(batcher);
  TD_EACH_REQUEST(request, &batcher->ready) {
    struct td_request_state *state = &request->engine_state;
    if (runner->batch.length == limit)
      break;
    if (state->plan != plan || (state->runs_alone && limit > 1))
      continue;
    if (td_expire_if_late(request, now_ns)) {
      td_move_to_leaving(&batcher->ready, request, expired);
      continue;
    }
    td_request_queue_remove(&batcher->ready, request);
    td_request_queue_append(&runner->batch, request);
    state->stage = TD_RUNS;
    state->runner = runner;
  }
}

static bool is_past_deadline(const td_request *request) {
  return td_has_passed(&(td_deadline){request->deadline_ns});
}

/* Those that still wait will run one at a time, so that each gets an outcome of its own. */
static void put_back(td_runner_job *runner, td_request_queue *leaving) {
  TD_EACH_REQUEST(request, &runner->batch) {
    if (is_past_deadline(request))
      td_fail_past_deadline((td_location){0}, &request->error);
    if (request->error.status != TD_OK) {
      td_move_to_leaving(&runner->batch, request, leaving);
      continue;
    }
    td_request_queue_remove(&runner->batch, request);
    request->engine_state.runs_alone = true;
    td_batcher_make_ready(runner->batcher, request);
  }
}

/* The longer a request has waited for memory, the less often it asks. */
static void retry_later(td_runner_job *runner) {
  uint64_t wait_ns = td_max(runner->batch.first->queue_ns / 16, SHORTEST_RETRY_NS);
  runner->batcher->retry_ns = td_now_ns() + td_min(wait_ns, TD_LONGEST_RETRY_NS);
}

/* A lone request that was cancelled has stopped its run, which took that for a timeout. */
static void fail_alone(td_runner_job *runner, const td_error *err, td_request_queue *leaving) {
  td_request *request = runner->batch.first;
  if (!is_cancelled(request) || is_past_deadline(request))
    request->error = *err;
  td_move_to_leaving(&runner->batch, request, leaving);
}

/* ---- Running, without the lock --------------------------------------------------------------- */

static void lock(td_runner_job *runner) {
  pthread_mutex_lock(&runner->batcher->lock);
}

static void unlock(td_runner_job *runner) {
  pthread_mutex_unlock(&runner->batcher->lock);
}

/* If the batch cannot begin, this leaves it empty. */
static bool begin(td_runner_job *runner, td_execution *run, td_request_queue *leaving) {
  td_error err;
  td_begin_result result = td_execution_begin(run, &runner->batch, &err);
  lock(runner);
  runner->is_copying = false;
  bool is_alone = runner->batch.length == 1;
  if (is_alone && result == TD_MUST_WAIT)
    retry_later(runner);
  if (result == TD_HAS_BEGUN)
    remove_cancelled(runner, leaving);
  else if (is_alone && result == TD_HAS_FAILED)
    fail_alone(runner, &err, leaving);
  else
    put_back(runner, leaving);
  unlock(runner);
  return result == TD_HAS_BEGUN;
}

static void deliver(td_runner_job *runner, td_execution *run, td_request_queue *leaving) {
  lock(runner);
  TD_EACH_REQUEST(request, &runner->batch) {
    td_move_to_leaving(&runner->batch, request, leaving);
  }
  unlock(runner);
  TD_EACH_REQUEST(request, leaving) {
    if (run->frame.requests > 1 && is_past_deadline(request))
      td_fail_past_deadline((td_location){0}, &request->error);
    if (request->error.status == TD_OK)
      td_execution_deliver(run, request);
  }
  td_execution_account(run, leaving);
}

static void fail(td_runner_job *runner, td_execution *run, const td_error *err,
                 td_request_queue *leaving) {
  lock(runner);
  td_execution_account(run, &runner->batch);
  if (run->frame.requests == 1)
    fail_alone(runner, err, leaving);
  else
    put_back(runner, leaving);
  unlock(runner);
}

static void compute(td_runner_job *runner, td_execution *run) {
  td_error err;
  td_request_queue leaving = {0};
  if (td_execution_compute(run, &err))
    deliver(runner, run, &leaving);
  else
    fail(runner, run, &err, &leaving);
  td_execution_end(run);
  td_finish_requests(&leaving);
}

static void execute(td_runner_job *runner) {
  td_execution run = {.executor = runner->batcher->executor,
                      .compiled = td_compiled_retain(runner->batch.first->engine_state.plan),
                      .deadline = &runner->deadline,
                      .may_wait = true};
  td_request_queue leaving = {0};
  bool has_begun = begin(runner, &run, &leaving);
  td_finish_requests(&leaving);
  if (has_begun)
    compute(runner, &run);
  td_compiled_release(run.compiled);
}

void td_run_batch(td_job *job) {
  td_runner_job *runner = (td_runner_job *)job;
  td_batcher *batcher = runner->batcher;
  td_request_queue expired = {0};
  lock(runner);
  batcher->runner_queued = false;
  runner->is_copying = true;
  runner->deadline = (td_deadline){0};
  take_batch(runner, &expired);
  td_batcher_dispatch(batcher);
  unlock(runner);

  td_finish_requests(&expired);
  if (runner->batch.first)
    execute(runner);

  lock(runner);
  runner->next_idle = batcher->idle_runners;
  batcher->idle_runners = runner;
  batcher->active_runners--;
  td_batcher_dispatch(batcher);
  pthread_cond_broadcast(&batcher->job_ended);
  unlock(runner);
}
