/* Constants, and ops that move elements to places that the attributes fix. */
#include <inttypes.h>

#include "engine/dialects/hbir/hbir.h"
#include "engine/graph/view.h"

static int get_dim(td_site *site, int rank) {
  return td_hbir_axis(site, "dim", td_get_integer(site, "dim"), rank);
}

/* A dense attribute cannot hold !hbir.bool8, so such a constant may be written as bytes. */
static bool lower_constant(td_site *site) {
  td_node *values = td_get_constant(site, "values");
  bool holds_booleans = values && td_result_type(site, 0).dtype == TD_BOOL &&
                        (values->type.dtype == TD_I8 || values->type.dtype == TD_U8);
  return holds_booleans ? td_give_converted(site, values) : td_give(site, values);
}

/* ---- Views ----------------------------------------------------------------------------------- */

/* A length survives if its axis stays as it is, or absorbs later ones. */
static void reshape_length(td_site *site, const td_type *to, int open_axis) {
  const td_type *from = &site->operands[0]->type;
  td_length length = td_operand_length(site, 0);
  if (!length.count || open_axis < 0 || from->dims[length.axis] == 0 ||
      td_hbir_span(from, 0, length.axis) != td_hbir_span(to, 0, open_axis) ||
      to->dims[open_axis] % from->dims[length.axis])
    return;
  int64_t factor = to->dims[open_axis] / from->dims[length.axis];
  td_take_length(site, 0);
  td_give_length(
      site, 0,
      factor == 1 ? length.count
                  : td_build_with_number(site->graph, TD_OP_MULTIPLY, length.count, (double)factor),
      open_axis);
}

/* The result's one axis with a capacity, or else -1. */
static int find_open_axis(const td_site *site) {
  uint32_t axes;
  td_bounded_axes(site->op->results.items[0]->type, &axes);
  return __builtin_popcount(axes) == 1 ? __builtin_ctz(axes) : -1;
}

/* For an input below its capacity, the axis with a capacity takes up the difference. */
static bool lower_reshape(td_site *site) {
  td_node *x = site->operands[0];
  td_axes sizes = td_hbir_get_list(site, "shape");
  int open_axis = find_open_axis(site), inferred = -1;
  bool is_short = !td_same_shape(&x->type, &site->op->operands.items[0]->type->shape);
  td_type shape = {.rank = (int)sizes.count};
  for (int axis = 0; axis < shape.rank; axis++) {
    bool is_free = sizes.at[axis] == -1 || (is_short && axis == open_axis);
    if (is_free && inferred >= 0)
      return td_invalid(site, "shape leaves more than one size open");
    if (sizes.at[axis] < -1)
      return td_invalid(site, "shape holds the size %" PRId64, sizes.at[axis]);
    inferred = is_free ? axis : inferred;
    shape.dims[axis] = is_free ? 1 : sizes.at[axis];
  }
  if (!td_check_type(site->graph, &shape))
    return false;
  if (inferred >= 0)
    shape.dims[inferred] =
        (int64_t)(td_type_elements(&x->type) / td_max(td_type_elements(&shape), 1));
  td_node *y = td_build_reshape(site->graph, x, &shape);
  if (y && open_axis < shape.rank)
    reshape_length(site, &shape, open_axis);
  return td_give(site, y);
}

static bool lower_transpose(td_site *site) {
  int rank = site->operands[0]->type.rank;
  int64_t order[TD_MAX_RANK];
  if (!td_get_integers(site, "dims", order, (size_t)rank))
    return false;
  for (int axis = 0; axis < rank; axis++) {
    order[axis] = td_hbir_axis(site, "dims", order[axis], rank);
    if (order[axis] == td_operand_length(site, 0).axis)
      td_hbir_move_length(site, 0, axis);
  }
  return td_give(site, td_build_transpose(site->graph, site->operands[0], order));
}

static bool lower_flip(td_site *site) {
  uint32_t set;
  td_axes axes = td_hbir_get_axes(site, "dims", site->operands[0]->type.rank, &set);
  td_hbir_keep_length(site, set);
  return td_give(site, td_build_reverse(site->graph, site->operands[0], &axes));
}

typedef struct {
  int64_t first, count, step;
} range;

static int64_t clamp(int64_t value, int64_t lowest, int64_t highest) {
  if (value < lowest)
    return lowest;
  return value > highest ? highest : value;
}

