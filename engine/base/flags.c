/* Parses flags from the command line and the environment, and prints their help. */
#include "engine/base/flags.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/base/environment.h"
#include "engine/base/error.h"
#include "engine/base/suggest.h"

enum { LONGEST_NAME = 96, HELP_COLUMN = 34, HELP_WIDTH = 100 };

/* A flag together with the field that it fills. */
typedef struct {
  const td_flag *flag;
  void *field;
  bool was_given; /* on the command line */
} flag_binding;

typedef struct {
  td_command_line *line;
  TD_LIST(flag_binding) bindings;
  char *const *next, *const *end; /* the arguments still to read */
  td_error *err;
} flag_parser;

/* ---- Values ---------------------------------------------------------------------------------- */

static bool parse_bool(const char *text, bool *value) {
  static const char *const words[][2] = {{"false", "true"}, {"0", "1"}, {"no", "yes"},
                                         {"off", "on"},     {"f", "t"}, {"n", "y"}};
  for (size_t i = 0; i < TD_COUNT_OF(words); i++)
    for (int truth = 0; truth < 2; truth++)
      if (strcasecmp(text, words[i][truth]) == 0) {
        *value = truth;
        return true;
      }
  return false;
}

static bool parse_count(const char *text, size_t *value) {
  char *end;
  errno = 0;
  *value = strtoull(text, &end, 10);
  return isdigit((unsigned char)*text) && !*end && !errno;
}

/* Reads a decimal number that is not negative, and returns what follows it, or NULL. */
static const char *parse_decimal(const char *text, double *value) {
  char *end;
  *value = strtod(text, &end);
  bool is_decimal = (isdigit((unsigned char)*text) || *text == '.') && !strpbrk(text, "xX");
  return is_decimal && end != text && isfinite(*value) ? end : NULL;
}

/* KB, MB and so on count in thousands. Every other spelling (k, Ki, KiB) counts in 1,024s. */
static bool parse_unit(const char *text, double *bytes) {
  static const char prefixes[] = "kmgt";
  *bytes = 1;
  if (!*text || strcasecmp(text, "b") == 0)
    return true;
  const char *prefix = strchr(prefixes, tolower((unsigned char)*text++));
  if (!prefix)
    return false;
  bool is_decimal = strcasecmp(text, "b") == 0;
  *bytes = pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
  return is_decimal || !*text || strcasecmp(text, "i") == 0 || strcasecmp(text, "ib") == 0;
}

static bool parse_bytes(const char *text, size_t *value) {
  if (parse_count(text, value))
    return true;
  double number, unit;
  const char *rest = parse_decimal(text, &number);
  if (!rest || !parse_unit(rest + (*rest == ' '), &unit) || number * unit >= 0x1p63)
    return false;
  *value = (size_t)(number * unit);
  return true;
}

static bool parse_choice(const char *text, const char *choices, int *value) {
  for (int index = 0; *choices; index++) {
    size_t length = strcspn(choices, "|");
    if (strlen(text) == length && strncasecmp(text, choices, length) == 0) {
      *value = index;
      return true;
    }
    choices += length + (choices[length] == '|');
  }
  return false;
}

static bool check_range(const td_flag *flag, size_t value, td_error *err) {
  if (value < flag->lowest)
    return td_fail(err, TD_INVALID, "must be at least %zu, not %zu", flag->lowest, value);
  if (flag->highest && value > flag->highest)
    return td_fail(err, TD_INVALID, "must be at most %zu, not %zu", flag->highest, value);
  return true;
}

static bool expected(const char *what, const char *text, td_error *err) {
  return td_fail(err, TD_INVALID, "expected %s, not '%s'", what, text);
}

static bool refuse_empty(td_error *err) {
  return td_fail(err, TD_INVALID, "the value is empty; give one, or leave the setting out");
}

static bool assign_path(const flag_binding *target, const char *text, td_error *err) {
  const char **path = target->field;
  if (target->was_given && strcmp(*path, text) != 0)
    return td_fail(err, TD_INVALID, "it takes one path, but is given both '%s' and '%s'", *path,
                   text);
  *path = text;
  return true;
}

