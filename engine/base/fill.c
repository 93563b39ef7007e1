#include "engine/base/fill.h"

#include <string.h>

#include "engine/base/common.h"

void td_repeat_start(void *bytes, size_t period, size_t size) {
  enum { LONGEST_SOURCE = 4096 }; /* which so stays in the cache */
  for (size_t done = period; done < size; done += period) {
    period = done <= LONGEST_SOURCE ? done : period;
    memcpy((char *)bytes + done, bytes, td_min(period, size - done));
  }
}

void td_fill_elements(void *to, size_t count, const void *element, size_t size) {
  if (count == 0)
    return;
  memcpy(to, element, size);
  td_repeat_start(to, size, count * size);
}
