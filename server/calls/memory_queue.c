/* A request that plainly fits goes on at the cost of a few additions. Any other waits, and is
 * judged in memory_review.c. Reviews run from a timer, so waiters and clients are never
 * called from within another request's step. */
#include "server/calls/memory_queue.h"

#include "engine/base/budget.h"
#include "server/calls/memory_review.h"

enum { TICK_MS = 50, SLOW_RUN_NS = 500000000 };

/* ---- Tickets' states ------------------------------------------------------------------------- */

static void on_tick(uv_timer_t *timer);
static void on_review_timer(uv_timer_t *timer);

static size_t *total_for_run(const td_ticket *ticket) {
  td_memory_queue *queue = ticket->queue;
  if (ticket->is_slow_run)
    return &queue->slow_runs_bytes;
  return ticket->is_small ? &queue->small_runs_bytes : &queue->large_runs_bytes;
}

/* sign is 1 to add the ticket to the queue's totals, and -1 to take it out. */
static void count(td_ticket *ticket, int sign) {
  td_memory_queue *queue = ticket->queue;
  size_t one = (size_t)sign;
  size_t bytes = one * td_ticket_remaining_bytes(ticket);
  if (td_ticket_depends_on_client(ticket) && sign > 0)
    TAILQ_INSERT_TAIL(&queue->transfers, ticket, transfer_link);
  else if (td_ticket_depends_on_client(ticket))
    TAILQ_REMOVE(&queue->transfers, ticket, transfer_link);
  if (ticket->state == TD_TICKET_WAITING) {
    queue->waiting_count += one;
  } else if (ticket->state == TD_TICKET_RUNNING) {
    *total_for_run(ticket) += bytes;
    queue->large_run_count += ticket->is_small ? 0 : one;
  } else if (ticket->state == TD_TICKET_RECEIVING && !ticket->is_small) {
    queue->large_uploads_bytes += bytes;
  }
}

static void review_soon(td_memory_queue *queue) {
  if (queue->waiting_count > 0 && !uv_is_active((uv_handle_t *)&queue->review_timer))
    uv_timer_start(&queue->review_timer, on_review_timer, 0, 0);
}

/* Takes the ticket out of the totals, with a new need. set_state must follow. */
static void set_need(td_ticket *ticket, td_memory_need need) {
  td_memory_queue *queue = ticket->queue;
  if (ticket->state == TD_TICKET_UNUSED)
    TAILQ_INSERT_TAIL(&queue->tickets, ticket, link);
  count(ticket, -1);
  size_t largest = td_min(td_memory_budget(), SIZE_MAX >> 26); /* so that no total overflows */
  need.likely_peak = td_min(td_max(need.likely_peak, need.least_peak), largest);
  ticket->need = need;
  ticket->submitted_ns = 0;
  ticket->is_slow_run = false;
  ticket->is_small = need.likely_peak <= largest / TD_SMALL_SHARE;
  if (!uv_is_active((uv_handle_t *)&queue->tick))
    uv_timer_start(&queue->tick, on_tick, TICK_MS, TICK_MS);
}

static void set_state(td_ticket *ticket, td_ticket_state state) {
  if (state != ticket->state)
    ticket->pace = (td_pace){.size = ticket->pace.size};
  ticket->state = state;
  if (state != TD_TICKET_WAITING && td_ticket_is_newcomer(ticket))
    ticket->begun_ns = td_memory_queue_now_ns(ticket->queue);
  count(ticket, 1);
}

static void wait_for(td_ticket *ticket, td_ticket_state wanted_state, td_waiter waiter) {
  ticket->wanted_state = wanted_state;
  ticket->waiter = waiter;
  ticket->waiting_since_ns = td_memory_queue_now_ns(ticket->queue);
  set_state(ticket, TD_TICKET_WAITING);
  review_soon(ticket->queue);
}

void td_ticket_let_in(td_ticket *ticket) {
  count(ticket, -1);
  set_state(ticket, ticket->wanted_state);
  ticket->waiter.end(ticket->waiter.context, NULL);
}

/* ---- Timers ---------------------------------------------------------------------------------- */

static void mark_slow_runs(td_memory_queue *queue) {
  uint64_t now = td_memory_queue_now_ns(queue);
  td_ticket *ticket;
  TAILQ_FOREACH(ticket, &queue->tickets, link) {
    if (ticket->is_slow_run || !ticket->submitted_ns || now - ticket->submitted_ns < SLOW_RUN_NS)
      continue;
    count(ticket, -1);
    ticket->is_slow_run = true;
    count(ticket, 1);
  }
}

static void review(td_memory_queue *queue) {
  if (queue->waiting_count == 0)
    return;
  mark_slow_runs(queue);
  if (td_memory_review(queue))
    review_soon(queue);
}

static void on_review_timer(uv_timer_t *timer) {
  review(timer->data);
}

