/* The calls in which mbedTLS 2.28 (Debian 12) and 3.6 (Debian 13) differ. Those that return an int
 * return mbedTLS's result. */
#ifndef TD_MODEL_STORE_SIGNATURES_MBEDTLS_COMPAT_H
#define TD_MODEL_STORE_SIGNATURES_MBEDTLS_COMPAT_H

#include <mbedtls/pk.h>

/* For a key of type MBEDTLS_PK_ECKEY. */
mbedtls_ecp_group_id td_pk_curve(const mbedtls_pk_context *key);

/* pem ends in a zero byte, which size counts. password may be NULL. */
int td_pk_parse_private(mbedtls_pk_context *key, const unsigned char *pem, size_t size,
                        const char *password);
int td_pk_parse_public(mbedtls_pk_context *key, const unsigned char *pem, size_t size);

/* signature has room for MBEDTLS_ECDSA_MAX_LEN bytes, and key is of type MBEDTLS_PK_ECKEY. */
int td_pk_sign(mbedtls_pk_context *key, mbedtls_md_type_t algorithm, const unsigned char *hash,
               size_t hash_size, unsigned char *signature, size_t *signature_size);

#endif
