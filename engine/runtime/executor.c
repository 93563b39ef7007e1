#include "engine/runtime/executor.h"

#include <stdalign.h>
#include <string.h>

#include "engine/base/error.h"

/* The memory of one run, in which its frame is laid out. */
typedef struct td_workspace {
  struct td_workspace *next;
  size_t size;
  alignas(TD_ALIGNMENT) char memory[];
} td_workspace;

void td_executor_init(td_executor *executor, td_pool *pool, const td_bound_program *program) {
  *executor = (td_executor){.pool = pool, .program = program, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void td_executor_free(td_executor *executor) {
  while (executor->idle) {
    td_workspace *space = executor->idle;
    executor->idle = space->next;
    td_memory_free(space);
  }
}

/* ---- Workspaces ------------------------------------------------------------------------------ */

static td_workspace *take_workspace(td_executor *executor, const td_compiled *compiled,
                                    size_t count, td_error *err) {
  pthread_mutex_lock(&executor->lock);
  td_workspace *space = executor->idle;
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

static void return_workspace(td_executor *executor, td_workspace *space) {
  pthread_mutex_lock(&executor->lock);
  space->next = executor->idle;
  executor->idle = space;
  pthread_mutex_unlock(&executor->lock);
}

/* ---- Batches --------------------------------------------------------------------------------- */

/* Also gives the frame the earliest of its requests' deadlines. */
static void copy_in(const td_plan *plan, td_frame *frame, const td_request *request, size_t index) {
  for (size_t i = 0; i < plan->parameter_count; i++) {
    const td_slot *slot = &plan->parameters[i];
    td_copy_normalised(slot->type.dtype, td_slot_address(frame, slot, index),
                       request->inputs[i].data, td_type_elements(&slot->type));
  }
  if (request->deadline_ns && (!frame->deadline_ns || request->deadline_ns < frame->deadline_ns))
    frame->deadline_ns = request->deadline_ns;
}

/* from is a tensor of the type whole, of which `to` is the start along one axis. */
static void copy_start_of_axis(const td_tensor *to, const char *from, const td_type *whole,
                               int axis) {
  size_t size = td_type_bytes(&to->type);
  if (size == 0)
    return;
  size_t rows = 1;
  for (int outer = 0; outer < axis; outer++)
    rows *= (size_t)whole->dims[outer];
  size_t to_row = size / rows;
  size_t from_row = td_type_bytes(whole) / rows;
  for (size_t row = 0; row < rows; row++)
    memcpy((char *)to->data + row * to_row, from + row * from_row, to_row);
}

/* The plan's results are the outputs, and then the cuts that td_program_lower describes. */
static void copy_out(const td_plan *plan, const td_frame *frame, size_t output_count,
                     td_request *request, size_t index) {
  request->error.status = TD_OK;
  size_t next_cut = output_count;
  for (size_t i = 0; i < output_count; i++) {
    const td_slot *slot = &plan->results[i];
    td_type type = slot->type;
    int axis = 0;
    td_output_cut cut = {.output = -1};
    if (next_cut < plan->result_count)
      memcpy(&cut, td_slot_address(frame, &plan->results[next_cut], index), sizeof cut);
    if (cut.output == (int64_t)i) {
      axis = (int)cut.axis;
      type.dims[axis] = (int64_t)td_min((size_t)cut.length, (size_t)type.dims[axis]);
      next_cut++;
    }
    if (!td_tensor_alloc(&request->outputs[i], &type, &request->error)) {
      while (i > 0)
        td_tensor_free(&request->outputs[--i]);
      return;
    }
    copy_start_of_axis(&request->outputs[i], td_slot_address(frame, slot, index), &slot->type,
                       axis);
  }
}

static bool run_together(td_executor *executor, const td_compiled *compiled, td_request *batch,
                         size_t count, const td_run_options *options, td_error *err) {
  const td_plan *plan = compiled->plan;
  td_workspace *space = take_workspace(executor, compiled, count, err);
  if (!space)
    return false;
  td_frame frame = td_frame_in(space->memory, plan, count, executor->pool);
  td_request *request = batch;
  for (size_t i = 0; i < count; i++, request = request->engine_state.next)
    copy_in(plan, &frame, request, i);
  bool ok = td_plan_run(plan, &frame, options, err);
  for (size_t i = 0; ok && i < count; i++, batch = batch->engine_state.next)
    copy_out(plan, &frame, executor->program->signature.output_count, batch, i);
  return_workspace(executor, space);
  return ok;
}

/* The typical time falls to a shorter measurement at once, but rises by at most a quarter, since
 * noise only ever makes a run longer. It never becomes 0, which means "not measured". */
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
      td_error_in_file(&err, executor->program->file_name);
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
