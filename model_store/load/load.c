#include "model_store/load/load.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "model_store/config/naming.h"
#include "model_store/disk/downloads.h"
#include "model_store/kinds/program/weights.h"
#include "model_store/load/holdback.h"
#include "model_store/load/trial.h"
#include "model_store/setting_flags.h"

enum {
  MAX_LABELS_SIZE = 64 << 20,
  QUICKLY_HASHED_SIZE = 1 << 20, /* a larger program's digest is left for the background */
  DEFAULT_MAX_BATCH_SIZE = 1024, /* Triton's clients need a number; nothing enforces it */
  LONGEST_STALL_SECS = 30,       /* a file that is cut short for longer is broken */
};

typedef struct {
  const td_loader *loader;
  const td_version_source *source;
  td_load_options options;
  td_loaded_version *result;
  td_package package;
  td_config config;
  bool has_rivals; /* other versions could serve in its place */
  td_arena scratch;
  td_error *err;
} load;

static const char *keep_text(load *l, const char *text) {
  return td_arena_format(&l->result->arena, l->err, "%s", text);
}

/* A file of the version's own folder. A lone program has none. */
static const td_entry *own_file(const load *l, const char *name) {
  return l->source->folder ? td_find_file(&l->package.files, name) : NULL;
}

static bool check_regular(load *l, const td_entry *file) {
  return file->kind != TD_ENTRY_OTHER ||
         td_fail(l->err, TD_INVALID, "%s is a broken link, or not a regular file", file->path);
}

/* An optional file that cannot be read must not pass for one that is not there. */
static bool check_optional_files(load *l) {
  for (size_t i = 0; l->source->folder && i < l->package.files.count; i++) {
    const td_entry *file = &l->package.files.items[i];
    bool is_optional = strcmp(file->name, TD_WEIGHTS_FILE) == 0 ||
                       strcmp(file->name, TD_CONFIG_FILE) == 0 ||
                       strcmp(file->name, TD_SAMPLES_FOLDER) == 0 || td_is_sample(file->name);
    if (is_optional && !check_regular(l, file))
      return false;
  }
  return true;
}

/* A file of the model's folder around it, which no signature covers. */
static bool find_outer_file(load *l, const char *name, td_entry *file, bool *exists) {
  *exists = false;
  if (!l->source->model_folder)
    return true;
  const char *path = td_arena_format(&l->scratch, l->err, "%s/%s", l->source->model_folder, name);
  if (!path || !td_entry_at(path, file, l->err))
    return l->err->status == TD_NOT_FOUND;
  *exists = file->kind == TD_ENTRY_FILE;
  return check_regular(l, file);
}

static bool add_notice(load *l, const char *subject, const char *text) {
  const char *notice = td_arena_format(&l->scratch, l->err, "%s %s", subject, text);
  return notice && TD_PUSH(&l->scratch, &l->config.notices, notice, l->err);
}

/* ---- Configs --------------------------------------------------------------------------------- */

static td_config_scope outer_scope(const load *l) {
  return l->package.signer ? TD_CONFIG_UNSIGNED : TD_CONFIG_OF_MODEL;
}

static bool read_requested_config(load *l) {
  const char *json = l->options.config_json;
  return td_config_read(&l->config, json, strlen(json), "the request's config", outer_scope(l),
                        &l->scratch, l->err);
}

static bool read_outer_config(load *l) {
  td_entry file;
  bool exists;
  return find_outer_file(l, TD_CONFIG_FILE, &file, &exists) &&
         (!exists ||
          td_config_read_file(&l->config, file.path, outer_scope(l), &l->scratch, l->err));
}

static bool read_own_config(load *l) {
  const td_entry *file = own_file(l, TD_CONFIG_FILE);
  if (!file)
    return true;
  bool is_models_too = !l->source->model_folder;
  const char *outer_weights = l->config.weights.origin;
  td_bytes text;
  bool ok = td_package_read(&l->package, file, TD_MAX_CONFIG_SIZE, &text, l->err) &&
            td_config_read(&l->config, text.data, text.size, file->path,
                           is_models_too ? TD_CONFIG_OF_MODEL : TD_CONFIG_OF_VERSION, &l->scratch,
                           l->err);
  td_bytes_free(&text);
  l->result->has_own_config = !is_models_too;
  l->result->own_config_lists_weights = l->config.weights.origin != outer_weights;
  return ok;
}

