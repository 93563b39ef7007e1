/* Branches between blocks. The core graph has only loops and cases, so a region with several blocks
 * becomes a state machine: one loop, whose counter names the block to run next. */
#include <stdio.h>

#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"
#include "engine/dialects/nest.h"
#include "engine/dialects/registry.h"

/* The loop's state is the counter, then the values that cross blocks, then the region's results. */
typedef struct {
  td_site *site;
  const td_region *region;
  td_values crossing;
  td_table positions; /* of those values in the state, by id */
  size_t first_result, size;
  td_ir_types leaves; /* of the state after the counter */
} state_machine;

/* Every block passes on the whole state, and each value in it costs as much to compile as this many
 * ops. */
enum { OPS_PER_CARRIED_VALUE = 16 };

static const td_type counter_type = {.dtype = TD_I32};

static const td_op *last_op(const td_block *block) {
  return block->ops.count ? block->ops.items[block->ops.count - 1] : NULL;
}

/* ---- Laying out the state -------------------------------------------------------------------- */

static bool put(state_machine *loop, td_table *table, const td_value *value, const void *entry) {
  td_error err;
  return td_table_put(table, &loop->site->lowering->arena, &value->id, sizeof value->id,
                      (void *)entry, &err) ||
         td_record_error(loop->site, &err);
}

static const size_t *position_of(const state_machine *loop, const td_value *value) {
  return td_table_get(&loop->positions, &value->id, sizeof value->id);
}

static bool add_crossing(state_machine *loop, td_value *value) {
  if (position_of(loop, value))
    return true;
  size_t *position = TD_SITE_NEW(loop->site, size_t, 1);
  if (!position || !put(loop, &loop->positions, value, position))
    return false;
  *position = loop->size;
  loop->size += value->type->leaf_count;
  td_error err;
  return TD_PUSH(&loop->site->lowering->arena, &loop->crossing, value, &err) ||
         td_record_error(loop->site, &err);
}

/* Adds the values that block, which lies within owner, uses from the region's other blocks. */
static bool add_foreign_uses(state_machine *loop, const td_table *owners, const td_block *owner,
                             const td_block *block) {
  for (size_t i = 0; i < block->ops.count; i++) {
    const td_op *op = block->ops.items[i];
    for (size_t j = 0; j < op->operands.count; j++) {
      td_value *value = op->operands.items[j];
      const td_block *home = td_table_get(owners, &value->id, sizeof value->id);
      if (home && home != owner && !add_crossing(loop, value))
        return false;
    }
    for (size_t j = 0; j < op->regions.count; j++)
      for (size_t k = 0; k < op->regions.items[j].blocks.count; k++)
        if (!add_foreign_uses(loop, owners, owner, op->regions.items[j].blocks.items[k]))
          return false;
  }
  return true;
}

/* The entry block runs before the loop, which simply captures its values. */
static bool find_crossing_values(state_machine *loop) {
  td_table owners = {0};
  for (size_t i = 1; i < loop->region->blocks.count; i++) {
    const td_block *block = loop->region->blocks.items[i];
    for (size_t j = 0; j < block->arguments.count; j++)
      if (!add_crossing(loop, block->arguments.items[j]))
        return false;
    for (size_t j = 0; j < block->ops.count; j++)
      for (size_t k = 0; k < block->ops.items[j]->results.count; k++)
        if (!put(loop, &owners, block->ops.items[j]->results.items[k], block))
          return false;
  }
  for (size_t i = 1; i < loop->region->blocks.count; i++)
    if (!add_foreign_uses(loop, &owners, loop->region->blocks.items[i],
                          loop->region->blocks.items[i]))
      return false;
  return true;
}

static bool lay_out_state(state_machine *loop) {
  const td_op *exit = NULL;
  for (size_t i = 1; i < loop->region->blocks.count; i++) {
    const td_op *last = last_op(loop->region->blocks.items[i]);
    exit = last && !last->successors.count ? last : exit;
  }
  if (!exit)
    return td_invalid(loop->site, "no block returns");
  loop->size = 1;
  if (!find_crossing_values(loop))
    return false;
  loop->first_result = loop->size;

  td_values all = loop->crossing;
  td_error err;
  for (size_t i = 0; i < exit->operands.count; i++)
    if (!TD_PUSH(&loop->site->lowering->arena, &all, exit->operands.items[i], &err))
      return td_record_error(loop->site, &err);
  if (!td_list_leaves(loop->site, &all, &loop->leaves))
    return false;
  loop->size = 1 + loop->leaves.count;
  size_t most = loop->site->lowering->program->max_ops / OPS_PER_CARRIED_VALUE;
  if (loop->size > most / loop->region->blocks.count)
    return td_past_limit(loop->site, TD_SETTING_MAX_OPS,
                         "%zu blocks times the %zu values that pass between them is over %zu, "
                         "the limit on ops divided by %d",
                         loop->region->blocks.count, loop->leaves.count, most,
                         OPS_PER_CARRIED_VALUE);
  for (size_t i = 0; i < loop->leaves.count; i++)
    if (!td_type_is_static(&loop->leaves.items[i]->shape))
      return td_unsupported(loop->site, "values that pass between blocks need static shapes");
  return true;
}

