/* Lowers scalar ops on whole tensors, and turns reads at computed indices into views or gathers. */
#include "engine/dialects/nest.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/graph/routines/routines.h"
#include "engine/graph/view.h"

/* How deep index arithmetic is followed in search of a linear form. */
enum { LINEAR_DEPTH = 8 };

static const td_type index_type = {.dtype = TD_I64};

td_nest td_nest_over(td_graph *graph, const td_type *shape) {
  td_nest nest = {.shape = *shape};
  nest.shape.dtype = TD_I64;
  for (int loop = 0; loop < shape->rank; loop++)
    nest.indices[loop] = td_build_iota(graph, &nest.shape, loop);
  return nest;
}

td_site td_site_within(const td_site *site, td_graph *graph, const td_nest *nest) {
  td_site inner = *site;
  inner.graph = graph;
  inner.nest = nest;
  return inner;
}

/* ---- Values that repeat ---------------------------------------------------------------------- */

bool td_varies(const td_node *x, int loop) {
  return loop < x->type.rank && x->type.dims[loop] != 1 &&
         (x->kind != TD_NODE_VIEW || x->view->strides[loop]);
}

/* The smallest corner of shape that holds every combination of the values. */
static td_type corner_for(td_type shape, td_node *const *values, size_t count) {
  for (int loop = 0; loop < shape.rank; loop++) {
    bool varies = false;
    for (size_t i = 0; i < count; i++)
      varies |= td_varies(values[i], loop);
    if (!varies)
      shape.dims[loop] = 1;
  }
  return shape;
}

td_node *td_cut_corner(td_graph *graph, td_node *x, const td_type *corner) {
  return td_build_slice(graph, x, (int64_t[TD_MAX_RANK]){0}, corner->dims, NULL);
}

td_node *td_compact(td_graph *graph, td_node *x) {
  if (!x)
    return NULL;
  td_type corner = corner_for(x->type, &x, 1);
  return td_cut_corner(graph, x, &corner);
}

td_node *td_combine_pointwise(td_site *site, td_scalar_op op, td_node *x, td_node *y) {
  td_graph *graph = site->graph;
  if (!x || !y)
    return NULL;
  td_type corner = corner_for(site->nest->shape, (td_node *[]){x, y}, 2);
  td_node *once = td_build_binary(graph, op, td_cut_corner(graph, x, &corner),
                                  td_cut_corner(graph, y, &corner));
  return td_build_broadcast(graph, once, &site->nest->shape, NULL);
}

void td_mask_nest(td_graph *graph, td_nest *nest, td_node *const *lengths) {
  td_site within = {.graph = graph, .nest = nest};
  for (int loop = 0; loop < nest->shape.rank; loop++) {
    if (!lengths[loop])
      continue;
    td_node *counts = td_combine_pointwise(&within, TD_OP_LT, nest->indices[loop], lengths[loop]);
    nest->mask = nest->mask ? td_combine_pointwise(&within, TD_OP_AND, nest->mask, counts) : counts;
  }
}

/* ---- Ops ------------------------------------------------------------------------------------- */

static bool all_scalars(const td_values *values) {
  for (size_t i = 0; i < values->count; i++)
    if (values->items[i]->type->kind != TD_IR_SCALAR)
      return false;
  return true;
}

/* Lowers an op on scalars at only the points at which its operands differ. */
static bool lower_pointwise(td_site *site) {
  const td_type *shape = &site->nest->shape;
  td_type corner = corner_for(*shape, site->operands, site->operand_count);
  for (size_t i = 0; i < site->operand_count; i++)
    site->operands[i] = td_cut_corner(site->graph, site->operands[i], &corner);
  if (!td_site_ok(site) || !site->def->lower(site))
    return false;
  for (size_t i = 0; i < site->result_count; i++)
    if (site->results[i] && site->results[i]->type.rank)
      site->results[i] = td_build_broadcast(site->graph, site->results[i], shape, NULL);
  return true;
}

