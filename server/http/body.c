#include "server/http/body.h"

#include <stdlib.h>

#include "engine/base/error.h"
#include "model_store/setting_flags.h"

bool td_body_format_read(const td_exchange *exchange, td_body_format *format, td_error *err) {
  enum { MAX_DIGITS = 18 };
  const char *json_size = td_exchange_header(exchange, TD_JSON_SIZE_HEADER);
  size_t digits = json_size ? strspn(json_size, "0123456789") : 0;
  if (json_size && (digits == 0 || digits > MAX_DIGITS || json_size[digits]))
    return td_fail(err, TD_INVALID, TD_JSON_SIZE_HEADER " must be a number of bytes, not '%.40s'",
                   json_size);
  format->json_size = json_size ? strtoull(json_size, NULL, 10) : SIZE_MAX;
  return td_coding_of_request(td_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING),
                              &format->coding, err);
}

/* Most chunked bodies are small, and must not wait as if they were as large as the limit. One that
 * is not small is expected to go on for much longer. */
size_t td_body_expected_size(const td_exchange *exchange) {
  enum { SMALL_BODY = 64 << 10, GROWTH = 16 };
  const td_byte_buffer *body = &exchange->body;
  if (!exchange->is_size_open)
    return td_max(exchange->announced_size, body->size);
  return td_min(body->capacity <= SMALL_BODY ? SMALL_BODY : GROWTH * body->capacity, body->limit);
}

td_body_outline td_body_outline_of(const td_exchange *exchange, td_body_format format) {
  enum { BEST_RATIO = 1032 }; /* of deflate */
  size_t limit = exchange->body.limit;
  td_body_outline outline = {.held = exchange->body.capacity,
                             .size = td_body_expected_size(exchange),
                             .text_size = format.json_size,
                             .is_size_known = !exchange->is_size_open};
  if (format.coding != TD_IDENTITY)
    outline.plain_size = outline.size > limit / BEST_RATIO ? limit : outline.size * BEST_RATIO;
  return outline;
}

bool td_body_read(td_exchange *exchange, td_body_format *format, td_body *body, td_error *err) {
  td_byte_buffer *bytes = &exchange->body;
  if (format->coding != TD_IDENTITY) {
    bytes->err = err;
    if (!td_decompress(bytes))
      return false;
    format->coding = TD_IDENTITY;
  }
  size_t json_size = format->json_size == SIZE_MAX ? bytes->size : format->json_size;
  *body = (td_body){bytes->data, bytes->size, json_size};
  return true;
}

/* This runs on the loop, so the limit on JSON covers the whole body, "data" members included. */
static bool parse_json(td_body body, const td_json_limits *limits, td_json_document *document,
                       td_error *err) {
  if (body.size == 0)
    return true;
  if (body.size > limits->max_size)
    return td_body_too_large(limits->max_size, TD_SETTING_MAX_JSON_SIZE, err);
  return td_json_parse((td_text_span){body.bytes, body.bytes + body.size}, limits, document, err);
}

bool td_body_read_json(td_exchange *exchange, const td_json_limits *limits,
                       td_json_document *document) {
  td_body_format plain_json = {TD_IDENTITY, SIZE_MAX};
  *document = (td_json_document){0};
  td_body body;
  td_error err;
  if (td_body_read(exchange, &plain_json, &body, &err) && parse_json(body, limits, document, &err))
    return true;
  td_json_document_free(document);
  td_refuse_body(exchange, &err);
  return false;
}

bool td_body_too_large(size_t limit, td_setting setting, td_error *err) {
  return td_fail_over(err, setting, TD_LIMIT, "the body is larger than the limit of %zu bytes",
                      limit);
}

void td_refuse_body(td_exchange *exchange, const td_error *err) {
  if (err->status == TD_LIMIT)
    td_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "%s", td_with_flag(err).message);
  else
    td_respond_error(exchange, err);
}
