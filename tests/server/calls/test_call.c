/* Calls on a real store, through a codec that has no transport behind it. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "engine/base/error.h"
#include "server/calls/call.h"

static const char negation[] = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {\n"
                               "  %y = stablehlo.negate %x : tensor<2xf32>\n"
                               "  return %y : tensor<2xf32>\n"
                               "}\n";

/* A batch of three never fills, and waits for an hour. So calls stay in the queue, which holds two.
 */
static const char held_config[] = "{\"dynamic_batching\": {\"max_requests\": 3,"
                                  " \"max_queue_delay_microseconds\": 3600000000,"
                                  " \"default_queue_policy\": {\"max_queue_size\": 2}}}";

static const td_caller user = {.key = "secret", .key_length = sizeof "secret" - 1};

/* ---- A server without listeners -------------------------------------------------------------- */

typedef struct {
  char repository[32];
  uv_loop_t loop;
  td_loader *loader;
  td_access_settings access_settings;
  td_access access;
  td_dispatcher dispatcher;
  td_memory_queue memory_queue;
} test_server;

static void write_file(const char *folder, const char *name, const char *text) {
  char path[128];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  fputs(text, file);
  assert_int_equal(fclose(file), 0);
}

static void write_model(const char *repository, const char *name, const char *config) {
  char folder[64];
  snprintf(folder, sizeof folder, "%s/%s", repository, name);
  assert_int_equal(mkdir(folder, 0700), 0);
  write_file(folder, "config.json", config);
  snprintf(folder, sizeof folder, "%s/%s/1", repository, name);
  assert_int_equal(mkdir(folder, 0700), 0);
  write_file(folder, "model.mlir", negation);
}

static void stop_loop(void *loop, const td_error *err) {
  assert_null(err);
  uv_stop(loop);
}

static void open_store(test_server *server) {
  td_error err;
  td_store_options options = {.repository = server->repository,
                              .mode = TD_CONTROL_NONE,
                              .context = &server->loop,
                              .started = stop_loop,
                              .create_statistics = td_statistics_create_for_version,
                              .destroy_statistics = td_statistics_destroy};
  td_store *store = td_store_create(&server->loop, server->loader, &options, &err);
  assert_non_null(store);
  uv_run(&server->loop, UV_RUN_DEFAULT);
  assert_int_equal(td_store_get_status(store).models_ready, 2);
  server->dispatcher.store = store;
}

static int start_server(void **state) {
  static test_server server;
  server = (test_server){.repository = "/tmp/test_call.XXXXXX"};
  assert_non_null(mkdtemp(server.repository));
  write_model(server.repository, "negate", "{}");
  write_model(server.repository, "held", held_config);
  td_error err;
  setenv("TENSORD_API_KEYS", user.key, true);
  assert_true(td_access_load(&server.access, &server.access_settings, &err));
  server.loader = td_loader_create(&(td_loader_settings){.threads = 1}, &err);
  assert_non_null(server.loader);
  assert_int_equal(uv_loop_init(&server.loop), 0);
  assert_true(td_dispatcher_init(&server.dispatcher, &server.loop, 60, &err));
  server.dispatcher.access = &server.access;
  td_memory_queue_init(&server.memory_queue, &server.loop);
  open_store(&server);
  *state = &server;
  return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status;
  (void)kind;
  (void)place;
  return remove(path);
}

