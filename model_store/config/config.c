#include "model_store/config/config.h"

#include <string.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "engine/formats/wire_type.h"
#include "model_store/config/reader.h"

enum { MAX_WARMUPS = 256, MAX_WARMUP_COUNT = 1000 };

_Static_assert(sizeof(uint64_t) == sizeof(size_t), "td_reader_count fills fields of both types");

td_config td_default_config(void) {
  return (td_config){.sample_tolerance = -1,
                     .policy = {.kind = TD_POLICY_LATEST, .latest_count = 1},
                     .batching = {.allow_timeout_override = true}};
}

/* ---- Tensors --------------------------------------------------------------------------------- */

static bool read_data_type(td_config_reader *reader, const cJSON *value, void *field) {
  td_tensor_config *tensor = field;
  const char *name = cJSON_IsString(value) ? value->valuestring : "";
  if (strncmp(name, "TYPE_", 5) == 0)
    name += 5;
  tensor->has_dtype = td_datatype_find(name, &tensor->type.dtype);
  return tensor->has_dtype ||
         td_reader_expected(reader, value, "a numeric type such as TYPE_FP32 or TYPE_INT64");
}

static bool read_dims(td_config_reader *reader, const cJSON *value, void *field) {
  td_tensor_config *tensor = field;
  td_type *type = &tensor->type;
  if (!cJSON_IsArray(value) || cJSON_GetArraySize(value) > TD_MAX_RANK)
    return td_reader_expected(reader, value, "a list of at most 16 sizes");
  for (const cJSON *size = value->child; size; size = size->next, type->rank++)
    if (!td_json_whole_number(size, &type->dims[type->rank]) || type->dims[type->rank] < TD_DYNAMIC)
      return td_reader_expected(reader, size, "a size, or -1 for one that varies");
  tensor->has_dims = true;
  return true;
}

/* A config may come in a request, so a name must not lead out of the folder. */
static bool read_file_name(td_config_reader *reader, const cJSON *value, void *field) {
  if (cJSON_IsString(value) && !*value->valuestring)
    return true; /* how Triton writes "none" */
  if (!td_reader_text(reader, value, field))
    return false;
  return (*value->valuestring != '.' && !strchr(value->valuestring, '/')) ||
         td_reader_expected(reader, value, "the name of a file in the model's or version's folder");
}

static bool read_labels(td_config_reader *reader, const cJSON *value, void *field) {
  if (!cJSON_IsArray(value))
    return td_reader_expected(reader, value, "a list of names; a file goes in \"label_filename\"");
  for (const cJSON *item = value->child; item; item = item->next) {
    const char *label = "";
    bool is_blank = cJSON_IsString(item) && !*item->valuestring;
    if ((!is_blank && !td_reader_text(reader, item, &label)) ||
        !TD_PUSH(reader->arena, (td_string_list *)field, label, reader->err))
      return false;
  }
  return true;
}

static const td_config_field input_fields[] = {
    {"name", td_reader_text, offsetof(td_tensor_config, name)},
    {"data_type", read_data_type, 0},
    {"dims", read_dims, 0},
    {"format", td_reader_ignored, 0},
    {"is_shape_tensor", td_reader_ignored, 0},
    {"allow_ragged_batch", td_reader_ignored, 0},
    {"optional", td_reader_ignored, 0},
    {0},
};

static const td_config_field output_fields[] = {
    {"name", td_reader_text, offsetof(td_tensor_config, name)},
    {"data_type", read_data_type, 0},
    {"dims", read_dims, 0},
    {"label_filename", read_file_name, offsetof(td_tensor_config, label_filename)},
    {"labels", read_labels, offsetof(td_tensor_config, labels)},
    {"is_shape_tensor", td_reader_ignored, 0},
    {0},
};

static bool read_tensors(td_config_reader *reader, const cJSON *value,
                         const td_config_field *fields, td_tensor_configs *list) {
  if (!cJSON_IsArray(value))
    return td_reader_expected(reader, value, "a list, such as [{\"name\": \"x\"}]");
  *list = (td_tensor_configs){.origin = td_reader_origin(reader, value)};
  for (const cJSON *item = value->child; item && list->origin; item = item->next) {
    td_tensor_config tensor = {0};
    bool ok = cJSON_IsString(item) ? td_reader_text(reader, item, &tensor.name)
                                   : td_reader_fields(reader, item, fields, &tensor);
    if (!ok || !TD_PUSH(reader->arena, &list->tensors, tensor, reader->err))
      return false;
  }
  return list->origin != NULL;
}

static bool read_inputs(td_config_reader *reader, const cJSON *value, void *field) {
  return read_tensors(reader, value, input_fields, field);
}

