/* Lines on standard error, as text or JSON. Whatever a message holds, it stays one line of UTF-8.
 * log_output.h says how they get there. Callable from any thread once started. */
#ifndef TD_SERVER_LOG_H
#define TD_SERVER_LOG_H

#include "engine/base/error.h"

typedef enum { TD_LOG_ERROR, TD_LOG_WARNING, TD_LOG_INFO, TD_LOG_DEBUG } td_log_level;

typedef struct {
  td_log_level level;
  enum { TD_LOG_TEXT, TD_LOG_JSON } format;
  bool access;
} td_log_settings;

/* Call this once, before there are other threads. Its failure can still be logged. */
TD_NODISCARD bool td_log_start(const td_log_settings *settings, td_error *err);

void td_log(td_log_level level, const char *format, ...) TD_PRINTF(2, 3);

typedef struct {
  const char *request_id, *peer, *method, *path;
  unsigned status;
  size_t received_bytes, sent_bytes;
  double duration_ms;
} td_access_entry;

bool td_log_wants_access(void);
void td_log_access(const td_access_entry *entry);

#endif
