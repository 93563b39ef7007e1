/* Where a model's time goes. It is measured in frames of its own, so that watching the steps does
 * not slow the frames that give latency and throughput. */
#ifndef TD_CLIENT_STEPS_H
#define TD_CLIENT_STEPS_H

#include "client/runner.h"
#include "engine/profile/latency.h"
#include "engine/profile/step_table.h"

/* Start from a zeroed struct, and free it whether measuring succeeds or not. */
typedef struct {
  td_step_table table;
  /* These only for a model in this process. */
  TD_LIST(td_durations) step_times; /* of the outermost steps, by their numbers */
  size_t next_number;               /* in the frame that is running */
  td_durations frame_times;
  TD_LIST(td_step_report) trace; /* of the first few frames; its strings are the model's */
  td_arena arena;
} td_steps;

TD_NODISCARD bool td_steps_measure(td_steps *steps, const td_opened_model *model,
                                   const td_tensor *inputs, size_t frame_count, td_error *err);
void td_steps_free(td_steps *steps);

void td_steps_print(const td_step_table *table, FILE *out);

/* In Chrome's trace event format, which Perfetto opens, with one track for each thread. */
TD_NODISCARD bool td_steps_write_trace(const td_steps *steps, const char *path, td_error *err);

#endif
