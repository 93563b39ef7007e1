/* The walk over the op tree that lowers a program, and so also verifies it. */
#include "engine/dialects/lowering.h"

#include "engine/base/deadline.h"
#include "engine/dialects/foreign.h"
#include "engine/dialects/length.h"
#include "engine/dialects/nest.h"

enum { OPS_PER_CLOCK_CHECK = 256 };

struct td_open_region {
  const td_region *region;
  const struct td_open_region *outer;
};

static td_error *recorded(const td_site *site) {
  return &site->graph->store->error;
}

static void enter_site(const td_site *site) {
  const char *name = site->def ? site->def->name : "unknown";
  td_graph_set_origin(site->graph, (td_origin){name, site->op->location});
}

/* ---- Values ---------------------------------------------------------------------------------- */

/* Writes the type->leaf_count types that a value flattens to, and returns the end. */
static const td_ir_type **flatten_type(const td_ir_type *type, const td_ir_type **leaves) {
  if (type->kind != TD_IR_TUPLE) {
    *leaves = type;
    return leaves + 1;
  }
  for (size_t i = 0; i < type->members.count; i++)
    leaves = flatten_type(type->members.items[i], leaves);
  return leaves;
}

td_type td_leaf_type(const td_ir_type *leaf) {
  bool has_elements = leaf->kind == TD_IR_TENSOR || leaf->kind == TD_IR_SCALAR;
  return has_elements ? leaf->shape : (td_type){TD_BOOL, 1, {0}};
}

static size_t count_leaves(const td_values *values) {
  size_t count = 0;
  for (size_t i = 0; i < values->count; i++)
    count += values->items[i]->type->leaf_count;
  return count;
}

bool td_list_leaves(td_site *site, const td_values *values, td_ir_types *leaves) {
  size_t count = count_leaves(values);
  *leaves = (td_ir_types){TD_SITE_NEW(site, const td_ir_type *, count), count, count};
  const td_ir_type **next = leaves->items;
  for (size_t i = 0; next && i < values->count; i++)
    next = flatten_type(values->items[i]->type, next);
  return next;
}

bool td_read_values(td_site *site, const td_values *values, td_nodes *nodes) {
  size_t count = count_leaves(values);
  *nodes = (td_nodes){TD_SITE_NEW(site, td_node *, count), 0, count};
  for (size_t i = 0; nodes->items && i < values->count; i++) {
    td_node **own = site->lowering->values[values->items[i]->id];
    if (!own)
      return td_invalid(site, "operand %zu is used before it is defined", i);
    for (size_t leaf = 0; leaf < values->items[i]->type->leaf_count; leaf++)
      nodes->items[nodes->count++] = own[leaf];
  }
  return nodes->items;
}

static bool check_node(td_site *site, const char *what, const td_node *node,
                       const td_ir_type *leaf) {
  if (!node)
    return td_build_fail(site->graph, TD_INTERNAL, "%s is missing", what);
  td_type declared = td_leaf_type(leaf);
  if (leaf->kind == TD_IR_SCALAR ? node->type.dtype == declared.dtype
                                 : td_fits_capacity(&node->type, leaf))
    return true;
  td_type open = td_open_shape(leaf);
  td_invalid(site, "%s is %s, but %s %s", what, td_type_text(&node->type).text,
             td_types_compatible(&node->type, &open) ? "its capacity is" : "is declared as",
             td_ir_type_text(leaf).text);
  bool only_sizes = node->type.dtype == declared.dtype && node->type.rank == declared.rank;
  if (!only_sizes)
    td_fail_at_any_size(site);
  return false;
}

bool td_bind_values(td_site *site, const char *what, const td_values *values, td_node *const *nodes,
                    size_t count) {
  td_ir_types leaves;
  td_node **kept = TD_SITE_NEW(site, td_node *, count);
  if (!kept || !td_list_leaves(site, values, &leaves))
    return false;
  if (leaves.count != count)
    return td_invalid(site, "the region takes %zu values, but is given %zu", leaves.count, count);
  for (size_t i = 0; i < count; i++) {
    if (!check_node(site, what, nodes[i], leaves.items[i]))
      return false;
    kept[i] = nodes[i];
  }
  for (size_t i = 0; i < values->count; i++) {
    site->lowering->values[values->items[i]->id] = kept;
    kept += values->items[i]->type->leaf_count;
  }
  return true;
}

/* ---- What an op must be, whatever its sizes -------------------------------------------------- */

