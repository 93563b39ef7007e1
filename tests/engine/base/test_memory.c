/* The budget, blobs, arenas and the hash table that lives in one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdalign.h>
#include <string.h>

#include "engine/base/common.h"
#include "engine/base/hash.h"
#include "model_store/setting_flags.h"

static td_error err;

static int nothing_is_left(void **state) {
  (void)state;
  td_memory_set_budget(0);
  return td_memory_in_use() != 0;
}

static void allocations_are_aligned_and_counted(void **state) {
  (void)state;
  static const size_t sizes[] = {0, 1, 63, 4096, 3 << 20};
  for (size_t i = 0; i < TD_COUNT_OF(sizes); i++) {
    void *memory = td_memory_alloc(sizes[i], &err);
    assert_non_null(memory);
    assert_int_equal((uintptr_t)memory % TD_ALIGNMENT, 0);
    assert_in_range(td_memory_in_use(), sizes[i], sizes[i] + 256);
    memset(memory, 1, sizes[i]);
    td_memory_free(memory);
  }
}

static void the_budget_refuses_by_name(void **state) {
  (void)state;
  td_memory_set_budget(10000);
  void *first = td_memory_alloc(6000, &err);
  assert_non_null(first);
  assert_null(td_memory_alloc(6000, &err));
  assert_int_equal(err.status, TD_NO_MEMORY);
  assert_non_null(strstr(td_with_flag(&err).message, "--memory-budget"));
  td_memory_free(first);
  void *second = td_memory_alloc(6000, &err);
  assert_non_null(second);
  td_memory_free(second);
}

static void huge_sizes_do_not_wrap(void **state) {
  (void)state;
  td_arena arena = {0};
  td_memory_set_budget(SIZE_MAX);
  assert_null(td_memory_alloc(SIZE_MAX - 8, &err));
  assert_null(td_blob_create(SIZE_MAX - 8, &err));
  assert_null(td_arena_alloc(&arena, SIZE_MAX / 8 + 2, 8, &err));
}

static void a_blob_lasts_until_its_last_holder_goes(void **state) {
  (void)state;
  td_arena arena = {0};
  td_blob *blob = td_blob_create(1 << 20, &err);
  assert_true(td_arena_hold(&arena, blob, &err));
  uint64_t id = blob->id;
  td_blob_release(blob);
  assert_true(td_memory_in_use() > 1 << 20);
  td_arena_free(&arena);
  blob = td_blob_create(1 << 20, &err);
  assert_int_not_equal(blob->id, id);
  td_blob_release(blob);
}

static void arena_pieces_are_zeroed_and_apart(void **state) {
  (void)state;
  td_arena arena = {0};
  TD_LIST(uint8_t *) pieces = {0};
  for (size_t i = 0; i < 250; i++) {
    uint8_t *piece = TD_NEW(&arena, uint8_t, i * i + 1, &err);
    assert_int_equal((uintptr_t)piece % alignof(max_align_t), 0);
    assert_int_equal(piece[0] | piece[i * i], 0);
    memset(piece, (int)i + 1, i * i + 1);
    assert_true(TD_PUSH(&arena, &pieces, piece, &err));
  }
  for (size_t i = 0; i < pieces.count; i++)
    assert_true(pieces.items[i][0] == i + 1 && pieces.items[i][i * i] == i + 1);
  assert_string_equal(td_arena_copy(&arena, "abcdef", 3, &err), "abc");
  td_arena_free(&arena);
}

static void the_table_finds_what_was_put(void **state) {
  (void)state;
  static size_t keys[5000];
  td_arena arena = {0};
  td_table table = {0};
  assert_null(td_table_get(&table, "", 0));
  for (size_t i = 0; i < TD_COUNT_OF(keys); i++) {
    keys[i] = i << 20;
    assert_true(td_table_put(&table, &arena, &keys[i], sizeof *keys, &keys[i], &err));
  }
  for (size_t i = 0; i < TD_COUNT_OF(keys); i++) {
    assert_ptr_equal(td_table_get(&table, &(size_t){i << 20}, sizeof *keys), &keys[i]);
    assert_null(td_table_get(&table, &(size_t){(i << 20) + 1}, sizeof *keys));
  }
  assert_null(td_table_get(&table, keys, sizeof *keys - 1)); /* a prefix of a key */
  assert_true(td_table_put(&table, &arena, keys, sizeof *keys, &table, &err));
  assert_ptr_equal(td_table_get(&table, keys, sizeof *keys), &table);
  assert_int_equal(table.count, TD_COUNT_OF(keys));
  td_arena_free(&arena);
}

static td_fingerprint fingerprint_of(const char *first, const char *second) {
  td_fingerprint fingerprint = {0};
  td_fingerprint_add_bytes(&fingerprint, first, strlen(first));
  td_fingerprint_add_bytes(&fingerprint, second, strlen(second));
  return fingerprint;
}

static void fingerprints_see_order_and_boundaries(void **state) {
  (void)state;
  assert_true(td_fingerprint_equal(fingerprint_of("ab", "c"), fingerprint_of("ab", "c")));
  assert_false(td_fingerprint_equal(fingerprint_of("ab", "c"), fingerprint_of("c", "ab")));
  assert_false(td_fingerprint_equal(fingerprint_of("ab", "c"), fingerprint_of("a", "bc")));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(allocations_are_aligned_and_counted, nothing_is_left),
      cmocka_unit_test_teardown(the_budget_refuses_by_name, nothing_is_left),
      cmocka_unit_test_teardown(huge_sizes_do_not_wrap, nothing_is_left),
      cmocka_unit_test_teardown(a_blob_lasts_until_its_last_holder_goes, nothing_is_left),
      cmocka_unit_test_teardown(arena_pieces_are_zeroed_and_apart, nothing_is_left),
      cmocka_unit_test_teardown(the_table_finds_what_was_put, nothing_is_left),
      cmocka_unit_test(fingerprints_see_order_and_boundaries),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
