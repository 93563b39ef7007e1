/* Splits reductions and pools whose combiner is one op into stages that suit the steps. Those want
 * either long rows to reduce, or many columns to combine side by side. */
#include "engine/graph/view.h"
#include "engine/graph/window.h"
#include "engine/passes/combiner.h"
#include "engine/passes/reductions.h"

enum {
  LONG_ROW = 64,
  FEW_COLUMNS = 32,
  FOLDED_COLUMNS = 256,
  FOLDED_ROWS = 512,
  WORTH_FOLDING = 2048,
  SMALL_SOURCE = 256,  /* elements, for which further steps would cost more than they save */
  ENOUGH_CHANNELS = 8, /* for the layout pass to put them last */
  LONG_OVERLAP = 20,   /* windows over one element, above which halving beats going tap by tap */
  TAPS_PER_PASS = 4,   /* that cost as much as a further pass over memory */
};

/* What a reduction or window has, and what its earlier stages start from. */
typedef struct {
  td_rewriter *rewriter;
  td_graph *graph, *body;
  td_scalar_op op;
  td_node *source, *initial, *neutral;
} staging;

static bool open_staging(td_rewriter *rewriter, const td_node *old, staging *stages) {
  *stages = (staging){rewriter, rewriter->graph, old->bodies[0], .source = old->operands[0],
                      .initial = old->operands[1]};
  if (!td_combines_freely(old, &stages->op) || td_type_elements(&stages->source->type) == 0 ||
      td_type_elements(old->result_types) == 0)
    return false;
  stages->neutral = td_build_neutral(stages->graph, stages->op, stages->initial);
  return true;
}

static int64_t elements_between(const td_type *type, int64_t first_axis, int64_t end_axis) {
  int64_t elements = 1;
  for (int64_t axis = first_axis; axis < end_axis; axis++)
    elements *= type->dims[axis];
  return elements;
}

/* The shape [outer, middle, inner], in which the middle stands for some neighbouring axes. */
static td_type around_axes(const td_type *type, int64_t first, int64_t end) {
  return (td_type){.rank = 3,
                   .dims = {elements_between(type, 0, first), elements_between(type, first, end),
                            elements_between(type, end, type->rank)}};
}

static td_node *pool(const staging *stages, td_node *x, td_node *initial,
                     const td_window_axis *window) {
  return td_restate(stages->rewriter,
                    td_build_window(stages->graph, &x, &initial, 1, window, stages->body), 0);
}

/* ---- Reductions ------------------------------------------------------------------------------ */

static td_node *reduce(const staging *stages, td_node *x, td_node *initial, const td_axes *axes) {
  return td_restate(stages->rewriter,
                    td_build_reduce(stages->graph, &x, &initial, 1, axes, stages->body), 0);
}

static td_node *reduce_middle(const staging *stages, td_node *x, td_node *initial,
                              const td_type *shape) {
  return reduce(stages, td_build_reshape(stages->graph, x, shape), initial, &(td_axes){1, {1}});
}

/* Reduced axes that have no other between them, except of size 1. */
typedef struct {
  int64_t first, end;
} axis_run;

static size_t find_runs(const td_type *type, const td_axes *reduced, axis_run *runs) {
  size_t count = 0;
  bool is_open = false;
  for (int axis = 0; axis < type->rank; axis++) {
    if (type->dims[axis] == 1)
      continue;
    bool is_reduced = td_has_axis(reduced, axis);
    if (is_reduced && !is_open)
      runs[count++].first = axis;
    if (is_reduced)
      runs[count - 1].end = axis + 1;
    is_open = is_reduced;
  }
  return count;
}

/* That saves transposing the source to bring the runs together. */
static td_node *reduce_run_first(const staging *stages, const td_axes *reduced, axis_run run) {
  td_axes now = {0}, later = {0};
  for (int64_t i = 0; i < reduced->count; i++) {
    int64_t axis = reduced->at[i];
    if (axis >= run.first && axis < run.end)
      td_push_axis(&now, axis);
    else
      td_push_axis(&later, axis - now.count);
  }
  return reduce(stages, reduce(stages, stages->source, stages->neutral, &now), stages->initial,
                &later);
}

