/* A version's profile. GET gives that of its traffic, and POST runs a benchmark.
 *
 * The JSON has the keys of hrt_model_exec's profiler.log, where a request or a run is a "frame" and
 * the accelerator is the "BPU". This file translates, so the server's other code needs neither. */
#include "server/http/operation/profile.h"

#include <math.h>

#include "server/calls/benchmark.h"
#include "server/http/routes.h"

enum { DEFAULT_RUNS = 200 };
static const double default_seconds = 2;

/* ---- Encoding -------------------------------------------------------------------------------- */

static void add_latencies(const td_traffic *traffic, const char *model_name, cJSON *profile) {
  const td_durations *compute = &traffic->phases[TD_COMPUTE];
  td_durations_to_json(compute, cJSON_AddObjectToObject(profile, "model_latency"), model_name);
  cJSON *processor = cJSON_AddObjectToObject(profile, "processor_latency");
  td_durations_to_json(&(td_durations){0}, processor, "BPU_inference_time_cost");
  td_durations_to_json(compute, processor, "CPU_inference_time_cost");
  cJSON *task = cJSON_AddObjectToObject(profile, "task_latency");
  td_durations_to_json(&traffic->phases[TD_QUEUE], task, "TaskPendingTime");
  td_durations_to_json(&traffic->latency.durations, task, "TaskRunningTime");
  td_latency_to_json(&traffic->latency, profile);
  cJSON *phases = cJSON_AddObjectToObject(profile, "phases");
  for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++)
    td_durations_to_json(&traffic->phases[phase], phases, td_phase_names[phase]);
}

static void add_batch_sizes(const td_traffic *traffic, cJSON *profile) {
  cJSON *batches = cJSON_AddArrayToObject(profile, "batch_sizes");
  for (size_t i = 0; i < TD_BATCH_SIZES; i++) {
    if (traffic->batches[i].count == 0)
      continue;
    cJSON *batch = td_json_append(batches, cJSON_CreateObject());
    td_json_add_count(batch, "batch_size", td_batch_size_at(i));
    td_json_add_count(batch, "count", traffic->batches[i].count);
  }
}

void td_traffic_to_profile(const td_traffic *traffic, const char *model_name, size_t threads,
                           uint64_t duration_ns, cJSON *profile) {
  const td_durations *requests = &traffic->latency.durations;
  cJSON *condition = cJSON_AddObjectToObject(profile, "running_condition");
  cJSON_AddStringToObject(condition, "core_id", "0");
  td_json_add_count(condition, "frame_count", requests->count);
  cJSON_AddStringToObject(condition, "model_name", model_name);
  cJSON_AddNumberToObject(condition, "run_time", (double)duration_ns / 1e6);
  td_json_add_count(condition, "thread_num", threads);
  cJSON *result = cJSON_AddObjectToObject(profile, "perf_result");
  cJSON_AddNumberToObject(result, "FPS",
                          (double)requests->count * 1e9 / (double)td_max(duration_ns, 1));
  cJSON_AddNumberToObject(result, "average_latency", td_durations_average_ms(requests));
  add_latencies(traffic, model_name, profile);
  td_json_add_count(profile, "failure_count", traffic->failed.count);
  add_batch_sizes(traffic, profile);
}

static void add_traffic(cJSON *profile, const td_http_request *request, const td_traffic *traffic,
                        uint64_t duration_ns) {
  size_t threads = td_engine_threads(request->server->loader->engine);
  td_traffic_to_profile(traffic, request->version->model_name, threads, duration_ns, profile);
}

static cJSON *create_profile(const td_http_request *request, const td_statistics *statistics,
                             uint64_t duration_ns) {
  cJSON *profile = cJSON_CreateObject();
  cJSON_AddStringToObject(profile, "model_version",
                          td_version_number_text(request->version->number).text);
  td_traffic traffic;
  td_statistics_total(statistics, &traffic);
  add_traffic(profile, request, &traffic, duration_ns);
  return profile;
}

void td_route_profile(td_http_request *request) {
  td_statistics *statistics = request->version->statistics;
  uint64_t now_ns = td_now_ns();
  cJSON *profile = create_profile(request, statistics, now_ns - statistics->created_ns);
  td_traffic recent;
  uint64_t recent_ns = td_statistics_recent(statistics, now_ns, &recent);
  add_traffic(cJSON_AddObjectToObject(profile, "recent"), request, &recent, recent_ns);
  td_respond_json(request->exchange, MHD_HTTP_OK, profile);
}

/* ---- Decoding a benchmark's options ---------------------------------------------------------- */