static bool assign(flag_parser *p, const flag_binding *target, const char *text) {
  const td_flag *flag = target->flag;
  void *field = target->field;
  if (flag->is_guard && !*text)
    return refuse_empty(p->err);
  switch (flag->kind) {
  case TD_FLAG_BOOL:
    return parse_bool(text, field) || expected("true or false", text, p->err);
  case TD_FLAG_COUNT:
    return parse_count(text, field) ? check_range(flag, *(size_t *)field, p->err)
                                    : expected("a whole number, 0 or more", text, p->err);
  case TD_FLAG_BYTES:
    return parse_bytes(text, field) ? check_range(flag, *(size_t *)field, p->err)
                                    : expected("a size such as 4096 or 64MiB", text, p->err);
  case TD_FLAG_NUMBER: {
    const char *rest = parse_decimal(text, field);
    return (rest && !*rest) || expected("a number, 0 or more", text, p->err);
  }
  case TD_FLAG_STRING:
    *(const char **)field = text;
    return true;
  case TD_FLAG_PATH:
    return assign_path(target, text, p->err);
  case TD_FLAG_CHOICE:
    return parse_choice(text, flag->placeholder, field) ||
           expected(flag->placeholder, text, p->err);
  case TD_FLAG_LIST:
    return TD_PUSH(&p->line->arena, (td_string_list *)field, text, p->err);
  case TD_FLAG_NOTED_BOOL:
    if (!parse_bool(text, field))
      return expected("true or false", text, p->err);
    __attribute__((fallthrough));
  default:
    return TD_PUSH(&p->line->arena, &p->line->ignored, flag->name, p->err);
  }
}

/* ---- The command line ------------------------------------------------------------------------ */

static bool is_boolean(const td_flag *flag) {
  return flag->kind == TD_FLAG_BOOL || flag->kind == TD_FLAG_IGNORED_BOOL ||
         flag->kind == TD_FLAG_NOTED_BOOL;
}

static bool same_name(const char *a, const char *b) {
  for (; *a && *b; a++, b++)
    if (*a != *b && !(strchr("-_", *a) && strchr("-_", *b)))
      return false;
  return *a == *b;
}

static flag_binding *find(const flag_parser *p, const char *name) {
  for (size_t i = 0; i < p->bindings.count; i++) {
    const td_flag *flag = p->bindings.items[i].flag;
    if (same_name(flag->name, name) || (flag->alias && same_name(flag->alias, name)))
      return &p->bindings.items[i];
  }
  return NULL;
}

/* The boolean that --noflag or --no-flag turns off. */
static flag_binding *find_negated(const flag_parser *p, const char *name) {
  if (strncmp(name, "no", 2) != 0)
    return NULL;
  flag_binding *target = find(p, name + 2 + (name[2] == '-' || name[2] == '_'));
  return target && is_boolean(target->flag) ? target : NULL;
}

static bool refuse_unknown(const flag_parser *p, const char *name) {
  td_suggestion suggestion = {.typed = name};
  td_suggestion_offer(&suggestion, "help");
  td_suggestion_offer(&suggestion, "version");
  for (size_t i = 0; i < p->bindings.count; i++)
    td_suggestion_offer(&suggestion, p->bindings.items[i].flag->name);
  if (suggestion.best)
    return td_fail(p->err, TD_INVALID, "unknown flag --%s; did you mean --%s?", name,
                   suggestion.best);
  return td_fail(p->err, TD_INVALID, "unknown flag --%s; --help lists the flags", name);
}

/* Takes the value of a flag that has no '=' from the next argument. NULL if there is none. */
static const char *take_spaced_value(flag_parser *p, const td_flag *flag) {
  const char *next = p->next < p->end ? *p->next : NULL;
  bool unused;
  if (is_boolean(flag) && !(next && parse_bool(next, &unused)))
    return "true";
  if (!next || strncmp(next, "--", 2) == 0)
    return NULL;
  return *p->next++;
}

/* Notes --help or --version, which every program has. Returns false for any other name. */
static bool take_builtin_flag(flag_parser *p, const char *name) {
  bool is_help = same_name(name, "help") || same_name(name, "h");
  bool is_version = same_name(name, "version") || same_name(name, "v");
  p->line->wants_help |= is_help;
  p->line->wants_version |= is_version;
  return is_help || is_version;
}

static bool parse_flag(flag_parser *p, const char *argument) {
  const char *start = argument + 1 + (argument[1] == '-');
  size_t length = strcspn(start, "=");
  char name[LONGEST_NAME];
  snprintf(name, sizeof name, "%.*s", (int)td_min(length, sizeof name), start);
  const char *value = start[length] ? start + length + 1 : NULL;

  flag_binding *target = find(p, name);
  if (!target && !value) {
    target = find_negated(p, name);
    value = "false";
  }
  if (!target)
    return take_builtin_flag(p, name) || refuse_unknown(p, name);
  if (!value)
    value = take_spaced_value(p, target->flag);
  if (!value)
    return td_fail(p->err, TD_INVALID, "--%s needs a value", name);
  if (!assign(p, target, value))
    return td_wrap(p->err, "--%s", name);
  target->was_given = true;
  return true;
}

