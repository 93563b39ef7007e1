#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/base/pool.h"

enum { THREADS = 4, TASKS = 257, ROUNDS = 200, JOBS = 3 };

typedef struct {
  td_job job;
  td_pool *pool;
  int visits[TASKS];
  atomic_int index_users[THREADS];
  atomic_bool index_was_shared;
  sem_t finished;
} tally;

static void visit(void *context, size_t index, size_t thread_index) {
  tally *counts = context;
  if (counts->index_users[thread_index]++)
    counts->index_was_shared = true;
  counts->visits[index]++;
  counts->index_users[thread_index]--;
}

static void run_rounds(td_job *job) {
  tally *counts = (tally *)job;
  for (int round = 0; round < ROUNDS; round++)
    td_pool_for(counts->pool, TASKS, visit, counts);
  sem_post(&counts->finished);
}

static void loops_from_jobs_and_from_outside_visit_each_index_once(void **state) {
  (void)state;
  td_pool *pool = td_pool_create(THREADS, &(td_error){0});
  static tally tallies[JOBS + 1];
  for (size_t i = 0; i <= JOBS; i++) {
    tallies[i] = (tally){.job.run = run_rounds, .pool = pool};
    sem_init(&tallies[i].finished, 0, 0);
    if (i < JOBS)
      td_pool_submit(pool, &tallies[i].job);
  }
  run_rounds(&tallies[JOBS].job);
  for (size_t i = 0; i <= JOBS; i++) {
    sem_wait(&tallies[i].finished);
    assert_false(tallies[i].index_was_shared);
    for (size_t index = 0; index < TASKS; index++)
      assert_int_equal(tallies[i].visits[index], ROUNDS);
  }
  td_pool_destroy(pool);
}

/* Returns only once every thread is inside the loop at the same time. */
static void meet(void *context, size_t index, size_t thread_index) {
  (void)index;
  (void)thread_index;
  pthread_barrier_wait(context);
}

static void sleeping_threads_are_woken_for_a_loop(void **state) {
  (void)state;
  td_pool *pool = td_pool_create(THREADS, &(td_error){0});
  pthread_barrier_t barrier;
  assert_int_equal(pthread_barrier_init(&barrier, NULL, THREADS), 0);
  alarm(60); /* ends the test if they are not */
  for (int round = 0; round < 3; round++) {
    usleep(5000);
    td_pool_for(pool, THREADS, meet, &barrier);
  }
  alarm(0);
  td_pool_destroy(pool);
}

static void visit_in_inner_loop(void *context, size_t index, size_t thread_index) {
  (void)thread_index;
  tally *counts = &((tally *)context)[index];
  td_pool_for(counts->pool, TASKS, visit, counts);
}

static void a_task_may_begin_a_loop(void **state) {
  (void)state;
  td_pool *pool = td_pool_create(THREADS, &(td_error){0});
  static tally tallies[2 * THREADS];
  for (size_t i = 0; i < TD_COUNT_OF(tallies); i++)
    tallies[i].pool = pool;
  for (int round = 0; round < ROUNDS; round++)
    td_pool_for(pool, TD_COUNT_OF(tallies), visit_in_inner_loop, tallies);
  for (size_t i = 0; i < TD_COUNT_OF(tallies); i++) {
    assert_false(tallies[i].index_was_shared);
    for (size_t index = 0; index < TASKS; index++)
      assert_int_equal(tallies[i].visits[index], ROUNDS);
  }
  td_pool_destroy(pool);
}

typedef struct {
  pthread_barrier_t barrier;
  pthread_t thread_of_task[THREADS];
} task_threads;

static void note_thread(void *context, size_t index, size_t thread_index) {
  task_threads *record = context;
  record->thread_of_task[index] = pthread_self();
  meet(&record->barrier, index, thread_index);
}

static void a_thread_keeps_its_range_from_loop_to_loop(void **state) {
  (void)state;
  td_pool *pool = td_pool_create(THREADS, &(td_error){0});
  task_threads record;
  assert_int_equal(pthread_barrier_init(&record.barrier, NULL, THREADS), 0);
  alarm(60);
  td_pool_for(pool, THREADS, note_thread, &record);
  const task_threads first = record;
  for (int round = 0; round < 20; round++) {
    td_pool_for(pool, THREADS, note_thread, &record);
    for (size_t i = 0; i < THREADS; i++)
      assert_true(pthread_equal(record.thread_of_task[i], first.thread_of_task[i]));
  }
  alarm(0);
  td_pool_destroy(pool);
}

/* ---- Several loops at once ------------------------------------------------------------------- */

