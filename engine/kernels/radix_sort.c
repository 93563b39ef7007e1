#include "engine/kernels/radix_sort.h"

static size_t bucket_of(td_sort_entry entry, int byte) {
  uint32_t unsigned_key = (uint32_t)entry.key ^ (UINT32_C(1) << 31);
  return (unsigned_key >> (8 * byte)) % TD_BUCKETS;
}

void td_count_buckets(const td_sort_entry *entries, size_t count, int byte, td_buckets *sizes) {
  *sizes = (td_buckets){0};
  for (size_t i = 0; i < count; i++)
    sizes->at[bucket_of(entries[i], byte)]++;
}

bool td_place_buckets(td_buckets *parts, size_t part_count, size_t entry_count) {
  uint32_t next = 0;
  for (size_t bucket = 0; bucket < TD_BUCKETS; bucket++) {
    uint32_t first = next;
    for (size_t part = 0; part < part_count; part++) {
      uint32_t size = parts[part].at[bucket];
      parts[part].at[bucket] = next;
      next += size;
    }
    if (next - first == entry_count)
      return false;
  }
  return true;
}

void td_fill_buckets(const td_sort_entry *entries, size_t count, int byte, td_buckets *starts,
                     td_sort_entry *sorted) {
  for (size_t i = 0; i < count; i++) {
    td_sort_entry entry = entries[i];
    sorted[starts->at[bucket_of(entry, byte)]++] = entry;
  }
}

void td_sort_by_key(const td_kernels *kernels, td_sort_list *list) {
  if (list->count <= TD_FEW_ENTRIES) {
    kernels->reductions->sort_few(list->entries, list->count, list->spare);
    td_exchange_with_spare(list);
    return;
  }
  td_buckets buckets[TD_KEY_BYTES] = {0};
  for (size_t i = 0; i < list->count; i++) {
    td_sort_entry entry = list->entries[i];
    buckets[0].at[bucket_of(entry, 0)]++;
    buckets[1].at[bucket_of(entry, 1)]++;
    buckets[2].at[bucket_of(entry, 2)]++;
    buckets[3].at[bucket_of(entry, 3)]++;
  }
  for (int byte = 0; byte < TD_KEY_BYTES; byte++)
    if (td_place_buckets(&buckets[byte], 1, list->count)) {
      td_fill_buckets(list->entries, list->count, byte, &buckets[byte], list->spare);
      td_exchange_with_spare(list);
    }
}
