#include "model_store/kinds/program/weights.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/suggest.h"
#include "engine/base/tensor.h"
#include "model_store/config/resemblance.h"
#include "model_store/kinds/program/program.h"

typedef struct {
  const td_signature *program;
  const td_stored_tensors *stored;
  td_config *config;
  td_table tensors;               /* by dotted name */
  td_table arguments;             /* by name, and by the name that the program spells */
  const td_stored_tensor **bound; /* for each argument */
  bool *stays_input;              /* for each argument: the config says so */
  td_arena *arena;
  td_error *err;
} binder;

/* params['a'][0], params/a/0 and params.a.0 are one name. */
static char *dotted(binder *b, const char *name) {
  char *copy = td_arena_copy(b->arena, name, strlen(name), b->err), *out = copy;
  if (!copy)
    return NULL;
  for (; *name; name++) {
    bool is_dropped = strchr("]'\"", *name) || (out == copy && *name == '[');
    if (!is_dropped)
      *out++ = (char)(*name == '[' || *name == '/' ? '.' : *name);
  }
  *out = '\0';
  return copy;
}

static void *look_up(const td_table *table, const char *name) {
  return td_table_get(table, name, strlen(name));
}

static bool enter(binder *b, td_table *table, const char *name, const void *value) {
  return td_table_put(table, b->arena, name, strlen(name), (void *)value, b->err);
}

static bool index_names(binder *b) {
  for (size_t i = 0; i < b->stored->count; i++) {
    const td_stored_tensor *tensor = &b->stored->items[i];
    const char *name = dotted(b, tensor->name);
    if (!name)
      return false;
    const td_stored_tensor *twin = look_up(&b->tensors, name);
    if (twin)
      return td_fail(b->err, TD_INVALID, "tensors '%s' and '%s' spell the same name", twin->name,
                     tensor->name);
    if (!enter(b, &b->tensors, name, tensor))
      return false;
  }
  for (size_t i = 0; i < b->program->input_count; i++) {
    const td_tensor_info *argument = &b->program->inputs[i];
    if ((argument->raw_name && !enter(b, &b->arguments, argument->raw_name, argument)) ||
        !enter(b, &b->arguments, argument->name, argument))
      return false;
  }
  return true;
}

static bool find_argument(const binder *b, const char *name, size_t *index) {
  const td_tensor_info *argument = name ? look_up(&b->arguments, name) : NULL;
  *index = argument ? (size_t)(argument - b->program->inputs) : 0;
  return argument != NULL;
}

static bool refuse_missing(binder *b, const char *tensor, size_t argument) {
  td_suggestion suggestion = {.typed = tensor};
  for (size_t i = 0; i < b->stored->count; i++)
    td_suggestion_offer(&suggestion, b->stored->items[i].name);
  const td_tensor_info *info = &b->program->inputs[argument];
  return td_fail(b->err, TD_INVALID, "tensor '%s' is missing, for argument %zu of type %s%s%s%s",
                 tensor, argument, td_type_text(&info->type).text,
                 suggestion.best ? "; the nearest name in the file is '" : "",
                 suggestion.best ? suggestion.best : "", suggestion.best ? "'" : "");
}

/* ---- By the config --------------------------------------------------------------------------- */

/* A list of tensors that are named like arguments binds those. Any other list goes by position. */
static bool list_names_arguments(const binder *b) {
  size_t index;
  for (size_t i = 0; i < b->config->weights.bindings.count; i++)
    if (!find_argument(b, b->config->weights.bindings.items[i].tensor, &index))
      return false;
  return true;
}

static bool check_positions(binder *b) {
  const td_weights_config *weights = &b->config->weights;
  const char **names = TD_NEW(b->arena, const char *, b->program->input_count, b->err);
  if (!names)
    return false;
  for (size_t i = 0; i < weights->bindings.count; i++)
    if (!weights->bindings.items[i].argument)
      names[i] = weights->bindings.items[i].tensor;
  return td_check_positions(names, b->program->inputs, b->program->input_count, "argument",
                            "list the tensors in the arguments' order, or give \"weights\" as an "
                            "object from arguments to tensors",
                            b->err) ||
         td_wrap(b->err, "%s", weights->origin);
}

