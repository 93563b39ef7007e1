#include "model_store/version.h"

#include "model_store/load/load.h"

td_version *td_version_retain(td_version *version) {
  ((td_loaded_version *)version)->references++;
  return version;
}

void td_version_release(td_version *version) {
  td_loaded_version *loaded = (td_loaded_version *)version;
  if (loaded && --loaded->references == 0)
    (loaded->on_unused ? loaded->on_unused : td_version_destroy)(loaded);
}

bool td_version_submit(const td_version *version, td_request *request, td_error *err) {
  return td_model_submit(version->model, request, err);
}

bool td_version_withdraw(const td_version *version, td_request *request) {
  return td_model_withdraw(version->model, request);
}

bool td_version_run_if_tiny(const td_version *version, td_request *request) {
  return td_model_run_if_tiny(version->model, request);
}

size_t td_version_queue_length(const td_version *version) {
  return td_model_queue_length(version->model);
}

bool td_version_run(const td_version *version, const td_tensor *inputs, td_tensor *outputs,
                    const td_run_options *options, td_error *err) {
  return td_model_run(version->model, inputs, outputs, options, err);
}

void td_version_destroy(td_loaded_version *version) {
  td_model_destroy(version->version.model);
  td_arena_free(&version->arena);
}

static bool keep_names(const td_tensor_info **tensors, size_t count, td_arena *arena,
                       td_error *err) {
  td_tensor_info *copies = TD_NEW(arena, td_tensor_info, count, err);
  for (size_t i = 0; copies && i < count; i++) {
    const td_tensor_info *tensor = &(*tensors)[i];
    copies[i] =
        (td_tensor_info){td_arena_format(arena, err, "%s", tensor->name), NULL, tensor->type};
    if (!copies[i].name)
      return false;
  }
  *tensors = copies;
  return copies != NULL;
}

static bool keep_signature(td_signature *signature, td_arena *arena, td_error *err) {
  signature->dialect = NULL;
  signature->entry = td_arena_format(arena, err, "%s", signature->entry);
  return signature->entry && keep_names(&signature->inputs, signature->input_count, arena, err) &&
         keep_names(&signature->outputs, signature->output_count, arena, err);
}

bool td_version_drop_model(td_loaded_version *version, td_error *err) {
  if (!keep_signature(&version->version.signature, &version->arena, err) ||
      !keep_signature(&version->program_signature, &version->arena, err))
    return false;
  td_model_destroy(version->version.model);
  version->version.model = NULL;
  return true;
}

const char *td_version_digest(const td_version *version) {
  const td_loaded_version *loaded = (const td_loaded_version *)version;
  return loaded->has_digest ? loaded->digest : NULL;
}

void td_version_set_digest(td_loaded_version *version, const td_digest *digest) {
  snprintf(version->digest, sizeof version->digest, "sha256:%s", td_digest_hex(digest).text);
  version->has_digest = true;
}

static bool is_in_use(void *version) {
  return ((td_loaded_version *)version)->references > 1;
}

void td_version_compute_digest(td_loaded_version *version) {
  td_digest digest;
  td_error ignored;
  if (!version->has_digest &&
      td_digest_file(&version->program_file, is_in_use, version, &digest, &ignored))
    td_version_set_digest(version, &digest);
}
