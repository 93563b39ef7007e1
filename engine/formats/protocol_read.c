/* Decodes the protocol's requests and responses: the JSON, and any raw tensors after it. */
#include "engine/formats/protocol.h"

#include <stdio.h>

#include "engine/base/error.h"
#include "engine/formats/json_tensor.h"

typedef struct {
  td_json_document json;
  td_text_span binary; /* the raw tensors that have not been read yet */
  td_message *message;
  td_error *err;
} message_reader;

static size_t span_size(td_text_span span) {
  return (size_t)(span.end - span.start);
}

static bool copy_text(message_reader *in, const char *text, size_t size, const char **copy) {
  *copy = td_arena_copy(&in->message->arena, text, size, in->err);
  return *copy != NULL;
}

static bool copy_optional_string(message_reader *in, const char *key, const char **copy) {
  const cJSON *member;
  return td_json_optional(in->json.root, key, TD_JSON_STRING, &member, in->err) &&
         (!member || copy_text(in, member->valuestring, strlen(member->valuestring), copy));
}

static bool read_name(const cJSON *entry, const char *list, const char **name, td_error *err) {
  const cJSON *member;
  if (!cJSON_IsObject(entry))
    return td_fail(err, TD_INVALID, "each entry of \"%s\" must be an object with a name", list);
  if (!td_json_required(entry, "name", TD_JSON_STRING, &member, err))
    return td_wrap(err, "in \"%s\"", list);
  *name = member->valuestring;
  return true;
}

/* ---- Tensors --------------------------------------------------------------------------------- */

bool td_shape_read(const cJSON *shape, td_type *type, td_error *err) {
  type->rank = 0;
  for (const cJSON *size = shape->child; size; size = size->next) {
    if (type->rank == TD_MAX_RANK)
      return td_fail(err, TD_INVALID, "\"shape\" is over the limit of %d axes", TD_MAX_RANK);
    if (!td_json_is(size, TD_JSON_COUNT))
      return td_fail(err, TD_INVALID, "\"shape\" must hold actual sizes: whole numbers, 0 or more");
    type->dims[type->rank++] = (int64_t)td_json_count(size);
  }
  if (td_type_check(type, err))
    return true;
  err->status = TD_INVALID; /* not TD_LIMIT, since no setting raises that limit */
  return false;
}

static bool read_shape(const cJSON *entry, td_type *type, td_error *err) {
  const cJSON *shape;
  return td_json_required(entry, "shape", TD_JSON_ARRAY, &shape, err) &&
         td_shape_read(shape, type, err);
}

/* Finds an entry's elements, which are raw bytes if named->binary is set and JSON otherwise. */
static bool find_data(message_reader *in, const cJSON *entry, td_named_tensor *named,
                      td_text_span *span) {
  const cJSON *data;
  const cJSON *parameters;
  const cJSON *size;
  const cJSON *region;
  if (!td_json_optional(entry, "data", TD_JSON_ANY, &data, in->err) ||
      !td_json_optional(entry, "parameters", TD_JSON_OBJECT, &parameters, in->err) ||
      !td_json_optional(parameters, "binary_data_size", TD_JSON_COUNT, &size, in->err) ||
      !td_json_optional(parameters, "shared_memory_region", TD_JSON_ANY, &region, in->err))
    return false;
  if (region)
    return td_fail(in->err, TD_UNSUPPORTED, "shared memory is not supported");
  if (!data == !size)
    return td_fail(in->err, TD_INVALID,
                   "expected either \"data\" or the parameter \"binary_data_size\", but found %s",
                   data ? "both" : "neither");
  named->binary = size != NULL;
  if (data)
    return td_json_data_text(&in->json, data, span, in->err);
  size_t bytes = td_json_count(size);
  if (bytes > span_size(in->binary))
    return td_fail(in->err, TD_INVALID,
                   "binary_data_size is %zu, but only %zu bytes are left after the JSON, whose "
                   "length the header " TD_JSON_SIZE_HEADER " must give",
                   bytes, span_size(in->binary));
  *span = (td_text_span){in->binary.start, in->binary.start + bytes};
  in->binary.start = span->end;
  return true;
}

static bool read_binary_tensor(td_text_span span, const td_type *type, td_tensor *tensor,
                               td_error *err) {
  if (span_size(span) != td_type_bytes(type))
    return td_fail(err, TD_INVALID, "shape %s of %s takes %zu bytes, but there are %zu",
                   td_shape_text(type).text, td_datatype_name(type->dtype), td_type_bytes(type),
                   span_size(span));
  if (!td_tensor_alloc(tensor, type, err))
    return false;
  td_copy_normalised(type->dtype, tensor->data, span.start, td_type_elements(type));
  return true;
}

