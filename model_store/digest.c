#include "model_store/digest.h"

#include <mbedtls/sha256.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"

enum { PIECE_SIZE = 32 << 10 };

/* mbedTLS's own SHA-256 cannot fail; its results are there for hardware back ends. */

td_digest td_digest_of(const void *bytes, size_t size) {
  td_digest digest;
  (void)mbedtls_sha256_ret(bytes, size, digest.bytes, false);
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

bool td_digest_file(const td_entry *file, bool (*is_wanted)(void *context), void *context,
                    td_digest *digest, td_error *err) {
  FILE *stream = fopen(file->path, "re");
  if (!stream)
    return td_file_fail(err, file->path);
  mbedtls_sha256_context hash;
  mbedtls_sha256_init(&hash);
  (void)mbedtls_sha256_starts_ret(&hash, false);
  unsigned char piece[PIECE_SIZE];
  while (!feof(stream) && !ferror(stream) && (!is_wanted || is_wanted(context)))
    (void)mbedtls_sha256_update_ret(&hash, piece, fread(piece, 1, sizeof piece, stream));
  (void)mbedtls_sha256_finish_ret(&hash, digest->bytes);

  struct stat status;
  bool ok = false;
  if (ferror(stream) || fstat(fileno(stream), &status) != 0)
    td_file_fail(err, file->path);
  else
    ok = (feof(stream) && td_fingerprint_equal(td_file_stamp(&status), file->stamp)) ||
         td_fail(err, TD_CANCELLED, "%s changed while it was being read", file->path);
  fclose(stream);
  return ok;
}
