/* A file of its own, because the kernel's header clashes with glibc's, whose tcp_info is shorter.
 */
#include "server/http/tcp.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

uint64_t td_tcp_bytes_acknowledged(int socket) {
  struct tcp_info info = {0};
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
  return info.tcpi_bytes_acked;
}

size_t td_tcp_bytes_unread(int socket) {
  int unread = 0;
  return ioctl(socket, FIONREAD, &unread) == 0 ? (size_t)unread : 0;
}
