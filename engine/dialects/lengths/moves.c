/* Rearranges tensors whose axes have lengths. Where an element's place depends on a length, it is
 * fetched by a gather, whose indices are clamped. So padding holds other elements, or zeros. */
#include "engine/dialects/length.h"

static td_node *add(td_graph *graph, td_node *a, td_node *b) {
  return td_build_binary(graph, TD_OP_ADD, a, b);
}

static td_node *subtract(td_graph *graph, td_node *a, td_node *b) {
  return td_build_binary(graph, TD_OP_SUBTRACT, a, b);
}

static td_node *multiply(td_graph *graph, td_node *a, td_node *b) {
  if (a == td_build_index(graph, 1) || b == td_build_index(graph, 1))
    return a == td_build_index(graph, 1) ? b : a;
  return td_build_binary(graph, TD_OP_MULTIPLY, a, b);
}

static td_node *count_to(td_graph *graph, int64_t count) {
  return td_build_iota(graph, &(td_type){TD_I64, 1, {count}}, 0);
}

static td_node *zero_of(td_graph *graph, const td_node *x) {
  return td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, 0);
}

static td_type capacity_of(const td_size *sizes, int rank) {
  td_type shape = {.rank = rank};
  for (int axis = 0; axis < rank; axis++)
    shape.dims[axis] = sizes[axis].capacity;
  return shape;
}

static void set_lengths(td_padded *x, const td_size *sizes, int rank) {
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    x->lengths[axis] = axis < rank ? sizes[axis].length : NULL;
}

/* Replaces an axis by the places that a vector lists. */
static td_node *take_along(td_graph *graph, td_node *x, int64_t axis, td_node *places) {
  if (!x || !places)
    return NULL;
  td_type shape = x->type;
  shape.dims[axis] = places->type.dims[0];
  if (td_type_elements(&x->type) == 0 || shape.dims[axis] == 0)
    return td_build_integer(graph, &shape, 0);
  td_indexing indexing = {
      .collapsed_axes = {1, {axis}}, .index_to_operand = {1, {axis}}, .index_vector_axis = 1};
  for (int other = 0; other < shape.rank; other++) {
    indexing.slice_sizes[other] = other == axis ? 1 : shape.dims[other];
    if (other != axis)
      td_push_axis(&indexing.window_axes, other);
  }
  return td_build_gather(graph, x, places, &indexing);
}

/* Crops an axis, or extends it with zeros. */
static td_node *with_capacity(td_graph *graph, td_node *x, int64_t axis, int64_t capacity) {
  if (!x)
    return NULL;
  if (capacity <= x->type.dims[axis])
    return td_build_slice_axis(graph, x, axis, 0, capacity);
  td_padding padding = {0};
  padding.high[axis] = capacity - x->type.dims[axis];
  return td_build_pad(graph, x, zero_of(graph, x), &padding);
}

td_padded td_padded_splat(td_graph *graph, td_node *scalar, const td_size *sizes, int rank) {
  td_type shape = capacity_of(sizes, rank);
  td_padded x = {.node = td_build_broadcast(graph, scalar, &shape, NULL)};
  set_lengths(&x, sizes, rank);
  return x;
}

td_node *td_build_mask(td_graph *graph, const td_type *shape, int64_t axis, td_node *length) {
  td_node *line = td_build_binary(graph, TD_OP_LT, count_to(graph, shape->dims[axis]), length);
  return td_build_broadcast(graph, line, shape, &axis);
}

td_node *td_count_elements(td_graph *graph, const td_padded *x) {
  td_node *count = td_build_index(graph, 1);
  for (int axis = 0; x->node && axis < x->node->type.rank; axis++)
    count = multiply(graph, count, td_size_value(graph, td_size_along(x, axis)));
  return count;
}

void td_padded_resize(td_graph *graph, td_padded *x, int64_t axis, td_size size) {
  x->node = with_capacity(graph, x->node, axis, size.capacity);
  x->lengths[axis] = size.length;
}

