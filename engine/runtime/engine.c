#include "engine/runtime/engine.h"

#include "engine/base/machine.h"
#include "engine/base/memory.h"

td_engine *td_engine_create(const td_engine_options *options, td_error *err) {
  td_engine_options chosen = options ? *options : (td_engine_options){0};
  const td_kernels *kernels = td_choose_kernels(chosen.isa, err);
  td_engine *engine = kernels ? td_memory_alloc(sizeof *engine, err) : NULL;
  if (!engine)
    return NULL;
  size_t threads = chosen.threads ? chosen.threads : td_machine_cpus();
  *engine = (td_engine){td_pool_create(threads, err), kernels};
  if (engine->pool)
    return engine;
  td_engine_destroy(engine);
  return NULL;
}

void td_engine_destroy(td_engine *engine) {
  if (engine)
    td_pool_destroy(engine->pool);
  td_memory_free(engine);
}

size_t td_engine_threads(const td_engine *engine) {
  return td_pool_threads(engine->pool);
}

const char *td_engine_isa(const td_engine *engine) {
  return engine->kernels->isa;
}