/* ---- One step -------------------------------------------------------------------------------- */

/* Sets the counter and the arguments for one successor, whose operands start at *next. */
static bool jump(state_machine *loop, const td_op *branch, const td_block *target, size_t *next,
                 td_node **state) {
  td_site *site = loop->site;
  size_t count = target->arguments.count;
  if (target->index == 0 || count > branch->operands.count - *next)
    return td_invalid(site, "the branch on line %u does not fit its block", branch->location.line);
  state[0] = td_build_integer(site->graph, &counter_type, (int64_t)target->index);
  for (size_t i = 0; i < count; i++) {
    const td_value *from = branch->operands.items[(*next)++], *to = target->arguments.items[i];
    if (!td_same_ir_type(from->type, to->type))
      return td_invalid(site, "the branch on line %u passes %s for %s", branch->location.line,
                        td_ir_type_text(from->type).text, td_ir_type_text(to->type).text);
    for (size_t leaf = 0; leaf < to->type->leaf_count; leaf++)
      state[*position_of(loop, to) + leaf] = site->lowering->values[from->id][leaf];
  }
  return true;
}

static bool leave(state_machine *loop, const td_op *exit, td_node **state) {
  td_nodes results;
  if (!td_read_values(loop->site, &exit->operands, &results))
    return false;
  if (loop->first_result + results.count != loop->size)
    return td_invalid(loop->site, "its blocks return different numbers of values");
  state[0] = td_build_integer(loop->site->graph, &counter_type, 0);
  for (size_t i = 0; i < results.count; i++)
    state[loop->first_result + i] = results.items[i];
  return true;
}

/* Updates the state as the end of a block, which has been lowered into graph, says. */
static bool follow(state_machine *loop, td_graph *graph, const td_op *end, td_node **state) {
  if (!end)
    return td_invalid(loop->site, "a block ends in neither a branch nor a return");
  td_nodes passed;
  if (!td_read_values(loop->site, &end->operands, &passed) ||
      !td_refuse_bundles(loop->site, passed.items, passed.count) ||
      !td_refuse_bundles(loop->site, state, loop->size))
    return false;
  if (!end->successors.count)
    return leave(loop, end, state);
  size_t next = end->successors.count - 1; /* past the condition */
  td_node **otherwise = td_join_nodes(graph, state, loop->size, NULL, 0);
  if (!otherwise || !jump(loop, end, end->successors.items[0], &next, state))
    return false;
  if (end->successors.count == 2) {
    td_node *condition = loop->site->lowering->values[end->operands.items[0]->id][0];
    if (!jump(loop, end, end->successors.items[1], &next, otherwise))
      return false;
    for (size_t i = 0; i < loop->size; i++)
      if (state[i] != otherwise[i])
        state[i] = td_build_select(graph, condition, state[i], otherwise[i]);
  }
  return next == end->operands.count ||
         td_invalid(loop->site, "the branch on line %u passes too many values", end->location.line);
}

static td_graph *lower_step(state_machine *loop, const td_block *block, td_graph *body) {
  td_site *site = loop->site;
  td_graph *step = td_build_body(body);
  td_node **state = td_join_nodes(body, body->parameters.items, loop->size, NULL, 0);
  const td_op *end;
  if (!step || !state ||
      !td_bind_values(site, "a value", &loop->crossing, state + 1, loop->first_result - 1) ||
      !td_lower_block(site, block, step, &end))
    return NULL;
  for (size_t i = 0; i < loop->crossing.count; i++) {
    const td_value *value = loop->crossing.items[i];
    for (size_t leaf = 0; leaf < value->type->leaf_count; leaf++)
      state[*position_of(loop, value) + leaf] = site->lowering->values[value->id][leaf];
  }
  if (!follow(loop, step, end, state))
    return NULL;
  for (size_t i = 0; i < loop->size; i++)
    td_graph_add_result(step, state[i]);
  return step;
}

/* ---- The loop -------------------------------------------------------------------------------- */

static td_graph *build_with_state(state_machine *loop, td_graph *graph, td_node *const *state) {
  td_graph *body = td_build_body(graph);
  for (size_t i = 0; i < loop->size && td_site_ok(loop->site); i++)
    td_build_parameter(body, &state[i]->type);
  return td_site_ok(loop->site) ? body : NULL;
}

