#include "server/calls/dispatcher.h"

#include "engine/base/error.h"

#define NEVER UINT64_MAX

/* A client that closes only its sending side, as netcat does, looks like one that has gone. So a
 * request that is running has this long to finish. */
enum { HALF_CLOSE_GRACE_NS = 250000000 };

/* ---- Back to the loop ------------------------------------------------------------------------ */

/* Callable from any thread. */
static void post_completion(td_request *request) {
  td_dispatcher *dispatcher = request->context;
  pthread_mutex_lock(&dispatcher->completed_lock);
  TAILQ_INSERT_TAIL(&dispatcher->completed, (td_submission *)request, completed_link);
  /* Outside the lock, the loop could finish the last call and close this handle first. */
  uv_async_send(&dispatcher->completed_signal);
  pthread_mutex_unlock(&dispatcher->completed_lock);
}

static void take_back_from_engine(td_submission *submission) {
  td_dispatcher *dispatcher = submission->request.context;
  TAILQ_REMOVE(&dispatcher->submitted, submission, submitted_link);
  submission->version = NULL;
  if (submission->reason && submission->request.error.status == TD_CANCELLED)
    submission->request.error = *submission->reason;
}

static void deliver_completions(uv_async_t *signal) {
  td_dispatcher *dispatcher = signal->data;
  td_submission_list completed = TAILQ_HEAD_INITIALIZER(completed);
  pthread_mutex_lock(&dispatcher->completed_lock);
  TAILQ_CONCAT(&completed, &dispatcher->completed, completed_link);
  pthread_mutex_unlock(&dispatcher->completed_lock);
  while (!TAILQ_EMPTY(&completed)) {
    td_submission *submission = TAILQ_FIRST(&completed);
    TAILQ_REMOVE(&completed, submission, completed_link);
    take_back_from_engine(submission);
    submission->on_done(submission);
  }
}

/* ---- Deadlines ------------------------------------------------------------------------------- */

td_error td_timeout_error(double timeout_secs) {
  td_error err;
  td_fail_over(&err, TD_SETTING_DEADLINE, TD_TIMEOUT,
               "the request took longer than the limit of %g s", timeout_secs);
  return err;
}

static uint64_t or_never(uint64_t deadline_ns) {
  return deadline_ns ? deadline_ns : NEVER;
}

static void expire_overdue(uv_timer_t *timer);

static void wake_by(td_dispatcher *dispatcher, uint64_t time_ns) {
  if (time_ns >= dispatcher->timer_ns)
    return;
  dispatcher->timer_ns = time_ns;
  uint64_t wait_ns = time_ns - td_min(td_now_ns(), time_ns);
  uv_timer_start(&dispatcher->timer, expire_overdue, wait_ns / 1000000 + 1, 0);
}

/* Returns false if the request has left its queue. */
static bool fail_if_queued(td_submission *submission, const td_error *reason) {
  if (!td_version_withdraw(submission->version, &submission->request))
    return false;
  submission->expiry_ns = NEVER;
  submission->request.error = *reason;
  post_completion(&submission->request);
  return true;
}

/* The first reason counts. */
static void cancel(td_submission *submission, const td_error *reason) {
  submission->expiry_ns = NEVER;
  if (!submission->reason)
    submission->reason = reason;
  td_version_cancel(submission->version, &submission->request);
}

static void expire(td_dispatcher *dispatcher, td_submission *submission, uint64_t now_ns) {
  static const td_error queue_timeout = {
      TD_TIMEOUT, .message = "the request's timeout expired in the queue (its parameter "
                             "\"timeout\", or the model's default_timeout_microseconds)"};
  const td_request *request = &submission->request;
  if (now_ns >= or_never(request->queue_deadline_ns) && fail_if_queued(submission, &queue_timeout))
    return;
  submission->expiry_ns = or_never(request->deadline_ns);
  if (submission->reason || now_ns >= submission->expiry_ns)
    cancel(submission, &dispatcher->timeout_error);
}

