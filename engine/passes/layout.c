/* Keeps values in the layout in which they were computed.
 *
 * A dialect wraps each channels-first convolution in transposes, and exporters reshape around every
 * matrix product. This pass sinks such views: op(view(x)) becomes view(op(x)). The view so moves
 * down the graph until it meets its inverse, and the two cancel.
 */
#include "engine/graph/intern.h"
#include "engine/graph/view.h"
#include "engine/passes/rewrite.h"

/* Below this many elements, a last axis fills too little of a vector to be worth running along. */
enum { SHORT_AXIS = 8 };

typedef struct {
  int rank;
  int64_t order[TD_MAX_RANK]; /* the axes as they lie in memory, outermost first */
} axis_order;

static axis_order row_major(int rank) {
  axis_order plain = {.rank = rank};
  for (int axis = 0; axis < rank; axis++)
    plain.order[axis] = axis;
  return plain;
}

static bool is_row_major(const axis_order *memory) {
  for (int axis = 0; axis < memory->rank; axis++)
    if (memory->order[axis] != axis)
      return false;
  return true;
}

/* Whether x is a transpose or reshape of a value that is computed at run time, and if so how that
 * lies in memory. Constants do not count: they are rearranged once, at no cost to a request. */
static bool is_rearranged(const td_node *x, axis_order *memory) {
  axis_order found = {.rank = x->type.rank};
  bool rearranged = x->kind == TD_NODE_VIEW && !td_is_constant(x) &&
                    td_view_is_permutation(&x->type, x->view,
                                           td_type_elements(&x->operands[0]->type), found.order);
  *memory = rearranged ? found : row_major(x->type.rank);
  return rearranged;
}

static td_node *to_memory_order(td_graph *graph, td_node *x, const axis_order *memory) {
  return td_build_transpose(graph, x, memory->order);
}

static td_node *from_memory_order(td_graph *graph, td_node *x, const axis_order *memory) {
  int64_t inverse[TD_MAX_RANK];
  for (int place = 0; place < memory->rank; place++)
    inverse[memory->order[place]] = place;
  return td_build_transpose(graph, x, inverse);
}

/* ---- Elementwise ops, padding and concatenation ---------------------------------------------- */

/* The operand whose layout to follow: a transposed one if there is one, else a reshaped one. */
static const td_node *find_layout_source(const td_node *node, axis_order *memory) {
  const td_node *followed = NULL;
  *memory = row_major(node->type.rank);
  for (size_t i = 0; i < node->operand_count && is_row_major(memory); i++) {
    axis_order own;
    if (is_rearranged(node->operands[i], &own) && (!followed || !is_row_major(&own))) {
      followed = node->operands[i];
      *memory = own;
    }
  }
  return followed;
}

static td_node *sink_elementwise(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  axis_order memory;
  const td_node *followed = find_layout_source(node, &memory);
  if (!followed)
    return NULL;
  td_node *transposed[3] = {node->operands[0]};
  td_node *reshaped[3];
  bool reshapes_freely = true;
  for (size_t i = 0; i < node->operand_count; i++) {
    transposed[i] = to_memory_order(graph, node->operands[i], &memory);
    reshaped[i] = td_build_reshape(graph, transposed[i], &followed->operands[0]->type);
    if (!reshaped[i])
      return NULL;
    reshapes_freely &= td_as_view(reshaped[i]).source == td_as_view(transposed[i]).source;
  }
  td_node *moved = td_build_elementwise(graph, node->op, reshapes_freely ? reshaped : transposed,
                                        node->type.dtype);
  return from_memory_order(graph, td_build_reshape(graph, moved, &transposed[0]->type), &memory);
}

static td_node *sink_pad(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  axis_order memory;
  is_rearranged(node->operands[0], &memory);
  td_padding padding = {0};
  for (int place = 0; place < memory.rank; place++) {
    padding.low[place] = node->padding->low[memory.order[place]];
    padding.high[place] = node->padding->high[memory.order[place]];
    padding.interior[place] = node->padding->interior[memory.order[place]];
  }
  td_node *source = to_memory_order(graph, node->operands[0], &memory);
  return from_memory_order(graph, td_build_pad(graph, source, node->operands[1], &padding),
                           &memory);
}

static td_node *sink_concatenate(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  axis_order memory;
  find_layout_source(node, &memory);
  td_node **parts = td_build_alloc(graph, node->operand_count, sizeof(td_node *));
  for (size_t i = 0; parts && i < node->operand_count; i++)
    parts[i] = to_memory_order(graph, node->operands[i], &memory);
  int place = 0;
  while (memory.order[place] != *node->axis)
    place++;
  return from_memory_order(graph, td_build_concatenate(graph, parts, node->operand_count, place),
                           &memory);
}

/* ---- Gathers --------------------------------------------------------------------------------- */

static axis_order with_axis_last(int rank, int64_t last) {
  axis_order memory = {.rank = rank};
  for (int place = 0; place < rank; place++)
    memory.order[place] = place == rank - 1 ? last : place + (place >= last);
  return memory;
}

