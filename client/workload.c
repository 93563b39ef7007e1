/* The load generator: its threads start together, and take frames from one shared count. */
#include "client/workload.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#include "engine/base/error.h"

typedef struct {
  const td_perf_workload *workload;
  td_measurement *result;
  pthread_mutex_t lock;
  pthread_cond_t all_ready;
  size_t threads_ready, frames_taken;
  uint64_t start_ns; /* 0 until every thread is ready */
  td_error error;    /* the first one */
} shared_run;

typedef struct {
  pthread_t thread;
  shared_run *run;
  td_runner runner;
} sender;

/* Callers of the next four functions, and of record_frame, hold run->lock. */

static bool has_failed(const shared_run *run) {
  return run->error.status != TD_OK;
}

static void fail(shared_run *run, const td_error *err) {
  if (!has_failed(run))
    run->error = *err;
  pthread_cond_broadcast(&run->all_ready);
}

static void wait_for_the_others(shared_run *run) {
  if (++run->threads_ready == run->workload->threads) {
    run->start_ns = td_now_ns();
    pthread_cond_broadcast(&run->all_ready);
  }
  while (!run->start_ns && !has_failed(run))
    pthread_cond_wait(&run->all_ready, &run->lock);
}

/* Sets *due_ns to 0 for a frame that is due at once. */
static bool take_frame(shared_run *run, uint64_t *due_ns) {
  const td_perf_workload *workload = run->workload;
  size_t frame = run->frames_taken++;
  uint64_t offset_ns = workload->rate > 0
                           ? (uint64_t)fmin((double)frame / workload->rate * 1e9, 1e18)
                           : td_now_ns() - run->start_ns;
  *due_ns = workload->rate > 0 ? run->start_ns + offset_ns : 0;
  bool is_over = workload->duration_ns ? frame > 0 && offset_ns >= workload->duration_ns
                                       : frame >= workload->frame_count;
  return !is_over && !has_failed(run);
}

static void sleep_until(uint64_t moment_ns) {
  struct timespec moment = {(time_t)(moment_ns / 1000000000), (long)(moment_ns % 1000000000)};
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &moment, NULL) == EINTR)
    continue;
}

static void record_frame(shared_run *run, uint64_t start_ns, uint64_t end_ns) {
  td_measurement *result = run->result;
  td_latency_add(&result->latency, end_ns - start_ns);
  result->run_ns = td_max(result->run_ns, end_ns - run->start_ns);
  if (run->workload->on_frame)
    run->workload->on_frame(run->workload->context, end_ns - start_ns, result->run_ns);
}

static void *send_frames(void *argument) {
  sender *self = argument;
  shared_run *run = self->run;
  td_error err;
  prctl(PR_SET_TIMERSLACK, 1); /* oversleeping would count as the model's latency */
  bool ok = td_runner_start(&self->runner, &err) &&
            (!run->workload->warms_up || td_runner_run(&self->runner, false, &err));
  pthread_mutex_lock(&run->lock);
  if (ok)
    wait_for_the_others(run);
  for (uint64_t due_ns; ok && take_frame(run, &due_ns);) {
    pthread_mutex_unlock(&run->lock);
    if (due_ns)
      sleep_until(due_ns);
    uint64_t start_ns = due_ns ? due_ns : td_now_ns();
    ok = td_runner_run(&self->runner, false, &err);
    uint64_t end_ns = td_now_ns();
    pthread_mutex_lock(&run->lock);
    if (ok)
      record_frame(run, start_ns, end_ns);
  }
  if (!ok)
    fail(run, &err);
  pthread_mutex_unlock(&run->lock);
  td_runner_stop(&self->runner);
  return NULL;
}

bool td_perf_workload_run(const td_perf_workload *workload, const td_opened_model *model,
                          const td_tensor *inputs, td_measurement *result, td_error *err) {
  *result = (td_measurement){.workload = *workload};
  shared_run run = {workload, result, PTHREAD_MUTEX_INITIALIZER,
                    .all_ready = PTHREAD_COND_INITIALIZER};
  sender *senders = calloc(workload->threads, sizeof *senders);
  if (!senders)
    return td_out_of_memory(err);
  size_t started = 0;
  for (; started < workload->threads; started++) {
    sender *s = &senders[started];
    *s = (sender){.run = &run, .runner = {model, inputs, .shares_batches = workload->threads > 1}};
    if (pthread_create(&s->thread, NULL, send_frames, s) != 0)
      break;
  }
  if (started < workload->threads) {
    td_error_set(err, TD_NO_MEMORY, (td_location){0}, "cannot start %zu threads",
                 workload->threads);
    pthread_mutex_lock(&run.lock);
    fail(&run, err);
    pthread_mutex_unlock(&run.lock);
  }
  for (size_t i = 0; i < started; i++)
    pthread_join(senders[i].thread, NULL);
  free(senders);
  *err = run.error;
  return !has_failed(&run);
}
