/* Dividing what follows a product between its kernel and a vector program. */
#include <math.h>

#include "engine/graph/view.h"
#include "engine/passes/products.h"
#include "engine/passes/rewrite.h"
#include "engine/runtime/steps/requantise.h"

/* ---- Values for each column ------------------------------------------------------------------ */

/* Takes an op with a value for each column, which must be a constant unless may_vary. */
static bool take_columnwise(td_planner *planner, td_epilogue_matcher *m, td_scalar_op op,
                            bool may_vary, td_viewed *vector) {
  td_epilogue_matcher next = *m;
  if (!td_take_pairing(&next, op, vector) || td_is_member(m->group, vector->source) ||
      !(td_is_constant(vector->source) ? td_plan_is_folded(planner, vector->source) : may_vary))
    return false;
  for (int axis = 0; axis < m->group->shape->rank - 1; axis++)
    if (vector->view.strides[axis])
      return false;
  *m = next;
  return true;
}

/* Its elements, one after another. It has no buffer after an error. */
static td_slot read_columnwise(td_planner *planner, const td_group *group,
                               const td_viewed *vector) {
  int last = group->shape->rank - 1;
  td_node *line = td_build_view(planner->graph, vector->source,
                                &(td_type){.rank = 1, .dims = {group->shape->dims[last]}},
                                &(td_view){vector->view.offset, {vector->view.strides[last]}});
  return td_graph_ok(planner->graph, planner->err) ? td_plan_read_dense(planner, line)
                                                   : (td_slot){0};
}

/* If a slot holds a constant, this empties it and returns the elements; else NULL. */
static const void *take_constant(td_slot *slot) {
  if (!slot->buffer || slot->buffer->storage != TD_IN_CONSTANT)
    return NULL;
  const void *elements = (const char *)slot->buffer->constant + slot->offset;
  slot->buffer = NULL;
  return elements;
}

/* The rows that share each element of a view which is dense along its first axes, and repeats along
 * the others and the columns. 0 for any other view. */
static size_t rows_sharing_an_element(const td_type *shape, const td_view *view) {
  if (view->strides[shape->rank - 1])
    return 0;
  td_type dense = *shape;
  size_t rows = 1;
  for (dense.rank--; dense.rank > 0 && view->strides[dense.rank - 1] == 0; dense.rank--)
    rows *= (size_t)shape->dims[dense.rank - 1];
  return td_view_is_dense(&dense, view) ? rows : 0;
}

/* This and the next three return false only on an error. Finding no match is none. */
static bool match_row_scale(td_planner *planner, td_epilogue_matcher *m,
                            td_dequantiser_slots *slots) {
  td_epilogue_matcher next = *m;
  td_viewed scale;
  if (!td_take_pairing(&next, TD_OP_MULTIPLY, &scale) || td_is_member(m->group, scale.source) ||
      td_is_constant(scale.source))
    return true;
  slots->rows_per_scale = rows_sharing_an_element(m->group->shape, &scale.view);
  if (!slots->rows_per_scale)
    return true;
  *m = next;
  slots->row_scale.buffer = td_plan_read_source(planner, scale.source);
  slots->row_scale.offset = (size_t)scale.view.offset * sizeof(float);
  return slots->row_scale.buffer != NULL;
}

/* Requests whose columns' values differ cannot share a band, so those need many rows each. */
static bool match_dequantiser(td_planner *planner, td_epilogue_matcher *m, td_product *product) {
  enum { MANY_ROWS = 48 };
  bool may_vary = product->rows >= MANY_ROWS;
  td_epilogue_matcher next = *m;
  td_viewed excess, scale;
  bool has_excess = take_columnwise(planner, &next, TD_OP_SUBTRACT, may_vary, &excess);
  if (!td_take_op(&next, TD_OP_CONVERT) || next.value->type.dtype != TD_F32 ||
      !take_columnwise(planner, &next, TD_OP_MULTIPLY, may_vary, &scale))
    return true;
  *m = next;
  td_dequantiser_slots *computed = &product->computed;
  if (has_excess)
    computed->excess = read_columnwise(planner, m->group, &excess);
  computed->scale = read_columnwise(planner, m->group, &scale);
  if ((has_excess && !computed->excess.buffer) || !computed->scale.buffer)
    return false;
  product->dequantiser.excess = take_constant(&computed->excess);
  product->dequantiser.scale = take_constant(&computed->scale);
  return match_row_scale(planner, m, computed);
}

static bool match_columnwise(td_planner *planner, td_epilogue_matcher *m, td_scalar_op op,
                             const float **values) {
  td_viewed vector;
  if (!take_columnwise(planner, m, op, false, &vector))
    return true;
  td_slot slot = read_columnwise(planner, m->group, &vector);
  *values = take_constant(&slot);
  return *values != NULL;
}

/* Integer sums may have three scales: the inputs', the weights' if that is tiny, and batch norm's.
 * The last two become one. */
static bool match_further_scale(td_planner *planner, td_epilogue_matcher *m, td_product *product) {
  td_epilogue_matcher next = *m;
  const float *first = product->in_registers.scale, *second = NULL;
  if (!match_columnwise(planner, &next, TD_OP_MULTIPLY, &second))
    return false;
  if (!second || !td_are_modest_factors(second, product->out_stride))
    return true;
  float *both = TD_NEW(planner->arena, float, product->out_stride, planner->err);
  for (size_t i = 0; both && i < product->out_stride; i++) {
    both[i] = first[i] * second[i];
    if (!isfinite(both[i]))
      return true;
  }
  *m = next;
  product->in_registers.scale = both;
  return both != NULL;
}

