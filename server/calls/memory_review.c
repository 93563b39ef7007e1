/* Judges the tickets that wait. A review lets in those that fit. If there are none, it drops the
 * stalled clients that are in their way, and as a last resort ends a deadlock. */
#include "server/calls/memory_review.h"

#include "engine/base/budget.h"
#include "engine/base/error.h"

#define MILLISECONDS UINT64_C(1000000)

enum {
  GUESS_MARGIN = 8, /* however large a guess is, it leaves the capacity divided by this to others */
  VAGUE_RATIO = 8,  /* a guess is vague if it is more than this many times the sure need */
  MOST_DROPS_AT_ONCE = 64,
};

/* For this long after an upload has begun, the next ones leave it all the room that it needs. */
static const uint64_t head_start_ns = 200 * MILLISECONDS;

/* Small requests may never cease, so a ticket waits only this long for their memory. */
static const uint64_t wait_for_small_ns = 2000 * MILLISECONDS;

/* Patience shrinks whenever clients are dropped, or many that stall in turn would each hold the
 * queue up for the whole of it. It falls to the short span, or in a long queue to each ticket's
 * part of the shared one. A calm restores it. */
static const uint64_t full_patience_ns = 2000 * MILLISECONDS;
static const uint64_t short_patience_ns = 250 * MILLISECONDS;
static const uint64_t shared_patience_ns = 2000 * MILLISECONDS;
static const uint64_t least_patience_ns = 100 * MILLISECONDS;
static const uint64_t calm_ns = 10000 * MILLISECONDS;

/* ---- A survey of all tickets ----------------------------------------------------------------- */

typedef struct {
  td_memory_queue *queue;
  uint64_t now_ns;
  size_t free;
  size_t held;
  size_t outside_runs;    /* the part of held that is not with running requests */
  size_t stalled;         /* the part of that which is with stalled clients */
  size_t small_transfers; /* and the part which is with small requests that keep moving */
  size_t slow_run_peaks;
  /* Large uploads, by whether they still have their head start. */
  size_t head_start_count, head_start_bytes, past_head_start_count;
  size_t incoming_bytes; /* the rest of the large bodies that are coming in at full pace */
  /* Requests that will give their memory back by themselves. */
  size_t large_moving_count, small_moving_bytes;
  bool is_dropping;
} survey;

static bool is_stalled(const survey *all, const td_ticket *ticket) {
  return td_ticket_depends_on_client(ticket) && ticket->pace.lag_ns >= all->queue->patience_ns;
}

static void add_activity(survey *all, const td_ticket *ticket) {
  if (is_stalled(all, ticket))
    all->stalled += ticket->need.held;
  else if (ticket->is_small)
    all->small_moving_bytes += ticket->need.held;
  else
    all->large_moving_count++;
  if (ticket->is_small && td_ticket_depends_on_client(ticket) && !is_stalled(all, ticket))
    all->small_transfers += ticket->need.held;
  if (ticket->state != TD_TICKET_RECEIVING || ticket->is_small)
    return;
  if (ticket->need.held > 0 && ticket->pace.lag_ns == 0)
    all->incoming_bytes += td_minus_or_zero(ticket->pace.size, ticket->need.held);
  if (all->now_ns - ticket->begun_ns >= head_start_ns) {
    all->past_head_start_count++;
    return;
  }
  all->head_start_count++;
  all->head_start_bytes += td_ticket_remaining_bytes(ticket);
}

static survey take_survey(td_memory_queue *queue) {
  survey all = {queue, td_memory_queue_now_ns(queue), .free = td_budget_available()};
  const td_ticket *ticket;
  TAILQ_FOREACH(ticket, &queue->tickets, link) {
    all.held += ticket->need.held;
    all.outside_runs += ticket->state == TD_TICKET_RUNNING ? 0 : ticket->need.held;
    all.slow_run_peaks += ticket->is_slow_run ? ticket->need.likely_peak : 0;
    all.is_dropping |= ticket->is_dropped;
    if (ticket->state != TD_TICKET_WAITING)
      add_activity(&all, ticket);
  }
  return all;
}

