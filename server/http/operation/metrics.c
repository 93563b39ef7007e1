/* Prometheus's text format: Triton's metrics under their own names, and tensord's beside them. */
#include <inttypes.h>
#include <time.h>

#include "engine/base/budget.h"
#include "engine/base/machine.h"
#include "server/calls/statistics.h"
#include "server/http/routes.h"
#include "server/log_output.h"

/* What the families need of one version. Each family must list every version together. */
typedef struct {
  const char *labels;
  const td_statistics *statistics;
  uint64_t successes, rows, executions, pending;
  uint64_t total_us, phase_us[TD_PHASE_COUNT];
  uint64_t failures[TD_FAILURE_COUNT];
} version_metrics;

typedef struct {
  TD_LIST(version_metrics) versions;
  td_arena arena;
  td_byte_buffer text;
} scrape;

static const struct {
  const char *name, *type, *help;
  size_t offset;
} families[] = {
    {"nv_inference_request_success", "counter", "Requests that were answered.",
     offsetof(version_metrics, successes)},
    {"nv_inference_count", "counter", "Rows in those requests.", offsetof(version_metrics, rows)},
    {"nv_inference_exec_count", "counter", "Batches that were run.",
     offsetof(version_metrics, executions)},
    {"nv_inference_request_duration_us", "counter", "Microseconds that answered requests took.",
     offsetof(version_metrics, total_us)},
    {"nv_inference_compute_input_duration_us", "counter", "Of those, in decoding.",
     offsetof(version_metrics, phase_us[TD_DECODE])},
    {"nv_inference_queue_duration_us", "counter", "Of those, in the queue.",
     offsetof(version_metrics, phase_us[TD_QUEUE])},
    {"nv_inference_compute_infer_duration_us", "counter", "Of those, in the model.",
     offsetof(version_metrics, phase_us[TD_COMPUTE])},
    {"nv_inference_compute_output_duration_us", "counter", "Of those, in encoding.",
     offsetof(version_metrics, phase_us[TD_ENCODE])},
    {"nv_inference_pending_request_count", "gauge", "Requests that are waiting to run.",
     offsetof(version_metrics, pending)},
};

static const struct {
  const char *name, *help;
  size_t histogram, sum;
} histograms[] = {
    {"tensord_request_duration_seconds", "Time from a request's last byte to its response.",
     offsetof(td_statistics, request_histogram), offsetof(version_metrics, total_us)},
    {"tensord_queue_duration_seconds", "Time that a request waited to run.",
     offsetof(td_statistics, queue_histogram), offsetof(version_metrics, phase_us[TD_QUEUE])},
    {"tensord_compute_duration_seconds", "Time that a request's batch ran.",
     offsetof(td_statistics, compute_histogram), offsetof(version_metrics, phase_us[TD_COMPUTE])},
};

static uint64_t value_at(const version_metrics *version, size_t offset) {
  return *(const uint64_t *)((const char *)version + offset);
}

/* ---- Collecting ------------------------------------------------------------------------------ */

static const char *make_labels(scrape *out, const td_version *version) {
  td_byte_buffer text = {.err = out->text.err};
  td_byte_buffer_text(&text, "model=\"");
  for (const char *at = version->model_name; *at; at++) {
    if (strchr("\\\"\n", *at))
      td_byte_buffer_text(&text, "\\");
    td_byte_buffer_append(&text, *at == '\n' ? "n" : at, 1);
  }
  td_byte_buffer_printf(&text, "\",version=\"%" PRId64 "\"", version->number);
  char *labels = text.failed ? NULL : td_arena_copy(&out->arena, text.data, text.size, text.err);
  if (labels)
    td_repair_utf8(labels, text.size);
  td_byte_buffer_free(&text);
  return labels;
}

