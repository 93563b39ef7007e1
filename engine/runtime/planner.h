/* Turning a graph into a plan. planner.c keeps track of buffers, and steps/ makes the steps. */
#ifndef TD_RUNTIME_PLANNER_H
#define TD_RUNTIME_PLANNER_H

#include "engine/graph/build.h"
#include "engine/passes/fuse.h"
#include "engine/runtime/constants.h"
#include "engine/runtime/plan.h"

/* What all the plans of one compile share. */
typedef struct {
  const td_kernels *kernels;
  td_pool *pool;
  td_constants *constants;
  const td_deadline *deadline;
} td_target;

/* Plans a graph, which may gain nodes and lose its weights, and so can only be destroyed
 * afterwards. The plan and everything it needs are put in owner, an otherwise unused graph. A
 * run never writes to the parameters. */
const td_plan *td_plan_graph(const td_target *target, td_graph *graph, td_graph *owner,
                             td_error *err);

/* A plan whose one step hands the whole graph to the reference evaluator. It lives in graph. */
const td_plan *td_plan_for_reference(td_graph *graph, td_error *err);

/* ---- For steps ------------------------------------------------------------------------------- */

typedef TD_LIST(td_buffer *) td_buffers;

typedef struct {
  const td_target *target;
  td_graph *graph, *owner;
  td_arena *arena; /* the owner's */
  td_error *err;
  td_plan *plan;
  size_t writable; /* parameters */
  bool folding;    /* the plan computes a constant, so it cannot count on others being folded */

  bool is_nested; /* the plan is the body of a loop or branch */
  bool in_loop;   /* it is, or lies in, a loop's */

  bool releases_weights;          /* the graph's, once no step is left to plan that needs them */
  struct td_stand_ins *stand_ins; /* the compile's, or NULL if no weight outlives it */

  td_arena temporary;
  td_table buffers;      /* of nodes, by id and result */
  td_table small_values; /* of nodes that became instructions, by id; see steps/compact/compact.h */
  size_t register_bytes;
  size_t clock; /* counts steps and instructions */
  td_buffers created, touched;
  const void **upcoming_weights; /* where the latest product wants to hear of the next one's */
} td_planner;

/* For planner.c, once it has planned all steps and results. */
TD_NODISCARD bool td_place_buffers(td_planner *planner);

/* A strided value in a buffer. */
typedef struct {
  td_buffer *buffer;
  td_view view;
} td_place;

/* A step declares the buffers that it uses with the functions below, and is then added. On failure
 * they fill planner->err and return NULL, false, or a struct whose buffer is NULL. */

/* The buffer of a node that is stored whole. source must not be a view of another node. */
td_buffer *td_plan_read_source(td_planner *planner, td_node *source);

/* Any value where it lies, without a copy. */
td_place td_plan_read(td_planner *planner, td_node *value);

/* As td_plan_read, but copies the value first unless it is dense, or its last axis is. */
td_slot td_plan_read_dense(td_planner *planner, td_node *value);
td_place td_plan_read_rows(td_planner *planner, td_node *value);

/* The buffer for one of a node's results. */
td_buffer *td_plan_write(td_planner *planner, const td_node *node, size_t result);

/* Memory for this step alone. */
td_buffer *td_plan_temporary(td_planner *planner, size_t size);
void td_plan_scratch(td_planner *planner, size_t size_for_each_thread);

/* A small buffer of a nested plan. It shares its memory with no other, so it needs no declaring. */
td_buffer *td_plan_register(td_planner *planner, size_t size);

/* Declares a buffer for the step that was added last. */
void td_plan_read_in_last_step(td_planner *planner, td_buffer *buffer);

/* Declares again a buffer that an earlier step declared. */
TD_NODISCARD bool td_plan_touch(td_planner *planner, td_buffer *buffer);

TD_NODISCARD bool td_plan_add(td_planner *planner, td_step *step);

/* Sets aside the buffers declared so far, so that another step can be added ahead of this one.
 * Put them back in planner->touched afterwards. */
td_buffers td_plan_suspend(td_planner *planner);

/* The slots of count operands, and of all of a node's results. */
td_slot *td_plan_read_all(td_planner *planner, td_node *const *values, size_t count);
td_slot *td_plan_write_all(td_planner *planner, const td_node *node);

/* Whether an earlier step has computed a node, so that it can be read as a source. */
bool td_plan_is_stored(const td_planner *planner, const td_node *node);

/* Whether a value is known while planning. */
bool td_plan_is_folded(const td_planner *planner, const td_node *value);

/* Computes such a value, unless it is cached. The caller gets a reference. */
td_blob *td_plan_fold(td_planner *planner, td_node *value);

/* Caches a blob and has the plan hold it, taking over the caller's reference. blob may be NULL.
 * Returns it, borrowed from the plan. */
td_blob *td_plan_keep(td_planner *planner, td_fingerprint key, td_blob *blob);

/* Plans the body of a loop or branch, as td_plan_graph does, except that a run may overwrite the
 * first `writable` parameters. */
const td_plan *td_plan_body(td_planner *planner, td_graph *body, size_t writable, bool is_loop);

#endif