/* A tensor can only be made if it is the same at every point. */
static bool lower_once(td_site *site) {
  const td_values *operands = &site->op->operands;
  bool is_uniform = !site->op->regions.count && operands->count == site->operand_count;
  for (size_t i = 0; is_uniform && i < operands->count; i++)
    is_uniform = operands->items[i]->type->kind != TD_IR_SCALAR || !site->operands[i]->type.rank;
  if (!is_uniform)
    return td_unsupported(site, "cannot make a tensor for each element of another");
  td_site outside = td_site_within(site, site->graph, NULL);
  return td_has_lengths(site) ? td_lower_with_lengths(&outside) : site->def->lower(&outside);
}

bool td_lower_in_nest(td_site *site) {
  const td_op *op = site->op;
  if (!all_scalars(&op->results))
    return lower_once(site);
  bool is_arithmetic = op->results.count && all_scalars(&op->operands) && !op->regions.count &&
                       !(site->def->traits & TD_ANY_VALUES);
  return is_arithmetic ? lower_pointwise(site) : site->def->lower(site);
}

/* ---- Linear indices -------------------------------------------------------------------------- */

static bool is_fixed(const td_linear *index) {
  for (int loop = 0; loop < TD_MAX_RANK; loop++)
    if (index->steps[loop])
      return false;
  return true;
}

static bool scale(td_linear *index, int64_t factor) {
  bool overflows = __builtin_mul_overflow(index->constant, factor, &index->constant);
  for (int loop = 0; loop < TD_MAX_RANK; loop++)
    overflows |= __builtin_mul_overflow(index->steps[loop], factor, &index->steps[loop]);
  return !overflows;
}

bool td_linear_combine(td_scalar_op op, td_linear *left, const td_linear *right) {
  td_linear other = *right;
  if (op == TD_OP_MULTIPLY) {
    if (is_fixed(right))
      return scale(left, right->constant);
    bool is_linear = is_fixed(left) && scale(&other, left->constant);
    *left = other;
    return is_linear;
  }
  bool overflows = op == TD_OP_SUBTRACT && !scale(&other, -1);
  overflows |= __builtin_add_overflow(left->constant, other.constant, &left->constant);
  for (int loop = 0; loop < TD_MAX_RANK; loop++)
    overflows |= __builtin_add_overflow(left->steps[loop], other.steps[loop], &left->steps[loop]);
  return !overflows;
}

bool td_linear_fits(const td_linear *index, const td_type *shape, int64_t size) {
  int64_t lowest = index->constant, highest = index->constant;
  for (int loop = 0; loop < shape->rank; loop++) {
    int64_t reach, *end = index->steps[loop] < 0 ? &lowest : &highest;
    if (__builtin_mul_overflow(index->steps[loop], shape->dims[loop] - 1, &reach) ||
        __builtin_add_overflow(*end, reach, end))
      return false;
  }
  return lowest >= 0 && highest < size;
}

/* Adds an index that fits, into an axis with this stride, to a view over shape. */
static void add_to_view(const td_linear *index, int64_t stride, const td_type *shape,
                        td_view *view) {
  view->offset += index->constant * stride;
  for (int loop = 0; loop < shape->rank; loop++)
    if (shape->dims[loop] > 1)
      view->strides[loop] += index->steps[loop] * stride;
}

static bool as_linear(td_site *site, td_node *index, int depth, td_linear *linear) {
  td_viewed viewed = td_as_view(index);
  *linear = (td_linear){0};
  if (viewed.source->kind == TD_NODE_IOTA) {
    linear->constant = viewed.view.offset;
    for (int loop = 0; loop < index->type.rank; loop++)
      linear->steps[loop] = viewed.view.strides[loop];
    return true;
  }
  td_node *once = td_compact(site->graph, index);
  if (once && td_type_elements(&once->type) == 1)
    return td_peek_integer(site, td_build_reshape(site->graph, once, &index_type),
                           &linear->constant);
  td_linear right;
  return once && depth < LINEAR_DEPTH && once->kind == TD_NODE_ELEMENTWISE &&
         (once->op == TD_OP_ADD || once->op == TD_OP_SUBTRACT || once->op == TD_OP_MULTIPLY) &&
         as_linear(site, once->operands[0], depth + 1, linear) &&
         as_linear(site, once->operands[1], depth + 1, &right) &&
         td_linear_combine(once->op, linear, &right);
}

