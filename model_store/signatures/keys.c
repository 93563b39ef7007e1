#include "model_store/signatures/keys.h"

#include <errno.h>
#include <mbedtls/platform_util.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/signatures/mbedtls_compat.h"

enum { MAX_KEY_FILE_SIZE = 64 << 10, LONGEST_PUBLIC_PEM = 512 };

_Static_assert(sizeof(((td_key_signature *)0)->der) >= MBEDTLS_ECDSA_MAX_LEN, "room for P-521");

typedef struct public_key {
  struct public_key *next;
  char *path;
  mbedtls_pk_context key;
  td_digest identity; /* the same for the same key, however its file spells it */
  bool is_trusted;
} public_key;

struct td_keyring {
  pthread_mutex_t lock; /* also because mbedTLS fills tables in a key as it verifies */
  public_key *keys;     /* revoked ones stay, because versions borrow their paths */
};

/* MBEDTLS_MD_NONE for a key of any other kind. */
static mbedtls_md_type_t hash_of_key(const mbedtls_pk_context *key) {
  if (mbedtls_pk_get_type(key) != MBEDTLS_PK_ECKEY)
    return MBEDTLS_MD_NONE;
  switch (td_pk_curve(key)) {
  case MBEDTLS_ECP_DP_SECP256R1:
    return MBEDTLS_MD_SHA256;
  case MBEDTLS_ECP_DP_SECP384R1:
    return MBEDTLS_MD_SHA384;
  case MBEDTLS_ECP_DP_SECP521R1:
    return MBEDTLS_MD_SHA512;
  default:
    return MBEDTLS_MD_NONE;
  }
}

typedef struct {
  mbedtls_md_type_t algorithm;
  unsigned char bytes[MBEDTLS_MD_MAX_SIZE];
  size_t size;
} message_hash;

static bool hash_message(const mbedtls_pk_context *key, td_bytes message, message_hash *hash) {
  hash->algorithm = hash_of_key(key);
  const mbedtls_md_info_t *info = mbedtls_md_info_from_type(hash->algorithm);
  hash->size = mbedtls_md_get_size(info);
  return mbedtls_md(info, (const unsigned char *)message.data, message.size, hash->bytes) == 0;
}

/* The digest of a key's public half, as mbedTLS writes that in PEM form. */
static bool digest_public_key(mbedtls_pk_context *key, td_digest *digest) {
  unsigned char pem[LONGEST_PUBLIC_PEM];
  if (mbedtls_pk_write_pubkey_pem(key, pem, sizeof pem) != 0)
    return false;
  *digest = td_digest_of(pem, strlen((const char *)pem));
  return true;
}

static const char *key_problem(int result, const char *text, bool wants_private) {
  if (result == 0 || result == MBEDTLS_ERR_PK_UNKNOWN_PK_ALG ||
      result == MBEDTLS_ERR_PK_UNKNOWN_NAMED_CURVE)
    return "the key must be ECDSA on P-256, P-384 or P-521";
  if (result == MBEDTLS_ERR_PK_PASSWORD_REQUIRED)
    return "the key is encrypted; give its --password";
  if (result == MBEDTLS_ERR_PK_PASSWORD_MISMATCH)
    return "the password is wrong";
  if (wants_private && strstr(text, "PUBLIC KEY"))
    return "this is a public key, but signing takes the private one";
  if (!wants_private && strstr(text, "PRIVATE KEY"))
    return "this is a private key; `openssl pkey -pubout` gives its public one";
  if (!wants_private && strstr(text, "BEGIN PUBLIC KEY"))
    return "this ECDSA key is damaged, or in a form that `openssl ec -pubin -conv_form "
           "uncompressed -param_enc named_curve` must convert";
  if (strstr(text, "ENCRYPTED PRIVATE KEY"))
    return "this kind of encryption is not supported; `openssl ec -aes256` converts the key";
  return "this is not an ECDSA key on P-256, P-384 or P-521 in PEM form";
}

/* mbedTLS would read the first and ignore the rest. */
static bool holds_several_keys(const char *text) {
  const char *first = strstr(text, "BEGIN PUBLIC KEY");
  return first && strstr(first + 1, "BEGIN PUBLIC KEY");
}

static bool read_key(const char *path, bool is_private, const char *password,
                     mbedtls_pk_context *key, td_error *err) {
  td_bytes text;
  if (!td_file_read(path, MAX_KEY_FILE_SIZE, &text, err))
    return false;
  const unsigned char *pem = (const unsigned char *)text.data;
  int result = is_private ? td_pk_parse_private(key, pem, text.size + 1, password)
                          : td_pk_parse_public(key, pem, text.size + 1);
  bool ok = (result == 0 && hash_of_key(key) != MBEDTLS_MD_NONE) ||
            td_fail(err, TD_INVALID, "%s: %s", path, key_problem(result, text.data, is_private));
  if (ok && !is_private && holds_several_keys(text.data))
    ok = td_fail(err, TD_INVALID, "%s holds several keys; give each its own --trusted-key", path);
  mbedtls_platform_zeroize(text.data, text.size);
  td_bytes_free(&text);
  return ok;
}

