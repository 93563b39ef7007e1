/* Making nodes. Every builder checks its operands and attributes, and works out its result type.
 *
 * Errors are sticky, so that a lowering reads as a formula: a builder that fails returns NULL and
 * records why in the graph, and one that is given a NULL node or body returns NULL in turn. Ask
 * td_graph_ok once at the end.
 *
 * Operands may come from the graph itself or from any graph that encloses it; a body captures
 * them by itself. Arrays and attributes are copied. A builder may return a simpler node of another
 * kind, such as the operand itself for a view that changes nothing.
 */
#ifndef TD_GRAPH_BUILD_H
#define TD_GRAPH_BUILD_H

#include "engine/base/common.h"
#include "engine/graph/graph.h"

/* Whether no builder has failed so far. If one has, copies its error, located at its origin. */
TD_NODISCARD bool td_graph_ok(const td_graph *graph, td_error *err);

/* These record a failure as a builder would, at the current origin, and return NULL. */
td_node *td_build_fail(td_graph *graph, td_status status, const char *format, ...) TD_PRINTF(3, 4);
td_node *td_build_fail_with(td_graph *graph, const td_error *cause);

/* Records a failure if the time for compiling is up. */
TD_NODISCARD bool td_build_check_deadline(td_graph *graph);

/* Names the op that the following nodes come from. */
void td_graph_set_origin(td_graph *graph, td_origin origin);

/* ---- Functions ------------------------------------------------------------------------------- */

/* An empty body, for one node of parent. Give it all its parameters before any other node, and
 * all its results before building the node that it belongs to. */
td_graph *td_build_body(td_graph *parent);
td_node *td_build_parameter(td_graph *graph, const td_type *type);
void td_graph_add_result(td_graph *graph, td_node *value);
void td_graph_add_effect(td_graph *graph, td_node *routine);

/* The body that applies op to two scalars. */
td_graph *td_build_combiner(td_graph *parent, td_scalar_op op, td_dtype dtype);

/* ---- Constants ------------------------------------------------------------------------------- */

/* td_build_constant copies data. td_build_weight takes a reference instead. */
td_node *td_build_constant(td_graph *graph, const td_type *type, const void *data);
td_node *td_build_weight(td_graph *graph, const td_type *type, td_weight *weight);

/* A tensor full of one number, which takes no memory. The number is converted to any type. */
td_node *td_build_float(td_graph *graph, const td_type *type, double value);
td_node *td_build_integer(td_graph *graph, const td_type *type, int64_t value);

/* The same, with the type of another node. */
td_node *td_build_like(td_graph *graph, const td_node *model, double value);

td_node *td_build_iota(td_graph *graph, const td_type *type, int64_t axis);

/* ---- Elementwise. A rank-0 operand is broadcast to the others' shape. ------------------------ */

td_node *td_build_unary(td_graph *graph, td_scalar_op op, td_node *x);
td_node *td_build_binary(td_graph *graph, td_scalar_op op, td_node *x, td_node *y);
td_node *td_build_select(td_graph *graph, td_node *condition, td_node *if_true, td_node *if_false);
td_node *td_build_convert(td_graph *graph, td_node *x, td_dtype dtype);

/* x op number, in the element type of x. */
td_node *td_build_with_number(td_graph *graph, td_scalar_op op, td_node *x, double number);

/* Any scalar op. dtype is the result's for CONVERT and BITCAST, and is otherwise ignored. */
td_node *td_build_elementwise(td_graph *graph, td_scalar_op op, td_node *const *operands,
                              td_dtype dtype);

/* ---- Views. Of a shape argument only the rank and sizes count. ------------------------------- */

/* Any strided view that stays inside x. */
td_node *td_build_view(td_graph *graph, td_node *x, const td_type *shape, const td_view *view);
td_node *td_build_reshape(td_graph *graph, td_node *x, const td_type *shape);

/* Result axis i is axis permutation[i] of x. */
td_node *td_build_transpose(td_graph *graph, td_node *x, const int64_t *permutation);

/* Axis i of x, of that size or of size 1, becomes axis axes[i] of shape. With axes NULL, the last
 * axes line up, as in NumPy. */
td_node *td_build_broadcast(td_graph *graph, td_node *x, const td_type *shape, const int64_t *axes);

/* steps may be NULL, for all ones. */
td_node *td_build_slice(td_graph *graph, td_node *x, const int64_t *starts, const int64_t *limits,
                        const int64_t *steps);
