/* The core graph: what every dialect lowers to and every pass works on.
 *
 * Shapes are static. Nodes are immutable and made only by build.h, which checks each one, so
 * whatever reads a graph may trust it. Equal expressions are the same node.
 *
 * Ownership: a graph from td_graph_create owns its nodes and all the bodies nested in it.
 * Threads: one thread builds a graph; any number may then read it.
 */
#ifndef TD_GRAPH_GRAPH_H
#define TD_GRAPH_GRAPH_H

#include "engine/base/hash.h"
#include "engine/base/pool.h"
#include "engine/base/scalar_op.h"
#include "engine/base/tensor.h"
#include "engine/kernels/kernels.h"

typedef struct td_node td_node;
typedef struct td_graph td_graph;

/* kind, name. Operands follow in comments; "n" of something means one for each result. */
#define TD_NODE_KINDS(X)                                                                       \
  X(PARAMETER, "parameter")                                                                    \
  X(CONSTANT, "constant")                                                                      \
  X(IOTA, "iota")                                                                              \
  X(ELEMENTWISE, "elementwise")       /* 1 to 3 operands of the result's shape */              \
  X(VIEW, "view")                     /* source */                                             \
  X(PAD, "pad")                       /* source, scalar filler */                              \
  X(CONCATENATE, "concatenate")       /* the parts */                                          \
  X(DYNAMIC_SLICE, "dynamic_slice")   /* source, a scalar start for each axis (clamped) */     \
  X(DYNAMIC_UPDATE, "dynamic_update") /* target, update, a scalar start for each axis */       \
  X(GATHER, "gather")                 /* source, indices (clamped) */                          \
  X(CONTRACT, "contract")             /* [batch..., m, k], [batch..., k, n] */                 \
  X(CONVOLVE, "convolve")             /* [n, space..., c], [window..., c / groups, f] */       \
  X(SCATTER, "scatter")               /* n targets, indices, n updates; body: combiner */      \
  X(REDUCE, "reduce")                 /* n sources, n scalar initial values; body: combiner */ \
  X(WINDOW, "window")                 /* as REDUCE */                                          \
  X(SCAN, "scan")                     /* as REDUCE */                                          \
  X(SORT, "sort")                     /* n sources; body: comparator */                        \
  X(WHILE, "while")                   /* n initial values; bodies: condition, next values */   \
  X(CASE, "case")                     /* i32 index; bodies: branches, the last the default */  \
  X(ROUTINE, "routine")               /* whatever the routine takes */                         \
  X(RESULT, "result")                 /* a node of SCATTER to ROUTINE, which have several */

#define TD_AS_NODE_KIND(kind, name) TD_NODE_##kind,
typedef enum { TD_NODE_KINDS(TD_AS_NODE_KIND) TD_NODE_KIND_COUNT } td_node_kind;
#undef TD_AS_NODE_KIND

extern const char *const td_node_kind_names[TD_NODE_KIND_COUNT];

/* ---- Attributes. They are hashed as bytes, so they have no padding and unused entries are 0. - */

/* Element i of a view is element offset + sum(i[axis] * strides[axis]) of its source, counted in
 * row-major order. That covers reshape, transpose, broadcast, slice and reverse. */
typedef struct {
  int64_t offset;
  int64_t strides[TD_MAX_RANK]; /* 0 on an axis of size 1 */
} td_view;

/* low and high may be negative, which crops. */
typedef struct {
  int64_t low[TD_MAX_RANK], high[TD_MAX_RANK], interior[TD_MAX_RANK];
} td_padding;

typedef struct {
  int64_t count;
  int64_t at[TD_MAX_RANK];
} td_axes;

static inline void td_push_axis(td_axes *axes, int64_t axis) {
  axes->at[axes->count++] = axis;
}

static inline bool td_has_axis(const td_axes *axes, int64_t axis) {
  for (int64_t i = 0; i < axes->count; i++)
    if (axes->at[i] == axis)
      return true;
  return false;
}

