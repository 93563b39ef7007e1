/* tensorctl perf: measures a model under one workload or a sweep of them, and reports. */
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
  const td_opened_model *model;
  TD_LIST(td_measurement) runs;
  td_steps steps;
  td_error *err;
} perf_job;

/* ---- Progress -------------------------------------------------------------------------------- */

typedef struct {
  const td_perf_workload *workload;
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
  double done = fmin(1, p->workload->duration_ns
                            ? (double)elapsed_ns / (double)p->workload->duration_ns
                            : (double)p->lines.frames / (double)p->workload->frame_count);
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

static bool plan_run(perf_job *job, double threads, double rate) {
  const td_perf_settings *settings = &job->session->perf;
  if (!(threads >= 1 && threads <= MOST_THREADS && threads == floor(threads)))
    return td_fail(job->err, TD_INVALID, "--concurrency takes whole numbers from 1 to %d",
                   MOST_THREADS);
  double seconds = settings->minutes ? 60 * (double)settings->minutes : settings->seconds;
  size_t frames = job->session->frame_count;
  td_measurement run = {.workload = {
                            .threads = (size_t)threads,
                            .rate = rate,
                            .frame_count = frames ? frames : DEFAULT_FRAMES,
                            .duration_ns = (uint64_t)fmin(ceil(seconds * 1e9), 1e18),
                            .warms_up = settings->enable_warmup,
                        }};
  return TD_PUSH(&job->session->arena, &job->runs, run, job->err);
}

static bool plan_runs(perf_job *job) {
  const td_perf_settings *settings = &job->session->perf;
  td_arena *arena = &job->session->arena;
  td_number_list levels = {0}, rates = {0};
  if (!td_split_numbers(settings->concurrencies, "--concurrency", arena, &levels, job->err) ||
      !td_split_numbers(settings->request_rates, "--request_rate", arena, &rates, job->err))
    return false;
  size_t usual = rates.count ? OPEN_LOOP_THREADS : 1;
  double threads = (double)(settings->thread_count ? settings->thread_count : usual);
  if (levels.count == 0 && !TD_PUSH(arena, &levels, threads, job->err))
    return false;
  for (size_t i = 0; i < rates.count; i++)
    if (rates.items[i] <= 0)
      return td_fail(job->err, TD_INVALID, "--request_rate must be above 0");
  for (size_t level = 0; level < levels.count; level++)
    for (size_t rate = 0; rate < td_max(rates.count, 1); rate++)
      if (!plan_run(job, levels.items[level], rates.count ? rates.items[rate] : 0))
        return false;
  if (settings->trace_file && !job->model->version)
    return td_fail(job->err, TD_INVALID,
                   "--trace_file needs --model_file: a server keeps no trace");
  return true;
}

static bool measure(perf_job *job, td_measurement *run) {
  bool prints_lines = !job->session->selection.json && job->runs.count == 1;
  td_perf_workload workload = run->workload;
  progress p = {&workload,
                {.out = prints_lines ? stdout : NULL, .cycle = job->session->perf.statistic_cycle},
                .has_terminal = isatty(STDERR_FILENO)};
  workload.on_frame = on_frame;
  workload.context = &p;
  bool ok =
      td_perf_workload_run(&workload, job->model, job->session->inputs.tensors, run, job->err);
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

static bool measure_all(perf_job *job) {
  const td_perf_settings *settings = &job->session->perf;
  for (size_t i = 0; i < job->runs.count; i++)
    if (!measure(job, &job->runs.items[i]))
      return false;
  bool needs_steps = settings->prints_steps || has_path(settings->trace_file) ||
                     (has_path(settings->profile_path) && job->model->version);
  return !needs_steps || td_steps_measure(&job->steps, job->model, job->session->inputs.tensors,
                                          job->runs.items[0].latency.durations.count, job->err);
}

/* ---- Reporting ------------------------------------------------------------------------------- */

static bool print_json(perf_job *job) {
  cJSON *document = cJSON_CreateObject();
  cJSON_AddNumberToObject(document, "load_ms", job->session->opened.load_ms);
  td_report_to_json(job->model->name, &job->runs.items[0], document);
  cJSON *sweep = job->runs.count > 1 ? cJSON_AddArrayToObject(document, "sweep") : NULL;
  for (size_t i = 0; sweep && i < job->runs.count; i++)
    td_report_to_json(job->model->name, &job->runs.items[i],
                      td_json_append(sweep, cJSON_CreateObject()));
  if (job->session->perf.prints_steps)
    td_step_table_to_json(&job->steps.table, document);
  return td_print_json(document, job->err);
}

static bool print_results(perf_job *job) {
  const td_perf_settings *settings = &job->session->perf;
  if (job->session->selection.json)
    return print_json(job);
  if (settings->concurrencies || settings->request_rates)
    td_report_table(job->runs.items, job->runs.count, stdout);
  if (settings->prints_steps)
    td_steps_print(&job->steps.table, stdout);
  return true;
}

static bool write_profiler_log(perf_job *job, const char *path) {
  FILE *out = td_file_create(path, job->err);
  if (!out)
    return false;
  bool ok = td_report_profiler_log(job->model->name, job->runs.items, &job->steps, out, job->err);
  return td_file_finish(out, path, job->err) && ok;
}

static bool write_profiler_csv(perf_job *job, const char *path) {
  FILE *out = td_file_create(path, job->err);
  if (!out)
    return false;
  td_report_profiler_csv(job->model->name, job->runs.items, out);
  return td_file_finish(out, path, job->err);
}

static bool write_profiler_files(perf_job *job, const char *folder) {
  const char *log_path = td_output_path(folder, "profiler.log", &job->session->arena, job->err);
  const char *csv_path = td_output_path(folder, "profiler.csv", &job->session->arena, job->err);
  return log_path && csv_path && write_profiler_log(job, log_path) &&
         write_profiler_csv(job, csv_path);
}

static bool write_csv(perf_job *job, const char *path) {
  FILE *out = td_file_create(path, job->err);
  if (!out)
    return false;
  td_report_csv(job->model->name, job->runs.items, job->runs.count, out);
  return td_file_finish(out, path, job->err);
}

static bool write_files(perf_job *job) {
  const td_perf_settings *s = &job->session->perf;
  return (!has_path(s->profile_path) || write_profiler_files(job, s->profile_path)) &&
         (!has_path(s->csv_file) || write_csv(job, s->csv_file)) &&
         (!has_path(s->trace_file) || td_steps_write_trace(&job->steps, s->trace_file, job->err));
}

static bool perf(td_session *session, td_error *err) {
  perf_job job = {session, &session->opened.models.items[0], .err = err};
  bool ok = plan_runs(&job) && measure_all(&job) && print_results(&job) && write_files(&job);
  td_steps_free(&job.steps);
  return ok;
}

int td_perf_command(int count, char *const *arguments) {
  return td_session_run(
      TD_SESSION_PERF,
      "Usage: tensorctl perf --model_file PATH | --url URL [FLAGS]\n\n"
      "Measures latency and throughput, on random inputs unless --input_file gives some.",
      count, arguments, perf);
}
