/* The keys for which a model has lately answered. They are kept apart from its plans, which may be
 * evicted at any time. Callable from any thread. */
#ifndef TD_RUNTIME_RECENT_KEYS_H
#define TD_RUNTIME_RECENT_KEYS_H

#include <pthread.h>

#include "engine/runtime/compiled.h"

typedef struct {
  const td_plan_key_layout *layout;
  size_t capacity;
  _Atomic uint64_t version;               /* rises whenever another key becomes the latest */
  pthread_mutex_t lock;                   /* guards the rest */
  td_tensor *keys[TD_MOST_RECENT_INPUTS]; /* the latest first */
  size_t count;
} td_recent_keys;

/* Borrows the program, and room in arena. */
TD_NODISCARD bool td_recent_keys_init(td_recent_keys *recent, const td_bound_program *program,
                                      td_arena *arena, td_error *err);

void td_recent_keys_note(td_recent_keys *recent, td_compiled *compiled);

/* As td_model_recent_inputs. */
TD_NODISCARD bool td_recent_keys_visit(td_recent_keys *recent, td_inputs_visitor *visit,
                                       void *context, td_error *err);

#endif
