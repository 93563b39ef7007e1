/* The store's state, which only the loop's thread touches.
 *
 * store.c starts and ends it. scanning.c follows the disk, and commands.c takes loads and unloads.
 * record.c keeps what is known of each model, and decides which versions to load and to retire.
 * swap.c carries a version from its load to its end. storage.c notices lost mounts, and trust.c
 * revoked keys. index.c answers questions about it all.
 */
#ifndef TD_MODEL_STORE_STATE_H
#define TD_MODEL_STORE_STATE_H

#include "model_store/disk/scan.h"
#include "model_store/disk/watcher.h"
#include "model_store/load/load.h"
#include "model_store/store.h"
#include "model_store/worker.h"

/* A load or unload that someone waits for. */
typedef struct td_command {
  struct td_command *next;
  bool is_load;
  char *name, *config_json;
  td_store_done_fn *done;
  void *context;
} td_command;

/* What the store knows of one version number of one model. */
typedef struct td_version_record {
  struct td_version_record *next; /* the next lower number */
  int64_t number;

  /* On disk. */
  const td_found_version *found;   /* in its model's latest scan; NULL if there is no such folder */
  bool is_present;                 /* the folder has files */
  bool is_lost;                    /* it is serving, and its folder's storage seems to be gone */
  td_fingerprint stamp, downloads; /* as td_found_version has them */
  td_fingerprint identity;         /* of the folder when it last had files */
  uint64_t quiet_at_ns;            /* when its files will have stayed the same for long enough */

  /* In memory. The stamps here also cover a config that came with a command. */
  bool is_wanted, is_loading;
  bool is_asked_for; /* by a command, since its latest load began */
  bool keys_changed; /* since its latest load began */
  td_loaded_version *serving;
  td_fingerprint serving_stamp, failed_stamp;
  td_fingerprint tried_downloads; /* when its latest load began */
  td_error failure;               /* its status is TD_OK if there is none */
  uint64_t retry_at_ns;           /* for a failure that is not the files' fault; else 0 */
} td_version_record;

/* One model's part in the counts of td_store_status. */
typedef struct {
  bool is_ready, is_not_ready, is_arriving, is_without_storage;
  size_t versions_refused;
} td_model_counts;

/* What the store knows of one model. */
typedef struct {
  td_store *store;
  char *name;
  td_version_record *versions; /* from the highest number down */
  td_model_counts counts;

  uint64_t named_at_ns;        /* when a file event made this record, if one did */
  uint64_t scanned_at_ns;      /* when its latest scan began */
  const td_found_model *found; /* by that scan; may be NULL */
  td_arena scan_arena;         /* holds found, unless the store's scan does */
  td_error problem; /* why its folder could not be read in the latest scan, if it could not */
  bool is_lost;     /* the problem is that its storage seems to be gone */
  td_fingerprint identity, repository_identity; /* of the folders in which it was last found */

  td_version_policy policy;
  td_arena policy_arena;
  td_fingerprint policy_stamp, newest_policy_stamp;
  uint64_t policy_quiet_at_ns;

  bool is_enabled; /* it should be serving */
  bool was_unloaded;
  bool is_arriving;    /* it was added after the start, and has neither served nor failed yet */
  char *config_json;   /* from the latest load command; may be NULL */
  td_command *waiting; /* loads that wait for this model to be up to date */
} td_model_record;

typedef struct {
  td_work work;
  uint64_t started_ns;
  td_disk_scan result;
  td_error error;
} td_scan_job;

struct td_store {
  const td_loader *loader;
  td_store_options options; /* with its strings in arena */
  td_arena arena;
  TD_LIST(td_model_record *) models; /* by name */
  td_store_status status;

  /* Scans must not wait for loads, nor anything for digests. Versions are freed by scan_worker. */
  td_worker *scan_worker, *command_worker, *load_worker, *hash_worker;
  /* Held by the timer, each running scan and each version_owner. The last release frees the store.
   */
  size_t references;
  atomic_bool is_closing;

  uv_timer_t timer;
  td_watcher watcher;
  td_scan_job timed_scan;
  bool is_scanning, changed_during_scan; /* these three are of timed_scan */
  uint64_t scan_duration_ns;

  /* Of the scans of the whole repository. */
  td_disk_scan scan;      /* the latest good one */
  bool has_scanned;       /* there is one */
  uint64_t scanned_at_ns; /* when the latest began, good or not */
  td_error scan_failure;
  size_t models_on_disk; /* by each model's latest scan, of either kind */

  td_command *commands; /* that wait for their scan */
  struct td_command_scan {
    td_scan_job job;
    td_command *command; /* NULL unless the job is running */
    td_sought_name model;
    td_fingerprint repository; /* the identity that it should have */
    bool expects_model;        /* it is serving, and was on disk */
    bool is_whole;             /* the job has had to scan all the models */
  } command_scan;

