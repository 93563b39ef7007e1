/* Runs a model again and again, in the same way whether it is in this process or on a server. */
#ifndef TD_CLIENT_RUNNER_H
#define TD_CLIENT_RUNNER_H

#include "client/opened_model.h"

/* One thread's way to run a model on fixed inputs, which it borrows. */
typedef struct {
  const td_opened_model *model;
  const td_tensor *inputs;
  bool shares_batches; /* go through the model's queue, as a server's requests do */
  td_run_options options;

  td_tensor *outputs; /* of the latest run that kept them */
  td_client *client;
  td_message request;
  td_arena arena;
} td_runner;

/* Fill in the first group of fields and zero the rest. Stop it whether this succeeds or not. */
TD_NODISCARD bool td_runner_start(td_runner *runner, td_error *err);
TD_NODISCARD bool td_runner_run(td_runner *runner, bool keeps_outputs, td_error *err);
void td_runner_stop(td_runner *runner);

#endif
