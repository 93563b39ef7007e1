/* One request and its response.
 *
 * Threads: everything here runs on the loop's thread.
 */
#ifndef TD_SERVER_HTTP_EXCHANGE_H
#define TD_SERVER_HTTP_EXCHANGE_H

#include <microhttpd.h>

#include "engine/formats/json.h"
#include "server/calls/access.h"
#include "server/calls/memory_queue.h"

typedef enum { TD_MAIN_LISTENER, TD_METRICS_LISTENER, TD_LISTENER_COUNT } td_listener_role;

typedef struct td_exchange td_exchange;

struct td_exchange {
  const char *method;
  const char *path;        /* still percent-encoded, without the query */
  uint64_t header_lengths; /* a td_header_length_bit for the name of each of its headers */
  td_listener_role listener;
  bool peer_is_loopback;
  bool over_capacity; /* too many other connections are in use */
  bool client_gone;
  size_t announced_size; /* of the body; 0 if it is chunked */
  bool is_size_open;     /* the body is chunked, and has not ended */
  td_byte_buffer body;
  td_ticket ticket;
  uint64_t deadline_ns; /* 0 for none */

  /* The handlers' own. interrupt, if set, is called when the response is no longer wanted or is
   * overdue. It may respond at once, or leave that to work that cannot be stopped. */
  void *context;
  void (*interrupt)(td_exchange *exchange, const td_error *reason);
  /* If set, is told when a request that begin accepted is refused while it waits to send its body.
   */
  void (*on_refusal)(td_exchange *exchange, const td_error *reason);
};

static inline uint64_t td_header_length_bit(size_t length) {
  return UINT64_C(1) << length % 64;
}

const char *td_exchange_find_header(const td_exchange *exchange, const char *name, size_t length);

/* NULL if it is absent. Most are, and a name's length mostly shows that without a search. */
static inline const char *td_exchange_header(const td_exchange *exchange, const char *name) {
  size_t length = strlen(name);
  bool may_have = exchange->header_lengths & td_header_length_bit(length);
  return may_have ? td_exchange_find_header(exchange, name, length) : NULL;
}

/* Says that the request found its model's queue no more than half full; see shedding.h. */
void td_exchange_note_short_queue(const td_exchange *exchange);

/* Who sent the request. The strings are valid until the exchange ends. */
td_caller td_exchange_caller(const td_exchange *exchange);

/* ---- Responding ------------------------------------------------------------------------------ */

/* Statuses that libmicrohttpd has no name for. */
enum { TD_HTTP_CLIENT_CLOSED_REQUEST = 499 };

unsigned td_http_status(td_status status);

/* Takes over the buffer's bytes. If the buffer has failed, responds with its error instead. */
void td_respond(td_exchange *exchange, unsigned status, const char *type, td_byte_buffer *body);

/* For bytes that outlive the server. */
void td_respond_constant(td_exchange *exchange, const char *type, td_text_span body);

/* Takes over the document. If cJSON ran out of memory while it was built, responds with that. */
void td_respond_json(td_exchange *exchange, unsigned status, cJSON *document);

/* {"error": message}. td_respond_error takes the status from the error's. */
void td_refuse(td_exchange *exchange, unsigned status, const char *format, ...) TD_PRINTF(3, 4);
void td_respond_error(td_exchange *exchange, const td_error *err);

/* For a verdict other than TD_ALLOWED. */
void td_respond_denied(td_exchange *exchange, td_verdict verdict);

/* Adds to the response that was just given. */
void td_respond_header(td_exchange *exchange, const char *name, const char *value);

#endif