/* How many rows to lay side by side: a divisor of their number, if one is near. */
static int64_t choose_fold(int64_t rows, int64_t columns) {
  int64_t least = (int64_t)td_max(td_divide_up(FOLDED_COLUMNS, (size_t)columns),
                                  td_divide_up((size_t)rows, FOLDED_ROWS));
  for (int64_t fold = least; fold < least + FOLDED_COLUMNS && fold <= 2 * least; fold++)
    if (rows % fold == 0)
      return fold;
  return least;
}

/* Tall matrices are first reduced as wider ones, which fill vectors and have work for threads. */
static td_node *reduce_folded(const staging *stages, const td_type *shape) {
  td_graph *graph = stages->graph;
  int64_t outer = shape->dims[0], rows = shape->dims[1], columns = shape->dims[2];
  int64_t fold = choose_fold(rows, columns), whole = rows - rows % fold;
  td_node *x = td_build_reshape(graph, stages->source, shape);
  td_node *wide =
      reduce_middle(stages, td_build_slice_axis(graph, x, 1, 0, whole), stages->neutral,
                    &(td_type){.rank = 3, .dims = {outer, rows / fold, fold * columns}});
  td_node *parts[] = {
      td_build_reshape(graph, wide, &(td_type){.rank = 3, .dims = {outer, fold, columns}}),
      td_build_slice_axis(graph, x, 1, whole, rows)};
  return reduce(stages, td_build_concatenate(graph, parts, 2, 1), stages->initial,
                &(td_axes){1, {1}});
}

static bool gains_from_folding(const td_type *shape) {
  int64_t rows = shape->dims[1], columns = shape->dims[2];
  return columns > 1 &&
         (rows > WORTH_FOLDING || (columns < FEW_COLUMNS && rows * columns >= WORTH_FOLDING));
}

/* The layout pass would make short rows of a small matrix's columns. As a pool, the reduction has
 * the outer axis for its channels instead. */
static bool is_many_small_matrices(const td_type *shape) {
  return shape->dims[0] >= FEW_COLUMNS && shape->dims[1] < LONG_ROW && shape->dims[2] > 1 &&
         shape->dims[2] < ENOUGH_CHANNELS;
}

static td_node *reduce_as_pool(const staging *stages, const td_type *shape) {
  td_window_axis window[] = {td_trivial_window, td_trivial_window, td_trivial_window};
  window[1].size = shape->dims[1];
  return pool(stages, td_build_reshape(stages->graph, stages->source, shape), stages->initial,
              window);
}

td_node *td_reduce_in_stages(td_rewriter *rewriter, td_node *node) {
  const td_node *old = node->operands[0];
  const td_type *type = &old->operands[0]->type;
  staging stages;
  axis_run runs[TD_MAX_RANK];
  size_t count = find_runs(type, old->axes, runs);
  if (count == 0 || !open_staging(rewriter, old, &stages))
    return NULL;
  td_type last = around_axes(type, runs[count - 1].first, runs[count - 1].end);
  if (count > 1) {
    bool has_long_rows = last.dims[2] == 1 && last.dims[1] >= LONG_ROW;
    return reduce_run_first(&stages, old->axes, runs[has_long_rows ? count - 1 : 0]);
  }
  if (is_many_small_matrices(&last))
    return td_build_reshape(stages.graph, reduce_as_pool(&stages, &last), &node->type);
  if (!gains_from_folding(&last))
    return NULL;
  return td_build_reshape(stages.graph, reduce_folded(&stages, &last), &node->type);
}

/* ---- Pools ----------------------------------------------------------------------------------- */

static bool has_long_overlap(const td_node *old, int64_t axis) {
  const td_window_axis *window = &old->window[axis];
  return old->result_types->dims[axis] > 1 && window->size / LONG_OVERLAP >= window->stride;
}

/* Without channels a pool runs along its last axis, which takes vectors only at a stride of 1. */
static bool would_fill_no_vector(const td_node *old, int64_t last_axis) {
  const td_type *type = old->result_types;
  for (int axis = 0; axis < type->rank; axis++)
    if (td_window_is_trivial(&old->window[axis]) && type->dims[axis] >= ENOUGH_CHANNELS)
      return false;
  return elements_between(type, last_axis + 1, type->rank) < ENOUGH_CHANNELS &&
         (old->window[last_axis].stride > 1 || type->dims[last_axis] == 1);
}

