/* Encodes the protocol's requests and responses. The few fixed keys are printed directly, not
 * through cJSON, so that tensors' data is written straight into the buffer between them. */
#include "engine/formats/protocol.h"

#include "engine/formats/decimal.h"
#include "engine/formats/json_tensor.h"

static void write_count(td_byte_buffer *out, const char *before, uint64_t count) {
  char digits[TD_NUMBER_ROOM];
  td_byte_buffer_text(out, before);
  td_byte_buffer_append(out, digits, (size_t)(td_print_unsigned(digits, count) - digits));
}

/* Writes the key, the string and a comma, unless the string is NULL. */
static void write_string_member(td_byte_buffer *out, const char *key, const char *text) {
  if (!text)
    return;
  td_byte_buffer_text(out, key);
  td_json_write_string(out, text);
  td_byte_buffer_text(out, ",");
}

static size_t binary_size(const td_named_tensor *named) {
  size_t bytes = 0;
  if (!named->texts)
    return td_type_bytes(&named->tensor.type);
  for (size_t i = 0, count = td_type_elements(&named->tensor.type); i < count; i++)
    bytes += sizeof(uint32_t) + strlen(named->texts[i]);
  return bytes;
}

static void write_binary_data(td_byte_buffer *out, const td_named_tensor *named) {
  if (!named->texts) {
    td_byte_buffer_append(out, named->tensor.data, binary_size(named));
    return;
  }
  for (size_t i = 0, count = td_type_elements(&named->tensor.type); i < count; i++) {
    uint32_t length = (uint32_t)strlen(named->texts[i]);
    td_byte_buffer_append(out, &length, sizeof length);
    td_byte_buffer_append(out, named->texts[i], length);
  }
}

static void write_json_data(td_byte_buffer *out, const td_named_tensor *named) {
  if (!named->texts) {
    td_json_write_tensor(out, &named->tensor);
    return;
  }
  td_byte_buffer_text(out, "[");
  for (size_t i = 0, count = td_type_elements(&named->tensor.type); i < count; i++) {
    td_byte_buffer_text(out, i ? "," : "");
    td_json_write_string(out, named->texts[i]);
  }
  td_byte_buffer_text(out, "]");
}

static void write_description(td_byte_buffer *out, const td_named_tensor *named) {
  const td_type *type = &named->tensor.type;
  write_string_member(out, "{\"name\":", named->name);
  write_string_member(out, "\"datatype\":", named->texts ? "BYTES" : td_datatype_name(type->dtype));
  td_byte_buffer_text(out, "\"shape\":[");
  for (int axis = 0; axis < type->rank; axis++)
    write_count(out, axis ? "," : "", (uint64_t)type->dims[axis]);
  /* Triton's C++ client takes any "parameters" to mean that the tensor is binary. */
  if (named->binary) {
    write_count(out, "],\"parameters\":{\"binary_data_size\":", binary_size(named));
    td_byte_buffer_text(out, "}}");
  } else {
    td_byte_buffer_text(out, "],\"data\":");
    write_json_data(out, named);
    td_byte_buffer_text(out, "}");
  }
}

static void write_in_wire_form(td_byte_buffer *out, const td_named_tensor *named,
                               void (*write)(td_byte_buffer *, const td_named_tensor *)) {
  td_named_tensor wire = *named;
  void *copy = NULL;
  if (!out->failed && !named->texts)
    out->failed = !td_tensor_to_wire(&named->tensor, &wire.tensor, &copy, out->err);
  if (!out->failed)
    write(out, &wire);
  td_memory_free(copy);
}

/* Writes the last member of the JSON, and what follows the JSON. */
static bool write_tensors(const td_message *message, const char *key, td_byte_buffer *out,
                          size_t *json_size) {
  td_byte_buffer_text(out, key);
  for (size_t i = 0; i < message->tensor_count; i++) {
    td_byte_buffer_text(out, i ? "," : "");
    write_in_wire_form(out, &message->tensors[i], write_description);
  }
  td_byte_buffer_text(out, "]}");
  size_t json_end = out->size;
  *json_size = SIZE_MAX;
  for (size_t i = 0; i < message->tensor_count; i++)
    if (message->tensors[i].binary) {
      write_in_wire_form(out, &message->tensors[i], write_binary_data);
      *json_size = json_end;
    }
  return !out->failed;
}

static void write_requested_output(td_byte_buffer *out, const td_requested_output *output) {
  write_string_member(out, "{\"name\":", output->name);
  td_byte_buffer_text(out, "\"parameters\":{\"binary_data\":");
  td_byte_buffer_text(out, output->binary ? "true" : "false");
  if (output->classes)
    write_count(out, ",\"classification\":", output->classes);
  td_byte_buffer_text(out, "}}");
}

bool td_request_write(const td_message *request, td_byte_buffer *out, size_t *json_size) {
  td_byte_buffer_text(out, "{");
  write_string_member(out, "\"id\":", request->id);
  td_byte_buffer_text(out, "\"parameters\":{\"binary_data_output\":");
  td_byte_buffer_text(out, request->binary_output ? "true" : "false");
  if (request->priority)
    write_count(out, ",\"priority\":", request->priority);
  if (request->timeout_us)
    write_count(out, ",\"timeout\":", request->timeout_us);
  td_byte_buffer_text(out, "},");
  for (size_t i = 0; i < request->requested_count; i++) {
    td_byte_buffer_text(out, i == 0 ? "\"outputs\":[" : "");
    write_requested_output(out, &request->requested[i]);
    td_byte_buffer_text(out, i + 1 == request->requested_count ? "]," : ",");
  }
  return write_tensors(request, "\"inputs\":[", out, json_size);
}

bool td_response_write(const td_message *response, td_byte_buffer *out, size_t *json_size) {
  td_byte_buffer_text(out, "{");
  write_string_member(out, "\"model_name\":", response->model_name);
  write_string_member(out, "\"model_version\":", response->model_version);
  write_string_member(out, "\"id\":", response->id);
  return write_tensors(response, "\"outputs\":[", out, json_size);
}
