/* Memory whose size comes from a file or a request, and so counts against the budget.
 * Callable from any thread. */
#ifndef TD_BASE_MEMORY_H
#define TD_BASE_MEMORY_H

#include "engine/tensord.h"

enum { TD_ALIGNMENT = 64 };

/* Uninitialised and aligned to TD_ALIGNMENT. A size of 0 is fine. Large allocations are mapped,
 * so that freeing them gives the memory back to the system. td_memory_free accepts NULL. */
void *td_memory_alloc(size_t size, td_error *err);
void td_memory_free(void *memory);

/* The same for a run's output. It pays first from *credit, which the caller has charged to the
 * budget before. Fresh pages can cost more than computing what goes in them, so a few large outputs
 * are kept once they are freed, for the next. As with malloc's spare memory, the budget does not
 * count those; they take at most 1/64 of its size, until td_memory_drop_spares. */
void *td_memory_alloc_output(size_t size, size_t *credit, td_error *err);
void td_memory_drop_spares(void);

/* Gives the end of a large allocation back to the system and to the budget, and keeps at least the
 * first size bytes. */
void td_memory_shrink(void *memory, size_t size);

/* Gives the whole pages in a part of any private memory back to the system. They turn to zeros. */
void td_memory_discard(void *start, size_t size);

#endif
