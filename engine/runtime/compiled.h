/* Compiling one plan: lowering a program for a key, running the passes, and planning the steps. */
#ifndef TD_RUNTIME_COMPILED_H
#define TD_RUNTIME_COMPILED_H

#include "engine/runtime/bound_program.h"
#include "engine/runtime/constants.h"
#include "engine/runtime/plan.h"
#include "engine/runtime/solo.h"

/* A plan, shared by reference count among any threads. Only its atomic fields, solo and the cache's
 * change. */
typedef struct {
  const td_plan *plan;
  const td_tensor *key;
  td_product_counts product_counts;
  size_t preferred_batch_size; /* the most requests that are worth running together */
  uint64_t estimated_ns;       /* for one request, from its steps; 0 if they cannot tell */
  _Atomic uint64_t typical_ns; /* measured for one request; 0 until then */
  td_solo_choice solo;
  _Atomic uint64_t recent_version; /* for recent_keys.h */
  atomic_bool is_never_trimmed;    /* when idle, since it was warmed up or is small */
  uint64_t used_ns;                /* the plan cache's */
  atomic_size_t references;
  td_graph *owner; /* whose arena holds all of this */
} td_compiled;

/* What all the compiles of a model have in common. */
typedef struct {
  td_engine *engine;
  uint64_t timeout_ms;
  td_precision precision;
  bool reference; /* as in td_model_options */
} td_compile_options;

/* Compiles the plan for inputs that have been checked, and gives the caller its one reference.
 * Errors carry a location, but not the file's name.
 *
 * Threads: no other compile may use program or constants meanwhile. */
td_compiled *td_compile(td_bound_program *program, const td_tensor *inputs,
                        const td_compile_options *options, td_constants *constants,
                        const td_deadline *deadline, td_error *err);

td_compiled *td_compiled_retain(td_compiled *compiled);
void td_compiled_release(td_compiled *compiled); /* accepts NULL */

#endif
