/* An inference's way through the server:
 *
 *   decode -> run (on the loop if tiny, else queued to the engine) -> encode -> finish
 *
 * The loop starts each stage. Decoding and encoding move to a background thread when they would
 * hold it up, and whichever thread runs a stage has the inference to itself. */
#include <stdlib.h>

#include "engine/formats/decimal.h"
#include "server/classify.h"
#include "server/compression.h"
#include "server/routes.h"
#include "server/statistics.h"

/* Work is weighed in bytes of JSON. This many take about 50 microseconds, a few hand-overs. */
enum { LOOP_WORK_LIMIT = 32 << 10, BINARY_BYTES_PER_JSON_BYTE = 32, COMPRESSION_WEIGHT = 16 };

typedef struct {
  td_call *call;
  td_coding request_coding, response_coding;
  size_t request_json_size, response_json_size; /* SIZE_MAX for a body that is all JSON */
  td_message request;
  td_request queued; /* its error is the inference's, in every stage */
  bool is_submitted;
  td_byte_buffer response;
  td_sample sample;
  uint64_t decoded_ns;
} inference;

static inference *inference_of(const td_exchange *exchange) {
  return ((td_call *)exchange->context)->state;
}

static td_statistics *statistics_of(const inference *job) {
  return job->call->version->statistics;
}

/* ---- Finishing ------------------------------------------------------------------------------- */

static void free_tensors(inference *job) {
  for (size_t i = 0; job->queued.outputs && i < job->call->version->signature.output_count; i++)
    td_tensor_free(&job->queued.outputs[i]);
  job->queued.outputs = NULL;
  td_message_free(&job->request);
}

static td_failure reason_for(const inference *job) {
  td_status status = job->queued.error.status;
  if (status == TD_OVERLOADED || status == TD_TIMEOUT)
    return TD_FAILED_REJECTED;
  if (status == TD_CANCELLED)
    return TD_FAILED_CANCELED;
  return job->queued.batch_size ? TD_FAILED_BACKEND : TD_FAILED_OTHER;
}

static void add_timing_header(td_exchange *exchange, const td_sample *sample) {
  char header[TD_PHASE_COUNT * (16 + TD_NUMBER_ROOM)];
  char *at = header;
  for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++) {
    uint64_t microseconds = (sample->phase_ns[phase] + 500) / 1000;
    at = stpcpy(stpcpy(stpcpy(at, phase ? ", " : ""), td_phase_names[phase]), ";dur=");
    char *point = td_print_unsigned(at, microseconds / 1000);
    at = td_print_unsigned(point, 1000 + microseconds % 1000); /* the 1 keeps the leading zeros */
    *point = '.';
  }
  *at = '\0';
  td_respond_header(exchange, "Server-Timing", header);
}

static void send_outputs(inference *job) {
  td_exchange *exchange = job->call->exchange;
  bool is_binary = job->response_json_size != SIZE_MAX;
  td_respond(exchange, MHD_HTTP_OK, is_binary ? "application/octet-stream" : "application/json",
             &job->response);
  if (is_binary) {
    char size[TD_NUMBER_ROOM];
    *td_print_unsigned(size, job->response_json_size) = '\0';
    td_respond_header(exchange, TD_JSON_SIZE_HEADER, size);
  }
  if (job->response_coding != TD_IDENTITY)
    td_respond_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING,
                      td_coding_name(job->response_coding));
  add_timing_header(exchange, &job->sample);
}

static void finish(td_exchange *exchange) {
  inference *job = inference_of(exchange);
  const td_error *err = &job->queued.error;
  if (err->status == TD_OK) {
    td_statistics_add_success(statistics_of(job), &job->sample);
    send_outputs(job);
  } else {
    job->sample.end_ns = td_now_ns();
    td_statistics_add_failure(statistics_of(job), &job->sample, reason_for(job));
    if (job->decoded_ns)
      td_respond_error(exchange, err);
    else
      td_call_refuse_body(job->call, err);
  }
  free_tensors(job);
  td_byte_buffer_free(&job->response);
  free(job);
}

/* ---- Encoding -------------------------------------------------------------------------------- */

static bool write_outputs(inference *job, td_error *err) {
  const td_version *version = job->call->version;
  td_message *request = &job->request;
  td_named_tensor *tensors =
      TD_NEW(&request->arena, td_named_tensor, request->requested_count, err);
  if (!tensors)
    return false;
  for (size_t i = 0; i < request->requested_count; i++) {
    const td_requested_output *wanted = &request->requested[i];
    const td_tensor *output = &job->queued.outputs[wanted->index];
    tensors[i] = (td_named_tensor){wanted->name, *output, .binary = wanted->binary};
    if (wanted->classes &&
        !td_classify(output, version->max_batch_size > 0, wanted->classes,
                     &version->labels[wanted->index], &request->arena, &tensors[i], err))
      return td_wrap(err, "output '%s'", wanted->name);
  }
  td_version_text number = td_version_number_text(version->number);
  td_message response = {request->id, tensors, request->requested_count,
                         .model_name = version->model_name, .model_version = number.text};
  job->response = (td_byte_buffer){.limit = job->call->server->settings->max_response_size,
                                   .setting = TD_SETTING_MAX_RESPONSE_SIZE,
                                   .err = err};
  return td_response_write(&response, &job->response, &job->response_json_size) ||
         td_wrap(err, "the response");
}

