#include "model_store/load/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "engine/formats/elements.h"
#include "engine/formats/npy.h"
#include "model_store/config/naming.h"
#include "model_store/setting_flags.h"

/* One run faults the memory in, and the next lets the engine time the plan at its true speed. */
enum { DEFAULT_WARMUP_RUNS = 2 };
enum { MOST_RECENT_SHAPES = 16 };
static const uint64_t longest_warmup_ns = UINT64_C(10000000000);
static const uint64_t slow_run_ns = 200000000;

/* The tensors of one run. Those without data are absent. */
typedef struct {
  const td_version *version;
  td_tensor *inputs, *outputs, *expected;
} trial;

static size_t tensor_count(const td_signature *signature) {
  return signature->input_count + 2 * signature->output_count;
}

static bool trial_start(trial *t, const td_version *version, td_error *err) {
  size_t size = tensor_count(&version->signature) * sizeof(td_tensor);
  *t = (trial){version, .inputs = td_memory_alloc(size, err)};
  if (!t->inputs)
    return false;
  memset(t->inputs, 0, size);
  t->outputs = t->inputs + version->signature.input_count;
  t->expected = t->outputs + version->signature.output_count;
  return true;
}

static void trial_end(trial *t) {
  for (size_t i = 0; t->inputs && i < tensor_count(&t->version->signature); i++)
    td_tensor_free(&t->inputs[i]);
  td_memory_free(t->inputs);
}

static bool trial_run(trial *t, uint64_t deadline_ns, td_error *err) {
  size_t output_count = t->version->signature.output_count;
  for (size_t i = 0; i < output_count; i++)
    td_tensor_free(&t->outputs[i]);
  td_run_options options = {.deadline_ns = deadline_ns};
  if (td_model_run(t->version->model, t->inputs, t->outputs, &options, err))
    return true;
  memset(t->outputs, 0, output_count * sizeof *t->outputs);
  return false;
}

static bool find_tensor(const td_tensor_info *tensors, size_t count, const char *name,
                        size_t *index) {
  for (*index = 0; *index < count; ++*index)
    if (strcmp(tensors[*index].name, name) == 0)
      return true;
  return false;
}

/* ---- Warm-up --------------------------------------------------------------------------------- */

static void set_warmup_shape(td_type *type, const td_type *stated, size_t batch_size) {
  int omitted = stated->rank + 1 == type->rank; /* as Triton does for a model that batches */
  type->rank = stated->rank + omitted;
  type->dims[0] = (int64_t)td_max(batch_size, 1);
  memcpy(type->dims + omitted, stated->dims, (size_t)stated->rank * sizeof *type->dims);
}

typedef struct {
  const td_version *version;
  td_config *config;
  const td_warmup_options *options;
  TD_LIST(td_tensor *) recent; /* inputs, which have data only if their values are sizes */
  bool is_out_of_memory, has_failed;
  td_arena *arena;
  td_error *err;
} warmer;

static bool fill_with_zeros(trial *t, td_error *err) {
  const td_signature *signature = &t->version->signature;
  for (size_t i = 0; i < signature->input_count; i++) {
    td_type type = t->inputs[i].type;
    if (!td_tensor_alloc(&t->inputs[i], &type, err))
      return td_wrap(err, "input '%s'", signature->inputs[i].name);
    memset(t->inputs[i].data, 0, td_type_bytes(&type));
  }
  return true;
}

static bool prepare(warmer *w, const trial *t, bool is_expected) {
  size_t needed;
  if (!td_model_prepare(w->version->model, t->inputs, is_expected, &needed, w->err))
    return false;
  size_t budget = td_memory_budget(), in_use = td_memory_in_use();
  size_t staying = in_use - td_min(in_use, w->options->freed_bytes);
  size_t room = budget - td_min(budget, staying) + td_model_workspace_bytes(w->version->model);
  return needed <= room ||
         td_fail_over(w->err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY,
                      "a run needs %zu bytes, and the memory budget leaves %zu", needed, room);
}

static uint64_t warmup_deadline_ns(const warmer *w) {
  return td_now_ns() + td_min(w->options->timeout_ns, longest_warmup_ns);
}

/* A count of 0 means a few times. Zeros might keep a loop going for ever. */
static bool run_warmup(trial *t, size_t count, uint64_t deadline_ns, td_error *err) {
  if (td_model_has_loops(t->version->model))
    return true;
  uint64_t start = td_now_ns();
  for (size_t run = 0; run < (count ? count : DEFAULT_WARMUP_RUNS); run++) {
    if (!count && td_now_ns() - start > slow_run_ns)
      break;
    if (!trial_run(t, deadline_ns, err))
      return false;
  }
  return true;
}

