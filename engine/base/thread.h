/* What the engine's own threads have in common. */
#ifndef TD_BASE_THREAD_H
#define TD_BASE_THREAD_H

#include <pthread.h>

#include "engine/tensord.h"

/* The thread takes no signals, since those belong to the program's own threads. */
TD_NODISCARD bool td_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument,
                                  td_error *err);

/* As pthread_cond_wait, but no later than a time on the td_now_ns clock. */
void td_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t time_ns);

#endif
