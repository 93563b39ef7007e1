#include "server/certificate.h"

#include <gnutls/x509.h>
#include <stdlib.h>
#include <time.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"

enum { MAX_PEM_SIZE = 1 << 20 };

struct td_certificate {
  gnutls_certificate_credentials_t credentials;
  time_t valid_from, valid_until; /* when the whole chain is */
  size_t references;
};

static int find_dates(td_certificate *certificate, const gnutls_datum_t *chain_pem) {
  gnutls_x509_crt_t *chain;
  unsigned length;
  int result = gnutls_x509_crt_list_import2(&chain, &length, chain_pem, GNUTLS_X509_FMT_PEM, 0);
  if (result < 0)
    return result;
  for (unsigned i = 0; i < length; i++) {
    time_t from = gnutls_x509_crt_get_activation_time(chain[i]);
    time_t until = gnutls_x509_crt_get_expiration_time(chain[i]);
    if (i == 0 || from > certificate->valid_from)
      certificate->valid_from = from;
    if (i == 0 || until < certificate->valid_until)
      certificate->valid_until = until;
    gnutls_x509_crt_deinit(chain[i]);
  }
  gnutls_free(chain);
  return GNUTLS_E_SUCCESS;
}

/* Returns GnuTLS's error code, which is negative on failure. */
static int parse(td_certificate *certificate, td_bytes chain, td_bytes key) {
  int result = gnutls_certificate_allocate_credentials(&certificate->credentials);
  if (result < 0)
    return result;
  gnutls_datum_t chain_pem = {(unsigned char *)chain.data, (unsigned)chain.size};
  gnutls_datum_t key_pem = {(unsigned char *)key.data, (unsigned)key.size};
  /* This goes first, because the next call leaks memory on a chain that is cut short. */
  result = find_dates(certificate, &chain_pem);
  if (result < 0)
    return result;
  return gnutls_certificate_set_x509_key_mem(certificate->credentials, &chain_pem, &key_pem,
                                             GNUTLS_X509_FMT_PEM);
}

static bool explain(int result, const char *chain_path, const char *key_path, td_error *err) {
  if (result == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
    return td_fail(err, TD_INVALID,
                   "cannot serve HTTPS: %s is not the key of the certificate in %s", key_path,
                   chain_path);
  return td_fail(
      err, TD_INVALID,
      "cannot serve HTTPS: %s must be a PEM certificate, and %s its unencrypted key (%s)",
      chain_path, key_path, gnutls_strerror(result));
}

static bool read_files(td_certificate *certificate, const char *chain_path, const char *key_path,
                       td_error *err) {
  td_bytes chain = {0}, key = {0};
  bool ok = td_file_read(chain_path, MAX_PEM_SIZE, &chain, err) &&
            td_file_read(key_path, MAX_PEM_SIZE, &key, err);
  if (ok) {
    int result = parse(certificate, chain, key);
    ok = result >= 0 || explain(result, chain_path, key_path, err);
    gnutls_memset(key.data, 0, key.size);
  }
  td_bytes_free(&chain);
  td_bytes_free(&key);
  return ok;
}

td_certificate *td_certificate_read(const char *chain_path, const char *key_path, td_error *err) {
  td_certificate *certificate = calloc(1, sizeof *certificate);
  if (!certificate) {
    td_out_of_memory(err);
    return NULL;
  }
  certificate->references = 1;
  if (read_files(certificate, chain_path, key_path, err))
    return certificate;
  td_certificate_release(certificate);
  return NULL;
}

void td_certificate_release(td_certificate *certificate) {
  if (!certificate || --certificate->references > 0)
    return;
  if (certificate->credentials)
    gnutls_certificate_free_credentials(certificate->credentials);
  free(certificate);
}

static bool fail_with_date(const char *problem, time_t moment, td_error *err) {
  struct tm parts = {0};
  char date[64];
  gmtime_r(&moment, &parts);
  strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts);
  return td_fail(err, TD_INVALID, "a certificate %s %s", problem, date);
}

bool td_certificate_check_dates(const td_certificate *certificate, td_error *err) {
  time_t now = time(NULL);
  if (now > certificate->valid_until)
    return fail_with_date("expired on", certificate->valid_until, err);
  if (now < certificate->valid_from)
    return fail_with_date("is not valid until", certificate->valid_from, err);
  return true;
}

td_certificate *td_certificate_attach(td_certificate *certificate, gnutls_session_t session) {
  if (gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, certificate->credentials) < 0)
    return NULL;
  certificate->references++;
  return certificate;
}
