#include "engine/runtime/executor.h"

#include <string.h>

#include "engine/base/error.h"

void td_executor_init(td_executor *executor, td_engine *engine, const td_bound_program *program,
                      td_recent_keys *recent) {
  *executor = (td_executor){.engine = engine, .program = program, .recent = recent};
  td_workspaces_init(&executor->workspaces);
}

void td_executor_free(td_executor *executor) {
  td_workspaces_free(&executor->workspaces);
}

/* ---- Copying in and out ---------------------------------------------------------------------- */

/* A plan never writes to its parameters. */
static void copy_in(const td_plan *plan, td_frame *frame, const td_request *request, size_t index) {
  for (size_t i = 0; i < plan->parameter_count; i++) {
    const td_slot *slot = &plan->parameters[i];
    void *input = request->inputs[i].data;
    bool is_ready =
        input && (uintptr_t)input % TD_ALIGNMENT == 0 && td_dtypes[slot->type.dtype].bits >= 8;
    if (is_ready && frame->requests == 1)
      frame->parameters[i] = input;
    else
      td_copy_normalised(slot->type.dtype, td_slot_address(frame, slot, index), input,
                         td_type_elements(&slot->type));
  }
}

static bool has_cuts(const td_executor *executor, const td_plan *plan) {
  return plan->result_count > executor->program->signature.output_count;
}

static bool can_compute_in_outputs(const td_executor *executor, const td_plan *plan, size_t count) {
  return count == 1 && plan->outputs && !has_cuts(executor, plan);
}

static void **outputs_of(const td_execution *run) {
  return run->frame.parameters + run->compiled->plan->parameter_count;
}

static void free_outputs(const td_execution *run, size_t count) {
  for (size_t i = 0; i < count; i++)
    td_memory_free(outputs_of(run)[i]);
}

static bool allocate_outputs(td_execution *run, td_error *err) {
  const td_plan *plan = run->compiled->plan;
  for (size_t i = 0; i < plan->result_count; i++) {
    outputs_of(run)[i] =
        td_memory_alloc_output(td_type_bytes(&plan->results[i].type), &run->output_bytes, err);
    if (!outputs_of(run)[i]) {
      free_outputs(run, i);
      return false;
    }
  }
  run->has_own_outputs = true;
  return true;
}

static void hand_outputs_over(td_execution *run, td_request *request) {
  const td_plan *plan = run->compiled->plan;
  for (size_t i = 0; i < plan->result_count; i++) {
    const td_slot *slot = &plan->results[i];
    request->outputs[i] = (td_tensor){slot->type, outputs_of(run)[i]};
    if (!plan->outputs[i])
      memcpy(request->outputs[i].data, td_slot_address(&run->frame, slot, 0),
             td_type_bytes(&slot->type));
  }
  run->has_own_outputs = false;
}

/* from is a tensor of the type whole, of which `to` is the start along every axis. */
static void copy_corner(const td_tensor *to, const char *from, const td_type *whole) {
  size_t size = td_type_bytes(&to->type);
  if (size == 0)
    return;
  int last_cut = whole->rank - 1;
  while (last_cut > 0 && to->type.dims[last_cut] == whole->dims[last_cut])
    last_cut--;
  size_t rows = 1, whole_rows = 1;
  for (int axis = 0; axis < last_cut; axis++) {
    rows *= (size_t)to->type.dims[axis];
    whole_rows *= (size_t)whole->dims[axis];
  }
  size_t to_row = size / rows;
  size_t from_row = td_type_bytes(whole) / whole_rows;
  for (size_t row = 0; row < rows; row++) {
    size_t offset = 0, stride = from_row, rest = row;
    for (int axis = last_cut - 1; axis >= 0; axis--) {
      offset += rest % (size_t)to->type.dims[axis] * stride;
      rest /= (size_t)to->type.dims[axis];
      stride *= (size_t)whole->dims[axis];
    }
    memcpy((char *)to->data + row * to_row, from + offset, to_row);
  }
}

