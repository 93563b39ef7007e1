#include "engine/runtime/compiler.h"

#include "engine/base/deadline.h"
#include "engine/base/error.h"
#include "engine/runtime/engine.h"

enum { DEFAULT_MAX_PLANS = 64 };

const char *const td_precision_names[TD_PRECISION_COUNT + 1] = {
    [TD_PRECISION_F32] = "f32", [TD_PRECISION_BF16] = "bf16", [TD_PRECISION_INT8] = "int8"};

static td_compiled *compile_and_cache(td_compiler *compiler, const td_tensor *inputs,
                                      td_deadline *deadline, td_error *err) {
  td_bring_forward(deadline, td_now_ns() + compiler->options.timeout_ms * 1000000);
  td_compiled *compiled = td_compile(&compiler->program, inputs, &compiler->options,
                                     &compiler->constants, deadline, err);
  if (!compiled) {
    td_error_in_file(err, compiler->program.file_name);
    return NULL;
  }
  compiler->options.engine->compiles++;
  if (compiled->plan->has_loops)
    compiler->has_loops = true;
  td_plan_cache_add(&compiler->plans, compiled);
  return compiled;
}

td_compiled *td_compiler_get(td_compiler *compiler, const td_tensor *inputs, td_deadline *deadline,
                             td_error *err) {
  td_compiled *compiled = td_plan_cache_find(&compiler->plans, inputs);
  if (compiled)
    return compiled;
  while (sem_wait(&compiler->may_compile) != 0)
    continue;                                              /* a signal came */
  compiled = td_plan_cache_find(&compiler->plans, inputs); /* another thread may have made it */
  if (!compiled)
    compiled = compile_and_cache(compiler, inputs, deadline, err);
  td_constants_trim(&compiler->constants);
  sem_post(&compiler->may_compile);
  return compiled;
}

static bool compile_only_plan(td_compiler *compiler, td_error *err) {
  const td_signature *signature = &compiler->program.signature;
  td_tensor *key = TD_NEW(&compiler->arena, td_tensor, signature->input_count, err);
  if (!key)
    return false;
  for (size_t i = 0; i < signature->input_count; i++)
    key[i].type = signature->inputs[i].type;
  td_compiled *compiled = td_compiler_get(compiler, key, &(td_deadline){0}, err);
  if (!compiled)
    return false;
  td_compiled_release(compiled);
  td_constants_free(&compiler->constants); /* there is no other plan to share them with */
  return true;
}

static bool set_up(td_compiler *compiler, td_program *program, const td_model_options *options,
                   td_error *err) {
  size_t max_plans = options->max_plans ? options->max_plans : DEFAULT_MAX_PLANS;
  if (!td_bind_program(&compiler->program, program, options, err) ||
      !td_plan_cache_init(&compiler->plans, &compiler->program.key_layout, max_plans,
                          &compiler->arena, err) ||
      !td_recent_keys_init(&compiler->recent, &compiler->program, &compiler->arena, err))
    return false;
  if (compiler->program.is_static) /* its plan cannot be rebuilt */
    return compile_only_plan(compiler, err);
  td_plan_cache_register(&compiler->plans);
  return true;
}

static td_precision precision_of(const td_model_options *options) {
  bool is_set = options->precision != TD_PRECISION_F32;
  return !is_set && options->round_to_bf16 ? TD_PRECISION_BF16 : options->precision;
}

td_compiler *td_compiler_create(td_engine *engine, td_program *program,
                                const td_model_options *options, td_error *err) {
  td_arena arena = {0};
  td_compiler *compiler = TD_NEW(&arena, td_compiler, 1, err);
  if (!compiler) {
    td_program_destroy(program);
    return NULL;
  }
  *compiler =
      (td_compiler){.options = {.engine = engine,
                                .timeout_ms = td_compile_timeout_ms(options->compile_timeout_ms),
                                .precision = precision_of(options),
                                .reference = options->reference},
                    .arena = arena};
  sem_init(&compiler->may_compile, 0, 1);
  if (set_up(compiler, program, options, err))
    return compiler;
  td_compiler_destroy(compiler);
  return NULL;
}

void td_compiler_destroy(td_compiler *compiler) {
  if (!compiler)
    return;
  td_plan_cache_free(&compiler->plans);
  td_bound_program_free(&compiler->program);
  td_constants_free(&compiler->constants);
  td_arena_free(&compiler->arena);
}
