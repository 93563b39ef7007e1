#include "server/http/shedding.h"

#include "engine/base/common.h"

enum {
  SHORTEST_PAUSE_MS = 2,
  LONGEST_PAUSE_MS = 10,
  PAUSE_TO_WORK = 16,
  LONGEST_WORK_NS = 1500000, /* between two pauses */
  SHORT_QUEUE_MEMORY_NS = 250000000,
};

/* A long pause costs nothing while every call has a long wait ahead anyway. A short queue is either
 * another model's, whose clients would notice, or is about to run dry. */
unsigned td_shedding_next_pause_ms(td_shedding *shedding, uint64_t start_ns, uint64_t end_ns,
                                   bool has_more) {
  if (!shedding->has_refused)
    return 0;
  shedding->busy_ns += end_ns - start_ns;
  if (has_more && shedding->busy_ns < LONGEST_WORK_NS)
    return 0;
  uint64_t wanted_ms = td_max(PAUSE_TO_WORK * shedding->busy_ns / 1000000, SHORTEST_PAUSE_MS);
  bool are_queues_long = end_ns > shedding->short_queue_ns + SHORT_QUEUE_MEMORY_NS;
  shedding->has_refused = false;
  shedding->busy_ns = 0;
  return (unsigned)td_min(wanted_ms, are_queues_long ? LONGEST_PAUSE_MS : SHORTEST_PAUSE_MS);
}
