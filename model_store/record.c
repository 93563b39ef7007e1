#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/setting_flags.h"
#include "model_store/state.h"

/* How long files must stay as they are before the store acts on them. */
static const uint64_t quiet_ns = 500000000;

td_model_record *td_model_record_create(td_store *store, const char *name) {
  td_model_record *model = calloc(1, sizeof *model);
  if (!model)
    return NULL;
  model->name = strdup(name);
  if (!model->name) {
    free(model);
    return NULL;
  }
  model->store = store;
  model->policy = td_default_config().policy;
  model->is_enabled = store->options.mode != TD_CONTROL_EXPLICIT;
  return model;
}

void td_model_record_destroy(td_model_record *model) {
  td_model_record_uncount(model);
  while (model->versions) {
    td_version_record *version = model->versions;
    model->versions = version->next;
    free(version);
  }
  td_arena_free(&model->scan_arena);
  td_arena_free(&model->policy_arena);
  free(model->config_json);
  free(model->name);
  free(model);
}

/* Time counts as having passed only once a scan has begun after it, since only that scan can show
 * that no file changed until then. */
static bool has_passed(const td_model_record *model, uint64_t moment_ns) {
  return model->scanned_at_ns >= moment_ns;
}

/* ---- Observing ------------------------------------------------------------------------------- */

static void observe_version(td_version_record *version, const td_found_version *found) {
  bool is_present = found && !found->is_empty;
  td_fingerprint stamp = is_present ? found->stamp : (td_fingerprint){0};
  td_fingerprint downloads = found ? found->downloads : (td_fingerprint){0};
  if (is_present != version->is_present || !td_fingerprint_equal(stamp, version->stamp) ||
      (is_present && !td_fingerprint_equal(downloads, version->downloads)))
    version->quiet_at_ns = td_now_ns() + quiet_ns;
  version->found = found;
  version->is_present = is_present;
  version->stamp = stamp;
  version->downloads = downloads;
}

/* An empty folder gets no record. If there is no memory for one, the next scan tries again. */
static void add_versions(td_model_record *model, const td_found_model *found) {
  td_version_record **link = &model->versions;
  for (size_t i = found->versions.count; i-- > 0;) {
    int64_t number = found->versions.items[i].source.number;
    while (*link && (*link)->number > number)
      link = &(*link)->next;
    bool is_new = !found->versions.items[i].is_empty && (!*link || (*link)->number != number);
    td_version_record *version = is_new ? malloc(sizeof *version) : NULL;
    if (version) {
      *version = (td_version_record){.next = *link, .number = number};
      *link = version;
    }
  }
}

static void observe_versions(td_model_record *model, const td_found_model *found) {
  const td_found_version *on_disk = found->versions.items;
  size_t left = found->versions.count;
  for (td_version_record **link = &model->versions; *link;) {
    td_version_record *version = *link;
    while (left > 0 && on_disk[left - 1].source.number > version->number)
      left--;
    bool is_found = left > 0 && on_disk[left - 1].source.number == version->number;
    observe_version(version, is_found ? &on_disk[left - 1] : NULL);
    td_version_record_check_storage(model, version, version->found);
    if (version->is_present || version->serving || version->is_loading) {
      link = &version->next;
    } else {
      *link = version->next;
      free(version);
    }
  }
}

static td_fingerprint policy_stamp(const td_version_policy *policy) {
  td_fingerprint stamp = {0};
  td_fingerprint_add(&stamp, policy->kind);
  td_fingerprint_add(&stamp, policy->latest_count);
  for (size_t i = 0; i < policy->specific.count; i++)
    td_fingerprint_add(&stamp, (uint64_t)policy->specific.items[i]);
  return stamp;
}

static void adopt_policy(td_model_record *model, const td_version_policy *policy) {
  td_fingerprint stamp = policy_stamp(policy);
  if (td_fingerprint_equal(stamp, model->policy_stamp))
    return;
  td_arena arena = {0};
  td_error ignored; /* the next scan tries again */
  int64_t *numbers = td_arena_copy(&arena, policy->specific.items,
                                   policy->specific.count * sizeof *numbers, &ignored);
  if (!numbers)
    return;
  td_arena_free(&model->policy_arena);
  model->policy_arena = arena;
  model->policy = *policy;
  model->policy.specific.items = numbers;
  model->policy_stamp = stamp;
}

