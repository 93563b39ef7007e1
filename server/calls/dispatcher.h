/* What all calls share, whichever transport they came by. The dispatcher hands their requests to
 * the engine, cancels those that outlast a deadline, brings the results back to the loop, and
 * knows when the last call has closed.
 *
 * Threads: everything here runs on the loop's thread.
 */
#ifndef TD_SERVER_CALLS_DISPATCHER_H
#define TD_SERVER_CALLS_DISPATCHER_H

#include <pthread.h>
#include <sys/queue.h>

#include "model_store/store.h"
#include "server/calls/access.h"

typedef struct td_submission td_submission;
typedef TAILQ_HEAD(td_submission_list, td_submission) td_submission_list;

typedef struct {
  /* For the owner to set, before the first call. Both are borrowed. */
  const td_access *access;
  td_store *store;

  uv_loop_t *loop;
  td_error timeout_error;
  size_t open_calls;
  bool is_benchmarking;
  void (*on_drained)(void *context); /* NULL unless it is draining */
  void *drained_context;

  /* One timer serves all submissions. It is set for the earliest deadline. */
  td_submission_list submitted;
  uv_timer_t timer;
  uint64_t timer_ns;

  /* The engine's threads add to this list, and then wake the loop. */
  pthread_mutex_t completed_lock;
  td_submission_list completed;
  uv_async_t completed_signal;
} td_dispatcher;

/* timeout_secs is the limit that calls' deadlines come from, for their errors to name. After
 * success the dispatcher must not move, and keeps the loop alive until it is closed. */
TD_NODISCARD bool td_dispatcher_init(td_dispatcher *dispatcher, uv_loop_t *loop,
                                     double timeout_secs, td_error *err);

/* No call may be open. The loop must run once more, to close the handles. */
void td_dispatcher_close(td_dispatcher *dispatcher);

/* Calls on_drained once, as soon as no call is open, which may be at once. */
void td_dispatcher_drain(td_dispatcher *dispatcher, void (*on_drained)(void *context),
                         void *context);

/* Fails every call that the engine has, whether it waits or runs. reason is borrowed until then. */
void td_dispatcher_cancel_all(td_dispatcher *dispatcher, const td_error *reason);

/* The error for a request that has outlasted --request-timeout-secs. */
td_error td_timeout_error(double timeout_secs);

/* ---- For call.c ------------------------------------------------------------------------------ */

/* A request on its way through the engine. Start from a zeroed struct. */
struct td_submission {
  td_request request; /* first, so that a pointer to it is a pointer to the submission */

  /* The dispatcher's own. */
  const td_version *version; /* NULL unless the engine has the request */
  void (*on_done)(td_submission *submission);
  uint64_t expiry_ns;
  const td_error *reason; /* why it was cancelled, if it was */
  TAILQ_ENTRY(td_submission) submitted_link, completed_link;
};

/* Queues the request for a version. On success on_done comes exactly once, in a later turn of the
 * loop, and the submission and the version are borrowed until then. */
TD_NODISCARD bool td_dispatcher_submit(td_dispatcher *dispatcher, const td_version *version,
                                       td_submission *submission,
                                       void (*on_done)(td_submission *submission), td_error *err);

/* Makes the request fail with reason: at once if it is queued, and in a moment if it is running and
 * has not finished by then. reason is borrowed until on_done. */
void td_submission_abandon(td_submission *submission, const td_error *reason);

void td_dispatcher_call_opened(td_dispatcher *dispatcher);
void td_dispatcher_call_closed(td_dispatcher *dispatcher);

#endif
