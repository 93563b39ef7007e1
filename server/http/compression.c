#include "server/http/compression.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <zlib.h>

#include "engine/base/error.h"

/* zlib adds these to the window's size to choose a wrapper. */
enum { GZIP_WRAPPER = 16, EITHER_WRAPPER = 32 };

static const char *const names[] = {"identity", "gzip", "deflate"};

const char *td_coding_name(td_coding coding) {
  return names[coding];
}

/* TD_CODING_COUNT if it is unknown. */
static td_coding find_coding(const char *name, size_t length) {
  td_coding coding = 0;
  while (coding < TD_CODING_COUNT &&
         (strlen(names[coding]) != length || strncasecmp(names[coding], name, length) != 0))
    coding++;
  return coding;
}

bool td_coding_of_request(const char *header, td_coding *coding, td_error *err) {
  *coding = header && *header ? find_coding(header, strlen(header)) : TD_IDENTITY;
  return *coding != TD_CODING_COUNT ||
         td_fail(err, TD_UNSUPPORTED,
                 "Content-Encoding %.40s is not supported; use gzip or deflate", header);
}

/* header = coding [";q=" weight] ("," coding [";q=" weight])*. Of equal weights the first wins. */
td_coding td_coding_preferred(const char *header) {
  td_coding best = TD_IDENTITY;
  double best_weight = 0;
  const char *at = header ? header + strspn(header, ", \t") : "";
  while (*at) {
    size_t length = strcspn(at, ",; \t");
    td_coding coding = find_coding(at, length);
    at += length + strspn(at + length, "; \t");
    double weight = strncasecmp(at, "q=", 2) == 0 ? strtod(at + 2, NULL) : 1;
    if (coding != TD_CODING_COUNT && weight > best_weight) {
      best = coding;
      best_weight = weight;
    }
    at += strcspn(at, ",");
    at += strspn(at, ", \t");
  }
  return best;
}

/* Feeds all of in through inflate or deflate, a block at a time. Returns zlib's last status. */
static int transform(z_stream *stream, bool inflating, const td_byte_buffer *in,
                     td_byte_buffer *out) {
  const Bytef *end = (const Bytef *)in->data + in->size;
  stream->next_in = (Bytef *)in->data;
  int status = Z_OK;
  while (status == Z_OK && !out->failed) {
    Bytef block[32 << 10];
    size_t left = (size_t)(end - stream->next_in);
    stream->avail_in = (uInt)td_min(left, UINT_MAX);
    stream->next_out = block;
    stream->avail_out = sizeof block;
    if (inflating)
      status = inflate(stream, Z_NO_FLUSH);
    else
      status = deflate(stream, left <= UINT_MAX ? Z_FINISH : Z_NO_FLUSH);
    size_t size = sizeof block - stream->avail_out;
    if (inflating)
      td_byte_buffer_reserve_sparingly(out, size, SIZE_MAX);
    td_byte_buffer_append(out, block, size);
    if (inflating && status == Z_STREAM_END && stream->next_in < end)
      status = inflateReset(stream); /* gzip files may be joined */
  }
  return status;
}

static bool check_ended(int status, td_error *err) {
  if (status == Z_STREAM_END)
    return true;
  if (status == Z_MEM_ERROR)
    return td_out_of_memory(err);
  if (status == Z_BUF_ERROR)
    return td_fail(err, TD_INVALID, "it is cut short");
  return td_fail(err, TD_INVALID, "it is not valid gzip or zlib data");
}

static bool replace(td_byte_buffer *buffer, td_byte_buffer *result, int status) {
  if (result->failed || !check_ended(status, result->err)) {
    td_byte_buffer_free(result);
    return false;
  }
  td_byte_buffer_free(buffer);
  *buffer = *result;
  return true;
}

bool td_decompress(td_byte_buffer *buffer) {
  td_byte_buffer result = {.limit = buffer->limit, .setting = buffer->setting, .err = buffer->err};
  z_stream stream = {0};
  int status = buffer->size ? inflateInit2(&stream, MAX_WBITS + EITHER_WRAPPER) : Z_BUF_ERROR;
  if (status == Z_OK)
    status = transform(&stream, true, buffer, &result);
  /* total_out starts again at each of several joined streams. If it is 0 though there is output,
   * then one stream was whole, and what failed is whatever came after it. */
  bool is_malformed = status != Z_STREAM_END && status != Z_MEM_ERROR && !result.failed;
  if (is_malformed && result.size > 0 && stream.total_out == 0) {
    td_fail(result.err, TD_INVALID, "there are stray bytes after its end");
    result.failed = true;
  }
  inflateEnd(&stream);
  return replace(buffer, &result, status) || td_wrap(buffer->err, "decompressing the body");
}

bool td_compress(td_byte_buffer *buffer, td_coding coding) {
  /* Clearing zlib's tables is most of the work for a small body, so those get small ones. */
  bool is_small = buffer->size < 1024;
  int window_bits = (is_small ? 10 : MAX_WBITS) + (coding == TD_GZIP ? GZIP_WRAPPER : 0);
  td_byte_buffer result = {.err = buffer->err};
  z_stream stream = {0};
  int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_bits, is_small ? 4 : 8,
                            Z_DEFAULT_STRATEGY);
  if (status == Z_OK)
    status = transform(&stream, false, buffer, &result);
  deflateEnd(&stream);
  return replace(buffer, &result, status);
}
