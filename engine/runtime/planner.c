#include "engine/runtime/planner.h"

#include <string.h>

#include "engine/base/error.h"
#include "engine/passes/weight_liveness.h"
#include "engine/runtime/stand_in.h"
#include "engine/runtime/steps/lookup.h"
#include "engine/runtime/steps/steps.h"

enum {
  LONG_EXPRESSION = 64,     /* nodes */
  SMALL_VALUE_BYTES = 1024, /* about as much as a node itself takes */
};

/* ---- Buffers --------------------------------------------------------------------------------- */

typedef struct {
  size_t node, result;
} buffer_key;

static td_buffer *find_buffer(const td_planner *planner, const td_node *node, size_t result) {
  return td_table_get(&planner->buffers, &(buffer_key){node->id, result}, sizeof(buffer_key));
}

bool td_plan_is_stored(const td_planner *planner, const td_node *node) {
  return find_buffer(planner, node, 0) || td_is_compact_value(planner, node);
}

static td_buffer *assign(td_planner *planner, const td_node *node, size_t result,
                         td_buffer *buffer) {
  const buffer_key *key = td_arena_copy(&planner->temporary, &(buffer_key){node->id, result},
                                        sizeof *key, planner->err);
  bool ok =
      buffer && key &&
      td_table_put(&planner->buffers, &planner->temporary, key, sizeof *key, buffer, planner->err);
  return ok ? buffer : NULL;
}

static td_buffer *new_buffer(td_planner *planner, td_storage storage, size_t size) {
  td_buffer *buffer = TD_NEW(planner->arena, td_buffer, 1, planner->err);
  if (buffer)
    *buffer = (td_buffer){.storage = storage,
                          .life = {.size = size, .first = SIZE_MAX},
                          .read_only = storage != TD_IN_ARENA};
  return buffer;
}

bool td_plan_touch(td_planner *planner, td_buffer *buffer) {
  return buffer && TD_PUSH(&planner->temporary, &planner->touched, buffer, planner->err);
}

td_buffer *td_plan_temporary(td_planner *planner, size_t size) {
  td_buffer *buffer = new_buffer(planner, TD_IN_ARENA, size);
  return td_plan_touch(planner, buffer) ? buffer : NULL;
}

/* Registers lie at the start of the arena, each aligned so that it straddles no cache line
 * needlessly. */
td_buffer *td_plan_register(td_planner *planner, size_t size) {
  td_buffer *buffer = new_buffer(planner, TD_IN_ARENA, size);
  if (!buffer)
    return NULL;
  size_t alignment = TD_ALIGNMENT;
  while (alignment > size)
    alignment /= 2;
  buffer->life.first = 0;
  buffer->life.offset = td_round_up(planner->register_bytes, alignment);
  buffer->read_only = true;
  planner->register_bytes = buffer->life.offset + size;
  return buffer;
}

void td_plan_read_in_last_step(td_planner *planner, td_buffer *buffer) {
  buffer->life.last = planner->plan->steps.count - 1;
  buffer->last_used_at = planner->clock;
}

td_buffer *td_plan_write(td_planner *planner, const td_node *node, size_t result) {
  return assign(planner, node, result,
                td_plan_temporary(planner, td_type_bytes(&node->result_types[result])));
}

void td_plan_scratch(td_planner *planner, size_t size_for_each_thread) {
  planner->plan->scratch_size =
      td_max(planner->plan->scratch_size, td_round_up(size_for_each_thread, TD_ALIGNMENT));
}

td_buffers td_plan_suspend(td_planner *planner) {
  td_buffers declared = planner->touched;
  planner->touched = (td_buffers){0};
  return declared;
}

bool td_plan_add(td_planner *planner, td_step *step) {
  size_t index = planner->plan->steps.count;
  planner->clock++;
  for (size_t i = 0; i < planner->touched.count; i++) {
    td_buffer *buffer = planner->touched.items[i];
    if (buffer->storage == TD_IN_ARENA && buffer->life.first == SIZE_MAX) {
      buffer->life.first = index;
      if (!TD_PUSH(&planner->temporary, &planner->created, buffer, planner->err))
        return false;
    }
    buffer->uses_in_last_step = buffer->life.last == index ? buffer->uses_in_last_step + 1 : 1;
    buffer->life.last = index;
    buffer->last_used_at = planner->clock;
  }
  planner->touched.count = 0;
  return TD_PUSH(planner->arena, &planner->plan->steps, step, planner->err);
}

