#include "server/server.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "model_store/setting_flags.h"
#include "server/calls/statistics.h"
#include "server/http/routes.h"
#include "server/log_output.h"
#include "server/renewal.h"

/* How long an exit waits for a slow reader of the log. */
enum { FLUSH_MS = 5000, HURRIED_FLUSH_MS = 500 };

const char *td_server_reason_not_ready(const td_server *server) {
  td_store_status status = td_store_get_status(server->store);
  if (server->is_stopping)
    return "the server is stopping";
  if (!status.started)
    return "the first models are still loading";
  if (status.is_emptied)
    return "every model's files are gone";
  /* A model that is still arriving does not count. Replicas share a repository, so they would all
   * stop being ready at once whenever a model was added. */
  bool has_failed_model = status.models_not_ready > status.models_arriving;
  if (server->settings->strict_readiness && (has_failed_model || !status.models_ready))
    return "there is no model, or one is not ready (--strict-readiness)";
  return NULL;
}

/* ---- Stopping -------------------------------------------------------------------------------- */

static void start_stop_timer(td_server *server, uv_timer_cb next, double secs) {
  uv_timer_start(&server->stop_timer, next, (uint64_t)(fmin(secs, 1e9) * 1000), 0);
}

/* Exits without waiting for a load, or for a step of a run that cannot be interrupted. Leaving
 * a request unanswered is a failure, but leaving a load unfinished is not. */
static void abandon(uv_timer_t *timer) {
  td_server *server = timer->data;
  bool all_answered = server->store == NULL;
  if (!all_answered)
    td_log(TD_LOG_ERROR, "exiting with requests unanswered (--exit-timeout-secs)");
  td_log_output_flush(FLUSH_MS);
  _exit(all_answered ? server->exit_status : EXIT_FAILURE);
}

static void give_up_waiting(uv_timer_t *timer) {
  static const td_error reason = {TD_OVERLOADED,
                                  .message = "the server has stopped (--exit-timeout-secs)"};
  td_server *server = timer->data;
  td_dispatcher_cancel_all(&server->dispatcher, &reason);
  td_http_interrupt_all(server->http, &reason);
  start_stop_timer(server, abandon, 1);
}

static void drain(uv_timer_t *timer) {
  td_server *server = timer->data;
  start_stop_timer(server, give_up_waiting, server->settings->exit_timeout_secs);
  td_http_drain(server->http);
}

static void on_calls_drained(void *context) {
  td_server *server = context;
  td_dispatcher_close(&server->dispatcher);
  if (server->store)
    td_store_close(server->store);
  server->store = NULL;
  start_stop_timer(server, abandon, server->settings->exit_timeout_secs);
  uv_unref((uv_handle_t *)&server->stop_timer);
}

static void on_connections_drained(void *context) {
  td_server *server = context;
  td_dispatcher_drain(&server->dispatcher, on_calls_drained, server);
}

static void stop(td_server *server, double delay_secs) {
  if (server->is_stopping)
    return;
  server->is_stopping = true;
  td_http_end_keep_alive(server->http);
  start_stop_timer(server, drain, delay_secs);
}

static void on_signal(uv_signal_t *handle, int number) {
  td_server *server = handle->data;
  if (server->is_stopping && number == SIGINT) { /* someone at a terminal is insisting */
    td_log(TD_LOG_WARNING, "interrupted again; exiting at once");
    td_log_output_flush(HURRIED_FLUSH_MS);
    _exit(128 + number);
  }
  if (!server->is_stopping)
    td_log(TD_LOG_INFO, "stopping once the accepted requests are answered");
  stop(server, number == SIGTERM ? server->settings->drain_delay_secs : 0);
}

/* ---- Starting -------------------------------------------------------------------------------- */

static void log_store(void *context, td_store_level level, const char *message) {
  static const td_log_level levels[] = {
      [TD_STORE_INFO] = TD_LOG_INFO,
      [TD_STORE_WARNING] = TD_LOG_WARNING,
      [TD_STORE_ERROR] = TD_LOG_ERROR,
  };
  (void)context;
  td_log(levels[level], "%s", message);
}

static void on_started(void *context, const td_error *err) {
  td_server *server = context;
  if (err && server->settings->exit_on_error) {
    td_log(TD_LOG_ERROR, "stopping, because a model failed to load (--exit-on-error)");
    server->exit_status = EXIT_FAILURE;
    stop(server, 0);
    return;
  }
  td_store_status status = td_store_get_status(server->store);
  td_log(TD_LOG_INFO, "started: %zu of %zu models ready", status.models_ready,
         status.models_ready + status.models_not_ready);
}

static bool open_store(td_server *server, td_error *err) {
  td_store_options options = server->settings->store;
  options.context = server;
  options.log = log_store;
  options.started = on_started;
  options.create_statistics = td_statistics_create_for_version;
  options.destroy_statistics = td_statistics_destroy;
  server->store = td_store_create(&server->loop, server->loader, &options, err);
  server->dispatcher.store = server->store;
  return server->store != NULL;
}

