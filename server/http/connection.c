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
#include "server/http/tcp.h"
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

static void enter_phase(td_connection *connection, td_connection_phase phase) {
  connection->phase = phase;
  connection->progress_ns = td_http_now_ns(connection->http);
  connection->progress_bytes = 0;
}

void td_connection_note_progress(td_connection *connection, uint64_t counter) {
  enum { FAIR_STEP = 4096 };
  if (counter - connection->progress_bytes < FAIR_STEP)
    return;
  connection->progress_bytes = counter;
  connection->progress_ns = td_http_now_ns(connection->http);
}

static void become_idle(td_connection *connection) {
  td_http *http = connection->http;
  enter_phase(connection, TD_IDLE);
  set_deadline(connection, after(td_http_now_ns(http), http->settings.idle_timeout_secs));
  if (http->draining || connection->is_spare || connection->exchange.client_gone)
    td_connection_close_soon(connection);
}

void td_connection_interrupt(td_connection *connection, const td_error *reason) {
  td_ticket_interrupt(&connection->exchange.ticket, reason);
  if (connection->phase == TD_WORKING && !connection->answered && connection->exchange.interrupt)
    connection->exchange.interrupt(&connection->exchange, reason);
}

/* The library cannot respond in the middle of an upload, so this goes straight to the socket. */
static void report_slow_upload(td_connection *connection, const char *message) {
  td_log(TD_LOG_DEBUG, "request %s: %s", connection->request_id, message);
  connection->status = MHD_HTTP_REQUEST_TIMEOUT;
  char text[sizeof(td_error) + 128];
  int size = snprintf(
      text, sizeof text,
      "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: application/json\r\n"
      "Content-Length: %zu\r\n\r\n{\"error\":\"%s\"}",
      strlen(message) + strlen("{\"error\":\"\"}"), message);
  if (connection->http->certificate)
    gnutls_record_send(td_connection_session(connection), text, (size_t)size);
  else
    send(connection->socket, text, (size_t)size, MSG_NOSIGNAL);
}

static void stop_lingering(td_connection *connection);

void td_connection_drop(td_connection *connection, const td_error *reason) {
  if (connection->phase == TD_LINGERING) {
    stop_lingering(connection);
    return;
  }
  if (connection->phase == TD_RECEIVING && !connection->exchange.client_gone)
    report_slow_upload(connection, td_with_flag(reason).message);
  if (connection->phase == TD_SENDING) { /* or the kernel would keep what has not been read */
    td_log(TD_LOG_DEBUG, "request %s: %s", connection->request_id, td_with_flag(reason).message);
    setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
  }
  connection->phase = TD_CLOSING;
  connection->is_dropped = true;
  shutdown(connection->socket, SHUT_RDWR); /* the library notices this, and closes it */
}

static void on_timer(uv_timer_t *timer) {
  td_connection *connection = timer->data;
  connection->timer_ns = NEVER;
  if (td_now_ns() < connection->deadline_ns) {
    set_deadline(connection, connection->deadline_ns);
    return;
  }
  td_error reason = td_timeout_error(connection->http->settings.request_timeout_secs);
  bool is_working = connection->phase == TD_WORKING;
  if (!is_working && connection->exchange.ticket.state != TD_TICKET_WAITING) {
    td_connection_drop(connection, &reason);
    return;
  }
  /* The delay was not the client's, so it gets time to send what must come before our refusal. */
  if (!is_working)
    set_deadline(connection, after(td_now_ns(), linger_secs));
  td_connection_interrupt(connection, &reason);
}

/* If a client closes right after its last bytes, the library misses that and waits for more. */
static void expect_no_more(td_connection *connection) {
  bool is_reading = connection->phase == TD_IDLE || connection->phase == TD_QUEUED ||
                    connection->phase == TD_RECEIVING;
  if (connection->exchange.client_gone && is_reading)
    shorten_deadline(connection);
}

void td_connection_hung_up(td_connection *connection) {
  static const td_error reason = {TD_CANCELLED, .message = "the client closed the connection"};
  connection->exchange.client_gone = true;
  td_connection_interrupt(connection, &reason);
  expect_no_more(connection);
}

/* ---- For the memory queue -------------------------------------------------------------------- */

