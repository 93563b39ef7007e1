#include "model_store/version.h"

#include "model_store/load/load.h"

static const td_loaded_version *as_loaded(const td_version *version) {
  return (const td_loaded_version *)version;
}

/* ---- Serving --------------------------------------------------------------------------------- */

bool td_version_submit(const td_version *version, td_request *request, td_error *err) {
  const td_loaded_version *loaded = as_loaded(version);
  return loaded->kind->submit(loaded->servable, request, err);
}

bool td_version_withdraw(const td_version *version, td_request *request) {
  const td_loaded_version *loaded = as_loaded(version);
  return loaded->kind->withdraw(loaded->servable, request);
}

void td_version_cancel(const td_version *version, td_request *request) {
  const td_loaded_version *loaded = as_loaded(version);
  loaded->kind->cancel(loaded->servable, request);
}

bool td_version_run_if_tiny(const td_version *version, td_request *request) {
  const td_loaded_version *loaded = as_loaded(version);
  return loaded->kind->run_if_tiny(loaded->servable, request);
}

size_t td_version_queue_length(const td_version *version) {
  const td_loaded_version *loaded = as_loaded(version);
  return loaded->kind->queue_length(loaded->servable);
}

bool td_version_run(const td_version *version, const td_tensor *inputs, td_tensor *outputs,
                    const td_run_options *options, td_error *err) {
  const td_loaded_version *loaded = as_loaded(version);
  return loaded->kind->run(loaded->servable, inputs, outputs, options, err);
}

bool td_version_count_products(const td_version *version, const td_tensor *inputs,
                               td_product_counts *counts, td_error *err) {
  const td_loaded_version *loaded = as_loaded(version);
  *counts = (td_product_counts){0};
  return !loaded->kind->count_products ||
         loaded->kind->count_products(loaded->servable, inputs, counts, err);
}

const char *td_explain_precision(td_precision precision) {
  if (precision == TD_PRECISION_INT8)
    return "A product is quantised only if its weights are constant and that is clearly faster, "
           "which it is not for small, thin, sparse or depthwise ones, nor for most on a CPU "
           "without VNNI or AMX";
  return "A product is rounded only if that is faster, which it is not for small, thin or "
         "depthwise ones, nor on a CPU without AMX or fast AVX-512 BF16";
}

/* ---- Beginning and end ----------------------------------------------------------------------- */

td_loaded_version *td_version_create(td_error *err) {
  td_arena arena = {0};
  td_loaded_version *version = TD_NEW(&arena, td_loaded_version, 1, err);
  if (!version)
    return NULL;
  version->arena = arena;
  atomic_init(&version->references, 1);
  return version;
}

td_version *td_version_retain(td_version *version) {
  ((td_loaded_version *)version)->references++;
  return version;
}

void td_version_release(td_version *version) {
  td_loaded_version *loaded = (td_loaded_version *)version;
  if (!loaded || --loaded->references > 0)
    return;
  if (loaded->on_unused)
    loaded->on_unused(loaded);
  else
    td_version_destroy(loaded);
}

static void unload_servable(td_loaded_version *version) {
  if (version->is_loaded)
    version->kind->unload(version->servable);
  version->is_loaded = false;
}

void td_version_destroy(td_loaded_version *version) {
  unload_servable(version);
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

/* Copies the names, which may be the servable's, into arena. */
static bool keep_signature(td_signature *signature, td_arena *arena, td_error *err) {
  signature->dialect = NULL;
  signature->entry = td_arena_format(arena, err, "%s", signature->entry);
  return signature->entry && keep_names(&signature->inputs, signature->input_count, arena, err) &&
         keep_names(&signature->outputs, signature->output_count, arena, err);
}

bool td_version_unload(td_loaded_version *version, td_error *err) {
  if (!keep_signature(&version->version.signature, &version->arena, err) ||
      !keep_signature(&version->own_signature, &version->arena, err))
    return false;
  unload_servable(version);
  return true;
}

/* ---- The digest ------------------------------------------------------------------------------ */

const char *td_version_digest(const td_version *version) {
  const td_loaded_version *loaded = as_loaded(version);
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
  if (version->has_digest || !version->main_file.path)
    return;
  td_digest digest;
  td_error ignored;
  if (td_digest_file(&version->main_file, is_in_use, version, &digest, &ignored))
    td_version_set_digest(version, &digest);
}