static bool open_listeners(td_server *server, td_error *err) {
  const td_settings *settings = server->settings;
  td_endpoint bound;
  if (!td_http_listen(server->http, TD_MAIN_LISTENER, settings->address, (unsigned)settings->port,
                      &bound, err))
    return false;
  server->access.address = settings->address;
  server->access.listens_on_loopback = bound.is_loopback;
  td_log(TD_LOG_INFO, "tensord " TD_VERSION " is listening on %s (threads: %zu, kernels: %s)",
         bound.url, td_engine_threads(server->loader->engine),
         td_engine_isa(server->loader->engine));
  if (!bound.is_loopback && server->access.api_keys.digests.count == 0)
    td_log(TD_LOG_WARNING, "anyone who can reach this port can use the models (--api-key-file)");
  if (settings->metrics_port == TD_NO_PORT)
    return true;
  if (!td_http_listen(server->http, TD_METRICS_LISTENER, settings->address,
                      (unsigned)settings->metrics_port, &bound, err))
    return false;
  td_log(TD_LOG_INFO, "metrics are on %s/metrics", bound.url);
  return true;
}

static void watch_signal(td_server *server, uv_signal_t *handle, int number) {
  handle->data = server;
  uv_signal_init(&server->loop, handle);
  uv_signal_start(handle, on_signal, number);
  uv_unref((uv_handle_t *)handle);
}

static void do_nothing(uv_work_t *work) {
  (void)work;
}

static void serve(td_server *server) {
  server->stop_timer.data = server;
  uv_timer_init(&server->loop, &server->stop_timer);
  watch_signal(server, &server->terminate_signal, SIGTERM);
  watch_signal(server, &server->interrupt_signal, SIGINT);
  /* libuv starts its threads on first use, and aborts if it cannot. This makes that happen at
   * start-up, and not in some request. */
  uv_work_t first_work;
  uv_queue_work(&server->loop, &first_work, do_nothing, NULL);
  td_error err;
  if (!open_store(server, &err) || !open_listeners(server, &err)) {
    td_log(TD_LOG_ERROR, "%s", td_with_flag(&err).message);
    server->exit_status = EXIT_FAILURE;
    server->is_stopping = true;
    td_http_drain(server->http);
  }
  const td_string_list *ignored = &server->settings->line.ignored;
  for (size_t i = 0; i < ignored->count; i++)
    td_log(TD_LOG_WARNING, "--%s is ignored: tensord serves HTTP, and no gRPC", ignored->items[i]);
  uv_run(&server->loop, UV_RUN_DEFAULT);

  /* Closing a signal's handle brings back its default action, which would spoil a clean exit. */
  uv_close((uv_handle_t *)&server->terminate_signal, NULL);
  signal(SIGTERM, SIG_IGN);
  uv_close((uv_handle_t *)&server->interrupt_signal, NULL);
  uv_close((uv_handle_t *)&server->stop_timer, NULL);
}

static bool create_parts(td_server *server, td_error *err) {
  const td_settings *settings = server->settings;
  if (!td_access_load(&server->access, &settings->access, err))
    return false;
  server->loader = td_loader_create(&settings->loader, err);
  if (!server->loader)
    return false;
  if (!td_dispatcher_init(&server->dispatcher, &server->loop, settings->http.request_timeout_secs,
                          err))
    return false;
  server->dispatcher.access = &server->access;
  td_http_handlers handlers = {server,           td_routes_begin, td_routes_need,
                               td_routes_handle, td_routes_end,   on_connections_drained};
  server->http =
      td_http_create(&server->loop, &settings->http, &handlers, &server->memory_queue, err);
  if (!server->http)
    td_dispatcher_close(&server->dispatcher);
  return server->http != NULL;
}

static bool run(td_server *server, td_error *err) {
  if (!td_renewal_start(server, err))
    return false;
  td_memory_queue_init(&server->memory_queue, &server->loop);
  bool is_created = create_parts(server, err);
  if (is_created)
    serve(server);
  td_memory_queue_close(&server->memory_queue);
  td_renewal_stop();
  uv_run(&server->loop, UV_RUN_DEFAULT); /* to close the handles */
  return is_created;
}

static int run_with_loop(const td_settings *settings) {
  td_server server = {.settings = settings, .cpu.measured_ns = td_now_ns()};
  int failure = uv_loop_init(&server.loop);
  if (failure) {
    td_log(TD_LOG_ERROR, "cannot start the event loop: %s", uv_strerror(failure));
    return EXIT_FAILURE;
  }
  td_error err;
  if (!run(&server, &err)) {
    td_log(TD_LOG_ERROR, "%s", td_with_flag(&err).message);
    server.exit_status = EXIT_FAILURE;
  }
  td_http_destroy(server.http);
  free(server.spare_request);
  td_loader_destroy(server.loader);
  td_access_free(&server.access);
  uv_loop_close(&server.loop);
  return server.exit_status;
}

int td_server_run(const td_settings *settings) {
  int exit_status = run_with_loop(settings);
  td_log_output_flush(FLUSH_MS);
  return exit_status;
}
