#include "model_store/signatures/mbedtls_compat.h"

#include <mbedtls/asn1.h>
#include <mbedtls/pem.h>
#include <mbedtls/version.h>
#include <stdbool.h>
#include <string.h>
#include <sys/random.h>

static int fill_randomly(void *context, unsigned char *bytes, size_t size) {
  (void)context;
  return getrandom(bytes, size, 0) == (ssize_t)size ? 0 : MBEDTLS_ERR_ECP_RANDOM_FAILED;
}

#if MBEDTLS_VERSION_MAJOR >= 3

mbedtls_ecp_group_id td_pk_curve(const mbedtls_pk_context *key) {
  return mbedtls_ecp_keypair_get_group_id(mbedtls_pk_ec(*key));
}

int td_pk_parse_private(mbedtls_pk_context *key, const unsigned char *pem, size_t size,
                        const char *password) {
  return mbedtls_pk_parse_key(key, pem, size, (const unsigned char *)password,
                              password ? strlen(password) : 0, fill_randomly, NULL);
}

/* A public key is a sequence of its algorithm and its point, whose first byte gives the form. */
static bool has_uncompressed_point(unsigned char *der, size_t size) {
  enum { SEQUENCE = MBEDTLS_ASN1_CONSTRUCTED | MBEDTLS_ASN1_SEQUENCE, UNCOMPRESSED = 4 };
  const unsigned char *end = der + size;
  mbedtls_asn1_buf algorithm, parameters;
  return mbedtls_asn1_get_tag(&der, end, &size, SEQUENCE) == 0 &&
         mbedtls_asn1_get_alg(&der, end, &algorithm, &parameters) == 0 &&
         mbedtls_asn1_get_bitstring_null(&der, end, &size) == 0 && size > 0 && *der == UNCOMPRESSED;
}

/* 2.28 can read neither a compressed point nor an X25519 or X448 key. Refusing them here in the
 * same way means that every machine judges a key alike. */
int td_pk_parse_public(mbedtls_pk_context *key, const unsigned char *pem, size_t size) {
  int result = mbedtls_pk_parse_public_key(key, pem, size);
  if (result != 0 || mbedtls_pk_get_type(key) != MBEDTLS_PK_ECKEY)
    return result;
  mbedtls_ecp_group_id curve = td_pk_curve(key);
  if (curve == MBEDTLS_ECP_DP_CURVE25519 || curve == MBEDTLS_ECP_DP_CURVE448)
    return MBEDTLS_ERR_PK_UNKNOWN_PK_ALG;
  mbedtls_pem_context decoded;
  mbedtls_pem_init(&decoded);
  result = mbedtls_pem_read_buffer(&decoded, "-----BEGIN PUBLIC KEY-----",
                                   "-----END PUBLIC KEY-----", pem, NULL, 0, &size);
  unsigned char *der = (unsigned char *)mbedtls_pem_get_buffer(&decoded, &size);
  if (result == 0 && !has_uncompressed_point(der, size))
    result = MBEDTLS_ERR_ECP_FEATURE_UNAVAILABLE;
  mbedtls_pem_free(&decoded);
  return result;
}

int td_pk_sign(mbedtls_pk_context *key, mbedtls_md_type_t algorithm, const unsigned char *hash,
               size_t hash_size, unsigned char *signature, size_t *signature_size) {
  return mbedtls_pk_sign(key, algorithm, hash, hash_size, signature, MBEDTLS_ECDSA_MAX_LEN,
                         signature_size, fill_randomly, NULL);
}

#else

mbedtls_ecp_group_id td_pk_curve(const mbedtls_pk_context *key) {
  return mbedtls_pk_ec(*key)->grp.id;
}

int td_pk_parse_private(mbedtls_pk_context *key, const unsigned char *pem, size_t size,
                        const char *password) {
  return mbedtls_pk_parse_key(key, pem, size, (const unsigned char *)password,
                              password ? strlen(password) : 0);
}

int td_pk_parse_public(mbedtls_pk_context *key, const unsigned char *pem, size_t size) {
  return mbedtls_pk_parse_public_key(key, pem, size);
}

int td_pk_sign(mbedtls_pk_context *key, mbedtls_md_type_t algorithm, const unsigned char *hash,
               size_t hash_size, unsigned char *signature, size_t *signature_size) {
  return mbedtls_pk_sign(key, algorithm, hash, hash_size, signature, signature_size, fill_randomly,
                         NULL);
}

#endif
