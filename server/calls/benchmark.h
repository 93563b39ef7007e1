/* Runs a version on synthetic inputs for a bounded time, and measures each step. A benchmark goes
 * around the version's queue and statistics, so it does not count as traffic.
 *
 * Threads: every function here, and on_done, runs on the loop's thread.
 */
#ifndef TD_SERVER_CALLS_BENCHMARK_H
#define TD_SERVER_CALLS_BENCHMARK_H

#include <stdatomic.h>

#include "engine/profile/step_table.h"
#include "server/calls/dispatcher.h"
#include "server/calls/statistics.h"

typedef struct td_benchmark td_benchmark;

struct td_benchmark {
  /* For the caller to set, before it starts. */
  td_tensor *inputs; /* one for each of the signature's; set only their types */
  uint64_t max_runs, max_duration_ns;
  td_deadline deadline; /* ends even a run that is under way */
  void (*on_done)(td_benchmark *benchmark);
  void *context;

  /* The results, for on_done. */
  td_error error; /* its status is TD_OK on success */
  uint64_t duration_ns;
  td_statistics *statistics;
  td_step_table steps;

  /* The benchmark's own. */
  td_dispatcher *dispatcher;
  const td_version *version;
  td_tensor *outputs;
  atomic_bool should_stop;
  td_arena arena;
  uv_work_t background_work;
};

/* Borrows the version. Only one benchmark exists at a time; another fails with TD_OVERLOADED. */
td_benchmark *td_benchmark_create(td_dispatcher *dispatcher, const td_version *version,
                                  td_error *err);

/* One that was started must have reached on_done, which may call this. */
void td_benchmark_destroy(td_benchmark *benchmark);

/* Runs it on a background thread. on_done comes exactly once, later. */
void td_benchmark_start(td_benchmark *benchmark);

/* Ends it after the run that is under way, with the results so far. */
void td_benchmark_stop(td_benchmark *benchmark);

/* Ends that run too, for when nobody wants the results. */
void td_benchmark_cancel(td_benchmark *benchmark);

#endif
