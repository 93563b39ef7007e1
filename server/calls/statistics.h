/* What a model version has served, in fixed space. The statistics route, the profile and /metrics
 * all read this one record, so they agree.
 *
 * Threads: the loop's alone, so there are no locks. td_statistics_destroy is callable from any. */
#ifndef TD_SERVER_CALLS_STATISTICS_H
#define TD_SERVER_CALLS_STATISTICS_H

#include "engine/profile/latency.h"
#include "model_store/version.h"
#include "server/calls/forecast.h"

typedef enum { TD_DECODE, TD_QUEUE, TD_COMPUTE, TD_ENCODE, TD_PHASE_COUNT } td_phase;

/* Triton's reasons. */
typedef enum {
  TD_FAILED_REJECTED,
  TD_FAILED_CANCELED,
  TD_FAILED_BACKEND,
  TD_FAILED_OTHER,
  TD_FAILURE_COUNT
} td_failure;

extern const char *const td_phase_names[TD_PHASE_COUNT];

/* One request, from its body's last byte to its response being ready. */
typedef struct {
  uint64_t start_ns, end_ns;
  uint64_t phase_ns[TD_PHASE_COUNT];
  size_t rows;       /* 1, unless the model has a batch axis */
  size_t batch_rows; /* of its whole batch if it was the first in it; else 0 */
} td_sample;

/* Batches of up to 64 rows are counted by their size; larger ones by the next power of two. */
enum { TD_EXACT_BATCH_SIZES = 64, TD_BATCH_SIZES = TD_EXACT_BATCH_SIZES + 26 };

typedef struct {
  uint64_t count, phase_ns[TD_PHASE_COUNT];
} td_batch_totals;

size_t td_batch_size_at(size_t index);

typedef struct {
  td_latency latency; /* of the successes, as are phases and rows */
  td_durations phases[TD_PHASE_COUNT];
  uint64_t rows, executions;
  td_batch_totals batches[TD_BATCH_SIZES];
  td_durations failed;
  uint64_t failures[TD_FAILURE_COUNT];
} td_traffic;

/* Prometheus needs bucket bounds that people can read. The last bucket has none. */
enum { TD_HISTOGRAM_BOUNDS = 18 };
extern const uint64_t td_histogram_bounds_ns[TD_HISTOGRAM_BOUNDS];

typedef struct {
  uint64_t counts[TD_HISTOGRAM_BOUNDS + 1];
} td_histogram;

enum { TD_RECENT_SLICES = 6 };

typedef struct {
  uint64_t created_ns, last_request_ns;
  size_t decoding; /* calls that are being decoded in the background */
  td_last_run last_run;
  td_histogram request_histogram, queue_histogram, compute_histogram;

  /* A request is added to the slice for its ten seconds. Slices that fall out of the recent window
   * are folded into earlier. */
  uint64_t newest_slice;
  td_traffic earlier, slices[TD_RECENT_SLICES];
} td_statistics;

td_statistics *td_statistics_create(uint64_t now_ns);
void td_statistics_destroy(void *statistics);

/* For td_store_options.create_statistics. Calls count on every version having a td_statistics. */
void *td_statistics_create_for_version(void *context, const td_version *version);

void td_statistics_add_success(td_statistics *statistics, const td_sample *sample);
void td_statistics_add_failure(td_statistics *statistics, const td_sample *sample,
                               td_failure reason);

void td_statistics_total(const td_statistics *statistics, td_traffic *traffic);

/* The last 50 to 60 seconds, or the time since creation if that is less. Returns how long it is. */
uint64_t td_statistics_recent(td_statistics *statistics, uint64_t now_ns, td_traffic *traffic);

#endif
