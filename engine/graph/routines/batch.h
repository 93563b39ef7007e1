/* Running a routine's independent items, such as rows or matrices, on the threads of its pool. */
#ifndef TD_GRAPH_ROUTINES_BATCH_H
#define TD_GRAPH_ROUTINES_BATCH_H

#include "engine/base/deadline.h"
#include "engine/graph/graph.h"

typedef void td_item_fn(const td_routine_call *call, const void *context, size_t item,
                        size_t thread_index);

/* cost is roughly the operations in one item. It decides whether threads are worth waking, and how
 * often the deadline is looked at. */
TD_NODISCARD bool td_for_each_item(const td_routine_call *call, size_t count, size_t cost,
                                   td_item_fn *run, const void *context, td_error *err);

/* Call it in each iteration of a long loop in an item; it reads the clock only now and then. If it
 * is true, the item may stop where it is, since td_for_each_item will fail. */
static inline bool td_should_give_up(const td_routine_call *call, size_t iteration) {
  if (iteration % 256 != 255)
    return false;
  td_pool_yield();
  return td_has_passed(call->deadline);
}

#endif
