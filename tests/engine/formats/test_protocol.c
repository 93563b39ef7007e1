/* The client's half of the protocol. The server's half is tested over HTTP. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/formats/protocol.h"

static void writes_a_request(void **state) {
  (void)state;
  td_named_tensor inputs[] = {
      {"a\"\n", .tensor = {{TD_F32, 2, {1, 2}}, (float[]){0.5F, -2}}},
      {"b", {{TD_U8, 1, {2}}, "hi"}, .binary = true},
  };
  td_message request = {"7", inputs,       2, &(td_requested_output){"y", .classes = 3},
                        1,   .priority = 2};
  td_error err;
  td_byte_buffer body = {.err = &err};
  size_t json_size;
  assert_true(td_request_write(&request, &body, &json_size));
  assert_int_equal(json_size, body.size - 2);
  td_byte_buffer_append(&body, "", 1);
  assert_string_equal(body.data,
                      "{\"id\":\"7\",\"parameters\":{\"binary_data_output\":false,\"priority\":2},"
                      "\"outputs\":[{\"name\":\"y\",\"parameters\":{\"binary_data\":false,"
                      "\"classification\":3}}],\"inputs\":[{\"name\":\"a\\\"\\u000a\",\"datatype\":"
                      "\"FP32\",\"shape\":[1,2],\"data\":[0.5,-2]},{\"name\":\"b\",\"datatype\":"
                      "\"UINT8\",\"shape\":[2],\"parameters\":{\"binary_data_size\":2}}]}hi");
  td_byte_buffer_free(&body);
}

#define JSON                                                                                       \
  "{\"model_name\":\"m\",\"outputs\":["                                                            \
  "{\"name\":\"a\",\"datatype\":\"INT64\",\"shape\":[1],\"data\":[9007199254740993]},"             \
  "{\"name\":\"b\",\"datatype\":\"BYTES\",\"shape\":[1],\"data\":[\"1:0:]\\u00e9\"]},"             \
  "{\"name\":\"c\",\"datatype\":\"BYTES\",\"shape\":[1],\"parameters\":{\"binary_data_size\":6}}]" \
  "}"

static const char response_body[] = JSON "\2\0\0\0ok";

static void reads_a_response(void **state) {
  (void)state;
  td_message response;
  td_error err;
  td_body body = {response_body, sizeof response_body - 1, sizeof JSON - 1};
  assert_true(td_response_read(body, &response, &err));
  assert_string_equal(response.model_name, "m");
  assert_int_equal(response.tensor_count, 3);
  assert_int_equal(*(int64_t *)response.tensors[0].tensor.data, 9007199254740993);
  assert_string_equal(response.tensors[1].texts[0], "1:0:]é");
  assert_string_equal(response.tensors[2].texts[0], "ok");
  td_message_free(&response);
}

static void refuses_every_truncated_response(void **state) {
  (void)state;
  for (size_t size = 0; size < sizeof response_body - 1; size++) {
    td_message response;
    td_error err;
    td_body body = {response_body, size, td_min(size, sizeof JSON - 1)};
    assert_false(td_response_read(body, &response, &err));
    td_message_free(&response);
  }
  assert_int_equal(td_memory_in_use(), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(writes_a_request),
      cmocka_unit_test(reads_a_response),
      cmocka_unit_test(refuses_every_truncated_response),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