/* Dynamic sizes are 1 unless the request says otherwise. */
static bool choose_type(const cJSON *shapes, const td_tensor_info *input, td_type *type,
                        td_error *err) {
  const cJSON *shape;
  if (!td_json_optional(shapes, input->name, TD_JSON_ARRAY, &shape, err))
    return false;
  *type = input->type;
  for (int axis = 0; axis < type->rank; axis++)
    if (type->dims[axis] == TD_DYNAMIC)
      type->dims[axis] = 1;
  if (!shape)
    return true;
  if (!td_shape_read(shape, type, err))
    return td_wrap(err, "input '%s'", input->name);
  return td_types_compatible(type, &input->type) ||
         td_fail(err, TD_INVALID, "input '%s': expected shape %s, but got %s", input->name,
                 td_shape_text(&input->type).text, td_shape_text(type).text);
}

static bool read_shapes(const cJSON *shapes, const td_signature *signature, td_tensor *inputs,
                        td_error *err) {
  int used = 0;
  for (size_t i = 0; i < signature->input_count; i++) {
    if (cJSON_GetObjectItemCaseSensitive(shapes, signature->inputs[i].name))
      used++;
    if (!choose_type(shapes, &signature->inputs[i], &inputs[i].type, err))
      return false;
  }
  return used == cJSON_GetArraySize(shapes) ||
         td_fail(err, TD_INVALID, "\"shapes\" names something that is not an input of the model");
}

static bool read_options(const td_http_request *request, const cJSON *body, td_benchmark *benchmark,
                         td_error *err) {
  const cJSON *runs;
  const cJSON *seconds;
  const cJSON *shapes;
  if (!td_json_optional(body, "frame_count", TD_JSON_COUNT, &runs, err) ||
      !td_json_optional(body, "max_seconds", TD_JSON_ANY, &seconds, err) ||
      !td_json_optional(body, "shapes", TD_JSON_OBJECT, &shapes, err))
    return false;
  double limit = request->server->settings->max_profile_secs;
  double wanted = seconds ? cJSON_GetNumberValue(seconds) : fmin(default_seconds, limit);
  if (!(wanted > 0 && wanted <= limit)) /* it is NaN if the member is no number */
    return td_fail(err, TD_INVALID,
                   "\"max_seconds\" must be above 0, and at most %g (--max-profile-secs)", limit);
  benchmark->max_duration_ns = (uint64_t)(fmin(wanted, 1e9) * 1e9);
  benchmark->max_runs = td_json_count(runs) ? td_json_count(runs) : DEFAULT_RUNS;
  return read_shapes(shapes, &request->version->signature, benchmark->inputs, err);
}

/* On failure this refuses the request. */
static bool decode_options(td_http_request *request, td_benchmark *benchmark) {
  td_json_document body;
  if (!td_body_read_json(request->exchange, &request->server->settings->json, &body))
    return false;
  td_error err;
  bool is_valid = read_options(request, body.root, benchmark, &err);
  td_json_document_free(&body);
  if (!is_valid)
    td_respond_error(request->exchange, &err);
  return is_valid;
}

/* ---- Running it ------------------------------------------------------------------------------ */

static void respond(td_benchmark *benchmark) {
  td_http_request *request = benchmark->context;
  if (benchmark->error.status == TD_OK) {
    cJSON *profile = create_profile(request, benchmark->statistics, benchmark->duration_ns);
    td_step_table_to_json(&benchmark->steps, profile);
    td_respond_json(request->exchange, MHD_HTTP_OK, profile);
  } else {
    td_respond_error(request->exchange, &benchmark->error);
  }
  td_benchmark_destroy(benchmark);
}

static void on_interrupt(td_exchange *exchange, const td_error *reason) {
  td_http_request *request = exchange->context;
  if (reason->status == TD_CANCELLED)
    td_benchmark_cancel(request->state);
  else
    td_benchmark_stop(request->state);
}

void td_route_benchmark(td_http_request *request) {
  td_error err;
  td_benchmark *benchmark =
      td_benchmark_create(&request->server->dispatcher, request->version, &err);
  if (!benchmark) {
    td_respond_error(request->exchange, &err);
    return;
  }
  if (!decode_options(request, benchmark)) {
    td_benchmark_destroy(benchmark);
    return;
  }
  benchmark->deadline.ns = request->exchange->deadline_ns;
  benchmark->on_done = respond;
  benchmark->context = request;
  request->state = benchmark;
  request->exchange->interrupt = on_interrupt;
  td_benchmark_start(benchmark);
}
