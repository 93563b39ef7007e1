#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/state.h"

static const uint64_t retry_delay_ns = UINT64_C(10000000000);

/* Shared by the versions that follow one another under one number. */
typedef struct {
  void *value;
  size_t users;
} statistics;

/* Accompanies one version from the start of its load until it is freed, and is a hold on the store.
 */
typedef struct {
  td_work load, hash, discard;
  td_store *store;
  td_record *record; /* the record and the slot stay while the load runs, and are not used after */
  td_slot *slot;
  td_version_source source;
  td_load_options options;
  td_fingerprint disk_stamp, stamp;
  uint64_t load_ns;
  td_loaded_version *version; /* NULL if the load failed */
  td_error error;
  statistics *statistics;
  td_arena arena;
} tenure;

static void end_tenure(tenure *t) {
  td_store *store = t->store;
  if (t->statistics && --t->statistics->users == 0) {
    if (store->options.destroy_statistics)
      store->options.destroy_statistics(t->statistics->value);
    free(t->statistics);
  }
  td_arena_free(&t->arena);
  free(t);
  td_store_drop_hold(store);
}

/* ---- Freeing and hashing --------------------------------------------------------------------- */

static void run_discard(td_work *work) {
  td_version_destroy(((tenure *)work->context)->version);
}

static void finish_discard(td_work *work) {
  end_tenure(work->context);
}

static void discard_later(td_loaded_version *version) {
  tenure *t = version->owner;
  t->discard = (td_work){run_discard, finish_discard, .context = t, .frees_much = true};
  td_worker_submit(t->store->scanner, &t->discard);
}

static void run_hash(td_work *work) {
  td_version_compute_digest(((tenure *)work->context)->version);
}

static void finish_hash(td_work *work) {
  td_version_release(&((tenure *)work->context)->version->version);
}

static void hash_later(tenure *t) {
  td_version_retain(&t->version->version);
  t->hash = (td_work){run_hash, finish_hash, .context = t};
  td_worker_submit(t->store->hasher, &t->hash);
}

