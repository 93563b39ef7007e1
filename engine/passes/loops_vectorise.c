/* Much of a scan's body does not depend on what is carried, but only on the counter and on the rows
 * that it selects: random numbers, or a function of the input. Such a node is computed ahead of the
 * loop for all iterations at once, as a *series* with a leading axis of iterations, and the body
 * reads its row of that. The node's users then qualify in turn. */
#include "engine/graph/intern.h"
#include "engine/graph/view.h"
#include "engine/passes/loops.h"

enum {
  LARGEST_ROW = 512,         /* in elements; a larger one fills the vector kernels as it is */
  LARGEST_SERIES = 16 << 20, /* in bytes */
  DEEPEST_INDEX = 5          /* in ops */
};

static td_type series_type(const td_rewriter *rewriter, const td_type *row) {
  td_type type = {row->dtype, row->rank + 1, {rewriter->counting.iterations}};
  for (int axis = 0; axis < row->rank; axis++)
    type.dims[axis + 1] = row->dims[axis];
  return type;
}

static bool fits_in_series(const td_rewriter *rewriter, const td_type *row) {
  size_t elements = td_type_elements(row);
  return row->rank < TD_MAX_RANK && elements > 0 && elements <= LARGEST_ROW &&
         (size_t)rewriter->counting.iterations <= LARGEST_SERIES / td_type_bytes(row);
}

/* The series whose first row is this view of source, and whose others follow at a stride. */
static td_node *build_series(td_rewriter *rewriter, td_node *source, const td_type *row,
                             const td_view *first, int64_t stride) {
  td_type type = series_type(rewriter, row);
  td_view view = {first->offset, {stride}};
  for (int axis = 0; axis < row->rank; axis++)
    view.strides[axis + 1] = first->strides[axis];
  return td_build_view(rewriter->graph->parent, source, &type, &view);
}

/* ---- Indices --------------------------------------------------------------------------------- */

/* Whether x is a little arithmetic on the counter and constants. */
static bool is_index(const td_rewriter *rewriter, const td_node *x, int depth) {
  if (x == rewriter->counting.counter || td_splat_element(x))
    return x->type.rank == 0;
  if (depth == 0 || x->kind != TD_NODE_ELEMENTWISE || !td_dtype_is(x->type.dtype, TD_BITS))
    return false;
  for (size_t i = 0; i < x->operand_count; i++)
    if (!is_index(rewriter, x->operands[i], depth - 1))
      return false;
  return true;
}

/* An index as first + step * iteration. */
typedef struct {
  int64_t first, step;
} progression;

static int64_t last_of(const td_rewriter *rewriter, progression p) {
  return p.first + p.step * (rewriter->counting.iterations - 1);
}

static bool stays_within(const td_rewriter *rewriter, progression p, int64_t low, int64_t high) {
  int64_t last = last_of(rewriter, p);
  return p.first >= low && p.first <= high && last >= low && last <= high;
}

static bool find_progression(const td_rewriter *rewriter, const td_node *index, progression *found);

static bool find_arithmetic(const td_rewriter *rewriter, const td_node *index, progression *found) {
  progression a, b;
  if (index->op == TD_OP_CONVERT)
    return find_progression(rewriter, index->operands[0], found);
  if (index->operand_count != 2 || !find_progression(rewriter, index->operands[0], &a) ||
      !find_progression(rewriter, index->operands[1], &b))
    return false;
  if (index->op == TD_OP_ADD)
    *found = (progression){a.first + b.first, a.step + b.step};
  else if (index->op == TD_OP_SUBTRACT)
    *found = (progression){a.first - b.first, a.step - b.step};
  else if (index->op == TD_OP_MULTIPLY && (!a.step || !b.step))
    *found = (progression){a.first * b.first, a.step * b.first + b.step * a.first};
  else
    return false;
  return true;
}

/* Values must fit both their type and 30 bits, so that nothing wraps there or overflows here. */
static bool find_progression(const td_rewriter *rewriter, const td_node *index,
                             progression *found) {
  td_dtype dtype = index->type.dtype;
  if (!td_dtype_is(dtype, TD_INTEGER))
    return false;
  if (index == rewriter->counting.counter)
    *found = (progression){rewriter->counting.first, 1};
  else if (td_splat_element(index))
    *found = (progression){td_load_integer(dtype, td_splat_element(index)), 0};
  else if (!find_arithmetic(rewriter, index, found))
    return false;
  int64_t highest = (int64_t)td_min(td_dtype_highest(dtype), INT32_MAX / 2);
  return stays_within(rewriter, *found, td_dtype_is(dtype, TD_SIGNED) ? -highest : 0, highest);
}

