/* What the files behind http.h and exchange.h share. Nothing else includes this.
 * "The library" is libmicrohttpd. */
#ifndef TD_SERVER_HTTP_CONNECTION_H
#define TD_SERVER_HTTP_CONNECTION_H

#include <netinet/in.h>
#include <sys/queue.h>

#include "server/http/http.h"
#include "server/http/shedding.h"

/* Connections past the limit that are still let in, to be told so or to ask about health. */
enum { TD_SPARE_CONNECTIONS = 128 };

typedef enum {
  TD_IDLE,   /* until a request's headers are whole */
  TD_QUEUED, /* for memory, before any of the body is read */
  TD_RECEIVING,
  TD_WORKING, /* a response is due */
  TD_SENDING,
  TD_LINGERING, /* closed by us, but the client may still be sending */
  TD_CLOSING,
} td_connection_phase;

typedef enum { TD_NO_HANDSHAKE, TD_HANDSHAKE_RUNNING, TD_HANDSHAKE_PARKED } td_handshake_state;

typedef union {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
} td_socket_address;

typedef struct td_connection {
  td_exchange exchange; /* first, so that a pointer to it is a pointer to the connection */
  td_http *http;
  struct MHD_Connection *library;
  td_certificate *certificate; /* a reference to the one that its TLS session uses, or NULL */
  int socket;
  td_socket_address peer;
  td_connection_phase phase;
  bool suspended;
  bool lingers;    /* it was answered before its body was read */
  bool is_dropped; /* by us; what the library still reads from it is ignored */
  bool is_spare;   /* see capacity.c */
  TAILQ_ENTRY(td_connection) link, spare_link;
  td_handshake_state handshake;
  TAILQ_ENTRY(td_connection) handshake_link;

  /* When it entered its phase or last moved a fair number of bytes, and its counter of them then.
   */
  uint64_t progress_ns, progress_bytes;

  /* The timer is left running when the deadline moves later, which it does with every request. */
  uv_timer_t timer;
  uint64_t deadline_ns, timer_ns;
  uv_poll_t linger;

  /* For the current exchange. */
  char request_id[65];
  uint64_t started_ns;
  size_t received_size, response_size;
  td_error body_error;
  size_t pending_size; /* of the bytes for which the body must grow */
  bool answered;
  unsigned status;
  struct MHD_Response *response; /* NULL if there was no memory for it */
} td_connection;

typedef struct {
  td_http *http; /* NULL unless it is open */
  int socket;
  unsigned port;
  uv_poll_t poll;
} td_listener;

struct td_http {
  uv_loop_t *loop;
  td_http_settings settings;
  td_http_handlers handlers;
  td_memory_queue *memory_queue;
  struct MHD_Daemon *daemon;
  td_certificate *certificate; /* NULL for plain HTTP */

  td_listener listeners[TD_LISTENER_COUNT];
  uv_timer_t accept_retry;
  bool accept_is_failing;
  TAILQ_HEAD(, td_connection) connections, spares;
  size_t regular_count;                   /* of the connections that are not spares */
  TAILQ_HEAD(, td_connection) handshakes; /* that are running */
  size_t connection_count;
  size_t in_use_count; /* of the regular connections that had not stalled by counted_ns */
  uint64_t counted_ns;
  bool keep_alive, draining;
  uint64_t next_request_id;

  /* The library runs just before the loop sleeps, if anything has asked for that. */
  uv_prepare_t before_sleep;
  uv_poll_t library_events;
  uv_timer_t library_timer;
  bool library_should_run;
  td_shedding shedding;

  /* The library ignores a suspended connection, so an epoll set of ours hears clients leave, or go
   * on with a handshake. */
  int watched;
  uv_poll_t watched_events;
};

static inline td_connection *td_connection_of(const td_exchange *exchange) {
  return (td_connection *)exchange;
}

/* The loop's clock is the monotonic one too. It is coarse, but costs nothing to read. */
static inline uint64_t td_http_now_ns(const td_http *http) {
  return uv_now(http->loop) * 1000000;
}

/* connection.c: the library's callbacks, and what else happens to a connection. */
void td_connection_notify(void *http, struct MHD_Connection *library, void **connection,
                          enum MHD_ConnectionNotificationCode code);
enum MHD_Result td_connection_request(void *http, struct MHD_Connection *library, const char *path,
                                      const char *method, const char *version, const char *bytes,
                                      size_t *size, void **connection);
void td_connection_completed(void *http, struct MHD_Connection *library, void **connection,
                             enum MHD_RequestTerminationCode code);
void td_connection_hung_up(td_connection *connection);
void td_connection_interrupt(td_connection *connection, const td_error *reason);

void td_connection_suspend(td_connection *connection);
void td_connection_resume(td_connection *connection); /* if it is suspended */
gnutls_session_t td_connection_session(const td_connection *connection);

/* Has our epoll set report once that the client has left, or any of these other events. */
bool td_connection_watch(td_connection *connection, int operation, uint32_t events);

/* counter is of the bytes that have moved in the connection's phase, from any start. */
void td_connection_note_progress(td_connection *connection, uint64_t counter);

/* Closes a connection that waits for its client, and tells one that is uploading why. The
 * connection stays in the list until later in the loop's turn. */
void td_connection_drop(td_connection *connection, const td_error *reason);

/* If the connection has no request under way, gives it only a moment more to bring one. */
void td_connection_close_soon(td_connection *connection);

/* Takes over response, which may be NULL. */
void td_connection_answer(td_connection *connection, unsigned status, struct MHD_Response *response,
                          size_t size);

/* upload.c. The first two are for the library's callback, and may suspend the connection to wait
 * for memory. td_upload_receive then returns false, and must get the same bytes again later. */
void td_upload_begin(td_connection *connection);
bool td_upload_receive(td_connection *connection, const char *bytes, size_t size);
void td_upload_refuse_as_too_large(td_connection *connection);

/* handshake.c. Park the handshakes after each run of the library. */
void td_handshake_begin(td_connection *connection);
void td_handshake_end(td_connection *connection);
void td_handshake_resume(td_connection *connection);
void td_handshakes_park(td_http *http);

/* capacity.c. A connection enters as it opens, and leaves as it closes. */
void td_capacity_enter(td_connection *connection);
td_connection *td_capacity_leave(td_connection *connection); /* returns who got its place */
bool td_capacity_has_place(td_http *http);                   /* for a spare connection's request */
void td_capacity_make_regular(td_connection *connection);

/* For when the spares have run out. Drops connections that have stalled, and returns whether a
 * newcomer should wait because there will soon be room. */
bool td_capacity_make_room(td_http *http);

/* listener.c */
void td_listeners_close(td_http *http);
td_listener_role td_listener_of(const td_http *http, int accepted_socket);
bool td_address_is_loopback(const td_socket_address *address);
void td_address_text(const td_socket_address *address, char text[INET6_ADDRSTRLEN]);

/* http.c: ends a drain if no connection is left. */
void td_http_check_drained(td_http *http);

#endif
