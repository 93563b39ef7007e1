/* ECDSA keys on P-256, P-384 and P-521, each with the SHA-2 hash of its size. */
#ifndef TD_MODEL_STORE_SIGNATURES_KEYS_H
#define TD_MODEL_STORE_SIGNATURES_KEYS_H

#include "engine/base/flags.h"
#include "engine/formats/file.h"
#include "model_store/signatures/digest.h"

typedef struct td_keyring td_keyring;

/* Reads public keys from PEM files. td_keyring_destroy accepts NULL. */
td_keyring *td_keyring_create(const td_string_list *paths, td_error *err);
void td_keyring_destroy(td_keyring *keyring);

/* Replaces the trusted keys with those in the files, or on failure changes nothing. Callable from
 * any thread. */
TD_NODISCARD bool td_keyring_read(td_keyring *keyring, const td_string_list *paths, td_error *err);

/* Whether the key behind a signer from td_keyring_find_signer is still trusted, under any path.
 * signer must be that very pointer, which lasts as long as the keyring. Callable from any thread.
 */
bool td_keyring_trusts(td_keyring *keyring, const char *signer);

/* Sets *signer to the path of the key that made a DER signature over message, or to NULL if it is
 * none of these. Fails only for lack of memory. Callable from any thread. */
TD_NODISCARD bool td_keyring_find_signer(td_keyring *keyring, td_bytes message, td_bytes signature,
                                         const char **signer, td_error *err);

typedef struct {
  unsigned char der[160];
  size_t size;
  td_digest key_hint; /* of the public key in PEM form */
} td_key_signature;

/* Signs with the private key in a PEM file. password may be NULL. */
TD_NODISCARD bool td_key_sign(const char *key_path, const char *password, td_bytes message,
                              td_key_signature *signature, td_error *err);

#endif
