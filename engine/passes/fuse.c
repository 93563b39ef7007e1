/* Nodes are visited last to first, and a group runs where its root stands. A node joins the first
 * group to use it, if that reads it in order and nothing needs it in memory before then. So nothing
 * is computed twice, and no group can depend on itself. */
#include "engine/passes/fuse.h"

#include "engine/base/error.h"
#include "engine/passes/products.h"
#include "engine/passes/softmax.h"
#include "engine/passes/winograd_choice.h"

/* What the users of a node ask of it. */
typedef struct {
  td_group *group; /* the first to run of those that read it in order */
  bool stored;     /* some user needs it in memory */
  size_t due;      /* if so, the id of the first root that does, unless that reads it in order */
  bool is_product_input; /* to that group, which needs it in memory too */
  bool follows_product;  /* through elementwise ops alone, and so may be that product's epilogue */
  size_t users;
} demand;

typedef struct {
  td_arena *arena;
  td_error *err;
  td_leaf_fn *is_leaf;
  const void *context;
  td_nodes nodes;
  demand *demands; /* for each of nodes */
  td_groups *groups;
} fuser;

const td_node *td_row_reduction(const td_node *member) {
  const td_node *reduce = member->kind == TD_NODE_RESULT ? member->operands[0] : NULL;
  td_scalar_op op;
  if (!reduce || reduce->kind != TD_NODE_REDUCE || !td_combiner_op(reduce->bodies[0], &op))
    return NULL;
  const td_type *source = &reduce->operands[0]->type;
  bool along_rows = reduce->axes->count == 1 && reduce->axes->at[0] == source->rank - 1;
  return along_rows && source->dims[source->rank - 1] > 0 ? reduce : NULL;
}

bool td_is_per_row(const td_group *group, const td_node *member) {
  return td_row_reduction(member) ||
         td_type_elements(&member->type) < td_type_elements(group->shape);
}

td_type td_row_shape(const td_group *group) {
  td_type rows = *group->shape;
  if (rows.rank > 0)
    rows.rank--;
  return rows;
}

bool td_view_as(td_node *value, const td_type *shape, td_viewed *viewed) {
  td_view in_order = td_view_in_order(shape);
  *viewed = td_as_view(value);
  return td_view_compose(shape, &in_order, &value->type, &viewed->view, &viewed->view);
}

static demand *demand_for(const fuser *f, const td_node *node) {
  return &f->demands[td_position_in(&f->nodes, node)];
}

/* The demand on the node that value is a view of. A view that is a leaf has a demand of its own,
 * since its source is not among the listed nodes. */
static demand *demand_behind(const fuser *f, td_node *value) {
  return demand_for(f, f->is_leaf(value, f->context) ? value : td_as_view(value).source);
}

/* due is the id of the root that needs it. */
static void require_stored(demand *wanted, size_t due) {
  wanted->stored = true;
  wanted->due = td_min(wanted->due, due);
}

static void note_reader(demand *wanted, td_group *group) {
  wanted->stored |= wanted->group && wanted->group != group;
  if (!wanted->group || group->root->id < wanted->group->root->id)
    wanted->group = group;
}

static bool is_whole(const td_type *shape, const td_viewed *viewed) {
  return td_type_elements(&viewed->source->type) == td_type_elements(shape) &&
         td_view_is_dense(shape, &viewed->view);
}

/* Records that a member, whose values have the given shape, reads value. */
static void note_use(const fuser *f, td_group *group, const td_type *shape, td_node *value) {
  td_viewed viewed;
  td_view_as(value, shape, &viewed);
  td_type rows = td_row_shape(group);
  bool repeated_along_rows = shape->rank > rows.rank && viewed.view.strides[rows.rank] == 0;
  bool is_read_in_order =
      is_whole(shape, &viewed) || (repeated_along_rows && is_whole(&rows, &viewed));
  demand *wanted = demand_behind(f, value);
  wanted->stored |= wanted->is_product_input;
  if (!is_read_in_order)
    require_stored(wanted, group->root->id);
  note_reader(wanted, group);
}

static void note_product_input(const fuser *f, td_group *group, td_node *value) {
  td_viewed viewed = td_as_view(value);
  demand *wanted = demand_behind(f, value);
  wanted->stored |= wanted->group || !is_whole(&value->type, &viewed);
  wanted->due = td_min(wanted->due, group->root->id);
  note_reader(wanted, group);
  wanted->is_product_input = true;
}

/* Whether every kind of step that could run the product can keep its sums in scratch. */
static bool can_sum_in_scratch(const td_node *product) {
  return td_has_narrow_operands(product) ||
         (product->kind == TD_NODE_CONVOLVE && !td_choose_winograd(product));
}

