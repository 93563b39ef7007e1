/* The limit on connections, which clients that stall must not use up.
 *
 * A connection that comes past the limit is a spare. Its request is served if some of the regular
 * connections have stalled, and once that request is whole it becomes a regular one. Closing
 * stalled connections would not do: their clients could come back, and look fresh. So they are
 * closed only when the spares have run out too. */
#include "server/http/connection.h"

#define MILLISECONDS UINT64_C(1000000)

/* A connection has stalled after this long without progress. A client may well take a moment
 * between requests, but has no reason to in the middle of a handshake or a transfer. */
static const uint64_t idle_patience_ns = 1000 * MILLISECONDS;
static const uint64_t transfer_patience_ns = 250 * MILLISECONDS;

/* Counting visits every connection, so a flood of requests must not have it done for each. */
static const uint64_t count_life_ns = 50 * MILLISECONDS;

static bool waits_for_client(const td_connection *connection) {
  return connection->phase != TD_WORKING && connection->phase != TD_CLOSING &&
         connection->exchange.ticket.state != TD_TICKET_WAITING;
}

static bool has_stalled(const td_connection *connection) {
  bool is_resting = connection->phase == TD_IDLE && connection->handshake == TD_NO_HANDSHAKE;
  uint64_t patience_ns =
      is_resting && !connection->is_spare ? idle_patience_ns : transfer_patience_ns;
  return waits_for_client(connection) &&
         td_http_now_ns(connection->http) - connection->progress_ns >= patience_ns;
}

static size_t count_in_use(const td_http *http) {
  size_t count = 0;
  const td_connection *connection;
  TAILQ_FOREACH(connection, &http->connections, link) {
    count += !connection->is_spare && !has_stalled(connection);
  }
  return count;
}

bool td_capacity_has_place(td_http *http) {
  uint64_t now_ns = td_http_now_ns(http);
  if (now_ns - http->counted_ns >= count_life_ns) {
    http->in_use_count = count_in_use(http);
    http->counted_ns = now_ns;
  }
  return http->in_use_count < http->settings.max_connections;
}

void td_capacity_enter(td_connection *connection) {
  td_http *http = connection->http;
  connection->is_spare = true;
  TAILQ_INSERT_TAIL(&http->spares, connection, spare_link);
  if (http->regular_count < http->settings.max_connections)
    td_capacity_make_regular(connection);
}

void td_capacity_make_regular(td_connection *connection) {
  td_http *http = connection->http;
  TAILQ_REMOVE(&http->spares, connection, spare_link);
  connection->is_spare = false;
  http->regular_count++;
  http->in_use_count++;
}

/* A place that comes free goes to the spare that came first. */
td_connection *td_capacity_leave(td_connection *connection) {
  td_http *http = connection->http;
  if (connection->is_spare) {
    TAILQ_REMOVE(&http->spares, connection, spare_link);
    return NULL;
  }
  http->regular_count--;
  if (http->in_use_count > 0 && !has_stalled(connection))
    http->in_use_count--;
  td_connection *spare = TAILQ_FIRST(&http->spares);
  while (spare && spare->phase != TD_IDLE) /* any other has been judged already */
    spare = TAILQ_NEXT(spare, spare_link);
  if (!spare || http->regular_count >= http->settings.max_connections)
    return NULL;
  td_capacity_make_regular(spare);
  return spare;
}

bool td_capacity_make_room(td_http *http) {
  static const td_error reason = {TD_TIMEOUT, .message =
                                                  "the transfer stalled, and other clients "
                                                  "needed its connection (--max-connections)"};
  size_t regular_count = http->regular_count;
  bool will_have_room = false;
  td_connection *connection;
  TAILQ_FOREACH(connection, &http->connections, link) {
    bool is_extra = connection->is_spare || regular_count > http->settings.max_connections;
    bool is_dropped = is_extra && has_stalled(connection);
    will_have_room |= is_dropped || (connection->is_spare && waits_for_client(connection));
    if (!is_dropped)
      continue;
    regular_count -= !connection->is_spare;
    td_connection_drop(connection, &reason);
  }
  return will_have_room;
}