static bool read_numbers(message_reader *in, const cJSON *entry, const td_type *type,
                         td_named_tensor *named) {
  td_text_span span;
  if (!find_data(in, entry, named, &span))
    return false;
  return named->binary ? read_binary_tensor(span, type, &named->tensor, in->err)
                       : td_json_read_tensor(span, type, &named->tensor, in->err);
}

static bool open_body(message_reader *in, td_body body, const td_json_limits *limits) {
  if (body.json_size > body.size)
    return td_fail(in->err, TD_INVALID, TD_JSON_SIZE_HEADER " is %zu, but the body has %zu bytes",
                   body.json_size, body.size);
  const char *bytes = body.bytes ? body.bytes : "";
  in->binary = (td_text_span){bytes + body.json_size, bytes + body.size};
  return td_json_parse((td_text_span){bytes, in->binary.start}, limits, &in->json, in->err) &&
         copy_optional_string(in, "id", &in->message->id);
}

static bool check_all_read(const message_reader *in) {
  return span_size(in->binary) == 0 ||
         td_fail(in->err, TD_INVALID, "the last %zu bytes of the body belong to no tensor",
                 span_size(in->binary));
}

static bool make_tensors(message_reader *in, size_t count) {
  in->message->tensors = TD_NEW(&in->message->arena, td_named_tensor, count, in->err);
  in->message->tensor_count = in->message->tensors ? count : 0;
  return in->message->tensors != NULL;
}

void td_message_free(td_message *message) {
  for (size_t i = 0; i < message->tensor_count; i++)
    td_tensor_free(&message->tensors[i].tensor);
  td_arena_free(&message->arena);
  *message = (td_message){0};
}

/* ---- Requests -------------------------------------------------------------------------------- */

/* Starts at *index, since requests tend to follow the signature's order. */
static bool find_tensor(const td_tensor_info *infos, size_t count, const char *role,
                        const char *name, size_t *index, td_error *err) {
  for (size_t tried = 0; tried < count; tried++, ++*index) {
    *index %= count;
    if (strcmp(infos[*index].name, name) == 0)
      return true;
  }
  char expected[sizeof err->message] = "none";
  for (size_t i = 0, length = 0; i < count && length < sizeof expected; i++)
    length += (size_t)snprintf(expected + length, sizeof expected - length, "%s'%s'", i ? ", " : "",
                               infos[i].name);
  return td_fail(err, TD_INVALID, "the model has no %s '%.200s'; expected %s", role, name,
                 expected);
}

static bool read_input(message_reader *in, const cJSON *entry, const td_tensor_info *info,
                       td_named_tensor *named) {
  td_type expected;
  const cJSON *datatype;
  if (!td_wire_type(&info->type, &expected, in->err) ||
      !td_json_required(entry, "datatype", TD_JSON_STRING, &datatype, in->err))
    return false;
  if (strcmp(datatype->valuestring, td_datatype_name(expected.dtype)) != 0)
    return td_fail(in->err, TD_INVALID, "expected datatype %s, but got %.40s",
                   td_datatype_name(expected.dtype), datatype->valuestring);
  td_type type = {.dtype = expected.dtype};
  if (!read_shape(entry, &type, in->err))
    return false;
  if (!td_types_compatible(&type, &expected))
    return td_fail(in->err, TD_INVALID, "expected shape %s, but got %s",
                   td_shape_text(&expected).text, td_shape_text(&type).text);
  return read_numbers(in, entry, &type, named) &&
         td_tensor_from_wire(&named->tensor, info->type.dtype, in->err);
}

static bool report_missing(const td_tensor_info *info, td_error *err) {
  td_type expected;
  return td_wire_type(&info->type, &expected, err) &&
         td_fail(err, TD_INVALID, "input '%s' is missing; expected %s of shape %s", info->name,
                 td_datatype_name(expected.dtype), td_shape_text(&expected).text);
}

static bool read_inputs(message_reader *in, const td_signature *signature) {
  const cJSON *inputs;
  if (!td_json_required(in->json.root, "inputs", TD_JSON_ARRAY, &inputs, in->err) ||
      !make_tensors(in, signature->input_count))
    return false;
  size_t index = 0;
  for (const cJSON *entry = inputs->child; entry; entry = entry->next, index++) {
    const char *name;
    if (!read_name(entry, "inputs", &name, in->err) ||
        !find_tensor(signature->inputs, signature->input_count, "input", name, &index, in->err))
      return false;
    td_named_tensor *named = &in->message->tensors[index];
    if (named->name)
      return td_fail(in->err, TD_INVALID, "input '%s' is given twice", name);
    if (!copy_text(in, name, strlen(name), &named->name) ||
        !read_input(in, entry, &signature->inputs[index], named))
      return td_wrap(in->err, "input '%s'", name);
  }
  for (size_t i = 0; i < signature->input_count; i++)
    if (!in->message->tensors[i].name)
      return report_missing(&signature->inputs[i], in->err);
  return check_all_read(in);
}