/* Other steps keep their sums in the root's buffer, whose elements must be of the sums' size. */
static bool can_start_from(const td_group *group, const td_node *product) {
  return !group->product && !group->has_rows && !group->side_outputs.count &&
         td_same_shape(&group->root->type, &product->type) &&
         (can_sum_in_scratch(product) ||
          td_dtype_size(group->root->type.dtype) == td_dtype_size(product->type.dtype));
}

/* Whether node is a product that nothing else uses, and that this group cannot start from. */
static bool needs_own_group(const fuser *f, const td_group *group, const td_node *node) {
  return td_is_packed_product(node) && !f->is_leaf(node, f->context) &&
         demand_for(f, node)->users == 1 && !can_start_from(group, node);
}

/* As the scales are that a quantised product gets at run time. */
static bool is_broadcast(td_node *value) {
  return td_type_elements(&td_as_view(value).source->type) < td_type_elements(&value->type);
}

/* Whether node applies a constant or a broadcast to a value, or makes floats of sums in i32. */
static bool may_be_in_registers(const td_node *node) {
  if (td_is_op(node, TD_OP_CONVERT))
    return node->operands[0]->type.dtype == TD_I32 && node->type.dtype == TD_F32;
  return (td_is_op(node, TD_OP_MULTIPLY) || td_is_op(node, TD_OP_ADD) ||
          td_is_op(node, TD_OP_SUBTRACT)) &&
         (td_is_constant(node->operands[1]) || is_broadcast(node->operands[1])) &&
         !td_is_constant(node);
}

/* Whether node is such a product, or the scales and bias that follow one with constant weights. */
static bool follows_own_product(const fuser *f, const td_group *group, const td_node *node) {
  enum { LONGEST_EPILOGUE = 6 };
  if (needs_own_group(f, group, node))
    return true;
  bool varies = false;
  for (int i = 0; i < LONGEST_EPILOGUE && may_be_in_registers(node); i++) {
    if (f->is_leaf(node, f->context) || demand_for(f, node->operands[0])->users != 1)
      return false;
    varies |= node->operand_count > 1 && !td_is_constant(node->operands[1]);
    node = node->operands[0];
  }
  return needs_own_group(f, group, node) && td_is_constant(node->operands[1]) &&
         (!varies || node->type.dtype == TD_I32);
}

/* Whether node follows such a product, or adds something to what does. The node is then better off
 * as that product's epilogue than as a member of this group. */
static bool has_own_product(const fuser *f, const td_group *group, const td_node *node) {
  for (size_t i = 0; node->op == TD_OP_ADD && i < node->operand_count; i++) {
    const td_node *operand = node->operands[i];
    if (demand_for(f, operand)->users == 1 && follows_own_product(f, group, operand))
      return true;
  }
  return node->type.dtype == TD_F32 && follows_own_product(f, group, node);
}

static bool can_join(const fuser *f, const td_group *group, const td_node *node) {
  td_viewed viewed;
  bool per_row = td_is_per_row(group, node);
  td_type shape = per_row ? td_row_shape(group) : *group->shape;
  if (per_row && (group->product || group->shape->rank == 0 ||
                  td_type_elements(&node->type) != td_type_elements(&shape)))
    return false;
  const td_node *reduce = td_row_reduction(node);
  if (reduce)
    return td_type_elements(&reduce->operands[0]->type) == td_type_elements(group->shape) &&
           td_view_as(reduce->operands[0], group->shape, &viewed);
  for (size_t i = 0; i < node->operand_count; i++)
    if (!td_view_as(node->operands[i], &shape, &viewed))
      return false;
  return !has_own_product(f, group, node);
}

static bool join(const fuser *f, td_group *group, td_node *node) {
  const td_node *reduce = td_row_reduction(node);
  bool per_row = td_is_per_row(group, node);
  td_type shape = per_row && !reduce ? td_row_shape(group) : *group->shape;
  group->has_rows |= per_row;
  group->has_softmax |= td_is_part_of_softmax(node);
  if (reduce) {
    note_use(f, group, &shape, reduce->operands[0]);
    require_stored(demand_behind(f, reduce->operands[1]), group->root->id);
  }
  for (size_t i = 0; !reduce && i < node->operand_count; i++)
    note_use(f, group, &shape, node->operands[i]);
  return TD_PUSH(f->arena, &group->members, node, f->err);
}

