/* Gather and scatter, each as one transfer (graph/transfer/transfer.h). */
#include "engine/base/fill.h"
#include "engine/graph/transfer/walk.h"
#include "engine/runtime/steps/combiner.h"
#include "engine/runtime/steps/steps.h"

enum { COPIES_PER_OP = 8 }; /* what a combiner's op costs if most updates have one destination */

typedef struct {
  td_step step;
  td_transfer transfer;
  td_walk walk;
  td_slot indices; /* of all the components */

  /* One of each, unless there is a combiner. */
  size_t target_count;
  td_slot *targets, *sources;
  td_slot *fillers; /* the scalar that a target is to start full of; its buffer is NULL for none */

  td_move_fn *mover;
  const td_combiner *combiner; /* if there is no mover */
} transfer_step;

typedef struct {
  const transfer_step *step;
  const td_frame *frame;
  size_t round;
} transfer_job;

static void run_task(void *context, size_t index, size_t thread_index) {
  const transfer_job *job = context;
  const transfer_step *step = job->step;
  const td_frame *frame = job->frame;
  size_t request = td_quotient(index, step->walk.tasks);
  size_t task = td_remainder(index, step->walk.tasks);
  const void *indices[TD_MAX_COMPONENTS];
  for (int64_t i = 0; i < step->transfer.component_count; i++)
    indices[i] = td_slot_address(frame, &step->indices, request);
  if (step->mover) {
    td_transfer_data data = {step->mover, td_slot_address(frame, step->targets, request),
                             td_slot_address(frame, step->sources, request), NULL};
    td_walk_task(&step->walk, indices, job->round, task, td_move_runs, &data);
  } else {
    td_combining data = {step->combiner, frame,   step->targets,
                         step->sources,  request, td_scratch(frame, thread_index)};
    td_load_combiner_constants(&data);
    td_walk_task(&step->walk, indices, job->round, task, td_combine_runs, &data);
  }
}

static void fill_targets(const transfer_step *step, const td_frame *frame) {
  for (size_t i = 0; step->fillers && i < step->target_count; i++) {
    const td_slot *target = &step->targets[i], *filler = &step->fillers[i];
    for (size_t request = 0; filler->buffer && request < frame->requests; request++)
      td_fill_elements(td_slot_address(frame, target, request), td_type_elements(&target->type),
                       td_slot_address(frame, filler, request), td_dtype_size(target->type.dtype));
  }
}

