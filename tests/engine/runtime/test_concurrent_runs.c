/* Two large requests at once on an engine of many threads. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/runtime/engine.h"

enum { THREADS = 8, SEVERAL = 2, SIDE = 1024 };
static const uint64_t GIVE_UP_NS = 30000000000;

/* One long step with a task for each row, on any CPU. */
static const char sorting[] =
    "func.func @main(%x: tensor<1024x1024xi32>) -> tensor<1024x1024xi32> {\n"
    "  %y = \"stablehlo.sort\"(%x) ({\n"
    "  ^bb0(%a: tensor<i32>, %b: tensor<i32>):\n"
    "    %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "    stablehlo.return %less : tensor<i1>\n"
    "  }) {dimension = 1 : i64} : (tensor<1024x1024xi32>) -> tensor<1024x1024xi32>\n"
    "  return %y : tensor<1024x1024xi32>\n"
    "}";

typedef struct {
  td_job job;
  sem_t finished;
  td_model *model;
  td_tensor input, output;
  bool succeeded;
  struct {
    uint64_t start_ns, end_ns;
  } spans[THREADS]; /* of the sort, by thread; 0 for one that took no part */
} reported_run;

static void note_span(void *context, const td_step_report *step) {
  reported_run *run = context;
  if (strcmp(step->kernel, "sort") == 0) {
    run->spans[step->thread].start_ns = step->start_ns;
    run->spans[step->thread].end_ns = step->end_ns;
  }
}

static void *run_and_report(void *context) {
  reported_run *run = context;
  memset(run->spans, 0, sizeof run->spans);
  run->succeeded =
      td_model_run(run->model, &run->input, &run->output,
                   &(td_run_options){.on_step = note_span, .context = run}, &(td_error){0});
  return NULL;
}

static void run_both_from_outside(td_engine *engine, reported_run runs[2]) {
  (void)engine;
  pthread_t other;
  assert_int_equal(pthread_create(&other, NULL, run_and_report, &runs[1]), 0);
  run_and_report(&runs[0]);
  pthread_join(other, NULL);
}

static void run_job(td_job *job) {
  reported_run *run = (reported_run *)job;
  run_and_report(run);
  sem_post(&run->finished);
}

/* As the batcher runs submitted requests, which cannot report their steps. */
static void run_both_as_jobs(td_engine *engine, reported_run runs[2]) {
  for (size_t i = 0; i < 2; i++) {
    runs[i].job.run = run_job;
    td_pool_submit(engine->pool, &runs[i].job);
  }
  for (size_t i = 0; i < 2; i++)
    sem_wait(&runs[i].finished);
}

static size_t helpers_at(const reported_run *run, uint64_t moment_ns) {
  size_t helpers = 0;
  for (size_t thread = 1; thread < THREADS; thread++)
    helpers += run->spans[thread].start_ns <= moment_ns && moment_ns < run->spans[thread].end_ns;
  return helpers;
}

/* If there is such a moment, then the start of some helper's span is one. */
static bool both_had_several_helpers_at_one_moment(const reported_run runs[2]) {
  for (size_t i = 0; i < 2; i++)
    for (size_t thread = 1; thread < THREADS; thread++) {
      uint64_t moment_ns = runs[i].spans[thread].start_ns;
      if (helpers_at(&runs[0], moment_ns) >= SEVERAL && helpers_at(&runs[1], moment_ns) >= SEVERAL)
        return true;
    }
  return false;
}

/* Each row is a permutation of the SIDE numbers from lowest up. */
static void fill_input(reported_run *run, int32_t lowest) {
  assert_true(td_tensor_alloc(&run->input, &(td_type){TD_I32, 2, {SIDE, SIDE}}, &(td_error){0}));
  int32_t *elements = run->input.data;
  for (int32_t i = 0; i < SIDE * SIDE; i++)
    elements[i] = lowest + (i * 389 + i / SIDE) % SIDE;
}

static void check_and_free_output(reported_run *run, int32_t lowest) {
  assert_true(run->succeeded);
  const int32_t *elements = run->output.data;
  size_t wrong = 0;
  for (int32_t i = 0; i < SIDE * SIDE; i++)
    wrong += elements[i] != lowest + i % SIDE;
  assert_int_equal(wrong, 0);
  td_tensor_free(&run->output);
}

static void check_that_both_spread(void (*run_both)(td_engine *engine, reported_run runs[2])) {
  td_error err;
  td_engine *engine = td_engine_create(&(td_engine_options){.threads = THREADS}, &err);
  td_program *program = td_program_read(sorting, strlen(sorting), NULL, &err);
  assert_true(engine && program);
  td_model *model = td_model_create(engine, program, NULL, &err);
  assert_non_null(model);
  reported_run runs[2] = {{.model = model}, {.model = model}};
  for (int32_t i = 0; i < 2; i++) {
    sem_init(&runs[i].finished, 0, 0);
    fill_input(&runs[i], i * SIDE);
  }

  /* The system decides whether the runs overlap, so they are repeated until they do. */
  bool both_spread = false;
  for (uint64_t start_ns = td_now_ns(); !both_spread && td_now_ns() - start_ns < GIVE_UP_NS;) {
    run_both(engine, runs);
    check_and_free_output(&runs[0], 0);
    check_and_free_output(&runs[1], SIDE);
    both_spread = both_had_several_helpers_at_one_moment(runs);
  }
  assert_true(both_spread);

  td_tensor_free(&runs[0].input);
  td_tensor_free(&runs[1].input);
  td_model_destroy(model);
  td_engine_destroy(engine);
}

static void two_requests_from_outside_both_spread(void **state) {
  (void)state;
  check_that_both_spread(run_both_from_outside);
}

static void two_requests_on_the_pool_both_spread(void **state) {
  (void)state;
  check_that_both_spread(run_both_as_jobs);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(two_requests_from_outside_both_spread),
      cmocka_unit_test(two_requests_on_the_pool_both_spread),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
