#include "model_store/store.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "model_store/state.h"

enum { LOAD_THREADS = 2 }; /* so that one slow model does not hold up all the others */

void td_store_log(const td_store *store, td_store_level level, const char *format, ...) {
  char message[2 * sizeof(td_error)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (store->options.log && !store->is_closing)
    store->options.log(store->options.context, level, message);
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
  td_command *command = td_command_create(true, name, NULL, startup_load_done, store, &err);
  if (command)
    td_command_run(store, command);
  else
    startup_load_done(store, &err);
}

void td_store_begin_startup(td_store *store) {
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
  store->command_worker = td_worker_create(loop, 1, false, err);
  if (!store->command_worker)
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
  store->references = 1;
  uv_timer_init(loop, &store->timer);
  store->timer.data = store;
  if (!copy_options(store, options, err) || !start_workers(store, loop, err)) {
    td_store_close(store);
    return NULL;
  }
  td_store_start_scanning(store, loop);
  return store;
}

void td_store_release(td_store *store) {
  if (--store->references > 0)
    return;
  td_worker_close(store->scan_worker);
  td_worker_close(store->command_worker);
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
  td_commands_finish(&store->commands, &err);
}
