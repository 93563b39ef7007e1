/* What the server answers over HTTP: the table of routes, and their handlers.
 *
 * Threads: everything here runs on the loop's thread.
 */
#ifndef TD_SERVER_HTTP_ROUTES_H
#define TD_SERVER_HTTP_ROUTES_H

#include <limits.h>

#include "server/calls/call.h"
#include "server/calls/versions.h"
#include "server/http/body.h"
#include "server/server.h"

typedef struct td_http_request td_http_request;

typedef struct {
  const char *method;
  /* {name} stands for a model's name, and {model} for one with an optional /versions/NUMBER. */
  const char *pattern;
  td_privilege privilege;
  /* Gets the request once its body has come, and must lead to one response. */
  void (*handle)(td_http_request *request);
  /* Finds request->version before the body is read, and refuses the request if there is none. */
  bool needs_version;
  /* Opens and admits request->call before the body is read. The call then checks the privilege,
   * which is always TD_USER, and holds the version. */
  bool is_call;
  bool on_metrics_port;
} td_route;

/* An exchange with its route. It is the exchange's context, and is freed when that ends. */
struct td_http_request {
  td_server *server;
  td_exchange *exchange;
  const td_route *route;         /* NULL if none matches */
  char model_name[NAME_MAX + 1]; /* decoded; empty if the route has none */
  int64_t version_number;        /* TD_LATEST_VERSION if the path names none */
  td_version *version;           /* a reference, which is released with the request */
  void *state;                   /* the handler's */

  /* For a route that is a call. The last two are its codec's. */
  td_call call;
  td_body_format body_format, response_format;
  td_byte_buffer response;
  bool is_decoded;
};

/* For td_http_handlers, with the server as context. */
void td_routes_begin(void *server, td_exchange *exchange);
td_memory_need td_routes_need(const td_exchange *exchange);
void td_routes_handle(td_exchange *exchange);
void td_routes_end(td_exchange *exchange);

/* ---- For handlers ---------------------------------------------------------------------------- */

/* Starts the request's call, with the request as the codec's context and its formats read from the
 * headers. The call is cancelled if the client leaves. */
void td_start_call(td_http_request *request, const td_codec *codec);

/* Visits the serving versions that the path names: one, a model's, or all. */
void td_visit_named_versions(const td_http_request *request,
                             void (*visit)(void *context, td_version *version), void *context);

/* ---- inference/: the Open Inference Protocol, with Triton's extensions ----------------------- */

/* server.c */
void td_route_server_metadata(td_http_request *request);
void td_route_live(td_http_request *request);
void td_route_ready(td_http_request *request);

/* model.c */
void td_route_model_metadata(td_http_request *request);
void td_route_model_ready(td_http_request *request);
void td_route_model_config(td_http_request *request);

/* infer.c */
void td_route_infer(td_http_request *request);

/* repository.c */
void td_route_index(td_http_request *request);
void td_route_load(td_http_request *request);
void td_route_unload(td_http_request *request);

/* statistics.c */
void td_route_statistics(td_http_request *request);

/* ---- operation/: for those who run the server ------------------------------------------------ */

/* metrics.c */
void td_route_metrics(td_http_request *request);

/* profile.c */
void td_route_profile(td_http_request *request);
void td_route_benchmark(td_http_request *request);

/* pages.c */
void td_route_openapi(td_http_request *request);
void td_route_page(td_http_request *request);

#endif
