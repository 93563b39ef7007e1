/* Triton's model repository extension: index, load and unload. */
#include "model_store/setting_flags.h"
#include "server/http/routes.h"

typedef struct {
  cJSON *entries;
  bool only_ready;
} index_builder;

static void add_entry(void *context, const td_index_entry *entry) {
  const index_builder *index = context;
  if (index->only_ready && !entry->version)
    return;
  cJSON *item = td_json_append(index->entries, cJSON_CreateObject());
  cJSON_AddStringToObject(item, "name", entry->name);
  if (entry->number >= 0)
    cJSON_AddStringToObject(item, "version", td_version_number_text(entry->number).text);
  cJSON_AddStringToObject(item, "state", td_version_state_name(entry->state));
  cJSON_AddStringToObject(item, "reason", entry->reason);
  const char *digest = entry->version ? td_version_digest(entry->version) : NULL;
  if (digest)
    cJSON_AddStringToObject(item, "digest", digest);
  if (entry->version && entry->version->signed_by)
    cJSON_AddStringToObject(item, "signed_by", entry->version->signed_by);
}

void td_route_index(td_http_request *request) {
  td_json_document body;
  if (!td_body_read_json(request->exchange, &request->server->settings->json, &body))
    return;
  td_error err;
  const cJSON *ready;
  if (td_json_optional(body.root, "ready", TD_JSON_BOOLEAN, &ready, &err)) {
    index_builder index = {cJSON_CreateArray(), cJSON_IsTrue(ready)};
    td_store_visit(request->server->store, NULL, add_entry, &index);
    td_respond_json(request->exchange, MHD_HTTP_OK, index.entries);
  } else {
    td_respond_error(request->exchange, &err);
  }
  td_json_document_free(&body);
}

/* ---- Load and unload ------------------------------------------------------------------------- */

/* The store calls back whenever it is done, which may be after the request has timed out. */
typedef struct {
  td_http_request *request; /* NULL once it has been answered */
} pending_change;

static void on_interrupt(td_exchange *exchange, const td_error *reason) {
  pending_change *pending = ((td_http_request *)exchange->context)->state;
  pending->request = NULL;
  td_error err = *reason;
  td_wrap(&err, "the change goes on in the background");
  td_respond_error(exchange, &err);
}

static void on_done(void *context, const td_error *err) {
  td_http_request *request = ((pending_change *)context)->request;
  td_memory_free(context);
  if (!request)
    return;
  if (!err)
    td_respond_json(request->exchange, MHD_HTTP_OK, cJSON_CreateObject());
  else if (err->status == TD_NOT_FOUND || err->status == TD_NO_MEMORY)
    td_respond_error(request->exchange, err);
  else /* whatever is wrong with the model's files, it is no fault of the server */
    td_refuse(request->exchange, MHD_HTTP_BAD_REQUEST, "%s", td_with_flag(err).message);
}

static void refuse_change(td_http_request *request, const td_error *err) {
  if (err->status == TD_UNSUPPORTED) /* the control mode is none, and this is Triton's status */
    td_refuse(request->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", td_with_flag(err).message);
  else
    td_respond_error(request->exchange, err);
}

static void start_change(td_http_request *request, bool is_load, const char *config) {
  td_error err;
  pending_change *pending = td_memory_alloc(sizeof *pending, &err);
  if (!pending) {
    refuse_change(request, &err);
    return;
  }
  pending->request = request;
  request->state = pending;
  request->exchange->interrupt = on_interrupt;
  td_store *store = request->server->store;
  bool is_started = is_load
                        ? td_store_load(store, request->model_name, config, on_done, pending, &err)
                        : td_store_unload(store, request->model_name, on_done, pending, &err);
  if (!is_started) {
    td_memory_free(pending);
    refuse_change(request, &err);
  }
}

static bool find_config(const cJSON *body, const cJSON **config, td_error *err) {
  const cJSON *parameters;
  if (!td_json_optional(body, "parameters", TD_JSON_OBJECT, &parameters, err))
    return false;
  for (const cJSON *member = parameters ? parameters->child : NULL; member; member = member->next)
    if (strncmp(member->string, "file:", strlen("file:")) == 0)
      return td_fail(err, TD_UNSUPPORTED, "files cannot be uploaded; put them in the repository");
  return td_json_optional(parameters, "config", TD_JSON_STRING, config, err);
}

void td_route_load(td_http_request *request) {
  td_json_document body;
  if (!td_body_read_json(request->exchange, &request->server->settings->json, &body))
    return;
  td_error err;
  const cJSON *config;
  if (find_config(body.root, &config, &err))
    start_change(request, true, cJSON_GetStringValue(config));
  else
    td_respond_error(request->exchange, &err);
  td_json_document_free(&body);
}

/* Its one parameter, unload_dependents, means nothing where no model depends on another. */
void td_route_unload(td_http_request *request) {
  start_change(request, false, NULL);
}
