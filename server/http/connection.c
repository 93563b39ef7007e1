/* A connection's life: idle, receiving, working, sending, and idle again. Each phase has a deadline
 * of its own, because the library's timeout never catches a client that sends a byte at a time. */
#include "server/http/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "engine/formats/decimal.h"
#include "model_store/setting_flags.h"
#include "server/calls/dispatcher.h"
#include "server/http/body.h"
#include "server/log.h"

#define NEVER UINT64_MAX

static const double linger_secs = 10;
/* How long a connection that should close waits for a request that may be on its way. */
static const double last_request_secs = 0.5;

/* ---- Deadlines ------------------------------------------------------------------------------- */

static void on_timer(uv_timer_t *timer);

static uint64_t after(uint64_t now_ns, double secs) {
  return secs > 0 ? now_ns + (uint64_t)(fmin(secs, 1e9) * 1e9) : NEVER;
}

static void set_deadline(td_connection *connection, uint64_t deadline_ns) {
  connection->deadline_ns = deadline_ns;
  if (deadline_ns >= connection->timer_ns)
    return;
  connection->timer_ns = deadline_ns;
  uint64_t wait_ns = deadline_ns - td_min(td_now_ns(), deadline_ns);
  uv_timer_start(&connection->timer, on_timer, wait_ns / 1000000 + 1, 0);
}

static void shorten_deadline(td_connection *connection) {
  set_deadline(connection, td_min(connection->deadline_ns, after(td_now_ns(), last_request_secs)));
}

void td_connection_close_soon(td_connection *connection) {
  if (connection->phase == TD_IDLE || connection->phase == TD_LINGERING)
    shorten_deadline(connection);
}

static void become_idle(td_connection *connection) {
  connection->phase = TD_IDLE;
  /* The loop's clock is the monotonic one too. It is coarse, but costs nothing to read. */
  uint64_t now_ns = uv_now(connection->http->loop) * 1000000;
  set_deadline(connection, after(now_ns, connection->http->settings.idle_timeout_secs));
  const td_exchange *exchange = &connection->exchange;
  if (connection->http->draining || exchange->over_capacity || exchange->client_gone)
    td_connection_close_soon(connection);
}

void td_connection_interrupt(td_connection *connection, const td_error *reason) {
  if (connection->phase == TD_WORKING && !connection->answered && connection->exchange.interrupt)
    connection->exchange.interrupt(&connection->exchange, reason);
}

/* The library cannot respond in the middle of an upload, so this goes straight to the socket. */
static void report_slow_upload(td_connection *connection, const char *message) {
  td_log(TD_LOG_DEBUG, "request %s: %s", connection->request_id, message);
  connection->status = MHD_HTTP_REQUEST_TIMEOUT;
  if (!connection->http->settings.certificate_path)
    dprintf(
        connection->socket,
        "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: application/json\r\n"
        "Content-Length: %zu\r\n\r\n{\"error\":\"%s\"}",
        strlen(message) + strlen("{\"error\":\"\"}"), message);
}

static void stop_lingering(td_connection *connection);

static void on_timer(uv_timer_t *timer) {
  td_connection *connection = timer->data;
  connection->timer_ns = NEVER;
  if (td_now_ns() < connection->deadline_ns) {
    set_deadline(connection, connection->deadline_ns);
    return;
  }
  td_error reason = td_timeout_error(connection->http->settings.request_timeout_secs);
  if (connection->phase == TD_RECEIVING && !connection->exchange.client_gone)
    report_slow_upload(connection, td_with_flag(&reason).message);
  if (connection->phase == TD_WORKING)
    td_connection_interrupt(connection, &reason);
  else if (connection->phase == TD_LINGERING)
    stop_lingering(connection);
  else
    shutdown(connection->socket, SHUT_RDWR); /* the library notices this, and closes it */
}

/* If a client closes right after its last bytes, the library misses that and waits for more. */
static void expect_no_more(td_connection *connection) {
  bool is_reading = connection->phase == TD_IDLE || connection->phase == TD_RECEIVING;
  if (connection->exchange.client_gone && is_reading)
    shorten_deadline(connection);
}

void td_connection_hung_up(td_connection *connection) {
  static const td_error reason = {TD_CANCELLED, .message = "the client closed the connection"};
  connection->exchange.client_gone = true;
  td_connection_interrupt(connection, &reason);
  expect_no_more(connection);
}

/* ---- Opening and closing --------------------------------------------------------------------- */

