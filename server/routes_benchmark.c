/* POST .../profile: runs a model on invented inputs for a bounded time, and tells where that went.
 * It goes around the queue and the statistics, so it does not count as traffic. */
#include <math.h>
#include <stdlib.h>

#include "engine/formats/elements.h"
#include "engine/formats/protocol.h"
#include "engine/profile/step_table.h"
#include "server/routes.h"
#include "server/statistics.h"

enum { DEFAULT_FRAME_COUNT = 200 };
static const double default_seconds = 2;

typedef struct {
  td_call *call;
  uint64_t frame_count, duration_ns; /* at most; then what it took */
  td_tensor *inputs, *outputs;
  atomic_bool is_interrupted;
  td_statistics *statistics; /* its own */
  td_step_table steps;
  td_error error;
  td_arena arena;
} benchmark;

static benchmark *benchmark_of(const td_exchange *exchange) {
  return ((td_call *)exchange->context)->state;
}

/* ---- The request ----------------------------------------------------------------------------- */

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

static bool read_shapes(benchmark *bench, const cJSON *shapes, td_error *err) {
  const td_signature *signature = &bench->call->version->signature;
  bench->inputs = TD_NEW(&bench->arena, td_tensor, signature->input_count, err);
  bench->outputs = TD_NEW(&bench->arena, td_tensor, signature->output_count, err);
  if (!bench->inputs || !bench->outputs)
    return false;
  int used = 0;
  for (size_t i = 0; i < signature->input_count; i++) {
    used += cJSON_GetObjectItemCaseSensitive(shapes, signature->inputs[i].name) != NULL;
    if (!choose_type(shapes, &signature->inputs[i], &bench->inputs[i].type, err))
      return false;
  }
  return used == cJSON_GetArraySize(shapes) ||
         td_fail(err, TD_INVALID, "\"shapes\" names something that is not an input of the model");
}

static bool read_request(benchmark *bench, const cJSON *request, td_error *err) {
  const cJSON *frames;
  const cJSON *seconds;
  const cJSON *shapes;
  if (!td_json_optional(request, "frame_count", TD_JSON_COUNT, &frames, err) ||
      !td_json_optional(request, "max_seconds", TD_JSON_ANY, &seconds, err) ||
      !td_json_optional(request, "shapes", TD_JSON_OBJECT, &shapes, err))
    return false;
  double limit = bench->call->server->settings->max_profile_secs;
  double wanted = seconds ? cJSON_GetNumberValue(seconds) : fmin(default_seconds, limit);
  if (!(wanted > 0 && wanted <= limit))
    return td_fail(err, TD_INVALID,
                   "\"max_seconds\" must be above 0, and at most %g (--max-profile-secs)", limit);
  bench->duration_ns = (uint64_t)(fmin(wanted, 1e9) * 1e9);
  bench->frame_count = td_json_count(frames) ? td_json_count(frames) : DEFAULT_FRAME_COUNT;
  return read_shapes(bench, shapes, err);
}

/* ---- In the background ----------------------------------------------------------------------- */

/* Floats lie between 0 and 1. Integers are 0, which is valid as an index, a token or a count. */
static bool invent_input(td_tensor *input, td_error *err) {
  td_type type = input->type;
  if (!td_tensor_alloc(input, &type, err))
    return false;
  memset(input->data, 0, td_type_bytes(&type));
  size_t count = td_dtype_is(type.dtype, TD_INEXACT) ? td_tensor_number_count(input) : 0;
  for (size_t i = 0; i < count; i++)
    if (!td_tensor_set_number(input, i, (long double)(i * 37 % 101 + 1) / 102, err))
      return false;
  return true;
}