static bool parse_arguments(flag_parser *p) {
  bool flags_ended = false;
  while (p->next < p->end) {
    const char *argument = *p->next++;
    if (flags_ended || argument[0] != '-' || !argument[1]) {
      if (!TD_PUSH(&p->line->arena, &p->line->words, argument, p->err))
        return false;
    } else if (strcmp(argument, "--") == 0) {
      flags_ended = true;
    } else if (!parse_flag(p, argument)) {
      return false;
    }
  }
  return true;
}

/* ---- The environment and the defaults -------------------------------------------------------- */

static bool assign_each(flag_parser *p, const flag_binding *target, const char *text) {
  if (target->flag->is_guard && !text[strspn(text, ",")])
    return refuse_empty(p->err);
  char *rest = td_arena_copy(&p->line->arena, text, strlen(text), p->err);
  if (!rest)
    return false;
  for (const char *item = strsep(&rest, ","); item; item = strsep(&rest, ","))
    if (*item && !assign(p, target, item))
      return false;
  return true;
}

static bool assign_fallback(flag_parser *p, const flag_binding *target) {
  const td_flag *flag = target->flag;
  const char *prefix = p->line->environment_prefix;
  td_variable_name variable = td_variable_of(prefix ? prefix : "", flag->name);
  const char *text = prefix ? getenv(variable.text) : NULL;
  /* Templates leave a variable empty to mean the default, which for a guard is no protection. */
  if (!text || (!*text && !flag->is_guard) || td_is_service_variable(variable.text, text))
    return !flag->default_value || assign(p, target, flag->default_value);
  return (flag->kind == TD_FLAG_LIST ? assign_each(p, target, text) : assign(p, target, text)) ||
         td_wrap(p->err, "%s", variable.text);
}

bool td_flags_parse(td_command_line *line, int count, char *const *arguments, td_error *err) {
  flag_parser p = {.line = line, .next = arguments, .end = arguments + count, .err = err};
  for (size_t i = 0; i < line->group_count; i++)
    for (const td_flag *flag = line->groups[i].flags; flag->name; flag++) {
      char *settings = line->groups[i].settings;
      flag_binding target = {flag, settings ? settings + flag->offset : NULL, false};
      if (!TD_PUSH(&line->arena, &p.bindings, target, err))
        return false;
    }
  if (!parse_arguments(&p))
    return false;
  for (size_t i = 0; i < p.bindings.count; i++)
    if (!p.bindings.items[i].was_given && !assign_fallback(&p, &p.bindings.items[i]))
      return false;
  bool will_run = !line->wants_help && !line->wants_version;
  return !will_run || !line->environment_prefix || td_environment_check(line, err);
}

void td_flags_free(td_command_line *line) {
  td_arena_free(&line->arena);
}

/* ---- Help ------------------------------------------------------------------------------------ */

static void print_wrapped(const char *text, int column, FILE *out) {
  for (bool is_first = true; *text; is_first = false) {
    int length = (int)strcspn(text, " ");
    if (is_first ? column >= HELP_COLUMN - 1 : column + 1 + length > HELP_WIDTH) {
      fputc('\n', out);
      column = 0;
    }
    int padding = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
    column += fprintf(out, "%*s%.*s", padding, "", length, text);
    text += length + (text[length] == ' ');
  }
  fputc('\n', out);
}

static void print_flag(const td_flag *flag, FILE *out) {
  int column = fprintf(out, "  --%s", flag->name);
  if (flag->placeholder)
    column += fprintf(out, "=%s", flag->placeholder);
  char alias[LONGEST_NAME] = "", fallback[LONGEST_NAME] = "", text[1024];
  if (flag->alias)
    snprintf(alias, sizeof alias, " (also --%s)", flag->alias);
  if (flag->default_value)
    snprintf(fallback, sizeof fallback, " (default: %s)", flag->default_value);
  snprintf(text, sizeof text, "%s%s%s%s", flag->help,
           flag->kind == TD_FLAG_LIST ? " (repeatable)" : "", alias, fallback);
  print_wrapped(text, column, out);
}

void td_flags_print_help(const td_command_line *line, FILE *out) {
  size_t length = strlen(line->usage);
  fprintf(out, "%s%s", line->usage, length && line->usage[length - 1] == '\n' ? "" : "\n");
  for (size_t i = 0; i < line->group_count; i++) {
    bool has_title = false;
    for (const td_flag *flag = line->groups[i].flags; flag->name; flag++) {
      if (!flag->help || !line->groups[i].title)
        continue;
      if (!has_title)
        fprintf(out, "\n%s:\n", line->groups[i].title);
      has_title = true;
      print_flag(flag, out);
    }
  }
  if (line->environment_prefix)
    fprintf(out, "\nA flag can also come from the environment: --some-flag as %sSOME_FLAG.\n",
            line->environment_prefix);
}
