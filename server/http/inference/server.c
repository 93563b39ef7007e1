/* The server's own metadata and health. */
#include "server/http/routes.h"

void td_route_server_metadata(td_http_request *request) {
  static const char *const extensions[] = {
      "binary_tensor_data", "classification",  "model_configuration",
      "model_repository",   "schedule_policy", "statistics",
  };
  cJSON *metadata = cJSON_CreateObject();
  cJSON_AddStringToObject(metadata, "name", "tensord");
  cJSON_AddStringToObject(metadata, "version", TD_VERSION);
  cJSON *list = cJSON_AddArrayToObject(metadata, "extensions");
  for (size_t i = 0; i < TD_COUNT_OF(extensions); i++)
    td_json_append(list, cJSON_CreateString(extensions[i]));
  td_respond_json(request->exchange, MHD_HTTP_OK, metadata);
}

/* Triton's bodies are empty, but KServe's client reads them. */
void td_route_live(td_http_request *request) {
  cJSON *health = cJSON_CreateObject();
  cJSON_AddTrueToObject(health, "live");
  td_respond_json(request->exchange, MHD_HTTP_OK, health);
}

void td_route_ready(td_http_request *request) {
  const char *reason = td_server_reason_not_ready(request->server);
  cJSON *health = cJSON_CreateObject();
  cJSON_AddBoolToObject(health, "ready", !reason);
  if (reason)
    cJSON_AddStringToObject(health, "error", reason);
  td_respond_json(request->exchange, reason ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK, health);
}
