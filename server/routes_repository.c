/* Triton's model repository extension: index, load and unload. */
#include "model_store/setting_flags.h"
#include "server/routes.h"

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

void td_route_index(td_call *call) {
  td_json_document request;
  if (!td_call_read_json(call, &request))
    return;
  td_error err;
  const cJSON *ready;
  if (td_json_optional(request.root, "ready", TD_JSON_BOOLEAN, &ready, &err)) {
    index_builder index = {cJSON_CreateArray(), cJSON_IsTrue(ready)};
    td_store_visit(call->server->store, NULL, add_entry, &index);
    td_respond_json(call->exchange, MHD_HTTP_OK, index.entries);
  } else {
    td_respond_error(call->exchange, &err);
  }
  td_json_document_free(&request);
}

/* ---- Load and unload ------------------------------------------------------------------------- */

/* The store calls back whenever it is done, which may be after the call has timed out. */
typedef struct {
  td_call *call; /* NULL once it has been answered */
} waiter;

static void on_interrupt(td_exchange *exchange, const td_error *reason) {
  waiter *waiting = ((td_call *)exchange->context)->state;
  waiting->call = NULL;
  td_error err = *reason;
  td_wrap(&err, "the change goes on in the background");
  td_respond_error(exchange, &err);
}

static void on_done(void *context, const td_error *err) {
  td_call *call = ((waiter *)context)->call;
  td_memory_free(context);
  if (!call)
    return;
  if (!err)
    td_respond_json(call->exchange, MHD_HTTP_OK, cJSON_CreateObject());
  else if (err->status == TD_NOT_FOUND || err->status == TD_NO_MEMORY)
    td_respond_error(call->exchange, err);
  else /* whatever is wrong with the model's files, it is no fault of the server */
    td_refuse(call->exchange, MHD_HTTP_BAD_REQUEST, "%s", td_with_flag(err).message);
}

static void change(td_call *call, bool load, const char *config) {
  td_store *store = call->server->store;
  td_error err;
  waiter *waiting = call->state = td_memory_alloc(sizeof *waiting, &err);
  if (waiting) {
    waiting->call = call;
    call->exchange->interrupt = on_interrupt;
    if (load ? td_store_load(store, call->model_name, config, on_done, waiting, &err)
             : td_store_unload(store, call->model_name, on_done, waiting, &err))
      return;
  }
  td_memory_free(waiting);
  if (err.status == TD_UNSUPPORTED) /* in mode none; Triton's status */
    td_refuse(call->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", td_with_flag(&err).message);
  else
    td_respond_error(call->exchange, &err);
}

static bool find_config(const cJSON *request, const cJSON **config, td_error *err) {
  const cJSON *parameters;
  if (!td_json_optional(request, "parameters", TD_JSON_OBJECT, &parameters, err))
    return false;
  for (const cJSON *member = parameters ? parameters->child : NULL; member; member = member->next)
    if (strncmp(member->string, "file:", strlen("file:")) == 0)
      return td_fail(err, TD_UNSUPPORTED, "files cannot be uploaded; put them in the repository");
  return td_json_optional(parameters, "config", TD_JSON_STRING, config, err);
}

void td_route_load(td_call *call) {
  td_json_document request;
  if (!td_call_read_json(call, &request))
    return;
  td_error err;
  const cJSON *config;
  if (find_config(request.root, &config, &err))
    change(call, true, cJSON_GetStringValue(config));
  else
    td_respond_error(call->exchange, &err);
  td_json_document_free(&request);
}

/* Its one parameter, unload_dependents, means nothing where no model depends on another. */
void td_route_unload(td_call *call) {
  change(call, false, NULL);
}