void td_padded_reverse(td_graph *graph, td_padded *x, int64_t axis) {
  td_size size = td_size_along(x, axis);
  td_node *last = td_build_with_number(graph, TD_OP_SUBTRACT, td_size_value(graph, size), 1);
  x->node = take_along(graph, x->node, axis, subtract(graph, last, count_to(graph, size.capacity)));
}

/* ---- Slices ---------------------------------------------------------------------------------- */

/* An empty slice fits anywhere. Nothing here can wrap round, whatever the start. */
static void assert_slice_fits(td_site *site, td_node *start, int64_t step, td_size size,
                              td_size room) {
  td_graph *graph = site->graph;
  td_node *wanted = td_size_value(graph, size), *end = td_size_value(graph, room);
  td_node *is_inside =
      td_build_binary(graph, TD_OP_AND, td_build_with_number(graph, TD_OP_GE, start, 0),
                      td_build_binary(graph, TD_OP_LT, start, end));
  td_node *further = td_build_with_number(graph, TD_OP_SUBTRACT, subtract(graph, end, start), 1);
  further = td_build_binary(graph, TD_OP_DIVIDE, further, td_build_index(graph, step));
  td_node *left =
      td_build_select(graph, is_inside, td_build_with_number(graph, TD_OP_ADD, further, 1),
                      td_build_index(graph, 0));
  td_assert_sizes(site, wanted, TD_OP_LE, left,
                  "a slice of {0} elements does not fit where there is room for {1}");
}

void td_padded_slice(td_site *site, td_padded *x, int64_t axis, td_node *start, int64_t step,
                     td_size size) {
  td_graph *graph = site->graph;
  td_size room = td_size_along(x, axis);
  assert_slice_fits(site, start, step, size, room);
  int64_t first;
  if (step == 1 && td_peek_integer(site, start, &first) && first >= 0 && first <= room.capacity) {
    x->node = td_build_slice_axis(graph, x->node, axis, first, room.capacity);
    td_padded_resize(graph, x, axis, size);
    return;
  }
  td_node *offsets = multiply(graph, count_to(graph, size.capacity), td_build_index(graph, step));
  x->node = take_along(graph, x->node, axis, add(graph, offsets, start));
  x->lengths[axis] = size.length;
}

/* The part of a target that an update may reach, as it is worked out axis by axis. */
typedef struct {
  td_type shape;
  td_node *starts[TD_MAX_RANK];
  td_node *is_new[TD_MAX_RANK]; /* along each axis; NULL if all are */
  td_node *update;              /* spread over the box */
} box;

/* The update's capacity may overhang the target. The box is then moved back to fit. */
static void place_box(td_graph *graph, box *part, int axis, td_node *start, int64_t step,
                      td_size size) {
  int64_t room = part->shape.dims[axis];
  bool fits = size.capacity - 1 <= (room - 1) / step;
  int64_t reach = part->shape.dims[axis] = fits ? (size.capacity - 1) * step + 1 : room;
  part->starts[axis] = start;
  if (!size.length && step == 1 && fits)
    return;
  part->starts[axis] =
      td_build_binary(graph, TD_OP_MIN, start, td_build_index(graph, room - reach));
  td_node *offsets = add(graph, count_to(graph, reach), subtract(graph, part->starts[axis], start));
  td_node *stride = td_build_index(graph, step);
  td_node *places = step == 1 ? offsets : td_build_binary(graph, TD_OP_DIVIDE, offsets, stride);
  td_node *is_inside =
      td_build_binary(graph, TD_OP_AND, td_build_with_number(graph, TD_OP_GE, offsets, 0),
                      td_build_binary(graph, TD_OP_LT, places, td_size_value(graph, size)));
  td_node *is_on_step = td_build_binary(graph, TD_OP_EQ, multiply(graph, places, stride), offsets);
  part->is_new[axis] = td_build_binary(graph, TD_OP_AND, is_inside, is_on_step);
  part->update = take_along(graph, part->update, axis, places);
}

