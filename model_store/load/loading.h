/* One load in progress, as its stages and the kind of servable see it. One thread uses it, and what
 * fails here fills loading->err. */
#ifndef TD_MODEL_STORE_LOAD_LOADING_H
#define TD_MODEL_STORE_LOAD_LOADING_H

#include "model_store/load/load.h"
#include "model_store/signatures/package.h"

typedef struct td_loading {
  const td_loader *loader;
  const td_version_source *source;
  td_load_options options;
  td_inventory inventory;
  td_package package; /* read the version's files through this, so that the signature is checked */
  td_config config;   /* the model's and the version's together, with the notices so far */
  td_loaded_version *result;
  bool never_rounds; /* the warm-up found that no request will have a narrow product */
  td_arena scratch;  /* freed when the load ends */
  td_error *err;
} td_loading;

/* ---- For kinds ------------------------------------------------------------------------------- */

/* A regular file of the version's own folder, or NULL. A lone file has no such folder. */
const td_entry *td_loading_own_file(const td_loading *loading, const char *name);

/* Reads one of package.files as the main file, whose digest is the version's. Call it once at most.
 * The caller frees the bytes. */
TD_NODISCARD bool td_loading_read_main(td_loading *loading, const td_entry *file, td_bytes *bytes);

/* The servable that this one would replace, or NULL if there is none of the same kind. It may have
 * been unloaded. */
const void *td_loading_old_servable(const td_loading *loading);

/* Adds the notice "SUBJECT TEXT", which users see as a warning. */
TD_NODISCARD bool td_loading_notice(td_loading *loading, const char *subject, const char *text);

/* Adds the notice "PATH TEXT" if the version's folder or the model's holds a file of this name. */
TD_NODISCARD bool td_loading_notice_file(td_loading *loading, const char *name, const char *text);

/* A copy that lives as long as the version. */
const char *td_loading_keep_text(td_loading *loading, const char *text);

/* ---- For the stages -------------------------------------------------------------------------- */

/* Looks for a file of the model's folder around the version's, which no signature covers. */
TD_NODISCARD bool td_loading_find_outer_file(td_loading *loading, const char *name, td_entry *file,
                                             bool *exists);

/* Opens the package. An optional file that cannot be read fails, so that it does not pass for one
 * that is not there. */
TD_NODISCARD bool td_loading_open_files(td_loading *loading);

/* configs.c: reads the configs that apply, each over the one before. */
TD_NODISCARD bool td_loading_read_configs(td_loading *loading);

/* describe.c: gives the version the names, labels and batch size that clients see. */
TD_NODISCARD bool td_loading_describe(td_loading *loading);

/* samples.c: runs each sample in samples/, and compares the outputs. */
TD_NODISCARD bool td_loading_run_samples(td_loading *loading);

/* stages.c: takes one version through all the stages. Unlike td_version_load, it judges the version
 * only by options->would_replace. */
td_loaded_version *td_load_one_version(const td_loader *loader, const td_version_source *source,
                                       const td_load_options *options, td_error *err);

#endif
