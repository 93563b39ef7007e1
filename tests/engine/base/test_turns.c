/* Jobs that take turns: the order that the queue gives them, and pausing on real threads. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/base/job_queue.h"
#include "engine/base/subnormals.h"

/* ---- The queue, in simulated time on one thread ---------------------------------------------- */

enum { MS = 1000000, LONG_JOBS = 100 };

typedef struct {
  td_job_queue queue;
  td_job *running;
} simulation;

/* Gives the thread to a job for one slice, and returns that job. */
static td_job *run_slice(simulation *s) {
  td_job *job = s->running ? s->running : td_job_queue_take(&s->queue, TD_ALL_LEVELS);
  assert_non_null(job);
  s->running = job;
  if (td_job_queue_end_slice(&s->queue, job, TD_SLICE_NS)) {
    td_job_queue_add(&s->queue, job);
    s->running = NULL;
  }
  return job;
}

/* The same, but a job that is expected to take one slice ends after it. */
static bool run_or_end_slice(simulation *s) {
  if (!s->running)
    s->running = td_job_queue_take(&s->queue, TD_ALL_LEVELS);
  if (s->running->expected_ns != TD_SLICE_NS) {
    run_slice(s);
    return false;
  }
  td_job_queue_charge(&s->queue, TD_UNDER_4_MS, TD_SLICE_NS);
  s->running = NULL;
  return true;
}

static void add_long_jobs(simulation *s, td_job *jobs) {
  static const uint64_t lengths_ms[] = {0, 20, 100, 1000};
  for (size_t i = 0; i < LONG_JOBS; i++) {
    jobs[i] = (td_job){.expected_ns = lengths_ms[i % TD_COUNT_OF(lengths_ms)] * MS};
    td_job_queue_add(&s->queue, &jobs[i]);
  }
}

static void a_short_job_waits_only_a_few_slices_behind_many_long_ones(void **state) {
  (void)state;
  simulation s = {0};
  td_job long_jobs[LONG_JOBS];
  add_long_jobs(&s, long_jobs);
  for (int round = 0; round < 200; round++) {
    td_job quick = {.expected_ns = TD_SLICE_NS};
    td_job_queue_add(&s.queue, &quick);
    int waited = 0;
    while (!run_or_end_slice(&s))
      waited++;
    assert_in_range(waited, 0, TD_LEVEL_COUNT);
    for (int i = 0; i < round % 7; i++)
      run_slice(&s);
  }
}

static void long_jobs_all_progress_beside_a_flood_of_short_ones(void **state) {
  (void)state;
  enum { SLICES = 20000 };
  simulation s = {0};
  td_job long_jobs[LONG_JOBS];
  add_long_jobs(&s, long_jobs);
  td_job quick = {.expected_ns = TD_SLICE_NS};
  td_job_queue_add(&s.queue, &quick);
  int quick_slices = 0;
  for (int i = 0; i < SLICES; i++) {
    if (run_or_end_slice(&s)) {
      quick_slices++;
      td_job_queue_add(&s.queue, &quick);
    }
  }
  assert_in_range(quick_slices, SLICES / TD_LEVEL_COUNT, SLICES / 2);
  for (size_t i = 0; i < LONG_JOBS; i++)
    assert_true(long_jobs[i].state.used_ns >= (uint64_t)SLICES / TD_LEVEL_COUNT / LONG_JOBS * MS);
}

/* As when the standby has served it, while the long jobs had no thread. */
static void a_level_does_not_pay_for_time_that_others_could_not_use(void **state) {
  (void)state;
  simulation s = {0};
  td_job long_jobs[LONG_JOBS];
  add_long_jobs(&s, long_jobs);
  for (int i = 0; i < 5000; i++)
    td_job_queue_charge(&s.queue, TD_UNDER_4_MS, TD_SLICE_NS);
  td_job quick = {.expected_ns = TD_SLICE_NS};
  td_job_queue_add(&s.queue, &quick);
  int waited = 0;
  while (!run_or_end_slice(&s))
    waited++;
  assert_in_range(waited, 0, 20 * TD_LEVEL_COUNT);
}

/* ---- On threads ------------------------------------------------------------------------------ */

enum { THREADS = 3, JOBS = 8, TASKS = 600, TASK_NS = 20000 };

static td_pool *pool;
static sem_t finished;
static atomic_int started;

static int set_up(void **state) {
  (void)state;
  started = 0;
  pool = td_pool_create(THREADS, &(td_error){0});
  alarm(120); /* ends a test that hangs */
  return !pool || sem_init(&finished, 0, 0);
}