static void renumber_for_last(td_axes *axes, int rank, int64_t last) {
  for (int64_t i = 0; i < axes->count; i++)
    axes->at[i] = axes->at[i] == last ? rank - 1 : axes->at[i] - (axes->at[i] > last);
}

/* The same gather with this axis of the source, which is that of the window, last on both sides. */
static td_node *gather_along(td_graph *graph, const td_node *node, int axis, int64_t in_window) {
  int rank = node->operands[0]->type.rank;
  td_indexing indexing = *node->indexing;
  td_axes *window = &indexing.window_axes;
  axis_order source = with_axis_last(rank, axis);
  axis_order result = with_axis_last(node->type.rank, window->at[in_window]);
  for (int place = 0; place < rank; place++)
    indexing.slice_sizes[place] = node->indexing->slice_sizes[source.order[place]];
  renumber_for_last(&indexing.collapsed_axes, rank, axis);
  renumber_for_last(&indexing.operand_batch_axes, rank, axis);
  renumber_for_last(&indexing.index_to_operand, rank, axis);
  for (int64_t i = in_window; i < window->count; i++)
    window->at[i] = i + 1 < window->count ? window->at[i + 1] - 1 : result.rank - 1;
  td_node *moved = td_build_gather(graph, to_memory_order(graph, node->operands[0], &source),
                                   node->operands[1], &indexing);
  return from_memory_order(graph, moved, &result);
}

/* Resizing or padding an image by indices then copies each pixel's channels as one run. */
static td_node *sink_gather(td_rewriter *rewriter, td_node *node) {
  const td_indexing *indexing = node->indexing;
  td_node *source = node->operands[0];
  if (source->kind != TD_NODE_VIEW || td_is_constant(source))
    return NULL;
  for (int axis = 0, in_window = 0; axis < source->type.rank; axis++) {
    if (td_has_axis(&indexing->collapsed_axes, axis) ||
        td_has_axis(&indexing->operand_batch_axes, axis))
      continue;
    if (source->view->strides[axis] == 1 && indexing->slice_sizes[axis] >= SHORT_AXIS &&
        indexing->window_axes.at[in_window] != node->type.rank - 1)
      return gather_along(rewriter->graph, node, axis, in_window);
    in_window++;
  }
  return NULL;
}

/* ---- Windows and reductions ------------------------------------------------------------------ */

static bool has_one_plain_source(const td_node *node, td_node_kind kind) {
  td_scalar_op op;
  return node->kind == kind && td_combiner_op(node->bodies[0], &op) &&
         td_type_elements(&node->operands[0]->type) > 0;
}

/* Pools run along a last axis that the window leaves alone, so this finds them one if it can. */
static void put_channels_last(const td_node *pool, axis_order *memory) {
  for (int place = memory->rank - 1; place >= 0; place--) {
    int64_t axis = memory->order[place];
    if (td_window_is_trivial(&pool->window[axis]) && pool->type.dims[axis] >= SHORT_AXIS) {
      for (; place < memory->rank - 1; place++)
        memory->order[place] = memory->order[place + 1];
      memory->order[place] = axis;
      return;
    }
  }
}

static td_node *sink_window(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  td_node *pool = node->operands[0];
  if (!has_one_plain_source(pool, TD_NODE_WINDOW))
    return NULL;
  axis_order memory;
  is_rearranged(pool->operands[0], &memory);
  put_channels_last(pool, &memory);
  td_window_axis window[TD_MAX_RANK];
  for (int place = 0; place < memory.rank; place++)
    window[place] = pool->window[memory.order[place]];
  td_node *source = to_memory_order(graph, pool->operands[0], &memory);
  td_node *moved = td_build_window(graph, &source, &pool->operands[1], 1, window, pool->bodies[0]);
  return from_memory_order(graph, td_build_result(graph, moved, 0), &memory);
}

/* A reduction's source, split as [outer, reduced, inner] with the axes of each in memory order. */
typedef struct {
  axis_order source, result;
  td_type kept; /* the result's shape in that order */
  int64_t reduced, inner;
} reduction_layout;

typedef enum { OUTER, REDUCED, INNER } axis_group;

static axis_group group_of_axis(bool is_reduced, int place, int first_inner) {
  if (is_reduced)
    return REDUCED;
  return place < first_inner ? OUTER : INNER;
}

