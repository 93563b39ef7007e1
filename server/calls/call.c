/* A started call goes through these stages:
 *
 *   decode -> run (on the loop if it is tiny, else in the engine's queue) -> encode -> finish
 *
 * The loop starts each stage. Decoding and encoding move to a background thread when they would
 * hold it up. Each stage first waits until there is memory for the rest of the call. A stage that
 * fails leaves its error in the call, and goes straight to finish, unless all it lacked was memory
 * that other requests hold. */
#include "server/calls/call.h"

#include <limits.h>

#include "engine/base/error.h"
#include "server/calls/classify.h"
#include "server/calls/versions.h"

/* Work is measured in bytes of JSON. The limit is about 50 microseconds of it, which is a few times
 * the cost of moving to another thread and back. */
enum { LOOP_WORK_LIMIT = 32 << 10, BINARY_BYTES_PER_JSON_BYTE = 32, COMPRESSION_WEIGHT = 16 };

static const td_error caller_gone = {TD_CANCELLED, .message = "the client closed the connection"};

/* Every stage reports its error where the engine does. */
static td_error *error_of(td_call *call) {
  return &call->submission.request.error;
}

static td_statistics *statistics_of(const td_call *call) {
  return call->version->statistics;
}

static void run_in_background(td_call *call, uv_work_cb work, uv_after_work_cb then_on_loop) {
  call->background_work.data = call;
  uv_queue_work(call->dispatcher->loop, &call->background_work, work, then_on_loop);
}

/* ---- Finishing ------------------------------------------------------------------------------- */

static void free_inputs(td_call *call) {
  for (size_t i = 0; i < call->request.tensor_count; i++)
    td_tensor_free(&call->request.tensors[i].tensor);
}

static void free_tensors(td_call *call) {
  td_request *request = &call->submission.request;
  for (size_t i = 0; request->outputs && i < call->version->signature.output_count; i++)
    td_tensor_free(&request->outputs[i]);
  request->outputs = NULL;
  td_message_free(&call->request);
}

static td_failure classify_failure(const td_call *call, td_status status) {
  if (status == TD_OVERLOADED || status == TD_TIMEOUT)
    return TD_FAILED_REJECTED;
  if (status == TD_CANCELLED)
    return TD_FAILED_CANCELED;
  bool has_run = call->submission.request.batch_size > 0;
  return has_run ? TD_FAILED_BACKEND : TD_FAILED_OTHER;
}

void td_call_count_failure(td_call *call, const td_error *err) {
  call->sample.end_ns = td_now_ns();
  if (!call->sample.start_ns)
    call->sample.start_ns = call->sample.end_ns;
  td_statistics_add_failure(statistics_of(call), &call->sample,
                            classify_failure(call, err->status));
}

static void finish(td_call *call) {
  const td_error *err = error_of(call);
  if (err->status == TD_OK) {
    td_statistics_add_success(statistics_of(call), &call->sample);
    call->options.codec->sink(call, NULL);
    return;
  }
  td_call_count_failure(call, err);
  free_tensors(call);
  call->options.codec->sink(call, err);
}

/* ---- Waiting for memory ---------------------------------------------------------------------- */

static void end_wait(void *context, const td_error *refusal) {
  td_call *call = context;
  if (!refusal) {
    call->stage(call);
    return;
  }
  *error_of(call) = *refusal;
  finish(call);
}

/* The transport interrupts a wait, but not one that begins after it has tried to. */
static void end_wait_if_unwanted(td_call *call) {
  uint64_t deadline_ns = call->options.deadline_ns;
  if (call->is_cancelled)
    td_ticket_interrupt(call->options.ticket, &caller_gone);
  else if (deadline_ns && td_now_ns() >= deadline_ns)
    td_ticket_interrupt(call->options.ticket, &call->dispatcher->timeout_error);
}

