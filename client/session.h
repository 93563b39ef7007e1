/* What model_info, infer and perf have in common. As with hrt_model_exec, each of them accepts the
 * flags of all three, so that scripts can pass one set around. */
#ifndef TD_CLIENT_SESSION_H
#define TD_CLIENT_SESSION_H

#include "client/inputs.h"
#include "client/opened_model.h"
#include "client/tensor_file.h"

typedef struct {
  bool enable_dump, classifies;
  int dump_format;
  size_t dump_intermediate;
  const char *dump_path, *output_files, *expected_files;
  td_text_format text;
  double tolerance;
} td_output_settings;

typedef struct {
  size_t minutes, thread_count, statistic_cycle;
  double seconds;
  bool enable_warmup, prints_steps;
  const char *profile_path, *trace_file, *concurrencies, *request_rates, *csv_file;
} td_perf_settings;

typedef struct {
  td_model_selection selection;
  td_input_settings input;
  size_t frame_count; /* 0 for the command's default */
  td_output_settings output;
  td_perf_settings perf;

  td_opened_models opened;
  td_inputs inputs; /* of the one model, for infer and perf */
  td_arena arena;
} td_session;

typedef enum { TD_SESSION_MODEL_INFO, TD_SESSION_INFER, TD_SESSION_PERF } td_session_kind;

/* Parses the flags, opens the models, reads the inputs and calls run. Returns the exit status. */
int td_session_run(td_session_kind kind, const char *usage, int count, char *const *arguments,
                   bool (*run)(td_session *session, td_error *err));

/* The extension that --dump_format asks for. */
const char *td_dump_extension(const td_output_settings *settings);

#endif
