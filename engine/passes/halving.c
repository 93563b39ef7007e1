/* Reductions, windows and scans with any combiner, as that combiner applied to slices of their
 * sources. Those become vector programs.
 *
 * A few terms are combined one after another. So are more, by the accumulate step, if there are
 * enough lines to fill its lanes. Either way the answer is that of a fold from the left. The terms
 * of a few long lines are combined in pairs of neighbours, then in pairs of those, and so on. That
 * keeps them in their order, but needs an associative combiner.
 */
#include "engine/graph/intern.h"
#include "engine/graph/window.h"
#include "engine/passes/laws.h"
#include "engine/passes/reductions.h"

enum {
  FEW_TERMS = 16,
  SMALL_WINDOW = 64, /* terms, for which a vector program is quicker than the accumulate step */
  LONG_LINE = 128,   /* terms */
  MANY_LINES = 16,   /* enough to fill a vector */
  ENOUGH_LANES = 32, /* to repay a call of a kernel */
};

typedef enum { IN_TURN, BY_HALVING, BY_HALVING_IF_FINITE, BY_ACCUMULATING } method;

static method choose_method(const td_combiner *combiner, const td_node *reduction, double terms,
                            size_t lines) {
  td_scalar_op op;
  if (terms <= FEW_TERMS)
    return IN_TURN;
  if (td_combines_freely(reduction, &op))
    return BY_HALVING;
  if (terms <= SMALL_WINDOW && reduction->kind == TD_NODE_WINDOW)
    return IN_TURN;
  if (terms <= LONG_LINE || lines >= ENOUGH_LANES)
    return BY_ACCUMULATING;
  static const method methods[] = {[TD_NOT_ASSOCIATIVE] = BY_ACCUMULATING,
                                   [TD_ASSOCIATIVE_IF_FINITE] = BY_HALVING_IF_FINITE,
                                   [TD_ASSOCIATIVE] = BY_HALVING};
  return methods[td_test_associativity(combiner)];
}

/* ---- Tuples ---------------------------------------------------------------------------------- */

/* Evenly spaced positions along an axis. */
typedef struct {
  int64_t first, count, step;
} positions;

static td_tuple take(const td_combiner *combiner, td_tuple x, int axis, positions taken) {
  for (size_t i = 0; i < combiner->count && x.at[i]; i++) {
    int64_t starts[TD_MAX_RANK] = {0}, steps[TD_MAX_RANK];
    td_type limits = x.at[i]->type;
    for (int other = 0; other < limits.rank; other++)
      steps[other] = 1;
    starts[axis] = taken.first;
    steps[axis] = taken.count > 1 ? taken.step : 1;
    limits.dims[axis] = taken.first + (taken.count - 1) * taken.step + 1;
    x.at[i] = td_build_slice(combiner->graph, x.at[i], starts, limits.dims, steps);
  }
  return x;
}

static td_tuple initial_like(const td_combiner *combiner, td_tuple model) {
  td_tuple spread = {0};
  for (size_t i = 0; i < combiner->count && model.at[0]; i++)
    spread.at[i] =
        td_build_broadcast(combiner->graph, combiner->initial.at[i], &model.at[0]->type, NULL);
  return spread;
}

static td_tuple after_initial(const td_combiner *combiner, td_tuple x) {
  return td_combine(combiner, initial_like(combiner, x), x);
}

static td_tuple pad_with_initial(const td_combiner *combiner, td_tuple x, int axis, int64_t low,
                                 int64_t high) {
  td_padding padding = {0};
  padding.low[axis] = low;
  padding.high[axis] = high;
  for (size_t i = 0; i < combiner->count; i++)
    x.at[i] = td_build_pad(combiner->graph, x.at[i], combiner->initial.at[i], &padding);
  return x;
}

/* ---- Lines ----------------------------------------------------------------------------------- */

/* The sources as matrices. Vector programs run along rows, so the lines that are combined are the
 * columns if there are enough of them. */
typedef struct {
  int64_t order[TD_MAX_RANK]; /* of the sources' axes */
  td_type transposed, matrix;
  int axis; /* of the matrix, along which lines run */
  int64_t length;
} line_layout;

