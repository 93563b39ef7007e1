#include "model_store/load/holdback.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/config/naming.h"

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
  if (!has_same_names(&old->signature, &loaded->own_signature) &&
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

/* A label file that is cut short still parses, so only the count shows it. */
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

static bool might_lack_config(const td_loaded_version *version, const td_version_source *older,
                              td_arena *arena) {
  td_entry file;
  return !version->has_own_config && !version->version.signed_by && older->model_folder &&
         td_entry_in(older->folder, TD_CONFIG_FILE, arena, &file);
}

static bool kind_might_hold_back(const td_loaded_version *version, const td_version_source *older) {
  return version->kind->might_be_held_back && version->kind->might_be_held_back(version, older);
}

bool td_might_be_held_back(const td_loaded_version *version, const td_version_source *older,
                           size_t count) {
  bool might = version->failed_warmup;
  for (size_t i = 0; i < version->version.signature.output_count; i++)
    might |= lacks_some_labels(&version->version, i);
  td_arena arena = {0};
  for (size_t i = 0; !might && i < count; i++)
    might =
        kind_might_hold_back(version, &older[i]) || might_lack_config(version, &older[i], &arena);
  td_arena_free(&arena);
  return might && count > 0;
}