/* What Python's [begin:end:step] takes from size elements. step is not 0. */
static range python_range(int64_t begin, int64_t end, int64_t step, int64_t size) {
  int64_t bounds[] = {begin, end}, lowest = step < 0 ? -1 : 0, highest = lowest + size;
  for (int i = 0; i < 2; i++) {
    bounds[i] += bounds[i] < 0 ? size : 0;
    bounds[i] = clamp(bounds[i], lowest, highest);
  }
  step = clamp(step, -size - 1, size + 1);
  int64_t distance = step < 0 ? bounds[0] - bounds[1] : bounds[1] - bounds[0];
  if (distance <= 0)
    return (range){0, 0, 1};
  return (range){bounds[0], (distance - 1) / (step < 0 ? -step : step) + 1, step};
}

static bool lower_slice(td_site *site) {
  td_node *x = site->operands[0];
  size_t rank = (size_t)x->type.rank;
  int64_t begin[TD_MAX_RANK], end[TD_MAX_RANK], step[TD_MAX_RANK];
  if (!td_get_integers(site, "begin", begin, rank) || !td_get_integers(site, "end", end, rank) ||
      !td_get_integers_or(site, "step", step, rank, 1))
    return false;
  td_type shape = x->type;
  td_view view = td_view_in_order(&shape);
  for (size_t axis = 0; axis < rank; axis++) {
    if (step[axis] == 0)
      return td_invalid(site, "a step must not be 0");
    range taken = python_range(begin[axis], end[axis], step[axis], shape.dims[axis]);
    shape.dims[axis] = taken.count;
    view.offset += taken.first * view.strides[axis];
    view.strides[axis] *= taken.count > 1 ? taken.step : 0;
  }
  td_length length = td_operand_length(site, 0);
  int open = length.axis;
  if (length.count && begin[open] == 0 && end[open] >= 0 && step[open] == 1) {
    td_take_length(site, 0);
    if (shape.dims[open] < x->type.dims[open])
      length.count =
          td_build_with_number(site->graph, TD_OP_MIN, length.count, (double)shape.dims[open]);
    td_give_length(site, 0, length.count, open);
  }
  return td_give(site, td_build_view(site->graph, x, &shape, &view));
}

static bool lower_select(td_site *site) {
  td_node *x = site->operands[0];
  int axis = get_dim(site, x->type.rank), open = td_operand_length(site, 0).axis;
  int64_t index = td_get_integer(site, "index"), size = x->type.dims[axis];
  if (!td_site_ok(site) || index < -size || index >= size)
    return td_invalid(site, "index %" PRId64 " is outside dimension %d of %s", index, axis,
                      td_shape_text(&x->type).text);
  index += index < 0 ? size : 0;
  td_type shape = x->type;
  shape.rank--;
  for (int later = axis; later < shape.rank; later++)
    shape.dims[later] = shape.dims[later + 1];
  td_hbir_move_length(site, 0, open == axis ? -1 : open - (open > axis));
  return td_give(site, td_build_reshape(site->graph,
                                        td_build_slice_axis(site->graph, x, axis, index, index + 1),
                                        &shape));
}

static td_node *repeat(td_graph *graph, td_node *x, int axis, int64_t times) {
  if (!x)
    return NULL;
  td_type shape = x->type;
  td_type copies = {
      .rank = 3,
      .dims = {td_hbir_span(&shape, 0, axis), 1, td_hbir_span(&shape, axis, shape.rank)}};
  x = td_build_reshape(graph, x, &copies);
  copies.dims[1] = times;
  if (__builtin_mul_overflow(shape.dims[axis], times, &shape.dims[axis]))
    return td_build_fail(graph, TD_LIMIT, "the result has over 2^48 elements");
  return td_build_reshape(graph, td_build_broadcast(graph, x, &copies, NULL), &shape);
}

/* As in torch.tile, the shorter of the shape and the multiples is filled up with leading ones. */
static bool lower_tile(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0];
  td_axes times = td_hbir_get_list(site, "multiplies");
  td_type shape = {.rank = (int)times.count};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = 1;
  td_hbir_join_shapes(graph, &shape, &x->type);
  int open = td_operand_length(site, 0).axis + shape.rank - x->type.rank;
  x = td_build_reshape(graph, x, &shape);
  for (int i = (int)times.count - 1, axis = shape.rank - 1; x && i >= 0; i--, axis--) {
    if (times.at[i] < 0)
      return td_invalid(site, "multiplies holds %" PRId64, times.at[i]);
    open = axis == open && times.at[i] != 1 ? -1 : open;
    td_type wide = x->type;
    wide.dims[axis] = times.at[i];
    x = shape.dims[axis] == 1 ? td_build_broadcast(graph, x, &wide, NULL)
                              : repeat(graph, x, axis, times.at[i]);
  }
  td_hbir_move_length(site, 0, open);
  return td_give(site, x);
}

