#include "server/http/exchange.h"

#include <stdlib.h>
#include <strings.h>

#include "engine/formats/json_tree.h"
#include "model_store/setting_flags.h"
#include "server/http/connection.h"
#include "server/log.h"

/* No charset: KServe's client shows an error's text only if the type is exactly this. */
static const char json_type[] = "application/json";

/* As Triton has them. */
static const unsigned http_statuses[] = {
    [TD_OK] = MHD_HTTP_INTERNAL_SERVER_ERROR,
    [TD_INVALID] = MHD_HTTP_BAD_REQUEST,
    [TD_UNSUPPORTED] = MHD_HTTP_NOT_IMPLEMENTED,
    [TD_NOT_FOUND] = MHD_HTTP_NOT_FOUND,
    [TD_LIMIT] = MHD_HTTP_BAD_REQUEST,
    [TD_NO_MEMORY] = MHD_HTTP_SERVICE_UNAVAILABLE,
    [TD_OVERLOADED] = MHD_HTTP_SERVICE_UNAVAILABLE,
    [TD_TIMEOUT] = MHD_HTTP_SERVICE_UNAVAILABLE,
    [TD_CANCELLED] = TD_HTTP_CLIENT_CLOSED_REQUEST,
    [TD_IO] = MHD_HTTP_INTERNAL_SERVER_ERROR,
    [TD_INTERNAL] = MHD_HTTP_INTERNAL_SERVER_ERROR,
};

unsigned td_http_status(td_status status) {
  return http_statuses[status];
}

const char *td_exchange_find_header(const td_exchange *exchange, const char *name, size_t length) {
  const char *value = NULL;
  MHD_lookup_connection_value_n(td_connection_of(exchange)->library, MHD_HEADER_KIND, name, length,
                                &value, NULL);
  return value;
}

void td_exchange_note_short_queue(const td_exchange *exchange) {
  td_connection *connection = td_connection_of(exchange);
  connection->http->shedding.short_queue_ns = connection->started_ns;
}

/* ---- The caller ------------------------------------------------------------------------------ */

static const char *find_key(const td_exchange *exchange) {
  static const char scheme[] = "Bearer ";
  const char *authorization = td_exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
  if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
    return td_exchange_header(exchange, "X-API-Key");
  const char *key = authorization + strlen(scheme);
  return key + strspn(key, " ");
}

static size_t length_without_trailing_spaces(const char *text) {
  size_t length = strlen(text);
  while (length > 0 && text[length - 1] == ' ')
    length--;
  return length;
}

static bool came_through_proxy(const td_exchange *exchange) {
  return td_exchange_header(exchange, "Forwarded") || td_exchange_header(exchange, "Via") ||
         td_exchange_header(exchange, "X-Forwarded-For") ||
         td_exchange_header(exchange, "X-Real-IP");
}

td_caller td_exchange_caller(const td_exchange *exchange) {
  const char *key = find_key(exchange);
  return (td_caller){
      .key = key,
      .key_length = key ? length_without_trailing_spaces(key) : 0,
      .host = td_exchange_header(exchange, MHD_HTTP_HEADER_HOST),
      .page_origin = td_exchange_header(exchange, "Origin"),
      .page_relation = td_exchange_header(exchange, "Sec-Fetch-Site"),
      .is_loopback = exchange->peer_is_loopback,
      .is_proxied = came_through_proxy(exchange),
      .on_metrics_port = exchange->listener == TD_METRICS_LISTENER,
      .is_over_capacity = exchange->over_capacity,
  };
}

/* ---- Responding ------------------------------------------------------------------------------ */

void td_respond_header(td_exchange *exchange, const char *name, const char *value) {
  td_connection *connection = td_connection_of(exchange);
  if (connection->response &&
      MHD_add_response_header(connection->response, name, value) == MHD_NO) {
    MHD_destroy_response(connection->response); /* without the header it might be misread */
    connection->response = NULL;
  }
}

/* release may be NULL. */
static void respond(td_exchange *exchange, unsigned status, const char *type, char *bytes,
                    size_t size, void (*release)(void *)) {
  struct MHD_Response *response =
      MHD_create_response_from_buffer_with_free_callback(size, bytes, release);
  if (!response && release)
    release(bytes);
  td_connection_answer(td_connection_of(exchange), status, response, size);
  td_respond_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, type);
}

void td_respond(td_exchange *exchange, unsigned status, const char *type, td_byte_buffer *body) {
  if (body->failed) {
    td_respond_error(exchange, body->err);
  } else {
    respond(exchange, status, type, body->data, body->size, td_memory_free);
    body->data = NULL;
  }
  td_byte_buffer_free(body);
}

void td_respond_constant(td_exchange *exchange, const char *type, td_text_span body) {
  respond(exchange, MHD_HTTP_OK, type, (char *)body.start, (size_t)(body.end - body.start), NULL);
}

void td_respond_json(td_exchange *exchange, unsigned status, cJSON *document) {
  static char no_memory[] = "{\"error\":\"out of memory\"}";
  char *text = td_json_was_cut_short() ? NULL : cJSON_PrintUnformatted(document);
  cJSON_Delete(document);
  td_json_was_cut_short(); /* a failure to print shows in text */
  if (!text) {
    respond(exchange, http_statuses[TD_NO_MEMORY], json_type, no_memory, strlen(no_memory), NULL);
    return;
  }
  size_t size = strlen(text);
  td_repair_utf8(text, size);
  respond(exchange, status, json_type, text, size, cJSON_free);
}

void td_refuse(td_exchange *exchange, unsigned status, const char *format, ...) {
  td_error refusal;
  va_list arguments;
  va_start(arguments, format);
  td_error_vset(&refusal, TD_INVALID, (td_location){0}, format, arguments);
  va_end(arguments);
  td_log(status == MHD_HTTP_INTERNAL_SERVER_ERROR ? TD_LOG_ERROR : TD_LOG_DEBUG,
         "request %s: %u: %s", td_connection_of(exchange)->request_id, status, refusal.message);
  cJSON *document = cJSON_CreateObject();
  cJSON_AddStringToObject(document, "error", refusal.message);
  td_respond_json(exchange, status, document);
}

void td_respond_error(td_exchange *exchange, const td_error *err) {
  td_refuse(exchange, http_statuses[err->status], "%s", td_with_flag(err).message);
  if (err->status == TD_OVERLOADED)
    td_connection_of(exchange)->http->shedding.has_refused = true;
  if (err->status == TD_OVERLOADED || err->status == TD_NO_MEMORY)
    td_respond_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, "1");
}

void td_respond_denied(td_exchange *exchange, td_verdict verdict) {
  if (verdict.decision == TD_OVER_CAPACITY) {
    td_error err;
    td_fail(&err, TD_OVERLOADED, "%s", verdict.reason);
    td_respond_error(exchange, &err);
  } else if (verdict.decision == TD_UNAUTHENTICATED) {
    td_refuse(exchange, MHD_HTTP_UNAUTHORIZED, "%s", verdict.reason);
    td_respond_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
  } else {
    td_refuse(exchange, MHD_HTTP_FORBIDDEN, "%s", verdict.reason);
  }
}
