#include "server/http/routes.h"

#include <stdlib.h>

/* The first match wins. Each is also in operation/openapi.json, and a test compares the two. */
static const td_route routes[] = {
    {"POST", "/v2/models/{model}/infer", TD_USER, td_route_infer, .is_call = true},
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

static bool take_name(const char **path, td_http_request *request) {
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
  memcpy(request->model_name, name, length + 1);
  return true;
}

static bool take_optional_version(const char **path, td_http_request *request) {
  enum { MAX_DIGITS = 18 };
  if (!take(path, "/versions/"))
    return true;
  size_t length = strspn(*path, "0123456789");
  request->version_number = strtoll(*path, NULL, 10);
  *path += length;
  return length > 0 && length <= MAX_DIGITS;
}

static bool matches(const char *pattern, const char *path, td_http_request *request) {
  request->model_name[0] = '\0';
  request->version_number = TD_LATEST_VERSION;
  while (*pattern) {
    if (*pattern != '{') {
      if (*pattern != *path)
        return false;
      pattern++;
      path++;
      continue;
    }
    bool has_version = take(&pattern, "{model}");
    if (!has_version)
      take(&pattern, "{name}");
    if (!take_name(&path, request) || (has_version && !take_optional_version(&path, request)))
      return false;
  }
  return path[0] == '\0' || strcmp(path, "/") == 0;
}

static const char *strip_base(const char *path, const char *base) {
  size_t length = base ? strlen(base) : 0;
  if (length > 0 && base[length - 1] == '/')
    length--;
  bool has_base = length > 0 && strncmp(path, base, length) == 0 && path[length] == '/';
  return has_base ? path + length : path;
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

static void refuse_method(td_exchange *exchange, bool can_get, bool can_post) {
  const char *allowed = "POST";
  if (can_get)
    allowed = can_post ? "GET, HEAD, POST" : "GET, HEAD";
  td_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes %s, not %.32s", allowed,
            exchange->method);
  td_respond_header(exchange, MHD_HTTP_HEADER_ALLOW, allowed);
}

/* If there is none, this refuses the request and returns NULL. */
static const td_route *find_route(td_http_request *request) {
  td_exchange *exchange = request->exchange;
  const char *path = strip_base(exchange->path, request->server->settings->base_path);
  const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
  bool can_get = false;
  bool can_post = false;
  for (const td_route *route = routes; route < routes + TD_COUNT_OF(routes); route++) {
    bool is_on_this_port = exchange->listener == TD_MAIN_LISTENER || route->on_metrics_port;
    if (!is_on_this_port || !matches(route->pattern, path, request))
      continue;
    if (strcmp(route->method, method) == 0)
      return route;
    if (strcmp(route->method, "GET") == 0)
      can_get = true;
    else
      can_post = true;
  }
  if (can_get || can_post)
    refuse_method(exchange, can_get, can_post);
  else
    refuse_unknown_path(exchange);
  return NULL;
}

/* ---- A request's life ------------------------------------------------------------------------ */

static td_verdict check_access(td_http_request *request) {
  td_server *server = request->server;
  td_caller caller = td_exchange_caller(request->exchange);
  if (request->route->is_call)
    return td_call_open(&request->call, &server->dispatcher, &caller);
  if (request->route->on_metrics_port) /* health and metrics matter most when the server is full */
    caller.is_over_capacity = false;
  return td_access_check(&server->access, &caller, request->route->privilege);
}

/* Once a call has started, it counts its failures itself. */
static void count_refusal(td_exchange *exchange, const td_error *reason) {
  td_http_request *request = exchange->context;
  td_call_count_failure(&request->call, reason);
}

static bool admit_call(td_http_request *request, td_error *err) {
  if (!td_call_admit(&request->call, request->model_name, request->version_number, err))
    return false;
  if (request->call.found_short_queue)
    td_exchange_note_short_queue(request->exchange);
  request->exchange->on_refusal = count_refusal;
  if (td_body_format_read(request->exchange, &request->body_format, err))
    return true;
  td_call_count_failure(&request->call, err);
  return false;
}

static bool admit(td_http_request *request, td_error *err) {
  if (request->route->is_call)
    return admit_call(request, err);
  if (!request->route->needs_version)
    return true;
  request->version =
      td_store_acquire(request->server->store, request->model_name, request->version_number, err);
  return request->version != NULL;
}

void td_routes_begin(void *server, td_exchange *exchange) {
  td_error err;
  td_http_request **spare = &((td_server *)server)->spare_request;
  td_http_request *request = *spare ? *spare : malloc(sizeof *request);
  *spare = NULL;
  if (!request) {
    td_out_of_memory(&err);
    td_respond_error(exchange, &err);
    return;
  }
  *request = (td_http_request){.server = server, .exchange = exchange};
  exchange->context = request;
  request->route = find_route(request);
  if (!request->route)
    return;
  td_verdict verdict = check_access(request);
  if (verdict.decision != TD_ALLOWED)
    td_respond_denied(exchange, verdict);
  else if (!admit(request, &err))
    td_respond_error(exchange, &err);
}

td_memory_need td_routes_need(const td_exchange *exchange) {
  const td_http_request *request = exchange->context;
  td_body_outline body = td_body_outline_of(exchange, request->body_format);
  if (request->route->is_call)
    return td_call_need(&request->call, &body);
  return (td_memory_need){body.held, body.is_size_known ? body.size : body.held, body.size};
}

void td_routes_handle(td_exchange *exchange) {
  td_http_request *request = exchange->context;
  if (!request->route->is_call) /* or it would pass for a stalled upload while it works */
    td_ticket_close(&exchange->ticket);
  request->route->handle(request);
}

void td_routes_end(td_exchange *exchange) {
  td_http_request *request = exchange->context;
  if (!request)
    return;
  if (request->route && request->route->is_call)
    td_call_close(&request->call);
  td_version_release(request->version);
  free(request->server->spare_request);
  request->server->spare_request = request;
}

/* ---- For handlers ---------------------------------------------------------------------------- */

/* A deadline and the server's exit also interrupt, but the dispatcher sees to those. */
static void cancel_if_client_gone(td_exchange *exchange, const td_error *reason) {
  (void)reason;
  td_http_request *request = exchange->context;
  if (exchange->client_gone)
    td_call_cancel(&request->call);
}

void td_start_call(td_http_request *request, const td_codec *codec) {
  td_exchange *exchange = request->exchange;
  request->response_format.coding =
      td_coding_preferred(td_exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT_ENCODING));
  td_codec_work codec_work = {
      .size = exchange->body.size,
      .text_size = td_min(request->body_format.json_size, exchange->body.size),
      .decompresses = request->body_format.coding != TD_IDENTITY,
      .compresses = request->response_format.coding != TD_IDENTITY,
  };
  if (exchange->client_gone)
    td_call_cancel(&request->call);
  exchange->interrupt = cancel_if_client_gone;
  td_call_start(&request->call,
                &(td_call_options){codec, request, exchange->deadline_ns, codec_work,
                                   &exchange->ticket, td_routes_need(exchange)});
}

void td_visit_named_versions(const td_http_request *request,
                             void (*visit)(void *context, td_version *version), void *context) {
  td_visit_serving(request->server->store, request->model_name, request->version_number, visit,
                   context);
}
