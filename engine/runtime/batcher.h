/* A model's queue. A runner is a job on the pool that takes the first request and whatever else is
 * queued for the same plan, and runs that one batch. A model has at most one runner for each
 * thread. Requests whose key has no plan yet wait in a second queue while a job compiles it.
 *
 * Callable from any thread. The functions behave as their td_model namesakes in tensord.h say.
 */
#ifndef TD_RUNTIME_BATCHER_H
#define TD_RUNTIME_BATCHER_H

#include "engine/runtime/compiler.h"
#include "engine/runtime/executor.h"

typedef struct td_batcher td_batcher;

/* Borrows compiler and executor until it is destroyed. */
td_batcher *td_batcher_create(td_compiler *compiler, td_executor *executor, td_error *err);
void td_batcher_destroy(td_batcher *batcher);

void td_batcher_set_scheduling(td_batcher *batcher, const td_scheduling *scheduling);

/* The request's inputs must have been checked. */
TD_NODISCARD bool td_batcher_submit(td_batcher *batcher, td_request *request, td_error *err);
bool td_batcher_withdraw(td_batcher *batcher, td_request *request);
void td_batcher_cancel(td_batcher *batcher, td_request *request);
size_t td_batcher_length(td_batcher *batcher);

/* Whether a request would start at once: nothing is ahead of it, and nothing makes it wait. */
bool td_batcher_is_clear(td_batcher *batcher);

#endif
