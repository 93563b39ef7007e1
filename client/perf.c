/* tensorctl perf */
#include <math.h>
#include <unistd.h>

#include "client/command.h"
#include "client/report.h"
#include "client/session.h"
#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "engine/formats/json.h"

enum {
  DEFAULT_FRAMES = 200,
  OPEN_LOOP_THREADS = 64,
  MOST_THREADS = 1024,
  BAR_WIDTH = 40,
  REDRAW_NS = 100000000,
};

typedef struct {
  td_session *session;
  const td_target *target;
  TD_LIST(td_measurement) runs;
  td_steps steps;
  td_error *err;
} benchmark;

/* ---- Progress -------------------------------------------------------------------------------- */

typedef struct {
  const td_traffic *traffic;
  td_frame_lines lines; /* their out is NULL if they are not printed */
  bool has_terminal, shows_bar;
  uint64_t drawn_ns;
} progress;

static void erase_bar(progress *p) {
  if (p->shows_bar)
    fputs("\r\033[K", stderr);
  p->shows_bar = false;
}

static void draw_bar(progress *p, uint64_t elapsed_ns) {
  static const char full[BAR_WIDTH + 1] = "########################################";
  double done =
      fmin(1, p->traffic->duration_ns ? (double)elapsed_ns / (double)p->traffic->duration_ns
                                      : (double)p->lines.frames / (double)p->traffic->frame_count);
  fprintf(stderr, "\r[%-*.*s] %3.0f%%  %zu frames", BAR_WIDTH, (int)(done * BAR_WIDTH), full,
          100 * done, p->lines.frames);
  p->shows_bar = true;
  p->drawn_ns = elapsed_ns;
}

static void on_frame(void *context, uint64_t latency_ns, uint64_t elapsed_ns) {
  progress *p = context;
  if (td_frame_lines_add(&p->lines, latency_ns, elapsed_ns) && p->lines.out) {
    erase_bar(p);
    td_frame_lines_print(&p->lines);
  }
  if (p->has_terminal && elapsed_ns - p->drawn_ns >= REDRAW_NS)
    draw_bar(p, elapsed_ns);
}

/* ---- Measuring ------------------------------------------------------------------------------- */

static bool plan_run(benchmark *b, double threads, double rate) {
  const td_perf_settings *settings = &b->session->perf;
  if (!(threads >= 1 && threads <= MOST_THREADS && threads == floor(threads)))
    return td_fail(b->err, TD_INVALID, "--concurrency takes whole numbers from 1 to %d",
                   MOST_THREADS);
  double seconds = settings->minutes ? 60 * (double)settings->minutes : settings->seconds;
  size_t frames = b->session->frame_count;
  td_measurement run = {.traffic = {
                            .threads = (size_t)threads,
                            .rate = rate,
                            .frame_count = frames ? frames : DEFAULT_FRAMES,
                            .duration_ns = (uint64_t)fmin(ceil(seconds * 1e9), 1e18),
                            .warms_up = settings->enable_warmup,
                        }};
  return TD_PUSH(&b->session->arena, &b->runs, run, b->err);
}

static bool plan_runs(benchmark *b) {
  const td_perf_settings *settings = &b->session->perf;
  td_arena *arena = &b->session->arena;
  td_number_list levels = {0}, rates = {0};
  if (!td_split_numbers(settings->concurrencies, "--concurrency", arena, &levels, b->err) ||
      !td_split_numbers(settings->request_rates, "--request_rate", arena, &rates, b->err))
    return false;
  size_t usual = rates.count ? OPEN_LOOP_THREADS : 1;
  double threads = (double)(settings->thread_count ? settings->thread_count : usual);
  if (levels.count == 0 && !TD_PUSH(arena, &levels, threads, b->err))
    return false;
  for (size_t i = 0; i < rates.count; i++)
    if (rates.items[i] <= 0)
      return td_fail(b->err, TD_INVALID, "--request_rate must be above 0");
  for (size_t level = 0; level < levels.count; level++)
    for (size_t rate = 0; rate < td_max(rates.count, 1); rate++)
      if (!plan_run(b, levels.items[level], rates.count ? rates.items[rate] : 0))
        return false;
  if (settings->trace_file && !b->target->version)
    return td_fail(b->err, TD_INVALID, "--trace_file needs --model_file: a server keeps no trace");
  return true;
}