/* ---- Joining and padding --------------------------------------------------------------------- */

static bool lower_concat(td_site *site) {
  int axis = get_dim(site, site->operands[0]->type.rank);
  if (td_operand_length(site, 0).count && td_operand_length(site, 0).axis != axis) {
    td_length length = td_hbir_shared_length(site);
    td_give_length(site, 0, length.count, length.axis);
  }
  return td_give(site,
                 td_build_concatenate(site->graph, site->operands, site->operand_count, axis));
}

static bool lower_stack(td_site *site) {
  td_type shape = site->operands[0]->type;
  int axis = get_dim(site, shape.rank + 1);
  if (!td_check_alike(site->graph, site->operands, site->operand_count) ||
      !td_require(site->graph, shape.rank < TD_MAX_RANK, "the result has too many axes"))
    return false;
  td_length length = td_hbir_shared_length(site);
  td_give_length(site, 0, length.count, length.axis + (length.axis >= axis));
  for (int later = shape.rank++; later > axis; later--)
    shape.dims[later] = shape.dims[later - 1];
  shape.dims[axis] = 1;
  for (size_t i = 0; i < site->operand_count; i++)
    site->operands[i] = td_build_reshape(site->graph, site->operands[i], &shape);
  return td_give(site,
                 td_build_concatenate(site->graph, site->operands, site->operand_count, axis));
}

static td_node *roll(td_graph *graph, td_node *x, int axis, int64_t shift) {
  int64_t size = x ? x->type.dims[axis] : 0;
  int64_t cut = size ? (size - shift % size) % size : 0;
  td_node *parts[] = {td_build_slice_axis(graph, x, axis, cut, size),
                      td_build_slice_axis(graph, x, axis, 0, cut)};
  return cut ? td_build_concatenate(graph, parts, 2, axis) : x;
}

/* Without dims, the tensor rolls as if it were flat. */
static bool lower_roll(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0];
  td_type shape = x->type;
  td_axes shifts = td_hbir_get_list(site, "shifts"), axes = td_get_axes(site, "dims");
  if (axes.count == 0 && shifts.count == 1) {
    x = roll(graph, td_hbir_merge_batch(graph, x, 0), 0, shifts.at[0]);
    return td_give(site, td_build_reshape(graph, x, &shape));
  }
  if (axes.count != shifts.count)
    return td_invalid(site, "shifts and dims differ in length");
  for (int64_t i = 0; i < axes.count; i++)
    x = roll(graph, x, td_hbir_axis(site, "dims", axes.at[i], shape.rank), shifts.at[i]);
  return td_give(site, x);
}

static td_node *repeat_edge(td_graph *graph, td_node *x, int axis, int64_t edge, int64_t times) {
  td_type shape = x->type;
  shape.dims[axis] = times;
  return td_build_broadcast(graph, td_build_slice_axis(graph, x, axis, edge, edge + 1), &shape,
                            NULL);
}

/* Adds the borders, and leaves in padding only what it crops. */
static td_node *add_borders(td_graph *graph, td_node *x, td_padding *padding) {
  for (int axis = 0; x && axis < x->type.rank; axis++) {
    int64_t low = padding->low[axis] > 0 ? padding->low[axis] : 0;
    int64_t high = padding->high[axis] > 0 ? padding->high[axis] : 0;
    if (!low && !high)
      continue;
    td_node *parts[] = {repeat_edge(graph, x, axis, 0, low), x,
                        repeat_edge(graph, x, axis, x->type.dims[axis] - 1, high)};
    x = td_build_concatenate(graph, parts, 3, axis);
    padding->low[axis] -= low;
    padding->high[axis] -= high;
  }
  return x;
}

static bool lower_pad(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0];
  size_t rank = (size_t)x->type.rank;
  td_type scalar = {.dtype = x->type.dtype};
  td_padding padding = {0};
  if (!td_hbir_get_sizes(site, "begin", padding.low, rank, -INT32_MAX, INT64_MIN) ||
      !td_hbir_get_sizes(site, "end", padding.high, rank, -INT32_MAX, INT64_MIN))
    return false;
  int open = td_operand_length(site, 0).axis;
  td_hbir_move_length(site, 0, padding.low[open] || padding.high[open] ? -1 : open);
  td_node *filler = td_hbir_get_filler(site, scalar.dtype, false);
  if (!filler) {
    x = add_borders(graph, x, &padding);
    filler = td_build_integer(graph, &scalar, 0);
  }
  return td_give(site, td_build_pad(graph, x, filler, &padding));
}

