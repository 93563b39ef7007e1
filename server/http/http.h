/* HTTP and HTTPS on a libuv loop: listeners, connections and their deadlines. It knows no routes.
 *
 * Threads: everything here runs on the loop's thread.
 */
#ifndef TD_SERVER_HTTP_HTTP_H
#define TD_SERVER_HTTP_HTTP_H

#include <uv.h>

#include "server/certificate.h"
#include "server/http/exchange.h"

typedef struct {
  const char *certificate_path, *private_key_path; /* both NULL for plain HTTP */
  size_t max_body_size, max_connections;
  double request_timeout_secs, idle_timeout_secs; /* 0 for none */
} td_http_settings;

typedef struct {
  void *context;
  /* The headers have come. A response given now is a refusal: the body is dropped unread. */
  void (*begin)(void *context, td_exchange *exchange);
  /* The memory that a request needs, given its body so far. Only if begin did not refuse it. */
  td_memory_need (*need)(const td_exchange *exchange);
  /* The body has come. This must lead to one response, now or later. */
  void (*handle)(td_exchange *exchange);
  /* Follows each begin, once the response has gone or the connection has. It never comes while a
   * response from handle is due. */
  void (*end)(td_exchange *exchange);
  /* After td_http_drain, the last connection has closed. */
  void (*drained)(void *context);
} td_http_handlers;

typedef struct td_http td_http;

/* memory_queue is borrowed. */
td_http *td_http_create(uv_loop_t *loop, const td_http_settings *settings,
                        const td_http_handlers *handlers, td_memory_queue *memory_queue,
                        td_error *err);

/* Call this once the loop has ended, which takes td_http_drain. It accepts NULL. */
void td_http_destroy(td_http *http);

/* What new connections are shown; NULL for plain HTTP. It is borrowed until it is replaced. */
const td_certificate *td_http_certificate(const td_http *http);

/* For an HTTPS server. Takes over the reference. Open connections are not disturbed. */
void td_http_set_certificate(td_http *http, td_certificate *certificate);

typedef struct {
  char url[80]; /* with the port that was bound */
  bool is_loopback;
} td_endpoint;

/* Opens one of the listeners. */
TD_NODISCARD bool td_http_listen(td_http *http, td_listener_role role, const char *address,
                                 unsigned port, td_endpoint *bound, td_error *err);

/* From now on, closes each connection after its response. */
void td_http_end_keep_alive(td_http *http);

/* Does that too, stops listening, and closes the connections that stay idle. */
void td_http_drain(td_http *http);

/* Interrupts every exchange that is waiting for its response. */
void td_http_interrupt_all(td_http *http, const td_error *reason);

size_t td_http_connection_count(const td_http *http);

#endif