static bool read_request_parameters(message_reader *in) {
  const cJSON *parameters;
  const cJSON *binary;
  const cJSON *priority;
  const cJSON *timeout;
  if (!td_json_optional(in->json.root, "parameters", TD_JSON_OBJECT, &parameters, in->err) ||
      !td_json_optional(parameters, "binary_data_output", TD_JSON_BOOLEAN, &binary, in->err) ||
      !td_json_optional(parameters, "priority", TD_JSON_COUNT, &priority, in->err) ||
      !td_json_optional(parameters, "timeout", TD_JSON_COUNT, &timeout, in->err))
    return false;
  in->message->binary_output = cJSON_IsTrue(binary);
  in->message->priority = td_json_count(priority);
  in->message->timeout_us = td_json_count(timeout);
  return true;
}

static bool read_output_parameters(const cJSON *entry, td_requested_output *output, td_error *err) {
  const cJSON *parameters;
  const cJSON *binary;
  const cJSON *classes;
  const cJSON *region;
  if (!td_json_optional(entry, "parameters", TD_JSON_OBJECT, &parameters, err) ||
      !td_json_optional(parameters, "binary_data", TD_JSON_BOOLEAN, &binary, err) ||
      !td_json_optional(parameters, "classification", TD_JSON_COUNT, &classes, err) ||
      !td_json_optional(parameters, "shared_memory_region", TD_JSON_ANY, &region, err))
    return false;
  if (binary)
    output->binary = cJSON_IsTrue(binary);
  output->classes = td_json_count(classes);
  return !region || td_fail(err, TD_UNSUPPORTED, "shared memory is not supported");
}

static td_requested_output *request_output(message_reader *in, const td_signature *signature,
                                           size_t index) {
  td_requested_output *output = &in->message->requested[in->message->requested_count++];
  *output = (td_requested_output){.binary = in->message->binary_output, .index = index};
  const char *name = signature->outputs[index].name;
  return copy_text(in, name, strlen(name), &output->name) ? output : NULL;
}

/* entry is the first of the requested outputs, or NULL for all. */
static bool read_requested_outputs(message_reader *in, const td_signature *signature,
                                   const cJSON *entry) {
  size_t count = signature->output_count;
  bool *taken = TD_NEW(&in->message->arena, bool, count, in->err);
  in->message->requested = TD_NEW(&in->message->arena, td_requested_output, count, in->err);
  if (!taken || !in->message->requested)
    return false;
  for (size_t index = 0; !entry && index < count; index++)
    if (!request_output(in, signature, index))
      return false;
  for (size_t index = 0; entry; entry = entry->next, index++) {
    const char *name;
    if (!read_name(entry, "outputs", &name, in->err) ||
        !find_tensor(signature->outputs, count, "output", name, &index, in->err))
      return false;
    if (taken[index])
      return td_fail(in->err, TD_INVALID, "output '%s' is requested twice", name);
    taken[index] = true;
    td_requested_output *output = request_output(in, signature, index);
    if (!output || !read_output_parameters(entry, output, in->err))
      return td_wrap(in->err, "output '%s'", name);
  }
  return true;
}

/* Gives the one dynamic axis the size that these bytes make. If the first axis is a second dynamic
 * one, it is the batch, of 1. */
static bool infer_shape(td_type *type, size_t bytes, td_error *err) {
  int dynamic = -1;
  for (int axis = 0; axis < type->rank; axis++) {
    if (type->dims[axis] != TD_DYNAMIC)
      continue;
    if (dynamic > 0)
      return td_fail(err, TD_INVALID, "a body without JSON cannot fix several variable sizes");
    type->dims[axis] = 1;
    dynamic = axis;
  }
  if (!td_type_check(type, err))
    return false;
  if (dynamic >= 0 && td_type_bytes(type))
    type->dims[dynamic] = (int64_t)td_divide_up(bytes, td_type_bytes(type));
  return true;
}

static bool read_raw_request(message_reader *in, td_body body, const td_signature *signature) {
  if (signature->input_count != 1)
    return td_fail(in->err, TD_INVALID,
                   "a body without JSON is for models of one input, but this has %zu",
                   signature->input_count);
  const td_tensor_info *info = signature->inputs;
  td_type type;
  if (!make_tensors(in, 1) || !td_wire_type(&info->type, &type, in->err))
    return false;
  td_named_tensor *named = in->message->tensors;
  td_text_span span = {body.bytes, body.bytes + body.size};
  named->binary = in->message->binary_output = true;
  if (!copy_text(in, info->name, strlen(info->name), &named->name) ||
      !infer_shape(&type, body.size, in->err) ||
      !read_binary_tensor(span, &type, &named->tensor, in->err) ||
      !td_tensor_from_wire(&named->tensor, info->type.dtype, in->err))
    return td_wrap(in->err, "input '%s'", info->name);
  return read_requested_outputs(in, signature, NULL);
}