/* An editor that saves by deleting and rewriting must not unload versions for a moment. */
static void observe_policy(td_model_record *model, const td_version_policy *policy) {
  td_fingerprint stamp = policy_stamp(policy);
  if (!td_fingerprint_equal(stamp, model->newest_policy_stamp))
    model->policy_quiet_at_ns = td_now_ns() + quiet_ns;
  model->newest_policy_stamp = stamp;
  if (has_passed(model, model->policy_quiet_at_ns) && !model->config_json &&
      model->store->options.mode == TD_CONTROL_POLL)
    adopt_policy(model, policy);
}

static void set_found(td_model_record *model, const td_found_model *found) {
  model->store->models_on_disk -= model->found != NULL;
  model->store->models_on_disk += found != NULL;
  model->found = found;
  td_arena_free(&model->scan_arena);
}

void td_model_record_observe(td_model_record *model, const td_disk_scan *scan,
                             uint64_t started_ns) {
  static const td_found_model nothing = {0};
  set_found(model, td_scan_find_model(scan, model->name));
  model->scanned_at_ns = started_ns;
  td_error problem;
  if (!td_model_record_check_storage(model, scan, &problem)) {
    problem = td_with_flag(&problem);
    if (model->problem.status == TD_OK)
      td_store_log(model->store, TD_STORE_ERROR, "model '%s' stays as it is: %s", model->name,
                   problem.message);
    model->problem = problem;
    model->is_arriving = false;
    for (td_version_record *version = model->versions; version; version = version->next)
      version->found = NULL;
    return;
  }
  if (!model->versions && model->problem.status == TD_OK)
    model->is_arriving = model->store->status.started;
  const td_found_model *found = model->found ? model->found : &nothing;
  model->problem.status = TD_OK;
  add_versions(model, found);
  observe_versions(model, found);
  if (found->policy)
    observe_policy(model, found->policy);
}

bool td_model_record_exists(const td_model_record *model) {
  return model->found || model->versions || model->waiting;
}

uint64_t td_model_record_next_quiet_ns(const td_model_record *model) {
  uint64_t next_ns =
      has_passed(model, model->policy_quiet_at_ns) ? UINT64_MAX : model->policy_quiet_at_ns;
  for (const td_version_record *version = model->versions; version; version = version->next)
    if (!has_passed(model, version->quiet_at_ns))
      next_ns = td_min(next_ns, version->quiet_at_ns);
  return next_ns;
}

/* ---- Reconciling ----------------------------------------------------------------------------- */

td_version_record *td_model_record_latest(const td_model_record *model) {
  td_version_record *version = model->versions;
  while (version && !version->serving)
    version = version->next;
  return version;
}

static bool is_deleted(const td_model_record *model, const td_version_record *version) {
  return !version->is_present && !version->is_lost && has_passed(model, version->quiet_at_ns);
}

/* How many versions may serve at once. */
static size_t version_limit(const td_model_record *model) {
  return model->policy.kind == TD_POLICY_LATEST ? model->policy.latest_count : SIZE_MAX;
}

/* The version whose requests would go to this one, if any. */
static td_loaded_version *would_replace(const td_model_record *model,
                                        const td_version_record *version) {
  const td_version_record *latest = td_model_record_latest(model);
  if (version->serving || !latest)
    return version->serving;
  return version->number > latest->number || !latest->is_wanted ? latest->serving : NULL;
}

/* Whether the latest load failed, and nothing has happened since that could mend it. */
static bool would_fail_again(const td_model_record *model, const td_version_record *version,
                             td_fingerprint stamp) {
  bool is_retry_due = version->retry_at_ns && has_passed(model, version->retry_at_ns);
  return version->failure.status != TD_OK && !version->is_asked_for && !is_retry_due &&
         td_fingerprint_equal(stamp, version->failed_stamp) &&
         td_fingerprint_equal(version->downloads, version->tried_downloads);
}