/* The library does not tell how much of a response has gone, but the kernel does. */
static uint64_t count_bytes_moved(void *client) {
  td_connection *connection = client;
  if (connection->exchange.ticket.state == TD_TICKET_RECEIVING)
    return connection->received_size;
  uint64_t acknowledged = td_tcp_bytes_acknowledged(connection->socket);
  td_connection_note_progress(connection, acknowledged);
  return acknowledged;
}

static void drop_client(void *client, const td_error *reason) {
  td_connection_drop(client, reason);
}

static const td_client_methods client_methods = {count_bytes_moved, drop_client};

/* ---- Opening and closing --------------------------------------------------------------------- */

void td_connection_suspend(td_connection *connection) {
  connection->suspended = true;
  MHD_suspend_connection(connection->library);
}

void td_connection_resume(td_connection *connection) {
  if (!connection->suspended)
    return;
  connection->suspended = false;
  MHD_resume_connection(connection->library);
  connection->http->library_should_run = true;
}

gnutls_session_t td_connection_session(const td_connection *connection) {
  return MHD_get_connection_info(connection->library, MHD_CONNECTION_INFO_GNUTLS_SESSION)
      ->tls_session;
}

bool td_connection_watch(td_connection *connection, int operation, uint32_t events) {
  struct epoll_event event = {events | EPOLLRDHUP | EPOLLONESHOT, {.ptr = connection}};
  return epoll_ctl(connection->http->watched, operation, connection->socket, &event) == 0;
}

/* If the certificate cannot be attached, the handshake fails. */
static void begin_tls(td_connection *connection) {
  connection->certificate =
      td_certificate_attach(connection->http->certificate, td_connection_session(connection));
  td_handshake_begin(connection);
}

