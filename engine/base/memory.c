#include "engine/base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/budget.h"
#include "engine/base/common.h"
#include "engine/base/error.h"

/* Below this size, malloc's reuse of freed memory saves more page faults than mapping is worth. */
enum { MAP_THRESHOLD = 2 << 20 };
enum { HUGE_PAGE_SIZE = 2 << 20 };
enum { ROUNDING_THRESHOLD = 32 << 10, ROUNDING = 256 };

/* Stands just before the memory that the caller sees. */
typedef struct {
  void *start;
  size_t charged;
  bool may_be_spare;
} allocation_header;

enum { OVERHEAD = TD_ALIGNMENT + sizeof(allocation_header) };

/* The mapping starts on a huge page's boundary. Otherwise only luck decides whether a few megabytes
 * get huge pages, and without them the page faults can cost a fifth of a run. */
static void *map_pages(size_t size) {
  size_t length = td_round_up(size, (size_t)sysconf(_SC_PAGESIZE));
  char *area = mmap(NULL, length + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED)
    return NULL;
  size_t before = -(uintptr_t)area % HUGE_PAGE_SIZE;
  char *pages = area + before;
  if (before > 0)
    munmap(area, before);
  munmap(pages + length, HUGE_PAGE_SIZE - before);
  madvise(pages, length, MADV_HUGEPAGE); /* only a hint: fewer faults now, fewer TLB misses later */
  return pages;
}

/* Sizes are rounded up so that malloc can reuse freed blocks. A packed weight is a few bytes larger
 * than its original, and would otherwise not fit where an original has been freed. */
static void *allocate_in_heap(size_t size) {
  return malloc(size < ROUNDING_THRESHOLD ? size : td_round_up(size, ROUNDING));
}

static void release(allocation_header allocation) {
  if (allocation.charged >= MAP_THRESHOLD)
    munmap(allocation.start, allocation.charged);
  else
    free(allocation.start);
}

/* ---- Spare outputs --------------------------------------------------------------------------- */

enum {
  SMALLEST_SPARE = 64 << 10, /* malloc keeps smaller blocks by itself */
  MOST_SPARES = 16,
  MOST_SPARE_BYTES = 256 << 20,
  SPARES_IN_BUDGET = 64
};

static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static allocation_header spares[MOST_SPARES]; /* the oldest first */
static size_t spare_count, spare_bytes;

/* The oldest of just this size, or with a size of 0 of any. Its start is NULL if there is none. */
static allocation_header take_spare(size_t size) {
  allocation_header found = {0};
  pthread_mutex_lock(&spares_lock);
  size_t i = 0;
  while (i < spare_count && size && spares[i].charged != size)
    i++;
  if (i < spare_count) {
    found = spares[i];
    spare_bytes -= found.charged;
    memmove(spares + i, spares + i + 1, (--spare_count - i) * sizeof *spares);
  }
  pthread_mutex_unlock(&spares_lock);
  return found;
}

static bool add_spare(allocation_header freed, size_t limit) {
  pthread_mutex_lock(&spares_lock);
  bool has_room = spare_count < MOST_SPARES && spare_bytes + freed.charged <= limit;
  if (has_room) {
    spares[spare_count++] = freed;
    spare_bytes += freed.charged;
  }
  pthread_mutex_unlock(&spares_lock);
  return has_room;
}

/* Older ones make room for it, since sizes that are no longer asked for would otherwise stay. */
static void keep_or_release(allocation_header freed) {
  size_t limit = td_min(td_memory_budget() / SPARES_IN_BUDGET, MOST_SPARE_BYTES);
  if (freed.charged > limit) {
    release(freed);
    return;
  }
  while (!add_spare(freed, limit))
    release(take_spare(0));
}

void td_memory_drop_spares(void) {
  for (allocation_header spare = take_spare(0); spare.start; spare = take_spare(0))
    release(spare);
}

/* ---- Allocating ------------------------------------------------------------------------------ */

static void *allocate(size_t size, size_t *credit, bool is_output, td_error *err) {
  size_t charged = td_min(size, SIZE_MAX - OVERHEAD) + OVERHEAD;
  size_t prepaid = td_min(charged, *credit);
  if (!td_budget_charge(charged - prepaid, err))
    return NULL;
  *credit -= prepaid;
  bool may_be_spare = is_output && charged >= SMALLEST_SPARE;
  char *start = may_be_spare ? take_spare(charged).start : NULL;
  if (!start)
    start = charged >= MAP_THRESHOLD ? map_pages(charged) : allocate_in_heap(charged);
  if (!start) {
    td_budget_refund(charged);
    td_out_of_memory(err);
    return NULL;
  }
  char *memory = start + sizeof(allocation_header);
  memory += -(uintptr_t)memory % TD_ALIGNMENT;
  ((allocation_header *)memory)[-1] = (allocation_header){start, charged, may_be_spare};
  return memory;
}

void *td_memory_alloc(size_t size, td_error *err) {
  return allocate(size, &(size_t){0}, false, err);
}

void *td_memory_alloc_output(size_t size, size_t *credit, td_error *err) {
  return allocate(size, credit, true, err);
}

void td_memory_free(void *memory) {
  if (!memory)
    return;
  allocation_header allocation = ((allocation_header *)memory)[-1];
  if (allocation.may_be_spare)
    keep_or_release(allocation);
  else
    release(allocation);
  td_budget_refund(allocation.charged);
}

void td_memory_shrink(void *memory, size_t size) {
  allocation_header *allocation = (allocation_header *)memory - 1;
  /* What is left must still count as mapped when it is freed. */
  size_t kept = td_round_up(td_max(size + OVERHEAD, MAP_THRESHOLD), (size_t)sysconf(_SC_PAGESIZE));
  if (kept >= allocation->charged ||
      munmap((char *)allocation->start + kept, allocation->charged - kept) != 0)
    return;
  td_budget_refund(allocation->charged - kept);
  allocation->charged = kept;
}

void td_memory_discard(void *start, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t before = -(uintptr_t)start % page;
  if (size >= before + page)
    madvise((char *)start + before, (size - before) / page * page, MADV_DONTNEED);
}
