/* A call to LAPACK can pause, move to another thread, and be left at its deadline. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/graph/evaluate.h"
#include "engine/graph/routines/routines.h"

enum { ROWS = 160, JOBS = 5 };

/* The eigenvalues of one fixed matrix. */
typedef struct {
  td_job job;
  const td_graph *graph;
  td_deadline deadline;
  sem_t *done;
  td_tensor values;
  td_error err;
  bool ok;
} request;

static td_graph *build_eigenvalues(void) {
  static float matrix[ROWS * ROWS];
  for (uint32_t i = 0, state = 1; i < ROWS * ROWS; i++) {
    state = state * 1664525 + 1013904223;
    matrix[i] = (float)(state >> 24);
  }
  td_error err;
  td_graph *graph = td_graph_create(&err);
  assert_non_null(graph);
  td_node *a = td_build_constant(graph, &(td_type){TD_F32, 2, {ROWS, ROWS}}, matrix);
  td_node *results[TD_LAPACK_MAX_RESULTS];
  td_lapack_options options = {.job = 'V', .left_job = 'N'};
  assert_true(td_build_lapack(graph, TD_LAPACK_EIG, options, &a, results));
  td_graph_add_result(graph, results[1]);
  return graph;
}

static void evaluate(request *r) {
  r->ok = td_evaluate_graph(r->graph, NULL, &r->values, &r->deadline, &r->err);
}

static void run_job(td_job *job) {
  request *r = (request *)job;
  evaluate(r);
  sem_post(r->done);
}

static void test_turns_change_no_bit(void **state) {
  (void)state;
  td_graph *graph = build_eigenvalues();
  request alone = {.graph = graph}, requests[JOBS];
  evaluate(&alone);
  assert_true(alone.ok);

  sem_t done;
  sem_init(&done, 0, 0);
  td_pool *pool = td_pool_create(2, &alone.err);
  assert_non_null(pool);
  for (size_t i = 0; i < JOBS; i++) {
    requests[i] = (request){{run_job, .turn_ns = 1000}, graph, .done = &done};
    td_pool_submit(pool, &requests[i].job);
  }
  for (size_t i = 0; i < JOBS; i++)
    sem_wait(&done);
  td_pool_destroy(pool);
  sem_destroy(&done);
  for (size_t i = 0; i < JOBS; i++) {
    assert_true(requests[i].ok);
    assert_memory_equal(requests[i].values.data, alone.values.data, ROWS * sizeof(float));
    td_tensor_free(&requests[i].values);
  }
  td_tensor_free(&alone.values);
  td_graph_destroy(graph);
}

/* Some of these deadlines pass inside LAPACK. Each run either fails or gives the whole answer. */
static void test_a_deadline_leaves_no_half_answer(void **state) {
  (void)state;
  td_graph *graph = build_eigenvalues();
  request whole = {.graph = graph};
  evaluate(&whole);
  for (uint64_t ns = 100000; ns < 20000000; ns *= 3) {
    request r = {.graph = graph, .deadline = {td_now_ns() + ns}};
    evaluate(&r);
    if (r.ok) {
      assert_memory_equal(r.values.data, whole.values.data, ROWS * sizeof(float));
      td_tensor_free(&r.values);
    } else {
      assert_int_equal(r.err.status, TD_TIMEOUT);
    }
  }
  td_tensor_free(&whole.values);
  td_graph_destroy(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_turns_change_no_bit),
      cmocka_unit_test(test_a_deadline_leaves_no_half_answer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
