/* Opens the models that the flags select, by loading their files or by asking a server. */
#include "client/opened_model.h"

#include <inttypes.h>

#include "client/command.h"
#include "client/precision.h"
#include "engine/base/error.h"
#include "model_store/disk/scan.h"
#include "model_store/load/load.h"

#define SETTING(member) offsetof(td_model_selection, member)

const td_flag td_model_selection_flags[] = {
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

static bool load_model(td_opened_models *opened, const td_model_selection *settings,
                       const td_found_model *model, td_error *err) {
  const td_version_source *source = pick_version(model, settings->model_version);
  if (!source)
    return td_fail(err, TD_NOT_FOUND, "model '%s' has no version %s", model->name,
                   settings->model_version ? settings->model_version : "that its policy selects");
  td_load_options options = {.skips_dry_runs = true};
  td_apply_precision_flag(settings->precision, &options);
  td_loaded_version *loaded = td_version_load(opened->loader, source, &options, err);
  if (!loaded)
    return false;
  for (size_t i = 0; i < loaded->notices.count; i++)
    td_notice("warning: %s", loaded->notices.items[i]);
  td_version *version = &loaded->version;
  td_opened_model entry = {version->model_name, version->signature, version, settings};
  if (TD_PUSH(&opened->arena, &opened->models, entry, err))
    return true;
  td_version_release(version);
  return false;
}

static bool load_models(td_opened_models *opened, const td_model_selection *settings,
                        td_disk_scan *scan, td_error *err) {
  td_string_list paths = {0};
  if (!td_split(settings->model_file, ",", &scan->arena, &paths, err))
    return false;
  for (size_t i = 0; i < paths.count; i++) {
    if (!td_scan_model(paths.items[i], (td_scan_options){.kinds = td_servable_kinds}, scan, err))
      return false;
    if (scan->models.count == i)
      return td_fail(err, TD_NOT_FOUND, "%s holds no model.mlir and no version", paths.items[i]);
  }
  for (size_t i = 0; i < scan->models.count; i++) {
    const td_found_model *model = &scan->models.items[i];
    if ((!settings->model_name || strcmp(model->name, settings->model_name) == 0) &&
        !load_model(opened, settings, model, err))
      return false;
  }
  return opened->models.count > 0 ||
         td_fail(err, TD_NOT_FOUND, "--model_file has no model named '%s'; the first is '%s'",
                 settings->model_name, scan->models.items[0].name);
}

static bool open_files(td_opened_models *opened, const td_model_selection *settings,
                       td_error *err) {
  td_disk_scan scan = {0};
  opened->loader = td_loader_create(&settings->loader, err);
  bool ok = opened->loader && load_models(opened, settings, &scan, err);
  td_arena_free(&scan.arena);
  return ok;
}

/* ---- Models on a server ---------------------------------------------------------------------- */

static bool describe_model(td_opened_models *opened, const td_model_selection *settings,
                           td_client *client, const char *name, td_error *err) {
  td_opened_model entry = {td_arena_format(&opened->arena, err, "%s", name), .settings = settings};
  return entry.name &&
         td_client_describe(client, name, settings->model_version, &opened->arena, &entry.signature,
                            err) &&
         TD_PUSH(&opened->arena, &opened->models, entry, err);
}

static bool describe_ready_models(td_opened_models *opened, const td_model_selection *settings,
                                  td_client *client, td_error *err) {
  cJSON *index = td_client_index(client, err);
  bool ok = index != NULL;
  const char *previous = "";
  for (const cJSON *entry = ok ? index->child : NULL; ok && entry; entry = entry->next) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "name"));
    const char *state = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "state"));
    if (!name || !state || strcmp(state, "READY") != 0 || strcmp(name, previous) == 0)
      continue; /* the index has an entry for each version of a model */
    ok = describe_model(opened, settings, client, name, err);
    previous = name;
  }
  cJSON_Delete(index);
  return ok && (opened->models.count > 0 ||
                td_fail(err, TD_NOT_FOUND, "the server has no model that is ready"));
}

static bool open_server(td_opened_models *opened, const td_model_selection *settings,
                        td_error *err) {
  td_client *client = td_client_create(&settings->server, err);
  bool ok = client && (settings->model_name
                           ? describe_model(opened, settings, client, settings->model_name, err)
                           : describe_ready_models(opened, settings, client, err));
  td_client_destroy(client);
  return ok;
}

/* ---- Either ---------------------------------------------------------------------------------- */

bool td_open_models(td_opened_models *opened, td_model_selection *settings,
                    const td_command_line *line, bool allows_several, td_error *err) {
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
  if (!settings->model_file && settings->precision)
    return td_fail(err, TD_INVALID,
                   "--precision needs --model_file; on a server the model's config sets it");
  if (settings->model_file && settings->server.url)
    td_notice("--url is ignored, since --model_file runs the model in this process");

  uint64_t start_ns = td_now_ns();
  bool ok =
      settings->model_file ? open_files(opened, settings, err) : open_server(opened, settings, err);
  if (!ok)
    return false;
  opened->load_ms = (double)(td_now_ns() - start_ns) / 1e6;
  if (opened->models.count > 1 && !allows_several)
    return td_fail(err, TD_INVALID,
                   "there are %zu models ('%s', '%s'%s); pick one with --model_name",
                   opened->models.count, opened->models.items[0].name, opened->models.items[1].name,
                   opened->models.count > 2 ? ", ..." : "");
  if (!settings->json)
    printf("Load model to DDR cost %gms.\n", opened->load_ms);
  return true;
}

void td_close_models(td_opened_models *opened) {
  for (size_t i = 0; i < opened->models.count; i++)
    td_version_release(opened->models.items[i].version);
  td_loader_destroy(opened->loader);
  td_arena_free(&opened->arena);
}