static int stop_server(void **state) {
  test_server *server = *state;
  assert_int_equal(server->dispatcher.open_calls, 0); /* or the store would wait for ever */
  td_store_close(server->dispatcher.store);
  td_dispatcher_close(&server->dispatcher);
  td_memory_queue_close(&server->memory_queue);
  uv_run(&server->loop, UV_RUN_DEFAULT);
  assert_int_equal(uv_loop_close(&server->loop), 0);
  td_loader_destroy(server->loader);
  td_access_free(&server->access);
  assert_int_equal(td_memory_in_use(), 0);
  return nftw(server->repository, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* ---- A codec for two floats ------------------------------------------------------------------ */

typedef struct {
  td_call call;
  td_ticket ticket;
  float input[2], output[2];
  uint64_t timeout_us;
  pthread_t decoding_thread;
  int outcome_count;
  td_error error;
} test_client;

static bool decode(const td_call *call, td_message *request, td_error *err) {
  test_client *client = call->options.context;
  const td_signature *signature = &call->version->signature;
  client->decoding_thread = pthread_self();
  td_body raw_tensor = {(const char *)client->input, sizeof client->input, .json_size = 0};
  bool is_read = td_request_read(raw_tensor, signature, NULL, request, err);
  request->timeout_us = client->timeout_us;
  return is_read;
}

static bool encode(const td_call *call, const td_message *response, td_error *err) {
  test_client *client = call->options.context;
  if (response->tensor_count != 1)
    return td_fail(err, TD_INTERNAL, "expected one output");
  memcpy(client->output, response->tensors[0].tensor.data, sizeof client->output);
  return true;
}

static void keep_outcome(td_call *call, const td_error *err) {
  test_client *client = call->options.context;
  client->outcome_count++;
  td_ticket_close(&client->ticket);
  if (err)
    client->error = *err;
}

static const td_codec codec = {decode, encode, keep_outcome};

static bool admit(test_server *server, test_client *client, const char *model) {
  assert_int_equal(td_call_open(&client->call, &server->dispatcher, &user).decision, TD_ALLOWED);
  return td_call_admit(&client->call, model, TD_LATEST_VERSION, &client->error);
}

static void start_with(test_server *server, test_client *client, const char *model,
                       td_call_options options) {
  assert_true(admit(server, client, model));
  options.codec = &codec;
  options.context = client;
  options.ticket = &client->ticket;
  client->ticket.queue = &server->memory_queue;
  td_call_start(&client->call, &options);
}

static void start(test_server *server, test_client *client, const char *model) {
  start_with(server, client, model, (td_call_options){0});
}

static td_status await_status(test_server *server, const test_client *client) {
  while (client->outcome_count == 0)
    uv_run(&server->loop, UV_RUN_ONCE);
  assert_int_equal(client->outcome_count, 1);
  return client->error.status;
}

static td_traffic traffic_of(const test_client *client) {
  td_traffic traffic;
  td_statistics_total(client->call.version->statistics, &traffic);
  return traffic;
}

/* ---- Tests ----------------------------------------------------------------------------------- */

static void answers_and_counts_a_call(void **state) {
  test_client client = {.input = {1.5F, -2}};
  start(*state, &client, "negate");
  assert_int_equal(await_status(*state, &client), TD_OK);
  assert_memory_equal(client.output, ((float[]){-1.5F, 2}), sizeof client.output);
  assert_true(pthread_equal(client.decoding_thread, pthread_self()));
  td_traffic traffic = traffic_of(&client);
  assert_int_equal(traffic.latency.durations.count, 1);
  assert_int_equal(traffic.rows, 1);
  assert_int_equal(traffic.executions, 1);
  assert_int_equal(traffic.failed.count, 0);
  td_call_close(&client.call);
}

static void decodes_a_large_body_off_the_loop(void **state) {
  test_client client = {.input = {3, 4}};
  start_with(*state, &client, "negate", (td_call_options){.codec_work.size = 16 << 20});
  assert_int_equal(td_calls_waiting(client.call.version), 1);
  assert_int_equal(await_status(*state, &client), TD_OK);
  assert_memory_equal(client.output, ((float[]){-3, -4}), sizeof client.output);
  assert_false(pthread_equal(client.decoding_thread, pthread_self()));
  assert_int_equal(td_calls_waiting(client.call.version), 0);
  td_call_close(&client.call);
}

static void cancels_a_queued_call(void **state) {
  test_client client = {0};
  start(*state, &client, "held");
  assert_int_equal(td_calls_waiting(client.call.version), 1);
  td_call_cancel(&client.call);
  td_call_cancel(&client.call);
  assert_int_equal(client.outcome_count, 0);
  assert_int_equal(await_status(*state, &client), TD_CANCELLED);
  assert_int_equal(td_calls_waiting(client.call.version), 0);
  td_traffic traffic = traffic_of(&client);
  assert_int_equal(traffic.failures[TD_FAILED_CANCELED], 1);
  assert_int_equal(traffic.executions, 0);
  td_call_close(&client.call);
}

static void cancels_a_call_that_is_being_decoded(void **state) {
  test_client client = {0};
  start_with(*state, &client, "held", (td_call_options){.codec_work.decompresses = true});
  td_call_cancel(&client.call);
  assert_int_equal(await_status(*state, &client), TD_CANCELLED);
  td_call_close(&client.call);
}

static void ends_each_queued_call_at_its_own_deadline(void **state) {
  test_client patient = {0};
  test_client hasty = {.timeout_us = 1000};
  start_with(*state, &patient, "held", (td_call_options){.deadline_ns = td_now_ns() + 20000000});
  start(*state, &hasty, "held");
  assert_int_equal(await_status(*state, &hasty), TD_TIMEOUT);
  assert_int_equal(await_status(*state, &patient), TD_TIMEOUT);
  assert_int_equal(hasty.error.setting, TD_SETTING_NONE);
  assert_int_equal(patient.error.setting, TD_SETTING_DEADLINE);
  assert_int_equal(traffic_of(&hasty).failures[TD_FAILED_REJECTED], 2);
  td_call_close(&hasty.call);
  td_call_close(&patient.call);
}

static void refuses_a_caller_without_a_valid_key(void **state) {
  test_server *server = *state;
  const td_caller strangers[] = {{0}, {.key = user.key, .key_length = user.key_length - 1}};
  for (size_t i = 0; i < TD_COUNT_OF(strangers); i++) {
    td_call call;
    td_verdict verdict = td_call_open(&call, &server->dispatcher, &strangers[i]);
    assert_int_equal(verdict.decision, TD_UNAUTHENTICATED);
    td_call_close(&call);
  }
}

static void refuses_an_unknown_model(void **state) {
  test_client client = {0};
  assert_false(admit(*state, &client, "absent"));
  assert_int_equal(client.error.status, TD_NOT_FOUND);
  td_call_close(&client.call);
}

static void refuses_a_call_before_its_body_if_the_queue_is_full(void **state) {
  test_client queued[2] = {0};
  test_client refused = {0};
  for (size_t i = 0; i < TD_COUNT_OF(queued); i++)
    start(*state, &queued[i], "held");
  assert_false(admit(*state, &refused, "held"));
  assert_int_equal(refused.error.status, TD_OVERLOADED);
  assert_int_equal(refused.error.setting, TD_SETTING_MAX_QUEUE_SIZE);
  assert_int_equal(traffic_of(&refused).failures[TD_FAILED_REJECTED], 1);
  td_call_close(&refused.call);
  for (size_t i = 0; i < TD_COUNT_OF(queued); i++) {
    td_call_cancel(&queued[i].call);
    assert_int_equal(await_status(*state, &queued[i]), TD_CANCELLED);
    td_call_close(&queued[i].call);
  }
}

static void set_flag(void *flag) {
  *(bool *)flag = true;
}

static void drains_once_the_last_call_has_closed(void **state) {
  test_server *server = *state;
  test_client client = {0};
  bool is_drained = false;
  start(server, &client, "held");
  td_dispatcher_drain(&server->dispatcher, set_flag, &is_drained);
  td_dispatcher_cancel_all(&server->dispatcher, &(td_error){TD_OVERLOADED, .message = "stopped"});
  assert_int_equal(await_status(server, &client), TD_OVERLOADED);
  assert_false(is_drained);
  td_call_close(&client.call);
  assert_true(is_drained);
}

#define ON_SERVER(test) cmocka_unit_test_setup_teardown(test, start_server, stop_server)

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_SERVER(answers_and_counts_a_call),
      ON_SERVER(decodes_a_large_body_off_the_loop),
      ON_SERVER(cancels_a_queued_call),
      ON_SERVER(cancels_a_call_that_is_being_decoded),
      ON_SERVER(ends_each_queued_call_at_its_own_deadline),
      ON_SERVER(refuses_a_caller_without_a_valid_key),
      ON_SERVER(refuses_an_unknown_model),
      ON_SERVER(refuses_a_call_before_its_body_if_the_queue_is_full),
      ON_SERVER(drains_once_the_last_call_has_closed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
