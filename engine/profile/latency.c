/* Summaries of durations, and a log-linear histogram of them that gives percentiles. */
#include "engine/profile/latency.h"

#include <math.h>

enum { FINE_BITS = 5, FINE = 1 << FINE_BITS, UNIT_NS = 32 };

void td_durations_add(td_durations *durations, uint64_t ns) {
  td_durations_merge(durations, &(td_durations){1, ns, ns, ns});
}

void td_durations_merge(td_durations *into, const td_durations *from) {
  if (from->count == 0)
    return;
  into->min_ns = into->count ? td_min(into->min_ns, from->min_ns) : from->min_ns;
  into->max_ns = td_max(into->max_ns, from->max_ns);
  into->count += from->count;
  into->total_ns += from->total_ns;
}

double td_durations_average_ms(const td_durations *durations) {
  return durations->count ? (double)durations->total_ns / (double)durations->count / 1e6 : 0;
}

void td_durations_to_json(const td_durations *durations, cJSON *object, const char *key) {
  cJSON *times = cJSON_AddObjectToObject(object, key);
  cJSON_AddNumberToObject(times, "avg_time", td_durations_average_ms(durations));
  cJSON_AddNumberToObject(times, "max_time", (double)durations->max_ns / 1e6);
  cJSON_AddNumberToObject(times, "min_time", (double)durations->min_ns / 1e6);
}

/* A bucket's number is a small float: an exponent, and FINE_BITS of the significand. */
static size_t bucket_of(uint64_t ns) {
  uint64_t units = ns / UNIT_NS;
  int shift = 63 - __builtin_clzll(units | FINE) - FINE_BITS;
  return td_min((size_t)shift * FINE + (units >> shift), TD_LATENCY_BUCKETS - 1);
}

static double middle_ns(size_t bucket) {
  size_t shift = td_max(bucket / FINE, 1) - 1;
  return ldexp((double)(bucket - shift * FINE) + 0.5, (int)shift) * UNIT_NS;
}

void td_latency_add(td_latency *latency, uint64_t ns) {
  td_durations_add(&latency->durations, ns);
  latency->buckets[bucket_of(ns)]++;
}

void td_latency_merge(td_latency *into, const td_latency *from) {
  td_durations_merge(&into->durations, &from->durations);
  for (size_t i = 0; i < TD_LATENCY_BUCKETS; i++)
    into->buckets[i] += from->buckets[i];
}

double td_latency_percentile_ms(const td_latency *latency, double fraction) {
  const td_durations *all = &latency->durations;
  double rank = fmax(1, ceil(fraction * (double)all->count - 1e-9));
  size_t bucket = 0;
  for (uint64_t seen = 0; bucket < TD_LATENCY_BUCKETS - 1; bucket++) {
    seen += latency->buckets[bucket];
    if ((double)seen >= rank)
      break;
  }
  return fmin(fmax(middle_ns(bucket), (double)all->min_ns), (double)all->max_ns) / 1e6;
}

void td_latency_to_json(const td_latency *latency, cJSON *object) {
  cJSON *percentiles = cJSON_AddObjectToObject(object, "percentiles");
  cJSON_AddNumberToObject(percentiles, "p50", td_latency_percentile_ms(latency, 0.5));
  cJSON_AddNumberToObject(percentiles, "p90", td_latency_percentile_ms(latency, 0.9));
  cJSON_AddNumberToObject(percentiles, "p99", td_latency_percentile_ms(latency, 0.99));
  cJSON_AddNumberToObject(percentiles, "p99.9", td_latency_percentile_ms(latency, 0.999));
}
