/* Turns the files of a version into a td_version. Callable from any thread. */
#ifndef TD_MODEL_STORE_LOAD_LOAD_H
#define TD_MODEL_STORE_LOAD_LOAD_H

#include "engine/formats/safetensors.h"
#include "model_store/disk/scan.h"
#include "model_store/loader.h"
#include "model_store/signatures/digest.h"
#include "model_store/version.h"

/* Tells later whether a file was written again, and whether with other bytes. */
typedef struct {
  td_fingerprint write_stamp, contents;
} td_file_state;

/* A td_version with what only the store and tensorctl need. */
typedef struct td_loaded_version {
  td_version version;
  td_string_list notices; /* about files and settings that were ignored */
  size_t weight_count, sample_count;
  td_entry program_file;

  /* For judging whether this version, or one that follows it, is complete. */
  td_signature program_signature;             /* under the program's own names */
  td_file_state program_state, weights_state; /* of a version that has both files */
  uint64_t weights_size;                      /* of the file; 0 if there is none */
  td_stored_names weight_names;               /* of all the tensors in that file */
  bool has_own_config, own_config_lists_weights;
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
  bool takes_half_updates; /* though only its program or only its weights were replaced */
  /* The lower versions on disk, from the lowest up. The version is held back as it would have been
   * had they all arrived in that order, which may take loading some of them for a moment. */
  const td_version_source *older;
  size_t older_count;
  bool skips_trials; /* no warm-up and no samples */
} td_load_options;

/* Verifies, compiles, warms up and runs the samples. The result has one reference. options may be
 * NULL. */
td_loaded_version *td_version_load(const td_loader *loader, const td_version_source *source,
                                   const td_load_options *options, td_error *err);

void td_version_destroy(td_loaded_version *version);

/* Frees the model of a version that nobody else holds. The rest can still be would_replace. */
TD_NODISCARD bool td_version_drop_model(td_loaded_version *version, td_error *err);

/* Once for a version. */
void td_version_set_digest(td_loaded_version *version, const td_digest *digest);

/* Hashes the program file if the load did not. The caller holds a reference, and this gives up if
 * that becomes the only one, or if the file has changed. */
void td_version_compute_digest(td_loaded_version *version);

#endif