static void start_stage(td_call *call, void (*stage)(td_call *call), td_memory_need need) {
  call->stage = stage;
  if (td_ticket_run(call->options.ticket, need, (td_waiter){end_wait, call}))
    stage(call);
  else
    end_wait_if_unwanted(call);
}

static void retry_or_finish(td_call *call) {
  td_error *err = error_of(call);
  if (!td_ticket_retry(call->options.ticket, err, (td_waiter){end_wait, call})) {
    finish(call);
    return;
  }
  *err = (td_error){0};
  end_wait_if_unwanted(call);
}

/* The size of the answer over that of the outputs. */
static size_t answer_weight(const td_call *call) {
  size_t weight = 0;
  for (size_t i = 0; i < call->request.requested_count; i++) {
    const td_requested_output *wanted = &call->request.requested[i];
    if (!wanted->classes)
      weight = td_max(weight, wanted->binary ? TD_BINARY_WEIGHT : TD_TEXT_WEIGHT);
  }
  return weight + call->options.codec_work.compresses;
}

static size_t count_bytes(const td_tensor *tensors, size_t count) {
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++)
    bytes += td_type_bytes(&tensors[i].type);
  return bytes;
}

/* ---- Encoding -------------------------------------------------------------------------------- */

/* The outputs that the request asks for, as tensors or as their best classes. */
static td_named_tensor *select_outputs(td_call *call, td_error *err) {
  const td_version *version = call->version;
  td_message *request = &call->request;
  td_named_tensor *tensors =
      TD_NEW(&request->arena, td_named_tensor, request->requested_count, err);
  for (size_t i = 0; tensors && i < request->requested_count; i++) {
    const td_requested_output *wanted = &request->requested[i];
    const td_tensor *output = &call->submission.request.outputs[wanted->index];
    tensors[i] = (td_named_tensor){wanted->name, *output, .binary = wanted->binary};
    if (wanted->classes &&
        !td_classify(output, version->max_batch_size > 0, wanted->classes,
                     &version->labels[wanted->index], &request->arena, &tensors[i], err)) {
      td_wrap(err, "output '%s'", wanted->name);
      return NULL;
    }
  }
  return tensors;
}

static void encode(td_call *call) {
  uint64_t start_ns = td_now_ns();
  td_version_text number = td_version_number_text(call->version->number);
  td_message response = {.id = call->request.id,
                         .tensors = select_outputs(call, error_of(call)),
                         .tensor_count = call->request.requested_count,
                         .model_name = call->version->model_name,
                         .model_version = number.text};
  if (response.tensors && call->options.codec->encode(call, &response, error_of(call)))
    free_tensors(call);
  call->sample.end_ns = td_now_ns();
  call->sample.phase_ns[TD_ENCODE] = call->sample.end_ns - start_ns;
}

static void encode_in_background(uv_work_t *work) {
  encode(work->data);
}

static void after_background_encode(uv_work_t *work, int status) {
  (void)status;
  retry_or_finish(work->data);
}

static bool can_encode_on_loop(const td_call *call) {
  enum { JSON_BYTES_PER_ELEMENT = 12, JSON_BYTES_PER_CLASS = 256 };
  size_t work = 0;
  for (size_t i = 0; i < call->request.requested_count && work <= LOOP_WORK_LIMIT; i++) {
    const td_requested_output *wanted = &call->request.requested[i];
    const td_type *type = &call->submission.request.outputs[wanted->index].type;
    size_t elements = td_type_elements(type);
    bool is_copied = wanted->binary && !wanted->classes && td_dtypes[type->dtype].bits > 8;
    size_t bytes = is_copied ? td_type_bytes(type) : elements * JSON_BYTES_PER_ELEMENT;
    if (call->options.codec_work.compresses)
      work += bytes * COMPRESSION_WEIGHT;
    work += is_copied ? bytes / BINARY_BYTES_PER_JSON_BYTE : bytes;
    work += td_min(wanted->classes, elements) * JSON_BYTES_PER_CLASS;
  }
  return work <= LOOP_WORK_LIMIT;
}