/* What runs other than the large ones that have just begun may need, or have taken. */
static size_t small_and_slow_runs_bytes(const survey *all) {
  return all->queue->small_runs_bytes + all->queue->slow_runs_bytes;
}

/* What one request could have if there were no others. It errs high while requests run, because
 * they do not say how much of their need they have taken so far. */
static size_t capacity(const survey *all) {
  return all->free + all->held + small_and_slow_runs_bytes(all) + all->queue->large_runs_bytes;
}

/* A guess may be too high. It must not keep out a request that would fit, nor cost every slow
 * client its connection. If it was right after all, the retry asks for the rest. A vague one,
 * as for a compressed body, is no reason to wait for a run that may never end. */
static size_t peak_to_wait_for(const survey *all, const td_ticket *ticket) {
  size_t most = capacity(all);
  bool is_vague = ticket->need.likely_peak / VAGUE_RATIO > ticket->need.least_peak;
  if (!ticket->is_retry && is_vague)
    most = td_minus_or_zero(most, all->slow_run_peaks);
  if (!ticket->is_retry)
    most -= most / GUESS_MARGIN;
  return td_max(td_min(ticket->need.likely_peak, most), ticket->need.least_peak);
}

/* Whether waiting would gain a ticket next to nothing. */
static bool is_alone(const survey *all, const td_ticket *ticket) {
  return all->queue->large_run_count == 0 &&
         td_minus_or_zero(all->outside_runs, ticket->need.held) <= capacity(all) / TD_SMALL_SHARE;
}

/* Whether nothing but a guess can say that a ticket does not fit. */
static bool might_fit(const survey *all, const td_ticket *ticket) {
  size_t least = td_minus_or_zero(ticket->need.least_peak, ticket->need.held);
  return least + td_memory_headroom() <= all->free;
}

/* Whether only small requests are in a ticket's way, and it should try beside them. One that has
 * begun does not wait for them again each time that its body grows. */
static bool has_outwaited_small(const survey *all, const td_ticket *ticket) {
  bool is_under_way = ticket->begun_ns && !ticket->is_retry;
  if (!is_under_way && all->now_ns - ticket->waiting_since_ns < wait_for_small_ns)
    return false;
  survey without_small = *all;
  without_small.outside_runs -= all->small_transfers;
  return is_alone(&without_small, ticket) && might_fit(all, ticket);
}

static bool fits_beside(const survey *all, const td_ticket *ticket, size_t other_bytes) {
  size_t bytes = td_minus_or_zero(peak_to_wait_for(all, ticket), ticket->need.held);
  return bytes + other_bytes + td_ticket_reserved_bytes(ticket) <= all->free;
}

/* Room that comes free should let a few uploads end, and not be spread thinly over all of them. */
static bool fits(const survey *all, const td_ticket *ticket) {
  bool is_large_upload = !ticket->is_small && ticket->wanted_state == TD_TICKET_RECEIVING;
  if (fits_beside(all, ticket, is_large_upload ? all->incoming_bytes : 0))
    return true;
  if (has_outwaited_small(all, ticket))
    return true;
  return is_alone(all, ticket) && small_and_slow_runs_bytes(all) <= capacity(all) / TD_SMALL_SHARE;
}

/* Each upload that outlasts its head start lets one more begin beside those that have theirs. So a
 * line of clients that send nothing is let in at a doubling rate, and not one at a time. */
static bool can_begin(const survey *all, const td_ticket *ticket) {
  return all->head_start_count <= all->past_head_start_count ||
         fits_beside(all, ticket, all->head_start_bytes);
}

static bool has_waited_long(const survey *all, const td_ticket *ticket) {
  return all->now_ns - ticket->waiting_since_ns >= all->queue->patience_ns;
}

/* ---- Letting in ------------------------------------------------------------------------------ */

static void let_in(survey *all, td_ticket *ticket) {
  ticket->is_last_try =
      ticket->is_retry && (is_alone(all, ticket) || has_outwaited_small(all, ticket));
  td_ticket_let_in(ticket);
  if (ticket->state == TD_TICKET_RECEIVING || ticket->state == TD_TICKET_RUNNING)
    add_activity(all, ticket);
  size_t taken = td_minus_or_zero(all->free, td_budget_available());
  all->free -= taken;
  all->held += taken;
  all->outside_runs += taken;
}

