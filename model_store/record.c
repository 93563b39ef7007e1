#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/setting_flags.h"
#include "model_store/state.h"

/* How long files must stay as they are before the store acts on them. */
static const uint64_t quiet_ns = 500000000;

td_record *td_record_create(td_store *store, const char *name) {
  td_record *record = calloc(1, sizeof *record);
  if (!record || !(record->name = strdup(name))) {
    free(record);
    return NULL;
  }
  record->store = store;
  record->policy = td_default_config().policy;
  record->is_enabled = store->options.mode != TD_CONTROL_EXPLICIT;
  return record;
}

void td_record_destroy(td_record *record) {
  for (td_slot *slot; (slot = record->slots);) {
    record->slots = slot->next;
    free(slot);
  }
  td_arena_free(&record->policy_arena);
  free(record->config_json);
  free(record->name);
  free(record);
}

/* Only a scan that began after the moment can show that nothing changed until then. */
static bool has_passed(const td_record *record, uint64_t moment_ns) {
  return record->store->scanned_at_ns >= moment_ns;
}

/* ---- Observing ------------------------------------------------------------------------------- */

static void observe_version(td_slot *slot, const td_found_version *found) {
  bool is_present = found && !found->is_empty;
  td_fingerprint stamp = is_present ? found->stamp : (td_fingerprint){0};
  td_fingerprint arrivals = found ? found->downloads : (td_fingerprint){0};
  if (is_present != slot->is_present || !td_fingerprint_equal(stamp, slot->stamp) ||
      (is_present && !td_fingerprint_equal(arrivals, slot->arrivals)))
    slot->quiet_at_ns = td_now_ns() + quiet_ns;
  slot->found = found;
  slot->is_present = is_present;
  slot->stamp = stamp;
  slot->arrivals = arrivals;
}

/* An empty folder gets no slot. If there is no memory for one, the next scan tries again. */
static void add_slots(td_record *record, const td_found_model *model) {
  td_slot **link = &record->slots;
  for (size_t i = model->versions.count; i-- > 0;) {
    int64_t number = model->versions.items[i].source.number;
    while (*link && (*link)->number > number)
      link = &(*link)->next;
    bool is_new = !model->versions.items[i].is_empty && (!*link || (*link)->number != number);
    td_slot *slot = is_new ? malloc(sizeof *slot) : NULL;
    if (slot) {
      *slot = (td_slot){.next = *link, .number = number};
      *link = slot;
    }
  }
}

