/* Formats perf's measurements for the console, as CSV and as JSON. */
#include "client/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/command.h"
#include "engine/base/error.h"

enum { FRAMES_PER_LINE = 200 };

/* hrt_model_exec's "any core". */
#define CORE_ID "0"

static const struct {
  const char *name;
  double fraction;
} percentiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}};

static double milliseconds(uint64_t ns) {
  return (double)ns / 1e6;
}

static double per_second(uint64_t frames, uint64_t ns) {
  return ns ? (double)frames * 1e9 / (double)ns : 0;
}

static double frame_rate(const td_measurement *m) {
  return per_second(m->latency.durations.count, m->run_ns);
}

static double average_ms(const td_measurement *m) {
  return td_durations_average_ms(&m->latency.durations);
}

static double percentile_ms(const td_measurement *m, size_t index) {
  return td_latency_percentile_ms(&m->latency, percentiles[index].fraction);
}

/* ---- The console ----------------------------------------------------------------------------- */

static size_t frames_per_line(const td_frame_lines *lines) {
  return lines->cycle ? lines->cycle : FRAMES_PER_LINE;
}

bool td_frame_lines_add(td_frame_lines *lines, uint64_t latency_ns, uint64_t elapsed_ns) {
  td_durations_add(&lines->window, latency_ns);
  lines->elapsed_ns = elapsed_ns;
  return ++lines->frames % frames_per_line(lines) == 0;
}

void td_frame_lines_print(td_frame_lines *lines) {
  const td_durations *window = &lines->window;
  fprintf(lines->out,
          "Frame count: %zu,  Thread Average: %f ms,  thread max latency: %f ms,  "
          "thread min latency: %f ms,  FPS: %f\n",
          lines->frames, td_durations_average_ms(window), milliseconds(window->max_ns),
          milliseconds(window->min_ns),
          per_second(window->count, lines->elapsed_ns - lines->window_start_ns));
  if (lines->cycle) {
    lines->window = (td_durations){0};
    lines->window_start_ns = lines->elapsed_ns;
  }
}

void td_frame_lines_finish(td_frame_lines *lines) {
  if (lines->frames < frames_per_line(lines))
    td_frame_lines_print(lines);
}

void td_report_summary(const td_measurement *m, FILE *out) {
  const td_durations *frames = &m->latency.durations;
  fprintf(out,
          "\nRunning condition:\n"
          "  Thread number is: %zu\n"
          "  Frame count   is: %" PRIu64 "\n"
          "  Program run time: %.3f ms\n"
          "Perf result:\n"
          "  Frame totally latency is: %.3f ms\n"
          "  Average    latency    is: %.3f ms\n"
          "  Frame      rate       is: %.3f FPS\n"
          "Latency percentiles:\n",
          m->workload.threads, frames->count, milliseconds(m->run_ns),
          milliseconds(frames->total_ns), average_ms(m), frame_rate(m));
  for (size_t i = 0; i < TD_COUNT_OF(percentiles); i++)
    fprintf(out, "  %-5s is: %.3f ms\n", percentiles[i].name, percentile_ms(m, i));
}

void td_report_table(const td_measurement *measurements, size_t count, FILE *out) {
  fprintf(out, "\nLatency (ms) against throughput:\n%13s %12s %10s %12s %10s", "Concurrency",
          "Offered/s", "Frames", "FPS", "Average");
  for (size_t i = 0; i < TD_COUNT_OF(percentiles); i++)
    fprintf(out, " %10s", percentiles[i].name);
  fputc('\n', out);
  for (const td_measurement *m = measurements; m < measurements + count; m++) {
    char offered[32] = "-";
    if (m->workload.rate > 0)
      snprintf(offered, sizeof offered, "%.10g", m->workload.rate);
    fprintf(out, "%13zu %12s %10" PRIu64 " %12.3f %10.3f", m->workload.threads, offered,
            m->latency.durations.count, frame_rate(m), average_ms(m));
    for (size_t i = 0; i < TD_COUNT_OF(percentiles); i++)
      fprintf(out, " %10.3f", percentile_ms(m, i));
    fputc('\n', out);
  }
}

/* ---- CSV ------------------------------------------------------------------------------------- */

/* An apostrophe keeps a spreadsheet from running the text as a formula. */
static void write_csv_text(const char *text, FILE *out) {
  bool is_formula = *text && strchr("=+-@\t\r", *text);
  const char *quote = strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
  fprintf(out, "%s%s", quote, is_formula ? "'" : "");
  for (; *text; text++) {
    if (*text == '"')
      fputc('"', out);
    fputc(*text, out);
  }
  fputs(quote, out);
}

