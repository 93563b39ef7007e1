/* Which groups become instructions, and the cells of each kind of node. */
#include <string.h>

#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/compact/compact.h"
#include "engine/runtime/steps/steps.h"

/* A product of more factors is made with care for its roundings, which halving does not take. */
enum { MOST_FACTORS = 16 };

static td_cells *recall(const td_planner *planner, const td_node *node) {
  const td_node *key = node->kind == TD_NODE_RESULT ? node->operands[0] : node;
  return td_table_get(&planner->small_values, &key->id, sizeof key->id);
}

static bool remember(td_planner *planner, const td_node *node, td_cells *value) {
  return value && td_table_put(&planner->small_values, &planner->temporary, &node->id,
                               sizeof node->id, value, planner->err);
}

static size_t element_at(size_t position, const td_type *shape, const td_view *view) {
  return (size_t)(view->offset + td_offset_of(position, shape->rank, shape->dims, view->strides));
}

static td_cells *view_cells(td_planner *planner, const td_cells *source, const td_type *shape,
                            const td_view *view) {
  td_cells *value = td_new_cells(planner, source->dtype, td_type_elements(shape));
  for (size_t i = 0; value && i < value->count; i++)
    value->cells[i] = source->cells[element_at(i, shape, view)];
  return value;
}

/* The buffer is declared by each instruction that reads it, and not here. */
static td_cells *cells_in_memory(td_planner *planner, td_node *node) {
  td_buffers declared = td_plan_suspend(planner);
  td_place place = td_plan_read(planner, node);
  planner->touched = declared;
  td_dtype dtype = node->type.dtype;
  td_cells *value =
      place.buffer ? td_new_cells(planner, dtype, td_type_elements(&node->type)) : NULL;
  for (size_t i = 0; value && i < value->count; i++)
    value->cells[i] =
        (td_cell){place.buffer, element_at(i, &node->type, &place.view) * td_dtype_size(dtype)};
  return value;
}

static td_cells *cells_of(td_planner *planner, td_node *node) {
  td_cells *value = recall(planner, node);
  if (value)
    return value;
  td_viewed viewed = td_as_view(node);
  const td_cells *source = recall(planner, viewed.source);
  value = source ? view_cells(planner, source, &node->type, &viewed.view)
                 : cells_in_memory(planner, node);
  /* A view is remembered so that its users share one dense copy. */
  return node->kind != TD_NODE_VIEW || remember(planner, node, value) ? value : NULL;
}

/* ---- Nodes that only move elements ----------------------------------------------------------- */

static td_cells *lower_view(td_planner *planner, td_node *node) {
  return cells_of(planner, node);
}

/* Puts an operand's cells into value, where a view of it says. */
static bool put(td_planner *planner, td_cells *value, td_node *operand, const td_view *where) {
  const td_cells *part = value ? cells_of(planner, operand) : NULL;
  for (size_t i = 0; part && i < part->count; i++)
    value->cells[element_at(i, &operand->type, where)] = part->cells[i];
  return part != NULL;
}

static td_cells *new_result(td_planner *planner, const td_node *node) {
  return td_new_cells(planner, node->type.dtype, td_type_elements(&node->type));
}

static td_cells *lower_concatenate(td_planner *planner, td_node *node) {
  td_cells *value = new_result(planner, node);
  td_view where = td_view_in_order(&node->type);
  for (size_t i = 0; i < node->operand_count; i++) {
    if (!put(planner, value, node->operands[i], &where))
      return NULL;
    where.offset += node->operands[i]->type.dims[*node->axis] * where.strides[*node->axis];
  }
  return value;
}

static bool only_adds_elements(const td_node *pad) {
  for (int axis = 0; axis < pad->type.rank; axis++)
    if (pad->padding->low[axis] < 0 || pad->padding->high[axis] < 0)
      return false;
  return true;
}

static td_cells *lower_pad(td_planner *planner, td_node *node) {
  const td_cells *filler = cells_of(planner, node->operands[1]);
  td_cells *value = filler ? view_cells(planner, filler, &node->type, &(td_view){0}) : NULL;
  td_view where = td_view_in_order(&node->type);
  for (int axis = 0; axis < node->type.rank; axis++) {
    where.offset += node->padding->low[axis] * where.strides[axis];
    where.strides[axis] *= node->padding->interior[axis] + 1;
  }
  return put(planner, value, node->operands[0], &where) ? value : NULL;
}

