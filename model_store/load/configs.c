/* Which configs apply to a version, and in which order. */
#include <string.h>

#include "model_store/load/loading.h"

static td_config_scope outer_scope(const td_loading *loading) {
  return loading->package.signer ? TD_CONFIG_UNSIGNED : TD_CONFIG_OF_MODEL;
}

static bool read_requested_config(td_loading *loading) {
  const char *json = loading->options.config_json;
  return td_config_read(&loading->config, json, strlen(json), "the request's config",
                        outer_scope(loading), &loading->scratch, loading->err);
}

static bool read_outer_config(td_loading *loading) {
  td_entry file;
  bool exists;
  if (!td_loading_find_outer_file(loading, TD_CONFIG_FILE, &file, &exists))
    return false;
  return !exists || td_config_read_file(&loading->config, file.path, outer_scope(loading),
                                        &loading->scratch, loading->err);
}

static bool read_own_config(td_loading *loading) {
  const td_entry *file = td_loading_own_file(loading, TD_CONFIG_FILE);
  if (!file)
    return true;
  bool is_models_too = !loading->source->model_folder;
  td_config_scope scope = is_models_too ? TD_CONFIG_OF_MODEL : TD_CONFIG_OF_VERSION;
  loading->result->has_own_config = !is_models_too;
  td_bytes text;
  bool ok = td_package_read(&loading->package, file, TD_MAX_CONFIG_SIZE, &text, loading->err) &&
            td_config_read(&loading->config, text.data, text.size, file->path, scope,
                           &loading->scratch, loading->err);
  td_bytes_free(&text);
  return ok;
}

bool td_loading_read_configs(td_loading *loading) {
  loading->config = td_default_config();
  if (!loading->options.config_json)
    return read_outer_config(loading) && read_own_config(loading);
  if (loading->source->model_folder)
    return read_requested_config(loading) && read_own_config(loading);
  /* The folder's config is the model's, so the request's stands in for it unless it is signed. */
  if (loading->package.signer && !read_own_config(loading))
    return false;
  return read_requested_config(loading);
}
