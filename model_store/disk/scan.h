/* Finds the models and versions in a repository or at another path. Callable from any thread. */
#ifndef TD_MODEL_STORE_DISK_SCAN_H
#define TD_MODEL_STORE_DISK_SCAN_H

#include "model_store/disk/source.h"

typedef struct {
  td_version_source source;
  bool is_empty;            /* no kind recognises a file in the folder */
  td_fingerprint stamp;     /* see td_inventory */
  td_fingerprint downloads; /* of the signs that files are still being downloaded */
  td_fingerprint identity;  /* of its folder */
} td_found_version;

typedef struct {
  const char *name;
  TD_LIST(td_found_version) versions; /* by number */
  const td_version_policy *policy;    /* NULL if the config cannot be read */
  const td_error *error;              /* if not NULL, the folder could not be read just now */
  td_fingerprint identity;            /* of its folder */
} td_found_model;

/* What one look at the disk found. Start from a zeroed struct, and free the arena afterwards. */
typedef struct {
  TD_LIST(td_found_model) models; /* by name */
  td_fingerprint identity;        /* of the path that was scanned */
  td_entries vacant;              /* in a repository: broken links, and folders with no version */
  td_entries folders;             /* in which a change would matter */
  td_arena arena;
} td_disk_scan;

TD_NODISCARD bool td_scan_repository(const char *path, td_scan_options options, td_disk_scan *scan,
                                     td_error *err);

/* The same for only one of its models. No other model's folder is looked at. */
TD_NODISCARD bool td_scan_repository_for(const char *path, td_sought_name model,
                                         td_scan_options options, td_disk_scan *scan,
                                         td_error *err);

/* NULL if the scan found no model of this name. */
const td_found_model *td_scan_find_model(const td_disk_scan *scan, const char *name);

/* Scans a file, a version's folder or a model's folder. Finds one model, or none. */
TD_NODISCARD bool td_scan_model(const char *path, td_scan_options options, td_disk_scan *scan,
                                td_error *err);

#endif