bool td_request_read(td_body body, const td_signature *signature, const td_json_limits *limits,
                     td_message *request, td_error *err) {
  *request = (td_message){0};
  message_reader in = {.message = request, .err = err};
  if (body.json_size == 0 && body.size > 0)
    return read_raw_request(&in, body, signature);
  const cJSON *outputs;
  bool read = open_body(&in, body, limits) && read_request_parameters(&in) &&
              td_json_optional(in.json.root, "outputs", TD_JSON_ARRAY, &outputs, err) &&
              read_requested_outputs(&in, signature, outputs ? outputs->child : NULL) &&
              read_inputs(&in, signature);
  td_json_document_free(&in.json);
  return read;
}

/* ---- Responses ------------------------------------------------------------------------------- */

static bool read_binary_texts(message_reader *in, td_text_span span, const char **texts,
                              size_t count) {
  size_t found = 0;
  for (uint32_t length; found < count && span_size(span) >= sizeof length; span.start += length) {
    memcpy(&length, span.start, sizeof length);
    span.start += sizeof length;
    if (length > span_size(span))
      break;
    if (!copy_text(in, span.start, length, &texts[found++]))
      return false;
  }
  return (found == count && span_size(span) == 0) ||
         td_fail(in->err, TD_INVALID, "expected %zu strings, each after its length", count);
}

static bool read_json_texts(message_reader *in, td_text_span span, const char **texts,
                            size_t count) {
  cJSON *array = cJSON_ParseWithLength(span.start, span_size(span));
  const cJSON *item = cJSON_IsArray(array) ? array->child : NULL;
  size_t found = 0;
  bool copied = true;
  for (; copied && found < count && item && cJSON_IsString(item); item = item->next)
    copied = copy_text(in, item->valuestring, strlen(item->valuestring), &texts[found++]);
  bool complete = array && found == count && !item;
  cJSON_Delete(array);
  return copied &&
         (complete || td_fail(in->err, TD_INVALID, "expected a flat array of %zu strings", count));
}

static bool read_texts(message_reader *in, const cJSON *entry, td_named_tensor *named) {
  td_text_span span;
  if (!find_data(in, entry, named, &span))
    return false;
  size_t count = td_type_elements(&named->tensor.type);
  if (count > span_size(span))
    return td_fail(in->err, TD_INVALID, "%zu bytes cannot hold %zu strings", span_size(span),
                   count);
  named->texts = TD_NEW(&in->message->arena, const char *, count, in->err);
  return named->texts &&
         (named->binary ? read_binary_texts : read_json_texts)(in, span, named->texts, count);
}

static bool read_output(message_reader *in, const cJSON *entry, td_named_tensor *named) {
  const cJSON *datatype;
  td_type type = {.dtype = TD_U8};
  if (!td_json_required(entry, "datatype", TD_JSON_STRING, &datatype, in->err) ||
      !read_shape(entry, &type, in->err))
    return false;
  named->tensor.type = type;
  if (strcmp(datatype->valuestring, "BYTES") == 0)
    return read_texts(in, entry, named);
  if (!td_datatype_find(datatype->valuestring, &type.dtype))
    return td_fail(in->err, TD_UNSUPPORTED, "unknown datatype %.40s", datatype->valuestring);
  return read_numbers(in, entry, &type, named);
}

static bool read_outputs(message_reader *in) {
  const cJSON *outputs;
  if (!td_json_required(in->json.root, "outputs", TD_JSON_ARRAY, &outputs, in->err) ||
      !make_tensors(in, (size_t)cJSON_GetArraySize(outputs)))
    return false;
  td_named_tensor *named = in->message->tensors;
  for (const cJSON *entry = outputs->child; entry; entry = entry->next, named++) {
    const char *name;
    if (!read_name(entry, "outputs", &name, in->err))
      return false;
    if (!copy_text(in, name, strlen(name), &named->name) || !read_output(in, entry, named))
      return td_wrap(in->err, "output '%s'", name);
  }
  return check_all_read(in);
}

bool td_response_read(td_body body, td_message *response, td_error *err) {
  *response = (td_message){0};
  message_reader in = {.message = response, .err = err};
  bool read = open_body(&in, body, NULL) &&
              copy_optional_string(&in, "model_name", &response->model_name) &&
              copy_optional_string(&in, "model_version", &response->model_version) &&
              read_outputs(&in);
  td_json_document_free(&in.json);
  return read;
}