td_node *td_build_slice_axis(td_graph *graph, td_node *x, int64_t axis, int64_t start,
                             int64_t limit);
td_node *td_build_reverse(td_graph *graph, td_node *x, const td_axes *axes);

/* ---- Moving data ----------------------------------------------------------------------------- */

td_node *td_build_pad(td_graph *graph, td_node *x, td_node *filler, const td_padding *padding);
td_node *td_build_concatenate(td_graph *graph, td_node *const *parts, size_t count, int64_t axis);
td_node *td_build_dynamic_slice(td_graph *graph, td_node *x, td_node *const *starts,
                                const int64_t *sizes);
td_node *td_build_dynamic_update(td_graph *graph, td_node *x, td_node *update,
                                 td_node *const *starts);
td_node *td_build_gather(td_graph *graph, td_node *x, td_node *indices,
                         const td_indexing *indexing);

/* ---- Sums of products. Both operands and the result have one element type: convert first. ---- */

/* [batch..., m, k] times [batch..., k, n]. Floats narrower than f32 are summed in f32. */
td_node *td_build_contract(td_graph *graph, td_node *lhs, td_node *rhs);

/* A contraction over any axes. The result has the batch axes, then lhs's others, then rhs's. */
typedef struct {
  td_axes lhs_batch, rhs_batch, lhs_summed, rhs_summed;
} td_dot_axes;

td_node *td_build_dot(td_graph *graph, td_node *lhs, td_node *rhs, const td_dot_axes *axes);

/* With any number of spatial axes. The windows' sizes are taken from weights. */
td_node *td_build_convolve(td_graph *graph, td_node *x, td_node *weights,
                           const td_convolution *convolution);

/* ---- Nodes with several results, which td_build_result reads. -------------------------------- */

td_node *td_build_result(td_graph *graph, td_node *node, size_t index);

td_node *td_build_scatter(td_graph *graph, td_node *const *targets, td_node *indices,
                          td_node *const *updates, size_t count, const td_indexing *indexing,
                          td_graph *combiner);

/* The order of combining is unspecified. Sums of floats narrower than f32 are made in f32. */
td_node *td_build_reduce(td_graph *graph, td_node *const *sources, td_node *const *initial,
                         size_t count, const td_axes *axes, td_graph *combiner);

/* The common case, returned as a value: ADD, MULTIPLY, MAX, MIN, AND or OR from its identity. */
td_node *td_build_reduce_with(td_graph *graph, td_scalar_op op, td_node *x, const td_axes *axes);

/* The scalar that changes nothing under one of those ops. */
td_node *td_build_identity(td_graph *graph, td_scalar_op op, td_dtype dtype);

td_node *td_build_window(td_graph *graph, td_node *const *sources, td_node *const *initial,
                         size_t count, const td_window_axis *window, td_graph *combiner);
td_node *td_build_scan(td_graph *graph, td_node *const *sources, td_node *const *initial,
                       size_t count, td_scan scan, td_graph *combiner);
td_node *td_build_sort(td_graph *graph, td_node *const *sources, size_t count, int64_t axis,
                       td_graph *comparator);
td_node *td_build_while(td_graph *graph, td_node *const *initial, size_t count, td_graph *condition,
                        td_graph *body);
td_node *td_build_case(td_graph *graph, td_node *index, td_graph *const *branches, size_t count);

typedef struct {
  const td_routine *routine;
  const void *settings; /* plain bytes: no pointers, and zeros in any padding */
  size_t settings_size;
  td_node *const *operands;
  size_t operand_count;
  const td_type *result_types;
  size_t result_count;
  td_graph *const *bodies;
  size_t body_count;
} td_routine_spec;

/* The caller vouches that the routine can take these operands and fill these results. */
td_node *td_build_routine(td_graph *graph, const td_routine_spec *spec);

/* The body of a scatter that overwrites: of two scalars, it gives the second. */
td_graph *td_build_replacer(td_graph *graph, td_dtype dtype);

/* ---- For passes ------------------------------------------------------------------------------ */

/* The node that stands for an outer value inside graph: a capture, made on first use. */
td_node *td_build_capture(td_graph *graph, td_node *value);

/* A node like model, with other operands (not counting captures) and bodies of the same types. */
td_node *td_build_copy(td_graph *graph, const td_node *model, td_node *const *operands,
                       td_graph *const *bodies);

#endif