/* torch-mlir indexes every axis by a tensor, and most of those are constants such as 0, 1, 2. Such
 * an index is linear in one loop, so it needs no gather. */
static bool is_arithmetic_sequence(td_site *site, td_node *index, td_linear *linear) {
  td_node *once = td_compact(site->graph, index);
  int64_t count = once ? (int64_t)td_type_elements(&once->type) : 0;
  int loop = 0;
  while (count > 1 && loop < once->type.rank && once->type.dims[loop] != count)
    loop++;
  const int64_t *values = count > 1 && loop < once->type.rank ? td_peek_elements(site, once) : NULL;
  if (!values)
    return false;
  *linear = (td_linear){.constant = values[0]};
  for (int64_t i = 1, step; i < count; i++) {
    if (__builtin_sub_overflow(values[i], values[i - 1], &step) ||
        (i > 1 && step != linear->steps[loop]))
      return false;
    linear->steps[loop] = step;
  }
  return true;
}

/* ---- Assertions ------------------------------------------------------------------------------ */

static bool surely_holds(td_site *site, td_node *condition) {
  if (!td_is_constant(condition))
    return false;
  td_type line = {.rank = 1, .dims = {(int64_t)td_type_elements(&condition->type)}};
  td_node *all = td_build_reduce_with(
      site->graph, TD_OP_AND, td_build_reshape(site->graph, condition, &line), &(td_axes){1, {0}});
  int64_t holds;
  return td_peek_integer(site, all, &holds) && holds;
}

void td_assert(td_site *site, td_node *condition, const char *message) {
  td_graph *graph = site->graph;
  if (site->nest && site->nest->mask)
    condition = td_combine_pointwise(site, TD_OP_OR, condition,
                                     td_build_unary(graph, TD_OP_NOT, site->nest->mask));
  condition = td_compact(graph, condition);
  if (condition && !surely_holds(site, condition))
    td_build_assertion(graph, condition, message, NULL, 0);
}

void td_assert_below(td_site *site, td_node *index, td_size size) {
  td_graph *graph = site->graph;
  td_node *once = td_build_convert(graph, td_compact(graph, index), TD_I64);
  td_node *inside = td_build_binary(
      graph, TD_OP_AND, td_build_binary(graph, TD_OP_GE, once, td_build_index(graph, 0)),
      td_build_binary(graph, TD_OP_LT, once, td_size_value(graph, size)));
  char message[128];
  if (size.length)
    snprintf(message, sizeof message, "%.40s: an index is outside a size that depends on data",
             site->op->name);
  else
    snprintf(message, sizeof message, "%.40s: an index is outside [0, %" PRId64 ")", site->op->name,
             size.capacity);
  if (inside)
    td_assert(site, td_build_broadcast(graph, inside, &index->type, NULL), message);
}

void td_assert_in_range(td_site *site, td_node *index, int64_t size) {
  td_assert_below(site, index, (td_size){.capacity = size});
}

void td_assert_coordinate(td_site *site, const td_padded *indices, int64_t coordinate,
                          td_size size) {
  td_graph *graph = site->graph;
  td_node *own = td_build_slice_axis(graph, indices->node, indices->node->type.rank - 1, coordinate,
                                     coordinate + 1);
  if (!own || td_type_elements(&own->type) == 0)
    return;
  td_nest nest = td_nest_over(graph, &own->type);
  td_mask_nest(graph, &nest, indices->lengths);
  td_site within = td_site_within(site, graph, &nest);
  td_assert_below(&within, own, size);
}

/* ---- Reading elements ------------------------------------------------------------------------ */

/* A tensor's axes, split by what indexes them. */
typedef struct {
  td_view linear;  /* over the nest */
  td_type indexed; /* the other axes, in which the gather looks up */
  int64_t strides[TD_MAX_RANK];
  td_node *indices[TD_MAX_RANK];
} lookup;

