/* The arithmetic of profiles, on known samples and an invented clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/profile/step_table.h"
#include "server/calls/statistics.h"
#include "server/http/operation/profile.h"

static const uint64_t millisecond = 1000000;
static const uint64_t second = 1000000000;

static void add(td_statistics *statistics, uint64_t end_ns, uint64_t latency_ns, size_t batch) {
  td_statistics_add_success(
      statistics, &(td_sample){end_ns - latency_ns, end_ns, .rows = 1, .batch_rows = batch});
}

static double number_in(const cJSON *profile, const char *object, const char *key) {
  return cJSON_GetNumberValue(cJSON_GetObjectItem(cJSON_GetObjectItem(profile, object), key));
}

static void profiles_known_samples(void **state) {
  (void)state;
  td_statistics *statistics = td_statistics_create(0);
  for (uint64_t i = 1; i <= 1000; i++)
    add(statistics, 2 * second, i * millisecond, i % 100 ? 0 : 100);
  td_traffic traffic;
  td_statistics_total(statistics, &traffic);
  cJSON *profile = cJSON_CreateObject();
  td_traffic_to_profile(&traffic, "m", 1, 4 * second, profile);
  assert_float_equal(number_in(profile, "perf_result", "FPS"), 250, 1e-6);
  assert_float_equal(number_in(profile, "perf_result", "average_latency"), 500.5, 1e-6);
  assert_float_equal(number_in(profile, "percentiles", "p50"), 500, 500 * 0.016);
  assert_float_equal(number_in(profile, "percentiles", "p90"), 900, 900 * 0.016);
  assert_float_equal(number_in(profile, "percentiles", "p99.9"), 999, 999 * 0.016);
  assert_int_equal(traffic.executions, 10);
  assert_int_equal(traffic.batches[TD_EXACT_BATCH_SIZES].count, 10);
  assert_int_equal(td_batch_size_at(TD_EXACT_BATCH_SIZES), 128);
  cJSON_Delete(profile);
  td_statistics_destroy(statistics);
}

static void the_recent_window_forgets_and_the_total_does_not(void **state) {
  (void)state;
  td_statistics *statistics = td_statistics_create(0);
  for (uint64_t i = 1; i <= 125; i++)
    add(statistics, i * second, millisecond, 1);
  td_traffic traffic;
  assert_int_equal(td_statistics_recent(statistics, 125 * second, &traffic), 55 * second);
  assert_int_equal(traffic.rows, 56);
  td_statistics_recent(statistics, 100000 * second, &traffic);
  assert_int_equal(traffic.rows, 0);
  td_statistics_total(statistics, &traffic);
  assert_int_equal(traffic.rows, 125);
  td_statistics_destroy(statistics);
}

static void steps_add_up_and_survive_json(void **state) {
  (void)state;
  td_step_table table = {0};
  const uint64_t step_ns[] = {1 * millisecond, 3 * millisecond};
  for (size_t i = 0; i < 6; i++) { /* two runs of two steps, and a helping thread's reports */
    td_step_report step = {.index = i % 2,
                           .op = "op",
                           .location = {7, 1},
                           .kernel = "gemm",
                           .flops = 6e6,
                           .thread = i / 4,
                           .end_ns = step_ns[i % 2]};
    td_step_table_record(&table, &step);
  }
  cJSON *object = cJSON_CreateObject();
  td_step_table_to_json(&table, object);
  char *text = cJSON_Print(object);
  cJSON *parsed = cJSON_Parse(text);
  td_step_table copy = {0};
  td_error err;
  assert_true(td_step_table_from_json(&copy, cJSON_GetObjectItem(parsed, "steps"), &err));
  td_step_rates rates = td_step_row_rates(&copy.rows.items[1], td_step_table_total_ms(&copy));
  assert_float_equal(rates.average_ms, 3, 1e-6);
  assert_float_equal(rates.share, 0.75, 1e-6);
  assert_float_equal(rates.gflops_per_second, 2, 1e-6);
  cJSON_free(text);
  cJSON_Delete(parsed);
  cJSON_Delete(object);
  td_step_table_free(&table);
  td_step_table_free(&copy);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(profiles_known_samples),
      cmocka_unit_test(the_recent_window_forgets_and_the_total_does_not),
      cmocka_unit_test(steps_add_up_and_survive_json),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