static bool read_configs(load *l) {
  l->config = td_default_config();
  if (!l->options.config_json)
    return read_outer_config(l) && read_own_config(l);
  if (l->source->model_folder)
    return read_requested_config(l) && read_own_config(l);
  return (!l->package.signer || read_own_config(l)) && read_requested_config(l);
}

static bool notice_foreign_files(load *l) {
  static const struct {
    const char *name, *notice;
  } foreign[] = {
      {"config.pbtxt",
       "is a Triton config, and is ignored; " TD_CONFIG_FILE " takes the same fields as JSON"},
      {"model.safetensors", "is ignored; weights must be named " TD_WEIGHTS_FILE},
  };
  for (size_t i = 0; i < TD_COUNT_OF(foreign); i++) {
    const td_entry *own = own_file(l, foreign[i].name);
    td_entry outer;
    bool has_outer;
    if (!find_outer_file(l, foreign[i].name, &outer, &has_outer) ||
        ((own || has_outer) && !add_notice(l, own ? own->path : outer.path, foreign[i].notice)))
      return false;
  }
  return true;
}

/* ---- Program and weights --------------------------------------------------------------------- */

/* Only a program and its weights can be mixed up. */
static void note_state(load *l, const td_entry *file, td_bytes bytes, td_file_state *state) {
  if (own_file(l, TD_WEIGHTS_FILE) && !l->options.skips_trials)
    *state = (td_file_state){file->write_stamp, td_fingerprint_of_file(bytes.data, bytes.size)};
}

static td_program *read_program(load *l) {
  const td_loader_settings *settings = &l->loader->settings;
  const td_entry *file = td_find_program(l->source, &l->package.files, l->err);
  if (!file || !(l->result->program_file.path = keep_text(l, file->path)))
    return NULL;
  l->result->program_file.stamp = file->stamp;
  l->result->program_file.size = file->size;
  td_bytes bytes;
  if (!td_package_read(&l->package, file, settings->max_program_size, &bytes, l->err)) {
    if (l->err->status == TD_LIMIT)
      l->err->setting = TD_SETTING_MAX_PROGRAM_SIZE;
    return NULL;
  }
  if (l->package.signer) {
    td_version_set_digest(l->result, td_package_digest(&l->package, file));
  } else if (bytes.size <= QUICKLY_HASHED_SIZE || file->kind != TD_ENTRY_FILE) {
    td_digest digest = td_digest_of(bytes.data, bytes.size);
    td_version_set_digest(l->result, &digest);
  }
  note_state(l, file, bytes, &l->result->program_state);
  const char *entry = l->config.entry_point;
  td_program_options options = {.file_name = file->path,
                                .entry = entry && *entry == '@' ? entry + 1 : entry,
                                .max_nesting = settings->max_mlir_nesting,
                                .max_ops = settings->max_ops,
                                .verify_timeout_ms = td_loader_timeout_ms(l->loader),
                                .consume_bytes = true};
  td_program *program = td_program_read(bytes.data, bytes.size, &options, l->err);
  td_bytes_free(&bytes);
  return program;
}

static bool config_needs_weights(const td_config *config) {
  for (size_t i = 0; i < config->weights.bindings.count; i++)
    if (config->weights.bindings.items[i].tensor)
      return true;
  return false;
}

/* The result has an entry for each argument, and points into bytes. */
static td_tensor *bind_weights(load *l, const td_signature *program, td_bytes bytes) {
  td_stored_tensors stored = {0};
  if (!td_safetensors_read(bytes.data, bytes.size, &l->scratch, &stored, l->err))
    return NULL;
  td_tensor *weights = td_weights_bind(program, &stored, &l->config, &l->scratch, l->err);
  for (size_t i = 0; weights && i < program->input_count; i++)
    l->result->weight_count += weights[i].data != NULL;
  for (size_t i = 0; i < stored.count; i++)
    td_stored_names_add(&l->result->weight_names, stored.items[i].name);
  return weights;
}

