/* Choosing the form of a thin contraction, by how its operands lie in memory. */
#include "engine/graph/view.h"
#include "engine/runtime/steps/steps.h"
#include "engine/runtime/steps/thin_product.h"

/* Rough times, where that of a vector's multiplication is 1. */
enum { COPYING_AN_ELEMENT = 1, ADDING_UP_LANES = 3 };

enum {
  ANY_AXIS = -1,
  LONG_SUM = 64,
  MANY_ITEMS = 16, /* which repay working out their shuffles */
};

typedef struct {
  td_thin_form form;
  bool is_swapped;
  int row_axis, column_axis; /* of the result */
  int dense_axes[2];         /* of each operand */
} candidate;

static bool is_dense_along(td_node *x, int axis) {
  return axis == ANY_AXIS || x->type.dims[axis] == 1 || td_as_view(x).view.strides[axis] == 1;
}

/* Whether the result's axes from `first` on, with their terms, span at most so many elements of an
 * operand, forwards. The axes before them must go forwards too. */
static bool lies_within(const td_node *node, int operand, int first, size_t elements) {
  td_node *x = node->operands[operand];
  td_view view = td_as_view(x).view;
  int64_t span = 1;
  for (int axis = 0; axis < x->type.rank; axis++) {
    if (view.strides[axis] < 0)
      return false;
    if (axis >= first || axis == x->type.rank - 1 - operand)
      span += (x->type.dims[axis] - 1) * view.strides[axis];
  }
  return (size_t)span <= elements;
}

/* Items are whole matrices if those fit a vector, and else rows. */
static bool find_tiny_items(const td_node *node, size_t lanes, candidate *way) {
  int n = node->type.rank - 1, m = n - 1;
  const int64_t *dims = node->type.dims;
  if (node->operands[0]->type.dims[n] > TD_MOST_TINY_TERMS ||
      node->operands[1]->type.dtype != node->type.dtype)
    return false;
  for (int first = m; first <= n; first++) {
    size_t results = (size_t)(first == m ? dims[m] * dims[n] : dims[n]);
    size_t items = first == m ? td_type_elements(&node->type) / results : (size_t)dims[m];
    if (results <= lanes && items >= MANY_ITEMS && lies_within(node, 0, first, 2 * lanes) &&
        lies_within(node, 1, first, 2 * lanes)) {
      *way =
          (candidate){TD_THIN_TINY_ITEMS, false, first == m ? m : n + 1, n, {ANY_AXIS, ANY_AXIS}};
      return true;
    }
  }
  return false;
}

static double estimate(const td_node *node, size_t lanes, const candidate *way) {
  double results = (double)td_type_elements(&node->type);
  size_t terms = (size_t)node->operands[0]->type.dims[node->type.rank - 1];
  size_t columns = (size_t)node->type.dims[way->column_axis];
  double time = 0;
  if (way->form == TD_THIN_DOTS) {
    time = results * (double)(td_divide_up(terms, lanes) + ADDING_UP_LANES);
  } else {
    time = results / (double)columns * (double)td_divide_up(columns, lanes) * (double)(terms + 1);
    if (columns > 1 && td_view_in_order(&node->type).strides[way->column_axis] != 1)
      time += results * COPYING_AN_ELEMENT;
    /* A tile of one vector has too few sums to hide their latency. */
    if (columns <= lanes && terms >= LONG_SUM)
      time *= 2;
  }
  for (size_t i = 0; i < 2; i++) {
    td_node *x = node->operands[i];
    bool is_widened = i == way->is_swapped && x->type.dtype != node->type.dtype;
    if (!td_is_constant(x) && (is_widened || !is_dense_along(x, way->dense_axes[i])))
      time += (double)td_type_elements(&x->type) * COPYING_AN_ELEMENT;
  }
  return time;
}

