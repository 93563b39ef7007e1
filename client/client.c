/* The client library, on libcurl. Each call builds a URL and a body, and waits for the answer. */
#include "client/client.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>

#include "engine/base/error.h"
#include "engine/base/host.h"

enum { CONNECT_TIMEOUT_MS = 10000, RECEIVE_BUFFER_SIZE = 256 << 10, LONGEST_QUOTED_BODY = 200 };

struct td_client {
  CURL *curl;
  const char *base_url, *authorization; /* the second is a whole header line, or NULL */
  td_byte_buffer url, request, answer;  /* kept between calls, so that their memory is reused */
  char curl_error[CURL_ERROR_SIZE];
  td_arena arena;
};

/* ---- Transport ------------------------------------------------------------------------------- */

static size_t receive(char *bytes, size_t size, size_t count, void *answer) {
  td_byte_buffer_append(answer, bytes, size * count);
  return ((td_byte_buffer *)answer)->failed ? 0 : size * count;
}

static CURLcode start_result;

static void start_curl(void) {
  start_result = curl_global_init(CURL_GLOBAL_DEFAULT);
}

/* A request to this machine never goes through a proxy, which would see the API key and would reach
 * its own loopback instead of ours. For other hosts libcurl follows http_proxy, no_proxy and their
 * like. */
static CURLcode bypass_proxy_for_loopback(td_client *client) {
  CURLU *url = curl_url();
  if (!url)
    return CURLE_OUT_OF_MEMORY;
  char *host = NULL;
  CURLcode result = CURLE_URL_MALFORMAT;
  unsigned flags = CURLU_GUESS_SCHEME | CURLU_NON_SUPPORT_SCHEME; /* as for a transfer */
  if (curl_url_set(url, CURLUPART_URL, client->base_url, flags) == CURLUE_OK &&
      curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK) {
    bool is_loopback = td_host_kind_of(host) == TD_HOST_LOOPBACK;
    result = is_loopback ? curl_easy_setopt(client->curl, CURLOPT_PROXY, "") : CURLE_OK;
  }
  curl_free(host);
  curl_url_cleanup(url);
  return result;
}

static bool copy_url_and_key(td_client *client, const td_client_options *options, td_error *err) {
  size_t length = strlen(options->url);
  while (length > 0 && options->url[length - 1] == '/')
    length--;
  client->base_url = td_arena_copy(&client->arena, options->url, length, err);
  if (!client->base_url)
    return false;
  if (!options->api_key)
    return true;
  if (strpbrk(options->api_key, "\r\n"))
    return td_fail(err, TD_INVALID, "an API key cannot hold a line break");
  client->authorization =
      td_arena_format(&client->arena, err, "Authorization: Bearer %s", options->api_key);
  return client->authorization != NULL;
}

static bool configure_curl(td_client *client, const td_client_options *options, td_error *err) {
  CURL *curl = client->curl = curl_easy_init();
  if (!curl || (options->ca_cert && curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_cert)))
    return td_out_of_memory(err);
  if (options->ca_cert) /* or the system's authorities would count beside it */
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
  CURLcode result = curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  if (result != CURLE_OK)
    return td_fail(err, TD_IO, "cannot restrict libcurl to HTTP: %s", curl_easy_strerror(result));
  result = bypass_proxy_for_loopback(client);
  if (result != CURLE_OK)
    return td_fail(err, TD_IO, "%s: %s", client->base_url, curl_easy_strerror(result));
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "tensorctl/" TD_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); /* or a model named ".." would change the route */
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)options->timeout_ms);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_SIZE);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->curl_error);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &client->answer);
  return true;
}

td_client *td_client_create(const td_client_options *options, td_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_curl);
  if (start_result != CURLE_OK) {
    td_error_set(err, TD_IO, (td_location){0}, "cannot start libcurl: %s",
                 curl_easy_strerror(start_result));
    return NULL;
  }
  td_client *client = calloc(1, sizeof *client);
  if (!client) {
    td_out_of_memory(err);
    return NULL;
  }
  if (copy_url_and_key(client, options, err) && configure_curl(client, options, err))
    return client;
  td_client_destroy(client);
  return NULL;
}

void td_client_destroy(td_client *client) {
  if (!client)
    return;
  curl_easy_cleanup(client->curl);
  td_byte_buffer_free(&client->url);
  td_byte_buffer_free(&client->request);
  td_byte_buffer_free(&client->answer);
  td_arena_free(&client->arena);
  free(client);
}

static void begin(td_client *client, const char *path, td_error *err) {
  td_byte_buffer *buffers[] = {&client->url, &client->request, &client->answer};
  for (size_t i = 0; i < TD_COUNT_OF(buffers); i++) {
    buffers[i]->size = 0;
    buffers[i]->failed = false;
    buffers[i]->err = err;
  }
  td_byte_buffer_printf(&client->url, "%s%s", client->base_url, path);
}