static bool check_count(td_site *site, const char *what, int wanted, size_t count) {
  return wanted == TD_ANY || (size_t)wanted == count ||
         td_invalid(site, "must have %d %s%s, not %zu", wanted, what, wanted == 1 ? "" : "s",
                    count);
}

static bool check_types(td_site *site, const td_values *values) {
  for (size_t i = 0; i < values->count; i++) {
    const td_ir_type *type = values->items[i]->type;
    if (type->kind == TD_IR_TENSOR || type->kind == TD_IR_SCALAR ||
        (site->def->traits & (TD_ANY_VALUES | TD_RETURNS | TD_BRANCHES)))
      continue;
    td_short_text text = td_ir_type_text(type);
    if (type->kind == TD_IR_TUPLE || type->kind == TD_IR_TOKEN)
      return td_invalid(site, "works on tensors, not on %s", text.text);
    td_unsupported(site, "unsupported type %s", text.text);
    td_explain_foreign_name(text.text, recorded(site));
    return false;
  }
  return true;
}

static bool check_attributes(td_site *site) {
  td_error err;
  return td_check_attribute_names(site->def, &site->op->attributes, &err) ||
         td_record_error(site, &err);
}

static bool check_op(td_site *site) {
  const td_op *op = site->op;
  const td_op_def *def = site->def;
  if (!def || !(def->lower || def->traits & (TD_RETURNS | TD_BRANCHES))) {
    td_unsupported(site, "unsupported op %.100s", op->name);
    td_explain_foreign_op(op, recorded(site));
    site->lowering->failure_is_named = true;
    return false;
  }
  bool ok =
      check_count(site, "operand", def->operands, op->operands.count) &&
      check_count(site, "result", def->results, op->results.count) &&
      check_count(site, "region", def->regions, op->regions.count) &&
      (def->traits & TD_BRANCHES || check_count(site, "successor", 0, op->successors.count)) &&
      check_types(site, &op->operands) && check_types(site, &op->results) &&
      check_attributes(site) && (!def->verify || def->verify(site)) && td_site_ok(site);
  return ok || td_fail_at_any_size(site);
}

/* ---- Quantised values ------------------------------------------------------------------------ */

static bool quantised_alike(const td_values *values, const td_ir_type **element) {
  for (size_t i = 0; i < values->count; i++) {
    const td_ir_type *type = values->items[i]->type;
    if (!type->quantisation)
      continue;
    if (type->quantisation->axis >= 0 || !type->element ||
        (*element && !td_same_ir_type(*element, type->element)))
      return false;
    *element = type->element;
  }
  return true;
}

static bool sees_storage(const td_site *site) {
  const td_op *op = site->op;
  const td_ir_type *element = NULL;
  if (site->def->traits & (TD_STORAGE | TD_ANY_VALUES))
    return true;
  return site->def->traits & TD_MOVES && op->operands.count && op->results.count &&
         op->operands.items[0]->type->quantisation && op->results.items[0]->type->quantisation &&
         quantised_alike(&op->operands, &element) && quantised_alike(&op->results, &element);
}

static bool run_lowering(td_site *site) {
  const td_op *op = site->op;
  site->sees_storage = sees_storage(site);
  if (site->lowering->has_bundles && !td_passes_bundles(site) && !td_unbundle_operands(site))
    return false;
  for (size_t i = 0; !site->sees_storage && i < site->operand_count; i++) {
    site->operands[i] = td_dequantise(site, site->operands[i], op->operands.items[i]->type);
    if (!site->operands[i])
      return false;
  }
  td_lower_fn *lower = td_has_lengths(site) ? td_lower_with_lengths : site->def->lower;
  if (!(site->nest ? td_lower_in_nest(site) : lower(site)) || !td_site_ok(site))
    return false;
  for (size_t i = 0; !site->sees_storage && i < site->result_count; i++)
    site->results[i] = td_quantise(site, site->results[i], op->results.items[i]->type);
  return td_bundle_results(site);
}

bool td_lower_as(td_site *site, const td_op_def *def) {
  td_site other = *site;
  other.def = def;
  return check_op(&other) && run_lowering(&other);
}

/* ---- Placeholders ---------------------------------------------------------------------------- */

static td_type guess_sizes(td_type type) {
  for (int axis = 0; axis < type.rank; axis++)
    if (type.dims[axis] == TD_DYNAMIC)
      type.dims[axis] = 1;
  return type;
}