void td_padded_insert(td_site *site, td_padded *target, const td_padded *update,
                      td_node *const *starts, const int64_t *steps) {
  td_graph *graph = site->graph;
  if (!td_check_values(graph, (td_node *[]){target->node, update->node}, 2))
    return;
  box part = {.shape = target->node->type, .update = update->node};
  for (int axis = 0; axis < part.shape.rank; axis++)
    assert_slice_fits(site, starts[axis], steps[axis], td_size_along(update, axis),
                      td_size_along(target, axis));
  if (td_type_elements(&update->node->type) == 0 || td_type_elements(&part.shape) == 0)
    return;
  for (int axis = 0; axis < part.shape.rank; axis++)
    place_box(graph, &part, axis, starts[axis], steps[axis], td_size_along(update, axis));
  td_node *old = td_build_dynamic_slice(graph, target->node, part.starts, part.shape.dims);
  for (int64_t axis = 0; axis < part.shape.rank; axis++)
    if (part.is_new[axis])
      part.update =
          td_build_select(graph, td_build_broadcast(graph, part.is_new[axis], &part.shape, &axis),
                          part.update, old);
  target->node = td_build_dynamic_update(graph, target->node, part.update, part.starts);
}

/* What a negative amount of padding cuts off. */
static td_node *cut_by(td_site *site, td_node *amount) {
  td_graph *graph = site->graph;
  if (td_range_of(site, amount).low >= 0)
    return td_build_index(graph, 0);
  return td_build_with_number(graph, TD_OP_MAX, td_build_unary(graph, TD_OP_NEGATE, amount), 0);
}

/* Applies the amounts that are negative. Returns where the rest of x starts in the result. */
static td_node *crop(td_site *site, td_padded *x, int axis, td_node *low, td_node *high) {
  td_graph *graph = site->graph;
  td_node *zero = td_build_index(graph, 0), *front = cut_by(site, low), *back = cut_by(site, high);
  if (front == zero && back == zero)
    return low;
  td_size whole = td_size_along(x, axis);
  td_node *left = subtract(graph, td_size_value(graph, whole), add(graph, front, back));
  left = td_build_binary(graph, TD_OP_MAX, left, zero);
  td_padded_slice(site, x, axis, front, 1, td_get_size(site, left, whole.capacity));
  return td_build_binary(graph, TD_OP_MAX, low, zero);
}

void td_padded_pad(td_site *site, td_padded *x, td_node *filler, td_node *const *low,
                   td_node *const *high) {
  td_graph *graph = site->graph;
  int rank = td_result_type(site, 0).rank;
  if (!x->node || !td_require(graph, x->node->type.rank == rank, "padding cannot change the rank"))
    return;
  td_node *totals[TD_MAX_RANK] = {0}, *starts[TD_MAX_RANK] = {0};
  int64_t steps[TD_MAX_RANK];
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    steps[axis] = 1;
  td_size sizes[TD_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    totals[axis] = td_size_value(graph, td_size_along(x, axis));
    if (low[axis] != td_build_index(graph, 0) || high[axis] != td_build_index(graph, 0))
      totals[axis] = add(graph, totals[axis], add(graph, low[axis], high[axis]));
    starts[axis] = crop(site, x, axis, low[axis], high[axis]);
  }
  if (!td_get_result_sizes(site, totals, sizes))
    return;
  td_padded whole = td_padded_splat(graph, filler, sizes, rank);
  td_padded_insert(site, &whole, x, starts, steps);
  *x = whole;
}

