#include "engine/runtime/executor.h"

#include <stdalign.h>
#include <string.h>

typedef struct td_workspace {
  struct td_workspace *next;
  size_t size;
  alignas(TD_ALIGNMENT) char memory[];
} workspace;

void td_executor_init(td_executor *executor, td_pool *pool, const td_compiler *compiler) {
  *executor = (td_executor){.pool = pool, .compiler = compiler, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void td_executor_free(td_executor *executor) {
  while (executor->idle) {
    workspace *space = executor->idle;
    executor->idle = space->next;
    td_memory_free(space);
  }
}

/* ---- Workspaces ------------------------------------------------------------------------------ */

static workspace *take_workspace(td_executor *executor, const td_compiled *compiled, size_t count,
                                 td_error *err) {
  pthread_mutex_lock(&executor->lock);
  workspace *space = executor->idle;
  if (space)
    executor->idle = space->next;
  pthread_mutex_unlock(&executor->lock);
  if (space && space->size >= td_frame_size(compiled->plan, count, executor->pool))
    return space;
  executor->workspace_bytes -= space ? space->size : 0;
  td_memory_free(space);
  /* The first batch makes room for the largest, so that later sizes allocate nothing. */
  size_t room = count > 1 ? td_max(count, compiled->preferred_batch_size) : 1;
  size_t size = td_frame_size(compiled->plan, room, executor->pool);
  space = td_memory_alloc(sizeof *space + size, err);
  if (!space)
    return NULL;
  space->size = size;
  executor->workspace_bytes += size;
  return space;
}

static void return_workspace(td_executor *executor, workspace *space) {
  pthread_mutex_lock(&executor->lock);
  space->next = executor->idle;
  executor->idle = space;
  pthread_mutex_unlock(&executor->lock);
}

/* ---- Batches --------------------------------------------------------------------------------- */

static void copy_in(const td_plan *plan, td_frame *frame, const td_request *request, size_t index) {
  for (size_t i = 0; i < plan->parameter_count; i++) {
    const td_slot *slot = &plan->parameters[i];
    td_copy_normalised(slot->type.dtype, td_slot_address(frame, slot, index),
                       request->inputs[i].data, td_type_elements(&slot->type));
  }
  if (request->deadline_ns && (!frame->deadline_ns || request->deadline_ns < frame->deadline_ns))
    frame->deadline_ns = request->deadline_ns;
}

/* Copies the start of one axis, or everything if the types are the same. */
static void copy_cut(const td_tensor *to, const char *from, const td_type *whole, int axis) {
  size_t runs = 1, size = td_type_bytes(&to->type);
  for (int outer = 0; outer < axis; outer++)
    runs *= (size_t)whole->dims[outer];
  for (size_t run = 0; size && run < runs; run++)
    memcpy((char *)to->data + run * (size / runs), from + run * (td_type_bytes(whole) / runs),
           size / runs);
}

/* The plan's results are the outputs and then the cuts that td_program_lower describes. */
static void copy_out(const td_plan *plan, const td_frame *frame, size_t output_count,
                     td_request *request, size_t index) {
  request->error.status = TD_OK;
  for (size_t i = 0, next_cut = output_count; i < output_count; i++) {
    const td_slot *slot = &plan->results[i];
    td_type type = slot->type;
    struct {
      int64_t output, axis, length;
    } cut = {.output = -1};
    if (next_cut < plan->result_count)
      memcpy(&cut, td_slot_address(frame, &plan->results[next_cut], index), sizeof cut);
    bool is_cut = cut.output == (int64_t)i;
    if (is_cut)
      type.dims[cut.axis] = (int64_t)td_min((size_t)cut.length, (size_t)type.dims[cut.axis]);
    next_cut += is_cut;
    if (!td_tensor_alloc(&request->outputs[i], &type, &request->error)) {
      while (i > 0)
        td_tensor_free(&request->outputs[--i]);
      return;
    }
    copy_cut(&request->outputs[i], td_slot_address(frame, slot, index), &slot->type,
             is_cut ? (int)cut.axis : 0);
  }
}

static bool run_together(td_executor *executor, const td_compiled *compiled, td_request *batch,
                         size_t count, const td_run_options *options, td_error *err) {
  const td_plan *plan = compiled->plan;
  workspace *space = take_workspace(executor, compiled, count, err);
  if (!space)
    return false;
  td_frame frame = td_frame_in(space->memory, plan, count, executor->pool);
  td_request *request = batch;
  for (size_t i = 0; i < count; i++, request = request->engine_state.next)
    copy_in(plan, &frame, request, i);
  bool ok = td_plan_run(plan, &frame, options, err);
  for (size_t i = 0; ok && i < count; i++, batch = batch->engine_state.next)
    copy_out(plan, &frame, td_compiler_signature(executor->compiler)->output_count, batch, i);
  return_workspace(executor, space);
  return ok;
}

/* Falls at once and rises slowly, since noise only ever makes a run longer. */
static void note_time(td_compiled *compiled, uint64_t each_ns) {
  uint64_t typical = atomic_load_explicit(&compiled->typical_ns, memory_order_relaxed);
  atomic_store_explicit(&compiled->typical_ns,
                        typical ? td_min(each_ns + 1, typical + typical / 4 + 1) : each_ns + 1,
                        memory_order_relaxed);
}

static bool run_timed(td_executor *executor, td_compiled *compiled, td_request *batch, size_t count,
                      const td_run_options *options) {
  td_error err;
  uint64_t start_ns = td_now_ns();
  bool ok = run_together(executor, compiled, batch, count, options, &err);
  uint64_t elapsed_ns = td_now_ns() - start_ns;
  if (ok) {
    note_time(compiled, elapsed_ns / count);
    if (!options && !compiled->has_served)
      compiled->has_served = true;
  } else {
    if (err.location.line)
      td_compiler_locate(executor->compiler, &err);
    batch->error = err;
  }
  for (size_t i = 0; i < count; i++, batch = batch->engine_state.next) {
    batch->compute_ns = elapsed_ns;
    batch->batch_size = count;
    batch->batch_index = i;
  }
  return ok;
}

void td_execute(td_executor *executor, td_compiled *compiled, td_request *batch, size_t count,
                const td_run_options *options) {
  if (run_timed(executor, compiled, batch, count, options) || count == 1)
    return;
  for (size_t i = 0; i < count; i++, batch = batch->engine_state.next)
    run_timed(executor, compiled, batch, 1, options);
}