static void load_if_needed(td_model_record *model, td_version_record *version) {
  td_fingerprint stamp = version->stamp;
  if (model->config_json)
    td_fingerprint_add_bytes(&stamp, model->config_json, strlen(model->config_json));
  if (version->serving && td_fingerprint_equal(stamp, version->serving_stamp)) {
    version->failure.status = TD_OK;
    version->is_asked_for = false;
    return;
  }
  if (version->is_present && !version->is_loading && !would_fail_again(model, version, stamp) &&
      has_passed(model, version->quiet_at_ns))
    td_version_record_start_load(model, version, stamp, would_replace(model, version));
}

/* A version that is broken or still arriving does not count towards the policy's limit, so the next
 * lower one serves instead. */
static void start_loads(td_model_record *model) {
  size_t room = version_limit(model);
  for (td_version_record *version = model->versions; version; version = version->next) {
    version->is_wanted = room > 0 && !is_deleted(model, version) &&
                         td_policy_allows(&model->policy, version->number);
    if (version->is_wanted)
      load_if_needed(model, version);
    if (version->is_wanted && (version->serving || version->is_loading))
      room--;
  }
}

/* With every model gone, storage may have been lost in a way that looks like a deletion. */
static void retire_deleted(td_model_record *model, td_version_record *version) {
  td_store *store = model->store;
  if (version->serving && store->models_on_disk == 0 && !store->status.is_emptied) {
    store->status.is_emptied = true;
    td_store_log(store, TD_STORE_ERROR, "every model is gone; not ready until there is one again");
  }
  td_version_record_retire(model, version, "its files are gone");
}

/* A version goes only once whatever takes its requests is serving. */
static void retire_versions(td_model_record *model) {
  bool any_wanted = false, any_arriving = false, any_serving = false;
  for (const td_version_record *version = model->versions; version; version = version->next) {
    any_wanted |= version->is_wanted;
    any_arriving |= version->is_wanted && !version->serving && version->is_loading;
    any_serving |= version->is_wanted && version->serving;
  }
  bool has_successor = any_serving && !any_arriving;
  size_t room = version_limit(model);
  for (td_version_record *version = model->versions; version; version = version->next) {
    if (is_deleted(model, version)) {
      /* The only version's empty folder is more likely being refilled than given up. */
      if (has_successor || (!any_wanted && !version->found))
        retire_deleted(model, version);
    } else if (!td_policy_allows(&model->policy, version->number)) {
      if (has_successor)
        td_version_record_retire(model, version, "the version policy does not list it");
    } else if (room == 0) {
      td_version_record_retire(model, version, "a later version has replaced it");
    } else if (version->serving) {
      room--;
    }
  }
}

static bool is_loading(const td_model_record *model) {
  for (const td_version_record *version = model->versions; version; version = version->next)
    if (version->is_loading)
      return true;
  return false;
}

static bool check_up_to_date(const td_model_record *model, td_error *err) {
  bool any_present = false, any_wanted = false;
  for (const td_version_record *version = model->versions; version; version = version->next) {
    any_present |= version->is_present;
    any_wanted |= version->is_wanted;
    if (version->is_wanted && version->failure.status != TD_OK)
      return td_fail(err, TD_INVALID, "failed to load model '%s' version %" PRId64 ": %s",
                     model->name, version->number, version->failure.message);
  }
  if (model->problem.status != TD_OK)
    return td_fail(err, model->problem.status, "%s", model->problem.message);
  if (!any_present)
    return td_fail(err, TD_NOT_FOUND, "model '%s' has no version on disk", model->name);
  return any_wanted ||
         td_fail(err, TD_INVALID, "model '%s' has none of the versions that its policy lists",
                 model->name);
}

/* A load that was called off because files are still changing has not failed yet. */
static bool is_on_its_way(const td_model_record *model) {
  for (const td_version_record *version = model->versions; version; version = version->next)
    if (td_version_record_state(version) == TD_STATE_LOADING ||
        (version->is_wanted && version->failure.status == TD_CANCELLED))
      return true;
  return false;
}

