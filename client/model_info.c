/* tensorctl model_info: describes inputs and outputs, in hrt_model_exec's layout or as JSON. */
#include <ctype.h>
#include <inttypes.h>

#include "client/command.h"
#include "client/session.h"
#include "engine/formats/json.h"

#define RULE "---------------------------------------------------------------------"

static void print_sizes(const char *title, const int64_t *sizes, int count) {
  printf("%s: (", title);
  for (int i = 0; i < count; i++)
    printf("%s%" PRId64, i ? "," : "", sizes[i]);
  puts(")");
}

static void print_type_name(td_dtype dtype) {
  fputs("tensor type: HB_DNN_TENSOR_TYPE_", stdout);
  if (dtype == TD_BOOL)
    fputs("BOOL8", stdout);
  else if (td_dtype_is(dtype, TD_COMPLEX))
    printf("C%d", td_dtypes[dtype].bits);
  else if (td_dtype_is(dtype, TD_INTEGER))
    printf("%c%d", td_dtype_is(dtype, TD_SIGNED) ? 'S' : 'U', td_dtypes[dtype].bits);
  else
    for (const char *letter = td_dtype_name(dtype); *letter; letter++)
      putchar(toupper((unsigned char)*letter));
  putchar('\n');
}

static void print_tensor(const char *role, size_t index, const td_tensor_info *tensor) {
  const td_type *type = &tensor->type;
  int64_t strides[TD_MAX_RANK], bytes = (int64_t)td_dtype_size(type->dtype);
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    strides[axis] = bytes;
    if (bytes < 0 || type->dims[axis] < 0 ||
        __builtin_mul_overflow(bytes, type->dims[axis], &bytes))
      bytes = -1;
  }
  printf("%s[%zu]: \nname: ", role, index);
  td_print_plain(stdout, tensor->name);
  putchar('\n');
  print_sizes("valid shape", type->dims, type->rank);
  printf("aligned byte size: %" PRId64 "\n", bytes);
  print_type_name(type->dtype);
  puts("quanti type: NONE");
  print_sizes("stride", strides, type->rank);
  putchar('\n');
}

static void print_models(const td_opened_model *models, size_t count) {
  printf("This model file has %zu model:\n", count);
  for (size_t i = 0; i < count; i++) {
    putchar('[');
    td_print_plain(stdout, models[i].name);
    fputs(i + 1 < count ? "]\t" : "]\n", stdout);
  }
  for (size_t i = 0; i < count; i++) {
    const td_signature *signature = &models[i].signature;
    fputs(RULE "\n[model name]: ", stdout);
    td_print_plain(stdout, models[i].name);
    fputs("\n\n", stdout);
    for (size_t j = 0; j < signature->input_count; j++)
      print_tensor("input", j, &signature->inputs[j]);
    for (size_t j = 0; j < signature->output_count; j++)
      print_tensor("output", j, &signature->outputs[j]);
    puts(RULE);
  }
}

static void add_tensors(cJSON *model, const char *key, const td_tensor_info *tensors,
                        size_t count) {
  cJSON *list = cJSON_AddArrayToObject(model, key);
  for (size_t i = 0; i < count; i++)
    td_add_tensor_json(list, tensors[i].name, &tensors[i].type);
}

static bool describe(td_session *session, td_error *err) {
  const td_opened_models *opened = &session->opened;
  if (!session->selection.json) {
    print_models(opened->models.items, opened->models.count);
    return true;
  }
  cJSON *document = cJSON_CreateObject();
  cJSON_AddNumberToObject(document, "load_ms", opened->load_ms);
  cJSON *models = cJSON_AddArrayToObject(document, "models");
  for (size_t i = 0; i < opened->models.count; i++) {
    const td_opened_model *model = &opened->models.items[i];
    cJSON *entry = td_json_append(models, cJSON_CreateObject());
    cJSON_AddStringToObject(entry, "name", model->name);
    add_tensors(entry, "inputs", model->signature.inputs, model->signature.input_count);
    add_tensors(entry, "outputs", model->signature.outputs, model->signature.output_count);
  }
  return td_print_json(document, err);
}

int td_model_info_command(int count, char *const *arguments) {
  return td_session_run(TD_SESSION_MODEL_INFO,
                        "Usage: tensorctl model_info --model_file PATH | --url URL [FLAGS]\n\n"
                        "Describes the inputs and outputs of each model, or of --model_name.",
                        count, arguments, describe);
}