/* A copy over a network may well pause for longer than the store waits for quiet. */
static bool is_being_copied(const td_entry *file, td_bytes bytes) {
  return time(NULL) - file->placed_secs < LONGEST_STALL_SECS &&
         td_safetensors_is_cut_short(bytes.data, bytes.size);
}

/* Leaves *weights NULL if there are none. Otherwise the caller frees each, also on failure. */
static bool read_weights(load *l, const td_signature *program, td_tensor **weights) {
  const td_entry *file = own_file(l, TD_WEIGHTS_FILE);
  if (!file)
    return !config_needs_weights(&l->config) ||
           td_fail(l->err, TD_INVALID, "%s lists weights, but %s holds no " TD_WEIGHTS_FILE,
                   l->config.weights.origin, l->source->folder ? l->source->folder : "the folder");
  td_bytes bytes;
  if (!td_package_read(&l->package, file, SIZE_MAX, &bytes, l->err))
    return false;
  l->result->weights_size = bytes.size;
  note_state(l, file, bytes, &l->result->weights_state);
  *weights = bind_weights(l, program, bytes);
  if (!*weights && is_being_copied(file, bytes))
    l->err->status = TD_CANCELLED;
  bool ok = *weights && td_weights_detach(*weights, program->input_count, &bytes, l->err);
  td_bytes_free(&bytes);
  return ok || td_wrap(l->err, "%s", file->path);
}

static bool check_weights(load *l, const td_signature *program, const td_tensor *weights) {
  const td_loaded_version *old = l->options.would_replace;
  return td_check_weights_arrived(old, l->result, program, weights, l->err) &&
         (l->options.takes_half_updates || td_check_pair_replaced(old, l->result, l->err));
}

static bool compile(load *l) {
  const td_loader_settings *settings = &l->loader->settings;
  td_version *version = &l->result->version;
  version->batching = l->config.batching;
  if (!version->batching.scheduling.max_queue_size)
    version->batching.scheduling.max_queue_size = settings->max_queue_size;
  td_model_options options = {.scheduling = version->batching.scheduling,
                              .max_plans = settings->max_plans,
                              .round_to_bf16 = l->config.round_to_bf16,
                              .compile_timeout_ms = td_loader_timeout_ms(l->loader)};
  td_program *program = read_program(l);
  if (!program)
    return false;
  const td_signature *signature = td_program_signature(program);
  size_t argument_count = signature->input_count;
  if (read_weights(l, signature, &options.moved_weights) &&
      check_weights(l, signature, options.moved_weights))
    version->model = td_model_create(l->loader->engine, program, &options, l->err);
  else
    td_program_destroy(program);
  for (size_t i = 0; options.moved_weights && i < argument_count; i++)
    td_tensor_free(&options.moved_weights[i]);
  return version->model != NULL;
}

/* ---- What is served -------------------------------------------------------------------------- */

static bool read_label_file(load *l, const char *name, td_string_list *labels) {
  const td_entry *own = own_file(l, name);
  td_entry outer;
  bool has_outer = false;
  if (!own && !l->package.signer && !find_outer_file(l, name, &outer, &has_outer))
    return false;
  if (!own && !has_outer)
    return td_fail(l->err, TD_INVALID, "%s: the label file '%s' is not in the %s folder",
                   l->config.outputs.origin, name,
                   l->package.signer ? "signed" : "version's or the model's");
  td_bytes text;
  if (own ? !td_package_read(&l->package, own, MAX_LABELS_SIZE, &text, l->err)
          : !td_file_read(outer.path, MAX_LABELS_SIZE, &text, l->err))
    return false;
  bool ok = td_labels_parse(text.data, text.size, &l->result->arena, labels, l->err);
  td_bytes_free(&text);
  return ok || td_wrap(l->err, "%s", own ? own->path : outer.path);
}

