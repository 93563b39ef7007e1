#include "model_store/load/holdback.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "model_store/config/naming.h"

/* ---- Updates in place ------------------------------------------------------------------------ */

static bool has_changed(const td_file_state *old, const td_file_state *fresh) {
  return !td_fingerprint_equal(old->contents, fresh->contents);
}

/* A file that was written again with the same bytes has had its turn. */
static bool is_untouched(const td_file_state *old, const td_file_state *fresh) {
  return !has_changed(old, fresh) && td_fingerprint_equal(old->write_stamp, fresh->write_stamp);
}

bool td_check_pair_replaced(const td_loaded_version *old, const td_loaded_version *fresh,
                            td_error *err) {
  if (!old || old->version.number != fresh->version.number || !old->weight_count ||
      !fresh->weights_size || fresh->version.signed_by)
    return true;
  const char *names[] = {td_path_name(fresh->program_file.path), TD_WEIGHTS_FILE};
  const td_file_state *before[] = {&old->program_state, &old->weights_state};
  const td_file_state *now[] = {&fresh->program_state, &fresh->weights_state};
  for (size_t one = 0, other = 1; one < 2; one++, other--)
    if (has_changed(before[one], now[one]) && is_untouched(before[other], now[other]))
      return td_fail(err, TD_INVALID,
                     "held back: %s has changed, but %s has not, and may yet follow; if the two "
                     "belong together, say so with `tensorctl load %s`",
                     names[one], names[other], fresh->version.model_name);
  return true;
}

/* ---- Weights --------------------------------------------------------------------------------- */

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
bool td_check_weights_arrived(const td_loaded_version *old, const td_loaded_version *fresh,
                              const td_signature *program, const td_tensor *weights,
                              td_error *err) {
  if (!old || fresh->own_config_lists_weights)
    return true;
  const td_signature *serving = &old->program_signature;
  bool lost_weights = fresh->weight_count < old->weight_count;
  if (!lost_weights || program->input_count - fresh->weight_count <= serving->input_count)
    return true;
  return td_fail(err, TD_INVALID,
                 "held back: version %" PRId64 " has weights bound, and here arguments such as "
                 "'%s' would turn into inputs, because " TD_WEIGHTS_FILE " %s; if that is meant, "
                 "say so with \"weights\" in this version's " TD_CONFIG_FILE " ([] for none)",
                 old->version.number, first_new_input(program, weights, serving)->name,
                 weights ? "lacks them" : "is missing");
}

/* ---- Config and labels ----------------------------------------------------------------------- */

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
static const char *lost_setting(const td_loaded_version *loaded, const td_version *fresh) {
  const td_version *old = &loaded->version;
  if (!has_same_names(&old->signature, &loaded->program_signature) &&
      !has_same_names(&old->signature, &fresh->signature))
    return "tensors' names";
  if (strcmp(old->signature.entry, fresh->signature.entry) != 0)
    return "entry point";
  return has_labels(old) && !has_labels(fresh) ? "labels" : NULL;
}

static bool check_settings(const td_loaded_version *old, const td_loaded_version *fresh,
                           td_error *err) {
  if (!old->has_own_config || fresh->has_own_config || fresh->version.number < old->version.number)
    return true;
  const char *lost = lost_setting(old, &fresh->version);
  return !lost ||
         td_fail(err, TD_INVALID,
                 "held back: the " TD_CONFIG_FILE " of version %" PRId64 " sets its %s, and this "
                 "version has none; if that is meant, give it a " TD_CONFIG_FILE " that holds {}",
                 old->version.number, lost);
}

/* Any part of a label file is valid. */
static bool lacks_some_labels(const td_version *version, size_t output) {
  int64_t count = (int64_t)version->labels[output].count;
  return count > 0 && count < td_class_count(&version->signature.outputs[output]);
}

static bool check_labels(const td_version *old, const td_version *fresh, td_error *err) {
  for (size_t i = 0; i < td_min(old->signature.output_count, fresh->signature.output_count); i++) {
    const td_tensor_info *output = &fresh->signature.outputs[i];
    bool was_whole = (int64_t)old->labels[i].count == td_class_count(&old->signature.outputs[i]);
    if (was_whole && lacks_some_labels(fresh, i))
      return td_fail(err, TD_INVALID,
                     "held back: '%s' has %zu labels for %" PRId64 " classes, and version "
                     "%" PRId64 " has one for each",
                     output->name, fresh->labels[i].count, td_class_count(output), old->number);
  }
  return true;
}

bool td_check_config_arrived(const td_loaded_version *old, const td_loaded_version *fresh,
                             td_error *err) {
  return !old || fresh->version.signed_by ||
         (check_settings(old, fresh, err) && check_labels(&old->version, &fresh->version, err));
}

/* ---- Without a load -------------------------------------------------------------------------- */

static bool has_same_program(const td_loaded_version *version, const td_version_source *older,
                             td_arena *arena) {
  td_entry file;
  td_bytes bytes;
  td_error ignored;
  if (!td_entry_in(older->folder, td_path_name(version->program_file.path), arena, &file) ||
      file.kind != TD_ENTRY_FILE || file.size != version->program_file.size ||
      !td_file_read(file.path, file.size, &bytes, &ignored))
    return false;
  td_fingerprint contents = td_fingerprint_of_file(bytes.data, bytes.size);
  td_bytes_free(&bytes);
  return td_fingerprint_equal(contents, version->program_state.contents);
}

/* An argument loses its weight if the tensor is left out, or if either is renamed, which leaves a
 * tensor unused. Versions that differ only in their training cost no second look. */
static bool might_lack_weights(const td_loaded_version *version, const td_version_source *older,
                               td_arena *arena) {
  td_entry file;
  size_t input_count = version->version.signature.input_count;
  if (version->own_config_lists_weights ||
      !td_entry_in(older->folder, TD_WEIGHTS_FILE, arena, &file) || file.kind != TD_ENTRY_FILE)
    return false;
  if (!version->weights_size)
    return input_count > 0;
  if (input_count <= 1)
    return false;
  td_stored_names own = version->weight_names, theirs = {0};
  td_error ignored; /* a load will tell */
  if (!td_safetensors_read_names(file.path, &theirs, &ignored) || theirs.count > own.count)
    return true;
  bool has_unused = own.count > version->weight_count;
  return has_unused &&
         !(td_fingerprint_equal(own.all, theirs.all) && has_same_program(version, older, arena));
}

static bool might_lack_config(const td_loaded_version *version, const td_version_source *older,
                              td_arena *arena) {
  td_entry file;
  return !version->has_own_config && !version->version.signed_by && older->model_folder &&
         td_entry_in(older->folder, TD_CONFIG_FILE, arena, &file);
}

bool td_might_be_held_back(const td_loaded_version *version, const td_version_source *older,
                           size_t count) {
  bool might = version->failed_warmup;
  for (size_t i = 0; i < version->version.signature.output_count; i++)
    might |= lacks_some_labels(&version->version, i);
  td_arena arena = {0};
  for (size_t i = 0; !might && i < count; i++)
    might = might_lack_weights(version, &older[i], &arena) ||
            might_lack_config(version, &older[i], &arena);
  td_arena_free(&arena);
  return might && count > 0;
}
