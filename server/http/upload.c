/* Receives a request's body. Its buffer grows with what has been sent, and only when the memory
 * queue allows. Meanwhile the connection is suspended, so TCP holds the client back. */
#include "server/http/body.h"
#include "server/http/connection.h"
#include "server/http/tcp.h"

enum { TINY_BODY = 4096 };

void td_upload_refuse_as_too_large(td_connection *connection) {
  td_error err;
  td_body_too_large(connection->http->settings.max_body_size, TD_SETTING_MAX_REQUEST_SIZE, &err);
  td_refuse_body(&connection->exchange, &err);
}

static void refuse(td_connection *connection, const td_error *reason) {
  td_exchange *exchange = &connection->exchange;
  td_byte_buffer_free(&exchange->body);
  td_ticket_close(&exchange->ticket);
  if (reason->status == TD_LIMIT)
    td_upload_refuse_as_too_large(connection);
  else
    td_respond_error(exchange, reason);
}

static void end_wait(void *context, const td_error *refusal);

/* Returns false if it waits. */
static bool ask_for_memory(td_connection *connection) {
  td_exchange *exchange = &connection->exchange;
  td_memory_need need = connection->http->handlers.need(exchange);
  /* Of a chunked body, the pace is measured against what has come so far. */
  size_t size = exchange->is_size_open ? 2 * need.held : exchange->announced_size;
  return td_ticket_receive(&exchange->ticket, need, size, (td_waiter){end_wait, connection});
}

/* What waits in the socket has been sent too. Making room for it at once saves copies. */
static size_t count_bytes_at_hand(const td_connection *connection) {
  enum { MOST_AHEAD = 1 << 20 };
  const td_exchange *exchange = &connection->exchange;
  size_t size = connection->pending_size;
  if (exchange->is_size_open || exchange->body.size + size >= exchange->announced_size)
    return size;
  size += td_min(td_tcp_bytes_unread(connection->socket), MOST_AHEAD);
  return td_min(size, exchange->announced_size - exchange->body.size);
}

/* Makes room for the pending bytes, or refuses the request. Returns false if it waits instead. */
static bool grow(td_connection *connection) {
  td_exchange *exchange = &connection->exchange;
  td_byte_buffer *body = &exchange->body;
  size_t final_size = exchange->is_size_open ? SIZE_MAX : exchange->announced_size;
  if (td_byte_buffer_reserve_sparingly(body, count_bytes_at_hand(connection), final_size)) {
    td_ticket_hold(&exchange->ticket, body->capacity);
    return true;
  }
  body->failed = false;
  if (td_ticket_retry(&exchange->ticket, body->err, (td_waiter){end_wait, connection}))
    return false;
  refuse(connection, body->err);
  return true;
}

/* The buffer grows here and now, so that the queue's next decision sees what is left. */
static void end_wait(void *context, const td_error *refusal) {
  td_connection *connection = context;
  td_exchange *exchange = &connection->exchange;
  connection->progress_ns = td_http_now_ns(connection->http);
  if (refusal) {
    if (exchange->on_refusal)
      exchange->on_refusal(exchange, refusal);
    refuse(connection, refusal);
  } else if (connection->phase == TD_QUEUED || grow(connection)) {
    td_connection_resume(connection);
  }
}

static void suspend(td_connection *connection) {
  td_connection_suspend(connection);
  if (connection->exchange.client_gone)
    td_connection_hung_up(connection);
}

/* A tiny body comes with its headers, so nothing is gained by asking before it. */
void td_upload_begin(td_connection *connection) {
  const td_exchange *exchange = &connection->exchange;
  bool is_tiny = !exchange->is_size_open && exchange->announced_size <= TINY_BODY;
  if (is_tiny || ask_for_memory(connection))
    return;
  connection->phase = TD_QUEUED;
  suspend(connection);
}

/* One that has come whole cannot stall, and its call is about to ask for memory anyway. */
static bool reserve_if_tiny_and_whole(td_exchange *exchange, size_t size) {
  if (size > TINY_BODY || size != exchange->announced_size)
    return false;
  bool is_reserved = td_byte_buffer_reserve(&exchange->body, size) != NULL;
  exchange->body.failed = false;
  return is_reserved;
}

bool td_upload_receive(td_connection *connection, const char *bytes, size_t size) {
  td_byte_buffer *body = &connection->exchange.body;
  bool must_grow = !connection->answered && size > body->capacity - body->size;
  if (must_grow && !reserve_if_tiny_and_whole(&connection->exchange, size)) {
    connection->pending_size = size;
    if (!ask_for_memory(connection) || !grow(connection)) {
      suspend(connection);
      return false;
    }
  }
  connection->received_size += size;
  td_connection_note_progress(connection, connection->received_size);
  if (!connection->answered)
    td_byte_buffer_append(body, bytes, size);
  return true;
}