/* Each part is written over the padding of the one before. */
bool td_give_concatenation(td_site *site, int64_t axis) {
  td_graph *graph = site->graph;
  size_t count = site->operand_count;
  td_keep_lengths(site, count, axis >= 0 && axis < TD_MAX_RANK ? 1U << axis : 0);
  td_node *whole = td_build_concatenate(graph, site->operands, count, axis);
  td_node *starts[TD_MAX_RANK], *end = td_build_index(graph, 0);
  bool has_gaps = false;
  for (int other = 0; other < TD_MAX_RANK; other++)
    starts[other] = end;
  for (size_t i = 0; whole && td_has_lengths(site) && i < count; i++) {
    td_size size = td_take_axis(site, i, axis);
    starts[axis] = end;
    if (has_gaps)
      whole = td_build_dynamic_update(graph, whole, site->operands[i], starts);
    end = add(graph, end, td_size_value(graph, size));
    has_gaps |= size.length != NULL;
  }
  if (whole && has_gaps) {
    td_note_range(site, end, (td_range){0, (double)whole->type.dims[axis]});
    td_give_axis(site, 0, axis, end);
  }
  return td_give(site, whole);
}

/* ---- Broadcasts ------------------------------------------------------------------------------ */

/* Only a run can tell whether an axis with a length has one element, which is then repeated. */
static void stretch(td_site *site, td_padded *x, int64_t axis, td_size size) {
  td_graph *graph = site->graph;
  td_size own = td_size_along(x, axis);
  if (!own.length && (!size.length || own.capacity == 1))
    return;
  td_node *own_value = td_size_value(graph, own), *wanted = td_size_value(graph, size);
  if (own_value != wanted) {
    td_node *repeats = td_build_with_number(graph, TD_OP_EQ, own_value, 1);
    td_assert_sizes(site, td_build_select(graph, repeats, wanted, own_value), TD_OP_EQ, wanted,
                    "cannot broadcast a size of {0} to {1}");
    td_node *places = count_to(graph, size.capacity);
    places = td_build_select(graph, repeats, td_build_like(graph, places, 0), places);
    x->node = take_along(graph, x->node, axis, places);
  }
  td_padded_resize(graph, x, axis, size);
}

void td_padded_broadcast(td_site *site, td_padded *x, const td_size *sizes, int rank,
                         const int64_t *axes) {
  for (int axis = 0; x->node && axis < x->node->type.rank; axis++)
    if (axes[axis] >= 0 && axes[axis] < rank)
      stretch(site, x, axis, sizes[axes[axis]]);
  td_type shape = capacity_of(sizes, rank);
  x->node = td_build_broadcast(site->graph, x->node, &shape, axes);
  set_lengths(x, sizes, rank);
}

/* ---- Reshapes -------------------------------------------------------------------------------- */

/* Axes that are merged into one, or that one is split into. */
typedef struct {
  const td_size *sizes;
  int count;
} group;

/* Whether the elements that count come before all the padding. */
static bool is_contiguous(group axes) {
  int first = 0;
  while (first < axes.count && axes.sizes[first].capacity == 1 && !axes.sizes[first].length)
    first++;
  for (int axis = first + 1; axis < axes.count; axis++)
    if (axes.sizes[axis].length)
      return false;
  return true;
}

static int64_t span_of(group axes) {
  td_type shape = capacity_of(axes.sizes, axes.count);
  return (int64_t)td_type_elements(&shape);
}

static td_node *count_of(td_graph *graph, group axes) {
  td_node *count = td_build_index(graph, 1);
  for (int axis = 0; axis < axes.count; axis++)
    count = multiply(graph, count, td_size_value(graph, axes.sizes[axis]));
  return count;
}

/* Converts row-major positions among the elements that count to those among all, or back. */
static td_node *convert_positions(td_graph *graph, td_node *positions, group axes, bool to_all) {
  td_node *converted = td_build_like(graph, positions, 0), *stride = td_build_index(graph, 1);
  for (int axis = axes.count - 1; axis >= 0; axis--) {
    td_node *all = td_build_index(graph, axes.sizes[axis].capacity);
    td_node *used = td_size_value(graph, axes.sizes[axis]);
    td_node *radix = td_build_with_number(graph, TD_OP_MAX, to_all ? used : all, 1);
    td_node *digit = td_build_binary(graph, TD_OP_REMAINDER, positions, radix);
    converted = add(graph, converted, multiply(graph, digit, stride));
    positions = td_build_binary(graph, TD_OP_DIVIDE, positions, radix);
    stride = multiply(graph, stride, to_all ? all : used);
  }
  return converted;
}

