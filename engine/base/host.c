/* Tells loopback from other hosts, in each spelling that a resolver accepts. */
#include "engine/base/host.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/common.h"

/* A connection to the unspecified address, 0.0.0.0 or ::, also goes to loopback. */
static td_host_kind kind_of_v4(struct in_addr address) {
  bool is_loopback = ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET || address.s_addr == INADDR_ANY;
  return is_loopback ? TD_HOST_LOOPBACK : TD_HOST_ADDRESS;
}

static td_host_kind kind_of_bracketed(const char *host) {
  char text[INET6_ADDRSTRLEN + 1];
  snprintf(text, sizeof text, "%.*s", (int)strcspn(host + 1, "%]"), host + 1);
  struct in6_addr address;
  if (host[strlen(host) - 1] != ']' || inet_pton(AF_INET6, text, &address) != 1)
    return TD_HOST_NAME;
  if (IN6_IS_ADDR_V4MAPPED(&address))
    return kind_of_v4((struct in_addr){address.s6_addr32[3]});
  bool is_loopback = IN6_IS_ADDR_LOOPBACK(&address) || IN6_IS_ADDR_UNSPECIFIED(&address);
  return is_loopback ? TD_HOST_LOOPBACK : TD_HOST_ADDRESS;
}

td_host_kind td_host_kind_of(const char *host) {
  /* localhost and the names under it, and what distributions put beside it in /etc/hosts. */
  static const char *const loopback_names[] = {
      "localhost",     "localhost.",    "*.localhost",  "*.localhost.",
      "localhost[46]", "ip6-localhost", "ip6-loopback", "localhost.localdomain",
  };
  if (host[0] == '[')
    return kind_of_bracketed(host);
  struct in_addr address;
  if (inet_aton(host, &address)) /* which also takes 127.1 and 0x7f000001, as resolvers do */
    return kind_of_v4(address);
  for (size_t i = 0; i < TD_COUNT_OF(loopback_names); i++)
    if (fnmatch(loopback_names[i], host, FNM_CASEFOLD) == 0)
      return TD_HOST_LOOPBACK;
  return TD_HOST_NAME;
}