static candidate choose(const td_node *node, size_t lanes) {
  int n = node->type.rank - 1, m = n - 1;
  bool is_tall = node->type.dims[m] > node->type.dims[n];
  const candidate ways[] = {
      {TD_THIN_SCALED_ROWS, false, m, n, {ANY_AXIS, n}},
      {TD_THIN_SCALED_ROWS, true, n, m, {m, ANY_AXIS}},
      {TD_THIN_DOTS, is_tall, is_tall ? n : m, is_tall ? m : n, {n, m}},
      {TD_THIN_COLUMNWISE, false, m, m - 1, {m - 1, m - 1}}, /* along the batch, if there is one */
      {TD_THIN_COLUMNWISE, true, n, m - 1, {m - 1, m - 1}},
  };
  const candidate *best = &ways[0];
  for (size_t i = 1; i < TD_COUNT_OF(ways); i++)
    if (ways[i].column_axis >= 0 && estimate(node, lanes, &ways[i]) < estimate(node, lanes, best))
      best = &ways[i];
  return *best;
}

/* Adds a step that converts x, ahead of the one that is being declared. */
static td_node *widen(td_planner *planner, td_node *x, td_dtype dtype) {
  td_node *wide = td_build_convert(planner->graph, x, dtype);
  if (!td_graph_ok(planner->graph, planner->err))
    return NULL;
  if (wide == x || td_plan_is_folded(planner, wide))
    return wide;
  td_buffers declared = td_plan_suspend(planner);
  td_group group = {.root = wide, .members = {.items = &wide, .count = 1}, .shape = &wide->type};
  bool planned = td_plan_map(planner, &group);
  planner->touched = declared;
  return planned ? wide : NULL;
}

/* Reads an operand where it lies, or else from a copy that is dense along the axis. */
static td_place read_dense_along(td_planner *planner, td_node *x, int axis) {
  if (is_dense_along(x, axis))
    return td_plan_read(planner, x);
  int last = x->type.rank - 1;
  int64_t order[TD_MAX_RANK];
  for (int i = 0; i <= last; i++)
    order[i] = i;
  order[axis] = last;
  order[last] = axis;
  td_node *swapped = td_build_transpose(planner->graph, x, order);
  if (!td_graph_ok(planner->graph, planner->err))
    return (td_place){0};
  td_place place = td_plan_read_rows(planner, swapped);
  td_view view = place.view;
  place.view.strides[axis] = view.strides[last];
  place.view.strides[last] = view.strides[axis];
  return place;
}

bool td_lay_out_thin_contraction(td_planner *planner, const td_node *node, size_t lanes,
                                 td_thin_layout *layout) {
  candidate way;
  if (!find_tiny_items(node, lanes, &way))
    way = choose(node, lanes);
  int rank = node->type.rank;
  *layout = (td_thin_layout){way.form, way.is_swapped, .rank = rank + 1, .row_axis = way.row_axis,
                             .column_axis = way.column_axis};
  layout->axes[rank].size = 1; /* for a way that has no rows */
  td_view out = td_view_in_order(&node->type);
  for (int axis = 0; axis < rank; axis++)
    layout->axes[axis] =
        (td_thin_axis){node->type.dims[axis], .strides[TD_THIN_OUT] = out.strides[axis]};
  for (int i = 0; i < 2; i++) {
    bool is_left = i == way.is_swapped;
    td_node *x = is_left ? widen(planner, node->operands[i], node->type.dtype) : node->operands[i];
    td_place place = x ? read_dense_along(planner, x, way.dense_axes[i]) : (td_place){0};
    if (!place.buffer)
      return false;
    int summed = rank - 1 - i;
    layout->operands[i] = (td_thin_operand){place.buffer, place.view.offset,
                                            .term_stride = place.view.strides[summed]};
    for (int axis = 0; axis < rank; axis++)
      layout->axes[axis].strides[i] = axis == summed ? 0 : place.view.strides[axis];
  }
  return true;
}
