/* Reads a version's program, binds its weights and compiles it. */
#include <string.h>
#include <time.h>

#include "engine/base/error.h"
#include "model_store/kinds/program/parts.h"
#include "model_store/kinds/program/weights.h"

enum { LONGEST_STALL_SECS = 30 }; /* a file that is cut short for longer is broken */

/* This takes a pass over the bytes, and matters only where a program has a file of weights that it
 * could get out of step with. */
static td_file_state state_of(const td_loading *loading, const td_entry *file, td_bytes bytes) {
  if (!td_loading_own_file(loading, TD_WEIGHTS_FILE) || loading->options.skips_dry_runs)
    return (td_file_state){0};
  return (td_file_state){file->write_stamp, td_fingerprint_of_file(bytes.data, bytes.size)};
}

static td_program *read_program(td_loading *loading, td_program_servable *servable) {
  const td_loader_settings *settings = &loading->loader->settings;
  const td_entry *file = td_find_program(loading->source, &loading->package.files, loading->err);
  td_bytes bytes;
  if (!file || !td_loading_read_main(loading, file, &bytes))
    return NULL;
  servable->program_state = state_of(loading, file, bytes);
  const char *entry = loading->config.entry_point;
  td_program_options options = {.file_name = file->path,
                                .entry = entry && *entry == '@' ? entry + 1 : entry,
                                .max_nesting = settings->max_mlir_nesting,
                                .max_ops = settings->max_ops,
                                .verify_timeout_ms = td_loader_timeout_ms(loading->loader),
                                .consume_bytes = true};
  td_program *program = td_program_read(bytes.data, bytes.size, &options, loading->err);
  td_bytes_free(&bytes);
  return program;
}

/* ---- Weights --------------------------------------------------------------------------------- */

static bool own_config_lists_weights(const td_loading *loading) {
  const td_entry *own = td_loading_own_file(loading, TD_CONFIG_FILE);
  const char *listed_in = loading->config.weights.file_name;
  return own && listed_in && strcmp(listed_in, own->path) == 0;
}

static bool check_no_weights_listed(const td_loading *loading) {
  const td_weights_config *weights = &loading->config.weights;
  const char *folder = loading->source->folder;
  for (size_t i = 0; i < weights->bindings.count; i++)
    if (weights->bindings.items[i].tensor)
      return td_fail(loading->err, TD_INVALID, "%s lists weights, but %s holds no " TD_WEIGHTS_FILE,
                     weights->origin, folder ? folder : "the folder");
  return true;
}

/* The result has an entry for each argument, and points into bytes. */
static td_tensor *bind_weights(td_loading *loading, td_program_servable *servable,
                               const td_signature *arguments, td_bytes bytes) {
  td_stored_tensors stored = {0};
  if (!td_safetensors_read(bytes.data, bytes.size, &loading->scratch, &stored, loading->err))
    return NULL;
  td_tensor *weights =
      td_weights_bind(arguments, &stored, &loading->config, &loading->scratch, loading->err);
  for (size_t i = 0; weights && i < arguments->input_count; i++)
    servable->weight_count += weights[i].data != NULL;
  for (size_t i = 0; i < stored.count; i++)
    td_stored_names_add(&servable->weight_names, stored.items[i].name);
  return weights;
}

/* A copy over a network may well pause for longer than the store waits for quiet. */
static bool is_being_copied(const td_entry *file, td_bytes bytes) {
  return time(NULL) - file->placed_secs < LONGEST_STALL_SECS &&
         td_safetensors_is_cut_short(bytes.data, bytes.size);
}

/* Leaves *weights NULL if there are none. Otherwise the caller frees each, also on failure. */
static bool read_weights(td_loading *loading, td_program_servable *servable,
                         const td_signature *arguments, td_tensor **weights) {
  const td_entry *file = td_loading_own_file(loading, TD_WEIGHTS_FILE);
  if (!file)
    return check_no_weights_listed(loading);
  td_bytes bytes;
  if (!td_package_read(&loading->package, file, SIZE_MAX, &bytes, loading->err))
    return false;
  servable->weights_size = bytes.size;
  servable->weights_state = state_of(loading, file, bytes);
  *weights = bind_weights(loading, servable, arguments, bytes);
  if (!*weights && is_being_copied(file, bytes))
    loading->err->status = TD_CANCELLED;
  bool ok = *weights && td_weights_detach(*weights, arguments->input_count, &bytes, loading->err);
  td_bytes_free(&bytes);
  return ok || td_wrap(loading->err, "%s", file->path);
}

/* ---- The model ------------------------------------------------------------------------------- */

/* Takes over the program, whether it succeeds or not. */
static td_model *compile(td_loading *loading, td_program_servable *servable, td_program *program) {
  const td_loader *loader = loading->loader;
  td_model_options options = {.scheduling = loading->result->version.batching.scheduling,
                              .max_plans = loader->settings.max_plans,
                              .precision = loading->result->version.precision,
                              .compile_timeout_ms = td_loader_timeout_ms(loader)};
  const td_signature *arguments = td_program_signature(program);
  size_t argument_count = arguments->input_count;
  td_model *model = NULL;
  if (read_weights(loading, servable, arguments, &options.moved_weights) &&
      td_check_weights_arrived(loading, servable, arguments, options.moved_weights))
    model = td_model_create(loader->engine, program, &options, loading->err);
  else
    td_program_destroy(program);
  for (size_t i = 0; options.moved_weights && i < argument_count; i++)
    td_tensor_free(&options.moved_weights[i]);
  return model;
}

static bool summarise(td_loading *loading, const td_program_servable *servable) {
  td_loaded_version *result = loading->result;
  if (!servable->weight_count)
    return true;
  result->summary =
      td_arena_format(&result->arena, loading->err, "weights %zu bound", servable->weight_count);
  return result->summary != NULL;
}

void *td_load_program(td_loading *loading, td_signature *signature) {
  td_program_servable *servable =
      TD_NEW(&loading->result->arena, td_program_servable, 1, loading->err);
  if (!servable || !td_loading_notice_file(loading, "model.safetensors",
                                           "is ignored; weights must be named " TD_WEIGHTS_FILE))
    return NULL;
  servable->own_config_lists_weights = own_config_lists_weights(loading);
  td_program *program = read_program(loading, servable);
  if (!program)
    return NULL;
  servable->model = compile(loading, servable, program);
  if (!servable->model || !summarise(loading, servable)) {
    td_model_destroy(servable->model);
    return NULL;
  }
  *signature = *td_model_signature(servable->model);
  return servable;
}
