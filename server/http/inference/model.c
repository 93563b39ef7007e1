/* Routes that describe one model. */
#include "engine/formats/wire_type.h"
#include "server/http/routes.h"

/* A type without a wire form is shown as it is. A request for it gets the reason. */
static td_type shown_type(const td_type *type) {
  td_type wire;
  td_error unused;
  return td_wire_type(type, &wire, &unused) ? wire : *type;
}

static void add_dims(cJSON *tensor, const char *key, const td_type *type, int first_axis) {
  cJSON *dims = cJSON_AddArrayToObject(tensor, key);
  for (int axis = first_axis; axis < type->rank; axis++)
    td_json_append(dims, cJSON_CreateNumber((double)type->dims[axis]));
}

/* ---- Metadata -------------------------------------------------------------------------------- */

static void add_tensor_metadata(cJSON *metadata, const char *key, const td_tensor_info *infos,
                                size_t count) {
  cJSON *tensors = cJSON_AddArrayToObject(metadata, key);
  for (size_t i = 0; i < count; i++) {
    const td_tensor_info *info = &infos[i];
    td_type wire = shown_type(&info->type);
    cJSON *tensor = td_json_append(tensors, cJSON_CreateObject());
    cJSON_AddStringToObject(tensor, "name", info->name);
    cJSON_AddStringToObject(tensor, "datatype", td_datatype_name(wire.dtype));
    add_dims(tensor, "shape", &wire, 0);
    if (wire.dtype != info->type.dtype)
      cJSON_AddStringToObject(cJSON_AddObjectToObject(tensor, "parameters"), "element_type",
                              td_dtype_name(info->type.dtype));
  }
}

static void add_version_number(void *versions, td_version *version) {
  td_json_append(versions, cJSON_CreateString(td_version_number_text(version->number).text));
}

void td_route_model_metadata(td_http_request *request) {
  const td_signature *signature = &request->version->signature;
  cJSON *metadata = cJSON_CreateObject();
  cJSON_AddStringToObject(metadata, "name", request->version->model_name);
  td_visit_named_versions(request, add_version_number,
                          cJSON_AddArrayToObject(metadata, "versions"));
  cJSON_AddStringToObject(metadata, "platform", signature->dialect);
  add_tensor_metadata(metadata, "inputs", signature->inputs, signature->input_count);
  add_tensor_metadata(metadata, "outputs", signature->outputs, signature->output_count);
  td_respond_json(request->exchange, MHD_HTTP_OK, metadata);
}

/* This needs no key, so only a caller who could read the index is told why a load failed. */
void td_route_model_ready(td_http_request *request) {
  td_error err;
  request->version =
      td_store_acquire(request->server->store, request->model_name, request->version_number, &err);
  cJSON *health = cJSON_CreateObject();
  cJSON_AddStringToObject(health, "name", request->model_name);
  cJSON_AddBoolToObject(health, "ready", request->version != NULL);
  if (!request->version) {
    td_caller caller = td_exchange_caller(request->exchange);
    bool may_know =
        td_access_check(&request->server->access, &caller, TD_USER).decision == TD_ALLOWED;
    cJSON_AddStringToObject(health, "error", may_know ? err.message : "the model is not ready");
  }
  td_respond_json(request->exchange, request->version ? MHD_HTTP_OK : td_http_status(err.status),
                  health);
}

/* ---- Configuration, in the shape of Triton's ModelConfig ------------------------------------- */

static cJSON *add_tensor_config(cJSON *tensors, const td_version *version,
                                const td_tensor_info *info) {
  td_type wire = shown_type(&info->type);
  char data_type[32];
  snprintf(data_type, sizeof data_type, "TYPE_%s", td_datatype_name(wire.dtype));
  cJSON *tensor = td_json_append(tensors, cJSON_CreateObject());
  cJSON_AddStringToObject(tensor, "name", info->name);
  cJSON_AddStringToObject(tensor, "data_type", data_type);
  int first_axis = version->max_batch_size > 0 ? 1 : 0; /* Triton leaves out the batch axis */
  add_dims(tensor, "dims", &wire, first_axis);
  return tensor;
}

static void add_version_policy(cJSON *config, const td_version_policy *policy) {
  cJSON *object = cJSON_AddObjectToObject(config, "version_policy");
  if (policy->kind == TD_POLICY_LATEST) {
    td_json_add_count(cJSON_AddObjectToObject(object, "latest"), "num_versions",
                      policy->latest_count);
  } else if (policy->kind == TD_POLICY_ALL) {
    cJSON_AddObjectToObject(object, "all");
  } else {
    cJSON *versions =
        cJSON_AddArrayToObject(cJSON_AddObjectToObject(object, "specific"), "versions");
    for (size_t i = 0; i < policy->specific.count; i++)
      td_json_append(versions,
                     cJSON_CreateRaw(td_version_number_text(policy->specific.items[i]).text));
  }
}

static void add_batching(cJSON *config, const td_batching_config *batching) {
  cJSON *object = cJSON_AddObjectToObject(config, "dynamic_batching");
  td_json_add_count(object, "max_requests", batching->scheduling.max_requests);
  td_json_add_count(object, "max_queue_delay_microseconds",
                    batching->scheduling.max_queue_delay_us);
  td_json_add_count(object, "priority_levels", batching->priority_levels);
  td_json_add_count(object, "default_priority_level", batching->default_priority_level);
  cJSON *queue = cJSON_AddObjectToObject(object, "default_queue_policy");
  cJSON_AddStringToObject(queue, "timeout_action", "REJECT");
  td_json_add_count(queue, "default_timeout_microseconds", batching->default_timeout_us);
  cJSON_AddBoolToObject(queue, "allow_timeout_override", batching->allow_timeout_override);
  td_json_add_count(queue, "max_queue_size", batching->scheduling.max_queue_size);
}

void td_route_model_config(td_http_request *request) {
  const td_version *version = request->version;
  const td_signature *signature = &version->signature;
  cJSON *config = cJSON_CreateObject();
  cJSON_AddStringToObject(config, "name", version->model_name);
  cJSON_AddStringToObject(config, "platform", signature->dialect);
  cJSON_AddStringToObject(config, "backend", "tensord");
  cJSON_AddStringToObject(config, "precision", td_precision_names[version->precision]);
  td_json_add_count(config, "max_batch_size", version->max_batch_size);
  cJSON *inputs = cJSON_AddArrayToObject(config, "input");
  for (size_t i = 0; i < signature->input_count; i++)
    cJSON_AddStringToObject(add_tensor_config(inputs, version, &signature->inputs[i]), "format",
                            "FORMAT_NONE");
  cJSON *outputs = cJSON_AddArrayToObject(config, "output");
  for (size_t i = 0; i < signature->output_count; i++)
    add_tensor_config(outputs, version, &signature->outputs[i]);
  /* The model may have gone while the request's body was arriving. */
  td_error err;
  td_version *latest =
      td_store_acquire(request->server->store, request->model_name, TD_LATEST_VERSION, &err);
  if (latest)
    add_version_policy(config,
                       td_store_version_policy(request->server->store, request->model_name));
  td_version_release(latest);
  add_batching(config, &version->batching);
  td_respond_json(request->exchange, MHD_HTTP_OK, config);
}
