/* A transfer as a node, for one that does more than a GATHER or SCATTER can say. Its operands are
 * the source, each component's indices, any weights, and any target. */
#include <string.h>

#include "engine/base/fill.h"
#include "engine/graph/routines/batch.h"
#include "engine/graph/transfer/walk.h"
#include "engine/graph/view.h"

enum { LARGEST_TALLY = 256 << 10, UPDATES_PER_BIN = 32, FEWEST_UPDATES = 1 << 16 };

typedef struct {
  td_walk walk;
  td_transfer_data data;
  const void *indices[TD_MAX_COMPONENTS];
  size_t round;
  size_t tally_bytes; /* in the scratch, for each thread but the first */
} transfer_job;

static size_t place_of_target(const td_transfer *transfer) {
  return 1 + (size_t)transfer->component_count + (size_t)transfer->is_weighted;
}

static void start_as(const td_tensor *result, const td_tensor *target) {
  if (td_type_elements(&target->type) == 1)
    td_fill_elements(result->data, td_type_elements(&result->type), target->data,
                     td_dtype_size(target->type.dtype));
  else
    memcpy(result->data, target->data, td_type_bytes(&result->type));
}

/* ---- Tallies: integer sums come out the same in any order, so threads can count apart -------- */

/* 0 unless that is worth while. */
static size_t tally_bytes(const td_node *node, size_t threads) {
  const td_transfer *transfer = node->attributes;
  const td_type *bins = node->result_types;
  td_type updates = td_transfer_shape(transfer);
  size_t needed = td_max(FEWEST_UPDATES, UPDATES_PER_BIN * threads * td_type_elements(bins));
  bool counts =
      transfer->combines && transfer->op == TD_OP_ADD && td_dtype_is(bins->dtype, TD_INTEGER);
  if (threads == 1 || !counts || td_type_bytes(bins) > LARGEST_TALLY ||
      td_type_elements(&updates) < needed)
    return 0;
  return td_round_up(td_type_bytes(bins), TD_ALIGNMENT);
}

static size_t scratch_size(const td_node *node, size_t threads) {
  return (threads - 1) * tally_bytes(node, threads);
}

static void add_tallies(const td_routine_call *call, const transfer_job *job) {
  static const int32_t start = 0;
  for (size_t i = 0; i + 1 < td_pool_threads(call->pool); i++)
    job->data.mover(&(td_moves){.count = 1,
                                .width = td_type_elements(&call->outputs->type),
                                .to = job->data.target,
                                .from = (const char *)call->scratch + i * job->tally_bytes,
                                .to_offsets = &start,
                                .from_offsets = &start});
}

/* ---- Running --------------------------------------------------------------------------------- */

static void run_task(const td_routine_call *call, const void *context, size_t task,
                     size_t thread_index) {
  const transfer_job *job = context;
  td_transfer_data data = job->data;
  if (job->tally_bytes && thread_index)
    data.target = (char *)call->scratch + (thread_index - 1) * job->tally_bytes;
  td_walk_task(&job->walk, job->indices, job->round, task, td_move_runs, &data);
}

static bool run_rounds(const td_routine_call *call, transfer_job *job, td_error *err) {
  enum { TASK_COST = 1 << 20 }; /* a walk's tasks are already worth a thread each */
  for (; job->round < job->walk.rounds; job->round++) {
    if (!td_for_each_item(call, job->walk.tasks, TASK_COST, run_task, job, err))
      return false;
    td_pool_yield();
  }
  return true;
}

static bool run_transfer(const td_routine_call *call, td_error *err) {
  size_t threads = td_pool_threads(call->pool);
  const td_transfer *transfer = call->settings;
  const td_tensor *inputs = call->inputs;
  transfer_job job = {
      .data = {td_find_mover(call->kernels, transfer), call->outputs->data, inputs[0].data, NULL}};
  for (int64_t i = 0; i < transfer->component_count; i++)
    job.indices[i] = inputs[1 + i].data;
  if (transfer->is_weighted)
    job.data.weights = inputs[1 + transfer->component_count].data;
  if (call->node->operand_count > place_of_target(transfer))
    start_as(call->outputs, &inputs[place_of_target(transfer)]);

  _Alignas(TD_ALIGNMENT) int32_t patterns[TD_MAX_STREAMS * TD_BLOCK_RUNS];
  td_prepare_walk(&job.walk, transfer, call->kernels);
  td_prepare_patterns(&job.walk, patterns);
  job.tally_bytes = tally_bytes(call->node, threads);
  if (!job.tally_bytes)
    return run_rounds(call, &job, err);
  td_ignore_order(&job.walk);
  memset(call->scratch, 0, scratch_size(call->node, threads));
  if (!run_rounds(call, &job, err))
    return false;
  add_tallies(call, &job);
  return true;
}

/* ---- Building -------------------------------------------------------------------------------- */

/* They differ only in the names that reports give them. */
static const td_routine gather_routine = {"gather", run_transfer, scratch_size};
static const td_routine scatter_routine = {"scatter", run_transfer, scratch_size};
static const td_routine gather_reduce_routine = {"gather+reduce", run_transfer, scratch_size};
static const td_routine gather_scatter_routine = {"gather+scatter", run_transfer, scratch_size};

static const td_routine *routine_for(const td_transfer_spec *spec) {
  bool is_indexed[TD_SIDE_COUNT] = {0};
  for (int64_t i = 0; i < spec->transfer.component_count; i++)
    is_indexed[spec->transfer.components[i].side] = true;
  if (is_indexed[TD_TO])
    return is_indexed[TD_FROM] ? &gather_scatter_routine : &scatter_routine;
  return spec->target ? &gather_reduce_routine : &gather_routine;
}

/* A target that is all one number is passed as that number. */
static td_node *without_repeats(td_graph *graph, td_node *target) {
  if (!td_is_uniform(target, -1))
    return target;
  return td_build_view(graph, target, &(td_type){0}, &(td_view){0});
}

td_node *td_build_transfer(td_graph *graph, const td_transfer_spec *spec) {
  const td_transfer *transfer = &spec->transfer;
  td_type type = spec->target ? spec->target->type : td_transfer_shape(transfer);
  td_node *operands[TD_MAX_COMPONENTS + 3] = {spec->source};
  size_t count = 1;
  for (int64_t i = 0; i < transfer->component_count; i++)
    operands[count++] = spec->indices[i];
  if (transfer->is_weighted)
    operands[count++] = spec->weights;
  if (spec->target)
    operands[count++] = without_repeats(graph, spec->target);
  td_routine_spec routine = {.routine = routine_for(spec),
                             .settings = transfer,
                             .settings_size = sizeof *transfer,
                             .operands = operands,
                             .operand_count = count,
                             .result_types = &type,
                             .result_count = 1};
  return td_build_result(graph, td_build_routine(graph, &routine), 0);
}

bool td_describe_built_gather(const td_node *value, td_transfer_spec *spec) {
  if (value->kind != TD_NODE_RESULT || value->operands[0]->routine != &gather_routine)
    return false;
  const td_node *node = value->operands[0];
  *spec = (td_transfer_spec){*(const td_transfer *)node->attributes, .source = node->operands[0]};
  for (int64_t i = 0; i < spec->transfer.component_count; i++)
    spec->indices[i] = node->operands[1 + i];
  return true;
}
