/* A client for tensord, or for any server of the Open Inference Protocol with Triton's extensions.
 *
 * A client keeps one connection open, and one thread uses it at a time. Each call waits for its
 * answer. A refusal's error has the server's own message, and the status that its HTTP code stands
 * for. A version may be NULL, for the latest.
 */
#ifndef TD_CLIENT_CLIENT_H
#define TD_CLIENT_CLIENT_H

#include "engine/formats/protocol.h"

typedef struct {
  const char *url;     /* such as "https://host:8000", or "host:8000" for plain HTTP */
  const char *api_key; /* may be NULL */
  const char *ca_cert; /* a PEM file to check the server against; NULL for the system's */
  uint64_t timeout_ms; /* for each call; 0 for none */
} td_client_options;

typedef struct td_client td_client;

/* Copies the options, and connects at the first call. td_client_destroy accepts NULL. */
td_client *td_client_create(const td_client_options *options, td_error *err);
void td_client_destroy(td_client *client);

/* Fail with the reason if the server, or the model, is not ready. */
TD_NODISCARD bool td_client_check_server(td_client *client, td_error *err);
TD_NODISCARD bool td_client_check_model(td_client *client, const char *model, const char *version,
                                        td_error *err);

/* A model's tensors, in arena. */
TD_NODISCARD bool td_client_describe(td_client *client, const char *model, const char *version,
                                     td_arena *arena, td_signature *signature, td_error *err);

/* On success, give *response to td_message_free. With a NULL response the answer is received but
 * not decoded. */
TD_NODISCARD bool td_client_infer(td_client *client, const char *model, const char *version,
                                  const td_message *request, td_message *response, td_error *err);

/* The repository's index, as an array for cJSON_Delete. */
cJSON *td_client_index(td_client *client, td_error *err);

/* config_json, unless NULL, stands in for the model's config.json. */
TD_NODISCARD bool td_client_load(td_client *client, const char *model, const char *config_json,
                                 td_error *err);
TD_NODISCARD bool td_client_unload(td_client *client, const char *model, td_error *err);

/* Any other route of a model, such as "/stats": a POST of body, or a GET if body is NULL. The
 * answer is for cJSON_Delete. */
cJSON *td_client_call_model(td_client *client, const char *model, const char *version,
                            const char *route, const cJSON *body, td_error *err);

#endif
