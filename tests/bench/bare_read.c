/* The time that memory takes to deliver some bytes: a loop that only adds them up. It is a
 * contender of few_rows.py, and replies as engine.c does.
 *
 *   bare_read BYTES THREADS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/pool.h"

enum { STREAMS = 2, SUMS = 4, PARTS = 8 };

typedef float vector __attribute__((vector_size(64)));

typedef struct {
  const vector *data;
  size_t count; /* in one stream of one part */
  vector totals[PARTS];
} reading;

static void read_part(void *context, size_t part, size_t thread_index) {
  (void)thread_index;
  reading *job = context;
  const vector *first = job->data + part * STREAMS * job->count;
  vector sums[SUMS] = {0};
  for (size_t at = 0; at + SUMS <= job->count; at += SUMS)
    for (size_t stream = 0; stream < STREAMS; stream++)
      for (size_t i = 0; i < SUMS; i++)
        sums[i] += first[stream * job->count + at + i];
  job->totals[part] = sums[0] + sums[1] + sums[2] + sums[3];
}

int main(int count, char **arguments) {
  td_error err = {.message = "usage: bare_read BYTES THREADS"};
  size_t size = count == 3 ? strtoul(arguments[1], NULL, 10) : 0;
  td_pool *pool = size ? td_pool_create(strtoul(arguments[2], NULL, 10), &err) : NULL;
  void *data = pool ? td_memory_alloc(size, &err) : NULL;
  if (!data) {
    fprintf(stderr, "%s\n", err.message);
    return 1;
  }
  reading job = {.data = memset(data, 0x3c, size),
                 .count = size / sizeof(vector) / STREAMS / PARTS};
  for (double ms = 0; printf("%f 0\n", ms) > 0 && fflush(stdout) == 0 && getchar() != EOF;) {
    uint64_t start = td_now_ns();
    td_pool_for(pool, PARTS, read_part, &job);
    ms = (double)(td_now_ns() - start) / 1e6;
  }
  td_memory_free(data);
  td_pool_destroy(pool);
  return 0;
}