/* Turns the error into a notice. */
static bool add_notice(warmer *w) {
  const char *notice = td_arena_format(w->arena, w->err, "%s", td_with_flag(w->err).message);
  return notice && TD_PUSH(w->arena, &w->config->notices, notice, w->err);
}

static bool judge_failure(warmer *w) {
  w->has_failed = true;
  return !w->options->must_pass && add_notice(w);
}

/* ---- The shapes of model_warmup -------------------------------------------------------------- */

static bool set_configured_shapes(trial *t, const td_warmup_config *warmup, td_error *err) {
  const td_signature *signature = &t->version->signature;
  for (size_t i = 0; i < signature->input_count; i++) {
    td_type *type = &t->inputs[i].type;
    *type = signature->inputs[i].type;
    if (warmup->batch_size && type->rank > 0 && type->dims[0] == TD_DYNAMIC)
      type->dims[0] = (int64_t)warmup->batch_size;
  }
  for (size_t i = 0, index; i < warmup->inputs.tensors.count; i++) {
    const td_tensor_config *stated = &warmup->inputs.tensors.items[i];
    if (!find_tensor(signature->inputs, signature->input_count, stated->name, &index))
      return td_fail(err, TD_INVALID, "there is no input '%s', only %s", stated->name,
                     td_tensor_names(signature->inputs, signature->input_count).text);
    if (stated->has_dims)
      set_warmup_shape(&t->inputs[index].type, &stated->type, warmup->batch_size);
  }
  return true;
}

static bool warm_up_configured(warmer *w, size_t index) {
  const td_warmup_config *warmup = &w->config->warmups.items[index];
  trial t;
  bool can_run = trial_start(&t, w->version, w->err) && set_configured_shapes(&t, warmup, w->err) &&
                 fill_with_zeros(&t, w->err) && prepare(w, &t, false);
  bool has_run = can_run && run_warmup(&t, warmup->count, warmup_deadline_ns(w), w->err);
  trial_end(&t);
  if (has_run)
    return true;
  bool is_fatal = !can_run && w->options->must_pass;
  td_error_prefix(w->err, "model_warmup %zu %s", index + 1, is_fatal ? "failed" : "was skipped");
  return can_run ? add_notice(w) : judge_failure(w);
}

/* ---- The shapes that the old version has served ---------------------------------------------- */

/* Finds each input among the old version's, by the name that clients send. */
static bool take_over_inputs(const warmer *w, const td_tensor *old_inputs, td_tensor *inputs) {
  const td_signature *signature = &w->version->signature, *old = &w->options->old->signature;
  for (size_t i = 0, index; i < signature->input_count; i++) {
    if (!find_tensor(old->inputs, old->input_count, signature->inputs[i].name, &index) ||
        !td_types_compatible(&signature->inputs[i].type, &old_inputs[index].type))
      return false;
    inputs[i] = old_inputs[index];
  }
  return true;
}

static void collect_recent(void *context, const td_tensor *old_inputs) {
  warmer *w = context;
  size_t count = w->version->signature.input_count;
  td_tensor *inputs = TD_NEW(w->arena, td_tensor, count, w->err);
  if (inputs && !take_over_inputs(w, old_inputs, inputs))
    return;
  bool ok = inputs != NULL;
  for (size_t i = 0; ok && i < count; i++)
    if (inputs[i].data) {
      inputs[i].data =
          td_arena_copy(w->arena, inputs[i].data, td_type_bytes(&inputs[i].type), w->err);
      ok = inputs[i].data != NULL;
    }
  w->is_out_of_memory |= !ok || !TD_PUSH(w->arena, &w->recent, inputs, w->err);
}

static bool copy_inputs(trial *t, const td_tensor *inputs, td_error *err) {
  size_t count = t->version->signature.input_count;
  for (size_t i = 0; i < count; i++)
    t->inputs[i].type = inputs[i].type;
  if (!fill_with_zeros(t, err))
    return false;
  for (size_t i = 0; i < count; i++)
    if (inputs[i].data)
      memcpy(t->inputs[i].data, inputs[i].data, td_type_bytes(&inputs[i].type));
  return true;
}

static bool warm_up_recent(warmer *w, const td_tensor *inputs, uint64_t deadline_ns) {
  trial t;
  td_error ignored;
  bool can_run = trial_start(&t, w->version, w->err) && copy_inputs(&t, inputs, w->err) &&
                 prepare(w, &t, true);
  if (can_run)
    run_warmup(&t, 0, deadline_ns, &ignored);
  trial_end(&t);
  if (can_run || !w->options->must_serve_as_old)
    return true;
  const td_signature *signature = &w->version->signature;
  for (size_t i = signature->input_count; i-- > 0;)
    if (!td_type_is_static(&signature->inputs[i].type))
      td_error_prefix(w->err, "'%s' as %s", signature->inputs[i].name,
                      td_shape_text(&inputs[i].type).text);
  return td_wrap(w->err, "held back: it cannot run what version %" PRId64 " has served lately",
                 w->options->old->number);
}

