#include "model_store/signatures/digest.h"

#include <mbedtls/md.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/budget.h"
#include "engine/base/error.h"

enum { PIECE_SIZE = 32 << 10 };

/* Hashing with this cannot fail. mbedTLS's results are there for hardware back ends. */
static const mbedtls_md_info_t *sha256(void) {
  return mbedtls_md_info_from_type(MBEDTLS_MD_SHA256);
}

td_digest td_digest_of(const void *bytes, size_t size) {
  td_digest digest;
  (void)mbedtls_md(sha256(), bytes, size, digest.bytes);
  return digest;
}

td_digest_text td_digest_hex(const td_digest *digest) {
  td_digest_text hex;
  for (size_t i = 0; i < TD_DIGEST_SIZE; i++)
    snprintf(hex.text + 2 * i, 3, "%02x", digest->bytes[i]);
  return hex;
}

bool td_digest_parse(const char *hex, td_digest *digest) {
  if (strspn(hex, "0123456789abcdefABCDEF") != 2 * TD_DIGEST_SIZE || hex[2 * TD_DIGEST_SIZE])
    return false;
  for (size_t i = 0; i < TD_DIGEST_SIZE; i++)
    digest->bytes[i] = (unsigned char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
  return true;
}

/* Stops early at an error, or once is_wanted returns false. */
static bool hash_stream(FILE *stream, bool (*is_wanted)(void *context), void *context,
                        td_digest *digest, td_error *err) {
  mbedtls_md_context_t hash;
  mbedtls_md_init(&hash);
  if (mbedtls_md_setup(&hash, sha256(), false) != 0)
    return td_out_of_memory(err);
  (void)mbedtls_md_starts(&hash);
  unsigned char piece[PIECE_SIZE];
  bool ok = true;
  while (ok && !feof(stream) && !ferror(stream) && (!is_wanted || is_wanted(context))) {
    (void)mbedtls_md_update(&hash, piece, fread(piece, 1, sizeof piece, stream));
    ok = td_budget_check_load(err);
  }
  (void)mbedtls_md_finish(&hash, digest->bytes);
  mbedtls_md_free(&hash);
  return ok;
}

bool td_digest_bytes(td_bytes bytes, td_digest *digest, td_error *err) {
  FILE *stream = fmemopen(bytes.data, bytes.size, "r");
  if (!stream)
    return td_out_of_memory(err);
  bool ok = hash_stream(stream, NULL, NULL, digest, err);
  fclose(stream);
  return ok;
}

static bool check_read_whole(FILE *stream, const td_entry *file, td_error *err) {
  struct stat status;
  if (ferror(stream) || fstat(fileno(stream), &status) != 0)
    return td_file_fail(err, file->path);
  return (feof(stream) && td_fingerprint_equal(td_file_stamp(&status), file->stamp)) ||
         td_fail(err, TD_CANCELLED, "%s changed while it was being read", file->path);
}

bool td_digest_file(const td_entry *file, bool (*is_wanted)(void *context), void *context,
                    td_digest *digest, td_error *err) {
  FILE *stream = fopen(file->path, "re");
  if (!stream)
    return td_file_fail(err, file->path);
  bool ok =
      hash_stream(stream, is_wanted, context, digest, err) && check_read_whole(stream, file, err);
  fclose(stream);
  return ok;
}