static bool has_dynamic_sizes(const td_ir_type *type) {
  for (size_t i = 0; i < type->members.count; i++)
    if (has_dynamic_sizes(type->members.items[i]))
      return true;
  return !td_type_is_static(&type->shape);
}

static bool any_dynamic(const td_values *values) {
  for (size_t i = 0; i < values->count; i++)
    if (has_dynamic_sizes(values->items[i]->type))
      return true;
  return false;
}

/* Only what it depends on matters, since it is never run. */
static const td_routine placeholder_routine = {"placeholder", NULL, NULL};

/* A tensor of guessed sizes, whose elements are unknown. It depends on the sources, so that sizes
 * can still be traced back to the inputs. */
static td_node *build_placeholder(td_site *site, const td_ir_type *leaf, const td_nodes *sources) {
  td_graph *graph = site->graph;
  td_node *unknown = site->lowering->verification->unknown;
  td_type type = guess_sizes(td_leaf_type(leaf));
  td_routine_spec spec = {.routine = &placeholder_routine,
                          .operands =
                              td_join_nodes(graph, &unknown, 1, sources->items, sources->count),
                          .operand_count = 1 + sources->count,
                          .result_types = &(td_type){.dtype = type.dtype},
                          .result_count = 1};
  td_node *routine = spec.operands ? td_build_routine(graph, &spec) : NULL;
  return td_build_broadcast(graph, td_build_result(graph, routine, 0), &type, NULL);
}

/* The placeholder of a result that was made keeps its lengths. One that was not is taken to come
 * from all the operands, unless the op may only have handed them on. */
static td_node *replace_result(td_site *site, const td_ir_type *leaf, td_node *result) {
  td_padded x = td_unbundle(result);
  td_nodes sources = {&x.node, result != NULL, 1};
  bool computes = !site->op->regions.count && !(site->def->traits & TD_ANY_VALUES);
  if (!result && computes && !td_read_values(site, &site->op->operands, &sources))
    return NULL;
  x.node = build_placeholder(site, leaf, &sources);
  return td_bundle(site, &x);
}

/* Runs after each op while verifying. A failure that a guessed size or an unknown value may have
 * caused is forgiven, unless match_sizes confirms it. Results that are then missing, or that may
 * hold a guessed size, become placeholders, so that later ops are judged on their declared
 * types. */
static bool review_verified_op(td_site *site, bool worked) {
  td_verification *verification = site->lowering->verification;
  const td_op *op = site->op;
  bool is_guess = any_dynamic(&op->operands) || any_dynamic(&op->results);
  if (worked && !is_guess)
    return true;
  if (!worked) {
    bool is_excused =
        verification->wants_value || (is_guess && recorded(site)->status == TD_INVALID);
    if (verification->fails_at_any_size || !is_excused)
      return td_fail_at_any_size(site);
    recorded(site)->status = TD_OK;
    verification->wants_value = false;
    if (site->def->match_sizes)
      site->def->match_sizes(site);
    if (!td_site_ok(site))
      return td_fail_at_any_size(site);
  }

  td_ir_types leaves;
  if (!td_list_leaves(site, &op->results, &leaves))
    return td_fail_at_any_size(site);
  bool only_passes_on = worked && site->def->traits & TD_ANY_VALUES;
  for (size_t i = 0; i < leaves.count; i++)
    if (!only_passes_on || has_dynamic_sizes(leaves.items[i]))
      site->results[i] = replace_result(site, leaves.items[i], worked ? site->results[i] : NULL);
  return td_bind_values(site, "the result", &op->results, site->results, site->result_count) ||
         td_fail_at_any_size(site);
}

/* ---- Ops, blocks and regions ----------------------------------------------------------------- */

/* The builders watch the clock too, but an op need not make a node. */
static bool count_op(td_site *site) {
  size_t count = ++site->lowering->op_count, max_ops = site->lowering->program->max_ops;
  if (count > max_ops)
    return td_past_limit(site, TD_SETTING_MAX_OPS,
                         "the program has more than %zu ops after inlining", max_ops);
  return count % OPS_PER_CLOCK_CHECK != 0 || td_build_check_deadline(site->graph);
}

