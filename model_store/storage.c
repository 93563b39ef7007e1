/* Tells lost storage from deleted files. Deleting leaves the folder around them as it was, but a
 * lost mount uncovers another, empty folder, and breaks the links that led into it. */
#include <inttypes.h>

#include "engine/base/error.h"
#include "model_store/state.h"

/* What shows that the storage of a model that was not found is lost, or NULL. */
static const char *sign_of_loss(const td_model_record *model, const td_disk_scan *scan) {
  const td_entry *vacant = td_find_entry(&scan->vacant, model->name);
  if (vacant && td_is_broken_link(vacant))
    return "its folder is a broken link";
  if (vacant && !td_fingerprint_equal(vacant->identity, model->identity))
    return "an empty folder has taken the place of its own";
  /* Another repository with models in it was meant, unless those are coming back one by one. */
  bool is_replaced = !td_fingerprint_equal(scan->identity, model->repository_identity);
  if (is_replaced && (model->store->scan.models.count == 0 || model->is_lost))
    return "an empty folder has taken the repository's place";
  return NULL;
}

bool td_model_record_check_storage(td_model_record *model, const td_disk_scan *scan,
                                   td_error *err) {
  const td_found_model *found = model->found;
  if (found && found->error) {
    *err = *found->error;
    return false;
  }
  if (found) {
    model->identity = found->identity;
    model->repository_identity = scan->identity;
  }
  const char *sign = !found && td_model_record_latest(model) ? sign_of_loss(model, scan) : NULL;
  model->is_lost = sign != NULL;
  return !sign || td_fail(err, TD_IO, "its storage seems to be lost: %s", sign);
}

void td_version_record_check_storage(td_model_record *model, td_version_record *version,
                                     const td_found_version *found) {
  if (found && !found->is_empty)
    version->identity = found->identity;
  bool was_lost = version->is_lost;
  version->is_lost =
      version->serving && found && !td_fingerprint_equal(found->identity, version->identity);
  if (version->is_lost && !was_lost)
    td_store_log(model->store, TD_STORE_ERROR,
                 "model '%s' version %" PRId64 " stays as it is: " TD_VERSION_IS_LOST, model->name,
                 version->number);
}
