/* A list of requests, linked through their engine_state. The caller locks. */
#ifndef TD_RUNTIME_REQUEST_QUEUE_H
#define TD_RUNTIME_REQUEST_QUEUE_H

#include "engine/tensord.h"

/* A zeroed struct is an empty queue. */
typedef struct {
  td_request *first, *last;
  size_t length;
} td_request_queue;

/* The request may leave the queue during its iteration. */
#define TD_EACH_REQUEST(request, queue)                                                     \
  for (td_request * (request) = (queue)->first, *next_ = td_next_request(request); request; \
       (request) = next_, next_ = td_next_request(request))

static inline td_request *td_next_request(const td_request *request) {
  return request ? request->engine_state.next : NULL;
}

void td_request_queue_append(td_request_queue *queue, td_request *request);

/* In order of priority, and then of when they were submitted. */
void td_request_queue_insert(td_request_queue *queue, td_request *request);

void td_request_queue_remove(td_request_queue *queue, td_request *request);

#endif