static bool lower_slice_scatter(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0], *source = site->operands[1];
  int axis = td_hbir_axis(site, "dim", td_get_integer_or(site, "dim", 0), x->type.rank);
  int64_t step = td_get_integer_or(site, "step", 1), size = x->type.dims[axis];
  if (!td_site_ok(site) || step < 1)
    return td_invalid(site, "step must be positive");
  range taken = python_range(td_get_integer_or(site, "start", 0),
                             td_get_integer_or(site, "end", size), step, size);
  td_type slice = x->type;
  slice.dims[axis] = taken.count;
  if (!td_same_type(&slice, &source->type))
    return td_invalid(site, "the slice is %s, but src is %s", td_type_text(&slice).text,
                      td_type_text(&source->type).text);
  if (taken.step == 1) {
    td_node *parts[] = {td_build_slice_axis(graph, x, axis, 0, taken.first), source,
                        td_build_slice_axis(graph, x, axis, taken.first + taken.count, size)};
    return td_give(site, td_build_concatenate(graph, parts, 3, axis));
  }
  td_padding gaps = {0};
  gaps.low[axis] = taken.first;
  gaps.interior[axis] = taken.step - 1;
  gaps.high[axis] = size - 1 - taken.first - (taken.count - 1) * taken.step;
  td_node *spaced = td_build_pad(
      graph, source, td_build_integer(graph, &(td_type){.dtype = slice.dtype}, 0), &gaps);
  slice.dtype = TD_BOOL;
  td_node *is_source =
      td_build_pad(graph, td_build_integer(graph, &slice, true),
                   td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, false), &gaps);
  return td_give(site, td_build_select(graph, is_source, spaced, x));
}

/* ---- Fixed sizes ----------------------------------------------------------------------------- */

static void match_transpose(td_site *site) {
  td_axes order = td_hbir_get_list(site, "dims");
  for (int64_t axis = 0; axis < order.count; axis++)
    order.at[axis] = td_hbir_axis(site, "dims", order.at[axis], td_operand_rank(site, 0));
  td_sizes_transposed(site, &order);
}

static void match_concat(td_site *site) {
  td_sizes_concatenated(site, get_dim(site, td_operand_rank(site, 0)));
}

static const td_op_def rows[] = {
    {TD_HBIR("hbir.constant", 0, 1, lower_constant, " -> x"), .attributes = "values",
     .traits = TD_STORAGE},
    {TD_HBIR("hbir.reshape", 1, 1, lower_reshape, "x -> x"), .attributes = "shape foldable",
     .traits = TD_MOVES, .match_sizes = td_sizes_reshaped},
    {TD_HBIR("hbir.transpose", 1, 1, lower_transpose, "x -> x"), .attributes = "dims",
     .traits = TD_MOVES, .match_sizes = match_transpose},
    {TD_HBIR("hbir.flip", 1, 1, lower_flip, "x -> x"), .attributes = "dims",
     .match_sizes = td_sizes_alike},
    {TD_HBIR("hbir.slice", 1, 1, lower_slice, "x -> x"), .attributes = "begin end step foldable"},
    {TD_HBIR("hbir.select", 1, 1, lower_select, "x -> x"), .attributes = "dim index"},
    {TD_HBIR("hbir.tile", 1, 1, lower_tile, "x -> x"), .attributes = "multiplies"},
    {TD_HBIR("hbir.concat", TD_ANY, 1, lower_concat, "x+ -> x"), .attributes = "dim",
     .match_sizes = match_concat},
    {TD_HBIR("hbir.stack", TD_ANY, 1, lower_stack, "x+ -> x"), .attributes = "dim"},
    {TD_HBIR("hbir.roll", 1, 1, lower_roll, "x -> x"), .attributes = "shifts dims",
     .match_sizes = td_sizes_alike},
    {TD_HBIR("hbir.pad", 1, 1, lower_pad, "x -> x"),
     .attributes = "begin end expansionMode padValue foldable"},
    {TD_HBIR("hbir.slice_scatter", 2, 1, lower_slice_scatter, "xx -> x"),
     .attributes = "dim start end step"},
};

const td_op_table td_hbir_shape_ops = TD_OP_TABLE(rows);
