/* Filling memory with a pattern of any size, by a few large copies. */
#ifndef TD_BASE_FILL_H
#define TD_BASE_FILL_H

#include <stddef.h>

/* Fills `size` bytes with copies of their first `period`. */
void td_repeat_start(void *bytes, size_t period, size_t size);

/* Sets count elements to one. */
void td_fill_elements(void *to, size_t count, const void *element, size_t size);

#endif