static void encode(td_exchange *exchange) {
  inference *job = inference_of(exchange);
  uint64_t start_ns = td_now_ns();
  if (write_outputs(job, &job->queued.error) &&
      (job->response_coding == TD_IDENTITY || td_compress(&job->response, job->response_coding)))
    free_tensors(job);
  job->sample.end_ns = td_now_ns();
  job->sample.phase_ns[TD_ENCODE] = job->sample.end_ns - start_ns;
}

static size_t encoding_work(const inference *job) {
  enum { JSON_BYTES_PER_ELEMENT = 12, JSON_BYTES_PER_CLASS = 256 };
  size_t work = 0;
  for (size_t i = 0; i < job->request.requested_count && work <= LOOP_WORK_LIMIT; i++) {
    const td_requested_output *wanted = &job->request.requested[i];
    const td_type *type = &job->queued.outputs[wanted->index].type;
    size_t elements = td_type_elements(type);
    bool is_copied = wanted->binary && !wanted->classes && td_dtypes[type->dtype].bits > 8;
    size_t bytes = is_copied ? td_type_bytes(type) : elements * JSON_BYTES_PER_ELEMENT;
    if (job->response_coding != TD_IDENTITY)
      work += bytes * COMPRESSION_WEIGHT;
    work += is_copied ? bytes / BINARY_BYTES_PER_JSON_BYTE : bytes;
    work += td_min(wanted->classes, elements) * JSON_BYTES_PER_CLASS;
  }
  return work;
}

static void after_run(td_exchange *exchange) {
  inference *job = inference_of(exchange);
  const td_request *ran = &job->queued;
  job->is_submitted = false;
  if (ran->error.status != TD_OK) {
    job->queued.outputs = NULL; /* they hold nothing */
    finish(exchange);
    return;
  }
  job->sample.phase_ns[TD_QUEUE] = ran->queue_ns;
  job->sample.phase_ns[TD_COMPUTE] = ran->compute_ns;
  if (ran->batch_index == 0)
    job->sample.batch_rows = td_max(job->sample.rows * ran->batch_size, 1);
  if (encoding_work(job) > LOOP_WORK_LIMIT) {
    td_exchange_offload(exchange, encode, finish);
  } else {
    encode(exchange);
    finish(exchange);
  }
}

/* ---- Running --------------------------------------------------------------------------------- */

static void on_engine_done(td_request *request) {
  td_exchange_post(request->context, after_run);
}

/* A request that has started is left to the engine, which checks its deadline between steps. */
static void on_interrupt(td_exchange *exchange, const td_error *reason) {
  inference *job = inference_of(exchange);
  if (!job->is_submitted || !td_version_withdraw(job->call->version, &job->queued))
    return;
  uint64_t queue_deadline_ns = job->queued.queue_deadline_ns;
  job->queued.error = *reason;
  if (reason->status == TD_TIMEOUT && queue_deadline_ns && td_now_ns() >= queue_deadline_ns)
    td_fail(&job->queued.error, TD_TIMEOUT,
            "the request's timeout expired in the queue (its parameter \"timeout\", or the model's "
            "default_timeout_microseconds)");
  after_run(exchange);
}

/* A request may shorten the model's timeout, but not lengthen it. Without priority_levels, every
 * level counts and requests that name none go last. */
static void apply_scheduling(inference *job) {
  static const uint64_t longest_timeout_us = UINT64_C(1) << 50;
  const td_batching_config *config = &job->call->version->batching;
  uint64_t timeout_us = config->default_timeout_us;
  uint64_t asked_us = config->allow_timeout_override ? job->request.timeout_us : 0;
  if (asked_us && (!timeout_us || asked_us < timeout_us))
    timeout_us = asked_us;
  if (timeout_us)
    job->queued.queue_deadline_ns = job->decoded_ns + td_min(timeout_us, longest_timeout_us) * 1000;
  job->queued.deadline_ns = job->call->exchange->deadline_ns;

  uint64_t lowest = config->priority_levels ? config->priority_levels : UINT_MAX;
  uint64_t priority = job->request.priority;
  if (priority == 0 || priority > lowest)
    priority = config->default_priority_level ? config->default_priority_level : lowest;
  job->queued.priority = (unsigned)td_min(priority, UINT_MAX);
}

static bool submit(inference *job) {
  td_exchange *exchange = job->call->exchange;
  td_error err;
  if (exchange->client_gone)
    return td_fail(&job->queued.error, TD_CANCELLED, "the client closed the connection");
  job->queued.done = on_engine_done;
  job->queued.context = exchange;
  if (!td_version_submit(job->call->version, &job->queued, &err)) {
    job->queued.error = err;
    return false;
  }
  job->is_submitted = true;
  exchange->interrupt = on_interrupt;
  if (job->queued.queue_deadline_ns)
    td_exchange_interrupt_at(exchange, job->queued.queue_deadline_ns);
  return true;
}

