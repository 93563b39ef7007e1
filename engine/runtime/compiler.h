/* Gives a model the plan for any inputs: from its cache, or else by compiling one.
 * Callable from any thread. A model compiles one plan at a time. */
#ifndef TD_RUNTIME_COMPILER_H
#define TD_RUNTIME_COMPILER_H

#include <semaphore.h>

#include "engine/runtime/plan_cache.h"
#include "engine/runtime/recent_keys.h"

typedef struct {
  /* Others may use these three as their headers allow, but may not lower the program. */
  td_bound_program program;
  td_plan_cache plans;
  td_recent_keys recent;

  td_compile_options options;
  atomic_bool has_loops; /* in any plan so far */
  /* A compile may pause, so it cannot hold a mutex. This guards lowering, and constants. */
  sem_t may_compile;
  td_constants constants;
  td_arena arena; /* holds this struct too */
} td_compiler;

/* Takes over program, whether it succeeds or not. A static program is compiled at once, and then
 * freed together with the weights that its plan has no use for. */
td_compiler *td_compiler_create(td_engine *engine, td_program *program,
                                const td_model_options *options, td_error *err);
void td_compiler_destroy(td_compiler *compiler);

/* The plan for inputs that have been checked, or for their key. The caller gets a reference.
 * A compile brings the deadline forward to its own timeout, and stops when that passes. */
td_compiled *td_compiler_get(td_compiler *compiler, const td_tensor *inputs, td_deadline *deadline,
                             td_error *err);

#endif