static td_connection *open_connection(td_http *http, struct MHD_Connection *library) {
  int socket = MHD_get_connection_info(library, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  td_connection *connection = malloc(sizeof *connection);
  if (connection)
    *connection = (td_connection){.http = http, .library = library, .socket = socket};
  if (!connection || !td_connection_watch(connection, EPOLL_CTL_ADD, 0)) {
    free(connection);
    shutdown(socket, SHUT_RDWR);
    return NULL;
  }
  if (http->certificate)
    begin_tls(connection);
  connection->exchange.ticket =
      (td_ticket){http->memory_queue, &client_methods, .client = connection};
  const struct sockaddr *peer =
      MHD_get_connection_info(library, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  memcpy(&connection->peer, peer,
         peer->sa_family == AF_INET ? sizeof connection->peer.v4 : sizeof connection->peer.v6);
  connection->exchange.listener = td_listener_of(http, socket);
  connection->exchange.peer_is_loopback = td_address_is_loopback(&connection->peer);
  http->connection_count++;
  td_capacity_enter(connection);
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
  td_connection *successor = td_capacity_leave(connection);
  if (successor)
    become_idle(successor); /* with the full timeout */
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
  enter_phase(connection, TD_LINGERING);
  set_deadline(connection, after(td_now_ns(), linger_secs));
  return true;
}

void td_connection_notify(void *http, struct MHD_Connection *library, void **connection,
                          enum MHD_ConnectionNotificationCode code) {
  td_connection *known = *connection;
  if (code == MHD_CONNECTION_NOTIFY_STARTED) {
    *connection = open_connection(http, library);
  } else if (known) {
    epoll_ctl(known->http->watched, EPOLL_CTL_DEL, known->socket, NULL);
    td_handshake_end(known);
    bool is_lingering = known->lingers && !known->is_dropped && start_lingering(known);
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

static enum MHD_Result send_response(td_connection *connection) {
  td_http *http = connection->http;
  td_exchange *exchange = &connection->exchange;
  if (!connection->response)
    return MHD_NO;
  td_respond_header(exchange, "X-Request-Id", connection->request_id);
  if (!http->keep_alive || connection->is_spare)
    td_respond_header(exchange, MHD_HTTP_HEADER_CONNECTION, "close");
  enter_phase(connection, TD_SENDING);
  td_byte_buffer_free(&exchange->body);
  td_ticket_send(&exchange->ticket, connection->response_size);
  set_deadline(connection, after(td_http_now_ns(http), http->settings.request_timeout_secs));
  return MHD_queue_response(connection->library, connection->status, connection->response);
}

/* The library would close the connection with the body unread, and so reset it. */
static enum MHD_Result refuse_before_body(td_connection *connection) {
  connection->lingers = true;
  return send_response(connection);
}

/* The library sends "100 Continue" only now that the connection is no longer suspended. */
static enum MHD_Result leave_queue(td_connection *connection) {
  if (connection->answered)
    return refuse_before_body(connection);
  connection->phase = TD_RECEIVING;
  return MHD_YES;
}

static enum MHD_Result note_header(void *exchange, enum MHD_ValueKind kind, const char *name,
                                   size_t length, const char *value, size_t value_length) {
  (void)kind;
  (void)name;
  (void)value;
  (void)value_length;
  ((td_exchange *)exchange)->header_lengths |= td_header_length_bit(length);
  return MHD_YES;
}

static enum MHD_Result begin_request(td_connection *connection) {
  td_http *http = connection->http;
  td_exchange *exchange = &connection->exchange;
  exchange->header_lengths = 0;
  MHD_get_connection_values_n(connection->library, MHD_HEADER_KIND, note_header, exchange);
  const char *length = td_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
  exchange->is_size_open = td_exchange_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL;
  exchange->announced_size = length && !exchange->is_size_open ? strtoull(length, NULL, 10) : 0;
  exchange->over_capacity = connection->is_spare && !td_capacity_has_place(http);
  exchange->body = (td_byte_buffer){.limit = http->settings.max_body_size,
                                    .setting = TD_SETTING_MAX_REQUEST_SIZE,
                                    .err = &connection->body_error};
  td_handshake_end(connection);
  enter_phase(connection, TD_RECEIVING);
  connection->started_ns = td_now_ns();
  set_deadline(connection, after(connection->started_ns, http->settings.request_timeout_secs));
  exchange->deadline_ns = connection->deadline_ns == NEVER ? 0 : connection->deadline_ns;
  expect_no_more(connection);
  name_request(connection);

  http->handlers.begin(http->handlers.context, exchange);
  bool too_large = exchange->announced_size > exchange->body.limit;
  if (too_large && !connection->answered)
    td_upload_refuse_as_too_large(connection);
  if (!connection->answered) {
    td_upload_begin(connection);
    return MHD_YES;
  }
  /* Responding before the body has been read closes the connection. So a refusal waits for the
   * body, unless that is too large or the client has asked whether to send it. */
  if (!too_large && !td_exchange_header(exchange, MHD_HTTP_HEADER_EXPECT))
    return MHD_YES;
  return refuse_before_body(connection);
}

static enum MHD_Result end_body(td_connection *connection) {
  if (!connection->answered) {
    connection->exchange.is_size_open = false;
    connection->phase = TD_WORKING;
    if (connection->is_spare && !connection->exchange.over_capacity)
      td_capacity_make_regular(connection);
    connection->http->handlers.handle(&connection->exchange);
  }
  if (connection->answered)
    return send_response(connection);
  td_connection_suspend(connection);
  return MHD_YES;
}

enum MHD_Result td_connection_request(void *http, struct MHD_Connection *library, const char *path,
                                      const char *method, const char *version, const char *bytes,
                                      size_t *size, void **connection) {
  (void)version;
  (void)http;
  td_connection *known = *connection;
  if (!known) {
    known = MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!known || known->is_dropped)
      return MHD_NO;
    *connection = known;
    known->exchange.method = method;
    known->exchange.path = path;
    return begin_request(known);
  }
  if (known->is_dropped)
    return MHD_NO;
  if (known->phase == TD_QUEUED)
    return leave_queue(known);
  if (*size == 0)
    return end_body(known);
  if (td_upload_receive(known, bytes, *size))
    *size = 0;
  return MHD_YES;
}

void td_connection_answer(td_connection *connection, unsigned status, struct MHD_Response *response,
                          size_t size) {
  connection->answered = true;
  connection->status = status;
  connection->response = response;
  connection->response_size = size;
  /* The library asks for the response again when it next runs, so headers may still be added. */
  td_connection_resume(connection);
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
  if (known->response)
    MHD_destroy_response(known->response);
  td_byte_buffer_free(&known->exchange.body);
  td_ticket_close(&known->exchange.ticket);
  known->exchange.context = NULL;
  known->exchange.on_refusal = NULL;
  known->exchange.interrupt = NULL;
  known->response = NULL;
  known->answered = false;
  known->status = 0;
  known->received_size = known->response_size = 0;
  become_idle(known);
}
