/* Drives libmicrohttpd from the loop. */
#include "server/http/http.h"

#include <errno.h>
#include <gnutls/abstract.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/http/connection.h"
#include "server/log.h"

static const char tls_priorities[] = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";

/* ---- The loop's callbacks -------------------------------------------------------------------- */

static void on_library_event(uv_poll_t *poll, int status, int events) {
  (void)status;
  (void)events;
  ((td_http *)poll->data)->library_should_run = true;
}

static void on_library_timer(uv_timer_t *timer) {
  ((td_http *)timer->data)->library_should_run = true;
}

/* The whole loop sleeps, so that finished runs do not wake it either. */
static void pause_if_shedding(td_http *http, uint64_t start_ns, bool has_more) {
  unsigned pause_ms = td_shedding_next_pause_ms(&http->shedding, start_ns, td_now_ns(), has_more);
  if (pause_ms == 0)
    return;
  uv_sleep(pause_ms);
  uv_update_time(http->loop);
}

static void run_library(uv_prepare_t *prepare) {
  td_http *http = prepare->data;
  if (!http->library_should_run)
    return;
  http->library_should_run = false;
  uint64_t start_ns = td_now_ns();
  MHD_run(http->daemon);
  td_handshakes_park(http);
  MHD_UNSIGNED_LONG_LONG wait_ms = 0;
  bool is_due = http->library_should_run || MHD_get_timeout(http->daemon, &wait_ms) == MHD_YES;
  if (is_due)
    uv_timer_start(&http->library_timer, on_library_timer, wait_ms, 0);
  pause_if_shedding(http, start_ns, is_due && wait_ms == 0);
}

static void on_watched_events(uv_poll_t *poll, int status, int events) {
  (void)status;
  (void)events;
  td_http *http = poll->data;
  struct epoll_event ready[64];
  int count = epoll_wait(http->watched, ready, TD_COUNT_OF(ready), 0);
  for (int i = 0; i < count; i++) {
    td_connection *connection = ready[i].data.ptr;
    if (connection->handshake == TD_HANDSHAKE_PARKED)
      td_handshake_resume(connection);
    else
      td_connection_hung_up(connection);
  }
}

/* ---- Starting -------------------------------------------------------------------------------- */

/* Routes decode each segment of a path by itself, so that %2F cannot pass for a slash. */
static size_t keep_escapes(void *context, struct MHD_Connection *library, char *text) {
  (void)context;
  (void)library;
  return strlen(text);
}

static TD_PRINTF(2, 0) void log_library(void *context, const char *format, va_list arguments) {
  (void)context;
  td_error message;
  td_error_vset(&message, TD_IO, (td_location){0}, format, arguments);
  td_log(TD_LOG_DEBUG, "libmicrohttpd: %.*s", (int)strcspn(message.message, "\n"), message.message);
}

static void fit_descriptor_limit(td_http_settings *settings) {
  enum { RESERVED = TD_SPARE_CONNECTIONS + 64 }; /* the rest is for models' files */
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
    return;
  if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
    limit.rlim_cur = limit.rlim_max;
  if (limit.rlim_cur >= settings->max_connections + RESERVED)
    return;
  settings->max_connections = limit.rlim_cur - td_min(RESERVED, limit.rlim_cur * 3 / 4);
  td_log(TD_LOG_WARNING, "--max-connections is lowered to %zu, to fit the limit on open files",
         settings->max_connections);
}

/* The library insists on a certificate that never changes, or on this callback. It is not reached,
 * because each connection is given the current certificate as it opens. */
static int offer_no_certificate(gnutls_session_t session, const gnutls_datum_t *authorities,
                                int authority_count, const gnutls_pk_algorithm_t *algorithms,
                                int algorithm_count, gnutls_pcert_st **chain, unsigned *length,
                                gnutls_privkey_t *key) {
  (void)session;
  (void)authorities;
  (void)authority_count;
  (void)algorithms;
  (void)algorithm_count;
  *chain = NULL;
  *length = 0;
  *key = NULL;
  return -1;
}

