/* What a host's name or address says about where it is, without asking DNS. */
#ifndef TD_BASE_HOST_H
#define TD_BASE_HOST_H

typedef enum {
  TD_HOST_NAME,     /* DNS decides where it leads */
  TD_HOST_ADDRESS,  /* an IP address that is not the next kind */
  TD_HOST_LOOPBACK, /* a name or address that always leads to this machine */
} td_host_kind;

/* host is as in a URL, without the port: an IPv6 address has its brackets. */
td_host_kind td_host_kind_of(const char *host);

#endif