static void free_keys(public_key *keys) {
  while (keys) {
    public_key *next = keys->next;
    free(keys->path);
    mbedtls_pk_free(&keys->key);
    free(keys);
    keys = next;
  }
}

/* Free *keys whether this succeeds or not. */
static bool read_public_keys(const td_string_list *paths, public_key **keys, td_error *err) {
  for (size_t i = 0; i < paths->count; i++) {
    public_key *entry = calloc(1, sizeof *entry);
    if (!entry)
      return td_out_of_memory(err);
    *keys = entry;
    keys = &entry->next;
    mbedtls_pk_init(&entry->key);
    entry->path = strdup(paths->items[i]);
    if (!entry->path)
      return td_out_of_memory(err);
    if (!read_key(entry->path, false, NULL, &entry->key, err))
      return false;
    if (!digest_public_key(&entry->key, &entry->identity))
      return td_out_of_memory(err);
  }
  return true;
}

static bool same_key(const public_key *a, const public_key *b) {
  return memcmp(&a->identity, &b->identity, sizeof a->identity) == 0;
}

/* Takes over one key. If it is known under the same path, the entry that exists is used. */
static void trust(td_keyring *keyring, public_key *fresh) {
  public_key **link = &keyring->keys;
  while (*link && !(same_key(*link, fresh) && strcmp((*link)->path, fresh->path) == 0))
    link = &(*link)->next;
  fresh->next = NULL;
  if (*link)
    free_keys(fresh);
  else
    *link = fresh;
  (*link)->is_trusted = true;
}

bool td_keyring_read(td_keyring *keyring, const td_string_list *paths, td_error *err) {
  public_key *fresh = NULL;
  if (!read_public_keys(paths, &fresh, err)) {
    free_keys(fresh);
    return false;
  }
  pthread_mutex_lock(&keyring->lock);
  for (public_key *known = keyring->keys; known; known = known->next)
    known->is_trusted = false;
  while (fresh) {
    public_key *next = fresh->next;
    trust(keyring, fresh);
    fresh = next;
  }
  pthread_mutex_unlock(&keyring->lock);
  return true;
}

td_keyring *td_keyring_create(const td_string_list *paths, td_error *err) {
  td_keyring *keyring = calloc(1, sizeof *keyring);
  if (!keyring) {
    td_out_of_memory(err);
    return NULL;
  }
  pthread_mutex_init(&keyring->lock, NULL);
  if (td_keyring_read(keyring, paths, err))
    return keyring;
  td_keyring_destroy(keyring);
  return NULL;
}

void td_keyring_destroy(td_keyring *keyring) {
  if (!keyring)
    return;
  free_keys(keyring->keys);
  pthread_mutex_destroy(&keyring->lock);
  free(keyring);
}

bool td_keyring_trusts(td_keyring *keyring, const char *signer) {
  pthread_mutex_lock(&keyring->lock);
  const public_key *used = keyring->keys;
  while (used && used->path != signer)
    used = used->next;
  bool is_trusted = false;
  for (const public_key *known = keyring->keys; used && known; known = known->next)
    is_trusted |= known->is_trusted && same_key(known, used);
  pthread_mutex_unlock(&keyring->lock);
  return is_trusted;
}

bool td_keyring_find_signer(td_keyring *keyring, td_bytes message, td_bytes signature,
                            const char **signer, td_error *err) {
  *signer = NULL;
  pthread_mutex_lock(&keyring->lock);
  errno = 0; /* each layer of mbedTLS has its own code for a failed allocation */
  for (public_key *known = keyring->keys; known && !*signer; known = known->next) {
    mbedtls_pk_context *key = &known->key;
    message_hash hash;
    if (known->is_trusted && hash_message(key, message, &hash) &&
        mbedtls_pk_verify(key, hash.algorithm, hash.bytes, hash.size,
                          (const unsigned char *)signature.data, signature.size) == 0)
      *signer = known->path;
  }
  bool had_memory = *signer || errno != ENOMEM;
  pthread_mutex_unlock(&keyring->lock);
  return had_memory || td_out_of_memory(err);
}

static bool sign_with(mbedtls_pk_context *key, td_bytes message, td_key_signature *signature) {
  message_hash hash;
  return hash_message(key, message, &hash) && digest_public_key(key, &signature->key_hint) &&
         td_pk_sign(key, hash.algorithm, hash.bytes, hash.size, signature->der, &signature->size) ==
             0;
}

bool td_key_sign(const char *key_path, const char *password, td_bytes message,
                 td_key_signature *signature, td_error *err) {
  mbedtls_pk_context key;
  mbedtls_pk_init(&key);
  bool ok = read_key(key_path, true, password, &key, err) &&
            (sign_with(&key, message, signature) ||
             td_fail(err, TD_INTERNAL, "%s: mbedTLS could not sign with this key", key_path));
  mbedtls_pk_free(&key);
  return ok;
}
