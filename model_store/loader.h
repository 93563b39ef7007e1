/* What every load needs: the kinds of servable, the engine, the limits and the trusted keys. Both
 * programs take these from the same flags. */
#ifndef TD_MODEL_STORE_LOADER_H
#define TD_MODEL_STORE_LOADER_H

#include "engine/base/flags.h"
#include "model_store/disk/source.h"

/* Zero means "the default". */
typedef struct {
  size_t threads;
  const char *isa;
  size_t memory_budget;
  size_t max_program_size, max_mlir_nesting, max_ops, max_plans;
  size_t max_queue_size; /* for a model whose config does not say */
  double compile_timeout_secs;
  td_string_list trusted_keys; /* paths of PEM files; with any, unsigned versions are refused */
  const td_servable_kind *const *kinds; /* ends with NULL; default: td_servable_kinds */
} td_loader_settings;

/* One flag for each of those but the kinds: --threads, --max-ops, --trusted-key and so on. */
extern const td_flag td_loader_flags[];

typedef struct {
  td_loader_settings settings;
  td_engine *engine;
  struct td_keyring *keyring; /* NULL if signatures are not checked */
} td_loader;

/* Sets the process's memory budget, starts the engine and reads the keys. Destroy every store and
 * version before their loader. td_loader_destroy accepts NULL. */
td_loader *td_loader_create(const td_loader_settings *settings, td_error *err);
void td_loader_destroy(td_loader *loader);

/* How to scan for versions that this loader will load. */
td_scan_options td_loader_scan_options(const td_loader *loader);

/* --compile-timeout-secs in milliseconds, rounded up. It still fits as nanoseconds. */
uint64_t td_loader_timeout_ms(const td_loader *loader);

#endif