/* The plan's results are the outputs, and then the cuts that td_program_lower describes. */
static void copy_out(td_execution *run, td_request *request) {
  const td_plan *plan = run->compiled->plan;
  const td_frame *frame = &run->frame;
  size_t output_count = run->executor->program->signature.output_count;
  size_t index = request->engine_state.row;
  size_t next_cut = output_count;
  for (size_t i = 0; i < output_count; i++) {
    const td_slot *slot = &plan->results[i];
    td_type type = slot->type;
    for (; next_cut < plan->result_count; next_cut++) {
      td_output_cut cut;
      memcpy(&cut, td_slot_address(frame, &plan->results[next_cut], index), sizeof cut);
      if (cut.output != (int64_t)i)
        break;
      type.dims[cut.axis] = (int64_t)td_min((size_t)cut.length, (size_t)type.dims[cut.axis]);
    }
    request->outputs[i] = (td_tensor){
        type, td_memory_alloc_output(td_type_bytes(&type), &run->output_bytes, &request->error)};
    if (!request->outputs[i].data) {
      while (i > 0)
        td_tensor_free(&request->outputs[--i]);
      return;
    }
    copy_corner(&request->outputs[i], td_slot_address(frame, slot, index), &slot->type);
  }
}

void td_execution_deliver(td_execution *run, td_request *request) {
  request->error.status = TD_OK;
  if (run->has_own_outputs)
    hand_outputs_over(run, request);
  else
    copy_out(run, request);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* Saturates as td_frame_size does. Outputs that will be cut are not counted, since they may be far
 * smaller than their slots. */
static size_t output_bytes(const td_executor *executor, const td_plan *plan, size_t count) {
  if (has_cuts(executor, plan))
    return 0;
  size_t each = 0;
  for (size_t i = 0; i < plan->result_count; i++)
    each = td_min(each + td_type_bytes(&plan->results[i].type), SIZE_MAX / 4);
  size_t all;
  return __builtin_mul_overflow(each, count, &all) ? SIZE_MAX / 4 : td_min(all, SIZE_MAX / 4);
}

static size_t workspace_bytes(const td_executor *executor, const td_plan *plan, size_t count) {
  return can_compute_in_outputs(executor, plan, count)
             ? td_frame_size_without_outputs(plan, count, executor->engine->pool)
             : td_frame_size(plan, count, executor->engine->pool);
}

size_t td_batch_bytes(const td_executor *executor, const td_compiled *compiled, size_t count) {
  return workspace_bytes(executor, compiled->plan, count) +
         output_bytes(executor, compiled->plan, count);
}

/* The first batch makes room for the largest, so that later sizes allocate nothing. */
static bool take_workspace(td_execution *run, size_t count, td_error *err) {
  const td_plan *plan = run->compiled->plan;
  td_pool *pool = run->executor->engine->pool;
  size_t needed = workspace_bytes(run->executor, plan, count);
  size_t largest = run->compiled->preferred_batch_size;
  size_t wanted = count > 1 && count < largest ? td_frame_size(plan, largest, pool) : needed;
  run->workspace = td_workspaces_take(&run->executor->workspaces, needed, wanted, err);
  return run->workspace != NULL;
}

/* It sets its outputs' memory aside, or runs that begin meanwhile could take it. */
static bool take_large_memory(td_execution *run, size_t count, td_error *err) {
  size_t outputs = output_bytes(run->executor, run->compiled->plan, count);
  if (!take_workspace(run, count, err))
    return false;
  if (!td_budget_charge(outputs, err)) {
    td_workspaces_give_back(&run->executor->workspaces, run->workspace);
    return false;
  }
  run->output_bytes = outputs;
  return true;
}

static td_begin_result take_memory(td_execution *run, const td_request_queue *batch,
                                   td_error *err) {
  size_t size = run->may_wait ? td_batch_bytes(run->executor, run->compiled, batch->length) : 0;
  if (size == 0 || !td_is_large_run(size))
    return take_workspace(run, batch->length, err) ? TD_HAS_BEGUN : TD_HAS_FAILED;
  td_large_runs *others = &run->executor->engine->large_runs;
  run->large = (td_large_run){size, .submitted_ns = batch->first->engine_state.submitted_ns};
  if (!td_large_runs_try_add(others, &run->large))
    return TD_MUST_WAIT;
  if (take_large_memory(run, batch->length, err))
    return TD_HAS_BEGUN;
  return td_large_runs_back_off(others, &run->large) ? TD_MUST_WAIT : TD_HAS_FAILED;
}

/* ---- Stages ---------------------------------------------------------------------------------- */

/* A plan with branches may be short in one run and long in the next. */
static bool may_run_solo(const td_execution *run) {
  return run->frame.requests == 1 && !run->compiled->plan->has_branches &&
         !(run->options && run->options->on_step);
}

td_begin_result td_execution_begin(td_execution *run, const td_request_queue *batch,
                                   td_error *err) {
  const td_plan *plan = run->compiled->plan;
  run->start_ns = td_now_ns();
  td_begin_result result = take_memory(run, batch, err);
  if (result != TD_HAS_BEGUN)
    return result;
  run->frame =
      td_frame_in(run->workspace->memory, plan, batch->length, run->executor->engine->pool);
  run->frame.deadline = run->deadline;
  if (may_run_solo(run) && run->compiled->solo.is_solo)
    run->frame.pool = NULL;
  if (can_compute_in_outputs(run->executor, plan, batch->length) && !allocate_outputs(run, err)) {
    td_execution_end(run);
    return TD_HAS_FAILED;
  }
  size_t row = 0;
  TD_EACH_REQUEST(request, batch) {
    copy_in(plan, &run->frame, request, row);
    request->engine_state.row = row++;
  }
  return TD_HAS_BEGUN;
}

/* The typical time falls to a shorter measurement at once, but rises by at most a quarter, since
 * noise only ever makes a run longer. It never becomes 0, which means "not measured". */
static void note_time(td_compiled *compiled, uint64_t each_ns) {
  uint64_t typical = atomic_load_explicit(&compiled->typical_ns, memory_order_relaxed);
  atomic_store_explicit(&compiled->typical_ns,
                        typical ? td_min(each_ns + 1, typical + typical / 4 + 1) : each_ns + 1,
                        memory_order_relaxed);
}

bool td_execution_compute(td_execution *run, td_error *err) {
  uint64_t paused_before_ns = td_pool_paused_ns();
  run->has_succeeded = td_plan_run(run->compiled->plan, &run->frame, run->options, err);
  run->paused_ns = td_pool_paused_ns() - paused_before_ns;
  if (!run->has_succeeded && err->location.line)
    td_error_in_file(err, run->executor->program->file_name);
  if (run->has_succeeded && !run->options)
    td_recent_keys_note(run->executor->recent, run->compiled);
  return run->has_succeeded;
}

void td_execution_account(const td_execution *run, const td_request_queue *batch) {
  uint64_t elapsed_ns = td_now_ns() - run->start_ns;
  if (run->has_succeeded)
    note_time(run->compiled, (elapsed_ns - run->paused_ns) / run->frame.requests);
  if (run->has_succeeded && may_run_solo(run))
    td_note_solo_time(&run->compiled->solo, !run->frame.pool, elapsed_ns - run->paused_ns,
                      td_pool_threads(run->executor->engine->pool), run->start_ns);
  size_t index = 0;
  TD_EACH_REQUEST(request, batch) {
    request->compute_ns = elapsed_ns;
    request->batch_size = run->frame.requests;
    request->batch_index = index++;
  }
}

void td_execution_end(td_execution *run) {
  if (run->has_own_outputs)
    free_outputs(run, run->compiled->plan->result_count);
  if (run->output_bytes)
    td_budget_refund(run->output_bytes);
  td_workspaces_give_back(&run->executor->workspaces, run->workspace);
  if (run->large.size)
    td_large_runs_remove(&run->executor->engine->large_runs, &run->large);
}

void td_execute(td_executor *executor, td_compiled *compiled, td_request *request,
                const td_run_options *options) {
  td_deadline own = {request->deadline_ns};
  td_execution run = {.executor = executor,
                      .compiled = compiled,
                      .deadline = options && options->deadline ? options->deadline : &own,
                      .options = options};
  td_request_queue batch = {0};
  td_request_queue_append(&batch, request);
  if (td_execution_begin(&run, &batch, &request->error) != TD_HAS_BEGUN)
    return;
  if (td_execution_compute(&run, &request->error))
    td_execution_deliver(&run, request);
  td_execution_account(&run, &batch);
  td_execution_end(&run);
}