static int tear_down(void **state) {
  (void)state;
  td_pool_destroy(pool);
  alarm(0);
  return 0;
}

typedef struct {
  td_job job;
  int visits[TASKS], rounds;
  atomic_int index_users[THREADS];
  atomic_bool index_was_shared;
} tally;

static void visit_slowly(void *context, size_t index, size_t thread_index) {
  tally *counts = context;
  if (counts->index_users[thread_index]++)
    counts->index_was_shared = true;
  counts->visits[index]++;
  for (uint64_t end_ns = td_now_ns() + TASK_NS; td_now_ns() < end_ns;)
    continue;
  counts->index_users[thread_index]--;
}

/* It ends only once all the jobs have started, and there are more of them than threads. */
static void loop_until_all_have_started(td_job *job) {
  tally *counts = (tally *)job;
  started++;
  for (; started < JOBS || counts->rounds < 2; counts->rounds++)
    td_pool_for(pool, TASKS, visit_slowly, counts);
  sem_post(&finished);
}

/* The first jobs have helpers when they are paused. */
static void a_paused_loop_still_visits_each_index_once(void **state) {
  (void)state;
  static tally tallies[JOBS];
  for (size_t i = 0; i < JOBS; i++) {
    tallies[i].job = (td_job){.run = loop_until_all_have_started, .turn_ns = TD_SLICE_NS};
    td_pool_submit(pool, &tallies[i].job);
    usleep(i < THREADS - 1 ? 2000 : 0);
  }
  for (size_t i = 0; i < JOBS; i++)
    sem_wait(&finished);
  for (size_t i = 0; i < JOBS; i++) {
    assert_false(tallies[i].index_was_shared);
    for (size_t index = 0; index < TASKS; index++)
      assert_int_equal(tallies[i].visits[index], tallies[i].rounds);
  }
}

typedef struct {
  td_job job;
  bool flushes, saw_other_mode;
} mode_job;

static void keep_float_mode(td_job *job) {
  mode_job *self = (mode_job *)job;
  volatile float smallest_normal = 0x1p-126f;
  td_float_mode mode = td_flush_subnormals();
  if (!self->flushes)
    td_restore_float_mode(mode);
  for (started++; started < JOBS;) {
    td_pool_yield();
    volatile float half = smallest_normal / 2;
    self->saw_other_mode |= (half == 0) != self->flushes;
  }
  td_restore_float_mode(mode);
  sem_post(&finished);
}

static void a_job_keeps_its_float_mode_to_itself(void **state) {
  (void)state;
  mode_job jobs[JOBS];
  for (size_t i = 0; i < JOBS; i++) {
    jobs[i] = (mode_job){.job.run = keep_float_mode, .flushes = i % 2 == 0};
    td_pool_submit(pool, &jobs[i].job);
  }
  for (size_t i = 0; i < JOBS; i++)
    sem_wait(&finished);
  for (size_t i = 0; i < JOBS; i++)
    assert_false(jobs[i].saw_other_mode);
}

static sem_t gate;

static void wait_at_gate(td_job *job) {
  (void)job;
  sem_wait(&gate);
}

static void finish(td_job *job) {
  (void)job;
  sem_post(&finished);
}

static void the_standby_runs_short_jobs_while_all_threads_are_stuck(void **state) {
  (void)state;
  assert_true(td_pool_add_standby(pool, &(td_error){0}));
  assert_int_equal(sem_init(&gate, 0, 0), 0);
  static td_job stuck[2 * THREADS];
  for (size_t i = 0; i < TD_COUNT_OF(stuck); i++) {
    stuck[i] = (td_job){.run = wait_at_gate, .expected_ns = i % 2 ? UINT64_MAX : 0};
    td_pool_submit(pool, &stuck[i]);
  }
  for (int round = 0; round < 10; round++) {
    usleep(3000);
    td_job quick = {.run = finish, .expected_ns = 1};
    td_pool_submit(pool, &quick);
    sem_wait(&finished);
  }
  for (size_t i = 0; i < TD_COUNT_OF(stuck); i++)
    sem_post(&gate);
}

#define ON_THREADS(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_short_job_waits_only_a_few_slices_behind_many_long_ones),
      cmocka_unit_test(long_jobs_all_progress_beside_a_flood_of_short_ones),
      cmocka_unit_test(a_level_does_not_pay_for_time_that_others_could_not_use),
      ON_THREADS(a_paused_loop_still_visits_each_index_once),
      ON_THREADS(a_job_keeps_its_float_mode_to_itself),
      ON_THREADS(the_standby_runs_short_jobs_while_all_threads_are_stuck),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
