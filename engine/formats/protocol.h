/* The bodies of the Open Inference Protocol's infer call, with Triton's binary tensors: requests
 * and responses, each both read and written. Callable from any thread. */
#ifndef TD_FORMATS_PROTOCOL_H
#define TD_FORMATS_PROTOCOL_H

#include "engine/formats/json.h"
#include "engine/formats/wire_type.h"

/* The HTTP header that gives json_size when raw tensors follow the JSON. */
#define TD_JSON_SIZE_HEADER "Inference-Header-Content-Length"

typedef struct {
  const char *bytes;
  size_t size;
  size_t json_size; /* size, if the header is absent; 0 for a request that is one raw tensor */
} td_body;

typedef struct {
  const char *name;
  td_tensor tensor;
  const char **texts; /* if not NULL, the datatype is BYTES and these are the elements */
  bool binary;
} td_named_tensor;

typedef struct {
  const char *name;
  bool binary;
  size_t classes; /* if not 0, asks for the largest this many elements as "value:index[:label]" */
  size_t index;   /* among the signature's outputs; set by td_request_read */
} td_requested_output;

/* To write a message, fill in a zeroed struct. A message that was read owns all that it points to
 * and keeps nothing of the body: give it to td_message_free, whether reading succeeded or not. */
typedef struct {
  const char *id;           /* may be NULL */
  td_named_tensor *tensors; /* a request's inputs, or a response's outputs */
  size_t tensor_count;

  /* Requests only. */
  td_requested_output *requested; /* none means every output */
  size_t requested_count;
  bool binary_output; /* for the outputs when none is requested */
  uint64_t priority, timeout_us;

  /* Responses only. */
  const char *model_name, *model_version;

  td_arena arena;
} td_message;

/* Checks a request against a signature before reading any data. The tensors come in the
 * signature's order and element types, and requested lists each output that is wanted, even if the
 * body named none. limits may be NULL. */
TD_NODISCARD bool td_request_read(td_body body, const td_signature *signature,
                                  const td_json_limits *limits, td_message *request, td_error *err);

/* The tensors come as the body has them, in their wire form. */
TD_NODISCARD bool td_response_read(td_body body, td_message *response, td_error *err);

void td_message_free(td_message *message);

/* Sets the rank and sizes of a type from a JSON array, and checks them. */
TD_NODISCARD bool td_shape_read(const cJSON *shape, td_type *type, td_error *err);

/* These fill an empty buffer, and report errors through it. *json_size is for the header, and is
 * SIZE_MAX if no tensor is binary, when the body is plain JSON and the header is left out. */
TD_NODISCARD bool td_request_write(const td_message *request, td_byte_buffer *out,
                                   size_t *json_size);
TD_NODISCARD bool td_response_write(const td_message *response, td_byte_buffer *out,
                                    size_t *json_size);

#endif