static void observe_versions(td_record *record, const td_found_model *model) {
  const td_found_version *versions = model->versions.items;
  size_t left = model->versions.count;
  for (td_slot **link = &record->slots, *slot; (slot = *link);) {
    while (left > 0 && versions[left - 1].source.number > slot->number)
      left--;
    bool is_found = left > 0 && versions[left - 1].source.number == slot->number;
    observe_version(slot, is_found ? &versions[left - 1] : NULL);
    td_slot_check_storage(record, slot, slot->found);
    if (slot->is_present || slot->serving || slot->is_loading) {
      link = &slot->next;
    } else {
      *link = slot->next;
      free(slot);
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

static void adopt_policy(td_record *record, const td_version_policy *policy) {
  td_fingerprint stamp = policy_stamp(policy);
  if (td_fingerprint_equal(stamp, record->policy_stamp))
    return;
  td_arena arena = {0};
  td_error ignored; /* the next scan tries again */
  int64_t *numbers = td_arena_copy(&arena, policy->specific.items,
                                   policy->specific.count * sizeof *numbers, &ignored);
  if (!numbers)
    return;
  td_arena_free(&record->policy_arena);
  record->policy_arena = arena;
  record->policy = *policy;
  record->policy.specific.items = numbers;
  record->policy_stamp = stamp;
}

/* An editor that saves by deleting and rewriting must not unload versions for a moment. */
static void observe_policy(td_record *record, const td_version_policy *policy) {
  td_fingerprint stamp = policy_stamp(policy);
  if (!td_fingerprint_equal(stamp, record->newest_policy_stamp))
    record->policy_quiet_at_ns = td_now_ns() + quiet_ns;
  record->newest_policy_stamp = stamp;
  if (has_passed(record, record->policy_quiet_at_ns) && !record->config_json &&
      record->store->options.mode == TD_CONTROL_POLL)
    adopt_policy(record, policy);
}

void td_record_observe(td_record *record, const td_found_model *found) {
  static const td_found_model nothing = {0};
  td_error problem;
  if (!td_record_check_storage(record, found, &problem)) {
    problem = td_with_flag(&problem);
    if (record->problem.status == TD_OK)
      td_store_log(record->store, TD_STORE_ERROR, "model '%s' stays as it is: %s", record->name,
                   problem.message);
    record->problem = problem;
    record->is_arriving = false;
    for (td_slot *slot = record->slots; slot; slot = slot->next)
      slot->found = NULL;
    return;
  }
  if (!record->slots && record->problem.status == TD_OK)
    record->is_arriving = record->store->status.started;
  found = found ? found : &nothing;
  record->problem.status = TD_OK;
  add_slots(record, found);
  observe_versions(record, found);
  if (found->policy)
    observe_policy(record, found->policy);
}

uint64_t td_record_next_quiet_ns(const td_record *record) {
  uint64_t next_ns =
      has_passed(record, record->policy_quiet_at_ns) ? UINT64_MAX : record->policy_quiet_at_ns;
  for (const td_slot *slot = record->slots; slot; slot = slot->next)
    if (!has_passed(record, slot->quiet_at_ns))
      next_ns = td_min(next_ns, slot->quiet_at_ns);
  return next_ns;
}

/* ---- Reconciling ----------------------------------------------------------------------------- */

td_slot *td_record_latest(const td_record *record) {
  td_slot *slot = record->slots;
  while (slot && !slot->serving)
    slot = slot->next;
  return slot;
}

static bool is_deleted(const td_record *record, const td_slot *slot) {
  return !slot->is_present && !slot->is_lost && has_passed(record, slot->quiet_at_ns);
}

static size_t places(const td_record *record) {
  return record->policy.kind == TD_POLICY_LATEST ? record->policy.latest_count : SIZE_MAX;
}

/* The version whose requests would go to this slot's, if any. */
static td_loaded_version *would_replace(const td_record *record, const td_slot *slot) {
  const td_slot *latest = td_record_latest(record);
  if (slot->serving || !latest)
    return slot->serving;
  return slot->number > latest->number || !latest->is_wanted ? latest->serving : NULL;
}

static void load_if_needed(td_record *record, td_slot *slot) {
  td_fingerprint stamp = slot->stamp;
  if (record->config_json)
    td_fingerprint_add_bytes(&stamp, record->config_json, strlen(record->config_json));
  if (slot->serving && td_fingerprint_equal(stamp, slot->serving_stamp)) {
    slot->failure.status = TD_OK;
    slot->is_asked_for = false;
    return;
  }
  bool has_failed = slot->failure.status != TD_OK && !slot->is_asked_for &&
                    td_fingerprint_equal(stamp, slot->failed_stamp) &&
                    td_fingerprint_equal(slot->arrivals, slot->tried_arrivals) &&
                    !(slot->retry_at_ns && has_passed(record, slot->retry_at_ns));
  if (slot->is_present && !slot->is_loading && !has_failed && has_passed(record, slot->quiet_at_ns))
    td_slot_start_load(record, slot, stamp, would_replace(record, slot));
}

/* A version that is broken or still arriving takes none of the policy's places, so the next lower
 * one gets it. */
static void start_loads(td_record *record) {
  size_t free_places = places(record);
  for (td_slot *slot = record->slots; slot; slot = slot->next) {
    slot->is_wanted = free_places > 0 && !is_deleted(record, slot) &&
                      td_policy_allows(&record->policy, slot->number);
    if (slot->is_wanted)
      load_if_needed(record, slot);
    free_places -= slot->is_wanted && (slot->serving || slot->is_loading);
  }
}

/* With every model gone, storage may have been lost in a way that looks like a deletion. */
static void retire_deleted(td_record *record, td_slot *slot) {
  td_store *store = record->store;
  if (slot->serving && store->scan.models.count == 0 && !store->status.is_emptied) {
    store->status.is_emptied = true;
    td_store_log(store, TD_STORE_ERROR, "every model is gone; not ready until there is one again");
  }
  td_slot_retire(record, slot, "its files are gone");
}

/* A version goes only once whatever takes its requests is serving. */
static void retire_versions(td_record *record) {
  bool any_wanted = false, any_arriving = false, any_serving = false;
  for (const td_slot *slot = record->slots; slot; slot = slot->next) {
    any_wanted |= slot->is_wanted;
    any_arriving |= slot->is_wanted && !slot->serving && slot->is_loading;
    any_serving |= slot->is_wanted && slot->serving;
  }
  bool is_covered = any_serving && !any_arriving;
  size_t free_places = places(record);
  for (td_slot *slot = record->slots; slot; slot = slot->next) {
    if (is_deleted(record, slot)) {
      /* The only version's empty folder is more likely being refilled than given up. */
      if (is_covered || (!any_wanted && !slot->found))
        retire_deleted(record, slot);
    } else if (!td_policy_allows(&record->policy, slot->number)) {
      if (is_covered)
        td_slot_retire(record, slot, "the version policy does not list it");
    } else if (free_places == 0) {
      td_slot_retire(record, slot, "a later version has replaced it");
    } else {
      free_places -= slot->serving != NULL;
    }
  }
}

static bool is_loading(const td_record *record) {
  for (const td_slot *slot = record->slots; slot; slot = slot->next)
    if (slot->is_loading)
      return true;
  return false;
}

static bool check_up_to_date(const td_record *record, td_error *err) {
  bool any_present = false, any_wanted = false;
  for (const td_slot *slot = record->slots; slot; slot = slot->next) {
    any_present |= slot->is_present;
    any_wanted |= slot->is_wanted;
    if (slot->is_wanted && slot->failure.status != TD_OK)
      return td_fail(err, TD_INVALID, "failed to load model '%s' version %" PRId64 ": %s",
                     record->name, slot->number, slot->failure.message);
  }
  if (record->problem.status != TD_OK)
    return td_fail(err, record->problem.status, "%s", record->problem.message);
  if (!any_present)
    return td_fail(err, TD_NOT_FOUND, "model '%s' has no version on disk", record->name);
  return any_wanted ||
         td_fail(err, TD_INVALID, "model '%s' has none of the versions that its policy lists",
                 record->name);
}

/* A load that was called off because files are still changing has not failed yet. */
static bool is_on_its_way(const td_record *record) {
  for (const td_slot *slot = record->slots; slot; slot = slot->next)
    if (td_slot_state(slot) == TD_STATE_LOADING ||
        (slot->is_wanted && slot->failure.status == TD_CANCELLED))
      return true;
  return false;
}

static void answer_commands(td_record *record) {
  for (td_slot *slot = record->slots; slot; slot = slot->next)
    slot->is_asked_for = false;
  td_error err;
  bool ok = check_up_to_date(record, &err);
  if (!ok) { /* so that a bad config from a request cannot block the updates to come */
    free(record->config_json);
    record->config_json = NULL;
  }
  td_commands_finish(&record->waiting, ok ? NULL : &err);
}

void td_record_reconcile(td_record *record) {
  td_record_apply_keys(record);
  if (!record->is_enabled || (record->store->options.mode != TD_CONTROL_POLL && !record->waiting))
    return;
  if (record->problem.status == TD_OK) {
    start_loads(record);
    if (has_passed(record, record->policy_quiet_at_ns)) /* or a new policy may yet keep them */
      retire_versions(record);
  }
  if (td_record_latest(record) || !is_on_its_way(record))
    record->is_arriving = false;
  if (record->waiting && !is_loading(record))
    answer_commands(record);
}

/* ---- Commands -------------------------------------------------------------------------------- */

static void adopt_current_policy(td_record *record, const td_version_policy *on_disk) {
  const char *json = record->config_json;
  td_config config = td_default_config();
  td_arena arena = {0};
  td_error ignored; /* td_store_load has checked the text */
  if (json && td_config_read(&config, json, strlen(json), "", TD_CONFIG_OF_MODEL, &arena, &ignored))
    adopt_policy(record, &config.policy);
  else if (on_disk)
    adopt_policy(record, on_disk);
  td_arena_free(&arena);
}

void td_record_load(td_record *record, const td_found_model *found, td_command *command) {
  free(record->config_json);
  record->config_json = command->config_json;
  command->config_json = NULL;
  adopt_current_policy(record, found ? found->policy : NULL);
  record->policy_quiet_at_ns = 0;
  if (!record->is_enabled)
    record->is_arriving = record->store->status.started;
  record->is_enabled = true;
  for (td_slot *slot = record->slots; slot; slot = slot->next) {
    slot->quiet_at_ns = 0;
    slot->is_asked_for = true;
    slot->failure.status = TD_OK;
  }
  td_commands_append(&record->waiting, command);
}

void td_record_unload(td_record *record, const char *why) {
  record->is_enabled = false;
  record->was_unloaded = true;
  for (td_slot *slot = record->slots; slot; slot = slot->next) {
    td_slot_retire(record, slot, why);
    slot->is_wanted = false;
    slot->failure.status = TD_OK;
  }
  td_error err;
  td_error_set(&err, TD_CANCELLED, (td_location){0}, "the load of model '%s' was called off: %s",
               record->name, why);
  td_commands_finish(&record->waiting, &err);
}

/* ---- Describing ------------------------------------------------------------------------------ */

td_version_state td_slot_state(const td_slot *slot) {
  if (slot->serving)
    return TD_STATE_READY;
  bool is_coming = slot->is_wanted && (slot->is_loading || slot->failure.status == TD_OK);
  return is_coming ? TD_STATE_LOADING : TD_STATE_UNAVAILABLE;
}

const char *td_slot_reason(const td_record *record, const td_slot *slot) {
  if (slot->failure.status != TD_OK)
    return slot->failure.message;
  if (record->problem.status != TD_OK)
    return record->problem.message;
  if (slot->serving && slot->is_lost)
    return TD_VERSION_IS_LOST;
  if (slot->serving && is_deleted(record, slot))
    return "its files are gone, and no other version has taken over";
  if (slot->serving || slot->is_wanted)
    return "";
  if (!record->is_enabled && record->was_unloaded)
    return "unloaded";
  bool is_explicit = record->store->options.mode == TD_CONTROL_EXPLICIT;
  return is_explicit ? "not loaded" : "the version policy does not select it";
}
