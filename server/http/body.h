/* A request's body, from the bytes that came to what a parser reads. Every route that takes a body
 * gets it here, so that decompression, limits and the statuses of refusals stand in one place.
 *
 * Threads: everything here runs on the loop's thread, except where it says otherwise.
 */
#ifndef TD_SERVER_HTTP_BODY_H
#define TD_SERVER_HTTP_BODY_H

#include "engine/formats/protocol.h"
#include "server/calls/forecast.h"
#include "server/http/compression.h"
#include "server/http/exchange.h"

/* What the headers of a request or a response say of its body. */
typedef struct {
  td_coding coding;
  size_t json_size; /* of the JSON before raw tensors; SIZE_MAX for a body that is all JSON */
} td_body_format;

TD_NODISCARD bool td_body_format_read(const td_exchange *exchange, td_body_format *format,
                                      td_error *err);

/* The size of the exchange's body, or while it comes in chunks a guess at that.
 */
size_t td_body_expected_size(const td_exchange *exchange);

td_body_outline td_body_outline_of(const td_exchange *exchange, td_body_format format);

/* Decompresses the exchange's body if its format says so, which it then no longer does, and shows
 * where its JSON ends. The result borrows exchange->body. Callable from any thread while a response
 * is due. */
TD_NODISCARD bool td_body_read(td_exchange *exchange, td_body_format *format, td_body *body,
                               td_error *err);

/* Reads a body of plain JSON, which is an object or is empty; the root is then NULL. On failure
 * this refuses the request, and there is nothing to free. */
TD_NODISCARD bool td_body_read_json(td_exchange *exchange, const td_json_limits *limits,
                                    td_json_document *document);

/* Fails with TD_LIMIT, for a body that is larger than a setting allows. */
bool td_body_too_large(size_t limit, td_setting setting, td_error *err);

/* Refuses a request whose body could not be read: with 413 if it is past a limit. */
void td_refuse_body(td_exchange *exchange, const td_error *err);

#endif