static bool run_once(benchmark *bench, bool counts, td_error *err) {
  const td_version *version = bench->call->version;
  td_run_options options = {bench->call->exchange->deadline_ns,
                            counts ? td_step_table_record : NULL, &bench->steps};
  td_sample sample = {.start_ns = td_now_ns(), .rows = 1, .batch_rows = 1};
  if (!td_version_run(version, bench->inputs, bench->outputs, &options, err))
    return false;
  sample.end_ns = td_now_ns();
  sample.phase_ns[TD_COMPUTE] = sample.end_ns - sample.start_ns;
  if (counts)
    td_statistics_add_success(bench->statistics, &sample);
  for (size_t i = 0; i < version->signature.output_count; i++)
    td_tensor_free(&bench->outputs[i]);
  return true;
}

static bool run_frames(benchmark *bench, td_error *err) {
  for (size_t i = 0; i < bench->call->version->signature.input_count; i++)
    if (!invent_input(&bench->inputs[i], err))
      return false;
  if (!run_once(bench, false, err)) /* which compiles a new shape, and warms the caches */
    return td_wrap(err, "on invented inputs");
  uint64_t start_ns = td_now_ns();
  uint64_t elapsed_ns = 0;
  uint64_t frames = 0;
  do {
    if (!run_once(bench, true, err))
      return false;
    elapsed_ns = td_now_ns() - start_ns;
  } while (++frames < bench->frame_count && elapsed_ns < bench->duration_ns &&
           !bench->is_interrupted);
  bench->duration_ns = elapsed_ns;
  return true;
}

static void run(td_exchange *exchange) {
  benchmark *bench = benchmark_of(exchange);
  if (run_frames(bench, &bench->error))
    bench->error = bench->steps.error;
  for (size_t i = 0; i < bench->call->version->signature.input_count; i++)
    td_tensor_free(&bench->inputs[i]);
}

/* ---- On the loop ----------------------------------------------------------------------------- */

static void send_results(const benchmark *bench) {
  const td_call *call = bench->call;
  td_traffic traffic;
  td_statistics_total(bench->statistics, &traffic);
  cJSON *profile = cJSON_CreateObject();
  cJSON_AddStringToObject(profile, "model_version",
                          td_version_number_text(call->version->number).text);
  td_traffic_to_profile(&traffic, call->version->model_name,
                        td_engine_threads(call->server->loader->engine), bench->duration_ns,
                        profile);
  td_step_table_to_json(&bench->steps, profile);
  td_respond_json(call->exchange, MHD_HTTP_OK, profile);
}

static void finish(td_exchange *exchange) {
  benchmark *bench = benchmark_of(exchange);
  if (bench->error.status == TD_OK)
    send_results(bench);
  else
    td_respond_error(exchange, &bench->error);
  bench->call->server->is_benchmarking = false;
  td_statistics_destroy(bench->statistics);
  td_step_table_free(&bench->steps);
  td_arena_free(&bench->arena);
  free(bench);
}

static void on_interrupt(td_exchange *exchange, const td_error *reason) {
  (void)reason;
  benchmark_of(exchange)->is_interrupted = true;
}

static void start(td_call *call, const cJSON *request) {
  benchmark *bench = call->state = calloc(1, sizeof *bench);
  td_statistics *statistics = bench ? td_statistics_create(td_now_ns()) : NULL;
  if (!statistics) {
    free(bench);
    td_respond_error(call->exchange, &(td_error){TD_NO_MEMORY, .message = "out of memory"});
    return;
  }
  bench->call = call;
  bench->statistics = statistics;
  call->server->is_benchmarking = true;
  call->exchange->interrupt = on_interrupt;
  if (read_request(bench, request, &bench->error))
    td_exchange_offload(call->exchange, run, finish);
  else
    finish(call->exchange);
}

void td_route_benchmark(td_call *call) {
  td_json_document request;
  if (call->server->is_benchmarking) {
    td_respond_error(call->exchange,
                     &(td_error){TD_OVERLOADED, .message = "another benchmark is running"});
  } else if (td_call_read_json(call, &request)) {
    start(call, request.root);
    td_json_document_free(&request);
  }
}