static bool can_be_side_output(const fuser *f, const td_node *node) {
  const demand *wanted = demand_for(f, node);
  const td_group *group = wanted->group;
  if (!wanted->stored || !group || group->root->id >= wanted->due || wanted->follows_product ||
      group->product || group->has_softmax)
    return false;
  /* Unless rows are reduced, several tasks may share one, and each would store the row's value. */
  return (!td_is_per_row(group, node) || td_row_reduction(node)) && can_join(f, group, node);
}

/* The group can then no longer wait, and run inside its reader. */
static bool join_as_side_output(const fuser *f, td_group *group, td_node *node) {
  group->reader = NULL;
  return TD_PUSH(f->arena, &group->side_outputs, node, f->err) && join(f, group, node);
}

static td_group *start_group(const fuser *f, td_node *root) {
  const td_node *reduce = td_row_reduction(root);
  td_group *group = TD_NEW(f->arena, td_group, 1, f->err);
  if (!group || !TD_PUSH(f->arena, f->groups, group, f->err))
    return NULL;
  *group = (td_group){.root = root, .shape = reduce ? &reduce->operands[0]->type : &root->type};
  const demand *wanted = demand_for(f, root);
  group->reader = wanted->stored ? NULL : wanted->group;
  group->is_product_input = wanted->is_product_input;
  return group;
}

static bool place_product(const fuser *f, td_group *group, td_node *product) {
  if (!group || !can_start_from(group, product))
    group = start_group(f, product);
  if (!group)
    return false;
  group->product = product;
  note_product_input(f, group, product->operands[0]);
  require_stored(demand_behind(f, product->operands[1]), group->root->id);
  return true;
}

/* Puts a node into the group of its users or into one of its own, and passes demands to its
 * operands. */
static bool place(const fuser *f, td_node *node) {
  const demand *wanted = demand_for(f, node);
  td_group *group = wanted->stored || wanted->is_product_input ? NULL : wanted->group;
  if (f->is_leaf(node, f->context) || node->kind == TD_NODE_PARAMETER ||
      (!wanted->stored && !wanted->group))
    return true;
  if (node->kind == TD_NODE_ELEMENTWISE || td_row_reduction(node)) {
    if (can_be_side_output(f, node))
      return join_as_side_output(f, wanted->group, node);
    if (!group || !can_join(f, group, node))
      group = start_group(f, node);
    return group && join(f, group, node);
  }
  if (td_is_packed_product(node))
    return place_product(f, group, node);
  for (size_t i = 0; i < node->operand_count; i++) {
    td_node *operand = node->operands[i];
    require_stored(node->kind == TD_NODE_VIEW ? demand_for(f, operand) : demand_behind(f, operand),
                   node->id);
  }
  if (node->kind == TD_NODE_RESULT)
    return true;
  return start_group(f, node) != NULL;
}

static void start_demand(const fuser *f, const td_node *node) {
  demand *own = demand_for(f, node);
  own->due = SIZE_MAX;
  if (f->is_leaf(node, f->context))
    return;
  own->follows_product = td_is_packed_product(node);
  for (size_t i = 0; i < node->operand_count; i++) {
    demand *operand = demand_for(f, node->operands[i]);
    operand->users++;
    if (node->kind == TD_NODE_ELEMENTWISE || node->kind == TD_NODE_VIEW)
      own->follows_product |= operand->follows_product;
  }
}

#define REVERSE(list)                                                 \
  for (size_t low = 0, high = (list)->count; low + 1 < high; low++) { \
    void *swapped = (list)->items[--high];                            \
    (list)->items[high] = (list)->items[low];                         \
    (list)->items[low] = swapped;                                     \
  }

bool td_fuse(td_arena *arena, const td_nodes *roots, td_leaf_fn *is_leaf, const void *context,
             td_groups *groups, td_error *err) {
  fuser f = {.arena = arena, .err = err, .is_leaf = is_leaf, .context = context, .groups = groups};
  *groups = (td_groups){0};
  if (!td_list_needed_until(arena, roots, is_leaf, context, &f.nodes, err))
    return false;
  f.demands = TD_NEW(arena, demand, f.nodes.count, err);
  if (!f.demands)
    return false;
  for (size_t i = 0; i < f.nodes.count; i++)
    start_demand(&f, f.nodes.items[i]);
  for (size_t i = 0; i < roots->count; i++)
    require_stored(demand_behind(&f, roots->items[i]), SIZE_MAX);
  for (size_t i = f.nodes.count; i-- > 0;)
    if (!place(&f, f.nodes.items[i]))
      return false;
  REVERSE(groups)
  for (size_t i = 0; i < groups->count; i++) {
    REVERSE(&groups->items[i]->members)
    REVERSE(&groups->items[i]->side_outputs)
  }
  return true;
}
