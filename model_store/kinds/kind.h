/* A servable is what a model's name and version answer with. The store knows servables only through
 * a table of their kinds. Scanning, configs, labels, samples, signatures, unfinished downloads and
 * swapping are the same for all kinds.
 *
 * Threads: a kind's functions are called from any thread, and for several versions at once.
 */
#ifndef TD_MODEL_STORE_KINDS_KIND_H
#define TD_MODEL_STORE_KINDS_KIND_H

#include "model_store/disk/source.h"

struct td_loading;        /* see load/loading.h */
struct td_loaded_version; /* see load/load.h */

struct td_servable_kind {
  /* ---- Files ---- */

  /* The names that the main file may have, ending with NULL. A kind that needs only a config has
   * just that NULL. A path to such a file stands for its folder, and a model's folder that holds
   * one is version 1 of that model. */
  const char *const *main_names;

  /* Whether a version is of this kind. entries is what lies in its folder, without what subfolders
   * hold. config is as much of its configs as can be read, and no signature has vouched for it.
   * Every scan calls this and list_files, so they must be quick. */
  td_recognition (*recognise)(const td_version_source *source, const td_entries *entries,
                              const td_config *config);

  /* Adds each file that a load would read if it were there, other than the main file, configs,
   * labels and samples. The version is loaded again when one of them comes, changes or goes, and is
   * held back while one is being downloaded. */
  bool (*list_files)(const td_version_source *source, const td_config *config, td_arena *arena,
                     td_kind_files *files, td_error *err);

  /* Optional. Refuses to sign files that could not be a version. */
  bool (*check_files)(const td_version_source *source, const td_entries *files, td_error *err);

  /* ---- Loading ---- */

  /* Returns the servable, allocated in loading->result->arena, and describes it under its own names
   * for its tensors. All of *signature must be set, and stay valid until unload. On failure this
   * fills loading->err, returns NULL, and leaves nothing to unload. */
  void *(*load)(struct td_loading *loading, td_signature *signature);

  /* Optional. Gets the servable ready for its first request, before the samples run. */
  bool (*warm_up)(struct td_loading *loading, void *servable);

  /* Optional. Whether load might refuse this version, were it told that it replaces the older one.
   * The store then loads both to find out, so false saves time. */
  bool (*might_be_held_back)(const struct td_loaded_version *version,
                             const td_version_source *older);

  /* Frees what the servable holds outside the arena. It is called once, with no request running.
   * What is in the arena may still be shown to the load of a later version. */
  void (*unload)(void *servable);

  /* ---- Serving: each keeps the contract of the td_model function of its name ---- */

  bool (*submit)(void *servable, td_request *request, td_error *err);
  bool (*withdraw)(void *servable, td_request *request);
  void (*cancel)(void *servable, td_request *request);
  bool (*run_if_tiny)(void *servable, td_request *request);
  size_t (*queue_length)(void *servable);
  bool (*run)(void *servable, const td_tensor *inputs, td_tensor *outputs,
              const td_run_options *options, td_error *err);
  /* Optional. */
  bool (*count_products)(void *servable, const td_tensor *inputs, td_product_counts *counts,
                         td_error *err);
};

/* The table, which ends with NULL. Of the rows that recognise a version best, the last one gets it,
 * so a special kind follows the general one. The first row also gets what no row recognises, and
 * its load says what is missing. Messages give its first main name as an example. */
extern const td_servable_kind *const td_servable_kinds[];

/* Finds the row for a version. The arguments are those of recognise. */
td_recognition td_kinds_recognise(const td_servable_kind *const *kinds,
                                  const td_version_source *source, const td_entries *entries,
                                  const td_config *config, const td_servable_kind **kind);

bool td_kinds_have_main_name(const td_servable_kind *const *kinds, const char *name);

/* A kind's main names for a message, as "A, B or C". */
typedef struct {
  char text[256];
} td_main_names_text;

td_main_names_text td_kind_main_names(const td_servable_kind *kind);

#endif
