/* When work must stop. Cancelling work is bringing its deadline forward, which any thread may do.
 * A deadline never moves back, so work that was cut short by it is always seen to have failed. */
#ifndef TD_BASE_DEADLINE_H
#define TD_BASE_DEADLINE_H

#include "engine/base/budget.h"
#include "engine/base/common.h"
#include "engine/tensord.h"

/* deadline may be NULL, for none. */
static inline bool td_has_passed(const td_deadline *deadline) {
  uint64_t ns = deadline ? __atomic_load_n(&deadline->ns, __ATOMIC_ACQUIRE) : 0;
  return ns && (td_now_ns() >= ns || td_load_must_give_way());
}

/* Does nothing if ns is 0, or later than the deadline. */
void td_bring_forward(td_deadline *deadline, uint64_t ns);

/* The timeout for verifying or compiling: a minute if the option is 0. It is capped so that it
 * cannot overflow when converted to nanoseconds. */
static inline uint64_t td_compile_timeout_ms(uint64_t option_ms) {
  return option_ms ? td_min(option_ms, UINT32_MAX) : 60000;
}

#endif
