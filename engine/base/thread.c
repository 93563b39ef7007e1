#include "engine/base/thread.h"

#include <signal.h>
#include <string.h>

#include "engine/base/error.h"

bool td_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument,
                     td_error *err) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  int failure = pthread_create(thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return !failure || td_fail(err, TD_NO_MEMORY, "cannot start a thread: %s", strerror(failure));
}

void td_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t time_ns) {
  struct timespec time = {(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
  pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &time);
}