enum { MANY_THREADS = 12, NAPS = 200000 };
static const uint64_t GIVE_UP_NS = 20000000000;

/* A loop whose tasks nap until the test ends it, so that it lasts for as long as is needed. */
typedef struct {
  td_job job;
  td_pool *pool;
  pthread_t outside_thread;
  atomic_size_t threads_inside;
  atomic_bool should_end;
  sem_t ended;
} long_loop;

static void nap(void *context, size_t index, size_t thread_index) {
  (void)index;
  (void)thread_index;
  long_loop *loop = context;
  if (loop->should_end)
    return;
  loop->threads_inside++;
  usleep(2000);
  loop->threads_inside--;
}

static void run_as_job(td_job *job) {
  long_loop *loop = (long_loop *)job;
  td_pool_for(loop->pool, NAPS, nap, loop);
  sem_post(&loop->ended);
}

static void *run_outside(void *job) {
  run_as_job(job);
  return NULL;
}

static void begin_loop(long_loop *loop, td_pool *pool, bool as_job) {
  *loop = (long_loop){.job.run = as_job ? run_as_job : NULL, .pool = pool};
  sem_init(&loop->ended, 0, 0);
  if (as_job)
    td_pool_submit(pool, &loop->job);
  else
    assert_int_equal(pthread_create(&loop->outside_thread, NULL, run_outside, loop), 0);
}

static void end_loop(long_loop *loop) {
  loop->should_end = true;
  sem_wait(&loop->ended);
  if (!loop->job.run)
    pthread_join(loop->outside_thread, NULL);
}

/* Waits for a moment at which each of count loops has an equal share of all the threads. */
static bool await_equal_shares(const long_loop *loops, size_t count) {
  for (uint64_t start_ns = td_now_ns(); td_now_ns() - start_ns < GIVE_UP_NS; usleep(500)) {
    size_t with_share = 0;
    for (size_t i = 0; i < count; i++)
      with_share += loops[i].threads_inside == MANY_THREADS / count;
    if (with_share == count)
      return true;
  }
  return false;
}

/* Loops begin one by one, each when all threads are busy with the earlier ones. Then they end one
 * by one, and those that remain take up the threads. */
static void check_that_loops_share_the_threads(bool as_jobs) {
  td_pool *pool = td_pool_create(MANY_THREADS, &(td_error){0});
  long_loop loops[3];
  size_t count = 0;
  bool were_equal = true;
  while (were_equal && count < TD_COUNT_OF(loops)) {
    begin_loop(&loops[count++], pool, as_jobs);
    were_equal = await_equal_shares(loops, count);
  }
  if (!were_equal) /* a job may still be waiting for the earlier ones to end */
    for (size_t i = 0; i < count; i++)
      loops[i].should_end = true;
  while (count > 0) {
    end_loop(&loops[--count]);
    were_equal = were_equal && await_equal_shares(loops, count);
  }
  td_pool_destroy(pool);
  assert_true(were_equal);
}

static void loops_of_jobs_share_the_threads_equally(void **state) {
  (void)state;
  check_that_loops_share_the_threads(true);
}

static void loops_from_outside_share_the_threads_equally(void **state) {
  (void)state;
  check_that_loops_share_the_threads(false);
}

/* Each round finds the workers somewhere else between spinning and sleeping. */
static void no_wake_up_is_lost(void **state) {
  (void)state;
  td_pool *pool = td_pool_create(2, &(td_error){0});
  pthread_barrier_t barrier;
  assert_int_equal(pthread_barrier_init(&barrier, NULL, 2), 0);
  alarm(60); /* ends the test if one is */
  for (uint64_t pause_ns = 100000; pause_ns < 200000; pause_ns += 500) {
    for (uint64_t start_ns = td_now_ns(); td_now_ns() - start_ns < pause_ns;)
      continue;
    td_pool_for(pool, 2, meet, &barrier);
  }
  alarm(0);
  td_pool_destroy(pool);
}

static void absurd_thread_count_is_refused(void **state) {
  (void)state;
  td_error err;
  assert_null(td_pool_create(100000, &err));
  assert_int_equal(err.status, TD_LIMIT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(loops_from_jobs_and_from_outside_visit_each_index_once),
      cmocka_unit_test(sleeping_threads_are_woken_for_a_loop),
      cmocka_unit_test(a_task_may_begin_a_loop),
      cmocka_unit_test(a_thread_keeps_its_range_from_loop_to_loop),
      cmocka_unit_test(loops_of_jobs_share_the_threads_equally),
      cmocka_unit_test(loops_from_outside_share_the_threads_equally),
      cmocka_unit_test(no_wake_up_is_lost),
      cmocka_unit_test(absurd_thread_count_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
