/* Accepts connections and hands them to the library. Its own accepting would leave clients waiting
 * in silence at the limit, and allows only one port. */
#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include "server/http/connection.h"
#include "server/log.h"

enum { ACCEPTS_AT_ONCE = 64, BACKLOG = 4096, RETRY_MS = 100, ROOM_WAIT_MS = 20 };

bool td_address_is_loopback(const td_socket_address *address) {
  if (address->any.sa_family == AF_INET)
    return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  const struct in6_addr *v6 = &address->v6.sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(v6) ||
         (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

void td_address_text(const td_socket_address *address, char text[INET6_ADDRSTRLEN]) {
  if (uv_ip_name(&address->any, text, INET6_ADDRSTRLEN) != 0)
    text[0] = '\0';
}

/* Returns the port. */
static unsigned get_local_address(int socket, td_socket_address *address) {
  *address = (td_socket_address){0};
  getsockname(socket, &address->any, &(socklen_t){sizeof *address});
  return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

/* The port tells which listener accepted a socket. Remembering the last listener would not do,
 * because the library may announce a connection some time after it was handed over. */
td_listener_role td_listener_of(const td_http *http, int accepted_socket) {
  unsigned metrics_port = http->listeners[TD_METRICS_LISTENER].port;
  td_socket_address local;
  return metrics_port && get_local_address(accepted_socket, &local) == metrics_port
             ? TD_METRICS_LISTENER
             : TD_MAIN_LISTENER;
}

static size_t count_free_places(const td_http *http) {
  size_t places = http->settings.max_connections + TD_SPARE_CONNECTIONS;
  return places - td_min(http->connection_count, places);
}

/* Stops early if it fills the last place. The places are counted beforehand, because
 * libmicrohttpd 1.0 announces a connection only when it next runs. Returns false if the process is
 * out of descriptors or memory. */
static bool accept_waiting(td_listener *listener, size_t most) {
  td_http *http = listener->http;
  size_t places = count_free_places(http);
  size_t count = places > 0 ? td_min(places, most) : most;
  for (size_t i = 0; i < count; i++) {
    td_socket_address peer;
    socklen_t size = sizeof peer;
    int socket = accept4(listener->socket, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
      return errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM;
    if (places > 0)
      MHD_add_connection(http->daemon, socket, &peer.any, size); /* closes it on failure */
    else
      close(socket);
    http->library_should_run = true;
  }
  return true;
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void resume_accepting(uv_timer_t *timer) {
  td_http *http = timer->data;
  for (td_listener *listener = http->listeners; listener < http->listeners + TD_LISTENER_COUNT;
       listener++)
    if (listener->http)
      uv_poll_start(&listener->poll, UV_READABLE, on_connection);
}

static void pause_accepting(td_listener *listener, uint64_t wait_ms) {
  uv_poll_stop(&listener->poll);
  uv_timer_start(&listener->http->accept_retry, resume_accepting, wait_ms, 0);
}

static void on_connection(uv_poll_t *poll, int status, int events) {
  (void)status;
  (void)events;
  td_listener *listener = poll->data;
  /* The kernel's backlog keeps newcomers in order, however often others reconnect. */
  if (count_free_places(listener->http) == 0 && td_capacity_make_room(listener->http)) {
    pause_accepting(listener, ROOM_WAIT_MS);
    return;
  }
  bool was_failing = listener->http->accept_is_failing;
  listener->http->accept_is_failing = !accept_waiting(listener, ACCEPTS_AT_ONCE);
  if (!listener->http->accept_is_failing)
    return;
  if (!was_failing)
    td_log(TD_LOG_WARNING, "cannot accept connections for now: %s", strerror(errno));
  pause_accepting(listener, RETRY_MS);
}

/* Returns -1 with errno set on failure. */
static int open_socket(const struct addrinfo *address) {
  int listening = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (listening < 0)
    return -1;
  setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (bind(listening, address->ai_addr, address->ai_addrlen) == 0 &&
      listen(listening, BACKLOG) == 0)
    return listening;
  int cause = errno;
  close(listening);
  errno = cause;
  return -1;
}

/* Returns 0, or libuv's error code. */
static int open_listener(td_listener *listener, uv_loop_t *loop, const struct addrinfo *address) {
  listener->socket = open_socket(address);
  if (listener->socket < 0)
    return -errno;
  int failure = uv_poll_init(loop, &listener->poll, listener->socket);
  if (failure)
    close(listener->socket);
  return failure;
}

static void describe(td_listener *listener, td_endpoint *bound) {
  td_socket_address address;
  listener->port = get_local_address(listener->socket, &address);
  char host[INET6_ADDRSTRLEN];
  td_address_text(&address, host);
  bool is_v6 = address.any.sa_family == AF_INET6;
  snprintf(bound->url, sizeof bound->url, is_v6 ? "%s://[%s]:%u" : "%s://%s:%u",
           listener->http->settings.certificate_path ? "https" : "http", host, listener->port);
  bound->is_loopback = td_address_is_loopback(&address);
}

bool td_http_listen(td_http *http, td_listener_role role, const char *address, unsigned port,
                    td_endpoint *bound, td_error *err) {
  char service[16];
  snprintf(service, sizeof service, "%u", port);
  struct addrinfo *found;
  int failure =
      getaddrinfo(address, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
  if (failure)
    return td_fail(err, TD_INVALID, "--http-address=%s: %s", address, gai_strerror(failure));
  td_listener *listener = &http->listeners[role];
  failure = open_listener(listener, http->loop, found);
  freeaddrinfo(found);
  if (failure)
    return td_fail(err, TD_IO, "cannot listen on port %u of %s: %s (%s)", port, address,
                   uv_strerror(failure),
                   role == TD_MAIN_LISTENER ? "--http-port" : "--metrics-port");
  listener->http = http;
  listener->poll.data = listener;
  uv_poll_start(&listener->poll, UV_READABLE, on_connection);
  describe(listener, bound);
  return true;
}

void td_listeners_close(td_http *http) {
  for (td_listener *listener = http->listeners; listener < http->listeners + TD_LISTENER_COUNT;
       listener++) {
    if (!listener->http)
      continue;
    uv_close((uv_handle_t *)&listener->poll, NULL);
    accept_waiting(listener, BACKLOG); /* these clients believe that they are connected */
    close(listener->socket);
    listener->http = NULL;
  }
}