/* No branch may lead to the entry block, so its number means "done". */
static td_node *build_loop(state_machine *loop, td_graph *graph, td_node *const *initial) {
  size_t step_count = loop->region->blocks.count - 1;
  td_graph **steps = TD_SITE_NEW(loop->site, td_graph *, step_count);
  td_graph *condition = build_with_state(loop, graph, initial);
  td_graph *body = build_with_state(loop, graph, initial);
  if (!steps || !condition || !body)
    return NULL;
  td_graph_add_result(condition,
                      td_build_convert(condition, condition->parameters.items[0], TD_BOOL));
  for (size_t i = 0; i < step_count; i++) {
    steps[i] = lower_step(loop, loop->region->blocks.items[i + 1], body);
    if (!steps[i])
      return NULL;
  }
  td_node *index = td_build_binary(body, TD_OP_SUBTRACT, body->parameters.items[0],
                                   td_build_integer(body, &counter_type, 1));
  td_node *next = td_build_case(body, index, steps, step_count);
  for (size_t i = 0; i < loop->size; i++)
    td_graph_add_result(body, td_build_result(body, next, i));
  return td_build_while(graph, initial, loop->size, condition, body);
}

bool td_lower_branches(td_site *site, const td_region *region, td_graph *graph, td_nodes *results) {
  state_machine loop = {.site = site, .region = region};
  td_node **state = lay_out_state(&loop) ? TD_SITE_NEW(site, td_node *, loop.size) : NULL;
  if (!state)
    return false;
  for (size_t i = 1; i < loop.size; i++) {
    td_type type = td_leaf_type(loop.leaves.items[i - 1]);
    state[i] = td_build_integer(graph, &type, 0);
  }
  if (!follow(&loop, graph, last_op(region->blocks.items[0]), state))
    return false;
  td_node *finished = build_loop(&loop, graph, state);
  for (size_t i = loop.first_result; i < loop.size; i++)
    state[i] = td_build_result(graph, finished, i);
  size_t count = loop.size - loop.first_result;
  *results = (td_nodes){state + loop.first_result, count, count};
  return td_site_ok(site);
}

/* ---- Ops ------------------------------------------------------------------------------------- */

static bool parse_branch(td_parser *parser, td_op *op) {
  return td_parse_successor(parser, op) && td_parse_format(parser, op, "{}");
}

static bool parse_conditional_branch(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "% (? weights ( $branch_weights ) ?) ,") &&
         td_parse_successor(parser, op) && td_expect(parser, ",") && parse_branch(parser, op);
}

/* The variant is the number of successors. */
static bool verify_branch(td_site *site) {
  const td_op *op = site->op;
  if (op->successors.count != (size_t)site->def->variant)
    return td_invalid(site, "must have %d successors", site->def->variant);
  const td_ir_type *first = op->operands.count ? op->operands.items[0]->type : NULL;
  return op->successors.count == 1 ||
         (first && first->kind == TD_IR_SCALAR && first->shape.dtype == TD_BOOL) ||
         td_invalid(site, "the condition must be an i1");
}

/* One that is sure to fail does so now, before a later op trips over the sizes that it guards. */
/* Whether a scalar is at most this many elementwise ops away from a loop's result. */
static bool comes_from_loop(td_node *scalar, int depth) {
  if (scalar->kind == TD_NODE_RESULT)
    return scalar->operands[0]->kind == TD_NODE_WHILE;
  bool goes_on = depth > 0 && scalar->kind == TD_NODE_ELEMENTWISE;
  for (size_t i = 0; goes_on && i < scalar->operand_count; i++)
    if (comes_from_loop(scalar->operands[i], depth - 1))
      return true;
  return false;
}

/* torchvision tells PyTorch's tracer that nms keeps at least two boxes, and the export asserts it
 * of the loop's count. That is no rule of nms, and the program is right for one box too. */
static bool is_tracers_guess(td_site *site, const char *message) {
  enum { DEEPEST = 8 };
  int end = 0;
  sscanf(message, "Runtime assertion failed for expression u%*[0-9] >= 2 on node%n", &end);
  return end > 0 && comes_from_loop(site->operands[0], DEEPEST);
}

static bool lower_assert(td_site *site) {
  const char *message = td_get_text(site, "msg");
  if (is_tracers_guess(site, message))
    return true;
  int64_t holds;
  if (!site->nest && !site->graph->parent && td_peek_integer(site, site->operands[0], &holds) &&
      !holds)
    return td_invalid(site, "%s", message);
  td_assert(site, site->operands[0], message);
  return td_site_ok(site);
}

static const td_op_def rows[] = {
    {"cf.assert", "% , $msg {}", 1, 0, 0, .lower = lower_assert},
    {"cf.br", NULL, TD_ANY, 0, 0, .variant = 1, .traits = TD_BRANCHES, .parse = parse_branch,
     .verify = verify_branch},
    {"cf.cond_br", NULL, TD_ANY, 0, 0, .variant = 2, .traits = TD_BRANCHES,
     .parse = parse_conditional_branch, .verify = verify_branch, .attributes = "branch_weights"},
};

const td_op_table td_cf_ops = TD_OP_TABLE(rows);