void td_slot_retire(td_record *record, td_slot *slot, const char *why) {
  if (!slot->serving)
    return;
  td_store_log(record->store, TD_STORE_INFO, "unloaded model '%s' version %" PRId64 ": %s",
               record->name, slot->number, why);
  td_version_release(&slot->serving->version);
  slot->serving = NULL;
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* What was read is one whole version only if no file changed since the scan that saw them quiet. */
static bool check_unchanged(tenure *t) {
  td_scan_options options = td_loader_scan_options(t->store->loader);
  td_arena arena = {0};
  td_inventory now;
  td_error problem;
  bool is_listed = td_inventory_take(&now, &t->source, options, &arena, &problem);
  td_arena_free(&arena);
  if (!is_listed) /* a load that failed keeps its own reason */
    return !t->version || td_fail(&t->error, TD_IO, "%s", problem.message);
  return td_fingerprint_equal(now.stamp, t->disk_stamp) ||
         td_fail(&t->error, TD_CANCELLED, "its files changed while it was loading");
}

static void run_load(td_work *work) {
  tenure *t = work->context;
  if (t->store->is_closing)
    return;
  uint64_t start_ns = td_now_ns();
  t->version = td_version_load(t->store->loader, &t->source, &t->options, &t->error);
  t->load_ns = td_now_ns() - start_ns;
  if (!check_unchanged(t) && t->version) {
    td_version_destroy(t->version);
    t->version = NULL;
  }
}

static void note_failure(td_record *record, td_slot *slot, td_fingerprint stamp,
                         const td_error *err) {
  bool is_news =
      slot->failure.status != err->status || strcmp(slot->failure.message, err->message) != 0;
  /* Files also seem to have changed when a second look at them fails. */
  bool may_pass =
      err->status == TD_IO || err->status == TD_NO_MEMORY || err->status == TD_CANCELLED;
  slot->failure = *err;
  slot->failed_stamp = stamp;
  slot->retry_at_ns = may_pass ? td_now_ns() + retry_delay_ns : 0;
  record->store->status.load_failures++;
  if (is_news)
    td_store_log(record->store, err->status == TD_CANCELLED ? TD_STORE_WARNING : TD_STORE_ERROR,
                 "failed to load model '%s' version %" PRId64 ": %s", record->name, slot->number,
                 err->message);
}

static bool attach_statistics(tenure *t) {
  const td_store_options *options = &t->store->options;
  if (!options->create_statistics)
    return true;
  if (t->slot->serving) {
    t->statistics = ((tenure *)t->slot->serving->owner)->statistics;
  } else {
    statistics *fresh = calloc(1, sizeof *fresh);
    if (!fresh ||
        !(fresh->value = options->create_statistics(options->context, &t->version->version))) {
      free(fresh);
      return td_out_of_memory(&t->error);
    }
    t->statistics = fresh;
  }
  t->statistics->users++;
  t->version->version.statistics = t->statistics->value;
  return true;
}

static void swap_in(tenure *t) {
  td_slot *slot = t->slot;
  const td_version *version = &t->version->version;
  for (size_t i = 0; i < t->version->notices.count; i++)
    td_store_log(t->store, TD_STORE_WARNING, "model '%s' version %" PRId64 ": %s",
                 version->model_name, version->number, t->version->notices.items[i]);
  td_store_log(t->store, TD_STORE_INFO, "%s model '%s' version %" PRId64 " in %.0f ms%s%s",
               slot->serving ? "reloaded" : "loaded", version->model_name, version->number,
               (double)t->load_ns / 1e6, version->signed_by ? ", signed by " : "",
               version->signed_by ? version->signed_by : "");
  td_version_release((td_version *)slot->serving);
  slot->serving = (td_loaded_version *)td_version_retain(&t->version->version);
  slot->serving_stamp = t->stamp;
  slot->failure.status = TD_OK;
  t->store->status.loads++;
  t->store->status.is_emptied = false;
  if (!td_version_digest(version))
    hash_later(t);
}

static void finish_load(td_work *work) {
  tenure *t = work->context;
  t->slot->is_loading = false;
  td_version_release((td_version *)t->options.would_replace);
  if (t->version) {
    t->version->owner = t;
    t->version->on_unused = discard_later;
  }
  if (t->record->is_enabled && t->version && attach_statistics(t))
    swap_in(t);
  else if (t->record->is_enabled)
    note_failure(t->record, t->slot, t->stamp, &t->error);
  td_record_reconcile(t->record);
  if (t->version)
    td_version_release(&t->version->version);
  else
    end_tenure(t);
}

/* Those that could serve in the slot's place. */
static bool copy_older_places(tenure *t, td_error *err) {
  size_t count = 0;
  for (const td_slot *slot = t->slot->next; slot; slot = slot->next)
    count++;
  td_version_source *places = TD_NEW(&t->arena, td_version_source, count, err);
  if (!places)
    return false;
  size_t first = count;
  for (const td_slot *slot = t->slot->next; slot; slot = slot->next)
    if (slot->is_present && td_policy_allows(&t->record->policy, slot->number) &&
        !td_source_copy(&places[--first], &slot->found->source, &t->arena, err))
      return false;
  t->options.older = places + first;
  t->options.older_count = count - first;
  return true;
}

static bool copy_request(tenure *t, td_error *err) {
  const char *config_json = t->record->config_json;
  return td_source_copy(&t->source, &t->slot->found->source, &t->arena, err) &&
         (!config_json ||
          (t->options.config_json = td_arena_format(&t->arena, err, "%s", config_json)));
}

void td_slot_start_load(td_record *record, td_slot *slot, td_fingerprint stamp,
                        td_loaded_version *old) {
  td_error err;
  td_load_options options = {.takes_half_updates = slot->is_asked_for};
  slot->is_asked_for = false;
  slot->tried_arrivals = slot->arrivals;
  tenure *t = malloc(sizeof *t);
  if (!t) {
    td_out_of_memory(&err);
    note_failure(record, slot, stamp, &err);
    return;
  }
  *t = (tenure){.load = {run_load, finish_load, .context = t, .frees_much = true},
                .store = record->store,
                .record = record,
                .slot = slot,
                .options = options,
                .disk_stamp = slot->found->stamp,
                .stamp = stamp};
  t->store->holds++;
  bool has_predecessor = old && old->version.number <= slot->number;
  if (!copy_request(t, &err) || (!has_predecessor && !copy_older_places(t, &err))) {
    note_failure(record, slot, stamp, &err);
    end_tenure(t);
    return;
  }
  if (old)
    t->options.would_replace = (td_loaded_version *)td_version_retain(&old->version);
  slot->is_loading = true;
  td_worker_submit(t->store->compiler, &t->load);
}