static void run(td_exchange *exchange) {
  inference *job = inference_of(exchange);
  if (job->queued.error.status != TD_OK) {
    finish(exchange);
    return;
  }
  apply_scheduling(job);
  if (td_version_run_if_tiny(job->call->version, &job->queued) || !submit(job))
    after_run(exchange);
}

/* ---- Decoding -------------------------------------------------------------------------------- */

static bool read_inputs(inference *job, td_error *err) {
  const td_version *version = job->call->version;
  const td_signature *signature = &version->signature;
  td_byte_buffer *bytes = &job->call->exchange->body;
  bytes->err = err;
  if (job->request_coding != TD_IDENTITY && !td_decompress(bytes))
    return false;
  size_t json_size = job->request_json_size == SIZE_MAX ? bytes->size : job->request_json_size;
  if (!td_request_read((td_body){bytes->data, bytes->size, json_size}, signature,
                       &job->call->server->settings->json, &job->request, err))
    return false;
  td_tensor *tensors =
      TD_NEW(&job->request.arena, td_tensor, signature->input_count + signature->output_count, err);
  if (!tensors)
    return false;
  for (size_t i = 0; i < signature->input_count; i++)
    tensors[i] = job->request.tensors[i].tensor;
  job->queued.inputs = tensors;
  job->queued.outputs = tensors + signature->input_count;
  job->sample.rows = version->max_batch_size ? (size_t)tensors[0].type.dims[0] : 1;
  return true;
}

static void decode(td_exchange *exchange) {
  inference *job = inference_of(exchange);
  bool decoded = read_inputs(job, &job->queued.error);
  td_byte_buffer_free(&exchange->body);
  if (decoded) {
    job->decoded_ns = td_now_ns();
    job->sample.phase_ns[TD_DECODE] = job->decoded_ns - job->sample.start_ns;
  }
}

static void after_background_decode(td_exchange *exchange) {
  statistics_of(inference_of(exchange))->decoding--;
  run(exchange);
}

static bool read_headers(inference *job, td_error *err) {
  enum { MAX_DIGITS = 18 };
  const td_exchange *exchange = job->call->exchange;
  const char *json_size = td_exchange_header(exchange, TD_JSON_SIZE_HEADER);
  size_t digits = json_size ? strspn(json_size, "0123456789") : 0;
  if (json_size && (digits == 0 || digits > MAX_DIGITS || json_size[digits]))
    return td_fail(err, TD_INVALID, TD_JSON_SIZE_HEADER " must be a number of bytes, not '%.40s'",
                   json_size);
  job->request_json_size = json_size ? strtoull(json_size, NULL, 10) : SIZE_MAX;
  job->response_coding =
      td_coding_preferred(td_exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT_ENCODING));
  return td_coding_of_request(td_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING),
                              &job->request_coding, err);
}

/* The engine makes the same check, but by then a refused request would have cost its decoding. */
static bool check_queue(const td_call *call, td_error *err) {
  const td_version *version = call->version;
  size_t limit = version->batching.scheduling.max_queue_size;
  size_t decoding = ((const td_statistics *)version->statistics)->decoding;
  return decoding + td_version_queue_length(version) < limit ||
         td_fail(err, TD_OVERLOADED,
                 "the queue is full: %zu requests are waiting (--max-queue-size)", limit);
}

static void reject(td_call *call, const td_error *err) {
  uint64_t now_ns = td_now_ns();
  td_statistics_add_failure(call->version->statistics,
                            &(td_sample){.start_ns = now_ns, .end_ns = now_ns}, TD_FAILED_REJECTED);
  td_respond_error(call->exchange, err);
}

void td_admit_inference(td_call *call) {
  td_error err;
  if (!check_queue(call, &err))
    reject(call, &err);
}

void td_route_infer(td_call *call) {
  td_exchange *exchange = call->exchange;
  inference *job = call->state = malloc(sizeof *job);
  if (!job) {
    reject(call, &(td_error){TD_NO_MEMORY, .message = "out of memory"});
    return;
  }
  *job = (inference){.call = call, .sample.start_ns = td_now_ns()};
  if (!read_headers(job, &job->queued.error)) {
    finish(exchange);
    return;
  }
  size_t size = exchange->body.size;
  size_t work = td_min(job->request_json_size, size) + size / BINARY_BYTES_PER_JSON_BYTE;
  if (work <= LOOP_WORK_LIMIT && job->request_coding == TD_IDENTITY) {
    decode(exchange);
    run(exchange);
  } else if (check_queue(call, &job->queued.error)) {
    statistics_of(job)->decoding++;
    td_exchange_offload(exchange, decode, after_background_decode);
  } else {
    finish(exchange);
  }
}
