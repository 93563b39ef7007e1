/* What a change of the trusted keys means for the versions that were judged by the old ones. */
#include "engine/base/error.h"
#include "model_store/signatures/keys.h"
#include "model_store/state.h"

static void retire_if_revoked(td_record *record, td_slot *slot) {
  static const char reason[] = "the key that signed it is not trusted any more (--trusted-key)";
  if (!slot->serving ||
      td_keyring_trusts(record->store->loader->keyring, slot->serving->version.signed_by))
    return;
  td_slot_retire(record, slot, reason);
  td_error_set(&slot->failure, TD_INVALID, (td_location){0}, "%s", reason);
}

void td_record_apply_keys(td_record *record) {
  for (td_slot *slot = record->slots; slot; slot = slot->next) {
    if (!slot->keys_changed)
      continue;
    retire_if_revoked(record, slot);
    slot->retry_at_ns = 1; /* long past, so a failed load is tried again at once */
    slot->keys_changed = slot->is_loading;
  }
}

void td_store_keys_changed(td_store *store) {
  for (size_t i = 0; i < store->records.count; i++) {
    td_record *record = store->records.items[i];
    for (td_slot *slot = record->slots; slot; slot = slot->next)
      slot->keys_changed = true;
    td_record_reconcile(record);
  }
}