/* ---- Constants ------------------------------------------------------------------------------- */

static td_blob *cached(const td_planner *planner, const td_node *node) {
  return td_constants_find(planner->target->constants, node->fingerprint,
                           td_type_bytes(&node->type));
}

/* A leaf is a constant value, which the plan reads but has no steps for. While folding, that is
 * only one that is known already. A node with several results is never a leaf: its RESULT nodes may
 * be, and it is otherwise reached as an effect, which must run. */
static bool is_leaf(const td_node *node, const void *context) {
  const td_planner *planner = context;
  if (!td_is_constant(node) || td_has_results(node))
    return false;
  return !planner->folding || node->kind == TD_NODE_CONSTANT ||
         (node->kind != TD_NODE_VIEW && cached(planner, node));
}

bool td_plan_is_folded(const td_planner *planner, const td_node *value) {
  return !planner->folding && td_is_constant(value);
}

static bool make_plan(td_planner *planner, const td_nodes *results, const td_nodes *effects);

static td_blob *copy_result(const td_frame *frame, const td_slot *result, td_error *err) {
  td_blob *blob = td_blob_create(td_type_bytes(&result->type), err);
  if (blob)
    memcpy(blob->data, td_slot_address(frame, result, 0), blob->size);
  return blob;
}

/* Returns the first of values, and caches the others. */
static td_blob *collect_constants(const td_planner *planner, const td_frame *frame,
                                  const td_slot *results, const td_nodes *values) {
  for (size_t i = 1; i < values->count; i++) {
    td_blob *blob = copy_result(frame, &results[i], planner->err);
    bool ok = blob && td_constants_add(planner->target->constants, values->items[i]->fingerprint,
                                       blob, planner->err);
    td_blob_release(blob);
    if (!ok)
      return NULL;
  }
  td_blob *first = cached(planner, values->items[0]);
  return first ? td_blob_retain(first) : copy_result(frame, results, planner->err);
}

static td_blob *run_for_constants(const td_planner *planner, const td_plan *plan,
                                  const td_nodes *values) {
  td_pool *pool = planner->target->pool;
  void *memory = td_memory_alloc(td_frame_size(plan, 1, pool), planner->err);
  if (!memory)
    return NULL;
  td_frame frame = td_frame_in(memory, plan, 1, pool);
  frame.deadline = planner->target->deadline;
  td_blob *blob = td_plan_run(plan, &frame, NULL, planner->err)
                      ? collect_constants(planner, &frame, plan->results, values)
                      : NULL;
  td_memory_free(memory);
  if (!blob && planner->err->status == TD_TIMEOUT) {
    td_fail_at(planner->err, TD_TIMEOUT, planner->err->location,
               "computing a constant took too long");
    planner->err->setting = TD_SETTING_COMPILE_TIMEOUT;
  }
  return blob;
}

/* Lists what a fold computes: value, and if its expression is long, the small values along the way.
 * Those are cached until the compile ends. Other constants may branch off the same expression, as
 * from a chain of random keys, and each would otherwise compute it all again. */
static bool choose_values(td_planner *folder, td_node *value, td_nodes *values) {
  td_arena *arena = &folder->owner->store->arena;
  td_nodes needed;
  if (!TD_PUSH(arena, values, value, folder->err) ||
      !td_list_needed_until(arena, values, is_leaf, folder, &needed, folder->err))
    return false;
  for (size_t i = 0; needed.count > LONG_EXPRESSION && i < needed.count; i++) {
    td_node *node = needed.items[i];
    bool is_computed =
        !td_has_results(node) && node->kind != TD_NODE_VIEW && !is_leaf(node, folder);
    if (is_computed && (node == value || td_type_bytes(&node->type) <= SMALL_VALUE_BYTES) &&
        !TD_PUSH(arena, values, node, folder->err))
      return false;
  }
  return true;
}

