#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/budget.h"
#include "engine/base/error.h"
#include "model_store/setting_flags.h"
#include "model_store/state.h"

static const uint64_t retry_delay_ns = UINT64_C(10000000000);

/* Shared by the versions that follow one another under one number. */
typedef struct {
  void *value;
  size_t users;
} shared_statistics;

/* Owns one loaded version from the start of its load until it is freed, and keeps the store alive
 * meanwhile. */
typedef struct {
  td_work load, hash, discard;
  td_store *store;
  td_model_record *model; /* both records stay while the load runs, and are not used after */
  td_version_record *version;
  td_version_source source;
  td_load_options options;
  td_fingerprint disk_stamp, stamp;
  uint64_t load_ns;
  td_loaded_version *loaded; /* NULL if the load failed */
  td_error error;
  shared_statistics *statistics;
  td_arena arena;
} version_owner;

static void free_owner(version_owner *owner) {
  td_store *store = owner->store;
  if (owner->statistics && --owner->statistics->users == 0) {
    if (store->options.destroy_statistics)
      store->options.destroy_statistics(owner->statistics->value);
    free(owner->statistics);
  }
  td_arena_free(&owner->arena);
  free(owner);
  td_store_release(store);
}

/* ---- Freeing and hashing --------------------------------------------------------------------- */

static void run_discard(td_work *work) {
  td_version_destroy(((version_owner *)work->context)->loaded);
}

static void finish_discard(td_work *work) {
  free_owner(work->context);
}

static void discard_later(td_loaded_version *loaded) {
  version_owner *owner = loaded->owner;
  owner->discard = (td_work){run_discard, finish_discard, .context = owner, .frees_much = true};
  td_worker_submit(owner->store->scan_worker, &owner->discard);
}

static void run_hash(td_work *work) {
  td_version_compute_digest(((version_owner *)work->context)->loaded);
}

static void finish_hash(td_work *work) {
  td_version_release(&((version_owner *)work->context)->loaded->version);
}

static void hash_later(version_owner *owner) {
  td_version_retain(&owner->loaded->version);
  owner->hash = (td_work){run_hash, finish_hash, .context = owner};
  td_worker_submit(owner->store->hash_worker, &owner->hash);
}