/* x has one axis for those that stay, and one for the rest, which it regroups. */
static td_node *regroup(td_graph *graph, td_node *x, group from, group to) {
  if (is_contiguous(from) && is_contiguous(to))
    return with_capacity(graph, x, 1, span_of(to));
  td_node *places = count_to(graph, span_of(to));
  if (!is_contiguous(to))
    places = convert_positions(graph, places, to, false);
  if (!is_contiguous(from))
    places = convert_positions(graph, places, from, true);
  return take_along(graph, x, 1, places);
}

void td_padded_reshape(td_site *site, td_padded *x, const td_size *sizes, int rank) {
  td_graph *graph = site->graph;
  td_type shape = capacity_of(sizes, rank);
  if (!x->node || !td_check_type(graph, &shape))
    return;
  td_size own[TD_MAX_RANK];
  int own_rank = x->node->type.rank, kept = 0;
  bool has_lengths = false;
  for (int axis = 0; axis < TD_MAX_RANK; axis++) {
    own[axis] = td_size_along(x, axis);
    has_lengths |= x->lengths[axis] || (axis < rank && sizes[axis].length);
  }
  if (has_lengths) {
    td_assert_sizes(site, count_of(graph, (group){own, own_rank}), TD_OP_EQ,
                    count_of(graph, (group){sizes, rank}), "cannot reshape {0} elements into {1}");
    while (kept < rank && kept < own_rank && own[kept].capacity == sizes[kept].capacity &&
           own[kept].length == sizes[kept].length)
      kept++;
    group from = {own + kept, own_rank - kept}, to = {sizes + kept, rank - kept};
    td_type matrix = {.rank = 2, .dims = {span_of((group){own, kept}), span_of(from)}};
    x->node = regroup(graph, td_build_reshape(graph, x->node, &matrix), from, to);
  }
  x->node = td_build_reshape(graph, x->node, &shape);
  set_lengths(x, sizes, rank);
}

/* ---- Sorts ----------------------------------------------------------------------------------- */

/* The comparator is the program's, and cannot be told of padding. So padding is sorted as zeros
 * with a flag, and a second stable sort by that flag moves it back to the end. */
bool td_give_sorted(td_site *site, int64_t axis, td_sort_fn *sort) {
  td_graph *graph = site->graph;
  size_t count = site->operand_count;
  td_keep_lengths(site, count, 0);
  td_node *length = td_length_along(site, 0, axis);
  if (!length)
    return td_give_all(site, sort(site, site->operands, count, axis));
  for (size_t i = 0; i < count; i++)
    td_fill_operand(site, i, axis, zero_of(graph, site->operands[i]));
  td_node *counts = td_build_mask(graph, &site->operands[0]->type, axis, length);
  td_node *flags = td_build_convert(graph, counts, TD_I32);
  td_node **sources = td_join_nodes(graph, site->operands, count, &flags, 1);
  td_node *sorted = sources && flags ? sort(site, sources, count + 1, axis) : NULL;
  td_graph *by_flag = td_build_body(graph);
  for (size_t i = 0; sorted && i <= count; i++) {
    sources[i] = td_build_result(graph, sorted, (i + count) % (count + 1));
    for (int side = 0; sources[i] && side < 2; side++)
      td_build_parameter(by_flag, &(td_type){.dtype = sources[i]->type.dtype});
  }
  if (!sorted || !td_site_ok(site))
    return false;
  td_node *const *pair = by_flag->parameters.items;
  td_graph_add_result(by_flag, td_build_binary(by_flag, TD_OP_GT, pair[0], pair[1]));
  sorted = td_build_sort(graph, sources, count + 1, axis, by_flag);
  for (size_t i = 0; i < count; i++)
    sources[i] = td_build_result(graph, sorted, i + 1);
  return td_give_list(site, sources, count);
}
