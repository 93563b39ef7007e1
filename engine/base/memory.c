#include "engine/base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/budget.h"
#include "engine/base/error.h"

/* Below this size, malloc's reuse of freed memory saves more page faults than mapping is worth. */
enum { MAP_THRESHOLD = 2 << 20 };
enum { HUGE_PAGE_SIZE = 2 << 20 };
enum { ROUNDING_THRESHOLD = 32 << 10, ROUNDING = 256 };

/* Stands just before the memory that the caller sees. */
typedef struct {
  void *start;
  size_t charged;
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

void *td_memory_alloc(size_t size, td_error *err) {
  return td_memory_alloc_prepaid(size, &(size_t){0}, err);
}

void *td_memory_alloc_prepaid(size_t size, size_t *credit, td_error *err) {
  size_t charged = td_min(size, SIZE_MAX - OVERHEAD) + OVERHEAD;
  size_t prepaid = td_min(charged, *credit);
  if (!td_budget_charge(charged - prepaid, err))
    return NULL;
  *credit -= prepaid;
  char *start = charged >= MAP_THRESHOLD ? map_pages(charged) : allocate_in_heap(charged);
  if (!start) {
    td_budget_refund(charged);
    td_out_of_memory(err);
    return NULL;
  }
  char *memory = start + sizeof(allocation_header);
  memory += -(uintptr_t)memory % TD_ALIGNMENT;
  ((allocation_header *)memory)[-1] = (allocation_header){start, charged};
  return memory;
}

void td_memory_free(void *memory) {
  if (!memory)
    return;
  allocation_header allocation = ((allocation_header *)memory)[-1];
  if (allocation.charged >= MAP_THRESHOLD)
    munmap(allocation.start, allocation.charged);
  else
    free(allocation.start);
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