/* StableHLO's dimension numbers for both gather and scatter. "Operand" is the tensor indexed into;
 * the windows lie in gather's result, or in scatter's updates. */
typedef struct {
  td_axes window_axes;    /* offset_dims, update_window_dims */
  td_axes collapsed_axes; /* collapsed_slice_dims, inserted_window_dims */
  td_axes operand_batch_axes, index_batch_axes;
  td_axes index_to_operand;  /* start_index_map, scatter_dims_to_operand_dims */
  int64_t index_vector_axis; /* may equal the indices' rank */
  /* The window on each operand axis. For scatter, the builder fills it in. */
  int64_t slice_sizes[TD_MAX_RANK];
} td_indexing;

/* A window sliding along one axis. The input is dilated first, then padded (or cropped). */
typedef struct {
  int64_t size, stride, dilation, input_dilation, pad_low, pad_high;
} td_window_axis;

/* The window that leaves an axis as it is. */
extern const td_window_axis td_trivial_window;
bool td_window_is_trivial(const td_window_axis *window);

/* Of a CONVOLVE node. Its builder folds any further axes into the batch and the channels. */
enum { TD_MAX_SPATIAL_RANK = 3 };

/* Channels come last, in the result too. Groups split c and f into equal, consecutive parts.
 * Padding is multiplied like any other zero. The holes of a dilated input take no part in a sum. */
typedef struct {
  td_window_axis window[TD_MAX_RANK - 2];
  int64_t groups;
  int64_t is_highest_precision; /* 1 if each result is to be a sum over its own window alone */
} td_convolution;

/* Result i combines the initial value with sources 0 to i, or with the last down to i. */
typedef struct {
  int64_t axis, reverse;
} td_scan;

/* What a routine is called with. Outputs are allocated, uninitialised and overlap no input. */
typedef struct {
  const td_node *node;
  const void *settings;
  const td_tensor *inputs; /* the node's operands */
  const td_tensor *outputs;
  void *scratch;               /* uninitialised */
  td_pool *pool;               /* may be NULL */
  const td_deadline *deadline; /* NULL for none */
  const td_kernels *kernels;
} td_routine_call;

/* An operation that passes need not see into: FFT, LAPACK, random bits, an assertion. Its results
 * depend on its inputs and settings alone, never on the number of threads. */
typedef struct {
  const char *name;
  bool (*run)(const td_routine_call *call, td_error *err);
  size_t (*scratch_size)(const td_node *node, size_t threads); /* may be NULL */
} td_routine;

/* ---- Nodes and graphs ------------------------------------------------------------------------ */

/* The op that a node was lowered from. */
typedef struct {
  const char *op; /* lives as long as the process */
  td_location location;
} td_origin;

struct td_node {
  td_node_kind kind;
  td_type type; /* unused where the results are read through RESULT nodes */

  /* The operands that TD_NODE_KINDS lists, then the captures of each body in turn. */
  td_node **operands;
  size_t operand_count;
  td_graph **bodies;
  size_t body_count;
  const td_type *result_types; /* &type, unless the kind has several */
  size_t result_count;

  td_scalar_op op;           /* ELEMENTWISE */
  const td_routine *routine; /* ROUTINE */
  td_weight *weight;         /* CONSTANT, unless it is small */
  union {
    const void *attributes;            /* a ROUTINE's settings */
    const void *data;                  /* a small CONSTANT; td_read_constant reads any */
    const int64_t *index;              /* PARAMETER, RESULT */
    const int64_t *axis;               /* IOTA, CONCATENATE, SORT (which is stable) */
    const td_view *view;               /* VIEW */
    const td_padding *padding;         /* PAD */
    const td_indexing *indexing;       /* GATHER, SCATTER (which skips what is out of bounds) */
    const td_convolution *convolution; /* CONVOLVE */
    const td_axes *axes;               /* REDUCE, ascending */
    const td_window_axis *window;      /* WINDOW, for each axis; padding is the initial value */
    const td_scan *scan;               /* SCAN */
  };
  size_t attribute_size;