/* A constant is computed like anything else, by a plan that runs once. */
td_blob *td_plan_fold(td_planner *planner, td_node *value) {
  if (value->weight)
    return td_weight_read(value->weight, planner->err);
  td_blob *known = cached(planner, value);
  if (known)
    return td_blob_retain(known);
  td_planner folder = {.target = planner->target,
                       .graph = planner->graph,
                       .owner = td_graph_create(planner->err),
                       .err = planner->err,
                       .folding = true};
  td_nodes values = {0};
  bool planned = folder.owner && choose_values(&folder, value, &values) &&
                 make_plan(&folder, &values, &(td_nodes){0});
  td_blob *blob = planned ? run_for_constants(planner, folder.plan, &values) : NULL;
  td_graph_destroy(folder.owner);
  return blob;
}

td_blob *td_plan_keep(td_planner *planner, td_fingerprint key, td_blob *blob) {
  td_constants *cache = planner->target->constants;
  bool kept = blob && td_arena_hold(planner->arena, blob, planner->err) &&
              (td_constants_find(cache, key, blob->size) ||
               td_constants_add(cache, key, blob, planner->err));
  td_blob_release(blob);
  return kept ? blob : NULL;
}

static const void *keep_constant(td_planner *planner, td_node *node) {
  if (node->kind == TD_NODE_CONSTANT && node->data)
    return td_arena_copy(planner->arena, node->data, node->attribute_size, planner->err);
  if (node->kind == TD_NODE_CONSTANT)
    return td_read_constant(node, planner->arena, planner->err);
  td_blob *folded = td_plan_keep(planner, node->fingerprint, td_plan_fold(planner, node));
  return folded && td_offer_stand_in(planner, node, folded, NULL) ? folded->data : NULL;
}

static td_buffer *constant_buffer(td_planner *planner, td_node *node) {
  td_buffer *buffer = new_buffer(planner, TD_IN_CONSTANT, td_type_bytes(&node->type));
  if (!buffer)
    return NULL;
  buffer->constant = keep_constant(planner, node);
  return buffer->constant ? assign(planner, node, 0, buffer) : NULL;
}

/* ---- Reading --------------------------------------------------------------------------------- */

td_buffer *td_plan_read_source(td_planner *planner, td_node *source) {
  td_buffer *buffer = find_buffer(planner, source, 0);
  if (!buffer && source->kind == TD_NODE_RESULT)
    buffer = find_buffer(planner, source->operands[0], (size_t)*source->index);
  if (!buffer && is_leaf(source, planner))
    buffer = constant_buffer(planner, source);
  else if (!buffer && td_is_compact_value(planner, source))
    buffer = assign(planner, source, 0, td_store_compact_value(planner, source));
  else if (!buffer)
    td_fail(planner->err, TD_INTERNAL, "a %s was read before it was planned",
            td_node_kind_names[source->kind]);
  return td_plan_touch(planner, buffer) ? buffer : NULL;
}

td_place td_plan_read(td_planner *planner, td_node *value) {
  td_viewed viewed = td_as_view(value);
  return (td_place){td_plan_read_source(planner, viewed.source), viewed.view};
}

/* The copy is a step of its own, ahead of the step that is being declared. */
static td_buffer *read_copy(td_planner *planner, td_node *view) {
  if (!find_buffer(planner, view, 0) && !is_leaf(view, planner)) {
    td_buffers declared = td_plan_suspend(planner);
    bool copied = td_plan_view(planner, view);
    planner->touched = declared;
    if (!copied)
      return NULL;
  }
  return td_plan_read_source(planner, view);
}

td_slot td_plan_read_dense(td_planner *planner, td_node *value) {
  td_viewed viewed = td_as_view(value);
  if (value->kind == TD_NODE_VIEW && !td_view_is_dense(&value->type, &viewed.view))
    return (td_slot){read_copy(planner, value), 0, value->type};
  return (td_slot){td_plan_read_source(planner, viewed.source),
                   (size_t)viewed.view.offset * td_dtype_size(value->type.dtype), value->type};
}

