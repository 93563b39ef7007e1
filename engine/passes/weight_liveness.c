#include "engine/passes/weight_liveness.h"

typedef struct {
  size_t last_group; /* whose planning looks at the node */
  bool is_computed;  /* by a step, at run time */
} node_use;

typedef struct {
  td_arena *arena;
  td_error *err;
  td_nodes nodes;
  node_use *uses;     /* for each of nodes */
  td_table in_bodies; /* weights, by id */
} liveness;

static node_use *use_of(const liveness *live, const td_node *node) {
  return &live->uses[td_position_in(&live->nodes, node)];
}

static void note_member(const liveness *live, const td_node *node, size_t group) {
  *use_of(live, node) = (node_use){group, !td_is_constant(node)};
}

static void note_groups(const liveness *live, const td_groups *groups) {
  for (size_t i = groups->count; i-- > 0;) {
    const td_group *group = groups->items[i];
    size_t planned_with =
        td_runs_inside_reader(group) ? use_of(live, group->reader->root)->last_group : i;
    note_member(live, group->root, planned_with);
    if (group->product)
      note_member(live, group->product, planned_with);
    for (size_t j = 0; j < group->members.count; j++)
      note_member(live, group->members.items[j], planned_with);
  }
}

/* Planning a group follows its operands back through views and constant expressions. It stops at a
 * value that a step computes, so nothing behind such a value has to live longer. */
static void keep_until(const liveness *live, const td_node *node, size_t group) {
  node_use *use = use_of(live, node);
  if (!use->is_computed)
    use->last_group = td_max(use->last_group, group);
}

/* A body can use a weight that is not among its node's operands, since constants are shared by all
 * the graphs of a store and need no capture. */
static bool note_weights_in_bodies(liveness *live, const td_node *node) {
  for (size_t i = 0; i < node->body_count; i++) {
    td_nodes inner;
    if (!td_graph_list(live->arena, node->bodies[i], &inner, live->err))
      return false;
    for (size_t j = 0; j < inner.count; j++) {
      td_node *used = inner.items[j];
      if (used->weight &&
          !td_table_put(&live->in_bodies, live->arena, &used->id, sizeof used->id, used, live->err))
        return false;
      if (!note_weights_in_bodies(live, used))
        return false;
    }
  }
  return true;
}

bool td_list_dead_weights(td_arena *arena, const td_nodes *roots, const td_groups *groups,
                          td_nodes *dead_after, td_error *err) {
  liveness live = {.arena = arena, .err = err};
  if (!td_list_needed(arena, roots->items, roots->count, &live.nodes, err))
    return false;
  live.uses = TD_NEW(arena, node_use, live.nodes.count, err);
  if (!live.uses)
    return false;
  for (size_t i = 0; i < live.nodes.count; i++)
    if (!note_weights_in_bodies(&live, live.nodes.items[i]))
      return false;
  note_groups(&live, groups);
  for (size_t i = 0; i < roots->count; i++)
    keep_until(&live, roots->items[i], groups->count);
  for (size_t i = live.nodes.count; i-- > 0;) {
    td_node *node = live.nodes.items[i];
    size_t last_group = live.uses[i].last_group;
    for (size_t j = 0; j < node->operand_count; j++)
      keep_until(&live, node->operands[j], last_group);
    bool dies = node->weight && last_group < groups->count &&
                !td_table_get(&live.in_bodies, &node->id, sizeof node->id);
    if (dies && !TD_PUSH(arena, &dead_after[last_group], node, err))
      return false;
  }
  return true;
}
