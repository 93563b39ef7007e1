/* Where one version lies on disk, and which files make it up. Callable from any thread. */
#ifndef TD_MODEL_STORE_DISK_SOURCE_H
#define TD_MODEL_STORE_DISK_SOURCE_H

#include "model_store/config/config.h"
#include "model_store/disk/folder.h"

#define TD_CONFIG_FILE "config.json"
#define TD_SIGNATURE_FILE "model.sig"
#define TD_SAMPLES_FOLDER "samples"

typedef struct td_servable_kind td_servable_kind; /* see kinds/kind.h */

typedef struct {
  const char *model_name;
  int64_t number;
  const char *folder;       /* NULL for a lone file */
  const char *model_folder; /* the one around folder; NULL if folder is the model's own */
  const char *file;         /* the path of the main file, if the user named it; else NULL */
} td_version_source;

TD_NODISCARD bool td_source_copy(td_version_source *copy, const td_version_source *source,
                                 td_arena *arena, td_error *err);

/* How to look at the disk. */
typedef struct {
  const td_servable_kind *const *kinds; /* ends with NULL */
  bool for_signature;                   /* every file counts, and not only those that are read */
} td_scan_options;

/* From the worst to the best. */
typedef enum {
  TD_NOT_RECOGNISED,
  TD_NOTHING_YET, /* there is no file to load, but a subfolder is named like a model */
  TD_LOOKS_MEANT, /* it cannot load, but is worth the load that tells the user why */
  TD_RECOGNISED,
} td_recognition;

/* A main file and its weights belong together, so a new one must not serve with the other's old
 * copy. A download that does not say what it will become is taken for the weights. */
typedef enum { TD_ROLE_OTHER, TD_ROLE_MAIN, TD_ROLE_WEIGHTS } td_file_role;

/* A file that a kind reads. It need not exist. */
typedef struct {
  const char *name; /* from the version's folder, such as "model.mlir" or "onnx/model.onnx" */
  td_file_role role;
} td_kind_file;

typedef TD_LIST(td_kind_file) td_kind_files;

/* What one look at a version found. */
typedef struct {
  const td_servable_kind *kind;
  td_recognition recognition;
  td_kind_files kind_files; /* with each of the kind's main names */
  /* Sorted. Without for_signature, the only subfolders here are samples/ and those that kind_files
   * name. */
  td_entries files;
  td_config config;     /* as much as can be read, and unverified */
  td_fingerprint stamp; /* changes whenever loading the version might give another result */
} td_inventory;

/* The result is in arena. */
TD_NODISCARD bool td_inventory_take(td_inventory *inventory, const td_version_source *source,
                                    td_scan_options options, td_arena *arena, td_error *err);

/* The entry of kind_files with this name, or NULL. */
const td_kind_file *td_find_kind_file(const td_inventory *inventory, const char *name);

/* Reads the config of a folder, which may be NULL, over *config. Returns false if there is one that
 * cannot be read, and then describes it in *file. The reason is left for a load to report. */
bool td_try_config(const char *folder, td_config *config, td_arena *arena, td_entry *file);

/* Whether a file, named from the version's folder, is part of a sample. */
bool td_is_sample(const char *name);

/* Whether a folder's name is a version's. If so, this sets *number. */
bool td_parse_version_number(const char *name, int64_t *number);

#endif
