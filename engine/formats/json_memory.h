/* An allocator for cJSON, which has one for the whole process. So only a program installs it, never
 * the library. Each thread has its own state. */
#ifndef TD_FORMATS_JSON_MEMORY_H
#define TD_FORMATS_JSON_MEMORY_H

#include "engine/base/arena.h"

/* Call it before any other use of cJSON. */
void td_json_install_allocator(void);

/* cJSON silently leaves out a member that it cannot allocate. This tells whether that has happened
 * since it was last called, so that a document needs one check and not one for every member. */
bool td_json_was_cut_short(void);

/* Between these two, cJSON allocates in the arena, which is quicker and counts against the budget.
 * What it makes there must not be deleted. A failed allocation fills *err. Without the allocator,
 * the first does nothing and returns false. */
bool td_json_begin_arena(td_arena *arena, td_error *err);
void td_json_end_arena(void);

#endif
