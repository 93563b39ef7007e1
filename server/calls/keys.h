/* One kind of key that callers send: API keys, or admin keys. Only the loop's thread uses them. */
#ifndef TD_SERVER_CALLS_KEYS_H
#define TD_SERVER_CALLS_KEYS_H

#include "engine/base/arena.h"
#include "model_store/signatures/digest.h"

/* Start from {path, variable}, which are borrowed. */
typedef struct {
  const char *path; /* of a file with a key on each line; may be NULL */
  const char *variable;
  /* Only the keys' digests are kept: being of one length, they compare in constant time. */
  TD_LIST(td_digest) digests;
  td_arena arena;
} td_keys;

/* Replaces the keys with those of the file and the variable, or on failure changes nothing. Either
 * source is an error if it is there but has no key, since that would leave the server open. */
TD_NODISCARD bool td_keys_read(td_keys *keys, td_error *err);
void td_keys_free(td_keys *keys);

bool td_keys_hold(const td_keys *keys, const char *key, size_t length);

#endif
