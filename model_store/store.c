#include "model_store/store.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "model_store/setting_flags.h"
#include "model_store/state.h"

enum {
  LOAD_THREADS = 2,    /* so that one slow model does not hold up all the others */
  EVENT_DELAY_MS = 40, /* a copy sends thousands of events, which one scan can answer together */
};

void td_store_log(const td_store *store, td_store_level level, const char *format, ...) {
  char message[2 * sizeof(td_error)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (store->options.log && !store->is_closing)
    store->options.log(store->options.context, level, message);
}

/* ---- Commands -------------------------------------------------------------------------------- */

static void free_command(td_command *command) {
  if (command) {
    free(command->name);
    free(command->config_json);
  }
  free(command);
}

static td_command *create_command(bool is_load, const char *name, const char *config_json,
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

static int compare_model_name(const void *name, const void *found) {
  return strcmp(name, ((const td_found_model *)found)->name);
}

static const td_found_model *find_in_scan(const td_store *store, const char *name) {
  const td_disk_scan *scan = &store->scan;
  return scan->models.count ? bsearch(name, scan->models.items, scan->models.count,
                                      sizeof *scan->models.items, compare_model_name)
                            : NULL;
}

/* A name from a request is only ever compared with the names that a scan found, and never becomes
 * part of a path. */
static void run_command(td_store *store, td_command *command) {
  td_model_record *model = td_store_find(store, command->name, NULL);
  td_error err = store->scan_failure;
  command->next = NULL;
  if (store->is_closing) {
    td_error_set(&err, TD_CANCELLED, (td_location){0}, "the server is stopping");
  } else if (model && !command->is_load) {
    td_model_record_unload(model, "it was unloaded on request");
    err.status = TD_OK;
  } else if (model && err.status == TD_OK) {
    td_model_record_load(model, find_in_scan(store, model->name), command);
    return;
  } else if (err.status == TD_OK) {
    td_error_set(&err, TD_NOT_FOUND, (td_location){0}, "unknown model '%s'", command->name);
  }
  td_commands_finish(&command, err.status == TD_OK ? NULL : &err);
}

/* ---- Starting -------------------------------------------------------------------------------- */

static void startup_load_done(void *context, const td_error *err) {
  td_store *store = context;
  if (err && store->startup_failure.status == TD_OK)
    store->startup_failure = *err;
  if (--store->startup_loads > 0 || store->is_closing)
    return;
  store->status.started = true;
  const td_error *failure = &store->startup_failure;
  if (store->options.started)
    store->options.started(store->options.context, failure->status == TD_OK ? NULL : failure);
}

static void load_at_startup(td_store *store, const char *name) {
  td_error err;
  store->startup_loads++;
  if (!td_store_find(store, name, NULL))
    td_store_log(store, TD_STORE_ERROR, "--load-model: unknown model '%s'", name);
  td_command *command = create_command(true, name, NULL, startup_load_done, store, &err);
  if (command)
    run_command(store, command);
  else
    startup_load_done(store, &err);
}

static void begin_startup(td_store *store) {
  const td_store_options *options = &store->options;
  bool loads_all = options->mode != TD_CONTROL_EXPLICIT;
  store->startup_loads = 1; /* until every load has begun */
  for (size_t i = 0; i < options->startup_models.count; i++)
    if (strcmp(options->startup_models.items[i], "*") == 0)
      loads_all = true;
    else
      load_at_startup(store, options->startup_models.items[i]);
  for (size_t i = 0; loads_all && i < store->models.count; i++)
    if (store->models.items[i]->versions || store->models.items[i]->problem.status != TD_OK)
      load_at_startup(store, store->models.items[i]->name);

  const char *usual_name = store->loader->settings.kinds[0]->main_names[0];
  td_error err = store->scan_failure;
  if (err.status == TD_OK && store->models.count == 0 && options->model_path)
    td_error_set(
        &err, TD_NOT_FOUND, (td_location){0},
        "%s holds no %s and no version folder; for a folder of models, use --model-repository",
        options->model_path, usual_name);
  else if (err.status == TD_OK && store->models.count == 0)
    td_store_log(store, TD_STORE_WARNING, "%s holds no models; a model is NAME/1/%s in it",
                 options->repository, usual_name);
  startup_load_done(store, err.status == TD_OK ? NULL : &err);
}

/* ---- Scanning -------------------------------------------------------------------------------- */

/* If there is no memory for one, the next scan tries again. */
static void add_model(td_store *store, const char *name) {
  size_t position;
  td_error ignored;
  if (td_store_find(store, name, &position))
    return;
  td_model_record *model = td_model_record_create(store, name);
  if (!model)
    return;
  if (!TD_PUSH(&store->arena, &store->models, model, &ignored)) {
    td_model_record_destroy(model);
    return;
  }
  td_model_record **gap = &store->models.items[position];
  memmove(gap + 1, gap, (store->models.count - 1 - position) * sizeof *gap);
  *gap = model;
}

static void take_in_scan(td_store *store) {
  td_arena_free(&store->scan.arena);
  store->scan = store->scan_job.result;
  store->scanned_at_ns = store->scan_job.started_ns;
  for (size_t i = 0; i < store->scan.models.count; i++)
    add_model(store, store->scan.models.items[i].name);
  size_t kept = 0;
  for (size_t i = 0; i < store->models.count; i++) {
    td_model_record *model = store->models.items[i];
    const td_found_model *found = find_in_scan(store, model->name);
    td_model_record_observe(model, found);
    if (found || model->versions || model->waiting)
      store->models.items[kept++] = model;
    else
      td_model_record_destroy(model);
  }
  store->models.count = kept;
  if (store->options.mode != TD_CONTROL_NONE)
    td_watcher_update(&store->watcher, &store->scan.folders);
}

static void start_scan(uv_timer_t *timer);

static void scan_within(td_store *store, uint64_t delay_ms) {
  if (store->scan_job.is_running)
    store->changed_during_scan = true;
  else if (!uv_is_active((uv_handle_t *)&store->timer) ||
           delay_ms < uv_timer_get_due_in(&store->timer))
    uv_timer_start(&store->timer, start_scan, delay_ms, 0);
}

static void on_file_event(void *store) {
  scan_within(store, EVENT_DELAY_MS);
}

static void schedule_scan(td_store *store) {
  if (store->options.mode == TD_CONTROL_NONE || store->is_closing)
    return;
  scan_within(store, (uint64_t)fmin(ceil(store->options.poll_secs * 1e3), 1e12));
  if (store->changed_during_scan)
    scan_within(store, store->commands ? 0 : EVENT_DELAY_MS);
  uint64_t quiet_ns = UINT64_MAX, now_ns = td_now_ns();
  for (size_t i = 0; i < store->models.count; i++)
    quiet_ns = td_min(quiet_ns, td_model_record_next_quiet_ns(store->models.items[i]));
  if (quiet_ns != UINT64_MAX && store->scan_failure.status == TD_OK)
    scan_within(store, (td_max(quiet_ns, now_ns) - now_ns) / 1000000 + 1);
}

static void run_scan(td_work *work) {
  td_store *store = work->context;
  struct td_scan_job *job = &store->scan_job;
  const td_store_options *options = &store->options;
  td_scan_options how = td_loader_scan_options(store->loader);
  job->started_ns = td_now_ns();
  job->result = (td_disk_scan){0};
  bool ok = options->repository
                ? td_scan_repository(options->repository, how, &job->result, &job->error)
                : td_scan_model(options->model_path, how, &job->result, &job->error);
  if (ok)
    job->error.status = TD_OK;
}

/* A repository that vanishes is more likely a lost mount than a wish to unload everything. */
static void finish_scan(td_work *work) {
  td_store *store = work->context;
  struct td_scan_job *job = &store->scan_job;
  if (job->error.status != TD_OK && store->scan_failure.status == TD_OK)
    td_store_log(store, TD_STORE_ERROR, "the models stay as they are: %s",
                 td_with_flag(&job->error).message);
  store->scan_failure = job->error;
  if (job->error.status == TD_OK && !store->is_closing)
    take_in_scan(store);
  else
    td_arena_free(&job->result.arena);

  if (!store->status.started && store->startup_loads == 0 && !store->is_closing)
    begin_startup(store);
  while (job->commands) {
    td_command *command = job->commands;
    job->commands = command->next;
    run_command(store, command);
  }
  for (size_t i = 0; i < store->models.count; i++)
    td_model_record_reconcile(store->models.items[i]);
  job->is_running = false;
  schedule_scan(store);
  td_store_release(store);
}

static void start_scan(uv_timer_t *timer) {
  td_store *store = timer->data;
  struct td_scan_job *job = &store->scan_job;
  job->work = (td_work){run_scan, finish_scan, .context = store};
  job->is_running = true;
  job->commands = store->commands;
  store->commands = NULL;
  store->changed_during_scan = false;
  store->references++;
  td_worker_submit(store->scan_worker, &job->work);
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

/* A command waits for a scan, so that it sees whatever was copied before it was sent. */
static bool queue_command(td_store *store, bool is_load, const char *name, const char *config_json,
                          td_store_done_fn *done, void *context, td_error *err) {
  if (store->options.mode == TD_CONTROL_NONE)
    return td_fail(err, TD_UNSUPPORTED,
                   "models cannot be loaded or unloaded with --model-control-mode=none");
  if (!*name || *name == '.' || strchr(name, '/'))
    return td_fail(err, TD_INVALID, "'%s' cannot be the name of a model", name);
  if (config_json && !check_config(store, config_json, err))
    return false;
  td_command *command = create_command(is_load, name, config_json, done, context, err);
  if (!command)
    return false;
  td_commands_append(&store->commands, command);
  scan_within(store, 0);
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

/* ---- Beginning and end ----------------------------------------------------------------------- */

static bool copy_options(td_store *store, const td_store_options *options, td_error *err) {
  td_store_options *copy = &store->options;
  *copy = *options;
  copy->poll_secs = options->poll_secs > 0 ? options->poll_secs : 1;
  copy->startup_models = (td_string_list){0};
  for (size_t i = 0; i < options->startup_models.count; i++) {
    const char *name = td_arena_format(&store->arena, err, "%s", options->startup_models.items[i]);
    if (!name || !TD_PUSH(&store->arena, &copy->startup_models, name, err))
      return false;
  }
  const char **path = copy->repository ? &copy->repository : &copy->model_path;
  *path = td_arena_format(&store->arena, err, "%s", *path);
  return *path != NULL;
}

static bool check_path(const td_store_options *options, td_error *err) {
  td_entry entry;
  if (!options->repository)
    return td_entry_at(options->model_path, &entry, err);
  DIR *folder = opendir(options->repository);
  if (!folder)
    return td_file_fail(err, options->repository);
  closedir(folder);
  return true;
}

static bool start_workers(td_store *store, uv_loop_t *loop, td_error *err) {
  store->scan_worker = td_worker_create(loop, 1, false, err);
  if (!store->scan_worker)
    return false;
  store->load_worker = td_worker_create(loop, LOAD_THREADS, false, err);
  if (!store->load_worker)
    return false;
  store->hash_worker = td_worker_create(loop, 1, true, err);
  return store->hash_worker != NULL;
}

td_store *td_store_create(uv_loop_t *loop, const td_loader *loader, const td_store_options *options,
                          td_error *err) {
  if (!check_path(options, err))
    return NULL;
  td_store *store = calloc(1, sizeof *store);
  if (!store) {
    td_out_of_memory(err);
    return NULL;
  }
  store->loader = loader;
  store->watcher = (td_watcher){loop, on_file_event, .context = store};
  store->references = 1;
  uv_timer_init(loop, &store->timer);
  store->timer.data = store;
  if (!copy_options(store, options, err) || !start_workers(store, loop, err)) {
    td_store_close(store);
    return NULL;
  }
  scan_within(store, 0);
  return store;
}

void td_store_release(td_store *store) {
  if (--store->references > 0)
    return;
  td_worker_close(store->scan_worker);
  td_worker_close(store->load_worker);
  td_worker_close(store->hash_worker);
  for (size_t i = 0; i < store->models.count; i++)
    td_model_record_destroy(store->models.items[i]);
  td_arena_free(&store->scan.arena);
  td_arena_free(&store->arena);
  free(store);
}

static void on_timer_closed(uv_handle_t *timer) {
  td_store_release(timer->data);
}

void td_store_close(td_store *store) {
  store->is_closing = true;
  td_watcher_update(&store->watcher, &(td_entries){0});
  uv_close((uv_handle_t *)&store->timer, on_timer_closed);
  for (size_t i = 0; i < store->models.count; i++)
    td_model_record_unload(store->models.items[i], "the server is stopping");
  td_error err;
  td_error_set(&err, TD_CANCELLED, (td_location){0}, "the server is stopping");
  td_commands_finish(&store->scan_job.commands, &err);
  td_commands_finish(&store->commands, &err);
}
