/* Who may call what: holders of API keys and admin keys, and no other site's web page.
 * Only the loop's thread uses this. */
#ifndef TD_SERVER_CALLS_ACCESS_H
#define TD_SERVER_CALLS_ACCESS_H

#include "engine/base/flags.h"
#include "server/calls/caller.h"
#include "server/calls/keys.h"

typedef struct {
  const char *api_key_path, *admin_key_path;
  td_string_list allowed_hosts;
  bool trust_loopback;
} td_access_settings;

typedef enum { TD_ANYONE, TD_USER, TD_ADMIN } td_privilege;

typedef struct {
  const td_access_settings *settings;
  td_keys api_keys, admin_keys;
  /* For the server to set. */
  const char *address; /* as --http-address has it */
  bool listens_on_loopback;
} td_access;

/* Reads the key files, and the variables TENSORD_API_KEYS and TENSORD_ADMIN_KEYS. It borrows
 * settings. Call td_access_free whether this succeeds or not. */
TD_NODISCARD bool td_access_load(td_access *access, const td_access_settings *settings,
                                 td_error *err);
void td_access_free(td_access *access);

typedef enum {
  TD_ALLOWED,
  TD_UNAUTHENTICATED, /* a valid key would help */
  TD_FORBIDDEN,
  TD_OVER_CAPACITY, /* it would be allowed if fewer connections were open */
} td_decision;

typedef struct {
  td_decision decision;
  const char *reason; /* a constant; NULL if the request is allowed */
} td_verdict;

td_verdict td_access_check(const td_access *access, const td_caller *caller, td_privilege needed);

#endif
