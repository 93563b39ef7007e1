/* The models that a server offers: finds them, loads them off the loop and swaps them in.
 *
 * Threads: every function here, and every callback unless it says otherwise, runs on the loop's
 * thread. None of the functions waits for a load or touches the disk, except td_store_create.
 */
#ifndef TD_MODEL_STORE_STORE_H
#define TD_MODEL_STORE_STORE_H

#include <uv.h>

#include "model_store/loader.h"
#include "model_store/version.h"

/* In the order of the flag's choices, "poll|none|explicit". */
typedef enum {
  TD_CONTROL_POLL,     /* follow the repository as it changes */
  TD_CONTROL_NONE,     /* load everything at the start; refuse load and unload */
  TD_CONTROL_EXPLICIT, /* load only what is asked for, when it is asked for */
} td_control_mode;

typedef enum { TD_STORE_INFO, TD_STORE_WARNING, TD_STORE_ERROR } td_store_level;

/* err is NULL on success, and is valid only during the call. */
typedef void td_store_done_fn(void *context, const td_error *err);

/* The store copies what it needs of this. Any callback may be NULL. */
typedef struct {
  const char *repository; /* either a folder of models, */
  const char *model_path; /* or one file, or one model's folder */
  td_control_mode mode;
  td_string_list startup_models; /* for explicit mode; "*" means all */
  double poll_secs;              /* between rescans, beside file events; default 1 */

  void *context;
  /* The message may hold any bytes that a file or its name does. */
  void (*log)(void *context, td_store_level level, const char *message);
  /* Called once, when every model found at the start has loaded or failed. err is the first
   * failure. It is not called if the store is closed before that. */
  td_store_done_fn *started;
  /* Makes td_version.statistics. A version that replaces one of the same number shares its
   * statistics, which are destroyed, on any thread, with the last version that has them.
   * Returning NULL fails the load. */
  void *(*create_statistics)(void *context, const td_version *version);
  void (*destroy_statistics)(void *statistics);
} td_store_options;

typedef struct td_store td_store;

/* Fails at once if the path cannot be read. Loading begins when the loop runs. The store borrows
 * loader, and keeps the loop alive until it is closed. */
td_store *td_store_create(uv_loop_t *loop, const td_loader *loader, const td_store_options *options,
                          td_error *err);

/* Stops watching, fails waiting loads with TD_CANCELLED and unloads everything. The store frees
 * itself, and lets the loop end, once every version has been released and the load in progress has
 * finished. Do not call the store after this. */
void td_store_close(td_store *store);

/* ---- Serving --------------------------------------------------------------------------------- */

enum { TD_LATEST_VERSION = -1 };

/* A new reference to a serving version. Any text is safe as a name. Fails with TD_NOT_FOUND if
 * there is no such model or version, TD_OVERLOADED if it is still loading, and TD_INVALID, with the
 * reason, if it failed to load or was unloaded. */
td_version *td_store_acquire(td_store *store, const char *name, int64_t number, td_error *err);

/* The policy of a model that td_store_acquire has just found. Valid until the loop goes on. */
const td_version_policy *td_store_version_policy(td_store *store, const char *name);

/* ---- The index ------------------------------------------------------------------------------- */

typedef enum { TD_STATE_READY, TD_STATE_LOADING, TD_STATE_UNAVAILABLE } td_version_state;

/* "READY" and so on. */
const char *td_version_state_name(td_version_state state);

/* Valid only during the visit. */
typedef struct {
  const char *name;
  int64_t number; /* -1 in the one entry of a model that has no version */
  td_version_state state;
  const char *reason;  /* why it is not ready; or, if it is, why its new files are not; or "" */
  td_version *version; /* borrowed; NULL unless ready */
} td_index_entry;

/* Visits the versions of one model, or of all if name is NULL, by name and then by number. visit
 * must not call the store. */
void td_store_visit(td_store *store, const char *name,
                    void (*visit)(void *context, const td_index_entry *entry), void *context);

typedef struct {
  bool started;                  /* the started callback's moment has come */
  size_t models_ready;           /* with a version serving */
  size_t models_not_ready;       /* that should be serving and have no version that is */
  size_t models_arriving;        /* of those, added since the start and still on their way */
  size_t models_without_storage; /* that are serving, though their files cannot be read */
  size_t versions_refused; /* that should be serving their present files, and failed to load */
  bool is_emptied;         /* every model was deleted, and none has been loaded since */
  uint64_t loads, load_failures; /* of versions, since the start */
} td_store_status;

td_store_status td_store_get_status(const td_store *store);

/* ---- Control --------------------------------------------------------------------------------- */

/* Each of these either fails at once (TD_UNSUPPORTED in mode none, TD_INVALID for a name that
 * cannot be a folder's) and never calls done, or calls done exactly once, later. */

/* Loads a model, or brings it up to date with its files. config_json, unless NULL, stands in for
 * the model's own config.json until the next load. done gets the reason if a version failed, and
 * TD_NOT_FOUND if there is no such model. */
TD_NODISCARD bool td_store_load(td_store *store, const char *name, const char *config_json,
                                td_store_done_fn *done, void *context, td_error *err);

/* Stops serving a model until it is loaded again, also in poll mode. Running requests finish. */
TD_NODISCARD bool td_store_unload(td_store *store, const char *name, td_store_done_fn *done,
                                  void *context, td_error *err);

/* Call this after td_keyring_read. It unloads the versions whose key is not trusted any more, and
 * in poll mode gives those that had failed another try. */
void td_store_keys_changed(td_store *store);

#endif
