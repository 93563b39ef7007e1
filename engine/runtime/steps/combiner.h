/* A scatter's combiner that no one kernel covers, run as a small vector program. Updates are taken
 * in order for as long as their destinations differ, and those are combined together.
 *
 * Ownership: a combiner lives in the plan's arena.
 */
#ifndef TD_RUNTIME_STEPS_COMBINER_H
#define TD_RUNTIME_STEPS_COMBINER_H

#include "engine/graph/transfer/walk.h"
#include "engine/runtime/planner.h"
#include "engine/runtime/steps/block.h"

enum { TD_COMBINER_LANES = 256 }; /* the elements in a register */

typedef struct {
  td_operation operation;
  size_t inputs[3], output; /* registers */
} td_register_op;

typedef struct {
  char element[16];
  size_t size, output;
} td_combiner_constant;

/* The first registers hold the body's parameters. */
typedef struct {
  const td_kernels *kernels;
  TD_LIST(td_register_op) ops;
  TD_LIST(td_combiner_constant) constants;
  size_t register_count, target_count;
  size_t *results;                   /* a register for each target */
  int32_t packed[TD_COMBINER_LANES]; /* where each run lies in a register */
  bool is_reference;
} td_combiner;

bool td_can_plan_combiner(const td_graph *body);

/* For runs of this width. Also plans the scratch that holds the registers. */
const td_combiner *td_plan_combiner(td_planner *planner, const td_node *scatter, size_t width);

/* The context of td_combine_runs, for one task. */
typedef struct {
  const td_combiner *combiner;
  const td_frame *frame;
  const td_slot *targets, *updates;
  size_t request;
  char *registers;
} td_combining;

/* Call it first in each task. */
void td_load_combiner_constants(const td_combining *combining);

td_visit_fn td_combine_runs;

#endif
