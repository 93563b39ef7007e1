/* Prints the nanoseconds that statistics add to a request: its four clock readings and its record.
 * That is far too little to find by switching them off and timing the server. */
#include <stdio.h>
#include <stdlib.h>

#include "server/calls/statistics.h"

enum { REQUESTS = 2000000 };

int main(void) {
  uint64_t start_ns = td_now_ns();
  td_statistics *statistics = td_statistics_create(start_ns);
  if (!statistics)
    return EXIT_FAILURE;
  for (uint64_t i = 0; i < REQUESTS; i++) {
    td_sample sample = {.start_ns = td_now_ns() - i * 7919 % 50000, .rows = 1, .batch_rows = 1};
    sample.phase_ns[TD_DECODE] = td_now_ns() - sample.start_ns;
    sample.phase_ns[TD_ENCODE] = td_now_ns() - sample.start_ns;
    sample.end_ns = td_now_ns();
    td_statistics_add_success(statistics, &sample);
  }
  printf("%.1f\n", (double)(td_now_ns() - start_ns) / REQUESTS);
  td_statistics_destroy(statistics);
  return EXIT_SUCCESS;
}