static bool warm_up_as_old(warmer *w) {
  if (!w->options->old)
    return true;
  td_model_recent_inputs(w->options->old->model, MOST_RECENT_SHAPES, collect_recent, w);
  uint64_t deadline_ns = warmup_deadline_ns(w);
  bool ok = !w->is_out_of_memory;
  for (size_t i = w->recent.count; ok && i-- > 0;) /* so that the latest is the latest again */
    ok = warm_up_recent(w, w->recent.items[i], deadline_ns);
  return ok;
}

/* ---- The smallest shape ---------------------------------------------------------------------- */

static void set_smallest_shapes(trial *t, bool tries_open_sizes) {
  const td_signature *signature = &t->version->signature;
  for (size_t i = 0; i < signature->input_count; i++) {
    td_type *type = &t->inputs[i].type;
    *type = signature->inputs[i].type;
    for (int axis = 0; tries_open_sizes && axis < type->rank; axis++)
      if (type->dims[axis] == TD_DYNAMIC)
        type->dims[axis] = 1;
  }
}

/* A program may well refuse a size of 1. But if that takes too much, so will any other. */
static bool warm_up_smallest(warmer *w) {
  trial t;
  td_error ignored;
  if (!trial_start(&t, w->version, w->err))
    return false;
  set_smallest_shapes(&t, w->options->tries_open_sizes);
  bool can_run = fill_with_zeros(&t, w->err) && prepare(w, &t, false);
  if (can_run)
    run_warmup(&t, 0, warmup_deadline_ns(w), &ignored);
  trial_end(&t);
  if (can_run || (w->err->status != TD_NO_MEMORY && w->err->status != TD_TIMEOUT))
    return true;
  td_error_prefix(w->err, "it cannot run even the smallest request");
  return judge_failure(w);
}

bool td_warm_up(const td_version *version, td_config *config, const td_warmup_options *options,
                td_arena *arena, bool *failed, td_error *err) {
  warmer w = {version, config, options, .arena = arena, .err = err};
  bool ok = true;
  for (size_t i = 0; ok && i < config->warmups.count; i++)
    ok = warm_up_configured(&w, i);
  ok = ok && warm_up_as_old(&w);
  if (ok && config->warmups.count == 0 && w.recent.count == 0)
    ok = warm_up_smallest(&w);
  *failed = w.has_failed;
  return ok;
}

/* ---- Samples --------------------------------------------------------------------------------- */

/* A file is NAME.npy, or goes by position, as input_0.npy or output0.npy. */
static bool find_by_position(const char *stem, const char *role, size_t count, size_t *index) {
  size_t length = strlen(role);
  if (strncmp(stem, role, length) != 0)
    return false;
  const char *digits = stem + length + (stem[length] == '_');
  *index = strtoul(digits, NULL, 10);
  return *digits && !digits[strspn(digits, "0123456789")] && *index < count;
}

static bool find_slot(const trial *t, const char *stem, td_tensor **slot, const td_type **type) {
  const td_signature *s = &t->version->signature;
  size_t i;
  bool is_input = find_tensor(s->inputs, s->input_count, stem, &i);
  if (!is_input && !find_tensor(s->outputs, s->output_count, stem, &i) &&
      !(is_input = find_by_position(stem, "input", s->input_count, &i)) &&
      !find_by_position(stem, "output", s->output_count, &i))
    return false;
  *slot = is_input ? &t->inputs[i] : &t->expected[i];
  *type = is_input ? &s->inputs[i].type : NULL;
  return true;
}

static bool read_sample_file(trial *t, td_package *package, const td_entry *file, td_error *err) {
  const td_signature *s = &t->version->signature;
  const char *name = td_path_name(file->name);
  char stem[256];
  snprintf(stem, sizeof stem, "%.*s", (int)(td_path_extension(name) - name), name);
  td_tensor *slot;
  const td_type *input_type;
  if (!find_slot(t, stem, &slot, &input_type))
    return td_fail(err, TD_INVALID, "%s is named after no input (%s) and no output (%s)",
                   file->path, td_tensor_names(s->inputs, s->input_count).text,
                   td_tensor_names(s->outputs, s->output_count).text);
  if (slot->data)
    return td_fail(err, TD_INVALID, "%s: another file already gives this tensor", file->path);
  td_bytes bytes;
  if (!td_package_read(package, file, SIZE_MAX, &bytes, err))
    return false;
  bool ok = td_npy_read(bytes.data, bytes.size, slot, err) &&
            (!input_type || td_tensor_convert(slot, input_type->dtype, err));
  td_bytes_free(&bytes);
  return ok || td_wrap(err, "%s", file->path);
}

