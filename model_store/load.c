#include "model_store/load.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "model_store/naming.h"
#include "model_store/trial.h"
#include "model_store/weights.h"

enum {
  MAX_LABELS_SIZE = 64 << 20,
  QUICKLY_HASHED_SIZE = 1 << 20, /* a larger program's digest is left for the background */
  DEFAULT_MAX_BATCH_SIZE = 1024, /* Triton's clients need a number; nothing enforces it */
};

typedef struct {
  const td_loader *loader;
  const td_place *place;
  td_load_options options;
  td_loaded_version *result;
  td_package package;
  td_config config;
  bool own_config_lists_weights;
  td_arena scratch;
  td_error *err;
} load;

static const char *keep_text(load *l, const char *text) {
  return td_arena_format(&l->result->arena, l->err, "%s", text);
}

/* A file of the version's own folder. A lone program has none. */
static const td_entry *own_file(const load *l, const char *name) {
  return l->place->folder ? td_find_file(&l->package.files, name) : NULL;
}

static bool check_regular(load *l, const td_entry *file) {
  return file->kind != TD_ENTRY_OTHER ||
         td_fail(l->err, TD_INVALID, "%s is a broken link, or not a regular file", file->path);
}

/* An optional file that cannot be read must not pass for one that is not there. */
static bool check_optional_files(load *l) {
  for (size_t i = 0; l->place->folder && i < l->package.files.count; i++) {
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
  if (!l->place->model_folder)
    return true;
  const char *path = td_arena_format(&l->scratch, l->err, "%s/%s", l->place->model_folder, name);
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
  bool is_models_too = !l->place->model_folder;
  const char *outer_weights = l->config.weights.origin;
  td_bytes text;
  bool ok = td_package_read(&l->package, file, TD_MAX_CONFIG_SIZE, &text, l->err) &&
            td_config_read(&l->config, text.data, text.size, file->path,
                           is_models_too ? TD_CONFIG_OF_MODEL : TD_CONFIG_OF_VERSION, &l->scratch,
                           l->err);
  td_bytes_free(&text);
  l->result->has_own_config = !is_models_too;
  l->own_config_lists_weights = l->config.weights.origin != outer_weights;
  return ok;
}

static bool read_configs(load *l) {
  l->config = td_default_config();
  if (!l->options.config_json)
    return read_outer_config(l) && read_own_config(l);
  if (l->place->model_folder)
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

static td_program *read_program(load *l) {
  const td_loader_settings *settings = &l->loader->settings;
  const td_entry *file = td_find_program(l->place, &l->package.files, l->err);
  if (!file || !(l->result->program_file.path = keep_text(l, file->path)))
    return NULL;
  l->result->program_file.stamp = file->stamp;
  td_bytes bytes;
  if (!td_package_read(&l->package, file, settings->max_program_size, &bytes, l->err)) {
    if (l->err->status == TD_LIMIT)
      td_error_set(l->err, TD_LIMIT, (td_location){0}, "%s (--max-program-size)", l->err->message);
    return NULL;
  }
  if (l->package.signer) {
    td_version_set_digest(l->result, td_package_digest(&l->package, file));
  } else if (bytes.size <= QUICKLY_HASHED_SIZE || file->kind != TD_ENTRY_FILE) {
    td_digest digest = td_digest_of(bytes.data, bytes.size);
    td_version_set_digest(l->result, &digest);
  }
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

/* Leaves *weights NULL if there are none. They point into *bytes. */
static bool read_weights(load *l, const td_signature *program, td_bytes *bytes,
                         const td_tensor **weights) {
  const td_entry *file = own_file(l, TD_WEIGHTS_FILE);
  if (!file)
    return !config_needs_weights(&l->config) ||
           td_fail(l->err, TD_INVALID, "%s lists weights, but %s holds no " TD_WEIGHTS_FILE,
                   l->config.weights.origin, l->place->folder ? l->place->folder : "the folder");
  td_stored_tensors stored = {0};
  if (!td_package_read(&l->package, file, SIZE_MAX, bytes, l->err))
    return false;
  if (!td_safetensors_read(bytes->data, bytes->size, &l->scratch, &stored, l->err) ||
      !(*weights = td_weights_bind(program, &stored, &l->config, &l->scratch, l->err)))
    return td_wrap(l->err, "%s", file->path);
  for (size_t i = 0; i < program->input_count; i++)
    l->result->weight_count += (*weights)[i].data != NULL;
  return true;
}

static const td_tensor_info *first_new_input(const td_signature *program, const td_tensor *weights,
                                             const td_signature *serving) {
  for (size_t i = 0; i < program->input_count; i++) {
    bool is_known = weights && weights[i].data;
    for (size_t j = 0; j < serving->input_count && !is_known; j++)
      is_known = strcmp(program->inputs[i].name, serving->inputs[j].name) == 0;
    if (!is_known)
      return &program->inputs[i];
  }
  return &program->inputs[0];
}

/* A program whose weights have not arrived yet is valid, but would take them as inputs. */
static bool check_weights_arrived(load *l, const td_signature *program, const td_tensor *weights) {
  const td_loaded_version *old = l->options.would_replace;
  if (!old || !old->weight_count || l->own_config_lists_weights)
    return true;
  const td_signature *serving = td_model_signature(old->version.model);
  bool lost_weights = l->result->weight_count < old->weight_count;
  if (!lost_weights || program->input_count - l->result->weight_count <= serving->input_count)
    return true;
  return td_fail(l->err, TD_INVALID,
                 "held back: version %" PRId64 " has weights bound, and here arguments such as "
                 "'%s' would turn into inputs, because " TD_WEIGHTS_FILE " %s; if that is meant, "
                 "say so with \"weights\" in this version's " TD_CONFIG_FILE " ([] for none)",
                 old->version.number, first_new_input(program, weights, serving)->name,
                 weights ? "lacks them" : "is missing");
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
  td_bytes weights = {0};
  if (read_weights(l, td_program_signature(program), &weights, &options.weights) &&
      check_weights_arrived(l, td_program_signature(program), options.weights))
    version->model = td_model_create(l->loader->engine, program, &options, l->err);
  else
    td_program_destroy(program);
  td_bytes_free(&weights);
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

static int64_t class_count(const td_tensor_info *output) {
  return output->type.rank ? output->type.dims[output->type.rank - 1] : 1;
}

static bool notice_label_count(load *l, const td_tensor_info *output, size_t count) {
  int64_t classes = class_count(output);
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
  *signature = *td_model_signature(version->model);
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

static bool same_names(const td_tensor_info *a, const td_tensor_info *b, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(a[i].name, b[i].name) != 0)
      return false;
  return true;
}

static bool has_same_names(const td_signature *a, const td_signature *b) {
  return a->input_count == b->input_count && a->output_count == b->output_count &&
         same_names(a->inputs, b->inputs, a->input_count) &&
         same_names(a->outputs, b->outputs, a->output_count);
}

static bool has_labels(const td_version *version) {
  for (size_t i = 0; i < version->signature.output_count; i++)
    if (version->labels[i].count)
      return true;
  return false;
}

/* What clients of the old version rely on and the fresh one lacks, or NULL. */
static const char *lost_setting(const td_version *old, const td_version *fresh) {
  if (!has_same_names(&old->signature, td_model_signature(old->model)) &&
      !has_same_names(&old->signature, &fresh->signature))
    return "tensors' names";
  if (strcmp(old->signature.entry, fresh->signature.entry) != 0)
    return "entry point";
  return has_labels(old) && !has_labels(fresh) ? "labels" : NULL;
}

/* Likewise for a config that has not arrived yet. */
static bool check_config_arrived(load *l) {
  const td_loaded_version *old = l->options.would_replace;
  if (!old || !old->has_own_config || l->result->has_own_config || l->package.signer ||
      l->place->number < old->version.number)
    return true;
  const char *lost = lost_setting(&old->version, &l->result->version);
  return !lost ||
         td_fail(l->err, TD_INVALID,
                 "held back: the " TD_CONFIG_FILE " of version %" PRId64 " sets its %s, and this "
                 "version has none; if that is meant, give it a " TD_CONFIG_FILE " that holds {}",
                 old->version.number, lost);
}

/* And for a label file, any part of which is valid. */
static bool check_labels_arrived(load *l) {
  const td_version *fresh = &l->result->version;
  if (!l->options.would_replace || l->package.signer)
    return true;
  const td_version *old = &l->options.would_replace->version;
  for (size_t i = 0; i < td_min(old->signature.output_count, fresh->signature.output_count); i++) {
    const td_tensor_info *output = &fresh->signature.outputs[i];
    int64_t count = (int64_t)fresh->labels[i].count;
    bool was_whole = (int64_t)old->labels[i].count == class_count(&old->signature.outputs[i]);
    if (was_whole && count > 0 && count < class_count(output))
      return td_fail(l->err, TD_INVALID,
                     "held back: '%s' has %" PRId64 " labels for %" PRId64 " classes, and version "
                     "%" PRId64 " has one for each",
                     output->name, count, class_count(output), old->number);
  }
  return true;
}

/* ---- The whole load -------------------------------------------------------------------------- */

static bool run_trials(load *l) {
  const td_version *version = &l->result->version;
  if (l->options.skips_trials)
    return true;
  td_warm_up(version, &l->config, td_loader_timeout_ms(l->loader) * 1000000, &l->scratch);
  return td_run_samples(version, &l->package, l->config.sample_tolerance,
                        td_loader_timeout_ms(l->loader) * 1000000, &l->result->sample_count,
                        l->err);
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
  version->number = l->place->number;
  if (!(version->model_name = keep_text(l, l->place->model_name)) ||
      !td_package_open(&l->package, l->place, l->loader->keyring, &l->scratch, l->err))
    return false;
  version->signed_by = l->package.signer;
  return check_optional_files(l) && read_configs(l) && notice_foreign_files(l) && compile(l) &&
         describe(l) && check_config_arrived(l) && check_labels_arrived(l) && run_trials(l) &&
         td_package_check_rest(&l->package, l->err) && keep_notices(l);
}

/* What was ignored is often why the rest does not work. */
static void append_notices(const load *l) {
  for (size_t i = 0; i < l->config.notices.count; i++)
    td_error_set(l->err, l->err->status, l->err->location, "%s (also: %s)", l->err->message,
                 l->config.notices.items[i]);
}

td_loaded_version *td_version_load(const td_loader *loader, const td_place *place,
                                   const td_load_options *options, td_error *err) {
  td_arena arena = {0};
  load l = {.loader = loader, .place = place, .err = err};
  if (options)
    l.options = *options;
  if (!(l.result = TD_NEW(&arena, td_loaded_version, 1, err)))
    return NULL;
  l.result->arena = arena;
  atomic_init(&l.result->references, 1);
  if (!run_steps(&l)) {
    append_notices(&l);
    td_version_destroy(l.result);
    l.result = NULL;
  }
  td_arena_free(&l.scratch);
  return l.result;
}
