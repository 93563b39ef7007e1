/* Runs batches of requests on a model's plans, in memory that is kept from one run to the next.
 * Callable from any thread. */
#ifndef TD_RUNTIME_EXECUTOR_H
#define TD_RUNTIME_EXECUTOR_H

#include <pthread.h>

#include "engine/runtime/compiled.h"

typedef struct {
  td_pool *pool;
  const td_bound_program *program;
  pthread_mutex_t lock;
  struct td_workspace *idle; /* guarded by lock */
  atomic_size_t workspace_bytes;
} td_executor;

/* Borrows pool and program until it is freed, which is after all its runs have ended. */
void td_executor_init(td_executor *executor, td_pool *pool, const td_bound_program *program);
void td_executor_free(td_executor *executor);

/* Runs count requests, linked through engine_state.next, as one batch. It fills in each request's
 * outputs, error and statistics, except queue_ns, and does not call done. If the batch fails, each
 * request is run again alone. options is NULL for a td_request of the caller's, and never for
 * td_model_run: only the former count for td_model_recent_inputs. */
void td_execute(td_executor *executor, td_compiled *compiled, td_request *batch, size_t count,
                const td_run_options *options);

#endif