/* Memory also comes free where no ticket tells of it, so each tick brings a review. */
static void on_tick(uv_timer_t *timer) {
  td_memory_queue *queue = timer->data;
  uint64_t now = td_memory_queue_now_ns(queue);
  td_ticket *ticket;
  TAILQ_FOREACH(ticket, &queue->transfers, transfer_link) {
    td_pace_read(&ticket->pace, ticket->methods->bytes_moved(ticket->client), now);
  }
  review(queue);
  if (TAILQ_EMPTY(&queue->tickets))
    uv_timer_stop(timer);
}

/* ---- The queue and its tickets --------------------------------------------------------------- */

void td_memory_queue_init(td_memory_queue *queue, uv_loop_t *loop) {
  *queue = (td_memory_queue){0};
  TAILQ_INIT(&queue->tickets);
  TAILQ_INIT(&queue->transfers);
  uv_timer_init(loop, &queue->tick);
  uv_timer_init(loop, &queue->review_timer);
  queue->tick.data = queue->review_timer.data = queue;
  uv_unref((uv_handle_t *)&queue->tick);
}

void td_memory_queue_close(td_memory_queue *queue) {
  uv_close((uv_handle_t *)&queue->tick, NULL);
  uv_close((uv_handle_t *)&queue->review_timer, NULL);
}

static bool plainly_fits(const td_ticket *ticket) {
  const td_memory_queue *queue = ticket->queue;
  size_t bytes = td_ticket_remaining_bytes(ticket) + td_ticket_reserved_bytes(ticket);
  if (!td_ticket_is_newcomer(ticket))
    return td_budget_has_room(bytes);
  return queue->waiting_count == 0 && td_budget_has_room(bytes + queue->large_uploads_bytes);
}

static bool ask(td_ticket *ticket, td_ticket_state state, td_memory_need need, td_waiter waiter) {
  bool has_promise = ticket->state == TD_TICKET_RUNNING && !ticket->is_slow_run;
  size_t promised_peak = ticket->need.likely_peak;
  set_need(ticket, need);
  ticket->is_retry = ticket->is_last_try = false;
  bool is_promised = has_promise && ticket->need.likely_peak <= promised_peak;
  if (!is_promised && !plainly_fits(ticket)) {
    wait_for(ticket, state, waiter);
    return false;
  }
  set_state(ticket, state);
  return true;
}

bool td_ticket_receive(td_ticket *ticket, td_memory_need need, size_t body_size, td_waiter waiter) {
  ticket->pace.size = body_size;
  return ask(ticket, TD_TICKET_RECEIVING, need, waiter);
}

bool td_ticket_run(td_ticket *ticket, td_memory_need need, td_waiter waiter) {
  enum { NEGLIGIBLE = 4096 }; /* a change within this is not worth a tiny request's time */
  bool stays_tiny = td_max(ticket->need.likely_peak, need.likely_peak) <= NEGLIGIBLE;
  if (stays_tiny && ticket->state == TD_TICKET_RUNNING && !ticket->is_retry)
    return true;
  return ask(ticket, TD_TICKET_RUNNING, need, waiter);
}

void td_ticket_note_submitted(td_ticket *ticket) {
  ticket->submitted_ns = td_memory_queue_now_ns(ticket->queue);
}

void td_ticket_hold(td_ticket *ticket, size_t held) {
  count(ticket, -1);
  ticket->need.held = held;
  count(ticket, 1);
}

/* The budget does not say how much was missing. At first the cause is taken to be another request,
 * which may have ended by now. After that each try asks for twice the room that was too little. */
bool td_ticket_retry(td_ticket *ticket, const td_error *failure, td_waiter waiter) {
  bool lacks_room = failure->status == TD_NO_MEMORY && failure->setting == TD_SETTING_MEMORY_BUDGET;
  if (!lacks_room || ticket->is_last_try)
    return false;
  td_memory_need need = ticket->need;
  size_t room = td_budget_available();
  size_t remaining = td_ticket_remaining_bytes(ticket);
  size_t wanted = td_max(remaining, room - room / 4);
  if (ticket->is_retry)
    wanted = 2 * td_max(td_max(remaining, room), td_memory_headroom());
  need.likely_peak = need.held + td_min(wanted, SIZE_MAX / 2);
  set_need(ticket, need);
  ticket->is_retry = true;
  wait_for(ticket, ticket->state, waiter);
  return true;
}

void td_ticket_send(td_ticket *ticket, size_t answer_size) {
  set_need(ticket, (td_memory_need){answer_size, answer_size, answer_size});
  ticket->pace.size = answer_size;
  set_state(ticket, TD_TICKET_SENDING);
  review_soon(ticket->queue);
}

void td_ticket_interrupt(td_ticket *ticket, const td_error *reason) {
  if (ticket->state != TD_TICKET_WAITING)
    return;
  td_waiter waiter = ticket->waiter;
  td_ticket_close(ticket);
  waiter.end(waiter.context, reason);
}

void td_ticket_close(td_ticket *ticket) {
  if (ticket->state == TD_TICKET_UNUSED)
    return;
  count(ticket, -1);
  TAILQ_REMOVE(&ticket->queue->tickets, ticket, link);
  *ticket = (td_ticket){ticket->queue, ticket->methods, .client = ticket->client};
  review_soon(ticket->queue);
}
