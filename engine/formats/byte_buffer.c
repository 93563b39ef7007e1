/* A buffer that doubles its capacity as it fills, up to its limit. */
#include "engine/formats/byte_buffer.h"

#include <stdio.h>
#include <stdlib.h>

#include "engine/base/error.h"
#include "engine/base/memory.h"

enum { SMALLEST_CAPACITY = 512 };

static bool grow(td_byte_buffer *buffer, size_t more) {
  size_t limit = buffer->limit ? buffer->limit : SIZE_MAX / 2;
  if (more > limit - buffer->size)
    return td_fail_over(buffer->err, buffer->setting, TD_LIMIT,
                        "larger than the limit of %zu bytes", limit);
  size_t doubled = td_min(td_max(2 * buffer->capacity, SMALLEST_CAPACITY), limit);
  size_t capacity = td_max(buffer->size + more, doubled);
  char *data = td_memory_alloc(capacity, buffer->err);
  if (!data)
    return false;
  if (buffer->data)
    memcpy(data, buffer->data, buffer->size);
  td_memory_free(buffer->data);
  buffer->data = data;
  buffer->capacity = capacity;
  return true;
}

char *td_byte_buffer_reserve(td_byte_buffer *buffer, size_t more) {
  if (!buffer->failed && (!buffer->data || more > buffer->capacity - buffer->size))
    buffer->failed = !grow(buffer, more);
  return buffer->failed ? NULL : buffer->data + buffer->size;
}

void td_byte_buffer_append(td_byte_buffer *buffer, const void *bytes, size_t size) {
  char *room = td_byte_buffer_reserve(buffer, size);
  if (room && size) {
    memcpy(room, bytes, size);
    buffer->size += size;
  }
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
  td_memory_free(buffer->data);
  buffer->data = NULL;
  buffer->size = buffer->capacity = 0;
}
