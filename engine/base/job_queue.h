/* Decides which job gets a thread. Jobs are put in levels by how long they take, as far as that is
 * known. The levels that have jobs share the threads' time equally, and the jobs of a level take
 * turns. So a short job waits for no more than a slice of each other level, however many long jobs
 * there are, and no job starves.
 *
 * Threads: the caller locks. */
#ifndef TD_BASE_JOB_QUEUE_H
#define TD_BASE_JOB_QUEUE_H

#include "engine/base/pool.h"

enum {
  TD_JOB_LEVELS = 4,
  TD_SLICE_NS = 1000000, /* how often a running job asks whether it must pause */
};

/* A zeroed struct is an empty queue. */
typedef struct {
  struct td_job_level {
    td_job *first, *last;
    uint64_t served_ns;
  } levels[TD_JOB_LEVELS];
} td_job_queue;

/* 0 for the shortest jobs. */
size_t td_job_level(const td_job *job);

/* Adds a new job, or one that has paused. */
void td_job_queue_add(td_job_queue *queue, td_job *job);

/* The job whose turn it is, among the first level_count levels. NULL if they have none. */
td_job *td_job_queue_take(td_job_queue *queue, size_t level_count);

/* Counts time that a job of this level has run for. */
void td_job_queue_charge(td_job_queue *queue, size_t level, uint64_t ns);

/* Counts a slice that a running job has had, and returns whether it must pause for another. */
bool td_job_queue_end_slice(td_job_queue *queue, td_job *job, uint64_t ns);

#endif
