#include <inttypes.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/state.h"

td_model_record *td_store_find(const td_store *store, const char *name, size_t *position) {
  size_t low = 0, high = store->models.count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (strcmp(store->models.items[middle]->name, name) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  if (position)
    *position = low;
  bool exists = low < store->models.count && strcmp(store->models.items[low]->name, name) == 0;
  return exists ? store->models.items[low] : NULL;
}

/* Of a model that has no version serving, the one that best tells why. */
static const td_version_record *most_telling_version(const td_model_record *model) {
  const td_version_record *wanted = NULL;
  for (const td_version_record *version = model->versions; version; version = version->next) {
    if (td_version_record_state(version) == TD_STATE_LOADING)
      return version;
    if (!wanted && version->is_wanted)
      wanted = version;
  }
  return wanted ? wanted : model->versions;
}

static const td_version_record *find_version(const td_model_record *model, int64_t number) {
  if (number == TD_LATEST_VERSION) {
    const td_version_record *latest = td_model_record_latest(model);
    return latest ? latest : most_telling_version(model);
  }
  const td_version_record *version = model->versions;
  while (version && version->number != number)
    version = version->next;
  return version;
}

static bool explain_absence(const td_store *store, const char *name, int64_t number,
                            td_error *err) {
  const td_model_record *model = td_store_find(store, name, NULL);
  const td_version_record *version = model ? find_version(model, number) : NULL;
  if (!model && !store->has_scanned)
    return td_fail(err, TD_OVERLOADED, "the models are still loading");
  if (!model || (!version && number == TD_LATEST_VERSION))
    return td_fail(err, TD_NOT_FOUND, "unknown model '%s'", name);
  if (!version)
    return td_fail(err, TD_NOT_FOUND, "model '%s' has no version %" PRId64, name, number);
  if (td_version_record_state(version) == TD_STATE_LOADING)
    return td_fail(err, TD_OVERLOADED, "model '%s' version %" PRId64 " is still loading", name,
                   version->number);
  bool is_left_out = model->is_enabled && !version->is_wanted;
  return td_fail(err, is_left_out ? TD_NOT_FOUND : TD_INVALID,
                 "model '%s' version %" PRId64 " is not ready: %s", name, version->number,
                 td_version_record_reason(model, version));
}

td_version *td_store_acquire(td_store *store, const char *name, int64_t number, td_error *err) {
  const td_model_record *model = td_store_find(store, name, NULL);
  const td_version_record *version = model ? find_version(model, number) : NULL;
  if (version && version->serving)
    return td_version_retain(&version->serving->version);
  explain_absence(store, name, number, err);
  return NULL;
}

const td_version_policy *td_store_version_policy(td_store *store, const char *name) {
  return &td_store_find(store, name, NULL)->policy;
}

const char *td_version_state_name(td_version_state state) {
  static const char *const names[] = {[TD_STATE_READY] = "READY",
                                      [TD_STATE_LOADING] = "LOADING",
                                      [TD_STATE_UNAVAILABLE] = "UNAVAILABLE"};
  return names[state];
}

static td_version_record *reversed(td_version_record *versions) {
  td_version_record *result = NULL;
  while (versions) {
    td_version_record *version = versions;
    versions = version->next;
    version->next = result;
    result = version;
  }
  return result;
}

static void visit_model(td_model_record *model,
                        void (*visit)(void *context, const td_index_entry *entry), void *context) {
  if (!model->versions && model->problem.status != TD_OK)
    visit(context,
          &(td_index_entry){model->name, -1, TD_STATE_UNAVAILABLE, model->problem.message, NULL});
  model->versions = reversed(model->versions);
  for (const td_version_record *version = model->versions; version; version = version->next)
    visit(context, &(td_index_entry){model->name, version->number, td_version_record_state(version),
                                     td_version_record_reason(model, version),
                                     (td_version *)version->serving});
  model->versions = reversed(model->versions);
}

void td_store_visit(td_store *store, const char *name,
                    void (*visit)(void *context, const td_index_entry *entry), void *context) {
  td_model_record *only = name ? td_store_find(store, name, NULL) : NULL;
  if (only)
    visit_model(only, visit, context);
  for (size_t i = 0; !name && i < store->models.count; i++)
    visit_model(store->models.items[i], visit, context);
}

/* ---- The status ------------------------------------------------------------------------------ */

static td_model_counts count_model(const td_model_record *model) {
  td_model_counts counts = {0};
  bool has_problem = model->problem.status != TD_OK;
  bool is_present = has_problem, is_lost = has_problem;
  for (const td_version_record *version = model->versions; version; version = version->next) {
    is_present |= version->is_present;
    is_lost |= version->is_lost;
    counts.versions_refused += version->is_wanted && version->failure.status != TD_OK;
  }
  counts.is_ready = td_model_record_latest(model) != NULL;
  counts.is_without_storage = counts.is_ready && is_lost;
  counts.is_not_ready = !counts.is_ready && model->is_enabled && is_present;
  counts.is_arriving = counts.is_not_ready && model->is_arriving;
  return counts;
}

static void replace_counts(td_model_record *model, td_model_counts fresh) {
  td_store_status *status = &model->store->status;
  const td_model_counts *old = &model->counts;
  status->models_ready += fresh.is_ready - old->is_ready;
  status->models_not_ready += fresh.is_not_ready - old->is_not_ready;
  status->models_arriving += fresh.is_arriving - old->is_arriving;
  status->models_without_storage += fresh.is_without_storage - old->is_without_storage;
  status->versions_refused += fresh.versions_refused - old->versions_refused;
  model->counts = fresh;
}

void td_model_record_recount(td_model_record *model) {
  replace_counts(model, count_model(model));
}

void td_model_record_uncount(td_model_record *model) {
  replace_counts(model, (td_model_counts){0});
}

td_store_status td_store_get_status(const td_store *store) {
  td_store_status status = store->status;
  if (store->scan_failure.status != TD_OK)
    status.models_without_storage = status.models_ready;
  return status;
}