static bool read_outputs(td_config_reader *reader, const cJSON *value, void *field) {
  return read_tensors(reader, value, output_fields, field);
}

static bool read_binding(td_config_reader *reader, const cJSON *item, td_weight_config *binding) {
  if (item->string) {
    binding->argument = td_arena_format(reader->arena, reader->err, "%s", item->string);
    if (!binding->argument)
      return false;
  }
  return cJSON_IsNull(item) || td_reader_text(reader, item, &binding->tensor);
}

static bool read_weights(td_config_reader *reader, const cJSON *value, void *field) {
  td_weights_config *weights = field;
  if (!cJSON_IsArray(value) && !cJSON_IsObject(value))
    return td_reader_expected(reader, value,
                              "a list of tensor names, or an object from arguments to tensors");
  *weights = (td_weights_config){.origin = td_reader_origin(reader, value),
                                 .file_name = reader->file_name};
  for (const cJSON *item = value->child; item && weights->origin; item = item->next) {
    td_weight_config binding = {0};
    if (!read_binding(reader, item, &binding) ||
        !TD_PUSH(reader->arena, &weights->bindings, binding, reader->err))
      return false;
  }
  return weights->origin != NULL;
}

/* ---- Warm-up and samples --------------------------------------------------------------------- */

static bool read_warmup_inputs(td_config_reader *reader, const cJSON *value, void *field) {
  static const td_config_field fields[] = {
      {"dims", read_dims, 0},
      {"data_type", read_data_type, 0},
      {"zero_data", td_reader_ignored, 0},
      {"random_data", td_reader_ignored, 0},
      {"input_data_file", td_reader_no_effect, 0},
      {0},
  };
  td_tensor_configs *list = field;
  if (!cJSON_IsObject(value))
    return td_reader_expected(reader, value, "an object, such as {\"x\": {\"dims\": [1, 8]}}");
  list->origin = td_reader_origin(reader, value);
  for (const cJSON *item = value->child; item && list->origin; item = item->next) {
    td_tensor_config tensor = {td_arena_format(reader->arena, reader->err, "%s", item->string),
                               .has_dims = false};
    if (!tensor.name || !td_reader_fields(reader, item, fields, &tensor) ||
        !TD_PUSH(reader->arena, &list->tensors, tensor, reader->err))
      return false;
  }
  return list->origin != NULL;
}

static bool read_warmups(td_config_reader *reader, const cJSON *value, void *field) {
  static const td_config_field fields[] = {
      {"inputs", read_warmup_inputs, offsetof(td_warmup_config, inputs)},
      {"batch_size", td_reader_count, offsetof(td_warmup_config, batch_size)},
      {"count", td_reader_count, offsetof(td_warmup_config, count)},
      {"name", td_reader_ignored, 0},
      {0},
  };
  td_config *config = field;
  if (!cJSON_IsArray(value) || cJSON_GetArraySize(value) > MAX_WARMUPS)
    return td_reader_expected(reader, value, "a list of at most 256 objects");
  config->warmups.count = 0;
  for (const cJSON *item = value->child; item; item = item->next) {
    td_warmup_config warmup = {0};
    if (!td_reader_fields(reader, item, fields, &warmup))
      return false;
    if (warmup.count > MAX_WARMUP_COUNT)
      return td_reader_fail(reader, item, "\"count\" may be at most %d", MAX_WARMUP_COUNT);
    if (!TD_PUSH(reader->arena, &config->warmups, warmup, reader->err))
      return false;
  }
  return true;
}

static bool read_precision(td_config_reader *reader, const cJSON *value, void *target) {
  const char *name = cJSON_IsString(value) ? value->valuestring : "";
  for (td_precision precision = 0; precision < TD_PRECISION_COUNT; precision++)
    if (strcmp(name, td_precision_names[precision]) == 0) {
      *(td_precision *)target = precision;
      return true;
    }
  return td_reader_expected(reader, value, "\"f32\", \"bf16\" or \"int8\"");
}

static bool read_tolerance(td_config_reader *reader, const cJSON *value, void *field) {
  *(double *)field = cJSON_GetNumberValue(value);
  return *(double *)field >= 0 ||
         td_reader_expected(reader, value, "a number, 0 or more, without quotes");
}

/* ---- Version policy -------------------------------------------------------------------------- */

bool td_policy_allows(const td_version_policy *policy, int64_t number) {
  for (size_t i = 0; i < policy->specific.count; i++)
    if (policy->specific.items[i] == number)
      return true;
  return policy->kind != TD_POLICY_SPECIFIC;
}