static void collect(void *context, td_version *version) {
  scrape *out = context;
  const td_statistics *statistics = version->statistics;
  td_traffic traffic;
  td_statistics_total(statistics, &traffic);
  version_metrics values = {
      .labels = make_labels(out, version),
      .statistics = statistics,
      .successes = traffic.latency.durations.count,
      .rows = traffic.rows,
      .executions = traffic.executions,
      .pending = td_calls_waiting(version),
      .total_us = traffic.latency.durations.total_ns / 1000,
  };
  for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++)
    values.phase_us[phase] = traffic.phases[phase].total_ns / 1000;
  memcpy(values.failures, traffic.failures, sizeof values.failures);
  if (!values.labels || !TD_PUSH(&out->arena, &out->versions, values, out->text.err))
    out->text.failed = true;
}

/* ---- Printing -------------------------------------------------------------------------------- */

static void start_family(scrape *out, const char *name, const char *type, const char *help) {
  td_byte_buffer_printf(&out->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_single(scrape *out, const char *name, const char *type, const char *help,
                         double value) {
  start_family(out, name, type, help);
  td_byte_buffer_printf(&out->text, "%s %.15g\n", name, value);
}

static void print_families(scrape *out) {
  for (size_t i = 0; i < TD_COUNT_OF(families); i++) {
    start_family(out, families[i].name, families[i].type, families[i].help);
    for (size_t j = 0; j < out->versions.count; j++) {
      const version_metrics *version = &out->versions.items[j];
      td_byte_buffer_printf(&out->text, "%s{%s} %" PRIu64 "\n", families[i].name, version->labels,
                            value_at(version, families[i].offset));
    }
  }
}

static void print_failures(scrape *out) {
  static const char name[] = "nv_inference_request_failure";
  static const char *const reasons[] = {"REJECTED", "CANCELED", "BACKEND", "OTHER"};
  start_family(out, name, "counter", "Requests that failed, by reason.");
  for (size_t i = 0; i < out->versions.count; i++)
    for (td_failure reason = 0; reason < TD_FAILURE_COUNT; reason++)
      td_byte_buffer_printf(&out->text, "%s{%s,reason=\"%s\"} %" PRIu64 "\n", name,
                            out->versions.items[i].labels, reasons[reason],
                            out->versions.items[i].failures[reason]);
}

static void print_histogram(scrape *out, const char *name, const char *labels,
                            const td_histogram *histogram, uint64_t sum_us) {
  uint64_t count = 0;
  for (size_t i = 0; i < TD_HISTOGRAM_BOUNDS; i++) {
    count += histogram->counts[i];
    td_byte_buffer_printf(&out->text, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", name, labels,
                          (double)td_histogram_bounds_ns[i] / 1e9, count);
  }
  count += histogram->counts[TD_HISTOGRAM_BOUNDS];
  td_byte_buffer_printf(&out->text, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, count);
  td_byte_buffer_printf(&out->text, "%s_sum{%s} %.6f\n", name, labels, (double)sum_us / 1e6);
  td_byte_buffer_printf(&out->text, "%s_count{%s} %" PRIu64 "\n", name, labels, count);
}

static void print_histograms(scrape *out) {
  for (size_t i = 0; i < TD_COUNT_OF(histograms); i++) {
    start_family(out, histograms[i].name, "histogram", histograms[i].help);
    for (size_t j = 0; j < out->versions.count; j++) {
      const version_metrics *version = &out->versions.items[j];
      const void *histogram = (const char *)version->statistics + histograms[i].histogram;
      print_histogram(out, histograms[i].name, version->labels, histogram,
                      value_at(version, histograms[i].sum));
    }
  }
}

static double cpu_seconds(void) {
  struct timespec used = {0};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* Over the time between two scrapes that are at least a second apart. */
static double cpu_utilization(td_cpu_meter *meter) {
  uint64_t now_ns = td_now_ns();
  double elapsed = (double)(now_ns - meter->measured_ns) / 1e9;
  if (elapsed >= 1) {
    double used = cpu_seconds();
    double share = (used - meter->used_seconds) / elapsed / (double)td_machine_cpus();
    *meter = (td_cpu_meter){now_ns, used, share < 1 ? share : 1};
  }
  return meter->utilization;
}

static void print_process(scrape *out, td_server *server) {
  td_store_status store = td_store_get_status(server->store);
  size_t resident = 0;
  uv_resident_set_memory(&resident);
  print_single(out, "nv_cpu_utilization", "gauge",
               "Share of its CPUs that the server uses, 0 to 1.", cpu_utilization(&server->cpu));
  print_single(out, "nv_cpu_memory_used_bytes", "gauge", "Resident memory.", (double)resident);
  print_single(out, "nv_cpu_memory_total_bytes", "gauge", "Memory of the cgroup or machine.",
               (double)td_machine_memory());
  print_single(out, "process_cpu_seconds_total", "counter", "CPU time.", cpu_seconds());
  print_single(out, "process_resident_memory_bytes", "gauge", "Resident memory.", (double)resident);
  print_single(out, "tensord_memory_in_use_bytes", "gauge", "Memory counted against the budget.",
               (double)td_memory_in_use());
  print_single(out, "tensord_memory_budget_bytes", "gauge", "The memory budget.",
               (double)td_memory_budget());
  print_single(out, "tensord_requests_waiting_for_memory", "gauge",
               "Requests that wait for others to give memory back.",
               (double)server->memory_queue.waiting_count);
  print_single(out, "tensord_connections", "gauge", "Open connections.",
               (double)td_http_connection_count(server->http));
  print_single(out, "tensord_models_ready", "gauge", "Models with a version serving.",
               (double)store.models_ready);
  print_single(out, "tensord_models_not_ready", "gauge", "Models that should serve, but do not.",
               (double)store.models_not_ready);
  print_single(out, "tensord_models_without_storage", "gauge",
               "Models that serve, though their files cannot be read.",
               (double)store.models_without_storage);
  print_single(out, "tensord_versions_refused", "gauge",
               "Versions that should serve, but are broken or held back.",
               (double)store.versions_refused);
  print_single(out, "tensord_model_loads_total", "counter", "Versions loaded or reloaded.",
               (double)store.loads);
  print_single(out, "tensord_model_load_failures_total", "counter", "Versions that failed to load.",
               (double)store.load_failures);
  print_single(out, "tensord_log_lines_dropped_total", "counter",
               "Log lines that could not be written.", (double)td_log_output_dropped_lines());
}

static void print_caches(scrape *out, const td_engine *engine) {
  static const char name[] = "tensord_evictions_total";
  static const char *const kinds[] = {
      [TD_CACHED_WORKSPACE] = "workspace", [TD_CACHED_PLAN] = "plan"};
  print_single(out, "tensord_memory_available_bytes", "gauge",
               "Memory of the budget that is free, or could be freed by evictions.",
               (double)td_budget_available());
  print_single(out, "tensord_compiles_total", "counter", "Plans that were compiled.",
               (double)td_engine_compiles(engine));
  start_family(out, name, "counter", "Plans and workspaces that were given up, by kind.");
  for (td_cached kind = 0; kind < TD_CACHED_COUNT; kind++)
    td_byte_buffer_printf(&out->text, "%s{kind=\"%s\"} %" PRIu64 "\n", name, kinds[kind],
                          td_memory_evictions(kind));
}

void td_route_metrics(td_http_request *request) {
  td_error err;
  scrape out = {.text.err = &err};
  td_budget_allow_overdraft(true);
  td_visit_named_versions(request, collect, &out);
  print_families(&out);
  print_failures(&out);
  print_histograms(&out);
  print_process(&out, request->server);
  print_caches(&out, request->server->loader->engine);
  td_budget_allow_overdraft(false);
  td_arena_free(&out.arena);
  td_respond(request->exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &out.text);
}
