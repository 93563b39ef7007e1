/* The model that model_info, infer and perf work on: loaded in this process, or on a server. */
#ifndef TD_CLIENT_OPENED_MODEL_H
#define TD_CLIENT_OPENED_MODEL_H

#include "client/client.h"
#include "model_store/loader.h"
#include "model_store/version.h"

/* Which models to open and where, as the flags say. */
typedef struct {
  const char *model_file, *model_name, *model_version;
  size_t task_timeout_ms;
  bool json;
  int precision; /* as td_precision_flags sets it */
  td_client_options server;
  td_loader_settings loader;
} td_model_selection;

extern const td_flag td_model_selection_flags[]; /* for td_model_selection */
extern const td_flag td_server_flags[];          /* for td_client_options */

typedef struct {
  const char *name;
  td_signature signature;
  td_version *version; /* NULL if the model is on a server */
  const td_model_selection *settings;
} td_opened_model;

/* Start from a zeroed struct, and close it whether opening succeeds or not. */
typedef struct {
  TD_LIST(td_opened_model) models;
  double load_ms;
  td_loader *loader;
  td_arena arena;
} td_opened_models;

/* Finds the models that the settings select, which must be just one unless allows_several. Prints
 * the notices about ignored flags and, unless the output is JSON, how long loading took. */
TD_NODISCARD bool td_open_models(td_opened_models *opened, td_model_selection *settings,
                                 const td_command_line *line, bool allows_several, td_error *err);
void td_close_models(td_opened_models *opened);

#endif