static void answer_commands(td_model_record *model) {
  for (td_version_record *version = model->versions; version; version = version->next)
    version->is_asked_for = false;
  td_error err;
  bool ok = check_up_to_date(model, &err);
  if (!ok) { /* so that a bad config from a request cannot block the updates to come */
    free(model->config_json);
    model->config_json = NULL;
  }
  td_commands_finish(&model->waiting, ok ? NULL : &err);
}

static void follow_files(td_model_record *model) {
  if (model->problem.status == TD_OK) {
    start_loads(model);
    /* A policy that has only just changed may want to keep what the adopted one would retire. */
    if (has_passed(model, model->policy_quiet_at_ns))
      retire_versions(model);
  }
  if (td_model_record_latest(model) || !is_on_its_way(model))
    model->is_arriving = false;
}

void td_model_record_reconcile(td_model_record *model) {
  td_model_record_apply_keys(model);
  if (model->is_enabled && (model->store->options.mode == TD_CONTROL_POLL || model->waiting))
    follow_files(model);
  td_model_record_recount(model);
  if (model->waiting && !is_loading(model))
    answer_commands(model);
}

/* ---- Commands -------------------------------------------------------------------------------- */

static void adopt_current_policy(td_model_record *model, const td_version_policy *on_disk) {
  const char *json = model->config_json;
  td_config config = td_default_config();
  td_arena arena = {0};
  td_error ignored; /* td_store_load has checked the text */
  if (json && td_config_read(&config, json, strlen(json), "", TD_CONFIG_OF_MODEL, &arena, &ignored))
    adopt_policy(model, &config.policy);
  else if (on_disk)
    adopt_policy(model, on_disk);
  td_arena_free(&arena);
}

void td_model_record_load(td_model_record *model, td_command *command) {
  free(model->config_json);
  model->config_json = command->config_json;
  command->config_json = NULL;
  adopt_current_policy(model, model->found ? model->found->policy : NULL);
  model->policy_quiet_at_ns = 0;
  if (!model->is_enabled)
    model->is_arriving = model->store->status.started;
  model->is_enabled = true;
  for (td_version_record *version = model->versions; version; version = version->next) {
    version->quiet_at_ns = 0;
    version->is_asked_for = true;
    version->failure.status = TD_OK;
  }
  td_commands_append(&model->waiting, command);
}

void td_model_record_unload(td_model_record *model, const char *why) {
  model->is_enabled = false;
  model->was_unloaded = true;
  for (td_version_record *version = model->versions; version; version = version->next) {
    td_version_record_retire(model, version, why);
    version->is_wanted = false;
    version->failure.status = TD_OK;
  }
  td_model_record_recount(model);
  td_error err;
  td_error_set(&err, TD_CANCELLED, (td_location){0}, "the load of model '%s' was called off: %s",
               model->name, why);
  td_commands_finish(&model->waiting, &err);
}

/* ---- Describing ------------------------------------------------------------------------------ */

td_version_state td_version_record_state(const td_version_record *version) {
  if (version->serving)
    return TD_STATE_READY;
  bool is_coming = version->is_wanted && (version->is_loading || version->failure.status == TD_OK);
  return is_coming ? TD_STATE_LOADING : TD_STATE_UNAVAILABLE;
}

const char *td_version_record_reason(const td_model_record *model,
                                     const td_version_record *version) {
  if (version->failure.status != TD_OK)
    return version->failure.message;
  if (model->problem.status != TD_OK)
    return model->problem.message;
  if (version->serving && version->is_lost)
    return TD_VERSION_IS_LOST;
  if (version->serving && is_deleted(model, version))
    return "its files are gone, and no other version has taken over";
  if (version->serving || version->is_wanted)
    return "";
  if (!model->is_enabled && model->was_unloaded)
    return "unloaded";
  bool is_explicit = model->store->options.mode == TD_CONTROL_EXPLICIT;
  return is_explicit ? "not loaded" : "the version policy does not select it";
}
