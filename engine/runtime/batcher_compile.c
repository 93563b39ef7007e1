/* Requests whose key has no plan yet. A model compiles one plan at a time, for the first of them.
 */
#include "engine/runtime/batcher_state.h"

enum {
  /* Long, because a paused compile holds its graph. Most end within one turn. */
  COMPILE_TURN_NS = 100000000,
  /* How long a compile goes on for nobody, in case a client that gave up tries again. */
  UNWANTED_COMPILE_NS = 400000000,
};

static const td_plan_key_layout *key_layout(const td_batcher *batcher) {
  return &batcher->compiler->program.key_layout;
}

static bool waits_for_compile(const td_batcher *batcher, const td_request *request) {
  return td_plan_keys_equal(key_layout(batcher), request->inputs, batcher->compile.key);
}

static void start_if_needed(td_batcher *batcher) {
  if (!batcher->unplanned.first || batcher->compile.state != TD_COMPILE_IDLE)
    return;
  batcher->compile.state = TD_COMPILE_QUEUED;
  td_pool_submit(batcher->engine->compile_pool, &batcher->compile.job);
}

void td_await_plan(td_batcher *batcher, td_request *request) {
  td_request_queue_insert(&batcher->unplanned, request);
  request->engine_state.stage = TD_AWAITS_PLAN;
  start_if_needed(batcher);
}

/* ---- Compiling ------------------------------------------------------------------------------- */

/* Gives the outcome, a plan or else an error, to every request that waits for it. Those that came
 * after the compile was abandoned wait for another. */
static void hand_out(td_batcher *batcher, td_compiled *compiled, const td_error *err,
                     td_request_queue *failed) {
  uint64_t now_ns = td_now_ns();
  bool has_outcome = compiled || batcher->compile.state != TD_COMPILE_ABANDONED;
  TD_EACH_REQUEST(request, &batcher->unplanned) {
    bool gets_it = has_outcome && waits_for_compile(batcher, request);
    if (td_expire_if_late(request, now_ns)) {
      td_move_to_leaving(&batcher->unplanned, request, failed);
    } else if (gets_it && !compiled) {
      request->error = *err;
      td_move_to_leaving(&batcher->unplanned, request, failed);
    } else if (gets_it) {
      td_request_queue_remove(&batcher->unplanned, request);
      request->engine_state.plan = td_compiled_retain(compiled);
      td_batcher_make_ready(batcher, request);
    }
  }
  td_batcher_dispatch(batcher);
}

/* Lets go of the lock meanwhile. */
static void compile_for_first(td_batcher *batcher, td_request_queue *failed) {
  td_compile_job *compile = &batcher->compile;
  /* Copied, because the request may be withdrawn meanwhile. */
  td_plan_key_copy(key_layout(batcher), batcher->unplanned.first->inputs, compile->key);
  compile->state = TD_COMPILE_RUNS;
  compile->deadline = (td_deadline){0};
  pthread_mutex_unlock(&batcher->lock);
  td_error err;
  td_compiled *compiled =
      td_compiler_get(batcher->compiler, compile->key, &compile->deadline, &err);
  pthread_mutex_lock(&batcher->lock);
  hand_out(batcher, compiled, &err, failed);
  td_compiled_release(compiled);
}

static void run_compile(td_job *job) {
  td_batcher *batcher = ((td_compile_job *)job)->batcher;
  td_request_queue failed = {0};
  pthread_mutex_lock(&batcher->lock);
  if (batcher->unplanned.first)
    compile_for_first(batcher, &failed);
  batcher->compile.state = TD_COMPILE_IDLE;
  start_if_needed(batcher);
  pthread_cond_broadcast(&batcher->job_ended);
  pthread_mutex_unlock(&batcher->lock);
  td_finish_requests(&failed);
}

/* ---- Giving up ------------------------------------------------------------------------------- */

static bool runs_for_nobody(const td_batcher *batcher) {
  if (batcher->compile.state != TD_COMPILE_RUNS)
    return false;
  TD_EACH_REQUEST(request, &batcher->unplanned) {
    if (waits_for_compile(batcher, request))
      return false;
  }
  return true;
}

static void abandon_if_unwanted(void *context) {
  td_batcher *batcher = context;
  pthread_mutex_lock(&batcher->lock);
  if (runs_for_nobody(batcher)) {
    batcher->compile.state = TD_COMPILE_ABANDONED;
    td_cancel(&batcher->compile.deadline);
  }
  pthread_mutex_unlock(&batcher->lock);
}

void td_reconsider_compile(td_batcher *batcher) {
  if (runs_for_nobody(batcher))
    td_alarm_set(batcher->engine->clock, &batcher->compile.abandon_alarm,
                 td_now_ns() + UNWANTED_COMPILE_NS);
}

/* All compiles count as long, so that a new one waits for a turn to end. */
void td_compile_job_init(td_batcher *batcher, td_tensor *key) {
  batcher->compile = (td_compile_job){
      .job = {.run = run_compile, .expected_ns = UINT64_MAX, .turn_ns = COMPILE_TURN_NS},
      .batcher = batcher,
      .key = key,
      .abandon_alarm = {.ring = abandon_if_unwanted, .context = batcher}};
}
