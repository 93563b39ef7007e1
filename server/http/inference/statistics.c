/* Triton's statistics extension. */
#include "server/calls/statistics.h"
#include "server/http/routes.h"

static const char *const triton_phases[] = {
    [TD_DECODE] = "compute_input",
    [TD_QUEUE] = "queue",
    [TD_COMPUTE] = "compute_infer",
    [TD_ENCODE] = "compute_output",
};

static void add_duration(cJSON *object, const char *key, uint64_t count, uint64_t ns) {
  cJSON *duration = cJSON_AddObjectToObject(object, key);
  td_json_add_count(duration, "count", count);
  td_json_add_count(duration, "ns", ns);
}

static void add_inference_stats(cJSON *entry, const td_traffic *traffic) {
  const td_durations *succeeded = &traffic->latency.durations;
  cJSON *stats = cJSON_AddObjectToObject(entry, "inference_stats");
  add_duration(stats, "success", succeeded->count, succeeded->total_ns);
  add_duration(stats, "fail", traffic->failed.count, traffic->failed.total_ns);
  for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++)
    add_duration(stats, triton_phases[phase], succeeded->count, traffic->phases[phase].total_ns);
  /* There is no cache, but perf_analyzer reads these without looking. */
  add_duration(stats, "cache_hit", 0, 0);
  add_duration(stats, "cache_miss", 0, 0);
}

static void add_batch_stats(cJSON *entry, const td_traffic *traffic) {
  cJSON *sizes = cJSON_AddArrayToObject(entry, "batch_stats");
  for (size_t i = 0; i < TD_BATCH_SIZES; i++) {
    const td_batch_totals *totals = &traffic->batches[i];
    if (totals->count == 0)
      continue;
    cJSON *size = td_json_append(sizes, cJSON_CreateObject());
    td_json_add_count(size, "batch_size", td_batch_size_at(i));
    for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++)
      if (phase != TD_QUEUE)
        add_duration(size, triton_phases[phase], totals->count, totals->phase_ns[phase]);
  }
}

static uint64_t epoch_ms_at(uint64_t monotonic_ns) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  uint64_t epoch_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
  return (epoch_ns - (td_now_ns() - monotonic_ns)) / 1000000;
}

static void add_version(void *entries, td_version *version) {
  const td_statistics *statistics = version->statistics;
  td_traffic traffic;
  td_statistics_total(statistics, &traffic);
  cJSON *entry = td_json_append(entries, cJSON_CreateObject());
  cJSON_AddStringToObject(entry, "name", version->model_name);
  cJSON_AddStringToObject(entry, "version", td_version_number_text(version->number).text);
  td_json_add_count(entry, "last_inference",
                    statistics->last_request_ns ? epoch_ms_at(statistics->last_request_ns) : 0);
  td_json_add_count(entry, "inference_count", traffic.rows);
  td_json_add_count(entry, "execution_count", traffic.executions);
  add_inference_stats(entry, &traffic);
  add_batch_stats(entry, &traffic);
  cJSON_AddObjectToObject(entry, "response_stats");
  cJSON_AddArrayToObject(entry, "memory_usage");
}

void td_route_statistics(td_http_request *request) {
  cJSON *document = cJSON_CreateObject();
  td_visit_named_versions(request, add_version, cJSON_AddArrayToObject(document, "model_stats"));
  td_respond_json(request->exchange, MHD_HTTP_OK, document);
}