static double default_tolerance(td_dtype dtype) {
  if (!td_dtype_is(dtype, TD_INEXACT))
    return 0;
  return td_dtype_size(dtype) >= 4 ? 1e-4 : 2e-2;
}

static bool check_output(const td_tensor *actual, const td_tensor *expected, double tolerance,
                         td_error *err) {
  if (!td_same_shape(&actual->type, &expected->type) ||
      td_tensor_number_count(actual) != td_tensor_number_count(expected))
    return td_fail(err, TD_INVALID, "it is %s, but the sample expects %s",
                   td_type_text(&actual->type).text, td_type_text(&expected->type).text);
  if (tolerance < 0 || !td_dtype_is(actual->type.dtype, TD_INEXACT))
    tolerance = default_tolerance(actual->type.dtype);
  td_comparison result = td_tensor_compare(actual, expected);
  return result.largest_error <= tolerance * result.largest_expected ||
         td_fail(err, TD_INVALID,
                 "element %zu is %.9Lg, but the sample expects %.9Lg (sample_tolerance allows %g "
                 "of the largest value, %g)",
                 result.worst_index, td_tensor_number(actual, result.worst_index),
                 td_tensor_number(expected, result.worst_index), tolerance,
                 result.largest_expected);
}

static bool check_sample(trial *t, double tolerance, uint64_t timeout_ns, td_error *err) {
  const td_signature *s = &t->version->signature;
  for (size_t i = 0; i < s->input_count; i++)
    if (!t->inputs[i].data)
      return td_fail(err, TD_INVALID, "the input %s.npy is missing", s->inputs[i].name);
  if (!trial_run(t, td_now_ns() + timeout_ns, err))
    return false;
  size_t checked = 0;
  for (size_t i = 0; i < s->output_count; i++) {
    checked += t->expected[i].data != NULL;
    if (t->expected[i].data && !check_output(&t->outputs[i], &t->expected[i], tolerance, err))
      return td_wrap(err, "output '%s'", s->outputs[i].name);
  }
  return checked > 0 || td_fail(err, TD_INVALID, "no file gives an expected output (%s)",
                                td_tensor_names(s->outputs, s->output_count).text);
}

static bool is_sample_tensor(const td_entry *file) {
  return file->kind == TD_ENTRY_FILE && td_is_sample(file->name) &&
         strcmp(td_path_extension(file->name), ".npy") == 0;
}

static size_t folder_length(const char *path) {
  return (size_t)(td_path_name(path) - path);
}

/* A sample is the .npy files of one folder. Names are sorted, so that all of a folder's follow its
 * first, though those of subfolders may come between them. */
static bool read_sample(trial *t, td_package *package, size_t first, bool *is_taken,
                        td_error *err) {
  const td_entry *files = package->files.items;
  size_t length = folder_length(files[first].name);
  for (size_t i = first;
       i < package->files.count && strncmp(files[i].name, files[first].name, length) == 0; i++) {
    if (!is_sample_tensor(&files[i]) || folder_length(files[i].name) != length)
      continue;
    is_taken[i] = true;
    if (!read_sample_file(t, package, &files[i], err))
      return false;
  }
  return true;
}

/* Passing over samples in another format would pass them unchecked. */
static bool check_format(const td_package *package, td_error *err) {
  for (size_t i = 0; i < package->files.count; i++) {
    const td_entry *file = &package->files.items[i];
    const char *extension = td_path_extension(file->name);
    if (td_is_sample(file->name) && !is_sample_tensor(file) && strcmp(extension, ".md") != 0)
      return td_fail(err, TD_INVALID,
                     "%s: a sample is a folder with a .npy file for each input and for each "
                     "output to check, named after the tensor",
                     file->path);
  }
  return true;
}

bool td_run_samples(const td_version *version, td_package *package, double tolerance,
                    uint64_t timeout_ns, size_t *count, td_error *err) {
  td_arena arena = {0};
  bool *is_taken = TD_NEW(&arena, bool, package->files.count, err);
  bool ok = is_taken && check_format(package, err);
  for (size_t i = 0; ok && i < package->files.count; i++) {
    const td_entry *file = &package->files.items[i];
    if (is_taken[i] || !is_sample_tensor(file))
      continue;
    trial t;
    ok = trial_start(&t, version, err) && read_sample(&t, package, i, is_taken, err) &&
         (check_sample(&t, tolerance, timeout_ns, err) ||
          td_wrap(err, "sample %.*s", (int)folder_length(file->path) - 1, file->path));
    trial_end(&t);
    ++*count;
  }
  td_arena_free(&arena);
  return ok;
}