static bool start_daemon(td_http *http, td_error *err) {
  const td_http_settings *settings = &http->settings;
  bool tls = settings->certificate_path != NULL;
  if (tls) {
    http->certificate =
        td_certificate_read(settings->certificate_path, settings->private_key_path, err);
    if (!http->certificate)
      return false;
  }
  struct MHD_OptionItem tls_options[] = {
      {tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, 0, (void *)offer_no_certificate},
      {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)tls_priorities},
      {MHD_OPTION_END, 0, NULL},
  };
  unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET |
                   MHD_USE_ERROR_LOG | (tls ? MHD_USE_TLS : 0);
  /* clang-format off */
  http->daemon = MHD_start_daemon(flags, 0, NULL, NULL, td_connection_request, http,
      MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL,
      MHD_OPTION_NOTIFY_CONNECTION, td_connection_notify, http,
      MHD_OPTION_NOTIFY_COMPLETED, td_connection_completed, http,
      MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
      MHD_OPTION_CONNECTION_LIMIT, (unsigned)(settings->max_connections + TD_SPARE_CONNECTIONS),
      MHD_OPTION_ARRAY, tls_options,
      MHD_OPTION_END);
  /* clang-format on */
  return http->daemon || td_fail(err, TD_IO, "cannot start libmicrohttpd");
}

static bool watch(td_http *http, uv_poll_t *poll, int descriptor, uv_poll_cb callback) {
  poll->data = http;
  return uv_poll_init(http->loop, poll, descriptor) == 0 &&
         uv_poll_start(poll, UV_READABLE, callback) == 0;
}

static bool start_handles(td_http *http, td_error *err) {
  http->before_sleep.data = http->library_timer.data = http->accept_retry.data = http;
  uv_timer_init(http->loop, &http->library_timer);
  uv_timer_init(http->loop, &http->accept_retry);
  uv_prepare_init(http->loop, &http->before_sleep);
  uv_prepare_start(&http->before_sleep, run_library);
  int library_events = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
  http->watched = epoll_create1(EPOLL_CLOEXEC);
  if (http->watched < 0 || !watch(http, &http->library_events, library_events, on_library_event) ||
      !watch(http, &http->watched_events, http->watched, on_watched_events))
    return td_fail(err, TD_IO, "cannot watch connections: %s", strerror(errno));
  return true;
}

static void close_handles(td_http *http) {
  void *handles[] = {&http->before_sleep, &http->library_events, &http->library_timer,
                     &http->watched_events, &http->accept_retry};
  for (size_t i = 0; i < TD_COUNT_OF(handles); i++)
    if (uv_handle_get_type(handles[i]) != UV_UNKNOWN_HANDLE)
      uv_close(handles[i], NULL);
}

td_http *td_http_create(uv_loop_t *loop, const td_http_settings *settings,
                        const td_http_handlers *handlers, td_memory_queue *memory_queue,
                        td_error *err) {
  td_http *http = malloc(sizeof *http);
  if (!http) {
    td_out_of_memory(err);
    return NULL;
  }
  *http = (td_http){.loop = loop, .settings = *settings, .handlers = *handlers, .keep_alive = true};
  http->watched = -1;
  http->memory_queue = memory_queue;
  TAILQ_INIT(&http->connections);
  TAILQ_INIT(&http->spares);
  TAILQ_INIT(&http->handshakes);
  /* A random start keeps the ids of different servers apart. */
  if (getentropy(&http->next_request_id, sizeof http->next_request_id) != 0)
    http->next_request_id = td_now_ns();
  fit_descriptor_limit(&http->settings);
  if (start_daemon(http, err) && start_handles(http, err))
    return http;
  close_handles(http);
  uv_run(loop, UV_RUN_NOWAIT);
  td_http_destroy(http);
  return NULL;
}

const td_certificate *td_http_certificate(const td_http *http) {
  return http->certificate;
}

void td_http_set_certificate(td_http *http, td_certificate *certificate) {
  td_certificate_release(http->certificate);
  http->certificate = certificate;
}

/* ---- Stopping -------------------------------------------------------------------------------- */

void td_http_end_keep_alive(td_http *http) {
  http->keep_alive = false;
}

void td_http_drain(td_http *http) {
  td_http_end_keep_alive(http);
  td_listeners_close(http);
  http->draining = true;
  td_connection *connection;
  TAILQ_FOREACH(connection, &http->connections, link) {
    td_connection_close_soon(connection);
  }
  td_http_check_drained(http);
}

void td_http_check_drained(td_http *http) {
  if (!http->draining || http->connection_count > 0)
    return;
  close_handles(http);
  http->handlers.drained(http->handlers.context);
}

void td_http_interrupt_all(td_http *http, const td_error *reason) {
  td_connection *connection;
  TAILQ_FOREACH(connection, &http->connections, link) {
    td_connection_interrupt(connection, reason);
  }
}

size_t td_http_connection_count(const td_http *http) {
  return http->connection_count;
}

void td_http_destroy(td_http *http) {
  if (!http)
    return;
  if (http->daemon)
    MHD_stop_daemon(http->daemon);
  if (http->watched >= 0)
    close(http->watched);
  td_certificate_release(http->certificate);
  free(http);
}
