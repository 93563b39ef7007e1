#include "server/routes.h"

#include <stdlib.h>

#include "engine/formats/decimal.h"
#include "model_store/setting_flags.h"

/* Each is also in openapi.json; a test holds the two together. */
const td_route td_routes[] = {
    {"POST", "/v2/models/{model}/infer", TD_USER, td_route_infer, .needs_version = true,
     .admit = td_admit_inference},
    {"GET", "/v2/health/live", TD_ANYONE, td_route_live, .on_metrics_port = true},
    {"GET", "/v2/health/ready", TD_ANYONE, td_route_ready, .on_metrics_port = true},
    {"GET", "/v2", TD_USER, .handle = td_route_server_metadata},
    {"GET", "/v2/models/stats", TD_USER, .handle = td_route_statistics},
    {"GET", "/v2/models/{model}", TD_USER, td_route_model_metadata, .needs_version = true},
    {"GET", "/v2/models/{model}/ready", TD_ANYONE, .handle = td_route_model_ready},
    {"GET", "/v2/models/{model}/config", TD_USER, td_route_model_config, .needs_version = true},
    {"GET", "/v2/models/{model}/stats", TD_USER, td_route_statistics, .needs_version = true},
    {"GET", "/v2/models/{model}/profile", TD_USER, td_route_profile, .needs_version = true},
    {"POST", "/v2/models/{model}/profile", TD_ADMIN, td_route_benchmark, .needs_version = true},
    {"POST", "/v2/repository/index", TD_USER, .handle = td_route_index},
    {"POST", "/v2/repository/models/{name}/load", TD_ADMIN, .handle = td_route_load},
    {"POST", "/v2/repository/models/{name}/unload", TD_ADMIN, .handle = td_route_unload},
    {"GET", "/metrics", TD_USER, td_route_metrics, .on_metrics_port = true},
    {"GET", "/openapi.json", TD_ANYONE, .handle = td_route_openapi},
    {"GET", "/ui", TD_ANYONE, .handle = td_route_page},
    {0},
};

/* What clients of other servers try. */
static const struct {
  const char *fragment, *reason;
} unsupported[] = {
    {"/v1/", "protocol v1 is not supported; choose v2, the Open Inference Protocol"},
    {"/trace/setting", "tracing is not supported; see /v2/models/NAME/profile"},
    {"/v2/logging", "log settings cannot be changed over HTTP; see --log-level"},
    {"sharedmemory/", "shared memory is not supported"},
};

/* ---- Matching -------------------------------------------------------------------------------- */

static bool take(const char **text, const char *prefix) {
  size_t length = strlen(prefix);
  if (strncmp(*text, prefix, length) != 0)
    return false;
  *text += length;
  return true;
}

static bool take_name(const char **path, td_call *call) {
  char name[3 * NAME_MAX + 1];
  size_t length = strcspn(*path, "/");
  if (length == 0 || length >= sizeof name)
    return false;
  memcpy(name, *path, length);
  name[length] = '\0';
  *path += length;
  length = MHD_http_unescape(name);
  if (length > NAME_MAX || length != strlen(name))
    return false;
  memcpy(call->model_name, name, length + 1);
  return true;
}

static bool take_optional_version(const char **path, td_call *call) {
  enum { MAX_DIGITS = 18 };
  if (!take(path, "/versions/"))
    return true;
  size_t length = strspn(*path, "0123456789");
  call->version_number = strtoll(*path, NULL, 10);
  *path += length;
  return length > 0 && length <= MAX_DIGITS;
}

static bool matches(const char *pattern, const char *path, td_call *call) {
  call->model_name[0] = '\0';
  call->version_number = TD_LATEST_VERSION;
  while (*pattern) {
    if (*pattern != '{') {
      if (*pattern++ != *path++)
        return false;
      continue;
    }
    bool has_version = take(&pattern, "{model}") || !take(&pattern, "{name}");
    if (!take_name(&path, call) || (has_version && !take_optional_version(&path, call)))
      return false;
  }
  return path[0] == '\0' || strcmp(path, "/") == 0;
}

static const char *strip_base(const char *path, const char *base) {
  size_t length = base ? strlen(base) : 0;
  length -= length > 0 && base[length - 1] == '/';
  return length > 0 && strncmp(path, base, length) == 0 && path[length] == '/' ? path + length
                                                                               : path;
}

static void refuse_unknown_path(td_exchange *exchange) {
  for (size_t i = 0; i < TD_COUNT_OF(unsupported); i++)
    if (strstr(exchange->path, unsupported[i].fragment)) {
      td_refuse(exchange, MHD_HTTP_NOT_IMPLEMENTED, "%s", unsupported[i].reason);
      return;
    }
  td_refuse(exchange, MHD_HTTP_NOT_FOUND, "there is no route %.300s; %s", exchange->path,
            exchange->listener == TD_METRICS_LISTENER
                ? "this port has only /metrics and the health checks"
                : "/openapi.json lists the routes, and /ui is the status page");
}

