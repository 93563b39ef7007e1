/* A model is a compiler, an executor and a batcher behind the public interface. */
#include "engine/base/error.h"
#include "engine/runtime/batcher.h"
#include "engine/runtime/compiler.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/step_reports.h"

/* About what it costs to wake a thread and to hear back from it. */
enum { TINY_RUN_NS = 10000 };

struct td_model {
  td_compiler *compiler;
  td_executor executor;
  td_batcher *batcher;
};

td_model *td_model_create(td_engine *engine, td_program *program, const td_model_options *options,
                          td_error *err) {
  td_model_options chosen = options ? *options : (td_model_options){0};
  td_compiler *compiler = td_compiler_create(engine, program, &chosen, err);
  td_model *model = compiler ? td_memory_alloc(sizeof *model, err) : NULL;
  if (!model) {
    td_compiler_destroy(compiler);
    return NULL;
  }
  model->compiler = compiler;
  td_executor_init(&model->executor, engine, &compiler->program, &compiler->recent);
  model->batcher = td_batcher_create(compiler, &model->executor, err);
  if (!model->batcher) {
    td_model_destroy(model);
    return NULL;
  }
  td_model_set_scheduling(model, &chosen.scheduling);
  return model;
}

void td_model_destroy(td_model *model) {
  if (!model)
    return;
  td_batcher_destroy(model->batcher);
  td_executor_free(&model->executor);
  td_compiler_destroy(model->compiler);
  td_memory_free(model);
}

const td_signature *td_model_signature(const td_model *model) {
  return &model->compiler->program.signature;
}

void td_model_set_scheduling(td_model *model, const td_scheduling *scheduling) {
  td_batcher_set_scheduling(model->batcher, scheduling);
}

bool td_model_has_loops(td_model *model) {
  return model->compiler->has_loops;
}

/* The caller releases the result. */
static td_compiled *compile_for(td_model *model, const td_tensor *inputs, td_error *err) {
  if (!td_check_inputs(&model->compiler->program, inputs, err))
    return NULL;
  return td_compiler_get(model->compiler, inputs, &(td_deadline){0}, err);
}

static bool check_run_fits(td_model *model, const td_compiled *compiled, size_t soon_free,
                           td_error *err) {
  size_t needed = td_batch_bytes(&model->executor, compiled, 1);
  size_t coming = soon_free + td_large_runs_bytes(&model->executor.engine->large_runs);
  return td_budget_has_room(needed - td_min(needed, coming)) ||
         td_fail_over(err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY,
                      "a run needs %zu bytes, and the memory budget leaves %zu", needed,
                      td_budget_available() + coming);
}

bool td_model_prepare(td_model *model, const td_tensor *inputs, bool is_expected, size_t soon_free,
                      td_error *err) {
  td_compiled *compiled = compile_for(model, inputs, err);
  if (!compiled)
    return false;
  if (is_expected) {
    compiled->is_never_trimmed = true;
    td_recent_keys_note(&model->compiler->recent, compiled);
  }
  bool fits = check_run_fits(model, compiled, soon_free, err);
  td_compiled_release(compiled);
  return fits;
}

bool td_model_list_steps(td_model *model, const td_tensor *inputs, td_step_visitor *visit,
                         void *context, td_error *err) {
  td_compiled *compiled = compile_for(model, inputs, err);
  if (!compiled)
    return false;
  td_list_steps(compiled->plan, visit, context);
  td_compiled_release(compiled);
  return true;
}

bool td_model_count_products(td_model *model, const td_tensor *inputs, td_product_counts *counts,
                             td_error *err) {
  td_compiled *compiled = compile_for(model, inputs, err);
  if (!compiled)
    return false;
  *counts = compiled->product_counts;
  td_compiled_release(compiled);
  return true;
}

bool td_model_recent_inputs(td_model *model, td_inputs_visitor *visit, void *context,
                            td_error *err) {
  return td_recent_keys_visit(&model->compiler->recent, visit, context, err);
}

bool td_model_run(td_model *model, const td_tensor *inputs, td_tensor *outputs,
                  const td_run_options *options, td_error *err) {
  td_compiled *compiled = compile_for(model, inputs, err);
  if (!compiled)
    return false;
  td_request request = {
      .inputs = inputs, .outputs = outputs, .deadline_ns = options ? options->deadline_ns : 0};
  td_execute(&model->executor, compiled, &request, options ? options : &(td_run_options){0});
  td_compiled_release(compiled);
  if (request.error.status != TD_OK)
    *err = request.error;
  return request.error.status == TD_OK;
}

bool td_model_submit(td_model *model, td_request *request, td_error *err) {
  return td_check_inputs(&model->compiler->program, request->inputs, err) &&
         td_batcher_submit(model->batcher, request, err);
}

bool td_model_withdraw(td_model *model, td_request *request) {
  return td_batcher_withdraw(model->batcher, request);
}

void td_model_cancel(td_model *model, td_request *request) {
  td_batcher_cancel(model->batcher, request);
}

/* Whether a run is sure to take less time than handing it to another thread would. */
static bool is_tiny(const td_compiled *compiled) {
  uint64_t typical_ns = compiled->typical_ns;
  bool has_fixed_time = !compiled->plan->has_loops && !compiled->plan->has_branches;
  return has_fixed_time && typical_ns > 0 && typical_ns < TINY_RUN_NS;
}

bool td_model_run_if_tiny(td_model *model, td_request *request) {
  if (!td_check_inputs(&model->compiler->program, request->inputs, &request->error))
    return false;
  td_compiled *compiled = td_plan_cache_find(&model->compiler->plans, request->inputs);
  bool runs_here = compiled && is_tiny(compiled) && td_batcher_is_clear(model->batcher);
  if (runs_here) {
    request->queue_ns = 0;
    td_execute(&model->executor, compiled, request, NULL);
  }
  td_compiled_release(compiled);
  return runs_here;
}

size_t td_model_queue_length(td_model *model) {
  return td_batcher_length(model->batcher);
}
