#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "engine/base/pool.h"

enum { THREADS = 4, TASKS = 257, ROUNDS = 200, JOBS = 3 };

typedef struct {
  td_job job;
  td_pool *pool;
  int visits[TASKS];
  atomic_int seat_users[THREADS];
  atomic_bool seat_was_shared;
  sem_t finished;
} tally;

static void visit(void *context, size_t index, size_t thread_index) {
  tally *counts = context;
  if (counts->seat_users[thread_index]++)
    counts->seat_was_shared = true;
  counts->visits[index]++;
  counts->seat_users[thread_index]--;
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
    assert_false(tallies[i].seat_was_shared);
    for (size_t index = 0; index < TASKS; index++)
      assert_int_equal(tallies[i].visits[index], ROUNDS);
  }
  td_pool_destroy(pool);
}

/* Returns only once every thread is inside the loop at the same time. */
static void meet(void *context, size_t index, size_t thread_index) {
  (void)index, (void)thread_index;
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
      cmocka_unit_test(absurd_thread_count_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
