#include "client/target.h"

#include <inttypes.h>
#include <semaphore.h>

#include "client/command.h"
#include "engine/base/error.h"
#include "model_store/load/load.h"

#define SETTING(member) offsetof(td_target_settings, member)

const td_flag td_target_flags[] = {
    {"model_file", TD_FLAG_STRING, SETTING(model_file), "PATHS",
     .help = "Programs, or folders of models or versions, between commas; runs in this process"},
    {"model_name", TD_FLAG_STRING, SETTING(model_name), "NAME", .alias = "model",
     .help = "Picks one of those, or of a server's models"},
    {"model_version", TD_FLAG_STRING, SETTING(model_version), "N",
     .help = "Picks a version (default: the latest)"},
    {"task_timeout", TD_FLAG_COUNT, SETTING(task_timeout_ms), "MS", .highest = INT32_MAX,
     .help = "Longest time for one frame (default: no limit)"},
    {"json", TD_FLAG_BOOL, SETTING(json), .help = "Print one JSON document and nothing else"},
    /* hrt_model_exec's flags that have no meaning on a CPU. */
    {"input_stride", .kind = TD_FLAG_IGNORED},
    {"remove_padding_process", .kind = TD_FLAG_IGNORED_BOOL},
    {"dequantize_process", .kind = TD_FLAG_IGNORED_BOOL, .alias = "hybrid_dequantize_process"},
    {"core_id", .kind = TD_FLAG_IGNORED},
    {"roi", .kind = TD_FLAG_IGNORED},
    {"task_priority", .kind = TD_FLAG_IGNORED},
    {"enable_mem_lru", .kind = TD_FLAG_IGNORED_BOOL},
    {"log_level", .kind = TD_FLAG_IGNORED},
    {0},
};

const td_flag td_server_flags[] = {
    {"url", TD_FLAG_STRING, offsetof(td_client_options, url), "URL",
     .help = "The server's address"},
    {"api_key", TD_FLAG_STRING, offsetof(td_client_options, api_key), "KEY",
     .help = "Its API key; safer in TENSORCTL_API_KEY"},
    {"ca_cert", TD_FLAG_STRING, offsetof(td_client_options, ca_cert), "PEM", .alias = "cacert",
     .is_guard = true, .help = "The certificate authority to check an HTTPS server against"},
    {0},
};

/* ---- Models in this process ------------------------------------------------------------------ */

static const td_version_source *pick_version(const td_found_model *model, const char *wanted) {
  for (size_t i = model->versions.count; i-- > 0;) {
    const td_found_version *version = &model->versions.items[i];
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, version->source.number);
    bool is_served = (!version->is_empty || model->versions.count == 1) &&
                     (!model->policy || td_policy_allows(model->policy, version->source.number));
    if (wanted ? strcmp(number, wanted) == 0 : is_served)
      return &version->source;
  }
  return NULL;
}

static bool load_model(td_targets *targets, const td_target_settings *settings,
                       const td_found_model *model, td_error *err) {
  const td_version_source *source = pick_version(model, settings->model_version);
  if (!source)
    return td_fail(err, TD_NOT_FOUND, "model '%s' has no version %s", model->name,
                   settings->model_version ? settings->model_version : "that its policy selects");
  td_load_options options = {.skips_trials = true};
  td_loaded_version *loaded = td_version_load(targets->loader, source, &options, err);
  if (!loaded)
    return false;
  for (size_t i = 0; i < loaded->notices.count; i++)
    td_notice("warning: %s", loaded->notices.items[i]);
  td_version *version = &loaded->version;
  td_target target = {version->model_name, version->signature, version, settings};
  if (TD_PUSH(&targets->arena, &targets->models, target, err))
    return true;
  td_version_release(version);
  return false;
}