/* A load gives its memory up when a charge needs it, so only a charge can tell. */
static bool can_be_charged(size_t size) {
  td_error ignored;
  if (!td_budget_charge(size, &ignored))
    return false;
  td_budget_refund(size);
  return true;
}

static bool check_could_fit(survey *all, const td_ticket *ticket, td_error *err) {
  size_t least = ticket->need.least_peak;
  size_t budget = td_memory_budget();
  if (least > budget)
    return td_fail_over(err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY,
                        "the request needs at least %zu bytes, so it can never fit in the memory "
                        "budget of %zu bytes",
                        least, budget);
  /* What runs now may have taken more than it said, and will give that back. */
  bool is_sure = all->queue->large_run_count == 0 &&
                 (small_and_slow_runs_bytes(all) == 0 || has_waited_long(all, ticket));
  if (least <= capacity(all) || !is_sure)
    return true;
  if (!can_be_charged(least - all->held))
    return td_fail_over(err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY,
                        "the request needs at least %zu bytes, but the models leave only %zu of "
                        "the memory budget of %zu bytes",
                        least, capacity(all), budget);
  all->free = td_budget_available();
  return true;
}

/* The memory that a ticket may keep from others for a long time. */
static size_t lasting_bytes(const td_ticket *ticket) {
  if (ticket->state != TD_TICKET_RUNNING)
    return ticket->need.held;
  return ticket->is_slow_run ? ticket->need.likely_peak : 0;
}

/* A newcomer may pass a ticket that older ones keep waiting anyway. Once those have gone nobody
 * passes it, so it cannot starve. */
static bool may_be_passed(const survey *all, const td_ticket *ticket, size_t held_by_older) {
  return ticket->is_small ||
         (held_by_older > capacity(all) / TD_SMALL_SHARE &&
          peak_to_wait_for(all, ticket) > td_minus_or_zero(capacity(all), held_by_older));
}

/* Returns whether any ticket has stopped waiting. */
static bool let_in_those_that_fit(survey *all) {
  bool has_changed = false;
  bool takes_newcomers = true;
  size_t held_by_older = 0;
  td_ticket *next;
  for (td_ticket *ticket = TAILQ_FIRST(&all->queue->tickets); ticket; ticket = next) {
    next = TAILQ_NEXT(ticket, link);
    size_t held = lasting_bytes(ticket);
    held_by_older += held;
    if (ticket->state != TD_TICKET_WAITING)
      continue;
    td_error err;
    bool is_its_turn =
        !td_ticket_is_newcomer(ticket) || (takes_newcomers && can_begin(all, ticket));
    if (!check_could_fit(all, ticket, &err)) {
      td_ticket_interrupt(ticket, &err);
      return true; /* which makes for another review, with a new survey */
    }
    if (is_its_turn && fits(all, ticket)) {
      let_in(all, ticket);
      has_changed = true;
    } else if (!may_be_passed(all, ticket, held_by_older - held)) {
      takes_newcomers = false;
    }
  }
  return has_changed;
}

/* ---- Making room ----------------------------------------------------------------------------- */

static bool is_slower(const td_ticket *a, const td_ticket *b) {
  enum { NEGLIGIBLE = 1024 };
  if (a->pace.recent / NEGLIGIBLE != b->pace.recent / NEGLIGIBLE)
    return a->pace.recent < b->pace.recent;
  return a->need.held > b->need.held;
}

static td_ticket *find_slowest_stalled(const survey *all) {
  td_ticket *found = NULL;
  td_ticket *ticket;
  TAILQ_FOREACH(ticket, &all->queue->tickets, link) {
    bool is_candidate = ticket->need.held > 0 && !ticket->is_dropped && is_stalled(all, ticket);
    if (is_candidate && (!found || is_slower(ticket, found)))
      found = ticket;
  }
  return found;
}

