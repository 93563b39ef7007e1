/* What perf prints and writes. The console lines and profiler files are hrt_model_exec's. */
#ifndef TD_CLIENT_REPORT_H
#define TD_CLIENT_REPORT_H

#include "client/steps.h"
#include "client/workload.h"

/* The "Frame count" line. Start from a struct with only out and cycle set. */
typedef struct {
  FILE *out;
  size_t cycle; /* frames after which the figures start afresh; 0 for never */
  size_t frames;
  td_durations window;
  uint64_t window_start_ns, elapsed_ns;
} td_frame_lines;

/* Takes in a frame, and returns whether a line is due: every 200 frames, or every cycle. */
bool td_frame_lines_add(td_frame_lines *lines, uint64_t latency_ns, uint64_t elapsed_ns);
void td_frame_lines_print(td_frame_lines *lines);

/* Prints the line of a run that was too short to have one. */
void td_frame_lines_finish(td_frame_lines *lines);

void td_report_summary(const td_measurement *measurement, FILE *out);

/* Latency against throughput, a row for each measurement. */
void td_report_table(const td_measurement *measurements, size_t count, FILE *out);
void td_report_csv(const char *model, const td_measurement *measurements, size_t count, FILE *out);

/* Adds "perf_result", "running_condition" and "latency_ms" to an object. */
void td_report_to_json(const char *model, const td_measurement *measurement, cJSON *object);

/* profiler.log and profiler.csv. */
TD_NODISCARD bool td_report_profiler_log(const char *model, const td_measurement *measurement,
                                         const td_steps *steps, FILE *out, td_error *err);
void td_report_profiler_csv(const char *model, const td_measurement *measurement, FILE *out);

#endif
