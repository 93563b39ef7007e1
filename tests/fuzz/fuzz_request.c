/* Request bodies, through decompression, reading, classification and writing.
 *
 * A body's JSON ends at its first form feed, if it has one. Whatever reads as a request must come
 * back with the same values after being written as a response and read again. */
#include <stdlib.h>

#include "engine/formats/elements.h"
#include "server/calls/classify.h"
#include "server/http/compression.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds) {
  if (!holds)
    abort();
}

static void classify(const td_message *request, const td_tensor *scores) {
  td_arena arena = {0};
  td_named_tensor result = {0};
  td_error err;
  bool batched = scores->type.rank > 1;
  if (td_classify(scores, batched, request->requested[0].classes, &(td_string_list){0}, &arena,
                  &result, &err))
    require(td_type_elements(&result.tensor.type) <= td_type_elements(&scores->type));
  td_arena_free(&arena);
}

static void check_round_trip(const td_message *request) {
  td_error err;
  td_byte_buffer body = {.err = &err};
  size_t json_size;
  td_message response;
  require(td_response_write(request, &body, &json_size));
  require(td_response_read((td_body){body.data, body.size, td_min(json_size, body.size)}, &response,
                           &err));
  for (size_t i = 0; i < request->tensor_count; i++)
    require(
        td_tensor_compare(&response.tensors[i].tensor, &request->tensors[i].tensor).largest_error ==
        0);
  td_message_free(&response);
  td_byte_buffer_free(&body);
}

static void read_as(td_body body, const td_signature *signature) {
  td_message request;
  td_error err;
  if (td_request_read(body, signature, NULL, &request, &err)) {
    check_round_trip(&request);
    classify(&request, &request.tensors[0].tensor);
  }
  td_message_free(&request);
}

static void read_body(const char *bytes, size_t size) {
  const char *json_end = size ? memchr(bytes, '\f', size) : NULL;
  td_body body = {bytes, size, json_end ? (size_t)(json_end - bytes) : size};
  td_tensor_info tensors[] = {{"x", .type = {TD_F32, 2, {TD_DYNAMIC, TD_DYNAMIC}}},
                              {"y", .type = {TD_I64, 0, {0}}}};
  td_signature signature = {.input_count = 2, .output_count = 2, tensors, tensors};
  read_as(body, &signature);
  signature.input_count = 1;
  for (tensors->type.dtype = 0; tensors->type.dtype < TD_DTYPE_COUNT; tensors->type.dtype++) {
    tensors->type.rank = td_dtype_is(tensors->type.dtype, TD_COMPLEX) ? 1 : 2;
    read_as(body, &signature);
  }
  td_message response;
  td_error err;
  if (td_response_read(body, &response, &err))
    require(response.tensor_count <= size);
  td_message_free(&response);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  td_json_install_allocator(); /* as the server does */
  read_body((const char *)data, size);
  td_error err;
  td_byte_buffer body = {.limit = 1 << 16, .err = &err};
  td_byte_buffer_append(&body, data, size);
  if (!body.failed && td_decompress(&body))
    read_body(body.data, body.size);
  td_byte_buffer_free(&body);
  require(td_memory_in_use() == 0);
  return 0;
}
