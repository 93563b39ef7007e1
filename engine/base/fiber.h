/* A stack of its own for a function, so that it can pause at any depth and go on later, on any
 * thread. One thread uses a fiber at a time.
 *
 * Code that may pause must not hold a mutex, nor the address of a thread-local variable. */
#ifndef TD_BASE_FIBER_H
#define TD_BASE_FIBER_H

#include <stdbool.h>

typedef struct td_fiber td_fiber;

/* NULL if the system has no room. Only the pages that get used take memory. */
td_fiber *td_fiber_create(void);

/* The fiber must not be paused. Accepts NULL. */
void td_fiber_destroy(td_fiber *fiber);

/* These two run the function until it pauses or returns, and give whether it returned. The fiber
 * may then start another. */
bool td_fiber_start(td_fiber *fiber, void (*function)(void *argument), void *argument);
bool td_fiber_resume(td_fiber *fiber);

/* Call it from the function that the fiber runs. */
void td_fiber_pause(td_fiber *fiber);

#endif