static bool read_latest(td_config_reader *reader, const cJSON *value, void *field) {
  static const td_config_field fields[] = {
      {"num_versions", td_reader_count, offsetof(td_version_policy, latest_count)}, {0}};
  td_version_policy *policy = field;
  *policy = (td_version_policy){.kind = TD_POLICY_LATEST, .latest_count = 1};
  return td_reader_fields(reader, value, fields, policy) &&
         (policy->latest_count > 0 ||
          td_reader_fail(reader, value, "\"num_versions\" must be at least 1"));
}

static bool read_all(td_config_reader *reader, const cJSON *value, void *field) {
  static const td_config_field no_fields[] = {{0}};
  *(td_version_policy *)field = (td_version_policy){.kind = TD_POLICY_ALL};
  return td_reader_fields(reader, value, no_fields, field);
}

static bool read_version_numbers(td_config_reader *reader, const cJSON *value, void *field) {
  td_version_policy *policy = field;
  if (!cJSON_IsArray(value))
    return td_reader_expected(reader, value, "a list of version numbers");
  for (const cJSON *item = value->child; item; item = item->next) {
    size_t number;
    if (!td_reader_count(reader, item, &number) ||
        !TD_PUSH(reader->arena, &policy->specific, (int64_t)number, reader->err))
      return false;
  }
  return true;
}

static bool read_specific(td_config_reader *reader, const cJSON *value, void *field) {
  static const td_config_field fields[] = {{"versions", read_version_numbers, 0}, {0}};
  td_version_policy *policy = field;
  *policy = (td_version_policy){.kind = TD_POLICY_SPECIFIC};
  return td_reader_fields(reader, value, fields, policy) &&
         (policy->specific.count > 0 ||
          td_reader_fail(reader, value, "\"versions\" must list at least one version"));
}

static bool read_policy(td_config_reader *reader, const cJSON *value, void *field) {
  static const td_config_field fields[] = {
      {"latest", read_latest, 0}, {"all", read_all, 0}, {"specific", read_specific, 0}, {0}};
  if (!cJSON_IsObject(value) || cJSON_GetArraySize(value) != 1)
    return td_reader_expected(reader, value,
                              "one of {\"latest\": {\"num_versions\": 2}}, {\"all\": {}} and "
                              "{\"specific\": {\"versions\": [1, 3]}}");
  return td_reader_fields(reader, value, fields, field);
}

/* ---- Scheduling ------------------------------------------------------------------------------ */

#define BATCHING(member) offsetof(td_batching_config, member)

static bool read_timeout_action(td_config_reader *reader, const cJSON *value, void *field) {
  bool rejects = cJSON_IsString(value) && strcmp(value->valuestring, "REJECT") == 0;
  return rejects || td_reader_no_effect(reader, value, field);
}

static bool read_queue_policy(td_config_reader *reader, const cJSON *value, void *field) {
  static const td_config_field fields[] = {
      {"max_queue_size", td_reader_count, BATCHING(scheduling.max_queue_size)},
      {"default_timeout_microseconds", td_reader_count, BATCHING(default_timeout_us)},
      {"allow_timeout_override", td_reader_flag, BATCHING(allow_timeout_override)},
      {"timeout_action", read_timeout_action, 0},
      {0},
  };
  return td_reader_fields(reader, value, fields, field);
}

static bool read_batching(td_config_reader *reader, const cJSON *value, void *field) {
  static const td_config_field fields[] = {
      {"max_requests", td_reader_count, BATCHING(scheduling.max_requests)},
      {"max_queue_delay_microseconds", td_reader_count, BATCHING(scheduling.max_queue_delay_us)},
      {"priority_levels", td_reader_count, BATCHING(priority_levels)},
      {"default_priority_level", td_reader_count, BATCHING(default_priority_level)},
      {"default_queue_policy", read_queue_policy, 0},
      {"preferred_batch_size", td_reader_no_effect, 0},
      {"preserve_ordering", td_reader_no_effect, 0},
      {"priority_queue_policy", td_reader_no_effect, 0},
      {0},
  };
  td_batching_config *batching = field;
  return td_reader_fields(reader, value, fields, batching) &&
         (batching->default_priority_level <= batching->priority_levels ||
          td_reader_fail(reader, value, "\"default_priority_level\" is above \"priority_levels\""));
}

/* ---- The document ---------------------------------------------------------------------------- */

