/* Deadlines are on the td_now_ns clock, and 0 means none. */
#ifndef TD_BASE_DEADLINE_H
#define TD_BASE_DEADLINE_H

#include "engine/base/common.h"
#include "engine/tensord.h"

static inline bool td_has_passed(uint64_t deadline_ns) {
  return deadline_ns && td_now_ns() >= deadline_ns;
}

/* The timeout for verifying or compiling: a minute if the option is 0. It is capped so that it
 * cannot overflow when converted to nanoseconds. */
static inline uint64_t td_compile_timeout_ms(uint64_t option_ms) {
  return option_ms ? td_min(option_ms, UINT32_MAX) : 60000;
}

#endif