void td_report_csv(const char *model, const td_measurement *measurements, size_t count, FILE *out) {
  fputs("model_name,concurrency,request_rate,frame_count,FPS,average_ms", out);
  for (size_t i = 0; i < TD_COUNT_OF(percentiles); i++)
    fprintf(out, ",%s_ms", percentiles[i].name);
  fputc('\n', out);
  for (const td_measurement *m = measurements; m < measurements + count; m++) {
    write_csv_text(model, out);
    fprintf(out, ",%zu,", m->workload.threads);
    if (m->workload.rate > 0)
      fprintf(out, "%.10g", m->workload.rate);
    fprintf(out, ",%" PRIu64 ",%f,%f", m->latency.durations.count, frame_rate(m), average_ms(m));
    for (size_t i = 0; i < TD_COUNT_OF(percentiles); i++)
      fprintf(out, ",%f", percentile_ms(m, i));
    fputc('\n', out);
  }
}

void td_report_profiler_csv(const char *model, const td_measurement *m, FILE *out) {
  fprintf(out,
          "ucp_version," TD_VERSION "\nrunning_condition\nthread_num,%zu\ncore_id," CORE_ID
          "\nframe_count,%" PRIu64 "\nrun_time,%f\nmodel_name,",
          m->workload.threads, m->latency.durations.count, milliseconds(m->run_ns));
  write_csv_text(model, out);
  fprintf(out, "\n\nperf_result\naverage_latency,%f\nFPS,%f\n\n", average_ms(m), frame_rate(m));
}

/* ---- JSON ------------------------------------------------------------------------------------ */

static void add_summary(const char *model, const td_measurement *m, cJSON *object) {
  cJSON *result = cJSON_AddObjectToObject(object, "perf_result");
  cJSON_AddNumberToObject(result, "FPS", frame_rate(m));
  cJSON_AddNumberToObject(result, "average_latency", average_ms(m));
  cJSON *condition = cJSON_AddObjectToObject(object, "running_condition");
  cJSON_AddStringToObject(condition, "core_id", CORE_ID);
  cJSON_AddNumberToObject(condition, "frame_count", (double)m->latency.durations.count);
  cJSON_AddStringToObject(condition, "model_name", model);
  cJSON_AddNumberToObject(condition, "run_time", milliseconds(m->run_ns));
  cJSON_AddNumberToObject(condition, "thread_num", (double)m->workload.threads);
}

void td_report_to_json(const char *model, const td_measurement *m, cJSON *object) {
  add_summary(model, m, object);
  if (m->workload.rate > 0)
    cJSON_AddNumberToObject(object, "request_rate", m->workload.rate);
  cJSON *latency = cJSON_AddObjectToObject(object, "latency_ms");
  cJSON_AddNumberToObject(latency, "average", average_ms(m));
  cJSON_AddNumberToObject(latency, "min", milliseconds(m->latency.durations.min_ns));
  cJSON_AddNumberToObject(latency, "max", milliseconds(m->latency.durations.max_ns));
  for (size_t i = 0; i < TD_COUNT_OF(percentiles); i++)
    cJSON_AddNumberToObject(latency, percentiles[i].name, percentile_ms(m, i));
}

/* The numbers in the keys are padded, so that sorted keys are in the plan's order. */
static void add_latencies(const td_measurement *m, const td_steps *steps, cJSON *object) {
  cJSON *nodes = cJSON_AddObjectToObject(object, "model_latency");
  size_t count = td_min(steps->step_times.count, steps->table.rows.count);
  int digits = snprintf(NULL, 0, "%zu", count ? count - 1 : 0);
  const td_step_row *row = steps->table.rows.items;
  for (size_t i = 0; i < count; i++, row++) {
    while (row->depth > 0)
      row++;
    char key[160];
    snprintf(key, sizeof key, "Node-%0*zu-CPU-%s", digits, i, row->op);
    td_durations_to_json(&steps->step_times.items[i], cJSON_AddObjectToObject(nodes, key), "Total");
  }
  cJSON *processors = cJSON_AddObjectToObject(object, "processor_latency");
  td_durations_to_json(&(td_durations){0}, processors, "BPU_inference_time_cost");
  td_durations_to_json(steps->frame_times.count ? &steps->frame_times : &m->latency.durations,
                       processors, "CPU_inference_time_cost");
  td_durations_to_json(&m->latency.durations, cJSON_AddObjectToObject(object, "task_latency"),
                       "TaskRunningTime");
}

/* cJSON indents with tabs, where the file has two spaces. A tab in a string is escaped. */
static bool print_with_spaces(const cJSON *object, FILE *out) {
  char *text = cJSON_Print(object);
  if (!text)
    return false;
  for (const char *at = text; *at; at++)
    if (*at == '\t')
      fputs(at[-1] == ':' ? " " : "  ", out);
    else
      fputc(*at, out);
  fputc('\n', out);
  cJSON_free(text);
  return true;
}

bool td_report_profiler_log(const char *model, const td_measurement *m, const td_steps *steps,
                            FILE *out, td_error *err) {
  cJSON *summary = cJSON_CreateObject(), *latencies = cJSON_CreateObject();
  add_summary(model, m, summary);
  add_latencies(m, steps, latencies);
  fputs("ucp_version: " TD_VERSION "\n", out);
  bool ok = print_with_spaces(summary, out);
  fputs("***\n", out);
  ok = ok && print_with_spaces(latencies, out);
  cJSON_Delete(summary);
  cJSON_Delete(latencies);
  return ok || td_out_of_memory(err);
}
