/* Sends frames to a model from several threads, and measures them. A frame is one inference: the
 * word is hrt_model_exec's, whose flags and reports tensorctl keeps. */
#ifndef TD_CLIENT_WORKLOAD_H
#define TD_CLIENT_WORKLOAD_H

#include "client/runner.h"
#include "engine/profile/latency.h"

typedef struct {
  size_t threads;
  /* Frames a second, over all threads; 0 to send each frame as soon as a thread is free. At a fixed
   * rate, a frame's latency counts from when it was due, so waiting for a thread is not hidden. */
  double rate;
  size_t frame_count;   /* ends the run if duration_ns is 0 */
  uint64_t duration_ns; /* no frame is due after this */
  bool warms_up;        /* each thread starts with a frame that is not counted */

  /* May be NULL. Called after each frame, by one thread at a time. */
  void (*on_frame)(void *context, uint64_t latency_ns, uint64_t elapsed_ns);
  void *context;
} td_perf_workload;

typedef struct {
  td_perf_workload workload;
  td_latency latency;
  uint64_t run_ns;
} td_measurement;

/* The first frame that fails ends the run. */
TD_NODISCARD bool td_perf_workload_run(const td_perf_workload *workload,
                                       const td_opened_model *model, const td_tensor *inputs,
                                       td_measurement *result, td_error *err);

#endif
