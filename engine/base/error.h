/* Filling in a td_error. Each of these yields false, so that `return td_fail(...)` reads well.
 * They are macros so that compilers and analysers see that too. */
#ifndef TD_BASE_ERROR_H
#define TD_BASE_ERROR_H

#include <stdarg.h>

#include "engine/base/common.h"
#include "engine/tensord.h"

/* td_fail(err, status, format, ...) and td_fail_at(err, status, location, format, ...) */
#define td_fail(err, status, ...) td_fail_at(err, status, (td_location){0}, __VA_ARGS__)
#define td_fail_at(...) (td_error_set(__VA_ARGS__), td_failed())

/* td_fail_over(err, setting, status, format, ...) also says which setting is in the way. */
#define td_fail_over(err, setting, ...) ((void)td_fail(err, __VA_ARGS__), td_blame(err, setting))

/* td_wrap(err, format, ...) puts "context: " before the message. */
#define td_wrap(...) (td_error_prefix(__VA_ARGS__), td_failed())

#define td_out_of_memory(err) td_fail(err, TD_NO_MEMORY, "out of memory")

static inline bool td_failed(void) {
  return false;
}

static inline bool td_blame(td_error *err, td_setting setting) {
  err->setting = setting;
  return false;
}

void td_error_set(td_error *err, td_status status, td_location location, const char *format, ...)
    TD_PRINTF(4, 5);
void td_error_vset(td_error *err, td_status status, td_location location, const char *format,
                   va_list arguments) TD_PRINTF(4, 0);

/* These add text before or after the message, and keep the rest of the error. */
void td_error_prefix(td_error *err, const char *format, ...) TD_PRINTF(2, 3);
void td_error_append(td_error *err, const char *format, ...) TD_PRINTF(2, 3);

/* Puts "FILE:LINE:COLUMN: " before the message, leaving out what is unknown. file may be NULL. */
void td_error_in_file(td_error *err, const char *file);

#endif