td_place td_plan_read_rows(td_planner *planner, td_node *value) {
  int last = value->type.rank - 1;
  if (value->kind != TD_NODE_VIEW || value->type.dims[last] == 1 || value->view->strides[last] == 1)
    return td_plan_read(planner, value);
  return (td_place){read_copy(planner, value), td_view_in_order(&value->type)};
}

td_slot *td_plan_read_all(td_planner *planner, td_node *const *values, size_t count) {
  td_slot *slots = TD_NEW(planner->arena, td_slot, count, planner->err);
  for (size_t i = 0; slots && i < count; i++) {
    slots[i] = td_plan_read_dense(planner, values[i]);
    if (!slots[i].buffer)
      return NULL;
  }
  return slots;
}

td_slot *td_plan_write_all(td_planner *planner, const td_node *node) {
  td_slot *slots = TD_NEW(planner->arena, td_slot, node->result_count, planner->err);
  for (size_t i = 0; slots && i < node->result_count; i++) {
    slots[i] = (td_slot){td_plan_write(planner, node, i), 0, node->result_types[i]};
    if (!slots[i].buffer)
      return NULL;
  }
  return slots;
}

/* ---- Whole plans ----------------------------------------------------------------------------- */

/* A kind that is missing here runs on the reference evaluator. */
static td_node_planner *const node_planners[TD_NODE_KIND_COUNT] = {
    [TD_NODE_VIEW] = td_plan_view,
    [TD_NODE_PAD] = td_plan_pad,
    [TD_NODE_CONCATENATE] = td_plan_concatenate,
    [TD_NODE_DYNAMIC_SLICE] = td_plan_dynamic_slice,
    [TD_NODE_DYNAMIC_UPDATE] = td_plan_dynamic_update,
    [TD_NODE_GATHER] = td_plan_lookup_or_gather,
    [TD_NODE_SCATTER] = td_plan_scatter,
    [TD_NODE_CONTRACT] = td_plan_thin_product,
    [TD_NODE_CONVOLVE] = td_plan_thin_product,
    [TD_NODE_REDUCE] = td_plan_reduce,
    [TD_NODE_WINDOW] = td_plan_window,
    [TD_NODE_SCAN] = td_plan_scan,
    [TD_NODE_SORT] = td_plan_sort,
    [TD_NODE_WHILE] = td_plan_while,
    [TD_NODE_CASE] = td_plan_case,
    [TD_NODE_ROUTINE] = td_plan_routine,
};

static void note_output(td_planner *planner, const td_node *root) {
  td_buffer *buffer = find_buffer(planner, root, 0);
  size_t count = planner->plan->steps.count;
  if (buffer && buffer->storage == TD_IN_ARENA && count > 0 && buffer->life.last == count - 1)
    planner->plan->steps.items[count - 1]->output = (td_slot){buffer, 0, root->result_types[0]};
}

static bool add_steps(td_planner *planner, const td_group *group) {
  if (td_is_compact_group(planner, group))
    return td_plan_compact(planner, group);
  if (group->producer)
    return td_plan_chain(planner, group);
  if (group->product)
    return td_plan_product(planner, group);
  if (group->members.count)
    return td_plan_map(planner, group);
  td_node_planner *plan_node = node_planners[group->root->kind];
  return plan_node ? plan_node(planner, group->root) : td_plan_reference(planner, group->root);
}

static bool plan_group(td_planner *planner, const td_group *group) {
  if (td_runs_inside_reader(group))
    return true; /* the last group of the chain plans them all */
  bool ok = add_steps(planner, group);
  if (ok)
    note_output(planner, group->root);
  else if (!planner->err->location.line)
    planner->err->location = group->root->origin.location;
  return ok;
}

static bool plan_results(td_planner *planner, const td_nodes *results) {
  td_plan *plan = planner->plan;
  plan->result_count = results->count;
  plan->results = td_plan_read_all(planner, results->items, results->count);
  for (size_t i = 0; plan->results && i < results->count; i++)
    plan->results[i].buffer->life.last = SIZE_MAX;
  return plan->results != NULL;
}

