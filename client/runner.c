/* Runs an opened model: directly, through its batching queue, or by a request to its server. */
#include "client/runner.h"

#include <semaphore.h>

#include "engine/base/error.h"

bool td_runner_start(td_runner *runner, td_error *err) {
  const td_opened_model *model = runner->model;
  const td_signature *signature = &model->signature;
  runner->outputs = TD_NEW(&runner->arena, td_tensor, signature->output_count, err);
  if (!runner->outputs)
    return false;
  if (model->version)
    return true;
  td_named_tensor *tensors = TD_NEW(&runner->arena, td_named_tensor, signature->input_count, err);
  if (!tensors)
    return false;
  for (size_t i = 0; i < signature->input_count; i++)
    tensors[i] = (td_named_tensor){signature->inputs[i].name, runner->inputs[i], .binary = true};
  runner->request = (td_message){
      .tensors = tensors, .tensor_count = signature->input_count, .binary_output = true};
  td_client_options options = model->settings->server;
  options.timeout_ms = model->settings->task_timeout_ms;
  runner->client = td_client_create(&options, err);
  return runner->client != NULL;
}

static void free_outputs(td_runner *runner) {
  for (size_t i = 0; runner->outputs && i < runner->model->signature.output_count; i++)
    td_tensor_free(&runner->outputs[i]);
}

static bool copy_output(const td_message *response, const char *name, td_tensor *output,
                        td_error *err) {
  for (size_t i = 0; i < response->tensor_count; i++) {
    const td_named_tensor *found = &response->tensors[i];
    if (strcmp(found->name, name) != 0 || found->texts)
      continue;
    if (!td_tensor_alloc(output, &found->tensor.type, err))
      return false;
    memcpy(output->data, found->tensor.data, td_type_bytes(&output->type));
    return true;
  }
  return td_fail(err, TD_INVALID, "the server's answer lacks the output '%s'", name);
}

static bool run_on_server(td_runner *runner, bool keeps_outputs, td_error *err) {
  const td_opened_model *model = runner->model;
  td_message response = {0};
  if (!td_client_infer(runner->client, model->name, model->settings->model_version,
                       &runner->request, keeps_outputs ? &response : NULL, err))
    return false;
  bool ok = true;
  for (size_t i = 0; ok && keeps_outputs && i < model->signature.output_count; i++)
    ok = copy_output(&response, model->signature.outputs[i].name, &runner->outputs[i], err);
  td_message_free(&response);
  return ok;
}

static void wake_caller(td_request *request) {
  sem_post(request->context);
}

static bool submit_and_wait(const td_version *version, td_request *request, sem_t *finished,
                            td_error *err) {
  if (!td_version_submit(version, request, err))
    return false;
  while (sem_wait(finished) != 0)
    continue;
  return true;
}

static bool run_through_queue(td_runner *runner, td_error *err) {
  const td_version *version = runner->model->version;
  sem_t finished;
  sem_init(&finished, 0, 0);
  td_request request = {runner->inputs, runner->outputs, runner->options.deadline_ns,
                        .done = wake_caller, .context = &finished};
  bool was_run = td_version_run_if_tiny(version, &request) ||
                 submit_and_wait(version, &request, &finished, err);
  sem_destroy(&finished);
  if (was_run && request.error.status != TD_OK)
    *err = request.error;
  return was_run && request.error.status == TD_OK;
}

bool td_runner_run(td_runner *runner, bool keeps_outputs, td_error *err) {
  const td_opened_model *model = runner->model;
  free_outputs(runner);
  if (!model->version)
    return run_on_server(runner, keeps_outputs, err);
  size_t timeout_ms = model->settings->task_timeout_ms;
  runner->options.deadline_ns = timeout_ms ? td_now_ns() + timeout_ms * 1000000 : 0;
  bool ok = runner->shares_batches ? run_through_queue(runner, err)
                                   : td_version_run(model->version, runner->inputs, runner->outputs,
                                                    &runner->options, err);
  if (!ok)
    memset(runner->outputs, 0, model->signature.output_count * sizeof *runner->outputs);
  return ok;
}

void td_runner_stop(td_runner *runner) {
  free_outputs(runner);
  td_client_destroy(runner->client);
  td_arena_free(&runner->arena);
}
