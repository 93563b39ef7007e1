/* What a change of the trusted keys means for the versions that were judged by the old ones. */
#include "engine/base/error.h"
#include "model_store/signatures/keys.h"
#include "model_store/state.h"

static void retire_if_revoked(td_model_record *model, td_version_record *version) {
  static const char reason[] = "the key that signed it is not trusted any more (--trusted-key)";
  if (!version->serving ||
      td_keyring_trusts(model->store->loader->keyring, version->serving->version.signed_by))
    return;
  td_version_record_retire(model, version, reason);
  td_error_set(&version->failure, TD_INVALID, (td_location){0}, "%s", reason);
}

void td_model_record_apply_keys(td_model_record *model) {
  for (td_version_record *version = model->versions; version; version = version->next) {
    if (!version->keys_changed)
      continue;
    retire_if_revoked(model, version);
    version->retry_at_ns = 1; /* long past, so a failed load is tried again at once */
    version->keys_changed = version->is_loading;
  }
}

void td_store_keys_changed(td_store *store) {
  for (size_t i = 0; i < store->models.count; i++) {
    td_model_record *model = store->models.items[i];
    for (td_version_record *version = model->versions; version; version = version->next)
      version->keys_changed = true;
    td_model_record_reconcile(model);
  }
}
