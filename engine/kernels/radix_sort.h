/* Stable sorting of entries by their keys, a byte at a time from the lowest. Sorting by one key
 * after another, from the least significant, gives their lexicographic order.
 *
 * Threads: the functions touch only their arguments.
 */
#ifndef TD_KERNELS_RADIX_SORT_H
#define TD_KERNELS_RADIX_SORT_H

#include "engine/kernels/reduction_kernels.h"

/* Entries, and as much room again. Sorting may exchange the two. There are under 2^32. */
typedef struct {
  td_sort_entry *entries, *spare;
  size_t count;
} td_sort_list;

static inline void td_exchange_with_spare(td_sort_list *list) {
  *list = (td_sort_list){list->spare, list->entries, list->count};
}

void td_sort_by_key(const td_kernels *kernels, td_sort_list *list);

/* ---- The stages of one pass, for threads that each take a part of a long list ---------------- */

enum { TD_KEY_BYTES = sizeof(int32_t), TD_BUCKETS = 256 };

typedef struct {
  uint32_t at[TD_BUCKETS];
} td_buckets;

void td_count_buckets(const td_sort_entry *entries, size_t count, int byte, td_buckets *sizes);

/* Turns the sizes of each part's buckets into their starts. Returns false if all the entries fall
 * into one bucket, so that the pass would change nothing. */
bool td_place_buckets(td_buckets *parts, size_t part_count, size_t entry_count);

/* Uses up the starts. */
void td_fill_buckets(const td_sort_entry *entries, size_t count, int byte, td_buckets *starts,
                     td_sort_entry *sorted);

#endif
