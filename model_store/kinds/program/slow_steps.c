/* Names the steps of a program that have no tuned kernel and much to do. */
#include <string.h>

#include "engine/base/tensor.h"
#include "model_store/kinds/program/parts.h"
#include "model_store/load/dry_run.h"

/* In elements. A step in a loop may run any number of times, so less is enough there. */
enum { HEAVY_WORK = 4096, HEAVY_WORK_IN_BODY = 64 };

enum { TYPICAL_OPEN_SIZE = 64, MOST_INPUT_ELEMENTS = 1 << 20, MOST_NAMED = 20 };

typedef struct {
  td_loading *loading;
  td_step_report pending; /* the last heavy step seen; its op is NULL if there is none */
  size_t count;
  bool has_failed;
} namer;

static void name_pending(namer *n) {
  td_loading *loading = n->loading;
  if (!n->pending.op || n->count++ >= MOST_NAMED)
    return;
  const char *notice =
      td_arena_format(&loading->scratch, loading->err,
                      "%s at line %u has no tuned kernel, and runs on the slow reference evaluator",
                      n->pending.op, n->pending.location.line);
  n->has_failed |=
      !notice || !TD_PUSH(&loading->scratch, &loading->config.notices, notice, loading->err);
}

/* A loop is marked if anything in it is, so a step is named only once the next is seen to lie
 * outside it. */
static void visit_step(void *context, const td_step_report *step) {
  namer *n = context;
  if (step->depth <= n->pending.depth)
    name_pending(n);
  double work = step->flops > 0 ? step->flops : step->bytes / sizeof(float);
  bool is_heavy = step->is_reference && work >= (step->depth ? HEAVY_WORK_IN_BODY : HEAVY_WORK);
  n->pending = is_heavy ? *step : (td_step_report){0};
}

static double count_elements(const td_type *type, int64_t open_size) {
  double elements = 1;
  for (int axis = 0; axis < type->rank; axis++)
    elements *= (double)(type->dims[axis] == TD_DYNAMIC ? open_size : type->dims[axis]);
  return elements;
}

/* One size for all open axes, which is smaller where several of them would make a huge input. */
static int64_t choose_open_size(const td_signature *signature) {
  int64_t size = TYPICAL_OPEN_SIZE;
  for (size_t i = 0; i < signature->input_count; i++) {
    const td_type *type = &signature->inputs[i].type;
    while (size > 1 && !td_type_is_static(type) && count_elements(type, size) > MOST_INPUT_ELEMENTS)
      size /= 2;
  }
  return size;
}

static bool make_typical_inputs(td_dry_run *run, td_error *err) {
  const td_signature *signature = &run->version->signature;
  int64_t open_size = choose_open_size(signature);
  for (size_t i = 0; i < signature->input_count; i++) {
    td_type type = signature->inputs[i].type;
    for (int axis = 0; axis < type.rank; axis++)
      type.dims[axis] = type.dims[axis] == TD_DYNAMIC ? open_size : type.dims[axis];
    if (!td_tensor_alloc(&run->inputs[i], &type, err))
      return false;
    memset(run->inputs[i].data, 0, td_type_bytes(&type));
  }
  return true;
}

/* A program may refuse the typical size. Nothing is then known of its steps, which is no failure.
 */
bool td_name_slow_steps(td_loading *loading, td_model *model) {
  namer n = {.loading = loading};
  td_dry_run run;
  td_error ignored;
  if (!td_dry_run_start(&run, &loading->result->version, loading->err))
    return false;
  if (make_typical_inputs(&run, &ignored) &&
      td_model_list_steps(model, run.inputs, visit_step, &n, &ignored))
    name_pending(&n);
  td_dry_run_end(&run);
  return !n.has_failed;
}
