/* The running server: what its routes share, and its life from start to exit. */
#ifndef TD_SERVER_SERVER_H
#define TD_SERVER_SERVER_H

#include "server/calls/dispatcher.h"
#include "server/calls/memory_queue.h"
#include "server/settings.h"

/* For the metric nv_cpu_utilization. */
typedef struct {
  uint64_t measured_ns;
  double used_seconds, utilization;
} td_cpu_meter;

/* Used on the loop's thread. Other threads may read settings. */
typedef struct {
  const td_settings *settings;
  uv_loop_t loop;
  td_loader *loader;
  td_store *store; /* NULL once it is closed, when no connection or call is left */
  td_http *http;
  td_access access;
  td_dispatcher dispatcher;
  td_memory_queue memory_queue;
  struct td_http_request *spare_request; /* too large for malloc to reuse quickly; may be NULL */
  bool is_stopping;
  td_cpu_meter cpu;

  uv_signal_t terminate_signal, interrupt_signal;
  uv_timer_t stop_timer;
  int exit_status;
} td_server;

/* Serves until SIGTERM or SIGINT, and returns the exit status. */
int td_server_run(const td_settings *settings);

/* NULL if the server is ready for traffic. */
const char *td_server_reason_not_ready(const td_server *server);

#endif
