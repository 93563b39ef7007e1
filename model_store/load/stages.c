/* The stages of one load, in their order. */
#include "engine/base/error.h"
#include "model_store/disk/downloads.h"
#include "model_store/load/holdback.h"
#include "model_store/load/loading.h"
#include "model_store/setting_flags.h"

static bool identify(td_loading *loading) {
  td_loaded_version *result = loading->result;
  result->kind = loading->inventory.kind;
  result->version.number = loading->source->number;
  result->version.signed_by = loading->package.signer;
  result->version.model_name = td_loading_keep_text(loading, loading->source->model_name);
  return result->version.model_name != NULL;
}

/* A signature shows by itself that every file is complete. */
static bool check_downloads(td_loading *loading) {
  return loading->package.signer ||
         td_check_downloads(loading->source, &loading->inventory.kind_files, &loading->config,
                            loading->err);
}

static bool notice_triton_config(td_loading *loading) {
  return td_loading_notice_file(loading, "config.pbtxt",
                                "is a Triton config, and is ignored; " TD_CONFIG_FILE
                                " takes the same fields as JSON");
}

static bool load_servable(td_loading *loading) {
  td_loaded_version *result = loading->result;
  td_batching_config *batching = &result->version.batching;
  *batching = loading->config.batching;
  if (!batching->scheduling.max_queue_size)
    batching->scheduling.max_queue_size = loading->loader->settings.max_queue_size;
  result->version.precision =
      loading->options.has_precision ? loading->options.precision : loading->config.precision;
  result->servable = result->kind->load(loading, &result->own_signature);
  result->is_loaded = result->servable != NULL;
  return result->is_loaded;
}

static bool make_dry_runs(td_loading *loading) {
  const td_loaded_version *result = loading->result;
  if (loading->options.skips_dry_runs)
    return true;
  if (result->kind->warm_up && !result->kind->warm_up(loading, result->servable))
    return false;
  return td_loading_run_samples(loading);
}

static bool keep_notices(td_loading *loading) {
  td_loaded_version *result = loading->result;
  for (size_t i = 0; i < loading->config.notices.count; i++) {
    const char *notice = td_loading_keep_text(loading, loading->config.notices.items[i]);
    if (!notice || !TD_PUSH(&result->arena, &result->notices, notice, loading->err))
      return false;
  }
  return true;
}

static bool check_not_held_back(td_loading *loading) {
  return td_check_config_arrived(loading->options.would_replace, loading->result, loading->err);
}

static bool check_unread_files(td_loading *loading) {
  return td_package_check_rest(&loading->package, loading->err);
}

static bool (*const stages[])(td_loading *loading) = {
    td_loading_open_files,
    identify,
    td_loading_read_configs,
    check_downloads,
    notice_triton_config,
    load_servable,
    td_loading_describe,
    check_not_held_back,
    make_dry_runs,
    check_unread_files,
    keep_notices,
};

static bool run_stages(td_loading *loading) {
  for (size_t i = 0; i < TD_COUNT_OF(stages); i++)
    if (!stages[i](loading))
      return false;
  return true;
}

/* What was ignored is often why the rest does not work. */
static void append_notices(const td_config *config, td_error *err) {
  for (size_t i = 0; i < config->notices.count; i++)
    td_error_append(err, " (also: %s)", config->notices.items[i]);
}

td_loaded_version *td_load_one_version(const td_loader *loader, const td_version_source *source,
                                       const td_load_options *options, td_error *err) {
  td_loaded_version *result = td_version_create(err);
  if (!result)
    return NULL;
  td_loading loading = {
      .loader = loader, .source = source, .options = *options, .result = result, .err = err};
  if (!run_stages(&loading)) {
    *err = td_with_flag(err);
    append_notices(&loading.config, err);
    td_version_destroy(result);
    result = NULL;
  }
  td_arena_free(&loading.scratch);
  return result;
}
