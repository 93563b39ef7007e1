/* The runs that a version goes through before it serves. They bypass the queue, and so appear in no
 * statistics. */
#ifndef TD_MODEL_STORE_LOAD_TRIAL_H
#define TD_MODEL_STORE_LOAD_TRIAL_H

#include "model_store/signatures/package.h"
#include "model_store/version.h"

typedef struct {
  uint64_t timeout_ns;
  const td_version *old;  /* the one that is serving; may be NULL */
  size_t freed_bytes;     /* that its end will give back */
  bool tries_open_sizes;  /* as 1, if no shape is known */
  bool must_serve_as_old; /* it is an error if a shape that old has served lately cannot run */
  bool must_pass;         /* and if any other cannot */
} td_warmup_options;

/* Compiles the shapes that requests are likely to have, checks that a run would fit in memory, and
 * runs them on zeros, so that the first request finds all ready. What a run on zeros does is never
 * an error. If model_warmup or the smallest shape cannot run and need not, this sets *failed and
 * adds to config->notices, in arena. */
TD_NODISCARD bool td_warm_up(const td_version *version, td_config *config,
                             const td_warmup_options *options, td_arena *arena, bool *failed,
                             td_error *err);

/* Runs each sample in samples/, within timeout_ns, and compares the outputs. Counts the samples. */
TD_NODISCARD bool td_run_samples(const td_version *version, td_package *package, double tolerance,
                                 uint64_t timeout_ns, size_t *count, td_error *err);

#endif