static const td_config_field config_fields[] = {
    {"entry_point", td_reader_text, offsetof(td_config, entry_point)},
    {"input", read_inputs, offsetof(td_config, inputs)},
    {"output", read_outputs, offsetof(td_config, outputs)},
    {"weights", read_weights, offsetof(td_config, weights)},
    {"max_batch_size", td_reader_count, offsetof(td_config, max_batch_size)},
    {"version_policy", read_policy, offsetof(td_config, policy)},
    {"dynamic_batching", read_batching, offsetof(td_config, batching)},
    {"model_warmup", read_warmups, 0},
    {"sample_tolerance", read_tolerance, offsetof(td_config, sample_tolerance)},
    {"precision", read_precision, offsetof(td_config, precision)},
    {"name", td_reader_ignored, 0},
    {"platform", td_reader_ignored, 0},
    {"backend", td_reader_ignored, 0},
    {"instance_group", td_reader_no_effect, 0},
    {"optimization", td_reader_no_effect, 0},
    {"parameters", td_reader_no_effect, 0},
    {"response_cache", td_reader_no_effect, 0},
    {0},
};

static bool is_from_hugging_face(const cJSON *root) {
  static const char *const keys[] = {"architectures",  "model_type",
                                     "_name_or_path",  "transformers_version",
                                     "pretrained_cfg", "_diffusers_version"};
  for (size_t i = 0; i < TD_COUNT_OF(keys); i++)
    if (cJSON_GetObjectItemCaseSensitive(root, keys[i]))
      return true;
  return false;
}

/* Ignoring one of these with the rest of the file would serve something else than was meant. */
static bool check_nothing_of_ours(td_config_reader *reader) {
  static const struct {
    const char *key;
    int types;
  } ours[] = {{"entry_point", cJSON_String},
              {"input", cJSON_Array},
              {"output", cJSON_Array},
              {"weights", cJSON_Array | cJSON_Object},
              {"version_policy", cJSON_Object}};
  for (size_t i = 0; i < TD_COUNT_OF(ours); i++) {
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(reader->root, ours[i].key);
    if (member && (member->type & ours[i].types))
      return td_reader_fail(reader, member,
                            "\"%s\" is tensord's, but other keys are a Hugging Face model's; keep "
                            "only tensord's in this file",
                            ours[i].key);
  }
  return true;
}

static bool check_scope(td_config_reader *reader, td_config_scope scope) {
  for (const cJSON *member = reader->root->child; member; member = member->next) {
    bool is_policy = strcmp(member->string, "version_policy") == 0;
    if (scope == TD_CONFIG_OF_VERSION && is_policy)
      return td_reader_fail(reader, member,
                            "\"version_policy\" belongs in the config.json of the model's folder");
    if (scope == TD_CONFIG_UNSIGNED && !is_policy &&
        strcmp(member->string, "dynamic_batching") != 0)
      return td_reader_fail(reader, member,
                            "no signature covers this config, so with --trusted-key it may set "
                            "only version_policy and dynamic_batching; move \"%s\" to the "
                            "config.json in the version's folder",
                            member->string);
  }
  return true;
}

static bool add_fingerprint(td_config_reader *reader, td_fingerprint *fingerprint) {
  cJSON_DeleteItemFromObjectCaseSensitive(reader->root, "version_policy");
  if (!reader->root->child)
    return true;
  char *text = cJSON_PrintUnformatted(reader->root);
  if (!text)
    return td_out_of_memory(reader->err);
  td_fingerprint_add_bytes(fingerprint, text, strlen(text));
  cJSON_free(text);
  return true;
}

static bool read_document(td_config_reader *reader, td_config_scope scope, td_config *config) {
  if (!is_from_hugging_face(reader->root))
    return td_reader_fields(reader, reader->root, config_fields, config) &&
           check_scope(reader, scope) && add_fingerprint(reader, &config->fingerprint);
  if (!check_nothing_of_ours(reader))
    return false;
  const char *notice = td_arena_format(
      reader->arena, reader->err,
      "%s is a Hugging Face model's config, not tensord's, and is ignored", reader->file_name);
  return notice && TD_PUSH(reader->arena, reader->notices, notice, reader->err);
}

bool td_config_read(td_config *config, const char *text, size_t size, const char *file_name,
                    td_config_scope scope, td_arena *arena, td_error *err) {
  if (size > TD_MAX_CONFIG_SIZE)
    return td_fail(err, TD_LIMIT, "%s: a config may have at most %d bytes", file_name,
                   TD_MAX_CONFIG_SIZE);
  td_config_reader reader = {file_name, text, size, NULL, arena, &config->notices, err};
  bool ok = td_reader_parse(&reader) && read_document(&reader, scope, config);
  cJSON_Delete(reader.root);
  return ok;
}

bool td_config_read_file(td_config *config, const char *path, td_config_scope scope,
                         td_arena *arena, td_error *err) {
  td_bytes text;
  bool ok = td_file_read(path, TD_MAX_CONFIG_SIZE, &text, err) &&
            td_config_read(config, text.data, text.size, path, scope, arena, err);
  td_bytes_free(&text);
  return ok;
}