static line_layout lay_out_lines(const td_type *type, const td_axes *along) {
  line_layout lines = {.transposed = *type, .matrix.rank = 2, .length = 1};
  for (int64_t i = 0; i < along->count; i++)
    lines.length *= type->dims[along->at[i]];
  int64_t count = (int64_t)td_type_elements(type) / lines.length;
  lines.axis = count < MANY_LINES;
  lines.matrix.dims[lines.axis] = lines.length;
  lines.matrix.dims[!lines.axis] = count;
  int64_t combined = lines.axis ? type->rank - along->count : 0;
  int64_t kept = lines.axis ? 0 : along->count;
  for (int axis = 0; axis < type->rank; axis++) {
    int64_t place = td_has_axis(along, axis) ? combined++ : kept++;
    lines.order[place] = axis;
    lines.transposed.dims[place] = type->dims[axis];
  }
  return lines;
}

static td_tuple to_lines(const td_combiner *combiner, const line_layout *lines, td_tuple x) {
  for (size_t i = 0; i < combiner->count; i++)
    x.at[i] = td_build_reshape(combiner->graph,
                               td_build_transpose(combiner->graph, x.at[i], lines->order),
                               &lines->matrix);
  return x;
}

static td_node *from_lines(td_graph *graph, const line_layout *lines, td_node *x) {
  int64_t inverse[TD_MAX_RANK];
  for (int place = 0; place < lines->transposed.rank; place++)
    inverse[lines->order[place]] = place;
  return td_build_transpose(graph, td_build_reshape(graph, x, &lines->transposed), inverse);
}

/* ---- Windows without padding. A reduction is one that has a single position. ----------------- */

static td_tuple take_tap(const td_combiner *combiner, td_tuple x, int axis,
                         const td_window_axis *window, int64_t count, int64_t tap) {
  return take(combiner, x, axis, (positions){tap * window->dilation, count, window->stride});
}

static td_tuple slide_in_turn(const td_combiner *combiner, td_tuple x, const td_window_axis *window,
                              const td_type *shape) {
  int64_t sizes[TD_MAX_RANK], tap[TD_MAX_RANK] = {0};
  for (int axis = 0; axis < shape->rank; axis++)
    sizes[axis] = window[axis].size;
  td_tuple total = {0};
  do {
    td_tuple term = x;
    for (int axis = 0; axis < shape->rank; axis++)
      term = take_tap(combiner, term, axis, &window[axis], shape->dims[axis], tap[axis]);
    total = total.at[0] ? td_combine(combiner, total, term) : after_initial(combiner, term);
  } while (td_next_index(shape->rank, sizes, tap));
  return total;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return a % b ? greatest_common_divisor(b, a % b) : b;
}

/* A window over x is one of half the size over pairs of x's neighbours, which overlapping windows
 * share. An odd last tap waits in `tail`. count is the window's positions. */
static td_tuple halve_window(const td_combiner *combiner, td_tuple x, int axis,
                             td_window_axis window, int64_t count) {
  td_tuple tail = {0};
  window.stride = count > 1 ? window.stride : 0;
  while (window.size > 1) {
    if (window.size % 2) {
      window.size--;
      td_tuple last = take_tap(combiner, x, axis, &window, count, window.size);
      tail = tail.at[0] ? td_combine(combiner, last, tail) : last;
    }
    int64_t step = greatest_common_divisor(window.stride, 2 * window.dilation);
    int64_t pairs = ((count - 1) * window.stride + (window.size - 2) * window.dilation) / step + 1;
    x = td_combine(combiner, take(combiner, x, axis, (positions){0, pairs, step}),
                   take(combiner, x, axis, (positions){window.dilation, pairs, step}));
    window.size /= 2;
    window.stride /= step;
    window.dilation = 2 * window.dilation / step;
  }
  x = take_tap(combiner, x, axis, &window, count, 0);
  return tail.at[0] ? td_combine(combiner, x, tail) : x;
}

/* The last axis goes first, which keeps the taps in row-major order. */
static td_tuple slide(const td_combiner *combiner, method how, td_tuple x,
                      const td_window_axis *window, const td_type *shape) {
  if (how == IN_TURN)
    return slide_in_turn(combiner, x, window, shape);
  for (int axis = shape->rank - 1; axis >= 0; axis--)
    x = halve_window(combiner, x, axis, window[axis], shape->dims[axis]);
  return after_initial(combiner, x);
}

