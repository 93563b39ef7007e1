/* Queueing and batching. The engine has one thread, which a test holds while it fills the queue. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/runtime/engine.h"

enum { REQUESTS = 8 };

/* Doubles its input, and refuses a length of 3. */
static const char doubling[] =
    "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {\n"
    "  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xi32>) -> tensor<i32>\n"
    "  %three = stablehlo.constant dense<3> : tensor<i32>\n"
    "  %ok = stablehlo.compare NE, %n, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "  stablehlo.custom_call @shape_assertion(%ok) {error_message = \"not three\"} : (tensor<i1>) "
    "-> ()\n"
    "  %y = stablehlo.add %x, %x : tensor<?xi32>\n"
    "  return %y : tensor<?xi32>\n"
    "}";

/* Counts down to zero in twos, and so never ends for an odd input. */
static const char counting[] =
    "func.func @main(%x: tensor<1xi32>) -> tensor<1xi32> {\n"
    "  %zero = stablehlo.constant dense<0> : tensor<i32>\n"
    "  %two = stablehlo.constant dense<2> : tensor<1xi32>\n"
    "  %y = stablehlo.while(%i = %x) : tensor<1xi32> cond {\n"
    "    %s = stablehlo.reshape %i : (tensor<1xi32>) -> tensor<i32>\n"
    "    %more = stablehlo.compare NE, %s, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "    stablehlo.return %more : tensor<i1>\n"
    "  } do {\n"
    "    %next = stablehlo.subtract %i, %two : tensor<1xi32>\n"
    "    stablehlo.return %next : tensor<1xi32>\n"
    "  }\n"
    "  return %y : tensor<1xi32>\n"
    "}";

/* The sum of the square of a matrix of ones, times its input. It takes a while, without a loop. The
 * factorisation only takes a root, but keeps the engine from estimating that while. */
static const char summing[] =
    "func.func @main(%x: tensor<1xi32>) -> tensor<i32> {\n"
    "  %square = stablehlo.multiply %x, %x : tensor<1xi32>\n"
    "  %real = stablehlo.convert %square : (tensor<1xi32>) -> tensor<1xf32>\n"
    "  %matrix = stablehlo.reshape %real : (tensor<1xf32>) -> tensor<1x1xf32>\n"
    "  %root = stablehlo.cholesky %matrix, lower = true : tensor<1x1xf32>\n"
    "  %long = stablehlo.convert %root : (tensor<1x1xf32>) -> tensor<1x1xi64>\n"
    "  %a = stablehlo.broadcast_in_dim %long, dims = [0, 1]\n"
    "    : (tensor<1x1xi64>) -> tensor<640x640xi64>\n"
    "  %ones = stablehlo.constant dense<1> : tensor<640x640xi64>\n"
    "  %b = stablehlo.dot %a, %ones\n"
    "    : (tensor<640x640xi64>, tensor<640x640xi64>) -> tensor<640x640xi64>\n"
    "  %c = stablehlo.convert %b : (tensor<640x640xi64>) -> tensor<640x640xi32>\n"
    "  %zero = stablehlo.constant dense<0> : tensor<i32>\n"
    "  %y = stablehlo.reduce(%c init: %zero) applies stablehlo.add across dimensions = [0, 1]\n"
    "    : (tensor<640x640xi32>, tensor<i32>) -> tensor<i32>\n"
    "  return %y : tensor<i32>\n"
    "}";

typedef struct {
  td_request request;
  td_tensor input, output;
  int32_t values[4];
  int finished_as; /* 1 for the first to be done, and so on */
} call;

static td_engine *engine;
static td_error err;
static call calls[REQUESTS];
static td_job holding_jobs[2];
static sem_t finished, holding, gates[2];
static _Atomic int finished_count;

static int set_up(void **state) {
  (void)state;
  memset(calls, 0, sizeof calls);
  finished_count = 0;
  engine = td_engine_create(&(td_engine_options){.threads = 1}, &err);
  return !engine || sem_init(&finished, 0, 0) || sem_init(&holding, 0, 0) ||
         sem_init(&gates[0], 0, 0) || sem_init(&gates[1], 0, 0);
}

static int tear_down(void **state) {
  (void)state;
  sem_post(&gates[1]);
  td_engine_destroy(engine);
  for (size_t i = 0; i < REQUESTS; i++)
    td_tensor_free(&calls[i].output);
  return td_memory_in_use() != 0;
}

static void note_done(td_request *request) {
  ((call *)request)->finished_as = ++finished_count;
  sem_post(&finished);
}

static td_request *prepare(size_t index, int64_t length, int32_t first) {
  call *c = &calls[index];
  td_tensor_free(&c->output);
  *c = (call){{.inputs = &c->input, .outputs = &c->output, .done = note_done},
              {{TD_I32, 1, {length}}, c->values},
              .values = {first}};
  return &c->request;
}

/* With the lengths 1 and 2 compiled. */
static td_model *load(const char *text, td_scheduling scheduling) {
  td_program *program = td_program_read(text, strlen(text), NULL, &err);
  assert_non_null(program);
  td_model *model = td_model_create(
      engine, program, &(td_model_options){.scheduling = scheduling, .max_plans = 2}, &err);
  assert_non_null(model);
  for (int64_t length = 1; text == doubling && length <= 2; length++)
    assert_true(td_model_run(model, prepare(0, length, 0)->inputs, &calls[0].output, NULL, &err));
  return model;
}

static void wait_at_gate(td_job *job) {
  sem_t *gate = &gates[job - holding_jobs];
  sem_post(&holding);
  sem_wait(gate);
}

/* The second job holds the standby, until the test is over. The first is of unknown length, so that
 * the standby cannot take it from a thread that is slow to wake. */
static void hold_the_thread(void) {
  for (size_t i = 0; i < TD_COUNT_OF(holding_jobs); i++) {
    holding_jobs[i] = (td_job){.run = wait_at_gate, .expected_ns = i};
    td_pool_submit(engine->pool, &holding_jobs[i]);
    sem_wait(&holding);
  }
}

static void release_and_await(size_t count) {
  sem_post(&gates[0]);
  while (count--)
    sem_wait(&finished);
}

static void submit(td_model *model, td_request *request) {
  assert_true(td_model_submit(model, request, &err));
}

static int32_t answer(size_t index) {
  assert_int_equal(calls[index].request.error.status, TD_OK);
  return *(int32_t *)calls[index].output.data;
}

static void queued_requests_of_one_shape_share_batches(void **state) {
  (void)state;
  td_model *model = load(doubling, (td_scheduling){.max_requests = 3});
  hold_the_thread();
  for (int32_t i = 0; i < REQUESTS; i++)
    submit(model, prepare((size_t)i, 1 + i % 2, i));
  release_and_await(REQUESTS);
  for (size_t i = 0; i < REQUESTS; i++) {
    assert_int_equal(answer(i), 2 * i);
    assert_int_equal(calls[i].output.type.dims[0], 1 + i % 2);
    assert_int_equal(calls[i].request.batch_size, i < 6 ? 3 : 1);
  }
  td_model_destroy(model);
}

static void urgent_request_goes_first(void **state) {
  (void)state;
  td_model *model = load(doubling, (td_scheduling){.max_requests = 1});
  hold_the_thread();
  for (size_t i = 0; i < 3; i++) {
    prepare(i, 1, 0)->priority = i == 2 ? 1 : 2;
    submit(model, &calls[i].request);
  }
  release_and_await(3);
  assert_int_equal(calls[2].finished_as, 1);
  assert_int_equal(calls[0].finished_as, 2);
  td_model_destroy(model);
}

static void busy_model_does_not_starve_another(void **state) {
  (void)state;
  td_model *busy = load(doubling, (td_scheduling){.max_requests = 1});
  td_model *other = load(doubling, (td_scheduling){0});
  hold_the_thread();
  for (size_t i = 0; i < REQUESTS; i++)
    submit(i + 1 < REQUESTS ? busy : other, prepare(i, 1, 0));
  release_and_await(REQUESTS);
  assert_int_equal(calls[REQUESTS - 1].finished_as, 2);
  td_model_destroy(busy);
  td_model_destroy(other);
}

static void full_withdrawn_and_late_requests_never_run(void **state) {
  (void)state;
  td_model *model = load(doubling, (td_scheduling){.max_queue_size = 3});
  hold_the_thread();
  submit(model, prepare(0, 1, 5));
  submit(model, prepare(1, 1, 6));
  prepare(2, 1, 7)->queue_deadline_ns = 1;
  submit(model, &calls[2].request);
  assert_false(td_model_submit(model, prepare(3, 1, 8), &err));
  assert_int_equal(err.status, TD_OVERLOADED);
  assert_true(td_model_withdraw(model, &calls[0].request));
  release_and_await(2);
  assert_false(td_model_withdraw(model, &calls[1].request));
  td_model_destroy(model);
  assert_int_equal(finished_count, 2);
  assert_int_equal(answer(1), 12);
  assert_int_equal(calls[2].request.error.status, TD_TIMEOUT);
  assert_int_equal(calls[2].request.batch_size, 0);
}

static void queue_delay_waits_for_a_full_batch_or_for_its_end(void **state) {
  (void)state;
  td_model *model =
      load(doubling, (td_scheduling){.max_requests = 2, .max_queue_delay_us = 600000000});
  submit(model, prepare(0, 1, 1));
  submit(model, prepare(1, 1, 2));
  release_and_await(2);
  assert_int_equal(calls[0].request.batch_size, 2);

  td_model_set_scheduling(model, &(td_scheduling){.max_requests = 2, .max_queue_delay_us = 20000});
  submit(model, prepare(2, 1, 3));
  release_and_await(1);
  assert_true(calls[2].request.queue_ns >= 20000000);
  td_model_destroy(model);
}

static void failed_batch_is_rerun_singly(void **state) {
  (void)state;
  td_model *model = load(counting, (td_scheduling){.max_requests = 3});
  hold_the_thread();
  for (size_t i = 0; i < 3; i++) {
    prepare(i, 1, i == 1 ? 7 : 10)->deadline_ns = i == 1 ? td_now_ns() + 300000000 : 0;
    submit(model, &calls[i].request);
  }
  release_and_await(3);
  assert_int_equal(answer(0), 0);
  assert_int_equal(calls[1].request.error.status, TD_TIMEOUT);
  assert_int_equal(answer(2), 0);
  td_model_destroy(model);
}

static void new_shapes_compile_aside_and_evict_old_ones(void **state) {
  (void)state;
  td_model *model = load(doubling, (td_scheduling){0});
  for (size_t i = 0; i < 5; i++)
    submit(model, prepare(i, 4 - (int64_t)i % 4, 21));
  release_and_await(5);
  for (size_t i = 0; i < 5; i++)
    if (i != 1)
      assert_int_equal(answer(i), 42);
  assert_int_equal(calls[1].request.error.status, TD_INVALID);
  assert_non_null(strstr(calls[1].request.error.message, "not three"));
  td_model_destroy(model);
}

static void assert_failed(size_t index, td_status status) {
  assert_int_equal(calls[index].request.error.status, status);
  assert_null(calls[index].output.data);
}

static void cancelled_request_ends_whether_queued_or_running(void **state) {
  (void)state;
  td_model *model = load(counting, (td_scheduling){0});
  submit(model, prepare(0, 1, 7));
  while (td_model_queue_length(model) > 0)
    usleep(100);
  submit(model, prepare(1, 1, 4));
  td_model_cancel(model, &calls[1].request);
  assert_int_equal(calls[1].finished_as, 1);
  assert_false(td_model_withdraw(model, &calls[0].request));
  td_model_cancel(model, &calls[0].request);
  release_and_await(2);
  td_model_cancel(model, &calls[0].request);
  td_model_destroy(model);
  assert_int_equal(finished_count, 2);
  assert_failed(0, TD_CANCELLED);
  assert_failed(1, TD_CANCELLED);
}

/* The batch pauses for a short job, which holds the thread while two of its requests go. */
static void batch_goes_on_for_those_that_still_wait(void **state) {
  (void)state;
  td_model *model = load(summing, (td_scheduling){.max_requests = 4});
  hold_the_thread();
  for (size_t i = 0; i < 4; i++)
    submit(model, prepare(i, 1, (int32_t)i + 1));
  td_pool_submit(engine->pool, &holding_jobs[0]); /* behind the batch, as neither length is known */
  release_and_await(0);
  sem_wait(&holding);
  assert_int_equal(td_model_queue_length(model), 0);
  td_model_cancel(model, &calls[0].request);
  assert_int_equal(calls[0].finished_as, 1);
  calls[2].request.deadline_ns = 1;
  release_and_await(4);
  td_model_destroy(model);
  assert_failed(0, TD_CANCELLED);
  assert_failed(2, TD_TIMEOUT);
  for (size_t i = 1; i < 4; i += 2) {
    assert_int_equal(answer(i), (i + 1) * 640 * 640 * 640);
    assert_int_equal(calls[i].request.batch_size, 4); /* it did not run again */
  }
  assert_int_equal(calls[1].request.batch_index, 0);
}

static void wrong_input_is_refused_at_once(void **state) {
  (void)state;
  td_model *model = load(counting, (td_scheduling){0});
  assert_false(td_model_submit(model, prepare(0, 2, 0), &err));
  assert_string_equal(err.message,
                      "input \"input0\" is tensor<2xi32>, but the program takes tensor<1xi32>");
  assert_false(td_model_run_if_tiny(model, prepare(0, 1, 0)));
  td_model_destroy(model);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(queued_requests_of_one_shape_share_batches),
      TEST(urgent_request_goes_first),
      TEST(busy_model_does_not_starve_another),
      TEST(full_withdrawn_and_late_requests_never_run),
      TEST(queue_delay_waits_for_a_full_batch_or_for_its_end),
      TEST(failed_batch_is_rerun_singly),
      TEST(new_shapes_compile_aside_and_evict_old_ones),
      TEST(cancelled_request_ends_whether_queued_or_running),
      TEST(batch_goes_on_for_those_that_still_wait),
      TEST(wrong_input_is_refused_at_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
