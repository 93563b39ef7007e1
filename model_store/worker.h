/* Threads with a queue of their own, which report back to a libuv loop. libuv's shared pool would
 * let a slow load hold up the decoding of requests. */
#ifndef TD_MODEL_STORE_WORKER_H
#define TD_MODEL_STORE_WORKER_H

#include <uv.h>

#include "engine/tensord.h"

typedef struct td_work {
  void (*run)(struct td_work *work);    /* on one of the worker's threads */
  void (*finish)(struct td_work *work); /* then on the loop's; it may free the work */
  void *context;
  bool frees_much;      /* so that the heap is worth giving back to the system afterwards */
  struct td_work *next; /* the worker's */
} td_work;

typedef struct td_worker td_worker;

/* With is_idle, the threads take only the time that nothing else wants. Call this on the loop's
 * thread. */
td_worker *td_worker_create(uv_loop_t *loop, size_t threads, bool is_idle, td_error *err);

/* Work starts in order. Callable from any thread. */
void td_worker_submit(td_worker *worker, td_work *work);

/* Call this on the loop's thread, once all work has finished or from the last finish. Accepts NULL.
 */
void td_worker_close(td_worker *worker);

#endif