td_node *td_pad_for_window(td_graph *graph, const td_node *node, size_t source,
                           td_window_axis unpadded[TD_MAX_RANK]) {
  enum { MOST_GROWTH = 8, SMALL = 4096 };
  td_node *x = node->operands[source];
  td_padding padding = {0};
  double elements = 1;
  for (int axis = 0; axis < x->type.rank; axis++) {
    const td_window_axis *window = &node->window[axis];
    padding.low[axis] = window->pad_low;
    padding.high[axis] = window->pad_high;
    padding.interior[axis] = window->input_dilation - 1;
    unpadded[axis] = (td_window_axis){window->size, window->stride, window->dilation, 1, 0, 0};
    elements *= (double)(x->type.dims[axis] - 1) * (double)window->input_dilation + 1 +
                (double)window->pad_low + (double)window->pad_high;
  }
  double own = (double)(td_type_elements(&x->type) + td_type_elements(node->result_types));
  if (elements > MOST_GROWTH * own + SMALL)
    return NULL;
  return td_build_pad(graph, x, node->operands[node->result_count + source], &padding);
}

/* The sources of a WINDOW with their padding written out. They are NULL if that is too large. */
static td_tuple pad_sources(const td_combiner *combiner, const td_node *old,
                            td_window_axis unpadded[TD_MAX_RANK]) {
  td_tuple padded = {0};
  for (size_t i = 0; i < combiner->count; i++)
    padded.at[i] = td_pad_for_window(combiner->graph, old, i, unpadded);
  return padded;
}

static td_tuple slide_windows(const td_combiner *combiner, const td_node *old, method how) {
  td_window_axis window[TD_MAX_RANK] = {0};
  td_tuple padded = pad_sources(combiner, old, window);
  return padded.at[0] ? slide(combiner, how, padded, window, old->result_types) : padded;
}

static td_tuple reduce_lines(const td_combiner *combiner, const td_node *old, method how) {
  line_layout lines = lay_out_lines(&old->operands[0]->type, old->axes);
  td_window_axis window[] = {td_trivial_window, td_trivial_window};
  window[lines.axis].size = lines.length;
  td_type shape = lines.matrix;
  shape.dims[lines.axis] = 1;
  td_tuple x = slide(combiner, how, to_lines(combiner, &lines, combiner->sources), window, &shape);
  for (size_t i = 0; i < combiner->count; i++)
    x.at[i] = td_build_reshape(combiner->graph, x.at[i], old->result_types);
  return x;
}

/* ---- Scans of the lines of a matrix ---------------------------------------------------------- */

static td_tuple scan_in_turn(const td_combiner *combiner, td_tuple x, int axis, int64_t length) {
  td_node *parts[TD_MOST_COMBINED][FEW_TERMS];
  td_tuple total = {0};
  for (int64_t position = 0; position < length; position++) {
    td_tuple term = take(combiner, x, axis, (positions){position, 1, 1});
    total = position ? td_combine(combiner, total, term) : after_initial(combiner, term);
    for (size_t i = 0; i < combiner->count; i++)
      parts[i][position] = total.at[i];
  }
  for (size_t i = 0; i < combiner->count; i++)
    x.at[i] = td_build_concatenate(combiner->graph, parts[i], (size_t)length, axis);
  return x;
}

/* Brent and Kung's scan, which combines twice for each element. The scan of the pairs gives the
 * results at odd positions, and each of the others is one step on from one of those. */
static td_tuple scan_by_halving(const td_combiner *combiner, td_tuple x, int axis, int64_t length) {
  if (length == 1)
    return after_initial(combiner, x);
  int64_t half = length / 2, extra = length % 2;
  td_tuple pairs = td_combine(combiner, take(combiner, x, axis, (positions){0, half, 2}),
                              take(combiner, x, axis, (positions){1, half, 2}));
  td_tuple odd = scan_by_halving(combiner, pairs, axis, half);
  td_tuple even = td_combine(combiner, pad_with_initial(combiner, odd, axis, 1, extra - 1),
                             take(combiner, x, axis, (positions){0, half + extra, 2}));
  odd = pad_with_initial(combiner, odd, axis, 0, extra);
  for (size_t i = 0; i < combiner->count; i++)
    x.at[i] = td_build_interleaved(combiner->graph, (td_node *[]){even.at[i], odd.at[i]}, 2, axis);
  return take(combiner, x, axis, (positions){0, length, 1});
}