/* The indices as vectors along a last axis, after the loops that are longer than 1 in corner. */
static td_node *stack_indices(td_graph *graph, lookup *split, const td_type *corner) {
  td_type column = {0};
  for (int loop = 0; loop < corner->rank; loop++)
    if (corner->dims[loop] > 1)
      column.dims[column.rank++] = corner->dims[loop];
  column.dims[column.rank++] = 1;
  for (int i = 0; i < split->indexed.rank; i++) {
    td_node *own = td_build_broadcast(graph, td_compact(graph, split->indices[i]), corner, NULL);
    split->indices[i] = td_build_reshape(graph, own, &column);
  }
  return td_build_concatenate(graph, split->indices, (size_t)split->indexed.rank, column.rank - 1);
}

/* A loop that the indices do not depend on becomes an axis of the gather's window, so that each
 * index copies a whole slice. */
static td_node *gather(td_graph *graph, td_node *source, lookup *split, const td_type *shape) {
  td_type corner = corner_for(*shape, split->indices, (size_t)split->indexed.rank);
  td_type table = split->indexed;
  if (table.rank + shape->rank > TD_MAX_RANK)
    return td_build_fail(graph, TD_LIMIT, "loops and indices number more than %d", TD_MAX_RANK);
  td_view view = {.offset = split->linear.offset};
  td_indexing indexing = {0};
  for (int axis = 0; axis < table.rank; axis++) {
    view.strides[axis] = split->strides[axis];
    indexing.slice_sizes[axis] = 1;
    td_push_axis(&indexing.collapsed_axes, axis);
    td_push_axis(&indexing.index_to_operand, axis);
  }
  for (int loop = 0; loop < shape->rank; loop++) {
    bool moves_indices = corner.dims[loop] > 1, moves_table = split->linear.strides[loop] != 0;
    if (moves_indices && moves_table) {
      td_push_axis(&indexing.operand_batch_axes, table.rank);
      td_push_axis(&indexing.index_batch_axes, indexing.index_vector_axis);
    } else if (!moves_indices) {
      td_push_axis(&indexing.window_axes, loop);
    }
    indexing.index_vector_axis += moves_indices;
    if (moves_indices && !moves_table)
      continue;
    table.dims[table.rank] = moves_table ? shape->dims[loop] : 1;
    indexing.slice_sizes[table.rank] = moves_indices ? 1 : table.dims[table.rank];
    view.strides[table.rank++] = split->linear.strides[loop];
  }
  td_node *found = td_build_gather(graph, td_build_view(graph, source, &table, &view),
                                   stack_indices(graph, split, &corner), &indexing);
  return td_build_broadcast(graph, found, shape, NULL);
}

td_node *td_read_element(td_site *site, td_node *source, td_node *const *indices, bool is_proved) {
  const td_type *shape = site->nest ? &site->nest->shape : &index_type;
  if (!td_check_values(site->graph, indices, (size_t)source->type.rank))
    return NULL;
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(&source->type, strides);
  lookup split = {0};
  for (int axis = 0; axis < source->type.rank; axis++) {
    int64_t size = source->type.dims[axis];
    td_linear linear;
    if (!td_require(site->graph, indices[axis]->type.dtype == TD_I64,
                    "indices must be of type index"))
      return NULL;
    bool is_linear = as_linear(site, indices[axis], 0, &linear) ||
                     is_arithmetic_sequence(site, indices[axis], &linear);
    if (is_linear && td_linear_fits(&linear, shape, size)) {
      add_to_view(&linear, strides[axis], shape, &split.linear);
      continue;
    }
    if (!is_proved)
      td_assert_in_range(site, indices[axis], size);
    split.indices[split.indexed.rank] = indices[axis];
    split.strides[split.indexed.rank] = strides[axis];
    split.indexed.dims[split.indexed.rank++] = size;
  }
  if (td_type_elements(&source->type) == 0)
    return td_build_integer(site->graph, &(td_type){.dtype = source->type.dtype}, 0);
  return split.indexed.rank ? gather(site->graph, source, &split, shape)
                            : td_build_view(site->graph, source, shape, &split.linear);
}
