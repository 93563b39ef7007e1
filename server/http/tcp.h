/* What the kernel knows of a TCP socket. Each gives 0 if it cannot tell. Callable from any thread.
 */
#ifndef TD_SERVER_HTTP_TCP_H
#define TD_SERVER_HTTP_TCP_H

#include <stddef.h>
#include <stdint.h>

/* Since the socket was opened. */
uint64_t td_tcp_bytes_acknowledged(int socket);

/* That have come, and wait to be read. */
size_t td_tcp_bytes_unread(int socket);

#endif
