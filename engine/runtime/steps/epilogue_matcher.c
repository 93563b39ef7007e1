#include "engine/runtime/steps/epilogue_matcher.h"

#include "engine/graph/view.h"

bool td_is_member(const td_group *group, const td_node *node) {
  for (size_t i = 0; i < group->members.count; i++)
    if (group->members.items[i] == node)
      return true;
  return false;
}

const td_node *td_only_user(const td_group *group, const td_node *value) {
  size_t uses = 0;
  const td_node *user = NULL;
  for (size_t i = 0; i < group->members.count; i++) {
    const td_node *member = group->members.items[i];
    for (size_t j = 0; j < member->operand_count; j++)
      if (td_as_view(member->operands[j]).source == value) {
        uses++;
        user = member;
      }
  }
  return uses == 1 ? user : NULL;
}

bool td_take_op(td_epilogue_matcher *m, td_scalar_op op) {
  const td_node *user = td_only_user(m->group, m->value);
  if (!user || user->op != op)
    return false;
  m->value = user;
  m->taken++;
  return true;
}

bool td_take_pairing(td_epilogue_matcher *m, td_scalar_op op, td_viewed *other) {
  td_epilogue_matcher next = *m;
  if (!td_take_op(&next, op))
    return false;
  bool is_first = td_as_view(next.value->operands[0]).source == m->value;
  if (!is_first && (op == TD_OP_SUBTRACT || op == TD_OP_DIVIDE))
    return false;
  if (!td_view_as(next.value->operands[is_first ? 1 : 0], m->group->shape, other))
    return false;
  *m = next;
  return true;
}

bool td_take_splat(td_epilogue_matcher *m, td_scalar_op op, double *other) {
  td_epilogue_matcher next = *m;
  td_viewed viewed;
  if (!td_take_pairing(&next, op, &viewed) || !td_splat_number(viewed.source, other))
    return false;
  *m = next;
  return true;
}

bool td_can_be_residual(const td_group *group, const td_viewed *value) {
  return !td_is_member(group, value->source) && !td_is_constant(value->source) &&
         td_type_elements(&value->source->type) == td_type_elements(group->shape) &&
         td_view_is_dense(group->shape, &value->view);
}

bool td_splat_number(const td_node *node, double *value) {
  const void *element = td_splat_element(node);
  if (!element || !td_dtype_is(node->type.dtype, TD_INTEGER))
    return td_splat_value(node, value);
  *value = (double)td_load_integer(node->type.dtype, element);
  return true;
}