/* Compares the taps for each result, with and without a stage of its own for the first axis. */
static bool gains_from_separating(const td_node *old, const td_axes *windowed) {
  double first_taps = (double)old->window[windowed->at[0]].size, later_taps = 1, later_shrink = 1;
  for (int64_t i = 0; i < windowed->count; i++) {
    int64_t axis = windowed->at[i];
    if (has_long_overlap(old, axis))
      return true;
    if (i == 0)
      continue;
    later_taps *= (double)old->window[axis].size;
    later_shrink *=
        (double)old->operands[0]->type.dims[axis] / (double)old->result_types->dims[axis];
  }
  double separated = later_shrink * (first_taps + TAPS_PER_PASS) + later_taps;
  return 1.5 * separated < first_taps * later_taps;
}

static td_node *pool_axis_first(const staging *stages, const td_node *old, int64_t axis,
                                bool merges_later_axes) {
  td_type shape = stages->source->type;
  td_node *initial = td_can_skip_padding(old, stages->op) ? stages->initial : stages->neutral;
  td_window_axis first[TD_MAX_RANK], later[TD_MAX_RANK];
  for (int other = 0; other < shape.rank; other++) {
    first[other] = other == axis ? old->window[other] : td_trivial_window;
    later[other] = other == axis ? td_trivial_window : old->window[other];
  }
  td_type merged = shape;
  if (merges_later_axes) {
    merged.rank = (int)axis + 2;
    merged.dims[axis + 1] = elements_between(&shape, axis + 1, shape.rank);
  }
  td_node *x =
      pool(stages, td_build_reshape(stages->graph, stages->source, &merged), initial, first);
  shape.dims[axis] = old->result_types->dims[axis];
  return pool(stages, td_build_reshape(stages->graph, x, &shape), stages->initial, later);
}

/* Each window is a row of a view, to be reduced. */
static td_node *reduce_frames(const staging *stages, const td_node *old, int64_t axis) {
  td_window_axis window[TD_MAX_RANK];
  td_node *x = td_pad_for_window(stages->graph, old, 0, window);
  if (!x)
    return NULL;
  td_type shape = around_axes(&x->type, axis, axis + 1);
  int64_t inner = shape.dims[2], count = old->result_types->dims[axis], size = window[axis].size;
  td_type frames = {.rank = 4, .dims = {shape.dims[0], count, inner, size}};
  td_view view = {.strides = {shape.dims[1] * inner, count > 1 ? window[axis].stride * inner : 0, 1,
                              size > 1 ? window[axis].dilation * inner : 0}};
  td_node *totals = reduce(stages, td_build_view(stages->graph, x, &frames, &view), stages->initial,
                           &(td_axes){1, {3}});
  return td_build_reshape(stages->graph, totals, old->result_types);
}

td_node *td_pool_in_stages(td_rewriter *rewriter, td_node *node) {
  const td_node *old = node->operands[0];
  staging stages;
  td_axes windowed = {0};
  for (int axis = 0; axis < node->type.rank; axis++)
    if (!td_window_is_trivial(&old->window[axis]))
      td_push_axis(&windowed, axis);
  if (windowed.count == 0 || !open_staging(rewriter, old, &stages))
    return NULL;
  if (!td_is_pool(old, stages.op)) {
    td_window_axis unpadded[TD_MAX_RANK];
    td_node *padded = td_pad_for_window(stages.graph, old, 0, unpadded);
    return padded ? pool(&stages, padded, stages.initial, unpadded) : NULL;
  }
  if (td_type_elements(&stages.source->type) <= SMALL_SOURCE)
    return NULL;
  int64_t first = windowed.at[0];
  bool is_narrow = would_fill_no_vector(old, windowed.at[windowed.count - 1]);
  if (windowed.count > 1) {
    bool separates = is_narrow || gains_from_separating(old, &windowed);
    return separates ? pool_axis_first(&stages, old, first, is_narrow) : NULL;
  }
  if (has_long_overlap(old, first))
    return td_combine_elementwise(rewriter, node);
  return is_narrow ? reduce_frames(&stages, old, first) : NULL;
}