static bool run_transfer_step(const td_step *base, const td_frame *frame, td_error *err) {
  const transfer_step *step = (const transfer_step *)base;
  fill_targets(step, frame);
  for (transfer_job job = {step, frame, 0}; job.round < step->walk.rounds; job.round++)
    if ((job.round && !td_check_deadline(frame, err)) ||
        !td_run_tasks(base, frame, frame->requests * step->walk.tasks, run_task, &job, err))
      return false;
  return true;
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* Declares no buffer yet. */
static transfer_step *new_step(td_planner *planner, const td_node *node,
                               const td_transfer *transfer) {
  transfer_step *step = TD_NEW(planner->arena, transfer_step, 1, planner->err);
  if (!step)
    return NULL;
  step->transfer = *transfer;
  step->target_count = node->result_count;
  size_t offsets = td_prepare_walk(&step->walk, &step->transfer, planner->target->kernels);
  int32_t *patterns = TD_NEW(planner->arena, int32_t, offsets, planner->err);
  if (!patterns)
    return NULL;
  td_prepare_patterns(&step->walk, patterns);
  td_type windows = td_transfer_shape(transfer);
  double index_bytes = (double)td_type_bytes(&node->operands[node->result_count]->type);
  step->step = (td_step){run_transfer_step, td_node_kind_names[node->kind], node->origin,
                         .bytes = 2.0 * (double)td_type_bytes(&windows) + index_bytes};
  return step;
}

static bool add_step(td_planner *planner, transfer_step *step, const td_transfer_spec *spec) {
  if (spec->transfer.component_count) {
    step->indices = td_plan_read_dense(planner, spec->indices[0]);
    if (!step->indices.buffer)
      return false;
  }
  return step->sources && step->targets && td_plan_add(planner, &step->step);
}

bool td_plan_gather(td_planner *planner, td_node *node) {
  td_transfer_spec spec;
  if (!td_describe_gather(node, &spec))
    return td_plan_reference(planner, node);
  transfer_step *step = new_step(planner, node, &spec.transfer);
  if (!step)
    return false;
  step->mover = td_find_mover(planner->target->kernels, &spec.transfer);
  step->sources = td_plan_read_all(planner, &spec.source, 1);
  step->targets = td_plan_write_all(planner, node);
  return add_step(planner, step, &spec);
}

/* The step itself fills a target that is all one number. Any other is taken over, or copied. */
static bool start_targets(td_planner *planner, td_node *node, transfer_step *step) {
  size_t count = node->result_count;
  step->targets = TD_NEW(planner->arena, td_slot, count, planner->err);
  step->fillers = TD_NEW(planner->arena, td_slot, count, planner->err);
  if (!step->targets || !step->fillers)
    return false;
  for (size_t i = 0; i < count; i++) {
    step->targets[i].type = node->result_types[i];
    if (td_is_uniform(node->operands[i], -1))
      continue;
    step->targets[i].buffer = td_plan_take_over(planner, node, i, node->operands[i]);
    if (!step->targets[i].buffer)
      return false;
  }
  for (size_t i = 0; i < count; i++) {
    td_slot *target = &step->targets[i];
    if (!target->buffer) {
      td_place filler = td_plan_read(planner, node->operands[i]);
      size_t offset = (size_t)filler.view.offset * td_dtype_size(target->type.dtype);
      step->fillers[i] = (td_slot){filler.buffer, offset, {.dtype = target->type.dtype}};
      step->step.bytes += (double)td_type_bytes(&target->type);
      target->buffer = filler.buffer ? td_plan_write(planner, node, i) : NULL;
    }
    if (!td_plan_touch(planner, target->buffer))
      return false;
  }
  return true;
}

static bool use_combiner(td_planner *planner, const td_node *node, transfer_step *step) {
  step->combiner = td_plan_combiner(planner, node, step->walk.width);
  if (!step->combiner)
    return false;
  td_type windows = td_transfer_shape(&step->transfer);
  td_shorten_rounds(&step->walk, COPIES_PER_OP * (step->combiner->ops.count + 1));
  step->step.kernel = "scatter+map";
  step->step.is_reference = step->combiner->is_reference;
  step->step.flops = (double)td_type_elements(&windows) * (double)step->combiner->ops.count;
  return true;
}

bool td_plan_scatter(td_planner *planner, td_node *node) {
  size_t count = node->result_count;
  td_node *const *updates = node->operands + count + 1;
  td_transfer_spec spec;
  if (!td_describe_scatter(planner->graph, node, &spec))
    return td_plan_reference(planner, node);
  td_move_fn *mover =
      td_has_plain_combiner(node) ? td_find_mover(planner->target->kernels, &spec.transfer) : NULL;
  if (!mover && !td_can_plan_combiner(node->bodies[0]))
    return td_plan_reference(planner, node);
  if (count > 1) /* the updates share their offsets, so all are read in order */
    spec.transfer.sides[TD_FROM] = td_view_in_order(&updates[0]->type);

  transfer_step *step = new_step(planner, node, &spec.transfer);
  if (!step || (!mover && !use_combiner(planner, node, step)) ||
      !start_targets(planner, node, step))
    return false;
  step->mover = mover;
  step->sources = td_plan_read_all(planner, count > 1 ? updates : &spec.source, count);
  return add_step(planner, step, &spec);
}
