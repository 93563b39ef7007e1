/* A model's folded and packed constants, by the fingerprint of their expressions. Plans for other
 * shapes find them here, and so share one copy.
 *
 * Ownership: the cache holds only what the running compile has found or added. Otherwise its
 * references are weak, so a constant is freed with the last plan that holds it.
 *
 * Threads: one thread uses the cache at a time. Any other may release its blobs meanwhile. */
#ifndef TD_RUNTIME_CONSTANTS_H
#define TD_RUNTIME_CONSTANTS_H

#include "engine/base/hash.h"

/* A zeroed struct is an empty cache. */
typedef struct {
  td_arena arena;
  td_table by_key;
  TD_LIST(struct td_cached_constant *) entries;
} td_constants;

#define TD_ANY_SIZE SIZE_MAX

/* NULL, or borrowed until the next trim. */
td_blob *td_constants_find(td_constants *cache, td_fingerprint key, size_t size);

/* Takes a reference of its own, until the next trim. */
TD_NODISCARD bool td_constants_add(td_constants *cache, td_fingerprint key, td_blob *blob,
                                   td_error *err);

/* Ends a compile, and so frees the constants that no plan holds. */
void td_constants_trim(td_constants *cache);

void td_constants_free(td_constants *cache);

#endif
