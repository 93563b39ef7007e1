/* Durations summed up in fixed space. Each struct starts zeroed, and is for one thread at a
 * time. */
#ifndef TD_PROFILE_LATENCY_H
#define TD_PROFILE_LATENCY_H

#include "engine/formats/json.h"

typedef struct {
  uint64_t count, total_ns, min_ns, max_ns;
} td_durations;

void td_durations_add(td_durations *durations, uint64_t ns);
void td_durations_merge(td_durations *into, const td_durations *from);
double td_durations_average_ms(const td_durations *durations);

/* Adds {"avg_time", "max_time", "min_time"} in milliseconds. */
void td_durations_to_json(const td_durations *durations, cJSON *object, const char *key);

/* Each doubling from 1 microsecond to 18 minutes is cut into 32 buckets. */
enum { TD_LATENCY_BUCKETS = 31 * 32 };

typedef struct {
  td_durations durations;
  uint64_t buckets[TD_LATENCY_BUCKETS];
} td_latency;

void td_latency_add(td_latency *latency, uint64_t ns);
void td_latency_merge(td_latency *into, const td_latency *from);

/* By nearest rank, to within 1.6% or 16 ns. fraction is 0.99 for p99. */
double td_latency_percentile_ms(const td_latency *latency, double fraction);

/* Adds "percentiles": {"p50", "p90", "p99", "p99.9"} in milliseconds. */
void td_latency_to_json(const td_latency *latency, cJSON *object);

#endif
