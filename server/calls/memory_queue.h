/* Decides which requests get memory and when, whichever transport they came by.
 *
 * A request has a ticket from its headers until its answer has gone. Before each step that takes
 * memory, it says what it holds and the most that it will ever hold. It may go on only while all of
 * the difference is free. As in the banker's algorithm, some request can then always finish, and
 * what it gives back lets the next one finish.
 *
 * Memory is set aside only for requests that run. An upload has just the bytes that it has sent, so
 * one that stalls is in nobody's way until those are needed. Then its client is dropped, as is one
 * that does not read its answer.
 *
 * A request that has been in the engine for half a second is a slow run. Nothing is set aside for
 * it any more: it has taken its memory, or it is queued and will take over that of the run before
 * it.
 *
 * Large requests begin in the order in which they came. Small ones do not wait for them.
 *
 * Threads: everything here runs on the loop's thread.
 */
#ifndef TD_SERVER_CALLS_MEMORY_QUEUE_H
#define TD_SERVER_CALLS_MEMORY_QUEUE_H

#include <sys/queue.h>
#include <uv.h>

#include "engine/tensord.h"
#include "server/calls/pace.h"

/* In bytes. Both peaks include what is held. */
typedef struct {
  size_t held;
  size_t least_peak;  /* a sure lower bound, by which a request may be refused */
  size_t likely_peak; /* a guess, by which it may only be made to wait */
} td_memory_need;

typedef enum {
  TD_TICKET_UNUSED,
  TD_TICKET_WAITING,
  TD_TICKET_RECEIVING,
  TD_TICKET_RUNNING, /* decoding, in the engine, or encoding */
  TD_TICKET_SENDING,
} td_ticket_state;

/* What the queue asks of a transport, while a ticket is receiving or sending. */
typedef struct {
  /* A counter of the bytes that the client has sent, or has taken. */
  uint64_t (*bytes_moved)(void *client);
  /* Ends the request. The transport must close the ticket soon, but not from here. */
  void (*drop)(void *client, const td_error *reason);
} td_client_methods;

/* Ends a wait. refusal is NULL if the request may go on. Otherwise the ticket has been closed, and
 * this must free what it held. The ticket itself must stay valid until this has returned. */
typedef struct {
  void (*end)(void *context, const td_error *refusal);
  void *context;
} td_waiter;

typedef struct td_memory_queue td_memory_queue;

/* The transport sets the first three fields and zeroes the rest. It must not move a ticket that is
 * in use, and may use it again once it is closed. */
typedef struct td_ticket {
  td_memory_queue *queue;
  const td_client_methods *methods;
  void *client;

  /* The queue's own, though anyone may read the state. */
  td_ticket_state state, wanted_state;
  td_memory_need need;
  td_waiter waiter;
  td_pace pace;
  uint64_t begun_ns; /* when it was first let in as a large request; else 0 */
  uint64_t waiting_since_ns;
  uint64_t submitted_ns; /* when the engine took it; 0 in any other stage */
  bool is_small, is_slow_run, is_dropped;
  bool is_retry, is_last_try;
  TAILQ_ENTRY(td_ticket) link, transfer_link;
} td_ticket;

struct td_memory_queue {
  uv_timer_t tick, review_timer;
  TAILQ_HEAD(td_ticket_list, td_ticket) tickets; /* the oldest first */
  struct td_ticket_list transfers;               /* those that are receiving or sending */
  size_t waiting_count;

  /* What tickets will need beyond what they hold. A ticket is in at most one of these. */
  size_t small_runs_bytes, large_runs_bytes, slow_runs_bytes, large_uploads_bytes;
  size_t large_run_count; /* slow ones too */

  uint64_t patience_ns; /* the lag at which a client counts as stalled */
  uint64_t last_drop_ns;
};

/* The queue must not move, and does not keep the loop alive. */
void td_memory_queue_init(td_memory_queue *queue, uv_loop_t *loop);

/* No ticket may be in use. The loop must run once more, to close the handles. */
void td_memory_queue_close(td_memory_queue *queue);

/* Each returns true if the request may go on at once. Otherwise the ticket waits, and the waiter is
 * called exactly once, later. An upload asks again whenever its buffer must grow, and a call before
 * each of its stages. */
TD_NODISCARD bool td_ticket_receive(td_ticket *ticket, td_memory_need need, size_t body_size,
                                    td_waiter waiter);
TD_NODISCARD bool td_ticket_run(td_ticket *ticket, td_memory_need need, td_waiter waiter);

/* Says that the engine has a running request, until its next stage. */
void td_ticket_note_submitted(td_ticket *ticket);

/* Says that a receiving request has grown. */
void td_ticket_hold(td_ticket *ticket, size_t held);

/* For a request whose step has failed. If the budget refused it, it needs more than it said, so it
 * waits for more room. Returns false for any other failure, or once it has had all the room. */
TD_NODISCARD bool td_ticket_retry(td_ticket *ticket, const td_error *failure, td_waiter waiter);

/* From now on the request holds only its answer. */
void td_ticket_send(td_ticket *ticket, size_t answer_size);

/* If the ticket waits, refuses it with reason before this returns. */
void td_ticket_interrupt(td_ticket *ticket, const td_error *reason);

/* Does not call the waiter. It accepts a ticket that is not in use. */
void td_ticket_close(td_ticket *ticket);

#endif