/* The block that an update writes, if its starts are constants. */
static bool find_updated_block(const td_node *update, td_view *block) {
  *block = td_view_in_order(&update->type);
  for (int axis = 0; axis < update->type.rank; axis++) {
    const td_node *start = update->operands[2 + axis];
    const void *element = td_splat_element(start);
    if (!element)
      return false;
    int64_t highest = update->type.dims[axis] - update->operands[1]->type.dims[axis];
    block->offset +=
        td_clamp(td_load_index(start->type.dtype, element), highest) * block->strides[axis];
  }
  return true;
}

static bool has_constant_starts(const td_node *update) {
  return find_updated_block(update, &(td_view){0});
}

static td_cells *lower_update(td_planner *planner, td_node *node) {
  td_cells *value = new_result(planner, node);
  td_view whole = td_view_in_order(&node->type), block;
  find_updated_block(node, &block);
  bool ok = put(planner, value, node->operands[0], &whole) &&
            put(planner, value, node->operands[1], &block);
  return ok ? value : NULL;
}

/* ---- Nodes that compute ---------------------------------------------------------------------- */

static td_cells *count_work(td_planner *planner, const td_node *node, td_scalar_op op,
                            const td_cells *operand, td_cells *result) {
  if (operand && result)
    td_count_emitted(
        planner, node, (double)operand->count,
        !td_find_elementwise(planner->target->kernels, op, operand->dtype, result->dtype));
  return result;
}

static td_cells *lower_elementwise(td_planner *planner, td_node *node) {
  td_cells *operands[3] = {0};
  for (size_t i = 0; i < node->operand_count; i++) {
    operands[i] = cells_of(planner, node->operands[i]);
    if (!operands[i])
      return NULL;
  }
  return count_work(planner, node, node->op, operands[node->op == TD_OP_SELECT],
                    td_emit_elementwise(planner, node->op, operands, node->type.dtype));
}

_Static_assert(1 << TD_MAX_RANK >= TD_MOST_CELLS, "so few elements cannot have too many axes");

/* A reduction's or a window's source as [terms..., results...], without axes of size 1. */
typedef struct {
  td_type shape;
  td_view view;
  size_t count; /* of terms */
} terms_first;

static void add_axis(terms_first *terms, int64_t size, int64_t stride) {
  if (size == 1)
    return;
  terms->shape.dims[terms->shape.rank] = size;
  terms->view.strides[terms->shape.rank++] = stride;
}

static td_window_axis window_along(const td_node *node, int axis) {
  if (node->kind == TD_NODE_WINDOW)
    return node->window[axis];
  td_window_axis window = td_trivial_window;
  window.size = td_has_axis(node->axes, axis) ? node->operands[0]->type.dims[axis] : 1;
  return window;
}

/* Fails if a window has padding, or the terms are too many for cells. */
static bool arrange_terms(const td_node *node, terms_first *terms) {
  const td_type *source = &node->operands[0]->type;
  td_view in_order = td_view_in_order(source);
  *terms = (terms_first){.count = 1};
  for (int axis = 0; axis < source->rank; axis++) {
    td_window_axis window = window_along(node, axis);
    if (window.pad_low || window.pad_high || window.input_dilation > 1)
      return false;
    terms->count *= (size_t)window.size;
  }
  if (terms->count * td_type_elements(node->result_types) > TD_MOST_CELLS)
    return false;
  for (int axis = 0; axis < source->rank; axis++) {
    td_window_axis window = window_along(node, axis);
    add_axis(terms, window.size, window.dilation * in_order.strides[axis]);
  }
  for (int axis = 0; axis < source->rank; axis++) {
    td_window_axis window = window_along(node, axis);
    int64_t room = source->dims[axis] - (window.size - 1) * window.dilation - 1;
    add_axis(terms, room / window.stride + 1, window.stride * in_order.strides[axis]);
  }
  return true;
}