static void start_encoding(td_call *call) {
  if (can_encode_on_loop(call)) {
    encode(call);
    retry_or_finish(call);
  } else {
    run_in_background(call, encode_in_background, after_background_encode);
  }
}

/* ---- Running --------------------------------------------------------------------------------- */

static void after_run(td_submission *submission) {
  td_call *call = (td_call *)submission;
  td_request *request = &submission->request;
  if (request->error.status != TD_OK) {
    size_t count = call->version->signature.output_count;
    memset(request->outputs, 0, count * sizeof *request->outputs); /* there is nothing to free */
    retry_or_finish(call);
    return;
  }
  call->sample.phase_ns[TD_QUEUE] = request->queue_ns;
  call->sample.phase_ns[TD_COMPUTE] = request->compute_ns;
  if (request->batch_index == 0)
    call->sample.batch_rows = td_max(call->sample.rows * request->batch_size, 1);
  free_inputs(call);
  size_t output_bytes = count_bytes(request->outputs, call->version->signature.output_count);
  const td_ticket *ticket = call->options.ticket;
  td_forecast_learn(&call->forecast, call->input_bytes, output_bytes,
                    ticket->is_retry ? ticket->need.likely_peak : 0);
  start_stage(call, start_encoding, td_need_to_encode(output_bytes, answer_weight(call)));
}

/* A request may shorten the model's timeout, but not lengthen it. Returns 0 for no deadline. */
static uint64_t queue_deadline_ns(const td_call *call) {
  static const uint64_t longest_timeout_us = UINT64_C(1) << 50;
  const td_batching_config *config = &call->version->batching;
  uint64_t timeout_us = config->default_timeout_us;
  uint64_t asked_us = config->allow_timeout_override ? call->request.timeout_us : 0;
  if (asked_us && (!timeout_us || asked_us < timeout_us))
    timeout_us = asked_us;
  return timeout_us ? call->decoded_ns + td_min(timeout_us, longest_timeout_us) * 1000 : 0;
}

/* Without priority_levels every level counts, and requests that name none go last. */
static unsigned priority_of(const td_call *call) {
  const td_batching_config *config = &call->version->batching;
  uint64_t lowest = config->priority_levels ? config->priority_levels : UINT_MAX;
  uint64_t priority = call->request.priority;
  if (priority == 0 || priority > lowest)
    priority = config->default_priority_level ? config->default_priority_level : lowest;
  return (unsigned)td_min(priority, UINT_MAX);
}

static void submit(td_call *call) {
  td_error err;
  td_ticket_note_submitted(call->options.ticket);
  if (call->is_cancelled)
    err = caller_gone;
  else if (td_dispatcher_submit(call->dispatcher, call->version, &call->submission, after_run,
                                &err))
    return;
  *error_of(call) = err;
  after_run(&call->submission);
}

static void run(td_call *call) {
  td_request *request = &call->submission.request;
  if (call->options.ticket->is_retry)
    call->submission =
        (td_submission){.request = {.inputs = request->inputs, .outputs = request->outputs}};
  request->deadline_ns = call->options.deadline_ns;
  request->queue_deadline_ns = queue_deadline_ns(call);
  request->priority = priority_of(call);
  if (td_version_run_if_tiny(call->version, request))
    after_run(&call->submission);
  else
    submit(call);
}

/* ---- Decoding -------------------------------------------------------------------------------- */

static bool bind_tensors(td_call *call, td_error *err) {
  const td_signature *signature = &call->version->signature;
  td_tensor *tensors = TD_NEW(&call->request.arena, td_tensor,
                              signature->input_count + signature->output_count, err);
  if (!tensors)
    return false;
  for (size_t i = 0; i < signature->input_count; i++)
    tensors[i] = call->request.tensors[i].tensor;
  call->submission.request.inputs = tensors;
  call->submission.request.outputs = tensors + signature->input_count;
  call->sample.rows = call->version->max_batch_size ? (size_t)tensors[0].type.dims[0] : 1;
  return true;
}

