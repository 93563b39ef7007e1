/* Decides which job gets a thread. Jobs are put in levels by how long they take, as far as that is
 * known. The levels that have jobs share the threads' time equally, and the jobs of a level take
 * turns. So a job that is known to be short waits for about a slice of each other level, however
 * many other jobs there are, and no job starves.
 *
 * Threads: the caller locks. */
#ifndef TD_BASE_JOB_QUEUE_H
#define TD_BASE_JOB_QUEUE_H

#include "engine/base/pool.h"

/* A job of unknown length is judged by how long it has run so far. */
typedef enum {
  TD_UNDER_4_MS,
  TD_UNKNOWN_UNDER_4_MS,
  TD_UNDER_32_MS,
  TD_UNDER_256_MS,
  TD_UNKNOWN_UNDER_256_MS,
  TD_LONGER,
  TD_LEVEL_COUNT
} td_level;

/* A bit for each level. */
typedef unsigned td_level_set;

enum {
  TD_ALL_LEVELS = (1 << TD_LEVEL_COUNT) - 1,
  TD_SLICE_NS = 1000000, /* how often a running job asks whether it must pause */
};

/* A zeroed struct is an empty queue. */
typedef struct {
  struct td_level_queue {
    td_job *first, *last;
    uint64_t served_ns;
  } levels[TD_LEVEL_COUNT];
} td_job_queue;

td_level td_job_level(const td_job *job);

/* Adds a new job, or one that has paused. */
void td_job_queue_add(td_job_queue *queue, td_job *job);

/* The job whose turn it is, among these levels. NULL if they have none. */
td_job *td_job_queue_take(td_job_queue *queue, td_level_set among);

/* Counts time that a job of this level has run for. */
void td_job_queue_charge(td_job_queue *queue, td_level level, uint64_t ns);

/* Counts a slice that a running job has had, and returns whether it must pause for another. */
bool td_job_queue_end_slice(td_job_queue *queue, td_job *job, uint64_t ns);

#endif