static bool lower_op(td_site *site) {
  td_lowering *lowering = site->lowering;
  const td_op *op = site->op;
  td_nodes operands;
  if (!count_op(site) || !check_op(site) || !td_read_values(site, &op->operands, &operands))
    return false;
  if (!site->def->lower)
    return true;
  site->operands = operands.items;
  site->operand_count = operands.count;
  site->result_count = count_leaves(&op->results);
  site->results = TD_SITE_NEW(site, td_node *, site->result_count);
  if (!site->results)
    return false;
  bool worked = run_lowering(site) &&
                td_bind_values(site, "the result", &op->results, site->results, site->result_count);
  if (!worked)
    td_build_fail(site->graph, TD_INTERNAL, "failed without saying why");
  return lowering->verification ? review_verified_op(site, worked) : worked;
}

static bool name_failure(td_site *site) {
  if (!site->lowering->failure_is_named)
    td_error_prefix(recorded(site), "%.100s", site->op->name);
  site->lowering->failure_is_named = true;
  return td_fail_at_any_size(site);
}

bool td_lower_block(td_site *site, const td_block *block, td_graph *graph,
                    const td_op **terminator) {
  *terminator = NULL;
  for (size_t i = 0; i < block->ops.count; i++) {
    const td_op *op = block->ops.items[i];
    td_site inner = {.graph = graph,
                     .op = op,
                     .def = op->definition,
                     .lowering = site->lowering,
                     .nest = site->nest,
                     .lengths = &(td_op_lengths){0}};
    enter_site(&inner);
    bool ok =
        *terminator ? td_invalid(&inner, "comes after the end of its block") : lower_op(&inner);
    if (!ok)
      return name_failure(&inner);
    if (!inner.def->lower)
      *terminator = op;
  }
  enter_site(site);
  return true;
}

static bool lower_open_region(td_site *site, const td_region *region, td_graph *graph,
                              td_node *const *arguments, size_t count, td_nodes *results) {
  const td_block *entry = region->blocks.items[0];
  const td_op *terminator;
  if (!td_bind_values(site, "an argument of the region", &entry->arguments, arguments, count) ||
      !td_lower_block(site, entry, graph, &terminator))
    return false;
  if (terminator && terminator->successors.count)
    return site->nest ? td_unsupported(site, "a region on elements must be a single block")
                      : td_lower_branches(site, region, graph, results);
  return td_read_values(site, terminator ? &terminator->operands : &(td_values){0}, results);
}

bool td_lower_region(td_site *site, const td_region *region, td_graph *graph,
                     td_node *const *arguments, size_t count, td_nodes *results) {
  td_lowering *lowering = site->lowering;
  if (!region || !graph || !td_site_ok(site))
    return false;
  if (!region->blocks.count)
    return td_invalid_at_any_size(site, "has an empty region");
  for (const struct td_open_region *open = lowering->open; open; open = open->outer)
    if (open->region == region)
      return td_unsupported(site, "recursive calls are not supported");
  if (lowering->depth == lowering->program->module.max_nesting)
    return td_past_limit(site, TD_SETTING_MAX_NESTING,
                         "calls and regions are nested more than %zu deep", lowering->depth);

  struct td_open_region open = {region, lowering->open};
  lowering->open = &open;
  lowering->depth++;
  bool ok = lower_open_region(site, region, graph, arguments, count, results);
  lowering->depth--;
  lowering->open = open.outer;
  if (ok && lowering->has_bundles && site->op != lowering->program->entry &&
      !td_passes_bundles(site))
    return td_refuse_bundles(site, results->items, results->count);
  return ok;
}

bool td_inline_region(td_site *site, const td_region *region) {
  td_nodes results;
  return td_lower_region(site, region, site->graph, site->operands, site->operand_count,
                         &results) &&
         td_give_list(site, results.items, results.count);
}

td_graph *td_lower_body(td_site *site, const td_region *region, td_node *const *models,
                        size_t count) {
  td_graph *body = td_build_body(site->graph);
  td_ir_types declared = {0};
  if (!body || !region ||
      (!models && region->blocks.count &&
       !td_list_leaves(site, &region->blocks.items[0]->arguments, &declared)))
    return NULL;
  count = models ? count : declared.count;
  for (size_t i = 0; i < count; i++) {
    td_type type = models ? models[i]->type : td_leaf_type(declared.items[i]);
    td_build_parameter(body, &type);
  }
  td_nodes results;
  if (!td_lower_region(site, region, body, body->parameters.items, count, &results))
    return NULL;
  for (size_t i = 0; i < results.count; i++)
    td_graph_add_result(body, results.items[i]);
  return td_site_ok(site) ? body : NULL;
}

