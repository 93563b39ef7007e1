#include "engine/base/job_queue.h"

#include "engine/base/common.h"

/* A turn is long beside the time that it takes to fill a core's caches again. */
enum { DEFAULT_TURN_NS = 10000000 };

/* Where each level but the last ends. */
static const uint64_t level_ends_ns[TD_JOB_LEVELS - 1] = {4000000, 32000000, 256000000};

size_t td_job_level(const td_job *job) {
  uint64_t length_ns = td_max(job->expected_ns, job->state.used_ns);
  size_t level = 0;
  while (level < TD_COUNT_OF(level_ends_ns) && length_ns >= level_ends_ns[level])
    level++;
  return level;
}

static uint64_t turn_ns(const td_job *job) {
  return job->turn_ns ? job->turn_ns : DEFAULT_TURN_NS;
}

static bool has_had_its_turn(const td_job *job) {
  return job->state.turn_used_ns >= turn_ns(job);
}

/* A job that a shorter one has interrupted keeps its place. */
void td_job_queue_add(td_job_queue *queue, td_job *job) {
  struct td_job_level *level = &queue->levels[td_job_level(job)];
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

/* Among those that have a job waiting; else level_count. */
static size_t least_served(const td_job_queue *queue, size_t level_count) {
  size_t least = level_count;
  for (size_t i = 0; i < level_count; i++)
    if (queue->levels[i].first &&
        (least == level_count || queue->levels[i].served_ns < queue->levels[least].served_ns))
      least = i;
  return least;
}

/* A level cannot save up the time that it had no use for, beyond enough to go next. */
static void keep_up_with(td_job_queue *queue, uint64_t served_ns) {
  uint64_t lowest_ns = served_ns - td_min(served_ns, TD_SLICE_NS);
  for (size_t i = 0; i < TD_JOB_LEVELS; i++)
    if (!queue->levels[i].first)
      queue->levels[i].served_ns = td_max(queue->levels[i].served_ns, lowest_ns);
}

td_job *td_job_queue_take(td_job_queue *queue, size_t level_count) {
  size_t index = least_served(queue, level_count);
  if (index == level_count)
    return NULL;
  struct td_job_level *level = &queue->levels[index];
  keep_up_with(queue, level->served_ns);
  td_job *job = level->first;
  level->first = job->state.next;
  return job;
}

/* Time beyond a turn was taken while nobody else asked, or could not be cut. It is no debt. */
void td_job_queue_charge(td_job_queue *queue, size_t level, uint64_t ns) {
  queue->levels[level].served_ns += td_min(ns, DEFAULT_TURN_NS);
}

/* Only a shorter job may cut a turn short. One that moves to another level starts at its back. */
bool td_job_queue_end_slice(td_job_queue *queue, td_job *job, uint64_t ns) {
  size_t before = td_job_level(job);
  job->state.used_ns += ns;
  size_t own = td_job_level(job);
  job->state.turn_used_ns += own == before ? ns : turn_ns(job);
  td_job_queue_charge(queue, own, ns);
  size_t level_count = has_had_its_turn(job) ? TD_JOB_LEVELS : own;
  size_t next = least_served(queue, level_count);
  return next < level_count && queue->levels[next].served_ns <= queue->levels[own].served_ns;
}
