/* A transfer is the one form in which gathers and scatters run. For each position in a shape, it
 * combines an element of a source into an element of a target:
 *
 *   target[to(position)] op= source[from(position)] * weights[position]
 *
 * `to` and `from` are each a strided view, moved by any number of indices. A gather has indices in
 * `from`, a scatter in `to`, and a scatter of gathered rows in both. A sum of gathered rows has a
 * stride of 0 in `to`. An element of the target takes its updates in the order of their indices.
 *
 * Offsets have 32 bits, so no operand has as many as 2^31 elements.
 */
#ifndef TD_GRAPH_TRANSFER_TRANSFER_H
#define TD_GRAPH_TRANSFER_TRANSFER_H

#include "engine/graph/build.h"
#include "engine/kernels/indexing_kernels.h"

enum { TD_MAX_COMPONENTS = 8 };

typedef enum { TD_TO, TD_FROM, TD_WEIGHTS, TD_SIDE_COUNT } td_side;

/* One component of the indices. */
typedef struct {
  td_view view;
  td_index_rule rule;
  int32_t dtype;
  int64_t side; /* that it moves */
} td_component;

/* As a routine's settings it is hashed as bytes, so it has no padding and unused entries are 0. */
typedef struct {
  int64_t rank, dims[TD_MAX_RANK];
  int32_t dtype, op;
  int32_t combines; /* by op; otherwise the source's element replaces the target's */
  int32_t is_weighted;
  uint32_t window_axes;    /* a bit for each axis along which no index varies by definition */
  int32_t windows_overlap; /* in the target, other than by being the same */
  td_view sides[TD_SIDE_COUNT];
  int64_t component_count;
  td_component components[TD_MAX_COMPONENTS];

  /* A position whose index into the target is out of bounds is skipped. An index into the source
   * is clamped, or if `fills` is set, stands for the filler. */
  int64_t fills;
  char filler[16];
} td_transfer;

/* A transfer with the values that it reads, each of which its views address in row-major order. */
typedef struct {
  td_transfer transfer;
  td_node *source, *indices[TD_MAX_COMPONENTS];
  td_node *weights; /* if it is weighted */
  td_node *target;  /* what the result starts as, or NULL if the transfer writes all of it */
} td_transfer_spec;

/* ---- Describing (describe.c) ----------------------------------------------------------------- */

/* Whether a value is small enough for offsets into it, and into what it is a view of. */
bool td_has_short_offsets(td_node *value);

/* These return false for a node that moves nothing, or is too large. Of a scatter they describe
 * the first target; `combines` and op hold only if td_has_plain_combiner does. */
bool td_describe_gather(td_node *gather, td_transfer_spec *spec);
bool td_describe_scatter(td_graph *graph, td_node *scatter, td_transfer_spec *spec);

/* Whether a scatter has one target, and either replaces its elements or applies one op. */
bool td_has_plain_combiner(const td_node *scatter);

/* The shape that a transfer walks over. */
td_type td_transfer_shape(const td_transfer *transfer);

/* ---- As a node (routine.c) ------------------------------------------------------------------- */

/* The result of a transfer for which td_find_mover finds a kernel. */
td_node *td_build_transfer(td_graph *graph, const td_transfer_spec *spec);

/* Whether value is the result of td_build_transfer without a target, and if so, from what. */
bool td_describe_built_gather(const td_node *value, td_transfer_spec *spec);

/* ---- Moving the data (move.c) ---------------------------------------------------------------- */

/* NULL if no kernel combines that type by that op. */
td_move_fn *td_find_mover(const td_kernels *kernels, const td_transfer *transfer);

#endif
