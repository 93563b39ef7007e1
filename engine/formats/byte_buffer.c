/* A buffer that doubles its capacity as it fills, up to its limit. */
#include "engine/formats/byte_buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engine/base/budget.h"
#include "engine/base/error.h"
#include "engine/base/memory.h"

enum { SMALLEST_CAPACITY = 512 };

/* A buffer that ends up no larger than a huge page stays in the heap, where it costs no page
 * faults. Any other is mapped early, so that it leaves little behind there. */
enum { HUGE_PAGE_SIZE = 2 << 20, SMALLEST_MAPPING = 256 << 10 };

static size_t limit_of(const td_byte_buffer *buffer) {
  return buffer->limit ? td_min(buffer->limit, SIZE_MAX / 2) : SIZE_MAX / 2;
}

static bool check_limit(const td_byte_buffer *buffer, size_t more) {
  return more <= limit_of(buffer) - buffer->size ||
         td_fail_over(buffer->err, buffer->setting, TD_LIMIT, "larger than the limit of %zu bytes",
                      limit_of(buffer));
}

static void free_data(td_byte_buffer *buffer) {
  if (buffer->is_mapped) {
    munmap(buffer->data, buffer->capacity);
    td_budget_refund(buffer->capacity);
  } else {
    td_memory_free(buffer->data);
  }
  buffer->is_mapped = false;
}

static void move_to(td_byte_buffer *buffer, char *data, size_t capacity) {
  if (buffer->data)
    memcpy(data, buffer->data, buffer->size);
  free_data(buffer);
  buffer->data = data;
  buffer->capacity = capacity;
}

static bool grow_by_doubling(td_byte_buffer *buffer, size_t more, size_t largest) {
  size_t doubled = td_min(td_max(2 * buffer->capacity, SMALLEST_CAPACITY), largest);
  size_t capacity = td_max(buffer->size + more, doubled);
  char *data = td_memory_alloc(capacity, buffer->err);
  if (data)
    move_to(buffer, data, capacity);
  return data != NULL;
}

static bool grow_mapping(td_byte_buffer *buffer, size_t capacity) {
  size_t added = buffer->is_mapped ? capacity - buffer->capacity : capacity;
  if (!td_budget_charge(added, buffer->err))
    return false;
  char *data = buffer->is_mapped ? mremap(buffer->data, buffer->capacity, capacity, MREMAP_MAYMOVE)
                                 : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    td_budget_refund(added);
    return td_out_of_memory(buffer->err);
  }
  if (!buffer->is_mapped) {
    madvise(data, capacity, MADV_HUGEPAGE); /* only a hint, for fewer faults */
    move_to(buffer, data, capacity);
  }
  buffer->data = data;
  buffer->capacity = capacity;
  buffer->is_mapped = true;
  return true;
}

static bool grow_sparingly(td_byte_buffer *buffer, size_t more, size_t final_size) {
  size_t needed = buffer->size + more;
  size_t largest = td_max(td_min(final_size, limit_of(buffer)), needed);
  if (largest <= HUGE_PAGE_SIZE || needed < SMALLEST_MAPPING)
    return grow_by_doubling(buffer, more, largest);
  size_t capacity = needed + needed / 8;
  if (capacity > 2 * (size_t)HUGE_PAGE_SIZE)
    capacity = td_round_up(capacity, HUGE_PAGE_SIZE);
  return grow_mapping(buffer, td_min(capacity, largest));
}

static bool must_grow(const td_byte_buffer *buffer, size_t more) {
  return !buffer->failed && (!buffer->data || more > buffer->capacity - buffer->size);
}

char *td_byte_buffer_reserve(td_byte_buffer *buffer, size_t more) {
  if (must_grow(buffer, more))
    buffer->failed =
        !check_limit(buffer, more) || !grow_by_doubling(buffer, more, limit_of(buffer));
  return buffer->failed ? NULL : buffer->data + buffer->size;
}

char *td_byte_buffer_reserve_sparingly(td_byte_buffer *buffer, size_t more, size_t final_size) {
  if (must_grow(buffer, more))
    buffer->failed = !check_limit(buffer, more) || !grow_sparingly(buffer, more, final_size);
  return buffer->failed ? NULL : buffer->data + buffer->size;
}

void td_byte_buffer_printf(td_byte_buffer *buffer, const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0) {
    td_out_of_memory(buffer->err);
    buffer->failed = true;
    return;
  }
  td_byte_buffer_append(buffer, text, (size_t)length);
  free(text);
}

void td_byte_buffer_free(td_byte_buffer *buffer) {
  free_data(buffer);
  buffer->data = NULL;
  buffer->size = buffer->capacity = 0;
}
