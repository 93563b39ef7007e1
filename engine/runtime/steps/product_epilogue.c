/* Dividing what follows a product between its register tiles and a vector program. */
#include <math.h>

#include "engine/graph/view.h"
#include "engine/runtime/steps/product.h"

/* Ops that the kernel can apply in registers are taken from the front of the group, one by one. */
typedef struct {
  td_planner *planner;
  const td_group *group;
  td_nodes rest;        /* the members that are not yet taken */
  const td_node *value; /* the last that was, or the product: what the kernel stores */
} epilogue_matcher;

static bool is_member(const td_nodes *members, const td_node *node) {
  for (size_t i = 0; i < members->count; i++)
    if (members->items[i] == node)
      return true;
  return false;
}

/* The only user of value, if there is just one and it applies op. */
static const td_node *find_user(const epilogue_matcher *m, const td_node *value, td_scalar_op op) {
  size_t uses = 0;
  const td_node *user = NULL;
  for (size_t i = 0; i < m->rest.count; i++)
    for (size_t j = 0; j < m->rest.items[i]->operand_count; j++)
      if (td_as_view(m->rest.items[i]->operands[j]).source == value) {
        uses++;
        user = m->rest.items[i];
      }
  return uses == 1 && user->op == op ? user : NULL;
}

/* The same for a user that applies op to value and something from outside, which it also finds. */
static const td_node *find_pairing(const epilogue_matcher *m, const td_node *value, td_scalar_op op,
                                   td_viewed *other) {
  const td_node *user = find_user(m, value, op);
  if (!user)
    return NULL;
  bool is_first = td_as_view(user->operands[0]).source == value;
  if (!is_first && op == TD_OP_SUBTRACT)
    return NULL;
  if (!td_view_as(user->operands[is_first ? 1 : 0], m->group->shape, other))
    return NULL;
  return is_member(&m->rest, other->source) ? NULL : user;
}

/* The same where that something is a constant with a value for each column. */
static const td_node *find_columnwise(const epilogue_matcher *m, const td_node *value,
                                      td_scalar_op op, td_viewed *vector) {
  const td_node *user = find_pairing(m, value, op, vector);
  for (int axis = 0; user && axis < m->group->shape->rank - 1; axis++)
    if (vector->view.strides[axis])
      return NULL;
  return user && td_plan_is_folded(m->planner, vector->source) ? user : NULL;
}

/* Its elements, one after another. */
static const void *read_columnwise(const epilogue_matcher *m, const td_viewed *vector) {
  int last = m->group->shape->rank - 1;
  td_node *line = td_build_view(m->planner->graph, vector->source,
                                &(td_type){.rank = 1, .dims = {m->group->shape->dims[last]}},
                                &(td_view){vector->view.offset, {vector->view.strides[last]}});
  if (!td_graph_ok(m->planner->graph, m->planner->err))
    return NULL;
  td_slot slot = td_plan_read_dense(m->planner, line);
  return slot.buffer ? (const char *)slot.buffer->constant + slot.offset : NULL;
}

static void take(epilogue_matcher *m, const td_node *user) {
  size_t kept = 0;
  for (size_t i = 0; i < m->rest.count; i++)
    if (m->rest.items[i] != user)
      m->rest.items[kept++] = m->rest.items[i];
  m->rest.count = kept;
  m->value = user;
}

/* This and the next three return false only on an error. Finding no match is none. */
static bool match_dequantiser(epilogue_matcher *m, td_dequantiser *dequantiser) {
  td_viewed excess, scale;
  const td_node *difference = find_columnwise(m, m->value, TD_OP_SUBTRACT, &excess);
  const td_node *converted = find_user(m, difference ? difference : m->value, TD_OP_CONVERT);
  const td_node *scaled = converted && converted->type.dtype == TD_F32
                              ? find_columnwise(m, converted, TD_OP_MULTIPLY, &scale)
                              : NULL;
  if (!scaled)
    return true;
  if (difference)
    take(m, difference);
  take(m, converted);
  take(m, scaled);
  if (difference) {
    dequantiser->excess = read_columnwise(m, &excess);
    if (!dequantiser->excess)
      return false;
  }
  dequantiser->scale = read_columnwise(m, &scale);
  return dequantiser->scale != NULL;
}

/* Without constant weights a scale is mostly one number, which the map takes as it is. */
static bool match_scale(epilogue_matcher *m, td_product *product) {
  td_viewed scale;
  const td_node *user = find_columnwise(m, m->value, TD_OP_MULTIPLY, &scale);
  if (!user || !td_is_constant(m->group->product->operands[1]))
    return true;
  take(m, user);
  product->in_registers.scale = read_columnwise(m, &scale);
  return product->in_registers.scale != NULL;
}

static bool match_bias(epilogue_matcher *m, td_product *product) {
  td_viewed bias;
  const td_node *user = find_columnwise(m, m->value, TD_OP_ADD, &bias);
  if (!user)
    return true;
  take(m, user);
  product->in_registers.bias = read_columnwise(m, &bias);
  return product->in_registers.bias != NULL;
}

static bool match_residual(epilogue_matcher *m, td_product *product, td_buffer *out) {
  td_viewed residual;
  const td_node *user = find_pairing(m, m->value, TD_OP_ADD, &residual);
  if (!user || td_is_constant(residual.source) ||
      td_type_bytes(&residual.source->type) != out->life.size ||
      product->result_size != sizeof(float) || !td_view_is_dense(m->group->shape, &residual.view))
    return true;
  td_buffer *buffer = td_plan_read_source(m->planner, residual.source);
  product->residual = buffer;
  if (product->sums_at_once)
    out->in_place_input = buffer;
  take(m, user);
  return buffer != NULL;
}

static void match_bound(epilogue_matcher *m, td_product *product, td_scalar_op op, float *bound) {
  td_viewed other;
  double value;
  const td_node *user = find_pairing(m, m->value, op, &other);
  if (!user || !td_splat_value(other.source, &value) || isnan(value) ||
      (value == 0 && signbit(value)))
    return;
  *bound = (float)value;
  product->in_registers.clamp = true;
  take(m, user);
}

bool td_plan_epilogue(td_planner *planner, const td_group *group, td_product *product,
                      td_buffer *out) {
  epilogue_matcher m = {planner, group, .value = group->product};
  for (size_t i = 0; i < group->members.count; i++)
    if (!TD_PUSH(&planner->temporary, &m.rest, group->members.items[i], planner->err))
      return false;
  if (m.value->type.dtype == TD_I32 && !match_dequantiser(&m, &product->dequantiser))
    return false;
  if (m.value->type.dtype == TD_F32 && product->kind->name_with_epilogue) {
    if (!match_scale(&m, product) || !match_bias(&m, product) || !match_residual(&m, product, out))
      return false;
    match_bound(&m, product, TD_OP_MAX, &product->in_registers.low);
    match_bound(&m, product, TD_OP_MIN, &product->in_registers.high);
  }
  if (m.rest.count == 0)
    return true;
  /* The kernel has one stride for its sums and its residual, so with a residual the sums go to out.
   */
  product->sums_in_scratch = !product->residual && product->kind->can_sum_in_scratch;
  product->map = td_compile_map(planner, group, &m.rest, m.value, out);
  return product->map != NULL;
}
