/* Warms a program up, so that its first request finds the plan compiled and the memory mapped. */
#include <inttypes.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "model_store/config/naming.h"
#include "model_store/kinds/program/parts.h"
#include "model_store/load/dry_run.h"
#include "model_store/setting_flags.h"

/* One run faults the memory in, and the next lets the engine time the plan at its true speed. */
enum { DEFAULT_WARMUP_RUNS = 2 };
static const uint64_t longest_warmup_ns = UINT64_C(10000000000);
static const uint64_t slow_run_ns = 200000000;

typedef struct {
  const td_version *version;
  td_model *model;
  td_config *config;
  uint64_t timeout_ns;

  /* The version that is serving. Both are NULL unless it is a program and is loaded. */
  const td_version *old;
  td_model *old_model;
  size_t freed_bytes; /* that its end will give back */

  bool tries_open_sizes;  /* as 1, if no shape is known */
  bool must_serve_as_old; /* it is an error if a shape that old has served lately cannot run */
  bool must_pass;         /* and if any other cannot */

  TD_LIST(td_tensor *) recent; /* inputs, which have data only if their values are sizes */
  bool is_out_of_memory, has_failed;
  bool rounds_nothing; /* in the plan that was last prepared */
  td_arena *arena;
  td_error *err;
} warmer;

static bool fill_with_zeros(td_dry_run *run, td_error *err) {
  const td_signature *signature = &run->version->signature;
  for (size_t i = 0; i < signature->input_count; i++) {
    td_type type = run->inputs[i].type;
    if (!td_tensor_alloc(&run->inputs[i], &type, err))
      return td_wrap(err, "input '%s'", signature->inputs[i].name);
    memset(run->inputs[i].data, 0, td_type_bytes(&type));
  }
  return true;
}

/* Compiles the plan, and checks that a run of it would fit in memory once old has gone. */
static bool prepare(warmer *w, const td_dry_run *run, bool is_expected) {
  td_product_counts counts;
  if (!td_model_prepare(w->model, run->inputs, is_expected, w->freed_bytes, w->err) ||
      !td_model_count_products(w->model, run->inputs, &counts, w->err))
    return false;
  w->rounds_nothing = !td_may_have_rounded(&counts);
  return true;
}

static uint64_t warmup_deadline_ns(const warmer *w) {
  return td_now_ns() + td_min(w->timeout_ns, longest_warmup_ns);
}

/* A count of 0 means a few times. A program with loops is not run, since zeros might keep a loop
 * going for ever. */
static bool run_warmup(const warmer *w, td_dry_run *run, size_t count, uint64_t deadline_ns,
                       td_error *err) {
  if (td_model_has_loops(w->model))
    return true;
  uint64_t start = td_now_ns();
  for (size_t i = 0; i < (count ? count : DEFAULT_WARMUP_RUNS); i++) {
    if (!count && td_now_ns() - start > slow_run_ns)
      break;
    if (!td_dry_run_compute(run, deadline_ns, err))
      return false;
  }
  return true;
}

/* Turns the error into a notice. */
static bool add_notice(warmer *w) {
  const char *notice = td_arena_format(w->arena, w->err, "%s", td_with_flag(w->err).message);
  return notice && TD_PUSH(w->arena, &w->config->notices, notice, w->err);
}

/* A shape that cannot run fails the load only if a better version is serving. */
static bool judge_failure(warmer *w) {
  w->has_failed = true;
  if (w->must_pass)
    return false;
  return add_notice(w);
}

/* ---- The shapes of model_warmup -------------------------------------------------------------- */

static void set_warmup_shape(td_type *type, const td_type *stated, size_t batch_size) {
  int omitted = stated->rank + 1 == type->rank; /* as Triton does for a model that batches */
  type->rank = stated->rank + omitted;
  type->dims[0] = (int64_t)td_max(batch_size, 1);
  memcpy(type->dims + omitted, stated->dims, (size_t)stated->rank * sizeof *type->dims);
}

