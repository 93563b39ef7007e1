/* What the files behind batcher.h share. batcher.c has the queue of requests that have their plan,
 * batcher_run.c runs batches of them, and batcher_compile.c gets the other requests a plan. */
#ifndef TD_RUNTIME_BATCHER_STATE_H
#define TD_RUNTIME_BATCHER_STATE_H

#include "engine/runtime/batcher.h"

/* Where a request is, in its engine_state. In the last, it is on its way to its done call. */
enum { TD_AWAITS_PLAN = 1, TD_AWAITS_THREAD, TD_RUNS, TD_LEAVES = 0 };

/* A job that runs one batch. */
typedef struct td_runner_job {
  td_job job;
  td_batcher *batcher;
  struct td_runner_job *next_idle;
  td_request_queue batch; /* those that still wait for it */
  bool is_copying;        /* it reads the batch without the lock, so no request may leave */
  td_deadline deadline;
} td_runner_job;

/* A job that compiles one plan. */
typedef struct {
  td_job job;
  td_batcher *batcher;
  enum { TD_COMPILE_IDLE, TD_COMPILE_QUEUED, TD_COMPILE_RUNS, TD_COMPILE_ABANDONED } state;
  td_tensor *key;
  td_deadline deadline;
  td_alarm abandon_alarm;
} td_compile_job;

struct td_batcher {
  td_engine *engine;
  td_compiler *compiler;
  td_executor *executor;

  pthread_mutex_t lock; /* guards all below, and the engine_state of its requests */
  pthread_cond_t job_ended;
  td_scheduling scheduling;
  td_request_queue ready;     /* requests that have their plan */
  td_request_queue unplanned; /* requests that wait for a compile */
  uint64_t retry_ns;          /* until when the first batch waits for memory */
  td_alarm dispatch_alarm;
  td_compile_job compile;
  size_t active_runners; /* queued on the pool, running or paused */
  bool runner_queued;    /* at most one is, so that its batch grows until a thread is free */
  td_runner_job *idle_runners;
  td_runner_job runners[]; /* one for each thread */
};

/* Call all of these with the lock held, unless they say otherwise. */

/* ---- batcher.c ------------------------------------------------------------------------------- */

void td_batcher_make_ready(td_batcher *batcher, td_request *request);

/* The most requests that the first batch may have. There must be a ready one. */
size_t td_batcher_batch_limit(const td_batcher *batcher);

/* Starts a runner if there is a batch for it. Call it after any change to queues or runners. */
void td_batcher_dispatch(td_batcher *batcher);

/* Notes how long a request has waited. If that is too long, fills in its error and returns true. */
bool td_expire_if_late(td_request *request, uint64_t now_ns);

/* Moves a request to a list of the caller's, for td_finish_requests. */
void td_move_to_leaving(td_request_queue *from, td_request *request, td_request_queue *leaving);

/* Calls done for each. Call it without the lock, since done may submit. */
void td_finish_requests(const td_request_queue *leaving);

/* ---- batcher_run.c --------------------------------------------------------------------------- */

/* The run function of a td_runner_job. */
void td_run_batch(td_job *job);

/* Lets go of a running request that has been cancelled, now if it can and else as soon as it can.
 */
void td_cancel_running(td_request *request, td_request_queue *leaving);

/* ---- batcher_compile.c ----------------------------------------------------------------------- */

/* key has room for one of the model's keys. This needs no lock. */
void td_compile_job_init(td_batcher *batcher, td_tensor *key);

void td_await_plan(td_batcher *batcher, td_request *request);

/* Call it when a request has stopped waiting for its plan. */
void td_reconsider_compile(td_batcher *batcher);

#endif
