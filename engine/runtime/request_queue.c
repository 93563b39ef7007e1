#include "engine/runtime/request_queue.h"

/* The pointers that lead forward and back from a request. NULL stands for the ends of the queue. */
static td_request **link_after(td_request_queue *queue, td_request *request) {
  return request ? &request->engine_state.next : &queue->first;
}

static td_request **link_before(td_request_queue *queue, td_request *request) {
  return request ? &request->engine_state.previous : &queue->last;
}

static void insert_after(td_request_queue *queue, td_request *ahead, td_request *request) {
  td_request *behind = *link_after(queue, ahead);
  request->engine_state.previous = ahead;
  request->engine_state.next = behind;
  *link_after(queue, ahead) = request;
  *link_before(queue, behind) = request;
  queue->length++;
}

void td_request_queue_append(td_request_queue *queue, td_request *request) {
  insert_after(queue, queue->last, request);
}

static bool goes_before(const td_request *a, const td_request *b) {
  if (a->priority != b->priority)
    return a->priority < b->priority;
  return a->engine_state.submitted_ns < b->engine_state.submitted_ns;
}

void td_request_queue_insert(td_request_queue *queue, td_request *request) {
  td_request *ahead = queue->first && goes_before(request, queue->first) ? NULL : queue->last;
  while (ahead && goes_before(request, ahead))
    ahead = ahead->engine_state.previous;
  insert_after(queue, ahead, request);
}

void td_request_queue_remove(td_request_queue *queue, td_request *request) {
  struct td_request_state *state = &request->engine_state;
  *link_after(queue, state->previous) = state->next;
  *link_before(queue, state->next) = state->previous;
  queue->length--;
}