static bool bind_by_config(binder *b) {
  const td_weights_config *weights = &b->config->weights;
  bool names_arguments = list_names_arguments(b);
  if (weights->bindings.count > b->program->input_count)
    return td_fail(b->err, TD_INVALID, "%s lists %zu weights, but the program has %zu arguments",
                   weights->origin, weights->bindings.count, b->program->input_count);
  if (!names_arguments && !check_positions(b))
    return false;
  for (size_t i = 0; i < weights->bindings.count; i++) {
    td_weight_config binding = weights->bindings.items[i];
    size_t index = i;
    if (!binding.argument && names_arguments)
      binding.argument = binding.tensor;
    if (binding.argument && !find_argument(b, binding.argument, &index))
      return td_fail(b->err, TD_INVALID, "%s names '%s', but the program has no such argument",
                     weights->origin, binding.argument);
    if (!binding.tensor)
      continue;
    const char *name = dotted(b, binding.tensor);
    if (!name)
      return false;
    b->bound[index] = look_up(&b->tensors, name);
    if (!b->bound[index])
      return refuse_missing(b, binding.tensor, index);
  }
  return true;
}

/* ---- By name --------------------------------------------------------------------------------- */

/* An argument's path starts at the exported function's parameter, and a checkpoint's key further
 * in: variables.params.w is the key params.w. Flax's NNX also puts ".value" at the end. */
typedef struct {
  const td_stored_tensor *tensor;
  size_t skipped; /* leading components */
} path_match;

static path_match match_path(const binder *b, const char *path) {
  static const char nnx_suffix[] = ".value";
  const size_t suffix_length = sizeof nnx_suffix - 1;
  for (size_t skipped = 0;; skipped++) {
    size_t length = strlen(path);
    const td_stored_tensor *tensor = td_table_get(&b->tensors, path, length);
    if (!tensor && length > suffix_length && !strcmp(path + length - suffix_length, nnx_suffix))
      tensor = td_table_get(&b->tensors, path, length - suffix_length);
    const char *dot = strchr(path, '.');
    if (tensor || !dot)
      return (path_match){tensor, skipped};
    path = dot + 1;
  }
}

/* The length of the part of a path that names the exported function's parameter. JAX calls a
 * function's *args "args", and each of those is a parameter of its own. */
static size_t root_length(const char *path) {
  size_t start = strncmp(path, "args.", 5) == 0 ? 5 : 0;
  return start + strcspn(path + start, ".");
}

/* Each tensor goes to the argument whose path it covers best. */
static bool match_arguments(binder *b, const char **paths) {
  path_match *matches = TD_NEW(b->arena, path_match, b->program->input_count, b->err);
  const path_match **best = TD_NEW(b->arena, const path_match *, b->stored->count, b->err);
  if (!matches || !best)
    return false;
  for (size_t i = 0; i < b->program->input_count; i++) {
    if (!b->stays_input[i])
      matches[i] = match_path(b, paths[i]);
    if (!matches[i].tensor)
      continue;
    const path_match **holder = &best[matches[i].tensor - b->stored->items];
    if (!*holder || matches[i].skipped < (*holder)->skipped)
      *holder = &matches[i];
  }
  for (size_t i = 0; i < b->program->input_count; i++) {
    const path_match *holder =
        matches[i].tensor ? best[matches[i].tensor - b->stored->items] : NULL;
    if (holder == &matches[i])
      b->bound[i] = holder->tensor;
    else if (holder && holder->skipped == matches[i].skipped)
      return td_fail(b->err, TD_INVALID,
                     "tensor '%s' fits both arguments '%s' and '%s'; say which under \"weights\" "
                     "in " TD_CONFIG_FILE,
                     holder->tensor->name, paths[holder - matches], paths[i]);
  }
  return true;
}

/* Weights come in trees, so an argument whose siblings are weights is one too. */
static bool check_siblings(binder *b, const char **paths) {
  td_table roots = {0};
  for (size_t i = 0; i < b->program->input_count; i++)
    if (b->bound[i] &&
        !td_table_put(&roots, b->arena, paths[i], root_length(paths[i]), (void *)paths[i], b->err))
      return false;
  if (roots.count == 0 && b->program->input_count > 0 && b->stored->count > 0)
    return td_fail(b->err, TD_INVALID,
                   "no tensor (such as '%s') is named like an argument (such as '%s'); list the "
                   "tensors in the arguments' order under \"weights\" in " TD_CONFIG_FILE
                   ", where [] means that there are none",
                   b->stored->items[0].name, paths[0]);
  for (size_t i = 0; i < b->program->input_count; i++)
    if (!b->bound[i] && !b->stays_input[i] &&
        td_table_get(&roots, paths[i], root_length(paths[i]))) {
      (void)refuse_missing(b, paths[i], i);
      td_error_append(
          b->err, " (if the argument is no weight, list it under \"input\" in " TD_CONFIG_FILE ")");
      return false;
    }
  return true;
}

