#include "engine/base/job_queue.h"

#include "engine/base/common.h"

typedef struct td_level_queue level_queue;

/* A turn is long beside the time that it takes to fill a core's caches again. */
enum { DEFAULT_TURN_NS = 10000000 };

/* Jobs of unknown length stay apart, since many endless ones may pass through on their way down. */
static const struct {
  uint64_t end_ns;
  bool is_known;
} levels[TD_LONGER] = {
    [TD_UNDER_4_MS] = {4000000, true},
    [TD_UNKNOWN_UNDER_4_MS] = {4000000, false},
    [TD_UNDER_32_MS] = {32000000, true},
    [TD_UNDER_256_MS] = {256000000, true},
    [TD_UNKNOWN_UNDER_256_MS] = {256000000, false},
};

td_level td_job_level(const td_job *job) {
  uint64_t length_ns = td_max(job->expected_ns, job->state.used_ns);
  for (td_level level = 0; level < TD_LONGER; level++)
    if (levels[level].is_known == (job->expected_ns > 0) && length_ns < levels[level].end_ns)
      return level;
  return TD_LONGER;
}

static uint64_t turn_ns(const td_job *job) {
  return job->turn_ns ? job->turn_ns : DEFAULT_TURN_NS;
}

static bool has_had_its_turn(const td_job *job) {
  return job->state.turn_used_ns >= turn_ns(job);
}

/* A job that a shorter one has interrupted keeps its place. */
void td_job_queue_add(td_job_queue *queue, td_job *job) {
  level_queue *level = &queue->levels[td_job_level(job)];
  if (has_had_its_turn(job))
    job->state.turn_used_ns = 0;
  job->state.next = NULL;
  if (!level->first) {
    level->first = level->last = job;
  } else if (job->state.turn_used_ns > 0) {
    job->state.next = level->first;
    level->first = job;
  } else {
    level->last->state.next = job;
    level->last = job;
  }
}

/* Of those that have a job waiting. NULL if none has. */
static level_queue *least_served(td_job_queue *queue, td_level_set among) {
  level_queue *least = NULL;
  for (td_level i = 0; i < TD_LEVEL_COUNT; i++) {
    level_queue *level = &queue->levels[i];
    if ((among & 1U << i) && level->first && (!least || level->served_ns < least->served_ns))
      least = level;
  }
  return least;
}

/* A level cannot save up the time that it had no use for, beyond enough to go next. */
static void keep_up_with(td_job_queue *queue, uint64_t served_ns) {
  uint64_t lowest_ns = served_ns - td_min(served_ns, TD_SLICE_NS);
  for (size_t i = 0; i < TD_LEVEL_COUNT; i++)
    if (!queue->levels[i].first)
      queue->levels[i].served_ns = td_max(queue->levels[i].served_ns, lowest_ns);
}

td_job *td_job_queue_take(td_job_queue *queue, td_level_set among) {
  level_queue *level = least_served(queue, among);
  if (!level)
    return NULL;
  keep_up_with(queue, level->served_ns);
  td_job *job = level->first;
  level->first = job->state.next;
  return job;
}

/* No level owes more than a turn. Any more was taken while the others did not ask, or could not
 * have run. */
void td_job_queue_charge(td_job_queue *queue, td_level level, uint64_t ns) {
  const level_queue *least = least_served(queue, TD_ALL_LEVELS);
  uint64_t *served_ns = &queue->levels[level].served_ns;
  uint64_t highest_ns = (least ? least->served_ns : *served_ns) + DEFAULT_TURN_NS;
  *served_ns = td_min(*served_ns + ns, highest_ns);
}

/* Only a shorter job may cut a turn short. One that moves to another level starts at its back. */
bool td_job_queue_end_slice(td_job_queue *queue, td_job *job, uint64_t ns) {
  td_level before = td_job_level(job);
  job->state.used_ns += ns;
  td_level own = td_job_level(job);
  job->state.turn_used_ns += own == before ? ns : turn_ns(job);
  td_job_queue_charge(queue, own, ns);
  td_level_set shorter = (1U << own) - 1;
  const level_queue *next = least_served(queue, has_had_its_turn(job) ? TD_ALL_LEVELS : shorter);
  return next && next->served_ns <= queue->levels[own].served_ns;
}