static bool find_route(td_call *call) {
  td_exchange *exchange = call->exchange;
  const char *path = strip_base(exchange->path, call->server->settings->base_path);
  const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
  bool can_get = false;
  bool can_post = false;
  for (call->route = td_routes; call->route->method; call->route++) {
    if ((exchange->listener == TD_METRICS_LISTENER && !call->route->on_metrics_port) ||
        !matches(call->route->pattern, path, call))
      continue;
    if (strcmp(call->route->method, method) == 0)
      return true;
    *(strcmp(call->route->method, "GET") == 0 ? &can_get : &can_post) = true;
  }
  if (!can_get && !can_post) {
    refuse_unknown_path(exchange);
    return false;
  }
  const char *allowed = !can_get ? "POST" : can_post ? "GET, HEAD, POST" : "GET, HEAD";
  td_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes %s, not %.32s", allowed,
            exchange->method);
  td_respond_header(exchange, MHD_HTTP_HEADER_ALLOW, allowed);
  return false;
}

/* ---- A call's life --------------------------------------------------------------------------- */

static bool check_access(td_call *call) {
  td_exchange *exchange = call->exchange;
  td_verdict verdict = td_access_check(&call->server->access, exchange, call->route->privilege);
  if (verdict.status)
    td_refuse(exchange, verdict.status, "%s", verdict.reason);
  if (verdict.status == MHD_HTTP_UNAUTHORIZED)
    td_respond_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
  return verdict.status == 0;
}

static bool prepare(td_call *call, td_error *err) {
  if (call->exchange->over_capacity && !call->route->on_metrics_port)
    return td_fail(err, TD_OVERLOADED, "too many connections are open (--max-connections)");
  if (!call->route->needs_version)
    return true;
  call->version =
      td_store_acquire(call->server->store, call->model_name, call->version_number, err);
  return call->version != NULL;
}

void td_routes_begin(void *server, td_exchange *exchange) {
  td_error err;
  td_call *call = exchange->context = malloc(sizeof *call);
  if (!call) {
    td_out_of_memory(&err);
    td_respond_error(exchange, &err);
    return;
  }
  *call = (td_call){.server = server, .exchange = exchange};
  if (!find_route(call) || !check_access(call))
    return;
  if (!prepare(call, &err))
    td_respond_error(exchange, &err);
  else if (call->route->admit)
    call->route->admit(call);
}

void td_routes_handle(td_exchange *exchange) {
  td_call *call = exchange->context;
  call->route->handle(call);
}

void td_routes_end(td_exchange *exchange) {
  td_call *call = exchange->context;
  if (call)
    td_version_release(call->version);
  free(call);
}

/* ---- For handlers ---------------------------------------------------------------------------- */

void td_call_refuse_body(td_call *call, const td_error *err) {
  if (err->status == TD_LIMIT)
    td_refuse(call->exchange, MHD_HTTP_CONTENT_TOO_LARGE, "%s", td_with_flag(err).message);
  else
    td_respond_error(call->exchange, err);
}

bool td_call_read_json(td_call *call, td_json_document *document) {
  const td_byte_buffer *body = &call->exchange->body;
  const td_json_limits *limits = &call->server->settings->json;
  *document = (td_json_document){0};
  if (body->size == 0)
    return true;
  td_error err;
  if (body->size > limits->max_size) /* there are no tensors here, and this runs on the loop */
    td_error_set(&err, TD_LIMIT, (td_location){0},
                 "the body is larger than the limit of %zu bytes (--max-json-size)",
                 limits->max_size);
  else if (td_json_parse((td_text_span){body->data, body->data + body->size}, limits, document,
                         &err))
    return true;
  td_json_document_free(document);
  td_call_refuse_body(call, &err);
  return false;
}

typedef struct {
  int64_t number;
  void (*visit)(void *context, td_version *version);
  void *context;
} version_visitor;

static void visit_if_serving(void *context, const td_index_entry *entry) {
  const version_visitor *visitor = context;
  if (entry->version && (visitor->number == TD_LATEST_VERSION || visitor->number == entry->number))
    visitor->visit(visitor->context, entry->version);
}

void td_call_visit_versions(const td_call *call, void (*visit)(void *context, td_version *version),
                            void *context) {
  td_store_visit(call->server->store, call->model_name[0] ? call->model_name : NULL,
                 visit_if_serving, &(version_visitor){call->version_number, visit, context});
}

td_version_text td_version_number_text(int64_t number) {
  td_version_text version;
  _Static_assert(sizeof version.text >= TD_NUMBER_ROOM, "td_print_signed needs this much");
  *td_print_signed(version.text, number) = '\0';
  return version;
}