  size_t startup_loads; /* still running */
  td_error startup_failure;
};

/* ---- store.c --------------------------------------------------------------------------------- */

void td_store_log(const td_store *store, td_store_level level, const char *format, ...)
    TD_PRINTF(3, 4);
void td_store_release(td_store *store);

/* Begins the first loads, after the first scan. */
void td_store_begin_startup(td_store *store);

/* ---- scanning.c ------------------------------------------------------------------------------ */

void td_store_start_scanning(td_store *store, uv_loop_t *loop);

/* The identity of the repository that the records describe. It is zero, which no folder's is, if
 * there is no such repository. */
td_fingerprint td_store_known_repository(const td_store *store);

/* Fills in the job. Unlike all else here, this runs on a worker. */
void td_store_scan_all(const td_store *store, td_scan_job *job);

/* Both take over the job's result. The first also reconciles every model. After the second, which
 * is for a scan of one name, reconcile that model. */
void td_store_take_in_all(td_store *store, td_scan_job *job);
void td_store_take_in_one(td_store *store, td_scan_job *job, const char *name);

/* ---- commands.c ------------------------------------------------------------------------------ */

td_command *td_command_create(bool is_load, const char *name, const char *config_json,
                              td_store_done_fn *done, void *context, td_error *err);

/* Takes over the command, and acts on the records as they are. Reconcile its model afterwards. */
void td_command_run(td_store *store, td_command *command);

/* Calls done for each command of a list, frees them and leaves the list empty. */
void td_commands_finish(td_command **commands, const td_error *err);
void td_commands_append(td_command **commands, td_command *command);

/* ---- record.c -------------------------------------------------------------------------------- */

td_model_record *td_model_record_create(td_store *store, const char *name);
void td_model_record_destroy(td_model_record *model);

/* Takes in what a scan found of a model, and borrows that until the next call. */
void td_model_record_observe(td_model_record *model, const td_disk_scan *scan, uint64_t started_ns);

/* False if there is nothing of the model, on disk or in memory. */
bool td_model_record_exists(const td_model_record *model);

/* Starts and retires what the policy and the files call for, and answers the commands that this
 * completes. */
void td_model_record_reconcile(td_model_record *model);

/* The next time at which waiting for quiet ends, or UINT64_MAX. */
uint64_t td_model_record_next_quiet_ns(const td_model_record *model);

/* Takes over a load command, which does not wait for quiet. Reconcile afterwards. */
void td_model_record_load(td_model_record *model, td_command *command);
void td_model_record_unload(td_model_record *model, const char *why);

/* The highest version that is serving, or NULL. */
td_version_record *td_model_record_latest(const td_model_record *model);

/* Why a version is not serving, or is not up to date. */
const char *td_version_record_reason(const td_model_record *model,
                                     const td_version_record *version);
td_version_state td_version_record_state(const td_version_record *version);

/* ---- index.c --------------------------------------------------------------------------------- */

/* The record of this name, or NULL. Sets *position, unless NULL, to where it is or would go. */
td_model_record *td_store_find(const td_store *store, const char *name, size_t *position);

/* Brings the model's part in the store's status up to date, or takes it out. Reconciling and
 * unloading do the first, so that asking for the status need not visit every model. */
void td_model_record_recount(td_model_record *model);
void td_model_record_uncount(td_model_record *model);

/* ---- storage.c ------------------------------------------------------------------------------- */

/* Tells lost storage from a deletion, by the scan that model->found comes from.
 * Fails, with the reason, if the model should stay as it is. */
TD_NODISCARD bool td_model_record_check_storage(td_model_record *model, const td_disk_scan *scan,
                                                td_error *err);

#define TD_VERSION_IS_LOST \
  "its storage seems to be lost: a broken link or an empty folder has taken its place"

/* The same for one version. Sets is_lost. */
void td_version_record_check_storage(td_model_record *model, td_version_record *version,
                                     const td_found_version *found);

/* ---- trust.c --------------------------------------------------------------------------------- */

/* Acts on a change of the trusted keys, also for a load that was running when they changed. */
void td_model_record_apply_keys(td_model_record *model);

/* ---- swap.c ---------------------------------------------------------------------------------- */

/* Loads the version's files in the background, then swaps the version in or notes the failure, and
 * reconciles. old, if not NULL, is the version whose requests it would take over. */
void td_version_record_start_load(td_model_record *model, td_version_record *version,
                                  td_fingerprint stamp, td_loaded_version *old);

/* Stops serving the version, if it is serving. */
void td_version_record_retire(td_model_record *model, td_version_record *version, const char *why);

#endif
