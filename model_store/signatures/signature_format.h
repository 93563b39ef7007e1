/* What reading and writing a signature share. Results live in the arena. */
#ifndef TD_MODEL_STORE_SIGNATURES_SIGNATURE_FORMAT_H
#define TD_MODEL_STORE_SIGNATURES_SIGNATURE_FORMAT_H

#include "model_store/signatures/signature.h"

#define TD_BUNDLE_TYPE_PREFIX "application/vnd.dev.sigstore.bundle"
#define TD_PAYLOAD_TYPE "application/vnd.in-toto+json"
#define TD_STATEMENT_TYPE "https://in-toto.io/Statement/v1"
#define TD_PREDICATE_TYPE "https://model_signing/signature/v1.0"

/* What DSSE signs: its "pre-authentication encoding" of the payload. */
TD_NODISCARD bool td_signed_message(td_bytes payload, td_arena *arena, td_bytes *message,
                                    td_error *err);

/* The statement's one subject has the digest of all the files' digests, in their order. */
TD_NODISCARD bool td_root_digest(const td_manifest *manifest, td_arena *arena, td_digest *root,
                                 td_error *err);

#endif
