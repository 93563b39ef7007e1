/* Loads and unloads that someone asks for. They run in order, each after a scan of its own model,
 * so that it sees whatever was copied before it was sent. Those scans have their own thread, and so
 * never wait for a scan of the whole repository. */
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/state.h"

static void free_command(td_command *command) {
  if (command) {
    free(command->name);
    free(command->config_json);
  }
  free(command);
}

td_command *td_command_create(bool is_load, const char *name, const char *config_json,
                              td_store_done_fn *done, void *context, td_error *err) {
  td_command *command = malloc(sizeof *command);
  if (command)
    *command = (td_command){NULL, is_load, strdup(name), config_json ? strdup(config_json) : NULL,
                            done, context};
  if (command && command->name && (!config_json || command->config_json))
    return command;
  free_command(command);
  td_out_of_memory(err);
  return NULL;
}

void td_commands_append(td_command **commands, td_command *command) {
  while (*commands)
    commands = &(*commands)->next;
  command->next = NULL;
  *commands = command;
}

void td_commands_finish(td_command **commands, const td_error *err) {
  td_command *command = *commands;
  *commands = NULL;
  while (command) {
    td_command *next = command->next;
    if (command->done)
      command->done(command->context, err);
    free_command(command);
    command = next;
  }
}

void td_command_run(td_store *store, td_command *command) {
  td_model_record *model = td_store_find(store, command->name, NULL);
  bool exists = model && td_model_record_exists(model);
  td_error err = store->scan_failure;
  command->next = NULL;
  if (store->is_closing) {
    td_error_set(&err, TD_CANCELLED, (td_location){0}, "the server is stopping");
  } else if (exists && !command->is_load) {
    td_model_record_unload(model, "it was unloaded on request");
    err.status = TD_OK;
  } else if (exists && err.status == TD_OK) {
    td_model_record_load(model, command);
    return;
  } else if (err.status == TD_OK) {
    td_error_set(&err, TD_NOT_FOUND, (td_location){0}, "unknown model '%s'", command->name);
  }
  td_commands_finish(&command, err.status == TD_OK ? NULL : &err);
}

/* ---- The scan before a command --------------------------------------------------------------- */

typedef struct td_command_scan command_scan;

/* Returns false if it takes the other models to tell what has happened: when the repository is
 * unreadable or another one, or when the model may have been the last to go. */
static bool scan_one_model(const td_store *store, command_scan *scan) {
  td_scan_job *job = &scan->job;
  if (td_fingerprint_equal(scan->repository, (td_fingerprint){0}))
    return false;
  job->started_ns = td_now_ns();
  return td_scan_repository_for(store->options.repository, scan->model,
                                td_loader_scan_options(store->loader), &job->result, &job->error) &&
         td_fingerprint_equal(job->result.identity, scan->repository) &&
         (job->result.models.count > 0 || !scan->expects_model);
}

static void run_scan(td_work *work) {
  td_store *store = work->context;
  command_scan *scan = &store->command_scan;
  scan->is_whole = !scan_one_model(store, scan);
  if (scan->is_whole) {
    td_arena_free(&scan->job.result.arena);
    td_store_scan_all(store, &scan->job);
  }
}

/* Returns false if the scan has to be made again, since the repository has changed meanwhile. */
static bool take_in_scan(td_store *store, command_scan *scan) {
  if (scan->is_whole) {
    td_store_take_in_all(store, &scan->job);
    return true;
  }
  if (!store->is_closing &&
      !td_fingerprint_equal(scan->repository, td_store_known_repository(store))) {
    td_arena_free(&scan->job.result.arena);
    return false;
  }
  td_store_take_in_one(store, &scan->job, scan->command->name);
  return true;
}

static void start_next_scan(td_store *store);

static void finish_scan(td_work *work) {
  td_store *store = work->context;
  command_scan *scan = &store->command_scan;
  if (take_in_scan(store, scan)) {
    td_model_record *model = td_store_find(store, scan->command->name, NULL);
    td_command_run(store, scan->command);
    if (model)
      td_model_record_reconcile(model);
  } else {
    scan->command->next = store->commands;
    store->commands = scan->command;
  }
  scan->command = NULL;
  start_next_scan(store);
  td_store_release(store);
}

static void start_next_scan(td_store *store) {
  td_command *command = store->commands;
  if (!command || store->command_scan.command)
    return;
  store->commands = command->next;
  /* A record's name comes from the disk, so a name that equals it does too. */
  const td_model_record *model = td_store_find(store, command->name, NULL);
  store->command_scan = (command_scan){
      .job.work = {run_scan, finish_scan, .context = store},
      .command = command,
      .model = {command->name, .was_listed = model != NULL},
      .repository = td_store_known_repository(store),
      .expects_model = command->is_load && model && model->found && td_model_record_latest(model),
  };
  store->references++;
  td_worker_submit(store->command_worker, &store->command_scan.job.work);
}

/* ---- Control --------------------------------------------------------------------------------- */

static bool check_config(const td_store *store, const char *json, td_error *err) {
  td_config config = td_default_config();
  td_arena arena = {0};
  td_config_scope scope = store->loader->keyring ? TD_CONFIG_UNSIGNED : TD_CONFIG_OF_MODEL;
  bool ok = td_config_read(&config, json, strlen(json), "the request's config", scope, &arena, err);
  td_arena_free(&arena);
  return ok;
}

static bool queue_command(td_store *store, bool is_load, const char *name, const char *config_json,
                          td_store_done_fn *done, void *context, td_error *err) {
  if (store->options.mode == TD_CONTROL_NONE)
    return td_fail(err, TD_UNSUPPORTED,
                   "models cannot be loaded or unloaded with --model-control-mode=none");
  if (!*name || *name == '.' || strchr(name, '/'))
    return td_fail(err, TD_INVALID, "'%s' cannot be the name of a model", name);
  if (config_json && !check_config(store, config_json, err))
    return false;
  td_command *command = td_command_create(is_load, name, config_json, done, context, err);
  if (!command)
    return false;
  td_commands_append(&store->commands, command);
  start_next_scan(store);
  return true;
}

bool td_store_load(td_store *store, const char *name, const char *config_json,
                   td_store_done_fn *done, void *context, td_error *err) {
  return queue_command(store, true, name, config_json, done, context, err);
}

bool td_store_unload(td_store *store, const char *name, td_store_done_fn *done, void *context,
                     td_error *err) {
  return queue_command(store, false, name, NULL, done, context, err);
}
