#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "client/report.h"

enum { MILLISECOND = 1000000 };

typedef struct {
  char *text;
  size_t size;
  FILE *out;
} capture;

static FILE *start(capture *c) {
  return c->out = open_memstream(&c->text, &c->size);
}

static void expect(capture *c, const char *text) {
  fclose(c->out);
  assert_string_equal(c->text, text);
  free(c->text);
}

/* Frames of 1, 2, ..., 1,000 ms on two threads, in 250.25 s. */
static td_measurement known_run(void) {
  td_measurement run = {.workload.threads = 2, .run_ns = UINT64_C(250250) * MILLISECOND};
  for (uint64_t i = 0; i < 1000; i++)
    td_latency_add(&run.latency, (i * 7 % 1000 + 1) * MILLISECOND);
  return run;
}

static void the_summary_of_known_samples(void **state) {
  (void)state;
  static const char expected[] = "\nRunning condition:\n"
                                 "  Thread number is: 2\n"
                                 "  Frame count   is: 1000\n"
                                 "  Program run time: 250250.000 ms\n"
                                 "Perf result:\n"
                                 "  Frame totally latency is: 500500.000 ms\n"
                                 "  Average    latency    is: 500.500 ms\n"
                                 "  Frame      rate       is: 3.996 FPS\n";
  td_measurement run = known_run();
  capture c;
  td_report_summary(&run, start(&c));
  fflush(c.out);
  c.text[td_min(c.size, sizeof expected - 1)] = '\0';
  assert_string_equal(c.text, expected);
  fclose(c.out);
  free(c.text);
}

static void the_percentiles_of_known_samples(void **state) {
  (void)state;
  static const struct {
    const char *key;
    double value, tolerance;
  } expected[] = {{"min", 1, 0},        {"max", 1000, 0},    {"average", 500.5, 0},
                  {"p50", 500, 0.016},  {"p90", 900, 0.016}, {"p99", 990, 0.016},
                  {"p99.9", 999, 0.016}};
  td_measurement run = known_run();
  cJSON *report = cJSON_CreateObject();
  td_report_to_json("m", &run, report);
  const cJSON *latency = cJSON_GetObjectItem(report, "latency_ms");
  for (size_t i = 0; i < TD_COUNT_OF(expected); i++)
    assert_float_equal(cJSON_GetObjectItem(latency, expected[i].key)->valuedouble,
                       expected[i].value, expected[i].value * expected[i].tolerance);
  cJSON_Delete(report);
}

static void profiler_csv(void **state) {
  (void)state;
  td_measurement run = known_run();
  capture c;
  td_report_profiler_csv("-a,\"b\"", &run, start(&c));
  expect(&c, "ucp_version," TD_VERSION "\nrunning_condition\nthread_num,2\ncore_id,0\n"
             "frame_count,1000\nrun_time,250250.000000\nmodel_name,\"'-a,\"\"b\"\"\"\n\n"
             "perf_result\naverage_latency,500.500000\nFPS,3.996004\n\n");
}

/* Frame i takes i ms, one after another. */
static void feed(td_frame_lines lines, uint64_t frames) {
  for (uint64_t i = 1; i <= frames; i++)
    if (td_frame_lines_add(&lines, i * MILLISECOND, i * (i + 1) / 2 * MILLISECOND))
      td_frame_lines_print(&lines);
  td_frame_lines_finish(&lines);
}

#define LINE(count, average, max, min, rate)                                              \
  "Frame count: " #count ",  Thread Average: " #average " ms,  thread max latency: " #max \
  " ms,  thread min latency: " #min " ms,  FPS: " #rate "\n"

static void frame_lines_are_cumulative_unless_there_is_a_cycle(void **state) {
  (void)state;
  capture c;
  feed((td_frame_lines){.out = start(&c)}, 3);
  expect(&c, LINE(3, 2.000000, 3.000000, 1.000000, 500.000000));
  feed((td_frame_lines){.out = start(&c)}, 401);
  expect(&c, LINE(200, 100.500000, 200.000000, 1.000000, 9.950249)
                 LINE(400, 200.500000, 400.000000, 1.000000, 4.987531));
  feed((td_frame_lines){.out = start(&c), .cycle = 3}, 6);
  expect(&c, LINE(3, 2.000000, 3.000000, 1.000000, 500.000000)
                 LINE(6, 5.000000, 6.000000, 4.000000, 200.000000));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_summary_of_known_samples),
      cmocka_unit_test(the_percentiles_of_known_samples),
      cmocka_unit_test(profiler_csv),
      cmocka_unit_test(frame_lines_are_cumulative_unless_there_is_a_cycle),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