/* Without constant weights a scale is mostly one number, which the map takes as it is. */
static bool match_scale_and_bias(td_planner *planner, td_epilogue_matcher *m, td_product *product) {
  td_epilogue *epilogue = &product->in_registers;
  if (td_is_constant(m->group->product->operands[1]) &&
      !match_columnwise(planner, m, TD_OP_MULTIPLY, &epilogue->scale))
    return false;
  if (epilogue->scale && product->dequantiser.scale && !match_further_scale(planner, m, product))
    return false;
  return match_columnwise(planner, m, TD_OP_ADD, &epilogue->bias);
}

/* ---- What follows the bias ------------------------------------------------------------------- */

static void match_bound(td_epilogue_matcher *m, td_scalar_op op, float *bound, bool *clamps) {
  td_epilogue_matcher next = *m;
  double value;
  if (!td_take_splat(&next, op, &value) || isnan(value) || (value == 0 && signbit(value)))
    return;
  *m = next;
  *bound = (float)value;
  *clamps = true;
}

static void match_clamp(td_epilogue_matcher *m, td_epilogue *epilogue) {
  match_bound(m, TD_OP_MAX, &epilogue->low, &epilogue->clamp);
  match_bound(m, TD_OP_MIN, &epilogue->high, &epilogue->clamp);
}

static td_node *take_residual(td_epilogue_matcher *m) {
  td_epilogue_matcher next = *m;
  td_viewed residual;
  if (!td_take_pairing(&next, TD_OP_ADD, &residual) || !td_can_be_residual(m->group, &residual))
    return NULL;
  *m = next;
  return residual.source;
}

/* residual may be NULL. */
static bool read_residual(td_planner *planner, td_node *residual, td_product *product,
                          td_buffer *out) {
  td_buffer *buffer = residual ? td_plan_read_source(planner, residual) : NULL;
  product->residual = buffer;
  if (buffer && (product->sums_at_once || product->narrowing))
    out->in_place_input = buffer;
  return buffer || !residual;
}

static bool ends_in_bf16(td_epilogue_matcher m, bool may_have_residual) {
  if (may_have_residual)
    take_residual(&m);
  match_clamp(&m, &(td_epilogue){0});
  return td_take_op(&m, TD_OP_CONVERT) && m.value->type.dtype == TD_BF16 &&
         m.taken == m.group->members.count;
}

static bool plan_ending(td_planner *planner, td_epilogue_matcher *m, td_product *product,
                        td_buffer *out) {
  static const td_narrowing to_bf16 = {.results = TD_BF16, .residual = TD_F32, .residual_scale = 1};
  bool can_narrow = td_has_narrow_operands(m->group->product);
  td_requantising steps;
  bool can_fold = !product->computed.row_scale.buffer; /* which would come after the folded bias */
  if (can_narrow && can_fold && td_find_requantising(*m, product, &steps))
    return td_fold_requantising(planner, &steps, m->group->root->type.dtype, product) &&
           read_residual(planner, steps.residual, product, out);
  if ((can_narrow || product->kind->can_store_bf16) && ends_in_bf16(*m, can_narrow))
    product->narrowing = &to_bf16;
  /* Without a narrowing, the kernel has one stride for its sums and its residual. So the sums must
   * then go to out. */
  bool takes_residual = product->narrowing || product->result_size == sizeof(float);
  td_node *residual = takes_residual ? take_residual(m) : NULL;
  match_clamp(m, &product->in_registers);
  return read_residual(planner, residual, product, out);
}

/* ---- The rest -------------------------------------------------------------------------------- */

/* The members that were taken are one chain from the product on. */
static bool list_rest(td_planner *planner, const td_epilogue_matcher *m, td_nodes *rest) {
  const td_group *group = m->group;
  const td_node *last_taken = group->product;
  for (size_t i = 0; i < group->members.count; i++) {
    td_node *member = group->members.items[i];
    if (last_taken != m->value && member == td_only_user(group, last_taken))
      last_taken = member;
    else if (!TD_PUSH(&planner->temporary, rest, member, planner->err))
      return false;
  }
  return true;
}

bool td_plan_epilogue(td_planner *planner, const td_group *group, td_product *product,
                      td_buffer *out) {
  td_epilogue_matcher m = {group, .value = group->product};
  if (m.value->type.dtype == TD_I32 && !match_dequantiser(planner, &m, product))
    return false;
  if (m.value->type.dtype == TD_F32 && product->kind->name_with_epilogue &&
      !(match_scale_and_bias(planner, &m, product) && plan_ending(planner, &m, product, out)))
    return false;
  product->sums_in_scratch = product->narrowing != NULL;
  if (product->narrowing || m.taken == group->members.count)
    return true;
  td_nodes rest = {0};
  if (!list_rest(planner, &m, &rest))
    return false;
  product->sums_in_scratch = !product->residual && product->kind->can_sum_in_scratch;
  product->map = td_compile_map(planner, group, &rest, m.value, out);
  return product->map != NULL;
}