static bool can_reduce_by_halves(const td_node *reduce) {
  td_scalar_op op;
  terms_first terms;
  if (reduce->result_count != 1 || !td_combiner_op(reduce->bodies[0], &op) ||
      !arrange_terms(reduce, &terms))
    return false;
  if (op == TD_OP_MULTIPLY)
    return terms.count <= MOST_FACTORS;
  if (op == TD_OP_ADD)
    return !td_is_narrow_float(reduce->result_types->dtype);
  return op == TD_OP_MAX || op == TD_OP_MIN || op == TD_OP_AND || op == TD_OP_OR || op == TD_OP_XOR;
}

static td_cells *lower_reduce(td_planner *planner, td_node *node) {
  terms_first terms;
  td_scalar_op op;
  arrange_terms(node, &terms);
  td_combiner_op(node->bodies[0], &op);
  const td_cells *source = cells_of(planner, node->operands[0]);
  const td_cells *initial = cells_of(planner, node->operands[1]);
  td_cells *arranged =
      source && initial ? view_cells(planner, source, &terms.shape, &terms.view) : NULL;
  if (!arranged)
    return NULL;
  return count_work(planner, node, op, arranged,
                    td_emit_reduction(planner, op, arranged, terms.count, initial));
}

static td_cells *lower_contract(td_planner *planner, td_node *node) {
  td_cells *left = cells_of(planner, node->operands[0]);
  td_cells *right = cells_of(planner, node->operands[1]);
  td_cells *result = left && right ? td_emit_product(planner, node, left, right) : NULL;
  if (result)
    td_count_emitted(planner, node,
                     2.0 * (double)left->count * (double)node->type.dims[node->type.rank - 1],
                     false);
  return result;
}

/* ---- Groups ---------------------------------------------------------------------------------- */

static const struct {
  td_cells *(*lower)(td_planner *planner, td_node *node);
  bool (*accepts)(const td_node *node); /* NULL if any small one will do */
} kinds[TD_NODE_KIND_COUNT] = {
    [TD_NODE_ELEMENTWISE] = {.lower = lower_elementwise},
    [TD_NODE_VIEW] = {.lower = lower_view},
    [TD_NODE_PAD] = {lower_pad, only_adds_elements},
    [TD_NODE_CONCATENATE] = {.lower = lower_concatenate},
    [TD_NODE_DYNAMIC_UPDATE] = {lower_update, has_constant_starts},
    [TD_NODE_CONTRACT] = {lower_contract, td_is_small_product},
    [TD_NODE_REDUCE] = {lower_reduce, can_reduce_by_halves},
    [TD_NODE_WINDOW] = {lower_reduce, can_reduce_by_halves},
};

/* A member that is a reduction is the RESULT of the node that does the work. */
static td_node *worker_of(td_node *member) {
  return member->kind == TD_NODE_RESULT ? member->operands[0] : member;
}

static bool fits_in_cells(const td_type *type) {
  return td_type_elements(type) > 0 && td_type_elements(type) <= TD_MOST_CELLS;
}

static bool is_small(const td_node *node) {
  if (!kinds[node->kind].lower || !fits_in_cells(node->result_types))
    return false;
  for (size_t i = 0; node->kind != TD_NODE_VIEW && i < node->operand_count; i++)
    if (!fits_in_cells(&node->operands[i]->type))
      return false;
  return !kinds[node->kind].accepts || kinds[node->kind].accepts(node);
}

bool td_is_compact_group(const td_planner *planner, const td_group *group) {
  if (!planner->in_loop || group->producer || !is_small(worker_of(group->root)) ||
      (group->product && !is_small(group->product)))
    return false;
  for (size_t i = 0; i < group->members.count; i++)
    if (!is_small(worker_of(group->members.items[i])))
      return false;
  return true;
}

static bool lower_once(td_planner *planner, td_node *node) {
  return recall(planner, node) || remember(planner, node, kinds[node->kind].lower(planner, node));
}

bool td_plan_compact(td_planner *planner, const td_group *group) {
  if (group->product && !lower_once(planner, group->product))
    return false;
  for (size_t i = 0; i < group->members.count; i++)
    if (!lower_once(planner, worker_of(group->members.items[i])))
      return false;
  return lower_once(planner, worker_of(group->root));
}

bool td_is_compact_value(const td_planner *planner, const td_node *node) {
  return recall(planner, node) != NULL;
}

td_buffer *td_store_compact_value(td_planner *planner, const td_node *node) {
  td_buffer *buffer = td_store_cells(planner, recall(planner, node));
  td_count_emitted(planner, node, 0, false);
  return buffer;
}