static bool measure(benchmark *b, td_measurement *run) {
  bool prints_lines = !b->session->target.json && b->runs.count == 1;
  td_traffic traffic = run->traffic;
  progress p = {&traffic,
                {.out = prints_lines ? stdout : NULL, .cycle = b->session->perf.statistic_cycle},
                .has_terminal = isatty(STDERR_FILENO)};
  traffic.on_frame = on_frame;
  traffic.context = &p;
  bool ok = td_traffic_run(&traffic, b->target, b->session->inputs.tensors, run, b->err);
  erase_bar(&p);
  if (ok && prints_lines) {
    td_frame_lines_finish(&p.lines);
    td_report_summary(run, stdout);
  }
  return ok;
}

static bool has_path(const char *path) {
  return path && *path;
}

static bool measure_all(benchmark *b) {
  const td_perf_settings *settings = &b->session->perf;
  for (size_t i = 0; i < b->runs.count; i++)
    if (!measure(b, &b->runs.items[i]))
      return false;
  bool needs_steps = settings->prints_steps || has_path(settings->trace_file) ||
                     (has_path(settings->profile_path) && b->target->version);
  return !needs_steps || td_steps_measure(&b->steps, b->target, b->session->inputs.tensors,
                                          b->runs.items[0].latency.durations.count, b->err);
}

/* ---- Reporting ------------------------------------------------------------------------------- */

static bool print_json(benchmark *b) {
  cJSON *document = cJSON_CreateObject();
  cJSON_AddNumberToObject(document, "load_ms", b->session->targets.load_ms);
  td_report_to_json(b->target->name, &b->runs.items[0], document);
  cJSON *sweep = b->runs.count > 1 ? cJSON_AddArrayToObject(document, "sweep") : NULL;
  for (size_t i = 0; sweep && i < b->runs.count; i++)
    td_report_to_json(b->target->name, &b->runs.items[i],
                      td_json_append(sweep, cJSON_CreateObject()));
  if (b->session->perf.prints_steps)
    td_step_table_to_json(&b->steps.table, document);
  return td_print_json(document, b->err);
}

static bool print_results(benchmark *b) {
  const td_perf_settings *settings = &b->session->perf;
  if (b->session->target.json)
    return print_json(b);
  if (settings->concurrencies || settings->request_rates)
    td_report_table(b->runs.items, b->runs.count, stdout);
  if (settings->prints_steps)
    td_steps_print(&b->steps.table, stdout);
  return true;
}

static bool write_profiler_files(benchmark *b, const char *folder) {
  const char *log_path = td_output_path(folder, "profiler.log", &b->session->arena, b->err);
  const char *csv_path = td_output_path(folder, "profiler.csv", &b->session->arena, b->err);
  FILE *out = log_path && csv_path ? td_file_create(log_path, b->err) : NULL;
  if (!out)
    return false;
  bool ok = td_report_profiler_log(b->target->name, b->runs.items, &b->steps, out, b->err);
  if (!td_file_finish(out, log_path, b->err) || !ok || !(out = td_file_create(csv_path, b->err)))
    return false;
  td_report_profiler_csv(b->target->name, b->runs.items, out);
  return td_file_finish(out, csv_path, b->err);
}

static bool write_csv(benchmark *b, const char *path) {
  FILE *out = td_file_create(path, b->err);
  if (out)
    td_report_csv(b->target->name, b->runs.items, b->runs.count, out);
  return out && td_file_finish(out, path, b->err);
}

static bool write_files(benchmark *b) {
  const td_perf_settings *s = &b->session->perf;
  return (!has_path(s->profile_path) || write_profiler_files(b, s->profile_path)) &&
         (!has_path(s->csv_file) || write_csv(b, s->csv_file)) &&
         (!has_path(s->trace_file) || td_steps_write_trace(&b->steps, s->trace_file, b->err));
}

static bool perf(td_session *session, td_error *err) {
  benchmark b = {session, &session->targets.models.items[0], .err = err};
  bool ok = plan_runs(&b) && measure_all(&b) && print_results(&b) && write_files(&b);
  td_steps_free(&b.steps);
  return ok;
}

int td_perf_command(int count, char *const *arguments) {
  return td_session_run(
      TD_SESSION_PERF,
      "Usage: tensorctl perf --model_file PATH | --url URL [FLAGS]\n\n"
      "Measures latency and throughput, on random inputs unless --input_file gives some.",
      count, arguments, perf);
}
