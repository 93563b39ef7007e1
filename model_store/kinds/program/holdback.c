/* Holds back a program whose weights have not arrived, and weights whose program has not. */
#include <inttypes.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/kinds/program/parts.h"

/* ---- Updates in place ------------------------------------------------------------------------ */

static bool has_changed(const td_file_state *old, const td_file_state *fresh) {
  return !td_fingerprint_equal(old->contents, fresh->contents);
}

/* A file that was written again counts as replaced, even if its bytes are the same. */
static bool is_untouched(const td_file_state *old, const td_file_state *fresh) {
  return !has_changed(old, fresh) && td_fingerprint_equal(old->write_stamp, fresh->write_stamp);
}

static bool refuse_half_update(const td_loading *loading, const char *changed,
                               const char *untouched) {
  return td_fail(loading->err, TD_INVALID,
                 "held back: %s has changed, but %s has not, and may yet follow; if the two "
                 "belong together, say so with `tensorctl load %s`",
                 changed, untouched, loading->source->model_name);
}

/* Fails if only one of a version's program and weights has been replaced in its folder. */
static bool check_pair_replaced(const td_loading *loading, const td_program_servable *old,
                                const td_program_servable *fresh) {
  bool is_in_place = loading->options.would_replace->version.number == loading->source->number;
  if (!is_in_place || !old->weight_count || !fresh->weights_size || loading->package.signer ||
      loading->options.takes_half_updates)
    return true;
  const char *program_name = td_path_name(loading->result->main_file.path);
  if (has_changed(&old->program_state, &fresh->program_state) &&
      is_untouched(&old->weights_state, &fresh->weights_state))
    return refuse_half_update(loading, program_name, TD_WEIGHTS_FILE);
  if (has_changed(&old->weights_state, &fresh->weights_state) &&
      is_untouched(&old->program_state, &fresh->program_state))
    return refuse_half_update(loading, TD_WEIGHTS_FILE, program_name);
  return true;
}

/* ---- Weights --------------------------------------------------------------------------------- */

static const td_tensor_info *first_new_input(const td_signature *arguments,
                                             const td_tensor *weights,
                                             const td_signature *serving) {
  for (size_t i = 0; i < arguments->input_count; i++) {
    bool is_known = weights && weights[i].data;
    for (size_t j = 0; j < serving->input_count && !is_known; j++)
      is_known = strcmp(arguments->inputs[i].name, serving->inputs[j].name) == 0;
    if (!is_known)
      return &arguments->inputs[i];
  }
  return &arguments->inputs[0];
}

/* A program whose weights have not arrived yet is valid, but would take them as inputs. */
static bool check_no_new_inputs(const td_loading *loading, const td_program_servable *old,
                                const td_program_servable *fresh, const td_signature *arguments,
                                const td_tensor *weights) {
  const td_loaded_version *old_version = loading->options.would_replace;
  const td_signature *serving = &old_version->own_signature;
  bool lost_weights = fresh->weight_count < old->weight_count;
  bool gained_inputs = arguments->input_count - fresh->weight_count > serving->input_count;
  if (fresh->own_config_lists_weights || !lost_weights || !gained_inputs)
    return true;
  return td_fail(loading->err, TD_INVALID,
                 "held back: version %" PRId64 " has weights bound, and here arguments such as "
                 "'%s' would turn into inputs, because " TD_WEIGHTS_FILE " %s; if that is meant, "
                 "say so with \"weights\" in this version's " TD_CONFIG_FILE " ([] for none)",
                 old_version->version.number, first_new_input(arguments, weights, serving)->name,
                 weights ? "lacks them" : "is missing");
}

bool td_check_weights_arrived(const td_loading *loading, const td_program_servable *fresh,
                              const td_signature *arguments, const td_tensor *weights) {
  const td_program_servable *old = td_loading_old_servable(loading);
  if (!old)
    return true;
  return check_no_new_inputs(loading, old, fresh, arguments, weights) &&
         check_pair_replaced(loading, old, fresh);
}

/* ---- Without a load -------------------------------------------------------------------------- */

static bool has_same_program(const td_loaded_version *version, const td_version_source *older,
                             td_arena *arena) {
  const td_program_servable *servable = version->servable;
  td_entry file;
  td_bytes bytes;
  td_error ignored;
  if (!td_entry_in(older->folder, td_path_name(version->main_file.path), arena, &file) ||
      file.kind != TD_ENTRY_FILE || file.size != version->main_file.size ||
      !td_file_read(file.path, file.size, &bytes, &ignored))
    return false;
  td_fingerprint contents = td_fingerprint_of_file(bytes.data, bytes.size);
  td_bytes_free(&bytes);
  return td_fingerprint_equal(contents, servable->program_state.contents);
}

/* An argument loses its weight in two ways. The tensor is left out, so that the file has fewer than
 * the older one. Or the argument or the tensor is renamed, so that the file has an unused one.
 * Versions that differ only in their weights' values show neither, and need no second load. */
static bool might_lack_weights(const td_loaded_version *version, const td_version_source *older,
                               td_arena *arena) {
  const td_program_servable *servable = version->servable;
  td_entry file;
  size_t input_count = version->version.signature.input_count;
  if (servable->own_config_lists_weights ||
      !td_entry_in(older->folder, TD_WEIGHTS_FILE, arena, &file) || file.kind != TD_ENTRY_FILE)
    return false;
  if (!servable->weights_size)
    return input_count > 0;
  if (input_count <= 1)
    return false;
  td_stored_names own = servable->weight_names, theirs = {0};
  td_error ignored; /* a load will tell */
  if (!td_safetensors_read_names(file.path, &theirs, &ignored) || theirs.count > own.count)
    return true;
  bool has_unused = own.count > servable->weight_count;
  return has_unused &&
         !(td_fingerprint_equal(own.all, theirs.all) && has_same_program(version, older, arena));
}

bool td_might_lack_weights(const td_loaded_version *version, const td_version_source *older) {
  td_arena arena = {0};
  bool might = might_lack_weights(version, older, &arena);
  td_arena_free(&arena);
  return might;
}
