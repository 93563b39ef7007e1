/* td_deadline is public, and C++ has no _Atomic, so its field takes the compiler's atomics. */
#include "engine/base/deadline.h"

void td_bring_forward(td_deadline *deadline, uint64_t ns) {
  uint64_t old = __atomic_load_n(&deadline->ns, __ATOMIC_RELAXED);
  bool is_done = ns == 0;
  while (!is_done && (old == 0 || ns < old))
    is_done = __atomic_compare_exchange_n(&deadline->ns, &old, ns, true, __ATOMIC_RELEASE,
                                          __ATOMIC_RELAXED);
}

void td_cancel(td_deadline *deadline) {
  td_bring_forward(deadline, 1);
}