  /* NULL for a node that depends on no parameter. Such constant expressions belong to no one
   * body, and any of them may use one without capturing it. */
  td_graph *graph;
  td_origin origin;
  size_t id;                  /* above the ids of its operands */
  td_fingerprint fingerprint; /* of the whole expression; the same in every lowering of a model */
};

typedef TD_LIST(td_node *) td_nodes;

/* A function. As a body, it takes its own parameters and then its captures: the values of the
 * enclosing graph that it uses. A combiner takes n accumulators, then n elements, all scalars. A
 * comparator takes a left and a right scalar for each source, and says whether left goes first. */
struct td_graph {
  struct td_graph_store *store; /* shared with the enclosing graphs */
  td_graph *parent;
  td_nodes parameters; /* its own, then one for each capture */
  td_nodes captures;   /* nodes of the parent */
  td_nodes results;
  td_nodes effects; /* routines that run although nothing reads their results */
};

/* What a graph and the bodies in it share. */
typedef struct td_graph_store {
  td_arena arena;
  td_table nodes; /* by fingerprint and graph */
  size_t node_count;
  td_nodes weights;            /* the nodes with a weight, each of which holds a reference */
  td_origin origin;            /* given to new nodes */
  const td_deadline *deadline; /* for building; NULL for none */
  td_error error;              /* the first failure of a builder */
  /* The weights stay with their program, which will be lowered again for other shapes. */
  bool shares_weights;
  bool has_loops; /* a WHILE has been built */
} td_graph_store;

td_graph *td_graph_create(td_error *err);
void td_graph_destroy(td_graph *graph);

/* The elements of a CONSTANT, which last while both its graph and holder do. A weight's last while
 * holder does, and may have to be restored first. */
const void *td_read_constant(const td_node *node, td_arena *holder, td_error *err);

/* Lets go of a constant's weight, if it has one. Reading it fails afterwards. */
void td_release_weight(td_node *node);

static inline bool td_is_constant(const td_node *node) {
  return node->graph == NULL;
}

static inline bool td_is_op(const td_node *x, td_scalar_op op) {
  return x->kind == TD_NODE_ELEMENTWISE && x->op == op;
}

/* Whether the node's results are read through RESULT nodes. */
static inline bool td_has_results(const td_node *node) {
  return node->kind >= TD_NODE_SCATTER && node->kind <= TD_NODE_ROUTINE;
}

/* Where the captures of a body start among the node's operands. body may equal body_count. */
size_t td_first_capture(const td_node *node, size_t body);

/* Lists the nodes that roots depend on, themselves included, operands first. It does not enter
 * bodies. The list lives in arena. */
TD_NODISCARD bool td_list_needed(td_arena *arena, td_node *const *roots, size_t root_count,
                                 td_nodes *needed, td_error *err);

/* The same, except that it does not look behind the nodes for which is_leaf holds. */
typedef bool td_leaf_fn(const td_node *node, const void *context);

TD_NODISCARD bool td_list_needed_until(td_arena *arena, const td_nodes *roots, td_leaf_fn *is_leaf,
                                       const void *context, td_nodes *needed, td_error *err);

/* The same as td_list_needed for a graph's results and effects. */
TD_NODISCARD bool td_graph_list(td_arena *arena, const td_graph *graph, td_nodes *needed,
                                td_error *err);

/* A node's place in such a list, which must hold it. */
size_t td_position_in(const td_nodes *needed, const td_node *node);

/* Whether a combiner is one scalar op applied to its two parameters, in either order if that makes
 * no difference. */
bool td_combiner_op(const td_graph *combiner, td_scalar_op *op);

/* Whether a REDUCE, WINDOW or SCAN is a plain sum of inexact numbers that is made in subtotals, in
 * f32 or wider. A scan of a few narrow floats is not: it rounds each step, as XLA does and as
 * StableHLO's tests expect. */
bool td_sums_in_subtotals(const td_node *node);

#endif
