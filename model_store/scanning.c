/* When the whole repository is scanned, and how what a scan finds gets into the records.
 *
 * A command's scan may overlap a timed one. For each model, the scan that began last counts. */
#include <math.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/setting_flags.h"
#include "model_store/state.h"

enum { LEAST_EVENT_DELAY_MS = 40, MOST_EVENT_DELAY_MS = 1000 };

/* ---- New records ----------------------------------------------------------------------------- */

/* Returns the new record. If there is no memory for one, the next scan tries again. */
static td_model_record *add_if_new(td_store *store, const char *name) {
  size_t position;
  td_error ignored;
  if (td_store_find(store, name, &position))
    return NULL;
  td_model_record *model = td_model_record_create(store, name);
  if (!model)
    return NULL;
  if (!TD_PUSH(&store->arena, &store->models, model, &ignored)) {
    td_model_record_destroy(model);
    return NULL;
  }
  td_model_record **gap = &store->models.items[position];
  memmove(gap + 1, gap, (store->models.count - 1 - position) * sizeof *gap);
  *gap = model;
  return model;
}

static void add_models(td_store *store, const td_disk_scan *scan) {
  for (size_t i = 0; i < scan->models.count; i++)
    add_if_new(store, scan->models.items[i].name);
}

/* A model is often loaded just after it is copied. An empty record of the name that the file event
 * gave spares that load a search through the repository's names. The next scan fills or drops it.
 */
static void note_new_name(td_store *store, const char *name) {
  td_model_record *model = td_is_leftover(name) ? NULL : add_if_new(store, name);
  if (model)
    model->named_at_ns = td_now_ns();
}

/* ---- When to scan ---------------------------------------------------------------------------- */

static void start_scan(uv_timer_t *timer);

static void scan_within(td_store *store, uint64_t delay_ms) {
  if (store->is_scanning)
    store->changed_during_scan = true;
  else if (!uv_is_active((uv_handle_t *)&store->timer) ||
           delay_ms < uv_timer_get_due_in(&store->timer))
    uv_timer_start(&store->timer, start_scan, delay_ms, 0);
}

/* A copy sends thousands of events, which one scan can answer together. Where scans are slow, a
 * longer delay keeps a run of copies from causing them back to back. */
static uint64_t event_delay_ms(const td_store *store) {
  uint64_t scan_ms = store->scan_duration_ns / 1000000;
  return td_min(td_max(4 * scan_ms, LEAST_EVENT_DELAY_MS), MOST_EVENT_DELAY_MS);
}

static void on_file_event(void *context, td_fingerprint folder, const char *name) {
  td_store *store = context;
  if (name && td_fingerprint_equal(folder, td_store_known_repository(store)))
    note_new_name(store, name);
  scan_within(store, event_delay_ms(store));
}

static void schedule_scan(td_store *store) {
  if (store->options.mode == TD_CONTROL_NONE || store->is_closing || store->is_scanning)
    return;
  scan_within(store, (uint64_t)fmin(ceil(store->options.poll_secs * 1e3), 1e12));
  if (store->changed_during_scan)
    scan_within(store, event_delay_ms(store));
  uint64_t quiet_ns = UINT64_MAX, now_ns = td_now_ns();
  for (size_t i = 0; i < store->models.count; i++)
    quiet_ns = td_min(quiet_ns, td_model_record_next_quiet_ns(store->models.items[i]));
  if (quiet_ns != UINT64_MAX && store->scan_failure.status == TD_OK)
    scan_within(store, (td_max(quiet_ns, now_ns) - now_ns) / 1000000 + 1);
}

static void run_scan(td_work *work) {
  td_store *store = work->context;
  td_store_scan_all(store, &store->timed_scan);
}

static void finish_scan(td_work *work) {
  td_store *store = work->context;
  store->is_scanning = false;
  store->scan_duration_ns = td_now_ns() - store->timed_scan.started_ns;
  td_store_take_in_all(store, &store->timed_scan);
  td_store_release(store);
}

static void start_scan(uv_timer_t *timer) {
  td_store *store = timer->data;
  store->timed_scan.work = (td_work){run_scan, finish_scan, .context = store};
  store->is_scanning = true;
  store->changed_during_scan = false;
  store->references++;
  td_worker_submit(store->scan_worker, &store->timed_scan.work);
}

void td_store_start_scanning(td_store *store, uv_loop_t *loop) {
  store->watcher = (td_watcher){loop, on_file_event, .context = store};
  scan_within(store, 0);
}

td_fingerprint td_store_known_repository(const td_store *store) {
  bool is_known = store->options.repository && store->scan_failure.status == TD_OK;
  return is_known ? store->scan.identity : (td_fingerprint){0};
}

void td_store_scan_all(const td_store *store, td_scan_job *job) {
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

/* ---- Taking a scan in ------------------------------------------------------------------------ */

static void observe_all(td_store *store, const td_scan_job *job) {
  td_arena_free(&store->scan.arena);
  store->scan = job->result;
  store->has_scanned = true;
  add_models(store, &store->scan);
  size_t kept = 0;
  for (size_t i = 0; i < store->models.count; i++) {
    td_model_record *model = store->models.items[i];
    if (job->started_ns >= model->scanned_at_ns)
      td_model_record_observe(model, &store->scan, job->started_ns);
    if (td_model_record_exists(model) || model->named_at_ns > job->started_ns)
      store->models.items[kept++] = model;
    else
      td_model_record_destroy(model);
  }
  store->models.count = kept;
  if (store->options.mode != TD_CONTROL_NONE)
    td_watcher_update(&store->watcher, &store->scan.folders);
}

/* A repository that vanishes is more likely a lost mount than a wish to unload everything. */
static void note_outcome(td_store *store, const td_scan_job *job) {
  if (job->error.status != TD_OK && store->scan_failure.status == TD_OK)
    td_store_log(store, TD_STORE_ERROR, "the models stay as they are: %s",
                 td_with_flag(&job->error).message);
  store->scan_failure = job->error;
  store->scanned_at_ns = job->started_ns;
}

static bool is_outdated(const td_store *store, const td_scan_job *job) {
  return store->is_closing || job->started_ns < store->scanned_at_ns;
}

void td_store_take_in_all(td_store *store, td_scan_job *job) {
  bool counts = !is_outdated(store, job);
  if (counts)
    note_outcome(store, job);
  if (counts && job->error.status == TD_OK)
    observe_all(store, job);
  else
    td_arena_free(&job->result.arena);
  if (!store->status.started && store->startup_loads == 0 && !store->is_closing)
    td_store_begin_startup(store);
  for (size_t i = 0; i < store->models.count; i++)
    td_model_record_reconcile(store->models.items[i]);
  schedule_scan(store);
}

/* The next whole scan watches any new folder, and drops the record if the model is gone. */
void td_store_take_in_one(td_store *store, td_scan_job *job, const char *name) {
  td_model_record *model = NULL;
  if (!is_outdated(store, job)) {
    add_models(store, &job->result);
    model = td_store_find(store, name, NULL);
  }
  if (model) {
    td_model_record_observe(model, &job->result, job->started_ns);
    model->scan_arena = job->result.arena;
  } else {
    td_arena_free(&job->result.arena);
  }
}
