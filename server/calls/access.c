#include "server/calls/access.h"

#include "server/calls/origin.h"

static const td_verdict allowed = {TD_ALLOWED, NULL};

bool td_access_load(td_access *access, const td_access_settings *settings, td_error *err) {
  *access = (td_access){
      .settings = settings,
      .api_keys = {.path = settings->api_key_path, .variable = "TENSORD_API_KEYS"},
      .admin_keys = {.path = settings->admin_key_path, .variable = "TENSORD_ADMIN_KEYS"},
  };
  return td_keys_read(&access->api_keys, err) && td_keys_read(&access->admin_keys, err);
}

void td_access_free(td_access *access) {
  td_keys_free(&access->api_keys);
  td_keys_free(&access->admin_keys);
}

static td_privilege privilege_of_key(const td_access *access, const td_caller *caller) {
  if (!caller->key)
    return TD_ANYONE;
  bool is_user = td_keys_hold(&access->api_keys, caller->key, caller->key_length);
  if (td_keys_hold(&access->admin_keys, caller->key, caller->key_length))
    return TD_ADMIN;
  return is_user ? TD_USER : TD_ANYONE;
}

/* The host is checked only if the server knows its own names. On loopback it does. Beyond that,
 * callers may use any name, unless --http-allowed-host lists them. */
static td_verdict check_without_key(const td_access *access, const td_caller *caller) {
  const td_string_list *hosts = &access->settings->allowed_hosts;
  bool knows_its_names = access->listens_on_loopback || hosts->count > 0;
  td_string_list own = {.items = &(const char *){access->address}, .count = 1};
  if (knows_its_names && td_has_foreign_host(caller, hosts) && td_has_foreign_host(caller, &own))
    return (td_verdict){TD_FORBIDDEN,
                        "without a key, this must be addressed to localhost, an IP address or a "
                        "name that the server is told (--http-allowed-host)"};
  if (td_is_cross_origin(caller, hosts))
    return (td_verdict){TD_FORBIDDEN, "without a key, a web page from another origin may not "
                                      "call this (--http-allowed-host)"};
  return allowed;
}

static td_verdict check_user(const td_access *access, const td_caller *caller) {
  if (privilege_of_key(access, caller) >= TD_USER)
    return allowed;
  if (access->api_keys.digests.count == 0 || caller->on_metrics_port)
    return check_without_key(access, caller);
  return (td_verdict){TD_UNAUTHENTICATED,
                      "this needs a valid API key, sent as 'Authorization: Bearer KEY'"};
}

/* A proxy on this machine connects from loopback whoever its caller is, so loopback alone proves
 * nothing. --http-allowed-host does not count here: naming a proxy must not make its callers
 * admins. */
static td_verdict check_admin(const td_access *access, const td_caller *caller) {
  static const td_string_list no_hosts = {0};
  if (td_is_cross_origin(caller, &no_hosts))
    return (td_verdict){TD_FORBIDDEN, "a web page from another origin may not call this"};
  td_privilege held = privilege_of_key(access, caller);
  bool is_trusted_peer = access->settings->trust_loopback && caller->is_loopback;
  bool has_foreign_host = td_has_foreign_host(caller, &no_hosts);
  if (held == TD_ADMIN || (is_trusted_peer && !has_foreign_host && !caller->is_proxied))
    return allowed;
  if (access->admin_keys.digests.count > 0)
    return (td_verdict){held == TD_USER ? TD_FORBIDDEN : TD_UNAUTHENTICATED,
                        "this needs a valid admin key, sent as 'Authorization: Bearer KEY'"};
  if (!access->listens_on_loopback && !is_trusted_peer)
    return (td_verdict){TD_FORBIDDEN, "this needs an admin key, since the server listens "
                                      "beyond loopback, but it has none (--admin-key-file)"};
  if (caller->is_proxied)
    return (td_verdict){TD_FORBIDDEN,
                        "through a proxy this needs an admin key, but the server has none "
                        "(--admin-key-file)"};
  if (has_foreign_host)
    return (td_verdict){TD_FORBIDDEN,
                        "without an admin key (--admin-key-file), this must be addressed to "
                        "localhost or an IP address, not to a host name"};
  return check_user(access, caller);
}

td_verdict td_access_check(const td_access *access, const td_caller *caller, td_privilege needed) {
  td_verdict verdict = allowed;
  if (needed == TD_USER)
    verdict = check_user(access, caller);
  else if (needed == TD_ADMIN)
    verdict = check_admin(access, caller);
  if (verdict.decision == TD_ALLOWED && caller->is_over_capacity)
    return (td_verdict){TD_OVER_CAPACITY, "too many connections are open (--max-connections)"};
  return verdict;
}