static reduction_layout lay_out_reduction(const td_node *reduce) {
  const td_type *type = &reduce->operands[0]->type;
  axis_order memory;
  is_rearranged(reduce->operands[0], &memory);
  uint32_t reduced = 0;
  for (int64_t i = 0; i < reduce->axes->count; i++)
    reduced |= 1U << reduce->axes->at[i];

  reduction_layout split = {.source.rank = type->rank, .reduced = 1, .inner = 1};
  int first_inner = type->rank;
  while (first_inner > 0 && !(reduced >> memory.order[first_inner - 1] & 1))
    split.inner *= type->dims[memory.order[--first_inner]];
  if (split.inner < SHORT_AXIS) {
    first_inner = type->rank;
    split.inner = 1;
  }
  int64_t *next = split.source.order;
  for (axis_group group = OUTER; group <= INNER; group++)
    for (int place = 0; place < type->rank; place++) {
      int64_t axis = memory.order[place];
      if (group != group_of_axis(reduced >> axis & 1, place, first_inner))
        continue;
      *next++ = axis;
      if (group == REDUCED) {
        split.reduced *= type->dims[axis];
        continue;
      }
      split.result.order[split.result.rank++] =
          axis - __builtin_popcount(reduced & ((1U << axis) - 1));
      split.kept.dims[split.kept.rank++] = type->dims[axis];
    }
  return split;
}

/* Leaves only two kinds of reduction: along the last axis, and a pool over a middle one. */
static td_node *sink_reduce(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  td_node *reduce = node->operands[0];
  if (!has_one_plain_source(reduce, TD_NODE_REDUCE) || reduce->axes->count == 0)
    return NULL;
  reduction_layout split = lay_out_reduction(reduce);
  td_node *source = to_memory_order(graph, reduce->operands[0], &split.source);
  td_node *moved;
  if (split.inner == 1) {
    td_type rows = split.kept;
    rows.dims[rows.rank++] = split.reduced;
    source = td_build_reshape(graph, source, &rows);
    moved = td_build_reduce(graph, &source, &reduce->operands[1], 1, &(td_axes){1, {rows.rank - 1}},
                            reduce->bodies[0]);
  } else {
    int64_t outer = (int64_t)td_type_elements(&split.kept) / split.inner;
    td_window_axis window[] = {td_trivial_window, td_trivial_window, td_trivial_window};
    window[1].size = split.reduced;
    source = td_build_reshape(graph, source,
                              &(td_type){.rank = 3, .dims = {outer, split.reduced, split.inner}});
    moved = td_build_window(graph, &source, &reduce->operands[1], 1, window, reduce->bodies[0]);
  }
  td_node *result = td_build_reshape(graph, td_build_result(graph, moved, 0), &split.kept);
  return from_memory_order(graph, result, &split.result);
}

/* ---- Contractions ---------------------------------------------------------------------------- */

static td_node *swap_last_axes(td_graph *graph, td_node *x) {
  if (!x)
    return NULL;
  axis_order swapped = row_major(x->type.rank);
  swapped.order[swapped.rank - 2]++;
  swapped.order[swapped.rank - 1]--;
  return to_memory_order(graph, x, &swapped);
}

/* One matrix shared by a whole batch is one product with more rows. */
static td_node *merge_batch_into_rows(td_graph *graph, td_node *lhs, td_node *rhs) {
  if (!lhs || !rhs)
    return NULL;
  int rank = rhs->type.rank;
  td_view view = td_as_view(rhs).view;
  for (int axis = 0; axis < rank - 2; axis++)
    if (view.strides[axis])
      return td_build_contract(graph, lhs, rhs);
  int64_t depth = rhs->type.dims[rank - 2];
  td_type rows = {.rank = 2, .dims = {(int64_t)td_type_elements(&lhs->type) / depth, depth}};
  td_type matrix = {.rank = 2, .dims = {depth, rhs->type.dims[rank - 1]}};
  td_type result = lhs->type;
  result.dims[rank - 1] = matrix.dims[1];
  td_view first = td_view_in_order(&matrix);
  td_node *product = td_build_contract(graph, td_build_reshape(graph, lhs, &rows),
                                       td_build_view(graph, rhs, &matrix, &first));
  return td_build_reshape(graph, product, &result);
}

static bool is_dense_along(td_node *x, int axis) {
  return x->type.dims[axis] == 1 || td_as_view(x).view.strides[axis] == 1;
}

/* The right side is packed, from any layout, so weights belong there. The left side is read where
 * it lies, so it should be the one that is dense along the summed axis. */
static td_node *arrange_contraction(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  td_node *lhs = node->operands[0];
  td_node *rhs = node->operands[1];
  int last = node->type.rank - 1;
  bool saves_a_copy = !is_dense_along(lhs, last) && is_dense_along(rhs, last - 1);
  if (td_is_constant(rhs) || !(td_is_constant(lhs) || saves_a_copy))
    return merge_batch_into_rows(graph, lhs, rhs);
  return swap_last_axes(
      graph, merge_batch_into_rows(graph, swap_last_axes(graph, rhs), swap_last_axes(graph, lhs)));
}

const td_rule td_layout_rules[] = {
    {TD_NODE_ELEMENTWISE, sink_elementwise}, {TD_NODE_PAD, sink_pad},
    {TD_NODE_CONCATENATE, sink_concatenate}, {TD_NODE_GATHER, sink_gather},
    {TD_NODE_CONTRACT, arrange_contraction}, {TD_NODE_RESULT, sink_window},
    {TD_NODE_RESULT, sink_reduce},           {0},
};
