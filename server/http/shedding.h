/* Under overload, waking for each refusal costs the compute threads far more than the refusal does,
 * since the loop finds its caches cold. So the loop pauses while work gathers, and this decides how
 * long.
 *
 * Threads: the loop's alone.
 */
#ifndef TD_SERVER_HTTP_SHEDDING_H
#define TD_SERVER_HTTP_SHEDDING_H

#include <stdbool.h>
#include <stdint.h>

/* Start from a zeroed struct. */
typedef struct {
  bool has_refused;        /* for overload, since the last pause */
  uint64_t short_queue_ns; /* when a call last found its queue no more than half full */
  uint64_t busy_ns;        /* spent on requests since the first of those refusals */
} td_shedding;

/* Call it after each round of work on requests. has_more says that another is due at once. Returns
 * 0 for no pause. */
unsigned td_shedding_next_pause_ms(td_shedding *shedding, uint64_t start_ns, uint64_t end_ns,
                                   bool has_more);

#endif