static bool load_models(td_targets *targets, const td_target_settings *settings, td_disk_scan *scan,
                        td_error *err) {
  td_string_list paths = {0};
  if (!td_split(settings->model_file, ",", &scan->arena, &paths, err))
    return false;
  for (size_t i = 0; i < paths.count; i++) {
    if (!td_scan_model(paths.items[i], false, scan, err))
      return false;
    if (scan->models.count == i)
      return td_fail(err, TD_NOT_FOUND, "%s holds no model.mlir and no version", paths.items[i]);
  }
  for (size_t i = 0; i < scan->models.count; i++) {
    const td_found_model *model = &scan->models.items[i];
    if ((!settings->model_name || strcmp(model->name, settings->model_name) == 0) &&
        !load_model(targets, settings, model, err))
      return false;
  }
  return targets->models.count > 0 ||
         td_fail(err, TD_NOT_FOUND, "--model_file has no model named '%s'; the first is '%s'",
                 settings->model_name, scan->models.items[0].name);
}

static bool open_files(td_targets *targets, const td_target_settings *settings, td_error *err) {
  td_disk_scan scan = {0};
  bool ok = (targets->loader = td_loader_create(&settings->loader, err)) &&
            load_models(targets, settings, &scan, err);
  td_arena_free(&scan.arena);
  return ok;
}

/* ---- Models on a server ---------------------------------------------------------------------- */

static bool describe_model(td_targets *targets, const td_target_settings *settings,
                           td_client *client, const char *name, td_error *err) {
  td_target target = {td_arena_format(&targets->arena, err, "%s", name), .settings = settings};
  return target.name &&
         td_client_describe(client, name, settings->model_version, &targets->arena,
                            &target.signature, err) &&
         TD_PUSH(&targets->arena, &targets->models, target, err);
}

static bool describe_ready_models(td_targets *targets, const td_target_settings *settings,
                                  td_client *client, td_error *err) {
  cJSON *index = td_client_index(client, err);
  bool ok = index != NULL;
  const char *previous = "";
  for (const cJSON *entry = ok ? index->child : NULL; ok && entry; entry = entry->next) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "name"));
    const char *state = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "state"));
    if (name && state && strcmp(state, "READY") == 0 && strcmp(name, previous) != 0)
      ok = describe_model(targets, settings, client, previous = name, err);
  }
  cJSON_Delete(index);
  return ok && (targets->models.count > 0 ||
                td_fail(err, TD_NOT_FOUND, "the server has no model that is ready"));
}

static bool open_server(td_targets *targets, const td_target_settings *settings, td_error *err) {
  td_client *client = td_client_create(&settings->server, err);
  bool ok = client && (settings->model_name
                           ? describe_model(targets, settings, client, settings->model_name, err)
                           : describe_ready_models(targets, settings, client, err));
  td_client_destroy(client);
  return ok;
}

/* ---- Either ---------------------------------------------------------------------------------- */

bool td_targets_open(td_targets *targets, td_target_settings *settings, const td_command_line *line,
                     bool allows_several, td_error *err) {
  for (size_t i = 0; i < line->ignored.count; i++)
    td_notice("--%s is ignored: it belongs to the BPU's runtime, and this one uses the CPU",
              line->ignored.items[i]);
  /* Scripts pass empty variables for "none". */
  const char **texts[] = {&settings->model_file, &settings->model_name, &settings->model_version,
                          &settings->server.url};
  for (size_t i = 0; i < TD_COUNT_OF(texts); i++)
    if (*texts[i] && !**texts[i])
      *texts[i] = NULL;
  if (!settings->model_file && !settings->server.url)
    return td_fail(err, TD_INVALID, "give the model's --model_file, or its server's --url");
  if (settings->model_file && settings->server.url)
    td_notice("--url is ignored, since --model_file runs the model in this process");

  uint64_t start_ns = td_now_ns();
  if (!(settings->model_file ? open_files : open_server)(targets, settings, err))
    return false;
  targets->load_ms = (double)(td_now_ns() - start_ns) / 1e6;
  if (targets->models.count > 1 && !allows_several)
    return td_fail(err, TD_INVALID,
                   "there are %zu models ('%s', '%s'%s); pick one with --model_name",
                   targets->models.count, targets->models.items[0].name,
                   targets->models.items[1].name, targets->models.count > 2 ? ", ..." : "");
  if (!settings->json)
    printf("Load model to DDR cost %gms.\n", targets->load_ms);
  return true;
}

