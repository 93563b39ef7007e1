/* Decides whether a short plan runs *solo*, on one thread, or with the pool's help.
 *
 * Help pays only if handing data between cores costs less than it saves. That depends on which
 * cores the system has picked, and can change from one second to the next. So both ways are timed
 * now and then, and the faster one is used. The answer has the same bits either way.
 *
 * Threads: callable from any. A zeroed struct is ready.
 */
#ifndef TD_RUNTIME_SOLO_H
#define TD_RUNTIME_SOLO_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  atomic_bool is_solo; /* for the next run */

  /* Runs are judged in windows of a few, by the fastest of them. */
  atomic_bool is_locked;
  size_t runs, windows; /* in this window; and since the last change */
  uint64_t fastest_ns;
  uint64_t solo_ns, helped_ns; /* of each way's latest window; 0 before the first */
  uint64_t solo_since_ns;
} td_solo_choice;

/* Takes note of a lone request's run on a pool of so many threads. */
void td_note_solo_time(td_solo_choice *choice, bool was_solo, uint64_t elapsed_ns, size_t threads,
                       uint64_t now_ns);

#endif
