#include "model_store/worker.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "engine/base/error.h"
#include "engine/base/thread.h"

/* After trimming the heap, a worker waits this many times as long before it does so again. */
enum { TRIM_PAUSE_FACTOR = 50 };

typedef struct {
  td_work *first, *last;
} work_queue;

struct td_worker {
  uv_async_t wake_loop;
  pthread_mutex_t lock;
  pthread_cond_t has_work;
  work_queue waiting, done;
  bool is_closing;
  bool is_idle;
  bool owes_trim;
  uint64_t next_trim_ns; /* the earliest */
  size_t thread_count;
  pthread_t threads[];
};

static void push(work_queue *queue, td_work *work) {
  work->next = NULL;
  if (queue->first)
    queue->last->next = work;
  else
    queue->first = work;
  queue->last = work;
}

/* Gives freed memory back to the system. That walks the whole heap, which grows with the models,
 * so it gets only a fixed share of the time. Call these two with the lock held. */
static void trim_heap(td_worker *worker) {
  worker->owes_trim = false;
  pthread_mutex_unlock(&worker->lock);
  uint64_t start_ns = td_now_ns();
  malloc_trim(0);
  uint64_t end_ns = td_now_ns();
  pthread_mutex_lock(&worker->lock);
  worker->next_trim_ns = end_ns + TRIM_PAUSE_FACTOR * (end_ns - start_ns);
}

static void trim_or_wait(td_worker *worker) {
  if (!worker->owes_trim)
    pthread_cond_wait(&worker->has_work, &worker->lock);
  else if (td_now_ns() < worker->next_trim_ns)
    td_wait_until(&worker->has_work, &worker->lock, worker->next_trim_ns);
  else
    trim_heap(worker);
}

static void *run_thread(void *argument) {
  td_worker *worker = argument;
  /* A core that runs only such threads counts as idle, so a waking compute thread still goes there.
   */
  if (worker->is_idle)
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
  pthread_mutex_lock(&worker->lock);
  while (!worker->is_closing) {
    td_work *work = worker->waiting.first;
    if (!work) {
      trim_or_wait(worker);
      continue;
    }
    worker->waiting.first = work->next;
    pthread_mutex_unlock(&worker->lock);
    work->run(work);
    pthread_mutex_lock(&worker->lock);
    worker->owes_trim |= work->frees_much;
    push(&worker->done, work);
    uv_async_send(&worker->wake_loop);
  }
  pthread_mutex_unlock(&worker->lock);
  return NULL;
}

static void finish_work(uv_async_t *handle) {
  td_worker *worker = handle->data;
  pthread_mutex_lock(&worker->lock);
  td_work *work = worker->done.first;
  worker->done.first = NULL;
  pthread_mutex_unlock(&worker->lock);
  while (work) {
    td_work *next = work->next;
    work->finish(work);
    work = next;
  }
}

td_worker *td_worker_create(uv_loop_t *loop, size_t threads, bool is_idle, td_error *err) {
  td_worker *worker = calloc(1, sizeof *worker + threads * sizeof *worker->threads);
  if (!worker || uv_async_init(loop, &worker->wake_loop, finish_work) != 0) {
    free(worker);
    td_out_of_memory(err);
    return NULL;
  }
  worker->wake_loop.data = worker;
  worker->is_idle = is_idle;
  pthread_mutex_init(&worker->lock, NULL);
  pthread_cond_init(&worker->has_work, NULL);
  for (; worker->thread_count < threads; worker->thread_count++)
    if (pthread_create(&worker->threads[worker->thread_count], NULL, run_thread, worker) != 0) {
      td_worker_close(worker);
      td_error_set(err, TD_NO_MEMORY, (td_location){0}, "cannot start a thread");
      return NULL;
    }
  return worker;
}

void td_worker_submit(td_worker *worker, td_work *work) {
  pthread_mutex_lock(&worker->lock);
  push(&worker->waiting, work);
  pthread_cond_signal(&worker->has_work);
  pthread_mutex_unlock(&worker->lock);
}

static void free_worker(uv_handle_t *handle) {
  td_worker *worker = handle->data;
  pthread_cond_destroy(&worker->has_work);
  pthread_mutex_destroy(&worker->lock);
  free(worker);
}

void td_worker_close(td_worker *worker) {
  if (!worker)
    return;
  pthread_mutex_lock(&worker->lock);
  worker->is_closing = true;
  pthread_cond_broadcast(&worker->has_work);
  pthread_mutex_unlock(&worker->lock);
  for (size_t i = 0; i < worker->thread_count; i++)
    pthread_join(worker->threads[i], NULL);
  uv_close((uv_handle_t *)&worker->wake_loop, free_worker);
}