void td_targets_close(td_targets *targets) {
  for (size_t i = 0; i < targets->models.count; i++)
    td_version_release(targets->models.items[i].version);
  td_loader_destroy(targets->loader);
  td_arena_free(&targets->arena);
}

/* ---- Running --------------------------------------------------------------------------------- */

bool td_runner_start(td_runner *runner, td_error *err) {
  const td_target *target = runner->target;
  const td_signature *signature = &target->signature;
  if (!(runner->outputs = TD_NEW(&runner->arena, td_tensor, signature->output_count, err)))
    return false;
  if (target->version)
    return true;
  td_named_tensor *tensors = TD_NEW(&runner->arena, td_named_tensor, signature->input_count, err);
  if (!tensors)
    return false;
  for (size_t i = 0; i < signature->input_count; i++)
    tensors[i] = (td_named_tensor){signature->inputs[i].name, runner->inputs[i], .binary = true};
  runner->request = (td_message){
      .tensors = tensors, .tensor_count = signature->input_count, .binary_output = true};
  td_client_options options = target->settings->server;
  options.timeout_ms = target->settings->task_timeout_ms;
  return (runner->client = td_client_create(&options, err)) != NULL;
}

static void free_outputs(td_runner *runner) {
  for (size_t i = 0; runner->outputs && i < runner->target->signature.output_count; i++)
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
  const td_target *target = runner->target;
  td_message response = {0};
  if (!td_client_infer(runner->client, target->name, target->settings->model_version,
                       &runner->request, keeps_outputs ? &response : NULL, err))
    return false;
  bool ok = true;
  for (size_t i = 0; ok && keeps_outputs && i < target->signature.output_count; i++)
    ok = copy_output(&response, target->signature.outputs[i].name, &runner->outputs[i], err);
  td_message_free(&response);
  return ok;
}

static void wake_caller(td_request *request) {
  sem_post(request->context);
}

static bool run_through_queue(td_runner *runner, td_error *err) {
  const td_version *version = runner->target->version;
  sem_t finished;
  sem_init(&finished, 0, 0);
  td_request request = {runner->inputs, runner->outputs, runner->options.deadline_ns,
                        .done = wake_caller, .context = &finished};
  bool was_run = td_version_run_if_tiny(version, &request);
  if (!was_run && (was_run = td_version_submit(version, &request, err)))
    while (sem_wait(&finished) != 0)
      continue;
  sem_destroy(&finished);
  if (was_run && request.error.status != TD_OK)
    *err = request.error;
  return was_run && request.error.status == TD_OK;
}

bool td_runner_run(td_runner *runner, bool keeps_outputs, td_error *err) {
  const td_target *target = runner->target;
  free_outputs(runner);
  if (!target->version)
    return run_on_server(runner, keeps_outputs, err);
  size_t timeout_ms = target->settings->task_timeout_ms;
  runner->options.deadline_ns = timeout_ms ? td_now_ns() + timeout_ms * 1000000 : 0;
  if (runner->shares_batches
          ? run_through_queue(runner, err)
          : td_version_run(target->version, runner->inputs, runner->outputs, &runner->options, err))
    return true;
  memset(runner->outputs, 0, target->signature.output_count * sizeof *runner->outputs);
  return false;
}

void td_runner_stop(td_runner *runner) {
  free_outputs(runner);
  td_client_destroy(runner->client);
  td_arena_free(&runner->arena);
}