static bool read_labels(load *l, const td_tensor_config *output, td_string_list *labels) {
  if (output->label_filename)
    return read_label_file(l, output->label_filename, labels);
  for (size_t i = 0; i < output->labels.count; i++) {
    const char *label = keep_text(l, output->labels.items[i]);
    if (!label || !TD_PUSH(&l->result->arena, labels, label, l->err))
      return false;
  }
  return true;
}

static bool notice_label_count(load *l, const td_tensor_info *output, size_t count) {
  int64_t classes = td_class_count(output);
  if (count == 0 || classes == TD_DYNAMIC || count == (size_t)classes)
    return true;
  char text[96];
  snprintf(text, sizeof text, "has %zu labels for %" PRId64 " classes", count, classes);
  return add_notice(l, output->name, text);
}

static bool first_axes_are_dynamic(const td_tensor_info *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tensors[i].type.rank == 0 || tensors[i].type.dims[0] != TD_DYNAMIC)
      return false;
  return count > 0;
}

static bool set_max_batch_size(load *l) {
  td_version *version = &l->result->version;
  const td_signature *signature = &version->signature;
  size_t stated = l->config.max_batch_size;
  if (first_axes_are_dynamic(signature->inputs, signature->input_count) &&
      first_axes_are_dynamic(signature->outputs, signature->output_count))
    version->max_batch_size = stated ? stated : DEFAULT_MAX_BATCH_SIZE;
  return version->max_batch_size || !stated ||
         add_notice(l, "max_batch_size",
                    "has no effect, since the program's first axis is fixed; "
                    "dynamic_batching.max_requests sets how many requests share a batch");
}

static bool describe(load *l) {
  td_version *version = &l->result->version;
  td_signature *signature = &version->signature;
  td_arena *arena = &l->result->arena;
  *signature = l->result->program_signature = *td_model_signature(version->model);
  bool batches = l->config.max_batch_size > 0;
  td_served_tensors inputs, outputs;
  td_string_list *labels = TD_NEW(arena, td_string_list, signature->output_count, l->err);
  if (!labels ||
      !td_name_tensors(signature->inputs, signature->input_count, "input", &l->config.inputs,
                       batches, arena, &inputs, l->err) ||
      !td_name_tensors(signature->outputs, signature->output_count, "output", &l->config.outputs,
                       batches, arena, &outputs, l->err))
    return false;
  signature->inputs = inputs.tensors;
  signature->outputs = outputs.tensors;
  version->labels = labels;
  for (size_t i = 0; i < signature->output_count; i++)
    if ((outputs.entries[i] && !read_labels(l, outputs.entries[i], &labels[i])) ||
        !notice_label_count(l, &signature->outputs[i], labels[i].count))
      return false;
  return set_max_batch_size(l);
}

/* ---- The whole load -------------------------------------------------------------------------- */

static bool warm_up(load *l) {
  const td_loaded_version *old = l->options.would_replace;
  bool is_rollback = old && old->version.number > l->source->number;
  td_warmup_options options = {.timeout_ns = td_loader_timeout_ms(l->loader) * 1000000,
                               .tries_open_sizes = l->has_rivals,
                               .must_serve_as_old = !is_rollback,
                               .must_pass = old && !is_rollback && !old->failed_warmup};
  if (old && old->version.model) {
    options.old = &old->version;
    options.freed_bytes = td_model_workspace_bytes(old->version.model) + old->weights_size;
  }
  return td_warm_up(&l->result->version, &l->config, &options, &l->scratch,
                    &l->result->failed_warmup, l->err);
}

static bool run_trials(load *l) {
  const td_version *version = &l->result->version;
  if (l->options.skips_trials)
    return true;
  return warm_up(l) && td_run_samples(version, &l->package, l->config.sample_tolerance,
                                      td_loader_timeout_ms(l->loader) * 1000000,
                                      &l->result->sample_count, l->err);
}

