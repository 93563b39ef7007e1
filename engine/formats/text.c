/* Skips UTF-8's byte order mark, and refuses text in other encodings. */
#include "engine/formats/text.h"

#include <string.h>

#include "engine/base/error.h"

const char *td_text_start(const char *bytes, size_t size, td_error *err) {
  if (memchr(bytes, 0, size)) {
    td_error_set(err, TD_INVALID, (td_location){0},
                 "the file is UTF-16 or binary; save it as UTF-8");
    return NULL;
  }
  return size >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? bytes + 3 : bytes;
}
