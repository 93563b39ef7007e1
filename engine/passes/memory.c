/* Simulates a run with a best-fit allocator, and records the offsets that it hands out. */
#include "engine/passes/memory.h"

#include <stdlib.h>

#include "engine/base/arena.h"
#include "engine/base/error.h"

/* Further holes are forgotten, which wastes memory but keeps planning linear. */
enum { MAX_HOLES = 256 };

typedef struct {
  size_t start, end;
} hole;

typedef struct {
  hole holes[MAX_HOLES];
  size_t hole_count;
  size_t size;
} heap;

static size_t padded_size(const td_lifetime *lifetime) {
  return td_round_up(lifetime->size, TD_ALIGNMENT);
}

static hole remove_hole(heap *memory, size_t index) {
  hole removed = memory->holes[index];
  memory->holes[index] = memory->holes[--memory->hole_count];
  return removed;
}

static void give_back(heap *memory, hole freed) {
  for (size_t i = memory->hole_count; i-- > 0;)
    if (memory->holes[i].end == freed.start)
      freed.start = remove_hole(memory, i).start;
    else if (memory->holes[i].start == freed.end)
      freed.end = remove_hole(memory, i).end;
  if (freed.start < freed.end && memory->hole_count < MAX_HOLES)
    memory->holes[memory->hole_count++] = freed;
}

/* The smallest hole that fits; else the one at the end, which can grow; else hole_count. */
static size_t choose_hole(const heap *memory, size_t size) {
  size_t best = memory->hole_count;
  size_t at_end = memory->hole_count;
  size_t best_room = SIZE_MAX;
  for (size_t i = 0; i < memory->hole_count; i++) {
    size_t room = memory->holes[i].end - memory->holes[i].start;
    if (room >= size && room < best_room) {
      best = i;
      best_room = room;
    }
    if (memory->holes[i].end == memory->size)
      at_end = i;
  }
  return best < memory->hole_count ? best : at_end;
}

static size_t take(heap *memory, size_t size) {
  size_t index = choose_hole(memory, size);
  hole found =
      index < memory->hole_count ? remove_hole(memory, index) : (hole){memory->size, memory->size};
  memory->size = td_max(memory->size, found.start + size);
  if (found.start + size < found.end)
    give_back(memory, (hole){found.start + size, found.end});
  return found.start;
}

/* Ties are broken by position, so that a plan does not depend on the C library's qsort. */
static int by_last_step(const void *left, const void *right) {
  td_lifetime *const *a = *(td_lifetime *const *const *)left;
  td_lifetime *const *b = *(td_lifetime *const *const *)right;
  if ((*a)->last != (*b)->last)
    return (*a)->last < (*b)->last ? -1 : 1;
  return (a > b) - (a < b);
}

bool td_plan_memory(td_lifetime *const *lifetimes, size_t count, size_t *arena_size,
                    td_error *err) {
  td_lifetime *const **by_end = td_memory_alloc(count * sizeof *by_end, err);
  if (!by_end)
    return false;
  for (size_t i = 0; i < count; i++)
    by_end[i] = &lifetimes[i];
  qsort(by_end, count, sizeof *by_end, by_last_step);

  heap memory = {0};
  size_t ended = 0;
  for (size_t i = 0; i < count && memory.size <= td_memory_budget(); i++) {
    for (; (*by_end[ended])->last < lifetimes[i]->first; ended++) {
      const td_lifetime *dead = *by_end[ended];
      give_back(&memory, (hole){dead->offset, dead->offset + padded_size(dead)});
    }
    lifetimes[i]->offset = take(&memory, padded_size(lifetimes[i]));
  }
  td_memory_free(by_end);
  *arena_size = memory.size;
  if (memory.size > td_memory_budget())
    return td_fail_over(err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY,
                        "running this needs over %zu bytes, but the memory budget is %zu",
                        memory.size, td_memory_budget());
  return true;
}
