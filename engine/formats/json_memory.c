#include "engine/formats/json_memory.h"

#include <cJSON.h>
#include <stdlib.h>

static bool is_installed;

static _Thread_local struct {
  td_arena *arena; /* NULL for the heap */
  td_error *err;
  bool was_cut_short;
} state;

static void *allocate(size_t size) {
  if (state.arena)
    return td_arena_alloc(state.arena, size, 1, state.err);
  void *memory = malloc(size);
  state.was_cut_short |= !memory;
  return memory;
}

static void release(void *memory) {
  if (!state.arena)
    free(memory);
}

void td_json_install_allocator(void) {
  cJSON_InitHooks(&(cJSON_Hooks){allocate, release});
  is_installed = true;
}

bool td_json_was_cut_short(void) {
  bool was_cut_short = state.was_cut_short;
  state.was_cut_short = false;
  return was_cut_short;
}

bool td_json_begin_arena(td_arena *arena, td_error *err) {
  state.arena = arena;
  state.err = err;
  return is_installed;
}

void td_json_end_arena(void) {
  state.arena = NULL;
}
