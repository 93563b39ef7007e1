/* tensord's flags. */
#ifndef TD_SERVER_SETTINGS_H
#define TD_SERVER_SETTINGS_H

#include "engine/formats/json.h"
#include "model_store/store.h"
#include "server/calls/access.h"
#include "server/http/http.h"
#include "server/log.h"

typedef struct {
  td_store_options store;
  bool strict_readiness, exit_on_error;
  td_loader_settings loader;

  bool allows_http;
  const char *address, *base_path;
  size_t port, metrics_port; /* metrics_port is TD_NO_PORT unless it is given */
  td_http_settings http;
  td_json_limits json;
  size_t max_response_size;
  double max_profile_secs, drain_delay_secs, exit_timeout_secs;

  td_access_settings access;
  td_log_settings log;

  td_flag_group groups[7];
  td_command_line line; /* which the lists above live in */
} td_settings;

#define TD_NO_PORT SIZE_MAX

/* Reads the arguments after the program's name, and the environment. Call td_flags_free on
 * settings->line whether this succeeds or not. */
TD_NODISCARD bool td_settings_read(td_settings *settings, int count, char *const *arguments,
                                   td_error *err);

#endif
