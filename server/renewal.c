#include "server/renewal.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#include "engine/formats/file.h"
#include "model_store/setting_flags.h"
#include "model_store/signatures/keys.h"

enum { DATE_CHECK_MS = 3600 * 1000 };

/* libuv's own signal handle would bring back the default action when it closes, and that kills. */
static uv_async_t hangup;
static uv_timer_t date_check;

/* ---- What is renewed ------------------------------------------------------------------------- */

/* A pipe gives its bytes only once, and waiting for more would hold up the loop. */
static bool check_regular(const char *path, td_error *err) {
  struct stat status;
  if (stat(path, &status) != 0)
    return td_file_fail(err, path);
  return S_ISREG(status.st_mode) || td_fail(err, TD_INVALID, "%s is not a regular file", path);
}

static bool renew_keys(td_keys *keys, td_error *err) {
  return check_regular(keys->path, err) && td_keys_read(keys, err);
}

static bool renew_trusted_keys(td_server *server, td_error *err) {
  const td_string_list *paths = &server->settings->loader.trusted_keys;
  for (size_t i = 0; i < paths->count; i++)
    if (!check_regular(paths->items[i], err))
      return false;
  if (!td_keyring_read(server->loader->keyring, paths, err))
    return false;
  td_store_keys_changed(server->store);
  return true;
}

static void warn_of_dates(uv_timer_t *timer) {
  const td_server *server = timer->data;
  td_error err;
  if (server->http && !td_certificate_check_dates(td_http_certificate(server->http), &err))
    td_log(TD_LOG_WARNING, "%s: %s, so clients will refuse it",
           server->settings->http.certificate_path, td_with_flag(&err).message);
}

/* A certificate that clients accept is never given up for one that they would refuse. */
static bool renew_certificate(td_server *server, td_error *err) {
  const char *chain_path = server->settings->http.certificate_path;
  const char *key_path = server->settings->http.private_key_path;
  if (!check_regular(chain_path, err) || !check_regular(key_path, err))
    return false;
  td_certificate *fresh = td_certificate_read(chain_path, key_path, err);
  if (!fresh)
    return false;
  bool old_is_valid = td_certificate_check_dates(td_http_certificate(server->http), err);
  if (old_is_valid && !td_certificate_check_dates(fresh, err)) {
    td_certificate_release(fresh);
    return td_wrap(err, "%s", chain_path);
  }
  td_http_set_certificate(server->http, fresh);
  warn_of_dates(&date_check);
  return true;
}

static void report(const char *what, bool is_renewed, const td_error *err) {
  if (is_renewed)
    td_log(TD_LOG_INFO, "renewed the %s", what);
  else
    td_log(TD_LOG_ERROR, "keeping the old %s: %s", what, td_with_flag(err).message);
}

/* Each kind stands alone, so that a broken certificate cannot keep a revoked key in force. */
static void renew(uv_async_t *handle) {
  td_server *server = handle->data;
  td_error err;
  if (!server->store) /* the server has drained */
    return;
  if (server->access.api_keys.path)
    report("API keys", renew_keys(&server->access.api_keys, &err), &err);
  if (server->access.admin_keys.path)
    report("admin keys", renew_keys(&server->access.admin_keys, &err), &err);
  if (server->settings->http.certificate_path)
    report("certificate", renew_certificate(server, &err), &err);
  if (server->loader->keyring)
    report("trusted keys", renew_trusted_keys(server, &err), &err);
  td_log(TD_LOG_INFO, "finished with SIGHUP");
}

/* ---- The signal ------------------------------------------------------------------------------ */

static void on_hangup(int number) {
  (void)number;
  int interrupted_errno = errno;
  uv_async_send(&hangup); /* which libuv documents as safe in a signal handler */
  errno = interrupted_errno;
}

bool td_renewal_start(td_server *server, td_error *err) {
  int failure = uv_async_init(&server->loop, &hangup, renew);
  if (failure)
    return td_fail(err, TD_IO, "cannot watch for SIGHUP: %s", uv_strerror(failure));
  uv_timer_init(&server->loop, &date_check);
  hangup.data = date_check.data = server;
  uv_unref((uv_handle_t *)&hangup);
  uv_unref((uv_handle_t *)&date_check);
  if (server->settings->http.certificate_path)
    uv_timer_start(&date_check, warn_of_dates, 0, DATE_CHECK_MS);
  sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hangup, .sa_flags = SA_RESTART}, NULL);
  return true;
}

void td_renewal_stop(void) {
  signal(SIGHUP, SIG_IGN);
  uv_close((uv_handle_t *)&hangup, NULL);
  uv_close((uv_handle_t *)&date_check, NULL);
}
