#include "model_store/loader.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/error.h"
#include "model_store/kinds/kind.h"
#include "model_store/signatures/keys.h"

#define SETTING(member) offsetof(td_loader_settings, member)

const td_flag td_loader_flags[] = {
    {"threads", TD_FLAG_COUNT, SETTING(threads), "N", .highest = 1024,
     .help = "Compute threads (default: the CPUs that the affinity mask and the cgroup allow)"},
    {"isa", TD_FLAG_STRING, SETTING(isa), "NAME",
     .help = "Instruction set of the kernels: avx512, avx2 or portable (default: the CPU's best)"},
    {"trusted-key", TD_FLAG_LIST, SETTING(trusted_keys), "PEM", .is_guard = true,
     .help = "Load only versions that this public key has signed"},
    {"memory-budget", TD_FLAG_BYTES, SETTING(memory_budget), "SIZE",
     .help = "Memory for weights, plans and requests (default: 90% of the cgroup's limit)"},
    {"max-program-size", TD_FLAG_BYTES, SETTING(max_program_size), "SIZE", "8GiB",
     .help = "Largest program file", .lowest = 1},
    {"max-mlir-nesting", TD_FLAG_COUNT, SETTING(max_mlir_nesting), "N", "200",
     .help = "Deepest nesting in a program", .lowest = 1, .highest = 1000},
    {"max-ops", TD_FLAG_COUNT, SETTING(max_ops), "N", "2000000",
     .help = "Most ops in a program, after inlining", .lowest = 1},
    {"compile-timeout-secs", TD_FLAG_NUMBER, SETTING(compile_timeout_secs), "SECONDS", "60",
     .help = "Longest time for one compile, and for one of a version's samples"},
    {"max-plans", TD_FLAG_COUNT, SETTING(max_plans), "N", "64",
     .help = "Compiled shapes kept for a model with dynamic shapes", .lowest = 1},
    {"max-queue-size", TD_FLAG_COUNT, SETTING(max_queue_size), "N", "1024",
     .help = "Waiting requests for each model, unless its config says otherwise", .lowest = 1},
    {0},
};

static bool start(td_loader *loader, td_error *err) {
  td_loader_settings *settings = &loader->settings;
  if (!settings->kinds)
    settings->kinds = td_servable_kinds;
  if (!settings->max_program_size)
    settings->max_program_size = (size_t)8 << 30;
  if (!settings->max_queue_size)
    settings->max_queue_size = 1024;
  if (settings->compile_timeout_secs == 0)
    settings->compile_timeout_secs = 60;
  if (settings->memory_budget)
    td_memory_set_budget(settings->memory_budget);
  if (settings->trusted_keys.count) {
    loader->keyring = td_keyring_create(&settings->trusted_keys, err);
    if (!loader->keyring)
      return td_wrap(err, "--trusted-key");
  }
  td_engine_options options = {.threads = settings->threads, .isa = settings->isa};
  loader->engine = td_engine_create(&options, err);
  return loader->engine != NULL;
}

td_loader *td_loader_create(const td_loader_settings *settings, td_error *err) {
  td_loader *loader = calloc(1, sizeof *loader);
  if (!loader) {
    td_out_of_memory(err);
    return NULL;
  }
  loader->settings = *settings;
  if (start(loader, err))
    return loader;
  td_loader_destroy(loader);
  return NULL;
}

void td_loader_destroy(td_loader *loader) {
  if (!loader)
    return;
  td_engine_destroy(loader->engine);
  td_keyring_destroy(loader->keyring);
  free(loader);
}

td_scan_options td_loader_scan_options(const td_loader *loader) {
  return (td_scan_options){loader->settings.kinds, .for_signature = loader->keyring != NULL};
}

uint64_t td_loader_timeout_ms(const td_loader *loader) {
  return (uint64_t)fmin(ceil(loader->settings.compile_timeout_secs * 1e3), 1e12);
}
