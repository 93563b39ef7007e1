/* Formats an error's message, and adds context to it. */
#include "engine/base/error.h"

#include <stdio.h>
#include <string.h>

void td_error_vset(td_error *err, td_status status, td_location location, const char *format,
                   va_list arguments) {
  /* Formatted aside, because an argument may be the old message. */
  td_error fresh = {.status = status, .location = location};
  vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
  *err = fresh;
}

void td_error_set(td_error *err, td_status status, td_location location, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  td_error_vset(err, status, location, format, arguments);
  va_end(arguments);
}

void td_error_prefix(td_error *err, const char *format, ...) {
  char context[sizeof err->message / 2]; /* so that a long context cannot push out the cause */
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context, sizeof context, format, arguments);
  va_end(arguments);
  td_setting setting = err->setting;
  td_error_set(err, err->status, err->location, "%s: %s", context, err->message);
  err->setting = setting;
}

void td_error_append(td_error *err, const char *format, ...) {
  size_t length = strlen(err->message);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(err->message + length, sizeof err->message - length, format, arguments);
  va_end(arguments);
}

void td_error_in_file(td_error *err, const char *file) {
  td_location at = err->location;
  if (file && at.line && at.column)
    td_error_prefix(err, "%s:%u:%u", file, at.line, at.column);
  else if (file && at.line)
    td_error_prefix(err, "%s:%u", file, at.line);
  else if (file)
    td_error_prefix(err, "%s", file);
  else if (at.line)
    td_error_prefix(err, "line %u", at.line);
}
