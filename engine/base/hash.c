/* Fingerprints made with SplitMix64's mixing function, and a table with linear probing. */
#include "engine/base/hash.h"

#include <string.h>

#include "engine/base/common.h"

struct td_table_entry {
  const void *key; /* NULL in a free slot */
  size_t key_size;
  uint64_t hash;
  void *value;
};

/* A bijection in which every bit of the result depends on every bit of the word. */
static uint64_t scramble(uint64_t word) {
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

void td_fingerprint_add(td_fingerprint *fingerprint, uint64_t word) {
  uint64_t high = scramble((fingerprint->high ^ word) + 0x9e3779b97f4a7c15) + fingerprint->low;
  fingerprint->low = scramble(high) + fingerprint->high;
  fingerprint->high = high;
}

void td_fingerprint_add_bytes(td_fingerprint *fingerprint, const void *bytes, size_t size) {
  td_fingerprint_add(fingerprint, size);
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + at, td_min(sizeof word, size - at));
    td_fingerprint_add(fingerprint, word);
  }
}

td_fingerprint td_fingerprint_of_file(const void *bytes, size_t size) {
  /* Each step waits for the one before it, so the CPU is given several chains to overlap. */
  enum { CHAINS = 8 };
  td_fingerprint chains[CHAINS] = {0}, whole = {0};
  uint64_t words[CHAINS];
  size_t at = 0;
  for (; size - at >= sizeof words; at += sizeof words) {
    memcpy(words, (const char *)bytes + at, sizeof words);
    for (size_t i = 0; i < CHAINS; i++)
      td_fingerprint_add(&chains[i], words[i]);
  }
  td_fingerprint_add_bytes(&whole, chains, sizeof chains);
  td_fingerprint_add_bytes(&whole, (const char *)bytes + at, size - at);
  return whole;
}

static struct td_table_entry make_entry(const void *key, size_t key_size, void *value) {
  td_fingerprint fingerprint = {0};
  td_fingerprint_add_bytes(&fingerprint, key, key_size);
  return (struct td_table_entry){key, key_size, fingerprint.low, value};
}

/* The slot that holds wanted's key, or the free one where it belongs. */
static struct td_table_entry *find_slot(const td_table *table,
                                        const struct td_table_entry *wanted) {
  for (size_t i = wanted->hash;; i++) {
    struct td_table_entry *slot = &table->entries[i & (table->capacity - 1)];
    if (!slot->key || (slot->hash == wanted->hash && slot->key_size == wanted->key_size &&
                       memcmp(slot->key, wanted->key, wanted->key_size) == 0))
      return slot;
  }
}

void *td_table_get(const td_table *table, const void *key, size_t key_size) {
  struct td_table_entry wanted = make_entry(key, key_size, NULL);
  return table->count ? find_slot(table, &wanted)->value : NULL;
}

static bool grow(td_table *table, td_arena *arena, td_error *err) {
  td_table grown = {.count = table->count, .capacity = td_max(2 * table->capacity, 8)};
  grown.entries = TD_NEW(arena, struct td_table_entry, grown.capacity, err);
  if (!grown.entries)
    return false;
  for (size_t i = 0; i < table->capacity; i++)
    if (table->entries[i].key)
      *find_slot(&grown, &table->entries[i]) = table->entries[i];
  *table = grown;
  return true;
}

bool td_table_put(td_table *table, td_arena *arena, const void *key, size_t key_size, void *value,
                  td_error *err) {
  if (4 * table->count >= 3 * table->capacity && !grow(table, arena, err))
    return false;
  struct td_table_entry entry = make_entry(key, key_size, value);
  struct td_table_entry *slot = find_slot(table, &entry);
  table->count += !slot->key;
  *slot = entry;
  return true;
}
