#include "engine/base/memory.h"

#include <pthread.h>
#include <stdlib.h>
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
  bool is_output;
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

/* ---- Spare mappings of outputs --------------------------------------------------------------- */

enum { MOST_SPARES = 8, MOST_SPARE_BYTES = 256 << 20, SPARES_IN_BUDGET = 64 };

static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static allocation_header spares[MOST_SPARES]; /* an unused one is all zeros */

static bool keep_spare(allocation_header freed) {
  size_t limit = td_min(td_memory_budget() / SPARES_IN_BUDGET, MOST_SPARE_BYTES);
  size_t total = freed.charged;
  allocation_header *unused = NULL;
  pthread_mutex_lock(&spares_lock);
  for (size_t i = 0; i < MOST_SPARES; i++) {
    total += spares[i].charged;
    unused = spares[i].start ? unused : &spares[i];
  }
  bool has_room = unused && total <= limit;
  if (has_room)
    *unused = freed;
  pthread_mutex_unlock(&spares_lock);
  return has_room;
}

/* One of just this size, or with a size of 0 any. Its start is NULL if there is none. */
static allocation_header remove_spare(size_t size) {
  allocation_header found = {0};
  pthread_mutex_lock(&spares_lock);
  for (size_t i = 0; i < MOST_SPARES && !found.start; i++)
    if (size == 0 || spares[i].charged == size) {
      found = spares[i];
      spares[i] = (allocation_header){0};
    }
  pthread_mutex_unlock(&spares_lock);
  return found;
}

void td_memory_drop_spares(void) {
  for (allocation_header spare = remove_spare(0); spare.start; spare = remove_spare(0))
    munmap(spare.start, spare.charged);
}

/* ---- Allocating ------------------------------------------------------------------------------ */

static void *allocate(size_t size, size_t *credit, bool is_output, td_error *err) {
  size_t charged = td_min(size, SIZE_MAX - OVERHEAD) + OVERHEAD;
  size_t prepaid = td_min(charged, *credit);
  if (!td_budget_charge(charged - prepaid, err))
    return NULL;
  *credit -= prepaid;
  char *start = is_output && charged >= MAP_THRESHOLD ? remove_spare(charged).start : NULL;
  if (!start)
    start = charged >= MAP_THRESHOLD ? map_pages(charged) : allocate_in_heap(charged);
  if (!start) {
    td_budget_refund(charged);
    td_out_of_memory(err);
    return NULL;
  }
  char *memory = start + sizeof(allocation_header);
  memory += -(uintptr_t)memory % TD_ALIGNMENT;
  ((allocation_header *)memory)[-1] = (allocation_header){start, charged, is_output};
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
  if (allocation.charged < MAP_THRESHOLD)
    free(allocation.start);
  else if (!allocation.is_output || !keep_spare(allocation))
    munmap(allocation.start, allocation.charged);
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