static bool set_configured_shapes(td_dry_run *run, const td_warmup_config *warmup, td_error *err) {
  const td_signature *signature = &run->version->signature;
  for (size_t i = 0; i < signature->input_count; i++) {
    td_type *type = &run->inputs[i].type;
    *type = signature->inputs[i].type;
    if (warmup->batch_size && type->rank > 0 && type->dims[0] == TD_DYNAMIC)
      type->dims[0] = (int64_t)warmup->batch_size;
  }
  for (size_t i = 0, index; i < warmup->inputs.tensors.count; i++) {
    const td_tensor_config *stated = &warmup->inputs.tensors.items[i];
    if (!td_find_tensor(signature->inputs, signature->input_count, stated->name, &index))
      return td_fail(err, TD_INVALID, "there is no input '%s', only %s", stated->name,
                     td_tensor_names(signature->inputs, signature->input_count).text);
    if (stated->has_dims)
      set_warmup_shape(&run->inputs[index].type, &stated->type, warmup->batch_size);
  }
  return true;
}

static bool warm_up_configured(warmer *w, size_t index) {
  const td_warmup_config *warmup = &w->config->warmups.items[index];
  td_dry_run run;
  bool can_run = td_dry_run_start(&run, w->version, w->err) &&
                 set_configured_shapes(&run, warmup, w->err) && fill_with_zeros(&run, w->err) &&
                 prepare(w, &run, false);
  bool has_run = can_run && run_warmup(w, &run, warmup->count, warmup_deadline_ns(w), w->err);
  td_dry_run_end(&run);
  if (has_run)
    return true;
  bool is_fatal = !can_run && w->must_pass;
  td_error_prefix(w->err, "model_warmup %zu %s", index + 1, is_fatal ? "failed" : "was skipped");
  return can_run ? add_notice(w) : judge_failure(w);
}

/* ---- The shapes that the old version has served ---------------------------------------------- */

/* Finds each input among the old version's, by the name that clients send. */
static bool take_over_inputs(const warmer *w, const td_tensor *old_inputs, td_tensor *inputs) {
  const td_signature *signature = &w->version->signature, *old = &w->old->signature;
  for (size_t i = 0, index; i < signature->input_count; i++) {
    if (!td_find_tensor(old->inputs, old->input_count, signature->inputs[i].name, &index) ||
        !td_types_compatible(&signature->inputs[i].type, &old_inputs[index].type))
      return false;
    inputs[i] = old_inputs[index];
  }
  return true;
}

static bool add_recent(warmer *w, const td_tensor *old_inputs) {
  size_t count = w->version->signature.input_count;
  td_tensor *inputs = TD_NEW(w->arena, td_tensor, count, w->err);
  if (!inputs)
    return false;
  if (!take_over_inputs(w, old_inputs, inputs))
    return true; /* no client could send these to the new version */
  for (size_t i = 0; i < count; i++) {
    if (!inputs[i].data)
      continue;
    inputs[i].data =
        td_arena_copy(w->arena, inputs[i].data, td_type_bytes(&inputs[i].type), w->err);
    if (!inputs[i].data)
      return false;
  }
  return TD_PUSH(w->arena, &w->recent, inputs, w->err);
}

static void collect_recent(void *context, const td_tensor *old_inputs) {
  warmer *w = context;
  if (!add_recent(w, old_inputs))
    w->is_out_of_memory = true;
}

static bool copy_inputs(td_dry_run *run, const td_tensor *inputs, td_error *err) {
  size_t count = run->version->signature.input_count;
  for (size_t i = 0; i < count; i++)
    run->inputs[i].type = inputs[i].type;
  if (!fill_with_zeros(run, err))
    return false;
  for (size_t i = 0; i < count; i++)
    if (inputs[i].data)
      memcpy(run->inputs[i].data, inputs[i].data, td_type_bytes(&inputs[i].type));
  return true;
}

static bool warm_up_recent(warmer *w, const td_tensor *inputs, uint64_t deadline_ns) {
  td_dry_run run;
  td_error ignored;
  bool can_run = td_dry_run_start(&run, w->version, w->err) && copy_inputs(&run, inputs, w->err) &&
                 prepare(w, &run, true);
  if (can_run)
    run_warmup(w, &run, 0, deadline_ns, &ignored);
  td_dry_run_end(&run);
  if (can_run || !w->must_serve_as_old)
    return true;
  const td_signature *signature = &w->version->signature;
  for (size_t i = signature->input_count; i-- > 0;)
    if (!td_type_is_static(&signature->inputs[i].type))
      td_error_prefix(w->err, "'%s' as %s", signature->inputs[i].name,
                      td_shape_text(&inputs[i].type).text);
  return td_wrap(w->err, "held back: it cannot run what version %" PRId64 " has served lately",
                 w->old->number);
}

