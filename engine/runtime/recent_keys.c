#include "engine/runtime/recent_keys.h"

#include <string.h>

bool td_recent_keys_init(td_recent_keys *recent, const td_bound_program *program, td_arena *arena,
                         td_error *err) {
  *recent = (td_recent_keys){.layout = &program->key_layout,
                             .capacity = program->is_static ? 1 : TD_MOST_RECENT_INPUTS,
                             .version = 1,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
  for (size_t i = 0; i < recent->capacity; i++) {
    recent->keys[i] = td_arena_alloc(arena, td_plan_key_size(recent->layout), 1, err);
    if (!recent->keys[i])
      return false;
  }
  return true;
}

/* Where the key is, or else the place that it is to take. */
static size_t find_place(td_recent_keys *recent, const td_tensor *key) {
  for (size_t i = 0; i < recent->count; i++)
    if (td_plan_keys_equal(recent->layout, recent->keys[i], key))
      return i;
  recent->count = td_min(recent->count + 1, recent->capacity);
  return recent->count - 1;
}

void td_recent_keys_note(td_recent_keys *recent, td_compiled *compiled) {
  if (compiled->recent_version == recent->version) /* it is the latest already */
    return;
  pthread_mutex_lock(&recent->lock);
  size_t place = find_place(recent, compiled->key);
  td_tensor *latest = recent->keys[place];
  td_plan_key_copy(recent->layout, compiled->key, latest);
  memmove(recent->keys + 1, recent->keys, place * sizeof(td_tensor *));
  recent->keys[0] = latest;
  compiled->recent_version = ++recent->version;
  pthread_mutex_unlock(&recent->lock);
}

/* It visits copies, so that runs never wait for the visitor. */
bool td_recent_keys_visit(td_recent_keys *recent, td_inputs_visitor *visit, void *context,
                          td_error *err) {
  size_t stride = td_round_up(td_plan_key_size(recent->layout), TD_ALIGNMENT);
  char *copies = td_memory_alloc(recent->capacity * stride, err);
  if (!copies)
    return false;
  pthread_mutex_lock(&recent->lock);
  size_t count = recent->count;
  for (size_t i = 0; i < count; i++)
    td_plan_key_copy(recent->layout, recent->keys[i], (td_tensor *)(copies + i * stride));
  pthread_mutex_unlock(&recent->lock);
  for (size_t i = 0; i < count; i++)
    visit(context, (td_tensor *)(copies + i * stride));
  td_memory_free(copies);
  return true;
}
