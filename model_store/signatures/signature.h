/* model.sig, in the OpenSSF Model Signing format: a Sigstore bundle whose DSSE envelope holds an
 * in-toto statement, which lists each file's digest. Callable from any thread. */
#ifndef TD_MODEL_STORE_SIGNATURES_SIGNATURE_H
#define TD_MODEL_STORE_SIGNATURES_SIGNATURE_H

#include "model_store/signatures/keys.h"

enum { TD_MAX_BUNDLE_SIZE = 16 << 20 };

typedef struct {
  const char *name; /* from the version's folder */
  td_digest digest;
} td_signed_file;

typedef struct {
  const char *signer; /* the path of the trusted key */
  TD_LIST(td_signed_file) files;
} td_manifest;

/* Verifies a bundle, and only then reads the statement in it, into arena. */
TD_NODISCARD bool td_bundle_verify(td_bytes bundle, td_keyring *keyring, td_arena *arena,
                                   td_manifest *manifest, td_error *err);

/* The second half of that. */
TD_NODISCARD bool td_statement_read(td_bytes statement, td_arena *arena, td_manifest *manifest,
                                    td_error *err);

/* A bundle, in arena, that signs files. None of them may be the signature itself. */
const char *td_bundle_create(const char *subject, const td_entries *files, const char *key_path,
                             const char *password, td_arena *arena, td_error *err);

#endif