static bool bind_by_name(binder *b) {
  const char **paths = TD_NEW(b->arena, const char *, b->program->input_count, b->err);
  if (!paths)
    return false;
  for (size_t i = 0; i < b->program->input_count; i++) {
    paths[i] = dotted(b, b->program->inputs[i].name);
    if (!paths[i])
      return false;
  }
  for (size_t i = 0, index; i < b->config->inputs.tensors.count; i++)
    if (find_argument(b, b->config->inputs.tensors.items[i].name, &index))
      b->stays_input[index] = true;
  return match_arguments(b, paths) && check_siblings(b, paths);
}

/* ---- The result ------------------------------------------------------------------------------ */

/* Not an error: exporters drop the arguments that a program does not use. */
static bool notice_unused(binder *b) {
  bool *is_used = TD_NEW(b->arena, bool, b->stored->count, b->err);
  if (!is_used)
    return false;
  for (size_t i = 0; i < b->program->input_count; i++)
    if (b->bound[i])
      is_used[b->bound[i] - b->stored->items] = true;
  size_t unused = 0;
  const char *example = NULL;
  for (size_t i = 0; i < b->stored->count; i++) {
    if (!is_used[i] && !example)
      example = b->stored->items[i].name;
    unused += !is_used[i];
  }
  if (unused == 0)
    return true;
  const char *notice = td_arena_format(
      b->arena, b->err, "no argument takes %zu of the tensors in " TD_WEIGHTS_FILE ", such as '%s'",
      unused, example);
  return notice && TD_PUSH(b->arena, &b->config->notices, notice, b->err);
}

static bool collect(binder *b, td_tensor *weights) {
  for (size_t i = 0; i < b->program->input_count; i++) {
    const td_tensor_info *argument = &b->program->inputs[i];
    if (!b->bound[i])
      continue;
    weights[i] = b->bound[i]->tensor;
    if (!td_types_compatible(&weights[i].type, &argument->type))
      return td_fail(b->err, TD_INVALID, "tensor '%s' is %s, but argument %zu ('%s') is %s",
                     b->bound[i]->name, td_type_text(&weights[i].type).text, i, argument->name,
                     td_type_text(&argument->type).text);
  }
  return true;
}

td_tensor *td_weights_bind(const td_signature *program, const td_stored_tensors *stored,
                           td_config *config, td_arena *arena, td_error *err) {
  binder b = {.program = program, .stored = stored, .config = config, .arena = arena, .err = err};
  b.bound = TD_NEW(arena, const td_stored_tensor *, program->input_count, err);
  b.stays_input = TD_NEW(arena, bool, program->input_count, err);
  td_tensor *weights = TD_NEW(arena, td_tensor, program->input_count, err);
  bool ok = b.bound && b.stays_input && weights && index_names(&b) &&
            (config->weights.origin ? bind_by_config(&b) : bind_by_name(&b)) &&
            collect(&b, weights) && notice_unused(&b);
  return ok ? weights : NULL;
}

/* ---- Out of the file ------------------------------------------------------------------------- */

/* A weight's bytes in the file. */
typedef struct {
  size_t start, end;
  td_tensor *tensor;
} weight_extent;

static int compare_ends(const void *left, const void *right) {
  const weight_extent *a = left, *b = right;
  return (a->end > b->end) - (a->end < b->end);
}

bool td_weights_detach(td_tensor *weights, size_t count, td_bytes *file, td_error *err) {
  td_arena arena = {0};
  weight_extent *extents = TD_NEW(&arena, weight_extent, count, err);
  size_t bound = 0;
  for (size_t i = 0; i < count; i++) {
    if (extents && weights[i].data) {
      size_t start = (size_t)((char *)weights[i].data - file->data);
      extents[bound++] =
          (weight_extent){start, start + td_type_bytes(&weights[i].type), &weights[i]};
    }
    weights[i].data = NULL;
  }
  bool ok = extents != NULL;
  if (ok)
    qsort(extents, bound, sizeof *extents, compare_ends);
  /* Only the end of an allocation can be given back, so the last tensor goes first. */
  while (ok && bound > 0) {
    const weight_extent *last = &extents[--bound];
    td_type type = last->tensor->type;
    td_memory_shrink(file->data, last->end);
    ok = td_tensor_alloc(last->tensor, &type, err);
    if (ok)
      memcpy(last->tensor->data, file->data + last->start, last->end - last->start);
  }
  td_bytes_free(file);
  td_arena_free(&arena);
  return ok;
}
