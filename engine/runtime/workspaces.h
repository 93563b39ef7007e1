/* The memory of a model's runs. It is kept from one run to the next, until the budget needs it or
 * it has lain idle for a few seconds. Callable from any thread. */
#ifndef TD_RUNTIME_WORKSPACES_H
#define TD_RUNTIME_WORKSPACES_H

#include <pthread.h>
#include <stdalign.h>

#include "engine/base/budget.h"
#include "engine/base/memory.h"

typedef struct td_workspace {
  TAILQ_ENTRY(td_workspace) link;
  uint64_t used_ns;
  size_t size;
  alignas(TD_ALIGNMENT) char memory[];
} td_workspace;

typedef struct {
  td_cache cache;
  pthread_mutex_t lock;
  TAILQ_HEAD(td_workspace_list, td_workspace) idle; /* least recently used first */
} td_workspaces;

/* The struct must not move until it is freed, by when all its workspaces must have come back. */
void td_workspaces_init(td_workspaces *spaces);
void td_workspaces_free(td_workspaces *spaces);

/* One of at least `needed` bytes. If it has to be made, it gets `wanted` where they are free. */
td_workspace *td_workspaces_take(td_workspaces *spaces, size_t needed, size_t wanted,
                                 td_error *err);
void td_workspaces_give_back(td_workspaces *spaces, td_workspace *space);

#endif