/* a < b is a - b < 0, and that difference is a progression too. So a test that comes out alike in
 * the first and the last iteration does so in all. */
static td_node *decide_order(td_rewriter *rewriter, const td_node *test) {
  progression a, b;
  if (!is_index(rewriter, test, DEEPEST_INDEX) ||
      !find_progression(rewriter, test->operands[0], &a) ||
      !find_progression(rewriter, test->operands[1], &b))
    return NULL;
  int64_t bound = test->op == TD_OP_LE || test->op == TD_OP_GT; /* a <= b is a - b < 1 */
  bool is_below = a.first - b.first < bound;
  if (is_below != (last_of(rewriter, a) - last_of(rewriter, b) < bound))
    return NULL;
  bool asks_if_below = test->op == TD_OP_LT || test->op == TD_OP_LE;
  return td_build_integer(rewriter->graph, &test->type, is_below == asks_if_below);
}

/* JAX wraps an index around by i < 0 ? i + n : i, and a scatter tests it against its bounds. Once
 * those tests are decided, simplifying their users leaves the plain index. */
td_node *td_fold_counter_test(td_rewriter *rewriter, td_node *node) {
  td_scalar_op op = node->op;
  if (!rewriter->counting.counter)
    return NULL;
  if (op == TD_OP_LT || op == TD_OP_LE || op == TD_OP_GT || op == TD_OP_GE)
    return decide_order(rewriter, node);
  td_node *simpler = op == TD_OP_SELECT || op == TD_OP_AND ? td_simplify(rewriter, node) : node;
  return simpler == node ? NULL : simpler;
}

/* ---- Series ---------------------------------------------------------------------------------- */

static td_node *series_of(td_rewriter *rewriter, td_node *x);

static td_node *series_of_slice(td_rewriter *rewriter, const td_node *slice) {
  td_node *source = td_seen_from_outside(rewriter->graph, slice->operands[0]);
  if (!source)
    return NULL;
  td_view first = td_view_in_order(&source->type);
  int64_t stride = 0;
  for (int axis = 0; axis < slice->type.rank; axis++) {
    progression start;
    const td_node *index = slice->operands[1 + axis];
    if (!is_index(rewriter, index, DEEPEST_INDEX) || !find_progression(rewriter, index, &start) ||
        !stays_within(rewriter, start, 0, source->type.dims[axis] - slice->type.dims[axis]))
      return NULL;
    first.offset += start.first * first.strides[axis];
    stride += start.step * first.strides[axis];
  }
  return build_series(rewriter, source, &slice->type, &first, stride);
}

static td_node *series_of_counter(td_rewriter *rewriter) {
  td_graph *outer = rewriter->graph->parent;
  td_type type = series_type(rewriter, &rewriter->counting.counter->type);
  return td_build_binary(outer, TD_OP_ADD, td_build_iota(outer, &type, 0),
                         td_build_integer(outer, &type, rewriter->counting.first));
}

static td_node *series_of_elementwise(td_rewriter *rewriter, const td_node *node) {
  td_node *operands[3] = {0};
  for (size_t i = 0; i < node->operand_count; i++) {
    operands[i] = series_of(rewriter, node->operands[i]);
    if (!operands[i])
      return NULL;
  }
  td_rewriter outer = {.graph = rewriter->graph->parent, .kernels = rewriter->kernels};
  return td_simplify(&outer,
                     td_build_elementwise(outer.graph, node->op, operands, node->type.dtype));
}

