/* What clients see of a servable: its tensors under the config's names, and their labels. */
#include <inttypes.h>

#include "engine/base/error.h"
#include "model_store/config/naming.h"
#include "model_store/load/loading.h"

enum {
  MAX_LABELS_SIZE = 64 << 20,
  DEFAULT_MAX_BATCH_SIZE = 1024, /* Triton's clients need a number; nothing enforces it */
};

/* The version's own file comes first. The model's counts only if signatures are not checked. */
static bool read_label_text(td_loading *loading, const char *name, const char **path,
                            td_bytes *text) {
  const td_entry *own = td_loading_own_file(loading, name);
  if (own) {
    *path = own->path;
    return td_package_read(&loading->package, own, MAX_LABELS_SIZE, text, loading->err);
  }
  bool is_signed = loading->package.signer != NULL, has_outer = false;
  td_entry outer;
  if (!is_signed && !td_loading_find_outer_file(loading, name, &outer, &has_outer))
    return false;
  if (!has_outer)
    return td_fail(loading->err, TD_INVALID, "%s: the label file '%s' is not in the %s folder",
                   loading->config.outputs.origin, name,
                   is_signed ? "signed" : "version's or the model's");
  *path = outer.path;
  return td_file_read(outer.path, MAX_LABELS_SIZE, text, loading->err);
}

static bool read_label_file(td_loading *loading, const char *name, td_string_list *labels) {
  const char *path;
  td_bytes text;
  if (!read_label_text(loading, name, &path, &text))
    return false;
  bool ok = td_labels_parse(text.data, text.size, &loading->result->arena, labels, loading->err);
  td_bytes_free(&text);
  return ok || td_wrap(loading->err, "%s", path);
}

static bool read_labels(td_loading *loading, const td_tensor_config *output,
                        td_string_list *labels) {
  if (output->label_filename)
    return read_label_file(loading, output->label_filename, labels);
  for (size_t i = 0; i < output->labels.count; i++) {
    const char *label = td_loading_keep_text(loading, output->labels.items[i]);
    if (!label || !TD_PUSH(&loading->result->arena, labels, label, loading->err))
      return false;
  }
  return true;
}

static bool notice_label_count(td_loading *loading, const td_tensor_info *output, size_t count) {
  int64_t classes = td_class_count(output);
  if (count == 0 || classes == TD_DYNAMIC || count == (size_t)classes)
    return true;
  char text[96];
  snprintf(text, sizeof text, "has %zu labels for %" PRId64 " classes", count, classes);
  return td_loading_notice(loading, output->name, text);
}

/* entries has the config's entry for each output, or NULL. */
static bool set_labels(td_loading *loading, const td_tensor_config *const *entries) {
  td_version *version = &loading->result->version;
  size_t count = version->signature.output_count;
  td_string_list *labels = TD_NEW(&loading->result->arena, td_string_list, count, loading->err);
  if (!labels)
    return false;
  version->labels = labels;
  for (size_t i = 0; i < count; i++) {
    if (entries[i] && !read_labels(loading, entries[i], &labels[i]))
      return false;
    if (!notice_label_count(loading, &version->signature.outputs[i], labels[i].count))
      return false;
  }
  return true;
}

static bool first_axes_are_dynamic(const td_tensor_info *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tensors[i].type.rank == 0 || tensors[i].type.dims[0] != TD_DYNAMIC)
      return false;
  return count > 0;
}

static bool set_max_batch_size(td_loading *loading) {
  td_version *version = &loading->result->version;
  const td_signature *signature = &version->signature;
  size_t stated = loading->config.max_batch_size;
  if (first_axes_are_dynamic(signature->inputs, signature->input_count) &&
      first_axes_are_dynamic(signature->outputs, signature->output_count)) {
    version->max_batch_size = stated ? stated : DEFAULT_MAX_BATCH_SIZE;
    return true;
  }
  return !stated ||
         td_loading_notice(loading, "max_batch_size",
                           "has no effect, since the program's first axis is fixed; "
                           "dynamic_batching.max_requests sets how many requests share a batch");
}

bool td_loading_describe(td_loading *loading) {
  const td_config *config = &loading->config;
  const td_signature *own = &loading->result->own_signature;
  td_arena *arena = &loading->result->arena;
  bool batches = config->max_batch_size > 0;
  td_served_tensors inputs, outputs;
  if (!td_name_tensors(own->inputs, own->input_count, "input", &config->inputs, batches, arena,
                       &inputs, loading->err) ||
      !td_name_tensors(own->outputs, own->output_count, "output", &config->outputs, batches, arena,
                       &outputs, loading->err))
    return false;
  td_signature *served = &loading->result->version.signature;
  *served = *own;
  served->inputs = inputs.tensors;
  served->outputs = outputs.tensors;
  return set_labels(loading, outputs.entries) && set_max_batch_size(loading);
}
