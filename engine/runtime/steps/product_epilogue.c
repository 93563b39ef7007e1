/* Dividing what follows a product between its register tiles and a vector program. */
#include <math.h>

#include "engine/graph/view.h"
#include "engine/runtime/steps/product.h"

/* The members that a register tile can apply are peeled off the front of the group. */
typedef struct {
  td_planner *planner;
  const td_group *group;
  td_nodes rest;
  const td_node *value; /* what the tile stores */
} peeler;

static bool is_member(const td_nodes *members, const td_node *node) {
  for (size_t i = 0; i < members->count; i++)
    if (members->items[i] == node)
      return true;
  return false;
}

/* The only user of value, if there is just one and it applies op. */
static const td_node *find_user(const peeler *p, const td_node *value, td_scalar_op op) {
  size_t uses = 0;
  const td_node *user = NULL;
  for (size_t i = 0; i < p->rest.count; i++)
    for (size_t j = 0; j < p->rest.items[i]->operand_count; j++)
      if (td_as_view(p->rest.items[i]->operands[j]).source == value) {
        uses++;
        user = p->rest.items[i];
      }
  return uses == 1 && user->op == op ? user : NULL;
}

/* The same for a user that applies op to value and something from outside, which it also finds. */
static const td_node *find_pairing(const peeler *p, const td_node *value, td_scalar_op op,
                                   td_viewed *other) {
  const td_node *user = find_user(p, value, op);
  bool is_first = user && td_as_view(user->operands[0]).source == value;
  bool fits = user && (is_first || op != TD_OP_SUBTRACT) &&
              td_view_as(user->operands[is_first], p->group->shape, other) &&
              !is_member(&p->rest, other->source);
  return fits ? user : NULL;
}

/* The same where that something is a constant with a value for each column. */
static const td_node *find_columnwise(const peeler *p, const td_node *value, td_scalar_op op,
                                      td_viewed *vector) {
  const td_node *user = find_pairing(p, value, op, vector);
  for (int axis = 0; user && axis < p->group->shape->rank - 1; axis++)
    if (vector->view.strides[axis])
      return NULL;
  return user && td_plan_is_folded(p->planner, vector->source) ? user : NULL;
}

/* Its elements, one after another. */
static const void *read_columnwise(const peeler *p, const td_viewed *vector) {
  int last = p->group->shape->rank - 1;
  td_node *line = td_build_view(p->planner->graph, vector->source,
                                &(td_type){.rank = 1, .dims = {p->group->shape->dims[last]}},
                                &(td_view){vector->view.offset, {vector->view.strides[last]}});
  if (!td_graph_ok(p->planner->graph, p->planner->err))
    return NULL;
  td_slot slot = td_plan_read_dense(p->planner, line);
  return slot.buffer ? (const char *)slot.buffer->constant + slot.offset : NULL;
}

static void peel(peeler *p, const td_node *user) {
  size_t kept = 0;
  for (size_t i = 0; i < p->rest.count; i++)
    if (p->rest.items[i] != user)
      p->rest.items[kept++] = p->rest.items[i];
  p->rest.count = kept;
  p->value = user;
}

static bool peel_dequantiser(peeler *p, td_dequantiser *dequantiser) {
  td_viewed excess, scale;
  const td_node *difference = find_columnwise(p, p->value, TD_OP_SUBTRACT, &excess);
  const td_node *converted = find_user(p, difference ? difference : p->value, TD_OP_CONVERT);
  const td_node *scaled = converted && converted->type.dtype == TD_F32
                              ? find_columnwise(p, converted, TD_OP_MULTIPLY, &scale)
                              : NULL;
  if (!scaled)
    return true;
  if (difference)
    peel(p, difference);
  peel(p, converted);
  peel(p, scaled);
  return (!difference || (dequantiser->excess = read_columnwise(p, &excess))) &&
         (dequantiser->scale = read_columnwise(p, &scale));
}

static bool peel_bias(peeler *p, td_product *product) {
  td_viewed bias;
  const td_node *user = find_columnwise(p, p->value, TD_OP_ADD, &bias);
  if (user)
    peel(p, user);
  return !user || (product->in_tile.bias = read_columnwise(p, &bias));
}

static bool peel_residual(peeler *p, td_product *product, td_buffer *out) {
  td_viewed residual;
  const td_node *user = find_pairing(p, p->value, TD_OP_ADD, &residual);
  if (!user || td_is_constant(residual.source) ||
      td_type_bytes(&residual.source->type) != out->life.size ||
      product->result_size != sizeof(float) || !td_view_is_dense(p->group->shape, &residual.view))
    return true;
  td_buffer *buffer = td_plan_read_source(p->planner, residual.source);
  product->residual = buffer;
  if (td_product_sums_at_once(product))
    out->in_place_input = buffer;
  peel(p, user);
  return buffer != NULL;
}

static void peel_bound(peeler *p, td_product *product, td_scalar_op op, float *bound) {
  td_viewed other;
  double value;
  const td_node *user = find_pairing(p, p->value, op, &other);
  if (!user || !td_splat_value(other.source, &value) || isnan(value) ||
      (value == 0 && signbit(value)))
    return;
  *bound = (float)value;
  product->in_tile.clamp = true;
  peel(p, user);
}

bool td_plan_epilogue(td_planner *planner, const td_group *group, td_product *product,
                      td_buffer *out) {
  peeler p = {planner, group, .value = group->product};
  for (size_t i = 0; i < group->members.count; i++)
    if (!TD_PUSH(&planner->temporary, &p.rest, group->members.items[i], planner->err))
      return false;
  if (p.value->type.dtype == TD_I32 && !peel_dequantiser(&p, &product->dequantiser))
    return false;
  if (p.value->type.dtype == TD_F32) {
    if (!peel_bias(&p, product) || !peel_residual(&p, product, out))
      return false;
    peel_bound(&p, product, TD_OP_MAX, &product->in_tile.low);
    peel_bound(&p, product, TD_OP_MIN, &product->in_tile.high);
  }
  if (p.rest.count == 0)
    return true;
  /* A tile lays its sums out like its residual. */
  product->sums_in_scratch = !product->residual && !product->winograd && !product->depthwise;
  product->epilogue = td_compile_map(planner, group, &p.rest, p.value, out);
  return product->epilogue != NULL;
}
