/* While a TLS handshake waits for its client, the library tries it again in every run, and asks for
 * the next run at once. So such a connection is suspended until its socket is ready.
 *
 * The library's manual allows suspending only from a callback, to rule out races with its threads.
 * It has none here, and this is done between its runs. */
#include <sys/epoll.h>

#include "server/http/connection.h"

void td_handshake_begin(td_connection *connection) {
  connection->handshake = TD_HANDSHAKE_RUNNING;
  TAILQ_INSERT_TAIL(&connection->http->handshakes, connection, handshake_link);
}

void td_handshake_end(td_connection *connection) {
  if (connection->handshake == TD_HANDSHAKE_RUNNING)
    TAILQ_REMOVE(&connection->http->handshakes, connection, handshake_link);
  connection->handshake = TD_NO_HANDSHAKE;
}

/* A session has no description before its handshake has ended. */
static bool is_established(gnutls_session_t session) {
  char *description = gnutls_session_get_desc(session);
  bool has_description = description != NULL;
  gnutls_free(description);
  return has_description;
}

static void park(td_connection *connection, gnutls_session_t session) {
  uint32_t wanted = gnutls_record_get_direction(session) ? EPOLLOUT : EPOLLIN;
  if (!td_connection_watch(connection, EPOLL_CTL_MOD, wanted))
    return;
  TAILQ_REMOVE(&connection->http->handshakes, connection, handshake_link);
  connection->handshake = TD_HANDSHAKE_PARKED;
  td_connection_suspend(connection);
}

void td_handshakes_park(td_http *http) {
  td_connection *next;
  for (td_connection *each = TAILQ_FIRST(&http->handshakes); each; each = next) {
    next = TAILQ_NEXT(each, handshake_link);
    gnutls_session_t session = td_connection_session(each);
    if (is_established(session))
      td_handshake_end(each);
    else
      park(each, session);
  }
}

void td_handshake_resume(td_connection *connection) {
  td_connection_watch(connection, EPOLL_CTL_MOD, 0);
  td_handshake_begin(connection);
  td_connection_resume(connection);
}
