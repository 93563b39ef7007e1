#include "engine/runtime/plan.h"

#include "engine/base/deadline.h"
#include "engine/base/error.h"
#include "engine/base/subnormals.h"
#include "engine/runtime/step_reports.h"

bool td_fail_past_deadline(td_location location, td_error *err) {
  td_fail_over(err, TD_SETTING_DEADLINE, TD_TIMEOUT, "the request ran past its deadline");
  err->location = location;
  return false;
}

bool td_check_deadline(const td_frame *frame, td_error *err) {
  td_pool_yield();
  return !td_has_passed(frame->deadline) || td_fail_past_deadline((td_location){0}, err);
}

typedef struct {
  td_task_fn *task;
  void *context;
  bool flushes_subnormals;
  const td_deadline *deadline; /* NULL if the step is too short to look at it */
  size_t check_mask; /* the tasks that look at it have none of these bits in their index */
  atomic_bool is_late;
} step_tasks;

static void run_task(void *context, size_t index, size_t thread_index) {
  step_tasks *tasks = context;
  if (atomic_load_explicit(&tasks->is_late, memory_order_relaxed))
    return;
  if (!(index & tasks->check_mask) && td_has_passed(tasks->deadline)) {
    tasks->is_late = true;
  } else if (tasks->flushes_subnormals) {
    /* Each task sets the mode, since any thread may run it, between other steps' tasks. */
    td_float_mode mode = td_flush_subnormals();
    tasks->task(tasks->context, index, thread_index);
    td_restore_float_mode(mode);
  } else {
    tasks->task(tasks->context, index, thread_index);
  }
}

bool td_run_tasks(const td_step *step, const td_frame *frame, size_t count, td_task_fn *task,
                  void *context, td_error *err) {
  step_tasks tasks = {
      .task = task, .context = context, .flushes_subnormals = step->flushes_subnormals};
  double checks = td_step_cost_ns(step) * (double)frame->requests / TD_NS_PER_CLOCK_CHECK;
  if (checks >= 1) {
    tasks.deadline = frame->deadline;
    while ((double)(tasks.check_mask + 1) * checks < (double)count)
      tasks.check_mask = 2 * tasks.check_mask + 1;
  }
  td_pool_for(td_pool_for_step(step, frame), count, run_task, &tasks);
  return !tasks.is_late || td_fail_past_deadline((td_location){0}, err);
}

bool td_run_step(const td_step *step, const td_frame *frame, td_error *err) {
  if (step->run(step, frame, err))
    return true;
  if (!err->location.line)
    err->location = step->origin.location;
  /* Routines and the reference evaluator report a timeout in their own words, since they do not
   * know that the deadline is a request's. */
  if (err->status == TD_TIMEOUT)
    return td_fail_past_deadline(err->location, err);
  return false;
}

bool td_plan_run(const td_plan *plan, const td_frame *frame, const td_run_options *options,
                 td_error *err) {
  if (options && options->on_step)
    return td_run_and_report(plan, frame, options, err);
  if (!td_check_deadline(frame, err))
    return false;
  double unchecked_ns = 0;
  for (size_t i = 0; i < plan->steps.count; i++) {
    const td_step *step = plan->steps.items[i];
    if (unchecked_ns >= TD_NS_PER_CLOCK_CHECK) {
      unchecked_ns = 0;
      if (!td_check_deadline(frame, err))
        return false;
    }
    if (!td_run_step(step, frame, err))
      return false;
    unchecked_ns += 100 + td_step_cost_ns(step) * (double)frame->requests;
  }
  return true;
}

/* Saturates, so that an absurd plan fails at its allocation. */
static size_t add_part(size_t total, size_t count, size_t size) {
  size_t part;
  if (__builtin_mul_overflow(count, size, &part) || part > SIZE_MAX / 4 || total > SIZE_MAX / 4)
    return SIZE_MAX / 2;
  return total + td_round_up(part, TD_ALIGNMENT);
}

size_t td_frame_size_without_outputs(const td_plan *plan, size_t requests, const td_pool *pool) {
  size_t size = add_part(0, td_pool_threads(pool), plan->scratch_size);
  size = add_part(size, requests, plan->arena_size);
  size = add_part(size, plan->parameter_count + plan->result_count, sizeof(void *));
  for (size_t i = 0; i < plan->parameter_count; i++)
    size = add_part(size, requests, plan->parameters[i].buffer->life.size);
  return size;
}

size_t td_frame_size(const td_plan *plan, size_t requests, const td_pool *pool) {
  size_t size = td_frame_size_without_outputs(plan, requests, pool);
  for (size_t i = 0; plan->outputs && i < plan->result_count; i++)
    size = add_part(size, requests, plan->outputs[i] ? plan->outputs[i]->life.size : 0);
  return size;
}

td_frame td_frame_in(void *memory, const td_plan *plan, size_t requests, td_pool *pool) {
  char *start = memory;
  td_frame frame = {
      .requests = requests, .scratch = start, .scratch_stride = plan->scratch_size, .pool = pool};
  size_t used = add_part(0, td_pool_threads(pool), plan->scratch_size);
  frame.arena = start + used;
  used = add_part(used, requests, plan->arena_size);
  void **parameters = (void **)(start + used);
  used = add_part(used, plan->parameter_count + plan->result_count, sizeof(void *));
  for (size_t i = 0; i < plan->parameter_count; i++) {
    parameters[i] = start + used;
    used = add_part(used, requests, plan->parameters[i].buffer->life.size);
  }
  for (size_t i = 0; plan->outputs && i < plan->result_count; i++) {
    parameters[plan->parameter_count + i] = start + used;
    used = add_part(used, requests, plan->outputs[i] ? plan->outputs[i]->life.size : 0);
  }
  frame.parameters = parameters;
  return frame;
}