static void count_as_freed(survey *all, size_t stalled_bytes) {
  all->free += stalled_bytes;
  all->held -= stalled_bytes;
  all->outside_runs -= stalled_bytes;
  all->stalled -= stalled_bytes;
}

static void drop_slowest(survey *all) {
  static const td_error reason = {TD_TIMEOUT, .setting = TD_SETTING_MEMORY_BUDGET,
                                  .message = "the transfer stalled, and other requests needed the "
                                             "memory that it held"};
  td_ticket *ticket = find_slowest_stalled(all);
  count_as_freed(all, ticket->need.held);
  all->is_dropping = ticket->is_dropped = true;
  ticket->methods->drop(ticket->client, &reason);
}

/* While a large request runs, its end may make room without anyone being dropped. */
static bool is_kept_out_by_stalled(const survey *all, const td_ticket *ticket) {
  if (ticket->state != TD_TICKET_WAITING || fits(all, ticket))
    return false;
  survey without_stalled = *all;
  count_as_freed(&without_stalled, all->stalled);
  return fits(&without_stalled, ticket) &&
         (all->queue->large_run_count == 0 || has_waited_long(all, ticket));
}

static void drop_for_waiting(survey *all) {
  size_t drops = 0;
  const td_ticket *ticket;
  TAILQ_FOREACH(ticket, &all->queue->tickets, link) {
    for (; drops < MOST_DROPS_AT_ONCE && is_kept_out_by_stalled(all, ticket); drops++)
      drop_slowest(all);
    if (drops > 0)
      return;
  }
}

/* Requests can wait for each other's memory if their needs were guessed too low, or if a model was
 * loaded meanwhile. */
static bool is_deadlocked(const survey *all) {
  size_t small_bytes = all->small_moving_bytes + small_and_slow_runs_bytes(all);
  return all->large_moving_count == 0 && small_bytes <= capacity(all) / TD_SMALL_SHARE;
}

static bool is_worth_trying(const survey *all, const td_ticket *ticket) {
  return fits(all, ticket) || (!ticket->is_retry && might_fit(all, ticket));
}

/* Drops a stalled client, or lets the oldest ticket try, or else refuses the youngest. Only those
 * that hold memory count. */
static void end_deadlock(survey *all) {
  static const td_error reason = {TD_NO_MEMORY, .setting = TD_SETTING_MEMORY_BUDGET,
                                  .message = "the memory budget has no room for the request beside "
                                             "those that came before it"};
  if (all->stalled > 0) {
    drop_slowest(all);
    return;
  }
  td_ticket *youngest = NULL;
  td_ticket *ticket;
  TAILQ_FOREACH(ticket, &all->queue->tickets, link) {
    if (ticket->state != TD_TICKET_WAITING || ticket->need.held == 0)
      continue;
    if (is_worth_trying(all, ticket)) {
      let_in(all, ticket);
      return;
    }
    youngest = ticket;
  }
  if (youngest && has_waited_long(all, youngest))
    td_ticket_interrupt(youngest, &reason);
}

/* ---- Reviews --------------------------------------------------------------------------------- */

/* Drops that follow each other closely count as one. */
static void lose_patience(td_memory_queue *queue, uint64_t now) {
  if (now - queue->last_drop_ns < queue->patience_ns)
    return;
  uint64_t share_ns = shared_patience_ns / td_max(queue->waiting_count, 1);
  uint64_t least_ns = td_max(td_min(share_ns, short_patience_ns), least_patience_ns);
  queue->patience_ns = td_max(queue->patience_ns / 4, least_ns);
  queue->last_drop_ns = now;
}

bool td_memory_review(td_memory_queue *queue) {
  if (!queue->last_drop_ns || td_memory_queue_now_ns(queue) - queue->last_drop_ns >= calm_ns)
    queue->patience_ns = full_patience_ns;
  survey all = take_survey(queue);
  if (let_in_those_that_fit(&all))
    return true;
  if (all.is_dropping) /* their memory is about to come free */
    return false;
  drop_for_waiting(&all);
  if (!all.is_dropping && is_deadlocked(&all))
    end_deadlock(&all);
  if (all.is_dropping)
    lose_patience(queue, all.now_ns);
  return false;
}
