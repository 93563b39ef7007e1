#include "server/calls/pace.h"

#include <math.h>

#include "engine/base/common.h"

/* The pace is that at which the whole transfer would take this long. */
static const double slowest_transfer_ns = 30e9;
/* More lag is forgiven, so that a client which picks up speed soon counts as moving again. */
static const double longest_lag_ns = 4e9;

void td_pace_read(td_pace *pace, uint64_t counter, uint64_t now_ns) {
  if (pace->read_ns) {
    uint64_t moved = counter - td_min(pace->counter, counter);
    double earned_ns = slowest_transfer_ns * (double)moved / (double)td_max(pace->size, 1);
    double lag_ns = (double)(pace->lag_ns + now_ns - pace->read_ns) - earned_ns;
    pace->lag_ns = (uint64_t)fmin(fmax(lag_ns, 0), longest_lag_ns);
    pace->recent = pace->recent / 4 * 3 + moved;
  }
  pace->read_ns = now_ns;
  pace->counter = counter;
}
