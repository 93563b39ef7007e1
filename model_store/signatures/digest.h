/* SHA-256 digests. Callable from any thread. */
#ifndef TD_MODEL_STORE_SIGNATURES_DIGEST_H
#define TD_MODEL_STORE_SIGNATURES_DIGEST_H

#include "engine/formats/file.h"
#include "model_store/disk/folder.h"

enum { TD_DIGEST_SIZE = 32 };

typedef struct {
  unsigned char bytes[TD_DIGEST_SIZE];
} td_digest;

typedef struct {
  char text[2 * TD_DIGEST_SIZE + 1];
} td_digest_text;

td_digest td_digest_of(const void *bytes, size_t size);
td_digest_text td_digest_hex(const td_digest *digest);
bool td_digest_parse(const char *hex, td_digest *digest);

/* As td_digest_of, for a large file that a load has read. It fails if the load must give way. */
TD_NODISCARD bool td_digest_bytes(td_bytes bytes, td_digest *digest, td_error *err);

/* Hashes a file piece by piece, and fails if it is no longer the one that was listed. Between
 * pieces it gives up if is_wanted, which may be NULL, returns false. */
TD_NODISCARD bool td_digest_file(const td_entry *file, bool (*is_wanted)(void *context),
                                 void *context, td_digest *digest, td_error *err);

#endif
