/* stablehlo.custom_call, and the targets that compute nothing: assertions and markers. */
#include "engine/dialects/stablehlo/stablehlo.h"
#include "engine/graph/evaluate.h"
#include "engine/graph/routines/routines.h"

/* Older exports give several results as one tuple, which has the same nodes as they do. */
static bool lower_with_tuple_spread(td_site *site, const td_op_def *def) {
  const td_ir_types *members = &site->op->results.items[0]->type->members;
  td_op op = *site->op;
  td_value *values = TD_SITE_NEW(site, td_value, members->count);
  op.results = (td_values){TD_SITE_NEW(site, td_value *, members->count), members->count, 0};
  if (!values || !op.results.items)
    return false;
  for (size_t i = 0; i < members->count; i++) {
    values[i].type = members->items[i];
    op.results.items[i] = &values[i];
  }
  td_site inner = *site;
  inner.op = &op;
  return td_lower_as(&inner, def);
}

static bool lower_custom_call(td_site *site) {
  const char *target = td_get_text(site, "call_target_name");
  const td_op_def *def = td_find_op("@", target);
  if (!def)
    return td_unsupported(site, "unsupported target @%.100s", target);
  const td_values *results = &site->op->results;
  bool gives_tuple = results->count == 1 && results->items[0]->type->kind == TD_IR_TUPLE;
  return gives_tuple ? lower_with_tuple_spread(site, def) : td_lower_as(site, def);
}

/* Runs the assertion that has just been built, if the values for its message are known. */
static bool assert_now(td_site *site) {
  const td_nodes *effects = &site->graph->effects;
  td_tensor *operands = TD_SITE_NEW(site, td_tensor, site->operand_count);
  int64_t *values = TD_SITE_NEW(site, int64_t, site->operand_count);
  if (!td_site_ok(site))
    return false;
  for (size_t i = 0; i < site->operand_count; i++) {
    int64_t value;
    if (!td_peek_integer(site, site->operands[i], &value))
      return true;
    operands[i] = (td_tensor){site->operands[i]->type, &values[i]};
    td_store_integer(operands[i].type.dtype, operands[i].data, value);
  }
  td_error err;
  return td_evaluate_node(effects->items[effects->count - 1], operands, NULL, 0, &err) ||
         td_fail_without_op_name(site, &err);
}

/* An assertion about shapes is settled here, before the ops that it guards can fail less clearly.
 * One about data, or one in a body that may never run, waits until the program does. */
static bool lower_assertion(td_site *site) {
  const char *message = td_get_text(site, "error_message");
  int64_t holds;
  if (!site->operand_count)
    return td_invalid(site, "@shape_assertion needs a condition");
  if (td_peek_integer(site, site->operands[0], &holds) && holds)
    return true;
  td_build_assertion(site->graph, site->operands[0], message, site->operands + 1,
                     site->operand_count - 1);
  return site->graph->parent || assert_now(site);
}

bool td_verify_one_shard(td_site *site, const td_values *whole, const td_values *shard) {
  for (size_t i = 0; i < whole->count && i < shard->count; i++) {
    const td_type *a = &whole->items[i]->type->shape, *b = &shard->items[i]->type->shape;
    if (a->dtype == b->dtype && a->rank == b->rank && !td_types_compatible(a, b))
      return td_unsupported(site, "splits %s into shards of %s; export for a single device",
                            td_shape_text(a).text, td_shape_text(b).text);
  }
  return true;
}

static bool verify_split(td_site *site) {
  return td_verify_one_shard(site, &site->op->operands, &site->op->results);
}

#define SPLIT(target)                                                                \
  {                                                                                  \
    "@" target, NULL, TD_ANY, TD_ANY, 0, td_lower_identity, .traits = TD_ANY_VALUES, \
                                                            .verify = verify_split   \
  }
#define MARKER(target) \
  { "@" target, NULL, TD_ANY, TD_ANY, 0, td_lower_identity, .traits = TD_ANY_VALUES }

/* A call's attributes are checked against the row of its target. */
static const td_op_def rows[] = {
    {"stablehlo.custom_call", "$call_target_name ( %* ) {} : @function", TD_ANY, TD_ANY, 0,
     lower_custom_call, .traits = TD_ANY_VALUES, .attributes = "*"},
    {"@shape_assertion", NULL, TD_ANY, 0, 0, .lower = lower_assertion,
     .attributes = "error_message"},
    MARKER("Sharding"),
    SPLIT("SPMDFullToShardShape"),
    MARKER("SPMDShardToFullShape"),
    MARKER("xla.sdy.FuncResultSharding"),
    SPLIT("xla.sdy.GlobalToLocalShape"),
    MARKER("xla.sdy.LocalToGlobalShape"),
    MARKER("LayoutConstraint"),
    MARKER("annotate_device_placement"),
};

const td_op_table td_stablehlo_custom_call_ops = TD_OP_TABLE(rows);
