/* A run that a version makes before it serves, to warm up or to check a sample. It bypasses the
 * queue, and so appears in no statistics. One thread uses a dry run at a time. */
#ifndef TD_MODEL_STORE_LOAD_DRY_RUN_H
#define TD_MODEL_STORE_LOAD_DRY_RUN_H

#include "model_store/version.h"

/* It owns its tensors, which follow the signature's order. Those without data are absent. */
typedef struct {
  const td_version *version;
  td_tensor *inputs, *outputs, *expected;
} td_dry_run;

/* Starts with every tensor absent. End it whether this succeeds or not. */
TD_NODISCARD bool td_dry_run_start(td_dry_run *run, const td_version *version, td_error *err);
void td_dry_run_end(td_dry_run *run);

/* Replaces the outputs with those for the inputs. */
TD_NODISCARD bool td_dry_run_compute(td_dry_run *run, uint64_t deadline_ns, td_error *err);

#endif
