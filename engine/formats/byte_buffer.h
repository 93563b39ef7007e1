/* Bytes that grow at the end, counted against the memory budget.
 *
 * The first failure fills *err and sets failed, and later calls do nothing. So a writer appends
 * freely and checks once. One thread uses a buffer at a time. */
#ifndef TD_FORMATS_BYTE_BUFFER_H
#define TD_FORMATS_BYTE_BUFFER_H

#include <string.h>

#include "engine/base/common.h"
#include "engine/tensord.h"

/* Start from (td_byte_buffer){.err = err}, with a limit and its setting if there is one. */
typedef struct {
  char *data;
  size_t size, capacity;
  size_t limit;       /* on size; 0 for none */
  td_setting setting; /* that the limit comes from */
  td_error *err;
  bool failed;
  bool is_mapped; /* data is not from td_memory_alloc, so it cannot be taken over */
} td_byte_buffer;

/* Makes room for this many more bytes, and returns where they go or NULL. The caller adds what it
 * wrote to size. */
char *td_byte_buffer_reserve(td_byte_buffer *buffer, size_t more);

/* The same for a buffer that may stop short of final_size, which is SIZE_MAX if it is unknown. Its
 * capacity stays close to its size, and once it is large it grows without being copied. */
char *td_byte_buffer_reserve_sparingly(td_byte_buffer *buffer, size_t more, size_t final_size);

/* Inline, since a response is made of many short pieces of constant length. */
static inline void td_byte_buffer_append(td_byte_buffer *buffer, const void *bytes, size_t size) {
  bool fits = !buffer->failed && size < buffer->capacity - buffer->size;
  char *room = fits ? buffer->data + buffer->size : td_byte_buffer_reserve(buffer, size);
  if (room && size) {
    memcpy(room, bytes, size);
    buffer->size += size;
  }
}

void td_byte_buffer_printf(td_byte_buffer *buffer, const char *format, ...) TD_PRINTF(2, 3);

static inline void td_byte_buffer_text(td_byte_buffer *buffer, const char *text) {
  td_byte_buffer_append(buffer, text, strlen(text));
}

/* Leaves the buffer empty, with its settings. */
void td_byte_buffer_free(td_byte_buffer *buffer);

#endif
