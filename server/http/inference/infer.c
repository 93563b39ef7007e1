/* POST .../infer: the codec between HTTP's bodies and a call. */
#include "engine/base/memory.h"
#include "engine/formats/decimal.h"
#include "server/http/routes.h"

static bool decode(const td_call *call, td_message *message, td_error *err) {
  td_http_request *request = call->options.context;
  const td_json_limits *limits = &request->server->settings->json;
  td_body body;
  request->is_decoded = td_body_read(request->exchange, &request->body_format, &body, err) &&
                        td_request_read(body, &call->version->signature, limits, message, err);
  if (request->is_decoded)
    td_byte_buffer_free(&request->exchange->body);
  return request->is_decoded;
}

/* The client decides for how long a response is kept, so it must not be kept with room to spare. */
static void trim(const td_byte_buffer *response) {
  enum { WORTH_TRIMMING = 1 << 20 };
  if (response->capacity - response->size >= WORTH_TRIMMING)
    td_memory_shrink(response->data, response->size);
}

static bool encode(const td_call *call, const td_message *message, td_error *err) {
  td_http_request *request = call->options.context;
  td_body_format *format = &request->response_format;
  request->response = (td_byte_buffer){.limit = request->server->settings->max_response_size,
                                       .setting = TD_SETTING_MAX_RESPONSE_SIZE,
                                       .err = err};
  td_byte_buffer *response = &request->response;
  bool is_written =
      td_response_write(message, response, &format->json_size) || td_wrap(err, "the response");
  if (is_written && (format->coding == TD_IDENTITY || td_compress(response, format->coding))) {
    trim(response);
    return true;
  }
  td_byte_buffer_free(response);
  return false;
}

/* Prints milliseconds with three decimals, and returns the end. printf is too slow for this. */
static char *print_milliseconds(char *at, uint64_t ns) {
  uint64_t microseconds = (ns + 500) / 1000;
  char *point = td_print_unsigned(at, microseconds / 1000);
  /* Adding 1000 keeps the decimals' leading zeros. The point then takes the place of the 1. */
  char *end = td_print_unsigned(point, 1000 + microseconds % 1000);
  *point = '.';
  return end;
}

static void add_timing_header(td_exchange *exchange, const td_sample *sample) {
  char header[TD_PHASE_COUNT * (16 + TD_NUMBER_ROOM)];
  char *at = header;
  for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++) {
    if (phase > 0)
      at = stpcpy(at, ", ");
    at = stpcpy(at, td_phase_names[phase]);
    at = stpcpy(at, ";dur=");
    at = print_milliseconds(at, sample->phase_ns[phase]);
  }
  *at = '\0';
  td_respond_header(exchange, "Server-Timing", header);
}

static void send_response(td_http_request *request) {
  td_exchange *exchange = request->exchange;
  td_body_format format = request->response_format;
  bool is_binary = format.json_size != SIZE_MAX;
  td_respond(exchange, MHD_HTTP_OK, is_binary ? "application/octet-stream" : "application/json",
             &request->response);
  if (is_binary) {
    char size[TD_NUMBER_ROOM];
    *td_print_unsigned(size, format.json_size) = '\0';
    td_respond_header(exchange, TD_JSON_SIZE_HEADER, size);
  }
  if (format.coding != TD_IDENTITY)
    td_respond_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING, td_coding_name(format.coding));
  add_timing_header(exchange, &request->call.sample);
}

static void respond(td_call *call, const td_error *err) {
  td_http_request *request = call->options.context;
  if (!err) {
    send_response(request);
    return;
  }
  td_byte_buffer_free(&request->exchange->body);
  if (request->is_decoded)
    td_respond_error(request->exchange, err);
  else
    td_refuse_body(request->exchange, err);
}

void td_route_infer(td_http_request *request) {
  static const td_codec codec = {decode, encode, respond};
  td_start_call(request, &codec);
}
