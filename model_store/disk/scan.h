/* Where a repository keeps things: finds its models, their versions and each version's files.
 * Callable from any thread. */
#ifndef TD_MODEL_STORE_DISK_SCAN_H
#define TD_MODEL_STORE_DISK_SCAN_H

#include "model_store/config/config.h"
#include "model_store/disk/folder.h"

#define TD_CONFIG_FILE "config.json"
#define TD_WEIGHTS_FILE "weights.safetensors"
#define TD_SIGNATURE_FILE "model.sig"
#define TD_SAMPLES_FOLDER "samples"

/* Where one version is. */
typedef struct {
  const char *model_name;
  int64_t number;
  const char *folder;       /* NULL for a lone program */
  const char *model_folder; /* the one around folder; NULL if folder is the model's own */
  const char *program;      /* the path of the program, if the user named it; else NULL */
} td_version_source;

TD_NODISCARD bool td_source_copy(td_version_source *copy, const td_version_source *source,
                                 td_arena *arena, td_error *err);

/* The names that a version's program may have. */
enum { TD_PROGRAM_NAME_COUNT = 3 };
extern const char *const td_program_names[TD_PROGRAM_NAME_COUNT];
bool td_is_program_name(const char *name);

/* The files of a version, sorted. With for_signature that is all of them; otherwise subfolders
 * other than samples/ are left out. */
TD_NODISCARD bool td_source_list(const td_version_source *source, bool for_signature,
                                 td_arena *arena, td_entries *files, td_error *err);

/* A fingerprint that changes whenever loading the version might give another result. */
TD_NODISCARD bool td_source_stamp(const td_version_source *source, bool for_signature,
                                  td_fingerprint *stamp, td_error *err);

/* The program among a version's files. The error says what lies there in its place. */
const td_entry *td_find_program(const td_version_source *source, const td_entries *files,
                                td_error *err);

/* Whether a file, named from the version's folder, is part of a sample. */
bool td_is_sample(const char *name);

typedef struct {
  td_version_source source;
  bool is_empty; /* the folder holds nothing like a model */
  td_fingerprint stamp;
  td_fingerprint arrivals; /* of the signs that files are still being downloaded */
  td_fingerprint identity; /* of its folder */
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

TD_NODISCARD bool td_scan_repository(const char *path, bool for_signature, td_disk_scan *scan,
                                     td_error *err);

/* Scans a program file, a version's folder or a model's folder. Finds one model, or none. */
TD_NODISCARD bool td_scan_model(const char *path, bool for_signature, td_disk_scan *scan,
                                td_error *err);

bool td_policy_allows(const td_version_policy *policy, int64_t number);

#endif
