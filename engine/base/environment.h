/* Flags as environment variables: their names, and the mistakes that people make in those. */
#ifndef TD_BASE_ENVIRONMENT_H
#define TD_BASE_ENVIRONMENT_H

#include "engine/base/flags.h"

typedef struct {
  char text[128];
} td_variable_name;

/* "TENSORD_" and "http-port" give TENSORD_HTTP_PORT. */
td_variable_name td_variable_of(const char *prefix, const char *flag_name);

/* Whether this is one of the variables that Kubernetes sets for each service. A service may be
 * named so that they look like ours. */
bool td_is_service_variable(const char *name, const char *value);

/* Fails on a variable that is not read, but looks as if it was meant to be. A guard is a flag that
 * protects something, so a misspelt one would silently leave that open. These names are refused:
 *
 *   - any within one edit of a guard's variable, prefix included;
 *   - if line->guard_words is set, any that has the prefix, and either holds one of those words or
 *     is a few edits away from a variable that is read.
 *
 * Other names pass, since scripts use the prefix for their own ends. */
TD_NODISCARD bool td_environment_check(const td_command_line *line, td_error *err);

#endif