/* ---- Programs -------------------------------------------------------------------------------- */

/* Puts the platform and the tokens, which the signature leaves out, among the inputs. */
static bool complete_arguments(td_site *site, const td_block *entry, td_node *const *inputs,
                               td_nodes *arguments) {
  const td_mlir_program *program = site->lowering->program;
  td_ir_types leaves;
  if (!td_list_leaves(site, &entry->arguments, &leaves))
    return false;
  *arguments = (td_nodes){TD_SITE_NEW(site, td_node *, leaves.count), leaves.count, leaves.count};
  for (size_t i = 0; arguments->items && i < leaves.count; i++) {
    td_type type = td_leaf_type(leaves.items[i]);
    bool is_hidden = leaves.items[i]->kind == TD_IR_TOKEN || (i == 0 && program->takes_platform);
    arguments->items[i] =
        is_hidden ? td_build_integer(site->graph, &type, program->platform) : *inputs++;
  }
  return td_site_ok(site);
}

/* The cuts come after all the outputs. */
static bool add_outputs(td_site *site, const td_nodes *results) {
  const td_ir_types *declared = &td_function_type(site->op)->results;
  const td_ir_type **leaves = TD_SITE_NEW(site, const td_ir_type *, results->count), **end = leaves;
  size_t leaf_count = 0;
  for (size_t i = 0; i < declared->count; i++)
    leaf_count += declared->items[i]->leaf_count;
  if (leaf_count != results->count)
    return td_invalid(site, "returns %zu values, but declares %zu", results->count, leaf_count);
  if (!leaves)
    return false;
  for (size_t i = 0; i < declared->count; i++)
    end = flatten_type(declared->items[i], end);
  for (size_t i = 0; i < leaf_count; i++)
    if (leaves[i]->kind != TD_IR_TOKEN)
      td_graph_add_result(site->graph, td_unbundle(results->items[i]).node);
  const td_tensor_info *outputs = site->lowering->program->base.signature.outputs;
  for (size_t i = 0; i < site->graph->results.count; i++)
    if (site->graph->results.items[i]->type.rank != outputs[i].type.rank)
      return td_invalid(site, "output %zu is declared as a scalar, but is none", i);
  for (size_t i = 0, output = 0; i < leaf_count; i++)
    if (leaves[i]->kind != TD_IR_TOKEN)
      td_add_cuts(site, output++, results->items[i], leaves[i]);
  return true;
}

static bool lower_entry(const td_mlir_program *program, td_graph *graph, td_node *const *inputs,
                        td_verification *verification, td_error *err) {
  const td_op *entry = program->entry;
  const td_region *body = &entry->regions.items[0];
  td_lowering lowering = {.program = program, .verification = verification};
  td_site site = {.graph = graph, .op = entry, .def = entry->definition, .lowering = &lowering};
  enter_site(&site);
  td_nodes arguments, results = {0};
  lowering.values = TD_SITE_NEW(&site, td_node **, program->module.value_count);
  if (lowering.values && complete_arguments(&site, body->blocks.items[0], inputs, &arguments) &&
      td_lower_region(&site, body, graph, arguments.items, arguments.count, &results))
    add_outputs(&site, &results);
  td_arena_free(&lowering.arena);
  return td_graph_ok(graph, err);
}

bool td_lower_mlir_program(const td_mlir_program *program, td_graph *graph,
                           td_node *const *arguments, td_error *err) {
  return lower_entry(program, graph, arguments, NULL, err);
}

bool td_verify_program(td_mlir_program *program, td_error *err) {
  td_graph *graph = td_graph_create(err);
  if (!graph)
    return false;
  td_deadline deadline = {td_now_ns() + program->verify_timeout_ms * 1000000};
  graph->store->deadline = &deadline;
  td_graph_set_origin(graph, (td_origin){"func.func", program->entry->location});
  for (size_t i = 0; i < program->base.signature.input_count; i++) {
    td_type type = guess_sizes(program->declared.items[i]);
    td_build_parameter(graph, &type);
  }
  td_verification verification = {.unknown = td_build_parameter(graph, &(td_type){.dtype = TD_F32}),
                                  .input_is_size = program->base.input_is_size};
  bool ok = td_graph_ok(graph, err) &&
            lower_entry(program, graph, graph->parameters.items, &verification, err);
  td_graph_destroy(graph);
  return ok;
}
