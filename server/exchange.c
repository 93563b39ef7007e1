#include "server/exchange.h"

#include <stdlib.h>

#include "model_store/setting_flags.h"
#include "server/connection.h"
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

const char *td_exchange_header(const td_exchange *exchange, const char *name) {
  return MHD_lookup_connection_value(td_connection_of(exchange)->library, MHD_HEADER_KIND, name);
}

/* ---- Other threads --------------------------------------------------------------------------- */

static void run_offloaded(uv_work_t *work) {
  td_connection *connection = work->data;
  connection->offloaded(&connection->exchange);
}

static void after_offloaded(uv_work_t *work, int status) {
  (void)status;
  td_connection *connection = work->data;
  connection->next(&connection->exchange);
}

void td_exchange_offload(td_exchange *exchange, td_exchange_fn *work, td_exchange_fn *after) {
  td_connection *connection = td_connection_of(exchange);
  connection->offloaded = work;
  connection->next = after;
  connection->work.data = connection;
  uv_queue_work(connection->http->loop, &connection->work, run_offloaded, after_offloaded);
}

void td_exchange_post(td_exchange *exchange, td_exchange_fn *next) {
  td_connection *connection = td_connection_of(exchange);
  td_http *http = connection->http;
  pthread_mutex_lock(&http->posted_lock);
  connection->next = next;
  STAILQ_INSERT_TAIL(&http->posted, connection, posted_link);
  uv_async_send(&http->posted_signal); /* under the lock, or the loop might close it first */
  pthread_mutex_unlock(&http->posted_lock);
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

/* cJSON leaves out what it cannot allocate. One check at the end spares one for every member. */
static _Thread_local bool json_is_incomplete;

static void *allocate_json(size_t size) {
  void *memory = malloc(size);
  json_is_incomplete |= !memory;
  return memory;
}

void td_watch_json_allocations(void) {
  cJSON_InitHooks(&(cJSON_Hooks){allocate_json, free});
}

void td_respond_json(td_exchange *exchange, unsigned status, cJSON *document) {
  static char no_memory[] = "{\"error\":\"out of memory\"}";
  char *text = json_is_incomplete ? NULL : cJSON_PrintUnformatted(document);
  cJSON_Delete(document);
  json_is_incomplete = false;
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
    ((td_connection *)exchange)->http->is_shedding = true;
  if (err->status == TD_OVERLOADED || err->status == TD_NO_MEMORY)
    td_respond_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, "1");
}
