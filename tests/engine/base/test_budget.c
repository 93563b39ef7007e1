/* Who gives way when the budget is full: caches, then loads. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "engine/base/budget.h"
#include "engine/base/common.h"

static const size_t unit = 1 << 20;
static td_error err;

/* Holds one item of one unit, until that is evicted. */
typedef struct {
  td_cache cache;
  uint64_t used_ns; /* UINT64_MAX once it is empty */
} toy_cache;

static toy_cache toys[3];

static bool is_full(const toy_cache *toy) {
  return toy->used_ns != UINT64_MAX;
}

static size_t idle_bytes(td_cache *cache) {
  return is_full((toy_cache *)cache) ? unit : 0;
}

static uint64_t oldest_use_ns(td_cache *cache) {
  return ((toy_cache *)cache)->used_ns;
}

static void evict_oldest(td_cache *cache) {
  ((toy_cache *)cache)->used_ns = UINT64_MAX;
  td_budget_refund(unit);
}

/* Of a budget of four units, an old plan, a newer plan and a still newer workspace take three. */
static int set_up(void **state) {
  (void)state;
  static const td_cache_methods methods = {idle_bytes, oldest_use_ns, evict_oldest, NULL};
  td_memory_set_budget(4 * unit);
  for (size_t i = 0; i < TD_COUNT_OF(toys); i++) {
    td_cached kind = i < 2 ? TD_CACHED_PLAN : TD_CACHED_WORKSPACE;
    toys[i] = (toy_cache){{.methods = &methods, .kind = kind}, .used_ns = i + 1};
    td_cache_register(&toys[i].cache);
  }
  return !td_budget_charge(3 * unit, &err);
}

static int tear_down(void **state) {
  (void)state;
  for (size_t i = 0; i < TD_COUNT_OF(toys); i++)
    td_cache_unregister(&toys[i].cache);
  td_budget_refund(td_memory_in_use());
  return 0;
}

static void workspaces_go_first_and_then_the_oldest_plan(void **state) {
  (void)state;
  assert_int_equal(td_budget_available(), 4 * unit);
  assert_true(td_budget_charge(2 * unit, &err));
  assert_true(is_full(&toys[0]) && is_full(&toys[1]) && !is_full(&toys[2]));
  assert_true(td_budget_charge(1, &err));
  assert_true(!is_full(&toys[0]) && is_full(&toys[1]));
}

static void a_charge_that_cannot_fit_evicts_nothing(void **state) {
  (void)state;
  assert_true(td_budget_charge(1, &err));
  assert_false(td_budget_charge(4 * unit, &err));
  assert_int_equal(td_memory_in_use(), 3 * unit + 1);
}

static void an_overdraft_is_small_and_comes_after_evictions(void **state) {
  (void)state;
  td_budget_allow_overdraft(true);
  assert_true(td_budget_charge(unit + 1, &err));
  assert_true(td_memory_in_use() <= 4 * unit);
  assert_true(td_budget_charge(3 * unit - 1, &err));
  assert_true(td_budget_charge(1000, &err));
  assert_false(td_budget_charge(unit, &err));
  td_budget_allow_overdraft(false);
  assert_false(td_budget_charge(1, &err));
}

static void a_load_spares_what_a_request_has_just_used(void **state) {
  (void)state;
  toys[2].used_ns = td_now_ns() + UINT64_C(1000000000000); /* so that it stays recent */
  td_budget_begin_load();
  assert_true(td_budget_charge(3 * unit, &err));
  td_budget_end_load();
  assert_true(!is_full(&toys[0]) && !is_full(&toys[1]) && is_full(&toys[2]));
}

static sem_t has_loaded;

/* Holds three units until it is asked to give way. */
static void *load_until_asked(void *argument) {
  td_error *outcome = argument;
  td_budget_begin_load();
  bool is_charged = td_budget_charge(3 * unit, outcome);
  sem_post(&has_loaded);
  while (is_charged && td_budget_charge(0, outcome))
    usleep(100);
  td_budget_refund(is_charged ? 3 * unit : 0);
  td_budget_end_load();
  return NULL;
}

static void a_load_gives_way_to_a_request_that_then_fits(void **state) {
  (void)state;
  td_error outcome;
  pthread_t thread;
  assert_int_equal(sem_init(&has_loaded, 0, 0), 0);
  assert_int_equal(pthread_create(&thread, NULL, load_until_asked, &outcome), 0);
  sem_wait(&has_loaded);
  assert_false(td_budget_charge(5 * unit, &err));
  assert_int_equal(td_memory_in_use(), 4 * unit);
  assert_true(td_budget_charge(2 * unit, &err));
  pthread_join(thread, NULL);
  assert_int_equal(outcome.status, TD_NO_MEMORY);
  assert_non_null(strstr(outcome.message, "beside the requests"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(workspaces_go_first_and_then_the_oldest_plan),
      TEST(a_charge_that_cannot_fit_evicts_nothing),
      TEST(an_overdraft_is_small_and_comes_after_evictions),
      TEST(a_load_spares_what_a_request_has_just_used),
      TEST(a_load_gives_way_to_a_request_that_then_fits),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
