/* Turns the files of a version into a td_version. Callable from any thread. */
#ifndef TD_MODEL_STORE_LOAD_LOAD_H
#define TD_MODEL_STORE_LOAD_LOAD_H

#include "model_store/kinds/kind.h"
#include "model_store/load/dry_run.h"
#include "model_store/loader.h"
#include "model_store/signatures/digest.h"
#include "model_store/version.h"

/* A td_version with what only the store and tensorctl need. */
typedef struct td_loaded_version {
  td_version version;
  const td_servable_kind *kind;
  void *servable;     /* in arena; only the kind knows what it is */
  bool is_loaded;     /* the servable has yet to be unloaded */
  td_entry main_file; /* its path is NULL if there is none */

  /* For telling the user. */
  td_string_list notices; /* about files and settings that were ignored */
  const char *summary;    /* a line from the kind, such as "weights 3 bound"; may be NULL */
  size_t sample_count;

  /* For judging whether this version, or one that follows it, is complete. */
  td_signature own_signature; /* before the config has renamed any tensor */
  bool has_own_config;
  bool failed_warmup; /* and was loaded all the same, since nothing better could serve */

  /* If set, the last release calls this instead of td_version_destroy. */
  void (*on_unused)(struct td_loaded_version *version);
  void *owner;

  atomic_size_t references;
  atomic_bool has_digest;
  char digest[sizeof "sha256:" + 2 * TD_DIGEST_SIZE];
  td_arena arena;
} td_loaded_version;

typedef struct {
  const char *config_json;                /* if not NULL, stands in for the model's config.json */
  const td_loaded_version *would_replace; /* if not NULL, holds back a version that looks partial */
  bool takes_half_updates; /* though only its main file or only its weights were replaced */
  /* The lower versions on disk, from the lowest up. The version is held back as it would have been
   * had they all arrived in that order, which may take loading some of them for a moment. */
  const td_version_source *older;
  size_t older_count;
  bool skips_dry_runs;   /* no warm-up and no samples */
  bool names_slow_steps; /* among the notices */
  bool has_precision;    /* which stands in for the configs' */
  td_precision precision;
  /* If not NULL, sees each sample once it has run, and before it is judged. */
  void (*on_sample)(void *context, const td_dry_run *run);
  void *context;
} td_load_options;

/* Verifies, loads, warms up and runs the samples. The result has one reference. options may be
 * NULL. */
td_loaded_version *td_version_load(const td_loader *loader, const td_version_source *source,
                                   const td_load_options *options, td_error *err);

/* A blank version with one reference, for a load to fill in. */
td_loaded_version *td_version_create(td_error *err);
void td_version_destroy(td_loaded_version *version);

/* Unloads the servable of a version that nobody else holds, to make room. The rest can still be
 * would_replace. */
TD_NODISCARD bool td_version_unload(td_loaded_version *version, td_error *err);

/* Call this at most once for a version. */
void td_version_set_digest(td_loaded_version *version, const td_digest *digest);

/* Hashes the main file if the load did not. The caller holds a reference, and this gives up if
 * that becomes the only one, or if the file has changed. */
void td_version_compute_digest(td_loaded_version *version);

#endif