/* NULL if x depends on what is carried, or has no series for another reason. */
static td_node *series_of(td_rewriter *rewriter, td_node *x) {
  if (!fits_in_series(rewriter, &x->type))
    return NULL;
  td_node *invariant = td_seen_from_outside(rewriter->graph, x);
  if (invariant) {
    td_view whole = td_view_in_order(&x->type);
    return build_series(rewriter, invariant, &x->type, &whole, 0);
  }
  if (x == rewriter->counting.counter)
    return series_of_counter(rewriter);
  if (x->kind == TD_NODE_DYNAMIC_SLICE)
    return series_of_slice(rewriter, x);
  if (x->kind != TD_NODE_VIEW)
    return is_index(rewriter, x, DEEPEST_INDEX) ? series_of_elementwise(rewriter, x) : NULL;
  td_node *source = series_of(rewriter, x->operands[0]);
  return source ? build_series(rewriter, source, &x->type, x->view,
                               (int64_t)td_type_elements(&x->operands[0]->type))
                : NULL;
}

/* The same node on series, for a kind whose first `count` operands vary. model is a copy of the
 * node, whose axes the caller has moved up by one. */
static td_node *clone_on_series(td_rewriter *rewriter, const td_node *model, size_t count) {
  td_graph *body = rewriter->graph;
  td_node **operands = td_build_alloc(body, model->operand_count, sizeof(td_node *));
  for (size_t i = 0; operands && i < model->operand_count; i++) {
    td_node *x = model->operands[i];
    operands[i] = i < count ? series_of(rewriter, x) : td_seen_from_outside(body, x);
    if (!operands[i])
      return NULL;
  }
  return operands ? td_clone_node(body->parent, model, operands) : NULL;
}

static td_node *series_of_concatenation(td_rewriter *rewriter, const td_node *node) {
  td_node model = *node;
  model.type = series_type(rewriter, &node->type);
  model.axis = &(int64_t){*node->axis + 1};
  return clone_on_series(rewriter, &model, node->operand_count);
}

static td_node *series_of_reduction(td_rewriter *rewriter, const td_node *reduce, size_t result) {
  td_axes axes = *reduce->axes;
  for (int64_t i = 0; i < axes.count; i++)
    axes.at[i]++;
  td_node model = *reduce;
  model.type = series_type(rewriter, &reduce->type);
  model.result_types =
      td_types_of(rewriter->graph, reduce->operands, reduce->result_count, &model.type);
  model.axes = &axes;
  td_node *all =
      model.result_types ? clone_on_series(rewriter, &model, reduce->result_count) : NULL;
  return all ? td_build_result(rewriter->graph->parent, all, result) : NULL;
}

/* ---- The rules ------------------------------------------------------------------------------- */

static bool is_candidate(const td_rewriter *rewriter, const td_node *node) {
  return rewriter->counting.counter &&
         rewriter->counting.iterations > TD_MOST_UNROLLED_ITERATIONS &&
         node->graph == rewriter->graph && fits_in_series(rewriter, &node->type);
}

/* This iteration's row. series may be NULL. */
static td_node *read_row(td_rewriter *rewriter, td_node *series, const td_type *row) {
  if (!series)
    return NULL;
  td_graph *body = rewriter->graph;
  td_node *counter = rewriter->counting.counter;
  td_type rows = {.rank = 2, .dims = {series->type.dims[0], (int64_t)td_type_elements(row)}};
  td_node *first = td_build_integer(body, &counter->type, rewriter->counting.first);
  td_node *starts[] = {td_simplify(rewriter, td_build_binary(body, TD_OP_SUBTRACT, counter, first)),
                       td_build_integer(body, &counter->type, 0)};
  td_node *slice = td_build_dynamic_slice(body, td_build_reshape(body->parent, series, &rows),
                                          starts, (int64_t[]){1, rows.dims[1]});
  return td_build_reshape(body, slice, row);
}

td_node *td_vectorise_value(td_rewriter *rewriter, td_node *node) {
  if (!is_candidate(rewriter, node) || is_index(rewriter, node, DEEPEST_INDEX))
    return NULL;
  td_node *series = node->kind == TD_NODE_CONCATENATE ? series_of_concatenation(rewriter, node)
                                                      : series_of_elementwise(rewriter, node);
  return read_row(rewriter, series, &node->type);
}

td_node *td_vectorise_result(td_rewriter *rewriter, td_node *node) {
  const td_node *reduce = node->operands[0];
  if (reduce->kind != TD_NODE_REDUCE || reduce->bodies[0]->effects.count ||
      !is_candidate(rewriter, node))
    return NULL;
  return read_row(rewriter, series_of_reduction(rewriter, reduce, (size_t)*node->index),
                  &node->type);
}
