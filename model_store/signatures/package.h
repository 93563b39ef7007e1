/* The files of one version, as a load reads them. With trusted keys, no byte comes out of here that
 * the signature does not vouch for. One thread uses a package at a time. */
#ifndef TD_MODEL_STORE_SIGNATURES_PACKAGE_H
#define TD_MODEL_STORE_SIGNATURES_PACKAGE_H

#include "model_store/disk/source.h"
#include "model_store/signatures/signature.h"

typedef struct {
  td_entries files;
  const char *signer; /* NULL if signatures are not checked */
  struct td_file_check *checks;
} td_package;

/* Borrows the inventory's files. With a keyring, for which the inventory must have been taken
 * for_signature, this verifies the signature and that it names exactly those files. */
TD_NODISCARD bool td_package_open(td_package *package, const td_version_source *source,
                                  const td_inventory *inventory, td_keyring *keyring,
                                  td_arena *arena, td_error *err);

/* Reads one of package->files, and checks the very bytes that it returns. */
TD_NODISCARD bool td_package_read(td_package *package, const td_entry *file, size_t limit,
                                  td_bytes *bytes, td_error *err);

/* Checks the files that were never read. */
TD_NODISCARD bool td_package_check_rest(td_package *package, td_error *err);

/* What the signature says of one of package->files; NULL if signatures are not checked. */
const td_digest *td_package_digest(const td_package *package, const td_entry *file);

/* Writes a version's model.sig, and counts the files that it covers. password may be NULL. */
TD_NODISCARD bool td_package_sign(const td_version_source *source,
                                  const td_servable_kind *const *kinds, const char *key_path,
                                  const char *password, size_t *file_count, td_error *err);

#endif
