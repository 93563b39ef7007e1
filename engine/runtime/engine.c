#include "engine/runtime/engine.h"

#include "engine/base/budget.h"
#include "engine/base/common.h"
#include "engine/base/machine.h"
#include "engine/base/memory.h"

enum { FEWEST_COMPILE_THREADS = 2, MOST_COMPILE_THREADS = 4, TRIM_PERIOD_NS = 1000000000 };

static void trim_later(td_engine *engine) {
  td_alarm_set(engine->clock, &engine->trim_alarm, td_now_ns() + TRIM_PERIOD_NS);
}

static void trim(void *engine) {
  td_budget_trim();
  trim_later(engine);
}

static bool start_threads(td_engine *engine, size_t threads, td_error *err) {
  engine->pool = td_pool_create(threads, err);
  if (!engine->pool || !td_pool_add_standby(engine->pool, err))
    return false;
  size_t compile_threads =
      td_max(FEWEST_COMPILE_THREADS, td_min(threads / 2, MOST_COMPILE_THREADS));
  engine->compile_pool = td_pool_create(compile_threads, err);
  engine->clock = engine->compile_pool ? td_alarm_clock_create(err) : NULL;
  return engine->clock != NULL;
}

td_engine *td_engine_create(const td_engine_options *options, td_error *err) {
  td_engine_options chosen = options ? *options : (td_engine_options){0};
  const td_kernels *kernels = td_choose_kernels(chosen.isa, err);
  td_engine *engine = kernels ? td_memory_alloc(sizeof *engine, err) : NULL;
  if (!engine)
    return NULL;
  size_t threads = chosen.threads ? chosen.threads : td_machine_cpus();
  *engine = (td_engine){.kernels = kernels, .trim_alarm = {.ring = trim, .context = engine}};
  td_large_runs_init(&engine->large_runs, threads);
  if (!start_threads(engine, threads, err)) {
    td_engine_destroy(engine);
    return NULL;
  }
  trim_later(engine);
  return engine;
}

void td_engine_destroy(td_engine *engine) {
  if (!engine)
    return;
  td_alarm_clock_destroy(engine->clock);
  td_pool_destroy(engine->compile_pool);
  td_pool_destroy(engine->pool);
  td_memory_free(engine);
}

uint64_t td_engine_compiles(const td_engine *engine) {
  return engine->compiles;
}

size_t td_engine_threads(const td_engine *engine) {
  return td_pool_threads(engine->pool);
}

const char *td_engine_isa(const td_engine *engine) {
  return engine->kernels->isa;
}
