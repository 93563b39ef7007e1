/* Aligned allocations that are charged to the memory budget, and the blobs built on them. */
#include "engine/base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/error.h"
#include "engine/base/machine.h"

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

static atomic_size_t budget;
static atomic_size_t in_use;

void td_memory_set_budget(size_t bytes) {
  budget = bytes;
}

size_t td_memory_budget(void) {
  size_t unset = 0;
  if (!budget)
    atomic_compare_exchange_strong(&budget, &unset, td_machine_memory() / 10 * 9);
  return budget;
}

size_t td_memory_in_use(void) {
  return in_use;
}

static bool charge(size_t size, td_error *err) {
  size_t limit = td_min(td_memory_budget(), SIZE_MAX / 2);
  size_t used = in_use;
  do {
    if (size > limit || used + size + OVERHEAD > limit)
      return td_fail_over(
          err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY,
          "%zu more bytes would exceed the memory budget of %zu bytes, of which %zu are "
          "in use",
          size, limit, used);
  } while (!atomic_compare_exchange_weak(&in_use, &used, used + size + OVERHEAD));
  return true;
}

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
  if (!charge(size, err))
    return NULL;
  size_t charged = size + OVERHEAD;
  char *start = charged >= MAP_THRESHOLD ? map_pages(charged) : allocate_in_heap(charged);
  if (!start) {
    in_use -= charged;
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
  in_use -= allocation.charged;
}

void td_memory_shrink(void *memory, size_t size) {
  allocation_header *allocation = (allocation_header *)memory - 1;
  /* What is left must still count as mapped when it is freed. */
  size_t kept = td_round_up(td_max(size + OVERHEAD, MAP_THRESHOLD), (size_t)sysconf(_SC_PAGESIZE));
  if (kept >= allocation->charged ||
      munmap((char *)allocation->start + kept, allocation->charged - kept) != 0)
    return;
  in_use -= allocation->charged - kept;
  allocation->charged = kept;
}

void td_memory_discard(void *start, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t before = -(uintptr_t)start % page;
  if (size >= before + page)
    madvise((char *)start + before, (size - before) / page * page, MADV_DONTNEED);
}

td_blob *td_blob_create(size_t size, td_error *err) {
  static _Atomic uint64_t last_id;
  /* The blob's fields take the first aligned unit of the allocation. */
  td_blob *blob = td_memory_alloc(td_min(size, SIZE_MAX - TD_ALIGNMENT) + TD_ALIGNMENT, err);
  if (!blob)
    return NULL;
  blob->data = (char *)blob + TD_ALIGNMENT;
  blob->size = size;
  blob->id = ++last_id;
  atomic_init(&blob->references, 1);
  blob->adopted = NULL;
  return blob;
}

td_blob *td_blob_adopt(void *memory, size_t size, td_error *err) {
  td_blob *blob = td_blob_create(0, err);
  if (!blob)
    return NULL;
  blob->data = blob->adopted = memory;
  blob->size = size;
  return blob;
}

td_blob *td_blob_retain(td_blob *blob) {
  blob->references++;
  return blob;
}

void td_blob_release(td_blob *blob) {
  if (!blob || --blob->references > 0)
    return;
  td_memory_free(blob->adopted);
  td_memory_free(blob);
}