static bool warm_up_as_old(warmer *w) {
  if (!w->old)
    return true;
  uint64_t deadline_ns = warmup_deadline_ns(w);
  bool ok = td_model_recent_inputs(w->old_model, collect_recent, w, w->err) && !w->is_out_of_memory;
  /* The oldest goes first, so that the new model remembers them in the same order. */
  for (size_t i = w->recent.count; ok && i-- > 0;)
    ok = warm_up_recent(w, w->recent.items[i], deadline_ns);
  return ok;
}

/* ---- The smallest shape ---------------------------------------------------------------------- */

static void set_smallest_shapes(td_dry_run *run, bool tries_open_sizes) {
  const td_signature *signature = &run->version->signature;
  for (size_t i = 0; i < signature->input_count; i++) {
    td_type *type = &run->inputs[i].type;
    *type = signature->inputs[i].type;
    for (int axis = 0; tries_open_sizes && axis < type->rank; axis++)
      if (type->dims[axis] == TD_DYNAMIC)
        type->dims[axis] = 1;
  }
}

/* A program may well refuse a size of 1, and that is no failure. But if that size takes too much
 * time or memory, so will any other. */
static bool warm_up_smallest(warmer *w) {
  td_dry_run run;
  td_error ignored;
  if (!td_dry_run_start(&run, w->version, w->err))
    return false;
  set_smallest_shapes(&run, w->tries_open_sizes);
  bool can_run = fill_with_zeros(&run, w->err) && prepare(w, &run, false);
  if (can_run)
    run_warmup(w, &run, 0, warmup_deadline_ns(w), &ignored);
  td_dry_run_end(&run);
  if (can_run || (w->err->status != TD_NO_MEMORY && w->err->status != TD_TIMEOUT))
    return true;
  td_error_prefix(w->err, "it cannot run even the smallest request");
  return judge_failure(w);
}

/* ---- All together ---------------------------------------------------------------------------- */

/* A version must do as well as the one that it replaces, unless it is an older one coming back. */
static void set_demands(warmer *w, const td_loading *loading) {
  const td_loaded_version *old = loading->options.would_replace;
  bool is_rollback = old && old->version.number > w->version->number;
  w->tries_open_sizes = old || loading->options.older_count > 0;
  w->must_serve_as_old = !is_rollback;
  w->must_pass = old && !is_rollback && !old->failed_warmup;

  const td_program_servable *old_program = td_loading_old_servable(loading);
  if (old && old_program && old_program->model) {
    w->old = &old->version;
    w->old_model = old_program->model;
    w->freed_bytes = old_program->weights_size;
  }
}

static bool warm_up_all(warmer *w) {
  for (size_t i = 0; i < w->config->warmups.count; i++)
    if (!warm_up_configured(w, i))
      return false;
  if (!warm_up_as_old(w))
    return false;
  bool knows_a_shape = w->config->warmups.count > 0 || w->recent.count > 0;
  return knows_a_shape || warm_up_smallest(w);
}

static bool has_static_inputs(const td_signature *signature) {
  for (size_t i = 0; i < signature->input_count; i++)
    if (!td_type_is_static(&signature->inputs[i].type))
      return false;
  return true;
}

bool td_warm_up_program(td_loading *loading, void *servable) {
  warmer w = {.version = &loading->result->version,
              .model = ((td_program_servable *)servable)->model,
              .config = &loading->config,
              .timeout_ns = td_loader_timeout_ms(loading->loader) * 1000000,
              .arena = &loading->scratch,
              .err = loading->err};
  set_demands(&w, loading);
  bool ok = warm_up_all(&w);
  loading->result->failed_warmup = w.has_failed;
  loading->never_rounds = w.rounds_nothing && has_static_inputs(&w.version->signature);
  return ok && (!loading->options.names_slow_steps || td_name_slow_steps(loading, w.model));
}