static void append_escaped(td_client *client, const char *text) {
  char *escaped = curl_easy_escape(client->curl, text, 0);
  if (escaped) {
    td_byte_buffer_text(&client->url, escaped);
  } else {
    td_out_of_memory(client->url.err);
    client->url.failed = true;
  }
  curl_free(escaped);
}

static void begin_at_model(td_client *client, const char *collection, const char *model,
                           const char *version, const char *route, td_error *err) {
  begin(client, collection, err);
  append_escaped(client, model);
  if (version) {
    td_byte_buffer_text(&client->url, "/versions/");
    append_escaped(client, version);
  }
  td_byte_buffer_text(&client->url, route);
}

static td_status status_of_code(long code) {
  static const struct {
    long code;
    td_status status;
  } statuses[] = {{404, TD_NOT_FOUND},   {408, TD_TIMEOUT},    {413, TD_LIMIT},
                  {501, TD_UNSUPPORTED}, {503, TD_OVERLOADED}, {504, TD_TIMEOUT}};
  for (size_t i = 0; i < TD_COUNT_OF(statuses); i++)
    if (statuses[i].code == code)
      return statuses[i].status;
  return code >= 500 ? TD_INTERNAL : TD_INVALID;
}

static bool refuse(const td_client *client, long code, td_error *err) {
  const td_byte_buffer *answer = &client->answer;
  cJSON *body = cJSON_ParseWithLength(answer->data, answer->size);
  const char *message = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(body, "error"));
  size_t length = message ? strlen(message) : td_min(answer->size, LONGEST_QUOTED_BODY);
  if (!message) /* not the protocol's error, so the start of the body is quoted */
    message = answer->size ? answer->data : "";
  td_error_set(err, status_of_code(code), (td_location){0}, "the server answered %ld: %.*s", code,
               (int)length, message);
  cJSON_Delete(body);
  return false;
}

static bool add_header(struct curl_slist **headers, const char *line) {
  struct curl_slist *longer = curl_slist_append(*headers, line);
  *headers = longer ? longer : *headers;
  return longer != NULL;
}

/* json_size is SIZE_MAX for a body that is all JSON. */
static bool list_headers(const td_client *client, size_t json_size, struct curl_slist **headers) {
  char size_line[64];
  snprintf(size_line, sizeof size_line, TD_JSON_SIZE_HEADER ": %zu", json_size);
  bool is_json = json_size == SIZE_MAX;
  return add_header(headers, "Expect:") && /* saves a round trip before a large body */
         add_header(headers, is_json ? "Content-Type: application/json"
                                     : "Content-Type: application/octet-stream") &&
         (is_json || add_header(headers, size_line)) &&
         (!client->authorization || add_header(headers, client->authorization));
}

static CURLcode transfer(td_client *client, struct curl_slist *headers) {
  CURLcode result = curl_easy_setopt(client->curl, CURLOPT_URL, client->url.data);
  if (result == CURLE_OK)
    result = curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
  return result == CURLE_OK ? curl_easy_perform(client->curl) : result;
}

/* Posts client->request, or makes a GET if that is empty, and fills client->answer. */
static bool perform(td_client *client, size_t json_size, td_error *err) {
  CURL *curl = client->curl;
  td_byte_buffer_append(&client->url, "", 1);
  if (client->url.failed || client->request.failed)
    return false;
  curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
  if (client->request.size) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)client->request.size);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, client->request.data);
  }
  struct curl_slist *headers = NULL;
  CURLcode result = CURLE_OUT_OF_MEMORY;
  client->curl_error[0] = '\0';
  if (list_headers(client, json_size, &headers))
    result = transfer(client, headers);
  curl_slist_free_all(headers);
  if (client->answer.failed)
    return false;
  if (result != CURLE_OK)
    return td_fail(err, result == CURLE_OPERATION_TIMEDOUT ? TD_TIMEOUT : TD_IO, "%s: %s",
                   client->base_url,
                   client->curl_error[0] ? client->curl_error : curl_easy_strerror(result));
  long code = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
  return code == 200 || refuse(client, code, err);
}

static cJSON *perform_for_json(td_client *client, td_error *err) {
  if (!perform(client, SIZE_MAX, err))
    return NULL;
  cJSON *answer = cJSON_ParseWithLength(client->answer.data, client->answer.size);
  if (!answer)
    td_error_set(err, TD_INVALID, (td_location){0}, "%s did not answer with JSON",
                 client->url.data);
  return answer;
}

/* ---- Models ---------------------------------------------------------------------------------- */

bool td_client_check_server(td_client *client, td_error *err) {
  begin(client, "/v2/health/ready", err);
  return perform(client, SIZE_MAX, err);
}

bool td_client_check_model(td_client *client, const char *model, const char *version,
                           td_error *err) {
  begin_at_model(client, "/v2/models/", model, version, "/ready", err);
  return perform(client, SIZE_MAX, err);
}

