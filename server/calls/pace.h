/* Tells whether a client keeps a transfer moving. One that sends or reads a byte now and then is
 * never silent for long, so what counts is how far it has fallen behind a steady pace. */
#ifndef TD_SERVER_CALLS_PACE_H
#define TD_SERVER_CALLS_PACE_H

#include <stddef.h>
#include <stdint.h>

/* Start from zeros and the size. */
typedef struct {
  size_t size;               /* of the whole transfer */
  uint64_t read_ns, counter; /* the last reading */
  uint64_t lag_ns;           /* at that time */
  uint64_t recent; /* bytes, of which each reading forgets a quarter; for ranking transfers */
} td_pace;

/* counter grows with each byte that moves, from any start. Call this at regular times. */
void td_pace_read(td_pace *pace, uint64_t counter, uint64_t now_ns);

#endif
