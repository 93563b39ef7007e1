/* Groups a routine's items into tasks that are large enough to be worth a thread. */
#include "engine/graph/routines/batch.h"

#include "engine/base/error.h"

enum { TASK_COST = 1 << 16 };

typedef struct {
  const td_routine_call *call;
  td_item_fn *run;
  const void *context;
  size_t count, items_per_task;
} batch;

static void run_task(void *context, size_t task, size_t thread_index) {
  const batch *work = context;
  if (td_has_passed(work->call->deadline))
    return;
  size_t first = task * work->items_per_task;
  for (size_t item = first; item < td_min(first + work->items_per_task, work->count); item++)
    work->run(work->call, work->context, item, thread_index);
}

bool td_for_each_item(const td_routine_call *call, size_t count, size_t cost, td_item_fn *run,
                      const void *context, td_error *err) {
  batch work = {call, run, context, count, TASK_COST / td_max(cost, 1) + 1};
  td_pool_for(call->pool, td_divide_up(count, work.items_per_task), run_task, &work);
  return !td_has_passed(call->deadline) ||
         td_fail(err, TD_TIMEOUT, "the deadline passed during %s", call->node->routine->name);
}