static td_tuple scan_lines(const td_combiner *combiner, const td_node *old, method how) {
  td_graph *graph = combiner->graph;
  td_axes along = {1, {old->scan->axis}};
  td_axes reversed = old->scan->reverse ? along : (td_axes){0};
  line_layout lines = lay_out_lines(old->result_types, &along);
  td_tuple x = {0};
  for (size_t i = 0; i < combiner->count; i++)
    x.at[i] = td_build_reverse(graph, combiner->sources.at[i], &reversed);
  x = to_lines(combiner, &lines, x);
  x = how == IN_TURN ? scan_in_turn(combiner, x, lines.axis, lines.length)
                     : scan_by_halving(combiner, x, lines.axis, lines.length);
  for (size_t i = 0; i < combiner->count; i++)
    x.at[i] = td_build_reverse(graph, from_lines(graph, &lines, x.at[i]), &reversed);
  return x;
}

/* ---- All three kinds ------------------------------------------------------------------------- */

/* Each of these functions gives a tuple of NULL for a window whose padding is too large. */
static td_tuple combine_slices(const td_combiner *combiner, const td_node *old, method how) {
  if (old->kind == TD_NODE_REDUCE)
    return reduce_lines(combiner, old, how);
  return old->kind == TD_NODE_SCAN ? scan_lines(combiner, old, how)
                                   : slide_windows(combiner, old, how);
}

/* The same reduction, in the combiner's graph and without padding. */
static td_tuple accumulate(const td_combiner *combiner, const td_node *old) {
  td_graph *graph = combiner->graph;
  td_node *copy = td_clone_node(graph, old, old->operands);
  if (copy && old->kind == TD_NODE_WINDOW) {
    td_window_axis window[TD_MAX_RANK];
    td_tuple padded = pad_sources(combiner, old, window);
    if (!padded.at[0])
      return padded;
    copy = td_build_window(graph, padded.at, combiner->initial.at, combiner->count, window,
                           copy->bodies[0]);
  }
  td_tuple results = {0};
  for (size_t i = 0; i < combiner->count; i++)
    results.at[i] = td_build_result(graph, copy, i);
  return results;
}

static td_node *are_all_finite(const td_combiner *combiner) {
  td_graph *graph = combiner->graph;
  td_node *all = td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, 1);
  for (size_t i = 0; i < combiner->count; i++) {
    td_node *x = combiner->sources.at[i];
    if (!td_may_hold_nan(x))
      continue;
    td_node *is_finite =
        td_build_unary(graph, TD_OP_IS_FINITE, td_build_unary(graph, TD_OP_ABS, x));
    td_type flat = {.rank = 1, .dims = {(int64_t)td_type_elements(&x->type)}};
    td_node *in_source = td_build_reduce_with(
        graph, TD_OP_AND, td_build_reshape(graph, is_finite, &flat), &(td_axes){1, {0}});
    all = td_build_binary(graph, TD_OP_AND, all, in_source);
  }
  return all;
}

/* Each run looks at its sources, and takes one of two branches. */
static td_tuple halve_if_finite(const td_combiner *combiner, const td_node *old) {
  td_graph *graph = combiner->graph;
  td_graph *branches[2];
  td_tuple results;
  for (size_t is_finite = 0; is_finite < 2; is_finite++) {
    td_combiner inner = *combiner;
    inner.graph = branches[is_finite] = td_build_body(graph);
    if (!inner.graph)
      return (td_tuple){0};
    results = is_finite ? combine_slices(&inner, old, BY_HALVING) : accumulate(&inner, old);
    if (!results.at[0])
      return results;
    for (size_t i = 0; i < combiner->count; i++)
      td_graph_add_result(inner.graph, results.at[i]);
  }
  td_node *index = td_build_convert(graph, are_all_finite(combiner), TD_I32);
  td_node *choice = td_build_case(graph, index, branches, 2);
  for (size_t i = 0; i < combiner->count; i++)
    results.at[i] = td_build_result(graph, choice, i);
  return results;
}

static size_t count_lines(const td_node *old) {
  size_t results = td_type_elements(old->result_types);
  return old->kind == TD_NODE_SCAN ? results / (size_t)old->result_types->dims[old->scan->axis]
                                   : results;
}

td_node *td_combine_elementwise(td_rewriter *rewriter, td_node *node) {
  const td_node *old = node->operands[0];
  td_combiner combiner;
  if (!td_read_combiner(rewriter->graph, old, &combiner))
    return NULL;
  method how = choose_method(&combiner, old, td_count_terms(old), count_lines(old));
  if (how == BY_ACCUMULATING)
    return accumulate(&combiner, old).at[*node->index];
  if (how == BY_HALVING_IF_FINITE)
    return halve_if_finite(&combiner, old).at[*node->index];
  return combine_slices(&combiner, old, how).at[*node->index];
}
