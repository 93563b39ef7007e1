/* The choice between one thread and several, on made-up times. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/runtime/solo.h"

enum { RUNS = 10000, US = 1000 };

typedef struct {
  td_solo_choice choice;
  size_t threads;
  uint64_t now_ns;
} machine;

static size_t count_solo_runs(machine *m, size_t runs, uint64_t solo_ns, uint64_t helped_ns) {
  size_t count = 0;
  for (size_t i = 0; i < runs; i++) {
    bool is_solo = m->choice.is_solo;
    uint64_t elapsed_ns = is_solo ? solo_ns : helped_ns;
    m->now_ns += elapsed_ns;
    td_note_solo_time(&m->choice, is_solo, elapsed_ns, m->threads, m->now_ns);
    count += is_solo;
  }
  return count;
}

static void the_faster_way_is_followed_as_it_changes(void **state) {
  (void)state;
  machine m = {.threads = 2};
  assert_in_range(count_solo_runs(&m, RUNS, 500 * US, 300 * US), 1, RUNS / 200);
  assert_in_range(count_solo_runs(&m, RUNS, 500 * US, 800 * US), RUNS * 95 / 100, RUNS - 1);
  count_solo_runs(&m, 200, 500 * US, 300 * US);
  assert_in_range(count_solo_runs(&m, RUNS, 500 * US, 300 * US), 1, RUNS / 200);
}

static void a_choice_does_not_outlast_a_pause(void **state) {
  (void)state;
  machine m = {.threads = 2};
  count_solo_runs(&m, 20, 500 * US, 800 * US);
  assert_true(m.choice.is_solo);
  m.now_ns += UINT64_C(60000000000);
  assert_in_range(count_solo_runs(&m, 100, 500 * US, 300 * US), 1, 4);
}

static void no_run_is_tried_solo_that_could_then_take_long(void **state) {
  (void)state;
  assert_int_equal(count_solo_runs(&(machine){.threads = 2}, RUNS, US, 20000 * US), 0);
  assert_int_equal(count_solo_runs(&(machine){.threads = 64}, RUNS, US, 1000 * US), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_faster_way_is_followed_as_it_changes),
      cmocka_unit_test(a_choice_does_not_outlast_a_pause),
      cmocka_unit_test(no_run_is_tried_solo_that_could_then_take_long),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