void td_version_record_retire(td_model_record *model, td_version_record *version, const char *why) {
  if (!version->serving)
    return;
  td_store_log(model->store, TD_STORE_INFO, "unloaded model '%s' version %" PRId64 ": %s",
               model->name, version->number, why);
  td_version_release(&version->serving->version);
  version->serving = NULL;
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* What was read is one whole version only if no file changed since the scan that saw them quiet. */
static bool check_unchanged(version_owner *owner) {
  td_scan_options options = td_loader_scan_options(owner->store->loader);
  td_arena arena = {0};
  td_inventory now;
  td_error problem;
  bool is_listed = td_inventory_take(&now, &owner->source, options, &arena, &problem);
  td_arena_free(&arena);
  if (!is_listed) /* a load that failed keeps its own reason */
    return !owner->loaded || td_fail(&owner->error, TD_IO, "%s", td_with_flag(&problem).message);
  return td_fingerprint_equal(now.stamp, owner->disk_stamp) ||
         td_fail(&owner->error, TD_CANCELLED, "its files changed while it was loading");
}

static void run_load(td_work *work) {
  version_owner *owner = work->context;
  if (owner->store->is_closing)
    return;
  uint64_t start_ns = td_now_ns();
  td_budget_begin_load();
  owner->loaded =
      td_version_load(owner->store->loader, &owner->source, &owner->options, &owner->error);
  owner->load_ns = td_now_ns() - start_ns;
  bool may_stay = td_budget_check_load(&owner->error) && check_unchanged(owner);
  if (!may_stay && owner->loaded) {
    td_version_destroy(owner->loaded);
    owner->loaded = NULL;
  }
  td_budget_end_load();
}

static void note_failure(td_model_record *model, td_version_record *version, td_fingerprint stamp,
                         const td_error *cause) {
  td_error err = td_with_flag(cause);
  bool is_news =
      version->failure.status != err.status || strcmp(version->failure.message, err.message) != 0;
  /* A load is also cancelled when the look at its files afterwards fails, which may be a passing
   * fault. */
  bool is_transient =
      err.status == TD_IO || err.status == TD_NO_MEMORY || err.status == TD_CANCELLED;
  version->failure = err;
  version->failed_stamp = stamp;
  version->retry_at_ns = is_transient ? td_now_ns() + retry_delay_ns : 0;
  model->store->status.load_failures++;
  if (is_news)
    td_store_log(model->store, err.status == TD_CANCELLED ? TD_STORE_WARNING : TD_STORE_ERROR,
                 "failed to load model '%s' version %" PRId64 ": %s", model->name, version->number,
                 err.message);
}

static shared_statistics *make_statistics(const td_store_options *options,
                                          const td_version *served) {
  shared_statistics *fresh = calloc(1, sizeof *fresh);
  if (!fresh)
    return NULL;
  fresh->value = options->create_statistics(options->context, served);
  if (fresh->value)
    return fresh;
  free(fresh);
  return NULL;
}

static bool attach_statistics(version_owner *owner) {
  const td_store_options *options = &owner->store->options;
  if (!options->create_statistics)
    return true;
  if (owner->version->serving)
    owner->statistics = ((version_owner *)owner->version->serving->owner)->statistics;
  else
    owner->statistics = make_statistics(options, &owner->loaded->version);
  if (!owner->statistics)
    return td_out_of_memory(&owner->error);
  owner->statistics->users++;
  owner->loaded->version.statistics = owner->statistics->value;
  return true;
}

static void swap_in(version_owner *owner) {
  td_version_record *version = owner->version;
  const td_version *fresh = &owner->loaded->version;
  for (size_t i = 0; i < owner->loaded->notices.count; i++)
    td_store_log(owner->store, TD_STORE_WARNING, "model '%s' version %" PRId64 ": %s",
                 fresh->model_name, fresh->number, owner->loaded->notices.items[i]);
  bool is_rounded = fresh->precision != TD_PRECISION_F32;
  td_store_log(owner->store, TD_STORE_INFO, "%s model '%s' version %" PRId64 " in %.0f ms%s%s%s%s",
               version->serving ? "reloaded" : "loaded", fresh->model_name, fresh->number,
               (double)owner->load_ns / 1e6, is_rounded ? ", with precision " : "",
               is_rounded ? td_precision_names[fresh->precision] : "",
               fresh->signed_by ? ", signed by " : "", fresh->signed_by ? fresh->signed_by : "");
  td_version_release((td_version *)version->serving);
  version->serving = (td_loaded_version *)td_version_retain(&owner->loaded->version);
  version->serving_stamp = owner->stamp;
  version->failure.status = TD_OK;
  owner->store->status.loads++;
  owner->store->status.is_emptied = false;
  if (!td_version_digest(fresh))
    hash_later(owner);
}

static void finish_load(td_work *work) {
  version_owner *owner = work->context;
  owner->version->is_loading = false;
  td_version_release((td_version *)owner->options.would_replace);
  if (owner->loaded) {
    owner->loaded->owner = owner;
    owner->loaded->on_unused = discard_later;
  }
  if (owner->model->is_enabled && owner->loaded && attach_statistics(owner))
    swap_in(owner);
  else if (owner->model->is_enabled)
    note_failure(owner->model, owner->version, owner->stamp, &owner->error);
  td_model_record_reconcile(owner->model);
  if (owner->loaded)
    td_version_release(&owner->loaded->version);
  else
    free_owner(owner);
}

/* Copies the sources of the lower versions that could serve instead of this one, lowest first. */
static bool copy_older_sources(version_owner *owner, td_error *err) {
  size_t count = 0;
  for (const td_version_record *older = owner->version->next; older; older = older->next)
    count++;
  td_version_source *sources = TD_NEW(&owner->arena, td_version_source, count, err);
  if (!sources)
    return false;
  size_t first = count;
  for (const td_version_record *older = owner->version->next; older; older = older->next) {
    if (!older->is_present || !td_policy_allows(&owner->model->policy, older->number))
      continue;
    first--;
    if (!td_source_copy(&sources[first], &older->found->source, &owner->arena, err))
      return false;
  }
  owner->options.older = sources + first;
  owner->options.older_count = count - first;
  return true;
}

/* The next scan or command may free the originals while the load runs. */
static bool copy_request(version_owner *owner, td_error *err) {
  if (!td_source_copy(&owner->source, &owner->version->found->source, &owner->arena, err))
    return false;
  if (!owner->model->config_json)
    return true;
  owner->options.config_json = td_arena_format(&owner->arena, err, "%s", owner->model->config_json);
  return owner->options.config_json != NULL;
}

void td_version_record_start_load(td_model_record *model, td_version_record *version,
                                  td_fingerprint stamp, td_loaded_version *old) {
  td_error err;
  td_load_options options = {.takes_half_updates = version->is_asked_for};
  version->is_asked_for = false;
  version->tried_downloads = version->downloads;
  version_owner *owner = malloc(sizeof *owner);
  if (!owner) {
    td_out_of_memory(&err);
    note_failure(model, version, stamp, &err);
    return;
  }
  *owner = (version_owner){.load = {run_load, finish_load, .context = owner, .frees_much = true},
                           .store = model->store,
                           .model = model,
                           .version = version,
                           .options = options,
                           .disk_stamp = version->found->stamp,
                           .stamp = stamp};
  owner->store->references++;
  bool has_predecessor = old && old->version.number <= version->number;
  if (!copy_request(owner, &err) || (!has_predecessor && !copy_older_sources(owner, &err))) {
    note_failure(model, version, stamp, &err);
    free_owner(owner);
    return;
  }
  if (old)
    owner->options.would_replace = (td_loaded_version *)td_version_retain(&old->version);
  version->is_loading = true;
  td_worker_submit(owner->store->load_worker, &owner->load);
}
