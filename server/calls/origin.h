/* Tells the requests that a browser makes for some other site's page from all the rest. */
#ifndef TD_SERVER_CALLS_ORIGIN_H
#define TD_SERVER_CALLS_ORIGIN_H

#include "engine/base/flags.h"
#include "server/calls/caller.h"

/* Fails unless host is a name or an address, with or without a port. */
TD_NODISCARD bool td_check_allowed_host(const char *host, td_error *err);

/* Whether a page from another origin sent this. A page counts as ours if its host and port are
 * spelt as one of allowed_hosts. */
bool td_is_cross_origin(const td_caller *caller, const td_string_list *allowed_hosts);

/* Whether the caller used a host name that an attacker's DNS could have pointed here. The names
 * of allowed_hosts, with any port, are taken to be the operator's own. */
bool td_has_foreign_host(const td_caller *caller, const td_string_list *allowed_hosts);

#endif