static void expire_overdue(uv_timer_t *timer) {
  td_dispatcher *dispatcher = timer->data;
  uint64_t now_ns = td_now_ns();
  uint64_t earliest_ns = NEVER;
  td_submission *each;
  TAILQ_FOREACH(each, &dispatcher->submitted, submitted_link) {
    if (each->expiry_ns <= now_ns)
      expire(dispatcher, each, now_ns);
    earliest_ns = td_min(earliest_ns, each->expiry_ns);
  }
  dispatcher->timer_ns = NEVER;
  wake_by(dispatcher, earliest_ns);
}

/* ---- Cancelling ------------------------------------------------------------------------------ */

void td_submission_abandon(td_submission *submission, const td_error *reason) {
  if (!submission->version || submission->reason)
    return;
  submission->reason = reason;
  if (fail_if_queued(submission, reason))
    return;
  submission->expiry_ns = td_min(submission->expiry_ns, td_now_ns() + HALF_CLOSE_GRACE_NS);
  wake_by(submission->request.context, submission->expiry_ns);
}

void td_dispatcher_cancel_all(td_dispatcher *dispatcher, const td_error *reason) {
  td_submission *each;
  TAILQ_FOREACH(each, &dispatcher->submitted, submitted_link) {
    cancel(each, reason);
  }
}

/* ---- Submitting ------------------------------------------------------------------------------ */

bool td_dispatcher_submit(td_dispatcher *dispatcher, const td_version *version,
                          td_submission *submission, void (*on_done)(td_submission *submission),
                          td_error *err) {
  td_request *request = &submission->request;
  request->done = post_completion;
  request->context = dispatcher;
  submission->on_done = on_done;
  submission->reason = NULL;
  submission->expiry_ns =
      td_min(or_never(request->deadline_ns), or_never(request->queue_deadline_ns));
  if (!td_version_submit(version, request, err))
    return false;
  submission->version = version;
  TAILQ_INSERT_TAIL(&dispatcher->submitted, submission, submitted_link);
  wake_by(dispatcher, submission->expiry_ns);
  return true;
}

/* ---- Starting and stopping ------------------------------------------------------------------- */

bool td_dispatcher_init(td_dispatcher *dispatcher, uv_loop_t *loop, double timeout_secs,
                        td_error *err) {
  *dispatcher = (td_dispatcher){
      .loop = loop, .timeout_error = td_timeout_error(timeout_secs), .timer_ns = NEVER};
  int failure = uv_async_init(loop, &dispatcher->completed_signal, deliver_completions);
  if (failure)
    return td_fail(err, TD_IO, "cannot watch for results: %s", uv_strerror(failure));
  uv_timer_init(loop, &dispatcher->timer);
  dispatcher->timer.data = dispatcher->completed_signal.data = dispatcher;
  pthread_mutex_init(&dispatcher->completed_lock, NULL);
  TAILQ_INIT(&dispatcher->submitted);
  TAILQ_INIT(&dispatcher->completed);
  return true;
}

void td_dispatcher_close(td_dispatcher *dispatcher) {
  uv_close((uv_handle_t *)&dispatcher->timer, NULL);
  uv_close((uv_handle_t *)&dispatcher->completed_signal, NULL);
  pthread_mutex_destroy(&dispatcher->completed_lock);
}

static void check_drained(td_dispatcher *dispatcher) {
  void (*on_drained)(void *context) = dispatcher->on_drained;
  if (!on_drained || dispatcher->open_calls > 0)
    return;
  dispatcher->on_drained = NULL;
  on_drained(dispatcher->drained_context);
}

void td_dispatcher_drain(td_dispatcher *dispatcher, void (*on_drained)(void *context),
                         void *context) {
  dispatcher->on_drained = on_drained;
  dispatcher->drained_context = context;
  check_drained(dispatcher);
}

void td_dispatcher_call_opened(td_dispatcher *dispatcher) {
  dispatcher->open_calls++;
}

void td_dispatcher_call_closed(td_dispatcher *dispatcher) {
  dispatcher->open_calls--;
  check_drained(dispatcher);
}
