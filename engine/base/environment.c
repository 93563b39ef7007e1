/* Names the variable of each flag, and finds variables that are probably misspelt. */
#include "engine/base/environment.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "engine/base/error.h"
#include "engine/base/suggest.h"

/* ---- Names ----------------------------------------------------------------------------------- */

td_variable_name td_variable_of(const char *prefix, const char *flag_name) {
  td_variable_name name;
  snprintf(name.text, sizeof name.text, "%s%s", prefix, flag_name);
  for (char *letter = name.text; *letter; letter++)
    *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
  return name;
}

bool td_is_service_variable(const char *name, const char *value) {
  static const struct {
    const char *name, *value;
  } patterns[] = {
      {"*_SERVICE_HOST", "*"}, {"*_SERVICE_PORT", "*"}, {"*_SERVICE_PORT_*", "*"},
      {"*_PORT", "tcp://*"},   {"*_PORT", "udp://*"},   {"*_PORT", "sctp://*"},
      {"*_PORT_[0-9]*", "*"},
  };
  for (size_t i = 0; i < TD_COUNT_OF(patterns); i++)
    if (fnmatch(patterns[i].name, name, 0) == 0 && fnmatch(patterns[i].value, value, 0) == 0)
      return true;
  return false;
}

/* ---- Mistakes -------------------------------------------------------------------------------- */

/* How the name of a variable that is set compares with those that are read. */
typedef struct {
  const char *name, *prefix;
  bool is_read, is_near_guard;
  td_variable_name nearest; /* empty if none is alike */
  size_t distance;
} name_comparison;

/* spelling is the flag's name or its alias. Only the name is read from the environment. */
static void compare(name_comparison *c, const char *flag_name, const char *spelling,
                    bool is_guard) {
  td_variable_name variable = td_variable_of(c->prefix, flag_name);
  td_variable_name spelt = td_variable_of(c->prefix, spelling);
  c->is_read |= strcmp(c->name, variable.text) == 0;
  td_suggestion suggestion = {.typed = c->name};
  td_suggestion_offer(&suggestion, spelt.text);
  if (!suggestion.best)
    return;
  c->is_near_guard |= is_guard && suggestion.distance <= 1;
  if (suggestion.distance < c->distance) {
    c->nearest = variable;
    c->distance = suggestion.distance;
  }
}

static name_comparison compare_with_all(const td_command_line *line, const char *name) {
  name_comparison c = {name, line->environment_prefix, .distance = SIZE_MAX};
  for (const char *const *guard = line->guard_variables; guard && *guard; guard++)
    compare(&c, *guard, *guard, true);
  for (size_t i = 0; i < line->group_count; i++)
    for (const td_flag *flag = line->groups[i].flags; flag->name; flag++) {
      compare(&c, flag->name, flag->name, flag->is_guard);
      if (flag->alias)
        compare(&c, flag->name, flag->alias, flag->is_guard);
    }
  return c;
}

static bool is_mistake(const td_command_line *line, const name_comparison *c) {
  size_t prefix_length = strlen(c->prefix);
  if (c->is_near_guard)
    return true;
  if (!line->guard_words || strncasecmp(c->name, c->prefix, prefix_length) != 0)
    return false;
  const char *rest = c->name + prefix_length;
  for (const char *const *word = line->guard_words; *word; word++)
    if (strcasestr(rest, *word))
      return true;
  return c->distance <= strlen(rest) / 3;
}

/* The message leaves the value out, since it may be a secret. */
static bool check_variable(const td_command_line *line, const char *name, td_error *err) {
  name_comparison c = compare_with_all(line, name);
  if (c.is_read || !is_mistake(line, &c))
    return true;
  if (c.nearest.text[0])
    return td_fail(err, TD_INVALID, "unknown variable %s; did you mean %s?", name, c.nearest.text);
  return td_fail(err, TD_INVALID, "unknown variable %s; unset it, or see --help for the settings",
                 name);
}

bool td_environment_check(const td_command_line *line, td_error *err) {
  for (char **entry = environ; *entry; entry++) {
    size_t length = strcspn(*entry, "=");
    const char *value = *entry + length + ((*entry)[length] == '=');
    td_variable_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)td_min(length, sizeof name.text), *entry);
    if (!td_is_service_variable(name.text, value) && !check_variable(line, name.text, err))
      return false;
  }
  return true;
}
