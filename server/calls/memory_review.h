/* What memory_queue.c and memory_review.c share. Nothing else includes this. */
#ifndef TD_SERVER_CALLS_MEMORY_REVIEW_H
#define TD_SERVER_CALLS_MEMORY_REVIEW_H

#include "engine/base/common.h"
#include "server/calls/memory_queue.h"

/* A request is small if it needs no more than the budget divided by this. */
enum { TD_SMALL_SHARE = 64 };

static inline size_t td_minus_or_zero(size_t a, size_t b) {
  return a - td_min(a, b);
}

static inline uint64_t td_memory_queue_now_ns(const td_memory_queue *queue) {
  return uv_now(queue->tick.loop) * 1000000;
}

/* What is kept free for allocations that have no ticket, such as that of /metrics. */
static inline size_t td_memory_headroom(void) {
  return td_min(1 << 20, td_memory_budget() / TD_SMALL_SHARE);
}

static inline size_t td_ticket_remaining_bytes(const td_ticket *ticket) {
  return td_minus_or_zero(ticket->need.likely_peak, ticket->need.held);
}

/* The free memory that a ticket must leave to others. */
static inline size_t td_ticket_reserved_bytes(const td_ticket *ticket) {
  size_t bytes = ticket->queue->small_runs_bytes + td_memory_headroom();
  return ticket->is_small ? bytes : bytes + ticket->queue->large_runs_bytes;
}

static inline bool td_ticket_depends_on_client(const td_ticket *ticket) {
  return ticket->state == TD_TICKET_RECEIVING || ticket->state == TD_TICKET_SENDING;
}

/* Only these wait in order. One that has begun holds memory, which it must get to give back. */
static inline bool td_ticket_is_newcomer(const td_ticket *ticket) {
  return !ticket->is_small && !ticket->begun_ns;
}

/* memory_queue.c: lets a waiting ticket go on, and calls its waiter. */
void td_ticket_let_in(td_ticket *ticket);

/* memory_review.c: returns whether another review should follow at once. */
bool td_memory_review(td_memory_queue *queue);

#endif
