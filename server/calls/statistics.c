#include "server/calls/statistics.h"

#include <stdlib.h>

#define MICROSECONDS UINT64_C(1000)
#define MILLISECONDS UINT64_C(1000000)
#define SECONDS UINT64_C(1000000000)

static const uint64_t slice_ns = 10 * SECONDS;

const char *const td_phase_names[] = {"decode", "queue", "compute", "encode"};

const uint64_t td_histogram_bounds_ns[] = {
    25 * MICROSECONDS,  100 * MICROSECONDS,  250 * MICROSECONDS,  500 * MICROSECONDS,
    1 * MILLISECONDS,   2500 * MICROSECONDS, 5 * MILLISECONDS,    10 * MILLISECONDS,
    25 * MILLISECONDS,  50 * MILLISECONDS,   100 * MILLISECONDS,  250 * MILLISECONDS,
    500 * MILLISECONDS, 1 * SECONDS,         2500 * MILLISECONDS, 5 * SECONDS,
    10 * SECONDS,       30 * SECONDS,
};

td_statistics *td_statistics_create(uint64_t now_ns) {
  td_statistics *statistics = calloc(1, sizeof *statistics);
  if (statistics)
    statistics->created_ns = now_ns;
  return statistics;
}

void *td_statistics_create_for_version(void *context, const td_version *version) {
  (void)context;
  (void)version;
  return td_statistics_create(td_now_ns());
}

void td_statistics_destroy(void *statistics) {
  free(statistics);
}

/* ---- Recording ------------------------------------------------------------------------------- */

size_t td_batch_size_at(size_t index) {
  if (index < TD_EXACT_BATCH_SIZES)
    return index + 1;
  return (size_t)TD_EXACT_BATCH_SIZES << (index - TD_EXACT_BATCH_SIZES + 1);
}

static size_t batch_index(size_t rows) {
  size_t index = td_min(rows, TD_EXACT_BATCH_SIZES) - 1;
  while (index + 1 < TD_BATCH_SIZES && td_batch_size_at(index) < rows)
    index++;
  return index;
}

static void add_batches(td_batch_totals *into, uint64_t count, const uint64_t *phase_ns) {
  into->count += count;
  for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++)
    into->phase_ns[phase] += phase_ns[phase];
}

static void merge(td_traffic *into, const td_traffic *from) {
  if (from->latency.durations.count + from->failed.count == 0)
    return;
  td_latency_merge(&into->latency, &from->latency);
  for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++)
    td_durations_merge(&into->phases[phase], &from->phases[phase]);
  into->rows += from->rows;
  into->executions += from->executions;
  for (size_t i = 0; i < TD_BATCH_SIZES; i++)
    add_batches(&into->batches[i], from->batches[i].count, from->batches[i].phase_ns);
  td_durations_merge(&into->failed, &from->failed);
  for (td_failure reason = 0; reason < TD_FAILURE_COUNT; reason++)
    into->failures[reason] += from->failures[reason];
}

static td_traffic *slice_at(td_statistics *statistics, uint64_t now_ns) {
  uint64_t current = (now_ns - statistics->created_ns) / slice_ns;
  for (uint64_t i = 1; i <= TD_RECENT_SLICES && statistics->newest_slice + i <= current; i++) {
    td_traffic *expired = &statistics->slices[(statistics->newest_slice + i) % TD_RECENT_SLICES];
    merge(&statistics->earlier, expired);
    *expired = (td_traffic){0};
  }
  statistics->newest_slice = td_max(statistics->newest_slice, current);
  return &statistics->slices[statistics->newest_slice % TD_RECENT_SLICES];
}

static void add_to_histogram(td_histogram *histogram, uint64_t ns) {
  size_t bucket = 0;
  while (bucket < TD_HISTOGRAM_BOUNDS && ns > td_histogram_bounds_ns[bucket])
    bucket++;
  histogram->counts[bucket]++;
}

static td_traffic *add_request(td_statistics *statistics, const td_sample *sample) {
  td_traffic *traffic = slice_at(statistics, sample->end_ns);
  statistics->last_request_ns = sample->end_ns;
  if (sample->batch_rows) {
    traffic->executions++;
    add_batches(&traffic->batches[batch_index(sample->batch_rows)], 1, sample->phase_ns);
  }
  return traffic;
}

void td_statistics_add_success(td_statistics *statistics, const td_sample *sample) {
  td_traffic *traffic = add_request(statistics, sample);
  traffic->rows += sample->rows;
  td_latency_add(&traffic->latency, sample->end_ns - sample->start_ns);
  for (td_phase phase = 0; phase < TD_PHASE_COUNT; phase++)
    td_durations_add(&traffic->phases[phase], sample->phase_ns[phase]);
  add_to_histogram(&statistics->request_histogram, sample->end_ns - sample->start_ns);
  add_to_histogram(&statistics->queue_histogram, sample->phase_ns[TD_QUEUE]);
  add_to_histogram(&statistics->compute_histogram, sample->phase_ns[TD_COMPUTE]);
}

void td_statistics_add_failure(td_statistics *statistics, const td_sample *sample,
                               td_failure reason) {
  td_traffic *traffic = add_request(statistics, sample);
  td_durations_add(&traffic->failed, sample->end_ns - sample->start_ns);
  traffic->failures[reason]++;
}

/* ---- Reading --------------------------------------------------------------------------------- */

static void add_slices(const td_statistics *statistics, td_traffic *traffic) {
  for (size_t i = 0; i < TD_RECENT_SLICES; i++)
    merge(traffic, &statistics->slices[i]);
}

void td_statistics_total(const td_statistics *statistics, td_traffic *traffic) {
  *traffic = statistics->earlier;
  add_slices(statistics, traffic);
}

uint64_t td_statistics_recent(td_statistics *statistics, uint64_t now_ns, td_traffic *traffic) {
  slice_at(statistics, now_ns);
  *traffic = (td_traffic){0};
  add_slices(statistics, traffic);
  uint64_t oldest =
      statistics->newest_slice - td_min(statistics->newest_slice, TD_RECENT_SLICES - 1);
  return now_ns - statistics->created_ns - oldest * slice_ns;
}
