/* What a transport knows of whoever sent a request. */
#ifndef TD_SERVER_CALLS_CALLER_H
#define TD_SERVER_CALLS_CALLER_H

#include <stdbool.h>
#include <stddef.h>

/* The strings are borrowed while access is checked, and each is NULL if the caller gave none. */
typedef struct {
  const char *key; /* need not end in a zero */
  size_t key_length;
  const char *host; /* the name by which it addressed the server, perhaps with a port */

  /* Only browsers give these two, and a web page cannot forge them. */
  const char *page_origin;   /* of the page that made the request, as "https://example.com" */
  const char *page_relation; /* of that page to the server: "same-origin", "none" or another */

  bool is_loopback;
  bool is_proxied;       /* the request bears a proxy's marks */
  bool on_metrics_port;  /* where no key is needed */
  bool is_over_capacity; /* its connection came when too many were open */
} td_caller;

#endif