/* If this fails, so does the handshake. */
static td_certificate *attach_certificate(td_http *http, struct MHD_Connection *library) {
  gnutls_session_t session =
      MHD_get_connection_info(library, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
  return td_certificate_attach(http->certificate, session);
}

static td_connection *open_connection(td_http *http, struct MHD_Connection *library) {
  int socket = MHD_get_connection_info(library, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  td_connection *connection = calloc(1, sizeof *connection);
  struct epoll_event hangup = {EPOLLRDHUP | EPOLLONESHOT, {.ptr = connection}};
  if (!connection || epoll_ctl(http->hangups, EPOLL_CTL_ADD, socket, &hangup) != 0) {
    free(connection);
    shutdown(socket, SHUT_RDWR);
    return NULL;
  }
  connection->http = http;
  connection->library = library;
  connection->certificate = http->certificate ? attach_certificate(http, library) : NULL;
  connection->socket = socket;
  const struct sockaddr *peer =
      MHD_get_connection_info(library, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  memcpy(&connection->peer, peer,
         peer->sa_family == AF_INET ? sizeof connection->peer.v4 : sizeof connection->peer.v6);
  connection->exchange.listener = td_listener_of(http, socket);
  connection->exchange.peer_is_loopback = td_address_is_loopback(&connection->peer);
  http->connection_count++;
  connection->exchange.over_capacity = http->connection_count > http->settings.max_connections;
  TAILQ_INSERT_TAIL(&http->connections, connection, link);
  uv_timer_init(http->loop, &connection->timer);
  connection->timer.data = connection->linger.data = connection;
  connection->timer_ns = NEVER;
  become_idle(connection);
  return connection;
}

static void free_connection(uv_handle_t *timer) {
  td_connection *connection = timer->data;
  td_http *http = connection->http;
  td_certificate_release(connection->certificate);
  free(connection);
  http->connection_count--;
  td_http_check_drained(http);
}

static void close_connection(td_connection *connection) {
  TAILQ_REMOVE(&connection->http->connections, connection, link);
  uv_close((uv_handle_t *)&connection->timer, free_connection);
}

static void on_linger_closed(uv_handle_t *poll) {
  close_connection(poll->data);
}

static void stop_lingering(td_connection *connection) {
  connection->phase = TD_CLOSING;
  uv_timer_stop(&connection->timer);
  uv_close((uv_handle_t *)&connection->linger, on_linger_closed);
  close(connection->socket);
}

static void discard_input(uv_poll_t *poll, int status, int events) {
  (void)events;
  td_connection *connection = poll->data;
  char unread[64 << 10];
  ssize_t size = recv(connection->socket, unread, sizeof unread, 0);
  if (status < 0 || size == 0 || (size < 0 && errno != EAGAIN))
    stop_lingering(connection);
}

/* Closing a socket with unread bytes resets it, and a client that is still sending would lose our
 * refusal. So a copy of the socket takes what comes for a while longer. */
static bool start_lingering(td_connection *connection) {
  connection->socket = fcntl(connection->socket, F_DUPFD_CLOEXEC, 0);
  if (connection->socket < 0)
    return false;
  if (uv_poll_init(connection->http->loop, &connection->linger, connection->socket) != 0) {
    close(connection->socket);
    return false;
  }
  uv_poll_start(&connection->linger, UV_READABLE, discard_input);
  connection->phase = TD_LINGERING;
  set_deadline(connection, after(td_now_ns(), linger_secs));
  return true;
}

void td_connection_notify(void *http, struct MHD_Connection *library, void **connection,
                          enum MHD_ConnectionNotificationCode code) {
  td_connection *known = *connection;
  if (code == MHD_CONNECTION_NOTIFY_STARTED) {
    *connection = open_connection(http, library);
  } else if (known) {
    epoll_ctl(known->http->hangups, EPOLL_CTL_DEL, known->socket, NULL);
    bool is_lingering = known->lingers && start_lingering(known);
    if (!is_lingering)
      close_connection(known);
  }
}

/* ---- Requests -------------------------------------------------------------------------------- */

/* The client's own id is kept if it is safe to repeat in a header and a log. */
static void name_request(td_connection *connection) {
  const char *given = td_exchange_header(&connection->exchange, "X-Request-Id");
  size_t length = 0;
  while (given && given[length] > ' ' && given[length] <= '~')
    length++;
  if (length > 0 && length < sizeof connection->request_id && !given[length])
    memcpy(connection->request_id, given, length + 1);
  else
    *td_print_unsigned(connection->request_id, connection->http->next_request_id++) = '\0';
}

static void refuse_large_body(td_connection *connection) {
  td_error err;
  td_body_too_large(connection->http->settings.max_body_size, TD_SETTING_MAX_REQUEST_SIZE, &err);
  td_refuse_body(&connection->exchange, &err);
}

static enum MHD_Result send_response(td_connection *connection) {
  td_http *http = connection->http;
  td_exchange *exchange = &connection->exchange;
  if (!connection->response)
    return MHD_NO;
  td_respond_header(exchange, "X-Request-Id", connection->request_id);
  if (!http->keep_alive || exchange->over_capacity)
    td_respond_header(exchange, MHD_HTTP_HEADER_CONNECTION, "close");
  connection->phase = TD_SENDING;
  http->sending_count++;
  set_deadline(connection,
               after(uv_now(http->loop) * 1000000, http->settings.request_timeout_secs));
  return MHD_queue_response(connection->library, connection->status, connection->response);
}

static enum MHD_Result begin_request(td_connection *connection) {
  td_http *http = connection->http;
  td_exchange *exchange = &connection->exchange;
  const char *length = td_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
  exchange->announced_size = length ? strtoull(length, NULL, 10) : 0;
  exchange->body = (td_byte_buffer){.limit = http->settings.max_body_size,
                                    .setting = TD_SETTING_MAX_REQUEST_SIZE,
                                    .err = &connection->body_error};
  connection->phase = TD_RECEIVING;
  connection->started_ns = td_now_ns();
  set_deadline(connection, after(connection->started_ns, http->settings.request_timeout_secs));
  exchange->deadline_ns = connection->deadline_ns == NEVER ? 0 : connection->deadline_ns;
  expect_no_more(connection);
  name_request(connection);

  http->handlers.begin(http->handlers.context, exchange);
  bool too_large = exchange->announced_size > exchange->body.limit;
  if (too_large && !connection->answered)
    refuse_large_body(connection);
  if (!connection->answered)
    return MHD_YES;
  /* Responding before the body has been read closes the connection. So a refusal waits for the
   * body, unless that is too large or the client has asked whether to send it. */
  if (!too_large && !td_exchange_header(exchange, MHD_HTTP_HEADER_EXPECT))
    return MHD_YES;
  connection->lingers = true;
  return send_response(connection);
}

/* A client gets all the room that it announced only once it has sent a fair part of it. */
static void receive(td_connection *connection, const char *bytes, size_t size) {
  enum { FIRST_ROOM = 1 << 20 };
  td_byte_buffer *body = &connection->exchange.body;
  size_t announced = connection->exchange.announced_size;
  connection->received_size += size;
  if (connection->answered)
    return;
  if (size > body->capacity - body->size && announced > body->size)
    td_byte_buffer_reserve(body,
                           body->size ? announced - body->size : td_min(announced, FIRST_ROOM));
  td_byte_buffer_append(body, bytes, size);
  if (!body->failed)
    return;
  td_byte_buffer_free(body);
  if (connection->body_error.status == TD_LIMIT)
    refuse_large_body(connection);
  else
    td_refuse_body(&connection->exchange, &connection->body_error);
}

enum MHD_Result td_connection_request(void *http, struct MHD_Connection *library, const char *path,
                                      const char *method, const char *version, const char *bytes,
                                      size_t *size, void **connection) {
  (void)version;
  ((td_http *)http)->idle_library_runs = 0;
  td_connection *known = *connection;
  if (!known) {
    known = MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!known)
      return MHD_NO;
    *connection = known;
    known->exchange.method = method;
    known->exchange.path = path;
    return begin_request(known);
  }
  if (*size) {
    receive(known, bytes, *size);
    *size = 0;
    return MHD_YES;
  }
  if (!known->answered) {
    known->phase = TD_WORKING;
    known->http->handlers.handle(&known->exchange);
  }
  if (known->answered)
    return send_response(known);
  known->suspended = true;
  MHD_suspend_connection(library);
  return MHD_YES;
}

void td_connection_answer(td_connection *connection, unsigned status, struct MHD_Response *response,
                          size_t size) {
  connection->answered = true;
  connection->status = status;
  connection->response = response;
  connection->response_size = size;
  if (!connection->suspended)
    return;
  /* The library asks for the response again when it next runs, so headers may still be added. */
  connection->suspended = false;
  MHD_resume_connection(connection->library);
  connection->http->library_should_run = true;
}

static void log_request(const td_connection *connection) {
  char peer[INET6_ADDRSTRLEN];
  td_address_text(&connection->peer, peer);
  td_log_access(&(td_access_entry){
      .request_id = connection->request_id,
      .peer = peer,
      .method = connection->exchange.method,
      .path = connection->exchange.path,
      .status = connection->status ? connection->status : TD_HTTP_CLIENT_CLOSED_REQUEST,
      .received_bytes = connection->received_size,
      .sent_bytes = connection->response_size,
      .duration_ms = (double)(td_now_ns() - connection->started_ns) / 1e6,
  });
}

void td_connection_completed(void *http, struct MHD_Connection *library, void **connection,
                             enum MHD_RequestTerminationCode code) {
  (void)http;
  (void)library;
  (void)code;
  td_connection *known = *connection;
  if (!known)
    return;
  *connection = NULL;
  if (td_log_wants_access())
    log_request(known);
  known->http->handlers.end(&known->exchange);
  if (known->phase == TD_SENDING)
    known->http->sending_count--;
  if (known->response)
    MHD_destroy_response(known->response);
  td_byte_buffer_free(&known->exchange.body);
  known->exchange.context = NULL;
  known->exchange.interrupt = NULL;
  known->response = NULL;
  known->answered = false;
  known->status = 0;
  known->received_size = known->response_size = 0;
  become_idle(known);
}
