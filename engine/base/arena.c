/* A bump allocator over a list of chunks, which grow with the arena up to a bound. */
#include "engine/base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/error.h"

/* The smallest is one that malloc keeps in its cache for each thread. */
enum { SMALLEST_CHUNK = 896, LARGEST_CHUNK = 256 << 10 };

struct td_arena_chunk {
  struct td_arena_chunk *next;
  alignas(max_align_t) char bytes[];
};

struct td_arena_hold {
  struct td_arena_hold *next;
  td_blob *blob;
};

struct td_arena_weight {
  struct td_arena_weight *next;
  td_weight *weight;
};

static char *add_chunk(td_arena *arena, size_t size, td_error *err) {
  struct td_arena_chunk *chunk = td_memory_alloc(sizeof *chunk + size, err);
  if (!chunk)
    return NULL;
  chunk->next = arena->chunks;
  arena->chunks = chunk;
  arena->total += size;
  return chunk->bytes;
}

static char *take(td_arena *arena, size_t size, td_error *err) {
  if (size > arena->room) {
    size_t chunk_size = td_min(td_max(arena->total, SMALLEST_CHUNK), LARGEST_CHUNK);
    if (size > chunk_size / 2)
      return add_chunk(arena, size, err); /* on its own, so that the open chunk is not wasted */
    char *chunk = add_chunk(arena, chunk_size, err);
    if (!chunk)
      return NULL;
    arena->free = chunk;
    arena->room = chunk_size;
  }
  char *memory = arena->free;
  arena->free += size;
  arena->room -= size;
  return memory;
}

void *td_arena_alloc(td_arena *arena, size_t count, size_t size, td_error *err) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
    td_out_of_memory(err);
    return NULL;
  }
  char *memory = take(arena, td_round_up(td_max(bytes, 1), alignof(max_align_t)), err);
  return memory ? memset(memory, 0, bytes) : NULL;
}

void *td_arena_copy(td_arena *arena, const void *bytes, size_t size, td_error *err) {
  void *copy = td_arena_alloc(arena, size + 1, 1, err);
  return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *td_arena_format(td_arena *arena, td_error *err, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *text = td_arena_alloc(arena, size, 1, err);
  if (text) {
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
  }
  return text;
}

bool td_arena_hold(td_arena *arena, td_blob *blob, td_error *err) {
  struct td_arena_hold *hold = TD_NEW(arena, struct td_arena_hold, 1, err);
  if (!hold)
    return false;
  *hold = (struct td_arena_hold){arena->holds, td_blob_retain(blob)};
  arena->holds = hold;
  return true;
}

size_t td_arena_tally(const td_arena *arena) {
  size_t bytes = arena->total;
  for (const struct td_arena_hold *hold = arena->holds; hold; hold = hold->next)
    if (++hold->blob->tally == hold->blob->references)
      bytes += hold->blob->size;
  return bytes;
}

void td_arena_end_tally(const td_arena *arena) {
  for (const struct td_arena_hold *hold = arena->holds; hold; hold = hold->next)
    hold->blob->tally = 0;
}

td_weight *td_arena_add_weight(td_arena *arena, td_blob *bytes, td_error *err) {
  struct td_arena_weight *added = TD_NEW(arena, struct td_arena_weight, 1, err);
  if (!added)
    return NULL;
  *added = (struct td_arena_weight){arena->weights, td_weight_create(bytes, err)};
  arena->weights = added;
  return added->weight;
}

void td_arena_free(td_arena *arena) {
  /* Copied first, because the arena may itself live in one of its chunks. */
  td_arena old = *arena;
  *arena = (td_arena){0};
  for (struct td_arena_hold *hold = old.holds; hold; hold = hold->next)
    td_blob_release(hold->blob);
  for (struct td_arena_weight *added = old.weights; added; added = added->next)
    td_weight_release(added->weight);
  while (old.chunks) {
    struct td_arena_chunk *chunk = old.chunks;
    old.chunks = chunk->next;
    td_memory_free(chunk);
  }
}

bool td_arena_grow(td_arena *arena, void *items_pointer, size_t count, size_t *capacity,
                   size_t item_size, td_error *err) {
  if (count < *capacity)
    return true;
  size_t wanted = td_max(2 * count, 4);
  void *grown = td_arena_alloc(arena, wanted, item_size, err);
  if (!grown)
    return false;
  void *items;
  memcpy(&items, items_pointer, sizeof items);
  if (count)
    memcpy(grown, items, count * item_size);
  memcpy(items_pointer, &grown, sizeof grown);
  *capacity = wanted;
  return true;
}
