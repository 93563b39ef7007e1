#include "engine/passes/spent.h"

typedef struct {
  size_t until; /* the last group whose planning looks at the node */
  bool is_computed;
} need;

typedef struct {
  td_arena *arena;
  td_error *err;
  td_nodes nodes;
  need *needs;
  td_table in_bodies; /* weights, by id */
} survey;

static need *need_for(const survey *s, const td_node *node) {
  return &s->needs[td_position_in(&s->nodes, node)];
}

static void note_computed(const survey *s, const td_node *node, size_t until) {
  *need_for(s, node) = (need){until, !td_is_constant(node)};
}

static void note_groups(const survey *s, const td_groups *groups) {
  for (size_t i = groups->count; i-- > 0;) {
    const td_group *group = groups->items[i];
    bool is_chained = group->reader && group->reader->producer == group;
    size_t until = is_chained ? need_for(s, group->reader->root)->until : i;
    note_computed(s, group->root, until);
    if (group->product)
      note_computed(s, group->product, until);
    for (size_t j = 0; j < group->members.count; j++)
      note_computed(s, group->members.items[j], until);
  }
}

/* Planning looks through everything but a value that a step computes. */
static void extend(const survey *s, const td_node *node, size_t until) {
  need *wanted = need_for(s, node);
  if (!wanted->is_computed)
    wanted->until = td_max(wanted->until, until);
}

/* Constants belong to no one graph, so a body uses a weight without capturing it. */
static bool note_bodies(survey *s, const td_node *node) {
  for (size_t i = 0; i < node->body_count; i++) {
    td_nodes inner;
    if (!td_graph_list(s->arena, node->bodies[i], &inner, s->err))
      return false;
    for (size_t j = 0; j < inner.count; j++) {
      td_node *used = inner.items[j];
      if (used->blob
              ? !td_table_put(&s->in_bodies, s->arena, &used->id, sizeof used->id, used, s->err)
              : !note_bodies(s, used))
        return false;
    }
  }
  return true;
}

bool td_list_spent_weights(td_arena *arena, const td_nodes *roots, const td_groups *groups,
                           td_nodes *spent, td_error *err) {
  survey s = {.arena = arena, .err = err};
  if (!td_list_needed(arena, roots->items, roots->count, &s.nodes, err) ||
      !(s.needs = TD_NEW(arena, need, s.nodes.count, err)))
    return false;
  for (size_t i = 0; i < s.nodes.count; i++)
    if (!note_bodies(&s, s.nodes.items[i]))
      return false;
  note_groups(&s, groups);
  for (size_t i = 0; i < roots->count; i++)
    extend(&s, roots->items[i], groups->count);
  for (size_t i = s.nodes.count; i-- > 0;) {
    td_node *node = s.nodes.items[i];
    size_t until = s.needs[i].until;
    for (size_t j = 0; j < node->operand_count; j++)
      extend(&s, node->operands[j], until);
    bool is_spent = node->blob && until < groups->count &&
                    !td_table_get(&s.in_bodies, &node->id, sizeof node->id);
    if (is_spent && !TD_PUSH(arena, &spent[until], node, err))
      return false;
  }
  return true;
}
