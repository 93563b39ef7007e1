/* Runs batches of requests on a model's plans. Callable from any thread. */
#ifndef TD_RUNTIME_EXECUTOR_H
#define TD_RUNTIME_EXECUTOR_H

#include "engine/runtime/compiled.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/recent_keys.h"
#include "engine/runtime/request_queue.h"
#include "engine/runtime/workspaces.h"

typedef struct {
  td_engine *engine;
  const td_bound_program *program;
  td_recent_keys *recent;
  td_workspaces workspaces;
} td_executor;

/* Borrows its arguments until it is freed, which is after all its runs have ended. */
void td_executor_init(td_executor *executor, td_engine *engine, const td_bound_program *program,
                      td_recent_keys *recent);
void td_executor_free(td_executor *executor);

/* The memory that a batch takes while it runs, with its outputs. */
size_t td_batch_bytes(const td_executor *executor, const td_compiled *compiled, size_t count);

/* Runs one request, and fills in its outputs, error and statistics, except queue_ns. options is
 * NULL for a td_request of the caller's, and never for td_model_run: only the former count for
 * td_model_recent_inputs. */
void td_execute(td_executor *executor, td_compiled *compiled, td_request *request,
                const td_run_options *options);

/* ---- The same in stages ---------------------------------------------------------------------- */

/* Computing touches no request of a batch, so one can leave it meanwhile. A lone request's inputs
 * are read where they lie, so that one must stay until the run has stopped. */
typedef struct {
  /* For the caller to set. All are borrowed until the end. */
  td_executor *executor;
  td_compiled *compiled;
  const td_deadline *deadline;
  const td_run_options *options; /* as for td_execute */
  bool may_wait;                 /* for memory that other runs hold, as large_runs.h describes */

  td_workspace *workspace;
  td_frame frame;
  td_large_run large;  /* its size is 0 unless it is among the engine's large runs */
  size_t output_bytes; /* set aside in the budget */
  uint64_t start_ns, paused_ns;
  bool has_own_outputs; /* which lie outside the workspace, and which a lone request takes over */
  bool has_succeeded;
} td_execution;

typedef enum { TD_HAS_BEGUN, TD_MUST_WAIT, TD_HAS_FAILED } td_begin_result;

/* Takes memory, and copies the inputs in. A run that has begun needs td_execution_end. */
TD_NODISCARD td_begin_result td_execution_begin(td_execution *run, const td_request_queue *batch,
                                                td_error *err);

TD_NODISCARD bool td_execution_compute(td_execution *run, td_error *err);

/* Gives a request of the batch its outputs, or an error if there is no memory for them. */
void td_execution_deliver(td_execution *run, td_request *request);

/* Fills in the statistics of those requests that are still in the batch. */
void td_execution_account(const td_execution *run, const td_request_queue *batch);

void td_execution_end(td_execution *run);

#endif