static bool keep_notices(load *l) {
  for (size_t i = 0; i < l->config.notices.count; i++) {
    const char *notice = keep_text(l, l->config.notices.items[i]);
    if (!notice || !TD_PUSH(&l->result->arena, &l->result->notices, notice, l->err))
      return false;
  }
  return true;
}

static bool run_steps(load *l) {
  td_version *version = &l->result->version;
  version->number = l->source->number;
  if (!(version->model_name = keep_text(l, l->source->model_name)) ||
      !td_package_open(&l->package, l->source, l->loader->keyring, &l->scratch, l->err))
    return false;
  version->signed_by = l->package.signer;
  return check_optional_files(l) && read_configs(l) &&
         (l->package.signer || td_check_downloads(l->source, &l->config, l->err)) &&
         notice_foreign_files(l) && compile(l) && describe(l) &&
         td_check_config_arrived(l->options.would_replace, l->result, l->err) && run_trials(l) &&
         td_package_check_rest(&l->package, l->err) && keep_notices(l);
}

/* What was ignored is often why the rest does not work. */
static void append_notices(const load *l) {
  for (size_t i = 0; i < l->config.notices.count; i++)
    td_error_append(l->err, " (also: %s)", l->config.notices.items[i]);
}

static td_loaded_version *load_one(const td_loader *loader, const td_version_source *source,
                                   const td_load_options *options, td_error *err) {
  td_arena arena = {0};
  load l = {.loader = loader,
            .source = source,
            .options = *options,
            .has_rivals = options->would_replace || options->older_count,
            .err = err};
  if (!(l.result = TD_NEW(&arena, td_loaded_version, 1, err)))
    return NULL;
  l.result->arena = arena;
  atomic_init(&l.result->references, 1);
  if (!run_steps(&l)) {
    *err = td_with_flag(err);
    append_notices(&l);
    td_version_destroy(l.result);
    l.result = NULL;
  }
  td_arena_free(&l.scratch);
  return l.result;
}

/* ---- Among older versions -------------------------------------------------------------------- */

/* Loads options->older[index] to judge others by, and keeps no model. NULL if it fails. */
static td_loaded_version *load_older(const td_loader *loader, td_load_options options, size_t index,
                                     const td_loaded_version *would_replace) {
  td_error ignored; /* it is reported if that version is ever wanted */
  options.would_replace = would_replace;
  td_loaded_version *version = load_one(loader, &options.older[index], &options, &ignored);
  if (!version || td_version_drop_model(version, &ignored))
    return version;
  td_version_destroy(version);
  return NULL;
}

/* The older version that would be serving had they arrived in order, or NULL. This goes down to one
 * that nothing could have held back, and from there up again. */
static td_loaded_version *find_predecessor(const td_loader *loader,
                                           const td_load_options *options) {
  td_loaded_version *serving = NULL;
  size_t index = options->older_count;
  while (!serving && index > 0) {
    serving = load_older(loader, *options, --index, NULL);
    if (serving && td_might_be_held_back(serving, options->older, index)) {
      td_version_destroy(serving);
      serving = NULL;
    }
  }
  while (++index < options->older_count) {
    td_loaded_version *next = load_older(loader, *options, index, serving);
    if (next) {
      td_version_release((td_version *)serving);
      serving = next;
    }
  }
  return serving;
}

td_loaded_version *td_version_load(const td_loader *loader, const td_version_source *source,
                                   const td_load_options *options, td_error *err) {
  td_load_options chosen = options ? *options : (td_load_options){0};
  td_loaded_version *version = load_one(loader, source, &chosen, err);
  if (!version || !td_might_be_held_back(version, chosen.older, chosen.older_count))
    return version;
  td_version_destroy(version); /* the budget may have room for only one */
  td_loaded_version *predecessor = find_predecessor(loader, &chosen);
  if (predecessor)
    chosen.would_replace = predecessor;
  version = load_one(loader, source, &chosen, err);
  td_version_release((td_version *)predecessor);
  return version;
}