cJSON *td_client_call_model(td_client *client, const char *model, const char *version,
                            const char *route, const cJSON *body, td_error *err) {
  begin_at_model(client, "/v2/models/", model, version, route, err);
  char *text = body ? cJSON_PrintUnformatted(body) : NULL;
  if (body && !text) {
    td_out_of_memory(err);
    return NULL;
  }
  td_byte_buffer_text(&client->request, text ? text : "");
  cJSON_free(text);
  return perform_for_json(client, err);
}

static bool read_tensor_info(const cJSON *item, td_arena *arena, td_tensor_info *info,
                             td_error *err) {
  const cJSON *name, *datatype, *shape;
  if (!td_json_required(item, "name", TD_JSON_STRING, &name, err) ||
      !td_json_required(item, "datatype", TD_JSON_STRING, &datatype, err) ||
      !td_json_required(item, "shape", TD_JSON_ARRAY, &shape, err))
    return false;
  if (!td_datatype_find(datatype->valuestring, &info->type.dtype))
    return td_fail(err, TD_UNSUPPORTED, "tensor '%s' has the unsupported datatype %s",
                   name->valuestring, datatype->valuestring);
  for (const cJSON *size = shape->child; size; size = size->next) {
    if (info->type.rank == TD_MAX_RANK)
      return td_fail(err, TD_LIMIT, "tensor '%s' has more than %d axes", name->valuestring,
                     TD_MAX_RANK);
    info->type.dims[info->type.rank++] =
        td_json_is(size, TD_JSON_COUNT) ? (int64_t)td_json_count(size) : TD_DYNAMIC;
  }
  info->name = td_arena_format(arena, err, "%s", name->valuestring);
  return info->name != NULL;
}

static const td_tensor_info *read_tensor_infos(const cJSON *metadata, const char *key,
                                               td_arena *arena, size_t *count, td_error *err) {
  const cJSON *list;
  if (!td_json_required(metadata, key, TD_JSON_ARRAY, &list, err))
    return NULL;
  td_tensor_info *infos = TD_NEW(arena, td_tensor_info, (size_t)cJSON_GetArraySize(list), err);
  for (const cJSON *item = list->child; infos && item; item = item->next)
    if (!read_tensor_info(item, arena, &infos[(*count)++], err))
      return NULL;
  return infos;
}

static bool read_signature(const cJSON *metadata, td_arena *arena, td_signature *signature,
                           td_error *err) {
  signature->inputs = read_tensor_infos(metadata, "inputs", arena, &signature->input_count, err);
  if (!signature->inputs)
    return false;
  signature->outputs = read_tensor_infos(metadata, "outputs", arena, &signature->output_count, err);
  return signature->outputs != NULL;
}

bool td_client_describe(td_client *client, const char *model, const char *version, td_arena *arena,
                        td_signature *signature, td_error *err) {
  *signature = (td_signature){0};
  cJSON *metadata = td_client_call_model(client, model, version, "", NULL, err);
  bool ok = metadata && read_signature(metadata, arena, signature, err);
  cJSON_Delete(metadata);
  return ok;
}

static size_t answer_json_size(const td_client *client) {
  struct curl_header *header;
  if (curl_easy_header(client->curl, TD_JSON_SIZE_HEADER, 0, CURLH_HEADER, -1, &header))
    return client->answer.size;
  return td_min(strtoull(header->value, NULL, 10), client->answer.size);
}

bool td_client_infer(td_client *client, const char *model, const char *version,
                     const td_message *request, td_message *response, td_error *err) {
  size_t json_size;
  begin_at_model(client, "/v2/models/", model, version, "/infer", err);
  if (!td_request_write(request, &client->request, &json_size) || !perform(client, json_size, err))
    return false;
  if (!response)
    return true;
  td_body body = {client->answer.data, client->answer.size, answer_json_size(client)};
  if (td_response_read(body, response, err))
    return true;
  td_message_free(response);
  return td_wrap(err, "the server's answer");
}

/* ---- The repository -------------------------------------------------------------------------- */

cJSON *td_client_index(td_client *client, td_error *err) {
  begin(client, "/v2/repository/index", err);
  td_byte_buffer_text(&client->request, "{}");
  cJSON *index = perform_for_json(client, err);
  if (!index || cJSON_IsArray(index))
    return index;
  cJSON_Delete(index);
  td_error_set(err, TD_INVALID, (td_location){0}, "the server's index is not an array");
  return NULL;
}

bool td_client_load(td_client *client, const char *model, const char *config_json, td_error *err) {
  begin_at_model(client, "/v2/repository/models/", model, NULL, "/load", err);
  td_byte_buffer_text(&client->request, "{");
  if (config_json) {
    td_byte_buffer_text(&client->request, "\"parameters\":{\"config\":");
    td_json_write_string(&client->request, config_json);
    td_byte_buffer_text(&client->request, "}");
  }
  td_byte_buffer_text(&client->request, "}");
  return perform(client, SIZE_MAX, err);
}

bool td_client_unload(td_client *client, const char *model, td_error *err) {
  begin_at_model(client, "/v2/repository/models/", model, NULL, "/unload", err);
  td_byte_buffer_text(&client->request, "{}");
  return perform(client, SIZE_MAX, err);
}
