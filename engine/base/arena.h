/* Many small allocations that are freed together. One thread uses an arena at a time. */
#ifndef TD_BASE_ARENA_H
#define TD_BASE_ARENA_H

#include "engine/base/common.h"
#include "engine/base/weight.h"

/* A zeroed struct is an empty arena. */
typedef struct {
  struct td_arena_chunk *chunks;
  struct td_arena_hold *holds;
  struct td_arena_weight *weights;
  char *free;
  size_t room, total;
} td_arena;

/* Lets an empty arena use this memory first, until it is freed. It must be aligned for any type. */
static inline void td_arena_lend(td_arena *arena, char *memory, size_t size) {
  arena->free = memory;
  arena->room = size;
}

/* count * size zeroed bytes, aligned for any type and counted against the memory budget. */
void *td_arena_alloc(td_arena *arena, size_t count, size_t size, td_error *err);
#define TD_NEW(arena, type, count, err) ((type *)td_arena_alloc(arena, count, sizeof(type), err))

/* A copy with a zero byte after it, so that it also serves for text. */
void *td_arena_copy(td_arena *arena, const void *bytes, size_t size, td_error *err);

/* Text as printf would write it. */
char *td_arena_format(td_arena *arena, td_error *err, const char *format, ...) TD_PRINTF(3, 4);

/* Keeps a reference to blob until the arena is freed. */
TD_NODISCARD bool td_arena_hold(td_arena *arena, td_blob *blob, td_error *err);

/* Finds what freeing several arenas would give back: add up the tally of each, and then end it for
 * each. A blob counts with the last of its holders. Only one thread at a time may tally a blob. */
size_t td_arena_tally(const td_arena *arena);
void td_arena_end_tally(const td_arena *arena);

/* A weight around bytes, which lives at least until the arena is freed. */
td_weight *td_arena_add_weight(td_arena *arena, td_blob *bytes, td_error *err);

/* Frees everything and leaves the arena empty. */
void td_arena_free(td_arena *arena);

/* A growing array in an arena. A zeroed struct is an empty list. TD_PUSH yields whether it
 * worked; it evaluates list more than once, and may move the items. */
#define TD_LIST(type)       \
  struct {                  \
    type *items;            \
    size_t count, capacity; \
  }
#define TD_PUSH(arena, list, item, err)                                   \
  (td_arena_grow(arena, &(list)->items, (list)->count, &(list)->capacity, \
                 sizeof(__typeof__(*(list)->items)), err) &&              \
   ((list)->items[(list)->count] = (item), ++(list)->count))

/* Makes room for one more item in the array that *items_pointer points to. */
TD_NODISCARD bool td_arena_grow(td_arena *arena, void *items_pointer, size_t count,
                                size_t *capacity, size_t item_size, td_error *err);

#endif
