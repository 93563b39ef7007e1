#include "server/calls/origin.h"

#include <ctype.h>
#include <netdb.h>
#include <string.h>
#include <strings.h>

#include "engine/base/error.h"
#include "engine/base/host.h"

/* The length of HOST in HOST or HOST:PORT. */
static size_t host_length(const char *authority) {
  size_t bracketed = authority[0] == '[' ? strcspn(authority, "]") : 0;
  return bracketed + strcspn(authority + bracketed, ":");
}

bool td_check_allowed_host(const char *host, td_error *err) {
  const char *port = host + host_length(host);
  bool is_valid = port > host && (!*port || isdigit((unsigned char)port[1]));
  for (const char *letter = host; *letter; letter++)
    is_valid &= isalnum((unsigned char)*letter) || strchr("-._:[]", *letter);
  return is_valid ||
         td_fail(err, TD_INVALID,
                 "expected one name, such as models.example or models:8443, not '%s'", host);
}

/* The browser's own word on the page's relation counts before a comparison with the host, because
 * it stays true behind a proxy that rewrites the host. */
bool td_is_cross_origin(const td_caller *caller, const td_string_list *allowed_hosts) {
  const char *origin = caller->page_origin;
  const char *scheme_end = origin ? strstr(origin, "://") : NULL;
  const char *authority = scheme_end ? scheme_end + strlen("://") : NULL;
  for (size_t i = 0; authority && i < allowed_hosts->count; i++)
    if (strcasecmp(authority, allowed_hosts->items[i]) == 0)
      return false;
  const char *relation = caller->page_relation;
  if (relation)
    return strcmp(relation, "same-origin") != 0 && strcmp(relation, "none") != 0;
  if (!origin)
    return false;
  return !authority || !caller->host || strcasecmp(authority, caller->host) != 0;
}

/* DNS rebinding: a page that points its own DNS name at this machine becomes "same-origin", but its
 * requests still carry that name. An address or localhost cannot be pointed anywhere. */
bool td_has_foreign_host(const td_caller *caller, const td_string_list *allowed_hosts) {
  const char *host = caller->host;
  if (!host || !*host)
    return false;
  size_t length = host_length(host);
  for (size_t i = 0; i < allowed_hosts->count; i++) {
    const char *allowed = allowed_hosts->items[i];
    if (host_length(allowed) == length && strncasecmp(host, allowed, length) == 0)
      return false;
  }
  char name[NI_MAXHOST];
  if (length >= sizeof name)
    return true;
  memcpy(name, host, length);
  name[length] = '\0';
  return td_host_kind_of(name) == TD_HOST_NAME;
}