static bool plan_groups(td_planner *planner, const td_nodes *results, const td_nodes *effects) {
  td_nodes roots = {0};
  td_groups groups;
  for (size_t i = 0; i < results->count + effects->count; i++) {
    td_node *root = i < results->count ? results->items[i] : effects->items[i - results->count];
    if (!TD_PUSH(&planner->temporary, &roots, root, planner->err))
      return false;
  }
  if (!td_fuse(&planner->temporary, &roots, is_leaf, planner, &groups, planner->err))
    return false;
  td_link_chains(&groups);
  td_nodes *dead_after = TD_NEW(&planner->temporary, td_nodes, groups.count, planner->err);
  if (!dead_after)
    return false;
  if (planner->releases_weights &&
      !td_list_dead_weights(&planner->temporary, &roots, &groups, dead_after, planner->err))
    return false;
  for (size_t i = 0; i < groups.count; i++) {
    if (!plan_group(planner, groups.items[i]))
      return false;
    for (size_t j = 0; j < dead_after[i].count; j++)
      td_release_weight(dead_after[i].items[j]);
  }
  return true;
}

static bool plan_parameters(td_planner *planner) {
  const td_nodes *parameters = planner->folding ? &(td_nodes){0} : &planner->graph->parameters;
  td_plan *plan = planner->plan;
  plan->parameter_count = parameters->count;
  plan->parameters = TD_NEW(planner->arena, td_slot, parameters->count, planner->err);
  for (size_t i = 0; plan->parameters && i < parameters->count; i++) {
    const td_node *node = parameters->items[i];
    td_buffer *buffer = new_buffer(planner, TD_IN_PARAMETER, td_type_bytes(&node->type));
    if (!assign(planner, node, 0, buffer))
      return false;
    buffer->parameter = i;
    buffer->read_only = i >= planner->writable;
    plan->parameters[i] = (td_slot){buffer, 0, node->type};
  }
  return plan->parameters != NULL;
}

static bool make_plan(td_planner *planner, const td_nodes *results, const td_nodes *effects) {
  planner->arena = &planner->owner->store->arena;
  planner->plan = TD_NEW(planner->arena, td_plan, 1, planner->err);
  bool ok = planner->plan && plan_parameters(planner) && plan_groups(planner, results, effects) &&
            plan_results(planner, results) && td_place_buffers(planner);
  td_arena_free(&planner->temporary);
  return ok;
}

/* The bodies that go to the reference evaluator are copied to the owner, with their weights. The
 * plan holds the bytes of those, so that no run has to restore them. */
static bool hold_weights_of_bodies(const td_planner *planner) {
  const td_nodes *weights = &planner->owner->store->weights;
  for (size_t i = 0; i < weights->count; i++)
    if (!td_read_constant(weights->items[i], planner->arena, planner->err))
      return false;
  return true;
}

const td_plan *td_plan_graph(const td_target *target, td_graph *graph, td_graph *owner,
                             td_error *err) {
  td_stand_ins stand_ins = {0};
  td_planner planner = {.target = target,
                        .graph = graph,
                        .owner = owner,
                        .err = err,
                        .releases_weights = true,
                        .stand_ins = graph->store->shares_weights ? &stand_ins : NULL};
  bool ok =
      make_plan(&planner, &graph->results, &graph->effects) && hold_weights_of_bodies(&planner);
  td_stand_ins_free(&stand_ins);
  return ok ? planner.plan : NULL;
}

const td_plan *td_plan_body(td_planner *planner, td_graph *body, size_t writable, bool is_loop) {
  td_planner inner = {.target = planner->target,
                      .graph = body,
                      .owner = planner->owner,
                      .err = planner->err,
                      .writable = writable,
                      .is_nested = true,
                      .in_loop = planner->in_loop || is_loop,
                      .stand_ins = planner->stand_ins};
  const td_plan *plan = make_plan(&inner, &body->results, &body->effects) ? inner.plan : NULL;
  if (plan) {
    td_plan_scratch(planner, plan->scratch_size);
    planner->plan->has_loops |= plan->has_loops;
    planner->plan->has_library_steps |= plan->has_library_steps;
  }
  return plan;
}
