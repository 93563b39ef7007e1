#ifndef TD_RUNTIME_ENGINE_H
#define TD_RUNTIME_ENGINE_H

#include <stdatomic.h>

#include "engine/base/alarm.h"
#include "engine/base/pool.h"
#include "engine/kernels/kernels.h"
#include "engine/runtime/large_runs.h"

/* What all models share, and that is every thread that they use. The pointers are constant. */
struct td_engine {
  td_pool *pool;         /* runs batches */
  td_pool *compile_pool; /* compiles new shapes, beside it */
  td_alarm_clock *clock;
  const td_kernels *kernels;

  td_large_runs large_runs;
  td_alarm trim_alarm;
  _Atomic uint64_t compiles;
};

#endif