static void decode(td_call *call) {
  td_error *err = error_of(call);
  if (!call->options.codec->decode(call, &call->request, err))
    return;
  call->decoded_ns = td_now_ns();
  call->sample.phase_ns[TD_DECODE] = call->decoded_ns - call->sample.start_ns;
}

static void after_decode(td_call *call) {
  if (error_of(call)->status != TD_OK) {
    td_message_free(&call->request);
    retry_or_finish(call);
    return;
  }
  if (!bind_tensors(call, error_of(call))) { /* the body has gone, so there is no retry */
    finish(call);
    return;
  }
  call->input_bytes = count_bytes(call->submission.request.inputs, call->request.tensor_count);
  start_stage(call, run, td_need_to_run(&call->forecast, call->input_bytes, answer_weight(call)));
}

static void decode_in_background(uv_work_t *work) {
  decode(work->data);
}

static void after_background_decode(uv_work_t *work, int status) {
  (void)status;
  statistics_of(work->data)->decoding--;
  after_decode(work->data);
}

static bool can_decode_on_loop(const td_codec_work *codec_work) {
  size_t work = codec_work->text_size + codec_work->size / BINARY_BYTES_PER_JSON_BYTE;
  return work <= LOOP_WORK_LIMIT && !codec_work->decompresses;
}

/* ---- The transport's steps ------------------------------------------------------------------- */

size_t td_calls_waiting(const td_version *version) {
  const td_statistics *statistics = version->statistics;
  return statistics->decoding + td_version_queue_length(version);
}

/* The engine makes the same check, but by then a refused request would have cost its decoding. */
static bool check_queue(td_call *call, td_error *err) {
  size_t limit = call->version->batching.scheduling.max_queue_size;
  size_t waiting = td_calls_waiting(call->version);
  call->found_short_queue = waiting <= limit / 2;
  return waiting < limit || td_fail_over(err, TD_SETTING_MAX_QUEUE_SIZE, TD_OVERLOADED,
                                         "the queue is full: %zu requests are waiting", limit);
}

static void start_decoding(td_call *call) {
  if (can_decode_on_loop(&call->options.codec_work)) {
    decode(call);
    after_decode(call);
  } else if (check_queue(call, error_of(call))) { /* it may have filled since admission */
    statistics_of(call)->decoding++;
    run_in_background(call, decode_in_background, after_background_decode);
  } else {
    finish(call);
  }
}

td_verdict td_call_open(td_call *call, td_dispatcher *dispatcher, const td_caller *caller) {
  *call = (td_call){.dispatcher = dispatcher};
  td_dispatcher_call_opened(dispatcher);
  return td_access_check(dispatcher->access, caller, TD_USER);
}

bool td_call_admit(td_call *call, const char *model_name, int64_t version_number, td_error *err) {
  call->version = td_store_acquire(call->dispatcher->store, model_name, version_number, err);
  if (!call->version)
    return false;
  td_forecast_init(&call->forecast, &call->version->signature, &statistics_of(call)->last_run);
  if (check_queue(call, err))
    return true;
  td_call_count_failure(call, err);
  return false;
}

td_memory_need td_call_need(const td_call *call, const td_body_outline *body) {
  return td_need_to_decode(&call->forecast, body);
}

void td_call_start(td_call *call, const td_call_options *options) {
  call->options = *options;
  call->sample.start_ns = td_now_ns();
  start_stage(call, start_decoding, options->need);
}

void td_call_cancel(td_call *call) {
  call->is_cancelled = true;
  td_submission_abandon(&call->submission, &caller_gone);
}

void td_call_close(td_call *call) {
  td_version_release(call->version);
  td_dispatcher_call_closed(call->dispatcher);
}
